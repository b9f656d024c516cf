/* The protocol without secrets. Its results define those of every exact protocol. */
#include "protocols/piecewise.h"

static trf_share from_slots(trf_circuit *c, const trf_vec slots[3], int64_t count) {
    (void)c;
    return trf_share_public(slots[0], count);
}

static void to_slots(trf_circuit *c, trf_share x, bool refresh, trf_vec slots[3]) {
    (void)c, (void)refresh;
    slots[0] = x.words;
}

static trf_share input(trf_circuit *c, trf_vec words, int64_t count, int owner) {
    (void)c, (void)owner;
    return trf_share_public(words, count);
}

static trf_vec reveal(trf_circuit *c, trf_share x, int bits, int to) {
    (void)to;
    return trf_vec_low(c, x.words, bits);
}

static trf_share uniform(trf_circuit *c, int64_t count, int bits) {
    return trf_share_public(trf_vec_low(c, trf_vec_random(c, TRF_PUBLIC, count), bits), count);
}

static trf_share combine(trf_circuit *c, trf_opcode op, trf_share x, trf_share y) {
    return trf_share_public(trf_vec_op(c, op, x.words, y.words), x.count);
}

static trf_share times(trf_circuit *c, trf_share x, trf_vec factors) {
    return trf_share_public(trf_vec_mul(c, x.words, factors), x.count);
}

static trf_share gather(trf_circuit *c, trf_share x, const trf_view *view) {
    return trf_share_public(trf_vec_gather(c, x.words, view), trf_view_count(view));
}

static trf_share take(trf_circuit *c, trf_share x, trf_vec positions, int64_t count) {
    return trf_share_public(trf_vec_take(c, x.words, positions, count), count);
}

static trf_share scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                         size_t part_count, int64_t count) {
    trf_vec *words = trf_arena_alloc(&c->arena, part_count, sizeof *words);
    if (!words)
        return trf_share_public(TRF_ZERO, count);
    for (size_t i = 0; i < part_count; i++)
        words[i] = parts[i].words;
    return trf_share_public(trf_vec_scatter(c, words, views, part_count, count), count);
}

static trf_share multiply(trf_circuit *c, trf_share x, trf_share y, const trf_contraction *axes) {
    if (!axes)
        return times(c, x, y.words);
    return trf_share_public(trf_vec_contract(c, x.words, y.words, axes),
                            trf_contraction_count(axes));
}

/* Rounds to the nearest, from one bit more. The offset makes x unsigned. */
static trf_share rescale(trf_circuit *c, trf_share x, uint64_t factor, int shift) {
    if (!shift)
        return times(c, x, trf_vec_word(c, factor));
    trf_vec offset = trf_vec_with(c, TRF_OP_ADD, x.words, (uint64_t)1 << 62);
    trf_vec twice = trf_vec_scale(c, offset, factor, shift - 1);
    twice = trf_vec_with(c, TRF_OP_ADD, twice, 1 - (factor << (63 - shift)));
    return trf_share_public(trf_vec_with(c, TRF_OP_SAR, twice, 1), x.count);
}

static trf_share narrow(trf_circuit *c, trf_share x, int shift, int size) {
    (void)size;
    return rescale(c, x, 1, shift);
}

static trf_share coarse(trf_circuit *c, trf_share x, int shift, trf_coarse_use use) {
    (void)use;
    return trf_share_public(trf_vec_with(c, TRF_OP_SAR, x.words, (uint64_t)shift), x.count);
}

/* Every test passes from -1.5 * 2^size to 1.5 * 2^size, and reads all bits. */
static trf_share out_of_range(trf_circuit *c, trf_share x, const trf_range_test *test) {
    trf_vec most = trf_vec_word(c, ((uint64_t)3 << test->size) / 2);
    trf_vec signs = trf_vec_or(c, trf_vec_add(c, most, x.words), trf_vec_sub(c, most, x.words));
    trf_vec outside = trf_vec_with(c, TRF_OP_SHR, signs, 63);
    return trf_share_public(trf_vec_with(c, TRF_OP_SHL, outside, TRF_ALARM_SHIFT), x.count);
}

static bool is_of_setup(const trf_circuit *c, trf_share x) {
    return trf_node_of(c, x.words)->setup;
}

static trf_share hasten(trf_circuit *c, trf_share x) {
    trf_vec_hasten(c, &x.words, 1);
    return x;
}

