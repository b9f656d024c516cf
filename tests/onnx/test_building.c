/* Small models with answers worked out by hand: folding, fusing, and what no other case covers. */
#include <math.h>
#include <stdio.h>

#include "sketch.h"
#include "support/parties.h"
#include "trial.h"

/* Checks the model's outputs; the result is the bytes sent, and how many ops it has named `op`. */
typedef struct measure {
    uint64_t bytes;
    size_t count;
} measure;

static measure check(const char *text, trial t, const char *op) {
    trf_model *model = load(sketch(text));
    t.model = model;
    trial_check(&t);
    measure m = {t.bytes, trial_count(&t, op)};
    trf_model_free(model);
    return m;
}

#define CHECK(text, ...) check(text, (trial){.inputs = __VA_ARGS__}, "").bytes
#define COUNT(op, text, ...) check(text, (trial){.inputs = __VA_ARGS__}, op).count

#define STATISTICS "init g f32 1 = 1; init b f32 1 = 0; init m f32 1 = 5; init v f32 1 = 4;"

static void batch_norm_uses_its_running_statistics(void **state) {
    (void)state;
    (void)CHECK("input x f32 2,1;" STATISTICS "y = BatchNormalization x g b m v; output y",
                {ARRAY(TRF_SHAPE(2, 1), 7, 3)}, {ARRAY(TRF_SHAPE(2, 1), 1, -1)});
}

static void batch_norm_after_a_layer_costs_nothing(void **state) {
    (void)state;
    const char *layers[] = {
        "init w f32 1,1,1 = 2; z = Conv x w c", "init w f32 1,1,1 = 2; z = ConvTranspose x w c",
        "init w f32 1,1 = 8; f = Flatten x; z = Gemm f w c alpha=0.25 transB=1"};
    for (size_t i = 0; i < 3; i++) {
        char bare[256], normalized[512];
        trf_shape shape = i < 2 ? TRF_SHAPE(2, 1, 1) : TRF_SHAPE(2, 1);
        snprintf(bare, sizeof bare, "input x f32 2,1,1; init c f32 1 = 1; %s; output z", layers[i]);
        snprintf(normalized, sizeof normalized,
                 "input x f32 2,1,1; init c f32 1 = 1; %s;" STATISTICS
                 "y = BatchNormalization z g b m v; output y",
                 layers[i]);
        array x = ARRAY(TRF_SHAPE(2, 1, 1), 3, 1);
        assert_int_equal(CHECK(normalized, {x}, {ARRAY(shape, 1, -1)}),
                         CHECK(bare, {x}, {ARRAY(shape, 7, 3)}));
    }
}

static void shapes_come_from_constants_initializers_and_arithmetic(void **state) {
    (void)state;
    const char *sources[] = {
        "constant s i64 2 = 3 2", "init s i64 2 = 3 -1",
        "init order i64 2 = 1 0; d = Shape x; s = Gather d order",
        "init f f32 2 = 1.5 0.7; d = Shape x; r = Cast d to=1; p = Mul r f; s = Cast p to=7",
        "init a i64 2 = -7 11; init b i64 2 = -2 4; s = Div a b"};
    for (size_t i = 0; i < 5; i++) {
        char text[512];
        snprintf(text, sizeof text, "input x f32 n,3; %s; y = Reshape x s; output y", sources[i]);
        (void)CHECK(text, {ARRAY(TRF_SHAPE(2, 3), 1, 2, 3, 4, 5, 6)},
                    {ARRAY(TRF_SHAPE(3, 2), 1, 2, 3, 4, 5, 6)});
    }
}

static void identity_dropout_split_and_empty_tensors(void **state) {
    (void)state;
    (void)CHECK("input x f32 5; init none f32 0 =; init sizes i64 3 = 2 0 3; i = Identity x;"
                "d = Dropout i; a,e,b = Split d sizes; c = Concat none b e a axis=0;"
                "output a; output c",
                {ARRAY(TRF_SHAPE(5), 1, 2, 3, 4, 5)},
                {ARRAY(TRF_SHAPE(2), 1, 2), ARRAY(TRF_SHAPE(5), 3, 4, 5, 1, 2)});
}

