/* The primitives that every format uses, against C's integers. */
#include <math.h>
#include <string.h>

#include "protocols/trial.h"

/* ---- Inputs and reveals ---- */

static trf_share identity(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                          const trial *t) {
    (void)c, (void)p, (void)t;
    return x[0];
}

static bool is_revealed(const trial *t, size_t i) {
    return t->result[i] == low_bits(t->x.values[i], t->bits);
}

static void a_reveal_sends_the_low_bits_and_no_others(void **state) {
    trial *t = *state;
    static const int widths[] = {1, 3, 8, 31, 33, 63, 64};
    for (size_t k = 0; k < LENGTH(widths); k++) {
        start(t, identity, widths[k]);
        add_random(t, &t->x, k % 2 ? 1 : 67);
        check_all_sources(t, is_revealed);
        run(t, FED);
        assert_int_equal(t->bytes, (t->x.count * (size_t)t->bits + 7) / 8);
    }
}

static trf_share uniform(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                         const trial *t) {
    return p->random(c, x[0].count, t->width);
}

/* Of 1024 fair coins, 400 to 624 are heads but for a chance of 1e-11. */
static void random_words_fill_their_bits_and_no_others(void **state) {
    trial *t = *state;
    static const int widths[] = {1, 2, 24, 60};
    start(t, uniform, 64);
    add_random(t, &t->x, 1024);
    for (size_t k = 0; k < 2 * LENGTH(widths); k++) {
        t->width = widths[k / 2];
        run(t, k % 2 ? FED : IN_CLEAR);
        for (int bit = 0; bit < 64; bit++) {
            uint64_t ones = 0;
            for (size_t i = 0; i < t->x.count; i++)
                ones += t->result[i] >> bit & 1;
            assert_true(bit < t->width ? ones >= 400 && ones <= 624 : ones == 0);
        }
    }
}

/* One of the slots that are handed out, as a value. With a shift, it truncates first. */
static trf_share slot_of(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                         const trial *t) {
    static const int component[] = {1, 0, 2};
    trf_vec slots[3];
    p->to_slots(c, t->shift ? p->rescale(c, x[0], 1, t->shift) : x[0], true, slots);
    trf_secret slot = {.form = TRF_MASKED, .count = x[0].count};
    slot.c[component[t->low]] = slots[t->low];
    return trf_aby3_wrap(c, slot);
}

static void refreshed_slots_change_while_the_fed_ones_stay(void **state) {
    trial *t = *state;
    start(t, slot_of, 32);
    add_masked(t, &t->x, 4, 0);
    for (int i = 0; i < 3 * IN_CLEAR * 2; i++) {
        uint64_t first[MASKS];
        t->low = i % 3;
        t->shift = i / (3 * IN_CLEAR);
        run(t, i / 3 % IN_CLEAR);
        memcpy(first, t->result, sizeof first);
        run(t, t->source);
        for (size_t k = 0; k < MASKS; k++)
            expect(t, k, t->result[k] != first[k]);
    }
}

/* ---- Pads ---- */

static void a_pad_is_used_again_only_for_the_same_message(void **state) {
    (void)state;
    trf_error error = {0};
    trf_circuit c;
    trf_circuit_open(&c, &error);
    trf_vec words[] = {trf_vec_word(&c, 1), TRF_ZERO, TRF_ZERO};
    for (int i = 1; i < 3; i++)
        words[i] = trf_vec_load(&c, TRF_PUBLIC, (uint64_t)i, 8);
    c.setup = true; /* and yet the loads change from run to run */
    const trf_group groups[] = {{8, 64, false}, {8, 64, true}, {8, 63, false}};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t g = 0; g < LENGTH(groups); g++)
            for (int i = 1; i < 3; i++) {
                trf_deal(&c, words[i], groups[g]);
                trf_open(&c, (trf_halves){{words[0], words[i]}}, groups[g]);
                trf_open(&c, (trf_halves){{words[i], words[0]}}, groups[g]);
            }
        assert_int_equal(c.streams, LENGTH(groups) * 2 * (1 + 2 + 2));
    }
    for (size_t v = 0; v < c.nodes.count; v++)
        if (c.nodes.items[v].kind == TRF_NODE_ELEMENT && c.nodes.items[v].op == TRF_OP_RANDOM)
            assert_false(c.nodes.items[v].setup);
    assert_int_equal(error.status, TRF_OK);
    trf_circuit_close(&c);
}

