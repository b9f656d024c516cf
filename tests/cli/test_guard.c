/* An overflow on shares, as recipients, sharings and checkpoints carry it. */
#include "cli/samples.h"

#define INFER "trefoil infer m.onnx --batch 1 --in-flight 3 --keys keys --input "
#define TRAIN "trefoil train --labels t.csv --loss mse --lr 1e-9 --batch 1 --no-shuffle --quiet "
#define REVEAL "trefoil reveal --key keys/party0.key --key keys/party2.key "
#define NO_RESULT "is not a result"

/* y = tanh(x w w), which looks fine whatever happens inside. Only a row in the middle of bad.csv
 * overflows, and only on the way forward. */
static void put_model(void) {
    onnx_input("x", ONNX_FLOAT, "N,1");
    onnx_weight("w", "1,1", (double[]){1234.5});
    onnx_node("MatMul", "x w", "once");
    onnx_node("MatMul", "once w", "twice");
    onnx_node("Tanh", "twice", "y");
    onnx_output("y", ONNX_FLOAT, "N,1");
    onnx_save("m.onnx");
    put_text("good.csv", "x\n1\n-1\n1\n");
    put_text("bad.csv", "x\n1\n4000\n1\n");
    put_text("t.csv", "t\n1\n-1\n1\n");
    succeeds("trefoil keygen --local keys");
}

static void the_recipient_alone_hears_and_gets_remedies(void **state) {
    (void)state;
    put_model();
    const char *job =
        "trefoil infer m.onnx --input bad.csv@0 --batch 1 --in-flight 3 --output out/y.csv@1";
    process *zero = start_party(0, "%s", job), *two = start_party(2, "%s", job);
    assert_contains(ends(start_party(1, "%s", job), 2, "'y' " NO_RESULT)->err, "trefoil check");
    ends(zero, 0, NULL);
    ends(two, 0, NULL);
    assert_int_equal(count_files("out"), 0);

    succeeds("%s --mode sim --no-guard --report r.json", job);
    assert_contains(get_file("r.json", NULL), "\"guard\": false");
    succeeds("trefoil cost m.onnx --input bad.csv@0 --batch 1 --in-flight 3 --no-guard "
             "--report c.json");
    assert_int_equal(reported("c.json", "bytes"), reported("r.json", "bytes"));
}

static void a_sharing_carries_the_bit_into_reveal_and_later_jobs(void **state) {
    (void)state;
    put_model();
    succeeds(INFER "bad.csv --output bad.shares --report r.json");
    fails(2, NO_RESULT, REVEAL "bad.shares out/y.npy");
    fails(2, NO_RESULT, REVEAL "bad.shares out/y --paddle");
    succeeds("trefoil cost m.onnx --batch 1 --in-flight 3 --input bad.csv --output y.shares "
             "--report c.json");
    assert_int_equal(reported("c.json", "bytes"), reported("r.json", "bytes"));

    succeeds(INFER "bad.csv --input bad.csv --input good.csv --output early.shares");
    fails(2, NO_RESULT, REVEAL "early.shares out/y.npy");

    fails(2, "the job that wrote a sharing", INFER "bad.shares --output out/y.npy");
    succeeds(INFER "bad.shares --output next.shares --no-guard");
    fails(2, NO_RESULT, REVEAL "next.shares out/y.npy");
    /* The sharing has the labels of the second three rows. */
    fails(2, "model is wrong",
          TRAIN "m.onnx --labels bad.shares --input good.csv --input good.csv --keys keys "
                "--save out/m.onnx");
    assert_int_equal(count_files("out"), 0);
}

static void a_clear_bit_passes_and_no_guard_writes_none(void **state) {
    (void)state;
    put_model();
    succeeds(INFER "good.csv --output y.shares");
    succeeds(INFER "y.shares --output z.shares");
    succeeds(REVEAL "z.shares z.npy");
    assert_close(get_npy("z.npy", "3,1"), (double[]){1, -1, 1}, 3);

    succeeds(INFER "good.csv --output bare.shares --no-guard");
    assert_int_equal(get_file("bare.shares.0", NULL)[8], 1);
    assert_int_equal(get_file("y.shares.0", NULL)[8], 3);
}

/* The second job does no step, so all that it knows of the overflow is in the checkpoint. */
static void training_keeps_the_bit_across_a_checkpoint_and_in_its_sharing(void **state) {
    (void)state;
    put_model();
    const char *job = TRAIN "m.onnx --input bad.csv --keys keys --checkpoint state";
    fails(2, "'loss' " NO_RESULT, "%s --save bad.shares --losses out/losses.csv", job);
    fails(2, "model is wrong", "%s --save out/m.onnx", job);
    fails(2, "other data, weights or settings", "%s --save out/m.onnx --no-guard", job);
    fails(2, NO_RESULT, REVEAL "bad.shares out/m.onnx");
    fails(2, NO_RESULT, "trefoil infer bad.shares --input good.csv --output out/y.npy --keys keys");
    fails(2, "model is wrong", TRAIN "bad.shares --input good.csv --save out/m.onnx --keys keys");
    assert_int_equal(count_files("out"), 0);
}

static void parties_that_differ_on_the_guard_say_so(void **state) {
    (void)state;
    put_model();
    process *parties[3];
    for (int i = 0; i < 3; i++)
        parties[i] = start_party(i, "trefoil infer m.onnx --input good.csv --output y.npy %s",
                                 i == 1 ? "--no-guard" : "");
    for (int i = 0; i < 3; i++)
        ends(parties[i], 3, "--no-guard");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(the_recipient_alone_hears_and_gets_remedies),
        command_test(a_sharing_carries_the_bit_into_reveal_and_later_jobs),
        command_test(a_clear_bit_passes_and_no_guard_writes_none),
        command_test(training_keeps_the_bit_across_a_checkpoint_and_in_its_sharing),
        command_test(parties_that_differ_on_the_guard_say_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
