/* Tables that are read at the leading one of a value: by a comparison key for each element of a
 * short array, and else by rounds of ORs. */
#include "protocols/aby3/aby3.h"

/* The rounds that keys save beside those of the ORs: the first opening, and two for the entries. */
enum { OTHER_ROUNDS = 3 };

static trf_secret shift_right(trf_circuit *c, trf_secret x, int shift) {
    for (int k = 0; k < 3; k++)
        x.c[k] = trf_vec_with(c, TRF_OP_SHR, x.c[k], (uint64_t)shift);
    return x;
}

/* The leading one of m - l is within one place of the highest i at which m and l differ and the
 * place below does not borrow. This shares a word with those places set, and bit 0 too:
 * (m ^ l) & ~(~m' & l'), where a prime is the place below. D deals l and l & l'. */
static trf_secret anticipate(trf_circuit *c, trf_masking x, trf_group group) {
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

/* A word whose bits are set up to the leading one of x, or up to the place above it. */
static trf_secret fill_below(trf_circuit *c, trf_secret x, int width, trf_group group) {
    trf_masking masking = trf_mask(c, x, width + 1);
    masking.m = trf_vec_field(c, masking.m, width + 1, group.bits - 1);
    masking.l = trf_vec_field(c, masking.l, width + 1, group.bits - 1);
    masking.m = trf_vec_with(c, TRF_OP_SHL, masking.m, 1);
    masking.l = trf_vec_with(c, TRF_OP_SHL, masking.l, 1);
    trf_secret below = anticipate(c, masking, group);
    for (int shift = 1; shift < group.bits; shift *= 2) {
        trf_secret above = shift_right(c, below, shift);
        trf_halves either = trf_and_halves(c, (trf_secret[]){below, above}, 2, group);
        either = trf_xor_halves(c, either, trf_bit_halves(c, below));
        below = trf_open(c, trf_xor_halves(c, either, trf_bit_halves(c, above)), group);
    }
    return below;
}

/* The exclusive or of a word and the same word one place down. */
static trf_secret with_next(trf_circuit *c, trf_secret word) {
    trf_secret next = shift_right(c, word, 1);
    for (int k = 0; k < 3; k++)
        word.c[k] = trf_vec_xor(c, word.c[k], next.c[k]);
    return word;
}

/* Nobody knows the sign here, so it is opened as a sharing too. Its product with the entry is
 * (m - l)(m' - l'), of which D takes l l'. */
static trf_secret entry_at(trf_circuit *c, trf_halves hot, trf_group group,
                           const uint64_t *column) {
    uint64_t ones[TRF_MAX_ROWS];
    for (int i = 0; i < TRF_MAX_ROWS; i++)
        ones[i] = 1;
    trf_group words = trf_words(group.count);
    trf_secret sign = trf_open(c, trf_signed_entry(c, hot, group.count, ones, group.bits), words);
    trf_secret entry =
        trf_open(c, trf_signed_entry(c, hot, group.count, column, group.bits), words);
    trf_secret y = trf_aby3_as(c, entry, TRF_PARTS);
    for (int p = TRF_A; p <= TRF_B; p++) {
        trf_vec with_m = trf_vec_mul(c, y.c[p], sign.c[0]);
        y.c[p] = trf_vec_sub(c, with_m, trf_vec_mul(c, entry.c[0], sign.c[1 + p]));
    }
    trf_vec entry_mask = trf_mask(c, entry, 64).l;
    y.c[TRF_D] = trf_vec_mul(c, entry_mask, trf_mask(c, sign, 64).l);
    return y;
}

/* Moves the one-hot word down a place where x is below the power of two that it stands for. */
static trf_halves correct(trf_circuit *c, trf_secret x, const trf_size_table *t, trf_secret hot,
                          trf_group group) {
    uint64_t powers[TRF_MAX_ROWS] = {0};
    for (int row = 1; row < group.bits; row++)
        powers[row] = (uint64_t)1 << (t->low + row - 1);
    trf_secret power = entry_at(c, trf_bit_halves(c, hot), group, powers);
    trf_secret excess = trf_aby3_combine(c, TRF_OP_SUB, x, power);
    trf_secret stays = trf_aby3_at_least(c, excess, 0, 0, t->width + 1);
    for (int k = 0; k < 3; k++) /* the bit, in every place of a word */
        stays.c[k] = trf_vec_low(c, trf_vec_neg(c, trf_vec_low(c, stays.c[k], 1)), group.bits);
    return trf_xor_halves(c, trf_and_halves(c, (trf_secret[]){stays, with_next(c, hot)}, 2, group),
                          trf_bit_halves(c, shift_right(c, hot, 1)));
}

/* It reads `bits` bits of x from bit `low` on. The key's weight is x's mask, for the product with
 * x. */
static void by_keys(trf_circuit *c, trf_secret x, const trf_size_table *t, int low, int bits,
                    trf_secret *columns) {
    const int top = low + bits + x.doubled, steps = low + bits - t->low + 1;
    uint64_t thresholds[TRF_MAX_ROWS] = {0};
    for (int row = 1; row < steps; row++)
        thresholds[row] = (uint64_t)1 << (t->low - low + row - 1);
    trf_masking whole = trf_mask(c, x, 64);
    trf_masking read = {trf_vec_field(c, whole.m, top, bits), trf_vec_field(c, whole.l, top, bits)};
    trf_steps place = trf_key_steps(c, read, x.count, bits, thresholds, steps, whole.l);
    for (int k = 0; k < t->table.columns; k++) {
        trf_halves entry = trf_steps_read(c, &place, t->table.entries[k], false);
        columns[k] = (trf_secret){TRF_PARTS, x.count, .c = {entry.of[TRF_A], entry.of[TRF_B]}};
    }
    trf_halves with_l = trf_steps_read(c, &place, t->table.entries[0], true);
    for (int p = TRF_A; p <= TRF_B; p++)
        columns->c[p] = trf_vec_sub(c, trf_vec_mul(c, columns->c[p], whole.m), with_l.of[p]);
    columns->doubled = x.doubled;
}

void trf_aby3_leading_one(trf_circuit *c, trf_secret x, const trf_size_table *t, bool exact,
                          trf_secret *columns) {
    int rows = t->width - t->low + 2; /* a place for zero below, and one to spare above */
    int low = exact ? 0 : t->low, bits = t->width - low + (low > 0);
    int saved = trf_ceil_log2(rows) + OTHER_ROUNDS;
    if (x.count * trf_key_bytes(bits) <= saved * c->round_bytes && low + bits + x.doubled <= 64) {
        by_keys(c, x, t, low, bits, columns);
        return;
    }
    trf_group group = {x.count, rows, true};
    x = trf_undouble(c, x);
    trf_secret estimate = with_next(c, fill_below(c, x, t->width, group));
    trf_halves hot = exact ? correct(c, x, t, estimate, group) : trf_bit_halves(c, estimate);
    for (int k = 0; k < t->table.columns; k++)
        columns[k] = entry_at(c, hot, group, t->table.entries[k]);
    columns[0] = trf_aby3_multiply(c, x, columns[0], NULL);
}
