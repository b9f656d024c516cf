/* Operators that quantize and dequantize, and those that do both around another operator. */
#include <string.h>

#include "onnx/call.h"

/* A quantized operand is three inputs in a row. */
enum { SCALE = 1, ZERO, TRIPLE };

enum { MOST_BETWEEN = 16 };

/* What they give lies between the least and the largest of their input and 0. */
#define WITHIN_RANGE                                                                               \
    "AveragePool Flatten Gather GlobalAveragePool GlobalMaxPool Identity MaxPool Relu Reshape "    \
    "Slice Split Squeeze Transpose Unsqueeze"

/* ---- QuantizeLinear and DequantizeLinear ---- */

/* One number for each block along an axis of `shape`, as one for each element. */
static trf_tensor *unblocked(trf_tensor *x, trf_shape shape, int axis, int64_t block) {
    trf_shape own = trf_tensor_shape(x);
    if (!x || own.rank != shape.rank)
        return x;
    int64_t outer = trf_onnx_span(own, 0, axis), inner = trf_onnx_span(own, axis + 1, own.rank);
    block = block < shape.dims[axis] ? block : shape.dims[axis];
    x = trf_reshape(x, TRF_SHAPE(outer, own.dims[axis], 1, inner));
    x = trf_broadcast_to(x, TRF_SHAPE(outer, own.dims[axis], block, inner));
    own.dims[axis] = -1;
    return trf_slice(trf_reshape(x, own), axis, 0, shape.dims[axis], 1);
}

static trf_grid grid_of_node(const trf_call *call) {
    trf_shape shape = call->shape[0];
    int axis = trf_shape_count(call->shape[SCALE]) == 1 ? 0 : trf_call_main_axis(call, 1);
    int64_t block = trf_call_int(call, "block_size", 0);
    if (axis < 0 || block <= 0 || trf_shape_count(call->shape[SCALE]) == 1)
        return trf_quantized_grid(call, SCALE, axis, shape.rank);
    return (trf_grid){unblocked(call->in[SCALE], shape, axis, block),
                      unblocked(call->in[ZERO], shape, axis, block)};
}

static trf_tensor *build_dequantize(trf_call *call) {
    return trf_dequantize(call, 0, grid_of_node(call));
}

/* Whether the input was dequantized from this very grid, as it is around a Reshape or a MaxPool. */
static bool is_saturated(const trf_call *call) {
    const trf_onnx_node *node = call->node, *source = node->inputs[0]->producer;
    for (int i = 0; i < MOST_BETWEEN && trf_onnx_is(source, WITHIN_RANGE); i++)
        source = source->inputs[0]->producer;
    return trf_onnx_is(source, "DequantizeLinear") && trf_shape_count(call->shape[SCALE]) == 1 &&
           source->inputs[SCALE] == node->inputs[SCALE] && trf_onnx_has_input(source, ZERO) &&
           trf_onnx_has_input(node, ZERO) && source->inputs[ZERO] == node->inputs[ZERO];
}

static trf_tensor *build_quantize(trf_call *call) {
    int64_t code = trf_call_int(call, "output_dtype", 0);
    const trf_element *type = call->in[ZERO] ? trf_call_operand(call, ZERO)->type
                                             : trf_element_find(code ? code : TRF_ONNX_UINT8);
    return trf_quantize(call, call->in[0], grid_of_node(call), type, is_saturated(call));
}

/* The grid spans x and 0, so nothing saturates. If all of x is 0, the scale is 1. */
static trf_tensor *build_dynamic(trf_call *call) {
    trf_tensor *x = call->in[0];
    trf_tensor *below = trf_relu(trf_max(trf_neg(x), TRF_ALL_AXES, false));
    trf_tensor *span = trf_add(below, trf_relu(trf_max(x, TRF_ALL_AXES, false)));
    trf_grid grid = {.scale = trf_add(trf_scale(span, 1.0 / UINT8_MAX), trf_not(span))};
    grid.zero = trf_floor(trf_onnx_round(trf_div(below, grid.scale)));
    trf_call_yield(call, SCALE, grid.scale);
    trf_call_yield(call, ZERO, grid.zero);
    return trf_quantize(call, x, grid, trf_element_find(TRF_ONNX_UINT8), true);
}

/* ---- An operator on dequantized inputs, whose result is quantized ---- */

static trf_tensor *reals(const trf_call *call, size_t input, int axis) {
    int rank = call->shape[input].rank;
    return trf_dequantize(call, input, trf_quantized_grid(call, input + SCALE, axis, rank));
}

/* y on the grid whose scale is that input. */
static trf_tensor *result(trf_call *call, trf_tensor *y, size_t scale) {
    int rank = trf_tensor_shape(y).rank;
    return trf_quantize(call, y, trf_quantized_grid(call, scale, rank - 2, rank),
                        trf_call_operand(call, scale + 1)->type, false);
}

/* A bias counts steps of the product of the two operands' scales. */
static trf_tensor *bias(const trf_call *call, size_t input) {
    if (!trf_onnx_has_input(call->node, input))
        return NULL;
    trf_tensor *scale = trf_mul(call->in[SCALE], call->in[TRIPLE + SCALE]);
    return trf_dequantize(call, input, (trf_grid){.scale = trf_quantized_along(scale, 0, 1)});
}