static trf_share at_least(trf_circuit *c, trf_share x, int64_t bound, int low, int width) {
    (void)low;
    trf_vec difference = trf_vec_with(c, TRF_OP_SUB, x.words, (uint64_t)bound);
    trf_vec sign = trf_vec_with(c, TRF_OP_SHR, difference, (uint64_t)width - 1);
    return trf_share_public(trf_vec_with(c, TRF_OP_XOR, sign, 1), x.count);
}

static trf_share select_by(trf_circuit *c, trf_share bit, trf_share x) {
    return times(c, x, trf_vec_low(c, bit.words, 1));
}

static trf_share and_bits(trf_circuit *c, const trf_share *bits, int count) {
    trf_share all = bits[0];
    for (int i = 1; i < count; i++)
        all = select_by(c, bits[i], all);
    return trf_share_public(all.words, all.count);
}

static void read_row(trf_circuit *c, trf_share index, int row_bits, const trf_table *table,
                     trf_share *columns) {
    trf_vec row = trf_vec_low(c, index.words, row_bits);
    for (int k = 0; k < table->columns; k++) {
        trf_vec column = trf_vec_table(c, table->entries[k], 1 << row_bits);
        columns[k] = trf_share_public(trf_vec_take(c, column, row, index.count), index.count);
    }
}

static trf_scaled piecewise(trf_circuit *c, trf_share x, const trf_piecewise *function) {
    return trf_exact_piecewise(c, &trf_plain, x, function);
}

static void leading_one(trf_circuit *c, trf_share x, const trf_size_table *t, trf_share *columns) {
    int bits = t->width - t->low + 1;
    trf_vec below = trf_vec_field(c, x.words, t->width, bits);
    below = trf_vec_with(c, TRF_OP_OR, below, 1);
    for (int shift = 1; shift < bits; shift *= 2)
        below = trf_vec_or(c, below, trf_vec_with(c, TRF_OP_SHR, below, (uint64_t)shift));
    trf_vec leading = trf_vec_xor(c, below, trf_vec_with(c, TRF_OP_SHR, below, 1));
    for (int k = 0; k < t->table.columns; k++)
        columns[k] = trf_share_public(
            trf_vec_weigh_bits(c, leading, x.count, t->table.entries[k], bits), x.count);
    columns[0] = times(c, x, columns[0].words);
}

trf_share trf_plain_one_hot(trf_circuit *c, trf_share index, int64_t rows) {
    trf_vec row = trf_vec_counter(c, index.count, rows, 1);
    trf_view down = {2, 0, {{index.count, 1}, {rows, 0}}};
    trf_vec differs = trf_vec_xor(c, row, trf_vec_gather(c, index.words, &down));
    differs = trf_vec_low(c, differs, trf_ceil_log2(rows));
    trf_vec equal = trf_vec_with(c, TRF_OP_SHR, trf_vec_with(c, TRF_OP_SUB, differs, 1), 63);
    return trf_share_public(equal, index.count * rows);
}

trf_contraction trf_lookup_axes(trf_lookup_shape s, bool back) {
    int64_t from = back ? s.count : s.rows, to = back ? s.rows : s.count;
    return (trf_contraction){.rank = 4,
                             .axes = {{s.tables, 0, from * s.columns, to * s.columns},
                                      {to, back ? 1 : s.rows, 0, s.columns},
                                      {from, back ? s.rows : 1, s.columns, 0},
                                      {s.columns, 0, 1, 1}}};
}

static trf_share lookup(trf_circuit *c, trf_share index, trf_share x, trf_lookup_shape shape,
                        bool back) {
    trf_contraction axes = trf_lookup_axes(shape, back);
    return multiply(c, trf_plain_one_hot(c, index, shape.rows), x, &axes);
}

const trf_protocol trf_plain = {
    .in_clear = true,
    .exact = true,
    .slot_holders = {TRF_PARTY(0)},
    .from_slots = from_slots,
    .to_slots = to_slots,
    .input = input,
    .reveal = reveal,
    .random = uniform,
    .combine = combine,
    .times = times,
    .gather = gather,
    .take = take,
    .scatter = scatter,
    .multiply = multiply,
    .rescale = rescale,
    .narrow = narrow,
    .coarse = coarse,
    .out_of_range = out_of_range,
    .hasten = hasten,
    .is_of_setup = is_of_setup,
    .at_least = at_least,
    .and_bits = and_bits,
    .select = select_by,
    .read_row = read_row,
    .piecewise = piecewise,
    .leading_one = leading_one,
    .lookup = lookup,
};
