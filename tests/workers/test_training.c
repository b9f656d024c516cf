/* Training that is divided among workers. */
#include <signal.h>
#include <unistd.h>

#include "train/job.h"
#include "workers/mpirun.h"

#define TRAIN "train m.onnx --input x.npy --labels ids.npy@2 --save new.onnx --losses losses.npy "

static void check_job(recipe how, int first_step) {
    check_losses("losses.npy", how, first_step);
    check_trained("new.onnx", "--mode plain", how);
}

/* An epoch's last batch has one row, so two workers have none. */
static void three_workers_train_as_floating_point_does(void **state) {
    (void)state;
    look_for_leaks();
    put_training_job();
    const recipe how = {CROSS_ENTROPY, .rate = 0.05, .momentum = 0.5,
                        .epochs = 3,   .batch = 7,   .seed = 5};
    run_job(3, text_of(TRAIN "%s", options_of(how)));
    check_job(how, 0);
    assert_int_equal(count_of(parties[1]->err, "epoch 3 of 3"), 1);
}

static void exact_rounding_gives_the_bits_of_one_worker(void **state) {
    (void)state;
    put_training_job();
    static const char *const steps[] = {"--lr 0.1 --freeze b", "--optimizer adam --clip-norm 0.1"};
    for (int i = 0; i < 2; i++) {
        const char *command =
            text_of("train m.onnx --input x.npy --labels ids.npy --loss cross-entropy "
                    "--batch 15 --epochs 2 --shuffle-seed 3 --rounding exact %s",
                    steps[i]);
        succeeds("trefoil %s --save one.onnx --mode sim", command);
        run_job(2 + i, text_of("%s --save new.onnx", command));
        succeeds("cmp one.onnx new.onnx");
    }
}

/* Without shuffling, the row is the second worker's, and later steps must not forget it. */
static void an_overflow_at_one_worker_spoils_the_model(void **state) {
    (void)state;
    put_training_job();
    double *x = job_rows(ROWS);
    for (int i = 0; i < FEATURES; i++)
        x[7 * FEATURES + i] = 1.6e7;
    put_npy("x.npy", text_of("%d,%d", ROWS, FEATURES), x);
    start_job(2, "train m.onnx --input x.npy --labels hot.npy --save new.onnx --loss mse --lr 1e-9 "
                 "--batch 8 --no-shuffle");
    ends(parties[0], 2, "values left their range");
    ends(parties[1], 0, NULL);
    ends(parties[2], 0, NULL);
    assert_int_equal(access("new.onnx", F_OK), -1);
}

/* Each worker's part of the gradient is in range. Only the sum is not, in the second slice. */
static void the_losses_do_not_tell_in_which_slice_an_overflow_was(void **state) {
    (void)state;
    onnx_input("x", ONNX_FLOAT, "N,2");
    onnx_weight("w", "2,1", (double[]){0, 0});
    onnx_node("MatMul", "x w", "y");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    put_npy("x.npy", "4,2", (double[]){0, 60, 0, 60, 0, 60, 0, 60});
    put_npy("ids.npy", "4,1", (double[]){1000, 1000, 1000, 1000});
    start_job(2, TRAIN "--loss mse --lr 1e-6");
    ends(parties[0], 2, "values left their range");
    ends(parties[1], 2, "'loss' is not a result");
    ends(parties[2], 0, NULL);
    assert_int_equal(access("losses.npy", F_OK), -1);
}

/* The last batch has three rows, and a single row would lose its axis. */
static void a_short_batch_leaves_no_worker_a_single_row(void **state) {
    (void)state;
    put_training_job();
    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_weight("w", "4,1", (double[]){0.5, 0.25, -0.5, 0.125});
    onnx_node("MatMul", "x w", "z");
    onnx_node("Squeeze", "z", "y");
    onnx_output("y", ONNX_FLOAT, "N");
    onnx_save("m.onnx");
    const char *command = "train m.onnx --input x.npy --labels ids.npy --loss mse --lr 0.1 "
                          "--batch 19 --no-shuffle --rounding exact";
    succeeds("trefoil %s --save one.onnx --mode sim", command);
    run_job(2, text_of("%s --save new.onnx", command));
    succeeds("cmp one.onnx new.onnx");
}

