/* Raw cells: gaps, keys and categories, from one owner or several. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "mpc_ops/cells.h"
#include "support/parties.h"
#include "support/testing.h"

static const test_mode MODES[] = {TEST_PLAIN, TEST_SECURE};

static void keys_compare_as_floats_do(void **state) {
    (void)state;
    enum { COUNT = 12, ROWS = 4 * COUNT };
    const float limits[COUNT] = {-FLT_MAX, -1e30F, -1,   -1e-30F,    -0.0F, 0,
                                 1e-45F,   1e-30F, 0.1F, 16777218.F, 1e30F, FLT_MAX};
    double x[ROWS], less[ROWS * COUNT], same[ROWS * COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[4 * i] = limits[i];
        x[4 * i + 1] = nextafterf(limits[i], INFINITY);
        x[4 * i + 2] = nextafter(x[4 * i], INFINITY);
        x[4 * i + 3] = nextafter(x[4 * i], -INFINITY);
    }
    for (int rounded = 0; rounded < 2; rounded++) {
        trf_graph *graph = trf_graph_new();
        trf_tensor *input = trf_input(graph, "x", TRF_SHAPE(ROWS, 1), TRF_PARTY(1));
        trf_tensor *keys = rounded ? trf_rounded_float_key(input) : trf_float_key(input);
        trf_tensor *thresholds =
            trf_float_key(trf_weight(graph, "t", TRF_SHAPE(COUNT), TRF_PARTY(0), TRF_F32, limits));
        trf_output(trf_less(keys, thresholds), "less", TRF_PARTY(1));
        trf_output(trf_equal(keys, thresholds), "same", TRF_PARTY(1));
        test_job job = {graph, (test_array[]){{"x", x}, {0}},
                        .outputs = (test_array[]){{"less", less}, {"same", same}, {0}}};
        for (const int *precision = (int[]){12, 18, 20, 0}; *precision; precision++) {
            job.options = TRF_OPTIONS(.precision = *precision);
            test_run(TEST_SECURE, &job);
            for (int i = 0; i < ROWS * COUNT; i++) {
                double value = rounded ? (float)x[i / COUNT] : x[i / COUNT];
                assert_int_equal(less[i], value < limits[i % COUNT]);
                assert_int_equal(same[i], value == limits[i % COUNT]);
            }
        }
        job.options = TRF_OPTIONS(.precision = 11);
        assert_int_equal(test_try(TEST_PLAIN, &job), TRF_ERROR_INPUT);
        assert_non_null(strstr(job.error.message, "--precision from 12 to 20"));
        trf_graph_free(graph);
    }
}

/* Two owners have a row each, of a column that is filled, one that is compared by its key, a
 * category, and one that is computed with. */
static trf_graph *table_graph(void) {
    static const trf_category kinds[] = {{7, 0}, {0, 1}};
    trf_graph *graph = trf_graph_new();
    trf_tensor *parts[] = {trf_input(graph, "a", TRF_SHAPE(2, 4), TRF_PARTY(0)),
                           trf_input(graph, "b", TRF_SHAPE(2, 4), TRF_PARTY(2))};
    trf_tensor *x = trf_join_rows(parts, 2), *columns[4];
    for (int i = 0; i < 4; i++)
        columns[i] = trf_slice(x, 1, i, i + 1, 1);
    trf_tensor *results[] = {
        trf_where(trf_missing(columns[0]), trf_number(graph, 9), trf_present(columns[0])),
        trf_greater(trf_float_key(columns[1]), trf_float_key(trf_number(graph, 1e20))),
        trf_reshape(trf_category_bits(columns[2], kinds, 2, TRF_UNSEEN_WARNED), TRF_SHAPE(2, 2)),
        trf_scale(columns[3], 2)};
    trf_output(trf_concat(results, 4, 1), "y", TRF_PARTY(1));
    return graph;
}

static void each_cell_is_held_to_what_reads_it(void **state) {
    (void)state;
    const double right[] = {9, 1, 1, 0, 3, -2, 0, 0, 1, 8};
    double a[8] = {NAN, 1e25, 7, 1.5}, b[8] = {0, 0, 0, 0, -2, NAN, 0, 4}, y[10];
    test_job job = {table_graph(), (test_array[]){{"a", a}, {"b", b}, {0}},
                    .outputs = (test_array[]){{"y", y}, {0}}};
    for (size_t mode = 0; mode < 2; mode++) {
        test_run(MODES[mode], &job);
        test_close("y", y, right, 10);
    }
    const struct {
        int column;
        double value;
    } faults[] = {{0, 1e25}, {2, NAN}, {3, NAN}, {3, 1e25}};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        double before = a[faults[i].column];
        a[faults[i].column] = faults[i].value;
        assert_int_equal(test_try(TEST_PLAIN, &job), TRF_ERROR_RANGE);
        a[faults[i].column] = before;
    }
    trf_graph_free(job.graph);
}

static void computed_values_have_categories_but_no_keys(void **state) {
    (void)state;
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_neg(trf_input(graph, "x", TRF_SHAPE(3), TRF_PARTY(1)));
    assert_null(trf_float_key(x));
    assert_null(trf_missing(x));
    const trf_category list[] = {{-1, 5}, {NAN, 6}, {2, 7}, {-1, 8}};
    trf_output(trf_look_up(x, list, 4, -3, TRF_UNSEEN_WARNED), "y", TRF_PARTY(1));
    double y[3];
    test_run(TEST_SECURE, &(test_job){graph, (test_array[]){{"x", (double[]){1, -2, 0}}, {0}},
                                      .outputs = (test_array[]){{"y", y}, {0}}});
    test_close("y", y, (double[]){8, 7, -3}, 3);
    assert_null(trf_look_up(x, list, 4, -3, TRF_UNSEEN_REFUSED));
    trf_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_compare_as_floats_do),
        cmocka_unit_test(each_cell_is_held_to_what_reads_it),
        cmocka_unit_test(computed_values_have_categories_but_no_keys)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
