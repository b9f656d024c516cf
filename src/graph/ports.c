/* Where a graph's values come from and where they go. */
#include "graph/ports.h"

#include <string.h>

#include "base/dtype.h"

static const trf_op input_op = {.name = "input"}, weight_op = {.name = "weight"},
                    constant_op = {.name = "constant"},
                    random_op = {.name = "random", .flags = TRF_EXACT};

static bool is_named(trf_graph *graph, const char *what, const char *name) {
    if (!name || !*name)
        trf_refuse(graph, "%s needs a name", what);
    return !trf_graph_error(graph)->status && name;
}

static bool is_owner(trf_graph *graph, const char *name, trf_parties owner) {
    if (owner != TRF_PUBLIC && (owner > TRF_PUBLIC || __builtin_popcount(owner) != 1))
        trf_refuse(graph, "the owner of '%s' must be TRF_PARTY(0), (1), (2) or TRF_PUBLIC", name);
    return !trf_graph_error(graph)->status;
}

static trf_kind kind_of(trf_dtype dtype) {
    return dtype == TRF_BOOL                      ? TRF_BIT
           : dtype == TRF_F32 || dtype == TRF_F64 ? TRF_REAL
                                                  : TRF_INTEGER;
}

trf_tensor *trf_find_named(const trf_graph *graph, const char *name, bool parameter) {
    for (size_t i = 0; graph && i < graph->named.count; i++) {
        const trf_source *source = graph->named.items[i]->source;
        if ((source->kind == TRF_SOURCE_PARAMETER) == parameter && !strcmp(source->name, name))
            return graph->named.items[i];
    }
    return NULL;
}

trf_tensor *trf_add_source(trf_graph *graph, const trf_op *op, trf_shape shape, trf_kind kind,
                           trf_source source) {
    if (source.kind != TRF_SOURCE_RANDOM && !is_named(graph, op->name, source.name))
        return NULL;
    bool fed = trf_source_is_fed(&source);
    if (fed && trf_find_named(graph, source.name, false))
        return trf_refuse(graph, "there are two inputs named '%s'", source.name);
    trf_tensor *node = graph ? trf_leaf(graph, op, shape, kind) : NULL;
    if (!node)
        return NULL;
    if (source.name)
        source.name = trf_arena_format(&graph->arena, "%s", source.name);
    node->source = trf_arena_copy(&graph->arena, &source, 1, sizeof source);
    node->secret = true;
    if (!graph->error.status && (fed || source.kind == TRF_SOURCE_PARAMETER))
        (void)TRF_PUSH(&graph->error, graph->named, node);
    return graph->error.status ? NULL : node;
}

static trf_tensor *owned(trf_tensor *node, trf_parties owner) {
    if (!node || !is_owner(node->graph, node->source->name, owner))
        return NULL;
    node->owner = owner;
    node->secret = owner != TRF_PUBLIC;
    node->per_run = !node->source->once;
    return node;
}

trf_tensor *trf_input_kind(trf_graph *graph, const char *name, trf_shape shape, trf_parties owner,
                           trf_kind kind) {
    trf_source source = {.kind = TRF_SOURCE_INPUT, .name = name};
    return owned(trf_add_source(graph, &input_op, shape, kind, source), owner);
}

trf_tensor *trf_input(trf_graph *graph, const char *name, trf_shape shape, trf_parties owner) {
    return trf_input_kind(graph, name, shape, owner, TRF_REAL);
}

trf_tensor *trf_input_shared(trf_graph *graph, const char *name, trf_shape shape, trf_kind kind,
                             int fraction_bits, bool once) {
    if (fraction_bits < 0 || fraction_bits > (kind == TRF_REAL ? 60 : 0))
        return trf_refuse(graph,
                          "shares of reals have 0 to 60 fraction bits and others none, not %d",
                          fraction_bits);
    trf_source source = {
        .kind = TRF_SOURCE_SHARES, .name = name, .once = once, .bits = fraction_bits};
    return trf_add_source(graph, &input_op, shape, kind, source);
}

trf_tensor *trf_input_halves(trf_graph *graph, const char *name, trf_shape shape, trf_kind kind,
                             bool with_rest) {
    if (with_rest && kind != TRF_REAL)
        return trf_refuse(graph, "only an input of reals can come with a rest");
    trf_source source = {.kind = TRF_SOURCE_HALVES, .name = name, .with_rest = with_rest};
    trf_tensor *node = trf_add_source(graph, &input_op, shape, kind, source);
    if (node)
        node->from_client = true;
    return node;
}

