#include "mpc_ops/guard/guard.h"

#include <stdlib.h>

enum {
    SUMS = 4,
    LONGEST_ROW = 4096, /* a longer array is summed as a matrix, which needs fewer coefficients */
    ALARM_BITS = 63 - TRF_ALARM_SHIFT,
    RESIDUAL_REACH = 59 - TRF_RESIDUAL_SIZE
};

void trf_guard_free(trf_guard *guard) {
    free(guard->residuals.items);
}

/* ---- Random sums ---- */

trf_share trf_guard_coefficients(trf_lowering *l, int64_t count, int bits, bool once) {
    trf_circuit *c = l->c;
    bool setup = c->setup;
    c->setup |= once;
    trf_vec words = trf_vec_low(c, trf_vec_random(c, TRF_PUBLIC, count), bits + 1);
    c->setup = setup;
    words = trf_vec_with(c, TRF_OP_SUB, trf_vec_with(c, TRF_OP_OR, words, 1), (uint64_t)1 << bits);
    return trf_share_public(words, count);
}

/* Eight standard deviations, or the worst case if that is less. */
int trf_guard_growth(int64_t count) {
    int worst = trf_ceil_log2(count), likely = 3 + (worst + 1) / 2;
    return likely < worst ? likely : worst;
}

static int64_t row_length(int64_t count) {
    int64_t length = LONGEST_ROW;
    while (count > LONGEST_ROW && count % length)
        length--;
    return count > LONGEST_ROW ? length : 1;
}

/* ---- Tests ---- */

void trf_guard_expect_zero(trf_lowering *l, trf_share x, bool few_values) {
    if (!x.secret && x.words == TRF_ZERO)
        return;
    int64_t length = row_length(x.count), rows = x.count / length;
    int64_t copies = few_values && length > 1 ? 2 : 1, each = SUMS / copies;
    if (length > 1) {
        trf_contraction along = {
            3, 0, 0, {{copies, 0, length, rows}, {rows, length, 0, 1}, {length, 1, 1, 0}}};
        trf_share coefficients = trf_guard_coefficients(l, copies * length, ALARM_BITS, true);
        x = trf_share_multiply(l, x, coefficients, &along);
    }
    trf_contraction down = {
        3, 0, 0, {{copies, rows, each * rows, each}, {each, 0, rows, 1}, {rows, 1, 1, 0}}};
    x = trf_share_multiply(l, x, trf_guard_coefficients(l, SUMS * rows, ALARM_BITS, false), &down);
    x = trf_share_hasten(l, x);
    l->guard->sums = l->guard->sums.count ? trf_share_add(l, l->guard->sums, x) : x;
}

void trf_guard_raise(trf_lowering *l, trf_share bits) {
    trf_share one = trf_fx_constant(l, 1, 0, bits.count).share;
    trf_share numbers = trf_share_select(l, bits, one);
    trf_guard_expect_zero(l, trf_share_times(l, numbers, (uint64_t)1 << TRF_ALARM_SHIFT), false);
}

void trf_guard_expect_small(trf_lowering *l, trf_share x, int noise) {
    int bits = TRF_RESIDUAL_SIZE - noise - trf_guard_growth(x.count);
    bits = bits < 1 ? 1 : bits > RESIDUAL_REACH ? RESIDUAL_REACH : bits;
    if (x.count > 1)
        x = trf_share_multiply(l, x, trf_guard_coefficients(l, x.count, bits, false),
                               &(trf_contraction){1, 0, 0, {{x.count, 1, 1, 0}}});
    x = trf_share_hasten(l, x);
    (void)TRF_PUSH(l->c->error, l->guard->residuals, x);
}

/* ---- The alarm ---- */

static void test_residuals(trf_lowering *l) {
    trf_guard *guard = l->guard;
    size_t first = guard->residuals_tested, count = guard->residuals.count - first;
    trf_view *places = count ? trf_arena_alloc(&l->c->arena, count, sizeof *places) : NULL;
    if (!places)
        return;
    for (size_t i = 0; i < count; i++)
        places[i] = (trf_view){1, (int64_t)i, {{1, 1}}};
    trf_share all =
        trf_share_scatter(l, guard->residuals.items + first, places, count, (int64_t)count);
    trf_range_test test = {TRF_RESIDUAL_SIZE, .tight = true, .reach = RESIDUAL_REACH};
    trf_guard_expect_zero(l, trf_share_out_of_range(l, all, &test), false);
    guard->residuals_tested += count;
}

static trf_value bits_at_least(trf_lowering *l, trf_share sums, int64_t units) {
    trf_share bits = trf_share_at_least(l, sums, units << TRF_ALARM_SHIFT, TRF_ALARM_SHIFT, 63);
    return (trf_value){bits, .boolean = true, .nonnegative = true};
}

trf_value trf_guard_alarm(trf_lowering *l) {
    test_residuals(l);
    if (!l->guard->sums.count)
        return trf_fx_constant(l, 0, 0, 1);
    trf_value zero = bits_at_least(l, l->guard->sums, 0);
    trf_value below_one = trf_fx_not(l, bits_at_least(l, l->guard->sums, 1));
    zero.share = trf_share_and(l, zero.share, below_one.share);
    trf_share each[SUMS];
    for (int i = 0; i < SUMS; i++)
        each[i] = trf_share_gather(l, zero.share, &(trf_view){1, i, {{1, 1}}});
    zero.share = trf_share_all(l, each, SUMS);
    zero.share.mask_dependent = false; /* the bits that the comparisons left out are zeros */
    return trf_fx_not(l, zero);
}
