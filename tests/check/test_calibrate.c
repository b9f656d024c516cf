/* What a calibration finds in graphs whose sizes are known. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/node.h"
#include "support/parties.h"
#include "support/testing.h"

enum { ROWS = 16, COLUMNS = 4, HIDDEN = 8, BATCH = ROWS * COLUMNS, BATCHES = 3 };

/* The input x has ROWS rows. The sample is BATCHES batches, and one more is kept for later. */
typedef struct fixture {
    trf_graph *graph;
    trf_tensor *x;
    double data[BATCHES + 1][BATCH];
    uint64_t seed;
    trf_formats *formats;
    trf_calibration found;
    trf_error error;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    if (!f)
        return 1;
    f->graph = trf_graph_new();
    f->x = trf_input(f->graph, "x", TRF_SHAPE(ROWS, COLUMNS), TRF_PARTY(1));
    f->seed = 1;
    for (int batch = 0; batch <= BATCHES; batch++)
        for (int i = 0; i < BATCH; i++)
            f->data[batch][i] = test_uniform(&f->seed, -1, 1);
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    trf_formats_free(f->formats);
    trf_graph_free(f->graph);
    free(f);
    return 0;
}

static trf_status feed(trf_plan *plan, int64_t batch, void *user) {
    return trf_feed(plan, "x", TRF_F64, ((fixture *)user)->data[batch], BATCH);
}

static void try_calibrating(fixture *f, const trf_calibration_options *options) {
    trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1), NULL);
    trf_plan *plan = trf_compile(party, f->graph);
    trf_formats_free(f->formats);
    f->found = (trf_calibration){.size = sizeof f->found};
    f->formats = trf_calibrate(plan, BATCHES, feed, f, options, &f->found);
    f->error = *trf_party_error(party);
    trf_plan_free(plan);
    trf_party_free(party);
}

static void calibrate(fixture *f, const trf_calibration_options *options) {
    try_calibrating(f, options);
    if (!f->formats)
        fail_msg("%s", f->error.message);
}

static void assert_refused(fixture *f, const trf_calibration_options *options, trf_status status,
                           const char *words) {
    try_calibrating(f, options);
    assert_null(f->formats);
    assert_int_equal(f->error.status, status);
    if (!strstr(f->error.message, words))
        fail_msg("'%s' lacks '%s'", f->error.message, words);
}

static trf_tensor *weight(fixture *f, const char *name, trf_shape shape, const double *values) {
    return trf_weight(f->graph, name, shape, TRF_PARTY(0), TRF_F64, values);
}

static trf_tensor *dense(fixture *f, const char *name, trf_tensor *x, int64_t outputs) {
    double values[HIDDEN * HIDDEN];
    for (int i = 0; i < HIDDEN * HIDDEN; i++)
        values[i] = test_uniform(&f->seed, -1, 1);
    trf_graph_layer(f->graph, name);
    return trf_matmul(x, weight(f, name, TRF_SHAPE(x->shape.dims[1], outputs), values));
}

static trf_tensor *network(fixture *f, trf_tensor *x) {
    return dense(f, "second", trf_relu(dense(f, "first", x, HIDDEN)), COLUMNS);
}

/* Runs the batch that the calibration has not seen, with the graph's present formats. */
static trf_cost run_unseen(fixture *f, test_mode mode, double y[BATCH]) {
    test_job job = {f->graph, (test_array[]){{"x", f->data[BATCHES]}, {0}},
                    (test_array[]){{"y", y}, {0}}, .options = TRF_OPTIONS(.seed = 2)};
    test_run(mode, &job);
    return job.cost;
}

/* The results with the formats, on other data, must be within the tolerance of those without. */
static void assert_holds(fixture *f, double tolerance) {
    double right[BATCH], y[BATCH], largest = 0;
    trf_graph_use_formats(f->graph, NULL);
    assert_int_equal(run_unseen(f, TEST_SECURE, right).bytes, f->found.default_bytes);
    assert_int_equal(trf_graph_use_formats(f->graph, f->formats), f->found.entries);
    assert_int_equal(run_unseen(f, TEST_SECURE, y).bytes, f->found.bytes);
    for (int i = 0; i < BATCH; i++)
        largest = fmax(largest, fabs(right[i]));
    test_within("y", y, right, BATCH, tolerance * largest, 0);
    assert_true(f->found.error <= tolerance / 2);
}

