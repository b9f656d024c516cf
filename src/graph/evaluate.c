#include "graph/evaluate.h"

#include <stdlib.h>

#include "base/dtype.h"
#include "base/error.h"
#include "graph/order.h"

enum { MAX_OPERANDS = 3 };

void trf_evaluate_node(const trf_tensor *node, const double *const *inputs, double *out) {
    if (node->op->evaluate) {
        node->op->evaluate(node, inputs, out);
        return;
    }
    trf_view views[MAX_OPERANDS];
    trf_odometer walks[MAX_OPERANDS];
    const int operands = node->input_count;
    for (int i = 0; i < operands; i++) {
        views[i] = trf_view_broadcast(node->inputs[i]->shape, node->shape);
        views[i] = trf_view_simplify(&views[i]);
        walks[i] = (trf_odometer){.view = &views[i]};
    }
    for (int64_t at = 0; at < node->count; at++) {
        double x[MAX_OPERANDS];
        for (int i = 0; i < operands; i++)
            x[i] = inputs[i][trf_odometer_next(&walks[i])];
        out[at] = node->op->each(node, x);
    }
}

/* By tensor. */
typedef struct held {
    double *values;
    int uses;
} held;

static const trf_tensor *input_of(const trf_tensor *node, int i) {
    return trf_stand_in(node->inputs[i], TRF_TO_EVALUATE);
}

static trf_status compute(const trf_tensor *node, const held *all, const trf_evaluator *evaluator,
                          double *out, trf_error *error) {
    const trf_source *source = node->source;
    if (source && source->kind != TRF_SOURCE_WEIGHT)
        return evaluator->supply(evaluator->user, node, out, error);
    if (source && !source->data)
        return trf_fail(error, TRF_ERROR_INPUT, "the weight '%s' has no values at its owner",
                        source->name);
    if (source) {
        trf_load_doubles(source->dtype, source->data, 0, (size_t)node->count, out);
        return TRF_OK;
    }
    if (!node->op->each && !node->op->evaluate)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no floating-point form", node->op->name);
    const double **inputs = calloc((size_t)node->input_count, sizeof *inputs);
    if (!inputs)
        return trf_fail_memory(error);
    for (int i = 0; i < node->input_count; i++) {
        const trf_tensor *input = input_of(node, i);
        inputs[i] = input->values ? input->values : all[input->id].values;
    }
    trf_evaluate_node(node, inputs, out);
    free(inputs);
    return TRF_OK;
}

static void release(held *all, const trf_tensor *node) {
    trf_free_secret(all[node->id].values, (size_t)node->count * sizeof(double));
    all[node->id].values = NULL;
}

static trf_status step(const trf_tensor *node, held *all, const trf_evaluator *evaluator,
                       trf_error *error) {
    if (node->values)
        return evaluator->visit(evaluator->user, node, node->values, error);
    double *out = all[node->id].values = calloc((size_t)node->count, sizeof *out);
    if (!out)
        return trf_fail_memory(error);
    TRF_TRY(compute(node, all, evaluator, out, error));
    TRF_TRY(evaluator->visit(evaluator->user, node, out, error));
    for (int i = 0; i < node->input_count; i++)
        if (--all[input_of(node, i)->id].uses == 0)
            release(all, input_of(node, i));
    if (!all[node->id].uses)
        release(all, node);
    return TRF_OK;
}

trf_status trf_evaluate(trf_tensor *const *roots, size_t count, const trf_evaluator *evaluator,
                        trf_error *error) {
    if (!count)
        return TRF_OK;
    held *all = calloc(roots[0]->graph->tensors.count, sizeof *all);
    if (!all)
        return trf_fail_memory(error);
    trf_order order = {0};
    trf_status status = trf_order_tensors(roots, count, TRF_TO_EVALUATE, &order, error);
    for (size_t at = 0; at < order.count; at++)
        for (int i = 0; i < trf_inputs_that_matter(order.items[at], TRF_TO_EVALUATE); i++)
            all[input_of(order.items[at], i)->id].uses++;
    for (size_t at = 0; !status && at < order.count; at++)
        status = step(order.items[at], all, evaluator, error);
    for (size_t at = 0; at < order.count; at++)
        release(all, order.items[at]);
    free(order.items);
    free(all);
    return status;
}
