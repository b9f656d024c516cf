/* How values become shares, change their form, and become values again. */
#include "protocols/aby3/aby3.h"

uint32_t trf_purpose(enum trf_purpose purpose, int party, trf_group group) {
    return (uint32_t)purpose << 16 | (uint32_t)party << 12 | (uint32_t)group.bitwise << 8 |
           (uint32_t)group.bits;
}

static trf_parties with_dealer(int party) {
    return TRF_PARTY(party) | TRF_PARTY(TRF_D);
}

/* One half is a pad from D's key with one party. The other party receives v less that pad.
 * The receiver is whoever has been dealt less, so that both of D's links carry half. */
trf_halves trf_deal(trf_circuit *c, trf_vec v, trf_group group) {
    if (trf_vec_is_word(c, v))
        return (trf_halves){{v, TRF_ZERO}};
    uint32_t streams = c->streams;
    uint64_t *dealt = c->setup && trf_node_of(c, v)->setup ? c->dealt_in_setup : c->dealt;
    int drawer = dealt[TRF_A] < dealt[TRF_B] ? TRF_B : TRF_A;
    trf_vec pad = trf_vec_pad(c, with_dealer(drawer), group.count,
                              trf_purpose(TRF_FOR_DEAL, 0, group), v, TRF_ZERO);
    int receiver = trf_node_of(c, pad)->holders & TRF_PARTY(TRF_A) ? TRF_B : TRF_A;
    if (c->streams != streams)
        dealt[receiver] += (uint64_t)(group.count * group.bits);
    trf_vec rest = trf_vec_op(c, group.bitwise ? TRF_OP_XOR : TRF_OP_SUB, v, pad);
    trf_halves halves;
    halves.of[!receiver] = trf_vec_low(c, pad, group.bits);
    halves.of[receiver] = trf_vec_send(c, rest, group.count, group.bits, TRF_D, receiver, false);
    return halves;
}

static trf_opcode addition_in(trf_group group) {
    return group.bitwise ? TRF_OP_XOR : TRF_OP_ADD;
}

trf_shown trf_show(trf_circuit *c, trf_halves x, trf_group group, int party) {
    trf_vec pad = trf_vec_pad(c, with_dealer(party), group.count,
                              trf_purpose(TRF_FOR_OPEN, party, group), x.of[0], x.of[1]);
    trf_vec padded = trf_vec_op(c, addition_in(group), x.of[party], pad);
    trf_vec sent =
        trf_vec_send_beside(c, padded, group.count, group.bits, party, !party, x.of[!party]);
    return (trf_shown){sent, trf_vec_low(c, pad, group.bits)};
}

trf_secret trf_open(trf_circuit *c, trf_halves x, trf_group group) {
    trf_secret y = {.form = TRF_MASKED, .count = group.count};
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_shown half = trf_show(c, x, group, p);
        y.c[0] = trf_vec_op(c, addition_in(group), y.c[0], half.sent);
        y.c[1 + p] = half.pad;
    }
    return y;
}

static trf_secret open_parts(trf_circuit *c, trf_secret x) {
    return trf_open(c, (trf_halves){{x.c[TRF_A], x.c[TRF_B]}}, trf_words(x.count));
}

trf_masking trf_mask(trf_circuit *c, trf_secret x, int bits) {
    if (x.early && trf_early_bits(x.early) >= bits)
        return x.early->base;
    trf_vec dealers = x.form == TRF_PARTS ? x.c[TRF_D] : TRF_ZERO;
    if (x.form == TRF_PARTS)
        x = open_parts(c, x);
    return (trf_masking){x.c[0], trf_vec_sub(c, trf_vec_add(c, x.c[1], x.c[2]), dealers)};
}

trf_secret trf_settle(trf_circuit *c, trf_secret x) {
    x = trf_undouble(c, x);
    if (x.form != TRF_PARTS)
        return trf_aby3_as(c, x, TRF_MASKED);
    trf_secret y = open_parts(c, x);
    if (x.c[TRF_D] != TRF_ZERO) {
        trf_halves l = trf_deal(c, trf_mask(c, x, 64).l, trf_words(x.count));
        y.c[1] = l.of[TRF_A];
        y.c[2] = l.of[TRF_B];
    }
    y.fresh = true;
    return y;
}

