/* Products, and the truncation that never wraps. */
#include "protocols/aby3/aby3.h"

static trf_vec product(trf_circuit *c, trf_vec a, trf_vec b, const trf_contraction *axes) {
    return axes ? trf_vec_contract(c, a, b, axes) : trf_vec_mul(c, a, b);
}

/* The one word of a secret that a party multiplies: m - 2 la, m - 2 lb or la - lb. */
static trf_vec factor_of(trf_circuit *c, trf_share x, int party) {
    if (party == TRF_D)
        return trf_vec_sub(c, x.c[1], x.c[2]);
    return trf_vec_sub(c, x.c[0], trf_vec_with(c, TRF_OP_SHL, x.c[1 + party], 1));
}

/* -2 xd yd. A weight takes the constant along, which the setup then applies once. */
static trf_vec dealers_product(trf_circuit *c, trf_share x, trf_share y,
                               const trf_contraction *axes) {
    trf_vec a = factor_of(c, x, TRF_D), b = factor_of(c, y, TRF_D);
    if (axes && trf_node_of(c, b)->setup)
        return product(c, a, trf_vec_with(c, TRF_OP_MUL, b, (uint64_t)-2), axes);
    return trf_vec_with(c, TRF_OP_MUL, product(c, a, b, axes), (uint64_t)-2);
}

/* Nothing is sent. With factors (xa, xb, xd) and (ya, yb, yd), 2xy = xa ya + xb yb - 2 xd yd. */
trf_share trf_aby3_multiply(trf_circuit *c, trf_share x, trf_share y, const trf_contraction *axes) {
    trf_share z = {.form = TRF_PARTS, .count = axes ? trf_contraction_count(axes) : x.count};
    if (x.form == TRF_CLEAR || y.form == TRF_CLEAR) {
        bool first = y.form == TRF_CLEAR;
        trf_share secret = first ? x : y;
        if (!axes)
            return trf_share_times(c, secret, first ? y.c[0] : x.c[0]);
        secret = trf_share_as(c, secret, TRF_PARTS); /* one contraction a party, not two */
        for (int p = 0; p < 3; p++)
            z.c[p] = product(c, first ? secret.c[p] : x.c[0], first ? y.c[0] : secret.c[p], axes);
        return z;
    }
    x = trf_settle(c, x);
    y = trf_settle(c, y);
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec a = factor_of(c, x, p), b = factor_of(c, y, p);
        z.c[p] = product(c, a, b, axes);
    }
    z.c[TRF_D] = dealers_product(c, x, y, axes);
    z.even = true;
    return z;
}

/* With an offset that makes x non-negative, x = m - l + 2^64 w over the integers, and the wrap w
 * is 1 just if l's top bit is set and m's is not. A and B scale m, and D scales l. The wrap is
 * needed only modulo 2^shift: D deals l's top bit, and A and B open its product with m's. */
trf_share trf_aby3_rescale(trf_circuit *c, trf_share x, uint64_t factor, int shift) {
    if (!shift)
        return trf_share_times(c, trf_settle(c, x), trf_vec_word(c, factor));
    trf_masking masking = trf_mask(c, x, 64);
    trf_vec m = trf_vec_with(c, TRF_OP_ADD, masking.m, (uint64_t)1 << 62);
    trf_group narrow = {x.count, shift, false};

    trf_halves top = trf_deal(c, trf_vec_with(c, TRF_OP_SHR, masking.l, 63), narrow);
    trf_vec may_wrap = trf_vec_with(c, TRF_OP_SUB, trf_vec_with(c, TRF_OP_SHR, m, 63), 1);
    for (int p = TRF_A; p <= TRF_B; p++)
        top.of[p] = trf_vec_and(c, top.of[p], may_wrap);
    trf_share wrap = trf_open(c, top, narrow);
    wrap = trf_share_times(c, wrap, trf_vec_word(c, factor << (64 - shift)));

    trf_share y = {.form = TRF_MASKED, .count = x.count, .early.bits = 64 - shift};
    y.early.m =
        trf_vec_with(c, TRF_OP_SUB, trf_vec_scale(c, m, factor, shift), factor << (62 - shift));
    y.early.opened = x.form == TRF_PARTS;
    y.early.l = trf_vec_scale(c, masking.l, factor, shift);
    trf_vec l = trf_vec_add(c, y.early.l, trf_vec_add(c, wrap.c[1], wrap.c[2]));
    trf_halves halves = trf_deal(c, l, trf_words(x.count));
    y.c[0] = trf_vec_add(c, y.early.m, wrap.c[0]);
    y.c[1] = halves.of[TRF_A];
    y.c[2] = halves.of[TRF_B];
    return y;
}