static void ranges_and_steps_follow_from_all_batches(void **state) {
    fixture *f = *state;
    for (int batch = 0; batch < BATCHES; batch++)
        for (int i = 0; i < BATCH; i++)
            f->data[batch][i] = i % 2 ? 900 : -900;
    f->data[BATCHES - 1][5] = -2100;
    trf_tensor *w = weight(f, "w", TRF_SHAPE(COLUMNS), (double[]){0.01, 0.01, -0.01, 0.01});
    trf_tensor *doubled = trf_add(w, w), *y = trf_mul(f->x, doubled);
    trf_tensor *moved = trf_reshape(y, TRF_SHAPE(BATCH));
    trf_output(moved, "y", TRF_PARTY(2));
    calibrate(f, NULL);
    assert_false(f->x->calibrated.given);
    assert_int_equal(trf_graph_use_formats(f->graph, f->formats), 3);
    assert_true(f->found.entries == 3 && f->found.tensors == 3);
    assert_false(w->calibrated.given || moved->calibrated.given);
    assert_int_equal(f->x->calibrated.range, 14);
    assert_int_equal(doubled->calibrated.range, -5);
    assert_int_equal(y->calibrated.range, 8);
    assert_int_equal(f->x->calibrated.frac - y->calibrated.frac, -6);

    calibrate(f, TRF_CALIBRATION_OPTIONS(.headroom = 1));
    assert_int_equal(f->x->calibrated.range, 14);
    trf_graph_use_formats(f->graph, f->formats);
    assert_int_equal(f->x->calibrated.range, 12);
    assert_int_equal(doubled->calibrated.range, -5);
}

static void a_network_meets_the_tolerance_on_other_data(void **state) {
    fixture *f = *state;
    trf_output(network(f, f->x), "y", TRF_PARTY(1));
    calibrate(f, NULL);
    assert_int_equal(f->found.entries, 6);
    assert_holds(f, TRF_DEFAULT_CALIBRATION_TOLERANCE);
    trf_calibration usual = f->found;
    assert_true(usual.trials <= 3 + 2 /* for the weights */ &&
                usual.bytes < 0.75 * (double)usual.default_bytes);
    assert_true(usual.error > TRF_DEFAULT_CALIBRATION_TOLERANCE / 8);

    calibrate(f, TRF_CALIBRATION_OPTIONS(.tolerance = 32 * TRF_DEFAULT_CALIBRATION_TOLERANCE));
    assert_holds(f, 32 * TRF_DEFAULT_CALIBRATION_TOLERANCE);
    assert_in_range(usual.bits - f->found.bits, 4, 6);
    assert_true(f->found.bytes < usual.bytes);
}

/* No end of the model shows that the first product has a huge column, which the second undoes. */
static void uneven_columns_inside_a_model_are_found_too(void **state) {
    fixture *f = *state;
    double up[COLUMNS][COLUMNS] = {{0x1p20}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}};
    double down[COLUMNS][COLUMNS] = {{0}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}};
    trf_tensor *uneven = trf_matmul(dense(f, "before", f->x, COLUMNS),
                                    weight(f, "up", TRF_SHAPE(COLUMNS, COLUMNS), *up));
    trf_tensor *even = trf_matmul(uneven, weight(f, "down", TRF_SHAPE(COLUMNS, COLUMNS), *down));
    trf_output(dense(f, "after", even, COLUMNS), "y", TRF_PARTY(1));
    calibrate(f, NULL);
    assert_holds(f, TRF_DEFAULT_CALIBRATION_TOLERANCE);
    assert_true(f->x->calibrated.given && !uneven->calibrated.given);
}

static void masked_and_zero_tensors_get_no_entry(void **state) {
    fixture *f = *state;
    trf_tensor *keep =
        trf_constant(f->graph, TRF_SHAPE(COLUMNS), TRF_BOOL, (uint8_t[]){1, 1, 0, 1});
    trf_tensor *chances = trf_masked_softmax(f->x, keep, -1);
    trf_tensor *zero = trf_relu(trf_offset(f->x, -5));
    trf_output(trf_add(chances, zero), "y", TRF_PARTY(1));
    calibrate(f, NULL);
    assert_holds(f, TRF_DEFAULT_CALIBRATION_TOLERANCE);
    const trf_tensor *softmax = chances->expansion;
    assert_true(softmax->calibrated.given && f->x->calibrated.given);
    assert_false(softmax->inputs[0]->calibrated.given || zero->calibrated.given);
}

