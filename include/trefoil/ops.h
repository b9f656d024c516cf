/* Tensor ops. docs/numbers.md gives each one's range and error.
 *
 * Elementwise ops broadcast as NumPy does. A negative axis counts from the end. */
#ifndef TREFOIL_OPS_H
#define TREFOIL_OPS_H

#include "trefoil/graph.h"

/* ---- Arithmetic ---- */

TRF_API trf_tensor *trf_add(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_sub(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_mul(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_div(trf_tensor *a, trf_tensor *b); /* always real */
TRF_API trf_tensor *trf_neg(trf_tensor *x);
TRF_API trf_tensor *trf_scale(trf_tensor *x, double factor);
TRF_API trf_tensor *trf_offset(trf_tensor *x, double term); /* x + term */

/* The largest integer that is at most x, exactly; the result is TRF_INTEGER. */
TRF_API trf_tensor *trf_floor(trf_tensor *x);

/* Reals become integers by rounding toward zero; anything becomes a bit as x != 0. */
TRF_API trf_tensor *trf_cast(trf_tensor *x, trf_kind kind);

/* As numpy.matmul: leading dimensions broadcast, and an operand of rank 1 is a vector. */
TRF_API trf_tensor *trf_matmul(trf_tensor *a, trf_tensor *b);

/* The value of x, through which no gradient flows. */
TRF_API trf_tensor *trf_stop_gradient(trf_tensor *x);

/* ---- Comparisons, which give bits, and choices ---- */

TRF_API trf_tensor *trf_less(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_less_equal(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_greater(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_greater_equal(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_equal(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_not_equal(trf_tensor *a, trf_tensor *b);

/* These and trf_where take any kind as a condition, which holds where it is not zero. */
TRF_API trf_tensor *trf_not(trf_tensor *x);
TRF_API trf_tensor *trf_and(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_or(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_xor(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_where(trf_tensor *condition, trf_tensor *then, trf_tensor *otherwise);

TRF_API trf_tensor *trf_relu(trf_tensor *x);
TRF_API trf_tensor *trf_abs(trf_tensor *x);
TRF_API trf_tensor *trf_maximum(trf_tensor *a, trf_tensor *b);
TRF_API trf_tensor *trf_minimum(trf_tensor *a, trf_tensor *b);

/* ---- Functions of reals ---- */

TRF_API trf_tensor *trf_exp(trf_tensor *x);
TRF_API trf_tensor *trf_log(trf_tensor *x);
TRF_API trf_tensor *trf_reciprocal(trf_tensor *x);
TRF_API trf_tensor *trf_sqrt(trf_tensor *x);
TRF_API trf_tensor *trf_rsqrt(trf_tensor *x);
TRF_API trf_tensor *trf_sigmoid(trf_tensor *x);
TRF_API trf_tensor *trf_tanh(trf_tensor *x);
TRF_API trf_tensor *trf_erf(trf_tensor *x);
TRF_API trf_tensor *trf_softplus(trf_tensor *x);  /* log(1 + e^x) */
TRF_API trf_tensor *trf_silu(trf_tensor *x);      /* x * sigmoid(x) */
TRF_API trf_tensor *trf_gelu(trf_tensor *x);      /* x * (1 + erf(x / sqrt 2)) / 2 */
TRF_API trf_tensor *trf_gelu_tanh(trf_tensor *x); /* its tanh form, as in GPT-2 */
TRF_API trf_tensor *trf_sin(trf_tensor *x);
TRF_API trf_tensor *trf_cos(trf_tensor *x);

/* ---- Reductions. `axes` is TRF_AXIS(i), several of those joined by |, or TRF_ALL_AXES. ---- */

typedef uint32_t trf_axes;
#define TRF_AXIS(axis) ((trf_axes)1 << ((axis)&31))
#define TRF_ALL_AXES ((trf_axes)-1)

TRF_API trf_tensor *trf_sum(trf_tensor *x, trf_axes axes, bool keep_dims);
TRF_API trf_tensor *trf_mean(trf_tensor *x, trf_axes axes, bool keep_dims);
TRF_API trf_tensor *trf_max(trf_tensor *x, trf_axes axes, bool keep_dims);
TRF_API trf_tensor *trf_min(trf_tensor *x, trf_axes axes, bool keep_dims);

/* The index of the first largest element. */
TRF_API trf_tensor *trf_argmax(trf_tensor *x, int axis, bool keep_dims);

/* The k largest elements along `axis`, or the k smallest, with the most extreme first. Of equal
 * ones the earlier comes first. Unless `indices` is NULL, it gets their places along the axis.
 * k is from 1 to the axis's length, and at most 4,096. */
TRF_API trf_tensor *trf_top_k(trf_tensor *x, int64_t k, int axis, bool largest,
                              trf_tensor **indices);

/* An index along the last axis, which is dropped, drawn from softmax(logits / temperature) over the
 * `top_k` largest, or over all for 0. Each run draws anew, from numbers that no party knows. With
 * a temperature of 0 or a top_k of 1 it is trf_argmax. */
TRF_API trf_tensor *trf_sample(trf_tensor *logits, double temperature, int64_t top_k);

/* ---- Sorting. No party learns a rank or a place. ---- */

/* x in rising or falling order along `axis`. */
TRF_API trf_tensor *trf_sort(trf_tensor *x, int axis, bool descending);

/* The places along the axis that those elements came from. The sort is not stable: the order of
 * equal elements follows from their whole line, and is the same in every mode. */
TRF_API trf_tensor *trf_argsort(trf_tensor *x, int axis, bool descending);

/* x in the order that sorts `keys` along their `axis`. The shape of x starts with theirs, and any
 * further dimensions move as a whole. All sorts by the same keys share their comparisons. */
TRF_API trf_tensor *trf_sort_by(trf_tensor *x, trf_tensor *keys, int axis, bool descending);

/* Sets shuffled[i] to xs[i] with its first dimension in a random order, which is the same for all
 * of them, new in each run and known to no party. `shuffled` may be `xs`. */
TRF_API void trf_shuffle(trf_tensor *const *xs, size_t count, trf_tensor **shuffled);

/* ---- Normalization ---- */

TRF_API trf_tensor *trf_softmax(trf_tensor *x, int axis);
TRF_API trf_tensor *trf_log_softmax(trf_tensor *x, int axis);

/* Softmax over the elements where `keep` holds; the others get 0. A row that keeps none is flat. */
TRF_API trf_tensor *trf_masked_softmax(trf_tensor *x, trf_tensor *keep, int axis);

/* (x - mean) / sqrt(variance + epsilon), over all dimensions from `axis` on. */
TRF_API trf_tensor *trf_standardize(trf_tensor *x, int axis, double epsilon);

/* x / sqrt(mean(x^2) + epsilon), likewise. */
TRF_API trf_tensor *trf_rms_normalize(trf_tensor *x, int axis, double epsilon);

/* ---- Layout. None of these sends anything. ---- */

/* One dimension may be -1, for whatever fits. */
TRF_API trf_tensor *trf_reshape(trf_tensor *x, trf_shape shape);

/* Dimension i of the result is dimension order[i] of x. NULL reverses them. */
TRF_API trf_tensor *trf_transpose(trf_tensor *x, const int *order);
TRF_API trf_tensor *trf_broadcast_to(trf_tensor *x, trf_shape shape);
TRF_API trf_tensor *trf_concat(trf_tensor *const *parts, size_t count, int axis);

/* As Python's x[start:stop:step] on one axis: negative positions count from the end, and positions
 * past either end are clipped. The result may not be empty. */
TRF_API trf_tensor *trf_slice(trf_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);

/* Adds before[i] and after[i] zeros to each dimension i. */
TRF_API trf_tensor *trf_pad(trf_tensor *x, const int64_t *before, const int64_t *after);

/* ---- Lookup ---- */

/* Integer ids of any shape become rows of `depth` bits. If the ids are an input, their owner
 * checks them and makes the rows. Otherwise an id outside [0, depth) gives a row of zeros. */
TRF_API trf_tensor *trf_one_hot(trf_tensor *ids, int64_t depth);

#define TRF_NO_PADDING INT64_MIN

/* The rows of a [V, D] table that one-hot `ids` of shape [..., V] choose; the result is [..., D].
 * Row `padding_idx` (negative counts from the end) reads as zeros. The ids get no gradient. */
TRF_API trf_tensor *trf_lookup_table_v2(trf_tensor *table, trf_tensor *ids, int64_t padding_idx);

/* As numpy.take: x at integer `indices` in [-size, size) along `axis`. Secret indices are looked up
 * through point functions; their owner, if they are an input, checks them. */
TRF_API trf_tensor *trf_gather(trf_tensor *x, trf_tensor *indices, int axis);

/* ---- Windows, over tensors laid out as [batch, channels, 1 to 3 spatial dimensions] ---- */

/* Start from TRF_WINDOW(...). A stride, dilation or group count of 0 means 1. */
typedef struct trf_window {
    size_t size;
    int64_t kernel[3]; /* pooling only: a convolution takes it from its weights */
    int64_t stride[3], dilation[3], pad_before[3], pad_after[3];
    int64_t output_pad[3]; /* transposed convolution only */
    int64_t groups;        /* convolution only; equal to the channels, it is depthwise */
    bool ceil_mode;        /* pooling: keep a last window that hangs over the edge */
    bool count_padding;    /* average pooling: padding counts in the divisor */
} trf_window;

#define TRF_WINDOW(...) (&(trf_window){.size = sizeof(trf_window), __VA_ARGS__})

/* Weights are [out channels, channels / groups, kernel...]. A NULL window means the defaults. */
TRF_API trf_tensor *trf_conv(trf_tensor *x, trf_tensor *weights, const trf_window *window);

/* Weights are [channels, out channels / groups, kernel...]. */
TRF_API trf_tensor *trf_conv_transpose(trf_tensor *x, trf_tensor *weights,
                                       const trf_window *window);
TRF_API trf_tensor *trf_max_pool(trf_tensor *x, const trf_window *window);
TRF_API trf_tensor *trf_average_pool(trf_tensor *x, const trf_window *window);

#endif
