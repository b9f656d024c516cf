/* Holding values to their ranges and domains: by checks in plaintext mode, and else by the guard.
 */
#include "mpc_ops/fixed/limits.h"

#include <math.h>

#include "mpc_ops/guard/doubt.h"
#include "mpc_ops/guard/guard.h"

enum {
    LOW_BITS = 12,  /* of each operand, left out to see whether a product has wrapped */
    MARGIN_BITS = 9 /* the guard compares a real with so many bits of a limit */
};

/* ---- Plaintext mode ---- */

static bool is_checked(const trf_lowering *l) {
    return l->protocol->in_clear;
}

static void require_words(trf_lowering *l, trf_share x, uint64_t low, uint64_t high,
                          const char *problem, int range) {
    trf_circuit *c = l->c;
    trf_vec under = trf_vec_with(c, TRF_OP_SUB, x.words, low);
    trf_vec over = trf_vec_sub(c, trf_vec_word(c, high), x.words);
    trf_vec fails = trf_vec_with(c, TRF_OP_SHR, trf_vec_or(c, under, over), 63);
    trf_vec failures = trf_vec_scatter(c, &fails, &(trf_view){1, 0, {{x.count, 0}}}, 1, 1);
    if (failures != TRF_ZERO)
        (void)TRF_PUSH(c->error, l->checks, (trf_check){l->node, problem, range, failures});
}

static void check(trf_lowering *l, trf_value x, double low, double high, const char *problem,
                  int range) {
    double most = ldexp(0x1p62 - 1024, -x.frac);
    if (is_checked(l))
        require_words(l, x.share, trf_encode(fmax(low, -most), x.frac),
                      trf_encode(fmin(high, most), x.frac), problem, range);
}

/* A result that wrapped around the ring may look to be in range. Plaintext mode sees it by doing
 * the same work on operands that lack their low bits. */
static void require_no_wrap(trf_lowering *l, trf_share result, trf_share coarse) {
    result.words = trf_vec_with(l->c, TRF_OP_SAR, result.words, 2 * (uint64_t)LOW_BITS);
    uint64_t half_ring = (uint64_t)1 << (63 - 2 * LOW_BITS);
    require_words(l, trf_share_sub(l, result, coarse), 0 - half_ring, half_ring, NULL,
                  l->format.range);
}

static bool may_have_wrapped(const trf_lowering *l, trf_value x) {
    return is_checked(l) && x.frac + x.bound > 62;
}

void trf_check_product(trf_lowering *l, trf_value product, trf_share x, trf_share y,
                       const trf_contraction *axes) {
    if (!may_have_wrapped(l, product))
        return;
    x = trf_share_rescale(l, x, 1, LOW_BITS);
    y = trf_share_rescale(l, y, 1, LOW_BITS);
    require_no_wrap(l, product.share, trf_share_multiply(l, x, y, axes));
}

void trf_check_scatter(trf_lowering *l, trf_value sum, trf_share x, const trf_view *view) {
    if (!may_have_wrapped(l, sum))
        return;
    x = trf_share_rescale(l, x, 1, 2 * LOW_BITS);
    require_no_wrap(l, sum.share, trf_share_scatter(l, &x, view, 1, sum.share.count));
}

/* ---- The guard ---- */

/* The bits x >= limit. Where rounding on shares could cross the limit without harm, it is moved a
 * little to the `side` of -1 or 1, and only the top bits are compared. */
static trf_value reaches(trf_lowering *l, trf_value x, double limit, int side) {
    int frac = MARGIN_BITS - trf_bound_of(limit);
    if (x.frac <= 0 || frac >= x.frac)
        return trf_fx_at_least(l, x, limit + (side > 0 ? ldexp(1, -x.frac) : 0), x.frac);
    return trf_fx_at_least(l, x, limit + ldexp(side > 0 ? 2 : -1, -frac), frac);
}

void trf_fx_require(trf_lowering *l, trf_value x, double low, double high, const char *problem) {
    check(l, x, low, high, problem, l->format.range);
    if (!l->guarded)
        return;
    double most = ldexp(2, x.bound); /* that the guard may have passed */
    if (low > (x.nonnegative ? 0 : -most))
        trf_guard_raise(l, trf_fx_not(l, reaches(l, x, low, -1)).share);
    if (high < most)
        trf_guard_raise(l, reaches(l, x, high, 1).share);
}

void trf_fx_forbid(trf_lowering *l, trf_value bits, const char *problem) {
    if (is_checked(l))
        check(l, trf_fx_number(l, bits), 0, 0, problem, 0);
    else
        trf_guard_raise(l, bits.share);
}

trf_value trf_fx_limit(trf_lowering *l, trf_value x, int bound) {
    if (x.bound <= bound)
        return x;
    check(l, x, -ldexp(1, bound), ldexp(1, bound), NULL, l->format.range);
    x.doubt = trf_doubt_owe(l, x, false);
    x.bound = bound;
    return x;
}

trf_value trf_fx_limit_loosely(trf_lowering *l, trf_value x, int bound) {
    if (x.bound <= bound)
        return x;
    check(l, x, -ldexp(1, bound), ldexp(1, bound), NULL, bound);
    x.doubt = trf_doubt_owe(l, x, true);
    x.bound = bound + 1;
    return x;
}

trf_value trf_fx_bound_like(trf_lowering *l, trf_value y, trf_value x) {
    if (y.bound > x.bound && x.doubt && x.doubt->owed && !x.doubt->settled)
        y.doubt = trf_doubt_owe(l, y, false);
    return trf_fx_assume(y, x.bound);
}

trf_value trf_fx_confirm(trf_lowering *l, trf_value x) {
    return trf_doubt_settle(l, x, TRF_COARSE_ALONE);
}
