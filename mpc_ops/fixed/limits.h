/* What plaintext mode checks of a result that may have wrapped around the ring. */
#ifndef TRF_MPC_OPS_FIXED_LIMITS_H
#define TRF_MPC_OPS_FIXED_LIMITS_H

#include "mpc_ops/fixed/value.h"

void trf_check_product(trf_lowering *l, trf_value product, trf_share x, trf_share y,
                       const trf_contraction *axes);
void trf_check_scatter(trf_lowering *l, trf_value sum, trf_share x, const trf_view *view);

#endif
