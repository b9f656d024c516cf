/* Positions and counts beyond the range of integers, which at precision 24 is 2^12. */
#include <math.h>
#include <string.h>

#include "support/parties.h"
#include "support/testing.h"

enum { CLASSES = 10000, ROWS = 2 };

static double scores[ROWS * CLASSES];

/* Each row is 0.25, except for 0.5 at its winner. */
static trf_tensor *scores_with(int first_winner, int second_winner) {
    for (int i = 0; i < ROWS * CLASSES; i++)
        scores[i] = i == first_winner || i == CLASSES + second_winner ? 0.5 : 0.25;
    return trf_input(trf_graph_new(), "x", TRF_SHAPE(ROWS, CLASSES), TRF_PARTY(1));
}

/* Runs y's graph in both modes, and frees it. With `expected` NULL, it must overflow. */
static void expect(trf_tensor *y, const double *expected) {
    double got[ROWS];
    trf_output(y, "y", TRF_PARTY(0));
    test_job job = {trf_tensor_graph(y), (test_array[]){{"x", scores}, {0}},
                    (test_array[]){{"y", got}, {0}},
                    .options = TRF_OPTIONS(.threads = 1, .precision = 24, .seed = 1)};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        job.error = (trf_error){0};
        if (expected) {
            test_run(mode, &job);
            test_within("y", got, expected, ROWS, 1e-5, 0);
        } else {
            assert_int_equal(test_try(mode, &job), TRF_ERROR_RANGE);
        }
    }
    trf_graph_free(job.graph);
}

static trf_tensor *winners(int first, int second) {
    return trf_argmax(scores_with(first, second), -1, false);
}

static void an_argmax_is_a_result_at_any_length(void **state) {
    (void)state;
    expect(winners(9999, 7), (double[]){9999, 7});
    expect(trf_slice(trf_reshape(winners(4097, 8192), TRF_SHAPE(ROWS, 1)), 0, -1, -3, -1),
           (double[]){8192, 4097});
}

static void so_are_the_indices_of_a_top_k_and_a_draw(void **state) {
    (void)state;
    trf_tensor *indices;
    trf_top_k(scores_with(9999, 7), 2, -1, true, &indices);
    expect(trf_slice(indices, 1, 0, 1, 1), (double[]){9999, 7});
    expect(trf_sample(scores_with(4097, 9999), 1e-3, 3), (double[]){4097, 9999});
}

static void so_is_a_count(void **state) {
    (void)state;
    trf_tensor *x = scores_with(0, 1);
    trf_tensor *low = trf_less(x, trf_number(trf_tensor_graph(x), 0.4));
    expect(trf_sum(low, TRF_AXIS(1), false), (double[]){CLASSES - 1, CLASSES - 1});
}

static void they_can_be_compared_and_used_as_indices(void **state) {
    (void)state;
    trf_tensor *y = winners(9999, 5000);
    expect(trf_equal(y, trf_integer(trf_tensor_graph(y), 9999)), (double[]){1, 0});

    static double table[CLASSES];
    for (int i = 0; i < CLASSES; i++)
        table[i] = i / 16.0;
    y = winners(9999, 5000);
    trf_tensor *rows = trf_constant(trf_tensor_graph(y), TRF_SHAPE(CLASSES), TRF_F64, table);
    expect(trf_gather(rows, y, 0), (double[]){table[9999], table[5000]});

    trf_tensor *x = scores_with(9999, 5000);
    trf_tensor *accuracy = trf_accuracy(x, trf_slice(x, 0, -1, -3, -1));
    expect(trf_broadcast_to(accuracy, TRF_SHAPE(ROWS)), (double[]){0, 0});
}

static void arithmetic_holds_them_to_the_range(void **state) {
    (void)state;
    expect(trf_scale(winners(4000, 8), 0.5), (double[]){2000, 4});
    expect(trf_scale(winners(9999, 8), 0.5), NULL);
    expect(trf_cast(winners(9999, 8), TRF_REAL), NULL);
    trf_tensor *y = winners(9999, 8);
    expect(trf_mul(y, y), NULL);
}

/* Their sums pass the range on the way. */
static void other_results_of_long_rows_are_right(void **state) {
    (void)state;
    double mean = 0.25 + 0.25 / CLASSES, top = 1 / (1 + (CLASSES - 1) * exp(-0.25));
    expect(trf_mean(trf_scale(scores_with(0, 1), 8), TRF_AXIS(1), false),
           (double[]){8 * mean, 8 * mean});
    expect(trf_max(trf_softmax(scores_with(0, 1), -1), TRF_AXIS(1), false), (double[]){top, top});
    expect(trf_max(trf_log_softmax(scores_with(0, 1), -1), TRF_AXIS(1), false),
           (double[]){log(top), log(top)});
    double first = 4 / sqrt(4 + 12.0 / CLASSES);
    expect(
        trf_max(trf_rms_normalize(trf_scale(scores_with(0, 1), 8), -1, 1e-6), TRF_AXIS(1), false),
        (double[]){first, first});
}

static void a_constant_beyond_the_range_is_refused_when_compiling(void **state) {
    (void)state;
    trf_tensor *y = winners(0, 0);
    trf_graph *graph = trf_tensor_graph(y);
    trf_output(trf_sub(trf_integer(graph, CLASSES - 1), y), "y", TRF_PARTY(0));
    trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1, .precision = 24), NULL);
    assert_null(trf_compile(party, graph));
    assert_non_null(strstr(trf_party_error(party)->message, "the limit is 2^12"));
    trf_party_free(party);
    trf_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_argmax_is_a_result_at_any_length),
        cmocka_unit_test(so_are_the_indices_of_a_top_k_and_a_draw),
        cmocka_unit_test(so_is_a_count),
        cmocka_unit_test(they_can_be_compared_and_used_as_indices),
        cmocka_unit_test(arithmetic_holds_them_to_the_range),
        cmocka_unit_test(other_results_of_long_rows_are_right),
        cmocka_unit_test(a_constant_beyond_the_range_is_refused_when_compiling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
