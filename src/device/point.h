/* The algebra of the point functions of Boyle, Gilboa and Ishai, for every back end.
 *
 * Each side walks a binary tree from its seed, taking a point's bits from the top down. A node is a
 * 127-bit seed with a control bit in its lowest place. The sides' nodes are equal off the path to
 * the point; on it they are independent, and their control bits differ. A leaf is hashed into a
 * word for each of the points that differ only in the last bits.
 *
 * The corrections of a function are two words a level, then the control word, whose bit
 * 2 * level + turn corrects that child's control bit, then one for each of a leaf's words. */
#ifndef TRF_DEVICE_POINT_H
#define TRF_DEVICE_POINT_H

#include "device/elementwise.h"

/* The 16 bytes of the fixed, public AES-128 key. */
#define TRF_POINT_KEY "Trefoil point fn"

/* An AES block as little-endian halves. */
typedef struct trf_block {
    uint64_t low, high;
} trf_block;

/* AES-128 under TRF_POINT_KEY. */
typedef trf_block (*trf_point_cipher)(void *context, trf_block);

TRF_PORTABLE trf_block trf_block_of(uint64_t low, uint64_t high) {
    trf_block block = {low, high};
    return block;
}

TRF_PORTABLE trf_block trf_block_xor(trf_block x, trf_block y) {
    return trf_block_of(x.low ^ y.low, x.high ^ y.high);
}

/* The node's seed with `bit` in the place of its control bit. */
TRF_PORTABLE trf_block trf_point_with(trf_block node, uint64_t bit) {
    return trf_block_of((node.low & ~(uint64_t)1) | bit, node.high);
}

TRF_PORTABLE trf_block trf_point_root(const uint64_t *seed, uint32_t side) {
    return trf_point_with(trf_block_of(seed[0], seed[1]), side);
}

/* Matyas-Meyer-Oseas. */
TRF_PORTABLE trf_block trf_point_hash(trf_point_cipher cipher, void *context, trf_block input) {
    return trf_block_xor(cipher(context, input), input);
}

/* What corrects child `turn` (0 or 1) of a node at `level`, the root being at level 0. */
TRF_PORTABLE trf_block trf_point_correction(const uint64_t *corrections, uint32_t levels,
                                            uint32_t level, uint64_t turn) {
    const uint64_t *seed = corrections + 2 * (size_t)level;
    uint64_t control = corrections[2 * (size_t)levels] >> (2 * (uint64_t)level + turn) & 1;
    return trf_point_with(trf_block_of(seed[0], seed[1]), control);
}

/* A child, from the hash of trf_point_with(parent, turn). */
TRF_PORTABLE trf_block trf_point_child(trf_block parent, trf_block hash, trf_block correction) {
    uint64_t mask = 0 - (parent.low & 1);
    return trf_block_xor(hash, trf_block_of(correction.low & mask, correction.high & mask));
}

/* The node at level `depth` whose path from the root is the `depth` low bits of `path`. */
TRF_PORTABLE trf_block trf_point_descend(trf_point_cipher cipher, void *context,
                                         const uint64_t *corrections, uint32_t levels,
                                         trf_block node, uint32_t depth, uint64_t path) {
    for (uint32_t level = 0; level < depth; level++) {
        uint64_t turn = path >> (depth - 1 - level) & 1;
        node = trf_point_child(node, trf_point_hash(cipher, context, trf_point_with(node, turn)),
                               trf_point_correction(corrections, levels, level, turn));
    }
    return node;
}

TRF_PORTABLE uint64_t trf_point_place(uint32_t bits, uint64_t point) {
    return point & (((uint64_t)1 << (bits - TRF_POINT_LEVELS(bits))) - 1);
}

