/* AES-128 from one table. Shared memory holds a copy of the table in each bank, and a thread reads
 * only its own bank, so no lookup waits for another and the time does not depend on the key. */
#ifndef TRF_DEVICE_CUDA_BODIES_AES_H
#define TRF_DEVICE_CUDA_BODIES_AES_H

#include "device/cuda/bodies/common.h"

/* An AES block, or two neighbouring elements. It moves in one 16-byte access. */
typedef struct __attribute__((aligned(16))) trf_pair {
    uint64_t low, high;
} trf_pair;

TRF_BODY void trf_aes_spread(const trf_gpu_launch *launch, void *shared) {
    TRF_THREADS(t, TRF_GPU_AES_THREADS) {
        for (uint32_t i = t; i < TRF_GPU_AES_BYTES / 4; i += TRF_GPU_AES_THREADS)
            ((uint32_t *)shared)[i] = launch->state->aes[i / TRF_GPU_BANKS];
    }
}

/* What one thread needs to encrypt. */
typedef struct trf_aes_lane {
    const uint32_t *shared;
    uint32_t bank;
} trf_aes_lane;

TRF_BODY trf_aes_lane trf_aes_lane_of(const void *shared, uint32_t thread) {
    trf_aes_lane lane = {(const uint32_t *)shared, thread % TRF_GPU_BANKS};
    return lane;
}

/* What the byte in `row` of a column adds to the mixed column. */
TRF_BODY uint32_t trf_aes_mixed(trf_aes_lane lane, uint32_t column, int row) {
    uint32_t mixed = lane.shared[(column >> 8 * row & 255) * TRF_GPU_BANKS + lane.bank];
    return mixed << 8 * row | mixed >> (32 - 8 * row) % 32;
}

/* The last round does not mix: the table's second byte is the S-box. */
TRF_BODY uint32_t trf_aes_substituted(trf_aes_lane lane, uint32_t column, int row) {
    return (trf_aes_mixed(lane, column >> 8 * row, 0) >> 8 & 255) << 8 * row;
}

TRF_BODY trf_pair trf_aes_encrypt(trf_aes_lane lane, const uint32_t *keys, uint64_t low,
                                  uint64_t high) {
    uint32_t state[4] = {(uint32_t)low ^ keys[0], (uint32_t)(low >> 32) ^ keys[1],
                         (uint32_t)high ^ keys[2], (uint32_t)(high >> 32) ^ keys[3]};
    TRF_UNROLL
    for (int round = 1; round <= 10; round++) {
        uint32_t before[4] = {state[0], state[1], state[2], state[3]};
        TRF_UNROLL
        for (int column = 0; column < 4; column++) {
            state[column] = keys[4 * round + column];
            TRF_UNROLL
            for (int row = 0; row < 4; row++) {
                uint32_t shifted = before[(column + row) % 4];
                state[column] ^= round < 10 ? trf_aes_mixed(lane, shifted, row)
                                            : trf_aes_substituted(lane, shifted, row);
            }
        }
    }
    trf_pair block = {state[0] | (uint64_t)state[1] << 32, state[2] | (uint64_t)state[3] << 32};
    return block;
}

#endif
