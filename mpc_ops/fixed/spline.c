/* Smooth functions from a table of polynomials, read at a secret place. */
#include <math.h>

#include "mpc_ops/fixed/functions.h"

enum { ROWS = 64, ROW_BITS = 6, REACH = 30 };

/* The polynomial in t that matches f(centre + t * step) at the Chebyshev points of [-1, 1]. */
static void fit(const trf_spline *spline, double centre, double *coefficients) {
    int n = spline->degree + 1;
    double t[TRF_MAX_COLUMNS], differences[TRF_MAX_COLUMNS];
    for (int i = 0; i < n; i++) {
        t[i] = cos((2 * i + 1) * M_PI / (2 * n));
        differences[i] = spline->function(centre + ldexp(t[i], spline->step));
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

trf_value trf_fx_spline(trf_lowering *l, trf_value x, const trf_spline *spline) {
    int bits = TRF_POLYNOMIAL_RANGE - spline->bound;
    bits = bits < l->precision + 6 ? bits : l->precision + 6;
    trf_piecewise function = {
        TRF_PIECE_POLYNOMIAL, x.frac + spline->step, ROW_BITS, {.columns = spline->degree + 1}, 0};
    for (int row = spline->first; row < spline->first + ROWS; row++) {
        double coefficients[TRF_MAX_COLUMNS] = {0};
        fit(spline, ldexp(row, spline->step), coefficients);
        for (int k = 0; k <= spline->degree; k++)
            function.table.entries[k][row & (ROWS - 1)] = trf_encode(coefficients[k], bits);
    }
    trf_scaled y = trf_share_piecewise(l, trf_fx_confirm(l, x).share, &function);
    return (trf_value){.share = y.share, .frac = bits + y.bits, .bound = spline->bound};
}

/* The two cuts may fall anywhere within a step, so their comparisons skip the bits below it. */
trf_value trf_fx_saturating(trf_lowering *l, trf_value x, const trf_saturating *function) {
    int frac = l->format.frac, step = function->spline.step;
    int64_t count = x.share.count;
    double reach = ldexp(REACH, step);
    trf_value inside = trf_fx_round(l, trf_fx_spline(l, x, &function->spline), frac);
    if (x.bound + 1 < trf_bound_of(reach))
        return inside;
    trf_value left = trf_fx_constant(l, function->left, frac, count);
    trf_value right = function->linear_right ? x : trf_fx_constant(l, function->right, frac, count);
    trf_value past_left = trf_fx_at_least(l, x, -reach, -step);
    trf_value past_right = trf_fx_at_least(l, x, reach, -step);
    trf_value y = trf_fx_add(l, left, trf_fx_select(l, past_left, trf_fx_sub(l, inside, left)));
    y = trf_fx_add(l, y, trf_fx_select(l, past_right, trf_fx_sub(l, right, inside)));
    return trf_fx_assume(y, function->linear_right ? x.bound : inside.bound);
}
