/* The guard where a value is only a little out of range, or only just in it. Each case is run under
 * many masks: it must give the right result or an error, and no error if plaintext mode gives none.
 */
#include <math.h>

#include "mpc_ops/ops.h"
#include "support/parties.h"
#include "support/testing.h"

enum { MOST = 4096 };

/* Every element of the input "x" is `x`, and the first of the output must be `right`. */
typedef struct edge {
    double x, right, allowed;
    int precision, seeds; /* 20 and 16, unless given */
    bool accepted;        /* plaintext mode must accept it */
} edge;

static trf_tensor *input_of(int64_t count) {
    return trf_input(trf_graph_new(), "x", TRF_SHAPE(count), TRF_PARTY(0));
}

static void judge(trf_tensor *y, edge e) {
    static double x[MOST], got[MOST];
    for (int i = 0; i < MOST; i++)
        x[i] = e.x;
    trf_output(y, "y", TRF_PARTY(1));
    bool accepted = e.accepted;
    for (int seed = 0; seed <= (e.seeds ? e.seeds : 16); seed++) {
        test_job job = {trf_tensor_graph(y), (test_array[]){{"x", x}, {0}},
                        (test_array[]){{"y", got}, {0}},
                        .options = TRF_OPTIONS(.threads = 1, .seed = (uint64_t)seed,
                                               .precision = e.precision ? e.precision : 20)};
        trf_status status = test_try(seed ? TEST_SECURE : TEST_PLAIN, &job);
        accepted |= !seed && !status;
        if (status && (status != TRF_ERROR_RANGE || accepted))
            fail_msg("seed %d: %s", seed, job.error.message);
        if (!status && !(fabs(got[0] - e.right) <= e.allowed))
            fail_msg("seed %d: the result is %g, not %g", seed, got[0], e.right);
    }
    trf_graph_free(trf_tensor_graph(y));
}

/* ---- Wrong results ---- */

static void the_bit_covers_a_value_that_only_its_readers_use(void **state) {
    (void)state;
    trf_tensor *x = input_of(1);
    trf_graph *g = trf_tensor_graph(x);
    judge(trf_where(trf_overflowed(g), trf_number(g, -1), trf_mul(x, trf_abs(x))),
          (edge){3000, .right = -1});
}

static void a_mean_is_held_to_its_own_bound(void **state) {
    (void)state;
    trf_tensor *x = input_of(17), *thrice = trf_add(trf_add(x, x), x);
    judge(trf_positive(trf_mean(thrice, TRF_ALL_AXES, true)), (edge){0.75 * 0x1p20, .right = 1});
}

static void a_reciprocal_beyond_its_table_is_reported(void **state) {
    (void)state;
    for (int steps = 16; steps < 32; steps += 5) {
        const double x = steps * 0x1p-24;
        judge(trf_scale(trf_reciprocal(input_of(1)), 0.3),
              (edge){x, 0.3 / x, 0.003 / x, .precision = 24});
    }
}

static void a_domain_is_tested_just_beyond_the_operands_bound(void **state) {
    (void)state;
    trf_tensor *x = test_in_format(input_of(1), 12, 2);
    judge(test_in_format(trf_exp(x), 4, 12), (edge){10, exp(10), 20, .seeds = 32});
}

static void factors_that_are_a_little_too_large_do_not_add_up(void **state) {
    (void)state;
    trf_tensor *x = input_of(1), *small = trf_scale(trf_add(x, x), 0x1p-16);
    trf_tensor *square = trf_mul(small, small), *fourth = trf_mul(square, square);
    judge(trf_positive(fourth), (edge){0.625 * 0x1p20, .right = 1});
}

