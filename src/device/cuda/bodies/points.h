/* Point functions: a thread deals one function, or walks from the root to one leaf. */
#ifndef TRF_DEVICE_CUDA_BODIES_POINTS_H
#define TRF_DEVICE_CUDA_BODIES_POINTS_H

#include "device/cuda/bodies/aes.h"
#include "device/point.h"

typedef struct trf_point_thread {
    trf_aes_lane lane;
    const uint32_t *keys;
} trf_point_thread;

TRF_BODY trf_block trf_point_encrypt(void *context, trf_block block) {
    const trf_point_thread *thread = (const trf_point_thread *)context;
    trf_pair pair = trf_aes_encrypt(thread->lane, thread->keys, block.low, block.high);
    return trf_block_of(pair.low, pair.high);
}

TRF_BODY void trf_body_point_deal(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    const trf_point_deal *deal = &launch->points.deal;
    trf_aes_spread(launch, shared);
    TRF_THREADS(t, TRF_GPU_AES_THREADS) {
        int64_t f = (int64_t)block * TRF_GPU_AES_THREADS + t;
        trf_point_thread thread = {trf_aes_lane_of(shared, t), launch->state->point_keys};
        if (f < deal->count)
            trf_point_deal_one(trf_point_encrypt, &thread,
                               deal->corrections + f * launch->points.words, deal->bits,
                               deal->points[f], deal->seeds[0] + 2 * f, deal->seeds[1] + 2 * f);
    }
}

TRF_BODY void trf_body_point_expand(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    const trf_point_expand *expand = &launch->points.expand;
    int64_t words = launch->points.words;
    trf_aes_spread(launch, shared);
    TRF_THREADS(t, TRF_GPU_AES_THREADS) {
        int64_t i = (int64_t)block * TRF_GPU_AES_THREADS + t, f = i / expand->rows;
        if (f >= expand->count)
            continue;
        trf_point_thread thread = {trf_aes_lane_of(shared, t), launch->state->point_keys};
        expand->out[i] = trf_point_output(
            trf_point_encrypt, &thread, expand->corrections + f * words, expand->bits,
            expand->seeds + 2 * f, expand->side, (uint64_t)(i % expand->rows) + expand->shifts[f]);
    }
}

#endif
