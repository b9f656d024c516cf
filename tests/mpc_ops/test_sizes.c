/* Formulas on values far from 1 in size, which the ordinary format alone would get wrong. Each must
 * be right in plaintext mode and on shares, and have the same bits in both with exact rounding. */
#include <math.h>
#include <string.h>

#include "mpc_ops/reference.h"
#include "support/parties.h"
#include "support/testing.h"

/* How a formula's second operand enters the graph. The first is always party 1's input. */
typedef enum source { INPUT, WEIGHT, CONSTANT } source;

typedef trf_tensor *formula(trf_tensor *a, trf_tensor *b);

typedef struct sample {
    formula *formula;
    ref a, b;
    source source;
    int precision;
} sample;

static uint64_t seed;

static int start(void **state) {
    (void)state;
    seed = 1;
    return 0;
}

static int release(void **state) {
    (void)state;
    ref_release();
    return 0;
}

static ref list(size_t count, const double *values) {
    ref x = ref_zeros(TRF_SHAPE(1, (int64_t)count));
    memcpy(x.v, values, count * sizeof *values);
    return x;
}
#define ROW(...) list(sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]){__VA_ARGS__})

static ref uniform(int64_t rows, int64_t columns, double low, double high) {
    ref x = ref_zeros(TRF_SHAPE(rows, columns));
    for (int64_t i = 0; i < x.count; i++)
        x.v[i] = test_uniform(&seed, low, high);
    return x;
}

static trf_graph *graph_of(const sample *s) {
    trf_graph *g = trf_graph_new();
    trf_tensor *a = trf_input(g, "a", s->a.shape, TRF_PARTY(1)), *b = NULL;
    if (s->b.v)
        b = s->source == INPUT    ? trf_input(g, "b", s->b.shape, TRF_PARTY(2))
            : s->source == WEIGHT ? trf_weight(g, "b", s->b.shape, TRF_PARTY(0), TRF_F64, s->b.v)
                                  : trf_constant(g, s->b.shape, TRF_F64, s->b.v);
    trf_output(s->formula(a, b), "y", TRF_PARTY(1));
    return g;
}

/* With `exactly`, it runs in both modes and compares their bits instead. */
static trf_error run(const sample *s, test_mode mode, bool exactly, ref y) {
    const char *second = s->b.v && s->source == INPUT ? "b" : NULL;
    test_job job = {graph_of(s), (test_array[]){{"a", s->a.v}, {second, s->b.v}, {0}},
                    (test_array[]){{"y", y.v}, {0}},
                    .options = TRF_OPTIONS(.precision = s->precision, .threads = 1, .seed = seed)};
    if (exactly)
        test_run_exactly(&job);
    else
        (void)test_try(mode, &job);
    trf_graph_free(job.graph);
    return job.error;
}

static void expect_within(sample s, ref right, double absolute, double relative) {
    ref y = ref_zeros(right.shape);
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        trf_error error = run(&s, mode, false, y);
        if (error.status)
            fail_msg("%s: %s", mode ? "on shares" : "in plaintext", error.message);
        test_within(mode ? "on shares" : "in plaintext", y.v, right.v, (size_t)y.count, absolute,
                    relative);
    }
    run(&s, TEST_SECURE, true, y);
}

static void expect(sample s, ref right) {
    expect_within(s, right, 1e-4, 1e-3);
}

static void expect_refusal(sample s) {
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++)
        assert_int_equal(run(&s, mode, false, ref_zeros(s.a.shape)).status, TRF_ERROR_RANGE);
}

/* ---- Along rows, in the graph and in float64 ---- */

static trf_tensor *sum(trf_tensor *x) {
    return trf_sum(x, TRF_AXIS(1), true);
}

static trf_tensor *mean(trf_tensor *x) {
    return trf_mean(x, TRF_AXIS(1), true);
}

static trf_tensor *dot(trf_tensor *a, trf_tensor *b) {
    return sum(trf_mul(a, b));
}

static ref right_dot(ref a, ref b) {
    return ref_reduce(ref_zip(a, '*', b), '+', 2);
}

