/* Comparison, bit-sliced: one word holds the same bit of 64 elements.
 *
 * The sign of x = m - l is m's top bit xor l's top bit xor [l > m on the bits below]. Those bits
 * are cut into blocks. For each block D deals [l > v] for every v, and A and B pick the entries at
 * m, which are halves of "greater" and "equal". A tree of ANDs then joins neighbouring blocks, and
 * opens only what an AND reads. The shorter the array, the more blocks are joined at once, and the
 * shortest take comparison keys instead. */
#include "protocols/aby3/aby3.h"

enum { MAX_BLOCK = 4, MAX_JOIN = 7, MAX_LEVELS = 5 };

/* ---- The shape of the tree ---- */

typedef struct tree {
    int block_bits;
    int joins[MAX_LEVELS]; /* how many blocks each level makes into one; 0 past the last */
    int64_t cost;          /* in bits, with the rounds' */
} tree;

/* What an element sends to join `size` blocks: the openings, and the sets of masks that D deals. */
static int64_t join_bits(int size, bool with_equal) {
    const int64_t sets = (int64_t)1 << (size - 1);
    return 4 * (size - 1) + 3 * sets - 2 * size - 1 + (with_equal ? sets + 1 : 0);
}

/* The cheapest way on from `level`, where `blocks` are left. */
static tree finish_tree(const trf_circuit *c, tree t, int level, int64_t blocks, int64_t count) {
    if (blocks == 1)
        return t;
    tree best = {.block_bits = t.block_bits, .cost = INT64_MAX};
    for (int size = 2; level < MAX_LEVELS && size <= MAX_JOIN && size <= blocks; size++) {
        const int64_t groups = blocks / size;
        tree next = t;
        next.joins[level] = size;
        next.cost += 8 * c->round_bytes +
                     count * (join_bits(size, false) + (groups - 1) * join_bits(size, true));
        next = finish_tree(c, next, level + 1, groups + blocks % size, count);
        best = next.cost < best.cost ? next : best;
    }
    return best;
}

/* Past 60 bits, blocks of four would need more planes than the kernel makes. */
static tree cheapest_tree(const trf_circuit *c, int bits, int64_t count) {
    tree best = {.block_bits = 1, .cost = INT64_MAX};
    for (int size = bits < 3 ? bits : 3; size <= (bits <= 60 ? MAX_BLOCK : 3); size++) {
        const int64_t blocks = (bits + size - 1) / size;
        tree t = {size, .cost = count * blocks * ((1 << size) - 1)};
        t = finish_tree(c, t, 0, blocks, count);
        best = t.cost < best.cost ? t : best;
    }
    return best;
}

static bool keys_pay(const trf_circuit *c, int bits, int64_t count) {
    return 8 * count * trf_key_bytes(bits) < cheapest_tree(c, bits, count).cost;
}

/* ---- Blocks ---- */

/* For each of `count` blocks, lowest first, `words` words of [l > m] and of [l == m]. Nothing reads
 * the lowest block's equality, so `equal` starts at block 1. */
typedef struct blocks {
    int64_t count, words;
    trf_halves greater, equal;
} blocks;

/* `count` blocks of x, `step` apart, from block `first` on. */
static trf_halves some_blocks(trf_circuit *c, const blocks *b, trf_halves x, int64_t first,
                              int64_t count, int64_t step) {
    trf_view view = {2, first * b->words, {{count, step * b->words}, {b->words, 1}}};
    for (int p = TRF_A; p <= TRF_B; p++)
        x.of[p] = count ? trf_vec_gather(c, x.of[p], &view) : TRF_ZERO;
    return x;
}

static trf_group group_of(const blocks *b, int64_t count) {
    return (trf_group){count * b->words, 64, true};
}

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
    trf_halves above[1 << MAX_BLOCK] = {0}, greater, equal;
    for (int v = 0; v < 1 << bits; v++) {
        trf_vec exceeds = TRF_ZERO;
        for (int j = 0; j < bits; j++)
            exceeds = trf_vec_op(c, v >> j & 1 ? TRF_OP_AND : TRF_OP_OR, l[j], exceeds);
        above[v] = trf_deal(c, exceeds, group_of(b, b->count));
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
    b->greater = greater;
    b->equal = some_blocks(c, b, equal, 1, b->count - 1, 1);
}

/* `count` joined blocks, followed by the `left` blocks of `all` from `first` on. */
static trf_halves with_leftover(trf_circuit *c, const blocks *b, trf_halves joined, int64_t count,
                                trf_halves all, int64_t first, int64_t left) {
    if (!left)
        return joined;
    trf_halves last = some_blocks(c, b, all, first, left, 1);
    int64_t words = count * b->words, more = left * b->words;
    const trf_view places[] = {{1, 0, {{words, 1}}}, {1, words, {{more, 1}}}};
    for (int p = TRF_A; p <= TRF_B; p++)
        joined.of[p] =
            trf_vec_scatter(c, (trf_vec[]){joined.of[p], last.of[p]}, places, 2, words + more);
    return joined;
}

/* Opens `count` blocks of x, `step` apart, from block `first` on. */
static trf_secret open_blocks(trf_circuit *c, const blocks *b, trf_halves x, int64_t first,
                              int64_t count, int64_t step) {
    return trf_open(c, some_blocks(c, b, x, first, count, step), group_of(b, count));
}

/* A group is greater if one of its blocks is, and all above that are equal. Blocks that are left
 * over at the top wait for the next level. */
