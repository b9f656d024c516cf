#include "mpc_ops/fixed/long.h"

#include <math.h>

#include "base/integers.h"

/* A factor's coarse part has this many fewer fraction bits than the precision, but at least two. */
enum { COARSE_LESS = 14, COARSE_LEAST = 2, FACTOR_BITS = 29 };

static int coarse_frac(int precision) {
    return precision - COARSE_LESS > COARSE_LEAST ? precision - COARSE_LESS : COARSE_LEAST;
}

trf_format trf_high_format(int precision) {
    return trf_precise_format(coarse_frac(precision));
}

/* The `top` of a value is a multiple of 2^this. */
static int top_unit(const trf_lowering *l) {
    return trf_precise_format(l->precision).range - 2;
}

static trf_value finished(trf_lowering *l, trf_value x, int frac) {
    return trf_fx_round_once(l, x, frac, false);
}

trf_long trf_long_of(trf_lowering *l, trf_value x) {
    return (trf_long){trf_fx_nothing(l, x.share.count), x};
}

trf_long trf_long_finish(trf_lowering *l, trf_long x) {
    x.high = finished(l, x.high, trf_high_format(l->precision).frac);
    x.low = finished(l, x.low, 2 * l->precision);
    return x;
}

trf_long trf_long_carry(trf_lowering *l, trf_long x) {
    trf_format format = trf_high_format(l->precision);
    if (trf_fx_is_nothing(x.low) || x.low.bound <= -format.frac)
        return x;
    trf_value low = trf_fx_round(l, x.low, 2 * l->precision);
    trf_value carried = trf_fx_round(l, low, format.frac);
    return (trf_long){trf_fx_plus(l, x.high, carried, format.range),
                      trf_fx_left_over(l, low, carried)};
}

/* The two words may cancel, so the low one is carried if it is as wide as the result. */
trf_value trf_long_join(trf_lowering *l, trf_long x, trf_format format) {
    if (!trf_fx_is_nothing(x.high) && x.low.bound >= format.range)
        x = trf_long_carry(l, x);
    trf_value high = trf_fx_limit(l, x.high, format.range);
    trf_value low = x.low.frac > format.frac ? trf_fx_round(l, x.low, format.frac) : x.low;
    return trf_fx_plus(l, high, low, format.range);
}

/* ---- Linear maps ---- */

trf_long trf_long_add(trf_lowering *l, trf_long x, trf_long y) {
    x.high = trf_fx_plus(l, x.high, y.high, trf_high_format(l->precision).range);
    x.low = trf_fx_plus(l, x.low, y.low, trf_precise_format(l->precision).range);
    return x;
}

static trf_value multiple(trf_lowering *l, trf_value x, double factor, int range) {
    if (trf_fx_is_nothing(x))
        return x;
    double most = ldexp(1, range) / fabs(factor);
    if (x.bound + trf_bound_of(factor) > range)
        trf_fx_require(l, x, -most, most, NULL);
    return trf_fx_assume(trf_fx_times(l, x, (int64_t)factor, range), range);
}

static trf_long times_whole(trf_lowering *l, trf_long x, double factor) {
    if (fabs(factor) > 1)
        x = trf_long_carry(l, x);
    x.high = multiple(l, x.high, factor, trf_high_format(l->precision).range);
    x.low = multiple(l, x.low, factor, trf_precise_format(l->precision).range);
    return x;
}

trf_long trf_long_sub(trf_lowering *l, trf_long x, trf_long y) {
    return trf_long_add(l, x, times_whole(l, y, -1));
}

/* For a factor below 1. The top of x has few enough bits to be multiplied exactly, and the rest of
 * it is a precise value. So nothing is rounded to the high word's step. */
static trf_long times_fraction(trf_lowering *l, trf_long x, double factor) {
    trf_format high = trf_high_format(l->precision), low = trf_precise_format(l->precision);
    int frac = FACTOR_BITS - trf_bound_of(factor);
    factor = ldexp(round(ldexp(factor, frac)), -frac);
    x = trf_long_carry(l, x);
    x.high = trf_fx_round(l, x.high, high.frac);
    trf_value top = trf_fx_round(l, x.high, -top_unit(l));
    trf_value small = trf_fx_plus(l, trf_fx_left_over(l, x.high, top), x.low, low.range);
    small = trf_fx_scale(l, small, factor, low.frac);
    top = trf_fx_multiply(l, top, trf_fx_constant(l, factor, frac, top.share.count), NULL,
                          high.range);

    trf_long y = trf_long_of(l, small);
    if (top.bound >= low.range) {
        y.high = trf_fx_round(l, top, high.frac);
        top = trf_fx_left_over(l, top, y.high);
    }
    y.low = trf_fx_plus(l, y.low, trf_fx_round(l, top, low.frac), low.range);
    return y;
}

trf_long trf_long_scale(trf_lowering *l, trf_long x, double factor) {
    if (factor == 0)
        return trf_long_of(l, trf_fx_nothing(l, x.low.share.count));
    if (factor == floor(factor))
        return times_whole(l, x, factor);
    if (fabs(factor) < 1)
        return times_fraction(l, x, factor);
    double whole = trunc(factor);
    trf_long most = times_whole(l, x, whole);
    return trf_long_add(l, most, times_fraction(l, x, factor - whole));
}