static ref right_norm(ref a) {
    return ref_map(right_dot(a, a), sqrt);
}

static ref right_cosine(ref a, ref b) {
    return ref_zip(right_dot(a, b), '/', ref_zip(right_norm(a), '*', right_norm(b)));
}

/* ---- Small multipliers ---- */

static void a_product_is_right_whichever_factor_is_small(void **state) {
    (void)state;
    static const double sizes[] = {1e-7, 1e-6, 1e-3, 1e3, 1e6};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (source from = WEIGHT; from <= CONSTANT; from++) {
            ref a = uniform(3, 8, -1 / sizes[i], 1 / sizes[i]);
            ref row = uniform(1, 8, -sizes[i], sizes[i]), b = uniform(8, 4, -sizes[i], sizes[i]);
            expect((sample){trf_mul, .a = a, row, from}, ref_zip(a, '*', row));
            expect((sample){trf_matmul, .a = a, b, from}, ref_matmul(a, b));
        }
}

static void columns_may_differ_in_size(void **state) {
    (void)state;
    ref sizes = ROW(1e-4, 1e-2, 1, 1e3, 1e5, 1e7), a = ref_zip(uniform(5, 6, -1, 1), '*', sizes);
    ref b = ref_zip(uniform(6, 3, -1, 1), '/', ref_as(sizes, TRF_SHAPE(6, 1)));
    for (source from = WEIGHT; from <= CONSTANT; from++)
        expect_within((sample){trf_matmul, .a = a, b, from}, ref_matmul(a, b), 1e-5, 0);
}

static trf_tensor *two_layers(trf_tensor *a, trf_tensor *b) {
    return trf_matmul(trf_relu(trf_matmul(a, trf_slice(b, 0, 0, 4, 1))), trf_slice(b, 0, 4, 8, 1));
}

static void a_relu_keeps_the_size_of_the_data(void **state) {
    (void)state;
    ref a = uniform(6, 4, -1e6, 1e6), first = uniform(4, 4, -1, 1);
    ref second = uniform(4, 4, -1e-6, 1e-6);
    expect((sample){two_layers, .a = a, ref_join(first, second, 0), WEIGHT},
           ref_matmul(ref_with(ref_matmul(a, first), 'M', 0), second));
}

static void a_large_layer_takes_small_public_weights(void **state) {
    (void)state;
    ref a = uniform(1, 300, -1e7, 1e7), b = uniform(300, 300, -1e-7, 1e-7);
    expect((sample){trf_matmul, .a = a, b, CONSTANT}, ref_matmul(a, b));
}

/* ---- Squares and their sums ---- */

static trf_tensor *variance(trf_tensor *a, trf_tensor *b) {
    (void)b;
    trf_tensor *d = trf_sub(a, mean(a));
    return trf_scale(dot(d, d), 1 / (double)trf_tensor_shape(a).dims[1]);
}

static trf_tensor *deviation(trf_tensor *a, trf_tensor *b) {
    (void)b;
    trf_tensor *d = trf_sub(a, mean(a));
    return trf_sqrt(mean(trf_mul(d, d)));
}

static trf_tensor *one_pass_deviation(trf_tensor *a, trf_tensor *b) {
    (void)b;
    trf_tensor *centre = mean(a);
    return trf_sqrt(trf_sub(mean(trf_mul(a, a)), trf_mul(centre, centre)));
}

static trf_tensor *norm(trf_tensor *a, trf_tensor *b) {
    (void)b;
    return trf_sqrt(dot(a, a));
}

static trf_tensor *norm_by_matmul(trf_tensor *a, trf_tensor *b) {
    (void)b;
    return trf_sqrt(trf_matmul(a, trf_transpose(a, NULL)));
}

static trf_tensor *distance(trf_tensor *a, trf_tensor *b) {
    return norm(trf_sub(a, b), NULL);
}

static trf_tensor *cosine(trf_tensor *a, trf_tensor *b) {
    return trf_div(dot(a, b), trf_mul(norm(a, NULL), norm(b, NULL)));
}

