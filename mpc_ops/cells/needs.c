/* Needs pass backwards from the results. A tensor has a mask if it is an owner's input, or if it
 * only passes on elements of one that has. */
#include "mpc_ops/cells/needs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "graph/evaluate.h"
#include "graph/order.h"

static bool is_on_cells(const trf_tensor *x) {
    const trf_op *op = x->op;
    return op == &trf_missing_op || op == &trf_present_op || op == &trf_truncate_op ||
           op == &trf_part_op || op == &trf_key_op || op == &trf_category_op;
}

/* Whether an element of x that nothing reads does no harm if its operands are zeros instead. */
static bool is_elementwise(const trf_tensor *x) {
    trf_selecting how = trf_selecting_of(x);
    return how == TRF_SELECTS_CAST || how == TRF_SELECTS_WHERE || is_on_cells(x) ||
           !strcmp(x->op->name, "add") || !strcmp(x->op->name, "sub");
}

static const trf_tensor *input_of(const trf_tensor *x, int i) {
    return trf_stand_in(x->inputs[i], TRF_TO_EVALUATE);
}

static bool has_mask(const trf_cell_needs *needs, const trf_tensor *x) {
    if (x->source)
        return x->source->kind == TRF_SOURCE_INPUT;
    bool passes_on = is_elementwise(x) || trf_selecting_of(x) == TRF_SELECTS_MOVING;
    for (int i = 0; passes_on && i < x->input_count; i++)
        if (needs->masks[input_of(x, i)->id])
            return true;
    return false;
}

/* What an element of x with this mask needs of its operands. */
static uint8_t need_of_operand(const trf_tensor *x, uint8_t mask) {
    if (!mask || trf_selecting_of(x) == TRF_SELECTS_CAST)
        return mask;
    if (x->op == &trf_missing_op || x->op == &trf_key_op)
        return TRF_CELL_READ;
    if (x->op == &trf_present_op)
        return mask & ~TRF_CELL_NO_GAP;
    if (x->op == &trf_part_op)
        return mask & ~TRF_CELL_IN_RANGE;
    if (x->op == &trf_truncate_op)
        return mask | TRF_CELL_NO_GAP;
    if (x->op == &trf_category_op)
        return TRF_CELL_READ | (trf_lists_category(x, NAN) ? 0 : TRF_CELL_NO_GAP);
    return TRF_CELL_SHARED;
}

static void need_all(trf_cell_needs *needs, const trf_tensor *x) {
    if (needs->masks[x->id])
        memset(needs->masks[x->id], TRF_CELL_SHARED, (size_t)x->count);
}

static void pass_elementwise(trf_cell_needs *needs, const trf_tensor *x) {
    uint8_t of_operand[TRF_CELL_SHARED + 1];
    for (int mask = 0; mask <= TRF_CELL_SHARED; mask++)
        of_operand[mask] = need_of_operand(x, (uint8_t)mask);
    for (int i = 0; i < x->input_count; i++) {
        uint8_t *masks = needs->masks[input_of(x, i)->id];
        trf_view view = trf_view_broadcast(x->inputs[i]->shape, x->shape);
        trf_odometer walk = {.view = &view};
        for (int64_t at = 0; masks && at < x->count; at++)
            masks[trf_odometer_next(&walk)] |= of_operand[needs->masks[x->id][at]];
    }
}

/* The op itself shows where each element comes from, when it is given their numbers. */
static trf_status pass_moved(trf_cell_needs *needs, const trf_tensor *x, trf_arena *scratch) {
    int64_t total = 0;
    for (int i = 0; i < x->input_count; i++)
        total += x->inputs[i]->count;
    const double **inputs = trf_arena_alloc(scratch, (size_t)x->input_count, sizeof *inputs);
    double *numbers = trf_arena_alloc(scratch, (size_t)total, sizeof *numbers);
    double *moved = trf_arena_alloc(scratch, (size_t)x->count, sizeof *moved);
    uint8_t *masks = trf_arena_alloc(scratch, (size_t)total, 1);
    if (!inputs || !numbers || !moved || !masks)
        return TRF_ERROR_MEMORY;
    for (int64_t at = 0; at < total; at++)
        numbers[at] = (double)at;
    for (int i = 0; i < x->input_count; numbers += x->inputs[i++]->count)
        inputs[i] = i && !(x->op->flags & TRF_LAYOUT) ? x->inputs[i]->values : numbers;
    trf_evaluate_node(x, inputs, moved);
    for (int64_t at = 0; at < x->count; at++)
        masks[(int64_t)moved[at]] |= needs->masks[x->id][at];
    for (int i = 0; i < x->input_count; masks += x->inputs[i++]->count) {
        uint8_t *own = needs->masks[input_of(x, i)->id];
        for (int64_t at = 0; own && at < x->inputs[i]->count; at++)
            own[at] |= masks[at];
    }
    return TRF_OK;
}

