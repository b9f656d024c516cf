#include "mpc_ops/fixed/value.h"

#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/limits.h"
#include "mpc_ops/guard/doubt.h"

enum { FACTOR_BITS = 40, WIDEST_NARROW = 58 };

int trf_bound_of(double x) {
    int exponent;
    double mantissa = frexp(fabs(x), &exponent);
    return x == 0 ? -64 : exponent - (mantissa == 0.5);
}

uint64_t trf_encode(double x, int frac) {
    return (uint64_t)llround(ldexp(x, frac));
}

trf_value trf_fx_constant(trf_lowering *l, double x, int frac, int64_t count) {
    trf_share share = trf_share_public(trf_vec_word(l->c, trf_encode(x, frac)), count);
    return (trf_value){share, frac, trf_most(trf_bound_of(x), -frac), .nonnegative = x >= 0,
                       .finished = true};
}

trf_value trf_fx_assume(trf_value x, int bound) {
    if (bound < x.bound && x.doubt && !x.doubt->owed)
        x.doubt = NULL;
    x.bound = trf_least(x.bound, bound);
    return x;
}

trf_value trf_fx_shift(trf_value x, int power) {
    x.frac -= power;
    x.bound += power;
    return x;
}

/* x with at least as many fraction bits as it has. */
static trf_value lift(trf_lowering *l, trf_value x, int frac) {
    x.share = trf_share_times(l, x.share, frac - x.frac < 64 ? (uint64_t)1 << (frac - x.frac) : 0);
    x.frac = frac;
    return x;
}

trf_value trf_fx_scale(trf_lowering *l, trf_value x, double factor, int frac) {
    x = trf_doubt_settle(l, x, TRF_COARSE_RESCALED);
    trf_value y = {.frac = frac,
                   .bound = trf_most(x.bound + trf_bound_of(factor), -frac),
                   .nonnegative = x.nonnegative && factor >= 0,
                   .finished = true};
    /* The integer is multiplied by `ratio`, as mantissa / 2^shift with a shift as small as can be.
     */
    double ratio = ldexp(fabs(factor), frac - x.frac);
    int bits = trf_least(y.frac + y.bound + 1, FACTOR_BITS);
    int shift = trf_least(trf_most(bits - trf_bound_of(ratio), 0), TRF_MAX_SHIFT);
    uint64_t mantissa = ratio < 0x1p62 ? trf_encode(ratio, shift) : 0;
    for (; shift && mantissa % 2 == 0; shift--)
        mantissa /= 2;
    y.share = trf_share_rescale(l, x.share, mantissa, shift);
    if (factor < 0)
        y.share = trf_share_times(l, y.share, UINT64_MAX);
    return y;
}

trf_value trf_fx_round(trf_lowering *l, trf_value x, int frac) {
    trf_value y = trf_fx_scale(l, x, 1, frac);
    y.boolean = x.boolean;
    return y;
}

trf_value trf_fx_narrow(trf_lowering *l, trf_value x, int frac) {
    frac = trf_least(frac, x.frac);
    x.bound = trf_most(x.bound, 2 - frac);
    if (x.frac + x.bound > WIDEST_NARROW)
        return trf_fx_round(l, x, frac);
    int shift = x.frac - frac, size = trf_doubt_settle_narrow(l, &x, shift);
    x.share = trf_share_narrow(l, x.share, shift, size);
    x.frac = frac;
    x.finished = true;
    /* An error of more than a step may cross zero. */
    x.nonnegative &= !shift;
    return x;
}

trf_value trf_fx_times(trf_lowering *l, trf_value x, int64_t factor, int range) {
    trf_value y = x;
    y.share = trf_share_times(l, x.share, (uint64_t)factor);
    y.bound = trf_least(x.bound + trf_bound_of((double)factor), trf_most(range, x.bound));
    y.nonnegative &= factor > 0;
    y.doubt = trf_doubt_times(l, x, factor);
    return y;
}

static trf_value combine(trf_lowering *l, trf_value x, trf_value y, bool subtract) {
    int frac = trf_most(x.frac, y.frac);
    if (!y.share.secret && y.share.words == TRF_ZERO && frac == x.frac)
        return x;
    trf_doubt *doubt = trf_doubt_sum(l, x, y, subtract);
    x = lift(l, x, frac);
    y = lift(l, y, frac);
    bool adds_zero = !y.share.secret && y.share.words == TRF_ZERO;
    return (trf_value){(subtract ? trf_share_sub : trf_share_add)(l, x.share, y.share),
                       frac,
                       adds_zero ? x.bound : trf_most(x.bound, y.bound) + 1,
                       .nonnegative = (adds_zero || !subtract) && x.nonnegative && y.nonnegative,
                       .finished = x.finished && y.finished,
                       .doubt = doubt};
}