static trf_tensor *pearson(trf_tensor *a, trf_tensor *b) {
    a = trf_sub(a, mean(a));
    b = trf_sub(b, mean(b));
    return trf_div(dot(a, b), trf_sqrt(trf_mul(dot(a, a), dot(b, b))));
}

static void deviations_and_norms_of_any_size(void **state) {
    (void)state;
    for (int digits = -3; digits <= 6; digits++) {
        double size = pow(10, digits);
        ref a = uniform(4, 30, -size, 3 * size), b = uniform(4, 30, -size, size);
        ref row = ref_range(a, 0, 0, 1, 1), right = ref_map(ref_variance(a, 2), sqrt);
        expect_within((sample){deviation, .a = a}, right, 1e-5, 1e-4);
        expect_within((sample){one_pass_deviation, .a = a}, right, 1e-5, 1e-4);
        expect_within((sample){norm, .a = a}, right_norm(a), 1e-5, 1e-4);
        expect_within((sample){norm_by_matmul, .a = row}, right_norm(row), 1e-5, 1e-4);
        expect_within((sample){distance, .a = a, b}, right_norm(ref_zip(a, '-', b)), 1e-5, 1e-4);
        expect((sample){variance, .a = a}, ref_variance(a, 2));
    }
}

static void a_variance_of_many_values(void **state) {
    (void)state;
    ref a = uniform(1, 30000, 500 - 173, 500 + 173);
    expect((sample){variance, .a = a}, ref_variance(a, 2));
}

static void cosines_of_any_size(void **state) {
    (void)state;
    static const double sizes[][2] = {{1e-3, 1e-3}, {1e-3, 1e5}, {5e3, 5}, {1e4, 1e4}, {1e6, 1e6}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        ref a = uniform(4, 16, -sizes[i][0], sizes[i][0]);
        ref b = uniform(4, 16, -sizes[i][1], sizes[i][1]);
        expect((sample){cosine, .a = a, b}, right_cosine(a, b));
    }
}

static void correlations_of_a_thousand_rows(void **state) {
    (void)state;
    static const double deviations[] = {0.01, 1, 12, 100};
    for (size_t i = 0; i < sizeof deviations / sizeof *deviations; i++) {
        double reach = deviations[i] * sqrt(3);
        ref a = uniform(1, 1000, 50 - reach, 50 + reach);
        ref b = ref_zip(ref_with(a, '*', 0.6), '+', uniform(1, 1000, -reach, reach));
        expect((sample){pearson, .a = a, b}, right_cosine(ref_zip(a, '-', ref_reduce(a, 'a', 2)),
                                                          ref_zip(b, '-', ref_reduce(b, 'a', 2))));
    }
}

static void equal_values_have_no_deviation(void **state) {
    (void)state;
    static const double values[] = {0.7, -0.001, 33.3, 4321.7};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        ref a = ref_with(ref_zeros(TRF_SHAPE(50, 7)), '+', values[i]);
        expect_within((sample){one_pass_deviation, .a = a}, ref_zeros(TRF_SHAPE(50, 1)), 0.01, 0);
    }
}

/* Sizes go up in small steps, from where all fits to where every word wraps many times over. */
static void a_square_beyond_its_range_is_an_error_and_never_a_wrong_result(void **state) {
    (void)state;
    int refused = 0, right = 0;
    for (int step = 0; step < 120; step++) {
        int precision = (const int[]){18, 21, 24}[step % 3], which = step / 3 % 4;
        double size = fmin(ldexp(1, 60 - 2 * precision) / 2, exp2(4 + step / 6.0));
        ref a = uniform(2, 200, -size, size), b = uniform(2, 200, -size, size);
        ref d = ref_zip(a, '-', ref_reduce(a, 'a', 2)), e = ref_zip(b, '-', ref_reduce(b, 'a', 2));
        const ref rights[] = {right_norm(a), right_dot(a, b), right_cosine(a, b),
                              right_cosine(d, e)};
        sample s = {(formula *[]){norm, dot, cosine, pearson}[which], a, b, INPUT, precision};
        ref y = ref_zeros(TRF_SHAPE(2, 1));
        trf_status in_plaintext = run(&s, TEST_PLAIN, false, y).status;
        if (!in_plaintext)
            test_close("in plaintext", y.v, rights[which].v, 2);
        trf_status on_shares = run(&s, TEST_SECURE, false, y).status;
        if (on_shares) {
            assert_int_equal(on_shares, TRF_ERROR_RANGE);
            assert_int_equal(in_plaintext, TRF_ERROR_RANGE);
        } else {
            test_close("on shares", y.v, rights[which].v, 2);
        }
        ++*(on_shares ? &refused : &right);
    }
    assert_true(refused >= 30 && right >= 30);
}

