/* Choosing rows by one-hot vectors or by integer indices. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "mpc_ops/lowering.h"
#include "mpc_ops/ops.h"

#define MAX_ROWS ((int64_t)1 << TRF_POINT_BITS_MAX)

static bool are_ids(trf_tensor *ids, const char *op, int64_t rows) {
    if (TRF_USABLE(ids) && ids->kind == TRF_REAL)
        trf_refuse(ids->graph, "%s: the indices must be integers", op);
    if (ids && (rows < 1 || rows > MAX_ROWS))
        trf_refuse(ids->graph, "%s: there must be 1 to %" PRId64 " rows, not %" PRId64, op,
                   MAX_ROWS, rows);
    return TRF_USABLE(ids);
}

trf_tensor *trf_counting(trf_graph *graph, int64_t count) {
    int64_t *numbers = trf_arena_alloc(&graph->arena, (size_t)count, sizeof *numbers);
    for (int64_t i = 0; numbers && i < count; i++)
        numbers[i] = i;
    return trf_constant(graph, TRF_SHAPE(count), TRF_I64, numbers);
}

/* ---- One-hot rows. NaN marks a bad index, which its owner then refuses to share. ---- */

static void one_hot_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    int64_t depth = node->shape.dims[node->shape.rank - 1];
    for (int64_t i = 0; i < node->inputs[0]->count; i++) {
        bool valid = inputs[0][i] >= 0 && inputs[0][i] < (double)depth;
        out[i * depth + (valid ? (int64_t)inputs[0][i] : 0)] = valid ? 1 : NAN;
    }
}

static double class_each(const trf_tensor *node, const double *x) {
    return x[0] < 0 || x[0] >= (double)*(const int64_t *)node->attributes ? NAN : x[0];
}

static trf_value class_lower(trf_lowering *l, const trf_tensor *node) {
    double depth = (double)*(const int64_t *)node->attributes;
    trf_value x = trf_operand(l, 0);
    trf_fx_require(l, x, 0, depth - 1, "is outside the rows that it chooses from");
    return x;
}

/* The guard refuses for an outside client what an owner refuses itself. */
static trf_tensor *checked_classes(trf_tensor *ids, int64_t depth) {
    static const trf_op op = {"class", TRF_EXACT, class_each, NULL, trf_no_gradient, class_lower};
    return trf_elementwise(&op, TRF_INPUTS(ids), TRF_INTEGER, &depth, sizeof depth);
}

trf_tensor *trf_one_hot(trf_tensor *ids, int64_t depth) {
    static const trf_op by_owner = {
        .name = "one_hot", .flags = TRF_OWNER_SIDE, .evaluate = one_hot_evaluate};
    static const trf_op on_shares = {.name = "one_hot"};
    if (!are_ids(ids, "one_hot", depth))
        return NULL;
    trf_shape shape = ids->shape;
    if (shape.rank == TRF_MAX_RANK)
        return trf_refuse(ids->graph, "one_hot: the result would have more than %d dimensions",
                          TRF_MAX_RANK);
    shape.dims[shape.rank++] = ids->owner ? depth : 1;
    if (ids->owner)
        return trf_apply(&by_owner, TRF_INPUTS(ids), shape, TRF_BIT, NULL, 0);
    trf_tensor *classes = ids->from_client ? checked_classes(ids, depth) : ids;
    trf_tensor *rows = trf_equal(trf_reshape(classes, shape), trf_counting(ids->graph, depth));
    return trf_composite(&on_shares, TRF_INPUTS(ids), rows, NULL, 0);
}

trf_tensor *trf_lookup_table_v2(trf_tensor *table, trf_tensor *ids, int64_t padding_idx) {
    static const trf_op op = {.name = "lookup_table_v2"};
    if (!TRF_USABLE(table, ids))
        return NULL;
    trf_graph *graph = table->graph;
    int64_t rows = table->shape.dims[0];
    if (table->shape.rank != 2 || !ids->shape.rank || ids->shape.dims[ids->shape.rank - 1] != rows)
        return trf_refuse(
            graph, "lookup_table_v2: a [V,D] table needs ids of shape [...,V], not %s and %s",
            trf_shape_text(table->shape).text, trf_shape_text(ids->shape).text);
    trf_tensor *chosen = trf_stop_gradient(ids);
    if (padding_idx != TRF_NO_PADDING) {
        if (padding_idx < -rows || padding_idx >= rows)
            return trf_refuse(
                graph, "lookup_table_v2: padding_idx %" PRId64 " is outside the %" PRId64 " rows",
                padding_idx, rows);
        trf_tensor *padding = trf_integer(graph, (padding_idx + rows) % rows);
        chosen = trf_mul(trf_not_equal(trf_counting(graph, rows), padding), chosen);
    }
    return trf_composite(&op, TRF_INPUTS(table, ids), trf_matmul(chosen, table), NULL, 0);
}

