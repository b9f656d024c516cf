/* Activations, softmax and dropout. */
#include "onnx/logarithm.h"
#include "trefoil/nn.h"

static double alpha(const trf_call *call, double otherwise) {
    return trf_onnx_float(call->node, "alpha", otherwise);
}

static trf_tensor *sloped(trf_tensor *x, trf_tensor *slope) {
    trf_tensor *positive = trf_relu(x);
    return trf_add(positive, trf_mul(trf_sub(x, positive), slope));
}

static trf_tensor *build_leaky_relu(trf_call *call) {
    return sloped(call->in[0], trf_number(call->graph, alpha(call, 0.01)));
}

static trf_tensor *build_prelu(trf_call *call) {
    /* Before opset 7 the slopes are one a channel, and do not broadcast from the end. */
    bool by_channel = call->opset < 7 && call->shape[0].rank > 1;
    trf_tensor *slope = call->in[1];
    return sloped(call->in[0], by_channel ? trf_onnx_along(slope, 1, call->shape[0].rank) : slope);
}

/* x where it is positive, else height * (exp(x * rate) - 1). */
static trf_tensor *exponential(trf_tensor *x, double height, double rate) {
    trf_tensor *positive = trf_relu(x), *curve = trf_exp(trf_scale(trf_sub(x, positive), rate));
    return trf_add(positive, trf_scale(trf_offset(curve, -1), height));
}

static trf_tensor *build_elu(trf_call *call) {
    return exponential(call->in[0], alpha(call, 1), 1);
}

static trf_tensor *build_celu(trf_call *call) {
    return exponential(call->in[0], alpha(call, 1), 1 / alpha(call, 1));
}

static trf_tensor *build_selu(trf_call *call) {
    return trf_scale(exponential(call->in[0], alpha(call, 1.6732632423543772), 1),
                     trf_onnx_float(call->node, "gamma", 1.0507009873554805));
}

static bool refuses_gelu(const trf_onnx_node *node) {
    return trf_onnx_choice(node, "approximate", "none tanh") < 0;
}

static trf_tensor *build_gelu(trf_call *call) {
    bool with_tanh = trf_onnx_choice(call->node, "approximate", "none tanh");
    return (with_tanh ? trf_gelu_tanh : trf_gelu)(call->in[0]);
}

static trf_tensor *hard_sigmoid(trf_tensor *x, double slope, double middle) {
    trf_tensor *line = trf_offset(trf_scale(x, slope), middle);
    return trf_sub(trf_relu(line), trf_relu(trf_offset(line, -1)));
}

static trf_tensor *build_hard_sigmoid(trf_call *call) {
    return hard_sigmoid(call->in[0], alpha(call, 0.2), trf_onnx_float(call->node, "beta", 0.5));
}

static trf_tensor *hard_swish(trf_tensor *x) {
    return trf_mul(x, hard_sigmoid(x, 1.0 / 6, 0.5));
}

static trf_tensor *build_swish(trf_call *call) {
    trf_tensor *x = call->in[0];
    double slope = alpha(call, 1);
    return slope == 1 ? trf_silu(x) : trf_mul(x, trf_sigmoid(trf_scale(x, slope)));
}

static trf_tensor *mish(trf_tensor *x) {
    return trf_mul(x, trf_tanh(trf_softplus(x)));
}

static trf_tensor *softsign(trf_tensor *x) {
    return trf_div(x, trf_offset(trf_abs(x), 1));
}

/* x - bias where x exceeds the threshold, else 0. */
static trf_tensor *above(const trf_call *call, trf_tensor *x, double threshold, double bias) {
    return trf_where(trf_greater(x, trf_number(call->graph, threshold)), trf_offset(x, -bias),
                     trf_number(call->graph, 0));
}

static trf_tensor *build_thresholded_relu(trf_call *call) {
    return above(call, call->in[0], alpha(call, 1), 0);
}

static trf_tensor *build_shrink(trf_call *call) {
    double threshold = trf_onnx_float(call->node, "lambd", 0.5);
    double bias = trf_onnx_float(call->node, "bias", 0);
    trf_tensor *high = above(call, call->in[0], threshold, bias);
    return trf_sub(high, above(call, trf_neg(call->in[0]), threshold, bias));
}

static trf_tensor *hardmax(trf_call *call, trf_tensor *x, int axis) {
    trf_shape shape = trf_tensor_shape(x);
    trf_tensor *first = trf_argmax(x, axis, true);
    return trf_cast(trf_equal(first, trf_call_iota(call, shape.dims[axis], axis, shape.rank)),
                    TRF_REAL);
}

static trf_tensor *as_rows(trf_tensor *x, trf_shape shape, trf_shape rows) {
    return trf_shape_equal(shape, rows) ? x : trf_reshape(trf_broadcast_to(x, shape), rows);
}

/* Softmax, LogSoftmax and Hardmax work on rows along an axis of this shape. Before opset 13 a row
 * is all dimensions from the axis on. */
