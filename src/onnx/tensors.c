/* Small compositions of ops that several operators need. */
#include <math.h>

#include "graph/node.h"
#include "onnx/call.h"

trf_tensor *trf_onnx_take(trf_tensor *x, int axis, const int64_t *positions, int64_t count) {
    if (!x || !positions)
        return NULL;
    return trf_gather(x, trf_constant(trf_tensor_graph(x), TRF_SHAPE(count), TRF_I64, positions),
                      axis);
}

bool trf_onnx_uniform(trf_tensor *x, double *number) {
    const double *values = x ? trf_tensor_constant(x) : NULL;
    if (!values)
        return false;
    for (int64_t i = trf_shape_count(trf_tensor_shape(x)) - 1; i > 0; i--)
        if (values[i] != values[0])
            return false;
    *number = values[0];
    return true;
}

bool trf_onnx_is_fixed(const trf_tensor *x) {
    return x && (x->values || (x->owner && !x->per_run));
}

trf_tensor *trf_onnx_along(trf_tensor *vector, int axis, int rank) {
    trf_shape shape = {rank - axis, {-1, 1, 1, 1, 1, 1, 1, 1}};
    return trf_reshape(vector, shape);
}

trf_shape trf_onnx_with_axis(trf_shape shape, int axis, int64_t size) {
    for (int i = shape.rank++; i > axis; i--)
        shape.dims[i] = shape.dims[i - 1];
    shape.dims[axis] = size;
    return shape;
}

trf_tensor *trf_onnx_stack(trf_tensor **parts, size_t count, int axis) {
    trf_shape shape = trf_onnx_with_axis(trf_tensor_shape(parts[0]), axis, 1);
    for (size_t i = 0; i < count; i++)
        parts[i] = trf_reshape(parts[i], shape);
    return trf_concat(parts, count, axis);
}

trf_tensor *trf_onnx_move_last(trf_tensor *x, trf_axes axes, int *undo) {
    int order[TRF_MAX_RANK], count = 0, rank = trf_tensor_shape(x).rank;
    for (int last = 0; last < 2; last++)
        for (int axis = 0; axis < rank; axis++)
            if (((axes & TRF_AXIS(axis)) != 0) == last)
                order[undo[axis] = count++] = axis;
    return trf_transpose(x, order);
}

static trf_tensor *whole_power(trf_tensor *x, int exponent) {
    if (exponent == 1)
        return x;
    trf_tensor *half = whole_power(x, exponent / 2), *even = trf_mul(half, half);
    return exponent % 2 ? trf_mul(even, x) : even;
}

trf_tensor *trf_onnx_power(trf_tensor *x, double exponent) {
    if (!x)
        return NULL;
    if (exponent == 0)
        return trf_broadcast_to(trf_integer(trf_tensor_graph(x), 1), trf_tensor_shape(x));
    if (fabs(exponent) == 0.5)
        return exponent > 0 ? trf_sqrt(x) : trf_rsqrt(x);
    if (exponent == floor(exponent) && fabs(exponent) <= INT32_MAX)
        return whole_power(exponent < 0 ? trf_reciprocal(x) : x, (int)fabs(exponent));
    /* Zero has no logarithm, so it is replaced by one and its power is put back afterwards. */
    trf_tensor *zero = trf_number(trf_tensor_graph(x), 0), *positive = trf_greater(x, zero);
    trf_tensor *base = trf_add(x, trf_not(positive));
    return trf_where(positive, trf_exp(trf_scale(trf_log(base), exponent)), zero);
}

trf_tensor *trf_onnx_unit_rows(trf_tensor *x, int axis, trf_norm norm) {
    trf_tensor *size =
        norm == TRF_NORM_MAX
            ? trf_max(x, TRF_AXIS(axis), true)
            : trf_sum(norm == TRF_NORM_1 ? trf_abs(x) : trf_mul(x, x), TRF_AXIS(axis), true);
    size = trf_add(size, trf_not(size));
    return trf_div(x, norm == TRF_NORM_2 ? trf_sqrt(size) : size);
}

int64_t trf_onnx_span(trf_shape shape, int first, int end) {
    int64_t product = 1;
    for (int i = first; i < end; i++)
        product *= shape.dims[i];
    return product;
}

trf_tensor *trf_onnx_plus(trf_tensor *x, trf_tensor *b) {
    return b ? trf_add(x, b) : x;
}

trf_tensor *trf_onnx_times(trf_tensor *x, trf_tensor *b) {
    return b ? trf_mul(x, b) : x;
}
