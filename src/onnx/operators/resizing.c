/* Resize, one axis at a time: a gather for the nearest element, else a public matrix. */
#include <math.h>

#include "onnx/call.h"

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TENSORFLOW };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };

typedef struct method {
    int mode, mapping, rounding;
    double cubic_a;
    bool exclude_outside, antialias;
} method;

static method method_of(const trf_onnx_node *node) {
    return (method){
        trf_onnx_choice(node, "mode", "nearest linear cubic"),
        trf_onnx_choice(node, "coordinate_transformation_mode",
                        "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                        "asymmetric tf_half_pixel_for_nn"),
        trf_onnx_choice(node, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
        trf_onnx_float(node, "cubic_coeff_a", -0.75),
        trf_onnx_int(node, "exclude_outside", 0),
        trf_onnx_int(node, "antialias", 0)};
}

static bool refuses_resize(const trf_onnx_node *node) {
    method m = method_of(node);
    return m.mode < 0 || m.mapping < 0 || m.rounding < 0 || node->input_count < 3 ||
           trf_onnx_choice(node, "keep_aspect_ratio_policy", "stretch") < 0;
}

typedef struct stretch {
    int64_t from, to;
    double scale;
} stretch;

/* Where in the input an element of the output lies. */
static double origin(const method *m, stretch s, int64_t index) {
    double x = (double)index, from = (double)s.from, to = (double)s.to;
    double centred = (x + 0.5) / s.scale - 0.5;
    switch (m->mapping) {
    case SYMMETRIC: return centred + from / 2 * (1 - to / (from * s.scale));
    case PYTORCH: return s.to > 1 ? centred : 0;
    case ALIGN_CORNERS: return s.to > 1 ? x * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC: return x / s.scale;
    case TENSORFLOW: return centred + 0.5;
    default: return centred;
    }
}

static int64_t inside(double position, int64_t size) {
    return (int64_t)fmin(fmax(position, 0), (double)(size - 1));
}

static trf_tensor *take_nearest(trf_call *call, const method *m, trf_tensor *x, int axis,
                                stretch s) {
    int64_t *positions = trf_call_scratch(call, s.to, sizeof *positions);
    for (int64_t i = 0; positions && i < s.to; i++) {
        /* Exporters mean exact ratios, which a rounded scale can miss by a hair. */
        double at = round(origin(m, s, i) * 0x1p20) * 0x1p-20;
        const double rounded[] = {ceil(at - 0.5), floor(at + 0.5), floor(at), ceil(at)};
        positions[i] = inside(rounded[m->rounding], s.from);
    }
    return trf_onnx_take(x, axis, positions, s.to);
}

static double kernel(const method *m, double distance) {
    double d = fabs(distance), a = m->cubic_a;
    if (m->mode == LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/* Fills in column `index` of a [from, to] matrix. Elements outside repeat the edge. */
static void weigh(const method *m, stretch s, int64_t index, double *matrix) {
    double at = origin(m, s, index), squeeze = m->antialias ? fmin(s.scale, 1) : 1, total = 0;
    int64_t radius = (int64_t)ceil(2 / squeeze), middle = (int64_t)floor(at);
    for (int64_t i = middle - radius; i <= middle + radius; i++) {
        if (m->exclude_outside && (i < 0 || i >= s.from))
            continue;
        double weight = kernel(m, ((double)i - at) * squeeze);
        matrix[inside((double)i, s.from) * s.to + index] += weight;
        total += weight;
    }
    for (int64_t i = 0; i < s.from; i++)
        matrix[i * s.to + index] /= total;
}

static trf_tensor *interpolate(trf_call *call, const method *m, trf_tensor *x, int axis,
                               stretch s) {
    trf_shape shape = TRF_SHAPE(s.from, s.to);
    double *matrix = trf_call_scratch(call, trf_shape_count(shape), sizeof *matrix);
    if (!matrix)
        return NULL;
    for (int64_t i = 0; i < s.to; i++)
        weigh(m, s, i, matrix);
    int undo[TRF_MAX_RANK];
    x = trf_onnx_move_last(x, TRF_AXIS(axis), undo);
    return trf_transpose(trf_matmul(x, trf_constant(call->graph, shape, TRF_F64, matrix)), undo);
}

static trf_tensor *build_resize(trf_call *call) {
    trf_shape shape = call->shape[0];
    size_t given = call->in[3] ? 3 : 2;
    trf_ints axes = trf_call_ints(call, TRF_NO_INPUT, "axes");
    int64_t count = axes.given ? axes.count : shape.rank;
    if (!call->in[given] || trf_call_ints(call, given, NULL).count != count ||
        (axes.count && !trf_call_axes(call, axes, shape.rank)))
        return trf_call_fail(call, "it needs a scale or a size for each axis");
    const double *numbers = trf_tensor_constant(call->in[given]);
    method m = method_of(call->node);
    trf_tensor *x = call->in[0];
    for (int i = 0; i < count; i++) {
        int axis = axes.given ? trf_call_axis(call, axes.items[i], shape.rank) : i;
        double from = (double)shape.dims[axis];
        /* The size follows from a scale in float32, as it does in other runtimes. */
        double to = given == 3 ? numbers[i] : (float)(numbers[i] * from);
        stretch s = {shape.dims[axis], trf_onnx_whole(to), given == 3 ? to / from : numbers[i]};
        if (s.to < 1)
            return trf_call_fail(call, "the result " TRF_ONNX_EMPTY);
        if (m.mapping == ALIGN_CORNERS && to != (double)s.to) /* runtimes disagree on this */
            return trf_call_refuse(call);
        if (s.scale != 1)
            x = (m.mode == NEAREST ? take_nearest : interpolate)(call, &m, x, axis, s);
    }
    return x;
}

const trf_onnx_operator trf_onnx_resizing[] = {
    {"Resize", build_resize, .inputs = 1, .public_inputs = TRF_IN(1) | TRF_IN(2) | TRF_IN(3),
     .attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
                   "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     .refuses = refuses_resize,
     .refusal = "it crops, keeps the aspect ratio, aligns corners while scaling to a size that is "
                "not whole, or is from before opset 11"},
    {0}};
