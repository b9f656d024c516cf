/* Point functions. Trees are expanded a level at a time, in subtrees that fit in L1. */
#include "device/point.h"
#include "device/cpu/level/kernels.h"

enum { SUBTREE_BITS = 9, SUBTREE_LEAVES = 1 << SUBTREE_BITS };

/* Nodes as pairs of words, with room for a vector past the last. */
typedef struct nodes {
    alignas(64) uint64_t words[2 * SUBTREE_LEAVES + 2 * LANES];
} nodes;

typedef struct expansion {
    nodes levels[2], inputs;
} expansion;

static void encrypt_words(trf_worker *worker, uint64_t *out, const uint64_t *in, int64_t words) {
    worker->codecs->encrypt(&worker->ciphers[TRF_POINT_CIPHER], out, in, words);
}

static trf_block encrypt_block(void *worker, trf_block block) {
    uint64_t words[2] = {block.low, block.high};
    encrypt_words(worker, words, words, 2);
    return trf_block_of(words[0], words[1]);
}

void LEVEL(point_deal)(const trf_job *job, trf_worker *worker, int64_t first, int64_t count) {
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

/* The leaves of function f under node `path` of level `top`. */
static const uint64_t *expand_subtree(const trf_point_expand *k, trf_worker *worker, int64_t f,
                                      uint32_t top, uint64_t path) {
    expansion *e = worker->scratch;
    const uint64_t *corrections = k->corrections + f * trf_point_words(k->bits);
    trf_block node = trf_point_descend(encrypt_block, worker, corrections, k->bits,
                                       trf_point_root(k->seeds + 2 * f, k->side), top, path);
    memcpy(e->levels[top % 2].words, &node, sizeof node);
    for (uint32_t level = top; level < k->bits; level++) {
        trf_block fix[2] = {trf_point_correction(corrections, k->bits, level, 0),
                            trf_point_correction(corrections, k->bits, level, 1)};
        expand_level(worker, e->levels[(level + 1) % 2].words, e->inputs.words,
                     e->levels[level % 2].words, (int64_t)1 << (level - top), fix);
    }
    return e->levels[k->bits % 2].words;
}

static void write_outputs(uint64_t *restrict out, const uint64_t *restrict leaves, int64_t count,
                          uint64_t correction, uint32_t side) {
    for (int64_t i = 0; i < count; i++)
        out[i] = trf_point_output(trf_block_of(leaves[2 * i], leaves[2 * i + 1]), correction, side);
}

void LEVEL(point_expand)(const trf_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_point_expand *k = &job->kernel->point_expand;
    const uint32_t depth = (uint32_t)trf_least(k->bits, SUBTREE_BITS);
    const int64_t width = (int64_t)1 << depth;
    for (int64_t f = first; f < first + count; f++) {
        uint64_t correction = k->corrections[(f + 1) * trf_point_words(k->bits) - 1];
        const uint64_t *leaves = NULL;
        for (int64_t row = 0, run; row < k->rows; row += run) {
            uint64_t point = (uint64_t)row + k->shifts[f];
            int64_t leaf = (int64_t)(point % (uint64_t)width);
            if (!leaves || depth < k->bits)
                leaves = expand_subtree(k, worker, f, k->bits - depth, point >> depth);
            run = trf_least(width - leaf, k->rows - row);
            write_outputs(k->out + f * k->rows + row, leaves + 2 * leaf, run, correction, k->side);
        }
    }
}
