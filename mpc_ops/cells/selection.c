#include "mpc_ops/cells/selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static const trf_op join_op = {.name = "join_rows"}, gaps_op = {.name = "with_gaps"};

trf_tensor *trf_join_rows(trf_tensor *const *parts, size_t count) {
    trf_tensor *sum = parts[0];
    for (size_t i = 1; i < count; i++) {
        bool bits = trf_tensor_kind(sum) == TRF_BIT && trf_tensor_kind(parts[i]) == TRF_BIT;
        sum = bits ? trf_xor(sum, parts[i]) : trf_add(sum, parts[i]);
    }
    return count > 1 ? trf_composite(&join_op, parts, count, sum, NULL, 0) : sum;
}

trf_tensor *trf_with_gaps_of(trf_tensor *source, trf_tensor *value, trf_tensor *present) {
    return trf_composite(&gaps_op, TRF_INPUTS(source, present), value, NULL, 0);
}

bool trf_is_in_clear(const trf_tensor *x) {
    return x->values || x->owner;
}

trf_selecting trf_selecting_of(const trf_tensor *x) {
    const char *name = x->op->name;
    if (x->op == &join_op || x->op == &gaps_op)
        return x->op == &join_op ? TRF_SELECTS_JOIN : TRF_SELECTS_GAPS;
    if (!strcmp(name, "cast"))
        return TRF_SELECTS_CAST;
    if (!strcmp(name, "where") && !(x->op->flags & TRF_MASKS))
        return TRF_SELECTS_WHERE;
    bool moves = x->op->flags & TRF_LAYOUT ? x->op->evaluate && strcmp(name, "pad") != 0
                                           : !strcmp(name, "gather") && x->inputs[1]->values;
    return moves ? TRF_SELECTS_MOVING : TRF_SELECTS_NOTHING;
}

/* ---- Mapping ---- */

typedef struct step {
    bool reached;
    trf_tensor *result;
} step;

/* The inputs [first, end) that f is handed down to. */
typedef struct span {
    int first, end;
} span;

static span selected(const trf_tensor *x, const trf_cell_function *f) {
    trf_selecting how = trf_selecting_of(x);
    if (how == TRF_SELECTS_NOTHING || trf_is_in_clear(x))
        return (span){0};
    if (how == TRF_SELECTS_GAPS)
        return (span){0, f->past_gaps != NULL};
    if (how == TRF_SELECTS_WHERE)
        return (span){1, 3};
    return (span){0, strcmp(x->op->name, "gather") ? x->input_count : 1};
}

static trf_tensor *moved(const trf_tensor *x, trf_tensor **inputs, span used) {
    trf_kind kind = TRF_BIT;
    for (int i = used.first; i < used.end; i++)
        kind = trf_tensor_kind(inputs[i]) < kind ? trf_tensor_kind(inputs[i]) : kind;
    return trf_apply(x->op, inputs, (size_t)x->input_count, x->shape, kind, x->attributes,
                     x->attribute_bytes);
}

/* Each row is a zero in all parts but one. */
static trf_tensor *joined(const trf_tensor *x, trf_tensor **inputs, const trf_cell_function *f) {
    trf_tensor *sum = trf_join_rows(inputs, (size_t)x->input_count);
    int64_t excess = f->of_zero * (x->input_count - 1);
    return excess ? trf_sub(sum, trf_integer(x->graph, excess)) : sum;
}

static trf_tensor *map_one(trf_tensor *x, const trf_cell_function *f, const step *steps) {
    span used = selected(x, f);
    if (!used.end)
        return f->at_start(f, x);
    int blanks = 0;
    for (int i = used.first; i < used.end; i++)
        blanks += !steps[x->inputs[i]->id].result;
    if (blanks == used.end - used.first || (blanks && !f->blank))
        return NULL;
    trf_tensor **inputs =
        trf_arena_copy(&x->graph->arena, x->inputs, (size_t)x->input_count, sizeof(trf_tensor *));
    if (!inputs)
        return NULL;
    for (int i = used.first; i < used.end; i++)
        inputs[i] = steps[inputs[i]->id].result ? steps[inputs[i]->id].result : f->blank(inputs[i]);
    switch (trf_selecting_of(x)) {
    case TRF_SELECTS_CAST: return inputs[0];
    case TRF_SELECTS_WHERE: return trf_where(inputs[0], inputs[1], inputs[2]);
    case TRF_SELECTS_JOIN: return joined(x, inputs, f);
    case TRF_SELECTS_GAPS: return f->past_gaps(x, inputs[0]);
    default: return moved(x, inputs, used);
    }
}

trf_tensor *trf_map_cells(trf_tensor *x, const trf_cell_function *f) {
    if (!TRF_USABLE(x))
        return NULL;
    if (!selected(x, f).end)
        return f->at_start(f, x);
    trf_graph *graph = x->graph;
    step *steps = calloc((size_t)x->id + 1, sizeof *steps);
    if (!steps) {
        (void)trf_fail_memory(&graph->error);
        return NULL;
    }
    steps[x->id].reached = true;
    for (int32_t id = x->id; id >= 0; id--) {
        const trf_tensor *node = graph->tensors.items[id];
        span used = steps[id].reached ? selected(node, f) : (span){0};
        for (int i = used.first; i < used.end; i++)
            steps[node->inputs[i]->id].reached = true;
    }
    for (int32_t id = 0; id <= x->id; id++)
        if (steps[id].reached)
            steps[id].result = map_one(graph->tensors.items[id], f, steps);
    trf_tensor *result = steps[x->id].result;
    free(steps);
    return result;
}
