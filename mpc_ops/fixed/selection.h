/* The k largest of each line. A short line is ranked by comparing all pairs. A long one is cut into
 * groups, and the k largest are sought in the k groups with the largest maxima. */
#ifndef TRF_MPC_OPS_FIXED_SELECTION_H
#define TRF_MPC_OPS_FIXED_SELECTION_H

#include "mpc_ops/fixed/value.h"

/* Which k elements of each of [lines, size] were chosen. */
typedef struct trf_selection {
    int64_t lines, size, k;
    int64_t group;    /* the length of the groups, or 1 if the line was ranked as a whole */
    trf_share places; /* if it was: [lines, k, size], of which each row is one-hot */
    /* If not: the choice of groups, and then the choice among their elements. */
    const struct trf_selection *groups, *candidates;
} trf_selection;

typedef struct trf_top {
    trf_selection selection;
    trf_value values, indices; /* [lines, k], the largest first, and of equals the earliest */
} trf_top;

/* x is [lines, size] and finished, and 1 <= k <= size. No comparison is blurred. */
trf_top trf_fx_top(trf_lowering *l, trf_value x, int64_t size, int64_t k);

/* The adjoint of the choice: each element of y where its value stood, and zeros elsewhere. */
trf_value trf_fx_put_back(trf_lowering *l, const trf_selection *s, trf_value y);

#endif
