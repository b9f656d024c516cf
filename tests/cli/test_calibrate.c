/* trefoil calibrate and --formats, as a user runs them. */
#include <string.h>

#include "cli/samples.h"
#include "onnx/sketch.h"

#define CALIBRATE "trefoil calibrate m.onnx --input x.npy"
#define INFER "infer m.onnx --input x.npy --output y.npy"

/* The tolerance is a part of the largest output, which is 2.3, and check_result allows 1e-4. */
#define FINE " --tolerance 2e-5"

static void formats_serve_infer_cost_and_check(void **state) {
    (void)state;
    put_job(30);
    const char *told = succeeds(CALIBRATE FINE " --batch 8 --save f.json")->out;
    assert_contains(told, "Gave 8 of 8 tensors");
    assert_contains(told, "without formats");
    assert_contains(get_file("f.json", NULL), "\n    {\"name\": \"x\", \"range_log2\": ");
    succeeds(CALIBRATE FINE " --batch 8 --save again.json");
    succeeds("cmp f.json again.json");

    succeeds("trefoil " INFER " --formats f.json --mode sim --report job.json");
    check_result("y.npy", 30);
    succeeds("trefoil strip m.onnx s.onnx");
    succeeds("trefoil cost s.onnx --shape 30x4 --formats f.json --report cost.json");
    assert_int_equal(reported("cost.json", "bytes"), reported("job.json", "bytes"));
    succeeds("trefoil check m.onnx --input x.npy --formats f.json --tolerance 1e-3");

    succeeds("trefoil keygen --local keys");
    succeeds("trefoil share m.onnx m.shares --cluster keys/cluster.ini");
    succeeds("trefoil infer m.shares --input x.npy --output z.npy --formats f.json --keys keys");
    check_result("z.npy", 30);
}

/* An owner folds a norm or a factor into its weights. With shared weights, other tensors stand in
 * their place, and are far too large for the formats of the folded ones. */
static void formats_of_folded_weights_leave_a_shared_model_right(void **state) {
    (void)state;
#define GEMM "input x f32 n,2\ninit w f32 2,2 = 4 0 0 -8\ninit c f32 2 = 1 2\n"
    static const struct {
        const char *model;
        double right[4];
    } cases[] = {
        {GEMM "y = Gemm x w c alpha=0.01 beta=0.01\noutput y", {0.05, -0.14, -0.11, -0.06}},
        {GEMM "init scale f32 2 = 0.5\ninit bias f32 2 = 0.25\ninit mean f32 2 = 1 2\n"
              "init variance f32 2 = 400\nh = Gemm x w c\n"
              "y = BatchNormalization h scale bias mean variance\noutput y",
         {0.35, -0.15, -0.05, 0.05}}};
    put_npy("x.npy", "2,2", (double[]){1, 2, -3, 1});
    succeeds("trefoil keygen --local keys");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        succeeds("mv %s m.onnx", sketch(cases[i].model));
        succeeds(CALIBRATE FINE " --save f.json");
        succeeds("trefoil share m.onnx m.shares --cluster keys/cluster.ini");
        succeeds(
            "trefoil infer m.shares --input x.npy --output y.npy --formats f.json --keys keys");
        assert_close(get_npy("y.npy", "2,2"), cases[i].right, 4);
    }
}

static void values_past_their_ranges_are_loud_and_get_a_remedy(void **state) {
    (void)state;
    put_job(5);
    succeeds(CALIBRATE " --save f.json");
    succeeds(CALIBRATE " --save wide.json --headroom 1000");
    double *x = job_rows(5);
    x[13] = 300;
    put_npy("x.npy", "5,4", x);
    const char *job = "trefoil infer m.onnx --input x.npy --batch 2 --output out/y.npy";
    fails(2, "more --headroom", "%s --formats f.json --mode sim", job);
    assert_contains(fails(2, "more --headroom", "%s --formats f.json --mode plain", job)->err,
                    "x: input");
    process *check =
        fails(2, "calibrate again", "trefoil check m.onnx --input x.npy --formats f.json");
    assert_contains(check->err, "reaches 300");
    assert_int_equal(count_files("out"), 0);
    succeeds("%s --formats wide.json --mode sim", job);

    put_text("w.json", "{\"trefoil_formats\": 1, \"tensors\": "
                       "[{\"name\": \"w\", \"range_log2\": -4, \"step_log2\": -12}]}");
    fails(2, "calibrate again", "%s --formats w.json --mode sim", job);
}

static void put_factor(double weight) {
    onnx_input("x", ONNX_FLOAT, "N,1");
    onnx_weight("w", "1,2", (double[]){0.5, weight});
    onnx_node("MatMul", "x w", "y");
    onnx_output("y", ONNX_FLOAT, "N,2");
    onnx_save("m.onnx");
}

