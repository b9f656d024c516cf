/* Operators that rearrange elements by rules that do not depend on them. */
#include <inttypes.h>
#include <math.h>

#include "base/shape.h"
#include "onnx/call.h"

static trf_tensor *reshaped(trf_call *call, trf_shape shape) {
    return call->in[0] ? trf_reshape(call->in[0], shape) : trf_call_empty(call, 0, shape);
}

static trf_tensor *build_identity(trf_call *call) {
    return call->in[0] ? call->in[0] : trf_call_empty(call, 0, call->shape[0]);
}

static double product_of_positive(trf_shape shape) {
    double product = 1;
    for (int i = 0; i < shape.rank; i++)
        product *= shape.dims[i] > 0 ? (double)shape.dims[i] : 1;
    return product;
}

/* What -1 stands for in a new shape for no elements. Beside a 0 any size would do, and it is the
 * one that the other dimensions leave, as it is for a batch that has rows. */
static int64_t open_size(trf_shape from, trf_shape to) {
    for (int i = 0; i < to.rank; i++)
        if (!to.dims[i])
            return (int64_t)(product_of_positive(from) / product_of_positive(to));
    return 0;
}

static trf_tensor *build_reshape(trf_call *call) {
    trf_shape shape = trf_call_shape(call, trf_call_ints(call, 1, NULL));
    for (int i = 0; i < shape.rank; i++) {
        if (!shape.dims[i] && !trf_call_int(call, "allowzero", 0) && i < call->shape[0].rank)
            shape.dims[i] = call->shape[0].dims[i];
    }
    for (int i = 0; !call->in[0] && i < shape.rank; i++)
        if (shape.dims[i] == -1)
            shape.dims[i] = open_size(call->shape[0], shape);
    return reshaped(call, shape);
}

static trf_tensor *build_flatten(trf_call *call) {
    trf_shape shape = call->shape[0];
    int axis =
        trf_call_int(call, "axis", 1) == shape.rank ? shape.rank : trf_call_main_axis(call, 1);
    if (axis < 0)
        return NULL;
    return reshaped(
        call, TRF_SHAPE(trf_onnx_span(shape, 0, axis), trf_onnx_span(shape, axis, shape.rank)));
}

static trf_tensor *build_squeeze(trf_call *call) {
    trf_shape from = call->shape[0], to = {0};
    trf_ints list = trf_call_ints(call, 1, "axes");
    trf_axes axes = trf_call_axes(call, list, from.rank);
    for (int i = 0; i < from.rank; i++) {
        if (axes & TRF_AXIS(i) && from.dims[i] != 1)
            return trf_call_fail(call, "dimension %d of %s is not 1", i, trf_shape_text(from).text);
        if (list.count ? !(axes & TRF_AXIS(i)) : from.dims[i] != 1)
            to.dims[to.rank++] = from.dims[i];
    }
    return reshaped(call, to);
}

static trf_tensor *build_unsqueeze(trf_call *call) {
    trf_ints list = trf_call_ints(call, 1, "axes");
    if (call->shape[0].rank + list.count > TRF_MAX_RANK)
        return trf_call_fail(call, "the result's rank is past the limit of %d", TRF_MAX_RANK);
    trf_shape to = {.rank = call->shape[0].rank + (int)list.count};
    trf_axes axes = trf_call_axes(call, list, to.rank);
    for (int i = 0, next = 0; i < to.rank; i++)
        to.dims[i] = axes & TRF_AXIS(i) ? 1 : call->shape[0].dims[next++];
    return reshaped(call, to);
}

static trf_tensor *build_transpose(trf_call *call) {
    trf_ints perm = trf_call_ints(call, TRF_NO_INPUT, "perm");
    int rank = call->shape[0].rank, order[TRF_MAX_RANK];
    if (perm.given && perm.count != rank)
        return trf_call_fail(call, "`perm` does not fit rank %d", rank);
    for (int i = 0; i < perm.count; i++)
        order[i] = trf_call_axis(call, perm.items[i], rank);
    return trf_transpose(call->in[0], perm.count ? order : NULL);
}

static trf_tensor *build_expand(trf_call *call) {
    trf_shape to = trf_call_shape(call, trf_call_ints(call, 1, NULL));
    if (!trf_shape_broadcast(call->shape[0], to, &to))
        return trf_call_fail(call, "%s does not broadcast to %s",
                             trf_shape_text(call->shape[0]).text, trf_shape_text(to).text);
    return trf_call_expand(call, call->in[0], to);
}

