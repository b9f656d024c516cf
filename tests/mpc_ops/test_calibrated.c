/* The ops that work in narrow formats, against the reference, from coarse formats to fine ones. */
#include <math.h>

#include "mpc_ops/ops.h"
#include "mpc_ops/table.h"
#include "support/testing.h"

enum { ROWS = 16, COLUMNS = 32 };
#define MATRIX TRF_SHAPE(ROWS, COLUMNS)

typedef struct narrow_case {
    const char *name;
    trf_tensor *(*build)(trf_tensor *x);
    ref (*reference)(ref x);
    int input_range, range; /* of the operand and of the result */
    double steps;           /* the allowed error */
} narrow_case;

#define FUNCTION(name, function)                                                                   \
    static ref name##_of(ref x) {                                                                  \
        return ref_map(x, function);                                                               \
    }
FUNCTION(gelu, ref_gelu)
FUNCTION(gelu_tanh, ref_gelu_tanh)
FUNCTION(silu, ref_silu)
FUNCTION(sigmoid, ref_sigmoid)
FUNCTION(softplus, ref_softplus)
FUNCTION(tanh, tanh)
FUNCTION(erf, erf)
FUNCTION(exp, exp)

/* Defines NAME and its reference NAME_of, from two expressions in x. */
#define CASE(name, tensor, reference)                                                              \
    static trf_tensor *name(trf_tensor *x) {                                                       \
        return tensor;                                                                             \
    }                                                                                              \
    static ref name##_of(ref x) {                                                                  \
        return reference;                                                                          \
    }
CASE(relu, trf_relu(x), ref_with(x, 'M', 0))
CASE(softmax, trf_softmax(x, 1), ref_softmax(x, 1))
CASE(largest, trf_max(x, TRF_AXIS(1), true), ref_reduce(x, 'M', 2))
CASE(mean, trf_mean(x, TRF_AXIS(1), true), ref_reduce(x, 'a', 2))
CASE(third, trf_scale(x, 1.0 / 3), ref_with(x, '/', 3))
CASE(square, trf_mul(x, x), ref_zip(x, '*', x))
CASE(normalized, trf_rms_divide(x, x, 1e-5), ref_normalize(x, 2, false, 1e-5))

/* A near tie of a ReLU or a maximum may go either way, by up to 4 steps in each comparison. */
static const narrow_case cases[] = {
    {"gelu", trf_gelu, gelu_of, 4, 4, 4},
    {"gelu_tanh", trf_gelu_tanh, gelu_tanh_of, 4, 4, 4},
    {"silu", trf_silu, silu_of, 5, 5, 4},
    {"sigmoid", trf_sigmoid, sigmoid_of, 5, 1, 4},
    {"softplus", trf_softplus, softplus_of, 5, 5, 4},
    {"tanh", trf_tanh, tanh_of, 4, 1, 4},
    {"erf", trf_erf, erf_of, 3, 1, 4},
    {"exp", trf_exp, exp_of, 1, 3, 8},
    {"softmax", softmax, softmax_of, 3, 1, 8},
    {"relu", relu, relu_of, 3, 3, 4},
    {"max", largest, largest_of, 3, 3, 8},
    {"mean", mean, mean_of, 3, 2, 1},
    {"scale", third, third_of, 6, 5, 2},
    {"mul", square, square_of, 3, 6, 1.5},
    {"rms_divide", normalized, normalized_of, 4, 3, 3},
};

/* Returns the bytes of a run on shares. With `frac` 0 the formats are the default ones. */
static uint64_t try_case(const narrow_case *c, int frac, uint64_t seed) {
    int grid = frac ? frac : 10;
    double most = ldexp(1, c->input_range);
    ref x = draw_operand(&(operand){MATRIX, -most, most, .kind = TRF_REAL}, grid, &seed);
    ref right = c->reference(x), got = ref_zeros(right.shape);
    trf_graph *g = trf_graph_new();
    /* As a sum of two owners' inputs, x is known to neither. */
    trf_tensor *a = trf_input(g, "a", MATRIX, TRF_PARTY(1));
    trf_tensor *b = trf_input(g, "b", MATRIX, TRF_PARTY(2)), *sum = trf_add(a, b);
    trf_tensor *y = c->build(sum);
    if (frac) {
        test_in_format(a, frac, c->input_range);
        test_in_format(b, frac, c->input_range);
        test_in_format(sum, frac, c->input_range);
        test_in_format(y, frac, c->range);
    }
    trf_output(y, "y", TRF_PARTY(0));
    test_job job = {g, (test_array[]){{"a", x.v}, {"b", ref_zeros(MATRIX).v}, {0}},
                    (test_array[]){{"y", got.v}, {0}},
                    .options = TRF_OPTIONS(.threads = 1, .seed = seed)};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode, &job);
        double steps =
            ldexp(ref_reduce(ref_map(ref_zip(got, '-', right), fabs), 'M', 3).v[0], grid);
        if (!(steps <= c->steps))
            fail_msg("%s is off by %.1f steps of 2^-%d in mode %d", c->name, steps, grid, mode);
    }
    uint64_t bytes = job.bytes_sent;
    test_run_exactly(&job);
    trf_graph_free(g);
    ref_release();
    return bytes;
}

static void each_is_within_a_few_steps(void **state) {
    (void)state;
    static const int fracs[] = {3, 6, 9, 12, 14, 16};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (size_t k = 0; k < sizeof fracs / sizeof *fracs; k++)
            try_case(&cases[i], fracs[k], 1 + i + 100 * k);
}

static void each_sends_less_than_in_the_default_formats(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t narrow = try_case(&cases[i], 10, 1), usual = try_case(&cases[i], 0, 1);
        if (narrow >= usual && cases[i].build != mean) /* which costs less than testing inputs */
            fail_msg("%s sends %d bytes, and %d without formats", cases[i].name, (int)narrow,
                     (int)usual);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_is_within_a_few_steps),
        cmocka_unit_test(each_sends_less_than_in_the_default_formats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
