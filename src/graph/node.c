#include "graph/node.h"

#include <inttypes.h>

#include "graph/evaluate.h"

/* Larger results of constants are left to the run, which computes them in place of storing them. */
enum { MAX_FOLDED = 1 << 24, MAX_FOLDING_WORK = 1 << 30 };

bool trf_usable(trf_tensor *const *tensors, size_t count) {
    trf_graph *graph = NULL;
    for (size_t i = 0; i < count && !graph; i++)
        graph = trf_tensor_graph(tensors[i]);
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i]) {
            trf_refuse(graph, "an operand is NULL");
            return false;
        }
        if (tensors[i]->graph != graph) {
            trf_refuse(graph, "the operands belong to different graphs");
            trf_refuse(tensors[i]->graph, "the operands belong to different graphs");
        }
    }
    return graph && graph->error.status == TRF_OK;
}

trf_tensor *trf_leaf(trf_graph *graph, const trf_op *op, trf_shape shape, trf_kind kind) {
    if (trf_graph_error(graph)->status)
        return NULL;
    if (trf_shape_count(shape) < 0)
        return trf_refuse(graph,
                          "%s: the shape %s is not allowed: it needs at most %d dimensions, each "
                          "at least 1, and at most %" PRId64 " elements",
                          op->name, trf_shape_text(shape).text, TRF_MAX_RANK, TRF_MAX_ELEMENTS);
    if ((unsigned)kind > TRF_BIT)
        return trf_refuse(graph, "%s: %d is not a kind of tensor", op->name, (int)kind);
    if (graph->tensors.count == TRF_MAX_NODES)
        return trf_refuse(graph, "the graph has more than %d nodes", TRF_MAX_NODES);
    trf_tensor *node = trf_arena_alloc(&graph->arena, 1, sizeof *node);
    if (!node || !TRF_PUSH(&graph->error, graph->tensors, node))
        return NULL;
    *node = (trf_tensor){.graph = graph,
                         .op = op,
                         .id = (int32_t)graph->tensors.count - 1,
                         .layer = graph->layer,
                         .shape = shape,
                         .count = trf_shape_count(shape),
                         .kind = kind};
    return node;
}

static int64_t input_elements(const trf_tensor *node) {
    int64_t count = 0;
    for (int i = 0; i < node->input_count; i++)
        count += node->inputs[i]->count;
    return count;
}

static void fold_constants(trf_tensor *node) {
    int64_t elements = input_elements(node);
    /* A contraction does about sqrt(|a| |b| |c|) multiply-adds. */
    double work = (double)elements * (double)elements / 4 * (double)node->count;
    bool product = node->input_count == 2 && node->op->evaluate && !(node->op->flags & TRF_LAYOUT);
    if ((node->count > MAX_FOLDED && node->count > elements) ||
        (product && work > (double)MAX_FOLDING_WORK * MAX_FOLDING_WORK))
        return;
    for (int i = 0; i < node->input_count; i++)
        if (!node->inputs[i]->values)
            return;
    trf_arena *arena = &node->graph->arena;
    const double **inputs = trf_arena_alloc(arena, (size_t)node->input_count, sizeof *inputs);
    double *values = trf_arena_alloc(arena, (size_t)node->count, sizeof *values);
    if (!inputs || !values)
        return;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i]->values;
    trf_evaluate_node(node, inputs, values);
    node->values = values;
}

/* An owner works on its weights whenever that leaves no more to share or is dear on shares, but on
 * its inputs only where an op asks for it: anything else is meant to be done on shares. */
static void find_owner(trf_tensor *node) {
    trf_parties owner = 0;
    bool per_run = false;
    for (int i = 0; i < node->input_count; i++) {
        const trf_tensor *input = node->inputs[i];
        if (input->values)
            continue;
        if (!input->owner || (owner && owner != input->owner))
            return;
        owner = input->owner;
        per_run |= input->per_run;
    }
    unsigned flags = node->op->flags;
    bool worthwhile = !per_run && (node->count <= input_elements(node) || flags & TRF_DEAR);
    if (owner && (worthwhile || flags & (TRF_LAYOUT | TRF_OWNER_SIDE))) {
        node->owner = owner;
        node->per_run = per_run;
        node->folded = !(flags & TRF_LAYOUT);
    }
}

