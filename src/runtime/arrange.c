/* From a plan's circuit to its steps: scheduling, checking, counting and laying out. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/cost.h"
#include "plan/privacy.h"
#include "runtime/host_memory.h"

static trf_status lay_out_party(trf_plan *plan, const trf_schedule *schedule, int party,
                                trf_layout *layout) {
    trf_layout_options options = {.party = party,
                                  .reuse = !plan->party->options.no_buffer_reuse,
                                  .initializes = plan->initializes,
                                  .slice = plan->party->device->slice,
                                  .lanes = plan->party->device->lanes};
    TRF_TRY(trf_layout_make(schedule, options, layout, plan->circuit.error));
    for (size_t v = 0; v < plan->circuit.nodes.count; v++)
        if (layout->places[v].region == TRF_REGION_KEPT)
            plan->keepers[v] |= (uint8_t)TRF_PARTY(party);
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
    plan->keepers = calloc(plan->circuit.nodes.count, sizeof *plan->keepers);
    if (!plan->keepers)
        return trf_fail_memory(plan->circuit.error);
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
    size_t count = plan->graph_layers;
    memset(plan->layers, 0, count * sizeof *plan->layers);
    trf_schedule_cost(schedule, &plan->cost, plan->layers);
    for (size_t i = 0; i < count; i++) {
        plan->layers[i].name = plan->graph->layers.items[i];
        if (plan->layers[i].bytes || plan->layers[i].multiply_adds)
            plan->layers[plan->layer_count++] = plan->layers[i];
    }
    return TRF_OK;
}

static trf_declaration declaration_of(const trf_plan *plan, const trf_port *port) {
    int64_t count = plan->copies * (port->words ? port->words : port->tensor->count);
    trf_parties parties = plan->party->plain ? TRF_PARTY(0) : port->parties;
    switch (port->kind) {
    case TRF_PORT_REVEALED:
    case TRF_PORT_ALARM:
    case TRF_PORT_SAMPLE: return (trf_declaration){TRF_RESULT_REVEAL, parties, count, port->bits};
    case TRF_PORT_SHARES: return (trf_declaration){TRF_RESULT_SHARE, parties, count, 0};
    case TRF_PORT_HALF: return (trf_declaration){TRF_RESULT_HALF, parties, count, 0};
    case TRF_PORT_CHECK: return (trf_declaration){TRF_RESULT_CHECK, parties, count, 0};
    default: return (trf_declaration){0};
    }
}

static trf_status check_privacy(trf_plan *plan, const trf_schedule *schedule) {
    size_t slots = 3 * plan->ports_a_copy;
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
    free(plan->keepers);
    plan->keepers = NULL;
    plan->layer_count = 0;
    plan->hash = (uint64_t)plan->copies - 1;
    plan->most_run_words = 0;
    plan->cost = (trf_cost){0};
    plan->privacy = (trf_privacy){0};
}

trf_status trf_plan_arrange(trf_plan *plan) {
    trf_error *error = &plan->party->error;
    forget_arrangement(plan);
    for (size_t i = 0; i < plan->ports_a_copy; i++)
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
