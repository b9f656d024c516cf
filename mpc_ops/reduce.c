/* Sums, means and extremes along axes. */
#include <math.h>

#include "mpc_ops/calibrated.h"
#include "mpc_ops/fixed/tournament.h"
#include "mpc_ops/lowering.h"

/* The shape of a reduction's result: with 1 for each reduced axis, and as the caller wants it. */
typedef struct reduction {
    unsigned axes;
    trf_shape kept, result;
} reduction;

static bool plan_reduction(const trf_tensor *x, const char *op, trf_axes axes, bool keep_dims,
                           reduction *r) {
    if (!x)
        return false;
    *r = (reduction){.axes = axes == TRF_ALL_AXES ? ~0U : 0, .kept = x->shape};
    for (int bit = 0; axes != TRF_ALL_AXES && bit < 32; bit++) {
        int axis = bit < 16 ? bit : bit - 32;
        if (!(axes >> bit & 1))
            continue;
        if (!trf_find_axis(x, op, &axis))
            return false;
        r->axes |= 1U << axis;
    }
    for (int i = 0; i < x->shape.rank; i++) {
        if (r->axes >> i & 1)
            r->kept.dims[i] = 1;
        if (keep_dims || !(r->axes >> i & 1))
            r->result.dims[r->result.rank++] = r->kept.dims[i];
    }
    return true;
}

trf_tensor *trf_sum(trf_tensor *x, trf_axes axes, bool keep_dims) {
    reduction r;
    if (!plan_reduction(x, "sum", axes, keep_dims, &r))
        return NULL;
    trf_view view = trf_view_broadcast(r.kept, x->shape);
    return trf_scatter_view(trf_cast(x, trf_promote(x, x)), &view, r.result);
}

/* ---- mean ---- */

static double share_of_each(const trf_tensor *node) {
    return (double)node->count / (double)node->inputs[0]->count;
}

static trf_tensor *mean_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    return trf_gather_view(trf_scale(upstream, share_of_each(node)), node->attributes,
                           node->inputs[input]->shape);
}

static trf_value mean_of(trf_lowering *l, const trf_tensor *node, trf_value x) {
    trf_value sum = trf_fx_scatter(l, x, node->attributes, node->count);
    sum = trf_fx_limit(l, sum, TRF_ROOM - sum.frac);
    return trf_fx_bound_like(l, trf_fx_scale(l, sum, share_of_each(node), l->format.frac), x);
}

/* The sum may pass the range by far, so the terms first drop any extra fraction bits, or put them
 * in a word of their own. */
static trf_value mean_lower(trf_lowering *l, const trf_tensor *node) {
    trf_width width = trf_choice_of(l, node)->width;
    if (width == TRF_LONG) {
        trf_long x = trf_long_carry(l, trf_long_operand(l, 0, false));
        trf_long sum = trf_long_scatter(l, x, node->attributes, node->count);
        return trf_long_result(l, trf_long_scale(l, sum, share_of_each(node)));
    }
    if (width == TRF_PRECISE) {
        trf_split x = trf_split_operand(l, 0);
        trf_value main = mean_of(l, node, x.main);
        if (trf_fx_is_nothing(x.rest))
            return main;
        return trf_fx_assume(trf_fx_add(l, main, mean_of(l, node, x.rest)), x.main.bound);
    }
    trf_value x = trf_lazy_operand(l, 0);
    int growth = trf_ceil_log2(node->inputs[0]->count / node->count);
    if (x.frac > l->format.frac && x.frac + x.bound + growth > TRF_ROOM)
        x = trf_operand(l, 0);
    return mean_of(l, node, x);
}

trf_tensor *trf_mean(trf_tensor *x, trf_axes axes, bool keep_dims) {
    static const trf_op op = {
        .name = "mean", .flags = TRF_NARROW, .gradient = mean_gradient, .lower = mean_lower};
    reduction r;
    if (!plan_reduction(x, "mean", axes, keep_dims, &r))
        return NULL;
    trf_view view = trf_view_broadcast(r.kept, x->shape);
    double share = (double)trf_shape_count(r.kept) / (double)x->count;
    return trf_composite(&op, TRF_INPUTS(x), trf_scale(trf_sum(x, axes, keep_dims), share), &view,
                         sizeof view);
}

/* ---- max, min and argmax. The attributes are the lines. ---- */

