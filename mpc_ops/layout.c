/* Ops that only move elements. Each is a strided view or the adjoint of one. */
#include <inttypes.h>

#include "base/integers.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

trf_lines trf_lines_of(trf_shape shape, int axis) {
    trf_lines lines = {1, 1, 1};
    for (int i = 0; i < shape.rank; i++)
        *(i < axis ? &lines.outer : i == axis ? &lines.size : &lines.inner) *= shape.dims[i];
    return lines;
}

trf_view trf_view_along(trf_lines lines) {
    return (trf_view){3, 0, {{lines.outer, lines.inner}, {lines.size, 0}, {lines.inner, 1}}};
}

/* ---- Views ---- */

static void view_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const trf_view *view = node->attributes;
    trf_odometer walk = {.view = view, .position = view->offset};
    for (int64_t i = 0; i < node->count; i++)
        out[i] = inputs[0][trf_odometer_next(&walk)];
}

static trf_tensor *view_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    return trf_scatter_view(upstream, node->attributes, node->inputs[input]->shape);
}

static trf_value view_lower(trf_lowering *l, const trf_tensor *node) {
    if (trf_is_long(l, node))
        return trf_long_result(l,
                               trf_long_gather(l, trf_long_operand(l, 0, false), node->attributes));
    trf_move_second_word(l, node->attributes);
    return trf_fx_gather(l, trf_raw_operand(l, 0), node->attributes);
}

#define VIEW_OP(name)                                                                              \
    { name, TRF_LAYOUT, NULL, view_evaluate, view_gradient, view_lower }

static trf_tensor *apply_view(const trf_op *op, trf_tensor *x, const trf_view *view,
                              trf_shape shape) {
    if (!x)
        return NULL;
    /* A shape past the limits is refused below, and its view's sizes might overflow. */
    trf_view simple = trf_shape_count(shape) < 0 ? *view : trf_view_simplify(view);
    return trf_apply(op, TRF_INPUTS(x), shape, x->kind, &simple, sizeof simple);
}

trf_tensor *trf_gather_view(trf_tensor *x, const trf_view *view, trf_shape shape) {
    static const trf_op op = VIEW_OP("view");
    return apply_view(&op, x, view, shape);
}

trf_tensor *trf_reshape(trf_tensor *x, trf_shape shape) {
    static const trf_op op = VIEW_OP("reshape");
    if (!TRF_USABLE(x))
        return NULL;
    trf_shape result = shape;
    for (int i = 0; i < shape.rank && i < TRF_MAX_RANK; i++)
        if (shape.dims[i] == -1) {
            result.dims[i] = 1;
            result.dims[i] = x->count / trf_shape_count(result);
            break;
        }
    if (trf_shape_count(result) != x->count)
        return trf_refuse(x->graph, "reshape: the shape %s cannot become %s",
                          trf_shape_text(x->shape).text, trf_shape_text(shape).text);
    return apply_view(&op, x, &(trf_view){1, 0, {{x->count, 1}}}, result);
}

trf_tensor *trf_transpose(trf_tensor *x, const int *order) {
    static const trf_op op = VIEW_OP("transpose");
    if (!TRF_USABLE(x))
        return NULL;
    trf_view dense = trf_view_dense(x->shape), view = {0};
    trf_shape shape = x->shape;
    unsigned seen = 0;
    for (int i = 0; i < shape.rank; i++) {
        int axis = order ? order[i] : shape.rank - 1 - i;
        if (!trf_find_axis(x, "transpose", &axis))
            return NULL;
        if (seen >> axis & 1)
            return trf_refuse(x->graph, "transpose: axis %d is named twice", axis);
        seen |= 1U << axis;
        shape.dims[i] = dense.axes[axis].size;
        trf_view_add(&view, shape.dims[i], dense.axes[axis].stride);
    }
    return apply_view(&op, x, &view, shape);
}

