/* Functions of one real: each has its value, its derivative and its way onto shares. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/fixed/functions.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

typedef struct function {
    double (*value)(double);
    const trf_saturating *table; /* for those that level off */
} function;

static double function_each(const trf_tensor *node, const double *x) {
    return ((const function *)node->attributes)->value(x[0]);
}

/* Defines trf_NAME from NAME_gradient, and `lower`. */
#define FUNCTION(name, value, lower, table, flags)                                                 \
    trf_tensor *trf_##name(trf_tensor *x) {                                                        \
        static const trf_op op = {#name, TRF_COARSE | (flags), function_each,                      \
                                  NULL,  name##_gradient,      lower};                             \
        return trf_elementwise(&op, TRF_INPUTS(trf_cast(x, TRF_REAL)), TRF_REAL,                   \
                               &(function){value, table}, sizeof(function));                       \
    }

/* Defines NAME_gradient as an expression in x, the result y and the upstream gradient g. */
#define GRADIENT(name, expression)                                                                 \
    static trf_tensor *name##_gradient(trf_tensor *y, trf_tensor *g, int input) {                  \
        trf_tensor *x = y->inputs[input];                                                          \
        (void)x;                                                                                   \
        return expression;                                                                         \
    }

static trf_tensor *one_less(trf_tensor *x) {
    return trf_offset(trf_neg(x), 1);
}

/* ---- Powers and logarithms ---- */

static double reciprocal(double x) {
    return 1 / x;
}

static double rsqrt(double x) {
    return 1 / sqrt(x);
}

static trf_value exp_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return trf_fx_exp(l, trf_operand(l, 0), l->format);
}

static trf_cut operand_of(trf_lowering *l) {
    return trf_is_wide(l) ? trf_cut_operand(l, 0, NULL) : trf_uncut(l, trf_operand(l, 0));
}

/* Raises the operand to `least`, and returns where it was no larger. Rounding may have left it
 * a few steps below zero: those of the high word, if it is a difference of long values. */
static trf_value clamp(trf_lowering *l, trf_cut *x, double least, const char *problem) {
    enum { SLACK_STEPS = 16 };
    int frac = x->word.frac, coarse = trf_least(x->coarse.frac, l->precision);
    trf_fx_require(l, x->coarse, -ldexp(SLACK_STEPS, -coarse), INFINITY, problem);
    trf_value above = trf_fx_at_least(l, x->word, least + ldexp(1, -frac), frac);
    trf_value lowest = trf_fx_constant(l, least, frac, x->word.share.count);
    x->word = trf_fx_round(l, trf_fx_choose(l, above, x->word, lowest), frac);
    x->word.nonnegative = true;
    return trf_fx_not(l, above);
}

/* The node's function of an operand that is in its domain. A power of 0 means the logarithm. */
static trf_value power_of(trf_lowering *l, const trf_cut *x, double power) {
    if (trf_is_wide(l))
        return power == 0 ? trf_fx_precise_log(l, x)
                          : trf_fx_precise_power(l, x, power, l->format.frac > l->precision);
    return power == 0 ? trf_fx_log(l, x->word, TRF_ANY_SIZE)
                      : trf_fx_power(l, x->word, power, TRF_ANY_SIZE, l->format);
}

/* An epsilon such as the 1e-12 of log(x + 1e-12) has few digits or none in a word. Where the
 * operand is no more than the epsilon, the result is therefore taken from floating point. */
static trf_value power_above_epsilon(trf_lowering *l, trf_cut x, double power, double epsilon) {
    double (*value)(double) = ((const function *)l->node->attributes)->value;
    double least = ldexp(fmax(round(ldexp(epsilon, x.word.frac)), 1), -x.word.frac);
    double most = ldexp(1, l->format.range);
    trf_value is_epsilon = clamp(l, &x, least, "needs values above zero");
    trf_value y = power_of(l, &x, power);
    if (fabs(value(least)) > most || fabs(value(epsilon)) > most)
        return y;
    trf_value right = trf_fx_constant(l, value(epsilon), l->format.frac, y.share.count);
    return trf_fx_choose(l, is_epsilon, right, trf_fx_round(l, y, l->format.frac));
}

static trf_value power_lower(trf_lowering *l, double power) {
    const trf_width_choice *operand = trf_choice_of(l, l->node->inputs[0]);
    trf_cut x = operand_of(l);
    if (operand->epsilon > 0 && operand->width != TRF_ORDINARY)
        return power_above_epsilon(l, x, power, operand->epsilon);
    if (power <= 0)
        trf_fx_require(l, x.word, ldexp(1, -x.word.frac), INFINITY, "needs values above zero");
    else if (!x.word.nonnegative)
        (void)clamp(l, &x, 0, "needs values that are not negative");
    return power_of(l, &x, power);
}

static trf_value log_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return power_lower(l, 0);
}

static trf_value sqrt_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return power_lower(l, 0.5);
}

static trf_value rsqrt_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return power_lower(l, -0.5);
}

static trf_value reciprocal_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    trf_cut x = operand_of(l);
    if (!trf_is_wide(l))
        return trf_fx_reciprocal(l, x.word, l->format);
    trf_value negative = trf_fx_take_sign(l, &x.word), y = power_of(l, &x, -1);
    return trf_fx_flip(l, negative, trf_fx_round(l, y, l->format.frac));
}

