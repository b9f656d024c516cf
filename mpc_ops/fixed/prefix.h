/* Prefix sums, which send nothing. */
#ifndef TRF_MPC_OPS_FIXED_PREFIX_H
#define TRF_MPC_OPS_FIXED_PREFIX_H

#include "mpc_ops/fixed/value.h"

/* x is [lines, size]. Each element becomes the sum of its line up to and with it. The caller sees
 * to it that the sums fit. */
trf_value trf_fx_prefix_sums(trf_lowering *l, trf_value x, int64_t size);

/* `count` elements of each such line, from `first` on. */
trf_value trf_fx_columns(trf_lowering *l, trf_value x, int64_t size, int64_t first, int64_t count);

#endif