/* ---- Products ---- */

static trf_share multiply(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                          const trial *t) {
    (void)t;
    return p->multiply(c, x[0], x[1], NULL);
}

static bool is_product(const trial *t, size_t i) {
    return t->result[i] == low_bits(t->x.values[i] * t->y.values[i], t->bits);
}

static trf_share twice_product(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                               const trial *t) {
    return p->times(c, multiply(c, p, x, t), trf_vec_word(c, 2));
}

static bool is_twice_product(const trial *t, size_t i) {
    return t->result[i] == 2 * t->x.values[i] * t->y.values[i];
}

static trf_share and_bits(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                          const trial *t) {
    (void)t;
    return p->and_bits(c, x, 2);
}

static bool is_conjunction(const trial *t, size_t i) {
    return t->result[i] == (t->x.values[i] & t->y.values[i] & 1);
}

static trf_share choose(trf_circuit *c, const trf_protocol *p, const trf_share *x, const trial *t) {
    (void)t;
    return p->select(c, x[0], x[1]);
}

static bool is_choice(const trial *t, size_t i) {
    return t->result[i] == (t->x.values[i] & 1 ? t->y.values[i] : 0);
}

/* Every pair of edge values. As bits, they have all kinds of rubbish above the lowest place. */
static void start_pairs(trial *t, primitive *apply, int bits) {
    const uint64_t edges[] = {0, 1, 2, UINT64_MAX, BIT(63), BIT(32) + 1, test_word(&t->random)};
    start(t, apply, bits);
    for (size_t i = 0; i < LENGTH(edges) * LENGTH(edges); i++) {
        add_masked(t, &t->x, edges[i / LENGTH(edges)], 0);
        add_masked(t, &t->y, edges[i % LENGTH(edges)], 1);
    }
}

static void products_conjunctions_and_choices_are_exact(void **state) {
    trial *t = *state;
    start_pairs(t, multiply, 63);
    check_all_and_doubled(t, is_product);
    start_pairs(t, twice_product, 64);
    check_all_sources(t, is_twice_product);
    start_pairs(t, and_bits, 1);
    check_all_sources(t, is_conjunction);
    start_pairs(t, choose, 64);
    check_all_sources(t, is_choice);
}

/* Twice the choice of `factor` * y * y + 3 y + 5. An even factor takes the doubling over. */
static trf_share choose_square(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                               const trial *t) {
    trf_share z = p->times(c, p->multiply(c, x[1], x[1], NULL), trf_vec_word(c, t->factor));
    z = p->combine(c, TRF_OP_ADD, z, p->times(c, x[1], trf_vec_word(c, 3)));
    z = p->combine(c, TRF_OP_ADD, z, trf_share_public(trf_vec_word(c, 5), z.count));
    return p->times(c, p->select(c, x[0], z), trf_vec_word(c, 2));
}

static bool is_chosen_square(const trial *t, size_t i) {
    uint64_t y = t->y.values[i];
    return t->result[i] == (t->x.values[i] & 1 ? 2 * (t->factor * y * y + 3 * y + 5) : 0);
}

static void choosing_a_doubled_product_is_exact_and_saves_a_word(void **state) {
    trial *t = *state;
    uint64_t bytes[2];
    start_pairs(t, choose_square, 64);
    for (int even = 0; even < 2; even++) {
        t->factor = 1 + (uint64_t)even;
        check_all_sources(t, is_chosen_square);
        run(t, FED);
        bytes[even] = t->bytes;
    }
    assert_int_equal(bytes[1], bytes[0] + 8 * t->x.count);
}

/* ---- Truncation ---- */

static trf_share rescale(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                         const trial *t) {
    return p->rescale(c, x[0], t->factor, t->shift);
}

