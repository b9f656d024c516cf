/* Models whose plain translation to fixed point would give wrong numbers, or none. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "sketch.h"
#include "trial.h"

static void check(const char *text, trial t) {
    trf_model *model = load(sketch(text));
    t.model = model;
    trial_check(&t);
    trf_model_free(model);
}

#define CHECK(text, ...) check(text, (trial){.inputs = __VA_ARGS__})

/* The numbers 0, step, 2 * step and so on. The caller frees them. */
static array ramp(trf_shape shape, double step) {
    array a = {shape, calloc((size_t)trf_shape_count(shape), sizeof(double))};
    assert_non_null(a.values);
    for (int64_t i = 0; i < trf_shape_count(shape); i++)
        a.values[i] = (double)i * step;
    return a;
}

/* ---- Folding in the model's float type ---- */

/* As PyTorch exports interpolate(scale_factor=0.7, recompute_scale_factor=True). */
static void a_scaled_size_is_that_of_float32(void **state) {
    (void)state;
    array x = ramp(TRF_SHAPE(20, 20), 1), y = ramp(TRF_SHAPE(14, 14), 0);
    for (int row = 0; row < 14; row++)
        for (int column = 0; column < 14; column++)
            y.values[row * 14 + column] = 20 * floor(row * 10.0 / 7) + floor(column * 10.0 / 7);
    CHECK("input x f32 h,w; constant k f32 - = 0.7; d = Shape x; r = Cast d to=1; p = Mul r k;"
          "f = Floor p; s = Cast f to=7; y = Resize x _ _ s mode=nearest nearest_mode=floor "
          "coordinate_transformation_mode=asymmetric; output y",
          {x}, {y});
    free(x.values);
    free(y.values);
}

/* Each formula gives c, which is added to x = 0. */
static void constants_round_as_their_type_does(void **state) {
    (void)state;
    static const struct {
        const char *formula;
        double right;
    } cases[] = {
        {"init a f32 - = 0.3; init b f32 - = 0.1; q = Div a b; c = Ceil q", 3},
        {"init a f64 - = 0.3; init b f64 - = 0.1; q = Div a b; c = Floor q", 2},
        {"init a f32 - = 0.7; init b f32 - = 20; init n f32 - = 14; p = Mul a b;"
         "e = Less p n; c = Cast e to=1",
         0},
        {"init a f64 - = 0.99999999; f = Cast a to=1; c = Floor f", 1},
        {"init a f64 - = 0.99999999; f = CastLike a x; c = Floor f", 1},
        {"init a i64 - = 16777217; init b f32 - = 16777216; f = Cast a to=1; c = Sub f b", 0},
        {"init a i64 - = 2049; init b f16 - = 0x6800; f = Cast a to=10; c = Sub f b", 0},
        {"init a i64 - = 259; init b bf16 - = 0x4380; f = Cast a to=16; c = Sub f b", 4},
        /* 0.1 * 10 in float16, after a branch has passed the type on. */
        {"init t bool - = 1; init b f16 - = 0x4900; a = If t "
         "then_branch={constant u f16 - = 0x2e66; output u} "
         "else_branch={constant v f16 - = 0; output v}; p = Mul a b; c = Floor p",
         1},
        /* The span 1.1 - 0.1 is 1 in float32, and above it in double. */
        {"init a f32 - = 0.1; init b f32 - = 1.1; init s f32 - = 0.25; r = Range a b s;"
         "n = Size r; c = Cast n to=1",
         4},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[512];
        snprintf(text, sizeof text, "input x f32 1; %s; g = Cast c to=1; y = Add x g; output y",
                 cases[i].formula);
        CHECK(text, {ARRAY(TRF_SHAPE(1), 0)}, {ARRAY(TRF_SHAPE(1), cases[i].right)});
    }
}

/* Element 2 of 4 lies at 2 / (4 / 14) = 7, which onnxruntime's float32 misses from below. */
static void resize_takes_the_elements_that_float32_does(void **state) {
    (void)state;
    array x = ramp(TRF_SHAPE(14), 1);
    CHECK("input x f32 14; init s i64 1 = 4; y = Resize x _ _ s mode=nearest nearest_mode=floor "
          "coordinate_transformation_mode=asymmetric; output y",
          {x}, {ARRAY(TRF_SHAPE(4), 0, 3, 6, 10)});
    free(x.values);
}

/* ---- Logarithms of probabilities that fixed point rounds to zero ---- */

#define SCORES ARRAY(TRF_SHAPE(1, 4), 0, 30, -5, 2)

