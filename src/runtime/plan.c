/* Compiling a plan, and what it says of itself. */
#include "runtime/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/cost.h"
#include "plan/privacy.h"
#include "plan/trim.h"
#include "runtime/host_memory.h"

static trf_status lay_out_party(trf_plan *plan, const trf_schedule *schedule, int party,
                                trf_layout *layout) {
    trf_layout_options options = {.party = party,
                                  .reuse = !plan->party->options.no_buffer_reuse,
                                  .initializes = plan->initializes,
                                  .slice = plan->party->device->slice};
    TRF_TRY(trf_layout_make(schedule, options, layout, plan->circuit.error));
    int64_t words =
        layout->kept_words +
        (layout->setup_words > layout->run_words ? layout->setup_words : layout->run_words);
    for (size_t i = 0; i < plan->parameters.count; i++)
        words += 2 * plan->parameters.items[i]->count;
    plan->cost.memory[party] = 8 * (uint64_t)words;
    if (layout->most_run_words > plan->most_run_words)
        plan->most_run_words = layout->most_run_words;
    return TRF_OK;
}

/* Lays out every party's steps, for the cost, and keeps this party's. */
static trf_status lay_out(trf_plan *plan, const trf_schedule *schedule) {
    if (plan->party->plain) {
        TRF_TRY(lay_out_party(plan, schedule, 0, &plan->layout));
        plan->cost.host_memory = trf_host_memory(plan, &plan->layout, 1);
        return TRF_OK;
    }
    trf_layout layouts[3] = {0};
    trf_status status = TRF_OK;
    for (int p = 0; !status && p < 3; p++)
        status = lay_out_party(plan, schedule, p, &layouts[p]);
    if (!status)
        status = trf_count_rounds(layouts, &plan->cost, plan->circuit.error);
    if (!status)
        plan->cost.host_memory = trf_host_memory(plan, layouts, 3);
    plan->layout = layouts[plan->party->number];
    for (int p = 0; p < 3; p++)
        if (p != plan->party->number)
            trf_layout_free(&layouts[p]);
    return status;
}

static trf_status count_cost(trf_plan *plan, const trf_schedule *schedule) {
    size_t count = plan->graph->layers.count;
    plan->layers = calloc(count, sizeof *plan->layers);
    if (!plan->layers)
        return trf_fail_memory(plan->circuit.error);
    trf_schedule_cost(schedule, &plan->cost, plan->layers);
    for (size_t i = 0; i < count; i++) {
        plan->layers[i].name = plan->graph->layers.items[i];
        if (plan->layers[i].bytes || plan->layers[i].multiply_adds)
            plan->layers[plan->layer_count++] = plan->layers[i];
    }
    return TRF_OK;
}

static trf_declaration declaration_of(const trf_plan *plan, const trf_port *port) {
    int64_t count = port->words ? port->words : port->tensor->count;
    trf_parties parties = plan->party->plain ? TRF_PARTY(0) : port->parties;
    switch (port->kind) {
    case TRF_PORT_REVEALED:
    case TRF_PORT_ALARM:
    case TRF_PORT_SAMPLE: return (trf_declaration){TRF_RESULT_REVEAL, parties, count, port->bits};
    case TRF_PORT_SHARES: return (trf_declaration){TRF_RESULT_SHARE, parties, count, 0};
    case TRF_PORT_CHECK: return (trf_declaration){TRF_RESULT_CHECK, parties, count, 0};
    default: return (trf_declaration){0};
    }
}

static trf_status check_privacy(trf_plan *plan, const trf_schedule *schedule) {
    size_t slots = 3 * plan->ports.count;
    trf_declaration *declared = calloc(slots + 1, sizeof *declared);
    if (!declared)
        return trf_fail_memory(plan->circuit.error);
    for (size_t slot = 0; slot < slots; slot++) {
        const trf_port *port = &plan->ports.items[slot / 3];
        if (slot % 3 == 0 || port->kind == TRF_PORT_SHARES)
            declared[slot] = declaration_of(plan, port);
    }
    trf_status status = trf_privacy_check(schedule, declared, slots, plan->graph->layers.items,
                                          &plan->privacy, plan->circuit.error);
    free(declared);
    return status;
}

static uint64_t hash_name(uint64_t hash, const char *name) {
    return name ? trf_fingerprint(hash, name, strlen(name)) : hash;
}