/* ---- Epsilons ---- */

static trf_tensor *normalize(trf_tensor *a, trf_tensor *b) {
    return trf_div(a, trf_maximum(norm(a, NULL), b));
}

static trf_tensor *normalize_under_the_root(trf_tensor *a, trf_tensor *b) {
    return trf_mul(a, trf_rsqrt(trf_add(dot(a, a), b)));
}

static trf_tensor *log_of_sum(trf_tensor *a, trf_tensor *b) {
    return trf_log(trf_add(a, b));
}

static trf_tensor *log_of_maximum(trf_tensor *a, trf_tensor *b) {
    return trf_log(trf_maximum(a, b));
}

/* As an exporter writes a clip that has no upper bound. */
static trf_tensor *log_of_clip(trf_tensor *a, trf_tensor *b) {
    return trf_log(trf_minimum(trf_maximum(a, b), trf_number(trf_tensor_graph(a), 3e38)));
}

static trf_tensor *log_of_choice(trf_tensor *a, trf_tensor *b) {
    return trf_log(trf_where(trf_greater(a, trf_number(trf_tensor_graph(a), 1e-9)), a, b));
}

static trf_tensor *shares_of_sum(trf_tensor *a, trf_tensor *b) {
    return trf_div(a, trf_add(sum(a), b));
}

static void an_epsilon_keeps_a_divisor_from_zero(void **state) {
    (void)state;
    ref a = ref_as(ROW(0.001, 0, 0, 0, 0, 0, 0, 0, 3e5, 0, 4e5, 0), TRF_SHAPE(3, 4));
    ref unit = ref_as(ROW(1, 0, 0, 0, 0, 0, 0, 0, 0.6, 0, 0.8, 0), TRF_SHAPE(3, 4));
    ref epsilon = ref_number(1e-12), total = ref_with(ref_reduce(a, '+', 2), '+', 1e-12);
    expect((sample){normalize, .a = a, epsilon, CONSTANT}, unit);
    expect((sample){normalize_under_the_root, .a = a, epsilon, CONSTANT}, unit);
    expect((sample){shares_of_sum, .a = a, epsilon, CONSTANT}, ref_zip(a, '/', total));
}

static void an_epsilon_gives_its_own_logarithm(void **state) {
    (void)state;
    static const double epsilons[] = {1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 1e-12, 1e-20, 1e-38};
    ref a = ROW(0, 3e-8, 1e-7, 3e-6, 1e-3, 0.5, 1.6e7);
    for (size_t i = 0; i < sizeof epsilons / sizeof *epsilons; i++) {
        ref epsilon = ref_number(epsilons[i]);
        expect((sample){log_of_sum, .a = a, epsilon, CONSTANT},
               ref_map(ref_zip(a, '+', epsilon), log));
        expect((sample){log_of_maximum, .a = a, epsilon, CONSTANT},
               ref_map(ref_zip(a, 'M', epsilon), log));
        expect((sample){log_of_clip, .a = a, epsilon, CONSTANT},
               ref_map(ref_zip(a, 'M', epsilon), log));
        expect((sample){log_of_choice, .a = a, epsilon, CONSTANT},
               ref_map(ref_where(ref_with(a, '>', 1e-9), a, epsilon), log));
    }
}

/* ---- Whole quotients ---- */

static trf_tensor *floor_of_quotient(trf_tensor *a, trf_tensor *b) {
    return trf_floor(trf_div(a, b));
}

static trf_tensor *truncated_quotient(trf_tensor *a, trf_tensor *b) {
    return trf_cast(trf_div(a, b), TRF_INTEGER);
}