static bool is_rescaled(const trial *t, size_t i) {
    wide exact = (wide)(int64_t)t->x.values[i] * t->factor, down = exact >> t->shift;
    wide nearest = (2 * exact + ((wide)1 << t->shift)) >> (t->shift + 1);
    if (is_exact(t))
        return t->result[i] == low_bits((uint64_t)nearest, t->bits);
    bool whole = down * ((wide)1 << t->shift) == exact;
    return low_bits(t->result[i] - (uint64_t)down, t->bits) <= !whole;
}

static void start_rescale(trial *t, uint64_t factor, int shift, int bits, uint64_t most) {
    start(t, rescale, bits);
    t->factor = factor;
    t->shift = shift;
    const uint64_t sizes[] = {0,
                              1,
                              most,
                              most / 2,
                              BIT(shift) / 2,
                              BIT(shift) / 2 + 1,
                              BIT(shift) - 1,
                              test_word(&t->random) % most};
    for (size_t i = 0; i < 2 * LENGTH(sizes); i++)
        add_masked(t, &t->x, i % 2 ? sizes[i / 2] : 0 - sizes[i / 2], shift);
}

static void truncation_is_within_one_and_never_wraps(void **state) {
    trial *t = *state;
    for (int shift = 0; shift <= 62; shift++) {
        uint64_t factor = shift % 2 ? low_bits(test_word(&t->random), shift) | 1 : 1;
        /* A narrow reveal reads the truncation's first round. */
        int bits = shift % 3 == 1 ? 64 - shift : 64;
        start_rescale(t, factor, shift, bits, BIT(62) - 1);
        check(t, FED, is_rescaled);
        start_rescale(t, factor, shift, bits, BIT(TRF_SHARE_RANGE));
        if (shift <= TRF_MAX_SHIFT)
            check(t, DOUBLED, is_rescaled);
    }
    static const int shifts[] = {1, 19, 62};
    for (size_t k = 0; k < 2 * LENGTH(shifts); k++) {
        start_rescale(t, k % 2 ? 1 : BIT(shifts[k / 2]) - 1, shifts[k / 2], 64, BIT(62) - 1);
        check_all_sources(t, is_rescaled);
    }
}

/* Every value from -32 to 31 under every mask of five bits, with factors of either parity. */
static void short_truncations_are_right_under_every_mask(void **state) {
    trial *t = *state;
    start(t, rescale, 64);
    for (uint64_t i = 0; i < BIT(11); i++)
        add(t, &t->x, i / 32 - 32, test_word(&t->random) << 5 | i % 32);
    for (t->shift = 0; t->shift <= 5; t->shift++)
        for (t->factor = 1; t->factor <= 3; t->factor++) {
            check(t, FED, is_rescaled);
            check(t, DOUBLED, is_rescaled);
        }
}

static void truncation_is_unbiased_over_the_masks(void **state) {
    trial *t = *state;
    start(t, rescale, 64);
    t->factor = 3;
    t->shift = 5;
    for (uint64_t i = 0; i < BIT(11); i++)
        add(t, &t->x, i / 32 - 32, test_word(&t->random) << 5 | i % 32);
    run(t, FED);
    for (size_t first = 0; first < t->x.count; first += 32) {
        uint64_t sum = 0;
        for (size_t i = first; i < first + 32; i++)
            sum += t->result[i];
        expect(t, first, sum == 3 * t->x.values[first]);
    }
}

/* A half rounds up in 400 to 624 of 1024 cases, as above. */
static void truncation_is_unbiased_whoever_owns_the_input(void **state) {
    trial *t = *state;
    start(t, rescale, 64);
    t->factor = 1;
    t->shift = 1;
    while (t->x.count < 1024)
        add(t, &t->x, 1, test_word(&t->random));
    for (int source = 0; source < IN_CLEAR; source++) {
        uint64_t sum = 0;
        run(t, source);
        for (size_t i = 0; i < t->x.count; i++)
            sum += t->result[i];
        assert_in_range(sum, 400, 624);
    }
}

/* ---- Comparison ---- */

/* With a shift, it compares what a truncation makes of x * 2^shift. */
static trf_share at_least(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                          const trial *t) {
    return p->at_least(c, t->shift ? p->rescale(c, x[0], 1, t->shift) : x[0], t->bound, t->low,
                       t->width);
}

