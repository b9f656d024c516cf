/* Normalizations. */
#include <string.h>

#include "onnx/call.h"
#include "trefoil/nn.h"

enum { SCALE = 1, BIAS, MEAN, VARIANCE };

static double epsilon(const trf_call *call) {
    return trf_onnx_float(call->node, "epsilon", 1e-5);
}

/* Runs the Conv or Gemm before a batch norm again with the norm in its weights and bias, which
 * their owner then computes in floating point. NULL if there is no such layer or no such owner.
 *
 * Formats name tensors by their order, so this form is built even for shared weights. Otherwise
 * the unfolded norm's tensors would get the formats that were calibrated for these. */
static trf_tensor *fold(trf_call *call) {
    const trf_onnx_value *x = call->node->inputs[0];
    const trf_onnx_node *layer = x->producer;
    trf_call again;
    if (!trf_onnx_is(layer, "Conv ConvTranspose Gemm") || x->uses > 1 ||
        !trf_call_open(&again, call, layer))
        return NULL;
    bool gemm = trf_onnx_is(layer, "Gemm"), transposed = trf_onnx_is(layer, "ConvTranspose");
    trf_tensor **in = call->in;
    trf_tensor *factor = trf_mul(in[SCALE], trf_rsqrt(trf_offset(in[VARIANCE], epsilon(call))));
    if ((transposed && trf_onnx_int(layer, "group", 1) != 1) || (gemm && call->shape[0].rank != 2))
        return NULL;
    bool fixed = trf_onnx_is_fixed(factor) && trf_onnx_is_fixed(again.in[1]);
    int axis = transposed || (gemm && !trf_onnx_int(layer, "transB", 0));
    again.in[1] = trf_mul(again.in[1], trf_onnx_along(factor, axis, again.shape[1].rank));
    again.in[2] = again.in[2] ? trf_mul(again.in[2], factor) : NULL;
    trf_tensor *shift = trf_sub(in[BIAS], trf_mul(in[MEAN], factor));
    trf_tensor *y = trf_add(trf_call_run(&again), trf_onnx_along(shift, 1, call->shape[0].rank));
    return fixed ? y : NULL;
}

static bool is_parameter(const trf_tensor *x) {
    return !strcmp(trf_tensor_op(x), "parameter");
}

static void update(trf_call *call, size_t input, trf_tensor *seen) {
    trf_tensor *running = call->in[input];
    double rate = 1 - trf_onnx_float(call->node, "momentum", 0.9);
    if (is_parameter(running))
        trf_assign(running, trf_add(running, trf_scale(trf_sub(seen, running), rate)));
}

/* The running variance is the unbiased one, as in PyTorch, where these models come from. */
static trf_tensor *normalize_batch(trf_call *call) {
    double samples = (double)trf_shape_count(call->shape[0]) / (double)call->shape[0].dims[1];
    if (samples < 2)
        return trf_call_fail(call, "training needs more than one value a channel");
    trf_tensor *mean, *variance;
    trf_tensor *y = trf_batch_norm_training_given(call->in[0], call->in[SCALE], call->in[BIAS],
                                                  epsilon(call), &mean, &variance);
    update(call, MEAN, mean);
    update(call, VARIANCE, trf_scale(variance, samples / (samples - 1)));
    return y;
}

static bool refuses_batch_norm(const trf_onnx_node *node) {
    bool statistics = false;
    for (size_t i = 1; i < node->output_count; i++)
        statistics |= trf_onnx_needs_output(node, i);
    return statistics;
}

static trf_tensor *build_batch_norm(trf_call *call) {
    trf_tensor **in = call->in;
    if (!trf_call_rank(call, 2, TRF_MAX_RANK))
        return NULL;
    for (size_t i = MEAN; i <= VARIANCE; i++) {
        const trf_onnx_value *statistic = call->node->inputs[i];
        if (is_parameter(in[i]) && (!statistic->stored || statistic->uses > 1))
            return trf_call_fail(call,
                                 "the exporter merged '%.200s' with an equal tensor; to train the "
                                 "model, export it in training mode",
                                 statistic->name);
    }
    if (call->options->training)
        return normalize_batch(call);
    trf_tensor *folded = fold(call);
    return folded ? folded
                  : trf_batch_norm_given(in[0], in[SCALE], in[BIAS], in[MEAN], in[VARIANCE],
                                         epsilon(call));
}

