/* Sorting and merging lines of many lengths, with ties; shuffling; and what they cost. */
#include <string.h>

#include "mpc_ops/ops.h"
#include "mpc_ops/table.h"
#include "support/testing.h"

enum { OUTER = 2, INNER = 2, WIDTH = 3, TOP = 1 << 24 };

static trf_tensor *constant_of(trf_graph *g, ref x) {
    return trf_constant(g, x.shape, TRF_F64, x.v);
}

/* A network that sorts all lines of zeros and ones sorts all lines. */
static void every_short_line_of_bits_is_sorted(void **state) {
    (void)state;
    for (int64_t size = 1; size <= 11; size++) {
        ref x = ref_zeros(TRF_SHAPE(1 << size, size));
        for (int64_t i = 0; i < x.count; i++)
            x.v[i] = (double)(i / size >> i % size & 1);
        trf_graph *g = trf_graph_new();
        const double *got = trf_tensor_constant(trf_sort(constant_of(g, x), 1, false));
        test_within("sorted", got, ref_top_k(x, size, 1, false, false).v, (size_t)x.count, 0, 0);
        trf_graph_free(g);
        ref_release();
    }
}

/* All lines of zeros and then ones, each repeated `times` in a row, until there are `lines`. */
static ref rising_bits(int64_t lines, int64_t size, int64_t times) {
    ref x = ref_zeros(TRF_SHAPE(lines, size));
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = i % size >= i / size / times % (size + 1);
    return x;
}

static void every_two_short_lines_of_bits_are_merged(void **state) {
    (void)state;
    for (int64_t i = 0; i < 100; i++) {
        const int64_t first = 1 + i / 10, second = 1 + i % 10, lines = (first + 1) * (second + 1);
        trf_graph *g = trf_graph_new();
        trf_tensor *parts[] = {constant_of(g, rising_bits(lines, first, 1)),
                               constant_of(g, rising_bits(lines, second, first + 1))};
        const ref both = ref_zeros(TRF_SHAPE(lines, first + second));
        memcpy(both.v, trf_tensor_constant(trf_concat(parts, 2, 1)),
               (size_t)both.count * sizeof *both.v);
        test_within("merged", trf_tensor_constant(trf_merge(parts[0], parts[1], -1)),
                    ref_top_k(both, first + second, 1, false, false).v, (size_t)both.count, 0, 0);
        trf_graph_free(g);
        ref_release();
    }
}

/* Keys that are equal, a step apart, or at the ends of the range. */
static ref draw_keys(int64_t size, uint64_t *seed) {
    ref keys = ref_zeros(TRF_SHAPE(OUTER, size, INNER));
    for (int64_t i = 0; i < keys.count; i++) {
        const uint64_t kind = test_word(seed) % (uint64_t)(size + 2);
        keys.v[i] = kind < 2 ? (kind ? TOP : -TOP) : (double)kind * 0x1p-18 - 0x1p-15;
    }
    return keys;
}

/* The indices name each place once, and the key and the payload that stood there. */
static void check_moves(ref keys, const ref got[3]) {
    const int64_t size = keys.shape.dims[1];
    const ref seen = ref_zeros(keys.shape);
    for (int64_t i = 0; i < keys.count; i++) {
        assert_in_range(got[1].v[i], 0, size - 1);
        const int64_t from = (i / INNER / size * size + (int64_t)got[1].v[i]) * INNER + i % INNER;
        assert_true(seen.v[from]++ == 0 && got[0].v[i] == keys.v[from]);
        for (int64_t k = 0; k < WIDTH; k++)
            assert_true(got[2].v[i * WIDTH + k] == (double)(from * WIDTH + k));
    }
}

static void sort_lines(int64_t size, int64_t round_price, uint64_t *seed) {
    const bool descending = test_word(seed) % 2;
    const ref keys = draw_keys(size, seed), x = ref_zeros(TRF_SHAPE(OUTER, size, INNER, WIDTH));
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = (double)i;
    const ref got[] = {ref_zeros(keys.shape), ref_zeros(keys.shape), ref_zeros(x.shape)};

    trf_graph *g = trf_graph_new();
    trf_tensor *payload = trf_input(g, "x", x.shape, TRF_PARTY(1));
    trf_tensor *by =
        test_at_round_price(trf_input(g, "keys", keys.shape, TRF_PARTY(2)), round_price);
    trf_output(trf_sort(by, 1, descending), "sorted", TRF_PARTY(0));
    trf_output(trf_argsort(by, -2, descending), "indices", TRF_PARTY(0));
    trf_output(trf_sort_by(payload, by, -2, descending), "moved", TRF_PARTY(0));
    const double *ties = trf_tensor_constant(trf_argsort(constant_of(g, keys), 1, descending));
    test_job job = {
        g, (test_array[]){{"keys", keys.v}, {"x", x.v}, {0}},
        (test_array[]){{"sorted", got[0].v}, {"indices", got[1].v}, {"moved", got[2].v}, {0}},
        .options = TRF_OPTIONS(.threads = 1, .seed = *seed,
                               .rounding = (trf_rounding)(test_word(seed) % 2))};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode, &job);
        test_within("sorted", got[0].v, ref_top_k(keys, size, 1, descending, false).v,
                    (size_t)keys.count, 0, 0);
        check_moves(keys, got);
        test_within("the order of ties", got[1].v, ties, (size_t)keys.count, 0, 0);
    }
    trf_graph_free(g);
    ref_release();
}

