/* Functions of one real: each has its value, its derivative and its way onto shares. */
#include <math.h>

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
#define FUNCTION(name, value, lower, table, flags)                                                        \
    trf_tensor *trf_##name(trf_tensor *x) {                                                        \
        static const trf_op op = {#name, TRF_COARSE | (flags), function_each, NULL, name##_gradient, lower}; \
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

static trf_value positive_operand(trf_lowering *l) {
    trf_value x = trf_operand(l, 0);
    trf_fx_require(l, x, ldexp(1, -x.frac), INFINITY, "needs values above zero");
    return x;
}

static trf_value exp_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return trf_fx_exp(l, trf_operand(l, 0), l->format);
}

static trf_value log_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return trf_fx_log(l, positive_operand(l), TRF_ANY_SIZE);
}

static trf_value reciprocal_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return trf_fx_reciprocal(l, trf_operand(l, 0), l->format);
}

static trf_value sqrt_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    trf_value x = trf_operand(l, 0);
    trf_fx_require(l, x, 0, INFINITY, "needs values that are not negative");
    return trf_fx_power(l, x, 0.5, TRF_ANY_SIZE, l->format);
}

static trf_value rsqrt_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return trf_fx_power(l, positive_operand(l), -0.5, TRF_ANY_SIZE, l->format);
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
