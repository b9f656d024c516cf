/* Batch, layer and mean normalization. */
#include <math.h>

#include "nn/layer.h"

static const char batch_norm_name[] = "batch_norm";

static bool fits_channels(trf_tensor *x, const trf_tensor *values, const char *what) {
    if (x->shape.rank < 2) {
        trf_refuse(x->graph, "%s: it needs [batch, channels, ...], not %s", batch_norm_name,
                   trf_shape_text(x->shape).text);
        return false;
    }
    return trf_check_shape(values, TRF_SHAPE(x->shape.dims[1]), batch_norm_name, what);
}

trf_tensor *trf_batch_norm_given(trf_tensor *x, trf_tensor *scale, trf_tensor *bias,
                                 trf_tensor *mean, trf_tensor *variance, double epsilon) {
    if (!TRF_USABLE(x, mean, variance) || !fits_channels(x, scale, "the scale") ||
        !fits_channels(x, bias, "the bias") || !fits_channels(x, mean, "the mean") ||
        !fits_channels(x, variance, "the variance") || !trf_check_epsilon(x->graph, epsilon))
        return NULL;
    trf_tensor *factor = trf_rsqrt(trf_offset(variance, epsilon));
    factor = trf_along_channels(scale ? trf_mul(factor, scale) : factor, x);
    trf_tensor *y = trf_mul(trf_sub(x, trf_along_channels(mean, x)), factor);
    return trf_add_bias(y, trf_along_channels(bias, x));
}

trf_tensor *trf_batch_norm_training_given(trf_tensor *x, trf_tensor *scale, trf_tensor *bias,
                                          double epsilon, trf_tensor **mean,
                                          trf_tensor **variance) {
    static const int channels_first[TRF_MAX_RANK] = {1, 0, 2, 3, 4, 5, 6, 7};
    bool fit =
        TRF_USABLE(x) && fits_channels(x, scale, "the scale") && fits_channels(x, bias, "the bias");
    trf_tensor *turned = fit ? trf_transpose(trf_cast(x, TRF_REAL), channels_first) : NULL;
    trf_shape shape = trf_tensor_shape(turned);
    trf_tensor *rows = trf_reshape(turned, TRF_SHAPE(shape.dims[0], -1));
    trf_tensor *middle = trf_mean(rows, TRF_AXIS(1), true), *centred = trf_sub(rows, middle);
    if (mean)
        *mean = trf_reshape(middle, TRF_SHAPE(-1));
    if (variance)
        *variance = trf_reshape(trf_mean_square(centred), TRF_SHAPE(-1));
    trf_tensor *y = trf_rms_divide(centred, centred, epsilon);
    y = trf_transpose(trf_reshape(y, shape), channels_first);
    if (!y)
        return NULL;
    return trf_add_bias(scale ? trf_mul(y, trf_along_channels(scale, x)) : y,
                        trf_along_channels(bias, x));
}

static trf_tensor *scale_of(const trf_layer *layer, trf_shape shape) {
    const trf_parameter_options *given = layer->options.weight;
    return trf_layer_parameter(layer, "weight", shape,
                               given ? given : TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .value = 1));
}

static trf_tensor *statistic(const trf_layer *layer, const char *part, trf_shape shape,
                             double start) {
    return trf_layer_parameter(
        layer, part, shape,
        TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .value = start, .frozen = true));
}

static void move_toward(trf_tensor *running, trf_tensor *seen, double momentum) {
    trf_assign(running, trf_add(running, trf_scale(trf_sub(seen, running), momentum)));
}