GRADIENT(exp, trf_mul(g, y))
GRADIENT(log, trf_div(g, x))
GRADIENT(reciprocal, trf_neg(trf_div(trf_mul(g, y), x)))
GRADIENT(sqrt, trf_scale(trf_div(g, y), 0.5))
GRADIENT(rsqrt, trf_scale(trf_div(trf_mul(g, y), x), -0.5))
FUNCTION(exp, exp, exp_lower, NULL, TRF_NARROW)
FUNCTION(log, log, log_lower, NULL, 0)
FUNCTION(reciprocal, reciprocal, reciprocal_lower, NULL, 0)
FUNCTION(sqrt, sqrt, sqrt_lower, NULL, 0)
FUNCTION(rsqrt, rsqrt, rsqrt_lower, NULL, 0)

/* ---- Functions that level off ---- */

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double silu(double x) {
    return x * sigmoid(x);
}

static double silu_slope(double x) {
    return sigmoid(x) * (1 + x * sigmoid(-x));
}

static double bell(double x) {
    return exp(-x * x);
}

static double gelu(double x) {
    return x * erfc(-x * M_SQRT1_2) / 2;
}

static double gelu_slope(double x) {
    return (erfc(-x * M_SQRT1_2) + x * M_2_SQRTPI * M_SQRT1_2 * exp(-x * x / 2)) / 2;
}

#define TANH_LINEAR (M_2_SQRTPI * M_SQRT1_2)
#define TANH_CUBIC (0.044715 * TANH_LINEAR)

static double gelu_tanh(double x) {
    return x * (1 + tanh(TANH_LINEAR * x + TANH_CUBIC * x * x * x)) / 2;
}

static double gelu_tanh_slope(double x) {
    double t = tanh(TANH_LINEAR * x + TANH_CUBIC * x * x * x);
    return (1 + t + x * (1 - t * t) * (TANH_LINEAR + 3 * TANH_CUBIC * x * x)) / 2;
}

static trf_value saturating_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value x = trf_operand(l, 0);
    x = l->narrow ? x : trf_fx_round(l, x, l->format.frac);
    return trf_fx_saturating(l, x, ((const function *)node->attributes)->table);
}

/* {{function, log2 of the step, first row, degree, log2 of the size}, left, right, linear} */
static const trf_saturating sigmoid_table = {{sigmoid, -1, -32, 4, 0}, 0, 1, false},
                            tanh_table = {{tanh, -2, -32, 4, 0}, -1, 1, false},
                            erf_table = {{erf, -3, -32, 4, 0}, -1, 1, false},
                            bell_table = {{bell, -3, -32, 3, 0}, 0, 0, false},
                            softplus_table = {{softplus, -1, -32, 4, 4}, 0, 0, true},
                            silu_table = {{silu, -1, -32, 4, 4}, 0, 0, true},
                            silu_slope_table = {{silu_slope, -1, -32, 4, 1}, 0, 1, false},
                            gelu_table = {{gelu, -2, -32, 3, 3}, 0, 0, true},
                            gelu_tanh_table = {{gelu_tanh, -2, -32, 3, 3}, 0, 0, true},
                            gelu_slope_table = {{gelu_slope, -2, -32, 4, 1}, 0, 1, false},
                            gelu_tanh_slope_table = {{gelu_tanh_slope, -2, -32, 4, 1}, 0, 1, false};

/* g times a derivative that has a table of its own. */
static trf_tensor *times_slope(trf_tensor *g, trf_tensor *x, const trf_saturating *table) {
    static const trf_op op = {"slope", TRF_COARSE, function_each, NULL, NULL, saturating_lower};
    function slope = {table->spline.function, table};
    return trf_mul(g, trf_elementwise(&op, TRF_INPUTS(x), TRF_REAL, &slope, sizeof slope));
}

GRADIENT(sigmoid, trf_mul(g, trf_mul(y, one_less(y))))
GRADIENT(tanh, trf_mul(g, one_less(trf_mul(y, y))))
GRADIENT(erf, trf_scale(times_slope(g, x, &bell_table), M_2_SQRTPI))
GRADIENT(softplus, trf_mul(g, trf_sigmoid(x)))
GRADIENT(silu, times_slope(g, x, &silu_slope_table))
GRADIENT(gelu, times_slope(g, x, &gelu_slope_table))
GRADIENT(gelu_tanh, times_slope(g, x, &gelu_tanh_slope_table))
FUNCTION(sigmoid, sigmoid, saturating_lower, &sigmoid_table, TRF_NARROW)
FUNCTION(tanh, tanh, saturating_lower, &tanh_table, TRF_NARROW)
FUNCTION(erf, erf, saturating_lower, &erf_table, TRF_NARROW)
FUNCTION(softplus, softplus, saturating_lower, &softplus_table, TRF_NARROW)
FUNCTION(silu, silu, saturating_lower, &silu_table, TRF_NARROW)
FUNCTION(gelu, gelu, saturating_lower, &gelu_table, TRF_NARROW)
FUNCTION(gelu_tanh, gelu_tanh, saturating_lower, &gelu_tanh_table, TRF_NARROW)

/* ---- Periodic functions, whose spline goes round once a turn ---- */

static double sin_of_turns(double turns) {
    return sin(2 * M_PI * turns);
}

static trf_value periodic_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value turns = trf_fx_scale(l, trf_operand(l, 0), 1 / (2 * M_PI), l->format.frac + 6);
    if (((const function *)node->attributes)->value == cos)
        turns = trf_fx_add(l, turns, trf_fx_constant(l, 0.25, turns.frac, node->count));
    return trf_fx_spline(l, turns, &(trf_spline){sin_of_turns, -6, 0, 3, 0});
}

GRADIENT(sin, trf_mul(g, trf_cos(x)))
GRADIENT(cos, trf_neg(trf_mul(g, trf_sin(x))))
FUNCTION(sin, sin, periodic_lower, NULL, 0)
FUNCTION(cos, cos, periodic_lower, NULL, 0)
