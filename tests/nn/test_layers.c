/* What the table of ops cannot hold: randomness, state, owners' checks and costs. */
#include <math.h>
#include <string.h>

#include "support/parties.h"
#include "support/testing.h"

#define ARRAYS(...) ((test_array[]){__VA_ARGS__, {0}})
#define EACH_MODE for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++)

static void dropout_keeps_the_mean_and_its_gradient_shares_the_mask(void **state) {
    (void)state;
    enum { COUNT = 8000 };
    static double x[COUNT], y[2][COUNT], slope[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = 3;
    trf_graph *g = trf_graph_new();
    trf_tensor *input = trf_input(g, "x", TRF_SHAPE(COUNT), TRF_PUBLIC), *gradient;
    trf_tensor *dropped = trf_dropout(input, 0.25);
    assert_true(trf_tensor_is_secret(dropped));
    trf_gradients(dropped, NULL, &input, 1, &gradient);
    trf_output(dropped, "y", TRF_PARTY(0));
    trf_output(gradient, "slope", TRF_PARTY(0));
    EACH_MODE {
        for (int run = 0; run < 2; run++)
            test_run(mode, &(test_job){g, ARRAYS({"x", x}), ARRAYS({"y", y[run]}, {"slope", slope}),
                                       TRF_OPTIONS(.seed = 1), .runs = 1 + run});
        int zeros = 0, both = 0;
        for (int i = 0; i < COUNT; i++) {
            double kept = y[1][i] != 0;
            test_close("y", &y[1][i], &(double){4 * kept}, 1);
            test_close("slope", &slope[i], &(double){kept * 4 / 3}, 1);
            zeros += y[1][i] == 0;
            both += y[0][i] == 0 && y[1][i] == 0;
        }
        assert_in_range(zeros, COUNT / 4 - 160, COUNT / 4 + 160);
        assert_in_range(both, COUNT / 16 - 90, COUNT / 16 + 90);
    }
    trf_graph_free(g);
}

/* Each run's evaluation sees the statistics that the runs before it left. */
static void batch_norm_keeps_running_statistics(void **state) {
    (void)state;
    double x[] = {1, 100, 3, 300, 8, -100}, y[6], right[6];
    const double mean[] = {4, 100}, unbiased[] = {13, 40000}, learnt = 1 - 0.75 * 0.75;
    for (int i = 0; i < 6; i++)
        right[i] = (x[i] - learnt * mean[i % 2]) / sqrt(1 + learnt * (unbiased[i % 2] - 1));
    trf_graph *g = trf_graph_new();
    trf_tensor *input = trf_input(g, "x", TRF_SHAPE(3, 2), TRF_PARTY(1));
    trf_batch_norm(input, "norm", true, TRF_LAYER_OPTIONS(.momentum = 0.25));
    trf_output(trf_batch_norm(input, "norm", false, NULL), "y", TRF_PARTY(0));
    EACH_MODE {
        test_run(mode, &(test_job){g, ARRAYS({"x", x}), ARRAYS({"y", y}), .runs = 3});
        test_close("y", y, right, 6);
    }
    trf_graph_free(g);
}

static void mean_normalization_gives_statistics_and_survives_a_constant_column(void **state) {
    (void)state;
    double a[] = {1, 5, 2, 5}, b[] = {9, 5}, y[6], statistics[4];
    trf_graph *g = trf_graph_new();
    trf_tensor *parts[] = {trf_input(g, "a", TRF_SHAPE(2, 2), TRF_PARTY(0)),
                           trf_input(g, "b", TRF_SHAPE(1, 2), TRF_PARTY(2))};
    trf_tensor *both[2];
    trf_output(trf_mean_normalize(parts, 2, &both[0], &both[1]), "y", TRF_PARTY(1));
    trf_output(trf_concat(both, 2, 0), "statistics", TRF_PARTY(1));
    EACH_MODE {
        test_run(mode, &(test_job){g, ARRAYS({"a", a}, {"b", b}),
                                   .outputs = ARRAYS({"y", y}, {"statistics", statistics})});
        test_close("y", y, (double[]){-0.375, 0, -0.25, 0, 0.625, 0}, 6);
        test_close("statistics", statistics, (double[]){4, 5, 8, 0}, 4);
    }
    trf_graph_free(g);
}

static void metrics_without_positives_are_zero(void **state) {
    (void)state;
    double none[3] = {0}, y[1];
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input_kind(g, "x", TRF_SHAPE(3), TRF_PARTY(0), TRF_BIT);
    trf_tensor *not_x = trf_not(x);
    trf_output(trf_add(trf_add(trf_precision(x, not_x), trf_recall(not_x, x)), trf_f1_score(x, x)),
               "y", TRF_PARTY(1));
    EACH_MODE {
        test_run(mode, &(test_job){g, ARRAYS({"x", none}), .outputs = ARRAYS({"y", y})});
        test_close("y", y, none, 1);
    }
    trf_graph_free(g);
}

static void expect_bad_labels(trf_kind kind, double *labels, const char *words) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(2, 2), TRF_PARTY(0));
    trf_shape shape = TRF_SHAPE(2, kind == TRF_INTEGER ? 1 : 2);
    trf_output(trf_cross_entropy(x, trf_input_kind(g, "y", shape, TRF_PARTY(1), kind)), "loss",
               TRF_PARTY(0));
    EACH_MODE {
        test_job job = {g, .inputs = ARRAYS({"x", (double[4]){0}}, {"y", labels})};
        assert_int_equal(test_try(mode, &job), TRF_ERROR_RANGE);
        if (!strstr(job.error.message, words))
            fail_msg("'%s' does not say '%s'", job.error.message, words);
    }
    trf_graph_free(g);
}