trf_long trf_long_gather(trf_lowering *l, trf_long x, const trf_view *view) {
    x.high = trf_fx_gather(l, x.high, view);
    x.low = trf_fx_gather(l, x.low, view);
    return x;
}

static trf_value sum_of(trf_lowering *l, trf_value x, const trf_view *view, int64_t count,
                        int range) {
    if (trf_fx_is_nothing(x))
        return trf_fx_nothing(l, count);
    return trf_fx_limit(l, trf_fx_scatter(l, x, view, count), range);
}

trf_long trf_long_scatter(trf_lowering *l, trf_long x, const trf_view *view, int64_t count) {
    x.high = sum_of(l, x.high, view, count, trf_high_format(l->precision).range);
    x.low = sum_of(l, x.low, view, count, trf_precise_format(l->precision).range);
    return x;
}

/* ---- Choices ---- */

static trf_value selected(trf_lowering *l, trf_value bit, trf_value x) {
    return trf_fx_is_nothing(x) ? x : trf_fx_select(l, bit, x);
}

trf_long trf_long_select(trf_lowering *l, trf_value bit, trf_long x) {
    x.high = selected(l, bit, x.high);
    x.low = selected(l, bit, x.low);
    return x;
}

trf_value trf_fx_choose(trf_lowering *l, trf_value bit, trf_value then, trf_value otherwise) {
    if (trf_fx_is_nothing(bit))
        return otherwise;
    trf_value y = trf_fx_add(l, trf_fx_select(l, bit, trf_fx_sub(l, then, otherwise)), otherwise);
    y.nonnegative = then.nonnegative && otherwise.nonnegative;
    return trf_fx_assume(y, trf_most(then.bound, otherwise.bound));
}

trf_cut trf_uncut(trf_lowering *l, trf_value x) {
    trf_value nothing = trf_fx_nothing(l, x.share.count);
    return (trf_cut){.large = nothing, .top = nothing, .small = x, .coarse = x, .word = x};
}

/* The cut may fall anywhere within a quarter of the unit, so its comparisons are short. */
trf_cut trf_long_cut(trf_lowering *l, trf_long x) {
    trf_format high = trf_high_format(l->precision), low = trf_precise_format(l->precision);
    if (trf_fx_is_nothing(x.high))
        return trf_uncut(l, trf_fx_round(l, x.low, low.frac));
    x = trf_long_finish(l, trf_long_carry(l, x));
    int unit = top_unit(l);
    trf_cut cut = {.coarse = x.high, .gap = low.frac - high.frac};
    trf_value above = trf_fx_at_least(l, x.high, ldexp(1, unit), 2 - unit);
    cut.large = trf_fx_not(l, trf_fx_at_least(l, x.high, -ldexp(1, unit), 2 - unit));
    cut.large.share = trf_share_add(l, cut.large.share, above.share);

    cut.top = trf_fx_select(l, cut.large, trf_fx_round(l, x.high, -unit));
    cut.top = trf_fx_round(l, cut.top, -unit);
    trf_value below_top = trf_fx_assume(trf_fx_sub(l, x.high, cut.top), unit + 1);
    cut.small = trf_fx_round(l, trf_fx_plus(l, below_top, x.low, low.range), low.frac);
    cut.word = trf_fx_choose(l, cut.large, trf_fx_shift(x.high, -cut.gap), cut.small);
    cut.word = trf_fx_round(l, cut.word, low.frac);
    return cut;
}

/* ---- Products ---- */

/* With x = a + r and y = b + s, where a and b are coarse, xy = ab + (r y + a s). The first term is
 * large but has few fraction bits, and the second has many but is small. */
trf_long trf_long_product(trf_lowering *l, trf_split x, trf_split y, const trf_contraction *axes) {
    int frac = coarse_frac(l->precision), range = trf_precise_format(l->precision).range;
    trf_value a = trf_fx_round_once(l, x.main, frac, x.once);
    trf_value b = trf_fx_round_once(l, y.main, frac, y.once);
    trf_long z = {trf_fx_multiply(l, a, b, axes, trf_high_format(l->precision).range),
                  trf_fx_cross_terms(l, x, y, axes)};
    if (x.main.frac > frac) {
        trf_value term = trf_fx_multiply(l, trf_fx_left_over(l, x.main, a), y.main, axes, range);
        z.low = trf_fx_plus(l, z.low, term, range);
    }
    if (y.main.frac > frac) {
        trf_value term = trf_fx_multiply(l, a, trf_fx_left_over(l, y.main, b), axes, range);
        z.low = trf_fx_plus(l, z.low, term, range);
    }
    return z;
}

trf_value trf_long_top_terms(trf_lowering *l, const trf_cut *x, const trf_cut *y) {
    int range = trf_high_format(l->precision).range;
    const trf_value terms[][2] = {{x->top, y->small}, {x->small, y->top}, {x->top, y->top}};
    trf_value sum = trf_fx_nothing(l, x->small.share.count);
    for (int i = 0; i < 3; i++)
        if (!trf_fx_is_nothing(terms[i][0]) && !trf_fx_is_nothing(terms[i][1])) {
            trf_value term = trf_fx_multiply(l, terms[i][0], terms[i][1], NULL, range);
            sum = trf_fx_plus(l, sum, trf_fx_round(l, term, TRF_ROOM - range), range);
        }
    return sum;
}
