/* Attention in calibrated formats: the product with the values comes before the softmax's division.
 * The reciprocal is then found beside the product, and there is less to divide. */
#ifndef TRF_MPC_OPS_SOFTMAX_H
#define TRF_MPC_OPS_SOFTMAX_H

#include "mpc_ops/fixed/value.h"

/* Sets the product of the current node's operand 0 and y, if that operand is a softmax along what
 * `axes` sums over, and the undivided sums fit their words. */
bool trf_softmax_times(trf_lowering *l, trf_value y, const trf_contraction *axes,
                       trf_value *product);

#endif
