/* Dense, embedding and convolution layers, global pooling and dropout. */
#include <inttypes.h>
#include <math.h>

#include "nn/layer.h"

/* The least precision holds this many bits, so the mask's odds are exact at every precision. */
enum { DROPOUT_BITS = 10 };

static trf_tensor *dense(const trf_layer *layer, trf_tensor *x, int64_t units) {
    trf_shape shape = x->shape;
    int given = layer->options.leading_dims;
    int leading = given < 0 ? shape.rank + given : shape.rank == 1 ? given - 1 : given;
    if (leading < 0 || leading >= shape.rank)
        return trf_refuse(x->graph, "dense: the shape %s cannot keep %d leading dimensions",
                          trf_shape_text(shape).text, given);
    int64_t rows = trf_lines_of(shape, leading).outer;
    trf_tensor *weight = trf_layer_weight(layer, "weight", TRF_SHAPE(x->count / rows, units));
    trf_tensor *y = trf_matmul(trf_reshape(x, TRF_SHAPE(rows, -1)), weight);
    shape.rank = leading + 1;
    shape.dims[leading] = units;
    return trf_reshape(trf_add_bias(y, trf_layer_bias(layer, "bias", TRF_SHAPE(units))), shape);
}

trf_tensor *trf_dense_with(trf_tensor *x, const char *name, int64_t units,
                           const trf_layer_options *options) {
    trf_layer layer;
    if (!trf_layer_begin(&layer, x, name, options))
        return NULL;
    return trf_layer_end(&layer, dense(&layer, x, units));
}

trf_tensor *trf_dense(trf_tensor *x, const char *name, int64_t units) {
    return trf_dense_with(x, name, units, NULL);
}

static trf_tensor *embedding(trf_tensor *table, trf_tensor *ids, int64_t padding_idx) {
    if (!table || ids->kind != TRF_INTEGER)
        return trf_lookup_table_v2(table, ids, padding_idx);
    int64_t rows = table->shape.dims[0];
    if (padding_idx == TRF_NO_PADDING)
        return trf_gather(table, ids, 0);
    if (padding_idx < -rows || padding_idx >= rows)
        return trf_refuse(table->graph,
                          "embedding: padding_idx %" PRId64 " is outside the %" PRId64 " rows",
                          padding_idx, rows);
    trf_tensor *padding = trf_integer(table->graph, (padding_idx + rows) % rows);
    trf_tensor *used = trf_not_equal(trf_counting(table->graph, rows), padding);
    return trf_gather(trf_mul(trf_reshape(used, TRF_SHAPE(rows, 1)), table), ids, 0);
}

trf_tensor *trf_embedding(trf_tensor *ids, const char *name, int64_t rows, int64_t width,
                          int64_t padding_idx, const trf_layer_options *options) {
    trf_layer layer;
    if (!trf_layer_begin(&layer, ids, name, options))
        return NULL;
    trf_tensor *table = trf_layer_weight(&layer, "weight", TRF_SHAPE(rows, width));
    return trf_layer_end(&layer, embedding(table, ids, padding_idx));
}

static trf_tensor *conv2d(const trf_layer *layer, trf_tensor *x, int64_t filters,
                          const trf_window *window) {
    if (x->shape.rank != 4)
        return trf_refuse(x->graph, "conv2d: it needs [batch, channels, height, width], not %s",
                          trf_shape_text(x->shape).text);
    if (!window || window->kernel[0] < 1 || window->kernel[1] < 1)
        return trf_refuse(x->graph, "conv2d: the window must give the kernel's height and width");
    int64_t groups = window->groups ? window->groups : 1, channels = x->shape.dims[1];
    if (groups < 1 || channels % groups || filters % groups)
        return trf_refuse(x->graph,
                          "conv2d: %" PRId64 " groups do not divide %" PRId64
                          " channels and %" PRId64 " filters",
                          groups, channels, filters);
    trf_shape shape = TRF_SHAPE(filters, channels / groups, window->kernel[0], window->kernel[1]);
    trf_tensor *y = trf_conv(x, trf_layer_weight(layer, "weight", shape), window);
    return trf_add_bias(y,
                        trf_along_channels(trf_layer_bias(layer, "bias", TRF_SHAPE(filters)), x));
}

trf_tensor *trf_conv2d(trf_tensor *x, const char *name, int64_t filters, const trf_window *window,
                       const trf_layer_options *options) {
    trf_layer layer;
    if (!trf_layer_begin(&layer, x, name, options))
        return NULL;
    return trf_layer_end(&layer, conv2d(&layer, x, filters, window));
}

/* x as [batch, channels, everything else]. */
static trf_tensor *planes(trf_tensor *x) {
    if (x && x->shape.rank < 3)
        return trf_refuse(x->graph, "global pooling needs [batch, channels, ...], not %s",
                          trf_shape_text(x->shape).text);
    return x ? trf_reshape(x, TRF_SHAPE(x->shape.dims[0], x->shape.dims[1], -1)) : NULL;
}

trf_tensor *trf_global_average_pool(trf_tensor *x) {
    return trf_mean(planes(x), TRF_AXIS(2), false);
}

trf_tensor *trf_global_max_pool(trf_tensor *x) {
    return trf_max(planes(x), TRF_AXIS(2), false);
}

trf_tensor *trf_dropout(trf_tensor *x, double rate) {
    if (!TRF_USABLE(x))
        return NULL;
    double dropped = ldexp(round(ldexp(rate, DROPOUT_BITS)), -DROPOUT_BITS);
    if (!(rate >= 0 && dropped < 1))
        return trf_refuse(x->graph, "dropout: the rate must be at least 0 and below 1, not %g",
                          rate);
    if (dropped == 0)
        return x;
    trf_tensor *keep = trf_greater_equal(trf_random(x->graph, x->shape, DROPOUT_BITS),
                                         trf_number(x->graph, dropped));
    return trf_scale(trf_mul(keep, x), 1 / (1 - dropped));
}
