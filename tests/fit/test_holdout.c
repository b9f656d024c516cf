/* Rows that a fit leaves out, and their metrics. */
#include <math.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "cli/samples.h"
#include "fit/people.h"

enum { SEED = 5, HELD = PEOPLE / 4 };

/* A seed must choose the same rows in every version, so the way is written out again here. */
static void choose_rows(bool held[PEOPLE]) {
    uint64_t draws[PEOPLE], left = HELD;
    randombytes_buf_deterministic(draws, sizeof draws, (uint8_t[randombytes_SEEDBYTES]){SEED});
    for (uint64_t row = 0; row < PEOPLE; row++) {
        held[row] = draws[row] % (PEOPLE - row) < left;
        left -= held[row];
    }
}

static double metric(const char *name) {
    const json_t *holdout = json_object_get(read_summary("fit.json"), "holdout");
    assert_true(json_is_number(json_object_get(holdout, name)));
    return json_number_value(json_object_get(holdout, name));
}

#define FIT                                                                                        \
    "trefoil fit %s --input a.csv --target y --holdout 0.25 --holdout-seed 5 --save m.onnx "       \
    "--output fit.json "

static void assert_class_metrics(const people *p, const bool *held, const double *means) {
    double right = 0, pairs = 0, loss = 0, correct = 0;
    for (int i = 0; i < PEOPLE; i++) {
        if (!held[i])
            continue;
        loss -= log(p->y[i] ? means[i] : 1 - means[i]) / HELD;
        correct += (means[i] > 0.5) == p->y[i];
        for (int j = 0; p->y[i] && j < PEOPLE; j++) {
            double apart = means[i] - means[j];
            pairs += held[j] && !p->y[j];
            right += held[j] && !p->y[j] ? (fabs(apart) < 1e-5 ? 0.5 : apart > 0) : 0;
        }
    }
    assert_true(metric("rows") == HELD);
    assert_true(fabs(metric("auc") - right / pairs) < 1e-6);
    assert_true(fabs(metric("log_loss") - loss) < 1e-3);
    assert_true(fabs(metric("accuracy") - correct / HELD) < 1e-6);
}

static const double *score_all(void) {
    succeeds("trefoil infer m.onnx --input a.csv --output means.npy --mode plain");
    return get_npy("means.npy", text_of("%d,1", PEOPLE));
}

/* With only a region and a year, many rows tie. */
static void classes_get_auc_log_loss_and_accuracy(void **state) {
    (void)state;
    bool held[PEOPLE];
    choose_rows(held);
    const people *p = draw_people(LOGISTIC, 3);
    put_people("a.csv", p, "Yry", 0, PEOPLE);
    static const char *const methods[] = {"logistic --steps 5", "boosted --trees 2 --depth 2"};
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        assert_contains(succeeds(FIT "--mode sim --seed 1", methods[i])->out, "On 40 rows");
        assert_class_metrics(p, held, score_all());
    }
}

static void held_out_rows_do_not_shape_the_fit(void **state) {
    (void)state;
    bool held[PEOPLE];
    choose_rows(held);
    for (family kind = LINEAR; kind <= POISSON; kind += POISSON) {
        people *p = draw_people(kind, 4);
        for (int i = 0; i < PEOPLE; i++)
            p->weight[i] = !held[i];
        regression right = {.weighted = true};
        fit_reference(p, &right);
        put_people("a.csv", p, "IYrdy", 0, PEOPLE);
        succeeds(FIT "--mode plain", family_names[kind]);
        double squares = 0;
        for (int i = 0; i < PEOPLE; i++)
            squares += held[i] ? pow(p->y[i] - right.means[i], 2) / HELD : 0;
        assert_true(fabs(metric("rmse") / sqrt(squares) - 1) < 1e-4);
    }
}

static void a_hold_out_that_cannot_be_measured_leaves_the_model(void **state) {
    (void)state;
    bool held[PEOPLE];
    choose_rows(held);
    people *p = draw_people(LOGISTIC, 6);
    for (int i = 0; i < PEOPLE; i++)
        p->y[i] *= !held[i];
    put_people("a.csv", p, "Ydy", 0, PEOPLE);
    ends(start(FIT "--mode plain", "logistic"), 0, "the scored rows have one class of 'y'");

    p = draw_people(POISSON, 6);
    for (int i = 0; i < PEOPLE; i++)
        p->offset[i] = held[i] ? 30 : 0;
    put_people("a.csv", p, "Ydoy", 0, PEOPLE);
    succeeds("rm m.onnx");
    ends(start(FIT "--offset offset --steps 6 --mode sim --seed 1", "poisson"), 0,
         "The hold-out has no metrics");
    assert_int_equal(access("m.onnx", F_OK), 0);
}

static void evaluate_knows_the_class_that_was_fitted(void **state) {
    (void)state;
    put_people("a.csv", draw_people(LOGISTIC, 3), "IYrdy", 0, PEOPLE);
    succeeds(FIT "--positive no --mode plain", "logistic");
    const char *evaluate = "trefoil evaluate m.onnx --input a.csv --target y --mode plain";
    succeeds("%s --output metrics.json", evaluate);
    assert_true(reported("metrics.json", "auc") > 0.6);
    fails(2, "the model gives the probability of no", "%s --positive yes", evaluate);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(classes_get_auc_log_loss_and_accuracy),
        command_test(held_out_rows_do_not_shape_the_fit),
        command_test(a_hold_out_that_cannot_be_measured_leaves_the_model),
        command_test(evaluate_knows_the_class_that_was_fitted),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
