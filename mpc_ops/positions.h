/* Positions and counts, such as an argmax: integers that a shape bounds, and that so may pass the
 * range of integers. They can be results, and be moved, compared with integers and used as indices.
 * Any other op holds them to the range. */
#ifndef TRF_MPC_OPS_POSITIONS_H
#define TRF_MPC_OPS_POSITIONS_H

#include "mpc_ops/fixed/value.h"

/* The b for which such a tensor is at most 2^b, or 0 for any other. */
int trf_position_bits(const trf_tensor *x);

/* The first word of x, which has been lowered, as the current node may read it. */
trf_value trf_first_word(trf_lowering *l, const trf_tensor *x);

#endif
