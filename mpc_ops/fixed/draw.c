#include "mpc_ops/fixed/draw.h"

#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/functions.h"
#include "mpc_ops/fixed/prefix.h"
#include "mpc_ops/fixed/tournament.h"

enum {
    EXPONENT_BITS = 20, /* fraction bits of the exponential's operand */
    WEIGHT_BOUND = 2,   /* the shift is so near the maximum that no weight passes e */
    LEAST_ROOT_BITS = 20,
    MOST_ROOT_BITS = 24
};

/* Each line's maximum, to within 3/4 of the temperature. */
static trf_value near_maximum(trf_lowering *l, trf_value x, trf_lines lines, double temperature) {
    const int frac = trf_most(1 + trf_bound_of(1 / temperature), 0);
    trf_tournament t;
    trf_fx_tournament(l, trf_fx_narrow(l, x, frac), lines, frac, &t);
    return trf_fx_round(l, t.winner, t.winner.frac);
}

/* A weight is the square of its root. So it is never negative, and has twice the fraction bits of
 * an exponential, which a long tail of tiny ones needs. */
trf_value trf_fx_softmax_weights(trf_lowering *l, trf_value x, int64_t size, double temperature,
                                 bool sorted) {
    const trf_lines lines = {x.share.count / size, size, 1};
    /* Beyond these, no difference of two logits gives another weight. */
    temperature = fmin(fmax(temperature, ldexp(1, -x.frac - 5)), ldexp(1, x.bound + 24));
    const trf_view spread = trf_view_along(lines);
    const trf_value shift =
        sorted ? trf_fx_columns(l, x, size, 0, 1) : near_maximum(l, x, lines, temperature);
    x = trf_fx_sub(l, x, trf_fx_gather(l, shift, &spread));
    const double factor = 0.5 / temperature;
    x = trf_fx_scale(l, x, factor,
                     trf_least(EXPONENT_BITS, TRF_ROOM - 1 - x.bound - trf_bound_of(factor)));

    const int frac = TRF_ROOM - WEIGHT_BOUND - trf_ceil_log2(lines.size);
    const int root_frac = trf_least(trf_most(frac / 2, LEAST_ROOT_BITS), MOST_ROOT_BITS);
    const trf_value root = trf_fx_round(l, trf_fx_exp_small(l, x, root_frac), root_frac);
    const trf_value weights = trf_fx_safe_multiply(l, root, root, NULL, WEIGHT_BOUND);
    return weights.frac > frac ? trf_fx_round(l, weights, frac) : weights;
}

/* total * (u + v / 2^24), from 0 up to a step below the total. The product would not fit a word, so
 * the total is cut in two. The term that is left out, and the rounding, are below two steps. */
static trf_value uniform_below(trf_lowering *l, trf_value total, trf_value random) {
    const trf_value u = trf_fx_columns(l, random, 2, 0, 1), v = trf_fx_columns(l, random, 2, 1, 1);
    const int frac = total.frac, cut = frac - TRF_DRAW_BITS;
    total = trf_fx_sub(l, total, trf_fx_constant(l, ldexp(3, -frac), frac, total.share.count));
    total = trf_fx_assume(total, total.bound - 1);
    const trf_value high = trf_fx_round(l, total, cut);
    const trf_value low = trf_fx_assume(trf_fx_sub(l, trf_fx_round(l, total, frac), high), -cut);
    const trf_value main = trf_fx_safe_multiply(l, u, high, NULL, total.bound);
    trf_value rest = trf_fx_safe_multiply(l, u, low, NULL, -cut);
    rest = trf_fx_add(
        l, rest, trf_fx_shift(trf_fx_safe_multiply(l, v, high, NULL, high.bound), -TRF_DRAW_BITS));
    return trf_fx_assume(trf_fx_add(l, main, trf_fx_round(l, rest, frac)), total.bound);
}

trf_value trf_fx_draw(trf_lowering *l, trf_value weights, int64_t size, trf_value random) {
    const trf_value sums = trf_fx_prefix_sums(l, weights, size);
    const trf_value mark = uniform_below(l, trf_fx_columns(l, sums, size, size - 1, 1), random);
    const trf_view each = trf_view_along((trf_lines){mark.share.count, size - 1, 1});
    const trf_value beyond =
        trf_fx_sub(l, trf_fx_gather(l, mark, &each), trf_fx_columns(l, sums, size, 0, size - 1));
    return trf_fx_at_least(l, trf_fx_assume(beyond, sums.bound), 0, sums.frac);
}
