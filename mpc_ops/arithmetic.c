/* Sums, products and quotients of elements, and changes of kind. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/calibrated.h"
#include "mpc_ops/constant.h"
#include "mpc_ops/fixed/functions.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

/* ---- add, sub ---- */

static double add_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] + x[1];
}

static double sub_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] - x[1];
}

static trf_tensor *pass_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    (void)node, (void)input;
    return upstream;
}

static trf_tensor *sub_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    (void)node;
    return input ? trf_neg(upstream) : upstream;
}

/* A term keeps its extra fraction bits if the sum has room for them. */
static trf_value term(trf_lowering *l, int i) {
    trf_value x = trf_lazy_operand(l, i);
    return x.frac + l->format.range > TRF_ROOM ? trf_fx_round(l, x, l->format.frac) : x;
}

static trf_value add_lower(trf_lowering *l, const trf_tensor *node) {
    bool add = node->op->each == add_each;
    if (trf_is_long(l, node)) {
        trf_long a = trf_long_operand(l, 0, false), b = trf_long_operand(l, 1, false);
        return trf_long_result(l, add ? trf_long_add(l, a, b) : trf_long_sub(l, a, b));
    }
    trf_value a = term(l, 0), b = term(l, 1);
    return add ? trf_fx_add(l, a, b) : trf_fx_sub(l, a, b);
}

static const trf_op add_op = {"add", TRF_NARROW, add_each, NULL, pass_gradient, add_lower};
static const trf_op sub_op = {"sub", TRF_NARROW, sub_each, NULL, sub_gradient, add_lower};

trf_tensor *trf_add(trf_tensor *a, trf_tensor *b) {
    return trf_elementwise(&add_op, TRF_INPUTS(a, b), trf_promote(a, b), NULL, 0);
}

trf_tensor *trf_sub(trf_tensor *a, trf_tensor *b) {
    return trf_elementwise(&sub_op, TRF_INPUTS(a, b), trf_promote(a, b), NULL, 0);
}

trf_tensor *trf_offset(trf_tensor *x, double term) {
    return x ? trf_add(x, trf_number(x->graph, term)) : NULL;
}

/* ---- scale, mul ---- */

/* Operand i times a number. Powers of two and whole numbers are free; any other factor joins the
 * operand's truncation. */
static trf_value times(trf_lowering *l, int i, double factor) {
    if (trf_is_long(l, l->node))
        return trf_long_result(l, trf_long_scale(l, trf_long_operand(l, i, false), factor));
    trf_value x = trf_lazy_operand(l, i);
    int exponent;
    if (factor == 0)
        return trf_fx_constant(l, 0, 0, x.share.count);
    if (frexp(factor, &exponent) == 0.5)
        return trf_fx_shift(x, exponent - 1);
    if (l->narrow && trf_calibrated_times(l, &x, factor))
        return x;
    double most = ldexp(1, l->format.range) / fabs(factor);
    if (x.bound + trf_bound_of(factor) > l->format.range)
        trf_fx_require(l, x, -most, most, NULL);
    if (factor != floor(factor) || fabs(factor) > 0x1p53 || x.frac + l->format.range > TRF_ROOM)
        return trf_fx_scale(l, x, factor, l->format.frac);
    return trf_fx_times(l, x, (int64_t)factor, l->format.range);
}

static double scale_each(const trf_tensor *node, const double *x) {
    return x[0] * *(const double *)node->attributes;
}

static trf_tensor *scale_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    (void)input;
    return trf_scale(upstream, *(const double *)node->attributes);
}

static trf_value scale_lower(trf_lowering *l, const trf_tensor *node) {
    return times(l, 0, *(const double *)node->attributes);
}

static const trf_op scale_op = {"scale", TRF_NARROW, scale_each, NULL, scale_gradient, scale_lower};

trf_tensor *trf_scale(trf_tensor *x, double factor) {
    if (x && !isfinite(factor))
        return trf_refuse(x->graph, "scale: the factor %g is not finite", factor);
    return trf_elementwise(&scale_op, TRF_INPUTS(x), TRF_REAL, &factor, sizeof factor);
}

