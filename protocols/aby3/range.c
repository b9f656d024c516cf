/* What the guard needs: coarse copies, which have room to spare, and tests of a value's range. */
#include "protocols/aby3/aby3.h"

enum {
    OPENED_BITS = 6, /* of parts that are opened only to find their wrap */
    CELL_BITS = 4,   /* a tight test cuts the circle into 16 cells, */
    NEAR_CELLS = 6   /* of which so many count as near zero */
};

static trf_vec shifted(trf_circuit *c, trf_vec v, int places) {
    return trf_vec_with(c, TRF_OP_SHR, v, (uint64_t)places);
}

/* ---- Coarse copies ---- */

/* Each component is shifted. Beside the wrap, what is then missing is the carry of la + lb. */
static trf_secret coarse_factor(trf_circuit *c, trf_secret x, int shift) {
    x = trf_settle(c, x);
    x.early = NULL; /* the carry below is that of the components */
    trf_masking masking = trf_mask(c, x, 64);
    trf_lift lift = trf_lift_of(c, masking, x.count, 64);
    trf_vec either = trf_vec_or(c, x.c[1], x.c[2]), both = trf_vec_and(c, x.c[1], x.c[2]);
    trf_vec lost = trf_vec_and(c, either, trf_vec_with(c, TRF_OP_XOR, masking.l, UINT64_MAX));
    trf_vec carry = trf_vec_or(c, both, lost);
    trf_halves wraps = trf_deal(c, shifted(c, carry, 63), trf_words(x.count));
    trf_halves wrap = trf_wrap_halves(c, &lift.wrap);
    for (int p = TRF_A; p <= TRF_B; p++)
        wraps.of[p] = trf_vec_add(c, wraps.of[p], wrap.of[p]);
    trf_secret high = trf_open(c, wraps, trf_words(x.count));
    high = trf_aby3_times(c, high, trf_vec_word(c, (uint64_t)1 << (64 - shift)));

    trf_secret low = {.form = TRF_MASKED, .count = x.count};
    low.c[0] = trf_vec_with(c, TRF_OP_SUB, shifted(c, lift.m, shift), (uint64_t)1 << (62 - shift));
    for (int k = 1; k < 3; k++)
        low.c[k] = shifted(c, x.c[k], shift);
    return trf_aby3_combine(c, TRF_OP_ADD, high, low);
}

/* Only the parts' top bits are opened and lifted. Each party adds the rest of its own. */
static trf_secret coarse_parts(trf_circuit *c, trf_secret x, int shift, int bits) {
    const int low = bits - OPENED_BITS;
    trf_secret top = {.form = TRF_PARTS, .count = x.count}, rest = top;
    for (int p = 0; p < 3; p++) {
        top.c[p] = shifted(c, x.c[p], low);
        rest.c[p] = trf_vec_field(c, x.c[p], low, low - shift);
    }
    trf_lift lift = trf_lift_of(c, trf_mask(c, top, OPENED_BITS), x.count, OPENED_BITS);
    top = trf_lift_parts(c, &lift, x.count, 0);
    top = trf_aby3_times(c, top, trf_vec_word(c, (uint64_t)1 << (low - shift)));
    return trf_aby3_combine(c, TRF_OP_ADD, top, rest);
}

/* A copy for sums reads x modulo 2^63, as the widest range test does. Were it right for an x near
 * 2^63, which that test takes for a small one, neither would notice. */
trf_secret trf_aby3_coarse(trf_circuit *c, trf_secret x, int shift, trf_coarse_use use) {
    if (use == TRF_COARSE_FACTOR)
        return coarse_factor(c, x, shift);
    int top = 63 + x.doubled;
    if (use == TRF_COARSE_ALONE && x.form == TRF_PARTS)
        return coarse_parts(c, x, shift + x.doubled, top);
    trf_lift lift = trf_lift_of(c, trf_mask(c, x, top), x.count, top);
    return trf_lift_parts(c, &lift, x.count, shift + x.doubled);
}

/* ---- Range tests ---- */

/* 0 if x is near zero modulo 2^top, and else 1 or -1. For each cell that m may be in, D deals
 * whether that is far from l. The result is A's bit at m less B's. */
static trf_secret far_from_zero(trf_circuit *c, trf_masking x, int64_t count, int top) {
    const uint64_t cells = 1 << CELL_BITS, far = (1U << cells) - (1U << NEAR_CELLS);
    trf_vec half_cells = trf_vec_field(c, x.l, top, CELL_BITS + 1);
    trf_vec first_near = shifted(c, trf_vec_with(c, TRF_OP_SUB, half_cells, NEAR_CELLS - 1), 1);
    trf_vec table = trf_vec_op(c, TRF_OP_ROTL, trf_vec_word(c, far * 0x0001000100010001U),
                               trf_vec_low(c, first_near, CELL_BITS));
    trf_halves halves = trf_deal(c, table, (trf_group){count, (int)cells, true});
    trf_vec cell = trf_vec_field(c, x.m, top, CELL_BITS);
    trf_secret y = {.form = TRF_PARTS, .count = count};
    for (int p = TRF_A; p <= TRF_B; p++)
        y.c[p] = trf_vec_low(c, trf_vec_op(c, TRF_OP_SHR, halves.of[p], cell), 1);
    y.c[TRF_B] = trf_vec_neg(c, y.c[TRF_B]);
    return y;
}

static trf_secret moved_up(trf_circuit *c, trf_secret x, int places) {
    return trf_aby3_times(c, x, trf_vec_word(c, (uint64_t)1 << places));
}

/* A value less its lift is a whole number of turns of the circle. The tight test's answer goes one
 * place below that number, where neither can cancel the other. */
trf_secret trf_aby3_out_of_range(trf_circuit *c, trf_secret x, const trf_range_test *test) {
    if (!test->tight && x.form == TRF_PARTS) {
        trf_secret turns = trf_narrow_error(c, x, test->low, test->size + 2);
        return moved_up(c, turns, 63 - (test->size + 2 - test->low) - test->reach);
    }
    int top = test->size + 2 + test->tight + x.doubled;
    top -= trf_drop_low(c, &x, test->low);
    trf_masking masking = trf_mask(c, x, top);
    trf_secret alarm = trf_aby3_word(c, 0, x.count);
    if (test->tight)
        alarm = moved_up(c, far_from_zero(c, masking, x.count, top),
                         test->reach ? 62 - test->reach : TRF_ALARM_SHIFT);
    if (!test->reach)
        return alarm;
    trf_lift lift = trf_lift_of(c, masking, x.count, top);
    trf_secret turns = trf_aby3_combine(c, TRF_OP_SUB, x, trf_lift_parts(c, &lift, x.count, 0));
    return trf_aby3_combine(c, TRF_OP_ADD, alarm, moved_up(c, turns, 63 - top - test->reach));
}
