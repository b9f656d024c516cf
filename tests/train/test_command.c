/* `trefoil train` against the same training in floating point. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "train/job.h"

#define TRAIN "trefoil train m.onnx --save new.onnx "
#define USUAL TRAIN "--input x.npy --labels ids.npy@2 "
#define PLAIN "--mode plain"

/* The last batch has 6 rows. */
static const recipe sgd = {.rate = 0.1, .momentum = 0.5, .epochs = 2, .batch = 8, .seed = 3};

static void three_parties_with_their_own_files(void **state) {
    (void)state;
    put_training_job();
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil strip m.onnx bare.onnx");
    process *parties[3];
    for (int p = 0; p < 3; p++)
        parties[p] = start_party(p,
                                 "trefoil train %s --input %s@1 --labels %s@2 --save out/%d.onnx@2 "
                                 "--losses out/%d.npy@0 %s --report %d.json",
                                 p == 0 ? "m.onnx" : "bare.onnx", p == 1 ? "x.npy" : "absent.npy",
                                 p == 2 ? "ids.npy" : "absent.npy", p, p, options_of(sgd), p);
    for (int p = 0; p < 3; p++) {
        ends(parties[p], 0, "epoch 1 of 2, step 3 of 6");
        assert_contains(parties[p]->err, " left");
        assert_true((strstr(parties[p]->err, "loss") != NULL) == (p == 0));
    }
    assert_int_equal(count_files("out"), 2);
    check_losses("out/0.npy", sgd, 0);
    check_trained("out/2.onnx", PLAIN, sgd);
    assert_true(reported("1.json", "steps") == 6);
    assert_true(reported("1.json", "bytes") > 5 * reported("1.json", "step_bytes"));
}

static void each_loss_in_each_mode(void **state) {
    (void)state;
    put_training_job();
    static const char *const modes[] = {"local", "sim", "plain"};
    for (int i = 0; i < 6; i++) {
        recipe how = {.loss = i % 3, .adam = i >= 3, .rate = 0.02, .epochs = 2, .batch = 11};
        succeeds(TRAIN "--input x.npy@0 --labels hot.npy@2 --losses l.npy --mode %s %s",
                 modes[(i + i / 3) % 3], options_of(how));
        check_losses("l.npy", how, 0);
        check_trained("new.onnx", PLAIN, how);
    }
}

static void the_loss_stays_secret_unless_asked_for(void **state) {
    (void)state;
    put_training_job();
    process *job = succeeds(USUAL "--report silent.json %s", options_of(sgd));
    assert_null(strstr(job->err, "loss"));
    job = succeeds(USUAL "--report told.json --losses l.csv --quiet %s", options_of(sgd));
    assert_string_equal(job->err, "");
    assert_true(reported("silent.json", "step_bytes") < reported("told.json", "step_bytes"));
}

static void cost_knows_a_jobs_bytes_and_rounds(void **state) {
    (void)state;
    put_training_job();
    const char *how = "--loss cross-entropy --optimizer adam --epochs 2 --batch 5 --losses l.npy";
    succeeds(USUAL "%s --report job.json", how);
    succeeds("trefoil strip m.onnx stripped.onnx");
    const char *told =
        succeeds("trefoil cost train stripped.onnx --shape %dx4 --labels-shape %d@2 %s "
                 "--report shapes.json",
                 ROWS, ROWS, how)
            ->out;
    assert_contains(told, "revealed to party 0");
    succeeds("trefoil cost train m.onnx --input x.npy --labels ids.npy@2 %s --latency 1000 "
             "--report files.json",
             how);
    static const char *const keys[] = {"bytes", "rounds", "steps", "step_bytes", "step_rounds"};
    for (int i = 0; i < 5; i++) {
        assert_int_equal(reported("shapes.json", keys[i]), reported("job.json", keys[i]));
        assert_int_equal(reported("files.json", keys[i]), reported("job.json", keys[i]));
    }
    double seconds_a_round =
        reported("files.json", "estimated_seconds") / reported("job.json", "rounds");
    assert_true(seconds_a_round > 0.9 && seconds_a_round < 1.01);
    fails(2, "--labels-shape", "trefoil cost train m.onnx %s", how);

    succeeds("cp m.onnx train");
    assert_contains(succeeds("trefoil cost train --shape 3x4")->out, "to share the weights");
    fails(2, "--labels-shape", "trefoil cost train m.onnx %s", how);
    fails(2, "7 rows of labels", "trefoil cost train m.onnx --input x.npy --labels-shape 7 %s",
          how);
}

