#include "mpc_ops/guard/guard.h"

#include <stdlib.h>

enum {
    SUMS = 4,
    LONGEST_ROW = 4096, /* a longer array is summed as a matrix, which needs fewer coefficients */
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

static void accumulate(trf_lowering *l, trf_share *total, trf_share x) {
    x = trf_share_hasten(l, x);
    *total = total->count ? trf_share_add(l, *total, x) : x;
}

static void add_to_sums(trf_lowering *l, trf_share *sums, trf_share x, bool few_values) {
    if (!x.secret && x.words == TRF_ZERO)
        return;
    int64_t length = row_length(x.count), rows = x.count / length;
    int64_t copies = few_values && length > 1 ? 2 : 1, each = SUMS / copies;
    if (length > 1) {
        trf_contraction along = {
            3, 0, 0, {{copies, 0, length, rows}, {rows, length, 0, 1}, {length, 1, 1, 0}}};
        trf_share coefficients = trf_guard_coefficients(l, copies * length, TRF_ALARM_BITS, true);
        x = trf_share_multiply(l, x, coefficients, &along);
    }
    trf_contraction down = {
        3, 0, 0, {{copies, rows, each * rows, each}, {each, 0, rows, 1}, {rows, 1, 1, 0}}};
    x = trf_share_multiply(l, x, trf_guard_coefficients(l, SUMS * rows, TRF_ALARM_BITS, false),
                           &down);
    accumulate(l, sums, x);
}

void trf_guard_expect_zero(trf_lowering *l, trf_share x, bool few_values) {
    add_to_sums(l, &l->guard->sums, x, few_values);
}

void trf_guard_admit_client(trf_lowering *l, const trf_confined *input) {
    l->guard->has_client = true;
    for (int i = 0; i < input->excess_count; i++) {
        trf_share excess = input->excess[i];
        excess.secret = true;
        add_to_sums(l, &l->guard->excess_sums, excess, false);
    }
}

/* A count costs one more comparison than the sums, which do where nobody tries to cancel a bit. */
void trf_guard_raise(trf_lowering *l, trf_share bits) {
    trf_share one = trf_fx_constant(l, 1, 0, bits.count).share;
    trf_share numbers = trf_share_select(l, bits, one);
    if (l->guard->has_client) {
        const trf_view into_one = {1, 0, {{bits.count, 0}}};
        accumulate(l, &l->guard->raised, trf_share_scatter(l, &numbers, &into_one, 1, 1));
        l->guard->most_raised += bits.count;
    } else {
        numbers = trf_share_times(l, numbers, (uint64_t)1 << TRF_ALARM_SHIFT);
        trf_guard_expect_zero(l, numbers, false);
    }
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

static trf_share negation(trf_lowering *l, trf_share bits) {
    return trf_fx_not(l, (trf_value){bits, .boolean = true, .nonnegative = true}).share;
}

static trf_share sums_at_least(trf_lowering *l, trf_share sums, int64_t units) {
    return trf_share_at_least(l, sums, units << TRF_ALARM_SHIFT, TRF_ALARM_SHIFT, 63);
}

/* Gives arrays of SUMS bits, which are all set just if no test has failed, and their number. */
static int list_conditions(trf_lowering *l, trf_share conditions[TRF_MAX_ANDED]) {
    const trf_guard *guard = l->guard;
    const trf_share sums[] = {guard->sums, guard->excess_sums};
    int count = 0;
    for (int i = 0; i < 2; i++)
        if (sums[i].count) {
            conditions[count++] = sums_at_least(l, sums[i], 0);
            conditions[count++] = negation(l, sums_at_least(l, sums[i], 1));
        }
    if (guard->raised.count) {
        int width = trf_ceil_log2(guard->most_raised) + 2;
        trf_share none = negation(l, trf_share_at_least(l, guard->raised, 1, 0, width));
        conditions[count++] = trf_share_gather(l, none, &(trf_view){1, 0, {{SUMS, 0}}});
    }
    return count;
}

/* The AND of bits of which any may be public. It takes one round. */
static trf_share all_of(trf_lowering *l, const trf_share *bits, int count) {
    trf_share secret[TRF_MAX_ANDED];
    int secrets = 0;
    for (int i = 0; i < count; i++)
        if (bits[i].secret)
            secret[secrets++] = bits[i];
    trf_share all = secrets ? trf_share_all(l, secret, secrets) : bits[0];
    for (int i = secrets ? 0 : 1; i < count; i++)
        if (!bits[i].secret)
            all = trf_share_and(l, all, bits[i]);
    return all;
}

trf_value trf_guard_alarm(trf_lowering *l) {
    test_residuals(l);
    trf_share conditions[TRF_MAX_ANDED], each[SUMS];
    int count = list_conditions(l, conditions);
    if (!count)
        return trf_fx_constant(l, 0, 0, 1);
    trf_share met = all_of(l, conditions, count);
    for (int i = 0; i < SUMS; i++)
        each[i] = trf_share_gather(l, met, &(trf_view){1, i, {{1, 1}}});
    trf_value passed = {trf_share_all(l, each, SUMS), .boolean = true, .nonnegative = true};
    passed.share.mask_dependent = false; /* the bits that the comparisons left out are zeros */
    return trf_fx_not(l, passed);
}
