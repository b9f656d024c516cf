/* Quantized models: those of onnxruntime's quantizer, and small ones worked out by hand. */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/wire.h"
#include "sketch.h"
#include "support/parties.h"
#include "trial.h"

/* ---- The quantizer's files ---- */

static double distance(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sqrt(sum / (double)count);
}

/* Only the names and shapes of its weights may stay in a stripped copy. */
static void assert_only_shapes_are_public(const trf_model *model) {
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(model, i)); i++)
        if (!stored->secret && stored->reason != TRF_STORED_SHAPE &&
            (stored->kind != TRF_REAL || strstr(stored->name, "scale")))
            fail_msg("'%s' is public", stored->name);
}

static void check_file(const char *path) {
    char data_path[4096];
    snprintf(data_path, sizeof data_path, "%.*s.pb", (int)strlen(path) - 5, path);
    Trf__Pb__Graph *data = trf_wire_read(&trf__pb__graph__descriptor, data_path, NULL);
    assert_non_null(data);
    trf_model *model = load(path);
    trial t = {.model = model};
    t.inputs[0] = array_from_tensor(data->initializer[0]);
    for (size_t i = 0; i < 2; i++) /* onnxruntime's outputs, with and without quantization */
        t.expected[i] = array_from_tensor(data->initializer[1 + i]);
    trf_wire_release(data);
    assert_only_shapes_are_public(model);

    size_t count = (size_t)trf_shape_count(t.expected[0].shape);
    double *ours = calloc(count, sizeof *ours);
    trf_tensor *results[MOST_PORTS];
    test_job job = {trial_graph(&t, results), (test_array[]){{"x", t.inputs[0].values}, {0}},
                    (test_array[]){{"0", ours}, {0}},
                    .options = TRF_OPTIONS(.threads = 1, .seed = 1)};
    if (test_try(TEST_SECURE, &job) != TRF_OK)
        fail_msg("%s: %s", path, job.error.message);
    double error = distance(ours, t.expected[0].values, count);
    double own = distance(t.expected[1].values, t.expected[0].values, count);
    if (!(error <= own))
        fail_msg("%s is off by %g, and the quantization by %g", path, error, own);
    free(ours);
    trf_graph_free(job.graph);
    trial_free(&t);
    trf_model_free(model);
}

static void the_quantizers_files_agree_within_their_own_error(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob(SOURCE_DIR "/tests/onnx/quantized/*.onnx", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 14);
    for (size_t i = 0; i < found.gl_pathc; i++)
        check_file(found.gl_pathv[i]);
    globfree(&found);
}

/* ---- By hand ---- */

#define X "input x f32 1,4; "
#define ROW(...) ARRAY(TRF_SHAPE(1, 4), __VA_ARGS__)
#define GRID(type, scale, zero) "init s f32 - = " #scale "; init z " #type " - = " #zero "; "
#define Q "q = QuantizeLinear x s z; "
#define DQ(name) "y = DequantizeLinear " name " s z; output y"

/* Returns the bytes sent. */
static uint64_t check(const char *text, array x, array y) {
    trf_model *model = load(sketch(text));
    trial t = {model, .inputs = {x}, .expected = {y}};
    trial_check(&t);
    trf_model_free(model);
    return t.bytes;
}

static void activations_saturate_and_are_not_rounded(void **state) {
    (void)state;
    array x = ROW(-100, -0.3, 0.3, 100);
    check(X GRID(u8, 0.25, 0) Q DQ("q"), x, ROW(0, 0, 0.3, 63.75));
    check(X GRID(i8, 0.25, -100) Q DQ("q"), x, ROW(-7, -0.3, 0.3, 56.75));
    check(X GRID(i16, 0.001, 0) Q DQ("q"), x, ROW(-32.768, -0.3, 0.3, 32.767));
    check(X "init s f32 - = 0.25; q = QuantizeLinear x s output_dtype=3;"
            "y = DequantizeLinear q s; output y",
          x, ROW(-32, -0.3, 0.3, 31.75));
    check(X "init s f32 4 = 0.5 0.001 0.001 0.1; init z u8 4 = 10 100 0 55;" Q DQ("q"), x,
          ROW(-5, -0.1, 0.255, 20));
    /* PyTorch casts between the two, and gives each its own constants. */
    check(X GRID(u8, 0.25, 4) Q "c = Cast q to=2; init t f32 1 = 0.5; init w u8 1 = 6;"
                                "y = DequantizeLinear c t w; output y",
          x, ROW(-3, -1.6, -0.4, 124.5));
}

