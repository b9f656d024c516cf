/* What `trefoil strip` keeps and says, and jobs on models whose integers are weights. */
#include <string.h>

#include "cli/samples.h"
#include "onnx/sketch.h"

#define RING "0 N 0 0 N  N 0 N 0 0  0 N 0 N 0  0 0 N 0 N  N 0 0 N 0"
#define CAUSAL "0 N N N N  0 0 N N N  0 0 0 N N  0 0 0 0 N  0 0 0 0 0"

static const char *filled(const char *matrix, const char *fill) {
    const char *text = "";
    for (; *matrix; matrix++)
        text = *matrix == 'N' ? text_of("%s%s", text, fill) : text_of("%s%c", text, *matrix);
    return text;
}

static const char *strip(const char *type, const char *values, const char *nodes) {
    sketch(text_of("input x f32 5,5; init t %s 5,5 = %s; init low f32 - = -inf; %s;"
                   "y = Softmax s; output y",
                   type, values, nodes));
    return succeeds("trefoil strip model.onnx stripped.onnx")->err;
}

static void it_names_what_it_keeps_and_warns_of_data(void **state) {
    (void)state;
    const char *said = strip("f32", filled(RING, "-inf"), "s = Add x t");
    assert_contains(said, "Kept 't' [5,5]: an attention mask.\nKept 'low' []: a scalar.\n");
    assert_contains(said, "Warning: every party learns 't' [5,5], a large mask that is not causal");
    assert_null(strstr(strip("f32", filled(CAUSAL, "-inf"), "s = Add x t"), "Warning"));

    const char *row = "0 -1e4 -1e4 0 -1e4 ";
    said = strip("f32", text_of("%s%s%s%s%s", row, row, row, row, row), "s = Add x t");
    assert_contains(said, "Warning: every party learns 't' [5,5]");

    said = strip("bool", filled(RING, "1"), "s = Where t x low");
    assert_contains(said, "Left out 1 secret");
    assert_null(strstr(said, "'t'"));
    said = strip("bool", filled(CAUSAL, "1"), "s = Where t low x");
    assert_contains(said, "Kept 't' [5,5]: a regular pattern.");
    assert_null(strstr(said, "Warning"));

    said = strip("i64", filled(RING, "3"), "s = Gather x t");
    assert_contains(said, "Warning: every party learns 't' [5,5], which is large");
}

/* y = x (0.5 q) + b, where q spells "wxyz". */
static void put_quantized(void) {
    sketch("input x f32 n,2; init q i8 2,2 = 119 120 121 122; init s f32 - = 0.5;"
           "init b f32 2 = 1 2; f = Cast q to=1; w = Mul f s; p = MatMul x w; y = Add p b;"
           "output y f32 n,2");
    put_npy("x.npy", "1,2", (double[]){1, -1});
    succeeds("trefoil keygen --local keys");
}

static bool holds_weights(const char *path) {
    size_t bytes;
    const char *content = get_file(path, &bytes);
    return memmem(content, bytes, "wxyz", 4);
}

#define INFER "infer --input x.npy --output y.npy"

static void quantized_weights_stay_with_their_owner(void **state) {
    (void)state;
    put_quantized();
    succeeds("trefoil strip model.onnx stripped.onnx");
    assert_true(holds_weights("model.onnx") && !holds_weights("stripped.onnx"));
    run_three(INFER, "model.onnx", "stripped.onnx");
    assert_close(get_npy("y.npy", "1,2"), (double[]){0, 1}, 2);

    succeeds("trefoil share model.onnx m.shares --cluster keys/cluster.ini");
    assert_false(holds_weights("m.shares.onnx"));
    succeeds("trefoil " INFER " m.shares --keys keys");
    assert_close(get_npy("y.npy", "1,2"), (double[]){0, 1}, 2);
}

