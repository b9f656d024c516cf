/* The algebra of comparison keys, for every back end. They are the incremental point functions of
 * Boneh, Boyle, Corrigan-Gibbs, Gilboa and Ishai.
 *
 * As in point.h, each side walks a binary tree, and the sides' nodes are equal off the path to the
 * threshold. Each node also has two words of output. The sides' outputs add up to the payload at a
 * node where that path turns right, and to 0 at any other. So the sum over the nodes at which a
 * point's own path turns left is the payload just if the point is below the threshold.
 *
 * A node is a 126-bit seed above two more bits, of which the lowest is its control bit. A key has
 * four words a level: two correct the output, and two the children. Those are a seed, with a bit
 * for each child's control bit below it. The last level has no children. */
#ifndef TRF_DEVICE_COMPARISON_H
#define TRF_DEVICE_COMPARISON_H

#include "device/point.h"

/* What a node is hashed for. */
enum { TRF_HASH_LEFT, TRF_HASH_RIGHT, TRF_HASH_OUTPUT, TRF_HASHES };

/* The node's seed, above the two bits `low`. */
TRF_PORTABLE trf_block trf_comparison_with(trf_block node, uint64_t low) {
    return trf_block_of((node.low & ~(uint64_t)3) | low, node.high);
}

TRF_PORTABLE trf_block trf_comparison_root(const uint64_t *seed, uint32_t side) {
    return trf_comparison_with(trf_block_of(seed[0], seed[1]), side);
}

/* Child `turn`, from the hash for it. `words` are the level's part of the key. */
TRF_PORTABLE trf_block trf_comparison_child(trf_block parent, trf_block hash, const uint64_t *words,
                                            uint64_t turn) {
    trf_block seed = trf_block_of(words[2], words[3]);
    return trf_point_child(parent, hash, trf_comparison_with(seed, words[2] >> turn & 1));
}

/* Adds the node's output to `sum`, unless the path turns right there. */
TRF_PORTABLE trf_block trf_comparison_add(trf_block sum, trf_block node, trf_block hash,
                                          const uint64_t *words, uint64_t turn) {
    uint64_t corrected = 0 - (node.low & 1), left = turn - 1;
    return trf_block_of(sum.low + ((hash.low + (words[0] & corrected)) & left),
                        sum.high + ((hash.high + (words[1] & corrected)) & left));
}

/* Writes a level's part of the key from the hashes of both sides' nodes on the path, and moves
 * those nodes down. */
TRF_PORTABLE void trf_comparison_deal_level(uint64_t *words, trf_block nodes[2],
                                            const trf_block *first, const trf_block *second,
                                            uint64_t turn, trf_block payload, bool last) {
    const uint64_t sign = 1 - 2 * (nodes[1].low & 1);
    const trf_block a = first[TRF_HASH_OUTPUT], b = second[TRF_HASH_OUTPUT];
    words[0] = sign * (turn * payload.low - a.low + b.low);
    words[1] = sign * (turn * payload.high - a.high + b.high);
    if (last)
        return;
    trf_block left = trf_block_xor(first[TRF_HASH_LEFT], second[TRF_HASH_LEFT]);
    trf_block right = trf_block_xor(first[TRF_HASH_RIGHT], second[TRF_HASH_RIGHT]);
    uint64_t controls = ((left.low ^ turn ^ 1) & 1) | ((right.low ^ turn) & 1) << 1;
    trf_block seed = trf_comparison_with(trf_block_select(turn, right, left), controls);
    words[2] = seed.low;
    words[3] = seed.high;
    for (int side = 0; side < 2; side++) {
        const trf_block *hashes = side ? second : first;
        trf_block hash = trf_block_select(turn, hashes[TRF_HASH_LEFT], hashes[TRF_HASH_RIGHT]);
        nodes[side] = trf_comparison_child(nodes[side], hash, words, turn);
    }
}

/* The parts of a kernel's work that are the same whichever way it hashes. */

TRF_PORTABLE uint64_t *trf_comparison_level(const uint64_t *keys, uint32_t bits, int64_t key,
                                            uint32_t level) {
    return (uint64_t *)keys + key * TRF_COMPARISON_WORDS(bits) + 4 * (int64_t)level;
}

TRF_PORTABLE void trf_comparison_deal_step(const trf_comparison_deal *k, int64_t key,
                                           uint32_t level, trf_block nodes[2],
                                           const trf_block *hashes) {
    trf_block payload = trf_block_of(k->secrets[k->count + key], k->secrets[2 * k->count + key]);
    trf_comparison_deal_level(trf_comparison_level(k->keys, k->bits, key, level), nodes, hashes,
                              hashes + TRF_HASHES, k->secrets[key] >> (k->bits - 1 - level) & 1,
                              payload, level + 1 == k->bits);
}

TRF_PORTABLE void trf_comparison_store(const trf_comparison_walk *k, int64_t i, trf_block sum) {
    const uint64_t sign = 1 - 2 * (uint64_t)k->side;
    k->out[i] = sign * sum.low;
    k->out[k->count * k->each + i] = sign * sum.high;
}

#endif
