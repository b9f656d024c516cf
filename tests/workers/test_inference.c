/* Inference that is divided among workers. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/samples.h"
#include "workers/mpirun.h"

static void two_workers_halve_the_rows_and_write_one_file(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    assert_int_equal(mkdir("host1.1", 0700), 0);
    succeeds("cp m.onnx x.npy host1.1");
    run_job(2, "infer m.onnx --input x.npy --output out/y.npy --rounding exact");
    check_result("out/y.npy", INFER_ROWS);
    succeeds("trefoil infer m.onnx --input x.npy --output plain.npy --mode plain");
    succeeds("cmp out/y.npy plain.npy");
    assert_int_equal(count_files("out"), 1);
    assert_int_equal(count_files("host1.1"), 2);
    assert_int_equal(reported("report1.json", "workers"), 2);
    assert_int_equal(reported("report1.json", "batch_rows"), (INFER_ROWS + 1) / 2);
    assert_int_equal(count_of(parties[1]->err, "Done in"), 1);
}

/* A stretch has at most 256 runs, so these take several turns, of which the last is uneven. */
static void many_batches_reach_recipients_and_a_sharing_in_order(void **state) {
    (void)state;
    enum { ROWS = 2 * (3 * 256 + 4) - 1 };
    put_job(ROWS);
    const char *command = "infer m.onnx --input x.npy --batch 2 --in-flight 1 --output out/y.npy@2 "
                          "--output out/y.shares";
    run_job(3, command);
    check_result("out/y.npy", ROWS);
    succeeds(REVEAL "out/y.shares shared.npy");
    check_result("shared.npy", ROWS);
    double bytes = reported("report0.json", "bytes");
    run_job(1, command);
    assert_float_equal(bytes / reported("report0.json", "bytes"), 1, 0.01);
}

static void an_overflow_in_the_last_workers_rows_is_no_result(void **state) {
    (void)state;
    put_job(INFER_ROWS);
    double *x = job_rows(INFER_ROWS);
    for (int i = 0; i < FEATURES; i++)
        x[(INFER_ROWS - 1) * FEATURES + i] = 1.6e7;
    put_npy("x.npy", text_of("%d,%d", INFER_ROWS, FEATURES), x);
    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_weight("w", "4,1", (double[]){1e4, 1e4, 1e4, 1e4});
    onnx_node("MatMul", "x w", "y");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    start_job(2, "infer m.onnx --input x.npy --output out/y.npy --output out/y.shares");
    ends(parties[0], 0, NULL);
    ends(parties[1], 2, "'y' is not a result");
    ends(parties[2], 0, NULL);
    assert_int_equal(access("out/y.npy", F_OK), -1);
    fails(2, "range", REVEAL "out/y.shares out/y.npy");
}

static void rows_that_cannot_be_cut_go_to_one_worker(void **state) {
    (void)state;
    put_npy("x.npy", "4,1", (double[]){0, 0, 0, 0});
    onnx_input("x", ONNX_FLOAT, "N,1");
    onnx_node_with("Softmax", "x", "y", "axis", 0);
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    start_job(2, "infer m.onnx --input x.npy --output y.npy");
    all_end(0, "Only 1 of the 2 workers have work");
    assert_close(get_npy("y.npy", "4,1"), (double[]){0.25, 0.25, 0.25, 0.25}, 4);
}

static void both_trios_get_through_resets(void **state) {
    (void)state;
    enum { ROWS = 600 };
    put_job(ROWS);
    put_proxied_workers();
    run_job(2, INFER "--output out/y.npy --output out/y.shares");
    links[0]->reset_at = links[0]->passed[BULK_PORT] * 3 / 2;
    other_links[1]->reset_every = other_links[1]->passed[BULK_PORT] / 3;
    other_links[1]->reset_at = other_links[1]->passed[BULK_PORT] + other_links[1]->reset_every;
    start_job(2, INFER "--output out/y.npy --output out/y.shares");
    all_end(0, "Worker 1: A link broke");
    check_result("out/y.npy", ROWS);
    succeeds(REVEAL "out/y.shares shared.npy");
    check_result("shared.npy", ROWS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        workers_test(two_workers_halve_the_rows_and_write_one_file),
        workers_test(many_batches_reach_recipients_and_a_sharing_in_order),
        workers_test(an_overflow_in_the_last_workers_rows_is_no_result),
        workers_test(rows_that_cannot_be_cut_go_to_one_worker),
        workers_test(both_trios_get_through_resets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
