/* Resize, one axis at a time: each element is a public mixture of a few near ones. */
#include <math.h>

#include "onnx/call.h"

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TENSORFLOW };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };

/* As in onnxruntime, a place this near to the middle between two elements counts as the middle. */
#define TIE 1e-6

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
    float scale;
} stretch;

/* Where in the input an element of the output lies. Other runtimes work this out in float32, whose
 * rounding decides which element is the nearest. */
static float origin(const method *m, stretch s, int64_t index) {
    float x = (float)index, from = (float)s.from, to = (float)s.to;
    float centred = (x + 0.5F) / s.scale - 0.5F;
    switch (m->mapping) {
    case SYMMETRIC: return from / 2 * (1 - to / (from * s.scale)) + (x + 0.5F) / s.scale - 0.5F;
    case PYTORCH: return s.to > 1 ? centred : 0;
    case ALIGN_CORNERS: return s.to > 1 ? x * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC: return x / s.scale;
    case TENSORFLOW: return (x + 0.5F) / s.scale;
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
        double at = origin(m, s, i);
        const double rounded[] = {ceil(at - 0.5 - TIE), floor(at + 0.5 + TIE), floor(at), ceil(at)};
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

/* Each element of the output mixes `taps` of the input; both tables are [taps, elements]. */
typedef struct mixture {
    int64_t taps, *positions;
    double squeeze, *weights;
} mixture;

/* Positions outside repeat the edge. */
static void weigh(const method *m, stretch s, int64_t index, const mixture *mix) {
    double at = origin(m, s, index), total = 0;
    int64_t position = (int64_t)floor(at) + 1 - mix->taps / 2, end = mix->taps * s.to;
    for (int64_t i = index; i < end; i += s.to, position++) {
        bool left_out = m->exclude_outside && (position < 0 || position >= s.from);
        mix->positions[i] = inside((double)position, s.from);
        mix->weights[i] = left_out ? 0 : kernel(m, ((double)position - at) * mix->squeeze);
        total += mix->weights[i];
    }
    for (int64_t i = index; i < end; i += s.to)
        mix->weights[i] /= total;
}

static trf_tensor *interpolate(trf_call *call, const method *m, trf_tensor *x, int axis,
                               stretch s) {
    mixture mix = {.squeeze = m->antialias ? fminf(s.scale, 1) : 1};
    mix.taps = 2 * (int64_t)ceil((m->mode == LINEAR ? 1 : 2) / mix.squeeze);
    int64_t count = trf_shape_count(TRF_SHAPE(mix.taps, s.to));
    mix.positions = trf_call_scratch(call, count, sizeof *mix.positions);
    mix.weights = trf_call_scratch(call, count, sizeof *mix.weights);
    if (!mix.positions || !mix.weights)
        return NULL;
    for (int64_t i = 0; i < s.to; i++)
        weigh(m, s, i, &mix);
    trf_tensor *sum = NULL;
    for (int64_t i = 0; i < count && !trf_call_failed(call); i += s.to) {
        trf_tensor *weights = trf_constant(call->graph, TRF_SHAPE(s.to), TRF_F64, mix.weights + i);
        weights = trf_onnx_along(weights, axis, call->shape[0].rank);
        sum = trf_onnx_plus(trf_mul(trf_onnx_take(x, axis, mix.positions + i, s.to), weights), sum);
    }
    return sum;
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
        stretch s = {shape.dims[axis], trf_onnx_whole(to),
                     (float)(given == 3 ? to / from : numbers[i])};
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
