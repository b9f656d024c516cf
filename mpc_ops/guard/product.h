/* Checking that a product has not wrapped, as Freivalds checks a matrix product: a random sum over
 * its rows and columns must be the product of the same sums of its operands. */
#ifndef TRF_MPC_OPS_GUARD_PRODUCT_H
#define TRF_MPC_OPS_GUARD_PRODUCT_H

#include "mpc_ops/fixed/value.h"

#define TRF_SHADOW_SHIFT 16

typedef struct trf_claimed_product trf_claimed_product;

/* Remembers x * y, element by element or by a contraction. It adds nothing to the circuit. */
const trf_claimed_product *trf_claim_product(trf_lowering *l, trf_value x, trf_value y,
                                             const trf_contraction *axes);

/* Raises the alarm unless `coarse` is within 2^noise of the product, or its negative, divided by
 * 2^TRF_SHADOW_SHIFT. */
void trf_guard_product(trf_lowering *l, const trf_claimed_product *product, trf_share coarse,
                       bool negated, int noise);

#endif