static bool is_compared(const trial *t, size_t i) {
    int64_t difference = (int64_t)(t->x.values[i] - ((uint64_t)t->bound << t->shift)) >> t->shift;
    return t->result[i] == (difference >= 0) ||
           (!is_exact(t) && t->result[i] == 1 && difference > -(int64_t)BIT(t->low));
}

static void start_comparison(trial *t, int low, int width, int shift) {
    start(t, at_least, 1);
    t->low = low;
    t->width = width;
    t->shift = shift;
    t->bound = shift ? -5 : (int64_t)test_word(&t->random);
}

static void narrow_comparisons_are_right_under_every_mask(void **state) {
    trial *t = *state;
    for (int width = 2; width <= 6; width++)
        for (int low = 0; low < width - 1; low++) {
            start_comparison(t, low, width, 0);
            int64_t most = (int64_t)(BIT(width - 1) - BIT(low));
            for (int64_t difference = -most; difference <= most; difference++)
                for (uint64_t l = 0; l < BIT(width); l++)
                    add(t, &t->x, (uint64_t)t->bound + (uint64_t)difference,
                        test_word(&t->random) << width | l);
            check(t, FED, is_compared);
            check(t, DOUBLED, is_compared);
        }
}

/* Differences of zero, of every power of two and of the most that is allowed, with either sign. */
static void add_differences(trial *t) {
    uint64_t most = BIT(t->width - 1) - BIT(t->low), bound = (uint64_t)t->bound;
    add_masked(t, &t->x, bound << t->shift, t->low);
    for (int place = 0; place < t->width; place++) {
        uint64_t size = BIT(place) < most ? BIT(place) : most;
        add_masked(t, &t->x, (bound + size) << t->shift, place);
        add_masked(t, &t->x, (bound - size) << t->shift, place);
    }
}

static void comparisons_of_every_length_are_right_at_their_edges(void **state) {
    trial *t = *state;
    for (int bits = 1; bits <= 63; bits++) {
        int low = bits % 3 == 0 ? 63 - bits : bits % 3 - 1;
        start_comparison(t, low, low + bits + 1, 0);
        add_differences(t);
        check(t, FED, is_compared);
        if (t->width < 64)
            check(t, DOUBLED, is_compared);
    }
    for (int shift = 0; shift <= 19; shift += 19) {
        start_comparison(t, 0, 43, shift);
        add_differences(t);
        check_all_sources(t, is_compared);
    }
    start_comparison(t, 0, 20, 0);
    add(t, &t->x, (uint64_t)t->bound - 1, UINT64_MAX);
    check_all_sources(t, is_compared);
}

/* ---- Tables ---- */

static void fill_table(trial *t, trf_table *table, int bits) {
    for (int i = 0; i < table->columns * TRF_MAX_ROWS; i++)
        table->entries[i / TRF_MAX_ROWS][i % TRF_MAX_ROWS] =
            (uint64_t)((int64_t)test_word(&t->random) >> (64 - bits));
}

static trf_share read_row(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                          const trial *t) {
    trf_share columns[2];
    p->read_row(c, x[0], t->width, t->tables, columns);
    return columns[1];
}

static bool is_read(const trial *t, size_t i) {
    const trf_table *table = t->tables;
    return t->result[i] == table->entries[1][low_bits(t->x.values[i], t->width)];
}

static void every_index_reads_its_entry(void **state) {
    trial *t = *state;
    trf_table table = {.columns = 2};
    fill_table(t, &table, 64);
    t->tables = &table;
    for (t->width = 0; t->width <= 6; t->width++) {
        start(t, read_row, 64);
        for (uint64_t row = 0; row < 2 * BIT(t->width); row++)
            add_masked(t, &t->x, row - BIT(t->width), t->width);
        check_all_and_doubled(t, is_read);
    }
}

/* The function's value with no fraction bits. */
static trf_share piecewise(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                           const trial *t) {
    trf_scaled y = p->piecewise(c, x[0], t->tables);
    return p->rescale(c, y.share, 1, y.bits);
}

