/* Parameters as a graph sees them: leaves with an initial value, and assignments to them. */
#include <math.h>
#include <string.h>

#include "graph/ports.h"
#include "trefoil/ops.h"

enum { RANDOM_BITS = 20, MAX_STORED_BITS = 50 };

static const trf_op parameter_op = {.name = "parameter"},
                    stored_op = {.name = "stored", .flags = TRF_EXACT},
                    initial_op = {.name = "weight", .flags = TRF_EXACT};

/* Matrices are [in, out] or [out, in], and kernels [out, in, ...]: the sum is the same. */
static double xavier_limit(trf_shape shape) {
    int64_t fans = shape.dims[0] + shape.dims[shape.rank > 1];
    for (int i = 2; i < shape.rank; i++)
        fans *= shape.dims[i];
    return sqrt(6 / (double)fans);
}

static trf_tensor *initial_value(trf_graph *graph, const char *name, trf_shape shape,
                                 const trf_parameter_options *options) {
    switch (options->init) {
    case TRF_INIT_CONSTANT: return trf_number(graph, options->value);
    case TRF_INIT_ARRAY: {
        trf_source source = {.name = name,
                             .dtype = options->dtype,
                             .data = options->data,
                             .bits = options->fraction_bits};
        return trf_add_weight(graph, &initial_op, shape, options->owner, source, true);
    }
    case TRF_INIT_XAVIER:
    case TRF_INIT_UNIFORM: {
        double limit = options->init == TRF_INIT_XAVIER ? xavier_limit(shape) : options->value;
        return trf_offset(trf_scale(trf_random(graph, shape, RANDOM_BITS), 2 * limit), -limit);
    }
    case TRF_INIT_EXISTING: return NULL;
    }
    return trf_refuse(graph, "the parameter '%s' has an unknown initializer", name);
}

static trf_tensor *add_parameter(trf_graph *graph, trf_shape shape, trf_source source,
                                 bool secret) {
    if (!source.name)
        return trf_refuse(graph, "a parameter needs a name");
    if (trf_shape_count(shape) < 0)
        return trf_refuse(graph, "the parameter '%s' cannot have the shape %s", source.name,
                          trf_shape_text(shape).text);
    trf_tensor *node = trf_find_named(graph, source.name, true);
    if (node && !trf_shape_equal(node->shape, shape))
        return trf_refuse(graph, "the parameter '%s' is asked for with the shapes %s and %s",
                          source.name, trf_shape_text(node->shape).text,
                          trf_shape_text(shape).text);
    if (node)
        return node;
    source.kind = TRF_SOURCE_PARAMETER;
    source.initial = initial_value(graph, source.name, shape, &source.options);
    source.options.data = NULL;
    node = trf_add_source(graph, &parameter_op, shape, TRF_REAL, source);
    if (node)
        node->secret = secret;
    return node;
}

trf_tensor *trf_parameter(trf_graph *graph, const char *name, trf_shape shape,
                          const trf_parameter_options *options) {
    trf_source source = {.name = name};
    if (options)
        memcpy(&source.options, options,
               options->size < sizeof *options ? options->size : sizeof *options);
    source.options.size = sizeof source.options;
    if (source.options.learning_rate_factor == 0)
        source.options.learning_rate_factor = 1;
    if (name && source.options.dtype != TRF_F32 && source.options.dtype != TRF_F64)
        return trf_refuse(graph, "the parameter '%s' needs the type TRF_F32 or TRF_F64", name);
    if (name && shape.rank == 0)
        return trf_refuse(graph, "the parameter '%s' needs a shape with at least one dimension",
                          name);
    source.bits = source.options.fraction_bits;
    if (name && (source.bits < 0 || source.bits > MAX_STORED_BITS))
        return trf_refuse(graph, "the parameter '%s' can have at most %d fraction bits", name,
                          MAX_STORED_BITS);
    return add_parameter(graph, shape, source, true);
}

trf_tensor *trf_state(trf_graph *graph, const char *name, trf_shape shape, double value, int bits,
                      bool secret) {
    trf_source source = {.name = name, .bits = bits};
    source.options = *TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .value = value, .frozen = true,
                                            .learning_rate_factor = 1);
    return add_parameter(graph, shape, source, secret);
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
