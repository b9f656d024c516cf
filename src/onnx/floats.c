#include "onnx/floats.h"

#include <math.h>

const trf_element *trf_floats_type(const trf_call *call) {
    const trf_onnx_node *node = call->node;
    if (trf_onnx_is(node, "Cast"))
        return trf_element_find(trf_onnx_int(node, "to", 0));
    size_t first = trf_onnx_is(node, "CastLike") ? 1 : trf_onnx_is(node, "OneHot") ? 2 : 0;
    for (size_t i = first; i < node->input_count; i++) {
        const trf_element *type = node->inputs[i] ? trf_call_operand(call, i)->type : NULL;
        if (type && type->kind == TRF_REAL)
            return type;
    }
    return trf_element_find(TRF_ONNX_FLOAT);
}

/* x as a float type holds it, if it is a real constant; else x itself. */
static trf_tensor *in_type(const trf_call *call, trf_tensor *x, const trf_element *type) {
    const double *values = trf_tensor_kind(x) == TRF_REAL ? trf_tensor_constant(x) : NULL;
    size_t count = (size_t)trf_shape_count(trf_tensor_shape(x));
    bool exact = true;
    for (size_t i = 0; values && exact && i < count; i++)
        exact = isnan(values[i]) || trf_element_round(type, values[i]) == values[i];
    if (exact)
        return x;
    double *rounded = trf_arena_alloc(call->arena, count, sizeof *rounded);
    if (!rounded)
        return NULL;
    for (size_t i = 0; i < count; i++)
        rounded[i] = trf_element_round(type, values[i]);
    return trf_constant(call->graph, trf_tensor_shape(x), TRF_F64, rounded);
}

/* The type of integers is known where a zero point's is needed: after a cast or a move. */
static const trf_element *integer_type(const trf_call *call, size_t output) {
    if (trf_onnx_is(call->node, "Cast"))
        return trf_floats_type(call);
    if (trf_onnx_is(call->node, "DynamicQuantizeLinear"))
        return trf_element_find(TRF_ONNX_UINT8);
    bool moved = call->node->op->moved_inputs & TRF_IN(0) && !trf_onnx_is(call->node, "CastLike");
    const trf_element *type = moved && !output ? trf_call_operand(call, 0)->type : NULL;
    return type && type->kind != TRF_REAL ? type : NULL;
}

void trf_floats_follow(trf_call *call) {
    if (call->node->bodies) /* its results keep the types that its body gave them */
        return;
    const trf_element *type = trf_floats_type(call);
    for (size_t i = 0; i < call->node->output_count; i++) {
        trf_onnx_operand *result = &call->out[i];
        result->type = result->kind == TRF_REAL ? type : integer_type(call, i);
        result->tensor = in_type(call, result->tensor, type);
    }
}
