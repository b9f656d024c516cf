/* The largest of each line. Neighbours play in groups, and the winners go on, level after level.
 * The fewer the players, the larger the groups, which cost more bytes and fewer rounds. */
#ifndef TRF_MPC_OPS_FIXED_TOURNAMENT_H
#define TRF_MPC_OPS_FIXED_TOURNAMENT_H

#include "mpc_ops/fixed/value.h"
#include "mpc_ops/ops.h"

typedef struct trf_tournament_level {
    trf_lines lines; /* with the last group filled up */
    int64_t entered; /* the players of a line without that */
    int group;       /* how many play each other */
    trf_value wins;  /* [group - 1, outer, groups, inner]: whether each after the first does */
} trf_tournament_level;

typedef struct trf_tournament {
    int level_count;
    trf_tournament_level levels[64];
    trf_value winner; /* [outer, inner] */
} trf_tournament;

/* Of two elements, the second wins if it is larger by 2^-frac or more, and loses unless larger.
 * With exact rounding it wins whenever it is larger. */
void trf_fx_tournament(trf_lowering *l, trf_value x, trf_lines lines, int frac, trf_tournament *t);

/* The elements of x that stand where the winners did. */
trf_value trf_fx_follow(trf_lowering *l, const trf_tournament *t, trf_value x);

/* Its adjoint: each element of y where its line's winner stood, and zeros elsewhere. */
trf_value trf_fx_trace_back(trf_lowering *l, const trf_tournament *t, trf_value y);

#endif
