/* Comparison, bit-sliced: one word holds the same bit of 64 elements.
 *
 * The sign of x = m - l is m's top bit xor l's top bit xor [l > m on the bits below]. Those bits
 * are cut into blocks. For each block D deals [l > v] for every v, and A and B pick the entries at
 * m and open "greater" and "equal". A tree of ANDs then joins neighbouring blocks. */
#include "protocols/aby3/aby3.h"

enum { MAX_BLOCK = 4 };

trf_halves trf_bit_halves(trf_circuit *c, trf_share x) {
    return (trf_halves){{trf_vec_xor(c, x.c[0], x.c[1]), x.c[2]}};
}

trf_halves trf_xor_halves(trf_circuit *c, trf_halves x, trf_halves y) {
    for (int p = TRF_A; p <= TRF_B; p++)
        x.of[p] = trf_vec_xor(c, x.of[p], y.of[p]);
    return x;
}

/* D deals the AND of the two masks; the other three terms are local. */
trf_halves trf_and_halves(trf_circuit *c, trf_share x, trf_share y, trf_group group) {
    trf_vec x_mask = trf_vec_xor(c, x.c[1], x.c[2]), y_mask = trf_vec_xor(c, y.c[1], y.c[2]);
    trf_halves z = trf_deal(c, trf_vec_and(c, x_mask, y_mask), group), ys = trf_bit_halves(c, y);
    for (int p = TRF_A; p <= TRF_B; p++) {
        z.of[p] = trf_vec_xor(c, z.of[p], trf_vec_and(c, x.c[0], ys.of[p]));
        z.of[p] = trf_vec_xor(c, z.of[p], trf_vec_and(c, y.c[0], x.c[1 + p]));
    }
    return z;
}

trf_share trf_aby3_both(trf_circuit *c, trf_share bit, trf_share other) {
    if (bit.form == TRF_CLEAR || other.form == TRF_CLEAR)
        return trf_aby3_multiply(c, bit, other, NULL);
    trf_group group = {bit.count, 1, true};
    bit = trf_settle(c, bit);
    return trf_open(c, trf_and_halves(c, bit, trf_settle(c, other), group), group);
}

/* For each of `count` blocks, lowest first, `words` words of [l > m] and of [l == m]. */
typedef struct blocks {
    int64_t count, words;
    trf_share greater, equal;
} blocks;

/* Entry v of `table`, where v is the block whose planes are `m`. */
static trf_vec pick(trf_circuit *c, const trf_vec *m, int bits, trf_vec *table) {
    for (int j = 0; j < bits; j++)
        for (ptrdiff_t v = 0; v < 1 << (bits - 1 - j); v++) {
            trf_vec differs = trf_vec_xor(c, table[2 * v], table[2 * v + 1]);
            table[v] = trf_vec_xor(c, table[2 * v], trf_vec_and(c, m[j], differs));
        }
    return table[0];
}

static void compare_blocks(trf_circuit *c, const trf_vec *m, const trf_vec *l, int bits,
                           blocks *b) {
    trf_group group = {b->count * b->words, 64, true};
    trf_halves above[1 << MAX_BLOCK] = {0}, greater, equal;
    for (int v = 0; v < 1 << bits; v++) {
        trf_vec exceeds = TRF_ZERO;
        for (int j = 0; j < bits; j++)
            exceeds = trf_vec_op(c, v >> j & 1 ? TRF_OP_AND : TRF_OP_OR, l[j], exceeds);
        above[v] = trf_deal(c, exceeds, group);
    }
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec at_m[1 << MAX_BLOCK] = {0}, at_m_less_one[1 << MAX_BLOCK] = {0};
        for (int v = 0; v < 1 << bits; v++) {
            at_m[v] = above[v].of[p];
            at_m_less_one[v] = v ? above[v - 1].of[p] : trf_vec_word(c, p ? 0 : UINT64_MAX);
        }
        greater.of[p] = pick(c, m, bits, at_m);
        equal.of[p] = trf_vec_xor(c, greater.of[p], pick(c, m, bits, at_m_less_one));
    }
    b->greater = trf_open(c, greater, group);
    b->equal = trf_open(c, equal, group);
}

