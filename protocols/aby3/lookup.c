/* Lookup by a secret index, through distributed point functions.
 *
 * Two parties hold each component of the table, and the same two hold one component of the index.
 * The third knows the rest of the index and deals them a point function there, which they expand,
 * rotated by their own component, into additive parts of the one-hot row. Each sees its own seed,
 * which comes from its key with the dealer, and corrections that the other's seed hides.
 *
 * If one party knows the index, only the component that it lacks needs that.
 *
 * A large lookup multiplies nothing: the lowest bits of the parts choose rows to add up. */
#include "protocols/aby3/aby3.h"

/* The holders of m, la and lb, and then the party that lacks it. */
static const int roles[3][3] = {
    {TRF_A, TRF_B, TRF_D}, {TRF_A, TRF_D, TRF_B}, {TRF_B, TRF_D, TRF_A}};

/* Sums of rows take a third of a product's time, but also a round and about five words for each
 * word of a component's result. These sizes repay that at 1 Gbit/s and 20 ms. With fewer indices,
 * either way takes as long as reading the table. */
enum { MANY_INDICES = 32, MANY_ROWS = 8192 };
#define MANY_PRODUCTS 0x1p29

/* Sets parts[side] to that holder of component k's part of the one-hot matrix. */
static void one_hot_parts(trf_circuit *c, trf_secret index, int64_t rows, int k, trf_vec parts[2]) {
    int dealer = roles[k][2], bits = rows > 1 ? trf_ceil_log2(rows) : 1;
    /* row = index just if row + shift = point */
    trf_vec shift = k ? index.c[k] : trf_vec_neg(c, index.c[0]);
    trf_vec point = k ? trf_vec_sub(c, index.c[0], index.c[3 - k])
                      : trf_vec_neg(c, trf_vec_add(c, index.c[1], index.c[2]));
    trf_vec seeds[2];
    for (int side = 0; side < 2; side++) {
        int holder = roles[k][side];
        uint32_t purpose = trf_purpose(TRF_FOR_SEED, 3 * dealer + holder, (trf_group){0, bits, 0});
        seeds[side] = trf_vec_pad(c, TRF_PARTY(dealer) | TRF_PARTY(holder), 2 * index.count,
                                  purpose, point, TRF_ZERO);
    }
    trf_vec corrections = trf_vec_point_deal(c, point, index.count, seeds, bits);
    for (int side = 0; side < 2; side++) {
        trf_vec got = trf_vec_send(c, corrections, index.count * trf_point_words((uint32_t)bits),
                                   64, dealer, roles[k][side], dealer != TRF_D);
        parts[side] = trf_vec_point_expand(c, got, seeds[side], shift,
                                           (trf_point_shape){index.count, rows, bits, side});
    }
}

/* A party that holds all of the index's components, as the owner of an input does, or -1. */
static int owner_of(const trf_circuit *c, trf_secret index) {
    trf_parties holders = TRF_PUBLIC;
    for (int k = 0; k < 3; k++)
        holders &= trf_node_of(c, index.c[k])->holders;
    return holders ? __builtin_ctz(holders) : -1;
}

static trf_vec lowest_bits(trf_circuit *c, trf_vec matrix, trf_lookup_shape shape) {
    return trf_vec_planes(c, matrix, shape.count * shape.rows, (const uint8_t[]){0}, 1);
}

/* The lookup in the two components that the owner holds. It goes through one-hot rows, so that its
 * work does not depend on the index. */
static trf_vec owners_part(trf_circuit *c, trf_secret index, trf_secret x, trf_lookup_shape shape,
                           bool back, int owner) {
    trf_vec clear = trf_vec_sub(c, trf_vec_sub(c, index.c[0], index.c[1]), index.c[2]);
    trf_vec one_hot = trf_plain_one_hot(c, trf_share_public(clear, index.count), shape.rows).words;
    trf_vec held = TRF_ZERO;
    for (int k = 0; k < 3; k++)
        if (roles[k][2] != owner)
            held = trf_vec_op(c, k ? TRF_OP_SUB : TRF_OP_ADD, held, x.c[k]);
    if (!back && c->copies * shape.count >= MANY_INDICES)
        return trf_vec_sum_rows(c, held, lowest_bits(c, one_hot, shape), shape);
    trf_contraction axes = trf_lookup_axes(shape, back);
    return trf_vec_contract(c, one_hot, held, &axes);
}