static void payloads_follow_their_keys(void **state) {
    (void)state;
    static const int64_t cases[][2] = {{1, 0}, {2, 0}, {5, 1 << 19}, {16, 0}, {17, 0}, {75, 0}};
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        sort_lines(cases[i][0], cases[i][1], &seed);
}

/* ---- Shuffling ---- */

enum { ROWS = 3, ORDERS = 6, RUNS = 240 };

typedef struct shuffles {
    trf_graph *graph;
    double first[RUNS][ROWS], second[RUNS][ROWS][2];
} shuffles;

static trf_status shuffle_often(trf_party *party, void *user) {
    shuffles *s = user;
    trf_plan *plan = trf_compile(party, s->graph);
    trf_status status = plan ? TRF_OK : trf_party_error(party)->status;
    for (int run = 0; !status && run < RUNS; run++) {
        const test_array outputs[] = {{"first", s->first[run]}, {"second", s->second[run][0]}, {0}};
        status = trf_run(plan);
        if (!status)
            status = test_read_outputs(party, plan, &(test_job){s->graph, .outputs = outputs});
    }
    trf_plan_free(plan);
    return status;
}

static void all_orders_are_as_likely(void **state) {
    (void)state;
    static shuffles s;
    s.graph = trf_graph_new();
    trf_tensor *xs[] = {
        trf_constant(s.graph, TRF_SHAPE(ROWS), TRF_F64, (double[]){0, 1, 2}),
        trf_constant(s.graph, TRF_SHAPE(ROWS, 2), TRF_F64, (double[]){10, 20, 11, 21, 12, 22})};
    trf_shuffle(xs, 2, xs);
    assert_true(trf_tensor_is_secret(xs[0]));
    trf_output(xs[0], "first", TRF_PARTY(0));
    trf_output(xs[1], "second", TRF_PARTY(0));
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        trf_error error = {0};
        assert_int_equal(
            test_parties(mode, TRF_OPTIONS(.threads = 1, .seed = 5), shuffle_often, &s, &error),
            TRF_OK);
        double counts[ORDERS] = {0}, chi_square = 0;
        for (int run = 0; run < RUNS; run++) {
            const double *order = s.first[run];
            assert_int_equal(1 << (int)order[0] | 1 << (int)order[1] | 1 << (int)order[2], 7);
            for (int i = 0; i < ROWS; i++)
                assert_true(s.second[run][i][0] == order[i] + 10 &&
                            s.second[run][i][1] == order[i] + 20);
            counts[2 * (int)order[0] + (order[1] < order[2])]++;
        }
        const double expected = (double)RUNS / ORDERS;
        for (int i = 0; i < ORDERS; i++)
            chi_square += (counts[i] - expected) * (counts[i] - expected) / expected;
        assert_true(chi_square < 20.5); /* passed by 999 of 1,000 seeds */
    }
    trf_graph_free(s.graph);
}

/* ---- Cost ---- */

static trf_tensor *line_of(trf_graph *g, const char *name, int64_t size) {
    return trf_input(g, name, TRF_SHAPE(size), TRF_PARTY(0));
}

static void check_cost(trf_tensor *y, uint64_t rounds, double megabytes) {
    trf_output(y, "y", TRF_PARTY(0));
    const trf_cost cost = cost_on_shares(trf_tensor_graph(y), TRF_ROUNDING_RANDOM);
    assert_in_range(cost.rounds, rounds * 4 / 5, rounds);
    assert_in_range(cost.bytes, (uint64_t)(megabytes * 0.8e6), (uint64_t)(megabytes * 1e6));
}

/* Figures of docs/protocol.md. Nothing is run. */
static void rounds_and_bytes_are_as_stated(void **state) {
    (void)state;
    check_cost(trf_sort(line_of(trf_graph_new(), "x", 100000), 0, false), 613, 359);
    trf_graph *g = trf_graph_new();
    trf_tensor *x = line_of(g, "x", 50000);
    check_cost(trf_merge(x, line_of(g, "more", 50000), 0), 69, 45);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_short_line_of_bits_is_sorted),
                                       cmocka_unit_test(every_two_short_lines_of_bits_are_merged),
                                       cmocka_unit_test(payloads_follow_their_keys),
                                       cmocka_unit_test(all_orders_are_as_likely),
                                       cmocka_unit_test(rounds_and_bytes_are_as_stated)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