static trf_tensor *ceiling_of_quotient(trf_tensor *a, trf_tensor *b) {
    return trf_neg(trf_floor(trf_neg(trf_div(a, b))));
}

static trf_tensor *truncated_root(trf_tensor *a, trf_tensor *b) {
    (void)b;
    return trf_cast(trf_sqrt(a), TRF_INTEGER);
}

static trf_tensor *floor_of_mean(trf_tensor *a, trf_tensor *b) {
    (void)b;
    return trf_floor(mean(a));
}

static trf_tensor *quotient_is_seven(trf_tensor *a, trf_tensor *b) {
    return trf_equal(trf_div(a, b), trf_number(trf_tensor_graph(a), 7));
}

static void whole_quotients_stay_whole(void **state) {
    (void)state;
    ref b = ref_map(uniform(1, 300, 1, 1000), floor);
    ref multiples = ref_zip(ref_map(uniform(1, 300, -5000, 5000), floor), '*', b);
    for (source from = INPUT; from <= CONSTANT; from++)
        for (int off = -1; off <= 1; off++) {
            ref a = ref_with(multiples, '+', off), q = ref_zip(a, '/', b);
            expect_within((sample){floor_of_quotient, .a = a, b, from}, ref_map(q, floor), 0, 0);
            expect_within((sample){truncated_quotient, .a = a, b, from}, ref_map(q, trunc), 0, 0);
            expect_within((sample){ceiling_of_quotient, .a = a, b, from}, ref_map(q, ceil), 0, 0);
            a = ref_with(ref_with(b, '*', 7), '+', off);
            expect_within((sample){quotient_is_seven, .a = a, b, from},
                          ref_with(ref_zeros(b.shape), '+', !off), 0, 0);
        }
}

static void whole_roots_and_means_stay_whole(void **state) {
    (void)state;
    ref roots = ref_map(uniform(300, 1, 1, 2000), floor), squares = ref_zip(roots, '*', roots);
    expect_within((sample){truncated_root, .a = squares}, roots, 0, 0);
    expect_within((sample){truncated_root, .a = ref_with(squares, '-', 1)}, ref_with(roots, '-', 1),
                  0, 0);
    expect_within((sample){floor_of_mean, .a = ref_zip(roots, '+', ROW(-1, 0, 1))}, roots, 0, 0);
}

/* ---- Higher precisions ---- */

static trf_tensor *gelu(trf_tensor *a, trf_tensor *b) {
    (void)b;
    return trf_gelu(a);
}

static trf_tensor *hyperbolic_tangent(trf_tensor *a, trf_tensor *b) {
    (void)b;
    return trf_tanh(a);
}

static void a_splines_error_falls_with_the_precision(void **state) {
    (void)state;
    ref a = uniform(1, 4000, -9, 9);
    expect_within((sample){gelu, .a = a, .precision = 22}, ref_map(a, ref_gelu), 4e-6, 0);
    expect_within((sample){hyperbolic_tangent, .a = a, .precision = 22}, ref_map(a, tanh), 2e-6, 0);
}

static double norm_epsilon;

static trf_tensor *standardize(trf_tensor *a, trf_tensor *b) {
    (void)b;
    return trf_standardize(a, 1, norm_epsilon);
}

static void a_normalizations_error_falls_with_the_precision(void **state) {
    (void)state;
    ref a = uniform(100, 64, -9, 9);
    for (int precision = 18; precision <= 24; precision += 2)
        for (int digits = 5; digits <= 12; digits += 7) {
            norm_epsilon = pow(10, -digits);
            expect_within((sample){standardize, .a = a, .precision = precision},
                          ref_normalize(a, 2, true, norm_epsilon), precision == 18 ? 2.5e-5 : 7e-6,
                          0);
        }
}

/* ---- What an owner is told ---- */

