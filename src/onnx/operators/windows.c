/* Convolution and pooling. */
#include "mpc_ops/ops.h"
#include "onnx/call.h"

#define AUTO_PADS "NOTSET VALID SAME_UPPER SAME_LOWER"
enum { PAD_GIVEN, PAD_NONE, PAD_UPPER, PAD_LOWER, LARGEST = 1 << 24 };

/* Copies part `part` of a list that has `parts` numbers for each spatial dimension. */
static bool read_list(trf_call *call, const char *name, int part, int parts, int64_t least,
                      int64_t *to) {
    int64_t spatial = call->shape[0].rank - 2;
    trf_ints list = trf_call_ints(call, TRF_NO_INPUT, name);
    for (int64_t i = 0; i < spatial; i++) {
        to[i] = list.count == parts * spatial ? list.items[part * spatial + i] : least;
        if (to[i] < least || to[i] > LARGEST || (list.count && list.count != parts * spatial))
            return trf_call_fail(call, "`%s` does not fit its input", name);
    }
    return true;
}

static bool read_window(trf_call *call, trf_window *w) {
    *w = *TRF_WINDOW(.stride = {1, 1, 1}, .groups = trf_call_int(call, "group", 1),
                     .ceil_mode = trf_call_int(call, "ceil_mode", 0),
                     .count_padding = trf_call_int(call, "count_include_pad", 0));
    if (trf_onnx_choice(call->node, "auto_pad", AUTO_PADS) < 0)
        return trf_call_fail(call, "`auto_pad` is not one of " AUTO_PADS);
    return trf_call_rank(call, 3, 5) && read_list(call, "kernel_shape", 0, 1, 1, w->kernel) &&
           read_list(call, "strides", 0, 1, 1, w->stride) &&
           read_list(call, "dilations", 0, 1, 1, w->dilation) &&
           read_list(call, "pads", 0, 2, 0, w->pad_before) &&
           read_list(call, "pads", 1, 2, 0, w->pad_after) &&
           read_list(call, "output_padding", 0, 1, 0, w->output_pad);
}

static int64_t reach(const trf_window *w, int i) {
    return (w->kernel[i] - 1) * w->dilation[i] + 1;
}

static void share_padding(trf_window *w, int i, int64_t total, bool more_after) {
    total = total > 0 ? total : 0;
    w->pad_before[i] = (total + !more_after) / 2;
    w->pad_after[i] = total - w->pad_before[i];
}

static void pad_to_same(trf_call *call, trf_window *w) {
    int mode = trf_onnx_choice(call->node, "auto_pad", AUTO_PADS);
    for (int i = 0; mode >= PAD_UPPER && i < call->shape[0].rank - 2; i++) {
        int64_t size = call->shape[0].dims[i + 2], last = (size - 1) / w->stride[i] * w->stride[i];
        share_padding(w, i, last + reach(w, i) - size, mode == PAD_UPPER);
    }
}

static bool pad_transposed(trf_call *call, trf_window *w) {
    int mode = trf_onnx_choice(call->node, "auto_pad", AUTO_PADS);
    int64_t wanted[3];
    if (!read_list(call, "output_shape", 0, 1, 0, wanted))
        return false;
    for (int i = 0; i < call->shape[0].rank - 2; i++) {
        if (!wanted[i] && mode < PAD_UPPER)
            continue;
        int64_t size = call->shape[0].dims[i + 2];
        int64_t full = (size - 1) * w->stride[i] + w->output_pad[i] + reach(w, i);
        int64_t excess = full - (wanted[i] ? wanted[i] : size * w->stride[i]);
        share_padding(w, i, excess, mode == PAD_UPPER);
        w->output_pad[i] -= excess < 0 ? excess : 0;
    }
    return true;
}

static trf_tensor *build_conv(trf_call *call) {
    trf_window w;
    int rank = call->shape[0].rank;
    if (!read_window(call, &w))
        return NULL;
    for (int i = 2; i < rank && i < call->shape[1].rank; i++)
        w.kernel[i - 2] = call->shape[1].dims[i];
    bool transposed = trf_onnx_is(call->node, "ConvTranspose");
    if (!transposed)
        pad_to_same(call, &w);
    else if (!pad_transposed(call, &w))
        return NULL;
    trf_tensor *y = (transposed ? trf_conv_transpose : trf_conv)(call->in[0], call->in[1], &w);
    return trf_onnx_plus(y, trf_onnx_along(call->in[2], 1, rank));
}

static trf_axes spatial_axes(const trf_tensor *x) {
    return TRF_AXIS(trf_tensor_shape(x).rank) - TRF_AXIS(2);
}

/* Without a window, over the whole of each channel. */
static trf_tensor *largest(trf_tensor *x, const trf_window *w) {
    return w ? trf_max_pool(x, w) : trf_max(x, spatial_axes(x), true);
}

/* A fill such as -inf loses to any element. It is the result only of a window that holds none. */
static trf_tensor *max_pool(trf_call *call, const trf_window *w) {
    trf_mask mask = trf_call_operand(call, 0)->mask;
    if (!mask.keep || !mask.base || mask.fill > -TRF_MASK_HUGE)
        return largest(call->in[0], w);
    trf_tensor *keep = trf_broadcast_to(mask.keep, call->shape[0]);
    trf_tensor *y = largest(trf_mask_low(mask.base, keep), w);
    trf_tensor *any = trf_cast(largest(trf_cast(keep, TRF_REAL), w), TRF_BIT);
    double all;
    if (trf_onnx_uniform(any, &all) && all != 0)
        return y;
    call->out[0].mask = (trf_mask){any, y, mask.fill, false};
    return trf_where(any, y, trf_number(call->graph, mask.fill));
}

static trf_tensor *build_pool(trf_call *call) {
    trf_window w;
    if (!read_window(call, &w))
        return NULL;
    pad_to_same(call, &w);
    return trf_onnx_is(call->node, "MaxPool") ? max_pool(call, &w)
                                              : trf_average_pool(call->in[0], &w);
}

static bool refuses_max_pool(const trf_onnx_node *node) {
    return trf_onnx_needs_output(node, 1);
}

static trf_tensor *build_global_pool(trf_call *call) {
    if (!trf_call_rank(call, 3, TRF_MAX_RANK))
        return NULL;
    return trf_onnx_is(call->node, "GlobalMaxPool")
               ? max_pool(call, NULL)
               : trf_mean(call->in[0], spatial_axes(call->in[0]), true);
}

#define WINDOW "auto_pad dilations kernel_shape pads strides "

const trf_onnx_operator trf_onnx_windows[] = {
    {"AveragePool", build_pool, .inputs = 1, .attributes = WINDOW "ceil_mode count_include_pad"},
    {"Conv", build_conv, .inputs = 2, .attributes = WINDOW "group"},
    {"ConvTranspose", build_conv, .inputs = 2,
     .attributes = WINDOW "group output_padding output_shape"},
    {"GlobalAveragePool", build_global_pool, .inputs = 1},
    {"GlobalMaxPool", build_global_pool, .inputs = 1},
    {"MaxPool", build_pool, .inputs = 1, .attributes = WINDOW "ceil_mode storage_order",
     .refuses = refuses_max_pool, .refusal = "its `Indices` output is read"},
    {0}};
