/* Setting a plan up: agreeing on it, finding its parameters and sharing its weights. */
#include <stdlib.h>

#include "base/error.h"
#include "graph/order.h"
#include "mpc_ops/lowering.h"
#include "runtime/borrow.h"
#include "runtime/cache.h"

typedef TRF_LIST(trf_sink) sink_list;

/* Finds or makes a parameter's memory, and lists it if it has no value yet. */
static trf_status find_parameter(trf_party *party, trf_tensor *x, sink_list *missing,
                                 trf_stored_parameter **held) {
    const trf_source *source = x->source;
    *held = trf_store_find(&party->store, source->name);
    if (!source->initial && !(*held && (*held)->ready))
        return trf_fail(&party->error, TRF_ERROR_INPUT, "the party holds no parameter named '%s'",
                        source->name);
    trf_stored_parameter wanted = {.name = (char *)source->name,
                                   .shape = x->shape,
                                   .frac =
                                       trf_storage_format(source, party->options.precision).frac,
                                   .secret = x->secret,
                                   .options = source->options};
    TRF_TRY(trf_store_declare(party, &wanted, held));
    trf_sink sink = {.kind = TRF_SINK_ASSIGN, .value = source->initial, .parameter = x};
    return (*held)->ready || TRF_PUSH(&party->error, *missing, sink) ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status find_parameters(trf_plan *plan, sink_list *missing) {
    trf_party *party = plan->party;
    for (size_t i = 0; i < plan->parameters.count; i++) {
        trf_tensor *x = plan->graph->tensors.items[plan->parameters.items[i]->id];
        trf_stored_parameter *held;
        TRF_TRY(x->source->is_cache ? trf_cache_find(plan, x, &held)
                                    : find_parameter(party, x, missing, &held));
        for (int k = 0; k < 3; k++)
            if (!TRF_PUSH(&party->error, plan->states,
                          held->words + trf_share_of_slot(party, x->secret, k) * x->count))
                return TRF_ERROR_MEMORY;
    }
    return TRF_OK;
}

static trf_status share_weights(trf_plan *plan) {
    trf_party *party = plan->party;
    TRF_TRY(trf_kept_allocate(&plan->kept, &plan->layout, party->device, &party->error));
    trf_executor setup;
    trf_status status = trf_executor_make(plan, true, &setup);
    if (!status)
        status = trf_run_phase(plan, &setup, plan->hash);
    trf_executor_free(plan, &setup);
    trf_transfer_free(party, &plan->transfer);
    TRF_TRY(status);
    plan->setup_number = party->runs;
    trf_executor_free(plan, &plan->run);
    return trf_executor_make(plan, false, &plan->run);
}

/* Two sets of formats may give the same steps, with other limits. So the plan's hash will not do.
 */
static trf_status propose_formats(trf_plan *plan) {
    const trf_graph *graph = plan->graph;
    trf_order order = {0};
    trf_status status = trf_order_sinks(graph, graph->sinks.items, graph->sinks.count, TRF_TO_LOWER,
                                        &order, &plan->party->error);
    uint64_t hash = 0;
    for (size_t at = 0; at < order.count; at++) {
        const trf_tensor *x = order.items[at];
        const int64_t format[] = {(int64_t)at, x->calibrated.frac, x->calibrated.range};
        if (x->calibrated.given)
            hash = trf_fingerprint(hash, format, sizeof format);
    }
    free(order.items);
    TRF_TRY(status);
    return trf_party_propose(plan->party, "the tensors' formats (--formats)", &hash, sizeof hash);
}

/* Nothing that follows from a secret is sent before the parties agree on all of this. */
static trf_status propose(trf_plan *plan, const sink_list *missing, uint64_t public_weights) {
    trf_party *party = plan->party;
    uint64_t held = 0;
    for (size_t i = 0; i < missing->count; i++)
        held = trf_fingerprint(held, &missing->items[i].parameter->count, sizeof(int64_t));
    TRF_TRY(trf_party_propose(party, "the precision", &party->options.precision, sizeof(int)));
    TRF_TRY(
        trf_party_propose(party, "the rounding", &party->options.rounding, sizeof(trf_rounding)));
    TRF_TRY(
        trf_party_propose(party, "the guard (--no-guard)", &party->options.no_guard, sizeof(bool)));
    TRF_TRY(propose_formats(plan));
    TRF_TRY(trf_party_propose(party, "the plan: the model, its shapes, or who owns what",
                              &plan->hash, sizeof plan->hash));
    TRF_TRY(trf_party_propose(party, "the public weights", &public_weights, sizeof public_weights));
    return trf_party_propose(party, "which parameters have values", &held, sizeof held);
}

/* Compares the proposals, and takes what other plans can lend. */
static trf_status agree(trf_plan *plan) {
    trf_party *party = plan->party;
    trf_lenders lenders = {0};
    trf_status status = trf_lenders_find(plan, &lenders);
    if (!status)
        status = party->has_set_up ? trf_lenders_agree(plan, &lenders)
                                   : trf_party_agree(party, "the setup", "", 0);
    if (!status && lenders.count)
        status = trf_borrow_arrays(plan, &lenders);
    free(lenders.ports);
    return trf_party_end(party, status);
}

static trf_status set_up(trf_plan *plan);

/* Gives parameters their first values, by a plan of its own. */
static trf_status initialize(trf_plan *plan, const sink_list *missing) {
    trf_plan *first =
        trf_compile_initializer(plan->party, plan->graph, missing->items, missing->count);
    if (!first)
        return plan->party->error.status;
    trf_status status = set_up(first);
    if (!status)
        status = trf_run_phase(first, &first->run, first->hash);
    plan->cost.setup_bytes += first->cost.setup_bytes + first->cost.bytes;
    plan->cost.setup_rounds += first->cost.setup_rounds + first->cost.rounds;
    trf_plan_free(first);
    for (size_t i = 0; !status && i < missing->count; i++)
        trf_store_find(&plan->party->store, missing->items[i].parameter->source->name)->ready =
            true;
    return status;
}

static trf_status set_up(trf_plan *plan) {
    sink_list missing = {0};
    uint64_t public_weights = 0;
    /* In plaintext mode a setup that has failed can be tried again, perhaps with other weights. */
    trf_status status = trf_return_arrays(plan);
    if (!status)
        status = trf_ports_prepare(plan, true, &public_weights);
    if (!status)
        status = find_parameters(plan, &missing);
    if (!status)
        status = propose(plan, &missing, public_weights);
    if (!status)
        status = agree(plan);
    if (!status && missing.count && !plan->initializes)
        status = trf_party_end(plan->party, initialize(plan, &missing));
    free(missing.items);
    TRF_TRY(status);
    TRF_TRY(trf_party_end(plan->party, share_weights(plan)));
    for (size_t i = 0; i < plan->ports.count; i++) {
        trf_port *port = &plan->ports.items[i];
        if (!trf_port_is_result(port) && trf_port_enters_at_setup(port))
            trf_port_clear(port);
    }
    plan->set_up = plan->party->has_set_up = true;
    return TRF_OK;
}

void trf_plan_forget_setup(trf_plan *plan) {
    plan->set_up = false;
}

trf_status trf_setup(trf_plan *plan) {
    if (!trf_plan_call(plan))
        return TRF_ERROR_INPUT;
    return plan->set_up ? TRF_OK : set_up(plan);
}