static void a_huge_constant_stays_beyond_what_the_guard_passes(void **state) {
    (void)state;
    trf_tensor *x = input_of(1);
    judge(trf_less(trf_add(x, x), trf_number(trf_tensor_graph(x), 1e30)),
          (edge){0.6 * 0x1p20, .right = 1});
    x = test_in_format(input_of(1), 8, 5);
    judge(test_in_format(trf_minimum(x, trf_number(trf_tensor_graph(x), 6)), 8, 2),
          (edge){30, 6, .allowed = 0.02});
}

/* ---- False alarms ---- */

static void a_term_may_take_a_narrow_sum_past_half_its_bound(void **state) {
    (void)state;
    trf_tensor *x = test_in_format(input_of(64), 8, 3);
    judge(test_in_format(trf_offset(x, 31), 8, 8), (edge){7, 38, 0.02, .accepted = true});
}

static void plaintext_mode_refuses_a_long_mean_that_the_guard_reports(void **state) {
    (void)state;
    const double x = 0.45 * 0x1p40;
    judge(trf_mean(input_of(MOST), TRF_ALL_AXES, true),
          (edge){x, x, 1, .precision = 10, .seeds = 2});
}

/* ---- One row times a weight, which is checked by the weight's digits ---- */

enum { COLUMNS = 9 };

/* The weights are large, and cancel in pairs, except that the first column adds up to `sum`. Odd
 * cases have the weight on the left, and every third has a public one. */
static trf_tensor *row_times_weight(int depth, double sum, int number) {
    static double w[MOST * COLUMNS];
    uint64_t seed = (uint64_t)number;
    bool left = number % 2;
    for (int column = 0; column < COLUMNS; column++)
        for (int i = 0; i < depth; i += 2) {
            double size = ldexp(round(test_uniform(&seed, -0x1p41, 0x1p41)), -18);
            w[left ? column * depth + i : i * COLUMNS + column] = size;
            w[left ? column * depth + i + 1 : (i + 1) * COLUMNS + column] = -size;
        }
    w[0] += sum;
    trf_tensor *x = input_of(depth);
    trf_shape shape = left ? TRF_SHAPE(COLUMNS, depth) : TRF_SHAPE(depth, COLUMNS);
    trf_tensor *weight = trf_weight(trf_tensor_graph(x), "w", shape,
                                    number % 3 ? TRF_PARTY(2) : TRF_PUBLIC, TRF_F64, w);
    return left ? trf_matmul(weight, x) : trf_matmul(x, weight);
}

static const int depths[] = {16, 128, 784, 4096, 18, 1024};

/* 2^27 is a whole turn of the ring, and so looks like 0. */
static void a_row_that_wraps_into_range_is_reported(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++)
        for (int turns = -1; turns <= 256; turns = turns < 0 ? 1 : 16 * turns)
            judge(row_times_weight(depths[i], 8 * turns, i),
                  (edge){0x1p24, 0x1p27 * turns, 1, .precision = 18, .seeds = 2});
}

static void a_row_at_the_end_of_the_range_is_accepted(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++) {
        double x = (i < 3 ? 1 : -1) * (0x1p24 - 0x1p-18);
        judge(row_times_weight(depths[i], 0.5, i),
              (edge){x, x / 2, 1e-5, .precision = 18, .seeds = 6, .accepted = true});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bit_covers_a_value_that_only_its_readers_use),
        cmocka_unit_test(a_mean_is_held_to_its_own_bound),
        cmocka_unit_test(a_reciprocal_beyond_its_table_is_reported),
        cmocka_unit_test(a_domain_is_tested_just_beyond_the_operands_bound),
        cmocka_unit_test(factors_that_are_a_little_too_large_do_not_add_up),
        cmocka_unit_test(a_huge_constant_stays_beyond_what_the_guard_passes),
        cmocka_unit_test(a_term_may_take_a_narrow_sum_past_half_its_bound),
        cmocka_unit_test(plaintext_mode_refuses_a_long_mean_that_the_guard_reports),
        cmocka_unit_test(a_row_that_wraps_into_range_is_reported),
        cmocka_unit_test(a_row_at_the_end_of_the_range_is_accepted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
