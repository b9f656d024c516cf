/* What each op sends, summed over the parties. test_run holds `cost` to the channels' counters. */
#include <math.h>
#include <stdlib.h>

#include "support/parties.h"
#include "support/testing.h"

enum { ROWS = 128, COUNT = ROWS * ROWS };

typedef trf_tensor *builder(trf_tensor *x, trf_tensor *y);

typedef struct traffic {
    double bytes; /* an element of the result */
    int rounds;
} traffic;

/* From stored shares to fresh shares, so that no input and no reveal is counted. If `guarded`, the
 * guard's bit is handed out too; else nothing needs the guard's work. */
static traffic measure(builder *build, bool guarded) {
    trf_graph *g = trf_graph_new();
    const trf_parameter_options *stored =
        TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .init = TRF_INIT_UNIFORM, .value = 4,
                              .fraction_bits = TRF_DEFAULT_PRECISION);
    trf_tensor *x = trf_parameter(g, "x", TRF_SHAPE(ROWS, ROWS), stored);
    trf_tensor *y = trf_parameter(g, "y", TRF_SHAPE(ROWS, ROWS), stored);
    trf_output_shared(build(x, y), "result");
    if (guarded)
        trf_output_shared(trf_overflowed(g), "overflowed");
    test_job job = {.graph = g};
    test_run(TEST_SECURE, &job);
    trf_graph_free(g);
    return (traffic){(double)job.bytes_sent / COUNT, (int)job.rounds};
}

static void pin_traffic(traffic t, double bytes, int rounds) {
    if (fabs(t.bytes - bytes) > 0.01 || t.rounds != rounds)
        fail_msg("%.2f bytes an element in %d rounds", t.bytes, t.rounds);
}

static void pin(builder *build, double bytes, int rounds) {
    pin_traffic(measure(build, false), bytes, rounds);
}

static trf_tensor *relu(trf_tensor *x, trf_tensor *y) {
    return trf_relu(trf_add(x, y));
}

/* As a much longer array would take it. */
static trf_tensor *long_relu(trf_tensor *x, trf_tensor *y) {
    return relu(test_at_round_price(x, 0), y);
}

static trf_tensor *layer_norm(trf_tensor *x, trf_tensor *y) {
    return trf_standardize(trf_add(x, y), 1, 1e-5);
}

static trf_tensor *row_maxima(trf_tensor *x, trf_tensor *y) {
    return trf_max(trf_add(x, y), TRF_AXIS(1), true);
}

static trf_tensor *eight_products(trf_tensor *x, trf_tensor *y) {
    for (int i = 0; i < 8; i++)
        x = trf_mul(x, y);
    return x;
}

static trf_tensor *eight_long_products(trf_tensor *x, trf_tensor *y) {
    return eight_products(test_at_round_price(x, 0), y);
}

static trf_tensor *two_relus(trf_tensor *x, trf_tensor *y) {
    return trf_add(relu(x, y), trf_relu(trf_sub(x, y)));
}

static trf_tensor *relu_of_relu(trf_tensor *x, trf_tensor *y) {
    return trf_relu(trf_sub(relu(x, y), y));
}

static trf_tensor *softmax(trf_tensor *x, trf_tensor *y) {
    return trf_softmax(trf_add(x, y), -1);
}

static trf_tensor *sum_of_products(trf_tensor *x, trf_tensor *y) {
    return trf_add(trf_add(trf_matmul(x, y), trf_mul(x, y)), y);
}

static trf_tensor *scaled_product(trf_tensor *x, trf_tensor *y) {
    return trf_scale(trf_matmul(x, y), 0.125);
}

static trf_tensor *relu_of_product(trf_tensor *x, trf_tensor *y) {
    return trf_relu(trf_matmul(x, y));
}

static void products_take_their_bytes(void **state) {
    (void)state;
    pin(trf_mul, 31.12, 2);
    pin(trf_matmul, 31.12, 2);
}

static void sums_of_products_are_truncated_once(void **state) {
    (void)state;
    pin(sum_of_products, 31.12, 2);
    pin(scaled_product, 32.25, 2);
}

static void relu_takes_its_bytes(void **state) {
    (void)state;
    pin(relu, 63.12, 5); /* the first deal, which a larger plan sends ahead, and four more */
    pin(long_relu, 57.88, 7);
}

static void independent_relus_share_their_rounds(void **state) {
    (void)state;
    assert_int_equal(measure(two_relus, false).rounds, measure(relu, false).rounds);
    assert_int_equal(measure(relu_of_relu, false).rounds, measure(relu, false).rounds + 4);
}

static void a_comparison_starts_before_its_truncation_ends(void **state) {
    (void)state;
    pin(relu_of_product, 94.25, 5);
}

static void softmax_takes_its_bytes(void **state) {
    (void)state;
    pin(softmax, 292.24, 21);
}

static void row_ops_take_few_rounds(void **state) {
    (void)state;
    pin(layer_norm, 97.06, 8);
    pin(row_maxima, 91.88, 16);
}

