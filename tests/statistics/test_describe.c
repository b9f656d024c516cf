/* Joint statistics beside their textbook formulas in long double, for both joins. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

enum {
    TINY,
    LARGE,
    SKEWED,
    SIGNS,
    CONSTANT,
    LONELY,
    EMPTY,
    NUMBERS,
    GROUP = NUMBERS,
    KIND,
    COLUMNS
};
enum { ROWS = 41, GROUPS = 3, KINDS = 2 };

static const char *const names[COLUMNS] = {"tiny",   "large", "skewed", "signs", "constant",
                                           "lonely", "empty", "group",  "kind"};
static const double levels[] = {0, 0.0001, 0.25, 0.5, 0.777, 1};
#define ASKED                                                                                      \
    "--quantiles 0,0.0001,0.25,0.5,0.777,1 --correlations --group-by group --output s.json@2"

static double cells[COLUMNS][ROWS]; /* a category is its letter's place, and a gap is NaN */

static void draw_cells(uint64_t seed) {
    for (int row = 0; row < ROWS; row++) {
        const double u = (double)(test_word(&seed) % 10000) / 10000;
        const double v = (double)(test_word(&seed) % 10000) / 10000;
        cells[TINY][row] = row % 5 ? 1e-6 * (4 * u - 1) : NAN;
        cells[LARGE][row] = row % 7 != 1 ? 1e12 * (u + v) : NAN;
        cells[SKEWED][row] = -exp(40 * v - 14);
        cells[SIGNS][row] = row ? 6 * (row % 2) - 3 : NAN; /* so that the median is 0 */
        cells[CONSTANT][row] = 0.1;
        cells[LONELY][row] = row == 30 ? 1234567 : NAN;
        cells[EMPTY][row] = NAN;
        cells[GROUP][row] = row == 8 ? NAN : floor(GROUPS * u);
        cells[KIND][row] = row % 9 ? floor(KINDS * v) : NAN;
    }
}

static void put_part(const char *path, int first_row, int end_row, int first, int end) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (int row = first_row - 1; row < end_row; row++)
        for (int column = first; column < end; column++) {
            if (row < first_row)
                (void)fputs(names[column], file);
            else if (isnan(cells[column][row]))
                (void)fputs("NA", file);
            else if (column >= NUMBERS)
                (void)fputc('a' + (int)cells[column][row], file);
            else
                (void)fprintf(file, "%.17g", cells[column][row]);
            (void)fputc(column + 1 < end ? ',' : '\n', file);
        }
    assert_int_equal(fclose(file), 0);
}

/* ---- The reference ---- */

typedef struct pair {
    int count;
    long double mean, product; /* of x, and the sum of both deviations' products */
    long double squares[2];
} pair;

static pair pair_of(const double *x, const double *y) {
    pair p = {0};
    long double sums[2] = {0};
    for (int row = 0; row < ROWS; row++)
        if (!isnan(x[row] + y[row])) {
            p.count++;
            sums[0] += x[row];
            sums[1] += y[row];
        }
    p.mean = sums[0] / p.count;
    for (int row = 0; row < ROWS; row++)
        if (!isnan(x[row] + y[row])) {
            const long double a = x[row] - p.mean, b = y[row] - sums[1] / p.count;
            p.product += a * b;
            p.squares[0] += a * a;
            p.squares[1] += b * b;
        }
    return p;
}

/* The value that has `rank` of the others before it. */
static double ranked(const double *x, int rank) {
    double least = NAN;
    for (int i = 0; i < ROWS; i++) {
        int up_to = 0;
        for (int j = 0; j < ROWS; j++)
            up_to += x[j] <= x[i];
        least = up_to > rank ? fmin(least, x[i]) : least;
    }
    return least;
}

static double quantile_of(const double *x, double level) {
    const double place = (pair_of(x, x).count - 1) * level, low = ranked(x, (int)place);
    return low + (ranked(x, (int)ceil(place)) - low) * (place - floor(place));
}

static int count_of(int column, int category, int group) {
    int count = 0;
    for (int row = 0; row < ROWS; row++)
        count += cells[column][row] == category && (group < 0 || cells[GROUP][row] == group);
    return count;
}

/* ---- Checking a summary ---- */

static void check(const char *name, const json_t *got, double right, double tolerance) {
    const double value = json_number_value(got);
    if (isnan(right) ? !json_is_null(got) : !json_is_number(got) || fabs(value - right) > tolerance)
        fail_msg("%s: %.9g, not %.9g", name, value, right);
}

static void check_numbers(const json_t *got, const char *name, const double *x) {
    const pair p = pair_of(x, x);
    const double deviation = p.count > 1 ? (double)sqrtl(p.squares[0] / (p.count - 1)) : NAN;
    check(name, json_object_get(got, "mean"), (double)p.mean,
          fmax(1e-5 * deviation, 1e-8 * fabs((double)p.mean)));
    check(name, json_object_get(got, "deviation"), deviation, 1e-5 * deviation);
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        const double right = quantile_of(x, levels[i]);
        check(name, json_array_get(json_object_get(got, "quantiles"), i), right,
              6e-7 * fabs(right));
    }
}