trf_tensor *trf_neg(trf_tensor *x) {
    return trf_elementwise(&scale_op, TRF_INPUTS(x), trf_promote(x, x), &(double){-1},
                           sizeof(double));
}

static double mul_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0] * x[1];
}

static trf_tensor *mul_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    return trf_mul(upstream, node->inputs[!input]);
}

static trf_value mul_lower(trf_lowering *l, const trf_tensor *node) {
    for (int i = 0; i < 2; i++) {
        double factor;
        if (trf_is_uniform(node->inputs[i], &factor))
            return times(l, !i, factor);
    }
    for (int i = 0; i < 2; i++)
        if (node->inputs[i]->kind == TRF_BIT) {
            trf_value bit = trf_raw_operand(l, i);
            if (trf_is_long(l, node))
                return trf_long_result(l, trf_long_select(l, bit, trf_long_operand(l, !i, false)));
            if (bit.boolean || !bit.share.secret)
                return trf_fx_select(l, bit, trf_operand(l, !i));
        }
    return trf_lower_product(l, NULL);
}

static const trf_op mul_op = {"mul", TRF_NARROW, mul_each, NULL, mul_gradient, mul_lower};

trf_tensor *trf_mul(trf_tensor *a, trf_tensor *b) {
    return trf_elementwise(&mul_op, TRF_INPUTS(a, b), trf_promote(a, b), NULL, 0);
}

/* ---- div ---- */

static void div_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    trf_view a = trf_view_broadcast(node->inputs[0]->shape, node->shape);
    trf_view b = trf_view_broadcast(node->inputs[1]->shape, node->shape);
    trf_odometer at_a = {.view = &a}, at_b = {.view = &b};
    for (int64_t i = 0; i < node->count; i++)
        out[i] = inputs[0][trf_odometer_next(&at_a)] / inputs[1][trf_odometer_next(&at_b)];
}

static trf_tensor *div_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    trf_tensor *by_a = trf_div(upstream, node->inputs[1]);
    return input ? trf_neg(trf_mul(by_a, node)) : by_a;
}

/* The divisor is not broadcast until its exponent and mantissa have been found. */
static trf_value div_lower(trf_lowering *l, const trf_tensor *node) {
    trf_view spread_a = trf_view_broadcast(node->inputs[0]->shape, node->shape);
    trf_view spread_b = trf_view_broadcast(node->inputs[1]->shape, node->shape);
    if (trf_is_wide(l)) {
        trf_cut a = trf_cut_operand(l, 0, &spread_a), b = trf_cut_operand(l, 1, NULL);
        return trf_fx_precise_divide(l, &a, &b, &spread_b, l->format.frac > l->precision);
    }
    trf_value a = trf_fx_gather(l, trf_operand(l, 0), &spread_a), b = trf_operand(l, 1);
    return trf_fx_divide(l, a, b, &spread_b, l->format);
}

static const trf_op div_op = {"div", 0, NULL, div_evaluate, div_gradient, div_lower};

trf_tensor *trf_div(trf_tensor *a, trf_tensor *b) {
    trf_shape shape;
    if (!TRF_USABLE(a, b))
        return NULL;
    if (!trf_shape_broadcast(a->shape, b->shape, &shape))
        return trf_refuse(a->graph, "div: the shapes %s and %s do not broadcast",
                          trf_shape_text(a->shape).text, trf_shape_text(b->shape).text);
    /* In floating point this stays a division, since 49 * (1 / 49) is below 1. */
    static const trf_op by_constant = {.name = "div", .evaluate = div_evaluate};
    if (b->values && !a->values)
        return trf_composite(&by_constant, TRF_INPUTS(a, b), trf_mul(a, trf_reciprocal(b)), NULL,
                             0);
    return trf_apply(&div_op, TRF_INPUTS(a, b), shape, TRF_REAL, NULL, 0);
}

/* ---- The same value under another name, kind or format ---- */

static double same_each(const trf_tensor *node, const double *x) {
    (void)node;
    return x[0];
}