static void a_raw_table_keeps_the_default_format_until_it_is_scaled(void **state) {
    fixture *f = *state;
    const double sizes[COLUMNS] = {0.1, 1, 100, 3000};
    for (int batch = 0; batch <= BATCHES; batch++)
        for (int i = 0; i < BATCH; i++)
            f->data[batch][i] = (f->data[batch][i] + 2) * sizes[i % COLUMNS];
    trf_tensor *means = weight(f, "means", TRF_SHAPE(COLUMNS), (double[]){0.2, 2, 200, 6000});
    trf_tensor *scales = weight(f, "scales", TRF_SHAPE(COLUMNS), (double[]){10, 1, 1e-2, 3e-4});
    trf_tensor *centred = trf_sub(f->x, means), *y = network(f, trf_mul(centred, scales));
    trf_output(y, "y", TRF_PARTY(1));
    calibrate(f, TRF_CALIBRATION_OPTIONS(.tolerance = 0.02));
    assert_holds(f, 0.02);
    assert_false(f->x->calibrated.given || centred->calibrated.given);
    assert_false(means->calibrated.given || scales->calibrated.given);
    assert_true(y->calibrated.given);
}

static void an_output_with_a_tiny_column_keeps_the_default_format(void **state) {
    fixture *f = *state;
    trf_tensor *units = weight(f, "units", TRF_SHAPE(COLUMNS), (double[]){1, 1e4, 1, 0.1});
    trf_tensor *inner = network(f, f->x), *y = trf_mul(inner, units);
    trf_output(y, "y", TRF_PARTY(1));
    calibrate(f, NULL);
    assert_holds(f, TRF_DEFAULT_CALIBRATION_TOLERANCE);
    assert_false(y->calibrated.given || units->calibrated.given);
    assert_true(inner->calibrated.given);
}

static void classes_need_the_bits_that_their_scores_do(void **state) {
    fixture *f = *state;
    trf_output(trf_argmax(network(f, f->x), -1, false), "y", TRF_PARTY(1));
    calibrate(f, NULL);
    assert_true(f->found.error > 0 && f->found.error <= TRF_DEFAULT_CALIBRATION_TOLERANCE / 2);
    assert_int_equal(f->found.near_ties, 0);
    assert_refused(f, TRF_CALIBRATION_OPTIONS(.tolerance = 1e-12), TRF_ERROR_RANGE,
                   "second: matmul (node 5)' is off by");
    assert_non_null(strstr(f->error.message, "The default formats miss it too"));
    assert_false(f->x->calibrated.given);
}

static void bad_requests_are_refused(void **state) {
    fixture *f = *state;
    trf_output(trf_relu(f->x), "y", TRF_PARTY(1));
    assert_refused(f, TRF_CALIBRATION_OPTIONS(.tolerance = 1), TRF_ERROR_INPUT, "tolerance");
    assert_refused(f, TRF_CALIBRATION_OPTIONS(.headroom = 0.5), TRF_ERROR_INPUT, "headroom");
    f->data[1][6] = NAN;
    assert_refused(f, NULL, TRF_ERROR_RANGE, "batch 1: 'x': the value at [1,2] is NaN");
    trf_output(trf_random(f->graph, TRF_SHAPE(1), 8), "noise", TRF_PARTY(1));
    assert_refused(f, NULL, TRF_ERROR_INPUT, "in the clear");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ranges_and_steps_follow_from_all_batches),
        TEST(a_network_meets_the_tolerance_on_other_data),
        TEST(uneven_columns_inside_a_model_are_found_too),
        TEST(masked_and_zero_tensors_get_no_entry),
        TEST(a_raw_table_keeps_the_default_format_until_it_is_scaled),
        TEST(an_output_with_a_tiny_column_keeps_the_default_format),
        TEST(classes_need_the_bits_that_their_scores_do),
        TEST(bad_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
