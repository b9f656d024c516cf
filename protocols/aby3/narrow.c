/* Finishing a value from few of its bits.
 *
 * Each party drops its part's low bits, and D deals what is left of its own. With an offset, the
 * halves' sum is then below half of 2^top, so they wrap just if either has its top bit set. */
#include "protocols/aby3/aby3.h"

static trf_vec shifted(trf_circuit *c, trf_vec v, int places) {
    return trf_vec_with(c, TRF_OP_SHR, v, (uint64_t)places);
}

/* Each part loses half a unit on average, which A adds back. */
int trf_drop_low(trf_circuit *c, trf_secret *x, int low) {
    int places = x->form == TRF_PARTS && low ? low + x->doubled : 0;
    x->doubled = false;
    if (!places)
        return 0;
    uint64_t halves = 1 + (uint64_t)(x->c[TRF_B] != TRF_ZERO) + (x->c[TRF_D] != TRF_ZERO);
    x->c[TRF_A] = trf_vec_with(c, TRF_OP_ADD, x->c[TRF_A], halves << (places - 1));
    for (int p = 0; p < 3; p++)
        x->c[p] = shifted(c, x->c[p], places);
    return places;
}

trf_halves trf_halves_of(trf_circuit *c, trf_secret parts) {
    trf_halves x = trf_deal(c, parts.c[TRF_D], trf_words(parts.count));
    for (int p = TRF_A; p <= TRF_B; p++)
        x.of[p] = trf_vec_add(c, x.of[p], parts.c[p]);
    return x;
}

trf_halves trf_divide_exactly(trf_circuit *c, trf_halves x, int places) {
    trf_vec raised = trf_vec_with(c, TRF_OP_ADD, x.of[TRF_A], ((uint64_t)1 << places) - 1);
    return (trf_halves){{shifted(c, raised, places), shifted(c, x.of[TRF_B], places)}};
}

trf_secret trf_as_parts(trf_halves x, int64_t count) {
    return (trf_secret){.form = TRF_PARTS, .count = count, .c = {x.of[TRF_A], x.of[TRF_B]}};
}

/* The parts of x / 2^shift, which are not doubled. */
static trf_secret without_low(trf_circuit *c, trf_secret x, int shift) {
    if (x.doubled && !shift)
        return trf_as_parts(trf_divide_exactly(c, trf_halves_of(c, x), 1), x.count);
    trf_drop_low(c, &x, shift);
    return x;
}

/* The number a * b, for a bit of A's and a bit of B's. Each shows the other its bit under a pad,
 * alpha or beta. A shown bit s stands for s + (1 - 2s) * pad, and D deals alpha * beta. */
static trf_halves product_of_bits(trf_circuit *c, trf_halves bits, int64_t count) {
    trf_shown shown[2];
    trf_vec signs[2];
    for (int p = TRF_A; p <= TRF_B; p++) {
        shown[p] = trf_show(c, bits, (trf_group){count, 1, true}, p);
        signs[p] = trf_vec_with(c, TRF_OP_OR, trf_vec_neg(c, shown[p].sent), 1);
    }
    trf_halves y =
        trf_deal(c, trf_vec_and(c, shown[TRF_A].pad, shown[TRF_B].pad), trf_words(count));
    for (int p = TRF_A; p <= TRF_B; p++)
        y.of[p] = trf_vec_mul(c, y.of[p], signs[TRF_A]);
    y.of[TRF_B] = trf_vec_add(c, y.of[TRF_B], trf_vec_and(c, shown[TRF_A].sent, shown[TRF_B].pad));
    for (int p = TRF_A; p <= TRF_B; p++)
        y.of[p] = trf_vec_mul(c, y.of[p], signs[TRF_B]);
    y.of[TRF_A] = trf_vec_add(c, y.of[TRF_A], trf_vec_and(c, bits.of[TRF_A], shown[TRF_B].sent));
    return y;
}

