/* Products: of two numbers, and of a bit and a number. */
#include <string.h>

#include "protocols/aby3/aby3.h"

/* About what D deals for each product that starts from an early form. A contraction must also be
 * spread out for that. */
enum { EARLY_BYTES = 3, SPREAD_BYTES = 16 };

static bool early_pays(const trf_circuit *c, int64_t count) {
    return count * EARLY_BYTES <= c->round_bytes;
}

trf_vec trf_local_product(trf_circuit *c, trf_vec a, trf_vec b, const trf_contraction *axes) {
    return axes ? trf_vec_contract(c, a, b, axes) : trf_vec_mul(c, a, b);
}

/* The one word of a secret that a party multiplies: m - 2 la, m - 2 lb or la - lb. */
static trf_vec factor_of(trf_circuit *c, trf_secret x, int party) {
    if (party == TRF_D)
        return trf_vec_sub(c, x.c[1], x.c[2]);
    return trf_vec_sub(c, x.c[0], trf_vec_with(c, TRF_OP_SHL, x.c[1 + party], 1));
}

/* -2 xd yd. A weight takes the constant along, which the setup then applies once. */
static trf_vec dealers_product(trf_circuit *c, trf_secret x, trf_secret y,
                               const trf_contraction *axes) {
    trf_vec a = factor_of(c, x, TRF_D), b = factor_of(c, y, TRF_D);
    if (axes && trf_node_of(c, b)->setup)
        return trf_local_product(c, a, trf_vec_with(c, TRF_OP_MUL, b, (uint64_t)-2), axes);
    return trf_vec_with(c, TRF_OP_MUL, trf_local_product(c, a, b, axes), (uint64_t)-2);
}

/* Nothing is sent. With factors (xa, xb, xd) and (ya, yb, yd), 2xy = xa ya + xb yb - 2 xd yd. */
static trf_secret masked_product(trf_circuit *c, trf_secret x, trf_secret y,
                                 const trf_contraction *axes, int64_t count) {
    trf_secret z = {.form = TRF_PARTS, .count = count, .doubled = true};
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec a = factor_of(c, x, p), b = factor_of(c, y, p);
        z.c[p] = trf_local_product(c, a, b, axes);
    }
    z.c[TRF_D] = dealers_product(c, x, y, axes);
    return z;
}

/* Adds x's wraps times y's base to the doubled z. D deals each dealt factor times y's mask, or
 * keeps that in its part if there is no other factor. */
static trf_secret plus_wraps(trf_circuit *c, trf_secret z, const trf_early *x, const trf_early *y,
                             const trf_contraction *axes, trf_group group) {
    for (const trf_wrap *w = x->wraps; w < x->wraps + x->wrap_count; w++) {
        trf_vec with_l = trf_vec_mul(c, w->dealt, y->base.l);
        bool kept = !axes && w->known == trf_vec_word(c, 1);
        if (kept)
            z.c[TRF_D] =
                trf_vec_sub(c, z.c[TRF_D], trf_vec_with(c, TRF_OP_MUL, with_l, 2 * w->weight));
        trf_halves term = trf_deal(c, kept ? TRF_ZERO : with_l, group);
        for (int p = TRF_A; p <= TRF_B; p++)
            term.of[p] = trf_vec_sub(c, trf_vec_mul(c, w->halves.of[p], y->base.m), term.of[p]);
        z = trf_plus_term(c, z, term, w->known, 2 * w->weight, axes);
    }
    return z;
}

static trf_secret early_product(trf_circuit *c, trf_secret x, trf_secret y,
                                const trf_contraction *axes, int64_t count) {
    const trf_early a = trf_early_of(c, x), b = trf_early_of(c, y);
    const trf_group group = trf_words(x.count);
    trf_secret z =
        masked_product(c, trf_early_base(&a, x.count), trf_early_base(&b, y.count), axes, count);
    z = plus_wraps(c, z, &a, &b, axes, group);
    z = plus_wraps(c, z, &b, &a, axes, group);
    for (const trf_wrap *v = a.wraps; v < a.wraps + a.wrap_count; v++)
        for (const trf_wrap *w = b.wraps; w < b.wraps + b.wrap_count; w++) {
            trf_halves both = trf_deal(c, trf_vec_mul(c, v->dealt, w->dealt), group);
            trf_vec known = trf_vec_mul(c, v->known, w->known);
            z = trf_plus_term(c, z, both, known, 2 * v->weight * w->weight, axes);
        }
    return z;
}

/* Whether each element of x meets only the same element of y. */
static bool is_elementwise(trf_secret x, trf_secret y, const trf_contraction *axes) {
    bool same = !axes || (axes->a_offset == axes->b_offset && x.count == y.count);
    for (int i = 0; axes && i < axes->rank; i++)
        same &= axes->axes[i].size == 1 || axes->axes[i].a == axes->axes[i].b;
    return same;
}