static trf_tensor *link_node(const trf_op *op, trf_tensor *const *inputs, size_t count,
                             trf_shape shape, trf_kind kind, const void *attributes, size_t bytes) {
    if (!trf_usable(inputs, count))
        return NULL;
    trf_graph *graph = inputs[0]->graph;
    trf_tensor *node = trf_leaf(graph, op, shape, kind);
    if (!node)
        return NULL;
    node->inputs = trf_arena_copy(&graph->arena, inputs, count, sizeof(trf_tensor *));
    node->attributes = trf_arena_copy(&graph->arena, attributes, bytes, 1);
    if (graph->error.status)
        return NULL;
    node->input_count = (int)count;
    node->attribute_bytes = bytes;
    for (size_t i = 0; i < count; i++) {
        node->secret |= inputs[i]->secret;
        node->fine |= inputs[i]->fine;
        node->from_client |= inputs[i]->from_client && op->flags & TRF_LAYOUT;
    }
    node->fine =
        kind == TRF_REAL && (op->flags & TRF_FINE || (node->fine && !(op->flags & TRF_COARSE)));
    return node;
}

trf_tensor *trf_apply(const trf_op *op, trf_tensor *const *inputs, size_t count, trf_shape shape,
                      trf_kind kind, const void *attributes, size_t bytes) {
    trf_tensor *node = link_node(op, inputs, count, shape, kind, attributes, bytes);
    if (node && (op->each || op->evaluate)) {
        fold_constants(node);
        find_owner(node);
    }
    return node && !node->graph->error.status ? node : NULL;
}

trf_tensor *trf_elementwise(const trf_op *op, trf_tensor *const *inputs, size_t count,
                            trf_kind kind, const void *attributes, size_t bytes) {
    if (!trf_usable(inputs, count))
        return NULL;
    trf_shape shape = inputs[0]->shape;
    for (size_t i = 1; i < count; i++)
        if (!trf_shape_broadcast(shape, inputs[i]->shape, &shape))
            return trf_refuse(inputs[0]->graph, "%s: the shapes %s and %s do not broadcast",
                              op->name, trf_shape_text(shape).text,
                              trf_shape_text(inputs[i]->shape).text);
    return trf_apply(op, inputs, count, shape, kind, attributes, bytes);
}

trf_tensor *trf_composite(const trf_op *op, trf_tensor *const *inputs, size_t count,
                          trf_tensor *expansion, const void *attributes, size_t bytes) {
    trf_tensor *node = expansion ? link_node(op, inputs, count, expansion->shape, expansion->kind,
                                             attributes, bytes)
                                 : NULL;
    if (!node)
        return NULL;
    node->expansion = expansion;
    node->secret = expansion->secret;
    node->fine = expansion->fine;
    node->values = expansion->values;
    node->owner = expansion->owner;
    node->per_run = expansion->per_run;
    node->folded = expansion->folded;
    node->from_client = expansion->from_client;
    return node;
}

trf_kind trf_promote(const trf_tensor *a, const trf_tensor *b) {
    return trf_tensor_kind(a) == TRF_REAL || trf_tensor_kind(b) == TRF_REAL ? TRF_REAL
                                                                            : TRF_INTEGER;
}

bool trf_find_axis(const trf_tensor *x, const char *op, int *axis) {
    if (trf_graph_error(trf_tensor_graph(x))->status || !x)
        return false;
    if (*axis < -x->shape.rank || *axis >= x->shape.rank) {
        trf_refuse(x->graph, "%s: the shape %s has no axis %d", op, trf_shape_text(x->shape).text,
                   *axis);
        return false;
    }
    *axis += *axis < 0 ? x->shape.rank : 0;
    return true;
}

trf_tensor *trf_no_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    (void)node, (void)upstream, (void)input;
    return NULL;
}