static void only_the_owner_makes_them_public(void **state) {
    (void)state;
    put_quantized();
    succeeds("trefoil strip model.onnx open.onnx --public q");
    run_three(INFER, "model.onnx --public q", "open.onnx");
    process *parties[3];
    for (int p = 0; p < 3; p++)
        parties[p] = start_party(p, "trefoil " INFER " %s", p ? "open.onnx" : "model.onnx");
    for (int p = 0; p < 3; p++)
        ends(parties[p], 3, p ? NULL : "on the model");
}

/* The mean squared error against 0 has the slope y in b, so a step at 0.5 halves y. */
#define TRAIN "train --input x.npy --labels zeros.npy --loss mse --lr 0.5"

static void training_leaves_them_as_they_are(void **state) {
    (void)state;
    put_quantized();
    put_npy("zeros.npy", "1,2", (double[]){0, 0});
    succeeds("trefoil strip model.onnx stripped.onnx");
    run_three(TRAIN " --save one.shares", "model.onnx", "stripped.onnx");
    assert_false(holds_weights("one.shares.onnx"));
    succeeds("trefoil " INFER " one.shares --keys keys");
    assert_close(get_npy("y.npy", "1,2"), (double[]){0, 0.5}, 2);

    succeeds("trefoil share model.onnx m.shares --cluster keys/cluster.ini");
    succeeds("trefoil " TRAIN " m.shares --epochs 2 --save two.onnx@2 --keys keys");
    assert_true(holds_weights("two.onnx"));
    succeeds("trefoil " INFER " two.onnx --mode plain");
    assert_close(get_npy("y.npy", "1,2"), (double[]){0, 0.25}, 2);
}

/* No owner can dequantize these, and the bias's scale is a twentieth of a step of the ring. */
static void a_sharing_keeps_the_digits_of_its_scales(void **state) {
    (void)state;
    sketch("input x f32 n,2; init s f32 - = 0.02; init z u8 - = 100; init ws f32 2 = 1e-5 0.003;"
           "init w i8 2,2 = 100 -120 -50 80; init wz i8 2 = 0 10; init b i32 2 = 5000000 -10000;"
           "q = QuantizeLinear x s z; y = ms:QGemm q s z w ws wz b; output y f32 n,2");
    put_npy("x.npy", "1,2", (double[]){1, -3});
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil share model.onnx m.shares --cluster keys/cluster.ini");
    succeeds("trefoil " INFER " m.shares --keys keys");
    assert_close(get_npy("y.npy", "1,2"), (double[]){1.002, -1.41}, 2);
    succeeds("trefoil calibrate model.onnx --input x.npy --save f.json");
    fails(2, "drop --formats", "trefoil " INFER " m.shares --keys keys --formats f.json");
}

/* y = 2 min(x + b, 1.5) is (2, 3), so the slope in b is 2 y where nothing saturates: (4, 0). */
static void gradients_pass_through_frozen_quantizers(void **state) {
    (void)state;
    sketch("input x f32 n,2; init b f32 2 = 0 3; init s f32 - = 0.01; init z u8 - = 105;"
           "init two f32 - = 2; a = Add x b; q = QuantizeLinear a s z; d = DequantizeLinear q s z;"
           "y = Mul d two; output y f32 n,2");
    put_npy("x.npy", "1,2", (double[]){1, -1});
    put_npy("zeros.npy", "1,2", (double[]){0, 0});
    succeeds("trefoil " TRAIN " model.onnx --train-only b --save t.onnx --mode sim");
    succeeds("trefoil " INFER " t.onnx --mode plain");
    assert_close(get_npy("y.npy", "1,2"), (double[]){-2, 3}, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(it_names_what_it_keeps_and_warns_of_data),
                                       command_test(quantized_weights_stay_with_their_owner),
                                       command_test(only_the_owner_makes_them_public),
                                       command_test(training_leaves_them_as_they_are),
                                       command_test(a_sharing_keeps_the_digits_of_its_scales),
                                       command_test(gradients_pass_through_frozen_quantizers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
