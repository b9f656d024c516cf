/* The k largest of lines of many lengths, ranked whole and in groups, with ties; and their cost. */
#include "mpc_ops/table.h"
#include "support/testing.h"

enum { OUTER = 2, INNER = 2, TOP = 1 << 24 };

/* Each result's own weight, where its element stood. */
static ref gradient_of(ref x, ref indices, ref weights) {
    const int64_t length = x.shape.dims[1], k = indices.shape.dims[1];
    ref gradient = ref_zeros(x.shape);
    for (int64_t i = 0; i < indices.count; i++)
        gradient.v[(i / INNER / k * length + (int64_t)indices.v[i]) * INNER + i % INNER] =
            weights.v[i];
    return gradient;
}

/* Few distinct values, of which some are a step apart, and some at the ends of the range. */
static double draw(uint64_t *seed, uint64_t kinds) {
    const uint64_t kind = test_word(seed) % kinds;
    if (kind < 2)
        return kind ? TOP : -TOP;
    return (double)(kind >> 1) - 5 + (double)(kind & 1) * 0x1p-18;
}

static void choose(int64_t length, int64_t k, int64_t round_price, uint64_t *seed) {
    const bool largest = test_word(seed) % 2;
    const uint64_t kinds = test_word(seed) % 2 ? 1 + test_word(seed) % 4 : (uint64_t)length;
    ref x = ref_zeros(TRF_SHAPE(OUTER, length, INNER));
    ref weights = ref_zeros(TRF_SHAPE(OUTER, k, INNER));
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = draw(seed, kinds);
    for (int64_t i = 0; i < weights.count; i++)
        weights.v[i] = (double)i + 1;
    const ref places = ref_top_k(x, k, 1, largest, true);
    const ref right[] = {ref_top_k(x, k, 1, largest, false), places,
                         gradient_of(x, places, weights)};
    const ref got[] = {ref_zeros(weights.shape), ref_zeros(weights.shape), ref_zeros(x.shape)};

    trf_graph *g = trf_graph_new();
    trf_tensor *upstream = trf_input(g, "weights", weights.shape, TRF_PARTY(1));
    trf_tensor *priced = test_at_round_price(trf_input(g, "x", x.shape, TRF_PARTY(2)), round_price);
    trf_tensor *indices, *gradient, *values = trf_top_k(priced, k, -2, largest, &indices);
    trf_output(values, "values", TRF_PARTY(0));
    trf_output(indices, "indices", TRF_PARTY(0));
    trf_gradients(values, upstream, &priced, 1, &gradient);
    trf_output(gradient, "gradient", TRF_PARTY(0));
    test_job job = {
        g, (test_array[]){{"x", x.v}, {"weights", weights.v}, {0}},
        (test_array[]){{"values", got[0].v}, {"indices", got[1].v}, {"gradient", got[2].v}, {0}},
        .options = TRF_OPTIONS(.threads = 1, .seed = *seed,
                               .rounding = (trf_rounding)(test_word(seed) % 2))};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode, &job);
        for (int i = 0; i < 3; i++)
            test_within(job.outputs[i].name, got[i].v, right[i].v, (size_t)got[i].count, 0, 0);
    }
    trf_graph_free(g);
    ref_release();
}

/* With free rounds, lines are cut into groups again and again. */
static void the_earliest_of_the_largest_are_chosen(void **state) {
    (void)state;
    static const int64_t cases[][3] = {
        {1, 1, 0},         {2, 2, 0},        {3, 2, 0},         {9, 1, 0},  {8, 8, 0},
        {13, 13, 1 << 19}, {30, 7, 1 << 19}, {17, 2, 0},        {41, 3, 0}, {64, 2, 300},
        {101, 10, 0},      {331, 4, 300},    {1009, 5, 1 << 14}};
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        choose(cases[i][0], cases[i][1], cases[i][2], &seed);
}

static void check_cost(trf_tensor *y, uint64_t rounds, double megabytes) {
    trf_output(y, "y", TRF_PARTY(0));
    const trf_cost cost = cost_on_shares(trf_tensor_graph(y), TRF_ROUNDING_RANDOM);
    assert_in_range(cost.rounds, rounds * 4 / 5, rounds);
    assert_in_range(cost.bytes, (uint64_t)(megabytes * 0.8e6), (uint64_t)(megabytes * 1e6));
}

static trf_tensor *row_of(int64_t length) {
    return trf_input(trf_graph_new(), "x", TRF_SHAPE(1, length), TRF_PARTY(0));
}

static trf_tensor *values_and_indices(trf_tensor *x, int64_t k) {
    trf_tensor *indices;
    trf_output(trf_top_k(x, k, -1, true, &indices), "values", TRF_PARTY(0));
    return indices;
}

/* The figures of docs/protocol.md. Nothing is run. */
static void rounds_and_bytes_are_as_stated(void **state) {
    (void)state;
    trf_tensor *query = row_of(384), *best;
    trf_tensor *vectors = trf_weight(trf_tensor_graph(query), "vectors", TRF_SHAPE(384, 100000),
                                     TRF_PARTY(1), TRF_F32, NULL);
    trf_top_k(trf_matmul(query, vectors), 5, -1, true, &best);
    check_cost(best, 54, 12.9);
    check_cost(values_and_indices(row_of(50000), 1), 24, 5.5);
    check_cost(values_and_indices(row_of(50000), 50), 62, 12.2);
    check_cost(values_and_indices(row_of(50000), 1000), 104, 657);
    check_cost(values_and_indices(row_of(128), 128), 9, 0.7);
    check_cost(trf_sample(row_of(50000), 0.7, 0), 34, 15.3);
    check_cost(trf_sample(row_of(50000), 0.7, 50), 72, 12.5);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_earliest_of_the_largest_are_chosen),
                                       cmocka_unit_test(rounds_and_bytes_are_as_stated)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
