/* Exported models on values far from 1 in size. tests/mpc_ops/test_sizes.c has more of each kind.
 */
#include <math.h>

#include "sketch.h"
#include "trial.h"

static void check(const char *text, trial t) {
    trf_model *model = load(sketch(text));
    t.model = model;
    trial_check(&t);
    trf_model_free(model);
}

#define CHECK(text, ...) check(text, (trial){.inputs = __VA_ARGS__})
#define ROW(...) ARRAY(TRF_SHAPE(1, sizeof((double[]){__VA_ARGS__}) / sizeof(double)), __VA_ARGS__)

/* ---- Small multipliers ---- */

/* Prices near 1.2 million with a deviation of 500,000, beside a number of rooms. */
static void scaled_prices_get_their_labels(void **state) {
    (void)state;
    enum { ROWS = 1000 };
    static double x[2 * ROWS], labels[ROWS], chances[2 * ROWS];
    uint64_t seed = 1;
    for (size_t i = 0; i < ROWS; i++) {
        x[2 * i] = floor(test_uniform(&seed, 3e5, 2.1e6));
        x[2 * i + 1] = floor(test_uniform(&seed, 1, 8));
        double score = 3 * (x[2 * i] - 1.2e6) * 2e-6 - 2 * (x[2 * i + 1] - 4) * 0.5 + 0.25;
        labels[i] = score > 0;
        chances[2 * i + 1] = 1 / (1 + exp(-score));
        chances[2 * i] = 1 - chances[2 * i + 1];
    }
#define CLASSIFIER                                                                                 \
    "l,p = ml:LinearClassifier z classlabels_ints=0,1 coefficients=-3.0,2.0,3.0,-2.0 "             \
    "intercepts=-0.25,0.25 post_transform=LOGISTIC; output l; output p"
    static const char *const scalers[] = {
        "input x f32 n,2; z = ml:Scaler x offset=1200000.0,4.0 scale=0.000002,0.5;" CLASSIFIER,
        /* as MinMaxScaler is exported */
        "input x f32 n,2; init s f32 2 = 2e-6 0.5; init m f32 2 = -2.4 -2; t = Mul x s;"
        "z = Add t m;" CLASSIFIER};
    for (size_t i = 0; i < 2; i++)
        CHECK(scalers[i], {{TRF_SHAPE(ROWS, 2), x}},
              {{TRF_SHAPE(ROWS), labels}, {TRF_SHAPE(ROWS, 2), chances}});
}

static void a_batch_norm_with_a_large_variance(void **state) {
    (void)state;
    CHECK("input x f32 1,2; init w f32 2,1 = 0.3 0.05; init s f32 1 = 1; init b f32 1 = 0;"
          "init m f32 1 = 0; init v f32 1 = 1e8; g = Gemm x w; y = BatchNormalization g s b m v;"
          "output y",
          {ROW(10000, 20000)}, {ROW(0.4)});
    CHECK("input x f32 1,2; init s f32 2 = 1; init b f32 2 = 0; init m f32 2 = 1e6 0;"
          "init v f32 2 = 1e12 1e8; y = BatchNormalization x s b m v; output y",
          {ROW(3e6, -4000)}, {ROW(2, -0.4)});
}

static void small_weights_on_large_inputs(void **state) {
    (void)state;
    CHECK("input x f32 1,2; init w f32 2,1 = 1.1e-6 0.7e-6; y = MatMul x w; output y",
          {ROW(1e6, 2e6)}, {ROW(2.5)});
    CHECK("input x f32 1,1,3; init w f32 1,1,2 = 1.1e-6 0.7e-6; y = Conv x w; output y",
          {ARRAY(TRF_SHAPE(1, 1, 3), 1e6, 2e6, -1e6)}, {ARRAY(TRF_SHAPE(1, 1, 2), 2.5, 1.5)});
}

/* ---- Squares and their sums ---- */

static void a_standard_deviation_of_salaries(void **state) {
    (void)state;
    CHECK("input x f32 1,3; m = ReduceMean x axes=1,; d = Sub x m; q = Mul d d;"
          "v = ReduceMean q axes=1,; y = Sqrt v; output y",
          {ROW(20000, 50000, 80000)}, {ROW(24494.897)});
}