static trf_tensor *build_tile(trf_call *call) {
    trf_shape shape = call->shape[0];
    trf_ints repeats = trf_call_ints(call, 1, NULL);
    if (repeats.count != shape.rank)
        return trf_call_fail(call, "it needs one count for each dimension");
    trf_shape tiled = shape;
    for (int axis = 0; axis < shape.rank; axis++)
        tiled.dims[axis] = trf_onnx_whole((double)shape.dims[axis] * (double)repeats.items[axis]);
    if (trf_shape_count(tiled) < 0)
        return trf_call_empty(call, 0, tiled);
    trf_tensor *x = call->in[0];
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t outer = trf_onnx_span(shape, 0, axis),
                inner = trf_onnx_span(shape, axis, shape.rank);
        x = trf_reshape(x, TRF_SHAPE(outer, 1, inner));
        x = trf_call_expand(call, x, TRF_SHAPE(outer, repeats.items[axis], inner));
        shape.dims[axis] *= repeats.items[axis];
    }
    return trf_reshape(x, shape);
}

static trf_tensor *build_concat(trf_call *call) {
    trf_tensor **parts =
        trf_call_scratch(call, (int64_t)call->node->input_count, sizeof(trf_tensor *));
    size_t count = 0, first = 0;
    for (size_t i = 0; parts && i < call->node->input_count; i++) {
        first = count ? first : i;
        if (call->in[i])
            parts[count++] = call->in[i];
    }
    trf_shape joined = call->shape[first];
    int axis = trf_call_axis(call, trf_call_int(call, "axis", 0), joined.rank);
    if (count || axis < 0)
        return trf_concat(parts, count, axis);
    for (size_t i = 0; i < first; i++)
        joined.dims[axis] += call->shape[i].dims[axis];
    return trf_call_empty(call, 0, joined);
}

static trf_tensor *build_split(trf_call *call) {
    int axis = trf_call_main_axis(call, 0);
    trf_ints sizes = trf_call_ints(call, 1, "split");
    int64_t count = (int64_t)call->node->output_count, start = 0;
    if (axis < 0 || (sizes.count && sizes.count != count))
        return trf_call_fail(call, "it needs one size for each output");
    trf_shape part = call->shape[0];
    int64_t total = part.dims[axis], even = (total + count - 1) / count;
    for (int64_t i = 0; i < count && start <= total; i++) {
        int64_t left = total - start;
        part.dims[axis] = sizes.count ? sizes.items[i] : even < left ? even : left;
        if (part.dims[axis] > 0 && call->in[0])
            trf_call_yield(call, (size_t)i,
                           trf_slice(call->in[0], axis, start, start + part.dims[axis], 1));
        else if (!trf_call_empty(call, (size_t)i, part) && trf_call_failed(call))
            return NULL;
        start += part.dims[axis];
    }
    if (start != total)
        return trf_call_fail(call, "its sizes do not add up to %" PRId64, total);
    return call->out[0].tensor;
}

static int64_t clamped(int64_t position, int64_t size, int64_t low, int64_t high) {
    position += position < 0 ? size : 0;
    return position > high ? high : position < low ? low : position;
}

static trf_tensor *build_slice(trf_call *call) {
    trf_ints starts = trf_call_ints(call, 1, "starts"), ends = trf_call_ints(call, 2, "ends");
    trf_ints axes = trf_call_ints(call, 3, "axes"), steps = trf_call_ints(call, 4, NULL);
    if (ends.count != starts.count || (axes.count && axes.count != starts.count) ||
        (steps.count && steps.count != starts.count) || starts.count > TRF_MAX_RANK)
        return trf_call_fail(call, "its starts, ends, axes and steps do not match");
    trf_shape shape = call->shape[0];
    trf_tensor *x = call->in[0];
    for (int64_t i = 0; i < starts.count; i++) {
        int axis = trf_call_axis(call, axes.count ? axes.items[i] : i, shape.rank);
        int64_t step = steps.count ? steps.items[i] : 1, back = step < 0;
        if (axis < 0 || !step)
            return trf_call_fail(call, "a step is 0");
        int64_t size = shape.dims[axis], start = clamped(starts.items[i], size, 0, size - back);
        int64_t end = clamped(ends.items[i], size, -back, size - back);
        int64_t count = (end - start + step + (back ? 1 : -1)) / step;
        shape.dims[axis] = count > 0 && size ? count : 0;
        x = count > 0 ? trf_slice(x, axis, start, end < 0 ? -size - 1 : end, step) : NULL;
    }
    return x ? x : trf_call_empty(call, 0, shape);
}

#define PAD_MODES "constant reflect edge wrap"
enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

