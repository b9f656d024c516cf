/* The ops that work in narrow formats, against the reference, from coarse formats to fine ones. */
#include <math.h>

#include "mpc_ops/ops.h"
#include "mpc_ops/table.h"
#include "plan/circuit.h"
#include "support/copies.h"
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
static uint64_t try_case(const narrow_case *c, int frac, int64_t round_price, uint64_t seed) {
    int grid = frac ? frac : 10;
    double most = ldexp(1, c->input_range);
    ref x = draw_operand(&(operand){MATRIX, -most, most, .kind = TRF_REAL}, grid, &seed);
    ref right = c->reference(x), got = ref_zeros(right.shape);
    trf_graph *g = trf_graph_new();
    /* As a sum of two owners' inputs, x is known to neither. */
    trf_tensor *a = trf_input(g, "a", MATRIX, TRF_PARTY(1));
    trf_tensor *b = trf_input(g, "b", MATRIX, TRF_PARTY(2));
    trf_tensor *priced = test_at_round_price(a, round_price), *sum = trf_add(priced, b);
    trf_tensor *y = c->build(sum);
    if (frac) {
        test_in_format(a, frac, c->input_range);
        test_in_format(priced, frac, c->input_range);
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
    if (frac == 9 && !round_price) {
        test_stacking_of(g, job.options, 2);
        test_run_copies(&job, 3);
    }
    trf_graph_free(g);
    ref_release();
    return bytes;
}

static void each_is_within_a_few_steps(void **state) {
    (void)state;
    static const int fracs[] = {3, 6, 9, 12, 14, 16};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (size_t k = 0; k < sizeof fracs / sizeof *fracs; k++)
            for (int64_t price = 0; price <= TRF_ROUND_BYTES; price += TRF_ROUND_BYTES)
                try_case(&cases[i], fracs[k], price, 1 + i + 100 * k);
}

/* A root takes an absolute value's sign on trust, so a near tie with zero must go the right way. */
static void an_absolute_value_is_exact_next_to_zero(void **state) {
    (void)state;
    ref x = ref_zeros(MATRIX), got = ref_zeros(MATRIX);
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = ldexp((double)(i % 17 - 8), -18);
    trf_graph *g = trf_graph_new();
    trf_tensor *input = trf_input(g, "x", MATRIX, TRF_PARTY(1)), *size = trf_abs(input);
    test_in_format(input, 18, 6);
    test_in_format(size, 18, 6);
    trf_output(trf_sqrt(size), "y", TRF_PARTY(0));
    test_job job = {.graph = g,
                    .inputs = (test_array[]){{"x", x.v}, {0}},
                    .outputs = (test_array[]){{"y", got.v}, {0}}};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode, &job);
        test_within("a root", got.v, ref_map(ref_map(x, fabs), sqrt).v, (size_t)x.count, 1e-5, 0);
    }
    trf_graph_free(g);
    ref_release();
}

static void on_long_arrays_each_sends_less_than_in_the_default_formats(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t narrow = try_case(&cases[i], 10, 0, 1), usual = try_case(&cases[i], 0, 0, 1);
        if (narrow >= usual && cases[i].build != mean) /* which costs less than testing inputs */
            fail_msg("%s sends %d bytes, and %d without formats", cases[i].name, (int)narrow,
                     (int)usual);
    }
}

/* A length that is no power of two scales the root, and a small row needs its epsilon. */
static void a_norm_is_right_for_rows_of_any_length_and_size(void **state) {
    (void)state;
    static const int64_t lengths[] = {3, 24, 65, 768};
    uint64_t seed = 1;
    for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
        const trf_shape shape = TRF_SHAPE(4, lengths[k]);
        ref x = draw_operand(&(operand){shape, -16, 16, .kind = TRF_REAL}, 2, &seed);
        for (int64_t i = 0; i < x.count; i++)
            x.v[i] = i < lengths[k] ? 0 : ldexp(x.v[i], -6 * (int)(i / lengths[k] - 1));
        ref got = ref_zeros(shape);
        trf_graph *g = trf_graph_new();
        trf_tensor *a = test_in_format(trf_input(g, "a", shape, TRF_PARTY(1)), 14, 4);
        trf_output(test_in_format(normalized(a), 12, 5), "y", TRF_PARTY(0));
        test_job job = {g, (test_array[]){{"a", x.v}, {0}}, (test_array[]){{"y", got.v}, {0}},
                        .options = TRF_OPTIONS(.threads = 1, .seed = seed)};
        test_run(TEST_SECURE, &job);
        test_within("norm", got.v, normalized_of(x).v, (size_t)x.count, 3 * 0x1p-12, 0);
        test_run_exactly(&job);
        trf_graph_free(g);
        ref_release();
    }
}

