/* A user's parameters: their options, and the ops that give their first values. */
#include "graph/parameter.h"

#include <math.h>

#include "base/sized.h"
#include "graph/ports.h"
#include "trefoil/ops.h"

enum { RANDOM_BITS = 20, MAX_STORED_BITS = 50 };

static const trf_op initial_op = {.name = "weight", .flags = TRF_EXACT};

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

trf_tensor *trf_parameter(trf_graph *graph, const char *name, trf_shape shape,
                          const trf_parameter_options *options) {
    trf_source source = {.name = name};
    trf_read_sized(&source.options, sizeof *options, options);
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
    trf_tensor *existing = trf_find_parameter(graph, name, shape);
    if (existing || trf_graph_error(graph)->status)
        return existing;
    source.initial = initial_value(graph, name, shape, &source.options);
    source.options.data = NULL;
    return trf_add_parameter(graph, shape, source, true);
}
