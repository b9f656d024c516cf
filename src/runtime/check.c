/* A checker's nodes and their floating-point values. Only a sample of each is kept, so that memory
 * does not grow with the model. */
#include "runtime/check.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "graph/evaluate.h"
#include "graph/order.h"

/* The nodes share this many elements equally, but each gets the least. */
enum { SAMPLED_IN_ALL = 1 << 22, SAMPLED_AT_LEAST = 64 };

static bool share_a_factor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a > 1;
}

/* A stride that has no factor in common with any dimension walks along all of them. */
static trf_view sample_of(const trf_tensor *x, int64_t most) {
    int64_t stride = (x->count + most - 1) / most;
    while (share_a_factor(stride, x->count))
        stride++;
    return (trf_view){1, 0, {{stride < x->count ? x->count / stride : 1, stride}}};
}

static void add_node(trf_checker *k, trf_tensor *x) {
    int range = trf_range_of(x, &k->widths[x->id], k->plan->party->options.precision);
    size_t *first = &k->first_twin[trf_stand_in(x, TRF_TO_EVALUATE)->id];
    k->tensors[k->count] = x;
    k->nodes[k->count] = (trf_node_finding){
        .tensor = x, .limit = ldexp(1, range), .plain_error = NAN, .secure_error = NAN};
    k->samples[k->count].twin = *first;
    k->node_of[x->id] = *first = ++k->count;
}

static void add_sinks(trf_checker *k) {
    const trf_graph *graph = k->plan->graph;
    for (size_t i = 0; i < graph->sinks.count; i++) {
        k->sinks[k->sink_count++] = graph->sinks.items[i];
        size_t number = k->node_of[trf_stand_in(graph->sinks.items[i].value, TRF_TO_LOWER)->id];
        if (number)
            k->nodes[number - 1].is_output = true;
    }
    for (size_t i = 0; i < k->count; i++) {
        trf_tensor *x = k->tensors[i];
        trf_node_sample *sample = &k->samples[i];
        int64_t most = SAMPLED_AT_LEAST + SAMPLED_IN_ALL / (int64_t)k->count;
        sample->view = sample_of(x, k->nodes[i].is_output ? x->count : most);
        sample->expected =
            trf_arena_alloc(&k->arena, (size_t)sample->view.axes[0].size, sizeof(double));
        k->sinks[k->sink_count++] =
            (trf_sink){.kind = TRF_SINK_SAMPLE, .value = x, .sample = &sample->view};
    }
}

/* Where zeros take the place of raw cells, a tensor is not meant to agree. */
static bool has_raw_cells(const trf_checker *k, const trf_tensor *x) {
    const uint8_t *needs = trf_needs_of(&k->plan->needs, x);
    for (int64_t i = 0; needs && i < x->count; i++)
        if (needs[i] != TRF_CELL_SHARED)
            return true;
    return false;
}

static trf_status add_nodes(trf_checker *k, const trf_order *order, trf_error *error) {
    const trf_graph *graph = k->plan->graph;
    trf_arena *arena = &k->arena;
    k->tensors = trf_arena_alloc(arena, order->count, sizeof(trf_tensor *));
    k->nodes = trf_arena_alloc(arena, order->count, sizeof *k->nodes);
    k->samples = trf_arena_alloc(arena, order->count, sizeof *k->samples);
    k->sinks = trf_arena_alloc(arena, graph->sinks.count + order->count, sizeof *k->sinks);
    k->node_of = trf_arena_alloc(arena, graph->tensors.count, sizeof(size_t));
    k->first_twin = trf_arena_alloc(arena, graph->tensors.count, sizeof(size_t));
    k->widths = trf_choose_widths(order, graph->sinks.items, graph->sinks.count,
                                  k->plan->party->options.precision, arena);
    TRF_TRY(error->status);
    for (size_t i = 0; i < order->count; i++) {
        trf_tensor *x = order->items[i];
        if (x->source && !x->owner)
            return trf_fail(error, TRF_ERROR_INPUT,
                            "a check needs every value in the clear, so it takes no shares, "
                            "parameters or random numbers, such as the %s '%s'",
                            x->op->name, trf_tensor_name(x));
        if (!x->values && !has_raw_cells(k, x))
            add_node(k, x);
    }
    add_sinks(k);
    return error->status;
}