/* A tiny epsilon and a wide range leave the inverse root little room in its word. */
static void a_norms_error_falls_with_its_step(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int frac = 12; frac <= 16; frac += 2) {
        ref x = draw_operand(&(operand){MATRIX, -16, 16, .kind = TRF_REAL}, 10, &seed);
        ref got = ref_zeros(MATRIX);
        trf_graph *g = trf_graph_new();
        trf_tensor *a = test_in_format(trf_input(g, "a", MATRIX, TRF_PARTY(1)), 10, 16);
        trf_output(test_in_format(trf_rms_divide(a, a, 1e-12), frac, 3), "y", TRF_PARTY(0));
        test_job job = {g, (test_array[]){{"a", x.v}, {0}}, (test_array[]){{"y", got.v}, {0}},
                        .options = TRF_OPTIONS(.threads = 1, .seed = seed)};
        test_run(TEST_SECURE, &job);
        test_within("norm", got.v, ref_normalize(x, 2, false, 1e-12).v, (size_t)x.count,
                    ldexp(3, -frac), 0);
        trf_graph_free(g);
        ref_release();
    }
}

/* Returns the bytes. Only a softmax along axis 3 is summed by the product, and can be divided
 * after it. */
static uint64_t try_attention(int axis, int frac, uint64_t seed) {
    const trf_shape scores = TRF_SHAPE(2, 3, 20, 20), values = TRF_SHAPE(2, 3, 20, 4);
    ref s = draw_operand(&(operand){scores, -8, 8, .kind = TRF_REAL}, frac, &seed);
    ref v = draw_operand(&(operand){values, -2, 2, .kind = TRF_REAL}, frac, &seed);
    ref right = ref_matmul(ref_softmax(s, axis), v), got = ref_zeros(values);
    trf_graph *g = trf_graph_new();
    trf_tensor *x = test_in_format(trf_input(g, "s", scores, TRF_PARTY(1)), frac, 3);
    trf_tensor *y = test_in_format(trf_input(g, "v", values, TRF_PARTY(2)), frac, 1);
    x = test_in_format(trf_softmax(x, axis), frac + 4, 1);
    trf_output(test_in_format(trf_matmul(x, y), frac, 4), "y", TRF_PARTY(0));
    test_job job = {g, (test_array[]){{"s", s.v}, {"v", v.v}, {0}},
                    (test_array[]){{"y", got.v}, {0}},
                    .options = TRF_OPTIONS(.threads = 1, .seed = seed)};
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        test_run(mode, &job);
        test_within("attention", got.v, right.v, (size_t)got.count, ldexp(8, -frac), 0);
    }
    const uint64_t bytes = job.bytes_sent;
    test_run_exactly(&job);
    trf_graph_free(g);
    ref_release();
    return bytes;
}

static void attention_divides_last_where_that_is_the_same(void **state) {
    (void)state;
    for (int frac = 4; frac <= 14; frac += 2)
        assert_true(try_attention(3, frac, 1) < try_attention(2, frac, 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_is_within_a_few_steps),
        cmocka_unit_test(a_norm_is_right_for_rows_of_any_length_and_size),
        cmocka_unit_test(a_norms_error_falls_with_its_step),
        cmocka_unit_test(attention_divides_last_where_that_is_the_same),
        cmocka_unit_test(an_absolute_value_is_exact_next_to_zero),
        cmocka_unit_test(on_long_arrays_each_sends_less_than_in_the_default_formats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