/* ---- Positions, which a tensor's size bounds and the range of values does not. The attribute is
 * the size. ---- */

/* Operand i, which holds positions. */
static trf_value positions_operand(trf_lowering *l, int i) {
    const trf_tensor *x = l->node->inputs[i];
    if (!x->values)
        return trf_operand(l, i);
    uint64_t *words = calloc((size_t)x->count, sizeof *words);
    if (!words) {
        (void)trf_fail_memory(l->c->error);
        return trf_fx_constant(l, 0, 0, x->count);
    }
    double largest = 1;
    for (int64_t at = 0; at < x->count; at++) {
        words[at] = trf_encode(x->values[at], 0);
        largest = fmax(largest, x->values[at]);
    }
    trf_value value = {trf_share_public(trf_vec_table(l->c, words, x->count), x->count), 0,
                       trf_bound_of(largest), .nonnegative = true};
    free(words);
    if (!l->node->op->each)
        return value;
    trf_view spread = trf_view_broadcast(x->shape, l->node->shape);
    return trf_fx_gather(l, value, &spread);
}

static double index_each(const trf_tensor *node, const double *x) {
    double size = (double)*(const int64_t *)node->attributes;
    return x[0] < -size || x[0] >= size ? NAN : x[0] < 0 ? x[0] + size : x[0];
}

static trf_value index_lower(trf_lowering *l, const trf_tensor *node) {
    double size = (double)*(const int64_t *)node->attributes;
    trf_value x = trf_operand(l, 0);
    trf_fx_require(l, x, -size, size - 1, "is outside the rows that it chooses from");
    x = trf_fx_assume(x, trf_bound_of(size));
    if (x.nonnegative)
        return x;
    trf_value negative = trf_fx_not(l, trf_fx_at_least(l, x, 0, 0));
    return trf_fx_add(l, x, trf_fx_select(l, negative, trf_fx_constant(l, size, 0, node->count)));
}

/* Indices from -size to size - 1 as positions from 0. */
static trf_tensor *positions_of(trf_tensor *indices, int64_t size) {
    static const trf_op op = {
        "index", TRF_OWNER_SIDE | TRF_EXACT, index_each, NULL, trf_no_gradient, index_lower};
    return trf_elementwise(&op, TRF_INPUTS(indices), TRF_INTEGER, &size, sizeof size);
}

static double nest_each(const trf_tensor *node, const double *x) {
    return x[0] * (double)*(const int64_t *)node->attributes + x[1];
}

static trf_value nest_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value line = trf_fx_assume(positions_operand(l, 0), trf_ceil_log2(TRF_MAX_ELEMENTS));
    line = trf_fx_times(l, line, *(const int64_t *)node->attributes, TRF_ROOM);
    trf_value y = trf_fx_add(l, line, positions_operand(l, 1));
    y.nonnegative = true;
    return trf_fx_assume(y, trf_ceil_log2(TRF_MAX_ELEMENTS));
}

trf_tensor *trf_nest_index(trf_tensor *line, int64_t size, trf_tensor *indices) {
    static const trf_op op = {"nest_index", TRF_EXACT,       nest_each,
                              NULL,         trf_no_gradient, nest_lower};
    if (!are_ids(indices, "gather", 1))
        return NULL;
    return trf_elementwise(&op, TRF_INPUTS(line, positions_of(indices, size)), TRF_INTEGER, &size,
                           sizeof size);
}

/* ---- gather and its adjoint. The attributes are the table's lines; input 1 is the indices. ----
 */

static void move_rows(const trf_tensor *node, const double *const *inputs, double *out, bool back) {
    const trf_lines *lines = node->attributes;
    int64_t count = node->inputs[1]->count, inner = lines->inner;
    for (int64_t at = 0; at < lines->outer * count; at++) {
        double index = inputs[1][at % count];
        int64_t row = at / count * lines->size + (isnan(index) ? 0 : (int64_t)index);
        for (int64_t i = 0; i < inner; i++)
            out[(back ? row : at) * inner + i] +=
                isnan(index) ? NAN : inputs[0][(back ? at : row) * inner + i];
    }
}

static void gather_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    move_rows(node, inputs, out, false);
}