static int find_rows(const trf_call *call, trf_shape *rows) {
    int axis = trf_call_main_axis(call, call->opset < 13 ? 1 : -1);
    *rows = call->shape[0];
    if (axis >= 0 && call->opset < 13) {
        rows->dims[axis] = trf_onnx_span(*rows, axis, rows->rank);
        rows->rank = axis + 1;
    }
    return axis;
}

/* The mask that a Softmax heeds, if any. */
static trf_mask mask_of_rows(const trf_call *call, trf_shape rows) {
    trf_mask mask = trf_call_operand(call, 0)->mask;
    mask =
        trf_mask_with_weights(mask.keep && mask.fill < 0 ? mask : (trf_mask){.base = call->in[0]});
    if (!mask.keep)
        return (trf_mask){0};
    mask.keep = as_rows(mask.keep, call->shape[0], rows);
    mask.base = as_rows(mask.base, call->shape[0], rows);
    return mask;
}

static trf_tensor *build_softmax(trf_call *call) {
    trf_shape shape = call->shape[0], rows;
    int axis = find_rows(call, &rows);
    if (axis < 0)
        return NULL;
    trf_tensor *x = as_rows(call->in[0], shape, rows);
    if (trf_onnx_is(call->node, "LogSoftmax"))
        return trf_reshape(trf_log_softmax(x, axis), shape);
    if (trf_onnx_is(call->node, "Hardmax"))
        return trf_reshape(hardmax(call, x, axis), shape);
    trf_mask mask = mask_of_rows(call, rows);
    if (!mask.keep)
        return trf_reshape(trf_softmax(x, axis), shape);
    trf_onnx_operand *result = &call->out[0];
    *result = trf_mask_softmax(mask, rows, axis);
    result->nan_rows = as_rows(result->nan_rows, rows, shape);
    return trf_reshape(result->tensor, shape);
}

trf_tensor *trf_onnx_log_of_softmax(trf_call *call) {
    trf_shape shape = call->shape[0], rows;
    int axis = find_rows(call, &rows);
    trf_mask mask = mask_of_rows(call, rows);
    trf_tensor *x =
        mask.keep ? trf_mask_scores(mask, rows, axis) : as_rows(call->in[0], shape, rows);
    return trf_reshape(trf_log_softmax(x, axis), shape);
}

static bool refuses_dropout(const trf_onnx_node *node) {
    return trf_onnx_attribute(node, "seed") && trf_onnx_has_input(node, 2);
}

static trf_tensor *build_dropout(trf_call *call) {
    if (!call->options->training) {
        trf_call_yield(call, 1, trf_call_bits(call, true, call->shape[0]));
        return call->in[0];
    }
    if (trf_onnx_needs_output(call->node, 1))
        return trf_call_refuse(call);
    return trf_dropout(call->in[0],
                       trf_call_number(call, 1, trf_onnx_float(call->node, "ratio", 0.5)));
}

const trf_onnx_operator trf_onnx_activations[] = {
    {"Celu", build_celu, .inputs = 1, .attributes = "alpha"},
    {"Dropout", build_dropout, .inputs = 1, .attributes = "ratio seed is_test",
     .public_inputs = TRF_IN(1), .refuses = refuses_dropout,
     .refusal = "it has both `training_mode` and a `seed`, or its mask is read in training"},
    {"Elu", build_elu, .inputs = 1, .attributes = "alpha"},
    {"Gelu", build_gelu, .inputs = 1, .attributes = "approximate", .refuses = refuses_gelu,
     .refusal = "`approximate` is not none or tanh"},
    {"Hardmax", build_softmax, .inputs = 1, .attributes = "axis"},
    {"HardSigmoid", build_hard_sigmoid, .inputs = 1, .attributes = "alpha beta"},
    {"HardSwish", .unary = hard_swish, .inputs = 1},
    {"LeakyRelu", build_leaky_relu, .inputs = 1, .attributes = "alpha"},
    {"LogSoftmax", build_softmax, .inputs = 1, .attributes = "axis"},
    {"Mish", .unary = mish, .inputs = 1},
    {"PRelu", build_prelu, .inputs = 2},
    {"Relu", .unary = trf_relu, .inputs = 1},
    {"Selu", build_selu, .inputs = 1, .attributes = "alpha gamma"},
    {"Shrink", build_shrink, .inputs = 1, .attributes = "bias lambd"},
    {"Sigmoid", .unary = trf_sigmoid, .inputs = 1},
    {"Softmax", build_softmax, .inputs = 1, .attributes = "axis", .mask_inputs = TRF_IN(0)},
    {"Softplus", .unary = trf_softplus, .inputs = 1},
    {"Softsign", .unary = softsign, .inputs = 1},
    {"Swish", build_swish, .inputs = 1, .attributes = "alpha"},
    {"Tanh", .unary = trf_tanh, .inputs = 1},
    {"ThresholdedRelu", build_thresholded_relu, .inputs = 1, .attributes = "alpha"},
    {0}};
