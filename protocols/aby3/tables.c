/* Reading small public tables at a secret place.
 *
 * If A's and B's bits xor to a one-hot word, they differ in one place. So the sum of the entries
 * at A's bits, less the sum at B's, is the wanted entry times a sign: 1 if the odd bit is A's. */
#include "protocols/aby3/aby3.h"

static trf_halves signed_entry(trf_circuit *c, trf_halves hot, int64_t count, const uint64_t *table,
                               int bits) {
    trf_halves entry;
    for (int p = TRF_A; p <= TRF_B; p++)
        entry.of[p] = trf_vec_weigh_bits(c, hot.of[p], count, table, bits);
    entry.of[TRF_B] = trf_vec_neg(c, entry.of[TRF_B]);
    return entry;
}

static trf_vec rotate(trf_circuit *c, trf_vec word, trf_vec by, int bits) {
    if (bits == 64)
        return trf_vec_op(c, TRF_OP_ROTL, word, by);
    trf_vec moved = trf_vec_op(c, TRF_OP_SHL, word, by);
    moved = trf_vec_or(c, moved, trf_vec_with(c, TRF_OP_SHR, moved, (uint64_t)bits));
    return trf_vec_low(c, moved, bits);
}

/* D deals a one-hot word at minus l's row, and A and B rotate it by m's. D knows the sign, and
 * puts it into the weights that it deals. The terms are opened under fresh masks. */
trf_share trf_aby3_pieces(trf_circuit *c, trf_share x, const trf_pieces *p) {
    int top = p->step + p->row_bits, rows = 1 << p->row_bits;
    trf_masking masking = trf_mask(c, x, top);
    trf_vec m_row = trf_vec_fraction(c, masking.m, top, p->row_bits);
    trf_vec l_row = trf_vec_fraction(c, masking.l, top, p->row_bits);
    trf_vec place = trf_vec_low(c, trf_vec_neg(c, l_row), p->row_bits);
    trf_halves hot = trf_deal(c, trf_vec_op(c, TRF_OP_SHL, trf_vec_word(c, 1), place),
                              (trf_group){x.count, rows, true});
    trf_vec at_a = trf_vec_low(c, trf_vec_op(c, TRF_OP_SHR, hot.of[TRF_A], place), 1);
    trf_vec sign = trf_vec_with(c, TRF_OP_SUB, trf_vec_add(c, at_a, at_a), 1);
    for (int side = TRF_A; side <= TRF_B; side++)
        hot.of[side] = rotate(c, hot.of[side], m_row, rows);

    trf_vec row[2][TRF_MAX_COLUMNS], terms[2][TRF_MAX_COLUMNS], weights[TRF_MAX_COLUMNS];
    for (int k = 0; k < p->columns; k++) {
        trf_halves entry = signed_entry(c, hot, x.count, p->table[k], rows);
        row[TRF_A][k] = entry.of[TRF_A];
        row[TRF_B][k] = entry.of[TRF_B];
    }
    for (int side = TRF_A; side <= TRF_B; side++)
        p->mix(c, p, row[side], trf_vec_fraction(c, masking.m, p->step, p->fraction_bits),
               terms[side]);
    p->weigh(c, p, trf_vec_fraction(c, masking.l, p->step, p->fraction_bits), weights);

    trf_share y = {.form = TRF_PARTS, .count = x.count};
    for (int k = 0; k < p->columns; k++) {
        trf_share term =
            trf_open(c, (trf_halves){{terms[TRF_A][k], terms[TRF_B][k]}}, trf_words(x.count));
        trf_vec weight = trf_vec_mul(c, sign, weights[k]);
        trf_halves halves = trf_deal(c, weight, trf_words(x.count));
        for (int side = TRF_A; side <= TRF_B; side++)
            y.c[side] = trf_vec_add(c, y.c[side], trf_vec_mul(c, term.c[0], halves.of[side]));
        trf_vec term_mask = trf_vec_add(c, term.c[1], term.c[2]);
        y.c[TRF_D] = trf_vec_sub(c, y.c[TRF_D], trf_vec_mul(c, term_mask, weight));
    }
    return y;
}

static trf_share shift_right(trf_circuit *c, trf_share x, int shift) {
    for (int k = 0; k < 3; k++)
        x.c[k] = trf_vec_with(c, TRF_OP_SHR, x.c[k], (uint64_t)shift);
    return x;
}

/* The leading one of m - l is within one place of the highest i at which m and l differ and the
 * place below does not borrow. This shares a word with those places set, and bit 0 too:
 * (m ^ l) & ~(~m' & l'), where a prime is the place below. D deals l and l & l'. */
static trf_share anticipate(trf_circuit *c, trf_masking x, trf_group group) {
    trf_vec l_below = trf_vec_with(c, TRF_OP_SHL, x.l, 1);
    trf_halves l = trf_deal(c, x.l, group),
               pairs = trf_deal(c, trf_vec_and(c, x.l, l_below), group);
    trf_vec zero_below =
        trf_vec_with(c, TRF_OP_XOR, trf_vec_with(c, TRF_OP_SHL, x.m, 1), UINT64_MAX);
    trf_halves places = {{trf_vec_with(c, TRF_OP_OR, x.m, 1), TRF_ZERO}};
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec with_m = trf_vec_and(c, x.m, trf_vec_with(c, TRF_OP_SHL, l.of[p], 1));
        trf_vec borrows = trf_vec_and(c, zero_below, trf_vec_xor(c, with_m, pairs.of[p]));
        places.of[p] = trf_vec_xor(c, places.of[p], trf_vec_xor(c, l.of[p], borrows));
    }
    return trf_open(c, places, group);
}

/* Nobody knows the sign here, so it is opened as a sharing too, and multiplied in. */
void trf_aby3_by_size(trf_circuit *c, trf_share x, const trf_size_tables *t, trf_share *columns) {
    int bits = t->width - t->low + 2; /* a place for zero below, and one to spare above */
    trf_group group = {x.count, bits, true};
    trf_masking masking = trf_mask(c, x, t->width + 1);
    masking.m =
        trf_vec_with(c, TRF_OP_SHL, trf_vec_fraction(c, masking.m, t->width + 1, bits - 1), 1);
    masking.l =
        trf_vec_with(c, TRF_OP_SHL, trf_vec_fraction(c, masking.l, t->width + 1, bits - 1), 1);

    trf_share below = anticipate(c, masking, group);
    for (int shift = 1; shift < bits; shift *= 2) {
        trf_share above = shift_right(c, below, shift);
        trf_halves either = trf_and_halves(c, below, above, group);
        either = trf_xor_halves(c, either, trf_bit_halves(c, below));
        below = trf_open(c, trf_xor_halves(c, either, trf_bit_halves(c, above)), group);
    }
    trf_halves hot = trf_bit_halves(c, below);
    hot = trf_xor_halves(c, hot, trf_bit_halves(c, shift_right(c, below, 1)));

    uint64_t table[64];
    for (int i = 0; i < 64; i++)
        table[i] = 1;
    trf_share sign = trf_open(c, signed_entry(c, hot, x.count, table, bits), trf_words(x.count));
    for (int k = 0; k < t->columns; k++) {
        for (int i = 0; i < 64; i++)
            table[i] = (uint64_t)((int64_t)t->table[k][i] / 2); /* the product doubles it */
        trf_share entry =
            trf_open(c, signed_entry(c, hot, x.count, table, bits), trf_words(x.count));
        columns[k] = trf_aby3_multiply(c, entry, sign, NULL);
    }
}