static void only_the_branch_that_a_shape_picks_is_built(void **state) {
    (void)state;
    const char *text = "input x f32 n; init one i64 - = 1; n = Size x; c = Equal n one;"
                       "y = If c then_branch={t = Squeeze x axes=0,; output t}"
                       " else_branch={t = Neg x; output t}; output y";
    (void)CHECK(text, {ARRAY(TRF_SHAPE(1), 4)}, {ARRAY(TRF_SCALAR, 4)});
    (void)CHECK(text, {ARRAY(TRF_SHAPE(2), 4, 5)}, {ARRAY(TRF_SHAPE(2), -4, -5)});
}

static void secret_integers_divide_exactly(void **state) {
    (void)state;
    (void)CHECK("input a i64 6; input b i64 6; q = Div a b; r = Mod a b; output q; output r",
                {ARRAY(TRF_SHAPE(6), 6, -7, 7, 999999, 1000000, -999998),
                 ARRAY(TRF_SHAPE(6), 3, 2, -2, 3, 1000, 7)},
                {ARRAY(TRF_SHAPE(6), 2, -3, -3, 333333, 1000, -142856),
                 ARRAY(TRF_SHAPE(6), 0, 1, -1, 0, 0, 1)});
}

static void formulas_fuse_only_when_they_are_the_function(void **state) {
    (void)state;
    const char *format = "input x f32 2; init k f32 - = %g; init half f32 - = 0.5; u = Mul k x;"
                         "e = Erf u; h = Mul e half; p = Add half h; y = Mul p x; output y";
    const double factors[] = {M_SQRT1_2, 0.7};
    for (size_t i = 0; i < 2; i++) {
        char text[256];
        double k = factors[i];
        snprintf(text, sizeof text, format, k);
        assert_int_equal(COUNT("gelu", text, {ARRAY(TRF_SHAPE(2), 1, -1)},
                               {ARRAY(TRF_SHAPE(2), (1 + erf(k)) / 2, (erf(k) - 1) / 2)}),
                         i == 0);
    }
    /* Spelled out, exp(40) would leave the ring, and the logarithm would be of zero. */
    (void)CHECK("input x f32 2; init one f32 - = 1; n = Neg x; e = Exp n; d = Add one e;"
                "y = Div one d; s = Sigmoid x; l = Log s; p = Softmax x; q = Log p;"
                "output y; output l; output q",
                {ARRAY(TRF_SHAPE(2), -40, 0)},
                {ARRAY(TRF_SHAPE(2), 0, 0.5), ARRAY(TRF_SHAPE(2), -40, -M_LN2),
                 ARRAY(TRF_SHAPE(2), -40, 0)});
}

static void layer_norm_fuses_over_any_axis(void **state) {
    (void)state;
    assert_int_equal(
        COUNT("standardize",
              "input x f32 2,2; init eps f32 - = 1e-6; m = ReduceMean x axes=0,; a = Sub x m;"
              "b = Sub x m; s = Mul a a; v = ReduceMean s axes=0,; w = Add eps v; r = Sqrt w;"
              "y = Div b r; output y",
              {ARRAY(TRF_SHAPE(2, 2), 9000, 1, -9000, 2)}, {ARRAY(TRF_SHAPE(2, 2), 1, -1, -1, 1)}),
        1);
}

static void attention_scales_merge_into_a_free_one(void **state) {
    (void)state;
    array x = ARRAY(TRF_SHAPE(2, 2), 1, 2, 3, 4);
    assert_int_equal(CHECK("input x f32 2,2; init s f32 - = 0.35355338; q = Mul x s; k = Mul x s;"
                           "y = MatMul q k; output y",
                           {x}, {ARRAY(TRF_SHAPE(2, 2), 0.875, 1.25, 1.875, 2.75)}),
                     CHECK("input x f32 2,2; init s f32 - = 0.125; p = MatMul x x; y = Mul p s;"
                           "output y",
                           {x}, {ARRAY(TRF_SHAPE(2, 2), 0.875, 1.25, 1.875, 2.75)}));
}

