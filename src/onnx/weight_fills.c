/* Fills inside a secret weight, as when an exporter folds a causal mask into a bias. */
#include <float.h>
#include <string.h>

#include "graph/node.h"
#include "onnx/call.h"

enum { MOST_SUMS = 4, MOST_SEARCHED = 1 << 15 };

/* Only a weight with a row for each query may, so that a classifier's bias costs no more. */
static bool may_hide_fills(const trf_tensor *x) {
    int rank = x->shape.rank;
    return trf_onnx_is_fixed(x) && !x->values && x->kind == TRF_REAL && rank >= 2 &&
           x->shape.dims[rank - 1] > 1 && x->shape.dims[rank - 2] > 1;
}

/* The owner takes such a weight apart whether it has fills or not, and the bits are secret. All
 * layers that add one weight use the same two parts. */
static trf_mask mask_of_weight(trf_tensor *weight) {
    static const trf_op op = {.name = "without_fills"};
    trf_graph *graph = weight->graph;
    for (size_t back = 1; back <= graph->tensors.count && back <= MOST_SEARCHED; back++) {
        trf_tensor *earlier = graph->tensors.items[graph->tensors.count - back];
        if (earlier->op == &op && earlier->inputs[0] == weight)
            return (trf_mask){.keep = earlier->inputs[1], .base = earlier};
    }
    trf_tensor *keep = trf_not(trf_less_equal(weight, trf_number(graph, -TRF_MASK_HUGE)));
    trf_tensor *base = trf_where(keep, weight, trf_number(graph, 0));
    return (trf_mask){.keep = keep,
                      .base = trf_composite(&op, TRF_INPUTS(weight, keep), base, NULL, 0)};
}

static bool has_such_term(const trf_tensor *x, int depth) {
    if (!x || may_hide_fills(x))
        return x != NULL;
    return depth && !x->values && strcmp(x->op->name, "add") == 0 &&
           (has_such_term(x->inputs[0], depth - 1) || has_such_term(x->inputs[1], depth - 1));
}

static trf_mask mask_of_terms(trf_tensor *x, int depth) {
    if (!has_such_term(x, depth))
        return (trf_mask){.base = x};
    if (may_hide_fills(x))
        return mask_of_weight(x);
    trf_mask first = mask_of_terms(x->inputs[0], depth - 1);
    return trf_mask_add(first, mask_of_terms(x->inputs[1], depth - 1));
}

/* Formats name a tensor by its place in its layer, and also serve a sharing, whose weights are not
 * taken apart. So this work has a layer of its own. */
static trf_mask mask_in_own_layer(trf_tensor *x) {
    trf_graph *graph = x->graph;
    int32_t layer = graph->layer;
    trf_graph_layer(graph, trf_arena_format(&graph->arena, "%s/bias", graph->layers.items[layer]));
    trf_mask mask = mask_of_terms(x, MOST_SUMS);
    graph->layer = layer;
    return mask;
}

/* The weights may well hide nothing, so another mask still decides what a lost row gets. */
trf_mask trf_mask_with_weights(trf_mask mask) {
    if (!has_such_term(mask.base, MOST_SUMS))
        return mask;
    trf_mask hidden = mask_in_own_layer(mask.base);
    if (!mask.keep)
        return (trf_mask){hidden.keep, hidden.base, -FLT_MAX, false};
    return (trf_mask){trf_and(mask.keep, hidden.keep), hidden.base, mask.fill, mask.added};
}
