/* The primitives of narrow formats and of the guard, against C's integers. */
#include <math.h>
#include <stdlib.h>

#include "protocols/trial.h"

/* In these trials, `width` is the size that a primitive is given. */

/* ---- Narrowing ---- */

static trf_share narrow(trf_circuit *c, const trf_protocol *p, const trf_share *x, const trial *t) {
    return p->narrow(c, x[0], t->shift, t->width);
}

static double miss_of(const trial *t, size_t i) {
    wide scaled = (wide)(int64_t)t->result[i] * ((wide)1 << t->shift);
    return ldexp((double)(scaled - (int64_t)t->x.values[i]), -t->shift);
}

static bool is_narrowed(const trial *t, size_t i) {
    return fabs(miss_of(t, i)) <= (!t->shift ? 0 : is_exact(t) ? 0.5 : 1.5);
}

static int64_t start_narrow(trial *t, primitive *apply, int bits, int shift, int size) {
    start(t, apply, bits);
    t->shift = shift;
    t->width = size;
    return (int64_t)BIT(size) - (shift ? (int64_t)BIT(shift + 1) : 1);
}

static void small_values_are_narrowed_under_every_mask(void **state) {
    trial *t = *state;
    for (int shift = 0; shift <= 2; shift++)
        for (int size = shift + 2; size <= 4; size++) {
            int64_t most = start_narrow(t, narrow, 64, shift, size);
            for (int64_t x = -most; x <= most; x++)
                for (uint64_t l = 0; l < 3 * BIT(size + 2); l++)
                    add(t, &t->x, (uint64_t)x, test_word(&t->random) << (size + 2) | l / 3);
            check_all_and_doubled(t, is_narrowed);
        }
}

static void large_values_are_narrowed_at_their_edges(void **state) {
    trial *t = *state;
    static const int cases[][2] = {{0, 20}, {0, 60}, {1, 31}, {17, 38}, {30, 57}, {55, 60}};
    for (size_t k = 0; k < LENGTH(cases); k++) {
        int64_t most = start_narrow(t, narrow, 64, cases[k][0], cases[k][1]);
        for (int64_t x = most; x; x /= 5) {
            add_masked(t, &t->x, (uint64_t)x, t->width + 1);
            add_masked(t, &t->x, (uint64_t)-x, t->shift);
        }
        check_all_and_doubled(t, is_narrowed);
    }
}

/* The mean of 4096 errors, each with a deviation below 0.6, is within 0.06 but for 1e-10. */
static void narrowing_is_unbiased(void **state) {
    trial *t = *state;
    start_narrow(t, narrow, 64, 9, 20);
    for (int i = 0; i < 4096; i++) {
        add(t, &t->x, 1000 + (uint64_t)i % 7, test_word(&t->random));
        uint64_t moved = test_word(&t->random);
        t->x.slots[0][i] += moved;
        t->x.slots[2][i] -= moved;
    }
    static const int sources[] = {FED, IN_PARTS, DOUBLED, IN_THREE_PARTS};
    for (size_t k = 0; k < LENGTH(sources); k++) {
        run(t, sources[k]);
        double sum = 0;
        for (size_t i = 0; i < t->x.count; i++)
            sum += miss_of(t, i);
        assert_true(fabs(sum) / 4096 < 0.06);
    }
}

/* It truncates x * 2^5, which is exact, and takes the result through a matrix of public ones. */
static trf_share narrow_a_public_product(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                                         const trial *t) {
    int64_t count = x[0].count;
    trf_share scaled = p->multiply(c, x[0], trf_share_public(trf_vec_word(c, 32), count), NULL);
    trf_contraction each = {2, 0, 0, {{count, 1, 0, 1}, {1, 0, 0, 0}}};
    trf_share one = trf_share_public(trf_vec_table(c, (const uint64_t[]){1}, 1), 1);
    return p->narrow(c, p->multiply(c, p->rescale(c, scaled, 1, 5), one, &each), t->shift,
                     t->width);
}

static void narrowing_is_unbiased_after_an_early_form(void **state) {
    trial *t = *state;
    start_narrow(t, narrow_a_public_product, 64, 9, 20);
    for (int i = 0; i < 4096; i++)
        add(t, &t->x, 1000 + (uint64_t)i % 7, test_word(&t->random));
    run(t, FED);
    double sum = 0;
    for (size_t i = 0; i < t->x.count; i++)
        sum += miss_of(t, i);
    assert_true(fabs(sum) / 4096 < 0.06);
}

/* ---- Coarse copies ---- */

static trf_share coarse(trf_circuit *c, const trf_protocol *p, const trf_share *x, const trial *t) {
    return p->coarse(c, x[0], t->shift, (trf_coarse_use)t->low);
}

static bool is_coarse(const trial *t, size_t i) {
    return fabs(miss_of(t, i)) <= 3;
}

static void a_coarse_copy_is_within_three(void **state) {
    trial *t = *state;
    static const int shifts[] = {1, 16, 32};
    for (int k = 0; k < 3 * 3; k++) {
        start_narrow(t, coarse, 64, shifts[k / 3], 60);
        t->low = k % 3;
        for (int64_t x = 3 * (int64_t)BIT(59); x; x /= 9) {
            add_masked(t, &t->x, (uint64_t)x, 58);
            add_masked(t, &t->x, (uint64_t)-x, t->shift);
        }
        check_all_and_doubled(t, is_coarse);
    }
}

