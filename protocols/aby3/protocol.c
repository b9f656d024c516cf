/* The protocol as the ops see it: each primitive on shares whose inside is hidden. */
#include "protocols/aby3/protocol.h"

#include "protocols/aby3/aby3.h"
#include "protocols/piecewise.h"

trf_share trf_aby3_wrap(trf_circuit *c, trf_secret x) {
    return (trf_share){.count = x.count, .hidden = trf_arena_copy(&c->arena, &x, 1, sizeof x)};
}

trf_secret trf_aby3_unwrap(trf_share x) {
    if (x.hidden)
        return *(const trf_secret *)x.hidden;
    return (trf_secret){.form = TRF_CLEAR, .count = x.count, .c = {x.words}};
}

static void wrap_columns(trf_circuit *c, const trf_secret *secrets, int count, trf_share *columns) {
    for (int k = 0; k < count; k++)
        columns[k] = trf_aby3_wrap(c, secrets[k]);
}

/* ---- The same with either rounding ---- */

static trf_share from_slots(trf_circuit *c, const trf_vec slots[3], int64_t count) {
    return trf_aby3_wrap(c, trf_aby3_from_slots(c, slots, count));
}

static void to_slots(trf_circuit *c, trf_share x, bool refresh, trf_vec slots[3]) {
    trf_aby3_to_slots(c, trf_aby3_unwrap(x), refresh, slots);
}

static trf_share input(trf_circuit *c, trf_vec words, int64_t count, int owner) {
    return trf_aby3_wrap(c, trf_aby3_input(c, words, count, owner));
}

static trf_vec reveal(trf_circuit *c, trf_share x, int bits, int to) {
    return trf_aby3_reveal(c, trf_aby3_unwrap(x), bits, to);
}

static trf_share uniform(trf_circuit *c, int64_t count, int bits) {
    return trf_aby3_wrap(c, trf_aby3_random(c, count, bits));
}

static trf_share combine(trf_circuit *c, trf_opcode op, trf_share x, trf_share y) {
    return trf_aby3_wrap(c, trf_aby3_combine(c, op, trf_aby3_unwrap(x), trf_aby3_unwrap(y)));
}

static trf_share times(trf_circuit *c, trf_share x, trf_vec factors) {
    return trf_aby3_wrap(c, trf_aby3_times(c, trf_aby3_unwrap(x), factors));
}

static trf_share gather(trf_circuit *c, trf_share x, const trf_view *view) {
    return trf_aby3_wrap(c, trf_aby3_gather(c, trf_aby3_unwrap(x), view));
}

static trf_share take(trf_circuit *c, trf_share x, trf_vec positions, int64_t count) {
    return trf_aby3_wrap(c, trf_aby3_take(c, trf_aby3_unwrap(x), positions, count));
}

static trf_share scatter(trf_circuit *c, const trf_share *parts, const trf_view *views,
                         size_t part_count, int64_t count) {
    return trf_aby3_wrap(c, trf_aby3_scatter(c, parts, views, part_count, count));
}

static trf_share multiply(trf_circuit *c, trf_share x, trf_share y, const trf_contraction *axes) {
    return trf_aby3_wrap(c, trf_aby3_multiply(c, trf_aby3_unwrap(x), trf_aby3_unwrap(y), axes));
}

static trf_share and_bits(trf_circuit *c, const trf_share *bits, int count) {
    return trf_aby3_wrap(c, trf_aby3_and_bits(c, bits, count));
}

static trf_share select_by(trf_circuit *c, trf_share bit, trf_share x) {
    return trf_aby3_wrap(c, trf_aby3_select(c, trf_aby3_unwrap(bit), trf_aby3_unwrap(x)));
}

static void read_row(trf_circuit *c, trf_share index, int row_bits, const trf_table *table,
                     trf_share *columns) {
    trf_secret row[TRF_MAX_COLUMNS];
    trf_aby3_read_row(c, trf_aby3_unwrap(index), row_bits, table, row);
    wrap_columns(c, row, table->columns, columns);
}

static trf_share lookup(trf_circuit *c, trf_share index, trf_share x, trf_lookup_shape shape,
                        bool back) {
    return trf_aby3_wrap(
        c, trf_aby3_lookup(c, trf_aby3_unwrap(index), trf_aby3_unwrap(x), shape, back));
}

static trf_share coarse(trf_circuit *c, trf_share x, int shift, trf_coarse_use use) {
    return trf_aby3_wrap(c, trf_aby3_coarse(c, trf_aby3_unwrap(x), shift, use));
}

