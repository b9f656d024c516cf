/* Reading small public tables at a secret place.
 *
 * If A's and B's bits xor to a one-hot word, they differ in one place. So the sum of the entries
 * at A's bits, less the sum at B's, is the wanted entry times a sign: 1 if the odd bit is A's. */
#include "protocols/aby3/aby3.h"

trf_halves trf_signed_entry(trf_circuit *c, trf_halves hot, int64_t count, const uint64_t *table,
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

/* D deals a one-hot word at minus l, and A and B rotate it by m. */
trf_signed_row trf_read_signed(trf_circuit *c, trf_masking index, int64_t count, int row_bits,
                               const trf_table *table) {
    int rows = 1 << row_bits;
    trf_vec place = trf_vec_low(c, trf_vec_neg(c, index.l), row_bits);
    trf_halves hot = trf_deal(c, trf_vec_op(c, TRF_OP_SHL, trf_vec_word(c, 1), place),
                              (trf_group){count, rows, true});
    trf_vec at_a = trf_vec_low(c, trf_vec_op(c, TRF_OP_SHR, hot.of[TRF_A], place), 1);
    trf_signed_row row = {.sign = trf_vec_with(c, TRF_OP_SUB, trf_vec_add(c, at_a, at_a), 1)};
    for (int p = TRF_A; p <= TRF_B; p++)
        hot.of[p] = rotate(c, hot.of[p], index.m, rows);
    for (int k = 0; k < table->columns; k++)
        row.entries[k] = trf_signed_entry(c, hot, count, table->entries[k], rows);
    return row;
}

/* With x opened as m - l, A and B multiply m by their halves of the weight, and D multiplies l. */
trf_secret trf_times_dealt(trf_circuit *c, trf_halves x, trf_vec weight, int64_t count) {
    trf_secret opened = trf_open(c, x, trf_words(count)), y = {.form = TRF_PARTS, .count = count};
    trf_halves weights = trf_deal(c, weight, trf_words(count));
    for (int p = TRF_A; p <= TRF_B; p++)
        y.c[p] = trf_vec_mul(c, opened.c[0], weights.of[p]);
    y.c[TRF_D] = trf_vec_neg(c, trf_vec_mul(c, trf_mask(c, opened, 64).l, weight));
    return y;
}

bool trf_rows_pay(const trf_circuit *c, int64_t count, int64_t rows) {
    return 8 * count * rows <= c->round_bytes;
}

trf_halves trf_read_dealt(trf_circuit *c, trf_vec l, int bits, trf_vec weight, trf_vec places,
                          int64_t count, int64_t each) {
    const int64_t rows = (int64_t)1 << bits;
    const trf_view down = {2, 0, {{count, 1}, {rows, 0}}};
    trf_vec hot = trf_plain_one_hot(c, trf_share_public(l, count), rows).words;
    trf_halves y =
        trf_deal(c, trf_vec_mul(c, hot, trf_vec_gather(c, weight, &down)), trf_words(count * rows));
    trf_vec starts =
        trf_vec_with(c, TRF_OP_SHL, trf_vec_counter(c, 1, count, each), (uint64_t)bits);
    places = trf_vec_add(c, starts, trf_vec_low(c, places, bits));
    for (int p = TRF_A; p <= TRF_B; p++)
        y.of[p] = trf_vec_take(c, y.of[p], places, count * each);
    return y;
}

void trf_aby3_read_row(trf_circuit *c, trf_secret index, int row_bits, const trf_table *table,
                       trf_secret *columns) {
    trf_masking masking = trf_mask(c, trf_undouble(c, index), row_bits);
    masking.m = trf_vec_low(c, masking.m, row_bits);
    trf_signed_row row = trf_read_signed(c, masking, index.count, row_bits, table);
    for (int k = 0; k < table->columns; k++)
        columns[k] = trf_times_dealt(c, row.entries[k], row.sign, index.count);
}
