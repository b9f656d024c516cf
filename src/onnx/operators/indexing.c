/* Operators that choose elements by position. Positions may be secret, except in a scatter. */
#include <inttypes.h>

#include "mpc_ops/ops.h"
#include "onnx/call.h"

enum { FEW_LINES = 128 };

static trf_tensor *misfit(trf_call *call) {
    return trf_call_fail(call, "indices of shape %s do not fit %s",
                         trf_shape_text(call->shape[1]).text, trf_shape_text(call->shape[0]).text);
}

static trf_tensor *build_gather(trf_call *call) {
    return trf_gather(call->in[0], call->in[1], trf_call_main_axis(call, 0));
}

/* Indices in [-size, size) as positions in [0, size). Their owner or the guard refuses others. */
static trf_tensor *checked_from_start(trf_call *call, trf_tensor *indices, int64_t size) {
    return trf_nest_index(trf_integer(call->graph, 0), size, indices);
}

/* The same where others are allowed. They stay outside. */
static trf_tensor *from_start(trf_call *call, trf_tensor *indices, int64_t size) {
    trf_tensor *negative = trf_less(indices, trf_integer(call->graph, 0));
    return trf_add(indices, trf_mul(negative, trf_integer(call->graph, size)));
}

/* flat * size + index: one more dimension of a row-major position. */
static trf_tensor *nested(trf_call *call, trf_tensor *flat, int64_t size, trf_tensor *indices) {
    const double *values = trf_tensor_constant(indices);
    for (int64_t i = values ? trf_shape_count(trf_tensor_shape(indices)) : 0; i-- > 0;)
        if (!(values[i] >= (double)-size && values[i] < (double)size))
            return trf_call_fail(call, "index %" PRId64 " is outside a dimension of %" PRId64, i,
                                 size);
    return trf_nest_index(flat, size, indices);
}

/* Chooses within each line along the axis, by comparing its positions with the indices. */
static trf_tensor *choose_in_lines(trf_call *call, trf_tensor *lines, int axis) {
    trf_shape result = call->shape[1];
    int64_t size = call->shape[0].dims[axis], outer = trf_onnx_span(result, 0, axis);
    lines = trf_reshape(lines, TRF_SHAPE(outer, 1, size, -1));
    trf_tensor *positions = trf_reshape(checked_from_start(call, call->in[1], size),
                                        TRF_SHAPE(outer, result.dims[axis], 1, -1));
    trf_tensor *chosen = trf_equal(positions, trf_call_iota(call, size, 2, 4));
    trf_tensor *sums = trf_sum(trf_mul(chosen, lines), TRF_AXIS(2), false);
    return trf_cast(trf_reshape(sums, result), trf_tensor_kind(lines));
}

/* For GatherElements and ScatterElements: the row-major position that each index names. */
static trf_tensor *elements_named(trf_call *call, int axis) {
    trf_shape data = call->shape[0], indices = call->shape[1];
    trf_tensor *flat = trf_integer(call->graph, 0);
    for (int i = 0; i < data.rank; i++) {
        if (indices.rank != data.rank || (i != axis && indices.dims[i] > data.dims[i]))
            return misfit(call);
        flat = nested(call, flat, data.dims[i],
                      i == axis ? call->in[1] : trf_call_iota(call, indices.dims[i], i, data.rank));
    }
    return flat;
}

static trf_tensor *build_gather_elements(trf_call *call) {
    int axis = trf_call_main_axis(call, 0);
    trf_tensor *named = axis < 0 ? NULL : elements_named(call, axis), *lines = call->in[0];
    if (!named)
        return NULL;
    for (int i = 0; i < call->shape[0].rank; i++)
        lines = i == axis ? lines : trf_slice(lines, i, 0, call->shape[1].dims[i], 1);
    /* A secret index into the whole tensor sends less, but makes each lookup scan every line. */
    bool by_lines = trf_tensor_is_secret(named) &&
                    trf_shape_count(call->shape[0]) / call->shape[0].dims[axis] > FEW_LINES;
    trf_tensor *chosen = by_lines ? choose_in_lines(call, lines, axis)
                                  : trf_gather(trf_reshape(call->in[0], TRF_SHAPE(-1)), named, 0);
    return trf_as_gather_elements(lines, call->in[1], axis, chosen);
}

/* For GatherND and ScatterND: the data's shape with its indexed dimensions joined, and the row of
 * that which each tuple of indices names. */
static trf_tensor *rows_named(trf_call *call, int64_t batch, trf_shape *rows) {
    trf_shape data = call->shape[0], tuples = call->shape[1];
    int64_t depth = tuples.rank ? tuples.dims[--tuples.rank] : 0;
    bool fits = depth > 0 && batch >= 0 && batch <= tuples.rank && batch + depth <= data.rank;
    for (int i = 0; fits && i < batch; i++)
        fits = tuples.dims[i] == data.dims[i];
    if (!fits)
        return misfit(call);
    int end = (int)(batch + depth);
    trf_tensor *flat = trf_integer(call->graph, 0);
    for (int i = 0; i < end; i++) {
        trf_tensor *position;
        if (i < batch)
            position = trf_call_iota(call, data.dims[i], i, tuples.rank);
        else
            position = trf_reshape(trf_slice(call->in[1], -1, i - batch, i - batch + 1, 1), tuples);
        flat = nested(call, flat, data.dims[i], position);
    }
    *rows = TRF_SHAPE(trf_onnx_span(data, 0, end));
    for (int i = end; i < data.rank; i++)
        rows->dims[rows->rank++] = data.dims[i];
    return flat;
}

