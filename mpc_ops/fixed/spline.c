/* Smooth functions from a table of polynomials, read at a secret place. */
#include <math.h>

#include "mpc_ops/fixed/functions.h"

enum { ROWS = 64, ROW_BITS = 6, REACH = 30, TABLE_PRECISION = 18 };

/* A spline whose pieces are 2^step / density apart, and how many bits it is worked out to. */
typedef struct variant {
    trf_spline spline;
    int density;
    int entry_bits, t_bits;
} variant;

static double width_of(const variant *v) {
    return ldexp(1, v->spline.step) / v->density;
}

/* The polynomial in t that matches f((row + t) * width) at the Chebyshev points of [-1, 1]. */
static void fit(const variant *v, int row, double *coefficients) {
    int n = v->spline.degree + 1;
    double t[TRF_MAX_COLUMNS], differences[TRF_MAX_COLUMNS];
    for (int i = 0; i < n; i++) {
        t[i] = cos((2 * i + 1) * M_PI / (2 * n));
        differences[i] = v->spline.function((row + t[i]) * width_of(v));
        coefficients[i] = 0;
    }
    for (int order = 1; order < n; order++)
        for (int i = n - 1; i >= order; i--)
            differences[i] = (differences[i] - differences[i - 1]) / (t[i] - t[i - order]);
    for (int done = 0; done < n; done++) {
        int i = n - 1 - done;
        for (int k = n - 1; k > 0; k--)
            coefficients[k] = coefficients[k - 1] - t[i] * coefficients[k];
        coefficients[0] = differences[i] - t[i] * coefficients[0];
    }
}

static trf_value evaluate(trf_lowering *l, trf_value x, const variant *v) {
    const trf_spline *spline = &v->spline;
    x = trf_fx_confirm(l, x);
    if (x.frac + spline->step < 0)
        x = trf_fx_round(l, x, -spline->step);
    trf_piecewise function = {TRF_PIECE_POLYNOMIAL,
                              x.frac + spline->step,
                              ROW_BITS,
                              {.columns = spline->degree + 1},
                              v->t_bits};
    for (int row = spline->first; row < spline->first + ROWS; row++) {
        double coefficients[TRF_MAX_COLUMNS] = {0};
        fit(v, row, coefficients);
        for (int k = 0; k <= spline->degree; k++)
            function.table.entries[k][row & (ROWS - 1)] =
                trf_encode(coefficients[k], v->entry_bits);
    }
    trf_scaled y =
        trf_share_piecewise(l, trf_share_times(l, x.share, (uint64_t)v->density), &function);
    return (trf_value){.share = y.share, .frac = v->entry_bits + y.bits, .bound = spline->bound};
}

static variant usual(const trf_lowering *l, const trf_spline *spline) {
    int bits = TRF_POLYNOMIAL_RANGE - spline->bound;
    return (variant){*spline, 1, bits < l->precision + 6 ? bits : l->precision + 6, 0};
}

trf_value trf_fx_spline(trf_lowering *l, trf_value x, const trf_spline *spline) {
    variant v = usual(l, spline);
    return evaluate(l, x, &v);
}

/* ---- Functions that level off ---- */

/* Its cuts lie a piece short of the table's ends, at a multiple of the blur of their comparisons.
 */
static double reach_of(const variant *v, int *blur) {
    *blur = trf_bound_of(width_of(v)) - (v->density > 1);
    return ldexp(floor(ldexp((REACH + 1) * width_of(v), -*blur)) - 1, *blur);
}

/* The largest error at the ends of the pieces, where interpolation is worst, and of the cuts. */
static double error_of(const variant *v, const trf_saturating *function) {
    int blur;
    double reach = reach_of(v, &blur), right = reach - ldexp(1, blur);
    double (*f)(double) = v->spline.function;
    double most = fmax(fabs(f(-reach) - function->left),
                       fabs(f(right) - (function->linear_right ? right : function->right)));
    for (int row = -REACH; row <= REACH; row++) {
        double coefficients[TRF_MAX_COLUMNS], at_one = 0;
        fit(v, row, coefficients);
        for (int k = 0; k <= v->spline.degree; k++)
            at_one += coefficients[k];
        most = fmax(most, fabs(at_one - f((row + 1) * width_of(v))));
    }
    return most;
}

/* Each degree costs as much as the table, so narrower pieces are tried first. */
static variant cheapest(const trf_lowering *l, const trf_saturating *function, int frac) {
    enum { DENSITY_BITS = 2 };
    variant best = usual(l, &function->spline);
    double least = ldexp(1, -frac);
    for (int degree = 1; degree < function->spline.degree && best.density == 1; degree++)
        for (int density = 1 << DENSITY_BITS; density <= 3 << DENSITY_BITS; density++) {
            variant v = {function->spline, density, 0, 0};
            v.spline.step += DENSITY_BITS;
            v.spline.degree = degree;
            double error = error_of(&v, function);
            if (error <= least) {
                least = error;
                best = v;
            }
        }
    best.entry_bits = (int)fmin(frac + 2, TRF_POLYNOMIAL_RANGE - best.spline.bound);
    best.t_bits = (int)fmax(frac + trf_bound_of(width_of(&best)) + 1, 2);
    return best;
}

/* The two cuts may fall anywhere within a step, so their comparisons skip the bits below it. */
trf_value trf_fx_saturating(trf_lowering *l, trf_value x, const trf_saturating *function) {
    int frac = l->narrow && l->format.frac < 2 ? 2 : l->format.frac, blur;
    int64_t count = x.share.count;
    /* No function here is steep, so it cannot make much of steps that x does not have. */
    if (l->narrow && x.narrow && frac > x.frac + 2)
        frac = (int)fmax(x.frac + 2, 2);
    variant v = l->narrow ? cheapest(l, function, frac) : usual(l, &function->spline);
    /* The tables' degrees suit the default precision, and would waste a higher one. */
    v.spline.degree += !l->narrow && l->precision > TABLE_PRECISION;
    double reach = reach_of(&v, &blur);
    trf_value inside = (l->narrow ? trf_fx_narrow : trf_fx_round)(l, evaluate(l, x, &v), frac);
    if (x.bound + 1 < trf_bound_of(reach))
        return inside;
    trf_value left = trf_fx_constant(l, function->left, inside.frac, count);
    trf_value right =
        function->linear_right ? x : trf_fx_constant(l, function->right, inside.frac, count);
    /* The two comparisons share their rounds, so each may pay half as much to save one. */
    const int64_t round_bytes = l->c->round_bytes;
    l->c->round_bytes /= 2;
    trf_value past_left = trf_fx_at_least(l, x, -reach, -blur);
    trf_value past_right = trf_fx_at_least(l, x, reach, -blur);
    l->c->round_bytes = round_bytes;
    trf_value y = trf_fx_add(l, left, trf_fx_select(l, past_left, trf_fx_sub(l, inside, left)));
    y = trf_fx_add(l, y, trf_fx_select(l, past_right, trf_fx_sub(l, right, inside)));
    return trf_fx_assume(y, function->linear_right ? x.bound : inside.bound);
}