static void a_weight_that_has_outgrown_its_format_is_refused_to_its_owner(void **state) {
    (void)state;
    put_factor(0.75);
    put_npy("x.npy", "2,1", (double[]){1, -2});
    succeeds(CALIBRATE " --save f.json");
    put_factor(77);
    succeeds("trefoil strip m.onnx s.onnx");
    succeeds("trefoil keygen --local keys");
    process *parties[3];
    for (int i = 0; i < 3; i++)
        parties[i] =
            start_party(i, "trefoil infer %s --input x.npy --output out/y.npy --formats f.json",
                        i ? "s.onnx" : "m.onnx");
    const char *told = ends(parties[0], 2, "calibrate again")->err;
    assert_contains(told, "'w': the value at [0,1]");
    assert_null(strstr(told, "77"));
    for (int i = 1; i < 3; i++)
        assert_null(strstr(ends(parties[i], 3, "party 0")->err, "'w'"));
    assert_int_equal(count_files("out"), 0);
}

static void owners_hear_of_values_far_below_their_formats(void **state) {
    (void)state;
    const char *job =
        "trefoil infer m.onnx --input x.npy --output y.npy --formats f.json --mode sim";
    put_factor(77);
    put_npy("x.npy", "2,1", (double[]){1, -2});
    succeeds(CALIBRATE " --save f.json");
    assert_null(strstr(succeeds("%s", job)->err, "too small"));
    put_npy("x.npy", "2,1", (double[]){1e-3, -2e-3});
    assert_contains(succeeds("%s", job)->err, "far too small for its format");
    put_npy("x.npy", "2,1", (double[]){1, -2});
    put_factor(0.3);
    fails(2, "'w': its values are far too small for its format", "%s", job);
    put_factor(7700);
    fails(2, "the weights have changed", "trefoil check m.onnx --input x.npy --formats f.json");
}

static void an_output_that_is_listed_twice_counts_once(void **state) {
    (void)state;
    onnx_output("y", ONNX_FLOAT, "N,2");
    put_factor(0.75);
    put_npy("x.npy", "2,1", (double[]){1, -2});
    succeeds(CALIBRATE " --save f.json");
}

static void formats_of_another_model_or_party_are_refused(void **state) {
    (void)state;
    put_job(5);
    succeeds(CALIBRATE " --save f.json");
    put_network("other.onnx", "5", 1);
    fails(2, "calibrated for another model", "trefoil cost other.onnx --formats f.json");
    fails(2, "not JSON", "trefoil " INFER " --formats m.onnx");
    put_text("bare.json", "{\"trefoil_formats\": 1, \"tensors\": "
                          "[{\"name\": \"q\", \"range_log2\": 1, \"step_log2\": 0}]}");
    fails(2, "names no tensor", "trefoil cost m.onnx --formats bare.json");

    succeeds("trefoil keygen --local keys");
    process *parties[3];
    for (int i = 0; i < 3; i++)
        parties[i] = start_party(i, "trefoil " INFER "%s", i == 2 ? "" : " --formats f.json");
    for (int i = 0; i < 3; i++)
        ends(parties[i], 3, "--formats");
}

static void bad_usage_is_refused_and_overwrites_nothing(void **state) {
    (void)state;
    put_job(5);
    put_text("m.onnx.data", "weights");
    succeeds("ln -s x.npy link.json");
    const char *before = succeeds("cksum m.onnx m.onnx.data x.npy")->out;
    fails(2, "give --save", CALIBRATE);
    fails(2, "overwrite the model", CALIBRATE " --save ./m.onnx");
    fails(2, "overwrite an input", CALIBRATE " --save link.json");
    fails(2, "does not end in .json", CALIBRATE " --save m.onnx.data");
    fails(2, "needs a file", CALIBRATE " --save -");
    fails(2, "cannot write", CALIBRATE " --save absent/f.json");
    fails(2, "headroom", CALIBRATE " --save out/f.json --headroom 0.5");
    fails(2, "no share files", "trefoil calibrate m.shares --input x.npy --save out/f.json");
    fails(2, "no formats meet the tolerance", CALIBRATE " --save out/f.json --tolerance 1e-12");
    assert_int_equal(count_files("out"), 0);
    assert_string_equal(succeeds("cksum m.onnx m.onnx.data x.npy")->out, before);
}

static void a_report_does_not_replace_the_formats(void **state) {
    (void)state;
    put_job(5);
    succeeds(CALIBRATE " --save f.json");
    const char *before = get_file("f.json", NULL);
    static const char *const commands[] = {INFER, "cost m.onnx", "check m.onnx --input x.npy"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        fails(2, "has the formats", "trefoil %s --formats f.json --report ./f.json", commands[i]);
    assert_string_equal(get_file("f.json", NULL), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(formats_serve_infer_cost_and_check),
        command_test(formats_of_folded_weights_leave_a_shared_model_right),
        command_test(values_past_their_ranges_are_loud_and_get_a_remedy),
        command_test(a_weight_that_has_outgrown_its_format_is_refused_to_its_owner),
        command_test(owners_hear_of_values_far_below_their_formats),
        command_test(an_output_that_is_listed_twice_counts_once),
        command_test(formats_of_another_model_or_party_are_refused),
        command_test(bad_usage_is_refused_and_overwrites_nothing),
        command_test(a_report_does_not_replace_the_formats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
