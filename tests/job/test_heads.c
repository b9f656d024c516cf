/* Models that end in probabilities learn the true rates, with either loss for classes. */
#include <math.h>

#include "cli/samples.h"
#include "onnx/sketch.h"

/* Rows of -1 are of class 1 once in five, and rows of 1 four times. */
static void put_rows(void) {
    put_text("x.csv", "-1\n-1\n-1\n-1\n-1\n1\n1\n1\n1\n1\n");
    put_text("y.csv", "1\n0\n0\n0\n0\n1\n1\n1\n1\n0\n");
    put_text("new.csv", "-1\n1\n");
}

#define X "input x f32 n,1\n"
#define ONE_SCORE X "init w f32 1,1 = 0.1\ninit b f32 1 = 0.2\nz = Gemm x w b\n"
#define TWO_SCORES X "init w f32 1,2 = -0.1 0.1\ninit b f32 2 = 0.3 0.1\nz = Gemm x w b\n"
#define CLASSIFIER(transform)                                                                      \
    X "l,q = ml:LinearClassifier x classlabels_ints=0,1 coefficients=-0.1,0.1 "                    \
      "intercepts=-0.2,0.2 post_transform=" transform "\n"
#define TRAIN "trefoil train model.onnx --input x.csv --labels y.csv --save new.onnx --lr 2 "

/* The first four are what skl2onnx writes for logistic regressions and perceptrons. */
static const struct {
    const char *model;
    int columns;
} heads[] = {
    {CLASSIFIER("LOGISTIC") "p = Identity q\n", 2},
    {CLASSIFIER("LOGISTIC") "p = ml:Normalizer q norm=L1\n", 2},
    {CLASSIFIER("SOFTMAX") "p = ml:Normalizer q norm=L1\n", 2},
    {ONE_SCORE "s = Sigmoid z\ninit one f32 - = 1\nt = Sub one s\np = Concat t s axis=1\n", 2},
    {TWO_SCORES "p = Softmax z\n", 2},
    {TWO_SCORES "s = LogSoftmax z\np = Exp s\n", 2},
    {TWO_SCORES "s = Softmax z\nconstant i i64 - = 1\np = Gather s i axis=1\n", 1},
    {ONE_SCORE "s = Sigmoid z\nconstant a i64 1 = 1\np = Squeeze s a\n", 1},
};

static void learns_the_rates(size_t head, const char *loss, const char *mode) {
    int columns = heads[head].columns;
    sketch(text_of("%soutput p", heads[head].model));
    succeeds(TRAIN "--epochs 60 --loss %s --mode %s --losses losses.npy", loss, mode);
    succeeds("trefoil infer new.onnx --input new.csv --output p.npy --mode plain");
    const double *p = get_npy("p.npy", columns == 2 ? "2,2" : "2");
    const double *right = columns == 2 ? (double[]){0.8, 0.2, 0.2, 0.8} : (double[]){0.2, 0.8};
    for (int i = 0; i < (columns == 2 ? 4 : 2); i++)
        if (fabs(p[i] - right[i]) > 0.002)
            fail_msg("head %zu with %s: %g, not %g", head, loss, p[i], right[i]);
    assert_true(fabs(get_npy("losses.npy", "60")[59] + 0.2 * log(0.2) + 0.8 * log(0.8)) < 0.001);
}

static void every_head_learns_the_rates(void **state) {
    (void)state;
    put_rows();
    for (size_t head = 0; head < sizeof heads / sizeof *heads; head++) {
        learns_the_rates(head, "bce", head % 2 ? "plain" : "sim");
        if (heads[head].columns == 2)
            learns_the_rates(head, "cross-entropy", head % 2 ? "sim" : "plain");
    }
}

static void a_log_softmax_is_a_softmax(void **state) {
    (void)state;
    put_rows();
    sketch(TWO_SCORES "p = LogSoftmax z\noutput p");
    succeeds(TRAIN "--loss bce --epochs 60 --mode plain");
    succeeds("trefoil infer new.onnx --input new.csv --output p.npy --mode plain");
    assert_true(fabs(exp(get_npy("p.npy", "2,2")[1]) - 0.2) < 0.002);
}

/* A frozen bias for each row might hide fills, so its softmax is a masked one too. */
static void a_masked_softmax_is_a_softmax(void **state) {
    (void)state;
    put_rows();
    const char *terms[] = {"init m f32 10,3 = 0", "init m f32 3 = 0 0 -inf"};
    for (size_t i = 0; i < 2; i++) {
        sketch(text_of("input x f32 10,1\ninit w f32 1,3 = -0.1 0.1 0\ninit b f32 3 = 0 0 -20\n%s\n"
                       "z = Gemm x w b\ns = Add z m\np = Softmax s\noutput p",
                       terms[i]));
        succeeds(TRAIN "--loss cross-entropy --epochs 20 --mode sim --train-only w");
        succeeds("trefoil infer new.onnx --input x.csv --output p.npy --mode plain");
        assert_true(fabs(get_npy("p.npy", "10,3")[1] - 0.2) < 0.002);
    }
}

static void hidden_scores_are_refused(void **state) {
    (void)state;
    put_rows();
    sketch(TWO_SCORES "p = Softmax z axis=0\noutput p");
    fails(2, "hides their scores", TRAIN "--loss cross-entropy --batch 5");
    sketch(TWO_SCORES "s = Sigmoid z\np = ReduceMean s axes=1,\noutput p");
    fails(2, "hides their scores", TRAIN "--loss bce");
    succeeds(TRAIN "--loss mse");
    for (const char *const *mean =
             (const char *[]){"p = Mean s s", "t = Add s s\np = Div t two", NULL};
         *mean; mean++) {
        sketch(text_of(TWO_SCORES "init two f32 - = 2\ns = Softmax z\n%s\noutput p", *mean));
        fails(2, "hides their scores", TRAIN "--loss cross-entropy");
    }
    /* Bounded scores are no probabilities. */
    sketch(TWO_SCORES "init ten f32 - = 10\ns = Sigmoid z\np = Mul s ten\noutput p");
    succeeds(TRAIN "--loss cross-entropy");
    sketch(X "init w f32 1,3 = 1 2 3\nz = MatMul x w\np = Softmax z\noutput p");
    fails(2, "use --loss cross-entropy", TRAIN "--loss bce");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(every_head_learns_the_rates), command_test(a_log_softmax_is_a_softmax),
        command_test(a_masked_softmax_is_a_softmax), command_test(hidden_scores_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