static double piece_at(const trf_piecewise *f, int64_t row, double fraction) {
    double sum = 0;
    for (int k = 0; k < f->table.columns; k++)
        sum += (double)(int64_t)f->table.entries[k][low_bits((uint64_t)row, f->row_bits)] *
               pow(fraction, k);
    return f->shape == TRF_PIECE_EXPONENTIAL ? sum * exp(fraction) : sum;
}

/* The row is next to x: if it is exact, the nearest, unless x is within 2^-20 of the middle. The
 * entries are below 2^20, so that 17 good bits leave an error of 8 for each power of t. */
static bool is_on_a_piece(const trial *t, size_t i) {
    const trf_piecewise *f = t->tables;
    int64_t below = (int64_t)t->x.values[i] >> f->step;
    double fraction = ldexp((double)low_bits(t->x.values[i], f->step), -f->step);
    double reach = is_exact(t) ? 0.5 + 0x1p-20 : 1;
    double allowed = f->shape == TRF_PIECE_CONSTANT ? 0 : 16 * f->table.columns;
    if (f->t_bits && f->shape != TRF_PIECE_CONSTANT)
        allowed = ldexp(allowed, 17 - f->t_bits) + 2 * f->table.columns;
    bool found = false;
    for (int next = 0; next <= (fraction != 0); next++) {
        double miss = (double)(int64_t)t->result[i] - piece_at(f, below + next, fraction - next);
        found |= fabs(fraction - next) <= reach && fabs(miss) <= allowed;
    }
    return found;
}

static void pieces_come_from_a_row_next_to_the_value(void **state) {
    trial *t = *state;
    static const int steps[] = {0, 1, 3, 30, 2, 15, 54};
    for (int k = 0; k < 5 * 7; k++) {
        trf_piecewise f = {(enum trf_piece_shape)(k / 7), steps[k % 7], k % 7, {.columns = 1}, 0};
        if (k >= 3 * 7) {
            f.shape = k < 4 * 7 ? TRF_PIECE_POLYNOMIAL : TRF_PIECE_EXPONENTIAL;
            f.t_bits = 10 + k % 8;
        }
        if (f.shape == TRF_PIECE_POLYNOMIAL)
            f.table.columns = 2 + k % 4;
        fill_table(t, &f.table, f.shape == TRF_PIECE_CONSTANT ? 64 : 21);
        start(t, piecewise, 64);
        t->tables = &f;
        for (uint64_t half = 0; half < 2 * BIT(f.row_bits); half++)
            for (uint64_t near = 0; near < 3; near++)
                add_masked(t, &t->x, (half << f.step) / 2 + near - 1, f.step);
        for (int i = 0; i < 256; i++) {
            uint64_t value = (test_word(&t->random) >> 3) - BIT(60);
            add(t, &t->x, value, test_word(&t->random));
        }
        check_all_and_doubled(t, is_on_a_piece);
    }
}

/* Entry e of the second column is -e, and of the first, which x multiplies, 3e. With a shift, the
 * result is the first. */
static trf_share size_of(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                         const trial *t) {
    trf_size_table sizes = {.low = t->low, .width = t->width, .table.columns = 2};
    for (uint64_t entry = 0; entry < TRF_MAX_ROWS; entry++) {
        sizes.table.entries[0][entry] = 3 * entry;
        sizes.table.entries[1][entry] = 0 - entry;
    }
    trf_share columns[2];
    p->leading_one(c, x[0], &sizes, columns);
    return columns[!t->shift];
}

static bool is_sized(const trial *t, size_t i) {
    uint64_t entry = 0 - t->result[i];
    if (t->shift) {
        for (entry = 0; entry < 64 && t->result[i] != 3 * entry * t->x.values[i];)
            entry++;
    }
    wide x = t->x.values[i];
    if (entry > 63)
        return false;
    if (!x || !entry)
        return !x && !entry;
    wide top = (wide)1 << (entry + (uint64_t)t->low);
    return (is_exact(t) ? 2 * x >= top : 4 * x > top) && x < top;
}

static void start_size(trial *t, int low, int width) {
    start(t, size_of, 64);
    t->low = low;
    t->width = width;
}

