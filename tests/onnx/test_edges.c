/* Corners of operators that ONNX's own cases leave out. The results are as in onnxruntime. */
#include <math.h>

#include "sketch.h"
#include "trial.h"

/* Without weights, a step halves a GRU's state and an LSTM's cell. */
static void a_sequence_of_length_0_ends_in_zeros(void **state) {
    (void)state;
#define SEQUENCES "input x f32 t,2,1; input n i32 2; init h f32 1,2,1 = 2;"
#define GRU SEQUENCES "init w f32 1,3,1 = 0; y,z = GRU x w w _ n h; output y; output z"
    array x = ARRAY(TRF_SHAPE(1, 2, 1), 1, 1), n = ARRAY(TRF_SHAPE(2), 0, 1);
    array halved = ARRAY(TRF_SHAPE(1, 2, 1), 0, 1);
    CHECK_SKETCH(GRU, {x, n}, {ARRAY(TRF_SHAPE(1, 1, 2, 1), 0, 1), halved});
    CHECK_SKETCH(SEQUENCES "init w f32 1,4,1 = 0; y,z,c = LSTM x w w _ n h h direction=reverse;"
                           "output z; output c",
                 {x, n}, {ARRAY(TRF_SHAPE(1, 2, 1), 0, tanh(1) / 2), halved});
    CHECK_SKETCH(GRU, {ARRAY(TRF_SHAPE(0, 2, 1), 0), ARRAY(TRF_SHAPE(2), 0, 0)},
                 {ARRAY(TRF_SHAPE(0, 1, 2, 1), 0), ARRAY(TRF_SHAPE(1, 2, 1), 0, 0)});
}

static void padding_with_minus_infinity_never_wins(void **state) {
    (void)state;
#define PADDED "input x f32 1,1,3; init n i64 6 = 0 0 2 0 0 1; init v f32 1 = -inf; p = Pad x n v;"
    array x = ARRAY(TRF_SHAPE(1, 1, 3), -9000, -3, -7);
    CHECK_SKETCH(PADDED "y = MaxPool p kernel_shape=3,; output y", {x},
                 {ARRAY(TRF_SHAPE(1, 1, 4), -9000, -3, -3, -3)});
    CHECK_SKETCH(PADDED "q = Pad p n v; r = Identity q; y = GlobalMaxPool r; output y", {x},
                 {ARRAY(TRF_SHAPE(1, 1, 1), -3)});
    /* The first window holds only padding, which a second pooling can leave out, but no output. */
    CHECK_SKETCH(PADDED "m = MaxPool p kernel_shape=2,; y = MaxPool m kernel_shape=2,; output y",
                 {x}, {ARRAY(TRF_SHAPE(1, 1, 4), -9000, -3, -3, -3)});
    trf_model *model = load(sketch(PADDED "y = MaxPool p kernel_shape=2,; output y"));
    trial t = {model, .inputs = {x}, .expected = {ARRAY(TRF_SHAPE(1, 1, 5), 0, 0, 0, 0, 0)}};
    assert_int_equal(trial_run(&t), TRF_ERROR_RANGE);
    assert_refusal(&t.error, TRF_ERROR_RANGE, "node_y");
    trf_model_free(model);
}

static void einsum_broadcasts_summed_axes(void **state) {
    (void)state;
    array column = ARRAY(TRF_SHAPE(2, 1), 1, 2), row = ARRAY(TRF_SHAPE(1, 2), 3, 4);
#define OPERANDS "input a f32 m,n; input b f32 p,q;"
    CHECK_SKETCH(OPERANDS "y = Einsum a b equation=ij,jk; output y", {column, column},
                 {ARRAY(TRF_SHAPE(2, 1), 3, 6)});
    /* Both have two elements, which must not be paired off. */
    CHECK_SKETCH(OPERANDS "y = Einsum a b equation=ij,ij; output y", {column, row},
                 {ARRAY(TRF_SCALAR, 21)});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_sequence_of_length_0_ends_in_zeros),
                                       cmocka_unit_test(padding_with_minus_infinity_never_wins),
                                       cmocka_unit_test(einsum_broadcasts_summed_axes)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