static trf_tensor *build_conv(trf_call *call) {
    enum { RESULT = 2 * TRIPLE, BIAS = RESULT + 2 };
    trf_call conv;
    if (!trf_quantized_open(&conv, call, "Conv", (size_t[]){0, TRIPLE, BIAS}, 3))
        return NULL;
    conv.in[0] = reals(call, 0, 1);
    conv.in[1] = reals(call, TRIPLE, 0);
    conv.in[2] = bias(call, BIAS);
    return trf_call_failed(call) ? NULL : result(call, trf_call_run(&conv), RESULT);
}

/* Without a grid for its result, it gives reals. */
static trf_tensor *build_gemm(trf_call *call) {
    enum { BIAS = 2 * TRIPLE, RESULT };
    trf_call gemm;
    if (!trf_quantized_open(&gemm, call, "Gemm", (size_t[]){0, TRIPLE, BIAS}, 3))
        return NULL;
    gemm.in[0] = reals(call, 0, trf_call_int(call, "transA", 0) != 0);
    gemm.in[1] = reals(call, TRIPLE, !trf_call_int(call, "transB", 0));
    gemm.in[2] = trf_scale(bias(call, BIAS), trf_onnx_float(call->node, "alpha", 1));
    trf_tensor *y = trf_call_failed(call) ? NULL : trf_call_run(&gemm);
    if (!trf_onnx_has_input(call->node, RESULT))
        return y;
    return trf_onnx_has_input(call->node, RESULT + 1)
               ? result(call, y, RESULT)
               : trf_call_fail(call, "its result has a scale but no zero point");
}

/* QLinearX is X on the triples among inputs [first, end), after any `plain` inputs before them. */
static trf_tensor *run_linear(const trf_call *call, size_t plain, size_t first, size_t end) {
    size_t count = plain + (end - first) / TRIPLE;
    size_t *inputs = trf_call_scratch(call, (int64_t)count, sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = i < plain ? i : first + (i - plain) * TRIPLE;
    const char *name = call->node->op->name + strlen("QLinear");
    trf_call inner;
    if (!inputs || !trf_quantized_open(&inner, call, name, inputs, count))
        return NULL;
    /* Only a matrix product has vectors of scales: for its rows, and then for its columns. */
    for (size_t i = plain; i < count; i++)
        inner.in[i] = reals(call, inputs[i], inner.shape[i].rank - (i ? 1 : 2));
    inner.opset = trf_call_int(call, "opset", call->opset);
    return trf_call_failed(call) ? NULL : trf_call_run(&inner);
}

static trf_tensor *build_linear(trf_call *call) {
    size_t plain = trf_onnx_is(call->node, "QLinearWhere"), end = call->node->op->inputs - 2U;
    return result(call, run_linear(call, plain, plain, end), end);
}

/* The result's grid comes first. */
static trf_tensor *build_concat(trf_call *call) {
    size_t end = call->node->input_count;
    for (size_t i = 2; i < end; i++)
        if (!call->in[i] || (end - 2) % TRIPLE)
            return trf_call_fail(call, "each of its parts needs a scale and a zero point");
    return result(call, run_linear(call, 0, 2, end), 0);
}

static bool refuses_layout(const trf_onnx_node *node) {
    return trf_onnx_int(node, "channels_last", 0);
}

#define QUANTIZED .quantized_inputs = TRF_IN_ALL
#define ALL_BUT_FIRST .quantized_inputs = (trf_input_set)~TRF_IN(0)
#define UNARY build_linear, .microsoft = true, .inputs = 5, QUANTIZED
#define BINARY build_linear, .inputs = 8, QUANTIZED
#define POOL UNARY, .refuses = refuses_layout, .refusal = "it has `channels_last`"

const trf_onnx_operator trf_onnx_quantizers[] = {
    {"DequantizeLinear", build_dequantize, .inputs = 2, QUANTIZED,
     .attributes = "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", build_dynamic, .inputs = 1},
    {"QGemm", build_gemm, .microsoft = true, .inputs = 6, QUANTIZED,
     .attributes = "alpha transA transB"},
    {"QLinearAdd", BINARY, .microsoft = true},
    {"QLinearAveragePool", POOL,
     .attributes = "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"QLinearConcat", build_concat, .microsoft = true, .inputs = 5, QUANTIZED,
     .attributes = "axis"},
    {"QLinearConv", build_conv, .inputs = 8, QUANTIZED,
     .attributes = "auto_pad dilations group kernel_shape pads strides"},
    {"QLinearGlobalAveragePool", POOL, .attributes = "channels_last"},
    {"QLinearLeakyRelu", UNARY, .attributes = "alpha"},
    {"QLinearMatMul", BINARY},
    {"QLinearMul", BINARY, .microsoft = true},
    {"QLinearSigmoid", UNARY},
    {"QLinearSoftmax", UNARY, .attributes = "axis opset"},
    {"QLinearWhere", build_linear, .microsoft = true, .inputs = 9, ALL_BUT_FIRST},
    {"QuantizeLinear", build_quantize, .inputs = 2, ALL_BUT_FIRST,
     .attributes = "axis block_size output_dtype precision saturate"},
    {0}};
