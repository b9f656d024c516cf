/* Reductions and running sums. */
#include "onnx/call.h"

typedef trf_tensor *reduction(trf_tensor *x, trf_axes axes, bool keep_dims);

static trf_tensor *sum_of_sizes(trf_tensor *x, trf_axes axes, bool keep_dims) {
    return trf_sum(trf_abs(x), axes, keep_dims);
}

static trf_tensor *sum_of_squares(trf_tensor *x, trf_axes axes, bool keep_dims) {
    return trf_sum(trf_mul(x, x), axes, keep_dims);
}

static trf_tensor *length(trf_tensor *x, trf_axes axes, bool keep_dims) {
    return trf_sqrt(sum_of_squares(x, axes, keep_dims));
}

static trf_tensor *log_sum(trf_tensor *x, trf_axes axes, bool keep_dims) {
    return trf_log(trf_sum(x, axes, keep_dims));
}

static trf_tensor *log_sum_exp(trf_tensor *x, trf_axes axes, bool keep_dims) {
    trf_tensor *top = trf_stop_gradient(trf_max(x, axes, true));
    trf_tensor *rest = log_sum(trf_exp(trf_sub(x, top)), axes, keep_dims);
    return trf_add(rest, trf_reshape(top, trf_tensor_shape(rest)));
}

static trf_tensor *product_along(trf_tensor *x, int axis, int64_t first, int64_t size) {
    int64_t half = size / 2;
    trf_tensor *low = trf_slice(x, axis, first, first + (half ? half : 1), 1);
    if (!half)
        return low;
    trf_tensor *pairs = trf_mul(low, trf_slice(x, axis, first + half, first + 2 * half, 1));
    if (size % 2)
        pairs = trf_concat((trf_tensor *[]){pairs, product_along(x, axis, size - 1, 1)}, 2, axis);
    return product_along(pairs, axis, 0, size - half);
}

static trf_tensor *product(trf_tensor *x, trf_axes axes, bool keep_dims) {
    trf_shape shape = trf_tensor_shape(x);
    for (int axis = 0; axis < shape.rank; axis++)
        if (axes & TRF_AXIS(axis))
            x = product_along(x, axis, 0, shape.dims[axis]);
    return trf_sum(x, axes, keep_dims);
}

static trf_tensor *build_reduce(trf_call *call) {
    static reduction *const REDUCTIONS[] = {trf_sum,     trf_mean,    trf_max,        trf_min,
                                            product,     length,      sum_of_squares, log_sum,
                                            log_sum_exp, sum_of_sizes};
    reduction *reduce = REDUCTIONS[trf_onnx_name(
        call->node->op->name, "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2 "
                              "ReduceSumSquare ReduceLogSum ReduceLogSumExp ReduceL1")];
    trf_ints list = trf_call_ints(call, 1, "axes");
    trf_shape shape = call->shape[0];
    if (!list.count && trf_call_int(call, "noop_with_empty_axes", 0))
        return trf_reshape(reduce(trf_reshape(call->in[0], TRF_SHAPE(-1, 1)), TRF_AXIS(1), false),
                           shape);
    trf_axes axes = list.count ? trf_call_axes(call, list, shape.rank) : TRF_ALL_AXES;
    trf_tensor *y = reduce(call->in[0], axes, trf_call_int(call, "keepdims", 1));
    bool whole = trf_tensor_kind(call->in[0]) == TRF_INTEGER;
    return whole && trf_tensor_kind(y) == TRF_REAL ? trf_call_refuse(call) : y;
}

static trf_tensor *reversed(trf_tensor *x, int axis) {
    return trf_slice(x, axis, -1, -TRF_MAX_ELEMENTS - 1, -1);
}

static trf_tensor *build_arg(trf_call *call) {
    int axis = trf_call_main_axis(call, 0);
    if (axis < 0)
        return NULL;
    trf_tensor *x = trf_onnx_is(call->node, "ArgMin") ? trf_neg(call->in[0]) : call->in[0];
    bool keep_dims = trf_call_int(call, "keepdims", 1);
    if (!trf_call_int(call, "select_last_index", 0))
        return trf_argmax(x, axis, keep_dims);
    trf_tensor *from_end = trf_argmax(reversed(x, axis), axis, keep_dims);
    return trf_sub(trf_integer(call->graph, call->shape[0].dims[axis] - 1), from_end);
}

/* Unsorted results may come in any order, so they too are sorted. */
static trf_tensor *build_top_k(trf_call *call) {
    int axis = trf_call_main_axis(call, -1);
    int64_t k = trf_onnx_whole(trf_call_number(call, 1, (double)trf_call_int(call, "k", -1)));
    if (axis < 0 || trf_call_failed(call))
        return NULL;
    if (!k) {
        trf_shape shape = call->shape[0];
        shape.dims[axis] = 0;
        trf_call_empty(call, 1, shape);
        return trf_call_empty(call, 0, shape);
    }
    trf_tensor *indices,
        *values = trf_top_k(call->in[0], k, axis, trf_call_int(call, "largest", 1), &indices);
    trf_call_yield(call, 1, indices);
    return values;
}

static trf_tensor *build_cumulative_sum(trf_call *call) {
    trf_shape shape = call->shape[0];
    int axis = trf_call_axis(call, trf_onnx_whole(trf_call_number(call, 1, 0)), shape.rank);
    if (axis < 0)
        return NULL;
    bool reverse = trf_call_int(call, "reverse", 0);
    trf_tensor *sums = reverse ? reversed(call->in[0], axis) : call->in[0];
    int64_t before[TRF_MAX_RANK] = {0}, after[TRF_MAX_RANK] = {0};
    for (before[axis] = 1; before[axis] < shape.dims[axis]; before[axis] *= 2)
        sums = trf_add(sums, trf_pad(trf_slice(sums, axis, 0, -before[axis], 1), before, after));
    sums = reverse ? reversed(sums, axis) : sums;
    return trf_call_int(call, "exclusive", 0) ? trf_sub(sums, call->in[0]) : sums;
}

#define REDUCE                                                                                     \
    build_reduce, .inputs = 1, .attributes = "axes keepdims noop_with_empty_axes",                 \
                  .public_inputs = TRF_IN(1)
#define REAL_REDUCE REDUCE, .refusal = "the elements are integers"
#define ARG build_arg, .inputs = 1, .attributes = "axis keepdims select_last_index"

const trf_onnx_operator trf_onnx_reductions[] = {
    {"ArgMax", ARG},
    {"ArgMin", ARG},
    {"CumSum", build_cumulative_sum, .inputs = 2, .attributes = "exclusive reverse",
     .public_inputs = TRF_IN(1)},
    {"ReduceL1", REDUCE},
    {"ReduceL2", REAL_REDUCE},
    {"ReduceLogSum", REAL_REDUCE},
    {"ReduceLogSumExp", REAL_REDUCE},
    {"ReduceMax", REDUCE},
    {"ReduceMean", REAL_REDUCE},
    {"ReduceMin", REDUCE},
    {"ReduceProd", REDUCE},
    {"ReduceSum", REDUCE},
    {"ReduceSumSquare", REDUCE},
    {"TopK", build_top_k, .inputs = 1, .attributes = "axis k largest sorted",
     .public_inputs = TRF_IN(1)},
    {0}};
