/* Bad files and a full disk: one clear line, the right status, and no output. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/samples.h"

#define INFER "trefoil infer m.onnx --input x.npy --output out/y.npy"

/* The owner alone, with no peer there, shows that the refusal comes before any connection. */
static void refused(int owner, const char *words, const char *job) {
    if (access("keys", F_OK))
        succeeds("trefoil keygen --local keys");
    ends(start_party(owner, "%s --timeout 20", job), 2, words);
    static const char *const modes[] = {"local", "sim", "plain"};
    for (int i = 0; i < 3; i++)
        fails(2, words, "%s --mode %s", job, modes[i]);
    assert_int_equal(count_files("out"), 0);
}

static void a_wrong_shape(void **state) {
    (void)state;
    put_job(6);
    put_npy("x.npy", "8,3", job_rows(6));
    refused(1, "but x.npy has the shape [8,3]", INFER);
    put_npy("x.npy", "6,2,2", job_rows(6));
    fails(2, "[6,2,2]", INFER);
    put_job(6);
    put_network("m.onnx", "8", 0);
    fails(2, "must have the shape [8,4], but its data has the shape [6,4]", INFER);
    put_npy("more.npy", "2,3", job_rows(6));
    fails(2, "cannot be joined by rows", INFER " --input more.npy@2");
}

static void a_value_that_does_not_fit(void **state) {
    (void)state;
    enum { ROWS = 5000 };
    put_job(ROWS);
    double *x = job_rows(ROWS), *late = &x[4321 * FEATURES + 2];
    *late = NAN;
    put_npy("x.npy", "5000,4", x);
    refused(1, "x.npy: the value at [4321,2] is NaN", INFER);
    *late = -INFINITY;
    put_npy("x.npy", "5000,4", x);
    fails(2, "[4321,2] is infinite", INFER);
    *late = 987654321;
    put_npy("x.npy", "5000,4", x);
    const char *message = fails(2, "[4321,2] is out of range", INFER)->err;
    assert_contains(message, "2^24");
    assert_null(strstr(message, "987"));
    *late = 5000;
    put_npy("x.npy", "5000,4", x);
    fails(2, "2^12", INFER " --precision 24");
}

static void a_weight_that_is_not_a_number(void **state) {
    (void)state;
    put_job(2);
    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_weight("scales", "4", (double[]){1, 2, NAN, 4});
    onnx_node("Mul", "x scales", "y");
    onnx_output("y", ONNX_FLOAT, "N,4");
    onnx_save("m.onnx");
    fails(2, "scales", INFER);
    assert_int_equal(count_files("out"), 0);
}

static void damaged_and_missing_files(void **state) {
    (void)state;
    put_job(6);
    assert_int_equal(truncate("x.npy", 200), 0);
    refused(1, "x.npy", INFER);
    put_job(6);
    assert_int_equal(truncate("m.onnx", 150), 0);
    refused(2, "m.onnx", INFER);
    put_job(6);
    fails(2, "gone.npy", "trefoil infer m.onnx --input gone.npy --output out/y.npy");
    fails(2, "x.npy", "trefoil infer x.npy --input x.npy --output out/y.npy");
    put_text("x.csv", "a,b,c,d\n1,2,3,4\n1,,3,4\n");
    fails(2, "row 3", "trefoil infer m.onnx --input x.csv --output out/y.npy");
}

static void the_owner_has_only_a_stripped_model(void **state) {
    (void)state;
    put_job(6);
    succeeds("trefoil strip m.onnx s.onnx");
    refused(0, "strip", "trefoil infer s.onnx --input x.npy --output out/y.npy");
}

static void all_unsupported_nodes_are_named(void **state) {
    (void)state;
    put_job(6);
    onnx_input("x", ONNX_FLOAT, "N,4");
    onnx_node("NonZero", "x", "a");
    onnx_node("Unique", "a", "b");
    onnx_node("Det", "b", "y");
    onnx_output("y", ONNX_FLOAT, "N,4");
    onnx_save("m.onnx");
    succeeds("trefoil keygen --local keys");
    const char *message = ends(start_party(2, INFER), 2, "NonZero")->err;
    assert_contains(message, "Unique");
    assert_contains(message, "Det");
}

static void names_and_places_that_do_not_exist(void **state) {
    (void)state;
    put_job(6);
    refused(1, "nowhere/y.npy", "trefoil infer m.onnx --input x.npy --output nowhere/y.npy");
    fails(2, "y.txt", "trefoil infer m.onnx --input x.npy --output out/y.txt");
    fails(2, "no input 'z'; it has: x", "trefoil infer m.onnx --input z=x.npy --output out/y.npy");
    fails(2, "no output 'z'", "trefoil infer m.onnx --input x.npy --output z=out/y.npy");
    fails(2, "no data for 'x'", "trefoil infer m.onnx --output out/y.npy");
    fails(2, "two outputs", INFER " --output out/y.npy@2");
    fails(2, "not a shape", "trefoil cost m.onnx --shape 2x-1");
}

static void a_missing_gpu_is_no_reason_to_use_the_cpu(void **state) {
    (void)state;
    put_job(6);
    fails(1, "no GPU can be used", "env CUDA_VISIBLE_DEVICES= " INFER " --device cuda");
    assert_int_equal(count_files("out"), 0);
}

static void a_full_disk_leaves_the_old_file(void **state) {
    (void)state;
    put_job(3000);
    put_text("out/y.npy", "old");
    fails(1, "cannot write out/y.npy", "prlimit --fsize=2000 " INFER " --batch 500");
    assert_string_equal(get_file("out/y.npy", NULL), "old");

    put_job(2); /* now it is the report that does not fit */
    fails(1, "cannot write out/r.json",
          "prlimit --fsize=200 " INFER " --quiet --report out/r.json");
    assert_int_equal(count_files("out"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_wrong_shape),
        command_test(a_value_that_does_not_fit),
        command_test(a_weight_that_is_not_a_number),
        command_test(damaged_and_missing_files),
        command_test(the_owner_has_only_a_stripped_model),
        command_test(all_unsupported_nodes_are_named),
        command_test(names_and_places_that_do_not_exist),
        command_test(a_missing_gpu_is_no_reason_to_use_the_cpu),
        command_test(a_full_disk_leaves_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