static void small_sizes_are_found_under_every_mask(void **state) {
    trial *t = *state;
    for (int width = 1; width <= 6; width++)
        for (int low = 0; low == 0 || low + 1 < width; low++) {
            start_size(t, low, width);
            for (uint64_t x = low ? BIT(low + 1) : 0; x < BIT(width); x++)
                for (uint64_t l = 0; l < BIT(width + 1); l++)
                    add(t, &t->x, x, test_word(&t->random) << (width + 1) | l);
            check(t, FED, is_sized);
        }
}

static void the_first_column_is_multiplied_by_the_value(void **state) {
    trial *t = *state;
    for (int low = 0; low <= 7; low += 7) {
        start_size(t, low, 50);
        t->shift = 1;
        for (uint64_t x = BIT(8); x < BIT(50); x *= 2) {
            add_masked(t, &t->x, x, low);
            add_masked(t, &t->x, x | test_word(&t->random) % x, 50);
        }
        check_all_and_doubled(t, is_sized);
    }
}

static void large_sizes_are_found_next_to_every_power_of_two(void **state) {
    trial *t = *state;
    static const int cases[][2] = {{0, 14}, {0, 31}, {0, 61}, {2, 63}, {19, 61}};
    for (size_t k = 0; k < LENGTH(cases); k++) {
        start_size(t, cases[k][0], cases[k][1]);
        if (!t->low)
            add_masked(t, &t->x, 0, t->width);
        for (uint64_t x = t->low ? BIT(t->low + 1) : 1; x < BIT(t->width); x *= 2) {
            int place = __builtin_ctzll(x);
            add_masked(t, &t->x, x, place);
            add_masked(t, &t->x, x | 1, place + 1);
            add_masked(t, &t->x, 2 * x - 1, t->width);
        }
        check_all_sources(t, is_sized);
        if (t->width <= TRF_SHARE_RANGE)
            check(t, DOUBLED, is_sized);
    }
}

/* ---- Lookup ---- */

static trf_share lookup(trf_circuit *c, const trf_protocol *p, const trf_share *x, const trial *t) {
    (void)t;
    return p->lookup(c, x[0], x[1], (trf_lookup_shape){1, x[1].count, 1, x[0].count}, false);
}

static bool is_looked_up(const trial *t, size_t i) {
    return t->result[i] == t->y.values[t->x.values[i]];
}

static void every_index_finds_its_row(void **state) {
    trial *t = *state;
    static const size_t rows[] = {1, 2, 3, 8, 33};
    for (size_t k = 0; k < LENGTH(rows); k++) {
        start(t, lookup, 64);
        add_random(t, &t->y, rows[k]);
        for (uint64_t row = 0; row < rows[k]; row++)
            add_masked(t, &t->x, row, (int)k + 1);
        check_all_sources(t, is_looked_up);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(a_reveal_sends_the_low_bits_and_no_others),
        TRIAL(random_words_fill_their_bits_and_no_others),
        EITHER_ROUNDING(refreshed_slots_change_while_the_fed_ones_stay),
        cmocka_unit_test(a_pad_is_used_again_only_for_the_same_message),
        TRIAL(products_conjunctions_and_choices_are_exact),
        TRIAL(choosing_a_doubled_product_is_exact_and_saves_a_word),
        EITHER_ROUNDING(truncation_is_within_one_and_never_wraps),
        EITHER_ROUNDING(short_truncations_are_right_under_every_mask),
        TRIAL(truncation_is_unbiased_over_the_masks),
        TRIAL(truncation_is_unbiased_whoever_owns_the_input),
        EITHER_ROUNDING(narrow_comparisons_are_right_under_every_mask),
        EITHER_ROUNDING(comparisons_of_every_length_are_right_at_their_edges),
        TRIAL(every_index_reads_its_entry),
        EITHER_ROUNDING(pieces_come_from_a_row_next_to_the_value),
        EITHER_ROUNDING(small_sizes_are_found_under_every_mask),
        EITHER_ROUNDING(the_first_column_is_multiplied_by_the_value),
        EITHER_ROUNDING(large_sizes_are_found_next_to_every_power_of_two),
        TRIAL(every_index_finds_its_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