static trf_tensor *batch_norm(const trf_layer *layer, trf_tensor *x, bool training) {
    const trf_layer_options *options = &layer->options;
    if (!fits_channels(x, NULL, ""))
        return NULL;
    trf_shape shape = TRF_SHAPE(x->shape.dims[1]);
    trf_tensor *scale = scale_of(layer, shape), *bias = trf_layer_bias(layer, "bias", shape);
    trf_tensor *running_mean = statistic(layer, "running_mean", shape, 0);
    trf_tensor *running_var = statistic(layer, "running_var", shape, 1);
    if (!training)
        return trf_batch_norm_given(x, scale, bias, running_mean, running_var, options->epsilon);

    double samples = (double)x->count / (double)shape.dims[0];
    if (samples < 2)
        return trf_refuse(x->graph, "%s: training needs more than one value a channel",
                          batch_norm_name);
    if (!(options->momentum > 0 && options->momentum <= 1))
        return trf_refuse(x->graph, "%s: the momentum must be between 0 and 1", batch_norm_name);
    trf_tensor *mean, *variance;
    trf_tensor *y =
        trf_batch_norm_training_given(x, scale, bias, options->epsilon, &mean, &variance);
    move_toward(running_mean, mean, options->momentum);
    move_toward(running_var, trf_scale(variance, samples / (samples - 1)), options->momentum);
    return y;
}

trf_tensor *trf_batch_norm(trf_tensor *x, const char *name, bool training,
                           const trf_layer_options *options) {
    trf_layer layer;
    if (!trf_layer_begin(&layer, x, name, options))
        return NULL;
    return trf_layer_end(&layer, batch_norm(&layer, x, training));
}

trf_tensor *trf_layer_norm(trf_tensor *x, const char *name, int axis,
                           const trf_layer_options *options) {
    trf_layer layer;
    if (!trf_layer_begin(&layer, x, name, options))
        return NULL;
    if (!trf_find_axis(x, "layer_norm", &axis))
        return trf_layer_end(&layer, NULL);
    trf_shape shape = {0};
    for (int i = axis; i < x->shape.rank; i++)
        shape.dims[shape.rank++] = x->shape.dims[i];
    trf_tensor *y =
        trf_mul(trf_standardize(x, axis, layer.options.epsilon), scale_of(&layer, shape));
    return trf_layer_end(&layer, trf_add_bias(y, trf_layer_bias(&layer, "bias", shape)));
}

/* ---- Mean normalization ---- */

static void extremes_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    int64_t columns = node->count / 2;
    for (int64_t i = 0; i < node->inputs[0]->count; i++) {
        double x = inputs[0][i], *high = out + i % columns, *low = high + columns;
        *high = i < columns ? x : fmax(*high, x);
        *low = i < columns ? -x : fmax(*low, -x);
    }
}

/* Rows of [x, -x] among which each column's largest is found. An owner offers only its best. */
static trf_tensor *candidates(trf_tensor *part) {
    static const trf_op by_owner = {.name = "extremes",
                                    .flags = TRF_OWNER_SIDE,
                                    .evaluate = extremes_evaluate,
                                    .gradient = trf_no_gradient};
    if (part->owner)
        return trf_apply(&by_owner, TRF_INPUTS(part), TRF_SHAPE(1, 2 * part->shape.dims[1]),
                         TRF_REAL, NULL, 0);
    return trf_concat(TRF_INPUTS(part, trf_neg(part)), 1);
}

trf_tensor *trf_mean_normalize(trf_tensor *const *parts, size_t count, trf_tensor **mean,
                               trf_tensor **range) {
    trf_tensor *x = trf_cast(trf_concat(parts, count, 0), TRF_REAL), **offers = NULL;
    if (x && x->shape.rank != 2)
        x = trf_refuse(x->graph, "mean_normalize: the parts must be [rows, columns], not %s",
                       trf_shape_text(parts[0]->shape).text);
    if (x)
        offers = trf_arena_alloc(&x->graph->arena, count, sizeof *offers);
    for (size_t i = 0; offers && i < count; i++)
        offers[i] = candidates(parts[i]);
    trf_tensor *best = offers ? trf_max(trf_concat(offers, count, 0), TRF_AXIS(0), false) : NULL;
    trf_tensor *spread = trf_sum(trf_reshape(best, TRF_SHAPE(2, -1)), TRF_AXIS(0), false);
    trf_tensor *middle = trf_stop_gradient(trf_mean(x, TRF_AXIS(0), false));
    spread = trf_stop_gradient(spread);
    if (mean)
        *mean = middle;
    if (range)
        *range = spread;
    return trf_div(trf_sub(x, middle), trf_add(spread, trf_not(trf_positive(spread))));
}