static trf_tensor *standardize_groups(trf_call *call, int64_t groups) {
    trf_shape shape = call->shape[0];
    if (!trf_call_rank(call, 2, TRF_MAX_RANK))
        return NULL;
    if (groups < 1 || shape.dims[1] % groups)
        return trf_call_fail(call, "the groups do not divide the channels");
    trf_tensor *y = trf_reshape(call->in[0], TRF_SHAPE(shape.dims[0], groups, -1));
    y = trf_standardize(y, 2, epsilon(call));
    /* There is a scale for each channel or, in opset 18, for each group. */
    y = trf_reshape(y, TRF_SHAPE(shape.dims[0], trf_shape_count(call->shape[SCALE]), -1));
    y = trf_mul(y, trf_onnx_along(call->in[SCALE], 1, 3));
    return trf_reshape(trf_add(y, trf_onnx_along(call->in[BIAS], 1, 3)), shape);
}

static trf_tensor *build_instance_norm(trf_call *call) {
    return standardize_groups(call, call->shape[0].dims[1]);
}

static trf_tensor *build_group_norm(trf_call *call) {
    return standardize_groups(call, trf_call_int(call, "num_groups", 0));
}

static trf_tensor *build_layer_norm(trf_call *call) {
    int axis = trf_call_main_axis(call, -1);
    if (axis < 0)
        return NULL;
    trf_tensor *x = call->in[0];
    if (call->node->output_count > 1) {
        trf_axes axes = TRF_AXIS(call->shape[0].rank) - TRF_AXIS(axis);
        trf_tensor *mean = trf_mean(x, axes, true), *centred = trf_sub(x, mean);
        trf_tensor *variance = trf_mean(trf_mul(centred, centred), axes, true);
        trf_call_yield(call, 1, mean);
        trf_call_yield(call, 2, trf_rsqrt(trf_offset(variance, epsilon(call))));
    }
    return trf_onnx_plus(trf_mul(trf_standardize(x, axis, epsilon(call)), call->in[SCALE]),
                         call->in[BIAS]);
}

static trf_tensor *build_rms_norm(trf_call *call) {
    int axis = trf_call_main_axis(call, -1);
    return trf_mul(trf_rms_normalize(call->in[0], axis, epsilon(call)), call->in[SCALE]);
}

static bool refuses_lp_norm(const trf_onnx_node *node) {
    return trf_onnx_int(node, "p", 2) != 1 && trf_onnx_int(node, "p", 2) != 2;
}

static trf_tensor *build_lp_norm(trf_call *call) {
    int axis = trf_call_main_axis(call, -1);
    return axis < 0 ? NULL
                    : trf_onnx_unit_rows(call->in[0], axis,
                                         trf_call_int(call, "p", 2) == 1 ? TRF_NORM_1 : TRF_NORM_2);
}

static trf_tensor *build_local_response(trf_call *call) {
    trf_shape shape = call->shape[0];
    int64_t size = trf_call_int(call, "size", 0);
    if (!trf_call_rank(call, 2, TRF_MAX_RANK))
        return NULL;
    trf_tensor *x = call->in[0];
    trf_tensor *squares =
        trf_reshape(trf_mul(x, x), TRF_SHAPE(shape.dims[0], 1, shape.dims[1], -1));
    trf_tensor *means =
        trf_average_pool(squares, TRF_WINDOW(.kernel = {size, 1}, .pad_before = {(size - 1) / 2},
                                             .pad_after = {size / 2}, .count_padding = true));
    trf_tensor *base = trf_offset(trf_scale(means, trf_onnx_float(call->node, "alpha", 1e-4)),
                                  trf_onnx_float(call->node, "bias", 1));
    trf_tensor *factor = trf_onnx_power(base, -trf_onnx_float(call->node, "beta", 0.75));
    return trf_mul(x, trf_reshape(factor, shape));
}

const trf_onnx_operator trf_onnx_normalizations[] = {
    {"BatchNormalization", build_batch_norm, .inputs = 5,
     .attributes = "epsilon momentum training_mode is_test", .refuses = refuses_batch_norm,
     .refusal = "another node or an output reads its running statistics"},
    {"GroupNormalization", build_group_norm, .inputs = 3,
     .attributes = "epsilon num_groups stash_type"},
    {"InstanceNormalization", build_instance_norm, .inputs = 3, .attributes = "epsilon"},
    {"LayerNormalization", build_layer_norm, .inputs = 2, .attributes = "axis epsilon stash_type"},
    {"LpNormalization", build_lp_norm, .inputs = 1, .attributes = "axis p",
     .refuses = refuses_lp_norm, .refusal = "`p` is not 1 or 2"},
    {"LRN", build_local_response, .inputs = 1, .attributes = "alpha beta bias size"},
    {"RMSNormalization", build_rms_norm, .inputs = 2, .attributes = "axis epsilon stash_type"},
    {0}};
