/* ANDs of secret bits. */
#include "protocols/aby3/aby3.h"

trf_halves trf_bit_halves(trf_circuit *c, trf_secret x) {
    return (trf_halves){{trf_vec_xor(c, x.c[0], x.c[1]), x.c[2]}};
}

trf_halves trf_xor_halves(trf_circuit *c, trf_halves x, trf_halves y) {
    for (int p = TRF_A; p <= TRF_B; p++)
        x.of[p] = trf_vec_xor(c, x.of[p], y.of[p]);
    return x;
}

/* The halves of the AND of the masks of x[i], for the bits i of `set`. */
static trf_halves and_of_masks(trf_circuit *c, const trf_secret *x, unsigned set, trf_group group) {
    trf_vec all = trf_vec_word(c, UINT64_MAX);
    if (__builtin_popcount(set) == 1)
        return (trf_halves){{x[__builtin_ctz(set)].c[1], x[__builtin_ctz(set)].c[2]}};
    for (; set; set &= set - 1) {
        const trf_secret *one = &x[__builtin_ctz(set)];
        all = trf_vec_and(c, all, trf_vec_xor(c, one->c[1], one->c[2]));
    }
    return trf_deal(c, all, group);
}

/* The same times the first `count` of the values themselves. */
static trf_halves and_with_masks(trf_circuit *c, const trf_secret *x, int count, unsigned set,
                                 trf_group group) {
    if (count-- == 0)
        return and_of_masks(c, x, set, group);
    trf_halves with_m = and_with_masks(c, x, count, set, group);
    trf_halves with_l = and_with_masks(c, x, count, set | 1U << count, group);
    for (int p = TRF_A; p <= TRF_B; p++)
        with_m.of[p] = trf_vec_and(c, with_m.of[p], x[count].c[0]);
    return trf_xor_halves(c, with_m, with_l);
}

trf_halves trf_and_halves(trf_circuit *c, const trf_secret *x, int count, trf_group group) {
    return and_with_masks(c, x, count, 0, group);
}

/* All bits are set just if their masks, as one number, are the complement of their m. D deals a
 * word that is one-hot at the former, and A and B read it at the latter. */
trf_secret trf_aby3_and_bits(trf_circuit *c, const trf_share *bits, int count) {
    trf_secret x[TRF_MAX_ANDED] = {0};
    trf_match match = {.bits = count};
    for (int i = 0; i < count; i++) {
        x[i] = trf_settle(c, trf_aby3_unwrap(bits[i]));
        trf_vec m = trf_vec_low(c, trf_vec_with(c, TRF_OP_XOR, x[i].c[0], 1), 1);
        trf_vec l = trf_vec_low(c, trf_vec_xor(c, x[i].c[1], x[i].c[2]), 1);
        match.at.m = trf_vec_or(c, match.at.m, trf_vec_with(c, TRF_OP_SHL, m, (uint64_t)i));
        match.at.l = trf_vec_or(c, match.at.l, trf_vec_with(c, TRF_OP_SHL, l, (uint64_t)i));
    }
    trf_group group = {bits->count, 1, true};
    trf_halves all;
    if (count == 2) {
        all = trf_and_halves(c, x, 2, group);
    } else {
        trf_vec hot = trf_vec_op(c, TRF_OP_SHL, trf_vec_word(c, 1), match.at.l);
        all = trf_deal(c, hot, (trf_group){bits->count, 1 << count, true});
        for (int p = TRF_A; p <= TRF_B; p++)
            all.of[p] = trf_vec_op(c, TRF_OP_SHR, all.of[p], match.at.m);
    }
    trf_secret y = trf_open(c, all, group);
    y.match = match;
    return y;
}
