/* --rounding, and what `trefoil cost` says of privacy. */
#include <jansson.h>
#include <string.h>

#include "cli/samples.h"

#define INFER "trefoil infer m.onnx --input x.npy --batch 20 --in-flight 3"
#define TRAIN                                                                                      \
    "trefoil train m.onnx --input x.npy --labels y.npy@2 --loss mse --optimizer adam --batch 5 "   \
    "--shuffle-seed 1"

static void exact_inference_writes_plaintext_modes_file(void **state) {
    (void)state;
    put_job(50);
    succeeds(INFER " --rounding exact --output plain.csv --mode plain");
    succeeds(INFER " --rounding exact --output local.csv --report exact.json");
    succeeds(INFER " --rounding exact --output sim.npy@2 --mode sim");
    succeeds(INFER " --rounding random --output random.csv");
    check_result("sim.npy", 50);
    assert_string_equal(get_file("local.csv", NULL), get_file("plain.csv", NULL));
    assert_string_not_equal(get_file("random.csv", NULL), get_file("plain.csv", NULL));
    assert_contains(get_file("exact.json", NULL), "\"rounding\": \"exact\"");

    succeeds("trefoil cost m.onnx --input x.npy --batch 20 --in-flight 3 --rounding exact --report "
             "cost.json");
    assert_int_equal(reported("cost.json", "bytes"), reported("exact.json", "bytes"));
    fails(2, "random", INFER " --rounding nearest --output y.npy");
}

static void exact_training_saves_plaintext_modes_model_across_a_checkpoint(void **state) {
    (void)state;
    double labels[25 * CLASSES];
    put_job(25);
    fill_random(labels, sizeof labels / sizeof *labels, 1);
    put_npy("y.npy", "25,3", labels);
    succeeds("trefoil keygen --local keys");
    succeeds(TRAIN " --rounding exact --epochs 2 --save plain.onnx --mode plain");
    const char *kept = TRAIN " --save local.onnx --keys keys --checkpoint state";
    succeeds("%s --rounding exact --epochs 1", kept);
    fails(2, "other data, weights or settings", "%s --epochs 2", kept);
    assert_contains(succeeds("%s --rounding exact --epochs 2", kept)->err, "after step 5 of 10");
    succeeds("cmp local.onnx plain.onnx");
    ends(start("cmp -s local.onnx m.onnx"), 1, NULL);
}

static void cost_says_what_was_checked_and_what_depends_on_masks(void **state) {
    (void)state;
    onnx_input("x", ONNX_FLOAT, "2,4");
    onnx_node("Relu", "x", "plain");
    onnx_node("Tanh", "x", "curved");
    onnx_output("plain", ONNX_FLOAT, "2,4");
    onnx_output("curved", ONNX_FLOAT, "2,4");
    onnx_save("m.onnx");
    for (int exact = 0; exact < 2; exact++) {
        const char *told = succeeds("trefoil cost m.onnx --rounding %s --report r.json",
                                    exact ? "exact" : "random")
                               ->out;
        json_t *report = json_load_file("r.json", 0, NULL), *names;
        int padded, reveals;
        assert_int_equal(json_unpack(report, "{s:{s:{s:i, s:i}, s:o}}", "privacy", "run", "padded",
                                     &padded, "reveals", &reveals, "depend_on_masks", &names),
                         0);
        assert_true(padded > 20 && reveals == 2);
        assert_contains(told, text_of("run     %d under a fresh pad", padded));
        assert_int_equal(json_array_size(names), !exact);
        if (!exact)
            assert_string_equal(json_string_value(json_array_get(names, 0)), "curved");
        json_decref(report);
        assert_contains(told, "depends on no mask");
        assert_int_equal(strstr(told, "depends on masks") != NULL, !exact);
        assert_int_equal(strstr(told, "--rounding exact") != NULL, !exact);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(exact_inference_writes_plaintext_modes_file),
        command_test(exact_training_saves_plaintext_modes_model_across_a_checkpoint),
        command_test(cost_says_what_was_checked_and_what_depends_on_masks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
