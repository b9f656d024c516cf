#include "nn/layer.h"

#include "base/sized.h"

bool trf_layer_begin(trf_layer *layer, trf_tensor *x, const char *name,
                     const trf_layer_options *options) {
    if (!TRF_USABLE(x))
        return false;
    if (!name || !*name) {
        trf_refuse(x->graph, "a layer needs a name");
        return false;
    }
    *layer = (trf_layer){.graph = x->graph, .name = name, .outer = x->graph->layer};
    trf_layer_options *o = &layer->options;
    trf_read_sized(o, sizeof *o, options);
    o->leading_dims += !o->leading_dims;
    o->epsilon = o->epsilon == 0 ? 1e-5 : o->epsilon;
    o->momentum = o->momentum == 0 ? 0.1 : o->momentum;
    trf_graph_layer(x->graph, name);
    return true;
}

trf_tensor *trf_layer_end(const trf_layer *layer, trf_tensor *y) {
    layer->graph->layer = layer->outer;
    return layer->graph->error.status ? NULL : y;
}

trf_tensor *trf_layer_parameter(const trf_layer *layer, const char *part, trf_shape shape,
                                const trf_parameter_options *options) {
    const char *name = trf_arena_format(&layer->graph->arena, "%s.%s", layer->name, part);
    return layer->graph->error.status ? NULL : trf_parameter(layer->graph, name, shape, options);
}

trf_tensor *trf_layer_weight(const trf_layer *layer, const char *part, trf_shape shape) {
    const trf_parameter_options *given = layer->options.weight;
    return trf_layer_parameter(
        layer, part, shape,
        given ? given : TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .init = TRF_INIT_XAVIER));
}

trf_tensor *trf_layer_bias(const trf_layer *layer, const char *part, trf_shape shape) {
    const trf_parameter_options *given = layer->options.bias;
    if (layer->options.no_bias)
        return NULL;
    return trf_layer_parameter(layer, part, shape,
                               given ? given : TRF_PARAMETER_OPTIONS(.dtype = TRF_F32));
}

trf_tensor *trf_add_bias(trf_tensor *x, trf_tensor *bias) {
    return bias ? trf_add(x, bias) : x;
}

trf_tensor *trf_along_channels(trf_tensor *values, const trf_tensor *x) {
    return trf_reshape(values, (trf_shape){x->shape.rank - 1, {-1, 1, 1, 1, 1, 1, 1}});
}

bool trf_check_shape(const trf_tensor *x, trf_shape shape, const char *op, const char *what) {
    if (!x || trf_shape_equal(x->shape, shape))
        return true;
    trf_refuse(x->graph, "%s: %s must have the shape %s, not %s", op, what,
               trf_shape_text(shape).text, trf_shape_text(x->shape).text);
    return false;
}

trf_tensor *trf_fit_labels(const trf_tensor *scores, trf_tensor *labels, int axis, const char *op) {
    trf_shape with_one = scores->shape, without = {0};
    with_one.dims[axis] = 1;
    for (int i = 0; i < with_one.rank; i++)
        if (i != axis)
            without.dims[without.rank++] = with_one.dims[i];
    bool hard = labels->kind == TRF_INTEGER;
    if (hard &&
        (trf_shape_equal(labels->shape, with_one) || trf_shape_equal(labels->shape, without)))
        return trf_reshape(labels, without);
    if (!hard && trf_shape_equal(labels->shape, scores->shape))
        return labels;
    return trf_refuse(
        labels->graph,
        "%s: the labels must be integers of shape %s or %s, or reals or bits of shape "
        "%s, not %s of shape %s",
        op, trf_shape_text(without).text, trf_shape_text(with_one).text,
        trf_shape_text(scores->shape).text, hard ? "integers" : "reals or bits",
        trf_shape_text(labels->shape).text);
}