static void join_blocks(trf_circuit *c, blocks *b, int size) {
    const int64_t groups = b->count / size, left = b->count % size;
    trf_halves greater = some_blocks(c, b, b->greater, size - 1, groups, size), equal = {0};
    trf_secret factors[MAX_JOIN] = {0}; /* the equalities from the top down, and one more */
    for (int above = 1; above < size; above++) {
        const int block = size - 1 - above;
        factors[above - 1] = open_blocks(c, b, b->equal, block, groups, size);
        factors[above] = open_blocks(c, b, b->greater, block, groups, size);
        greater =
            trf_xor_halves(c, greater, trf_and_halves(c, factors, above + 1, group_of(b, groups)));
    }
    if (groups > 1) {
        const trf_view upper = {1, b->words, {{(groups - 1) * b->words, 1}}};
        for (int i = 0; i < size - 1; i++)
            factors[i] = trf_aby3_gather(c, factors[i], &upper);
        factors[size - 1] = open_blocks(c, b, b->equal, size - 1, groups - 1, size);
        equal = trf_and_halves(c, factors, size, group_of(b, groups - 1));
    }
    b->greater = with_leftover(c, b, greater, groups, b->greater, groups * size, left);
    b->equal = with_leftover(c, b, equal, groups - 1, b->equal, groups * size - 1, left);
    b->count = groups + left;
}

/* Sets planes[j], for j < size, to bit j of every block, and returns the plane of bit `top`. The
 * lowest block is filled up with copies of its lowest bit, which changes no comparison. */
static trf_vec slice(trf_circuit *c, trf_vec x, int64_t count, int low, int top, int size,
                     const blocks *b, trf_vec *planes) {
    uint8_t positions[64 + MAX_BLOCK];
    int total = (int)b->count * size;
    for (int i = 0; i < total; i++) {
        int position = top - total + i;
        positions[i % size * b->count + i / size] = (uint8_t)(position < low ? low : position);
    }
    positions[total] = (uint8_t)top;
    trf_vec all = trf_vec_planes(c, x, count, positions, total + 1);
    int64_t length = b->count * b->words;
    for (int j = 0; j < size; j++)
        planes[j] = trf_vec_gather(c, all, &(trf_view){1, j * length, {{length, 1}}});
    return trf_vec_gather(c, all, &(trf_view){1, size * length, {{b->words, 1}}});
}

/* The plane of trf_borrow. It sets `tops` to the planes of bit `top`. */
static trf_secret borrow_plane(trf_circuit *c, trf_masking x, int64_t count, int low, int top,
                               trf_masking *tops) {
    const tree t = cheapest_tree(c, top - low, count);
    const int size = t.block_bits;
    blocks b = {.count = (top - low + size - 1) / size, .words = (count + 63) / 64};
    trf_vec m[MAX_BLOCK], l[MAX_BLOCK];
    tops->m = slice(c, x.m, count, low, top, size, &b, m);
    tops->l = slice(c, x.l, count, low, top, size, &b, l);
    compare_blocks(c, m, l, size, &b);
    for (int level = 0; level < MAX_LEVELS && t.joins[level]; level++)
        join_blocks(c, &b, t.joins[level]);
    return trf_open(c, b.greater, group_of(&b, 1));
}

static trf_secret unpack(trf_circuit *c, trf_secret plane, int64_t count) {
    trf_secret bit = {.form = TRF_MASKED, .count = count};
    for (int k = 0; k < 3; k++)
        bit.c[k] = trf_vec_unpack(c, plane.c[k], count, 1);
    return bit;
}

static trf_halves borrow_by_keys(trf_circuit *c, trf_masking x, int64_t count, int low, int top) {
    x.m = trf_vec_with(c, TRF_OP_SHR, x.m, (uint64_t)low);
    x.l = trf_vec_with(c, TRF_OP_SHR, x.l, (uint64_t)low);
    return trf_key_borrow(c, x, count, top - low);
}

trf_secret trf_borrow(trf_circuit *c, trf_masking x, int64_t count, int low, int top) {
    if (keys_pay(c, top - low, count))
        return trf_open(c, borrow_by_keys(c, x, count, low, top), (trf_group){count, 1, true});
    trf_masking unused;
    return unpack(c, borrow_plane(c, x, count, low, top, &unused), count);
}

/* The negation of the sign bit. A word of each array holds `bits` elements. */
static trf_secret with_signs(trf_circuit *c, trf_secret borrow, trf_masking signs, int bits) {
    trf_halves l_signs = trf_deal(c, signs.l, (trf_group){borrow.count, bits, true});
    borrow.c[0] = trf_vec_xor(c, borrow.c[0], trf_vec_with(c, TRF_OP_XOR, signs.m, UINT64_MAX));
    for (int p = TRF_A; p <= TRF_B; p++)
        borrow.c[1 + p] = trf_vec_xor(c, borrow.c[1 + p], l_signs.of[p]);
    return borrow;
}

trf_secret trf_aby3_at_least(trf_circuit *c, trf_secret x, int64_t bound, int low, int width) {
    int top = width + x.doubled < 64 ? width + x.doubled - 1 : 63;
    trf_masking difference = trf_mask(c, x, top + 1), signs;
    difference.m = trf_vec_with(c, TRF_OP_SUB, difference.m, (uint64_t)bound << x.doubled);
    low += x.doubled;
    if (keys_pay(c, top - low, x.count)) {
        signs.m = trf_vec_with(c, TRF_OP_SHR, difference.m, (uint64_t)top);
        signs.l = trf_vec_with(c, TRF_OP_SHR, difference.l, (uint64_t)top);
        return with_signs(c, trf_borrow(c, difference, x.count, low, top), signs, 1);
    }
    trf_secret plane = borrow_plane(c, difference, x.count, low, top, &signs);
    return unpack(c, with_signs(c, plane, signs, 64), x.count);
}