/* The same contraction, with a copy of each operand for each product that it is in. */
static trf_contraction spread_out(trf_circuit *c, trf_secret *x, trf_secret *y,
                                  const trf_contraction *axes) {
    trf_view a = {.offset = axes->a_offset}, b = {.offset = axes->b_offset};
    trf_contraction same = {.rank = axes->rank};
    int64_t stride = 1;
    for (int64_t i = axes->rank - 1; i >= 0; i--) {
        same.axes[i] = axes->axes[i];
        same.axes[i].a = same.axes[i].b = stride;
        stride *= axes->axes[i].size;
    }
    for (int i = 0; i < axes->rank; i++) {
        trf_view_add(&a, axes->axes[i].size, axes->axes[i].a);
        trf_view_add(&b, axes->axes[i].size, axes->axes[i].b);
    }
    *x = trf_aby3_gather(c, *x, &a);
    *y = trf_aby3_gather(c, *y, &b);
    return same;
}

/* B's part of an early form ends in zeros, but a narrowing is unbiased only if every part's low
 * bits are uniform. So A and B move a random word between theirs. */
static trf_secret stirred(trf_circuit *c, trf_secret x) {
    trf_vec moved = trf_vec_random(c, TRF_PARTY(TRF_A) | TRF_PARTY(TRF_B), x.count);
    x.c[TRF_A] = trf_vec_sub(c, x.c[TRF_A], moved);
    x.c[TRF_B] = trf_vec_add(c, x.c[TRF_B], moved);
    return x;
}

/* Sums of a weight are few if there is one for so many of its elements, or less. */
enum { FEW_SUMS = 8 };

bool trf_is_of_setup(const trf_circuit *c, trf_secret x) {
    return trf_node_of(c, x.c[0])->setup && trf_node_of(c, x.c[1])->setup &&
           trf_node_of(c, x.c[2])->setup;
}

/* The contractions of `terms`, which are in parts and stand for the secret one of x and y. */
static trf_secret contract_parts(trf_circuit *c, trf_secret x, trf_secret y, trf_secret terms,
                                 const trf_contraction *axes) {
    trf_secret z = {TRF_PARTS, trf_contraction_count(axes), .doubled = terms.doubled};
    for (int p = 0; p < 3; p++)
        z.c[p] = y.form == TRF_CLEAR ? trf_vec_contract(c, terms.c[p], y.c[0], axes)
                                     : trf_vec_contract(c, x.c[0], terms.c[p], axes);
    return z;
}

/* A few sums of a weight, as the guard takes, come from A's and B's factors, which add up to twice
 * the weight. Those are all that a matrix product keeps, so a later plan can take other sums of
 * them without sharing the weight again. The setup halves the sums. */
static trf_secret sums_of_weight(trf_circuit *c, trf_secret x, trf_secret y, trf_secret weight,
                                 const trf_contraction *axes) {
    trf_secret twice = {TRF_PARTS, weight.count, .doubled = true};
    for (int p = TRF_A; p <= TRF_B; p++)
        twice.c[p] = factor_of(c, weight, p);
    bool setup = c->setup;
    c->setup = true;
    trf_secret sums = trf_settle(c, contract_parts(c, x, y, twice, axes));
    c->setup = setup;
    sums.early = NULL;
    return sums;
}

/* With one public operand. Parts need one contraction a party, where a masked value needs two. */
static trf_secret public_contraction(trf_circuit *c, trf_secret x, trf_secret y,
                                     const trf_contraction *axes) {
    trf_secret secret = y.form == TRF_CLEAR ? x : y;
    if (secret.form == TRF_MASKED && trf_is_of_setup(c, x) && trf_is_of_setup(c, y) &&
        trf_contraction_count(axes) <= secret.count / FEW_SUMS)
        return sums_of_weight(c, x, y, secret, axes);
    trf_secret z = contract_parts(c, x, y, trf_aby3_as(c, secret, TRF_PARTS), axes);
    return secret.early ? stirred(c, z) : z;
}

trf_secret trf_aby3_multiply(trf_circuit *c, trf_secret x, trf_secret y,
                             const trf_contraction *axes) {
    if (axes && (x.form == TRF_CLEAR || y.form == TRF_CLEAR))
        return public_contraction(c, x, y, axes);
    if (y.form == TRF_CLEAR)
        return trf_aby3_times(c, x, y.c[0]);
    if (x.form == TRF_CLEAR)
        return trf_aby3_times(c, y, x.c[0]);
    int64_t count = axes ? trf_contraction_count(axes) : x.count;
    x = trf_settle(c, x);
    y = trf_settle(c, y);
    x = trf_in_time(c, x, trf_ready(c, y));
    y = trf_in_time(c, y, trf_ready(c, x));
    if ((!x.early && !y.early) || !early_pays(c, x.count))
        return masked_product(c, x, y, axes, count);
    if (is_elementwise(x, y, axes))
        return early_product(c, x, y, axes, count);
    if (count > c->round_bytes / SPREAD_BYTES / trf_contraction_depth(axes))
        return masked_product(c, x, y, axes, count);
    const trf_contraction same = spread_out(c, &x, &y, axes);
    return early_product(c, x, y, &same, count);
}

/* A bit as b + flip * beta, where A and B know b and flip = 1 - 2b, and D knows beta and deals it.
 */
typedef struct choice {
    trf_vec b, flip, beta;
    trf_halves betas;
} choice;

