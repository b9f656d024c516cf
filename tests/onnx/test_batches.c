/* Which models may have their rows cut into batches. */
#include <stdio.h>
#include <string.h>

#include "sketch.h"
#include "trial.h"

#define FIXTURES SOURCE_DIR "/tests/onnx/fixtures/"

/* An input whose name starts with "whole" is not cut. Other open dimensions than the first are 5.
 */
static trf_status build(void *user, trf_graph *graph, int64_t rows, trf_error *error) {
    (void)error;
    const trf_model *model = user;
    trf_tensor *inputs[MOST_PORTS], *outputs[MOST_PORTS];
    const trf_model_value *port;
    for (size_t i = 0; (port = trf_model_input(model, i)); i++) {
        bool whole = !strncmp(port->name, "whole", 5);
        trf_shape shape = port->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = !axis && !whole ? rows : shape.dims[axis] < 0 ? 5 : shape.dims[axis];
        inputs[i] =
            trf_input_kind(graph, port->name, shape, whole ? TRF_PUBLIC : TRF_PARTY(1), port->kind);
    }
    trf_status status = trf_model_build(model, graph, inputs, outputs, NULL);
    for (size_t i = 0; !status && (port = trf_model_output(model, i)); i++)
        trf_output(outputs[i], port->name, TRF_PARTY(1));
    return status;
}

/* The size that is chosen, or 0 with the reason in `error`. */
static int64_t choose(const char *path, int64_t rows, bool fixed, int64_t batch, trf_error *error) {
    trf_model *model = load(path);
    *error = (trf_error){0};
    trf_status status = trf_choose_batch(build, model, rows, fixed, &batch, error);
    trf_model_free(model);
    assert_int_equal(status, error->status);
    return status ? 0 : batch;
}

static void assert_cut(const char *what, const char *path) {
    for (int64_t batch = 1; batch <= 7; batch += 3) {
        trf_error error;
        if (choose(path, 300, false, batch, &error) != batch)
            fail_msg("%s, in batches of %d: %s", what, (int)batch, error.message);
    }
}

static const char *with_parts(const char *formula) {
    static char text[1024];
    snprintf(text, sizeof text,
             "input x f32 n,4; init zero i64 1 = 0; init one i64 1 = 1; init last i64 1 = -1;"
             "init far i64 1 = 4000000000; init o i64 - = 0; init i i64 - = 1;"
             "d = Shape x; n = Gather d o; count = Cast n to=1; at = Range o n i;"
             "column = Unsqueeze at one; %s; output y",
             formula);
    return sketch(text);
}

static void rows_that_stay_apart_are_cut(void **state) {
    (void)state;
    static const char *const formulas[] = {
        "init w f32 4,4 = 0.5; h = Gemm x w; r = Relu h; y = Softmax r",
        "t = Transpose x; init w f32 4,4 = 0.5; h = MatMul w t; y = Transpose h",
        "y = CumSum x i reverse=1",
        "init k i64 1 = 3; values,places = TopK x k largest=0; f = Cast places to=1;"
        "y = Add values f",
        "init p i64 4 = 0 1 0 2; y = Pad x p mode=reflect",
        "c = Concat x x axis=0; s = Sigmoid c; a,b = Split s axis=0; y = Div a b",
        "init w f32 1,4 = 0.5; e = Expand w d; y = Concat e x axis=1",
        "input whole f32 m,4; p = Gemm x whole transB=1; y = ReduceMax p axes=1,",
        "input ids i64 n,2; y = GatherElements x ids axis=1",
        "input ids i64 n; init w f32 9,4 = 0.5; e = Gather w ids; y = Add x e",
        "input ids i64 n; init k i64 - = 3; init v f32 2 = 0 1; y = OneHot ids k v",
        "y = Gather x at",
        "y = Loop i _ x body={input k; input c; input h; g = Tanh h; output c; output g}",
        "y = Scan x num_scan_inputs=1 scan_input_axes=1, scan_output_axes=1, "
        "scan_input_directions=1,"
        " body={input a; b = Relu a; output b}",
        "z = Mul column o; p = Concat column z axis=1; u = ReduceSum x one keepdims=0;"
        "y = ScatterND x p u",
        "init s i64 4 = 0 1 2 2; m = Reshape x s; init w f32 2,1,2,2 = 0.5; c = Conv m w "
        "pads=1,1,1,1; p = MaxPool c kernel_shape=2,2 pads=1,1,0,0; a = AveragePool p "
        "kernel_shape=2,2; init v f32 2,1,2,2 = 0.5; y = ConvTranspose a v strides=2,2",
        "init s i64 3 = 0 2 2; m = Reshape x s; t = Transpose m perm=1,0,2;"
        "init w f32 2,12,2 = 0.5; init r f32 2,12,3 = 0.5;"
        "all,h = LSTM t w r hidden_size=3 direction=bidirectional; y = Transpose h perm=1,0,2",
    };
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
        assert_cut(formulas[i], with_parts(formulas[i]));
}

