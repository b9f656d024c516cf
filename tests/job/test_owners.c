/* Weights with owners of their own, frozen weights, and saving only what was trained. */
#include <string.h>

#include "cli/samples.h"
#include "onnx/sketch.h"

/* No number of fraction bits would hold all of these. */
static const float base[] = {1e-30F, 0.1F, -3.3333333F, 1e-7F};
#define BASE "1e-30 0.1 -3.3333333 1e-7"

/* y = x (base + lora), with lora = 0.5 everywhere. */
static void put_adapted(void) {
    sketch("input x f32 n,2\ninit base f32 2,2 = " BASE "\ninit lora f32 2,2 = 0.5\n"
           "a = MatMul x base\nb = MatMul x lora\ny = Add a b\noutput y");
    put_text("x.csv", "a,b\n1,0\n0,1\n");
    put_text("t.csv", "a,b\n1,2\n3,4\n");
}

/* On these two rows, each step takes lora a quarter of the way to t - base. */
static void check_after(int steps, const char *model) {
    double right[4], left = 1;
    for (int i = 0; i < steps; i++)
        left *= 0.75;
    for (int i = 0; i < 4; i++)
        right[i] = i + 1 + left * (base[i] + 0.5 - (i + 1));
    succeeds("trefoil infer %s --input x.csv --output y.npy", model);
    assert_close(get_npy("y.npy", "2,2"), right, 4);
}

static bool has_base(const char *path) {
    size_t bytes;
    const char *file = get_file(path, &bytes);
    return memmem(file, bytes, base, sizeof base) != NULL;
}

#define STEP "--input x.csv --labels t.csv --loss mse --lr 0.5 --train-only 'lo*' "
#define TRAIN "trefoil train model.onnx " STEP

static void a_customer_trains_and_keeps_an_adapter(void **state) {
    (void)state;
    put_adapted();
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil strip model.onnx stripped.onnx");
    const process *vendor =
        run_three("train " STEP "--save-trained adapter.onnx@1", "model.onnx", "stripped.onnx");
    assert_contains(vendor->err, "Party 1 will learn the trained weights: lora (4 values).\n");
    assert_null(strstr(vendor->err, "also"));
    assert_false(has_base("adapter.onnx") || strstr(get_file("adapter.onnx", NULL), "base"));
    check_after(1, "model.onnx --weights 'lo*=adapter.onnx@1'");

    /* Only its owner needs the adapter's file. */
    process *parties[3];
    for (int p = 0; p < 3; p++)
        parties[p] = start_party(p,
                                 "trefoil train %s.onnx " STEP
                                 "--weights lora=%s.onnx@1 --save-trained adapter.onnx@1",
                                 p ? "stripped" : "model", p == 1 ? "adapter" : "missing");
    for (int p = 0; p < 3; p++)
        ends(parties[p], 0, NULL);
    check_after(2, "model.onnx@2 --weights lora=adapter.onnx@public");
    assert_contains(succeeds("trefoil cost stripped.onnx --weights lora=missing.onnx@1")->out,
                    "4 values in 1 tensors, lora               known to party 1");
}

static void every_recipient_gets_frozen_weights_bit_for_bit(void **state) {
    (void)state;
    put_adapted();
    const char *saves = "--save a.onnx@0 --save b.onnx@1 --save c.onnx@public";
    for (const char *const *mode = (const char *[]){"local", "plain", NULL}; *mode; mode++) {
        const char *told = succeeds(TRAIN "%s --mode %s --report run.json", saves, *mode)->err;
        assert_contains(told, "Party 1 will also learn the untrained weights of party 0: base (4");
        assert_null(strstr(told, "Party 0 will also"));
        assert_true(strstr(told, "will also") < strstr(told, "epoch 1"));
        assert_true(has_base("a.onnx"));
        succeeds("sh -c 'cmp a.onnx b.onnx && cmp a.onnx c.onnx && rm a.onnx c.onnx'");
        check_after(1, "b.onnx");
    }
    succeeds(TRAIN "%s --report run.json", saves);
    assert_contains(
        succeeds("trefoil cost train model.onnx " STEP "%s --report cost.json", saves)->out,
        "All parties will also learn");
    assert_true(reported("run.json", "bytes") == reported("cost.json", "bytes"));

    /* The base is party 2's now, and the model's owner has none of it. */
    succeeds(TRAIN "--weights base=model.onnx@2 --save d.onnx@0");
    assert_true(has_base("d.onnx"));
}

static void an_adapter_can_stay_shared(void **state) {
    (void)state;
    put_adapted();
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil share model.onnx m.shares --cluster keys/cluster.ini");
    ends(start("trefoil train m.shares " STEP "--save-trained a.shares --save all.shares --save "
               "all.onnx@2 --keys keys"),
         0, "The trained weights will stay shared, in a.shares");
    check_after(1, "m.shares --weights lora=a.shares --keys keys");
    check_after(1, "model.onnx --weights lora=a.shares --keys keys");
    check_after(1, "all.shares --keys keys");
    check_after(1, "all.onnx");
    fails(2, "only some of the model's weights",
          "trefoil infer a.shares --input x.csv --output y.npy --keys keys");
    succeeds("trefoil reveal a.shares a.onnx --key keys/party0.key --key keys/party1.key");
    check_after(1, "model.onnx --weights lora=a.onnx");
    succeeds(TRAIN "--save whole.shares --keys keys --epochs 2 --checkpoint state");
    succeeds(TRAIN "--save whole.shares --keys keys --epochs 3 --checkpoint state");
    check_after(3, "whole.shares --keys keys");
}