trf_value trf_fx_add(trf_lowering *l, trf_value x, trf_value y) {
    return combine(l, x, y, false);
}

trf_value trf_fx_sub(trf_lowering *l, trf_value x, trf_value y) {
    return combine(l, x, y, true);
}

static trf_value multiply(trf_lowering *l, trf_value x, trf_value y, const trf_contraction *axes,
                          int range, bool safe) {
    int proven = x.bound + y.bound + (axes ? trf_ceil_log2(trf_contraction_depth(axes)) : 0);
    int bound = trf_least(proven, range), x_frac = x.frac, y_frac = y.frac;
    while (x_frac + y_frac + bound > TRF_ROOM)
        --*(x_frac > y_frac ? &x_frac : &y_frac);
    x = x_frac < x.frac ? trf_fx_round(l, x, x_frac) : trf_fx_confirm(l, x);
    y = y_frac < y.frac ? trf_fx_round(l, y, y_frac) : trf_fx_confirm(l, y);

    trf_value z = {trf_share_multiply(l, x.share, y.share, axes), x.frac + y.frac, proven,
                   .nonnegative = x.nonnegative && y.nonnegative};
    if (safe)
        return trf_fx_assume(z, bound);
    trf_check_product(l, z, x.share, y.share, axes);
    z.doubt = trf_doubt_product(l, z, x, y, axes);
    return trf_fx_limit(l, z, bound);
}

trf_value trf_fx_multiply(trf_lowering *l, trf_value x, trf_value y, const trf_contraction *axes,
                          int range) {
    return multiply(l, x, y, axes, range, false);
}

trf_value trf_fx_safe_multiply(trf_lowering *l, trf_value x, trf_value y,
                               const trf_contraction *axes, int range) {
    return multiply(l, x, y, axes, range, true);
}

trf_value trf_fx_gather(trf_lowering *l, trf_value x, const trf_view *view) {
    x.doubt = trf_doubt_gather(l, x, view);
    x.share = trf_share_gather(l, x.share, view);
    return x;
}

trf_value trf_fx_scatter(trf_lowering *l, trf_value x, const trf_view *view, int64_t count) {
    trf_value y = x;
    y.share = trf_share_scatter(l, &x.share, view, 1, count);
    int growth = trf_ceil_log2(trf_view_overlap(view));
    y.bound += growth;
    y.doubt = trf_doubt_scatter(l, x, view, count, growth);
    trf_check_scatter(l, y, x.share, view);
    return y;
}

trf_value trf_fx_at_least(trf_lowering *l, trf_value x, double bound, int frac) {
    x = trf_doubt_settle(l, x, TRF_COARSE_RESCALED);
    int size = trf_most(x.bound, trf_most(trf_bound_of(bound), -trf_least(frac, x.frac)) + 1);
    /* A tiny x may have so many fraction bits that the bound would not fit its word. */
    if (size > x.bound && x.frac + size > TRF_SHARE_RANGE + 1)
        x = trf_fx_round(l, x, TRF_SHARE_RANGE - size);
    /* The guard passes up to 1.8 times x's bound, which leaves room only for a small threshold. */
    double reach = fabs(bound) + ldexp(1, -trf_least(frac, x.frac));
    size += l->guarded && size == x.bound && reach > ldexp(0.125, size);
    int width = trf_least(x.frac + size + 2, 64), low = trf_most(x.frac - frac, 0);
    trf_share bit = trf_share_at_least(l, x.share, (int64_t)trf_encode(bound, x.frac), low, width);
    return (trf_value){bit, .boolean = true, .nonnegative = true};
}

trf_value trf_fx_not(trf_lowering *l, trf_value bit) {
    bit.share = trf_share_add(l, bit.share, trf_fx_constant(l, 1, 0, bit.share.count).share);
    bit.boolean = true;
    return bit;
}

trf_value trf_fx_select(trf_lowering *l, trf_value bit, trf_value x) {
    x = trf_doubt_settle(l, x, TRF_COARSE_RESCALED);
    x.share = trf_share_select(l, bit.share, x.share);
    x.finished &= !bit.share.secret;
    return x;
}

trf_value trf_fx_number(trf_lowering *l, trf_value x) {
    return x.boolean ? trf_fx_select(l, x, trf_fx_constant(l, 1, 0, x.share.count)) : x;
}
