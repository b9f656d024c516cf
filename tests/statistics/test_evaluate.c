/* Metrics beside their definitions, for each way to give the target. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "onnx/sketch.h"
#include "support/parties.h"

#define SCORE "input x f32 n,2\ninit w f32 2,1 = 0.7 -0.3\nz = MatMul x w\n"
#define PROBABILITY SCORE "p = Sigmoid z\noutput p"
#define EVALUATE "trefoil evaluate model.onnx --target y --output m.json@2 "

enum { ROWS = 23 };
enum { A = 1, Y = 2, B = 4 }; /* the columns, in their order */

static double rows[ROWS][3];

/* Few different rows, so that most scores are tied. */
static void draw_rows(uint64_t seed) {
    for (int i = 0; i < ROWS; i++) {
        rows[i][0] = (double)(test_word(&seed) % 3) - 1;
        rows[i][2] = (double)(test_word(&seed) % 2) + 1;
        rows[i][1] = (double)(test_word(&seed) % 4) + rows[i][0] > 1;
    }
}

static double score_of(int row) {
    return 0.7 * rows[row][0] - 0.3 * rows[row][2];
}

/* `classes` has a word for 0 and one for 1. */
static void put_part(const char *path, int first, int end, int columns,
                     const char *const *classes) {
    const char *text = "";
    for (int row = first - 1; row < end; row++)
        for (int k = 0; k < 3; k++) {
            if (!(columns >> k & 1))
                continue;
            const char *cell = row < first ? text_of("%c", "ayb"[k])
                               : k == 1    ? classes[(int)rows[row][k]]
                                           : text_of("%g", rows[row][k]);
            text = text_of("%s%s%c", text, cell, columns >> (k + 1) ? ',' : '\n');
        }
    put_text(path, text);
}

static const char *const YES_NO[] = {"no", "yes"}, *const GOOD_BAD[] = {"good", "bad"};

static double right_auc(void) {
    double wins = 0, pairs = 0;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < ROWS; j++)
            if (rows[i][1] > rows[j][1]) {
                pairs++;
                wins += score_of(i) == score_of(j) ? 0.5 : score_of(i) > score_of(j);
            }
    return wins / pairs;
}

static void check(const char *metric, double right, double tolerance) {
    test_within(metric, &(double){reported("m.json", metric)}, &right, 1, tolerance, 0);
}

static void check_class_metrics(void) {
    double loss = 0, correct = 0;
    for (int i = 0; i < ROWS; i++) {
        loss += log1p(exp(rows[i][1] ? -score_of(i) : score_of(i)));
        correct += (score_of(i) > 0) == rows[i][1];
    }
    check("rows", ROWS, 0);
    check("auc", right_auc(), 1e-8);
    check("log_loss", loss / ROWS, 2e-5);
    check("accuracy", correct / ROWS, 1e-8);
}

static void ties_count_half_on_shares(void **state) {
    (void)state;
    draw_rows(1);
    sketch(PROBABILITY);
    put_part("a.csv", 0, 9, A | Y | B, YES_NO);
    put_part("b.csv", 9, ROWS, A | Y | B, YES_NO);
    const process *p =
        succeeds(EVALUATE "--input a.csv@0 --input b.csv@1 --batch 10 --mode sim --seed 1");
    assert_contains(p->out, "'y' = yes");
    assert_contains(p->out, text_of("%.6g", right_auc()));
    check_class_metrics();
}

static void the_target_may_lie_anywhere(void **state) {
    (void)state;
    draw_rows(2);
    sketch("input x f32 n,2\nl,p = ml:LinearClassifier x classlabels_ints=0,1 intercepts=0.0,0.0 "
           "coefficients=-0.7,0.3,0.7,-0.3 post_transform=LOGISTIC\noutput l i64 n\noutput p");
    put_part("ay.csv", 0, ROWS, A | Y, GOOD_BAD);
    put_part("b.csv", 0, ROWS, B, NULL);
    succeeds(EVALUATE
             "--input ay.csv@0 --input b.csv@1 --join columns --positive bad --mode plain");
    check_class_metrics();

    /* Files of the target alone, with their owners in the other order. */
    put_part("x0.csv", 0, 9, A | B, NULL);
    put_part("x1.csv", 9, ROWS, A | B, NULL);
    put_part("y0.csv", 0, 9, Y, (const char *[]){"0", "1"});
    put_part("y1.csv", 9, ROWS, Y, (const char *[]){"0", "1"});
    succeeds(EVALUATE "--input x0.csv@0 --input x1.csv@1 --input y=y1.csv@1 --input y=y0.csv@0 "
                      "--mode plain");
    check_class_metrics();

    sketch("input b f32 n,1\ninput a f32 n,1\nx = Concat a b axis=1\ninit w f32 2,1 = 0.7 -0.3\n"
           "z = MatMul x w\np = Sigmoid z\noutput p");
    succeeds(EVALUATE
             "--input b.csv@1 --input ay.csv@0 --join columns --positive bad --mode plain");
    check_class_metrics();
}