/* `joined`, followed by the top block of `all` if that had no neighbour. */
static trf_share with_leftover(trf_circuit *c, const blocks *b, trf_share joined, trf_share all) {
    if (b->count % 2 == 0)
        return joined;
    trf_view last = {1, all.count - b->words, {{b->words, 1}}};
    trf_share parts[] = {joined, trf_share_gather(c, all, &last)};
    trf_view places[] = {{1, 0, {{joined.count, 1}}}, {1, joined.count, {{b->words, 1}}}};
    return trf_share_scatter(c, parts, places, 2, joined.count + b->words);
}

static void join_blocks(trf_circuit *c, blocks *b) {
    trf_group group = {b->count / 2 * b->words, 64, true};
    trf_view low = {2, 0, {{b->count / 2, 2 * b->words}, {b->words, 1}}}, high = low;
    high.offset = b->words;
    trf_share equal_high = trf_share_gather(c, b->equal, &high);
    trf_halves carried =
        trf_and_halves(c, equal_high, trf_share_gather(c, b->greater, &low), group);
    trf_halves own = trf_bit_halves(c, trf_share_gather(c, b->greater, &high));
    trf_share greater = trf_open(c, trf_xor_halves(c, carried, own), group);
    trf_share equal = trf_open(
        c, trf_and_halves(c, equal_high, trf_share_gather(c, b->equal, &low), group), group);
    b->greater = with_leftover(c, b, greater, b->greater);
    b->equal = with_leftover(c, b, equal, b->equal);
    b->count = (b->count + 1) / 2;
}

/* Blocks of three send least. Blocks of four send a tenth more, and may save a round. */
static int block_bits(int bits) {
    if (bits < 3)
        return bits;
    return trf_ceil_log2((bits + 3) / 4) < trf_ceil_log2((bits + 2) / 3) ? 4 : 3;
}

/* Sets planes[j], for j < size, to bit j of every block, and returns the sign's plane. The lowest
 * block is filled up with copies of its lowest bit, which changes no comparison. */
static trf_vec slice(trf_circuit *c, trf_vec x, int64_t count, int low, int width, int size,
                     const blocks *b, trf_vec *planes) {
    uint8_t positions[64 + MAX_BLOCK];
    int total = (int)b->count * size;
    for (int i = 0; i < total; i++) {
        int position = width - 1 - total + i;
        positions[i % size * b->count + i / size] = (uint8_t)(position < low ? low : position);
    }
    positions[total] = (uint8_t)(width - 1);
    trf_vec all = trf_vec_planes(c, x, count, positions, total + 1);
    int64_t length = b->count * b->words;
    for (int j = 0; j < size; j++)
        planes[j] = trf_vec_gather(c, all, &(trf_view){1, j * length, {{length, 1}}});
    return trf_vec_gather(c, all, &(trf_view){1, size * length, {{b->words, 1}}});
}

trf_share trf_aby3_at_least(trf_circuit *c, trf_share x, int64_t bound, int low, int width) {
    trf_masking masking = trf_mask(c, x, width);
    trf_vec difference = trf_vec_with(c, TRF_OP_SUB, masking.m, (uint64_t)bound);
    int bits = width - 1 - low, size = block_bits(bits);
    blocks b = {.count = (bits + size - 1) / size, .words = (x.count + 63) / 64};
    trf_vec m[MAX_BLOCK], l[MAX_BLOCK];
    trf_vec m_sign = slice(c, difference, x.count, low, width, size, &b, m);
    trf_vec l_sign = slice(c, masking.l, x.count, low, width, size, &b, l);

    compare_blocks(c, m, l, size, &b);
    while (b.count > 1)
        join_blocks(c, &b);

    trf_halves l_signs = trf_deal(c, l_sign, (trf_group){b.words, 64, true});
    const trf_vec signs[] = {trf_vec_with(c, TRF_OP_XOR, m_sign, UINT64_MAX), l_signs.of[TRF_A],
                             l_signs.of[TRF_B]};
    trf_share bit = {.form = TRF_MASKED, .count = x.count};
    for (int k = 0; k < 3; k++)
        bit.c[k] = trf_vec_unpack(c, trf_vec_xor(c, b.greater.c[k], signs[k]), x.count, 1);
    return bit;
}
