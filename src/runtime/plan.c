/* A plan's life, and what it says of itself. */
#include "runtime/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "plan/stack.h"
#include "plan/trim.h"

static trf_status add_copies(trf_plan *plan) {
    for (size_t i = 0; i < (size_t)(plan->copies - 1) * plan->ports_a_copy; i++)
        if (!TRF_PUSH(&plan->party->error, plan->ports, plan->ports.items[i]))
            return TRF_ERROR_MEMORY;
    return trf_circuit_stack(&plan->circuit);
}

static trf_status build(trf_plan *plan, const trf_sink *sinks, size_t count) {
    trf_error *error = &plan->party->error;
    trf_circuit_open(&plan->circuit, error);
    TRF_TRY(error->status);
    plan->circuit.copies = plan->copies;
    plan->circuit.round_bytes /= plan->copies; /* they share their rounds */
    TRF_TRY(trf_find_needs(plan->graph, &plan->needs, plan->circuit.error));
    TRF_TRY(trf_lower_graph(plan, sinks, count));
    trf_circuit_finish(&plan->circuit);
    plan->graph_layers = plan->graph->layers.count;
    plan->layers = calloc(plan->graph_layers, sizeof *plan->layers);
    if (!plan->layers)
        return trf_fail_memory(error);
    plan->ports_a_copy = plan->ports.count;
    TRF_TRY(trf_ports_list(plan, sinks, count));
    if (plan->copies > 1)
        TRF_TRY(add_copies(plan));
    TRF_TRY(trf_circuit_trim(&plan->circuit));
    return trf_plan_arrange(plan);
}

static trf_plan *compile(trf_party *party, trf_graph *graph, const trf_sink *sinks, size_t count,
                         bool initializes, int64_t copies) {
    trf_plan *plan = calloc(1, sizeof *plan);
    if (!plan || !TRF_PUSH(&party->error, party->plans, plan)) {
        (void)trf_fail_memory(&party->error);
        free(plan);
        return NULL;
    }
    plan->party = party;
    plan->references = 1;
    plan->graph = graph;
    plan->initializes = initializes;
    plan->copies = copies;
    atomic_fetch_add(&graph->references, 1);
    if (!build(plan, sinks, count))
        return plan;
    trf_plan_free(plan);
    return NULL;
}

trf_plan *trf_compile_sinks(trf_party *party, trf_graph *graph, const trf_sink *sinks,
                            size_t count) {
    return compile(party, graph, sinks, count, false, 1);
}

trf_plan *trf_compile_initializer(trf_party *party, trf_graph *graph, const trf_sink *sinks,
                                  size_t count) {
    return compile(party, graph, sinks, count, true, 1);
}

bool trf_graph_assigns(const trf_graph *graph) {
    for (size_t i = 0; i < graph->sinks.count; i++)
        if (graph->sinks.items[i].kind == TRF_SINK_ASSIGN)
            return true;
    return false;
}

trf_plan *trf_compile_copies(trf_party *party, trf_graph *graph, int64_t copies) {
    if (!party)
        return NULL;
    trf_error *error = trf_party_call(party);
    *error = *trf_graph_error(graph);
    if (!error->status && !graph->sinks.count)
        trf_record(error, TRF_ERROR_INPUT, "the graph has no output and no assignment");
    if (!error->status && (copies < 1 || copies > TRF_MAX_COPIES))
        trf_record(error, TRF_ERROR_INPUT, "a plan has 1 to %d copies of its graph",
                   TRF_MAX_COPIES);
    if (!error->status && copies > 1 && trf_graph_assigns(graph))
        trf_record(error, TRF_ERROR_INPUT, "a graph that assigns parameters cannot have copies");
    if (error->status)
        return NULL;
    return compile(party, graph, graph->sinks.items, graph->sinks.count, false, copies);
}

trf_plan *trf_compile(trf_party *party, trf_graph *graph) {
    return trf_compile_copies(party, graph, 1);
}

trf_error *trf_plan_call(const trf_plan *plan) {
    return plan && plan->party ? trf_party_call(plan->party) : NULL;
}

void trf_plan_leave_party(trf_plan *plan) {
    trf_party *party = plan->party;
    trf_executor_free(plan, &plan->run);
    trf_transfer_free(party, &plan->transfer);
    trf_dealt_run_wipe(&plan->dealt);
    trf_kept_free(&plan->kept, party->device);
    trf_store_free(&plan->caches, party->device);
    for (size_t i = 0; i < plan->ports.count; i++)
        trf_port_clear(&plan->ports.items[i]);
    size_t others = 0;
    for (size_t i = 0; i < party->plans.count; i++)
        if (party->plans.items[i] != plan)
            party->plans.items[others++] = party->plans.items[i];
    party->plans.count = others;
    plan->party = NULL;
}

void trf_plan_free(trf_plan *plan) {
    if (!plan || --plan->references)
        return;
    if (plan->party)
        trf_plan_leave_party(plan);
    trf_layout_free(&plan->layout);
    trf_circuit_close(&plan->circuit);
    trf_arena_free(&plan->needs.arena);
    trf_graph_free(plan->graph);
    free(plan->ports.items);
    free(plan->inputs.items);
    free(plan->outputs.items);
    free(plan->parameters.items);
    free(plan->states.items);
    free(plan->keepers);
    free(plan->layers);
    free(plan);
}

void trf_plan_cost(const trf_plan *plan, trf_cost *cost) {
    trf_cost known = plan ? plan->cost : (trf_cost){0};
    known.size = cost->size;
    trf_write_sized(cost, &known, sizeof known);
}

void trf_plan_privacy(const trf_plan *plan, trf_privacy *privacy) {
    trf_privacy known = plan ? plan->privacy : (trf_privacy){0};
    known.size = privacy->size;
    trf_write_sized(privacy, &known, sizeof known);
}

bool trf_output_depends_on_masks(const trf_plan *plan, const char *name) {
    for (size_t i = 0; plan && name && i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        bool is_output = port->kind == TRF_PORT_REVEALED || port->kind == TRF_PORT_SHARES ||
                         port->kind == TRF_PORT_HALF;
        if (is_output && strcmp(port->name, name) == 0)
            return port->mask_dependent;
    }
    return true;
}

const trf_layer_cost *trf_plan_layer(const trf_plan *plan, size_t index) {
    return plan && index < plan->layer_count ? &plan->layers[index] : NULL;
}

void trf_plan_traffic(const trf_plan *plan, uint64_t *bytes_sent, uint64_t *rounds) {
    *bytes_sent = plan ? plan->traffic.sent : 0;
    *rounds = plan ? plan->traffic.rounds : 0;
}
