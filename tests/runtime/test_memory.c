/* Each allocation of a small job fails in turn: importing a model, building on it, compiling,
 * setting up and running; and so does each of a plan that takes another's weights. The sanitizers'
 * build finds the leaks. */
#include <string.h>

#include "support/parties.h"
#include "support/scarcity.h"
#include "support/testing.h"
#include "trefoil/onnx.h"

enum { PIXELS = 784, CLASSES = 10 };

static trf_graph *graph_of(const trf_model *model) {
    trf_graph *g = trf_graph_new();
    trf_shape shape = trf_model_input(model, 0)->shape;
    shape.dims[0] = 1;
    trf_tensor *x = trf_input(g, "x", shape, TRF_PARTY(1)), *logits = NULL, *gradient;
    if (trf_model_build(model, g, &x, &logits, NULL))
        return g;
    trf_tensor *w = trf_parameter(g, "w", TRF_SHAPE(4, CLASSES),
                                  TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .value = 0.5));
    trf_tensor *id = trf_input_kind(g, "id", TRF_SHAPE(1), TRF_PARTY(2), TRF_INTEGER);
    trf_tensor *y = trf_mul(trf_gather(w, id, 0), logits);
    trf_gradients(y, NULL, &w, 1, &gradient);
    trf_assign(w, trf_sub(w, gradient));
    trf_output(y, "y", TRF_PARTY(1));
    return g;
}

static trf_status job(test_mode mode, double *y, trf_error *error) {
    static double x[PIXELS];
    trf_model *model = trf_model_load(SOURCE_DIR "/examples/fashion/model.onnx", true, error);
    if (!model)
        return error->status;
    test_job run = {.graph = graph_of(model),
                    .options = TRF_OPTIONS(.threads = 1),
                    .inputs = (test_array[]){{"x", x}, {"id", (double[]){2}}, {0}},
                    .outputs = (test_array[]){{"y", y}, {0}}};
    trf_status status = test_try(mode, &run);
    *error = run.error;
    trf_graph_free(run.graph);
    trf_model_free(model);
    return status;
}

static trf_status run_two_plans(trf_party *party, void *y) {
    static const double w[CLASSES] = {1, 2, 3};
    trf_plan *plans[2] = {0};
    trf_status status = TRF_OK;
    for (int i = 0; !status && i < 2; i++) {
        trf_graph *g = trf_graph_new();
        trf_graph_weights_of(g, "model");
        trf_tensor *x = trf_weight(g, "w", TRF_SHAPE(CLASSES), TRF_PARTY(0), TRF_F64, w);
        trf_output(x, "y", TRF_PARTY(0));
        plans[i] = trf_compile(party, g);
        status = plans[i] ? trf_run(plans[i]) : trf_party_error(party)->status;
        trf_graph_free(g);
    }
    if (!status && trf_party_is(party, TRF_PARTY(0)))
        status = trf_read(plans[1], "y", TRF_F64, y, CLASSES);
    trf_plan_free(plans[0]);
    trf_plan_free(plans[1]);
    return status;
}

static trf_status borrowing_job(test_mode mode, double *y, trf_error *error) {
    return test_parties(mode, TRF_OPTIONS(.threads = 1), run_two_plans, y, error);
}

static void fail_each_allocation(test_mode mode,
                                 trf_status (*do_job)(test_mode, double *, trf_error *)) {
    double expected[CLASSES], y[CLASSES];
    trf_error error = {0};
    assert_int_equal(do_job(mode, expected, &error), TRF_OK);
    for (long spared = 0;; spared++) {
        error = (trf_error){0};
        test_fail_allocation(spared);
        trf_status status = do_job(mode, y, &error);
        if (!test_allocation_failed()) {
            assert_int_equal(status, TRF_OK);
            test_close("y", y, expected, CLASSES);
            assert_true(spared > 100);
            return;
        }
        if (status != TRF_ERROR_MEMORY || !strstr(error.message, "memory"))
            fail_msg("allocation %ld: status %d, \"%s\"", spared, status, error.message);
    }
}

static void in_plaintext_mode(void **state) {
    (void)state;
    fail_each_allocation(TEST_PLAIN, job);
}

static void on_shares(void **state) {
    (void)state;
    fail_each_allocation(TEST_SECURE, job);
    fail_each_allocation(TEST_SECURE, borrowing_job);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(in_plaintext_mode),
                                       cmocka_unit_test(on_shares)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