static trf_value same_lower(trf_lowering *l, const trf_tensor *node) {
    if (trf_is_long(l, node))
        return trf_long_result(l, trf_long_operand(l, 0, false));
    trf_move_second_word(l, NULL);
    return node->kind == TRF_BIT ? trf_raw_operand(l, 0) : trf_lazy_operand(l, 0);
}

static const trf_op stop_op = {"stop_gradient", TRF_LAYOUT, same_each, NULL,
                               trf_no_gradient, same_lower};
static const trf_op cast_op = {"cast", TRF_LAYOUT, same_each, NULL, pass_gradient, same_lower};
static const trf_op refine_op = {"refine", TRF_FINE | TRF_LAYOUT, same_each,
                                 NULL,     pass_gradient,         same_lower};

trf_tensor *trf_stop_gradient(trf_tensor *x) {
    return trf_elementwise(&stop_op, TRF_INPUTS(x), trf_tensor_kind(x), NULL, 0);
}

trf_tensor *trf_refine(trf_tensor *x) {
    return x && x->fine ? x : trf_elementwise(&refine_op, TRF_INPUTS(x), TRF_REAL, NULL, 0);
}

static double floor_each(const trf_tensor *node, const double *x) {
    (void)node;
    return floor(x[0]);
}

/* A quotient that should be whole may fall just short. So it is raised by more than its error, and
 * by as much as float32 would round it, but by less than the gap to any other float32. */
static trf_value raised(trf_lowering *l, trf_value x) {
    enum { FLOAT_BITS = 24, ERROR_STEPS = 64 };
    int bits = trf_most(l->format.range, FLOAT_BITS);
    trf_value size = x;
    if (!x.nonnegative)
        size = trf_fx_flip(l, trf_fx_not(l, trf_fx_at_least(l, x, 0, 0)), x);
    trf_value by = trf_fx_scale(l, size, ldexp(0.75, -bits), x.frac);
    by = trf_fx_add(l, by, trf_fx_constant(l, ldexp(ERROR_STEPS, -x.frac), x.frac, x.share.count));
    trf_value y = trf_fx_assume(trf_fx_add(l, x, by), x.bound);
    y.nonnegative = x.nonnegative;
    return y;
}

/* Rounding goes either way; the sign of what it leaves over says which. */
static trf_value floor_lower(trf_lowering *l, const trf_tensor *node) {
    const trf_width_choice *operand = trf_choice_of(l, node->inputs[0]);
    trf_value x = trf_operand(l, 0);
    if (operand->approximate && operand->width != TRF_ORDINARY)
        x = raised(l, x);
    trf_value near = trf_fx_round(l, x, 0);
    if (x.frac <= 0)
        return near;
    trf_value over = trf_fx_assume(trf_fx_sub(l, x, near), 0);
    trf_value too_high = trf_fx_not(l, trf_fx_at_least(l, over, 0, over.frac));
    trf_value whole = trf_fx_sub(l, near, trf_fx_number(l, too_high));
    whole.nonnegative = x.nonnegative;
    whole.share.mask_dependent = x.share.mask_dependent;
    return trf_fx_assume(whole, near.bound);
}

static const trf_op floor_op = {"floor", 0, floor_each, NULL, trf_no_gradient, floor_lower};

trf_tensor *trf_floor(trf_tensor *x) {
    return trf_elementwise(&floor_op, TRF_INPUTS(x), TRF_INTEGER, NULL, 0);
}

trf_tensor *trf_cast(trf_tensor *x, trf_kind kind) {
    if (!TRF_USABLE(x) || x->kind == kind)
        return x;
    trf_tensor *zero = trf_integer(x->graph, 0);
    if (kind == TRF_BIT)
        return trf_not_equal(x, zero);
    if (x->kind != TRF_REAL)
        return trf_elementwise(&cast_op, TRF_INPUTS(x), kind, NULL, 0);
    trf_tensor *whole = trf_floor(trf_abs(x));
    return trf_where(trf_positive(x), whole, trf_neg(whole));
}