/* The element that a position outside [0, size) copies. */
static int64_t padded_position(int mode, int64_t position, int64_t size) {
    if (mode == PAD_EDGE || size == 1)
        return position < 0 ? 0 : position < size ? position : size - 1;
    int64_t period = mode == PAD_WRAP ? size : 2 * (size - 1);
    position = (position % period + period) % period;
    return position < size ? position : period - position;
}

static trf_tensor *pad_by_copies(trf_call *call, trf_tensor *x, int mode, const int64_t *before,
                                 const int64_t *after) {
    trf_shape shape = trf_tensor_shape(x);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!before[axis] && !after[axis])
            continue;
        int64_t count = before[axis] + shape.dims[axis] + after[axis];
        int64_t *positions = trf_call_scratch(call, count, sizeof *positions);
        for (int64_t i = 0; positions && i < count; i++)
            positions[i] = padded_position(mode, i - before[axis], shape.dims[axis]);
        x = trf_onnx_take(x, axis, positions, count);
    }
    return x;
}

static bool refuses_pad(const trf_onnx_node *node) {
    return trf_onnx_choice(node, "mode", PAD_MODES) < 0;
}

static trf_tensor *pad_with_fill(trf_call *call, const int64_t *before, const int64_t *after) {
    trf_tensor *padded = trf_pad(call->in[0], before, after), *fill = call->in[2];
    double number = trf_onnx_float(call->node, "value", 0);
    if ((!fill || trf_onnx_uniform(fill, &number)) && number == 0)
        return padded;
    fill = fill ? trf_reshape(fill, TRF_SCALAR) : trf_number(call->graph, number);
    return trf_where(trf_pad(trf_call_bits(call, true, call->shape[0]), before, after), padded,
                     fill);
}

/* Negative pads crop: after a fill is added, but before elements are copied. */
static trf_tensor *crop(trf_call *call, trf_tensor *x, const int64_t *low, const int64_t *high) {
    for (int axis = 0; axis < call->shape[0].rank; axis++) {
        int64_t start = low[axis] < 0 ? -low[axis] : 0;
        int64_t size = trf_tensor_shape(x).dims[axis],
                end = size + (high[axis] < 0 ? high[axis] : 0);
        if (start >= end)
            return trf_call_fail(call, "its negative pads leave no elements");
        x = end - start < size ? trf_slice(x, axis, start, end, 1) : x;
    }
    return x;
}

/* A fill such as -inf cannot enter the ring, but a MaxPool or a Softmax can leave it out. */
static trf_mask padding_as_mask(trf_call *call, int64_t added[2][TRF_MAX_RANK],
                                int64_t given[2][TRF_MAX_RANK]) {
    double fill = trf_onnx_float(call->node, "value", 0);
    if ((call->in[2] && !trf_onnx_uniform(call->in[2], &fill)) || !(fill <= -TRF_MASK_HUGE) ||
        trf_tensor_kind(call->in[0]) != TRF_REAL || trf_tensor_constant(call->in[0]))
        return (trf_mask){0};
    trf_mask mask = trf_mask_of(call, 0);
    if (!mask.keep || mask.fill > -TRF_MASK_HUGE)
        mask = (trf_mask){trf_call_bits(call, true, TRF_SCALAR), call->in[0], fill, false};
    trf_tensor *forms[2] = {mask.keep, mask.base ? mask.base : trf_number(call->graph, 0)};
    for (int i = 0; i < 2; i++) {
        trf_tensor *padded =
            trf_pad(trf_broadcast_to(forms[i], call->shape[0]), added[0], added[1]);
        forms[i] = crop(call, padded, given[0], given[1]);
    }
    return (trf_mask){forms[0], forms[1], fmax(fill, mask.fill), false};
}

static trf_tensor *build_pad(trf_call *call) {
    trf_ints pads = trf_call_ints(call, 1, "pads"), axes = trf_call_ints(call, 3, NULL);
    int rank = call->shape[0].rank, mode = trf_onnx_choice(call->node, "mode", PAD_MODES);
    int64_t count = axes.given ? axes.count : rank;
    if (pads.count != 2 * count || count > rank)
        return trf_call_fail(call, "it needs two pads for each axis");
    int64_t given[2][TRF_MAX_RANK] = {0}, added[2][TRF_MAX_RANK] = {0};
    for (int64_t i = 0; i < 2 * count; i++) {
        int axis = trf_call_axis(call, axes.given ? axes.items[i % count] : i % count, rank);
        if (axis < 0)
            return NULL;
        given[i / count][axis] = pads.items[i];
        added[i / count][axis] = pads.items[i] < 0 ? 0 : pads.items[i];
    }
    trf_shape padded = call->shape[0];
    for (int axis = 0; axis < rank; axis++)
        padded.dims[axis] += given[0][axis] + given[1][axis];
    if (trf_shape_is_empty(padded))
        return trf_call_empty(call, 0, padded);
    if (mode == PAD_CONSTANT) {
        call->out[0].mask = padding_as_mask(call, added, given);
        return crop(call, pad_with_fill(call, added[0], added[1]), given[0], given[1]);
    }
    return pad_by_copies(call, crop(call, call->in[0], given[0], given[1]), mode, added[0],
                         added[1]);
}

