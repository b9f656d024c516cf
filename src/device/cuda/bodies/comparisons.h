/* Comparison keys: a thread deals one key, or walks to one point. */
#ifndef TRF_DEVICE_CUDA_BODIES_COMPARISONS_H
#define TRF_DEVICE_CUDA_BODIES_COMPARISONS_H

#include "device/comparison.h"
#include "device/cuda/bodies/points.h"

TRF_BODY trf_block trf_comparison_hash(trf_point_thread *thread, trf_block node, uint64_t use) {
    return trf_point_hash(trf_point_encrypt, thread, trf_comparison_with(node, use));
}

TRF_BODY void trf_body_comparison_deal(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    const trf_comparison_deal *k = &launch->comparison_deal;
    trf_aes_spread(launch, shared);
    TRF_THREADS(t, TRF_GPU_AES_THREADS) {
        int64_t key = (int64_t)block * TRF_GPU_AES_THREADS + t;
        if (key >= k->count)
            continue;
        trf_point_thread thread = {trf_aes_lane_of(shared, t), launch->state->point_keys};
        trf_block nodes[2], hashes[2 * TRF_HASHES];
        for (uint32_t side = 0; side < 2; side++)
            nodes[side] = trf_comparison_root(k->seeds[side] + 2 * key, side);
        for (uint32_t level = 0; level < k->bits; level++) {
            for (uint32_t i = 0; i < 2 * TRF_HASHES; i++)
                hashes[i] = trf_comparison_hash(&thread, nodes[i / TRF_HASHES], i % TRF_HASHES);
            trf_comparison_deal_step(k, key, level, nodes, hashes);
        }
    }
}

TRF_BODY void trf_body_comparison_walk(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    const trf_comparison_walk *k = &launch->comparison_walk;
    trf_aes_spread(launch, shared);
    TRF_THREADS(t, TRF_GPU_AES_THREADS) {
        int64_t i = (int64_t)block * TRF_GPU_AES_THREADS + t, key = i / k->each;
        if (key >= k->count)
            continue;
        trf_point_thread thread = {trf_aes_lane_of(shared, t), launch->state->point_keys};
        trf_block node = trf_comparison_root(k->seeds + 2 * key, k->side), sum = {0, 0};
        for (uint32_t level = 0; level < k->bits; level++) {
            const uint64_t *words = trf_comparison_level(k->keys, k->bits, key, level);
            uint64_t turn = k->points[i] >> (k->bits - 1 - level) & 1;
            trf_block output = trf_comparison_hash(&thread, node, TRF_HASH_OUTPUT);
            sum = trf_comparison_add(sum, node, output, words, turn);
            if (level + 1 < k->bits)
                node = trf_comparison_child(node, trf_comparison_hash(&thread, node, turn), words,
                                            turn);
        }
        trf_comparison_store(k, i, sum);
    }
}

#endif