static trf_status pass_back(trf_cell_needs *needs, const trf_tensor *x) {
    trf_arena scratch = {.error = needs->arena.error};
    trf_status status = TRF_OK;
    if (!needs->masks[x->id])
        for (int i = 0; i < x->input_count; i++)
            need_all(needs, input_of(x, i));
    else if (is_elementwise(x))
        pass_elementwise(needs, x);
    else if (!x->source)
        status = pass_moved(needs, x, &scratch);
    trf_arena_free(&scratch);
    return status;
}

static trf_status add_mask(trf_cell_needs *needs, const trf_tensor *x) {
    if (needs->masks[x->id] || !has_mask(needs, x))
        return TRF_OK;
    needs->masks[x->id] = trf_arena_alloc(&needs->arena, (size_t)x->count, 1);
    return needs->masks[x->id] ? TRF_OK : TRF_ERROR_MEMORY;
}

/* Every input gets a mask, so that one that is not in the order needs nothing. */
static trf_status add_masks(trf_cell_needs *needs, const trf_graph *graph, const trf_order *order,
                            trf_error *error) {
    needs->arena.error = error;
    needs->masks = trf_arena_alloc(&needs->arena, graph->tensors.count, sizeof *needs->masks);
    if (!needs->masks)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < graph->named.count; i++)
        TRF_TRY(add_mask(needs, graph->named.items[i]));
    for (size_t i = 0; i < order->count; i++)
        TRF_TRY(add_mask(needs, order->items[i]));
    return TRF_OK;
}

/* It frees the order. */
static trf_status pass_all_back(trf_cell_needs *needs, trf_order order, trf_status status) {
    for (size_t i = order.count; status == TRF_OK && i-- > 0;)
        status = pass_back(needs, order.items[i]);
    free(order.items);
    return status;
}

trf_status trf_find_needs(const trf_graph *graph, trf_cell_needs *needs, trf_error *error) {
    bool any = false;
    for (size_t i = 0; i < graph->tensors.count; i++)
        any |= is_on_cells(graph->tensors.items[i]) && graph->tensors.items[i]->per_run;
    if (!any)
        return TRF_OK;
    trf_order order = {0};
    trf_status status = trf_order_sinks(graph, graph->sinks.items, graph->sinks.count,
                                        TRF_TO_EVALUATE, &order, error);
    if (status == TRF_OK)
        status = add_masks(needs, graph, &order, error);
    for (size_t i = 0; status == TRF_OK && i < graph->sinks.count; i++)
        need_all(needs, trf_stand_in(graph->sinks.items[i].value, TRF_TO_EVALUATE));
    return pass_all_back(needs, order, status);
}

trf_status trf_find_needs_of(const trf_tensor *node, const trf_cell_needs *all,
                             trf_cell_needs *needs, trf_error *error) {
    trf_order order = {0};
    trf_status status =
        trf_order_tensors(&node->graph->tensors.items[node->id], 1, TRF_TO_EVALUATE, &order, error);
    if (status == TRF_OK)
        status = add_masks(needs, node->graph, &order, error);
    if (status == TRF_OK && needs->masks[node->id] && trf_needs_of(all, node))
        memcpy(needs->masks[node->id], trf_needs_of(all, node), (size_t)node->count);
    return pass_all_back(needs, order, status);
}

const uint8_t *trf_needs_of(const trf_cell_needs *needs, const trf_tensor *x) {
    return needs->masks ? needs->masks[x->id] : NULL;
}