trf_tensor *trf_broadcast_to(trf_tensor *x, trf_shape shape) {
    static const trf_op op = VIEW_OP("broadcast");
    trf_shape both;
    if (!TRF_USABLE(x) || trf_shape_equal(x->shape, shape))
        return x;
    if (trf_shape_count(shape) < 0 || !trf_shape_broadcast(x->shape, shape, &both) ||
        !trf_shape_equal(both, shape))
        return trf_refuse(x->graph, "broadcast: the shape %s cannot become %s",
                          trf_shape_text(x->shape).text, trf_shape_text(shape).text);
    trf_view view = trf_view_broadcast(x->shape, shape);
    return apply_view(&op, x, &view, shape);
}

static int64_t clip_position(int64_t position, int64_t size, int64_t step) {
    int64_t low = step > 0 ? 0 : -1, high = size + low;
    position += position < 0 ? size : 0;
    return position < low ? low : position > high ? high : position;
}

trf_tensor *trf_slice(trf_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    static const trf_op op = VIEW_OP("slice");
    if (!trf_find_axis(x, "slice", &axis))
        return NULL;
    trf_lines lines = trf_lines_of(x->shape, axis);
    int64_t first = clip_position(start, lines.size, step);
    int64_t span = clip_position(stop, lines.size, step) - first;
    if (!step || !span || (span > 0) != (step > 0))
        return trf_refuse(
            x->graph, "slice: %" PRId64 ":%" PRId64 ":%" PRId64 " of %" PRId64 " elements is empty",
            start, stop, step, lines.size);
    trf_shape shape = x->shape;
    shape.dims[axis] = (span - (step > 0 ? 1 : -1)) / step + 1;
    trf_view view = trf_view_range(lines.outer, lines.size, lines.inner, first, shape.dims[axis]);
    view.axes[1].stride *= shape.dims[axis] > 1 ? step : 1;
    return apply_view(&op, x, &view, shape);
}

/* ---- Their adjoints. The attributes are one view an input. ---- */

static void scatter_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    for (int i = 0; i < node->input_count; i++) {
        const trf_view *view = (const trf_view *)node->attributes + i;
        trf_odometer walk = {.view = view, .position = view->offset};
        for (int64_t at = 0; at < node->inputs[i]->count; at++)
            out[trf_odometer_next(&walk)] += inputs[i][at];
    }
}

static trf_tensor *scatter_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    return trf_gather_view(upstream, (const trf_view *)node->attributes + input,
                           node->inputs[input]->shape);
}

static trf_value scatter_lower(trf_lowering *l, const trf_tensor *node) {
    if (trf_is_long(l, node)) {
        trf_long x = trf_long_operand(l, 0, false);
        return trf_long_result(l, trf_long_scatter(l, x, node->attributes, node->count));
    }
    bool shrinks = node->count <= node->inputs[0]->count;
    trf_value x = shrinks ? trf_lazy_operand(l, 0) : trf_operand(l, 0);
    if (x.frac + l->format.range > TRF_ROOM)
        x = trf_fx_round(l, x, l->format.frac);
    return trf_fx_scatter(l, x, node->attributes, node->count);
}

trf_tensor *trf_scatter_view(trf_tensor *x, const trf_view *view, trf_shape shape) {
    static const trf_op op = {"sum",        TRF_NARROW, NULL, scatter_evaluate, scatter_gradient,
                              scatter_lower};
    if (!x)
        return NULL;
    if (trf_view_is_identity(view, trf_shape_count(shape)))
        return trf_reshape(x, shape);
    trf_view simple = trf_view_simplify(view);
    return trf_apply(&op, TRF_INPUTS(x), shape, trf_promote(x, x), &simple, sizeof simple);
}

static trf_value whole_part(trf_lowering *l, int i) {
    return l->node->kind == TRF_BIT ? trf_raw_operand(l, i) : trf_operand(l, i);
}

static trf_value high_part(trf_lowering *l, int i) {
    return trf_long_operand(l, i, false).high;
}