static void owners_check_their_labels(void **state) {
    (void)state;
    expect_bad_labels(TRF_REAL, (double[]){0.5, 0.5, 0.5, 0.4}, "row 1 fails the check");
    expect_bad_labels(TRF_BIT, (double[]){0, 0, 0, 1}, "row 0 fails the check");
    expect_bad_labels(TRF_INTEGER, (double[]){0, 2}, "index number 1");
}

static trf_cost cost_of_gradient(bool by_hand) {
    enum { BATCH = 128, CLASSES = 10 };
    static double x[BATCH * CLASSES], y[BATCH * CLASSES];
    for (int i = 0; i < BATCH * CLASSES; i += CLASSES)
        y[i] = 1;
    trf_graph *g = trf_graph_new();
    trf_tensor *logits = trf_input(g, "x", TRF_SHAPE(BATCH, CLASSES), TRF_PARTY(0));
    trf_tensor *labels = trf_input(g, "y", TRF_SHAPE(BATCH, CLASSES), TRF_PARTY(1));
    trf_tensor *gradient = trf_sub(trf_softmax(logits, 1), labels);
    if (!by_hand)
        trf_gradients(trf_cross_entropy(logits, labels), NULL, &logits, 1, &gradient);
    trf_output_shared(gradient, "gradient");
    test_job job = {g, .inputs = ARRAYS({"x", x}, {"y", y})};
    test_run(TEST_SECURE, &job);
    trf_graph_free(g);
    return job.cost;
}

static void the_gradient_of_cross_entropy_costs_only_a_softmax(void **state) {
    (void)state;
    trf_cost derived = cost_of_gradient(false), by_hand = cost_of_gradient(true);
    assert_in_range(derived.bytes, 1, by_hand.bytes);
    assert_in_range(derived.rounds, 1, by_hand.rounds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dropout_keeps_the_mean_and_its_gradient_shares_the_mask),
        cmocka_unit_test(batch_norm_keeps_running_statistics),
        cmocka_unit_test(mean_normalization_gives_statistics_and_survives_a_constant_column),
        cmocka_unit_test(metrics_without_positives_are_zero),
        cmocka_unit_test(owners_check_their_labels),
        cmocka_unit_test(the_gradient_of_cross_entropy_costs_only_a_softmax)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
