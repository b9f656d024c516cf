/* The kernels in which a thread makes one word by itself. */
#ifndef TRF_DEVICE_CUDA_BODIES_WORDS_H
#define TRF_DEVICE_CUDA_BODIES_WORDS_H

#include "device/cuda/bodies/common.h"

TRF_BODY void trf_body_fill(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    (void)shared;
    TRF_THREADS(t, TRF_GPU_THREADS) {
        int64_t i = (int64_t)block * TRF_GPU_THREADS + t;
        if (i < launch->fill.count)
            launch->fill.out[i] = launch->fill.value;
    }
}

TRF_BODY void trf_body_copies(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    (void)shared;
    uint32_t item = launch->copies.count - 1;
    while (block < launch->copies.items[item].first_block)
        item--;
    const trf_gpu_copy copy = launch->copies.items[item];
    TRF_THREADS(t, TRF_GPU_THREADS) {
        size_t i = (size_t)(block - copy.first_block) * TRF_GPU_THREADS + t;
        if (i < copy.bytes / 8) {
            copy.to[i] = copy.from ? copy.from[i] : 0;
            continue;
        }
        for (size_t byte = 8 * i; byte < copy.bytes; byte++)
            ((uint8_t *)copy.to)[byte] = copy.from ? ((const uint8_t *)copy.from)[byte] : 0;
    }
}

/* Neighbouring threads take different planes of the same 64 inputs, so they read them together. */
TRF_BODY void trf_body_planes(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    (void)shared;
    const trf_gpu_planes *planes = &launch->planes;
    int64_t width = TRF_CEILING(planes->count, 64);
    TRF_THREADS(t, TRF_GPU_THREADS) {
        int64_t i = (int64_t)block * TRF_GPU_THREADS + t;
        int64_t column = i / planes->plane_count, plane = i % planes->plane_count;
        if (column >= width)
            continue;
        int bits = (int)trf_least(64, planes->count - 64 * column);
        uint64_t word = 0;
        for (int bit = 0; bit < bits; bit++)
            word |= (planes->in[64 * column + bit] >> planes->positions[plane] & 1) << bit;
        planes->out[plane * width + column] = word;
    }
}

#endif
