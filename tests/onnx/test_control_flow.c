/* If, Loop and Scan, with answers worked out by hand. test_exports.c has Keras's loops. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sketch.h"
#include "trial.h"

#define X "input x f32 2;"
#define PAIR(a, b) ARRAY(TRF_SHAPE(2), a, b)
#define TIMES(count) "init n i64 - = " #count ";"
#define BODY "body={input i; input c;"

static void a_loop_carries_and_stacks(void **state) {
    (void)state;
    /* The two carried values change places in each step. */
    CHECK_SKETCH(
        X TIMES(3) "init w f32 2 = 2 -1; a,b,s = Loop n _ x w " BODY "input p; input q;"
                   "k = Cast i to=1; m = Mul p k; r = Add m x; output c; output q; output p;"
                   "output r}; output a; output b; output s",
        {PAIR(1, 3)}, {PAIR(2, -1), PAIR(1, 3), ARRAY(TRF_SHAPE(3, 2), 1, 3, 3, 2, 3, 9)});
    /* A carried value may grow from nothing. */
    CHECK_SKETCH(X TIMES(2) "init e f32 0 =; y = Loop n _ e " BODY "input p; q = Concat p x axis=0;"
                            "output c; output q}; output y",
                 {PAIR(1, 3)}, {ARRAY(TRF_SHAPE(4), 1, 3, 1, 3)});
}

static void a_loop_ends_by_its_count_or_its_condition(void **state) {
    (void)state;
    const struct {
        const char *inputs;
        double factor;
    } cases[] = {{"_ yes", 8}, {"n yes", 8}, {"two yes", 4},
                 {"n _", 8},   {"n no", 1},  {"none _", 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[512];
        snprintf(
            text, sizeof text,
            X TIMES(
                9223372036854775807) "init two i64 - = 2; init none i64 - = 0;"
                                     "init yes bool - = 1; init no bool - = 0; y = Loop %s x " BODY
                                     "input p;"
                                     "d = Less i two; q = Add p p; output d; output q}; output y",
            cases[i].inputs);
        CHECK_SKETCH(text, {PAIR(1, -1)}, {PAIR(cases[i].factor, -cases[i].factor)});
    }
    CHECK_SKETCH(X TIMES(0) "s = Loop n _ " BODY "r = Neg x; output c; output r f32 2}; output s",
                 {PAIR(1, 3)}, {ARRAY(TRF_SHAPE(0, 2), 0)});
}

/* Step i adds x i times if i is odd, and else doubles. Inner names hide outer ones. */
static void loops_and_branches_nest(void **state) {
    (void)state;
    CHECK_SKETCH(X TIMES(4) "init two i64 - = 2; y = Loop n _ x " BODY "input p; m = Mod i two;"
                            "odd = Cast m to=9; q = If odd else_branch={t = Add p p; output t}"
                            " then_branch={t = Loop i _ p " BODY "input p; u = Add p x; output c;"
                            "output u}; output t}; output c; output q}; output y",
                 {PAIR(1, -2)}, {PAIR(9, -18)});
}

static void a_scan_has_axes_and_directions(void **state) {
    (void)state;
    CHECK_SKETCH(
        "input x f32 2,3; init z f32 2 = 0 10; init w f32 3 = 1 2 -1;"
        "y,s,t = Scan z x w num_scan_inputs=2 scan_input_axes=-1,0 scan_input_directions=1,0"
        " scan_output_axes=1,0 scan_output_directions=0,1 body={input h; input a; input b;"
        "m = Mul a b; g = Add h m; output g; output g; output b}; output y; output s; output t",
        {ARRAY(TRF_SHAPE(2, 3), 1, 2, 3, 4, 5, 6)},
        {PAIR(6, 22), ARRAY(TRF_SHAPE(2, 3), 3, 7, 6, 16, 26, 22), ARRAY(TRF_SHAPE(3), -1, 2, 1)});
}

/* ---- Weights ---- */

/* `at` counts, beside a weight that is carried and one that lies in the body. */
#define WEIGHTED(count)                                                                            \
    X TIMES(count) "init w f32 2 = 0.5 0.25; init at i64 1 = 3; init end i64 1 = 99;"              \
                   "y,_w,_at = Loop n _ x w at " BODY "input p; input u; input k;"                 \
                   "init v f32 2 = 2 8; init by i64 1 = 2; j = Add k by; d = Less j end;"          \
                   "f = Mul u v; q = Mul p f; same = Identity u; output d; output q; output same;" \
                   "output j}; output y"

static void assert_secrets(const trf_model *model, const char *names) {
    char found[128] = "";
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(model, i)); i++)
        if (stored->secret)
            snprintf(found + strlen(found), sizeof found - strlen(found), "%s ", stored->name);
    assert_string_equal(found, names);
}

