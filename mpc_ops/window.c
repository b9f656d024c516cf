/* Convolution and pooling: contractions and reductions over strided views of a padded tensor. */
#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "base/sized.h"
#include "mpc_ops/ops.h"

typedef struct trf_contraction_axis axis;

enum { MAX_SETTING = 1 << 20 };

/* A window with its defaults filled in, for a tensor of `rank` spatial dimensions. */
typedef struct geometry {
    trf_window w;
    int rank;
    int64_t out[3];
} geometry;

static int64_t span_of(const geometry *g, int i) {
    return (g->w.kernel[i] - 1) * g->w.dilation[i] + 1;
}

static bool read_window(trf_tensor *x, const char *op, const trf_window *window,
                        const int64_t *kernel, geometry *g) {
    *g = (geometry){.rank = x->shape.rank - 2};
    trf_read_sized(&g->w, sizeof g->w, window);
    if (g->rank < 1 || g->rank > 3) {
        trf_refuse(x->graph, "%s: it needs [batch, channels] and 1 to 3 more dimensions, not %s",
                   op, trf_shape_text(x->shape).text);
        return false;
    }
    trf_window *w = &g->w;
    w->groups += !w->groups;
    bool valid = w->groups > 0;
    for (int i = 0; i < g->rank; i++) {
        w->kernel[i] = kernel ? kernel[i] : w->kernel[i];
        w->stride[i] += !w->stride[i];
        w->dilation[i] += !w->dilation[i];
        const int64_t settings[] = {w->kernel[i],     w->stride[i],    w->dilation[i],
                                    w->pad_before[i], w->pad_after[i], w->output_pad[i]};
        for (int k = 0; k < 6; k++)
            valid &= settings[k] >= (k < 3) && settings[k] <= MAX_SETTING;
    }
    if (!valid)
        trf_refuse(x->graph, "%s: kernel, stride and dilation must be 1 to %d, and padding 0 to %d",
                   op, MAX_SETTING, MAX_SETTING);
    return valid;
}

/* Sets the number of windows along each dimension of x. */
static bool count_windows(trf_tensor *x, const char *op, geometry *g) {
    const trf_window *w = &g->w;
    for (int i = 0; i < g->rank; i++) {
        int64_t size = x->shape.dims[2 + i];
        int64_t room = size + w->pad_before[i] + w->pad_after[i] - span_of(g, i);
        if (room < (w->ceil_mode ? 1 - w->stride[i] : 0)) {
            trf_refuse(x->graph, "%s: a window of %" PRId64 " does not fit the shape %s", op,
                       span_of(g, i), trf_shape_text(x->shape).text);
            return false;
        }
        g->out[i] = (room + (w->ceil_mode ? w->stride[i] - 1 : 0)) / w->stride[i] + 1;
        if (w->ceil_mode && (g->out[i] - 1) * w->stride[i] >= size + w->pad_before[i])
            g->out[i]--;
    }
    return true;
}

/* ---- Convolution ---- */

/* The contraction of a padded image with weights that gives `result`. */
static trf_contraction convolution(trf_shape image, trf_shape weights, trf_shape result,
                                   const geometry *g) {
    trf_view a = trf_view_dense(image), b = trf_view_dense(weights), c = trf_view_dense(result);
    int64_t channels = weights.dims[1], filters = weights.dims[0] / g->w.groups;
    trf_contraction axes = {4,
                            0,
                            0,
                            {{image.dims[0], a.axes[0].stride, 0, c.axes[0].stride},
                             {g->w.groups, channels * a.axes[1].stride, filters * b.axes[0].stride,
                              filters * c.axes[1].stride},
                             {filters, 0, b.axes[0].stride, c.axes[1].stride},
                             {channels, a.axes[1].stride, b.axes[1].stride, 0}}};
    for (int i = 0; i < g->rank; i++)
        axes.axes[axes.rank++] = (axis){g->w.kernel[i], g->w.dilation[i] * a.axes[2 + i].stride,
                                        b.axes[2 + i].stride, 0};
    for (int i = 0; i < g->rank; i++)
        axes.axes[axes.rank++] = (axis){result.dims[2 + i], g->w.stride[i] * a.axes[2 + i].stride,
                                        0, c.axes[2 + i].stride};
    return axes;
}