/* As PyTorch exports torch.var. */
static void an_unbiased_variance_of_many_values(void **state) {
    (void)state;
    enum { COUNT = 30000 };
    static double x[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = i % 2 ? 400 : 600;
    CHECK("input x f32 1,30000; constant n f32 - = 30000; constant k f32 - = 29999;"
          "m = ReduceMean x axes=1,; d = Sub x m; q = Mul d d; v = ReduceMean q axes=1,;"
          "t = Mul v n; y = Div t k; output y",
          {{TRF_SHAPE(1, COUNT), x}}, {ROW(1e4 * COUNT / (COUNT - 1))});
}

static void a_cosine_similarity(void **state) {
    (void)state;
    CHECK("input a f32 1,3; input b f32 1,3; constant e f32 - = 1e-8; constant k i64 1 = 1;"
          "p = Mul a b; s = ReduceSum p k; u = ReduceL2 a axes=1,; v = ReduceL2 b axes=1,;"
          "n = Mul u v; c = Clip n e; y = Div s c; output y",
          {ROW(3000, 4000, 100), ROW(4, 3, 1)}, {ROW(24100 / sqrt(25.01e6 * 26))});
}

static void unit_rows_of_any_size(void **state) {
    (void)state;
    CHECK("input x f32 3,2; y = ml:Normalizer x norm=L2; output y",
          {ARRAY(TRF_SHAPE(3, 2), 6e6, -8e6, 3e-4, 4e-4, 0, 0)},
          {ARRAY(TRF_SHAPE(3, 2), 0.6, -0.8, 0.6, 0.8, 0, 0)});
}

static void a_variance_that_rounds_below_zero(void **state) {
    (void)state;
    CHECK("input x f32 1,5; q = Mul x x; a = ReduceMean q axes=1,; m = ReduceMean x axes=1,;"
          "b = Mul m m; v = Sub a b; y = Sqrt v; output y",
          {ROW(0.7, 0.7, 0.7, 0.7, 0.7)}, {ROW(0)}, .tolerance = 0.01);
}

/* ---- Epsilons ---- */

/* As PyTorch exports normalize. */
static void normalize_takes_small_and_zero_rows(void **state) {
    (void)state;
    CHECK("input x f32 2,4; constant e f32 - = 1e-12; n = ReduceL2 x axes=1,; c = Clip n e;"
          "s = Shape x; w = Expand c s; y = Div x w; output y",
          {ARRAY(TRF_SHAPE(2, 4), 0.001, 0, 0, 0, 0, 0, 0, 0)},
          {ARRAY(TRF_SHAPE(2, 4), 1, 0, 0, 0, 0, 0, 0, 0)});
}

static void the_logarithm_of_an_epsilon(void **state) {
    (void)state;
    CHECK("input x f32 1,2; constant e f32 - = 1e-8; constant f f32 - = 1e-7; s = Add x e;"
          "y = Log s; m = Max x f; z = Log m; output y; output z",
          {ROW(0, 1)}, {ROW(log(1e-8), 0), ROW(log(1e-7), 0)});
}

/* ---- Whole quotients ---- */

static void whole_quotients_and_roots(void **state) {
    (void)state;
    CHECK("input a f32 1,3; input b f32 1,3; q = Div a b; y = Floor q; output y",
          {ROW(49, 6, 35), ROW(7, 3, 5)}, {ROW(7, 2, 7)});
    CHECK("input a f32 1,3; r = Sqrt a; y = Cast r to=7; output y", {ROW(36, 35, 49)},
          {ROW(6, 5, 7)});
    CHECK("input a f32 1,3; input b f32 1,3; y = Mod a b fmod=1; output y",
          {ROW(49, 6, 36), ROW(7, 3, 5)}, {ROW(0, 0, 1)});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(scaled_prices_get_their_labels),
                                       cmocka_unit_test(a_batch_norm_with_a_large_variance),
                                       cmocka_unit_test(small_weights_on_large_inputs),
                                       cmocka_unit_test(a_standard_deviation_of_salaries),
                                       cmocka_unit_test(an_unbiased_variance_of_many_values),
                                       cmocka_unit_test(a_cosine_similarity),
                                       cmocka_unit_test(unit_rows_of_any_size),
                                       cmocka_unit_test(a_variance_that_rounds_below_zero),
                                       cmocka_unit_test(normalize_takes_small_and_zero_rows),
                                       cmocka_unit_test(the_logarithm_of_an_epsilon),
                                       cmocka_unit_test(whole_quotients_and_roots)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
