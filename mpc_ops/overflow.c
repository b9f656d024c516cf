/* The guard's bit in a graph. */
#include "mpc_ops/guard/guard.h"
#include "mpc_ops/ops.h"

/* Floating point has no ranges to leave. */
static void overflowed_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    (void)node, (void)inputs;
    *out = 0;
}

static trf_value overflowed_lower(trf_lowering *l, const trf_tensor *node) {
    (void)node;
    return trf_guard_alarm(l);
}

trf_tensor *trf_overflowed(trf_graph *graph) {
    static const trf_op op = {"overflowed",        TRF_LATE, NULL,
                              overflowed_evaluate, NULL,     overflowed_lower};
    trf_tensor *bit = trf_leaf(graph, &op, TRF_SHAPE(1), TRF_BIT);
    if (bit)
        bit->secret = true;
    return bit;
}

void trf_overflow_if(trf_tensor *bit) {
    if (!TRF_USABLE(bit))
        return;
    trf_graph *graph = bit->graph;
    if (bit->count != 1)
        trf_refuse(graph, "overflow_if: it takes one element, not the shape %s",
                   trf_shape_text(bit->shape).text);
    trf_sink sink = {.kind = TRF_SINK_OVERFLOW, .value = trf_cast(bit, TRF_BIT)};
    if (sink.value && !graph->error.status)
        (void)TRF_PUSH(&graph->error, graph->sinks, sink);
}