/* Word `place` of a leaf, before its correction. No other hash changes a seed's high half. */
TRF_PORTABLE uint64_t trf_point_word(trf_point_cipher cipher, void *context, trf_block leaf,
                                     uint64_t place) {
    trf_block input = trf_block_xor(trf_point_with(leaf, 0), trf_block_of(0, place / 2 + 1));
    trf_block hash = trf_point_hash(cipher, context, input);
    return place % 2 ? hash.high : hash.low;
}

/* A side's additive part at one point, from the root down. */
TRF_PORTABLE uint64_t trf_point_output(trf_point_cipher cipher, void *context,
                                       const uint64_t *corrections, uint32_t bits,
                                       const uint64_t *seed, uint32_t side, uint64_t point) {
    const uint32_t levels = TRF_POINT_LEVELS(bits);
    const uint64_t place = trf_point_place(bits, point);
    trf_block leaf = trf_point_descend(cipher, context, corrections, levels,
                                       trf_point_root(seed, side), levels, point >> TRF_LEAF_BITS);
    uint64_t part = trf_point_word(cipher, context, leaf, place) +
                    (corrections[2 * (size_t)levels + 1 + place] & (0 - (leaf.low & 1)));
    return side ? 0 - part : part;
}

/* y if `bit` is 1, else x, without a branch on the secret. */
TRF_PORTABLE trf_block trf_block_select(uint64_t bit, trf_block x, trf_block y) {
    return trf_point_child(trf_block_of(bit, 0), x, trf_block_xor(x, y));
}

/* Writes the corrections of one function.
 *
 * A seed correction must not keep its own lowest bit: beside the control word, that bit would tell
 * which way the path turns. It and the control word's spare bits are filled from a hash of both
 * seeds, at inputs that the tree does not use. */
TRF_PORTABLE void trf_point_deal_one(trf_point_cipher cipher, void *context, uint64_t *corrections,
                                     uint32_t bits, uint64_t point, const uint64_t *seed0,
                                     const uint64_t *seed1) {
    const uint32_t levels = TRF_POINT_LEVELS(bits);
    trf_block nodes[2] = {trf_point_root(seed0, 0), trf_point_root(seed1, 1)};
    trf_block filler = {0, 0};
    for (int side = 0; side < 2; side++) {
        trf_block input = trf_block_xor(nodes[side], trf_block_of(2, 0));
        filler = trf_block_xor(filler, trf_point_hash(cipher, context, input));
    }
    uint64_t *control = corrections + 2 * (size_t)levels;
    *control = filler.low << 2 * levels;
    for (uint32_t level = 0; level < levels; level++) {
        uint64_t turn = point >> (bits - 1 - level) & 1;
        trf_block hashes[2][2];
        for (int side = 0; side < 2; side++)
            for (uint64_t way = 0; way < 2; way++)
                hashes[side][way] =
                    trf_point_hash(cipher, context, trf_point_with(nodes[side], way));
        trf_block left = trf_block_xor(hashes[0][0], hashes[1][0]);
        trf_block right = trf_block_xor(hashes[0][1], hashes[1][1]);
        trf_block seed =
            trf_point_with(trf_block_select(turn, right, left), filler.high >> level & 1);
        corrections[2 * (size_t)level] = seed.low;
        corrections[2 * (size_t)level + 1] = seed.high;
        *control |= (((left.low ^ turn ^ 1) & 1) | ((right.low ^ turn) & 1) << 1) << 2 * level;
        trf_block correction = trf_point_correction(corrections, levels, level, turn);
        for (int side = 0; side < 2; side++)
            nodes[side] = trf_point_child(
                nodes[side], trf_block_select(turn, hashes[side][0], hashes[side][1]), correction);
    }
    for (uint64_t place = 0; place < TRF_LEAF_POINTS; place++) {
        uint64_t gap = (place == trf_point_place(bits, point)) -
                       trf_point_word(cipher, context, nodes[0], place) +
                       trf_point_word(cipher, context, nodes[1], place);
        control[1 + place] = gap * (1 - 2 * (nodes[1].low & 1));
    }
}

#endif