static void a_product_of_short_arrays_takes_one_round(void **state) {
    (void)state;
    pin(eight_products, 230.62, 9);
    pin(eight_long_products, 249.00, 16);
}

static void the_guard_adds_few_bytes(void **state) {
    (void)state;
    pin_traffic(measure(trf_matmul, true), 41.48, 8);
    pin_traffic(measure(trf_mul, true), 56.12, 7);
    pin_traffic(measure(relu_of_product, true), 104.61, 8);
}

/* An input, a product, any `op` and a product that makes one column, with the guard. The formats
 * are like those that BERT-base gets. */
static traffic measure_narrow(trf_tensor *(*op)(trf_tensor *), int frac, int range) {
    static const double zeros[COUNT];
    trf_graph *g = trf_graph_new();
    trf_tensor *w = trf_weight(g, "w", TRF_SHAPE(ROWS, ROWS), TRF_PARTY(0), TRF_F64, zeros);
    trf_tensor *x = test_in_format(trf_input(g, "x", TRF_SHAPE(ROWS, ROWS), TRF_PARTY(1)), 14, 6);
    x = test_in_format(trf_matmul(x, test_in_format(w, 18, 0)), 13, 7);
    x = op ? test_in_format(op(x), frac, range) : x;
    x = test_in_format(trf_matmul(x, trf_slice(w, 1, 0, 1, 1)), 13, 7);
    trf_output(x, "y", TRF_PARTY(1));
    test_job job = {g, (test_array[]){{"x", (double *)zeros}, {0}}, .runs = 1};
    test_run(TEST_SECURE, &job);
    trf_graph_free(g);
    return (traffic){(double)job.bytes_sent / COUNT, (int)job.rounds};
}

static trf_tensor *softmax_of_rows(trf_tensor *x) {
    return trf_softmax(x, -1);
}

static void narrow_formats_take_their_bytes(void **state) {
    (void)state;
    pin_traffic(measure_narrow(NULL, 0, 0), 30.74, 8);
    pin_traffic(measure_narrow(trf_relu, 13, 6), 68.86, 11);
    pin_traffic(measure_narrow(trf_gelu, 15, 5), 165.61, 11);
    pin_traffic(measure_narrow(trf_silu, 15, 5), 180.61, 11);
    pin_traffic(measure_narrow(softmax_of_rows, 18, 2), 169.91, 23);
}

static void the_dealer_loads_both_links_alike_and_receives_nothing(void **state) {
    (void)state;
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_random(g, TRF_SHAPE(ROWS, ROWS), 16);
    trf_output_shared(trf_softmax(trf_relu(trf_matmul(x, x)), 1), "y");
    test_job job = {.graph = g};
    test_run(TEST_SECURE, &job);
    trf_graph_free(g);
    assert_int_equal(job.cost.link_bytes[0][2] + job.cost.link_bytes[1][2], 0);
    uint64_t dealt = job.cost.link_bytes[2][0] + job.cost.link_bytes[2][1];
    assert_in_range(100 * job.cost.link_bytes[2][0] / dealt, 42, 58);
}

static void a_secret_index_costs_under_a_kilobyte(void **state) {
    (void)state;
    enum { VOCABULARY = 50000, WIDTH = 16 };
    float *table = calloc((size_t)VOCABULARY * WIDTH, sizeof *table);
    for (int i = 0; i < VOCABULARY * WIDTH; i++)
        table[i] = (float)i / 64;
    trf_graph *g = trf_graph_new();
    trf_tensor *rows =
        trf_weight(g, "table", TRF_SHAPE(VOCABULARY, WIDTH), TRF_PARTY(0), TRF_F32, table);
    trf_tensor *id = trf_input_kind(g, "id", TRF_SHAPE(1), TRF_PARTY(1), TRF_INTEGER);
    trf_output(trf_gather(rows, id, 0), "row", TRF_PARTY(1));
    double row[WIDTH];
    test_job job = {.graph = g,
                    .inputs = (test_array[]){{"id", (double[]){43210}}, {0}},
                    .outputs = (test_array[]){{"row", row}, {0}}};
    test_run(TEST_SECURE, &job);
    for (int i = 0; i < WIDTH; i++)
        assert_true(row[i] == table[43210 * WIDTH + i]);
    assert_int_equal(job.bytes_sent, 740);
    trf_graph_free(g);
    free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_take_their_bytes),
        cmocka_unit_test(sums_of_products_are_truncated_once),
        cmocka_unit_test(relu_takes_its_bytes),
        cmocka_unit_test(independent_relus_share_their_rounds),
        cmocka_unit_test(a_comparison_starts_before_its_truncation_ends),
        cmocka_unit_test(softmax_takes_its_bytes),
        cmocka_unit_test(row_ops_take_few_rounds),
        cmocka_unit_test(a_product_of_short_arrays_takes_one_round),
        cmocka_unit_test(the_guard_adds_few_bytes),
        cmocka_unit_test(narrow_formats_take_their_bytes),
        cmocka_unit_test(the_dealer_loads_both_links_alike_and_receives_nothing),
        cmocka_unit_test(a_secret_index_costs_under_a_kilobyte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
