/* Regressions from raw files, beside a reference in floating point. */
#include <math.h>
#include <string.h>

#include "fit/people.h"

#define FIT "trefoil fit %s --target y --output out/fit.json --quiet "
#define BY_ROWS "--input a.csv@0 --input b.csv@1 --input c.csv@2 "
#define BY_COLUMNS "--join columns --input a.csv@2 --id id --input b.csv@0 --id id "

/* The owners list their columns in different orders. */
static void put_by_rows(const people *p, const char *more) {
    put_people("a.csv", p, text_of("IYrdy%s", more), 0, PEOPLE / 4);
    put_people("b.csv", p, text_of("%sydrYI", more), PEOPLE / 4, PEOPLE - 1);
    put_people("c.csv", p, text_of("Y%sIrdy", more), PEOPLE - 1, PEOPLE);
}

static void each_family_matches_by_rows(void **state) {
    (void)state;
    for (family kind = LINEAR; kind <= TWEEDIE; kind++) {
        const people *p = draw_people(kind, 1 + kind);
        put_by_rows(p, "");
        regression right = {0};
        fit_reference(p, &right);
        succeeds(FIT BY_ROWS "--mode sim --seed 1", family_names[kind]);
        assert_summary("out/fit.json", &right);
    }
}

static void weights_offsets_and_a_ridge_match_by_columns(void **state) {
    (void)state;
    const double ridges[] = {3000, 500, 4000, 2000, 1e5};
    for (family kind = LINEAR; kind <= TWEEDIE; kind++) {
        const people *p = draw_people(kind, 11 + kind);
        put_people("a.csv", p, "iIYw", 0, PEOPLE);
        put_people("b.csv", p, kind == POISSON ? "rdyei" : "rdyoi", 0, PEOPLE);
        regression right = {.weighted = true, .with_offset = true, .ridge = ridges[kind]};
        fit_reference(p, &right);
        succeeds(FIT BY_COLUMNS "--sample-weight weight %s --ridge %g --mode %s",
                 family_names[kind], kind == POISSON ? "--exposure exposure" : "--offset offset",
                 right.ridge, kind == TWEEDIE ? "sim --seed 1" : "plain");
        assert_summary("out/fit.json", &right);
    }
}

/* Plain Newton steps would overshoot in the first row, and leave the range. */
static void a_count_converges_beside_an_extreme_row(void **state) {
    (void)state;
    people *p = draw_people(POISSON, 3);
    for (int i = 0; i < PEOPLE; i++)
        p->y[i] = floor(exp(3e5 * p->x[i][TERMS - 1]) * (1 + i % 3));
    p->x[0][TERMS - 1] = 1e-4;
    p->y[0] = 0;
    put_by_rows(p, "");
    regression right = {0};
    fit_reference(p, &right);
    succeeds(FIT BY_ROWS "--mode plain", "poisson");
    assert_summary("out/fit.json", &right);
}

static void the_positive_class_can_be_chosen(void **state) {
    (void)state;
    people *p = draw_people(LOGISTIC, 5);
    put_by_rows(p, "");
    for (int i = 0; i < PEOPLE; i++)
        p->y[i] = !p->y[i];
    regression right = {0};
    fit_reference(p, &right);
    succeeds(FIT BY_ROWS "--positive no --mode plain", "logistic");
    assert_summary("out/fit.json", &right);
    const json_t *classes = json_object_get(read_summary("out/fit.json"), "classes");
    assert_string_equal(json_string_value(json_array_get(classes, 1)), "no");
}

static void constant_and_collinear_columns_are_named_and_change_no_other(void **state) {
    (void)state;
    const people *p = draw_people(LINEAR, 7);
    put_people("a.csv", p, "IYrdy", 0, PEOPLE);
    char *text = "fixed,zero,nothing,country,feet,inches\n";
    for (int i = 0; i < PEOPLE; i++)
        text = text_of("%s12345.678,0,,here,%.17g,%.17g\n", text, p->offset[i], 12 * p->offset[i]);
    put_text("b.csv", text);
    succeeds(FIT "--join columns --input a.csv --input b.csv --columns feet --mode plain",
             "linear");
    const json_t *summary = read_summary("out/fit.json");
    double feet = figure_of(summary, "feet", "estimate");
    double error_of_feet = figure_of(summary, "feet", "standard_error");
    regression right = {.dispersion = json_number_value(json_object_get(summary, "dispersion"))};
    for (int j = 0; j < TERMS; j++) {
        right.estimates[j] = figure_of(summary, term_names[j], "estimate");
        right.errors[j] = figure_of(summary, term_names[j], "standard_error");
    }

    const process *job = succeeds("trefoil fit linear --target y --output out/fit.json --join "
                                  "columns --input a.csv@0 --input b.csv --mode sim --seed 1");
    assert_contains(job->err, "'country' is constant");
    assert_contains(job->err, "'fixed', 'zero', 'nothing', 'nothing (missing)': constant");
    assert_contains(job->err, "'feet', 'inches': collinear");
    assert_summary("out/fit.json", &right);
    summary = read_summary("out/fit.json");
    assert_true(figure_of(summary, "fixed", "estimate") == 0);
    assert_true(isnan(figure_of(summary, "feet", "standard_error")));
    double together =
        figure_of(summary, "feet", "estimate") + 12 * figure_of(summary, "inches", "estimate");
    assert_true(fabs(together - feet) < 0.01 * error_of_feet);
}

static void a_category_with_one_outcome_is_named(void **state) {
    (void)state;
    people *p = draw_people(LOGISTIC, 9);
    for (int i = 0; i < PEOPLE; i++)
        p->y[i] *= !p->x[i][4];
    put_people("a.csv", p, "IYrdy", 0, PEOPLE);
    ends(start("trefoil fit logistic --target y --input a.csv --save out/m.onnx --mode plain"), 0,
         "'region=north': ");
}

static void separated_classes_give_no_model_unless_there_is_a_ridge(void **state) {
    (void)state;
    people *p = draw_people(LOGISTIC, 9);
    for (int i = 0; i < PEOPLE; i++)
        p->y[i] = p->x[i][TERMS - 1] > 1e-5;
    put_by_rows(p, "");
    const process *job = fails(2, "did not converge", FIT BY_ROWS "--mode plain", "logistic");
    assert_contains(job->err, "'dose' moved most");
    assert_int_equal(count_files("out"), 0);
    regression right = {.ridge = 1};
    fit_reference(p, &right);
    succeeds(FIT BY_ROWS "--ridge 1 --mode plain", "logistic");
    assert_summary("out/fit.json", &right);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(each_family_matches_by_rows),
        command_test(weights_offsets_and_a_ridge_match_by_columns),
        command_test(a_count_converges_beside_an_extreme_row),
        command_test(the_positive_class_can_be_chosen),
        command_test(constant_and_collinear_columns_are_named_and_change_no_other),
        command_test(a_category_with_one_outcome_is_named),
        command_test(separated_classes_give_no_model_unless_there_is_a_ridge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