/* The position in x of the first largest element of the line that result `at` is for. */
static int64_t winner_of(const trf_lines *lines, const double *x, int64_t at) {
    int64_t first = at / lines->inner * lines->size * lines->inner + at % lines->inner,
            best = first;
    for (int64_t i = 1; i < lines->size; i++)
        if (x[first + i * lines->inner] > x[best])
            best = first + i * lines->inner;
    return best;
}

/* Products are compared before they are truncated, so only the winners are. */
static void play(trf_lowering *l, trf_tournament *t) {
    const trf_tensor *x = l->node->inputs[0];
    int frac = l->narrow ? trf_calibrated_compared_frac(l) : trf_format_of(x, l->precision).frac;
    if (trf_choice_of(l, l->node)->reads_digits)
        frac = trf_precise_format(l->precision).frac;
    trf_fx_tournament(l, trf_clamped_operand(l, 0), *(const trf_lines *)l->node->attributes, frac,
                      t);
}

static void max_back_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    for (int64_t at = 0; at < node->inputs[1]->count; at++)
        out[winner_of(node->attributes, inputs[0], at)] = inputs[1][at];
}

static trf_value max_back_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    trf_tournament t;
    play(l, &t);
    return trf_fx_trace_back(l, &t, trf_operand(l, 1));
}

static void max_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    for (int64_t at = 0; at < node->count; at++)
        out[at] = inputs[0][winner_of(node->attributes, inputs[0], at)];
}

static trf_tensor *max_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    static const trf_op op = {"max_gradient",    TRF_OBSERVER, NULL,
                              max_back_evaluate, NULL,         max_back_lower};
    trf_tensor *x = node->inputs[input];
    return trf_apply(&op, TRF_INPUTS(x, upstream), x->shape, TRF_REAL, node->attributes,
                     sizeof(trf_lines));
}

static trf_value max_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    trf_tournament t;
    play(l, &t);
    return t.winner;
}

trf_tensor *trf_max(trf_tensor *x, trf_axes axes, bool keep_dims) {
    static const trf_op op = {"max", TRF_NARROW, NULL, max_evaluate, max_gradient, max_lower};
    reduction r;
    if (!plan_reduction(x, "max", axes, keep_dims, &r))
        return NULL;
    /* Adjacent axes play as one, the last first, so that the first of equal elements wins. */
    for (int end = x->shape.rank, first; x && end > 0; end = first - 1) {
        trf_shape shape = x->shape;
        trf_lines lines = trf_lines_of(shape, end - 1);
        lines.outer *= lines.size;
        lines.size = 1;
        for (first = end; first > 0 && r.axes >> (first - 1) & 1; first--) {
            lines.size *= shape.dims[first - 1];
            lines.outer /= shape.dims[first - 1];
            shape.dims[first - 1] = 1;
        }
        if (lines.size > 1)
            x = trf_apply(&op, TRF_INPUTS(x), shape, x->kind, &lines, sizeof lines);
    }
    return keep_dims ? x : trf_reshape(x, r.result);
}

trf_tensor *trf_min(trf_tensor *x, trf_axes axes, bool keep_dims) {
    static const trf_op op = {.name = "min"};
    return trf_composite(&op, TRF_INPUTS(x), trf_neg(trf_max(trf_neg(x), axes, keep_dims)), NULL,
                         0);
}

static void argmax_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const trf_lines *lines = node->attributes;
    for (int64_t at = 0; at < node->count; at++) {
        int64_t index = winner_of(lines, inputs[0], at) / lines->inner % lines->size;
        out[at] = (double)index;
    }
}

static trf_value argmax_lower(trf_lowering *l, const trf_tensor *node) {
    trf_tournament t;
    play(l, &t);
    const trf_lines *lines = node->attributes;
    trf_vec counter = trf_vec_counter(l->c, lines->outer, lines->size, lines->inner);
    trf_value indices = {trf_share_public(counter, node->inputs[0]->count), 0,
                         trf_ceil_log2(lines->size), .nonnegative = true};
    return trf_fx_follow(l, &t, indices);
}

trf_tensor *trf_argmax(trf_tensor *x, int axis, bool keep_dims) {
    static const trf_op op = {"argmax", 0, NULL, argmax_evaluate, trf_no_gradient, argmax_lower};
    reduction r;
    if (!trf_find_axis(x, "argmax", &axis) ||
        !plan_reduction(x, "argmax", TRF_AXIS(axis), keep_dims, &r))
        return NULL;
    trf_lines lines = trf_lines_of(x->shape, axis);
    return trf_apply(&op, TRF_INPUTS(x), r.result, TRF_INTEGER, &lines, sizeof lines);
}
