/* Reverse-mode differentiation: each op's rule adds more nodes to the graph. */
#include <stdlib.h>

#include "base/error.h"
#include "graph/order.h"
#include "mpc_ops/ops.h"

/* By tensor, for those that were there before the gradients. */
typedef struct flow {
    bool wanted; /* it depends on one of the xs */
    trf_tensor *gradient;
} flow;

static flow *flow_of(flow *flows, const trf_tensor *x) {
    return &flows[trf_stand_in(x, TRF_TO_DIFFERENTIATE)->id];
}

/* Sums over the axes along which x was broadcast. */
static trf_tensor *reduce_to(trf_tensor *gradient, const trf_tensor *x) {
    if (!gradient || trf_shape_equal(gradient->shape, x->shape))
        return gradient;
    trf_view view = trf_view_broadcast(x->shape, gradient->shape);
    return trf_scatter_view(gradient, &view, x->shape);
}

static void propagate(trf_tensor *node, flow *flows) {
    trf_graph *graph = node->graph;
    graph->layer = node->layer;
    for (int i = 0; i < node->input_count; i++) {
        flow *input = flow_of(flows, node->inputs[i]);
        if (!input->wanted)
            continue;
        if (!node->op->gradient) {
            trf_refuse(graph, "%s has no gradient", node->op->name);
            return;
        }
        trf_tensor *part = node->op->gradient(node, flows[node->id].gradient, i);
        part = reduce_to(part, node->inputs[i]);
        if (part)
            input->gradient = input->gradient ? trf_add(input->gradient, part) : part;
    }
}

static void backward(const trf_order *order, flow *flows) {
    for (size_t at = 0; at < order->count; at++) {
        const trf_tensor *node = order->items[at];
        for (int i = 0; i < node->input_count; i++)
            flows[node->id].wanted |= flow_of(flows, node->inputs[i])->wanted;
        flows[node->id].wanted &= node->kind == TRF_REAL;
    }
    for (size_t at = order->count; at-- > 0;)
        if (flows[order->items[at]->id].gradient && flows[order->items[at]->id].wanted)
            propagate(order->items[at], flows);
}

void trf_gradients(trf_tensor *y, trf_tensor *upstream, trf_tensor *const *xs, size_t count,
                   trf_tensor **gradients) {
    bool usable = TRF_USABLE(y, upstream ? upstream : y);
    for (size_t i = 0; i < count; i++) {
        usable = usable && TRF_USABLE(y, xs[i]);
        gradients[i] = NULL;
    }
    if (!usable)
        return;
    trf_graph *graph = y->graph;
    int32_t layer = graph->layer;
    flow *flows = calloc(graph->tensors.count, sizeof *flows);
    trf_order order = {0};
    if (!flows) {
        (void)trf_fail_memory(&graph->error);
    } else if (!trf_order_tensors(&y, 1, TRF_TO_DIFFERENTIATE, &order, &graph->error)) {
        for (size_t i = 0; i < count; i++)
            flow_of(flows, xs[i])->wanted = true;
        trf_tensor *seed = trf_refine(upstream ? upstream : trf_number(graph, 1));
        flow_of(flows, y)->gradient = trf_broadcast_to(seed, y->shape);
        backward(&order, flows);
        for (size_t i = 0; i < count && !graph->error.status; i++)
            gradients[i] = xs[i]->kind == TRF_REAL ? flow_of(flows, xs[i])->gradient : NULL;
    }
    graph->layer = layer;
    free(order.items);
    free(flows);
}