static void check_counts(const json_t *got, int column, int group) {
    const int categories = column == GROUP ? GROUPS : KINDS;
    assert_int_equal(json_object_size(got), categories);
    for (int i = 0; i < categories; i++)
        check(names[column], json_object_get(got, text_of("%c", 'a' + i)),
              count_of(column, i, group), 0);
}

static void check_summary(void) {
    json_t *summary = json_load_file("s.json", 0, NULL);
    const json_t *matrix = json_object_get(json_object_get(summary, "correlations"), "matrix");
    for (int i = 0; i < COLUMNS; i++) {
        const json_t *got = json_array_get(json_object_get(summary, "columns"), (size_t)i);
        const int count = pair_of(cells[i], cells[i]).count;
        assert_string_equal(json_string_value(json_object_get(got, "name")), names[i]);
        check(names[i], json_object_get(got, "count"), count, 0);
        check(names[i], json_object_get(got, "gaps"), ROWS - count, 0);
        if (i < NUMBERS)
            check_numbers(got, names[i], cells[i]);
        else
            check_counts(json_object_get(got, "categories"), i, -1);
        for (int group = 0; i == KIND && group < GROUPS; group++)
            check_counts(
                json_object_get(json_object_get(got, "by_group"), text_of("%c", 'a' + group)), i,
                group);
        for (int j = 0; i < NUMBERS && j < NUMBERS; j++) {
            const pair p = pair_of(cells[i], cells[j]);
            check(names[i], json_array_get(json_array_get(matrix, (size_t)i), (size_t)j),
                  (double)(p.product / sqrtl(p.squares[0] * p.squares[1])), 1e-5);
        }
    }
    json_decref(summary);
}

static void tables_joined_by_rows_are_described(void **state) {
    (void)state;
    draw_cells(1);
    assert_true(quantile_of(cells[SIGNS], 0.5) == 0);
    put_part("a.csv", 0, 17, 0, COLUMNS);
    put_part("b.csv", 17, 19, 0, COLUMNS);
    put_part("c.csv", 19, ROWS, 0, COLUMNS);
    for (int plain = 0; plain < 2; plain++) {
        const process *p = succeeds(
            "trefoil describe --input a.csv@0 --input b.csv@1 --input c.csv@2 --mode %s " ASKED,
            plain ? "plain" : "sim --seed 1");
        check_summary();
        assert_contains(p->out, "1234567");
        assert_contains(p->out, "group=c");
    }
}

static void pairs_and_groups_span_two_owners(void **state) {
    (void)state;
    draw_cells(2);
    put_part("a.csv", 0, ROWS, 0, SKEWED);
    put_part("b.csv", 0, ROWS, SKEWED, KIND);
    put_part("c.csv", 0, ROWS, KIND, COLUMNS);
    succeeds("trefoil describe --input a.csv@2 --input b.csv@0 --input c.csv@1 --join columns "
             "--mode sim --seed 1 " ASKED);
    check_summary();
}

static void only_the_recipient_learns_and_only_what_it_asked(void **state) {
    (void)state;
    put_text("a.csv", "x,kind\n4321,a\n2,b\n3,a\n");
    succeeds("trefoil keygen --local keys");
    const process *first = run_three("describe --input a.csv@0 --quantiles none",
                                     "--output s.json@2", "--output s.json@2");
    assert_string_equal(first->out, "");
    assert_contains(get_file("s.json", NULL), "\"quantiles\": []");
    const char *usual = succeeds("trefoil describe --input a.csv --mode plain")->out;
    assert_contains(usual, "2162");
    assert_null(strstr(usual, "4321"));
}

static void a_public_table_must_have_the_same_names_everywhere(void **state) {
    (void)state;
    static const char *const others[] = {"sort,x\na,1\nb,2\n", "kind,x\nq,1\nr,2\n"};
    succeeds("trefoil keygen --local keys");
    put_text("a.csv", "kind,x\na,1\nb,2\n");
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        put_text("b.csv", others[i]);
        process *three[3];
        for (int p = 0; p < 3; p++)
            three[p] = start_party(p, "trefoil describe --input %s.csv@public", p == 1 ? "b" : "a");
        for (int p = 0; p < 3; p++)
            ends(three[p], 3, ".csv holds");
    }
}

static void bad_requests_are_refused(void **state) {
    (void)state;
    put_text("a.csv", "x,kind\n1,a\n2,b\n1,a\n");
#define DESCRIBE "trefoil describe --mode plain --input a.csv "
    fails(2, "from 0 to 1", DESCRIBE "--quantiles 0.5,50");
    fails(2, "no table has a column 'y'", DESCRIBE "--group-by y");
    fails(2, "column 'x' has no categories", DESCRIBE "--group-by x");
    fails(2, "columns of numbers, not 1", DESCRIBE "--correlations");
    assert_contains(succeeds(DESCRIBE "--text x --group-by x")->out, "x=2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(tables_joined_by_rows_are_described),
        command_test(pairs_and_groups_span_two_owners),
        command_test(only_the_recipient_learns_and_only_what_it_asked),
        command_test(a_public_table_must_have_the_same_names_everywhere),
        command_test(bad_requests_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
