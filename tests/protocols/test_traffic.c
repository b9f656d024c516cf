/* What each op sends, summed over the parties. test_run holds `cost` to the channels' counters. */
#include <stdlib.h>

#include "support/parties.h"
#include "support/testing.h"

enum { ROWS = 128, COUNT = ROWS * ROWS };

typedef trf_tensor *builder(trf_tensor *x, trf_tensor *y);

typedef struct traffic {
    double bytes; /* an element of the result */
    int rounds;
} traffic;

/* From stored shares to fresh shares, so that no input and no reveal is counted. */
static traffic measure(builder *build) {
    trf_graph *g = trf_graph_new();
    const trf_parameter_options *stored =
        TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .init = TRF_INIT_UNIFORM, .value = 4,
                              .fraction_bits = TRF_DEFAULT_PRECISION);
    trf_tensor *x = trf_parameter(g, "x", TRF_SHAPE(ROWS, ROWS), stored);
    trf_tensor *y = trf_parameter(g, "y", TRF_SHAPE(ROWS, ROWS), stored);
    trf_output_shared(build(x, y), "result");
    test_job job = {.graph = g};
    test_run(TEST_SECURE, &job);
    trf_graph_free(g);
    return (traffic){(double)job.bytes_sent / COUNT, (int)job.rounds};
}

static void pin(builder *build, double least_bytes, double most_bytes, int rounds) {
    traffic t = measure(build);
    if (t.bytes < least_bytes || t.bytes > most_bytes || t.rounds != rounds)
        fail_msg("%.2f bytes an element in %d rounds", t.bytes, t.rounds);
}

static trf_tensor *relu(trf_tensor *x, trf_tensor *y) {
    return trf_relu(trf_add(x, y));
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

static void products_take_32_bytes(void **state) {
    (void)state;
    pin(trf_mul, 31, 32, 2);
    pin(trf_matmul, 31, 32, 2);
}

static void sums_of_products_are_truncated_once(void **state) {
    (void)state;
    pin(sum_of_products, 31, 32, 2);
    pin(scaled_product, 31, 33, 2);
}

static void relu_takes_70_bytes(void **state) {
    (void)state;
    pin(relu, 55, 70, 1 + 6); /* the first deal, which a larger plan sends ahead, and six more */
}

static void independent_relus_share_their_rounds(void **state) {
    (void)state;
    assert_int_equal(measure(two_relus).rounds, measure(relu).rounds);
    assert_int_equal(measure(relu_of_relu).rounds, measure(relu).rounds + 6);
}

static void a_comparison_starts_before_its_truncation_ends(void **state) {
    (void)state;
    pin(relu_of_product, 85, 90, 7);
}

static void softmax_takes_260_bytes(void **state) {
    (void)state;
    traffic t = measure(softmax);
    assert_in_range((uint64_t)t.bytes, 150, 259);
    assert_in_range(t.rounds, 1, 56);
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

static void a_secret_index_costs_kilobytes(void **state) {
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
    assert_in_range(job.bytes_sent, 1000, 2000);
    trf_graph_free(g);
    free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_take_32_bytes),
        cmocka_unit_test(sums_of_products_are_truncated_once),
        cmocka_unit_test(relu_takes_70_bytes),
        cmocka_unit_test(independent_relus_share_their_rounds),
        cmocka_unit_test(a_comparison_starts_before_its_truncation_ends),
        cmocka_unit_test(softmax_takes_260_bytes),
        cmocka_unit_test(the_dealer_loads_both_links_alike_and_receives_nothing),
        cmocka_unit_test(a_secret_index_costs_kilobytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