static bool is_coarse_without_the_top_bit(const trial *t, size_t i) {
    return llabs((int64_t)t->result[i] - (int64_t)(low_bits(t->x.values[i], 63) >> t->shift)) <= 3;
}

static void a_copy_for_sums_is_blind_where_the_widest_test_is(void **state) {
    trial *t = *state;
    start_narrow(t, coarse, 64, 16, 60);
    add_masked(t, &t->x, BIT(63) + BIT(58), 58);
    for (t->low = TRF_COARSE_ALONE; t->low <= TRF_COARSE_RESCALED; t->low++)
        for (int source = 0; source < IN_CLEAR; source++)
            check(t, source, is_coarse_without_the_top_bit);
}

/* ---- Range tests ---- */

static trf_share out_of_range(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                              const trial *t) {
    return p->out_of_range(c, x[0], t->tables);
}

/* x as the test sees it, in units of 2^size. */
static double seen_by(const trf_range_test *test, uint64_t x) {
    int unseen = 64 - (test->size + 2 + test->tight + test->reach);
    return fabs(ldexp((double)((int64_t)(x << unseen) >> unseen), -test->size));
}

static bool is_tested(const trial *t, size_t i) {
    const trf_range_test *test = t->tables;
    double size = seen_by(test, t->x.values[i]), blur = ldexp(2, test->low - test->size);
    bool near = fabs(ldexp((double)(int64_t)t->x.values[i], -test->size)) == size;
    if (low_bits(t->result[i], TRF_ALARM_SHIFT))
        return false;
    if (near && size <= (test->tight ? 1.125 : 1 - blur))
        return !t->result[i];
    return t->result[i] || size < (test->tight ? 2 : 3 + blur);
}

static void a_range_test_passes_and_fails_where_it_says(void **state) {
    trial *t = *state;
    static const trf_range_test tests[] = {
        {8, true, 0, 0},    {8, true, 3, 6},   {42, true, 37, 15}, {45, true, 0, 14},
        {60, true, 0, 0},   {60, true, 55, 0}, {5, false, 0, 6},   {38, false, 17, 6},
        {20, false, 0, 15}, {53, false, 30, 6}};
    for (size_t k = 0; k < LENGTH(tests); k++) {
        const trf_range_test *test = t->tables = &tests[k];
        start(t, out_of_range, 63);
        double most = fmin(ldexp(1, 61 - test->size), ldexp(4, test->reach + 2));
        for (int eighths = 0; eighths <= 32 && eighths <= 8 * most; eighths++)
            for (int sign = -1; sign <= 1; sign += 2)
                add_masked(t, &t->x, (uint64_t)(int64_t)ldexp(sign * eighths, test->size - 3),
                           test->size + 1);
        while (t->x.count < 4096) {
            double size = exp2(test_uniform(&t->random, -1, log2(most)));
            int64_t x = (int64_t)ldexp(t->x.count % 2 ? size : -size, test->size);
            add(t, &t->x, (uint64_t)x, test_word(&t->random));
        }
        check_all_and_doubled(t, is_tested);
    }
}

/* What `narrow` gives, plus the loose test's result, which is huge unless it is 0. */
static trf_share narrow_if_passed(trf_circuit *c, const trf_protocol *p, const trf_share *x,
                                  const trial *t) {
    trf_range_test test = {t->width, false, t->shift, 6};
    trf_share alarm = p->out_of_range(c, x[0], &test);
    return p->combine(c, TRF_OP_ADD, alarm, narrow(c, p, x, t));
}

static bool is_narrowed_or_reported(const trial *t, size_t i) {
    int64_t y = (int64_t)(t->result[i] << 1) >> 1;
    bool right = fabs((double)y - ldexp((double)(int64_t)t->x.values[i], -t->shift)) <= 1.5;
    return right || llabs(y) > (int64_t)BIT(TRF_ALARM_SHIFT - 1);
}

static void what_the_loose_test_passes_is_narrowed_right(void **state) {
    trial *t = *state;
    for (int shift = 0; shift <= 12; shift += 12) {
        start_narrow(t, narrow_if_passed, 63, shift, 22);
        while (t->x.count < 4096) {
            int64_t x = (int64_t)ldexp(test_uniform(&t->random, -6, 6), t->width);
            add(t, &t->x, (uint64_t)x, test_word(&t->random));
        }
        check_all_and_doubled(t, is_narrowed_or_reported);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EITHER_ROUNDING(small_values_are_narrowed_under_every_mask),
        EITHER_ROUNDING(large_values_are_narrowed_at_their_edges),
        TRIAL(narrowing_is_unbiased),
        TRIAL(narrowing_is_unbiased_after_an_early_form),
        TRIAL(a_coarse_copy_is_within_three),
        TRIAL(a_copy_for_sums_is_blind_where_the_widest_test_is),
        TRIAL(a_range_test_passes_and_fails_where_it_says),
        TRIAL(what_the_loose_test_passes_is_narrowed_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