/* The first row keeps one element and the second none, which each spelling treats in its way. */
static void rows_that_keep_nothing_follow_floating_point(void **state) {
    (void)state;
    const struct {
        const char *nodes;
        double first, second;
    } cases[] = {
        {"init f f32 - = -1e4; a = Where keep zero f; s = Add x a; y = Softmax s", 0.25, 0.75},
        {"init f f32 - = -1e4; s = Where keep x f; y = Softmax s", 0.5, 0.5},
        {"init f f32 - = -3e38; a = Where keep zero f; s = Add x a; y = Softmax s", 0.5, 0.5},
        {"init f f32 - = 1e9; n = Not keep; c = Cast n to=1; a = Mul c f; s = Sub x a;"
         "y = Softmax s",
         0.5, 0.5},
        {"init f f32 - = -inf; s = Where keep x f; p = Softmax s; n = IsNaN p; y = Where n zero p",
         0, 0},
        {"init f f32 - = -inf; init low f32 - = -3e38; s = Where keep x f; m = Max s low;"
         "y = Softmax m",
         0.5, 0.5},
        {"init f f32 - = -3e38; init shape i64 1 = 4; init back i64 2 = 2; a = Where keep zero f;"
         "b = Reshape a shape; c = Reshape b back; open = Equal c zero; s = Where open x f;"
         "y = Softmax s",
         0.5, 0.5}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "input x f32 2,2; input keep bool 2,2; init zero f32 1 = 0; %s; output y",
                 cases[i].nodes);
        assert_int_equal(
            COUNT("masked_softmax", text,
                  {ARRAY(TRF_SHAPE(2, 2), -50, 50, 0, log(3)), ARRAY(TRF_SHAPE(2, 2), 1, 0, 0, 0)},
                  {ARRAY(TRF_SHAPE(2, 2), 1, 0, cases[i].first, cases[i].second)}),
            1);
    }
}

static void large_numbers_that_are_no_mask_stay_numbers(void **state) {
    (void)state;
    assert_int_equal(
        COUNT("masked_softmax",
              "input x f32 2; init t f32 - = -1e4; s = Mul x t; y = Softmax s; output y",
              {ARRAY(TRF_SHAPE(2), 0.5, 0.25)}, {ARRAY(TRF_SHAPE(2), 0, 1)}),
        0);
    trf_model *model = load(sketch("input x f32 2; input keep bool 2; init f f32 - = -inf;"
                                   "y = Where keep x f; output y"));
    trial t = {model, .inputs = {ARRAY(TRF_SHAPE(2), 1, 2), ARRAY(TRF_SHAPE(2), 1, 0)}};
    trial_run(&t);
    assert_refusal(&t.error, TRF_ERROR_RANGE, "node_y");
    trf_model_free(model);
}

static void operators_without_a_conformance_case(void **state) {
    (void)state;
    (void)CHECK("input x f32 2,2; a = LpNormalization x; b = LpNormalization x p=1; c = Mish x;"
                "d = Swish x alpha=2.0; e = ml:Normalizer x norm=MAX;"
                "output a; output b; output c; output d; output e",
                {ARRAY(TRF_SHAPE(2, 2), 3, -4, 0, 0)},
                {ARRAY(TRF_SHAPE(2, 2), 0.6, -0.8, 0, 0),
                 ARRAY(TRF_SHAPE(2, 2), 3.0 / 7, -4.0 / 7, 0, 0),
                 ARRAY(TRF_SHAPE(2, 2), 3 * tanh(log1p(exp(3))), -4 * tanh(log1p(exp(-4))), 0, 0),
                 ARRAY(TRF_SHAPE(2, 2), 3 / (1 + exp(-6)), -4 / (1 + exp(8)), 0, 0),
                 ARRAY(TRF_SHAPE(2, 2), 1, -4.0 / 3, 0, 0)});
}

