/* Share files as a job's inputs, weights and outputs. */
#include <stdio.h>

#include "cli/samples.h"

enum { ROWS = 7 };

static void prepare(void) {
    put_job(ROWS);
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil share x.npy x.shares --cluster keys/cluster.ini");
}

static void nobody_at_the_parties_sees_anything(void **state) {
    (void)state;
    prepare();
    succeeds("trefoil keygen analyst");
    onnx_weight("unused", "2", (double[]){1, 2});
    put_network("m.onnx", "N", 0);
    succeeds("trefoil share m.onnx m.shares --cluster keys/cluster.ini");
    succeeds("rm m.onnx x.npy");
    succeeds("trefoil infer m.shares --input x.shares --output out/y.shares --seal-to analyst.pub "
             "--keys keys --batch 3 --in-flight 2");
    assert_int_equal(count_files("out"), 3);
    succeeds("trefoil reveal out/y.shares y.npy --key analyst.key");
    check_result("y.npy", ROWS);
}

static void one_jobs_shares_are_the_next_ones_input(void **state) {
    (void)state;
    prepare();
    succeeds("trefoil infer m.onnx --input x.npy --output y.shares --output out/y.npy --keys keys");
    check_result("out/y.npy", ROWS);
    onnx_input("a", ONNX_FLOAT, "N,3");
    onnx_node("Identity", "a", "b");
    onnx_output("b", ONNX_FLOAT, "N,3");
    onnx_save("copy.onnx");
    succeeds("trefoil infer copy.onnx --input y.shares --output out/b.npy --keys keys");
    check_result("out/b.npy", ROWS);
}

static void a_sharing_joins_an_owners_rows(void **state) {
    (void)state;
    prepare();
    put_npy("more.npy", "2,4", job_rows(ROWS + 2) + ROWS * FEATURES);
    succeeds("trefoil infer m.onnx --input x.shares --input more.npy@2 --output out/y.npy "
             "--keys keys --batch 4");
    check_result("out/y.npy", ROWS + 2);
}

#define FROM_SHARES "trefoil infer m.onnx --input x.shares --output out/y.npy"

static void files_that_do_not_belong_together_are_refused(void **state) {
    (void)state;
    prepare();
    succeeds("trefoil share x.npy again.shares --cluster keys/cluster.ini");
    assert_int_equal(rename("again.shares.2", "x.shares.2"), 0);
    fails(3, "which sharing", FROM_SHARES " --keys keys");
    assert_int_equal(rename("again.shares.0", "x.shares.1"), 0);
    fails(2, "x.shares.1", FROM_SHARES " --keys keys");

    succeeds("trefoil share m.onnx m.shares --cluster keys/cluster.ini");
    put_network("other.onnx", "7", 0);
    succeeds("trefoil strip other.onnx m.shares.onnx");
    fails(2, "does not hold the weights of m.shares.onnx",
          "trefoil infer m.shares --input x.npy --output out/y.npy --keys keys");
    assert_int_equal(count_files("out"), 0);
}

static void shares_need_lasting_keys(void **state) {
    (void)state;
    prepare();
    fails(2, "--keys", FROM_SHARES);
    fails(2, "--keys", "trefoil infer m.onnx --input x.npy --output out/y.shares");
    fails(2, "secret key",
          "trefoil infer m.onnx --input x.npy --output out/y.shares --seal-to keys/party0.key");
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(nobody_at_the_parties_sees_anything),
        command_test(one_jobs_shares_are_the_next_ones_input),
        command_test(a_sharing_joins_an_owners_rows),
        command_test(files_that_do_not_belong_together_are_refused),
        command_test(shares_need_lasting_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
