/* The k largest along an axis. The values, the indices and the gradient are nodes of their own,
 * which make the same choice and so share its traffic. */
#include <inttypes.h>

#include "base/integers.h"
#include "mpc_ops/fixed/selection.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

/* Up to twice so many elements are compared in all pairs. */
enum { MAX_K = 4096 };

typedef struct top_k {
    trf_lines lines; /* first, as for the other ops along an axis */
    int64_t k;
} top_k;

/* ---- In floating point ---- */

/* Whether element i of x is ranked before element j of the same line. */
static bool is_ahead(const double *x, int64_t i, int64_t j) {
    return x[i] > x[j] || (x[i] == x[j] && i < j);
}

/* The position in x of the element that is ranked next after `previous`, or first for -1. */
static int64_t next_in_line(const trf_lines *lines, const double *x, int64_t first,
                            int64_t previous) {
    int64_t best = -1;
    for (int64_t at = first; at < first + lines->size * lines->inner; at += lines->inner)
        if ((previous < 0 || is_ahead(x, previous, at)) && (best < 0 || is_ahead(x, at, best)))
            best = at;
    return best < 0 ? first : best; /* NaN has no rank */
}

typedef enum result { VALUES, INDICES, GRADIENT } result;

static void evaluate(const top_k *t, const double *const *inputs, double *out, result wanted) {
    const int64_t size = t->lines.size, inner = t->lines.inner;
    for (int64_t line = 0; line < t->lines.outer * inner; line++) {
        const int64_t first = line / inner * size * inner + line % inner;
        for (int64_t place = 0, from = -1; place < t->k; place++) {
            from = next_in_line(&t->lines, inputs[0], first, from);
            const int64_t to = (line / inner * t->k + place) * inner + line % inner,
                          index = from / inner % size;
            if (wanted == GRADIENT)
                out[from] = inputs[1][to];
            else
                out[to] = wanted == VALUES ? inputs[0][from] : (double)index;
        }
    }
}

static void values_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    evaluate(node->attributes, inputs, out, VALUES);
}

static void indices_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    evaluate(node->attributes, inputs, out, INDICES);
}

static void back_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    evaluate(node->attributes, inputs, out, GRADIENT);
}

/* ---- On shares ---- */

/* x is [any, rows, columns], and becomes [any, columns, rows]. */
static trf_value transposed(trf_lowering *l, trf_value x, int64_t rows, int64_t columns) {
    const int64_t each = rows * columns;
    const trf_view view = {3, 0, {{x.share.count / each, each}, {columns, 1}, {rows, columns}}};
    return trf_fx_gather(l, x, &view);
}

static trf_top top_of(trf_lowering *l, const top_k *t) {
    trf_value x = transposed(l, trf_operand(l, 0), t->lines.size, t->lines.inner);
    return trf_fx_top(l, x, t->lines.size, t->k);
}

static trf_value values_lower(trf_lowering *l, const trf_tensor *node) {
    const top_k *t = node->attributes;
    return transposed(l, top_of(l, t).values, t->lines.inner, t->k);
}

static trf_value indices_lower(trf_lowering *l, const trf_tensor *node) {
    const top_k *t = node->attributes;
    return transposed(l, top_of(l, t).indices, t->lines.inner, t->k);
}

static trf_value back_lower(trf_lowering *l, const trf_tensor *node) {
    const top_k *t = node->attributes;
    const trf_top top = top_of(l, t);
    trf_value upstream = transposed(l, trf_operand(l, 1), t->k, t->lines.inner);
    return transposed(l, trf_fx_put_back(l, &top.selection, upstream), t->lines.inner,
                      t->lines.size);
}

/* ---- The builder ---- */

static trf_tensor *values_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    static const trf_op op = {"top_k_gradient", TRF_OBSERVER, NULL,
                              back_evaluate,    NULL,         back_lower};
    trf_tensor *x = node->inputs[input];
    return trf_apply(&op, TRF_INPUTS(x, upstream), x->shape, TRF_REAL, node->attributes,
                     sizeof(top_k));
}

static bool can_choose(const trf_tensor *x, const top_k *t) {
    const int64_t size = t->lines.size, ranked = trf_least(size, 2 * trf_least(t->k, MAX_K));
    if (t->k < 1 || t->k > size)
        trf_refuse(x->graph, "top_k: k must be from 1 to the axis's %" PRId64 ", not %" PRId64,
                   size, t->k);
    else if (t->k > MAX_K)
        trf_refuse(x->graph, "top_k: k can be at most %d, not %" PRId64, MAX_K, t->k);
    else if (t->k > 1 && x->count / size > TRF_MAX_ELEMENTS / ranked / ranked)
        trf_refuse(x->graph,
                   "top_k: the top %" PRId64 " of %" PRId64
                   " lines take too many comparisons; use a smaller batch",
                   t->k, x->count / size);
    return !x->graph->error.status;
}

static trf_tensor *largest_of(trf_tensor *x, int axis, const top_k *t, trf_tensor **indices) {
    static const trf_op values_op = {"top_k",         0,           NULL, values_evaluate,
                                     values_gradient, values_lower};
    static const trf_op indices_op = {"top_k_indices", 0, NULL, indices_evaluate, trf_no_gradient,
                                      indices_lower};
    if (!x)
        return NULL;
    trf_shape shape = x->shape;
    shape.dims[axis] = t->k;
    if (indices)
        *indices = t->k == 1
                       ? trf_argmax(x, axis, true)
                       : trf_apply(&indices_op, TRF_INPUTS(x), shape, TRF_INTEGER, t, sizeof *t);
    return t->k == 1 ? trf_max(x, TRF_AXIS(axis), true)
                     : trf_apply(&values_op, TRF_INPUTS(x), shape, x->kind, t, sizeof *t);
}

trf_tensor *trf_top_k(trf_tensor *x, int64_t k, int axis, bool largest, trf_tensor **indices) {
    if (indices)
        *indices = NULL;
    if (!TRF_USABLE(x) || !trf_find_axis(x, "top_k", &axis))
        return NULL;
    const top_k t = {trf_lines_of(x->shape, axis), k};
    if (!can_choose(x, &t))
        return NULL;
    if (largest)
        return largest_of(x, axis, &t, indices);
    trf_tensor *(*flip)(trf_tensor *) = x->kind == TRF_BIT ? trf_not : trf_neg;
    return flip(largest_of(flip(x), axis, &t, indices));
}
