/* The truncation that never wraps.
 *
 * With an offset that makes x non-negative, x = m - l + 2^64 w over the integers, and the wrap w is
 * 1 just if l's top bit is set and m's is not. A and B scale m, and D scales l. What the two drop
 * either rounds the result at random, or is compared to round it exactly. */
#include "protocols/aby3/aby3.h"

trf_lift trf_lift_of(trf_circuit *c, trf_masking x, int64_t count, int top) {
    trf_vec offset = trf_vec_with(c, TRF_OP_ADD, x.m, (uint64_t)1 << (top - 2));
    trf_lift y = {trf_vec_low(c, offset, top), trf_vec_low(c, x.l, top), .top = top};
    trf_vec m_top = trf_vec_with(c, TRF_OP_SHR, y.m, (uint64_t)top - 1);
    y.wrap = (trf_wrap){(uint64_t)4 << (top - 2), trf_vec_with(c, TRF_OP_XOR, m_top, 1),
                        .dealt = trf_vec_with(c, TRF_OP_SHR, y.l, (uint64_t)top - 1)};
    y.wrap.halves = trf_deal(c, y.wrap.dealt, trf_words(count));
    return y;
}

/* x * factor / 2^shift, but for what is dropped. Its mask is not dealt yet. */
static trf_early divide(trf_circuit *c, const trf_lift *x, uint64_t factor, int shift) {
    uint64_t offset = factor << (x->top - 2 - shift);
    trf_vec m = trf_vec_with(c, TRF_OP_SUB, trf_vec_scale(c, x->m, factor, shift), offset);
    trf_early y = {{m, trf_vec_scale(c, x->l, factor, shift)}, .wrap_count = 1, .wraps = {x->wrap}};
    y.wraps->weight = 4 * offset;
    return y;
}

trf_secret trf_lift_parts(trf_circuit *c, const trf_lift *x, int64_t count, int shift) {
    trf_early quotient = divide(c, x, 1, shift);
    return trf_early_parts(c, &quotient, count);
}

trf_halves trf_wrap_halves(trf_circuit *c, const trf_wrap *wrap) {
    trf_halves y;
    for (int p = TRF_A; p <= TRF_B; p++)
        y.of[p] = trf_vec_mul(c, wrap->known, wrap->halves.of[p]);
    return y;
}

/* Only the wrap is opened, and only in the bits that its weight keeps. */
static trf_secret masked_form(trf_circuit *c, trf_early quotient, int64_t count) {
    quotient.mask = trf_deal(c, quotient.base.l, trf_words(count));
    trf_secret wrap = trf_open(c, trf_wrap_halves(c, quotient.wraps), trf_words(count));
    wrap = trf_aby3_times(c, wrap, trf_vec_word(c, quotient.wraps->weight));
    trf_secret y = trf_aby3_combine(c, TRF_OP_ADD, trf_early_base(&quotient, count), wrap);
    y.early = trf_early_keep(c, quotient);
    return y;
}

static trf_secret round_at_random(trf_circuit *c, trf_secret x, uint64_t factor, int shift) {
    trf_lift lift = trf_lift_of(c, trf_mask(c, x, 64), x.count, 64);
    trf_secret y = masked_form(c, divide(c, &lift, factor, shift), x.count);
    y.fresh = x.form == TRF_PARTS;
    return y;
}

/* A and B add a half to m's product, and the borrow from the dropped bits is taken off. If x is
 * doubled, the lowest bits of m and l are equal and need no comparing. */
static trf_secret round_to_nearest(trf_circuit *c, trf_secret x, uint64_t factor, int shift) {
    trf_lift lift = trf_lift_of(c, trf_mask(c, x, 64), x.count, 64);
    trf_early q = divide(c, &lift, factor, shift);
    trf_vec m = trf_vec_with(c, TRF_OP_MUL, lift.m, factor);
    trf_masking dropped = {trf_vec_with(c, TRF_OP_ADD, m, (uint64_t)1 << (shift - 1)),
                           trf_vec_with(c, TRF_OP_MUL, lift.l, factor)};
    trf_secret borrow = trf_borrow(c, dropped, x.count, x.doubled, shift);
    borrow = trf_aby3_select(c, borrow, trf_aby3_word(c, 1, x.count));

    q.base.m = trf_vec_add(c, q.base.m, trf_vec_field(c, m, shift, 1));
    return trf_settle(c, trf_aby3_combine(c, TRF_OP_SUB, trf_early_parts(c, &q, x.count), borrow));
}

/* A whole quotient is not rounded, so it depends on no mask. */
trf_secret trf_undouble(trf_circuit *c, trf_secret x) {
    return x.doubled ? round_at_random(c, x, 1, 1) : x;
}

trf_secret trf_aby3_rescale(trf_circuit *c, trf_secret x, uint64_t factor, int shift, bool exact) {
    if (shift)
        return (exact ? round_to_nearest : round_at_random)(c, x, factor, shift + x.doubled);
    if (x.doubled && factor % 2 == 0) {
        x.doubled = false;
        factor /= 2;
    }
    return trf_aby3_times(c, trf_settle(c, x), trf_vec_word(c, factor));
}

trf_secret trf_narrow_masked(trf_circuit *c, trf_secret x, int shift, int top) {
    trf_lift lift = trf_lift_of(c, trf_mask(c, x, top), x.count, top);
    return masked_form(c, divide(c, &lift, 1, shift), x.count);
}
