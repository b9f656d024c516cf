/* Attention and rotary position embeddings, on [batch, heads, sequence, size]. */
#include <math.h>

#include "onnx/call.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, CACHE_LENGTHS };

static const int SWAP_MIDDLE[] = {0, 2, 1, 3}, SWAP_LAST[] = {0, 1, 3, 2};

/* An input of rank 3 is [batch, sequence, heads * size], with `attribute` heads. */
static trf_tensor *split_heads(trf_call *call, size_t input, const char *attribute) {
    trf_shape shape = call->shape[input];
    int64_t heads = trf_call_int(call, attribute, 0);
    if (shape.rank == 4)
        return call->in[input];
    if (shape.rank != 3 || heads < 1)
        return trf_call_fail(call, "input %zu needs rank 4, or rank 3 and %s", input, attribute);
    return trf_transpose(
        trf_reshape(call->in[input], TRF_SHAPE(shape.dims[0], shape.dims[1], heads, -1)),
        SWAP_MIDDLE);
}

static trf_tensor *join_heads(trf_call *call, trf_tensor *x) {
    trf_shape shape = call->shape[0];
    if (shape.rank == 4)
        return x;
    return trf_reshape(trf_transpose(x, SWAP_MIDDLE), TRF_SHAPE(shape.dims[0], shape.dims[1], -1));
}

/* The keys or the values after their past, with each head repeated for its group of queries. */
static trf_tensor *remembered(trf_call *call, size_t input, size_t past, int64_t heads) {
    trf_tensor *x = split_heads(call, input, "kv_num_heads");
    if (call->in[past])
        x = trf_concat((trf_tensor *[]){call->in[past], x}, 2, 2);
    trf_call_yield(call, input, x);
    const int64_t *d = (trf_shape[]) {
        trf_tensor_shape(x)
        } -> dims;
    if (!x || d[1] == heads)
        return x;
    x = trf_reshape(x, TRF_SHAPE(d[0], d[1], 1, d[2], d[3]));
    x = trf_broadcast_to(x, TRF_SHAPE(d[0], d[1], heads / d[1], d[2], d[3]));
    return trf_reshape(x, TRF_SHAPE(d[0], heads, d[2], d[3]));
}

static trf_mask keeping(trf_mask mask, trf_tensor *keep) {
    return trf_mask_add(mask, (trf_mask){keep, NULL, -INFINITY, true});
}

/* Query i sees key j if j - i - past lies within the window. */
static trf_mask windowed(trf_call *call, trf_mask mask, trf_shape scores) {
    int64_t past = call->in[PAST_KEY] ? call->shape[PAST_KEY].dims[2] : 0;
    int64_t left = trf_call_int(call, "left_window_size", -1);
    int64_t right =
        trf_call_int(call, "is_causal", 0) ? 0 : trf_call_int(call, "right_window_size", -1);
    if (left < 0 && right < 0)
        return mask;
    trf_tensor *keys = trf_call_iota(call, scores.dims[3], 1, 2);
    trf_tensor *ahead = trf_sub(keys, trf_call_iota(call, scores.dims[2], 0, 2));
    if (left >= 0)
        mask = keeping(mask, trf_greater_equal(ahead, trf_integer(call->graph, past - left)));
    if (right >= 0)
        mask = keeping(mask, trf_less_equal(ahead, trf_integer(call->graph, past + right)));
    return mask;
}

static trf_mask masked(trf_call *call, trf_tensor *scores) {
    trf_mask mask = windowed(call, (trf_mask){.base = scores}, trf_tensor_shape(scores));
    if (!call->in[MASK])
        return mask;
    if (trf_tensor_kind(call->in[MASK]) == TRF_BIT)
        return keeping(mask, call->in[MASK]);
    trf_mask given = trf_mask_of(call, MASK);
    return trf_mask_add(mask, given.fill > 0 ? (trf_mask){.base = call->in[MASK]} : given);
}

static bool refuses_attention(const trf_onnx_node *node) {
    return trf_onnx_has_input(node, CACHE_LENGTHS) || trf_onnx_needs_output(node, 3);
}

