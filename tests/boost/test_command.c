/* `trefoil fit boosted` as a user runs it, and `infer` on what it makes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system_memory.h"
#include "cli/command.h"

#define FIT "trefoil fit boosted --input t.csv --target y --quiet "

enum { ROWS = 120 };

/* The label is a rule that two levels can learn. */
static bool label_of(int row) {
    return row % 3 == 1 || row % 5 == 0;
}

static void put_table(void) {
    FILE *file = fopen("t.csv", "w");
    assert_non_null(file);
    (void)fputs("same,kind,size,y\n", file);
    for (int row = 0; row < ROWS; row++)
        (void)fprintf(file, "1,%c,%s,%s\n", "abc"[row % 3], row % 5 ? text_of("%de8", row % 7) : "",
                      label_of(row) ? "yes" : "no");
    assert_int_equal(fclose(file), 0);
}

static void a_sharing_that_nobody_has_seen_scores_the_raw_table(void **state) {
    (void)state;
    put_table();
    succeeds("trefoil keygen --local keys");
    run_three("fit boosted --input t.csv --target y --trees 2 --depth 2 --bins 4 --learning-rate 1 "
              "--save m.shares",
              "", "");
    run_three("infer m.shares --input t.csv --output p.csv", "", "");
    char *text = strchr(get_file("p.csv", NULL), '\n');
    assert_non_null(text);
    for (int row = 0; row < ROWS; row++)
        assert_true(fabs(strtod(text, &text) - label_of(row)) < 0.1);
}

static void the_summary_counts_each_columns_splits(void **state) {
    (void)state;
    put_table();
    succeeds(FIT "--trees 2 --depth 3 --save m.onnx --output s.json --mode plain");
    const char *summary = get_file("s.json", NULL);
    assert_contains(summary, "\"same\": 0,");
    assert_contains(summary, "\"kind\": 2,");
    assert_contains(summary, "\"size\": 2\n");
}

static void options_past_their_limits_are_refused(void **state) {
    (void)state;
    const char *const options[][2] = {{"--trees 10001", "--trees is at most 10000"},
                                      {"--depth 11", "--depth is at most 10"},
                                      {"--bins 1", "--bins is from 2 to 256"},
                                      {"--bins 257", "--bins is from 2 to 256"},
                                      {"--learning-rate 1.5", "--learning-rate is at most 1"},
                                      {"--lambda 1e6", "are at most 262144"}};
    put_table();
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        fails(2, options[i][1], FIT "--save m.onnx --mode plain %s", options[i][0]);
}

/* Its 512,000 splits would be scored in 512 nodes at once, at each of three parties. */
static void a_fit_that_needs_more_memory_than_there_is_does_not_start(void **state) {
    (void)state;
    if (trf_system_memory() > 200e9)
        skip();
    FILE *file = fopen("t.csv", "w");
    assert_non_null(file);
    for (int line = 0; line < 5; line++) {
        for (int column = 1; column < 1000; column++)
            (void)fprintf(file, line == 0 ? "x%d," : line == 1 ? "," : "%d,", column);
        (void)fprintf(file, line ? "%d\n" : "y\n", line);
    }
    assert_int_equal(fclose(file), 0);
    fails(1, "GB of memory for the three parties", FIT "--depth 10 --bins 256 --save m.onnx");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_sharing_that_nobody_has_seen_scores_the_raw_table),
        command_test(the_summary_counts_each_columns_splits),
        command_test(options_past_their_limits_are_refused),
        command_test(a_fit_that_needs_more_memory_than_there_is_does_not_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
