/* trefoil check, as a user runs it. */
#include "cli/samples.h"
#include "onnx/sketch.h"

/* y = x w, for one row at a time. */
static void put_product(double w) {
    onnx_input("x", ONNX_FLOAT, "1,1");
    onnx_output("y", ONNX_FLOAT, "1,1");
    onnx_weight("w", "1", &w);
    onnx_node("Mul", "x w", "y");
    onnx_save("m.onnx");
}

static void a_sound_model_agrees(void **state) {
    (void)state;
    put_job(7);
    process *job = succeeds("trefoil check m.onnx --input x.npy --output out/y.npy --batch 3");
    assert_contains(job->out, "no secrecy");
    assert_contains(job->out, "relu");
    assert_contains(job->out, "agree with floating point");
    assert_int_equal(count_files("out"), 0);
    assert_true(succeeds("trefoil check m.onnx --input x.npy --report -")->out[0] == '{');
}

static void the_tolerance_decides_and_the_advice_holds(void **state) {
    (void)state;
    put_job(7);
    const char *command = "trefoil check m.onnx --input x.npy --tolerance 1e-5 --precision";
    fails(2, "use a precision of 24", "%s 12 --report r.json", command);
    assert_contains(get_file("r.json", NULL), "\"parts\"");
    succeeds("%s %g", command, reported("r.json", "advised_precision"));
}

static void an_overflow_in_a_later_batch_is_named(void **state) {
    (void)state;
    put_product(1231235);
    put_text("x.csv", "x\n2\n1231234\n3\n");
    process *job = fails(2, "overflows: it reaches 1.516e+12",
                         "trefoil check m.onnx --input x.csv --report r.json");
    assert_contains(job->err, "mul");
    assert_contains(job->err, "2^18 times smaller");
    assert_contains(job->out, "<-- first fault");
    assert_contains(job->out, "after batch 2 of 3");
    assert_true(reported("r.json", "culprit") == 2);
}

static void each_output_has_its_own_name(void **state) {
    (void)state;
    sketch("input x f32 1,2; init k i64 1 = 1; best,place = TopK x k; output best; output place");
    put_text("x.csv", "2,7\n");
    process *job = succeeds("trefoil check model.onnx --input x.csv");
    assert_contains(job->out,
                    "Output best: the secure run is off by at most 0; the largest value is 7.");
    assert_contains(job->out,
                    "Output place: the secure run is off by at most 0; the largest value is 1.");
}

static void bad_usage_is_refused(void **state) {
    (void)state;
    put_product(2);
    put_text("x.csv", "x\n2\n");
    fails(2, "no share files", "trefoil check m.onnx --input x.shares");
    fails(2, "no share files", "trefoil check m.shares --input x.csv");
    fails(2, "--mode", "trefoil check m.onnx --input x.csv --mode local");
    fails(2, "tolerance", "trefoil check m.onnx --input x.csv --tolerance 2");
    fails(2, "'x'", "trefoil check m.onnx");
    succeeds("trefoil strip m.onnx stripped.onnx");
    fails(2, "stripped", "trefoil check stripped.onnx --input x.csv");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_sound_model_agrees),
        command_test(the_tolerance_decides_and_the_advice_holds),
        command_test(an_overflow_in_a_later_batch_is_named),
        command_test(each_output_has_its_own_name),
        command_test(bad_usage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