static trf_tensor *build_attention(trf_call *call) {
    trf_tensor *q = split_heads(call, QUERY, "q_num_heads");
    trf_shape shape = trf_tensor_shape(q);
    trf_tensor *k = remembered(call, KEY, PAST_KEY, shape.dims[1]);
    trf_tensor *v = remembered(call, VALUE, PAST_VALUE, shape.dims[1]);
    trf_tensor *scores = trf_matmul(q, trf_transpose(k, SWAP_LAST));
    scores =
        trf_scale(scores, trf_onnx_float(call->node, "scale", 1 / sqrt((double)shape.dims[3])));
    double cap = trf_onnx_float(call->node, "softcap", 0);
    if (cap != 0)
        scores = trf_scale(trf_tanh(trf_scale(scores, 1 / cap)), cap);
    if (!scores)
        return NULL;
    trf_shape given = call->shape[MASK];
    if (given.rank && given.dims[given.rank - 1] != trf_tensor_shape(scores).dims[3])
        return trf_call_refuse(call);
    trf_mask mask = trf_mask_with_weights(masked(call, scores));
    trf_onnx_operand weights = trf_mask_softmax(mask, trf_tensor_shape(scores), 3);
    return join_heads(call, trf_matmul(trf_mask_guard(&weights, 0), v));
}

/* A table of sines or cosines as [batch, 1, sequence, pairs]. */
static trf_tensor *angles(trf_call *call, size_t input) {
    trf_tensor *x = call->in[3] ? trf_gather(call->in[input], call->in[3], 0) : call->in[input];
    trf_shape shape = trf_tensor_shape(x);
    return trf_reshape(x, TRF_SHAPE(shape.dims[0], 1, shape.dims[1], shape.dims[2]));
}

static trf_tensor *build_rotary(trf_call *call) {
    trf_tensor *x = split_heads(call, 0, "num_heads");
    trf_shape shape = trf_tensor_shape(x);
    int64_t width = trf_call_int(call, "rotary_embedding_dim", 0);
    width = width ? width : shape.dims[3];
    if (width < 2 || width % 2 || width > shape.dims[3])
        return trf_call_fail(call, "it must rotate an even part of each head");
    bool interleaved = trf_call_int(call, "interleaved", 0);
    int64_t step = interleaved ? 2 : 1;
    trf_tensor *a = trf_slice(x, 3, 0, width / 2 * step, step);
    trf_tensor *b = trf_slice(x, 3, interleaved ? 1 : width / 2, width, step);
    trf_tensor *cosine = angles(call, 1), *sine = angles(call, 2), *parts[2];
    parts[0] = trf_sub(trf_mul(a, cosine), trf_mul(b, sine));
    parts[1] = trf_add(trf_mul(a, sine), trf_mul(b, cosine));
    trf_shape column = TRF_SHAPE(-1, interleaved ? 1 : width / 2), rotated = shape;
    rotated.dims[3] = width;
    for (int i = 0; i < 2; i++)
        parts[i] = trf_reshape(parts[i], column);
    parts[0] = trf_reshape(trf_concat(parts, 2, 1), rotated);
    if (width == shape.dims[3])
        return join_heads(call, parts[0]);
    parts[1] = trf_slice(x, 3, width, shape.dims[3], 1);
    return join_heads(call, trf_concat(parts, 2, 3));
}

const trf_onnx_operator trf_onnx_attention[] = {
    {"Attention", build_attention, .inputs = 3, .mask_inputs = TRF_IN(MASK),
     .empty_inputs = TRF_IN(PAST_KEY) | TRF_IN(PAST_VALUE),
     .attributes = "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "
                   "softmax_precision left_window_size right_window_size",
     .refuses = refuses_attention,
     .refusal = "it uses `nonpad_kv_seqlen`, `qk_matmul_output` or a mask shorter than the keys"},
    {"RotaryEmbedding", build_rotary, .inputs = 3, .position_inputs = TRF_IN(3),
     .attributes = "interleaved num_heads rotary_embedding_dim"},
    {0}};
