#include "mpc_ops/fixed/precise.h"

#include <math.h>

enum { WEIGHT_EXTRA = 4 };

trf_format trf_precise_format(int precision) {
    return (trf_format){2 * precision, TRF_ROOM - 2 * precision};
}

int trf_rest_frac(int precision, bool once) {
    return 2 * precision + (once ? WEIGHT_EXTRA : 0);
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

trf_split trf_fx_split(trf_lowering *l, trf_value x, bool once) {
    int frac = x.frac < 2 * l->precision ? x.frac : 2 * l->precision;
    x = trf_fx_round_once(l, x, frac, once);
    if (frac <= l->precision)
        return (trf_split){x, trf_fx_nothing(l, x.share.count), once};
    trf_value main = trf_fx_round_once(l, x, l->precision, once);
    return (trf_split){main, trf_fx_assume(trf_fx_sub(l, x, main), -l->precision), once};
}

/* The factors of one cross term. */
typedef struct cross {
    trf_value main, rest;
    bool main_once, rest_once;
} cross;

/* The term with at most `frac` fraction bits. The main word gives up its own first, since they
 * count for little beside a rest, but it keeps a third of them. */
static trf_value cross_term(trf_lowering *l, cross t, bool main_first, const trf_contraction *axes,
                            int frac) {
    int main_frac = (int)fmin(t.main.frac, fmax(frac - t.rest.frac, floor(l->precision / 3.0)));
    int rest_frac = (int)fmin(t.rest.frac, frac - main_frac);
    trf_value main = trf_fx_round_once(l, t.main, main_frac, t.main_once);
    trf_value rest = trf_fx_round_once(l, t.rest, rest_frac, t.rest_once);
    int range = trf_precise_format(l->precision).range;
    return main_first ? trf_fx_multiply(l, main, rest, axes, range)
                      : trf_fx_multiply(l, rest, main, axes, range);
}

trf_value trf_fx_cross_terms(trf_lowering *l, trf_split x, trf_split y,
                             const trf_contraction *axes) {
    trf_format format = trf_precise_format(l->precision);
    const cross terms[] = {{x.main, y.rest, x.once, y.once}, {y.main, x.rest, y.once, x.once}};
    int depth = axes ? trf_ceil_log2(trf_contraction_depth(axes)) : 0, bound = -format.frac;
    for (int i = 0; i < 2; i++)
        if (!trf_fx_is_nothing(terms[i].rest))
            bound = (int)fmax(bound, terms[i].main.bound + terms[i].rest.bound + depth);
    /* One bit is kept for the sum of the two. */
    int frac = TRF_ROOM - (int)fmin(bound + 1, format.range);

    trf_value sum = trf_fx_nothing(l, axes ? trf_contraction_count(axes) : x.main.share.count);
    for (int i = 0; i < 2; i++)
        if (!trf_fx_is_nothing(terms[i].rest))
            sum = trf_fx_plus(l, sum, cross_term(l, terms[i], i == 0, axes, frac), format.range);
    return sum.frac > format.frac ? trf_fx_round(l, sum, format.frac) : sum;
}

trf_value trf_fx_precise_product(trf_lowering *l, trf_split x, trf_split y,
                                 const trf_contraction *axes) {
    int range = trf_precise_format(l->precision).range;
    trf_value main = trf_fx_multiply(l, x.main, y.main, axes, range);
    return trf_fx_plus(l, main, trf_fx_cross_terms(l, x, y, axes), range);
}