static void spread_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    move_rows(node, inputs, out, true);
}

/* The rows of x at the index or, going `back`, a table that has x's rows there. */
static trf_value look_up(trf_lowering *l, const trf_tensor *node, trf_value x, trf_value index,
                         bool back) {
    const trf_lines *lines = node->attributes;
    trf_lookup_shape shape = {lines->outer, lines->size, lines->inner, index.share.count};
    x.share = trf_share_lookup(l, index.share, x.share, shape, back);
    x.bound += back ? trf_ceil_log2(shape.count) : 0;
    return x;
}

static trf_value gather_lower(trf_lowering *l, const trf_tensor *node) {
    const trf_lines *lines = node->attributes;
    trf_value x = trf_operand(l, 0), index = positions_operand(l, 1);
    if (!trf_share_protocol(l, index.share)->in_clear)
        return look_up(l, node, x, index, false);
    trf_circuit *c = l->c;
    int64_t count = index.share.count, inner = lines->inner;
    trf_view spread = {3, 0, {{lines->outer, 0}, {count, 1}, {inner, 0}}};
    trf_vec row = trf_vec_with(c, TRF_OP_MUL, trf_vec_counter(c, 1, lines->outer, count * inner),
                               (uint64_t)lines->size);
    row = trf_vec_add(c, row, trf_vec_gather(c, index.share.words, &spread));
    trf_vec position = trf_vec_add(c, trf_vec_with(c, TRF_OP_MUL, row, (uint64_t)inner),
                                   trf_vec_counter(c, lines->outer * count, inner, 1));
    x.share = trf_share_take(l, x.share, index.share, position, node->count);
    return x;
}

static trf_value spread_lower(trf_lowering *l, const trf_tensor *node) {
    trf_value x = trf_operand(l, 0);
    return look_up(l, node, x, positions_operand(l, 1), true);
}

static trf_tensor *gather_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    static const trf_op op = {"gather_gradient", 0, NULL, spread_evaluate, NULL, spread_lower};
    return trf_apply(&op, TRF_INPUTS(upstream, node->inputs[1]), node->inputs[input]->shape,
                     TRF_REAL, node->attributes, sizeof(trf_lines));
}

trf_tensor *trf_gather(trf_tensor *x, trf_tensor *indices, int axis) {
    static const trf_op by_public = {"gather",        TRF_NARROW,      NULL,
                                     gather_evaluate, gather_gradient, gather_lower};
    static const trf_op by_secret = {"gather",        TRF_DEAR | TRF_NARROW, NULL,
                                     gather_evaluate, gather_gradient,       gather_lower};
    if (!TRF_USABLE(x, indices) || !trf_find_axis(x, "gather", &axis) ||
        !are_ids(indices, "gather", indices->secret ? x->shape.dims[axis] : 1))
        return NULL;
    if (x->shape.rank + indices->shape.rank - 1 > TRF_MAX_RANK)
        return trf_refuse(x->graph, "gather: the result would have more than %d dimensions",
                          TRF_MAX_RANK);
    trf_shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++)
        for (int j = 0; j < (i == axis ? indices->shape.rank : 1); j++)
            shape.dims[shape.rank++] = i == axis ? indices->shape.dims[j] : x->shape.dims[i];
    trf_lines lines = trf_lines_of(x->shape, axis);
    indices = positions_of(indices, lines.size);
    const double *known = trf_tensor_constant(indices);
    bool consecutive = known != NULL;
    for (int64_t i = 0; known && i < indices->count; i++) {
        if (isnan(known[i]))
            return trf_refuse(x->graph,
                              "gather: index number %" PRId64 " is outside the %" PRId64 " rows", i,
                              lines.size);
        consecutive &= known[i] == known[0] + (double)i;
    }
    if (!consecutive)
        return trf_apply(trf_tensor_is_secret(indices) ? &by_secret : &by_public,
                         TRF_INPUTS(x, indices), shape, x->kind, &lines, sizeof lines);
    trf_view view =
        trf_view_range(lines.outer, lines.size, lines.inner, (int64_t)known[0], indices->count);
    return trf_gather_view(x, &view, shape);
}

trf_tensor *trf_as_gather_elements(trf_tensor *x, trf_tensor *indices, int axis,
                                   trf_tensor *chosen) {
    static const trf_op op = {.name = "gather_elements"};
    trf_lines lines = trf_lines_of(trf_tensor_shape(x), axis);
    return trf_composite(&op, TRF_INPUTS(x, indices), chosen, &lines, sizeof lines);
}
