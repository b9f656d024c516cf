/* Founding case 3: softmax_with_cross_entropy. The largest sizes are in the slow test. */
#include <math.h>

#include "founding/entropy_case.h"
#include "support/parties.h"
#include "support/testing.h"

static void stable_mode_is_right_on_every_span(void **state) {
    (void)state;
    for (int i = 0; i < 2 * ENTROPY_SPANS; i++)
        check_entropy(&(entropy_case){100, 101 + i, entropy_spans[i / 2], .soft = i % 2,
                                      .dtype = i / 2 % 2 ? TRF_F64 : TRF_F32});
}

static void unshifted_mode_is_right_in_its_range(void **state) {
    (void)state;
    const double spans[2][2] = {{-30, 16 - log(100)}, {-14, log(100) - 4}};
    for (int i = 0; i < 4; i++)
        check_entropy(&(entropy_case){100, 100, spans[i / 2], .soft = i % 2,
                                      .dtype = i % 3 ? TRF_F64 : TRF_F32,
                                      .mode = TRF_SOFTMAX_UNSHIFTED});
}

static void unshifted_mode_is_repeatable_beyond_it(void **state) {
    (void)state;
    for (int i = 0; i < ENTROPY_SPANS; i++)
        check_entropy(&(entropy_case){100, 100, entropy_spans[i], i % 2, i % 3 ? TRF_F64 : TRF_F32,
                                      TRF_SOFTMAX_UNSHIFTED, .out_of_range = true});
}

static void a_flat_row_sums_to_one(void **state) {
    (void)state;
    enum { CLASSES = 2000 };
    static double logits[CLASSES], softmax[CLASSES];
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(1, CLASSES), TRF_PARTY(0)), *p;
    trf_tensor *label = trf_input_kind(g, "label", TRF_SHAPE(1, 1), TRF_PARTY(1), TRF_INTEGER);
    trf_output(trf_softmax_with_cross_entropy(x, label, 1, TRF_SOFTMAX_STABLE, &p), "loss",
               TRF_PARTY(0));
    trf_output(p, "softmax", TRF_PARTY(0));
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        double loss, sum = 0;
        test_run(mode, &(test_job){g, (test_array[]){{"x", logits}, {"label", &(double){7}}, {0}},
                                   .outputs =
                                       (test_array[]){{"loss", &loss}, {"softmax", softmax}, {0}}});
        for (int i = 0; i < CLASSES; i++)
            sum += softmax[i];
        test_close("the sum", &sum, &(double){1}, 1);
        test_close("the loss", &loss, &(double){log(CLASSES)}, 1);
    }
    trf_graph_free(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(stable_mode_is_right_on_every_span),
                                       cmocka_unit_test(unshifted_mode_is_right_in_its_range),
                                       cmocka_unit_test(unshifted_mode_is_repeatable_beyond_it),
                                       cmocka_unit_test(a_flat_row_sums_to_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