static bool read_convolution(trf_tensor *x, trf_tensor *weights, const char *op,
                             const trf_window *window, bool transposed, geometry *g) {
    if (!TRF_USABLE(x, weights))
        return false;
    const int64_t *dims = weights->shape.dims;
    bool same_rank = weights->shape.rank == x->shape.rank;
    if (same_rank && !read_window(x, op, window, dims + 2, g))
        return false;
    int64_t channels = x->shape.dims[1];
    if (!same_rank || dims[0] % g->w.groups ||
        (transposed ? dims[0] : dims[1] * g->w.groups) != channels) {
        trf_refuse(x->graph, "%s: the weights %s do not fit the input %s and its groups", op,
                   trf_shape_text(weights->shape).text, trf_shape_text(x->shape).text);
        return false;
    }
    g->w.ceil_mode = false;
    return true;
}

trf_tensor *trf_conv(trf_tensor *x, trf_tensor *weights, const trf_window *window) {
    static const trf_op op = {.name = "conv"};
    geometry g;
    if (!read_convolution(x, weights, op.name, window, false, &g) || !count_windows(x, op.name, &g))
        return NULL;
    int64_t before[TRF_MAX_RANK] = {0}, after[TRF_MAX_RANK] = {0};
    trf_shape shape = x->shape;
    shape.dims[1] = weights->shape.dims[0];
    for (int i = 0; i < g.rank; i++) {
        before[2 + i] = g.w.pad_before[i];
        after[2 + i] = g.w.pad_after[i];
        shape.dims[2 + i] = g.out[i];
    }
    trf_tensor *padded = trf_pad(x, before, after);
    if (!padded || trf_shape_count(shape) < 0)
        return trf_refuse(x->graph, "conv: the result %s is too large", trf_shape_text(shape).text);
    trf_contraction axes = convolution(padded->shape, weights->shape, shape, &g);
    return trf_composite(&op, TRF_INPUTS(x, weights),
                         trf_contract_axes(padded, weights, &axes, shape), NULL, 0);
}

/* The adjoint of the convolution that would give x, with its padding then cut off. */
trf_tensor *trf_conv_transpose(trf_tensor *x, trf_tensor *weights, const trf_window *window) {
    static const trf_op op = {.name = "conv_transpose"};
    geometry g;
    if (!read_convolution(x, weights, op.name, window, true, &g))
        return NULL;
    trf_shape full = x->shape;
    full.dims[1] = weights->shape.dims[1] * g.w.groups;
    for (int i = 0; i < g.rank; i++)
        full.dims[2 + i] =
            (x->shape.dims[2 + i] - 1) * g.w.stride[i] + span_of(&g, i) + g.w.output_pad[i];
    if (trf_shape_count(full) < 0)
        return trf_refuse(x->graph, "conv_transpose: the result %s is too large",
                          trf_shape_text(full).text);
    trf_contraction axes = convolution(full, weights->shape, x->shape, &g);
    trf_tensor *y = trf_contract_back(x, weights, &axes, full);
    for (int i = 0; i < g.rank; i++) {
        int64_t stop = full.dims[2 + i] - g.w.pad_after[i];
        y = trf_slice(y, 2 + i, g.w.pad_before[i], trf_most(stop, 0), 1);
    }
    return trf_composite(&op, TRF_INPUTS(x, weights), y, NULL, 0);
}

/* ---- Pooling, one dimension at a time: overlapping windows then share their work ---- */

/* The zeros that dimension i needs after it for all of its windows to fit. */
static int64_t overhang(const geometry *g, int i, int64_t size) {
    int64_t needed = (g->out[i] - 1) * g->w.stride[i] + span_of(g, i) - g->w.pad_before[i] - size;
    return trf_most(needed, 0);
}

