/* A graph's life, its errors, and what callers may ask about it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "graph/order.h"

trf_graph *trf_graph_new(void) {
    trf_graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return NULL;
    graph->arena.error = &graph->error;
    atomic_init(&graph->references, 1);
    (void)TRF_PUSH(&graph->error, graph->layers, "");
    return graph;
}

void trf_graph_free(trf_graph *graph) {
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1)
        return;
    trf_arena_free(&graph->arena);
    free(graph->tensors.items);
    free(graph->named.items);
    free(graph->sinks.items);
    free(graph->layers.items);
    free(graph);
}

const trf_error *trf_graph_error(const trf_graph *graph) {
    static const trf_error missing = {TRF_ERROR_MEMORY, "out of memory: there is no graph"};
    return graph ? &graph->error : &missing;
}

void trf_graph_layer(trf_graph *graph, const char *name) {
    if (trf_graph_error(graph)->status)
        return;
    graph->layer = 0;
    const char *copy = name && *name ? trf_arena_format(&graph->arena, "%s", name) : NULL;
    if (copy && TRF_PUSH(&graph->error, graph->layers, copy))
        graph->layer = (int32_t)graph->layers.count - 1;
}

trf_tensor *trf_refuse(trf_graph *graph, const char *format, ...) {
    if (trf_graph_error(graph)->status)
        return NULL;
    char text[sizeof graph->error.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    trf_record(&graph->error, TRF_ERROR_INPUT, "%s%s%s", graph->layers.items[graph->layer],
               graph->layer ? ": " : "", text);
    return NULL;
}

void trf_graph_decompose(trf_graph *graph) {
    for (size_t i = 0; graph && i < graph->tensors.count; i++)
        graph->tensors.items[i]->decomposed = graph->tensors.items[i]->expansion != NULL;
}

size_t trf_graph_list(trf_graph *graph, trf_tensor **tensors, size_t capacity) {
    trf_order order = {0};
    if (!trf_graph_error(graph)->status)
        (void)trf_order_sinks(graph, graph->sinks.items, graph->sinks.count, TRF_TO_LIST, &order,
                              &graph->error);
    for (size_t i = 0; i < order.count && i < capacity; i++)
        tensors[i] = order.items[i];
    free(order.items);
    return order.count;
}

trf_graph *trf_tensor_graph(const trf_tensor *x) {
    return x ? x->graph : NULL;
}

trf_shape trf_tensor_shape(const trf_tensor *x) {
    return x ? x->shape : TRF_SCALAR;
}

trf_kind trf_tensor_kind(const trf_tensor *x) {
    return x ? x->kind : TRF_REAL;
}

bool trf_tensor_is_secret(const trf_tensor *x) {
    return x && x->secret;
}

const char *trf_tensor_op(const trf_tensor *x) {
    return x ? x->op->name : "";
}

const char *trf_tensor_layer(const trf_tensor *x) {
    return x ? x->graph->layers.items[x->layer] : "";
}

const char *trf_tensor_name(const trf_tensor *x) {
    return x && x->source && x->source->name ? x->source->name : "";
}

const double *trf_tensor_constant(trf_tensor *x) {
    return x ? x->values : NULL;
}