static trf_value low_part(trf_lowering *l, int i) {
    return trf_long_operand(l, i, false).low;
}

/* Places one word of each operand side by side, with zeros in any gaps. */
static trf_value place(trf_lowering *l, trf_value (*part)(trf_lowering *, int), int frac) {
    const trf_tensor *node = l->node;
    size_t count = (size_t)node->input_count;
    trf_share *shares = trf_arena_alloc(&l->c->arena, count, sizeof *shares);
    trf_value y = {.frac = frac, .bound = -frac, .nonnegative = true};
    for (size_t i = 0; shares && i < count; i++) {
        trf_value x = trf_fx_round(l, part(l, (int)i), frac);
        shares[i] = x.share;
        y.bound = trf_most(x.bound, y.bound);
        y.boolean |= x.boolean;
        y.nonnegative &= x.nonnegative;
    }
    y.share = trf_share_scatter(l, shares, node->attributes, shares ? count : 0, node->count);
    return y;
}

static trf_value place_lower(trf_lowering *l, const trf_tensor *node) {
    if (!trf_is_long(l, node))
        return place(l, whole_part, l->format.frac);
    trf_value high = place(l, high_part, trf_high_format(l->precision).frac);
    return trf_long_result(l, (trf_long){high, place(l, low_part, l->format.frac)});
}

#define PLACE_OP(name)                                                                             \
    { name, TRF_LAYOUT, NULL, scatter_evaluate, scatter_gradient, place_lower }

trf_tensor *trf_concat(trf_tensor *const *parts, size_t count, int axis) {
    static const trf_op op = PLACE_OP("concat");
    if (!trf_usable(parts, count) || !trf_find_axis(parts[0], "concat", &axis))
        return NULL;
    trf_graph *graph = parts[0]->graph;
    trf_shape shape = parts[0]->shape;
    trf_kind kind = TRF_BIT;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        shape.dims[axis] = parts[i]->shape.dims[axis];
        if (!trf_shape_equal(shape, parts[i]->shape))
            return trf_refuse(graph, "concat: the shapes %s and %s differ outside axis %d",
                              trf_shape_text(parts[0]->shape).text,
                              trf_shape_text(parts[i]->shape).text, axis);
        total += shape.dims[axis];
        kind = parts[i]->kind < kind ? parts[i]->kind : kind;
    }
    shape.dims[axis] = total;
    trf_lines lines = trf_lines_of(shape, axis);
    trf_view *views = trf_arena_alloc(&graph->arena, count, sizeof *views);
    for (int64_t i = 0, first = 0; views && i < (int64_t)count; i++) {
        int64_t size = parts[i]->shape.dims[axis];
        views[i] = trf_view_range(lines.outer, lines.size, lines.inner, first, size);
        first += size;
    }
    return trf_apply(&op, parts, count, shape, kind, views, count * sizeof *views);
}

trf_tensor *trf_pad(trf_tensor *x, const int64_t *before, const int64_t *after) {
    static const trf_op op = PLACE_OP("pad");
    if (!TRF_USABLE(x))
        return NULL;
    trf_shape shape = x->shape;
    for (int i = 0; i < shape.rank; i++) {
        if (before[i] < 0 || after[i] < 0 || before[i] > TRF_MAX_ELEMENTS ||
            after[i] > TRF_MAX_ELEMENTS)
            return trf_refuse(x->graph, "pad: the padding of axis %d is negative or too large", i);
        shape.dims[i] += before[i] + after[i];
    }
    if (trf_shape_equal(shape, x->shape))
        return x;
    trf_view view = trf_view_dense(trf_shape_count(shape) < 0 ? TRF_SCALAR : shape);
    for (int i = 0; i < view.rank; i++) {
        view.offset += before[i] * view.axes[i].stride;
        view.axes[i].size = x->shape.dims[i];
    }
    return trf_apply(&op, TRF_INPUTS(x), shape, x->kind, &view, sizeof view);
}