static void exported_models_are_cut(void **state) {
    (void)state;
    static const char *const paths[] = {
        FIXTURES "bert_script14.onnx",       FIXTURES "bert_eager_script14.onnx",
        FIXTURES "bert_dynamo20.onnx",       FIXTURES "bert_dynamo23.onnx",
        FIXTURES "gpt2_script14.onnx",       FIXTURES "gpt2_dynamo20.onnx",
        FIXTURES "distilbert_script20.onnx", FIXTURES "sklearn_logistic.onnx",
        FIXTURES "sklearn_mlp.onnx",         FIXTURES "sklearn_mlp_binary.onnx",
        FIXTURES "sklearn_sgd.onnx",         FIXTURES "sklearn_ridge_classifier.onnx"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        assert_cut(paths[i], paths[i]);
}

/* Every tensor that depends on the rows has a part for each, so shapes show nothing. */
static void rows_that_meet_or_differ_are_not_cut(void **state) {
    (void)state;
    static const char *const formulas[] = {
        "input parent i64 n; g = Gather x parent; y = Add x g",
        "input ids i64 n,4; y = GatherElements x ids axis=0",
        "z = Mul at o; y = Gather x z",
        "init end i64 1 = -4000000000; y = Slice x last end zero last",
        "a = Slice x one far; b = Slice x zero one; y = Concat a b axis=0",
        "init p i64 4 = 1 0 0 0; q = Pad x p; y = Slice q zero last",
        "y = CumSum x o",
        "t = Transpose x; y = Reshape t d",
        "c = Concat x x axis=0; init s i64 2 = -1 8; y = Reshape c s",
        "f = Cast column to=1; y = Add x f",
        "init w f32 8000,4 = 0.5; e = Gather w at; y = Add x e",
        "y = Div x count",
        "k = Unsqueeze n zero; f = Cast k to=1; y = Pow x f",
        /* These treat a few rows alike, and differ only when there are many. */
        "init k f32 - = 100; many = Greater count k; m = Neg x; y = Where many m x",
        "init k i64 - = 200; early = Less column k; m = Neg x; y = Where early x m",
        "init k i64 - = 99; p = Min at k; y = Gather x p",
    };
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++) {
        trf_error error;
        const char *path = with_parts(formulas[i]);
        if (choose(path, 300, false, 4, &error) || !strstr(error.message, "the model "))
            fail_msg("%s: %s", formulas[i], error.status ? error.message : "it was cut");
        assert_null(strstr(error.message, "cannot be built"));
        assert_int_equal(choose(path, 600000, false, 0, &error), 600000);
    }
}

static void a_single_row_is_checked_too(void **state) {
    (void)state;
    trf_error error;
    const char *path = sketch("input x f32 n,1,2000000; s = Squeeze x; y = Softmax s; output y");
    assert_int_equal(choose(path, 9, false, 1, &error), 0);
    assert_int_equal(choose(path, 9, false, 0, &error), 2);
    path = sketch("input x f32 n,2000000; y = Softmax x; output y");
    assert_int_equal(choose(path, 9, false, 0, &error), 1);
    assert_int_equal(choose(path, 100000000, false, 0, &error), 1);
}

static void a_fixed_batch_is_filled_up_only_if_its_rows_stay_apart(void **state) {
    (void)state;
    trf_error error;
    const char *path = sketch("input x f32 4,4; t = Transpose x; y = Add x t; output y");
    assert_int_equal(choose(path, 8, true, 4, &error), 4);
    assert_int_equal(choose(path, 9, true, 4, &error), 0);
    assert_refusal(&error, TRF_ERROR_INPUT, "combines the rows");
    path = sketch("input x f32 4,4; init w f32 4,4 = 0.5; y = MatMul w x; output y");
    assert_int_equal(choose(path, 9, true, 4, &error), 0);
    assert_refusal(&error, TRF_ERROR_INPUT, "node_y");
    /* The model itself gives each place in a batch its own weights. */
    path = sketch("input x f32 4,4; init w f32 4,4 = 0.5; y = Mul w x; output y");
    assert_int_equal(choose(path, 9, true, 4, &error), 4);
}

static trf_status add_noise(void *user, trf_graph *graph, int64_t rows, trf_error *error) {
    (void)user, (void)error;
    trf_tensor *x = trf_input(graph, "x", TRF_SHAPE(rows, 4), TRF_PARTY(1));
    trf_output(trf_add(x, trf_random(graph, TRF_SHAPE(4), 8)), "y", TRF_PARTY(1));
    return TRF_OK;
}

static void noise_that_all_rows_share_is_not_drawn_twice(void **state) {
    (void)state;
    int64_t batch = 2;
    assert_int_equal(trf_choose_batch(add_noise, NULL, 4, false, &batch, NULL), TRF_ERROR_INPUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_that_stay_apart_are_cut),
        cmocka_unit_test(exported_models_are_cut),
        cmocka_unit_test(rows_that_meet_or_differ_are_not_cut),
        cmocka_unit_test(a_single_row_is_checked_too),
        cmocka_unit_test(a_fixed_batch_is_filled_up_only_if_its_rows_stay_apart),
        cmocka_unit_test(noise_that_all_rows_share_is_not_drawn_twice),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
