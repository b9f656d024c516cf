/* A mask's fill inside a weight, as PyTorch's default exporter leaves it in T5's position bias. */
#include <stdio.h>
#include <string.h>

#include "graph/node.h"
#include "sketch.h"
#include "trial.h"

#define SQUARE(...) ARRAY(TRF_SHAPE(2, 2), __VA_ARGS__)
#define SCORES SQUARE(1, 2, 0.8, -0.5)
#define T5 "0.5 -3.4e38 0.2 0.5"

/* The second row of x + b is (1, 0). */
#define HIGH 0.7310586
#define LOW 0.2689414

static trf_model *with_bias(const char *stored, const char *values, const char *nodes) {
    char text[512];
    snprintf(text, sizeof text, "input x f32 2,2; %s b f32 2,2 = %s; %s; output y", stored, values,
             nodes);
    return load(sketch(text));
}

/* Returns the bytes sent. */
static uint64_t check(trf_model *model, array y) {
    trial t = {model, .inputs = {SCORES}, .expected = {y}};
    trial_check(&t);
    trf_model_free(model);
    return t.bytes;
}

#define PLAIN "s = Add x b; y = Softmax s"

static void a_fill_masks_in_a_weight_and_in_a_constant(void **state) {
    (void)state;
    array y = SQUARE(1, 0, HIGH, LOW);
    check(with_bias("init", T5, PLAIN), y);
    check(with_bias("constant", T5, PLAIN), y);
    check(with_bias("init", "0.5 -inf 0.2 0.5", PLAIN), y);
    trf_model *model = with_bias("init", T5, PLAIN);
    assert_true(trf_model_stored(model, 0)->secret);
    assert_int_equal(trf_model_set_secret(model, "b", false, NULL), TRF_OK);
    check(model, y);
}

static void the_plan_does_not_depend_on_the_fills(void **state) {
    (void)state;
    uint64_t bytes = check(with_bias("init", T5, PLAIN), SQUARE(1, 0, HIGH, LOW));
    assert_int_equal(
        check(with_bias("init", "0.5 0.5 0.2 0.5", PLAIN), SQUARE(LOW, HIGH, HIGH, LOW)), bytes);
    /* float32 gives a row of finite fills equal weights. */
    assert_int_equal(
        check(with_bias("init", "-3.4e38 -3.4e38 -3.4e38 0.5", PLAIN), SQUARE(0.5, 0.5, 0, 1)),
        bytes);
}

static void it_combines_with_other_masks(void **state) {
    (void)state;
    check(with_bias("init", T5,
                    "init k bool 2,2 = 1 1 0 1; init o f32 - = 0; init n f32 - = -1e9;"
                    "m = Where k o n; a = Add b m; s = Add x a; y = Softmax s"),
          SQUARE(1, 0, 0, 1));
    /* A row that -1e4 hides keeps its softmax, as it does without a bias. */
    check(with_bias("init", "0.5 0.5 0.2 0.5",
                    "init m f32 2,2 = 0 -1e4 -1e4 -1e4; a = Add x b; s = Add a m; y = Softmax s"),
          SQUARE(1, 0, HIGH, LOW));
    check(with_bias("init", T5,
                    "init h i64 4 = 1 1 2 2; q = Reshape x h; init e f32 1,1,2,2 = 1 0 0 1;"
                    "a = Attention q e e b scale=1.0; init r i64 2 = 2 2; y = Reshape a r"),
          SQUARE(1, 0, HIGH, LOW));
}

static trf_tensor *as_shares(void *user, trf_graph *graph, const trf_model_value *weight) {
    (void)user;
    return trf_input_shared(graph, weight->name, weight->shape, weight->kind, 18, true);
}

static int count_in_attention(const trf_model *model, const trf_import_options *options,
                              const char *op) {
    trf_tensor *y;
    trf_graph *graph = trial_graph(&(trial){model, options, .inputs = {SCORES}}, &y);
    int count = 0;
    for (size_t i = 0; i < graph->tensors.count; i++) {
        const trf_tensor *x = graph->tensors.items[i];
        count += x->kind == TRF_REAL && !strcmp(x->op->name, op) &&
                 !strcmp(trf_tensor_layer(x), "node_y");
    }
    trf_graph_free(graph);
    return count;
}

/* Formats number a layer's tensors by op, and one file serves the owner's model and its sharing. */
static void a_layer_has_the_same_tensors_with_shared_weights(void **state) {
    (void)state;
    trf_model *model = with_bias(
        "init", "0.5",
        "init h i64 4 = 1 1 2 2; q = Reshape x h; init n f32 - = -inf;"
        "init o f32 - = 0; k = Cast x to=9; p = Where k o n; m = Add p b; y = Attention q q q m");
    for (const char *const *op = (const char *[]){"add", "where", NULL}; *op; op++) {
        int shared = count_in_attention(model, TRF_IMPORT_OPTIONS(.weight = as_shares), *op);
        assert_true(shared > 0);
        assert_int_equal(count_in_attention(model, NULL, *op), shared);
    }
    trf_model_free(model);
}

static void other_values_beyond_the_range_are_refused(void **state) {
    (void)state;
    const char *cases[][3] = {{"0.5 nan 0.2 0.5", PLAIN, "[0,1] is NaN"},
                              {"0.5 3.4e38 0.2 0.5", PLAIN, "[0,1] is too large"},
                              {T5, "y = Add x b", "node_y: 'b': the value at [0,1] is too large"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        trf_model *model = with_bias("init", cases[i][0], cases[i][1]);
        trial t = {model, .inputs = {SCORES}, .expected = {SCORES}, .plain = true};
        trial_run(&t);
        assert_refusal(&t.error, TRF_ERROR_RANGE, cases[i][2]);
        trf_model_free(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fill_masks_in_a_weight_and_in_a_constant),
        cmocka_unit_test(the_plan_does_not_depend_on_the_fills),
        cmocka_unit_test(it_combines_with_other_masks),
        cmocka_unit_test(a_layer_has_the_same_tensors_with_shared_weights),
        cmocka_unit_test(other_values_beyond_the_range_are_refused)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
