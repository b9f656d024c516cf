/* Drawing from a softmax by the inverse of its distribution function: a uniform part of the
 * weights' total is compared with their prefix sums. Nothing is divided. */
#ifndef TRF_MPC_OPS_FIXED_DRAW_H
#define TRF_MPC_OPS_FIXED_DRAW_H

#include "mpc_ops/fixed/value.h"

/* Of each of the two random numbers that a draw takes. */
#define TRF_DRAW_BITS 24

/* x is [lines, size] and finished. The weights are e^(x / temperature), times a factor for each
 * line that brings its largest near 1. If `sorted`, that is the first of the line. */
trf_value trf_fx_softmax_weights(trf_lowering *l, trf_value x, int64_t size, double temperature,
                                 bool sorted);

/* The bits [lines, size - 1] that say whether the drawn index is beyond each place. `random` is
 * [lines, 2], and uniform in [0, 1). A place whose weight is 0 is never drawn. */
trf_value trf_fx_draw(trf_lowering *l, trf_value weights, int64_t size, trf_value random);

#endif
