/* Where a fitted regression goes, and what the other parties see of it. */
#include <math.h>
#include <string.h>

#include "cli/samples.h"
#include "fit/people.h"
#include "job/links.h"

static void assert_means(const char *path, const regression *right) {
    const double *means = get_npy(path, text_of("%d,1", PEOPLE));
    double largest = 0;
    for (int i = 0; i < PEOPLE; i++)
        largest = fmax(largest, fabs(right->means[i]));
    for (int i = 0; i < PEOPLE; i++)
        if (!(fabs(means[i] - right->means[i]) <= 1e-4 * largest))
            fail_msg("%s: row %d is %.9g, and should be %.9g", path, i, means[i], right->means[i]);
}

static void the_file_scores_raw_rows(void **state) {
    (void)state;
    static const char *const options[] = {[LINEAR] = "--offset offset",
                                          [LOGISTIC] = "--offset offset",
                                          [POISSON] = "--exposure exposure"};
    for (family kind = LINEAR; kind <= POISSON; kind++) {
        const people *p = draw_people(kind, 21 + kind);
        put_people("a.csv", p, kind == POISSON ? "IYrdye" : "IYrdyo", 0, PEOPLE);
        put_people("new.csv", p, "ieodrYI", 0, PEOPLE);
        regression right = {.with_offset = true};
        fit_reference(p, &right);
        succeeds("trefoil fit %s --input a.csv --target y --save m.onnx --mode plain %s",
                 family_names[kind], options[kind]);
        succeeds("trefoil infer m.onnx --input new.csv --output means.npy --mode sim --seed 1");
        assert_means("means.npy", &right);
    }
}

static void amounts_beyond_the_range_are_scored(void **state) {
    (void)state;
    static const double units[] = {100, -2e5};
    for (size_t u = 0; u < sizeof units / sizeof *units; u++) {
        people *p = draw_people(LOGISTIC, 25);
        for (int i = 0; i < PEOPLE; i++)
            p->x[i][1] *= units[u];
        put_people("a.csv", p, "IYrdy", 0, PEOPLE / 2);
        put_people("b.csv", p, "IYrdy", PEOPLE / 2, PEOPLE);
        regression right = {0};
        fit_reference(p, &right);
        const char *inputs = "--input a.csv@0 --input b.csv@2";
        succeeds("trefoil fit logistic %s --target y --save m.onnx --mode plain", inputs);
        succeeds("trefoil infer m.onnx %s --output means.npy --mode sim --seed 1", inputs);
        assert_means("means.npy", &right);
    }
}

#define FIT "fit linear --input a.csv@0 --input b.csv@1 --target y "

static const people *put_halves(family kind, uint64_t seed) {
    people *p = draw_people(kind, seed);
    for (int i = 0; i < PEOPLE; i++)
        p->x[i][1] *= 1000;
    put_people("a.csv", p, "IYrdy", 0, PEOPLE / 2);
    put_people("b.csv", p, "IYrdy", PEOPLE / 2, PEOPLE);
    put_people("new.csv", p, "IYrd", 0, PEOPLE);
    return p;
}

static void a_sharing_scores_rows_and_outlasts_resets(void **state) {
    (void)state;
    regression right = {0};
    fit_reference(put_halves(LINEAR, 31), &right);
    start_three(FIT "--save out/m.shares");
    all_end(0, NULL);
    for (int p = 0; p < 3; p++)
        assert_string_equal(parties[p]->out, "");
    links[0]->reset_at = links[0]->reset_every = links[0]->passed[BULK_PORT] / 3;
    start_three(FIT "--save out/m.shares --output out/fit.json@2");
    all_end(0, NULL);
    links[0]->reset_at = links[0]->reset_every = 0;
    assert_true(reported("report2.json", "reconnections") >= 2);
    assert_string_equal(text_of("%s%s", parties[0]->out, parties[1]->out), "");
    assert_contains(parties[2]->out, "region=north");
    assert_summary("out/fit.json", &right);

    start_three("infer out/m.shares --input new.csv --output means.npy");
    all_end(0, NULL);
    assert_means("means.npy", &right);
    succeeds(REVEAL "out/m.shares out/m.onnx");
    succeeds("trefoil infer out/m.onnx --input new.csv --output means.npy --mode plain");
    assert_means("means.npy", &right);
}

#define SHORT_FIT "fit logistic --input a.csv@0 --input b.csv@1 --target y --steps 5 "

static void only_the_recipient_learns_that_a_fit_did_not_converge(void **state) {
    (void)state;
    people *p = (people *)put_halves(LOGISTIC, 41);
    start_three(SHORT_FIT "--save out/m.onnx@2 --save m.shares");
    all_end(0, NULL);
    double bytes = reported("report0.json", "bytes"), rounds = reported("report0.json", "rounds");
    succeeds("rm out/m.onnx");

    for (int i = 0; i < PEOPLE; i++)
        p->y[i] = p->x[i][TERMS - 1] > 1e-5;
    put_people("a.csv", p, "IYrdy", 0, PEOPLE / 2);
    put_people("b.csv", p, "IYrdy", PEOPLE / 2, PEOPLE);
    start_three(SHORT_FIT "--save out/m.onnx@2 --save m.shares");
    ends(parties[2], 2, "did not converge");
    for (int party = 0; party < 2; party++)
        assert_null(strstr(ends(parties[party], 0, NULL)->err, "converge"));
    assert_true(reported("report0.json", "bytes") == bytes);
    assert_true(reported("report0.json", "rounds") == rounds);
    fails(2, "range", REVEAL "m.shares out/m.onnx");
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(the_file_scores_raw_rows),
        command_test(amounts_beyond_the_range_are_scored),
        proxied_test(a_sharing_scores_rows_and_outlasts_resets),
        proxied_test(only_the_recipient_learns_that_a_fit_did_not_converge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
