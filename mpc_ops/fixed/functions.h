/* Elementary functions on fixed-point shares. Results may be unfinished, as products are. */
#ifndef TRF_MPC_OPS_FIXED_FUNCTIONS_H
#define TRF_MPC_OPS_FIXED_FUNCTIONS_H

#include "mpc_ops/fixed/long.h"

/* A smooth function as 64 polynomials, centred 2^step apart from first * 2^step on. */
typedef struct trf_spline {
    double (*function)(double);
    int step, first, degree;
    int bound; /* of the function's size there */
} trf_spline;

/* The spline at x, repeated with the period 64 * 2^step. */
trf_value trf_fx_spline(trf_lowering *l, trf_value x, const trf_spline *spline);

/* A function that its spline, which starts at -32, gives on 30 steps either side of zero. Further
 * out it is `left`, and `right` or, with `linear_right`, x itself. x has the node's format,
 * unless that is narrow: then it takes the cheapest spline that is good to a step of it. */
typedef struct trf_saturating {
    trf_spline spline;
    double left, right;
    bool linear_right;
} trf_saturating;
trf_value trf_fx_saturating(trf_lowering *l, trf_value x, const trf_saturating *function);

/* e^x for x <= 1, with `frac` fraction bits. */
trf_value trf_fx_exp_small(trf_lowering *l, trf_value x, int frac);

/* The same from few bits, and to about 2^-relative of the result. */
trf_value trf_fx_narrow_exp_small(trf_lowering *l, trf_value x, int frac, int relative);

/* e^x for any x whose result fits `format`. */
trf_value trf_fx_exp(trf_lowering *l, trf_value x, trf_format format);

/* For the functions below, x is not negative and x.frac + x.bound is at most 59. If x is known to
 * be at least 2^least they are cheaper; else pass TRF_ANY_SIZE. */
#define TRF_ANY_SIZE (-64)

/* x^power, for the power -1, -0.5 or 0.5, to the precision of `format`. For x = 0 and a negative
 * power the result is as for the least positive x, within a factor of two. */
trf_value trf_fx_power(trf_lowering *l, trf_value x, double power, int least, trf_format format);
/* The same times a factor between 1/2 and 1, at no cost. */
trf_value trf_fx_scaled_power(trf_lowering *l, trf_value x, double factor, double power, int least,
                              trf_format format);
trf_value trf_fx_log(trf_lowering *l, trf_value x, int least);

/* 1 / x and a / b in `format`, for divisors of either sign. `spread` broadcasts b to a's shape. */
trf_value trf_fx_reciprocal(trf_lowering *l, trf_value x, trf_format format);
trf_value trf_fx_divide(trf_lowering *l, trf_value a, trf_value b, const trf_view *spread,
                        trf_format format);

/* The same functions of a precise or long value, as precise values. With `refine` they are right to
 * 29 significant bits, and else to about 18. Only a divisor may be negative. */
trf_value trf_fx_precise_power(trf_lowering *l, const trf_cut *x, double power, bool refine);
trf_value trf_fx_precise_log(trf_lowering *l, const trf_cut *x);
trf_value trf_fx_precise_divide(trf_lowering *l, const trf_cut *a, const trf_cut *b,
                                const trf_view *spread, bool refine);

/* ---- What both kinds are made of ---- */

/* A function, or one of the three powers, of a mantissa between 1/2 and 2. */
trf_value trf_fx_mantissa_spline(trf_lowering *l, trf_value mantissa, double (*function)(double));
trf_value trf_fx_mantissa_power(trf_lowering *l, trf_value mantissa, double power);

/* Replaces a divisor by its size, and returns where it was negative. */
trf_value trf_fx_take_sign(trf_lowering *l, trf_value *x);

/* x, negated where `negative` holds. */
trf_value trf_fx_flip(trf_lowering *l, trf_value negative, trf_value x);

#endif