static void a_new_order_in_each_job(void **state) {
    (void)state;
    put_training_job();
    double losses[2][ROWS];
    for (int i = 0; i < 2; i++) {
        succeeds(USUAL "--loss cross-entropy --lr 1e-9 --batch 1 --losses l.npy");
        memcpy(losses[i], get_npy("l.npy", text_of("%d", ROWS)), sizeof losses[i]);
    }
    /* The weights hardly move, so each row's loss comes once, if data and labels stay together. */
    double sums[2] = {0}, difference = 0;
    for (int row = 0; row < ROWS; row++) {
        sums[0] += losses[0][row];
        sums[1] += losses[1][row];
        difference += fabs(losses[0][row] - losses[1][row]);
    }
    assert_true(difference > 0.1 && fabs(sums[0] - sums[1]) < 1e-3);
}

static void owners_join_rows_or_columns(void **state) {
    (void)state;
    put_training_job();
    const double *x = job_rows(ROWS), *ids = get_npy("ids.npy", "22");
    put_npy("x0.npy", "9,4", x);
    put_npy("x1.npy", "13,4", x + 36);
    put_npy("ids0.npy", "9", ids);
    put_npy("ids1.npy", "13", ids + 9);
    succeeds(TRAIN "--input x0.npy@0 --input x1.npy@2 --labels ids0.npy@0 --labels ids1.npy@2 %s",
             options_of(sgd));
    check_trained("new.onnx", PLAIN, sgd);

    const char *table = "a,b,c,d,class\n";
    for (size_t row = 0; row < ROWS; row++, x += FEATURES)
        table = text_of("%s%.9f,%.9f,%.9f,%.9f,%d\n", table, x[0], x[1], x[2], x[3], class_of(row));
    put_text("t.csv", table);
    succeeds(TRAIN "--input t.csv@0 --columns a --input t.csv@1 --except a,class --join columns "
                   "--labels t.csv@2 --columns class --save columns.onnx %s",
             options_of(sgd));
    check_trained("columns.onnx", PLAIN, sgd);
}

static void nobody_ever_sees_the_model(void **state) {
    (void)state;
    put_training_job();
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil share m.onnx m.shares --cluster keys/cluster.ini");
    succeeds("trefoil share x.npy x.shares --cluster keys/cluster.ini");
    succeeds("trefoil share ids.npy ids.shares --cluster keys/cluster.ini");
    recipe how = {.rate = 0.1, .epochs = 1, .batch = 8};
    const char *job =
        text_of("--input x.shares --labels ids.shares --keys keys %s", options_of(how));
    succeeds("trefoil train m.shares --save one.shares %s", job);
    succeeds("trefoil train one.shares --save two.shares %s", job);
    fails(2, "needs another name", "trefoil train two.shares --save two.shares %s", job);
    how.epochs = 2;
    check_trained("two.shares", "--keys keys", how);
    succeeds("trefoil reveal two.shares new.onnx --key keys/party0.key --key keys/party1.key");
    check_trained("new.onnx", PLAIN, how);
}

static void a_model_with_a_fixed_batch(void **state) {
    (void)state;
    put_training_job();
    put_network("m.onnx", "2", 0);
    succeeds(USUAL "%s", options_of(sgd));
    check_trained("new.onnx", PLAIN, sgd);
    fails(2, "takes 2 rows at a time", USUAL "%s --batch 7", options_of(sgd));
}

static void a_final_softmax_is_not_applied_twice(void **state) {
    (void)state;
    put_training_job();
    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_weight("w", "4,3", (double[12]){9, -9});
    onnx_node("MatMul", "x w", "scores");
    onnx_node("Softmax", "scores", "y");
    onnx_output("y", ONNX_FLOAT, "N,3");
    onnx_output("scores", ONNX_FLOAT, "N,3");
    onnx_save("m.onnx");
    fails(2, "--prediction must name one of", USUAL "%s", options_of(sgd));
    succeeds(USUAL "%s --prediction y --losses y.npy --mode sim", options_of(sgd));
    succeeds(USUAL "%s --prediction scores --losses scores.npy --mode sim", options_of(sgd));
    assert_close(get_npy("y.npy", "6"), get_npy("scores.npy", "6"), 6);
}

static void batch_norm_statistics_and_frozen_weights(void **state) {
    (void)state;
    onnx_input("x", ONNX_FLOAT, "N,1");
    onnx_weight("scale", "1", (double[]){2});
    onnx_weight("bias", "1", (double[]){0.5});
    onnx_weight("mean", "1", (double[]){1});
    onnx_weight("variance", "1", (double[]){3});
    onnx_node("BatchNormalization", "x scale bias mean variance", "y");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    const double x[] = {3, 7};
    put_npy("x.npy", "2,1", x);
    put_npy("zeros.npy", "2", (double[]){0, 0});
    succeeds(TRAIN "--input x.npy --labels zeros.npy --loss mse --lr 0.1");
    /* The batch becomes [-1, 1], so the loss is scale^2 + bias^2. Its mean is 5, its variance 8. */
    double right[2];
    for (int i = 0; i < 2; i++)
        right[i] = (x[i] - (0.9 * 1 + 0.1 * 5)) / sqrt(0.9 * 3 + 0.1 * 8) * 2 * 0.8 + 0.5 * 0.8;
    succeeds("trefoil infer new.onnx --input x.npy --output y.npy");
    assert_close(get_npy("y.npy", "2,1"), right, 2);

    succeeds(TRAIN "--input x.npy --labels zeros.npy --loss mse --lr 0.1 --freeze 'bi*'");
    succeeds("trefoil infer new.onnx --input x.npy --output y.npy");
    assert_close(get_npy("y.npy", "2,1"), (double[]){right[0] + 0.1, right[1] + 0.1}, 2);
}