static void forget_arrangement(trf_plan *plan) {
    trf_layout_free(&plan->layout);
    free(plan->layers);
    plan->layers = NULL;
    plan->layer_count = 0;
    plan->hash = 0;
    plan->most_run_words = 0;
    plan->cost = (trf_cost){0};
    plan->privacy = (trf_privacy){0};
}

trf_status trf_plan_arrange(trf_plan *plan) {
    trf_error *error = &plan->party->error;
    forget_arrangement(plan);
    for (size_t i = 0; i < plan->ports.count; i++)
        plan->hash = hash_name(plan->hash, plan->ports.items[i].name);
    for (size_t i = 0; i < plan->parameters.count; i++)
        plan->hash = hash_name(plan->hash, plan->parameters.items[i]->source->name);
    trf_schedule schedule;
    if (!trf_schedule_make(&plan->circuit, &schedule, error) && !check_privacy(plan, &schedule) &&
        !trf_schedule_hash(&schedule, &plan->hash, error) && !count_cost(plan, &schedule))
        (void)lay_out(plan, &schedule);
    trf_schedule_free(&schedule);
    return error->status;
}

static trf_status build(trf_plan *plan, const trf_sink *sinks, size_t count) {
    trf_error *error = &plan->party->error;
    trf_circuit_open(&plan->circuit, error);
    TRF_TRY(error->status);
    TRF_TRY(trf_lower_graph(plan, sinks, count));
    TRF_TRY(trf_circuit_trim(&plan->circuit));
    plan->copies = 1;
    plan->ports_a_copy = plan->ports.count;
    TRF_TRY(trf_ports_list(plan, sinks, count));
    return trf_plan_arrange(plan);
}

static trf_plan *compile(trf_party *party, trf_graph *graph, const trf_sink *sinks, size_t count,
                         bool initializes) {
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
    atomic_fetch_add(&graph->references, 1);
    if (!build(plan, sinks, count))
        return plan;
    trf_plan_free(plan);
    return NULL;
}

trf_plan *trf_compile_sinks(trf_party *party, trf_graph *graph, const trf_sink *sinks,
                            size_t count) {
    return compile(party, graph, sinks, count, false);
}

trf_plan *trf_compile_initializer(trf_party *party, trf_graph *graph, const trf_sink *sinks,
                                  size_t count) {
    return compile(party, graph, sinks, count, true);
}

trf_plan *trf_compile(trf_party *party, trf_graph *graph) {
    if (!party)
        return NULL;
    trf_error *error = trf_party_call(party);
    *error = *trf_graph_error(graph);
    if (!error->status && !graph->sinks.count)
        trf_record(error, TRF_ERROR_INPUT, "the graph has no output and no assignment");
    return error->status ? NULL
                         : trf_compile_sinks(party, graph, graph->sinks.items, graph->sinks.count);
}

trf_error *trf_plan_call(const trf_plan *plan) {
    return plan && plan->party ? trf_party_call(plan->party) : NULL;
}

void trf_plan_leave_party(trf_plan *plan) {
    trf_party *party = plan->party;
    trf_device *device = party->device;
    trf_executor_free(plan, &plan->run);
    trf_transfer_free(party, &plan->transfer);
    device->ops->release(device, plan->kept, 8 * (size_t)plan->layout.kept_words);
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
    trf_graph_free(plan->graph);
    free(plan->ports.items);
    free(plan->inputs.items);
    free(plan->outputs.items);
    free(plan->parameters.items);
    free(plan->states);
    free(plan->layers);
    free(plan);
}

void trf_plan_cost(const trf_plan *plan, trf_cost *cost) {
    trf_cost known = plan ? plan->cost : (trf_cost){0};
    known.size = cost->size;
    memcpy(cost, &known, cost->size < sizeof known ? cost->size : sizeof known);
}

void trf_plan_privacy(const trf_plan *plan, trf_privacy *privacy) {
    trf_privacy known = plan ? plan->privacy : (trf_privacy){0};
    known.size = privacy->size;
    memcpy(privacy, &known, privacy->size < sizeof known ? privacy->size : sizeof known);
}

bool trf_output_depends_on_masks(const trf_plan *plan, const char *name) {
    for (size_t i = 0; plan && name && i < plan->ports.count; i++) {
        const trf_port *port = &plan->ports.items[i];
        bool is_output = port->kind == TRF_PORT_REVEALED || port->kind == TRF_PORT_SHARES;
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