/* Its own cases have neither older opsets, ties, integers nor empty results. */
static void top_k_ties_go_to_the_lower_index(void **state) {
    (void)state;
    const array x = ARRAY(TRF_SHAPE(2, 4), 3, 7, 3, 7, -1, -1, -1, -2);
    (void)CHECK(
        "opset 9; input x f32 2,4; v,i = TopK x k=3; output v; output i", {x},
        {ARRAY(TRF_SHAPE(2, 3), 7, 7, 3, -1, -1, -1), ARRAY(TRF_SHAPE(2, 3), 1, 3, 0, 0, 1, 2)});
    (void)CHECK("opset 10; input x f32 2,4; init k i64 1 = 1; v,i = TopK x k axis=0;"
                "output v; output i",
                {x}, {ARRAY(TRF_SHAPE(1, 4), 3, 7, 3, 7), ARRAY(TRF_SHAPE(1, 4), 0, 0, 0, 0)});
    (void)CHECK(
        "input x i64 2,4; init k i64 1 = 3; v,i = TopK x k largest=0 sorted=0;"
        "output v; output i",
        {x},
        {ARRAY(TRF_SHAPE(2, 3), 3, 3, 7, -2, -1, -1), ARRAY(TRF_SHAPE(2, 3), 0, 2, 1, 3, 0, 1)});
    (void)CHECK("input x f32 2,4; init k i64 1 = 0; v,i = TopK x k; a = Shape v; b = Shape i;"
                "output a; output b",
                {x}, {ARRAY(TRF_SHAPE(2), 2, 0), ARRAY(TRF_SHAPE(2), 2, 0)});
    (void)CHECK("input x f32 2,4; init k i64 1 = 3; init zero i64 1 = 0; none = Slice x zero zero;"
                "v,i = TopK none k; a = Shape i; output a",
                {x}, {ARRAY(TRF_SHAPE(2), 0, 3)});
}

static void tests_for_infinity_see_constants_and_masks(void **state) {
    (void)state;
    (void)CHECK("input x f32 2; input keep bool 2; init f f32 - = -inf;"
                "s = Where keep x f; a = IsInf s; b = IsInf s detect_negative=0; d = IsNaN x;"
                "e = IsInf f; output a; output b; output d; output e",
                {ARRAY(TRF_SHAPE(2), 1, 2), ARRAY(TRF_SHAPE(2), 1, 0)},
                {ARRAY(TRF_SHAPE(2), 0, 1), ARRAY(TRF_SHAPE(2), 0, 0), ARRAY(TRF_SHAPE(2), 0, 0),
                 ARRAY(TRF_SCALAR, 1)});
}

static void classes_with_names_come_out_as_positions(void **state) {
    (void)state;
    (void)CHECK("input x f32 2,1; init names string 2 = cat dog;"
                "label,scores = ml:LinearClassifier x coefficients=1.0,-1.0 intercepts=0.0,0.0"
                " classlabels_strings=cat,dog; again = ml:ArrayFeatureExtractor names label;"
                "output label; output again",
                {ARRAY(TRF_SHAPE(2, 1), -2, 2)},
                {ARRAY(TRF_SHAPE(2), 1, 0), ARRAY(TRF_SHAPE(1, 2), 1, 0)});
}

static void training_uses_and_records_the_batchs_statistics(void **state) {
    (void)state;
    trf_model *model =
        load(sketch("input x f32 2,1;" STATISTICS "y = BatchNormalization x g b m v momentum=0.75;"
                    "output y"));
    trial t = {model, TRF_IMPORT_OPTIONS(.trainable = true, .training = true),
               .inputs = {ARRAY(TRF_SHAPE(2, 1), 4, -2)}};
    trf_tensor *output;
    double y[2], mean, variance;
    test_job job = {trial_graph(&t, &output), (test_array[]){{"x", t.inputs[0].values}, {0}},
                    (test_array[]){{"0", y}, {"m", &mean}, {"v", &variance}, {0}}, .runs = 2};
    for (size_t i = 1; i < 3; i++) {
        const char *name = job.outputs[i].name;
        trf_output(
            trf_parameter(job.graph, name, TRF_SHAPE(1), TRF_PARAMETER_OPTIONS(.dtype = TRF_F32)),
            name, TRF_PARTY(1));
    }
    test_run(TEST_SECURE, &job);
    test_close("results", (double[]){y[0], y[1], mean, variance}, (double[]){1, -1, 4, 7.5}, 4);
    trf_graph_free(job.graph);
    trf_model_free(model);

    t.model = model = load(sketch("input x f32 2,1;" STATISTICS "same = Identity b;"
                                  "y = BatchNormalization x g b same v; output y"));
    trial_run(&t);
    assert_refusal(&t.error, TRF_ERROR_INPUT, "export it in training mode");
    trf_model_free(model);
}

