/* Inputs on which fixed-point arithmetic is known to go wrong, with their right results. */
#include <math.h>
#include <string.h>

#include "mpc_ops/products.h"
#include "mpc_ops/reference.h"
#include "support/parties.h"
#include "support/testing.h"

typedef trf_tensor *unary(trf_tensor *x);

static trf_status try_op(test_mode mode, unary *op, ref x, double *y, int precision,
                         trf_error *error) {
    trf_graph *g = trf_graph_new();
    trf_output(op(trf_input(g, "x", x.shape, TRF_PARTY(0))), "y", TRF_PARTY(1));
    test_job job = {g, (test_array[]){{"x", x.v}, {0}}, (test_array[]){{"y", y}, {0}},
                    .options = TRF_OPTIONS(.precision = precision)};
    trf_status status = test_try(mode, &job);
    *error = job.error;
    trf_graph_free(g);
    return status;
}

static ref list(size_t count, const double *values) {
    ref x = ref_zeros(TRF_SHAPE((int64_t)count));
    memcpy(x.v, values, count * sizeof *values);
    return x;
}
#define LIST(...) list(sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]){__VA_ARGS__})

static void expect(unary *op, ref x, ref right, double absolute, double relative) {
    ref y = ref_zeros(right.shape);
    trf_error error;
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        if (try_op(mode, op, x, y.v, 0, &error))
            fail_msg("%s", error.message);
        test_within("y", y.v, right.v, (size_t)y.count, absolute, relative);
    }
    ref_release();
}

static void expect_refusal(test_mode mode, unary *op, ref x, int precision, const char *words) {
    trf_error error;
    assert_int_not_equal(try_op(mode, op, x, ref_zeros(x.shape).v, precision, &error), TRF_OK);
    if (!strstr(error.message, words))
        fail_msg("'%s' does not say '%s'", error.message, words);
    ref_release();
}

static trf_tensor *at(trf_tensor *x, int i) {
    return trf_slice(x, 0, i, i + 1, 1);
}

static trf_tensor *quotient(trf_tensor *x) {
    return trf_div(at(x, 0), at(x, 1));
}

static trf_tensor *named_product(trf_tensor *x) {
    trf_graph_layer(trf_tensor_graph(x), "big");
    return trf_mul(at(x, 0), trf_abs(at(x, 1)));
}

static trf_tensor *softmax(trf_tensor *x) {
    return trf_softmax(x, 0);
}

static trf_tensor *fifth(trf_tensor *x) {
    return trf_div(x, trf_integer(trf_tensor_graph(x), 5));
}

static trf_tensor *mean(trf_tensor *x) {
    return trf_mean(x, TRF_ALL_AXES, true);
}

static trf_tensor *entropy_of_last(trf_tensor *x) {
    return trf_cross_entropy(x, trf_integer(trf_tensor_graph(x), 2));
}

static trf_tensor *normalized(trf_tensor *x) {
    trf_tensor *rows = trf_reshape(trf_slice(x, 0, 0, 2, 1), TRF_SHAPE(2, 1));
    return trf_batch_norm_given(rows, NULL, NULL, at(x, 2), at(x, 3), 1e-5);
}

static void known_values(void **state) {
    (void)state;
    expect(trf_reciprocal, LIST(666), LIST(0.0015015), 4e-6, 0);
    expect(quotient, LIST(1, 666), LIST(0.0015015), 2e-5, 0);
    expect(quotient, LIST(1e6, -1e5), LIST(-10), 0, 1e-4);
    expect(trf_sqrt, LIST(164, 426727, 0), LIST(12.806, 653.24, 0), 1e-5, 1e-4);
    expect(trf_rsqrt, LIST(1e-2, 100), LIST(10, 0.1), 0, 2e-4);
    expect(trf_log, LIST(324, 1e5), LIST(5.7807, 11.513), 1e-4, 0);
    expect(trf_exp, LIST(-20.4, 10), LIST(0, 22026.5), 4e-6, 1e-4);
    expect(softmax, LIST(1000, 0, -1000), LIST(1, 0, 0), 2e-5, 0);
    expect(trf_sigmoid, LIST(-10, 8, 1000, -1000), LIST(4.54e-5, 0.999665, 1, 0), 1e-5, 0);
    expect(fifth, LIST(8805), LIST(1761), 1e-5, 0);
    expect(mean, ref_with(ref_zeros(TRF_SHAPE(1000000)), '+', 1), LIST(1), 1e-5, 0);
    expect(entropy_of_last, LIST(0, 0, 0), LIST(1.0986), 1e-4, 0);
    expect(normalized, LIST(7, 3, 5, 4), LIST(1, -1), 1e-4, 0);
}

static void sigmoid_stays_within_a_unit_of_its_bounds(void **state) {
    (void)state;
    ref x = ref_zeros(TRF_SHAPE(20000));
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = (double)i / 400 - 25;
    expect(trf_sigmoid, x, ref_with(ref_zeros(x.shape), '+', 0.5), 0.5 + 0x1p-18, 0);
}

static void large_products_have_no_outlier(void **state) {
    (void)state;
    check_large_products(1);
}

static void what_cannot_work_is_refused(void **state) {
    (void)state;
    expect_refusal(TEST_PLAIN, named_product, LIST(1231234, 1231235), 0, "big");
    expect_refusal(TEST_PLAIN, named_product, LIST(0x1p14, 0x1p14), 0, "mul");
    expect_refusal(TEST_PLAIN, quotient, LIST(1, 0), 0, "divides by zero");
    expect_refusal(TEST_PLAIN, trf_log, LIST(1, 0), 0, "above zero");
    expect_refusal(TEST_PLAIN, trf_sqrt, LIST(-1), 0, "not negative");
    expect_refusal(TEST_PLAIN, trf_exp, LIST(17), 0, "exp");
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        expect_refusal(mode, trf_relu, LIST(0, NAN), 0, "[1] is NaN");
        expect_refusal(mode, trf_relu, LIST(0, 0, -INFINITY), 0, "[2] is infinite");
        expect_refusal(mode, trf_relu, LIST(1e30), 0, "2^24");
        expect_refusal(mode, trf_relu, LIST(1), 31, "24");
    }
}

static int exponent;

static trf_tensor *largest_tiny_square(trf_tensor *x) {
    return trf_max(trf_scale(trf_mul(x, x), ldexp(1, exponent)), TRF_ALL_AXES, true);
}

/* A power of two only moves the point, which may end up far past the top of the word. */
static void a_maximum_of_products_takes_any_power_of_two(void **state) {
    (void)state;
    for (exponent = -20; exponent >= -70; exponent--)
        expect(largest_tiny_square, LIST(3, -4096, 4000), LIST(ldexp(1, 24 + exponent)), 0x1p-16,
               0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_values), cmocka_unit_test(sigmoid_stays_within_a_unit_of_its_bounds),
        cmocka_unit_test(large_products_have_no_outlier),
        cmocka_unit_test(a_maximum_of_products_takes_any_power_of_two),
        cmocka_unit_test(what_cannot_work_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
