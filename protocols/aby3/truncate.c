/* The truncation that never wraps.
 *
 * With an offset that makes x non-negative, x = m - l + 2^64 w over the integers, and the wrap w is
 * 1 just if l's top bit is set and m's is not. A and B scale m, and D scales l. What the two drop
 * either rounds the result at random, or is compared to round it exactly. */
#include "protocols/aby3/aby3.h"

trf_lift trf_lift_of(trf_circuit *c, trf_masking x, int64_t count, int top) {
    trf_vec offset = trf_vec_with(c, TRF_OP_ADD, x.m, (uint64_t)1 << (top - 2));
    trf_lift y = {trf_vec_low(c, offset, top), trf_vec_low(c, x.l, top), .top = top};
    y.wrap = trf_deal(c, trf_vec_with(c, TRF_OP_SHR, y.l, (uint64_t)top - 1), trf_words(count));
    trf_vec may_wrap =
        trf_vec_with(c, TRF_OP_SUB, trf_vec_with(c, TRF_OP_SHR, y.m, (uint64_t)top - 1), 1);
    for (int p = TRF_A; p <= TRF_B; p++)
        y.wrap.of[p] = trf_vec_and(c, y.wrap.of[p], may_wrap);
    return y;
}

/* x * factor / 2^shift is scaled.m - scaled.l + wrap * wrap_weight, and what was dropped. */
typedef struct quotient {
    trf_masking scaled;
    trf_halves wrap;
    trf_vec wrap_weight;
} quotient;

static quotient divide(trf_circuit *c, const trf_lift *x, uint64_t factor, int shift) {
    uint64_t offset = factor << (x->top - 2 - shift);
    trf_vec m = trf_vec_with(c, TRF_OP_SUB, trf_vec_scale(c, x->m, factor, shift), offset);
    trf_vec l = trf_vec_scale(c, x->l, factor, shift);
    return (quotient){{m, l}, x->wrap, trf_vec_word(c, 4 * offset)};
}

static trf_secret parts_of(trf_circuit *c, const quotient *q, int64_t count) {
    trf_secret y = {.form = TRF_PARTS, .count = count};
    for (int p = TRF_A; p <= TRF_B; p++)
        y.c[p] = trf_vec_mul(c, q->wrap.of[p], q->wrap_weight);
    y.c[TRF_A] = trf_vec_add(c, y.c[TRF_A], q->scaled.m);
    y.c[TRF_D] = trf_vec_neg(c, q->scaled.l);
    return y;
}

trf_secret trf_lift_parts(trf_circuit *c, const trf_lift *x, int64_t count, int shift) {
    quotient q = divide(c, x, 1, shift);
    return parts_of(c, &q, count);
}

/* Only the wrap is opened, and only in the bits that its weight keeps. */
static trf_secret masked_form(trf_circuit *c, const quotient *q, int64_t count) {
    trf_secret wrap = trf_open(c, q->wrap, trf_words(count));
    wrap = trf_aby3_times(c, wrap, q->wrap_weight);
    trf_vec l = trf_vec_add(c, q->scaled.l, trf_vec_add(c, wrap.c[1], wrap.c[2]));
    trf_halves halves = trf_deal(c, l, trf_words(count));
    return (trf_secret){.form = TRF_MASKED,
                        .count = count,
                        .c = {trf_vec_add(c, q->scaled.m, wrap.c[0]), halves.of[0], halves.of[1]}};
}

static trf_secret round_at_random(trf_circuit *c, trf_secret x, uint64_t factor, int shift) {
    trf_lift lift = trf_lift_of(c, trf_mask(c, x, 64), x.count, 64);
    quotient q = divide(c, &lift, factor, shift);
    trf_secret y = masked_form(c, &q, x.count);
    y.fresh = x.form == TRF_PARTS;
    y.early = (struct trf_early){q.scaled.m, q.scaled.l, 64 - shift};
    return y;
}

/* A and B add a half to m's product, and the borrow from the dropped bits is taken off. If x is
 * doubled, the lowest bits of m and l are equal and need no comparing. */
static trf_secret round_to_nearest(trf_circuit *c, trf_secret x, uint64_t factor, int shift) {
    trf_lift lift = trf_lift_of(c, trf_mask(c, x, 64), x.count, 64);
    quotient q = divide(c, &lift, factor, shift);
    trf_vec m = trf_vec_with(c, TRF_OP_MUL, lift.m, factor);
    trf_masking dropped = {trf_vec_with(c, TRF_OP_ADD, m, (uint64_t)1 << (shift - 1)),
                           trf_vec_with(c, TRF_OP_MUL, lift.l, factor)};
    trf_secret borrow = trf_borrow(c, dropped, x.count, x.doubled, shift);
    borrow = trf_aby3_select(c, borrow, trf_aby3_word(c, 1, x.count));

    q.scaled.m = trf_vec_add(c, q.scaled.m, trf_vec_field(c, m, shift, 1));
    return trf_settle(c, trf_aby3_combine(c, TRF_OP_SUB, parts_of(c, &q, x.count), borrow));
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
    trf_masking masking = trf_mask(c, x, top);
    trf_lift lift = trf_lift_of(c, masking, x.count, top);
    quotient q = divide(c, &lift, 1, shift);
    trf_secret y = masked_form(c, &q, x.count);
    y.early.m = trf_vec_with(c, TRF_OP_SHR, masking.m, (uint64_t)shift);
    y.early.l = trf_vec_with(c, TRF_OP_SHR, masking.l, (uint64_t)shift);
    y.early.bits = (x.early.bits >= top ? x.early.bits : 64) - shift;
    return y;
}