static trf_share out_of_range(trf_circuit *c, trf_share x, const trf_range_test *test) {
    return trf_aby3_wrap(c, trf_aby3_out_of_range(c, trf_aby3_unwrap(x), test));
}

static bool is_of_setup(const trf_circuit *c, trf_share x) {
    return trf_is_of_setup(c, trf_aby3_unwrap(x));
}

static trf_share hasten(trf_circuit *c, trf_share x) {
    trf_secret y = trf_aby3_unwrap(x);
    trf_vec_hasten(c, y.c, 3);
    y.early = NULL;
    return trf_aby3_wrap(c, y);
}

#define COMMON_MEMBERS                                                                             \
    .slot_holders = {TRF_PARTY(0) | TRF_PARTY(2), TRF_PARTY(0) | TRF_PARTY(1),                     \
                     TRF_PARTY(1) | TRF_PARTY(2)},                                                 \
    .from_slots = from_slots, .to_slots = to_slots, .input = input, .reveal = reveal,              \
    .random = uniform, .combine = combine, .times = times, .gather = gather, .take = take,         \
    .scatter = scatter, .multiply = multiply, .and_bits = and_bits, .select = select_by,           \
    .read_row = read_row, .lookup = lookup, .coarse = coarse, .out_of_range = out_of_range,        \
    .hasten = hasten, .is_of_setup = is_of_setup, .from_halves = trf_aby3_from_halves,             \
    .to_halves = trf_aby3_to_halves

/* ---- Random rounding ---- */

static trf_share rescale(trf_circuit *c, trf_share x, uint64_t factor, int shift) {
    return trf_aby3_wrap(c, trf_aby3_rescale(c, trf_aby3_unwrap(x), factor, shift, false));
}

static trf_share narrow(trf_circuit *c, trf_share x, int shift, int size) {
    return trf_aby3_wrap(c, trf_aby3_narrow(c, trf_aby3_unwrap(x), shift, size));
}

static trf_share at_least(trf_circuit *c, trf_share x, int64_t bound, int low, int width) {
    return trf_aby3_wrap(c, trf_aby3_at_least(c, trf_aby3_unwrap(x), bound, low, width));
}

static trf_scaled piecewise(trf_circuit *c, trf_share x, const trf_piecewise *function) {
    int bits;
    trf_secret y = trf_aby3_piecewise(c, trf_aby3_unwrap(x), function, &bits);
    return (trf_scaled){trf_aby3_wrap(c, y), bits};
}

static void leading_one(trf_circuit *c, trf_share x, const trf_size_table *t, trf_share *columns) {
    trf_secret row[TRF_MAX_COLUMNS];
    trf_aby3_leading_one(c, trf_aby3_unwrap(x), t, false, row);
    wrap_columns(c, row, t->table.columns, columns);
}

const trf_protocol trf_aby3 = {
    COMMON_MEMBERS,       .rescale = rescale,     .narrow = narrow,
    .at_least = at_least, .piecewise = piecewise, .leading_one = leading_one,
};

/* ---- Exact rounding ---- */

static trf_share exact_rescale(trf_circuit *c, trf_share x, uint64_t factor, int shift) {
    return trf_aby3_wrap(c, trf_aby3_rescale(c, trf_aby3_unwrap(x), factor, shift, true));
}

static trf_share exact_narrow(trf_circuit *c, trf_share x, int shift, int size) {
    (void)size;
    return exact_rescale(c, x, 1, shift);
}

static trf_share exact_at_least(trf_circuit *c, trf_share x, int64_t bound, int low, int width) {
    (void)low;
    return at_least(c, x, bound, 0, width);
}

static trf_scaled exact_piecewise(trf_circuit *c, trf_share x, const trf_piecewise *function) {
    return trf_exact_piecewise(c, &trf_aby3_exact, x, function);
}

static void exact_leading_one(trf_circuit *c, trf_share x, const trf_size_table *t,
                              trf_share *columns) {
    trf_secret row[TRF_MAX_COLUMNS];
    trf_aby3_leading_one(c, trf_aby3_unwrap(x), t, true, row);
    wrap_columns(c, row, t->table.columns, columns);
}

const trf_protocol trf_aby3_exact = {
    COMMON_MEMBERS,
    .exact = true,
    .rescale = exact_rescale,
    .narrow = exact_narrow,
    .at_least = exact_at_least,
    .piecewise = exact_piecewise,
    .leading_one = exact_leading_one,
};