static trf_tensor *build_gather_nd(trf_call *call) {
    trf_shape rows = {0};
    trf_tensor *named = rows_named(call, trf_call_int(call, "batch_dims", 0), &rows);
    return trf_gather(trf_reshape(call->in[0], rows), named, 0);
}

static bool refuses_scatter(const trf_onnx_node *node) {
    return trf_onnx_choice(node, "reduction", "none") < 0;
}

/* Each row of the result is gathered from the data's rows and the updates. These are joined for
 * each step of the first dimension if they can be, so that the steps are seen to stay apart. */
static trf_tensor *build_scatter(trf_call *call) {
    trf_shape rows = TRF_SHAPE(trf_shape_count(call->shape[0]));
    trf_tensor *named = trf_onnx_is(call->node, "ScatterND")
                            ? rows_named(call, 0, &rows)
                            : elements_named(call, trf_call_main_axis(call, 0));
    const double *targets = trf_tensor_constant(named);
    if (!targets)
        return trf_call_fail(call, "'%.200s' " TRF_ONNX_NOT_PUBLIC, call->node->inputs[1]->name);
    int64_t count = rows.dims[0], updates = trf_shape_count(trf_tensor_shape(named));
    int64_t steps = call->shape[0].rank ? call->shape[0].dims[0] : 1;
    steps = updates % steps ? 1 : steps;
    int64_t old = count / steps, fresh = updates / steps, width = trf_onnx_span(rows, 1, rows.rank);
    int64_t *sources = trf_call_scratch(call, count, sizeof *sources);
    for (int64_t i = 0; sources && i < count; i++)
        sources[i] = i / old * (old + fresh) + i % old;
    for (int64_t i = 0; sources && i < updates; i++)
        sources[(int64_t)targets[i]] = i / fresh * (old + fresh) + old + i % fresh;
    trf_tensor *both[2] = {trf_reshape(call->in[0], TRF_SHAPE(steps, old, width))};
    both[1] = trf_reshape(call->in[2], TRF_SHAPE(steps, fresh, width));
    trf_tensor *table = trf_reshape(trf_concat(both, 2, 1), TRF_SHAPE(-1, width));
    return trf_reshape(trf_onnx_take(table, 0, sources, count), call->shape[0]);
}

static trf_tensor *build_one_hot(trf_call *call) {
    int rank = call->shape[0].rank + 1, undo[TRF_MAX_RANK];
    int axis = trf_call_axis(call, trf_call_int(call, "axis", -1), rank);
    int64_t depth = trf_onnx_whole(trf_call_number(call, 1, 1));
    if (axis < 0 || rank > TRF_MAX_RANK || trf_shape_count(call->shape[2]) != 2)
        return trf_call_fail(call, "it needs two values, and indices of rank 7 at most");
    trf_tensor *ids = trf_cast(call->in[0], TRF_INTEGER),
               *values = trf_reshape(call->in[2], TRF_SHAPE(2));
    /* ONNX turns no element on for an id outside the depth. A client could read a bias so. */
    ids = (call->in[0]->from_client ? checked_from_start : from_start)(call, ids, depth);
    for (int i = 0; i < rank; i++)
        undo[i] = i == axis ? rank - 1 : i - (i > axis);
    trf_tensor *off = trf_slice(values, 0, 0, 1, 1), *on = trf_slice(values, 0, 1, 2, 1);
    return trf_where(trf_transpose(trf_one_hot(ids, depth), undo), on, off);
}

static trf_tensor *build_triangle(trf_call *call) {
    trf_shape shape = call->shape[0];
    if (!trf_call_rank(call, 2, TRF_MAX_RANK))
        return NULL;
    trf_tensor *columns = trf_call_iota(call, shape.dims[shape.rank - 1], 1, 2);
    trf_tensor *diagonal = trf_sub(columns, trf_call_iota(call, shape.dims[shape.rank - 2], 0, 2));
    trf_tensor *edge = trf_integer(call->graph, trf_onnx_whole(trf_call_number(call, 1, 0)));
    trf_tensor *keep =
        (trf_call_int(call, "upper", 1) ? trf_greater_equal : trf_less_equal)(diagonal, edge);
    return trf_where(keep, call->in[0],
                     trf_cast(trf_integer(call->graph, 0), trf_tensor_kind(call->in[0])));
}

#define GATHERS .moved_inputs = TRF_IN(0), .position_inputs = TRF_IN(1)
#define SCATTER                                                                                    \
    build_scatter, .inputs = 3, .public_inputs = TRF_IN(1), .moved_inputs = TRF_IN(0) | TRF_IN(2), \
                   .refuses = refuses_scatter, .refusal = "it has a `reduction`"

const trf_onnx_operator trf_onnx_indexing[] = {
    {"Gather", build_gather, .inputs = 2, .attributes = "axis", GATHERS},
    {"GatherElements", build_gather_elements, .inputs = 2, .attributes = "axis", GATHERS},
    {"GatherND", build_gather_nd, .inputs = 2, .attributes = "batch_dims", GATHERS},
    {"OneHot", build_one_hot, .inputs = 3, .attributes = "axis", .public_inputs = TRF_IN(1)},
    {"ScatterElements", SCATTER, .attributes = "axis reduction"},
    {"ScatterND", SCATTER, .attributes = "reduction"},
    {"Trilu", build_triangle, .inputs = 1, .attributes = "upper", .public_inputs = TRF_IN(1),
     .mask_inputs = TRF_IN(0)},
    {0}};
