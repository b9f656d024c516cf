#include "device/cpu/level/kernels.h"

const trf_level LEVEL(level) = {
    .name = "cpu (" LEVEL_NAME ")",
    .lanes = LANES,
    .tile_rows = TILE_ROWS,
    .tile_vectors = TILE_VECTORS,
    .tasks =
        {
            [TRF_KERNEL_CHAIN] = LEVEL(chain),
            [TRF_KERNEL_SCATTER] = LEVEL(scatter),
            [TRF_KERNEL_CONTRACT] = LEVEL(product),
            [TRF_KERNEL_PLANES] = LEVEL(planes),
            [TRF_KERNEL_SUM_ROWS] = LEVEL(sum_rows),
            [TRF_KERNEL_POINT_DEAL] = LEVEL(point_deal),
            [TRF_KERNEL_POINT_EXPAND] = LEVEL(point_expand),
            [TRF_KERNEL_COMPARISON_DEAL] = LEVEL(comparison_deal),
            [TRF_KERNEL_COMPARISON_WALK] = LEVEL(comparison_walk),
        },
    .codecs = &LEVEL(codecs),
#if LANES > 1
    .halves = &LEVEL(halves),
#endif
    .words = &LEVEL(words),
};

const trf_codecs LEVEL(codecs) = {LEVEL(set_key), LEVEL(encrypt), LEVEL(random), LEVEL(pack),
                                  LEVEL(unpack)};
