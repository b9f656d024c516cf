/* The protocol without secrets: plaintext mode, and the public values of a secure run. */
#include "protocols/protocol.h"

static trf_share from_slots(trf_circuit *c, const trf_vec slots[3], int64_t count) {
    (void)c;
    return trf_share_clear(slots[0], count);
}

static void to_slots(trf_circuit *c, trf_share x, bool refresh, trf_vec slots[3]) {
    (void)c, (void)refresh;
    slots[0] = x.c[0];
}

static trf_share input(trf_circuit *c, trf_vec words, int64_t count, int owner) {
    (void)c, (void)owner;
    return trf_share_clear(words, count);
}

static trf_vec reveal(trf_circuit *c, trf_share x, int bits, int to) {
    (void)to;
    return trf_vec_low(c, x.c[0], bits);
}

static trf_share uniform(trf_circuit *c, int64_t count, int bits) {
    return trf_share_clear(trf_vec_low(c, trf_vec_random(c, TRF_PUBLIC, count), bits), count);
}

static trf_share multiply(trf_circuit *c, trf_share x, trf_share y, const trf_contraction *axes) {
    if (!axes)
        return trf_share_times(c, x, y.c[0]);
    return trf_share_clear(trf_vec_contract(c, x.c[0], y.c[0], axes), trf_contraction_count(axes));
}

/* Rounds to the nearest, from one bit more. The offset makes x unsigned. */
static trf_share rescale(trf_circuit *c, trf_share x, uint64_t factor, int shift) {
    if (!shift)
        return trf_share_times(c, x, trf_vec_word(c, factor));
    trf_vec offset = trf_vec_with(c, TRF_OP_ADD, x.c[0], (uint64_t)1 << 62);
    trf_vec twice = trf_vec_scale(c, offset, factor, shift - 1);
    twice = trf_vec_with(c, TRF_OP_ADD, twice, 1 - (factor << (63 - shift)));
    return trf_share_clear(trf_vec_with(c, TRF_OP_SAR, twice, 1), x.count);
}

static trf_share at_least(trf_circuit *c, trf_share x, int64_t bound, int low, int width) {
    (void)low;
    trf_vec difference = trf_vec_with(c, TRF_OP_SUB, x.c[0], (uint64_t)bound);
    trf_vec sign = trf_vec_with(c, TRF_OP_SHR, difference, (uint64_t)width - 1);
    return trf_share_clear(trf_vec_with(c, TRF_OP_XOR, sign, 1), x.count);
}

static trf_share select_by(trf_circuit *c, trf_share bit, trf_share x) {
    return trf_share_times(c, x, trf_vec_low(c, bit.c[0], 1));
}

static trf_share pieces(trf_circuit *c, trf_share x, const trf_pieces *p) {
    trf_vec row[TRF_MAX_COLUMNS], terms[TRF_MAX_COLUMNS], weights[TRF_MAX_COLUMNS], sum = TRF_ZERO;
    trf_vec index = trf_vec_fraction(c, x.c[0], p->step + p->row_bits, p->row_bits);
    for (int k = 0; k < p->columns; k++)
        row[k] = trf_vec_take(c, trf_vec_table(c, p->table[k], 1 << p->row_bits), index, x.count);
    p->mix(c, p, row, trf_vec_fraction(c, x.c[0], p->step, p->fraction_bits), terms);
    p->weigh(c, p, TRF_ZERO, weights);
    for (int k = 0; k < p->columns; k++)
        sum = trf_vec_add(c, sum, trf_vec_mul(c, terms[k], weights[k]));
    return trf_share_clear(sum, x.count);
}

static void by_size(trf_circuit *c, trf_share x, const trf_size_tables *t, trf_share *columns) {
    int bits = t->width - t->low + 1;
    trf_vec below = trf_vec_fraction(c, x.c[0], t->width, bits);
    below = trf_vec_with(c, TRF_OP_OR, below, 1);
    for (int shift = 1; shift < bits; shift *= 2)
        below = trf_vec_or(c, below, trf_vec_with(c, TRF_OP_SHR, below, (uint64_t)shift));
    trf_vec leading = trf_vec_xor(c, below, trf_vec_with(c, TRF_OP_SHR, below, 1));
    for (int k = 0; k < t->columns; k++)
        columns[k] =
            trf_share_clear(trf_vec_weigh_bits(c, leading, x.count, t->table[k], bits), x.count);
}

static trf_share lookup(trf_circuit *c, trf_share index, int64_t rows, trf_share x,
                        const trf_contraction *axes) {
    trf_vec row = trf_vec_counter(c, index.count, rows, 1);
    trf_view down = {2, 0, {{index.count, 1}, {rows, 0}}};
    trf_vec differs = trf_vec_xor(c, row, trf_vec_gather(c, index.c[0], &down));
    differs = trf_vec_low(c, differs, trf_ceil_log2(rows));
    trf_vec equal = trf_vec_with(c, TRF_OP_SHR, trf_vec_with(c, TRF_OP_SUB, differs, 1), 63);
    trf_share matrix = trf_share_clear(equal, index.count * rows);
    return trf_on(x)->multiply(c, matrix, x, axes);
}

const trf_protocol trf_plain = {
    .slot_holders = {TRF_PARTY(0)},
    .from_slots = from_slots,
    .to_slots = to_slots,
    .input = input,
    .reveal = reveal,
    .random = uniform,
    .multiply = multiply,
    .rescale = rescale,
    .at_least = at_least,
    .both = select_by,
    .select = select_by,
    .pieces = pieces,
    .by_size = by_size,
    .lookup = lookup,
};
