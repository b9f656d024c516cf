/* Founding case 1: secret one-hot rows choose from a secret table, forward and backward. */
#include <math.h>
#include <string.h>

#include "support/parties.h"
#include "support/testing.h"

enum { ROWS = 17, WIDTH = 31, IDS = 4, CELLS = ROWS * WIDTH, RESULTS = IDS * WIDTH };

static const int ids[IDS] = {3, 16, 3, 0};
static double table[CELLS], one_hot[IDS * ROWS];

static int draw(void **unused) {
    (void)unused;
    uint64_t state = 1;
    for (int i = 0; i < CELLS; i++)
        table[i] = test_uniform(&state, 0, 1);
    for (int i = 0; i < IDS; i++)
        one_hot[i * ROWS + ids[i]] = 1;
    return 0;
}

/* The chosen rows, and their mean. */
static double choose(int padding, double *rows) {
    double sum = 0;
    for (int i = 0; i < RESULTS; i++)
        sum += rows[i] = ids[i / WIDTH] == padding ? 0 : table[ids[i / WIDTH] * WIDTH + i % WIDTH];
    return sum / RESULTS;
}

static void check(trf_shape shape, int64_t padding_idx, int padding) {
    double rows[RESULTS], counted[CELLS] = {0}, differences[CELLS], y[RESULTS], gradient[CELLS];
    for (int i = 0; i < CELLS; i++) {
        double kept = table[i];
        table[i] = kept + 0.01;
        differences[i] = choose(padding, rows) / 0.02;
        table[i] = kept - 0.01;
        differences[i] -= choose(padding, rows) / 0.02;
        table[i] = kept;
        for (int k = 0; k < IDS; k++)
            counted[i] += (ids[k] == i / WIDTH && ids[k] != padding) / 124.0;
    }
    choose(padding, rows);

    trf_graph *g = trf_graph_new();
    trf_tensor *x[] = {trf_input(g, "table", TRF_SHAPE(ROWS, WIDTH), TRF_PARTY(0)),
                       trf_input(g, "ids", shape, TRF_PARTY(1))};
    trf_tensor *chosen = trf_lookup_table_v2(x[0], x[1], padding_idx), *gradients[2];
    shape.dims[shape.rank - 1] = WIDTH;
    assert_true(trf_shape_equal(trf_tensor_shape(chosen), shape));
    trf_gradients(trf_mean(chosen, TRF_ALL_AXES, false), NULL, x, 2, gradients);
    assert_null(gradients[1]);
    trf_output(chosen, "y", TRF_PARTY(2));
    trf_output(gradients[0], "gradient", TRF_PARTY(0));
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode,
                 &(test_job){g, (test_array[]){{"table", table}, {"ids", one_hot}, {0}},
                             .outputs = (test_array[]){{"y", y}, {"gradient", gradient}, {0}}});
        test_close("rows", y, rows, RESULTS);
        test_within("gradient", gradient, counted, CELLS, 0, 0.01);
        test_within("gradient", gradient, differences, CELLS, 1e-12, 0.01);
    }
    trf_graph_free(g);
}

static void rows_and_gradient(void **state) {
    (void)state;
    check(TRF_SHAPE(IDS, ROWS), TRF_NO_PADDING, -1);
}

static void ids_of_any_rank(void **state) {
    (void)state;
    check(TRF_SHAPE(2, 2, ROWS), TRF_NO_PADDING, -1);
    check(TRF_SHAPE(2, 1, 2, 1, ROWS), TRF_NO_PADDING, -1);
}

static void padding_reads_as_zeros(void **state) {
    (void)state;
    check(TRF_SHAPE(IDS, ROWS), 3, 3);
    check(TRF_SHAPE(IDS, ROWS), -1, 16);
}

/* Plaintext mode has one slot, which holds the sum of the three. */
static trf_status feed_thirds(trf_party *party, trf_plan *plan, const char *name, const double *x,
                              size_t count) {
    bool plain = trf_party_is(party, TRF_PARTY(0)) && trf_party_is(party, TRF_PARTY(1));
    uint64_t first[CELLS], second[CELLS];
    for (size_t i = 0; i < count; i++) {
        uint64_t third = (uint64_t)trunc(x[i] * 65536 / 3);
        first[i] = plain ? 3 * third : third;
        second[i] = plain ? 0 : third;
    }
    return trf_feed_shares(plan, name, first, second, count);
}

static trf_status look_up_thirds(trf_party *party, void *y) {
    trf_graph *g = trf_graph_new();
    trf_tensor *t = trf_input_shared(g, "table", TRF_SHAPE(ROWS, WIDTH), TRF_REAL, 16, false);
    trf_tensor *rows = trf_input_shared(g, "ids", TRF_SHAPE(IDS, ROWS), TRF_REAL, 16, false);
    trf_output(trf_lookup_table_v2(t, rows, TRF_NO_PADDING), "y", TRF_PARTY(0));
    trf_plan *plan = trf_compile(party, g);
    trf_status status = feed_thirds(party, plan, "table", table, CELLS);
    status = status ? status : feed_thirds(party, plan, "ids", one_hot, (size_t)IDS * ROWS);
    status = status ? status : trf_run(plan);
    if (!status && trf_party_is(party, TRF_PARTY(0)))
        status = trf_read(plan, "y", TRF_F64, y, RESULTS);
    trf_plan_free(plan);
    trf_graph_free(g);
    return status;
}

static void shares_of_equal_thirds(void **state) {
    (void)state;
    double rows[RESULTS], y[RESULTS];
    choose(-1, rows);
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        trf_error error = {0};
        memset(y, 0, sizeof y);
        if (test_parties(mode, NULL, look_up_thirds, y, &error))
            fail_msg("%s", error.message);
        test_within("rows", y, rows, RESULTS, 1e-3, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_and_gradient), cmocka_unit_test(ids_of_any_rank),
        cmocka_unit_test(padding_reads_as_zeros), cmocka_unit_test(shares_of_equal_thirds)};
    return cmocka_run_group_tests(tests, draw, NULL);
}