static void weights_in_bodies_are_secret_stripped_and_saved(void **state) {
    (void)state;
    trf_model *model = load(sketch(WEIGHTED(3)));
    assert_secrets(model, "w branch1/v ");
    trial_check(&(trial){model, .inputs = {PAIR(1, 1)}, .expected = {PAIR(1, 8)}});
    assert_int_equal(trf_model_save(model, "stripped.onnx", true, NULL), TRF_OK);
    trf_model_free(model);

    model = load("stripped.onnx");
    assert_secrets(model, "w branch1/v ");
    assert_int_not_equal(trf_model_get(model, "branch1/v", (double[2]){0}, 2, NULL), TRF_OK);
    assert_int_equal(trf_model_set(model, "w", (double[]){1, 1}, 2, NULL), TRF_OK);
    assert_int_equal(trf_model_set(model, "branch1/v", (double[]){3, -1}, 2, NULL), TRF_OK);
    assert_int_equal(trf_model_save(model, "saved.onnx", false, NULL), TRF_OK);
    trf_model_free(model);
    model = load("saved.onnx");
    trial_check(&(trial){model, TRF_IMPORT_OPTIONS(.trainable = true), .inputs = {PAIR(1, 1)},
                         .expected = {PAIR(27, -1)}});
    trf_model_free(model);
}

static void each_value_keeps_its_own_secrecy(void **state) {
    (void)state;
    const char *texts[] = {
        /* A branch gives a shape beside a weight. */
        X "init yes bool - = 1; init w f32 2 = 3 4; init s i64 2 = 2 1;"
          "a,b = If yes then_branch={output w; output s} else_branch={output w; output s};"
          "p = Mul x a; y = Reshape p b; output y",
        /* The data reaches the condition only in the third step. */
        X TIMES(5) "init w f32 2 = 3 4; y,_a,_b = Loop n _ w w x " BODY "input p; input q; input r;"
                   "t = ReduceSum p keepdims=0; d = Cast t to=9; output d; output q; output r;"
                   "output r}; output y"};
    for (size_t i = 0; i < 2; i++) {
        trf_model *model = load(sketch(texts[i]));
        assert_secrets(model, "w ");
        trf_model_free(model);
    }
}

static void a_scan_cuts_a_mask_with_its_scores(void **state) {
    (void)state;
    CHECK_SKETCH("input x f32 2,2; init o f32 - = 0; init n f32 - = -inf; k = Greater x o;"
                 "s = Where k x n; y = Scan s num_scan_inputs=1 body={input r; p = Softmax r;"
                 "output p}; output y",
                 {ARRAY(TRF_SHAPE(2, 2), -1, 3, 2, 1)},
                 {ARRAY(TRF_SHAPE(2, 2), 0, 1, 0.7310586, 0.2689414)});
}

/* Format 1 left in the weights that pass through an If beside a shape. */
static void an_old_copy_agrees_on_a_weight_beside_a_shape(void **state) {
    (void)state;
    const char *last[] = {"init u f32 2 = 5 6", "external u f32 2 = trefoil.stripped=1"};
    uint8_t digests[2][32];
    for (size_t i = 0; i < 2; i++) {
        char text[512];
        snprintf(text, sizeof text,
                 X "init yes bool - = 1; init w f32 2 = 3 4; init s i64 1 = 2; %s; v = Neg w;"
                   "a,b = If yes then_branch={output v; output s} else_branch={output v; output s};"
                   "p = Mul x a; r = Reshape p b; y = Mul r u; output y",
                 last[i]);
        trf_model *model = load(sketch(text));
        assert_secrets(model, "w u ");
        trf_model_digest(model, digests[i]);
        assert_int_equal(trf_model_use_format_1(model, NULL), TRF_OK);
        assert_secrets(model, "u ");
        trf_model_free(model);
    }
    assert_memory_equal(digests[0], digests[1], sizeof digests[0]);
}

static size_t count_in(const char *text, const trf_import_options *options, const char *op) {
    trf_model *model = load(sketch(text));
    size_t count = trial_count(&(trial){model, options, .inputs = {PAIR(1, 1)}}, op);
    trf_model_free(model);
    return count;
}

static void only_what_changes_is_done_in_each_step(void **state) {
    (void)state;
    assert_int_equal(count_in(WEIGHTED(7), NULL, "mul"), count_in(WEIGHTED(2), NULL, "mul") + 5);
#define DROPS(count)                                                                               \
    X TIMES(count) "y = Loop n _ " BODY "d = Dropout x; output c; output d}; output y"
    const trf_import_options *training = TRF_IMPORT_OPTIONS(.training = true);
    size_t once = count_in(DROPS(1), training, "random");
    assert_true(once > 0);
    assert_int_equal(count_in(DROPS(3), training, "random"), 3 * once);
}