trf_halves trf_lift_halves(trf_circuit *c, trf_halves x, int64_t count, int top) {
    const uint64_t offset = (uint64_t)1 << (top - 2), turn = 4 * offset;
    x.of[TRF_A] = trf_vec_with(c, TRF_OP_ADD, x.of[TRF_A], offset - 1);
    trf_halves clear;
    for (int p = TRF_A; p <= TRF_B; p++) {
        x.of[p] = trf_vec_low(c, x.of[p], top);
        clear.of[p] = trf_vec_with(c, TRF_OP_XOR, shifted(c, x.of[p], top - 1), 1);
    }
    trf_halves unwrapped = product_of_bits(c, clear, count);
    for (int p = TRF_A; p <= TRF_B; p++)
        x.of[p] = trf_vec_add(c, x.of[p], trf_vec_with(c, TRF_OP_MUL, unwrapped.of[p], turn));
    x.of[TRF_A] = trf_vec_with(c, TRF_OP_SUB, x.of[TRF_A], offset - 1 + turn);
    return x;
}

trf_secret trf_narrow_error(trf_circuit *c, trf_secret x, int shift, int top) {
    x = without_low(c, x, shift);
    trf_halves lifted = trf_lift_halves(c, trf_halves_of(c, x), x.count, top - shift);
    return trf_aby3_combine(c, TRF_OP_SUB, x, trf_as_parts(lifted, x.count));
}

/* x from its masked form modulo 2^top. Beside the lift's wrap, the halves of the mask may carry. */
static const trf_early *early_form(trf_circuit *c, trf_secret x, int top) {
    trf_halves mask = {{trf_vec_low(c, x.c[1], top), trf_vec_low(c, x.c[2], top)}};
    trf_vec l = trf_vec_add(c, mask.of[TRF_A], mask.of[TRF_B]);
    trf_lift lift = trf_lift_of(c, (trf_masking){x.c[0], l}, x.count, top);
    trf_wrap carry = {lift.wrap.weight, trf_vec_word(c, 1), .dealt = shifted(c, l, top)};
    carry.halves = trf_deal(c, carry.dealt, trf_words(x.count));
    trf_vec m = trf_vec_with(c, TRF_OP_SUB, lift.m, (uint64_t)1 << (top - 2));
    return trf_early_keep(c, (trf_early){{m, l}, mask, 2, {lift.wrap, carry}});
}

/* The low bits are opened while the wrap is being found, and the bits above them a round later. */
static trf_secret narrow_parts(trf_circuit *c, trf_secret x, int shift, int top) {
    trf_group words = trf_words(x.count);
    trf_halves halves = trf_halves_of(c, without_low(c, x, shift));
    trf_secret low = trf_open(c, halves, words);
    /* With two more bits, if x has them, it is right for all that the guard lets pass. */
    const trf_early *early = shift + top + 2 <= 63 ? early_form(c, low, top + 2) : NULL;
    for (int k = 0; k < 3; k++)
        low.c[k] = trf_vec_low(c, low.c[k], top);

    trf_secret lifted = trf_as_parts(trf_lift_halves(c, halves, x.count, top), x.count);
    trf_secret rest = trf_aby3_combine(c, TRF_OP_SUB, lifted, low);
    trf_secret high = trf_open(c, trf_divide_exactly(c, trf_halves_of(c, rest), top), words);
    high = trf_aby3_times(c, high, trf_vec_word(c, (uint64_t)1 << top));
    trf_secret y = trf_aby3_combine(c, TRF_OP_ADD, low, high);
    y.fresh = true;
    y.early = early;
    return y;
}

trf_secret trf_aby3_narrow(trf_circuit *c, trf_secret x, int shift, int size) {
    /* To open all bits at once saves a round, but they must then have been made. */
    enum { MORE_BYTES = 10 };
    if (!shift && !x.doubled && x.count * MORE_BYTES <= c->round_bytes)
        return trf_settle(c, x);
    if (x.form == TRF_PARTS)
        return narrow_parts(c, x, shift, size + 2 - shift);
    return shift ? trf_narrow_masked(c, x, shift, size + 2) : x;
}