trf_tensor *trf_add_weight(trf_graph *graph, const trf_op *op, trf_shape shape, trf_parties owner,
                           trf_source source, bool copy) {
    size_t size = trf_dtype_size(source.dtype);
    int64_t count = trf_shape_count(shape);
    if (!size)
        return trf_refuse(graph, "a weight needs an element type");
    if (copy && graph && source.data && count > 0)
        source.data = trf_arena_copy(&graph->arena, source.data, (size_t)count, size);
    source.kind = TRF_SOURCE_WEIGHT;
    source.once = true;
    return owned(trf_add_source(graph, op, shape, kind_of(source.dtype), source), owner);
}

trf_tensor *trf_weight(trf_graph *graph, const char *name, trf_shape shape, trf_parties owner,
                       trf_dtype dtype, const void *data) {
    trf_source source = {.name = name, .dtype = dtype, .data = data};
    return trf_add_weight(graph, &weight_op, shape, owner, source, true);
}

trf_tensor *trf_weight_borrowed(trf_graph *graph, const char *name, trf_shape shape,
                                trf_parties owner, trf_dtype dtype, const void *data) {
    trf_source source = {.name = name, .dtype = dtype, .data = data};
    return trf_add_weight(graph, &weight_op, shape, owner, source, false);
}

trf_tensor *trf_add_stored_weight(trf_graph *graph, trf_shape shape, trf_parties owner,
                                  trf_source source) {
    return trf_add_weight(graph, &weight_op, shape, owner, source, false);
}

void trf_graph_weights_of(trf_graph *graph, const char *model) {
    if (!trf_graph_error(graph)->status)
        graph->weights_of = model && *model ? trf_arena_format(&graph->arena, "%s", model) : NULL;
}

trf_tensor *trf_constant(trf_graph *graph, trf_shape shape, trf_dtype dtype, const void *data) {
    if (!trf_dtype_size(dtype) || !data)
        return trf_refuse(graph, "a constant needs an element type and values");
    trf_tensor *node = trf_leaf(graph, &constant_op, shape, kind_of(dtype));
    double *values =
        node ? trf_arena_alloc(&graph->arena, (size_t)node->count, sizeof *values) : NULL;
    if (!values)
        return NULL;
    trf_load_doubles(dtype, data, 0, (size_t)node->count, values);
    node->values = values;
    return node;
}

trf_tensor *trf_number(trf_graph *graph, double value) {
    return trf_constant(graph, TRF_SCALAR, TRF_F64, &value);
}

trf_tensor *trf_integer(trf_graph *graph, int64_t value) {
    return trf_constant(graph, TRF_SCALAR, TRF_I64, &value);
}

trf_tensor *trf_random(trf_graph *graph, trf_shape shape, int bits) {
    if (bits < 1 || bits > 24)
        return trf_refuse(graph, "random: it has 1 to 24 bits, not %d", bits);
    trf_source source = {.kind = TRF_SOURCE_RANDOM, .bits = bits};
    return trf_add_source(graph, &random_op, shape, TRF_REAL, source);
}

static void add_output(trf_sink sink) {
    if (!TRF_USABLE(sink.value) || !is_named(sink.value->graph, "an output", sink.name))
        return;
    trf_graph *graph = sink.value->graph;
    if (!sink.to || sink.to > TRF_PUBLIC)
        trf_refuse(graph, "the output '%s' must go to some of parties 0, 1 and 2", sink.name);
    for (size_t i = 0; i < graph->sinks.count; i++)
        if (graph->sinks.items[i].name && !strcmp(graph->sinks.items[i].name, sink.name))
            trf_refuse(graph, "there are two outputs named '%s'", sink.name);
    sink.name = trf_arena_format(&graph->arena, "%s", sink.name);
    /* A parameter leaves with the bits that ops on it do not see. */
    if (sink.value->source && sink.value->source->kind == TRF_SOURCE_PARAMETER)
        sink.value = trf_stored(sink.value);
    if (!graph->error.status)
        (void)TRF_PUSH(&graph->error, graph->sinks, sink);
}

void trf_output(trf_tensor *x, const char *name, trf_parties to) {
    add_output((trf_sink){.kind = TRF_SINK_REVEAL, .value = x, .name = name, .to = to});
}

void trf_output_shared(trf_tensor *x, const char *name) {
    add_output((trf_sink){.kind = TRF_SINK_SHARES, .value = x, .name = name, .to = TRF_PUBLIC});
}

void trf_output_for_cache(trf_tensor *x, const char *name) {
    add_output((trf_sink){
        .kind = TRF_SINK_SHARES, .value = x, .name = name, .to = TRF_PUBLIC, .for_cache = true});
}

void trf_output_halves(trf_tensor *x, const char *name) {
    add_output(
        (trf_sink){.kind = TRF_SINK_HALVES, .value = x, .name = name, .to = TRF_HALF_HOLDERS});
}