static void wrong_weights_are_refused(void **state) {
    (void)state;
    sketch("init lora f32 4 = 0.5\noutput lora");
    succeeds("mv model.onnx flat.onnx");
    put_adapted();
    succeeds("trefoil strip model.onnx stripped.onnx");
    static const char *const cases[][2] = {
        {"--weights flat.onnx", "needs a pattern"},
        {"--weights 'x*=model.onnx'", "to match 'x*'"},
        {"--weights lora=flat.onnx", "another type or shape"},
        {"--weights base=flat.onnx", "lacks the values of 'base'"},
        {"--weights lora=stripped.onnx@1", "lacks the values of 'lora'"},
        {"--train-only 'z*'", "no weight matches 'z*'"},
        {"--freeze lora", "no parameter that can be trained"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        fails(2, cases[i][1], TRAIN "--save new.onnx %s", cases[i][0]);
}

static void no_weights_are_lost_or_passed_over(void **state) {
    (void)state;
    const char *scaled = "input x f32 n,2\ninit lora f32 2,2 = 0.5\ninit lora_scale f32 - = %d\n"
                         "a = MatMul x lora\ny = Mul a lora_scale\noutput y";
    put_adapted();
    succeeds("cp model.onnx own.onnx");
    fails(2, "overwrite the model", TRAIN "--weights '*=own.onnx@0' --save-trained own.onnx@1");
    fails(2, "would lose the weights", TRAIN "--weights '*=own.onnx@1' --save-trained own.onnx@1");
    succeeds("cmp model.onnx own.onnx");

    write_bytes("lora.bin", base, sizeof base);
    sketch("external lora f32 2,2 = location=lora.bin\noutput lora");
    fails(2, "the model's weights",
          "trefoil train own.onnx " STEP
          "--weights lora=model.onnx --save a.onnx --report lora.bin");

    sketch(text_of(scaled, 8));
    succeeds("mv model.onnx eight.onnx");
    sketch(text_of(scaled, 1));
    fails(2, "another 'lora_scale'", TRAIN "--weights 'lo*=eight.onnx' --save a.onnx");

    succeeds("trefoil keygen --local keys");
    succeeds(TRAIN "--save a.onnx --keys keys --checkpoint state");
    fails(2, "a checkpoint",
          TRAIN "--save a.onnx --keys keys --checkpoint state --report state/*.0");

    sketch("input x f32 n,2\ninit g f32 2 = 3e9\ninit v f32 2 = 2e9\ninit lora f32 2 = 0.5\n"
           "r = Div g v\na = Mul x r\ny = Add a lora\noutput y");
    fails(2, "'g' cannot go into a sharing", TRAIN "--save a.shares --keys keys");
}

static double step_bytes(const char *options) {
    succeeds("trefoil cost train model.onnx --shape 4x512 --labels-shape 4x512 --loss mse --lr 0.1 "
             "--report r.json %s",
             options);
    return reported("r.json", "step_bytes");
}

/* The gradient has to pass back through the frozen matrix. */
static void a_frozen_matrix_adds_nothing_to_a_step(void **state) {
    (void)state;
    sketch("input x f32 n,512\ninit b f32 512 = 0.5\ninit base f32 512,512 = 0.01\n"
           "h = Add x b\ny = MatMul h base\noutput y");
    double frozen = step_bytes("--freeze base");
    assert_true(frozen < 1.5 * step_bytes("--public base"));
    assert_true(frozen < 512 * 512);
}

static void frozen_statistics_stay(void **state) {
    (void)state;
    sketch("input x f32 n,2\ninit scale f32 2 = 1 2\ninit bias f32 2 = 0.5 1.5\n"
           "init mean f32 2 = 0.123 0.456\ninit var f32 2 = 0.789 1.234\n"
           "y = BatchNormalization x scale bias mean var\noutput y");
    put_text("x.csv", "a,b\n1,0\n0,1\n");
    const char *job = "trefoil train model.onnx --input x.csv --labels x.csv --loss mse --lr 0.1";
    ends(start("%s --save-trained a.onnx", job), 0, "weights: scale, bias, mean, var (8");
    ends(start("%s --save b.onnx --freeze mean --freeze var", job), 0, "weights: scale, bias (4");
    size_t bytes;
    const char *file = get_file("b.onnx", &bytes);
    assert_non_null(memmem(file, bytes, (float[]){0.123F, 0.456F}, 2 * sizeof(float)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_customer_trains_and_keeps_an_adapter),
        command_test(every_recipient_gets_frozen_weights_bit_for_bit),
        command_test(an_adapter_can_stay_shared),
        command_test(wrong_weights_are_refused),
        command_test(no_weights_are_lost_or_passed_over),
        command_test(a_frozen_matrix_adds_nothing_to_a_step),
        command_test(frozen_statistics_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
