/* Setting a plan up, and running it. */
#include <stdlib.h>

#include "base/error.h"
#include "graph/order.h"
#include "mpc_ops/lowering.h"
#include "runtime/plan.h"

typedef TRF_LIST(trf_sink) sink_list;

/* Finds or makes the memory of the plan's parameters, and lists those that have no value yet. */
static trf_status find_parameters(trf_plan *plan, sink_list *missing) {
    trf_party *party = plan->party;
    if (!plan->states)
        plan->states = calloc(3 * plan->parameters.count + 1, sizeof *plan->states);
    if (!plan->states)
        return trf_fail_memory(&party->error);
    for (size_t i = 0; i < plan->parameters.count; i++) {
        trf_tensor *x = plan->graph->tensors.items[plan->parameters.items[i]->id];
        const trf_source *source = x->source;
        trf_stored_parameter *held = trf_store_find(&party->store, source->name);
        if (!source->initial && !(held && held->ready))
            return trf_fail(&party->error, TRF_ERROR_INPUT,
                            "the party holds no parameter named '%s'", source->name);
        trf_stored_parameter wanted = {
            .name = (char *)source->name,
            .shape = x->shape,
            .frac = trf_storage_format(source, party->options.precision).frac,
            .secret = x->secret,
            .options = source->options};
        TRF_TRY(trf_store_declare(party, &wanted, &held));
        for (int k = 0; k < 3; k++)
            plan->states[3 * i + (size_t)k] =
                held->words + trf_share_of_slot(party, x->secret, k) * x->count;
        trf_sink sink = {.kind = TRF_SINK_ASSIGN, .value = source->initial, .parameter = x};
        if (!held->ready && !TRF_PUSH(&party->error, *missing, sink))
            return TRF_ERROR_MEMORY;
    }
    return TRF_OK;
}

static trf_status do_phase(trf_plan *plan, const trf_executor *executor, uint64_t tag) {
    trf_party *party = plan->party;
    TRF_TRY(trf_party_begin(party, tag));
    TRF_TRY(trf_party_end(party, trf_executor_run(plan, executor)));
    if (party->channel)
        plan->traffic = trf_channel_count(party->channel);
    TRF_TRY(trf_ports_check(plan));
    return trf_party_end(party, trf_executor_commit(plan, executor));
}

static trf_status share_weights(trf_plan *plan) {
    trf_party *party = plan->party;
    size_t kept_bytes = 8 * (size_t)plan->layout.kept_words;
    if (kept_bytes && !plan->kept)
        TRF_TRY(
            party->device->ops->allocate(party->device, kept_bytes, &plan->kept, &party->error));
    trf_executor setup;
    trf_status status = trf_executor_make(plan, true, &setup);
    if (!status)
        status = do_phase(plan, &setup, plan->hash);
    trf_executor_free(plan, &setup);
    trf_transfer_free(party, &plan->transfer);
    TRF_TRY(status);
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
static trf_status agree(trf_plan *plan, const sink_list *missing, uint64_t public_weights) {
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
    return trf_party_agree(party, "which parameters have values", &held, sizeof held);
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
        status = do_phase(first, &first->run, first->hash);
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
    trf_status status = trf_ports_prepare(plan, true, &public_weights);
    if (!status)
        status = find_parameters(plan, &missing);
    if (!status)
        status = agree(plan, &missing, public_weights);
    if (!status && missing.count && !plan->initializes)
        status = trf_party_end(plan->party, initialize(plan, &missing));
    free(missing.items);
    TRF_TRY(status);
    TRF_TRY(trf_party_end(plan->party, share_weights(plan)));
    for (size_t i = 0; i < plan->ports.count; i++) {
        trf_port *port = &plan->ports.items[i];
        if (port->kind == TRF_PORT_FED_SHARES && port->tensor->source->once)
            trf_port_clear(port);
    }
    plan->set_up = true;
    return TRF_OK;
}

trf_status trf_setup(trf_plan *plan) {
    if (!trf_plan_call(plan))
        return TRF_ERROR_INPUT;
    return plan->set_up ? TRF_OK : set_up(plan);
}

trf_status trf_check_inputs(trf_plan *plan) {
    if (!trf_plan_call(plan))
        return TRF_ERROR_INPUT;
    return trf_ports_prepare(plan, false, &(uint64_t){0});
}

void trf_mark_outputs(trf_plan *plan, bool ready) {
    for (size_t i = 0; i < plan->ports.count; i++)
        if (plan->ports.items[i].kind >= TRF_PORT_REVEALED)
            plan->ports.items[i].ready = ready;
}

trf_status trf_run_prepared(trf_plan *plan, uint64_t tag) {
    TRF_TRY(trf_setup(plan));
    TRF_TRY(do_phase(plan, &plan->run, tag));
    trf_mark_outputs(plan, true);
    return TRF_OK;
}

trf_status trf_run(trf_plan *plan) {
    trf_error *error = trf_plan_call(plan);
    if (!error)
        return TRF_ERROR_INPUT;
    if (plan->copies > 1)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "a plan with several batches in flight is run by trf_run_batches");
    trf_mark_outputs(plan, false);
    uint64_t tag = plan->hash;
    TRF_TRY(trf_ports_prepare(plan, false, &tag));
    return trf_run_prepared(plan, tag);
}
