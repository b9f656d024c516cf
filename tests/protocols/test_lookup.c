/* Lookups on each side of the sizes from which rows are summed, and not multiplied. */
#include <stdlib.h>

#include "support/parties.h"
#include "support/testing.h"

enum { TABLES = 2, ROWS = 8200, COLUMNS = 65, MANY = 504, NOBODY = -1 };

/* With NOBODY as its owner, a value is the sum of one of party 0 and one of party 1. */
static trf_tensor *fed(trf_graph *g, const char *names[2], trf_shape shape, int owner,
                       trf_kind kind) {
    if (owner != NOBODY)
        return trf_input_kind(g, names[0], shape, TRF_PARTY(owner), kind);
    return trf_add(trf_input_kind(g, names[0], shape, TRF_PARTY(0), kind),
                   trf_input_kind(g, names[1], shape, TRF_PARTY(1), kind));
}

/* Checks the rows, and returns the parties' multiply-adds. */
static uint64_t look_up(int count, int table_owner, int index_owner) {
    const size_t words = (size_t)TABLES * ROWS * COLUMNS;
    double *table = calloc(words, sizeof *table), *zeros = calloc(words, sizeof *zeros);
    double *got = calloc((size_t)TABLES * MANY * COLUMNS, sizeof *got), ids[MANY] = {0, ROWS - 1};
    uint64_t seed = (uint64_t)count;
    for (size_t i = 0; i < words; i++)
        table[i] = (double)(test_word(&seed) % 65536) / 256 - 128;
    for (int i = 3; i < count; i++)
        ids[i] = (double)(test_word(&seed) % ROWS);

    const char *table_names[] = {"table", "more"}, *id_names[] = {"ids", "offsets"};
    trf_graph *g = trf_graph_new();
    trf_tensor *x = fed(g, table_names, TRF_SHAPE(TABLES, ROWS, COLUMNS), table_owner, TRF_REAL);
    trf_tensor *index = fed(g, id_names, TRF_SHAPE(count), index_owner, TRF_INTEGER);
    trf_output(trf_gather(x, index, 1), "rows", TRF_PARTY(1));
    test_array inputs[5] = {{table_names[0], table}, {id_names[0], ids}}, *next = inputs + 2;
    if (table_owner == NOBODY)
        *next++ = (test_array){table_names[1], zeros};
    if (index_owner == NOBODY)
        *next = (test_array){id_names[1], zeros};
    test_job job = {.graph = g, .inputs = inputs, .outputs = (test_array[]){{"rows", got}, {0}}};
    test_run(TEST_SECURE, &job);

    const double *row = got;
    for (size_t t = 0; t < TABLES; t++)
        for (int i = 0; i < count; i++, row += COLUMNS)
            test_within("a row", row, table + (t * ROWS + (size_t)ids[i]) * COLUMNS, COLUMNS, 0, 0);
    trf_graph_free(g);
    free(table);
    free(zeros);
    free(got);
    return job.cost.multiply_adds[0] + job.cost.multiply_adds[1] + job.cost.multiply_adds[2];
}

static void large_lookups_multiply_nothing_whoever_knows_the_index(void **state) {
    (void)state;
    for (int owner = NOBODY; owner < 3;
         owner++) /* the guard of the table's sum multiplies a little */
        assert_in_range(look_up(MANY, NOBODY, owner), 0, 3 * TABLES * ROWS * COLUMNS);
    assert_int_equal(look_up(MANY, 0, 1), 0);
}

static void smaller_lookups_multiply(void **state) {
    (void)state;
    const uint64_t words = (uint64_t)TABLES * ROWS * COLUMNS;
    assert_int_equal(look_up(31, 0, 1), words * 31 * 3);
    assert_int_equal(look_up(32, 0, 1), words * 32 * 2); /* the index's owner sums */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_lookups_multiply_nothing_whoever_knows_the_index),
        cmocka_unit_test(smaller_lookups_multiply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