static void small_weights_of_a_large_layer_are_refused(void **state) {
    (void)state;
    ref a = uniform(1, 300, -1, 1), b = uniform(300, 300, -1e-6, 1e-6);
    sample s = {trf_matmul, .a = a, b, WEIGHT};
    trf_error error = run(&s, TEST_PLAIN, false, ref_zeros(a.shape));
    assert_int_equal(error.status, TRF_ERROR_RANGE);
    assert_non_null(strstr(error.message, "'b': its values are too small"));
    assert_non_null(strstr(error.message, "--precision"));
    assert_int_not_equal(run(&s, TEST_SECURE, false, ref_zeros(a.shape)).status, TRF_OK);

    s.b = ref_zeros(b.shape);
    expect(s, ref_zeros(a.shape));
    s.b = ref_with(b, '*', 100);
    s.precision = 24;
    expect(s, ref_matmul(a, s.b));
}

static void assert_warning(sample s, const char *words) {
    trf_graph *graph = graph_of(&s);
    trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1), &(trf_error){0});
    trf_plan *plan = trf_compile(party, graph);
    assert_null(trf_input_warning(plan, "a"));
    assert_int_equal(trf_feed(plan, "a", TRF_F64, s.a.v, (size_t)s.a.count), TRF_OK);
    const char *warning = trf_input_warning(plan, "a");
    assert_int_equal(warning != NULL, words != NULL);
    if (words && warning)
        assert_non_null(strstr(warning, words));
    assert_null(trf_input_warning(plan, "no such input"));
    trf_plan_free(plan);
    trf_party_free(party);
    trf_graph_free(graph);
}

static void data_that_loses_too_much_gets_a_warning(void **state) {
    (void)state;
    ref a = uniform(2, 300, -1, 1), large = uniform(300, 300, -1, 1),
        small = uniform(300, 2, -1, 1);
    assert_warning((sample){trf_matmul, .a = a, large, WEIGHT}, NULL);
    assert_warning((sample){trf_matmul, .a = ref_with(a, '*', 255), large, WEIGHT}, NULL);
    assert_warning((sample){trf_matmul, .a = ref_zeros(a.shape), large, WEIGHT}, NULL);
    assert_warning((sample){trf_matmul, .a = ref_with(a, '*', 1e5), large, WEIGHT}, "so large");
    assert_warning((sample){trf_matmul, .a = ref_with(a, '*', 1e-5), large, WEIGHT}, "so small");
    assert_warning((sample){trf_matmul, .a = ref_with(a, '*', 1e5), small, WEIGHT}, NULL);
    assert_warning((sample){trf_matmul, .a = ref_with(a, '*', 1e-5), small, WEIGHT}, NULL);
    assert_warning((sample){trf_matmul, .a = ref_with(a, '*', 1e-10), small, WEIGHT}, "so small");
    assert_warning((sample){trf_add, .a = ref_with(a, '*', 1e-5), a, WEIGHT}, NULL);
}

static void a_root_of_a_value_well_below_zero_is_refused(void **state) {
    (void)state;
    expect_refusal((sample){log_of_sum, .a = ROW(-0.01), ref_number(1e-8), CONSTANT});
    expect_refusal((sample){truncated_root, .a = ROW(-0.01)});
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, release)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_product_is_right_whichever_factor_is_small),
        TEST(columns_may_differ_in_size),
        TEST(a_relu_keeps_the_size_of_the_data),
        TEST(a_large_layer_takes_small_public_weights),
        TEST(deviations_and_norms_of_any_size),
        TEST(a_variance_of_many_values),
        TEST(cosines_of_any_size),
        TEST(correlations_of_a_thousand_rows),
        TEST(equal_values_have_no_deviation),
        TEST(a_square_beyond_its_range_is_an_error_and_never_a_wrong_result),
        TEST(an_epsilon_keeps_a_divisor_from_zero),
        TEST(an_epsilon_gives_its_own_logarithm),
        TEST(a_root_of_a_value_well_below_zero_is_refused),
        TEST(whole_quotients_stay_whole),
        TEST(whole_roots_and_means_stay_whole),
        TEST(a_splines_error_falls_with_the_precision),
        TEST(a_normalizations_error_falls_with_the_precision),
        TEST(small_weights_of_a_large_layer_are_refused),
        TEST(data_that_loses_too_much_gets_a_warning)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