/* A bit as b + flip * beta, where A and B know b and flip = 1 - 2b, and D knows beta and deals it.
 */
typedef struct choice {
    trf_vec b, flip, beta;
    trf_halves betas;
} choice;

static choice choice_of(trf_circuit *c, trf_share bit) {
    bit = trf_settle(c, bit);
    choice k = {.b = trf_vec_low(c, bit.c[0], 1)};
    k.flip = trf_vec_with(c, TRF_OP_OR, trf_vec_neg(c, k.b), 1);
    k.beta = trf_vec_low(c, trf_vec_xor(c, bit.c[1], bit.c[2]), 1);
    k.betas = trf_deal(c, k.beta, trf_words(bit.count));
    return k;
}

/* The halves of b * plain + flip * (beta * m - v), where D deals v. */
static trf_share choose(trf_circuit *c, const choice *k, trf_share plain, trf_vec m, trf_vec v) {
    trf_halves vs = trf_deal(c, v, trf_words(plain.count));
    trf_share y = {.form = TRF_PARTS, .count = plain.count, .even = plain.even};
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec rest = trf_vec_sub(c, trf_vec_mul(c, m, k->betas.of[p]), vs.of[p]);
        trf_vec flipped = trf_vec_mul(c, k->flip, rest);
        y.c[p] = trf_vec_add(c, trf_vec_mul(c, k->b, plain.c[p]), flipped);
    }
    return y;
}

/* An even x is m - 2h, without the lowest bits of m and l, which are equal. Then
 * bit * 2h = h + flip * (2 beta - 1) h, so D keeps h as its part, and need not deal l. */
static trf_share select_even(trf_circuit *c, const choice *k, trf_share x) {
    trf_masking masking = trf_mask(c, x, 64);
    trf_vec m = trf_vec_with(c, TRF_OP_AND, masking.m, ~(uint64_t)1);
    trf_vec h = trf_vec_with(c, TRF_OP_SHR, masking.l, 1);
    trf_vec sign = trf_vec_with(c, TRF_OP_SUB, trf_vec_add(c, k->beta, k->beta), 1);
    trf_share only_m = {.form = TRF_PARTS, .count = x.count, .c = {m}, .even = true};
    trf_share y = choose(c, k, only_m, m, trf_vec_mul(c, sign, h));
    y.c[TRF_D] = trf_vec_neg(c, h);
    return y;
}

/* bit * x = b x + flip * (beta m - beta l). The result stays in parts, to be opened by whatever
 * needs it. */
trf_share trf_aby3_select(trf_circuit *c, trf_share bit, trf_share x) {
    if (bit.form == TRF_CLEAR)
        return trf_plain.select(c, bit, x);
    choice k = choice_of(c, bit);
    if (x.even && x.form == TRF_PARTS && x.c[TRF_D] != TRF_ZERO)
        return select_even(c, &k, x);
    x = trf_settle(c, x);
    trf_vec beta_l = trf_vec_mul(c, k.beta, trf_vec_add(c, x.c[1], x.c[2]));
    return choose(c, &k, trf_share_as(c, x, TRF_PARTS), x.c[0], beta_l);
}