/* ---- Refusals ---- */

static void assert_refused(const char *text, const char *words) {
    trial t = {.inputs = {PAIR(1, 1)}, .plain = true};
    trf_model *model = trf_model_load(sketch(text), true, &t.error);
    t.model = model;
    if (model)
        assert_int_equal(trial_run(&t), TRF_ERROR_INPUT);
    assert_refusal(&t.error, TRF_ERROR_INPUT, words);
    trf_model_free(model);
}

#define COPIES "input p; q = Identity p; output c; output q}; output y"
#define SUM "t = ReduceSum x keepdims=0;"

static void what_cannot_be_unrolled_is_refused(void **state) {
    (void)state;
    const char *cases[][2] = {
        {X SUM "n = Cast t to=7; y = Loop n _ x " BODY COPIES,
         "Loop 'node_y': its trip count 'n' must follow from shapes and public constants. If all "
         "parties may know the input 'x', give its values as x=FILE@public"},
        {X TIMES(2) "y = Loop n _ " BODY SUM "d = Cast t to=9; output d; output x}; output y",
         "or export the model with a fixed number of steps"},
        {X SUM "d = Cast t to=9; y = If d then_branch={output x} else_branch={output x}; output y",
         "If 'node_y': its condition 'd'"},
        {X TIMES(1000000000) "y = Loop n _ x " BODY COPIES,
         "Loop 'node_y': 1000000000 steps would pass the limit of 200000"},
        {X "y = Loop _ _ x " BODY COPIES, "100001 steps would pass the limit"},
        {X TIMES(1000) "z = Loop n _ x " BODY "input o; y = Loop n _ o " BODY
                       "input p; output c; output p}; output c; output y}; output z",
         "would pass the limit"},
        {X TIMES(2000) "init s i64 2 = 524288 2; k = ConstantOfShape s; y = Loop n _ x " BODY
                       "input p; l = Less p k; q = Neg p; output c; output q}; output y",
         "Less 'node_l': the model's loops read more than 2^30 elements"},
        {X TIMES(30000) "init s i64 3 = 1000 0 1; e = ConstantOfShape s; init w f32 1,4,1 = 0.5;"
                        "y = Loop n _ e " BODY "input p; l = LSTM p w w hidden_size=1;"
                        "output c; output p}; output y",
         "LSTM 'node_l': the work on tensors without elements is past the limit"},
        {X TIMES(2) "_y,y = Loop n _ x " BODY "input p; q = Concat p p axis=0; output c; output q;"
                    "output q}; output y",
         "'q' is stacked, but its shape changes"},
        {X TIMES(2) "y = Loop n _ x x " BODY COPIES, "do not match its body's"},
        {X TIMES(2) "y = Loop n _ _ " BODY COPIES, "do not match its body's"},
        {X TIMES(2) "y,z = Loop n _ x " BODY COPIES, "different outputs"},
        {X "y = Scan x num_scan_inputs=2 body={input a; output a}; output y", "do not match"},
        {X "y = Scan x num_scan_inputs=1 scan_input_axes=1, body={input a; output a}; output y",
         "no axis 1"},
        {X "init w f32 3 = 1; y = Scan x w num_scan_inputs=2 body={input a; input b; output a};"
           "output y",
         "different lengths"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void a_long_chain_of_carried_values_is_refused(void **state) {
    (void)state;
    enum { CARRIED = 200 };
    /* Each step moves x one place towards the front. */
    const char *parts[][2] = {{X TIMES(1) "y", ",y%d"},
                              {" = Loop n _", " n"},
                              {" x " BODY "input p0;", "input p%d;"},
                              {"output c;", "output p%d;"}};
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (int part = 0; part < 4; part++) {
        fputs(parts[part][0], stream);
        for (int i = 1; i < CARRIED; i++)
            fprintf(stream, parts[part][1], i);
    }
    fputs("output p0}; output y", stream);
    fclose(stream);
    assert_refused(text, "the loop 'node_y' hands a value on");
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_carries_and_stacks),
        cmocka_unit_test(a_loop_ends_by_its_count_or_its_condition),
        cmocka_unit_test(loops_and_branches_nest),
        cmocka_unit_test(a_scan_has_axes_and_directions),
        cmocka_unit_test(weights_in_bodies_are_secret_stripped_and_saved),
        cmocka_unit_test(each_value_keeps_its_own_secrecy),
        cmocka_unit_test(a_scan_cuts_a_mask_with_its_scores),
        cmocka_unit_test(an_old_copy_agrees_on_a_weight_beside_a_shape),
        cmocka_unit_test(only_what_changes_is_done_in_each_step),
        cmocka_unit_test(what_cannot_be_unrolled_is_refused),
        cmocka_unit_test(a_long_chain_of_carried_values_is_refused)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