/* y = x w c, where c is a Constant node, after one step down the gradient of y's sum. */
static void check_step(const char *kind_of_w, const double *expected) {
    char text[200];
    (void)snprintf(text, sizeof text,
                   "input x f32 2; %s w f32 2 = 1 2; constant c f32 2 = 2 3; p = Mul x w;"
                   "y = Mul p c; output y",
                   kind_of_w);
    trf_model *model = load(sketch(text));
    trial t = {model, TRF_IMPORT_OPTIONS(.trainable = true), .inputs = {ARRAY(TRF_SHAPE(2), 1, 1)}};
    trf_tensor *output;
    double y[2];
    test_job job = {trial_graph(&t, &output), (test_array[]){{"x", t.inputs[0].values}, {0}},
                    (test_array[]){{"0", y}, {0}}, .runs = 2};
    trf_sgd(job.graph, trf_sum(output, TRF_AXIS(0), false), 0.25);
    test_run(TEST_SECURE, &job);
    test_close("y", y, expected, 2);
    trf_graph_free(job.graph);
    trf_model_free(model);
}

static void constant_nodes_are_trained_only_where_they_hold_the_weights(void **state) {
    (void)state;
    check_step("init", (double[]){0.5 * 2, 1.25 * 3});
    check_step("constant", (double[]){0.5 * 1.75, 1.25 * 2.5});
}

static void dropout_drops_in_training(void **state) {
    (void)state;
    trf_model *model =
        load(sketch("input x f32 1; init s i64 1 = 4000; init r f32 - = 0.25;"
                    "e = Expand x s; d = Dropout e r; on = Sign d;"
                    "kept = ReduceMean on; top = ReduceMax d; output kept; output top"));
    trial_check(&(trial){model,
                         TRF_IMPORT_OPTIONS(.training = true),
                         {ARRAY(TRF_SHAPE(1), 3)},
                         {ARRAY(TRF_SHAPE(1), 0.75), ARRAY(TRF_SHAPE(1), 4)},
                         .tolerance = 0.04});
    trf_model_free(model);
}

static trf_tensor *supply_threes(void *user, trf_graph *graph, const trf_model_value *stored) {
    ++*(int *)user;
    return trf_weight(graph, stored->name, stored->shape, TRF_PARTY(2), TRF_F64, (double[]){3, 3});
}

static void options_choose_where_weights_come_from(void **state) {
    (void)state;
    const char *text = "input x f32 2; init w f32 2 = 1 2; init k f32 - = 2; p = Mul x w;"
                       "y = Mul p k; output y";
    array x = ARRAY(TRF_SHAPE(2), 1, 5), y = ARRAY(TRF_SHAPE(2), 2, 20);
    assert_int_equal(COUNT("parameter", text, {x}, {y},
                           .options = TRF_IMPORT_OPTIONS(.owner = TRF_PARTY(2), .trainable = true)),
                     1);
    int calls = 0;
    (void)CHECK(text, {x}, {ARRAY(TRF_SHAPE(2), 6, 30)},
                .options = TRF_IMPORT_OPTIONS(.weight = supply_threes, .user = &calls));
    assert_int_equal(calls, 3); /* one for each graph that the check builds */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_norm_uses_its_running_statistics),
        cmocka_unit_test(batch_norm_after_a_layer_costs_nothing),
        cmocka_unit_test(shapes_come_from_constants_initializers_and_arithmetic),
        cmocka_unit_test(identity_dropout_split_and_empty_tensors),
        cmocka_unit_test(only_the_branch_that_a_shape_picks_is_built),
        cmocka_unit_test(secret_integers_divide_exactly),
        cmocka_unit_test(formulas_fuse_only_when_they_are_the_function),
        cmocka_unit_test(layer_norm_fuses_over_any_axis),
        cmocka_unit_test(attention_scales_merge_into_a_free_one),
        cmocka_unit_test(rows_that_keep_nothing_follow_floating_point),
        cmocka_unit_test(large_numbers_that_are_no_mask_stay_numbers),
        cmocka_unit_test(operators_without_a_conformance_case),
        cmocka_unit_test(top_k_ties_go_to_the_lower_index),
        cmocka_unit_test(tests_for_infinity_see_constants_and_masks),
        cmocka_unit_test(classes_with_names_come_out_as_positions),
        cmocka_unit_test(training_uses_and_records_the_batchs_statistics),
        cmocka_unit_test(constant_nodes_are_trained_only_where_they_hold_the_weights),
        cmocka_unit_test(dropout_drops_in_training),
        cmocka_unit_test(options_choose_where_weights_come_from)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