static void integers_that_are_read_are_rounded(void **state) {
    (void)state;
    check(X GRID(i8, 0.25, -3) Q "output q", ROW(-100, 0.375, 0.625, 0.7), ROW(-128, -1, -1, 0));
    check(X GRID(u8, 0.0001, 9) Q "output q", ROW(-1e6, 0.00122, -0.0003, 1e6), ROW(0, 21, 6, 255));
    check(X "q,s,z = DynamicQuantizeLinear x; output q", ROW(0, 0, 0, 0), ROW(0, 0, 0, 0));
    check(X GRID(u8, 0.25, 128) Q
          "init w i8 4,2 = 1 2 3 4 5 6 7 -8; init ws f32 2 = 0.1 0.01;"
          "init wz i8 2 = 1 0; p = QLinearMatMul q s z w ws wz s z; output p",
          ROW(1, 2, -1, 0.5), ARRAY(TRF_SHAPE(1, 2), 129, 128));
}

static void weights_are_rounded_by_their_owner(void **state) {
    (void)state;
    array x = ROW(1, 1, 1, 1), y = ROW(-32, 0.5, 0.5, 0.75);
    assert_int_equal(
        check(X GRID(i8, 0.25, 0) "init w f32 4 = -100 0.375 0.625 0.7;"
                                  "q = QuantizeLinear w s z; d = DequantizeLinear q s z;"
                                  "y = Mul x d; output y",
              x, y),
        check(X "init w f32 4 = -32 0.5 0.5 0.75; y = Mul x w; output y", x, y));
    check(X "init q i8 1,4 = 1 2 3 4; init s f32 1,2 = 2 0.5; init z i8 1,2 = 0 1;"
            "d = DequantizeLinear q s z axis=1 block_size=3; y = Mul x d; output y",
          x, ROW(2, 4, 6, 1.5));
}

static void a_table_is_dequantized_before_it_is_looked_up(void **state) {
    (void)state;
    array ids = ARRAY(TRF_SHAPE(2), 2, 0), y = ARRAY(TRF_SHAPE(2, 1), 1, -0.5);
    assert_int_equal(
        check("input i i64 2; init t u8 3,1 = 126 7 132;" GRID(u8, 0.25,
                                                               128) "g = Gather t i;" DQ("g"),
              ids, y),
        check("input i i64 2; init t f32 3,1 = -0.5 -30.25 1; y = Gather t i; output y", ids, y));
}

static void operators_on_the_integers_carry_the_reals(void **state) {
    (void)state;
    array x = ROW(-100, -0.3, 0.3, 100);
    check(X GRID(u8, 0.25, 4) Q "a,b = Split q axis=1; c = Concat b a axis=1;" DQ("c"), x,
          ROW(0.3, 62.75, -1, -0.3));
    check(X GRID(u8, 0.25, 4) Q "init p i64 4 = 0 1 0 -1; c = Pad q p;" DQ("c"), x,
          ROW(-1, -1, -0.3, 0.3));
    check(X GRID(u8, 0.25, 4) Q "init n i64 2 = 1 2; c = Resize q _ _ n mode=linear;" DQ("c"), x,
          ARRAY(TRF_SHAPE(1, 2), -0.65, 31.525));
    check(X GRID(u8, 0.25, 4) Q "init b bool 4 = 0 1 1 0; init w u8 4 = 8;"
                                "c = ms:QLinearWhere b q s z w s z s z;" DQ("c"),
          x, ROW(1, -0.3, 0.3, 1));
    array y = ROW(-1, -0.3, 0.3, 62.75);
    assert_int_equal(check(X GRID(u8, 0.25, 4) Q "d = DequantizeLinear q s z; f = Flatten d;"
                                                 "r = QuantizeLinear f s z;" DQ("r"),
                           x, y),
                     check(X GRID(u8, 0.25, 4) Q DQ("q"), x, y));
}