/* The lookup in component k, as the product of its holders' parts of the one-hot matrix with it. */
static trf_secret by_products(trf_circuit *c, const trf_vec parts[2], trf_vec component, int k,
                              const trf_contraction *axes) {
    trf_secret y = {.form = TRF_PARTS, .count = trf_contraction_count(axes)};
    for (int side = 0; side < 2; side++)
        y.c[roles[k][side]] = trf_vec_contract(c, parts[side], component, axes);
    return y;
}

/* The same by sums. The parts' lowest bits u and v differ just at the index, so the rows that u
 * chooses, less those that v does, are the row times s = sum(u) - sum(v), which is 1 or -1. Neither
 * holder may learn s, so a secret choice takes it away. */
static trf_secret by_sums(trf_circuit *c, const trf_vec parts[2], trf_vec component, int k,
                          trf_lookup_shape shape) {
    trf_secret signed_row = {.form = TRF_PARTS,
                             .count = shape.tables * shape.count * shape.columns};
    trf_secret positive = {.form = TRF_PARTS, .count = shape.count};
    for (int side = 0; side < 2; side++) {
        trf_vec bits = lowest_bits(c, parts[side], shape);
        trf_vec sums = trf_vec_sum_rows(c, component, bits, shape);
        trf_vec set = trf_vec_sum_rows(c, trf_vec_word(c, 1), bits,
                                       (trf_lookup_shape){1, shape.rows, 1, shape.count});
        signed_row.c[roles[k][side]] = side ? trf_vec_neg(c, sums) : sums;
        /* (s + 1) / 2 = floor((sum(u) + 1) / 2) - floor(sum(v) / 2), as the sums differ by one. */
        set = side ? set : trf_vec_with(c, TRF_OP_ADD, set, 1);
        positive.c[roles[k][side]] = trf_vec_field(c, set, 2, 1);
    }
    trf_view spread = {3, 0, {{shape.tables, 0}, {shape.count, 1}, {shape.columns, 0}}};
    positive = trf_aby3_gather(c, trf_settle(c, positive), &spread);
    trf_secret chosen = trf_aby3_select(c, positive, signed_row);
    return trf_aby3_combine(c, TRF_OP_SUB, trf_aby3_combine(c, TRF_OP_ADD, chosen, chosen),
                            signed_row);
}

static bool is_large(const trf_circuit *c, trf_lookup_shape s) {
    s.count *= c->copies;
    double products = (double)(s.tables * s.rows * s.columns) * (double)s.count;
    return s.count >= MANY_INDICES && s.rows >= MANY_ROWS && products >= MANY_PRODUCTS;
}

trf_secret trf_aby3_lookup(trf_circuit *c, trf_secret index, trf_secret x, trf_lookup_shape shape,
                           bool back) {
    index = trf_settle(c, index);
    x = trf_settle(c, x);
    trf_contraction axes = trf_lookup_axes(shape, back);
    trf_secret y = {.form = TRF_PARTS, .count = trf_contraction_count(&axes)};
    int owner = owner_of(c, index);
    if (owner >= 0)
        y.c[owner] = owners_part(c, index, x, shape, back, owner);
    for (int k = 0; k < 3; k++) {
        if (x.c[k] == TRF_ZERO || (owner >= 0 && roles[k][2] != owner))
            continue;
        trf_vec parts[2];
        one_hot_parts(c, index, shape.rows, k, parts);
        trf_secret row = !back && is_large(c, shape) ? by_sums(c, parts, x.c[k], k, shape)
                                                     : by_products(c, parts, x.c[k], k, &axes);
        y = trf_aby3_combine(c, k ? TRF_OP_SUB : TRF_OP_ADD, y, row);
    }
    return y;
}
