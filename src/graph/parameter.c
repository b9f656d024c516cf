/* Parameters as a graph sees them: leaves with an initial value, and assignments to them. */
#include "graph/parameter.h"

#include "graph/ports.h"

static const trf_op parameter_op = {.name = "parameter"},
                    stored_op = {.name = "stored", .flags = TRF_EXACT};

trf_tensor *trf_find_parameter(trf_graph *graph, const char *name, trf_shape shape) {
    if (!name)
        return trf_refuse(graph, "a parameter needs a name");
    if (trf_shape_count(shape) < 0)
        return trf_refuse(graph, "the parameter '%s' cannot have the shape %s", name,
                          trf_shape_text(shape).text);
    trf_tensor *node = trf_find_named(graph, name, true);
    if (node && !trf_shape_equal(node->shape, shape))
        return trf_refuse(graph, "the parameter '%s' is asked for with the shapes %s and %s", name,
                          trf_shape_text(node->shape).text, trf_shape_text(shape).text);
    return node;
}

trf_tensor *trf_add_parameter(trf_graph *graph, trf_shape shape, trf_source source, bool secret) {
    source.kind = TRF_SOURCE_PARAMETER;
    trf_tensor *node = trf_add_source(graph, &parameter_op, shape, TRF_REAL, source);
    if (node)
        node->secret = secret;
    return node;
}

trf_tensor *trf_state(trf_graph *graph, const char *name, trf_shape shape, double value, int bits,
                      bool secret) {
    trf_tensor *existing = trf_find_parameter(graph, name, shape);
    if (existing || trf_graph_error(graph)->status)
        return existing;
    trf_source source = {.name = name, .bits = bits, .initial = trf_number(graph, value)};
    source.options = *TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .value = value, .frozen = true,
                                            .learning_rate_factor = 1);
    return trf_add_parameter(graph, shape, source, secret);
}

trf_tensor *trf_cache(trf_graph *graph, const char *name, trf_shape shape) {
    return trf_add_parameter(graph, shape, (trf_source){.name = name, .is_cache = true}, true);
}

static bool is_parameter(const trf_tensor *x) {
    if (!x->source || x->source->kind != TRF_SOURCE_PARAMETER)
        trf_refuse(x->graph, "a %s is not a parameter", x->op->name);
    return x->source && !x->graph->error.status;
}

trf_tensor *trf_stored(trf_tensor *parameter) {
    if (!TRF_USABLE(parameter) || !is_parameter(parameter))
        return NULL;
    trf_tensor *node = trf_leaf(parameter->graph, &stored_op, parameter->shape, TRF_REAL);
    if (node) {
        node->source = parameter->source;
        node->secret = parameter->secret;
    }
    return node;
}

void trf_assign(trf_tensor *parameter, trf_tensor *value) {
    if (!TRF_USABLE(parameter, value) || !is_parameter(parameter))
        return;
    trf_graph *graph = parameter->graph;
    const char *name = parameter->source->name;
    if (!trf_shape_equal(parameter->shape, value->shape))
        trf_refuse(graph, "the parameter '%s' has the shape %s, not %s", name,
                   trf_shape_text(parameter->shape).text, trf_shape_text(value->shape).text);
    if (value->secret && !parameter->secret)
        trf_refuse(graph, "the parameter '%s' is public and cannot take a secret", name);
    for (size_t i = 0; i < graph->sinks.count; i++) {
        const trf_tensor *other = graph->sinks.items[i].parameter;
        if (other && other->source == parameter->source)
            trf_refuse(graph, "the parameter '%s' is assigned twice", name);
    }
    /* A copy of a parameter keeps the bits that ops on it do not see. */
    if (value->op == &parameter_op)
        value = trf_stored(value);
    trf_sink sink = {.kind = TRF_SINK_ASSIGN, .value = value, .parameter = parameter};
    if (!graph->error.status)
        (void)TRF_PUSH(&graph->error, graph->sinks, sink);
}
