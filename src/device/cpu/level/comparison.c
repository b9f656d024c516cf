/* Comparison keys. Many trees are walked side by side, so that the cipher always has work. */
#include "device/comparison.h"
#include "device/cpu/level/kernels.h"

enum { KEYS_AT_ONCE = 32, POINTS_AT_ONCE = 128 };

/* Hashes each block in place. */
static void hash_blocks(trf_worker *worker, trf_block *blocks, int64_t count) {
    trf_block *encrypted = worker->scratch;
    worker->codecs->encrypt(&worker->ciphers[TRF_POINT_CIPHER], &encrypted->low, &blocks->low,
                            2 * count);
    for (int64_t i = 0; i < count; i++)
        blocks[i] = trf_block_xor(blocks[i], encrypted[i]);
}

static void deal_some(const trf_comparison_deal *k, trf_worker *worker, int64_t first,
                      int64_t count) {
    trf_block nodes[KEYS_AT_ONCE][2], hashes[KEYS_AT_ONCE * 2 * TRF_HASHES];
    for (int64_t i = 0; i < count; i++)
        for (uint32_t side = 0; side < 2; side++)
            nodes[i][side] = trf_comparison_root(k->seeds[side] + 2 * (first + i), side);
    for (uint32_t level = 0; level < k->bits; level++) {
        trf_block *next = hashes;
        for (int64_t i = 0; i < count; i++)
            for (int side = 0; side < 2; side++)
                for (uint64_t use = 0; use < TRF_HASHES; use++)
                    *next++ = trf_comparison_with(nodes[i][side], use);
        hash_blocks(worker, hashes, 2 * count * TRF_HASHES);
        for (int64_t i = 0; i < count; i++)
            trf_comparison_deal_step(k, first + i, level, nodes[i], &hashes[2 * i * TRF_HASHES]);
    }
}

void LEVEL(comparison_deal)(const trf_cpu_job *job, trf_worker *worker, int64_t first,
                            int64_t count) {
    for (int64_t end = first + count; first < end; first += KEYS_AT_ONCE)
        deal_some(&job->kernel->comparison_deal, worker, first,
                  trf_least(KEYS_AT_ONCE, end - first));
}

static void walk_some(const trf_comparison_walk *k, trf_worker *worker, int64_t first,
                      int64_t count) {
    trf_block nodes[POINTS_AT_ONCE], sums[POINTS_AT_ONCE], hashes[2 * POINTS_AT_ONCE];
    const uint64_t *keys[POINTS_AT_ONCE], *points = k->points + first;
    for (int64_t i = 0; i < count; i++) {
        int64_t key = (first + i) / k->each;
        keys[i] = trf_comparison_level(k->keys, k->bits, key, 0);
        nodes[i] = trf_comparison_root(k->seeds + 2 * key, k->side);
        sums[i] = trf_block_of(0, 0);
    }
    for (uint32_t below = k->bits; below-- > 0;) {
        for (int64_t i = 0; i < count; i++) {
            hashes[2 * i] = trf_comparison_with(nodes[i], TRF_HASH_OUTPUT);
            hashes[2 * i + 1] = trf_comparison_with(nodes[i], points[i] >> below & 1);
        }
        hash_blocks(worker, hashes, 2 * count);
        for (int64_t i = 0; i < count; i++) {
            uint64_t turn = points[i] >> below & 1;
            sums[i] = trf_comparison_add(sums[i], nodes[i], hashes[2 * i], keys[i], turn);
            if (below) {
                nodes[i] = trf_comparison_child(nodes[i], hashes[2 * i + 1], keys[i], turn);
                keys[i] += 4;
            }
        }
    }
    for (int64_t i = 0; i < count; i++)
        trf_comparison_store(k, first + i, sums[i]);
}

void LEVEL(comparison_walk)(const trf_cpu_job *job, trf_worker *worker, int64_t first,
                            int64_t count) {
    for (int64_t end = first + count; first < end; first += POINTS_AT_ONCE)
        walk_some(&job->kernel->comparison_walk, worker, first,
                  trf_least(POINTS_AT_ONCE, end - first));
}