trf_checker *trf_checker_new(trf_plan *plan, double tolerance) {
    trf_error *error = trf_plan_call(plan);
    if (!error)
        return NULL;
    if (!plan->party->plain)
        trf_record(error, TRF_ERROR_INPUT, "a check needs the plan of a plaintext party");
    if (!(tolerance > 0 && tolerance < 1))
        trf_record(error, TRF_ERROR_INPUT, "the tolerance must be above 0 and below 1");
    trf_checker *k = error->status ? NULL : calloc(1, sizeof *k);
    if (!k) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    *k = (trf_checker){.plan = plan,
                       .tolerance = tolerance,
                       .arena.error = error,
                       .verdict = {.problem = "", .advice = ""}};
    plan->references++;
    const trf_graph *graph = plan->graph;
    trf_order order = {0};
    if (trf_order_sinks(graph, graph->sinks.items, graph->sinks.count, TRF_TO_LOWER, &order,
                        error) ||
        add_nodes(k, &order, error)) {
        trf_checker_free(k);
        k = NULL;
    }
    free(order.items);
    return k;
}

void trf_checker_free(trf_checker *checker) {
    if (!checker)
        return;
    trf_arena_free(&checker->arena);
    trf_plan_free(checker->plan);
    free(checker);
}

static trf_status supply(void *user, const trf_tensor *source, double *values, trf_error *error) {
    return trf_port_supply(((trf_checker *)user)->plan, source, values, error);
}

/* The sample is shifted so as to hold the largest element. */
static void measure(trf_node_finding *node, trf_node_sample *sample, const double *values) {
    int64_t count = node->tensor->count, at = 0;
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabs(values[i]) > largest && values[i] > TRF_MASKED_BELOW) {
            largest = fabs(values[i]);
            at = i;
        }
    node->largest = fmax(node->largest, largest);
    int64_t size = sample->view.axes[0].size, stride = sample->view.axes[0].stride;
    sample->view.offset = at < size * stride ? at % stride : at - (size - 1) * stride;
    for (int64_t i = 0; i < size; i++)
        sample->expected[i] = values[sample->view.offset + i * stride];
}

static trf_status visit(void *user, const trf_tensor *tensor, const double *values,
                        trf_error *error) {
    (void)error;
    trf_checker *k = user;
    for (size_t next = k->first_twin[tensor->id]; next; next = k->samples[next - 1].twin)
        measure(&k->nodes[next - 1], &k->samples[next - 1], values);
    return TRF_OK;
}

trf_status trf_checker_run(trf_checker *checker) {
    trf_error *error = checker ? trf_plan_call(checker->plan) : NULL;
    if (!error)
        return TRF_ERROR_INPUT;
    const trf_party *party = checker->plan->party;
    if (checker->verdict.outcome != TRF_OUTCOME_AGREES)
        return TRF_OK;
    TRF_TRY(trf_evaluate(checker->tensors, checker->count, &(trf_evaluator){supply, visit, checker},
                         error));
    trf_trial trial = {.precision = party->options.precision, .nodes = checker->nodes};
    TRF_TRY(trf_trial_run(checker, &trial, error));
    return trial.stop.status || trial.parted ? trf_checker_judge(checker, &trial, error) : TRF_OK;
}

const trf_node_finding *trf_checker_node(const trf_checker *checker, size_t index) {
    return checker && index < checker->count ? &checker->nodes[index] : NULL;
}

const trf_verdict *trf_checker_verdict(const trf_checker *checker) {
    return checker ? &checker->verdict : NULL;
}