static trf_tensor *pad_dimension(trf_tensor *x, int dimension, int64_t before, int64_t after) {
    int64_t befores[TRF_MAX_RANK] = {0}, afters[TRF_MAX_RANK] = {0};
    befores[dimension] = before;
    afters[dimension] = after;
    return trf_pad(x, befores, afters);
}

/* Bits along dimension i of a tensor: set for `count` places, and clear for the padding. */
static trf_tensor *inside(trf_graph *graph, const geometry *g, int i, int64_t before, int64_t count,
                          int64_t after) {
    trf_shape shape = {2 + g->rank, {1, 1, 1, 1, 1}};
    shape.dims[2 + i] = count;
    trf_tensor *ones =
        trf_broadcast_to(trf_constant(graph, TRF_SCALAR, TRF_BOOL, &(uint8_t){1}), shape);
    return pad_dimension(ones, 2 + i, before, after);
}

/* The windows along dimension i, with the place in the window as a new first axis. */
static trf_tensor *windows(trf_tensor *padded, const geometry *g, int i) {
    if (!padded)
        return NULL;
    trf_lines lines = trf_lines_of(padded->shape, 2 + i);
    trf_view view = {4,
                     0,
                     {{g->w.kernel[i], g->w.dilation[i] * lines.inner},
                      {lines.outer, lines.size * lines.inner},
                      {g->out[i], g->w.stride[i] * lines.inner},
                      {lines.inner, 1}}};
    trf_shape shape = {padded->shape.rank + 1, {g->w.kernel[i]}};
    memcpy(shape.dims + 1, padded->shape.dims, (size_t)padded->shape.rank * sizeof(int64_t));
    shape.dims[3 + i] = g->out[i];
    return trf_gather_view(padded, &view, shape);
}

trf_tensor *trf_max_pool(trf_tensor *x, const trf_window *window) {
    static const trf_op op = {.name = "max_pool"};
    geometry g;
    if (!TRF_USABLE(x) || !read_window(x, op.name, window, NULL, &g) ||
        !count_windows(x, op.name, &g))
        return NULL;
    /* ReLU keeps the order, so it can wait until fewer elements are left. */
    if (trf_relu_operand(x))
        return trf_relu(trf_max_pool(trf_relu_operand(x), window));
    trf_tensor *y = x;
    for (int i = g.rank - 1; i >= 0; i--) {
        int64_t size = x->shape.dims[2 + i], before = g.w.pad_before[i],
                after = overhang(&g, i, size);
        if (before || after)
            y = trf_mask_low(pad_dimension(y, 2 + i, before, after),
                             inside(x->graph, &g, i, before, size, after));
        y = trf_max(windows(y, &g, i), TRF_AXIS(0), false);
    }
    return trf_composite(&op, TRF_INPUTS(x), y, NULL, 0);
}

trf_tensor *trf_average_pool(trf_tensor *x, const trf_window *window) {
    static const trf_op op = {.name = "average_pool"};
    geometry g;
    if (!TRF_USABLE(x) || !read_window(x, op.name, window, NULL, &g) ||
        !count_windows(x, op.name, &g))
        return NULL;
    trf_tensor *sums = x, *counts = trf_integer(x->graph, 1);
    for (int i = g.rank - 1; i >= 0; i--) {
        int64_t size = x->shape.dims[2 + i], before = g.w.pad_before[i],
                after = overhang(&g, i, size);
        sums =
            trf_sum(windows(pad_dimension(sums, 2 + i, before, after), &g, i), TRF_AXIS(0), false);
        /* What a last window has past the padding never counts. */
        trf_tensor *counted =
            g.w.count_padding ? inside(x->graph, &g, i, 0, before + size + g.w.pad_after[i], after)
                              : inside(x->graph, &g, i, before, size, after);
        counts = trf_mul(counts, trf_sum(windows(counted, &g, i), TRF_AXIS(0), false));
    }
    return trf_composite(&op, TRF_INPUTS(x), trf_div(sums, counts), NULL, 0);
}