/* Areas and prices as they come, a rate that diverges, and labels that are large but fit. */
static void gradients_that_leave_their_range_give_no_model(void **state) {
    (void)state;
    put_training_job();
    double *areas = job_rows(ROWS), prices[ROWS * CLASSES];
    for (int i = 0; i < ROWS * FEATURES; i++)
        areas[i] = i % FEATURES == 1 ? 2000 + 1000 * areas[i] : areas[i];
    for (int i = 0; i < ROWS * CLASSES; i++)
        prices[i] = 5000 + i;
    put_npy("areas.npy", "22,4", areas);
    put_npy("prices.npy", "22,3", prices);
    const char *job = TRAIN "--labels prices.npy --loss mse --batch 8 --epochs 3 --quiet --input";
    fails(2, "left their range", "%s areas.npy --optimizer adam", job);
    fails(2, "left their range", "%s x.npy --lr 0.1", job);
    fails(2, "overflows its range", "%s areas.npy --optimizer adam " PLAIN, job);
    assert_int_equal(access("new.onnx", F_OK), -1);
    succeeds("%s x.npy --optimizer adam", job);
}

static void mistakes_are_named_before_any_step(void **state) {
    (void)state;
    put_training_job();
    put_npy("three.npy", "22", (double[ROWS]){[21] = 3});
    put_npy("half.npy", "22", (double[ROWS]){[4] = 0.5});
    put_npy("few.npy", "21", (double[ROWS]){0});
    put_npy("zeros.npy", "22,3", (double[ROWS * CLASSES]){1});
    put_npy("wide.npy", "22,2", (double[ROWS * 2]){0});
    put_npy("nan.npy", "22", (double[ROWS]){[2] = NAN});
    static const char *const cases[][2] = {
        {"--labels three.npy", "three.npy: at [21], a class must be a whole number from 0 to 2"},
        {"--labels half.npy", "half.npy: at [4], a class"},
        {"--labels few.npy", "'x' has 22 rows of data, but there are 21 rows of labels"},
        {"--labels zeros.npy", "at [1], the labels of the classes must add up to 1"},
        {"--labels wide.npy", "the labels have the shape [22,2]"},
        {"--labels nan.npy", "NaN"},
        {"--labels ids.npy --loss mse", "the model predicts the shape [22,3]"},
        {"--labels ids.npy --momentum 1", "the momentum must be between"},
        {"--labels ids.npy --save absent/new.onnx", "absent/new.onnx"},
        {"--labels ids.npy --save new.shares", "sealed to the parties' keys"},
        {"--labels ids.npy --freeze u", "no weight matches 'u'"},
        {"--labels ids.npy --freeze '*'", "no parameter that can be trained"},
        {"", "give --labels"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        fails(2, cases[i][1], TRAIN "--input x.npy --loss cross-entropy --lr 0.1 %s", cases[i][0]);
    fails(2, "give --lr", USUAL "--loss mse");
    fails(2, "give --loss", USUAL "--lr 0.1");
    assert_int_equal(access("new.onnx", F_OK), -1);
}

static void parties_that_differ_are_told_so(void **state) {
    (void)state;
    put_training_job();
    succeeds("trefoil keygen --local keys");
    static const char *const cases[][2] = {{"--lr 0.2", "the optimizer"},
                                           {"--losses l.npy@2", "who learns the losses"},
                                           {"--save new.onnx@2", "who gets the trained model"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        process *parties[3];
        for (int p = 0; p < 3; p++)
            parties[p] = start_party(p, USUAL "%s %s", options_of(sgd), p == 2 ? cases[i][0] : "");
        for (int p = 0; p < 3; p++)
            ends(parties[p], 3, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(three_parties_with_their_own_files),
        command_test(each_loss_in_each_mode),
        command_test(the_loss_stays_secret_unless_asked_for),
        command_test(cost_knows_a_jobs_bytes_and_rounds),
        command_test(a_new_order_in_each_job),
        command_test(owners_join_rows_or_columns),
        command_test(nobody_ever_sees_the_model),
        command_test(a_model_with_a_fixed_batch),
        command_test(a_final_softmax_is_not_applied_twice),
        command_test(batch_norm_statistics_and_frozen_weights),
        command_test(gradients_that_leave_their_range_give_no_model),
        command_test(mistakes_are_named_before_any_step),
        command_test(parties_that_differ_are_told_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
