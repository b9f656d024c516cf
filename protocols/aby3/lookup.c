/* Lookup by a secret index, through distributed point functions.
 *
 * Two parties hold each component of the table, and the same two hold one component of the index.
 * The third knows the rest of the index and deals them a point function there, which they expand,
 * rotated by their own component, into additive parts of the one-hot row. Each sees its own seed,
 * which comes from its key with the dealer, and corrections that the other's seed hides.
 *
 * If one party knows the index, only the component that it lacks needs that. */
#include "protocols/aby3/aby3.h"

/* The holders of m, la and lb, and then the party that lacks it. */
static const int roles[3][3] = {
    {TRF_A, TRF_B, TRF_D}, {TRF_A, TRF_D, TRF_B}, {TRF_B, TRF_D, TRF_A}};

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

/* The rows of the two components that the owner holds. It multiplies by one-hot rows, so that its
 * work does not depend on the index. */
static trf_vec owners_part(trf_circuit *c, trf_secret index, int64_t rows, trf_secret x,
                           const trf_contraction *axes, int owner) {
    trf_vec clear = trf_vec_sub(c, trf_vec_sub(c, index.c[0], index.c[1]), index.c[2]);
    trf_share one_hot = trf_plain_one_hot(c, trf_share_public(clear, index.count), rows);
    trf_vec table = TRF_ZERO;
    for (int k = 0; k < 3; k++)
        if (roles[k][2] != owner)
            table = trf_vec_op(c, k ? TRF_OP_SUB : TRF_OP_ADD, table, x.c[k]);
    return trf_vec_contract(c, one_hot.words, table, axes);
}

trf_secret trf_aby3_lookup(trf_circuit *c, trf_secret index, int64_t rows, trf_secret x,
                           const trf_contraction *axes) {
    index = trf_settle(c, index);
    x = trf_settle(c, x);
    trf_secret y = {.form = TRF_PARTS, .count = trf_contraction_count(axes)};
    int owner = owner_of(c, index);
    if (owner >= 0)
        y.c[owner] = owners_part(c, index, rows, x, axes, owner);
    for (int k = 0; k < 3; k++) {
        if (owner >= 0 && roles[k][2] != owner)
            continue;
        trf_vec parts[2];
        one_hot_parts(c, index, rows, k, parts);
        for (int side = 0; side < 2; side++) {
            trf_vec *sum = &y.c[roles[k][side]];
            *sum = trf_vec_op(c, k ? TRF_OP_SUB : TRF_OP_ADD, *sum,
                              trf_vec_contract(c, parts[side], x.c[k], axes));
        }
    }
    return y;
}
