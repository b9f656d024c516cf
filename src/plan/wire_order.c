#include "plan/wire_order.h"

#include <stdlib.h>

int64_t trf_message_elements(const trf_circuit *c, const trf_node *send) {
    return trf_node_of(c, send->inputs[0])->count;
}

int trf_message_bits(const trf_circuit *c, const trf_node *send) {
    return trf_node_bits(trf_node_of(c, send->inputs[0]));
}

/* Chains of one time are done in the order of their lengths too. */
static int compare_messages(const void *a, const void *b) {
    const trf_wire_message *x = a, *y = b;
    if (x->departure != y->departure)
        return x->departure - y->departure;
    if (x->elements != y->elements)
        return x->elements < y->elements ? -1 : 1;
    return x->place < y->place ? -1 : 1;
}

trf_status trf_wire_order_make(const trf_schedule *schedule, int from, int to,
                               trf_wire_order *order, trf_error *error) {
    const trf_circuit *c = schedule->circuit;
    for (size_t at = 0; at < schedule->common.count; at++) {
        trf_vec v = schedule->common.order[at];
        const trf_node *node = trf_node_of(c, v);
        if (node->kind != TRF_NODE_SEND || node->sender != from || node->holders != TRF_PARTY(to))
            continue;
        trf_wire_message message = {v, schedule->of[from].time[v], trf_message_elements(c, node),
                                    at};
        if (!TRF_PUSH(error, *order, message))
            return TRF_ERROR_MEMORY;
    }
    if (order->count)
        qsort(order->items, order->count, sizeof *order->items, compare_messages);
    return TRF_OK;
}

size_t trf_bundle_end(const trf_wire_order *order, size_t first) {
    const trf_wire_message *messages = order->items;
    size_t end = first + 1;
    while (end < order->count && messages[end].departure == messages[first].departure &&
           messages[end].elements == messages[first].elements)
        end++;
    return end;
}
