/* A graph's constants as public words. One that does not fit fails the compilation. */
#ifndef TRF_MPC_OPS_CONSTANT_H
#define TRF_MPC_OPS_CONSTANT_H

#include "mpc_ops/fixed/long.h"

/* Whether x is a constant whose elements all equal one finite number, which it then gives. */
bool trf_is_uniform(const trf_tensor *x, double *value);

/* With `clamp`, elements beyond the range count as the end of the range. In the precise format,
 * one that is too small for a step counts as a step, so that it still keeps a divisor from zero. */
trf_value trf_constant_word(trf_lowering *l, const trf_tensor *x, trf_format format, bool clamp);
trf_long trf_constant_long(trf_lowering *l, const trf_tensor *x, bool clamp);
trf_split trf_constant_split(trf_lowering *l, const trf_tensor *x);

#endif