/* The slots are the usual s0 + s1 + s2 = x, of which party i holds s(i) and s(i + 1). */
trf_secret trf_aby3_from_slots(trf_circuit *c, const trf_vec slots[3], int64_t count) {
    trf_vec la = trf_vec_neg(c, slots[0]), lb = trf_vec_neg(c, slots[2]);
    return (trf_secret){.form = TRF_MASKED, .count = count, .c = {slots[1], la, lb}};
}

void trf_aby3_to_slots(trf_circuit *c, trf_secret x, bool refresh, trf_vec slots[3]) {
    x = trf_settle(c, x);
    x.early = NULL;
    if (refresh && (!x.fresh || trf_node_of(c, x.c[0])->setup))
        x = open_parts(c, trf_aby3_as(c, x, TRF_PARTS));
    slots[0] = trf_vec_neg(c, x.c[1]);
    slots[1] = x.c[0];
    slots[2] = trf_vec_neg(c, x.c[2]);
}

/* A or B sends the other its value under a pad from its key with D. D deals its value less an m
 * that all three know, which is there so that truncation finds random low bits in the mask. */
trf_secret trf_aby3_input(trf_circuit *c, trf_vec words, int64_t count, int owner) {
    trf_secret x = {.form = TRF_MASKED, .count = count};
    trf_vec pad = trf_vec_pad(c, owner == TRF_D ? TRF_PUBLIC : with_dealer(owner), count,
                              trf_purpose(TRF_FOR_INPUT, owner, trf_words(count)), words, TRF_ZERO);
    if (owner == TRF_D) {
        trf_halves l = trf_deal(c, trf_vec_sub(c, pad, words), trf_words(count));
        return (trf_secret){.form = TRF_MASKED, .count = count, .c = {pad, l.of[0], l.of[1]}};
    }
    x.c[0] = trf_vec_send(c, trf_vec_add(c, words, pad), count, 64, owner, !owner, !c->setup);
    x.c[1 + owner] = pad;
    return x;
}

/* The recipient gets the component that it lacks, which it could compute from the result. */
trf_vec trf_aby3_reveal(trf_circuit *c, trf_secret x, int bits, int to) {
    trf_masking masking = trf_mask(c, trf_undouble(c, x), bits);
    if (to == TRF_D)
        masking.m = trf_vec_send(c, masking.m, x.count, bits, TRF_A, TRF_D, true);
    else
        masking.l = trf_vec_send(c, masking.l, x.count, bits, TRF_D, to, false);
    return trf_vec_low(c, trf_vec_sub(c, masking.m, masking.l), bits);
}

/* m comes from the key of A and B, and l from D's two keys; the result is m - l modulo 2^bits. */
trf_secret trf_aby3_random(trf_circuit *c, int64_t count, int bits) {
    trf_vec m = trf_vec_random(c, TRF_PARTY(TRF_A) | TRF_PARTY(TRF_B), count);
    trf_vec l = trf_vec_random(c, with_dealer(TRF_A), count);
    l = trf_vec_add(c, l, trf_vec_random(c, with_dealer(TRF_B), count));
    trf_halves halves = trf_deal(c, trf_vec_low(c, l, bits), trf_words(count));
    trf_secret x = {.form = TRF_MASKED,
                    .count = count,
                    .c = {trf_vec_low(c, m, bits), halves.of[0], halves.of[1]}};
    trf_secret negative = trf_aby3_at_least(c, x, 0, 0, bits + 1);
    negative = trf_aby3_combine(c, TRF_OP_ADD, negative, trf_aby3_word(c, 1, count));
    trf_secret modulus = trf_aby3_word(c, (uint64_t)1 << bits, count);
    return trf_aby3_combine(c, TRF_OP_ADD, x, trf_aby3_select(c, negative, modulus));
}
