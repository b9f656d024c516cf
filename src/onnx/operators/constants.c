/* Shapes, and the constants that are computed from them. */
#include <math.h>

#include "onnx/floats.h"

static bool refuses_constant(const trf_onnx_node *node) {
    return node->proto->n_attribute != 1 ||
           trf_onnx_name(node->proto->attribute[0]->name, node->op->attributes) < 0;
}

static int64_t clipped(int64_t position, int rank) {
    position += position < 0 ? rank : 0;
    return position < 0 ? 0 : position > rank ? rank : position;
}

static trf_tensor *build_shape(trf_call *call) {
    int rank = call->shape[0].rank;
    int64_t start = clipped(trf_call_int(call, "start", 0), rank);
    int64_t end = clipped(trf_call_int(call, "end", rank), rank);
    if (end <= start)
        return trf_call_expand(call, trf_integer(call->graph, 0), TRF_SHAPE(0));
    return trf_constant(call->graph, TRF_SHAPE(end - start), TRF_I64, call->shape[0].dims + start);
}

static trf_tensor *build_size(trf_call *call) {
    return trf_integer(call->graph, trf_onnx_span(call->shape[0], 0, call->shape[0].rank));
}

static trf_tensor *build_constant_of_shape(trf_call *call) {
    trf_shape shape = trf_call_shape(call, trf_call_ints(call, 0, NULL));
    trf_tensor *fill = call->in[1] ? call->in[1] : trf_number(call->graph, 0);
    return trf_call_expand(call, trf_reshape(fill, TRF_SCALAR), shape);
}

/* Reals are rounded as onnxruntime rounds them: the span, and each sum of the last element and the
 * step. Types narrower than float32 are computed in that. */
static trf_tensor *build_range(trf_call *call) {
    bool real = trf_tensor_kind(call->in[0]) == TRF_REAL;
    bool single = real && trf_floats_type(call)->code != TRF_ONNX_DOUBLE;
    const trf_element *type = trf_element_find(single ? TRF_ONNX_FLOAT : TRF_ONNX_DOUBLE);
    double next = trf_call_number(call, 0, 0), step = trf_call_number(call, 2, 1);
    double steps = ceil(trf_element_round(type, trf_call_number(call, 1, 0) - next) / step);
    if (!isfinite(steps))
        return trf_call_fail(call, "it has no end");
    if (steps <= 0)
        return trf_call_empty(call, 0, TRF_SHAPE(0));
    int64_t count = trf_onnx_whole(steps);
    if (!real)
        return trf_add(trf_mul(trf_call_iota(call, count, 0, 1), call->in[2]), call->in[0]);
    double *values = trf_call_scratch(call, count, sizeof *values);
    for (int64_t i = 0; values && i < count; i++) {
        values[i] = next;
        next = trf_element_round(type, next + step);
    }
    return values ? trf_constant(call->graph, TRF_SHAPE(count), TRF_F64, values) : NULL;
}

const trf_onnx_operator trf_onnx_constants[] = {
    /* Reading turns these into stored tensors, so they have no builder. */
    {"Constant", .attributes = "value value_float value_floats value_int value_ints",
     .refuses = refuses_constant, .refusal = "it is sparse or holds strings"},
    {"ConstantOfShape", build_constant_of_shape, .inputs = 1, .attributes = "value",
     .tensors = "value", .public_inputs = TRF_IN(0)},
    {"Range", build_range, .inputs = 3, .attributes = "stash_type",
     .public_inputs = TRF_IN(0) | TRF_IN(1) | TRF_IN(2)},
    {"Shape", build_shape, .inputs = 1, .attributes = "start end", .shape_inputs = TRF_IN(0)},
    {"Size", build_size, .inputs = 1, .shape_inputs = TRF_IN(0)},
    {0}};
