/* Point functions. Trees are expanded a level at a time, in subtrees that stay in the cache. */
#include "device/point.h"
#include "device/cpu/level/kernels.h"

enum { SUBTREE_BITS = 9, SUBTREE_LEAVES = 1 << SUBTREE_BITS, LEAVES_AT_ONCE = 64 };

/* Nodes as pairs of words, with room for a vector past the last. */
typedef struct nodes {
    alignas(64) uint64_t words[2 * SUBTREE_LEAVES + 2 * LANES];
} nodes;

typedef struct expansion {
    nodes levels[2], inputs;
    alignas(64) uint64_t outputs[SUBTREE_LEAVES * TRF_LEAF_POINTS];
} expansion;

static void encrypt_words(trf_worker *worker, uint64_t *out, const uint64_t *in, int64_t words) {
    worker->codecs->encrypt(&worker->ciphers[TRF_POINT_CIPHER], out, in, words);
}

static trf_block encrypt_block(void *worker, trf_block block) {
    uint64_t words[2] = {block.low, block.high};
    encrypt_words(worker, words, words, 2);
    return trf_block_of(words[0], words[1]);
}

void LEVEL(point_deal)(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_point_deal *k = &job->kernel->point_deal;
    for (int64_t f = first; f < first + count; f++)
        trf_point_deal_one(encrypt_block, worker, k->corrections + f * trf_point_words(k->bits),
                           k->bits, k->points[f], k->seeds[0] + 2 * f, k->seeds[1] + 2 * f);
}

/* Makes the children of `count` parents. With vectors, four words are a parent's two children. */
static void expand_level(trf_worker *worker, uint64_t *restrict children, uint64_t *restrict inputs,
                         const uint64_t *restrict parents, int64_t count, const trf_block fix[2]) {
#if LANES > 1
    const vec lane = vec_iota(), node = lane >> 2 << 1, low = ~lane & 1, turn = lane >> 1 & low;
    const vec fixes = vec_pick(vec_load_some(&fix->low, vec_first(4)), lane, lane & 3);
    for (int64_t i = 0; i < 4 * count; i += LANES) {
        vec v = vec_load(parents + i / 2);
        vec_store(inputs + i, (vec_pick(v, v, node + (lane & 1)) & ~low) | turn);
    }
    encrypt_words(worker, children, inputs, 4 * count);
    for (int64_t i = 0; i < 4 * count; i += LANES) {
        vec v = vec_load(parents + i / 2), controls = 0 - (vec_pick(v, v, node) & 1);
        vec_store(children + i, vec_load(children + i) ^ vec_load(inputs + i) ^ (fixes & controls));
    }
#else
    trf_block *in = (trf_block *)inputs, *out = (trf_block *)children;
    const trf_block *above = (const trf_block *)parents;
    for (int64_t i = 0; i < 2 * count; i++)
        in[i] = trf_point_with(above[i / 2], (uint64_t)i % 2);
    encrypt_words(worker, children, inputs, 4 * count);
    for (int64_t i = 0; i < 2 * count; i++)
        out[i] = trf_point_child(above[i / 2], trf_block_xor(out[i], in[i]), fix[i % 2]);
#endif
}

/* The outputs of `count` leaves, as trf_point_output gives them. */
static void expand_leaves(trf_worker *worker, uint64_t *restrict out, uint64_t *restrict inputs,
                          const uint64_t *leaves, int64_t count, const uint64_t *fixes,
                          uint64_t side) {
    for (int64_t i = 0; i < count; i++)
        UNROLLED_FOR (int64_t j = 0; j < TRF_LEAF_POINTS; j += LANES) {
            const vec place = vec_iota() + (uint64_t)j, high = 0 - (place & 1);
            vec_store(inputs + i * TRF_LEAF_POINTS + j,
                      (~high & (leaves[2 * i] & ~(uint64_t)1)) |
                          (high & (leaves[2 * i + 1] ^ ((place >> 1) + 1))));
        }
    encrypt_words(worker, out, inputs, count * TRF_LEAF_POINTS);
    for (int64_t i = 0; i < count; i++)
        UNROLLED_FOR (int64_t j = 0; j < TRF_LEAF_POINTS; j += LANES) {
            const int64_t at = i * TRF_LEAF_POINTS + j;
            vec part = (vec_load(out + at) ^ vec_load(inputs + at)) +
                       (vec_load(fixes + j) & (0 - (leaves[2 * i] & 1)));
            vec_store(out + at, (part ^ (0 - side)) + side);
        }
}

/* The outputs of function f under node `path` of level `top`. */
static const uint64_t *expand_subtree(const trf_point_expand *k, trf_worker *worker, int64_t f,
                                      uint32_t top, uint64_t path) {
    expansion *e = worker->scratch;
    const uint32_t levels = TRF_POINT_LEVELS(k->bits);
    const uint64_t *corrections = k->corrections + f * trf_point_words(k->bits);
    trf_block node = trf_point_descend(encrypt_block, worker, corrections, levels,
                                       trf_point_root(k->seeds + 2 * f, k->side), top, path);
    memcpy(e->levels[top % 2].words, &node, sizeof node);
    for (uint32_t level = top; level < levels; level++) {
        trf_block fix[2] = {trf_point_correction(corrections, levels, level, 0),
                            trf_point_correction(corrections, levels, level, 1)};
        expand_level(worker, e->levels[(level + 1) % 2].words, e->inputs.words,
                     e->levels[level % 2].words, (int64_t)1 << (level - top), fix);
    }
    const int64_t leaves = (int64_t)1 << (levels - top);
    for (int64_t i = 0; i < leaves; i += LEAVES_AT_ONCE)
        expand_leaves(worker, e->outputs + i * TRF_LEAF_POINTS, e->inputs.words,
                      e->levels[levels % 2].words + 2 * i, trf_least(LEAVES_AT_ONCE, leaves - i),
                      corrections + 2 * (size_t)levels + 1, k->side);
    return e->outputs;
}

void LEVEL(point_expand)(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_point_expand *k = &job->kernel->point_expand;
    const uint32_t depth = (uint32_t)trf_least(k->bits, SUBTREE_BITS + TRF_LEAF_BITS);
    const int64_t width = (int64_t)1 << depth;
    for (int64_t f = first; f < first + count; f++) {
        const uint64_t *outputs = NULL;
        for (int64_t row = 0, run; row < k->rows; row += run) {
            uint64_t point = (uint64_t)row + k->shifts[f];
            int64_t within = (int64_t)(point % (uint64_t)width);
            if (!outputs || depth < k->bits)
                outputs = expand_subtree(k, worker, f, k->bits - depth, point >> depth);
            run = trf_least(width - within, k->rows - row);
            memcpy(k->out + f * k->rows + row, outputs + within, (size_t)run * sizeof *outputs);
        }
    }
}