static void log_of_softmax_is_right_in_every_opset(void **state) {
    (void)state;
    for (int opset = 11; opset <= 13; opset++) {
        char text[128];
        snprintf(text, sizeof text, "opset %d; input x f32 1,4; p = Softmax x; y = Log p; output y",
                 opset);
        CHECK(text, {SCORES}, {ARRAY(TRF_SHAPE(1, 4), -30, 0, -35, -28)});
    }
    /* Before opset 13 a row is all the dimensions from the axis on. */
    array x = ARRAY(TRF_SHAPE(1, 2, 2), 0, 30, -5, 2);
    CHECK("opset 11; input x f32 1,2,2; p = Softmax x axis=1; y = Log p; output y", {x},
          {ARRAY(x.shape, -30, 0, -35, -28)});
    CHECK("opset 11; input x f32 1,2,2; t = Transpose x perm=0,2,1; s = Softmax t axis=2;"
          "p = Transpose s perm=0,2,1; y = Log p; output y",
          {x}, {ARRAY(x.shape, -log1p(exp(-5)), 0, -5 - log1p(exp(-5)), -28)});
}

static void logarithms_pass_through_other_nodes(void **state) {
    (void)state;
    const double tiny = log(1e-8), two = log1p(exp(2)), five = log1p(exp(-5));
    const struct {
        const char *formula;
        double right[4];
    } cases[] = {
        {"s = Softmax x; f = Flatten s; d = Dropout f; p = Cast d to=11", {-30, 0, -35, -28}},
        {"init i i64 4 = 2 2 0 1; s = Softmax x; p = Gather s i axis=1", {-35, -35, -30, 0}},
        {"s = Softmax x; a,b = Split s axis=1; p = Concat b a axis=1", {-35, -28, -30, 0}},
        {"init e f32 - = 1e-8; s = Softmax x; p = Add s e", {tiny, 0, tiny, tiny}},
        {"init e f32 - = 1e-14; s = Softmax x; p = Max s e", {-30, 0, log(1e-14), -28}},
        {"init a f32 - = 1e-14; init b f32 - = 0.5; s = Softmax x; p = Clip s a b",
         {-30, -M_LN2, log(1e-14), -28}},
        {"init a f32 - = 0; init b f32 - = 1; s = Softmax x; p = Clip s a b", {-30, 0, -35, -28}},
        {"init a i64 1 = 1; e = Exp x; s = ReduceSum e a; p = Div e s", {-30, 0, -35, -28}},
        {"s = Softmax x; q = Mul s s; c = Concat s q axis=0; p = ReduceMean c axes=0,",
         {-30 - M_LN2, 0, -35 - M_LN2, -28 - M_LN2}},
        {"n = Neg x; s = Sigmoid n; p = Identity s", {-M_LN2, -30, -five, -two}},
        {"init one f32 - = 1; s = Sigmoid x; f = Flatten s; p = Sub one f",
         {-M_LN2, -30, -five, -two}},
        {"init one f32 - = 1; e = Exp x; d = Add e one; p = Reciprocal d",
         {-M_LN2, -30, -five, -two}},
        {"init one f32 - = 1; e = Exp x; p = Add one e", {M_LN2, 30, five, two}},
        /* These are not made of positive parts, so they are taken as written. */
        {"init k f32 - = -1; s = Softmax x; n = Mul s k; t = Add n k; p = Div t k",
         {0, M_LN2, 0, 0}},
        {"init k f32 - = 2; s = Softmax x; p = Sub k s", {M_LN2, 0, M_LN2, M_LN2}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[256];
        const double *right = cases[i].right;
        snprintf(text, sizeof text, "input x f32 1,4; %s; y = Log p; output y", cases[i].formula);
        CHECK(text, {SCORES}, {ARRAY(TRF_SHAPE(1, 4), right[0], right[1], right[2], right[3])});
    }
}

/* The second row keeps nothing, and so is flat. */
static void log_of_a_masked_softmax_keeps_small_probabilities(void **state) {
    (void)state;
    trf_shape shape = TRF_SHAPE(2, 3);
    CHECK("input x f32 2,3; input m bool 2,3; init f f32 - = -3.4e38; s = Where m x f;"
          "p = Softmax s; y = Log p; output y",
          {ARRAY(shape, 0, 30, 90, 1, 2, 3), ARRAY(shape, 1, 1, 0, 0, 0, 0)},
          {ARRAY(shape, -30, 0, -104, -log(3), -log(3), -log(3))});
}

/* ---- Positions past the range of values, which is 4096 at precision 24 ---- */

enum { LONG = 5000 };
#define STEP 0x1p-3

static void a_long_axis_is_padded_with_copies(void **state) {
    (void)state;
    static const struct {
        const char *mode;
        int before, after;
    } cases[] = {{"reflect", 1, LONG - 2}, {"edge", 0, LONG - 1}, {"wrap", LONG - 1, 0}};
    array x = ramp(TRF_SHAPE(LONG), STEP), y = ramp(TRF_SHAPE(LONG + 2), 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[128];
        snprintf(text, sizeof text,
                 "input x f32 n; init p i64 2 = 1 1; y = Pad x p mode=%s; output y", cases[i].mode);
        for (int at = 0; at < LONG + 2; at++)
            y.values[at] = STEP * (!at ? cases[i].before : at > LONG ? cases[i].after : at - 1);
        CHECK(text, {x}, {y}, .precision = 24);
    }
    free(x.values);
    free(y.values);
}

static void public_positions_reach_all_of_a_long_axis(void **state) {
    (void)state;
    array x = ramp(TRF_SHAPE(LONG), STEP), ends = ARRAY(TRF_SHAPE(2), 4999 * STEP, 4500 * STEP);
    CHECK("input x f32 n; init i i64 2 = -1 4500; init j i64 2,1 = -1 4500;"
          "a = Gather x i; b = GatherElements x i; c = GatherND x j; output a; output b; output c",
          {x}, {ends, ends, ends}, .precision = 24);
    CHECK("input x f32 n; init s i64 1 = 4; y = Resize x _ _ s mode=linear; output y", {x},
          {ARRAY(TRF_SHAPE(4), 624.5 * STEP, 1874.5 * STEP, 3124.5 * STEP, 4374.5 * STEP)},
          .precision = 24);
    CHECK("input x f32 n; input u f32 1; init k i64 1,1 = 4999; init i i64 2 = 4999 4500;"
          "s = ScatterND x k u; y = Gather s i; output y",
          {x, ARRAY(TRF_SHAPE(1), -7)}, {ARRAY(TRF_SHAPE(2), -7, 4500 * STEP)}, .precision = 24);
    free(x.values);
}

/* The secret indices are in range, but the public starts of their lines are not. */
static void secret_indices_reach_lines_that_start_far_in(void **state) {
    (void)state;
    array x = ramp(TRF_SHAPE(3, 2500), STEP);
    array y = ARRAY(TRF_SHAPE(3, 1), 7 * STEP, 4999 * STEP, 7000 * STEP);
    CHECK("input x f32 3,n; input i i64 3,1; y = GatherElements x i axis=1; output y",
          {x, ARRAY(TRF_SHAPE(3, 1), 7, -1, 2000)}, {y}, .precision = 24);
    y.shape = TRF_SHAPE(3);
    CHECK("input x f32 3,n; input i i64 3,2; y = GatherND x i; output y",
          {x, ARRAY(TRF_SHAPE(3, 2), 0, 7, 1, -1, -1, 2000)}, {y}, .precision = 24);
    free(x.values);
}

/* Few lines are read by a lookup, and many by comparisons. */
static void an_index_outside_its_line_is_refused_however_many_lines_there_are(void **state) {
    (void)state;
    trf_model *model =
        load(sketch("input x f32 n,3; input i i64 n,1; y = GatherElements x i axis=1;"
                    "output y"));
    for (int64_t lines = 2; lines <= 200; lines *= 100) {
        double values[200 * 3] = {0}, indices[200] = {0, 3};
        trial t = {.model = model,
                   .inputs = {{TRF_SHAPE(lines, 3), values}, {TRF_SHAPE(lines, 1), indices}},
                   .expected = {{TRF_SHAPE(lines, 1), values}}};
        assert_int_equal(trial_run(&t), TRF_ERROR_RANGE);
        assert_refusal(&t.error, TRF_ERROR_RANGE, "index number 1 is outside");
    }
    trf_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scaled_size_is_that_of_float32),
        cmocka_unit_test(constants_round_as_their_type_does),
        cmocka_unit_test(resize_takes_the_elements_that_float32_does),
        cmocka_unit_test(log_of_softmax_is_right_in_every_opset),
        cmocka_unit_test(logarithms_pass_through_other_nodes),
        cmocka_unit_test(log_of_a_masked_softmax_keeps_small_probabilities),
        cmocka_unit_test(a_long_axis_is_padded_with_copies),
        cmocka_unit_test(public_positions_reach_all_of_a_long_axis),
        cmocka_unit_test(secret_indices_reach_lines_that_start_far_in),
        cmocka_unit_test(an_index_outside_its_line_is_refused_however_many_lines_there_are),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
