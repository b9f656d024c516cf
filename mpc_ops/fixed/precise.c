#include "mpc_ops/fixed/precise.h"

#include <math.h>

enum { LEAST_TOP_BITS = 4 };

trf_format trf_precise_format(int precision) {
    return (trf_format){2 * precision, TRF_ROOM - 2 * precision};
}

int trf_rest_frac(int precision, bool once) {
    return (once ? 3 : 2) * precision;
}

trf_value trf_fx_nothing(trf_lowering *l, int64_t count) {
    return trf_fx_constant(l, 0, 0, count);
}

bool trf_fx_is_nothing(trf_value x) {
    return !x.share.secret && x.share.words == TRF_ZERO;
}

trf_value trf_fx_plus(trf_lowering *l, trf_value x, trf_value y, int range) {
    trf_value sum = trf_fx_is_nothing(y) ? x : trf_fx_is_nothing(x) ? y : trf_fx_add(l, x, y);
    return trf_fx_limit(l, sum, range);
}

trf_value trf_fx_round_once(trf_lowering *l, trf_value x, int frac, bool once) {
    if (trf_fx_is_nothing(x))
        return x;
    bool setup = l->c->setup;
    l->c->setup |= once;
    x = trf_fx_round(l, x, frac);
    l->c->setup = setup;
    return x;
}

trf_value trf_fx_left_over(trf_lowering *l, trf_value x, trf_value rounded) {
    return trf_fx_assume(trf_fx_sub(l, x, rounded), -rounded.frac);
}

trf_split trf_fx_split(trf_lowering *l, trf_value x, bool once) {
    int frac = x.frac < 2 * l->precision ? x.frac : 2 * l->precision;
    x = trf_fx_round_once(l, x, frac, once);
    if (frac <= l->precision)
        return (trf_split){x, trf_fx_nothing(l, x.share.count), once};
    trf_value main = trf_fx_round_once(l, x, l->precision, once);
    return (trf_split){main, trf_fx_left_over(l, x, main), once};
}

/* The factors of one cross term. */
typedef struct cross {
    trf_value main, rest;
    bool main_once, rest_once, main_first;
} cross;

static trf_value multiply(trf_lowering *l, const cross *t, trf_value main, int rest_frac,
                          const trf_contraction *axes) {
    trf_value rest =
        trf_fx_round_once(l, t->rest, (int)fmin(t->rest.frac, rest_frac), t->rest_once);
    int range = trf_precise_format(l->precision).range;
    return t->main_first ? trf_fx_multiply(l, main, rest, axes, range)
                         : trf_fx_multiply(l, rest, main, axes, range);
}

static int bound_of(const cross *t, const trf_contraction *axes) {
    return t->main.bound + t->rest.bound + (axes ? trf_ceil_log2(trf_contraction_depth(axes)) : 0);
}

/* The term with at most `frac` fraction bits. If the factors have more, the top bits of the main
 * word meet all of the rest, and only its low bits meet a rounded one. */
static trf_value cross_term(trf_lowering *l, const cross *t, const trf_contraction *axes,
                            int frac) {
    if (t->main.frac + t->rest.frac <= frac)
        return multiply(l, t, t->main, t->rest.frac, axes);
    int top_frac = (int)fmax(frac - t->rest.frac, LEAST_TOP_BITS - t->main.bound);
    trf_value top = trf_fx_round_once(l, t->main, top_frac, t->main_once);
    trf_value low = trf_fx_left_over(l, t->main, top);
    trf_value first = multiply(l, t, top, frac - top.frac, axes);
    trf_value sum = trf_fx_add(l, first, multiply(l, t, low, frac - low.frac, axes));
    return trf_fx_assume(sum, bound_of(t, axes));
}

trf_value trf_fx_cross_terms(trf_lowering *l, trf_split x, trf_split y,
                             const trf_contraction *axes) {
    trf_format format = trf_precise_format(l->precision);
    const cross terms[] = {{x.main, y.rest, x.once, y.once, true},
                           {y.main, x.rest, y.once, x.once, false}};
    int bound = -format.frac;
    for (int i = 0; i < 2; i++)
        if (!trf_fx_is_nothing(terms[i].rest))
            bound = (int)fmax(bound, bound_of(&terms[i], axes));
    /* One bit is kept for the sum of the two. */
    int frac = TRF_ROOM - (int)fmin(bound + 1, format.range);

    trf_value sum = trf_fx_nothing(l, axes ? trf_contraction_count(axes) : x.main.share.count);
    for (int i = 0; i < 2; i++)
        if (!trf_fx_is_nothing(terms[i].rest))
            sum = trf_fx_plus(l, sum, cross_term(l, &terms[i], axes, frac), format.range);
    return sum.frac > format.frac ? trf_fx_round(l, sum, format.frac) : sum;
}

trf_value trf_fx_precise_product(trf_lowering *l, trf_split x, trf_split y,
                                 const trf_contraction *axes) {
    int range = trf_precise_format(l->precision).range;
    trf_value main = trf_fx_multiply(l, x.main, y.main, axes, range);
    return trf_fx_plus(l, main, trf_fx_cross_terms(l, x, y, axes), range);
}
