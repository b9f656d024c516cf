/* What the files of one level share. LEVEL(name) gives each level's copy a symbol of its own. */
#ifndef TRF_DEVICE_CPU_LEVEL_KERNELS_H
#define TRF_DEVICE_CPU_LEVEL_KERNELS_H

#include "device/cpu/chain.h"
#include "device/cpu/level/vector.h"

trf_task LEVEL(chain), LEVEL(scatter), LEVEL(product), LEVEL(planes), LEVEL(sum_rows),
    LEVEL(point_deal), LEVEL(point_expand), LEVEL(comparison_deal), LEVEL(comparison_walk);

/* Call these five through a worker's codecs, which may be another level's. */
bool LEVEL(set_key)(trf_cipher *cipher, const uint8_t key[16]);
void LEVEL(encrypt)(trf_cipher *cipher, uint64_t *out, const uint64_t *in, int64_t words);
void LEVEL(random)(trf_cipher *cipher, uint64_t *out, uint64_t stream, int64_t first,
                   int64_t count);
void LEVEL(pack)(uint64_t *packed, const uint64_t *in, int64_t width, int64_t count);
void LEVEL(unpack)(uint64_t *out, const uint64_t *packed, int64_t width, int64_t count,
                   int64_t readable);

/* For `count` <= TRF_TILE elements of a chain, from element `first` on. */
void LEVEL(run_moves)(const trf_move *moves, uint64_t *registers, int64_t first, int64_t count);

/* Steps [first, first + count) of the walk. */
void LEVEL(gather)(uint64_t *out, const uint64_t *memory, const trf_walk *walk, int64_t first,
                   int64_t count);

#endif
