/* Long values: the sum of two words, for squares and their sums.
 *
 * The low word is a precise value. The high word has few fraction bits, and so a far larger range.
 * Neither ever wraps: each is held to its own format. Either may be unfinished, or nothing. */
#ifndef TRF_MPC_OPS_FIXED_LONG_H
#define TRF_MPC_OPS_FIXED_LONG_H

#include "mpc_ops/fixed/precise.h"

typedef struct trf_long {
    trf_value high, low;
} trf_long;

/* The largest factor that trf_long_scale takes. */
#define TRF_LONG_MOST_FACTOR 0x1p30

trf_format trf_high_format(int precision);

/* A value with at most the precise format, as a long one. */
trf_long trf_long_of(trf_lowering *l, trf_value x);

/* x in one word of `format`, whose range it must fit. */
trf_value trf_long_join(trf_lowering *l, trf_long x, trf_format format);

/* Both words, ready to be used more than once. */
trf_long trf_long_finish(trf_lowering *l, trf_long x);

/* The same value, whose low word is at most a step of the high one. */
trf_long trf_long_carry(trf_lowering *l, trf_long x);

trf_long trf_long_add(trf_lowering *l, trf_long x, trf_long y);
trf_long trf_long_sub(trf_lowering *l, trf_long x, trf_long y);

/* x * factor. The factor keeps 29 significant bits, or all if it is whole. */
trf_long trf_long_scale(trf_lowering *l, trf_long x, double factor);

/* As trf_fx_gather, trf_fx_scatter and trf_fx_select. */
trf_long trf_long_gather(trf_lowering *l, trf_long x, const trf_view *view);
trf_long trf_long_scatter(trf_lowering *l, trf_long x, const trf_view *view, int64_t count);
trf_long trf_long_select(trf_lowering *l, trf_value bit, trf_long x);

/* x * y, element by element or by a contraction. */
trf_long trf_long_product(trf_lowering *l, trf_split x, trf_split y, const trf_contraction *axes);

/* A long value, taken apart by its size. It is `large` from about a quarter of the ordinary range
 * on. If it has no high word, `large` and `top` are nothing, and the other three are all of it. */
typedef struct trf_cut {
    trf_value large;
    trf_value top, small; /* they add up to the value; `top` is 0 unless it is large */
    trf_value coarse;     /* the value to a step of the high word */
    trf_value word;       /* precise: the value, or where it is large, the value / 2^gap */
    int gap;
} trf_cut;
trf_cut trf_long_cut(trf_lowering *l, trf_long x);

/* The cut of a value that needs none. */
trf_cut trf_uncut(trf_lowering *l, trf_value x);

/* x * y element by element, less the product of their small parts, for a high word. */
trf_value trf_long_top_terms(trf_lowering *l, const trf_cut *x, const trf_cut *y);

/* `then` where the bit holds, and else `otherwise`. The bit may be nothing. */
trf_value trf_fx_choose(trf_lowering *l, trf_value bit, trf_value then, trf_value otherwise);

#endif