static void accumulators_and_scales_never_enter_the_ring(void **state) {
    (void)state;
    double ones[1024];
    for (size_t i = 0; i < 1024; i++)
        ones[i] = 1;
    array wide = {TRF_SHAPE(1, 1024), ones}, sum = ARRAY(TRF_SHAPE(1, 1), 1024 * 127e-5);
    assert_int_equal(
        check("input x f32 1,1024; init w i8 1024,1 = 127; init ws f32 - = 1e-5;"
              "q,s,z = DynamicQuantizeLinear x; p = MatMulInteger q w z; f = Cast p to=1;"
              "m = Mul ws s; y = Mul m f; output y",
              wide, sum),
        check("input x f32 1,1024; init w f32 1024,1 = 127e-5; y = MatMul x w; output y", wide,
              sum));
    check("input x u8 1,1024; init w i8 1024,1 = 127; init m f32 1 = 1e-7; p = MatMulInteger x w;"
          "f = Cast p to=1; y = Mul f m; output y",
          wide, ARRAY(TRF_SHAPE(1, 1), 1024 * 127e-7));
    /* The bias is 2e9 steps of 1e-9, and alpha scales it too. */
    check(X GRID(u8, 0.01, 100) Q "init w i8 2,4 = 1 2 3 4 0 0 0 100; init ws f32 2 = 1e-7 0.01;"
                                  "init wz i8 2 = 0; init b i32 2 = 2000000000 -5000;"
                                  "y = ms:QGemm q s z w ws wz b transB=1 alpha=0.5; output y",
          ROW(1, 1, 1, 1), ARRAY(TRF_SHAPE(1, 2), 1, 0.25));
    check("input x i32 1,4; init s f32 - = 3e-7; y = DequantizeLinear x s; output y",
          ROW(1e7, -1e6, 0, 12345), ROW(3, -0.3, 0, 0.0037035));
}

/* ---- Secrecy ---- */

/* The stripped copy of a model with these scales, zero points and integer weights. */
static uint8_t *stripped(const char *s, const char *z, const char *w, size_t *bytes) {
    char text[1024];
    snprintf(text, sizeof text,
             X "init s f32 - = %s; init z u8 - = %s; init t f32 - = %s; init v i8 2 = %s;"
               "constant u f32 - = %s; init k u8 - = %s; init w i8 4,2 = %s; init b i32 2 = %s;"
               "init n i64 4 = 0 0 0 0;" Q "g = Pad q n k; d = DequantizeLinear g s z;"
               "a,as,az = DynamicQuantizeLinear d; p = MatMulInteger a w az v; f = Cast p to=1;"
               "m = Mul as t; r = Mul f m; e = DequantizeLinear b u; y = Add r e; output y",
             s, z, s, z, s, z, w, w);
    trf_model *model = load(sketch(text));
    assert_int_equal(trf_model_save(model, "stripped.onnx", true, NULL), TRF_OK);
    trf_model_free(model);
    return read_bytes("stripped.onnx", bytes);
}

static void a_stripped_copy_depends_on_no_weight_scale_or_zero_point(void **state) {
    (void)state;
    size_t bytes[2];
    uint8_t *regular = stripped("1", "0", "0", &bytes[0]);
    uint8_t *other = stripped("0.37", "19", "55", &bytes[1]);
    assert_int_equal(bytes[0], bytes[1]);
    assert_memory_equal(regular, other, bytes[0]);
    free(regular);
    free(other);
}

#define PRODUCT                                                                                    \
    X "init w i8 4,1 = 3; init t f32 - = 0.5; q,s,z = DynamicQuantizeLinear x;"                    \
      "p = MatMulInteger q w z;"

