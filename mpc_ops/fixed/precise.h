/* Precise values: twice the precision's fraction bits in one word, with the ordinary range.
 *
 * A word has no room for the product of two of them, so a factor is split in two first. */
#ifndef TRF_MPC_OPS_FIXED_PRECISE_H
#define TRF_MPC_OPS_FIXED_PRECISE_H

#include "mpc_ops/fixed/value.h"

/* The value main + rest. `main` has the ordinary format, and `rest` is at most its step. */
typedef struct trf_split {
    trf_value main, rest;
    bool once; /* it is the same in every run, so the setup does any rounding of it */
} trf_split;

trf_format trf_precise_format(int precision);

/* The fraction bits of a rest that is encoded in the clear. A weight's gets more than a
 * precise value has, since it may meet a factor at the end of the range. */
int trf_rest_frac(int precision, bool once);

/* Zeros that everybody knows to be so, which cost nothing, and the test for them. */
trf_value trf_fx_nothing(trf_lowering *l, int64_t count);
bool trf_fx_is_nothing(trf_value x);

/* trf_fx_add, where either term may be nothing. The sum is limited to 2^range. */
trf_value trf_fx_plus(trf_lowering *l, trf_value x, trf_value y, int range);

/* trf_fx_round, which the setup does if x is the same in every run. */
trf_value trf_fx_round_once(trf_lowering *l, trf_value x, int frac, bool once);

/* What rounding x to `rounded` has left over. x must be finished. */
trf_value trf_fx_left_over(trf_lowering *l, trf_value x, trf_value rounded);

trf_split trf_fx_split(trf_lowering *l, trf_value x, bool once);

/* What the rests add to the product of the main words, as a precise value. */
trf_value trf_fx_cross_terms(trf_lowering *l, trf_split x, trf_split y,
                             const trf_contraction *axes);

/* x * y, element by element or by a contraction, as an unfinished precise value. */
trf_value trf_fx_precise_product(trf_lowering *l, trf_split x, trf_split y,
                                 const trf_contraction *axes);

#endif