static void errors_of_any_size_have_their_rmse(void **state) {
    (void)state;
    draw_rows(3);
    sketch(SCORE "output z");
    for (int large = 0; large < 2; large++) {
        double squares = 0;
        for (int i = 0; i < ROWS; i++)
            squares += pow(score_of(i) - (rows[i][1] ? (large ? -1.6e7 : 0.5) : 2), 2);
        put_part("a.csv", 0, ROWS, A | Y | B, (const char *[]){"2", large ? "-16000000" : "0.5"});
        succeeds(EVALUATE "--input a.csv --metrics rmse --mode %s",
                 large ? "sim --seed 1" : "plain");
        check("rmse", sqrt(squares / ROWS), large ? 0.1 : 1e-5);
        assert_null(strstr(get_file("m.json", NULL), "auc"));
    }
}

static void scores_that_are_no_probabilities_have_only_an_auc(void **state) {
    (void)state;
    draw_rows(4);
    sketch(SCORE "output z");
    put_part("a.csv", 0, ROWS, A | Y | B, YES_NO);
    assert_contains(succeeds(EVALUATE "--input a.csv --mode plain")->err, "need probabilities");
    check("auc", right_auc(), 1e-8);
    assert_contains(get_file("m.json", NULL), "\"log_loss\": null");
    assert_contains(get_file("m.json", NULL), "\"accuracy\": null");
}

/* Only the first batch overflows, and the sigmoid hides that from the later stages. */
static void an_overflow_in_the_model_gives_no_metrics(void **state) {
    (void)state;
    sketch("input x f32 n,2\ninit w f32 2,1 = 1000 1\nz = MatMul x w\np = Sigmoid z\noutput p");
    put_text("a.csv", "a,b,y\n1000000,1,0\n1,1,1\n2,1,0\n");
    fails(2, "there are no metrics",
          EVALUATE "--input a.csv --metrics accuracy --batch 2 --mode sim --seed 1");
}

static void bad_requests_are_refused(void **state) {
    (void)state;
    sketch(PROBABILITY);
#define PLAINLY EVALUATE "--mode plain --input a.csv "
    put_text("a.csv", "a,b,y\n1,2,yes\n3,4,yes\n");
    fails(2, "'y' has one class only", PLAINLY);
    fails(2, "a.csv has no column 'z'", PLAINLY "--target z");
    fails(2, "--metrics", PLAINLY "--metrics auc,f1");
    fails(2, "real numbers: 'p'", PLAINLY "--prediction q");
    put_text("a.csv", "a,b,y\n1,2,1\n3,4,2\n5,6,3e7\n");
    fails(2, "'y' has more than two classes", PLAINLY "--metrics auc");
    fails(2, "row 3 of the data, column 'y'", PLAINLY);
    put_text("y.csv", "y\n0\n1\n");
    fails(2, "--input y=FILE", PLAINLY "--except y --input y.csv --join columns");
    fails(2, "each of its 2 rows", PLAINLY "--except y --input y=y.csv");
}

/* ---- In the library, on arrays ---- */

static trf_status evaluate_array(trf_party *party, void *user) {
    char(*summaries)[400] = user;
    trf_error error = {0};
    trf_session *session = trf_session_open(party, TRF_DATA(.path = "model.onnx"), NULL, &error);
    trf_job *job = trf_job_evaluate(
        session, TRF_EVALUATION_OPTIONS(.target = "y", .metrics = TRF_METRIC_ACCURACY), &error);
    trf_job_add(job, TRF_ROLE_INPUT,
                TRF_DATA(.who = TRF_PARTY(2),
                         .values = (float[]){1, 1, 0, -1, 0, 0, 1, 0, 1, 2, 1, 1}, .dtype = TRF_F32,
                         .shape = TRF_SHAPE(4, 3), .columns = (const char *[]){"a", "y", "b"}));
    if (!trf_job_run(job, &error) && !trf_job_commit(job, &error) && trf_job_summary(job))
        (void)snprintf(summaries[trf_party_number(party)], sizeof *summaries, "%s",
                       trf_job_summary(job));
    trf_job_free(job);
    trf_session_free(session);
    return error.status;
}

static void only_the_recipient_gets_a_summary(void **state) {
    (void)state;
    sketch(PROBABILITY);
    char summaries[3][400] = {0};
    trf_error error = {0};
    assert_int_equal(
        test_parties(TEST_SECURE, TRF_OPTIONS(.threads = 1), evaluate_array, summaries, &error),
        TRF_OK);
    assert_contains(summaries[1], "\"accuracy\": 0.75");
    assert_string_equal(summaries[0], "");
    assert_string_equal(summaries[2], "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(ties_count_half_on_shares),
        command_test(the_target_may_lie_anywhere),
        command_test(errors_of_any_size_have_their_rmse),
        command_test(scores_that_are_no_probabilities_have_only_an_auc),
        command_test(an_overflow_in_the_model_gives_no_metrics),
        command_test(bad_requests_are_refused),
        command_test(only_the_recipient_gets_a_summary)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