static int common_checkpoint(void) {
    int oldest = newest_checkpoint("state", 0);
    for (int p = 1; p < 3; p++)
        if (newest_checkpoint("state", p) < oldest)
            oldest = newest_checkpoint("state", p);
    return oldest;
}

static void start_checkpointed(int workers, recipe how) {
    start_job(workers,
              text_of(TRAIN "%s --checkpoint state --checkpoint-every 2", options_of(how)));
}

/* Adam's state goes from the slices of two workers to those of three, to one, and to two again. */
static void a_killed_worker_is_named_and_any_number_resumes(void **state) {
    (void)state;
    put_training_job();
    recipe how = {CROSS_ENTROPY,     .adam = true, .rate = 0.002,
                  .epochs = 1000000, .batch = 8,   .seed = 9};
    start_checkpointed(2, how);
    await_line(parties[1], "epoch 2 of");
    assert_int_equal(kill(worker_pid(2, 1), SIGKILL), 0);
    ends(parties[0], 3, "worker 1 of party 2 was killed");
    ends(parties[1], 3, "worker 1 of party 2 was killed");
    ends(parties[2], 128 + SIGKILL, "rank 1");
    assert_int_equal(access("new.onnx", F_OK), -1);

    static const int counts[] = {3, 1, 2};
    for (int i = 0; i < 3; i++) {
        int resumed = common_checkpoint();
        how.epochs = resumed / 3 + 2;
        start_checkpointed(counts[i], how);
        all_end(0, text_of("Resuming after step %d of", resumed));
        check_job(how, resumed);
    }
}

static void both_trios_get_through_resets(void **state) {
    (void)state;
    put_training_job();
    put_proxied_workers();
    const recipe how = {CROSS_ENTROPY, .rate = 0.05, .momentum = 0.5, .epochs = 4, .batch = 8};
    const char *command = text_of(TRAIN "%s", options_of(how));
    run_job(2, command);
    proxy *breaking[] = {links[0], other_links[1]};
    for (int i = 0; i < 2; i++) {
        breaking[i]->reset_every = breaking[i]->passed[BULK_PORT] / 5;
        breaking[i]->reset_at = breaking[i]->passed[BULK_PORT] + breaking[i]->reset_every;
    }
    start_job(2, command);
    all_end(0, "Worker 1: A link broke");
    assert_true(reported("report0.json", "reconnections") >= 4);
    check_job(how, 0);
}

static void put_model_with(const char *op, const char *inputs) {
    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_weight("w", "4,3", (double[FEATURES * CLASSES]){1, 2, 3});
    static const char *const norm[] = {"scale", "shift", "mean", "variance"};
    for (int i = 0; i < 4; i++)
        onnx_weight(norm[i], "3", (double[]){1, 2, 3 + i});
    onnx_node("MatMul", "x w", "z");
    if (inputs)
        onnx_node(op, inputs, "y");
    else
        onnx_node_with(op, "z", "y", "axis", 0);
    onnx_output("y", ONNX_FLOAT, "N,3");
    onnx_save("m.onnx");
}

static void only_batches_whose_rows_stay_apart_are_divided(void **state) {
    (void)state;
    put_training_job();
    const char *command =
        "train m.onnx --input x.npy --labels hot.npy --save new.onnx --loss mse --lr 0.1";
    start_job(3, text_of("%s --batch 2", command));
    all_end(2, "3 workers need at least 3 rows in a batch, not 2");
    put_model_with("Softmax", NULL);
    start_job(2, command);
    all_end(
        2,
        "workers cannot divide a batch of 22 rows into parts of 11: the model combines the rows");
    put_model_with("BatchNormalization", "z scale shift mean variance");
    start_job(2, command);
    all_end(2, "workers cannot divide a batch: batch normalization");
    put_model_with("Dropout", "z");
    run_job(2, command);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workers_test(three_workers_train_as_floating_point_does),
        workers_test(exact_rounding_gives_the_bits_of_one_worker),
        workers_test(an_overflow_at_one_worker_spoils_the_model),
        workers_test(the_losses_do_not_tell_in_which_slice_an_overflow_was),
        workers_test(a_short_batch_leaves_no_worker_a_single_row),
        workers_test(a_killed_worker_is_named_and_any_number_resumes),
        workers_test(both_trios_get_through_resets),
        workers_test(only_batches_whose_rows_stay_apart_are_divided),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