static choice choice_of(trf_circuit *c, trf_secret bit) {
    bit = trf_settle(c, bit);
    choice k = {.b = trf_vec_low(c, bit.c[0], 1)};
    k.flip = trf_vec_with(c, TRF_OP_OR, trf_vec_neg(c, k.b), 1);
    k.beta = trf_vec_low(c, trf_vec_xor(c, bit.c[1], bit.c[2]), 1);
    k.betas = trf_deal(c, k.beta, trf_words(bit.count));
    return k;
}

/* The halves of b * plain + flip * (beta * m - v), where D deals v. */
static trf_secret choose(trf_circuit *c, const choice *k, trf_secret plain, trf_vec m, trf_vec v) {
    trf_halves vs = trf_deal(c, v, trf_words(plain.count));
    trf_secret y = {.form = TRF_PARTS, .count = plain.count, .doubled = plain.doubled};
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec rest = trf_vec_sub(c, trf_vec_mul(c, m, k->betas.of[p]), vs.of[p]);
        trf_vec flipped = trf_vec_mul(c, k->flip, rest);
        y.c[p] = trf_vec_add(c, trf_vec_mul(c, k->b, plain.c[p]), flipped);
    }
    return y;
}

/* A doubled value is m - 2h, without the lowest bits of m and l, which are equal. Then
 * bit * 2h = h + flip * (2 beta - 1) h, so D keeps h as its part, and need not deal l. */
static trf_secret select_doubled(trf_circuit *c, const choice *k, trf_secret x) {
    trf_masking masking = trf_mask(c, x, 64);
    trf_vec m = trf_vec_with(c, TRF_OP_AND, masking.m, ~(uint64_t)1);
    trf_vec h = trf_vec_with(c, TRF_OP_SHR, masking.l, 1);
    trf_vec sign = trf_vec_with(c, TRF_OP_SUB, trf_vec_add(c, k->beta, k->beta), 1);
    trf_secret only_m = {.form = TRF_PARTS, .count = x.count, .c = {m}, .doubled = true};
    trf_secret y = choose(c, k, only_m, m, trf_vec_mul(c, sign, h));
    y.c[TRF_D] = trf_vec_neg(c, h);
    return y;
}

/* bit * x = b x + flip * (beta m - beta l), and likewise for each wrap. */
static trf_secret select_early(trf_circuit *c, const choice *k, const trf_early *x, int64_t count) {
    trf_secret base = trf_aby3_as(c, trf_early_base(x, count), TRF_PARTS);
    trf_secret y = choose(c, k, base, x->base.m, trf_vec_mul(c, k->beta, x->base.l));
    for (const trf_wrap *w = x->wraps; w < x->wraps + x->wrap_count; w++) {
        trf_secret dealt = {TRF_PARTS, count, .c = {w->halves.of[TRF_A], w->halves.of[TRF_B]}};
        dealt = choose(c, k, dealt, TRF_ZERO, trf_vec_neg(c, trf_vec_mul(c, k->beta, w->dealt)));
        y = trf_plus_term(c, y, (trf_halves){{dealt.c[TRF_A], dealt.c[TRF_B]}}, w->known, w->weight,
                          NULL);
    }
    return y;
}

/* The bit is not opened. Each of x's terms is read from a row of its own instead. */
static trf_secret select_matched(trf_circuit *c, trf_match bit, const trf_early *x, int64_t count) {
    trf_wrap terms[2 + TRF_MAX_WRAPS] = {{1, x->base.m, .dealt = trf_vec_word(c, 1)}};
    terms[1] = (trf_wrap){UINT64_MAX, trf_vec_word(c, 1), .dealt = x->base.l};
    memcpy(terms + 2, x->wraps, sizeof x->wraps);
    trf_secret y = {.form = TRF_PARTS, .count = count};
    for (const trf_wrap *w = terms; w < terms + 2 + x->wrap_count; w++) {
        trf_halves chosen = trf_read_dealt(c, bit.at.l, bit.bits, w->dealt, bit.at.m, count, 1);
        y = trf_plus_term(c, y, chosen, w->known, w->weight, NULL);
    }
    return bit.negated ? trf_aby3_combine(c, TRF_OP_SUB, trf_early_parts(c, x, count), y) : y;
}

/* The result stays in parts, to be opened by whatever needs it. */
trf_secret trf_aby3_select(trf_circuit *c, trf_secret bit, trf_secret x) {
    if (x.doubled) {
        choice k = choice_of(c, bit);
        return select_doubled(c, &k, x);
    }
    x = trf_settle(c, x);
    x.early = early_pays(c, x.count) ? x.early : NULL;
    bool matched = bit.match.bits && trf_ready(c, x) < trf_ready(c, bit) &&
                   trf_rows_pay(c, x.count, (int64_t)2 << bit.match.bits);
    trf_early whole = trf_early_of(c, trf_in_time(c, x, trf_ready(c, bit) - matched));
    if (matched)
        return select_matched(c, bit.match, &whole, x.count);
    choice k = choice_of(c, bit);
    return select_early(c, &k, &whole, x.count);
}
