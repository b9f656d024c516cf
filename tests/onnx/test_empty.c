/* Tensors without elements. Shapes and values are onnxruntime's, where it takes the model. */
#include <stdio.h>

#include "sketch.h"
#include "trial.h"

#define EMPTY(...) ((array){TRF_SHAPE(__VA_ARGS__), (double[]){0}})

static void a_first_step_has_no_past(void **state) {
    (void)state;
    array x = ARRAY(TRF_SHAPE(1, 2), 3, -1);
    trial_check_sketch("input past f32 n,2; input x f32 1,2; r = Relu past; y = Concat r x axis=0;"
                       "output y; output r",
                       (trial){.inputs = {EMPTY(0, 2), x}, .expected = {x, EMPTY(0, 2)}});
}

static void operators_give_their_shapes_and_fills(void **state) {
    (void)state;
    const struct {
        const char *nodes;
        array y;
    } cases[] = {{"y = Softmax e", EMPTY(2, 0, 3)},
                 {"y = Transpose e", EMPTY(3, 0, 2)},
                 {"init w f32 4,1,1,3 = 2; y = Mul e w", EMPTY(4, 2, 0, 3)},
                 {"init w f32 3,5 = 2; y = MatMul e w", EMPTY(2, 0, 5)},
                 {"y = Concat e e axis=2", EMPTY(2, 0, 6)},
                 {"init i i64 4 = 1; y = Gather e i", EMPTY(4, 0, 3)},
                 {"i = Cast e to=7; init w f32 7,4 = 1; y = Gather w i", EMPTY(2, 0, 3, 4)},
                 {"init s i64 4 = 0 0 -1 1; y = Reshape e s", EMPTY(2, 0, 3, 1)},
                 {"init s i64 2 = -1 3; y = Reshape e s", EMPTY(0, 3)},
                 {"init r i64 3 = 2 2 1; y = Tile e r", EMPTY(4, 0, 3)},
                 {"init w f32 2 = 1; init r i64 1 = 0; y = Tile w r", EMPTY(0)},
                 {"init w f32 2 = 1; init p i64 2 = -1 -1; y = Pad w p", EMPTY(0)},
                 {"t = Transpose e perm=1,0,2; init w f32 5,2,2 = 1; y = Conv t w", EMPTY(0, 5, 2)},
                 {"y = ReduceMax e axes=2,", EMPTY(2, 0, 1)},
                 {"y = ReduceSum e keepdims=0", ARRAY(TRF_SCALAR, 0)},
                 {"y = ReduceProd e axes=1,2", ARRAY(TRF_SHAPE(2, 1, 1), 1, 1)},
                 {"m = ReduceMax e axes=1,2; init w f32 1 = -5; y = Max m w",
                  ARRAY(TRF_SHAPE(2, 1, 1), -5, -5)},
                 {"f = Flatten e; init c f32 2 = 1 2; y = Gemm f f c transB=1 beta=2.0",
                  ARRAY(TRF_SHAPE(2, 2), 2, 4, 2, 4)},
                 {"f = Flatten e; init p i64 4 = 0 1 0 0; init v f32 - = 7; y = Pad f p v",
                  ARRAY(TRF_SHAPE(2, 1), 7, 7)},
                 {"init s i64 1 = -1; f = Reshape e s; i = Cast f to=7; init w f32 2 = 4 5;"
                  "y = ScatterElements w i f",
                  ARRAY(TRF_SHAPE(2), 4, 5)},
                 /* A sum of no integers is an integer, so this division rounds. */
                 {"i = Cast e to=7; s = ReduceSum i keepdims=0; init a i64 - = 7; init b i64 - = 2;"
                  "t = Add s a; y = Div t b",
                  ARRAY(TRF_SCALAR, 3)}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[256];
        snprintf(text, sizeof text, "input e f32 2,n,3; %s; output y", cases[i].nodes);
        trial_check_sketch(text, (trial){.inputs = {EMPTY(2, 0, 3)}, .expected = {cases[i].y}});
    }
}

static void assert_refused(const char *text, const trf_import_options *options, const char *words) {
    trf_model *model = load(sketch(text));
    trf_graph *graph = trf_graph_new();
    trf_tensor *y;
    assert_int_not_equal(trf_model_build(model, graph, (trf_tensor *[]){NULL}, &y, options),
                         TRF_OK);
    assert_refusal(trf_graph_error(graph), TRF_ERROR_INPUT, words);
    trf_graph_free(graph);
    trf_model_free(model);
}

#define SHAPED(...) TRF_IMPORT_OPTIONS(.input_shapes = &TRF_SHAPE(__VA_ARGS__))
#define E "input e f32 n,2;"

static void what_has_no_result_is_refused(void **state) {
    (void)state;
    assert_refused(E "y = Relu e; output y", NULL, "needs a tensor");
    assert_refused(E "y = Relu e; output y", SHAPED(1, 2), "needs a tensor");
    assert_refused(E "y = Relu e; output y", SHAPED(0, 3), "the model takes [-1,2]");
    assert_refused(E "y = Relu e; output y", SHAPED(0, 2), "output 'y' has no elements");
    assert_refused(E "y = ArgMax e; output y", SHAPED(0, 2), "ArgMax 'node_y': 'e' of the shape");
    assert_refused(E "init w f32 2,2 = 1; y = Add e w; output y", SHAPED(0, 2), "does not fit");
    assert_refused(E "init i i64 1 = 0; y = Gather e i; output y", SHAPED(0, 2), "not defined");
    assert_refused("input e f32 n,m; y = Relu e; output y", SHAPED(0, INT64_C(1) << 31),
                   "past the limit of 2^32 elements; give smaller inputs");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_first_step_has_no_past),
                                       cmocka_unit_test(operators_give_their_shapes_and_fills),
                                       cmocka_unit_test(what_has_no_result_is_refused)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
