/* MatMulInteger and ConvInteger, and the Cast and Mul with which a quantizer follows them. */
#include "onnx/call.h"
#include "onnx/fuse.h"

/* The zero points follow the two operands. */
enum { ZERO = 2 };

/* Brings integers of 8 bits near 1, where fixed point is at its best. */
#define BYTE_SCALE 0x1p-8

static bool is_convolution(const trf_call *call) {
    return trf_onnx_is(call->node, "ConvInteger");
}

/* A vector of zero points has one for each row of the left matrix, each column of the right one,
 * or each filter. */
static trf_tensor *zero_point(const trf_call *call, size_t side) {
    int rank = call->shape[side].rank;
    int axis = is_convolution(call) ? 0 : rank - 2 + (int)side;
    return trf_quantized_along(call->in[ZERO + side], axis, rank);
}

static trf_tensor *multiply(const trf_call *call, trf_tensor *a, trf_tensor *b) {
    trf_call plain;
    if (!a || !b ||
        !trf_quantized_open(&plain, call, is_convolution(call) ? "Conv" : "MatMul",
                            (size_t[]){0, 1}, 2))
        return NULL;
    plain.in[0] = a;
    plain.in[1] = b;
    return trf_call_run(&plain);
}

static trf_tensor *build_product(trf_call *call) {
    trf_tensor *steps[2];
    for (size_t side = 0; side < 2; side++) {
        trf_tensor *zero = zero_point(call, side);
        steps[side] = zero ? trf_sub(call->in[side], zero) : call->in[side];
    }
    return multiply(call, steps[0], steps[1]);
}

/* ---- Cast(product) * factor, where the factor is the product of the operands' scales ---- */

/* The scale that DynamicQuantizeLinear made beside an operand's zero point, or NULL. */
static const trf_onnx_value *dynamic_scale(const trf_onnx_node *product, size_t side) {
    const trf_onnx_node *quantizer =
        trf_onnx_has_input(product, ZERO + side) ? product->inputs[ZERO + side]->producer : NULL;
    bool dynamic =
        quantizer && trf_onnx_is(quantizer, "DynamicQuantizeLinear") && quantizer->output_count > 1;
    return dynamic ? quantizer->outputs[1] : NULL;
}

/* The factor without `scale`, if it is written as a multiple of that. Else NULL. */
static trf_tensor *cofactor(const trf_call *call, const trf_onnx_value *factor,
                            const trf_onnx_value *scale) {
    factor = trf_onnx_before_casts(call, factor);
    if (factor == scale)
        return trf_number(call->graph, 1);
    for (size_t i = 0; i < 2 && trf_onnx_is(factor->producer, "Mul"); i++)
        if (trf_onnx_before_casts(call, factor->producer->inputs[i]) == scale)
            return call->operands[factor->producer->inputs[!i]->index].tensor;
    return NULL;
}

/* A factor of the product's result as the scale of one operand. NULL if it is not one number for
 * each of that operand's rows, columns or filters. */
static trf_tensor *scale_of(const trf_call *product, size_t side, trf_tensor *factor) {
    trf_shape shape = trf_tensor_shape(factor);
    int64_t count = trf_shape_count(shape);
    int rank = product->shape[side].rank;
    if (count == 1)
        return trf_quantized_along(factor, 0, 0);
    bool convolution = is_convolution(product);
    if (convolution ? side == 0 : product->shape[0].rank < 2 || product->shape[1].rank < 2)
        return NULL;
    int from_end = convolution ? rank - 1 : 2 - (int)side;
    if (shape.rank < from_end || shape.dims[shape.rank - from_end] != count)
        return NULL;
    return trf_onnx_along(factor, convolution ? 0 : rank - from_end, rank);
}

/* The activation keeps the scale that it was quantized with, and the rest of the factor goes to the
 * other operand, whose owner applies it. */
static trf_tensor *scaled_product(const trf_call *product, const trf_onnx_value *factor) {
    const trf_onnx_node *node = product->node;
    size_t side =
        !dynamic_scale(node, 0) && (dynamic_scale(node, 1) || !node->inputs[0]->from_input);
    const trf_onnx_value *dynamic = dynamic_scale(node, side);
    trf_tensor *scales[2], *rest;
    if (dynamic) {
        scales[side] = product->operands[dynamic->index].tensor;
        rest = cofactor(product, factor, dynamic);
    } else {
        trf_tensor *own = trf_call_operand(product, side)->quantized.grid.scale;
        scales[side] =
            own && !trf_tensor_shape(own).rank ? own : trf_number(product->graph, BYTE_SCALE);
        rest = trf_div(product->operands[factor->index].tensor, scales[side]);
    }
    scales[!side] = rest ? scale_of(product, !side, rest) : NULL;
    if (!scales[!side])
        return NULL;
    trf_tensor *a = trf_dequantize(product, 0, (trf_grid){scales[0], zero_point(product, 0)});
    trf_tensor *b = trf_dequantize(product, 1, (trf_grid){scales[1], zero_point(product, 1)});
    return multiply(product, a, b);
}

trf_tensor *trf_quantized_fuse(const trf_call *call) {
    for (size_t i = 0; i < 2; i++) {
        if (!(call->node->inputs[i]->sums & TRF_SUMS_REAL))
            continue;
        const trf_onnx_value *sums = trf_onnx_before_casts(call, call->node->inputs[i]);
        trf_call product;
        trf_tensor *y = NULL;
        if (trf_onnx_is(sums->producer, "ConvInteger MatMulInteger") &&
            trf_call_open(&product, call, sums->producer))
            y = scaled_product(&product, call->node->inputs[!i]);
        /* As written, the factor would be rounded to a few steps of the ring, or to none. */
        return y ? y : trf_call_fail(call, TRF_ONNX_NOT_SCALES);
    }
    return NULL;
}

const trf_onnx_operator trf_onnx_integer_products[] = {
    {"ConvInteger", build_product, .inputs = 2, .quantized_inputs = TRF_IN_ALL,
     .attributes = "auto_pad dilations group kernel_shape pads strides"},
    {"MatMulInteger", build_product, .inputs = 2, .quantized_inputs = TRF_IN_ALL},
    {0}};