static bool refuses_blocks(const trf_onnx_node *node) {
    return trf_onnx_choice(node, "mode", "DCR CRD") < 0;
}

/* DepthToSpace and SpaceToDepth. The channel comes last within the depth, or first with CRD. */
static trf_tensor *build_blocks(trf_call *call) {
    const int64_t *d = call->shape[0].dims, b = trf_call_int(call, "blocksize", 0);
    bool crd = trf_onnx_choice(call->node, "mode", "DCR CRD");
    if (!trf_call_rank(call, 4, 4) || b < 1 || b > UINT16_MAX)
        return trf_call_fail(call, "`blocksize` must be from 1 to %d", UINT16_MAX);
    if (trf_onnx_is(call->node, "SpaceToDepth")) {
        trf_tensor *x = trf_reshape(call->in[0], TRF_SHAPE(d[0], d[1], d[2] / b, b, d[3] / b, b));
        x = trf_transpose(x, crd ? (int[]){0, 1, 3, 5, 2, 4} : (int[]){0, 3, 5, 1, 2, 4});
        return trf_reshape(x, TRF_SHAPE(d[0], -1, d[2] / b, d[3] / b));
    }
    trf_tensor *x = trf_reshape(call->in[0], crd ? TRF_SHAPE(d[0], -1, b, b, d[2], d[3])
                                                 : TRF_SHAPE(d[0], b, b, -1, d[2], d[3]));
    x = trf_transpose(x, crd ? (int[]){0, 1, 4, 2, 5, 3} : (int[]){0, 3, 4, 1, 5, 2});
    return trf_reshape(x, TRF_SHAPE(d[0], -1, d[2] * b, d[3] * b));
}

#define MOVES .inputs = 1, .moved_inputs = TRF_IN(0)
#define MOVES_ANY MOVES, .empty_inputs = TRF_IN(0)
#define BLOCKS                                                                                     \
    build_blocks, MOVES, .attributes = "blocksize mode", .refuses = refuses_blocks,                \
                         .refusal = "`mode` is not DCR or CRD"

const trf_onnx_operator trf_onnx_layouts[] = {
    {"Concat", build_concat, .inputs = 1, .attributes = "axis", .moved_inputs = TRF_IN_ALL,
     .empty_inputs = TRF_IN_ALL},
    {"DepthToSpace", BLOCKS},
    {"Expand", build_expand, MOVES_ANY, .public_inputs = TRF_IN(1)},
    {"Flatten", build_flatten, MOVES_ANY, .attributes = "axis"},
    {"Identity", build_identity, MOVES_ANY},
    {"Pad", build_pad, .inputs = 1, .attributes = "mode pads value",
     .public_inputs = TRF_IN(1) | TRF_IN(3), .literal_inputs = TRF_IN(2), .empty_inputs = TRF_IN(2),
     .refuses = refuses_pad, .refusal = "`mode` is not constant, reflect, edge or wrap"},
    {"Reshape", build_reshape, MOVES_ANY, .attributes = "allowzero", .public_inputs = TRF_IN(1)},
    {"Slice", build_slice, MOVES_ANY, .attributes = "starts ends axes",
     .public_inputs = TRF_IN(1) | TRF_IN(2) | TRF_IN(3) | TRF_IN(4)},
    {"SpaceToDepth", BLOCKS},
    {"Split", build_split, MOVES_ANY, .attributes = "axis split num_outputs",
     .public_inputs = TRF_IN(1)},
    {"Squeeze", build_squeeze, MOVES_ANY, .attributes = "axes", .public_inputs = TRF_IN(1)},
    {"Tile", build_tile, MOVES_ANY, .public_inputs = TRF_IN(1)},
    {"Transpose", build_transpose, MOVES, .attributes = "perm"},
    {"Unsqueeze", build_unsqueeze, MOVES_ANY, .attributes = "axes", .public_inputs = TRF_IN(1)},
    {0}};
