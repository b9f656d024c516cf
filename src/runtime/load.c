/* The words that a setup or a run loads: seeing that their values are there, and writing them. */
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "graph/order.h"
#include "runtime/encode.h"

enum { BLOCK = 512 };

trf_status trf_ports_prepare(trf_plan *plan, bool setup, uint64_t *tag) {
    trf_error *error = &plan->party->error;
    for (size_t i = 0; i < plan->ports_a_copy; i++) {
        trf_port *port = &trf_current_ports(plan)[i];
        const trf_source *source = port->tensor->source;
        if (!port->used || trf_port_enters_at_setup(port) != setup ||
            !trf_party_is(plan->party, port->parties))
            continue;
        if (port->kind != TRF_PORT_KNOWN)
            TRF_TRY(trf_port_require_fed(port, error));
        if (port->kind == TRF_PORT_KNOWN && source && !source->data)
            return trf_fail(error, TRF_ERROR_INPUT, "the weight '%s' has no values at its owner",
                            source->name);
        /* Secret weights are computed one at a time, as they are loaded. */
        if (!source && (!setup || !port->tensor->secret))
            TRF_TRY(trf_port_compute(plan, port));
        if (!port->tensor->secret && port->data)
            *tag = trf_fingerprint(*tag, port->data, port->data_bytes);
        else if (!port->tensor->secret && source)
            *tag = trf_fingerprint(*tag, source->data,
                                   (size_t)port->tensor->count * trf_dtype_size(source->dtype));
    }
    return TRF_OK;
}

/* Without `words` it only checks. */
static trf_status load_weight(const trf_port *port, bool rest, uint64_t *words, trf_error *error) {
    const trf_source *source = port->tensor->source;
    size_t count = (size_t)port->tensor->count;
    double values[BLOCK];
    trf_extent sizes = {0};
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t block = count - first < BLOCK ? count - first : BLOCK;
        trf_load_doubles(source->dtype, source->data, first, block, values);
        TRF_TRY(trf_check_values(port, values, first, block, error));
        trf_extent_add(&sizes, port, values, block);
        if (words)
            trf_port_encode(port, rest, values, block, words + first);
    }
    return trf_check_weight(port, sizes, error);
}

trf_status trf_port_load(trf_plan *plan, uint64_t slot, uint64_t *words) {
    trf_port *port = &plan->ports.items[slot / 3];
    size_t count = (size_t)port->tensor->count;
    if (port->kind == TRF_PORT_FED_SHARES) {
        size_t share = (size_t)trf_share_of_slot(plan->party, true, (int)(slot % 3));
        memcpy(words, (uint64_t *)port->data + share * count, count * 8);
        return TRF_OK;
    }
    bool rest = slot % 3 == 1;
    if (port->kind == TRF_PORT_FED_HALF) {
        memcpy(words, (uint64_t *)port->data + (rest ? count : 0), count * 8);
        return TRF_OK;
    }
    if (port->kind == TRF_PORT_KNOWN && port->tensor->source)
        return load_weight(port, rest, words, &plan->party->error);
    if (!port->data)
        TRF_TRY(trf_port_compute(plan, port));
    trf_port_encode(port, rest, port->data, count, words);
    if (trf_port_enters_at_setup(port))
        trf_port_clear(port);
    return TRF_OK;
}

/* ---- In place of a setup ---- */

/* Whether x follows from weights that have their values here. */
static trf_status is_at_hand(const trf_tensor *x, bool *at_hand, trf_error *error) {
    trf_order order = {0};
    trf_status status =
        trf_order_tensors(&x->graph->tensors.items[x->id], 1, TRF_TO_EVALUATE, &order, error);
    *at_hand = true;
    for (size_t i = 0; i < order.count; i++) {
        const trf_source *source = order.items[i]->source;
        *at_hand &= !source || (source->kind == TRF_SOURCE_WEIGHT && source->data);
    }
    free(order.items);
    return status;
}

static trf_status check_ports(trf_plan *plan) {
    trf_error *error = &plan->party->error;
    for (size_t i = 0; i < plan->ports_a_copy; i++) {
        trf_port *port = &plan->ports.items[i];
        bool at_hand = false;
        if (port->kind == TRF_PORT_KNOWN)
            TRF_TRY(is_at_hand(port->tensor, &at_hand, error));
        if (at_hand && port->tensor->source) {
            TRF_TRY(load_weight(port, false, NULL, error));
        } else if (at_hand) {
            TRF_TRY(trf_port_compute(plan, port));
            trf_port_clear(port);
        }
    }
    return TRF_OK;
}

trf_status trf_plan_check_weights(trf_plan *plan) {
    trf_error *error = &plan->party->error;
    TRF_LIST(trf_sink) first_values = {0};
    for (size_t i = 0; i < plan->parameters.count; i++) {
        trf_tensor *x = plan->graph->tensors.items[plan->parameters.items[i]->id];
        trf_sink sink = {.kind = TRF_SINK_ASSIGN, .value = x->source->initial, .parameter = x};
        if (sink.value)
            (void)TRF_PUSH(error, first_values, sink);
    }
    trf_plan *initializer = NULL;
    if (first_values.count && !error->status)
        initializer = trf_compile_initializer(plan->party, plan->graph, first_values.items,
                                              first_values.count);
    free(first_values.items);
    trf_status status = initializer ? check_ports(initializer) : error->status;
    trf_plan_free(initializer);
    return status ? status : check_ports(plan);
}