static void a_scale_is_secret_however_it_is_applied(void **state) {
    (void)state;
    const char *texts[] = {
        PRODUCT "f = Cast p to=1; h = Mul f s; y = Mul h t; output y",
        PRODUCT "f = Cast p to=1; h = Div f t; y = Mul h s; output y",
        PRODUCT "a = Add p w; f = Cast a to=1; g = Transpose f; m = Mul s t; y = Mul g m; output y",
        PRODUCT "init n i64 1 = 1; f = Cast p to=1; y = Loop n _ f body={input i; input c; input g;"
                "h = Mul g t; output c; output h}; output y",
        "init w i8 2 = 3; init t f32 - = 250; init a i8 - = 3; init b i8 - = 1; s = Reciprocal t;"
        "z = Sub a b; y = DequantizeLinear w s z; output y"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        trf_model *model = load(sketch(texts[i]));
        const trf_model_value *stored;
        for (size_t j = 0; (stored = trf_model_stored(model, j)); j++)
            assert_int_equal(stored->secret, strcmp(stored->name, "n") != 0);
        trf_model_free(model);
    }
    check(texts[0], ROW(1, 2, 3, 4), ARRAY(TRF_SHAPE(1, 1), 15));
    /* A factor after the scales is the architecture's. */
    trf_model *model = load(sketch(PRODUCT "init k f32 - = 0.125; f = Cast p to=1; m = Mul s t;"
                                           "h = Mul f m; y = Mul h k; output y"));
    assert_false(trf_model_stored(model, 2)->secret);
    trf_model_free(model);
}

static void what_cannot_be_right_is_refused(void **state) {
    (void)state;
    const char *cases[][2] = {
        {X "init s f32 3 = 1; init z u8 3 = 0;" Q "output q", "shape [3] does not fit [1,4]"},
        {X GRID(i32, 1, 0) Q "output q", "'node_q': its result must be integers of 8 or 16 bits"},
        {X "init w i8 4,1 = 3; init m f32 - = 1e-5; q,s,z = DynamicQuantizeLinear x;"
           "p = MatMulInteger q w z; f = Cast p to=1; y = Mul f m; output y",
         "Mul 'node_y': it scales an integer product, but not"},
        {X "init w i8 4,1 = 3; init b i32 1 = 7; q,s,z = DynamicQuantizeLinear x;"
           "p = MatMulInteger q w z; a = Add b p; f = Cast a to=1; y = Mul f s; output y",
         "quantize the model in the QDQ form"},
        {PRODUCT "f = Cast p to=1; g = Transpose f; m = Mul s t; y = Mul g m; output y",
         "Mul 'node_y': it scales an integer product, but not"},
        {X GRID(u8, 1, 0) Q "y = ms:QLinearConcat s z q s z q axis=0; output y",
         "each of its parts"},
        {X GRID(u8, 1, 0) Q DQ("q"),
         "'s' is the scale of quantized numbers, and cannot be trained"}};
    size_t count = sizeof cases / sizeof *cases;
    for (size_t i = 0; i < count; i++) {
        trf_model *model = load(sketch(cases[i][0]));
        trial t = {model, TRF_IMPORT_OPTIONS(.trainable = i == count - 1),
                   .inputs = {ROW(1, 2, 3, 4)}};
        trial_run(&t);
        assert_refusal(&t.error, TRF_ERROR_INPUT, cases[i][1]);
        trf_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_quantizers_files_agree_within_their_own_error),
        cmocka_unit_test(activations_saturate_and_are_not_rounded),
        cmocka_unit_test(integers_that_are_read_are_rounded),
        cmocka_unit_test(weights_are_rounded_by_their_owner),
        cmocka_unit_test(a_table_is_dequantized_before_it_is_looked_up),
        cmocka_unit_test(operators_on_the_integers_carry_the_reals),
        cmocka_unit_test(accumulators_and_scales_never_enter_the_ring),
        cmocka_unit_test(a_stripped_copy_depends_on_no_weight_scale_or_zero_point),
        cmocka_unit_test(a_scale_is_secret_however_it_is_applied),
        cmocka_unit_test(what_cannot_be_right_is_refused)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
