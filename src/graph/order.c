#include "graph/order.h"

#include <stdlib.h>

#include "base/error.h"

static bool gives_way(const trf_tensor *x, trf_to purpose) {
    if (!x->expansion || x->decomposed)
        return x->decomposed;
    switch (purpose) {
    case TRF_TO_LOWER: return !x->op->lower || x->folded;
    case TRF_TO_EVALUATE: return !x->op->each && !x->op->evaluate;
    case TRF_TO_DIFFERENTIATE: return !x->op->gradient;
    default: return false;
    }
}

trf_tensor *trf_stand_in(const trf_tensor *x, trf_to purpose) {
    while (gives_way(x, purpose))
        x = x->expansion;
    return x->graph->tensors.items[x->id];
}

int trf_inputs_that_matter(const trf_tensor *x, trf_to purpose) {
    bool leaf =
        (x->values && purpose != TRF_TO_DIFFERENTIATE) || (x->folded && purpose == TRF_TO_LOWER);
    return leaf ? 0 : x->input_count;
}

typedef struct visit {
    trf_tensor *tensor;
    int next_input;
} visit;

/* Depth first, with a stack of its own: graphs can be deeper than the machine's. */
static bool add_root(trf_tensor *root, trf_to purpose, bool *seen, trf_order *order,
                     trf_error *error) {
    TRF_LIST(visit) stack = {0};
    bool ok = true;
    for (trf_tensor *next = trf_stand_in(root, purpose); ok && (next || stack.count);) {
        if (next && !seen[next->id]) {
            seen[next->id] = true;
            ok = TRF_PUSH(error, stack, (visit){next, 0});
        }
        next = NULL;
        if (!ok || !stack.count)
            break;
        visit *top = &stack.items[stack.count - 1];
        if (top->next_input < trf_inputs_that_matter(top->tensor, purpose))
            next = trf_stand_in(top->tensor->inputs[top->next_input++], purpose);
        else
            ok = TRF_PUSH(error, *order, stack.items[--stack.count].tensor);
    }
    free(stack.items);
    return ok;
}

trf_status trf_order_tensors(trf_tensor *const *roots, size_t count, trf_to purpose,
                             trf_order *order, trf_error *error) {
    if (!count)
        return TRF_OK;
    bool *seen = calloc(roots[0]->graph->tensors.count, sizeof *seen), ok = seen != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_root(roots[i], purpose, seen, order, error);
    free(seen);
    return ok ? TRF_OK : trf_fail_memory(error);
}

trf_status trf_order_sinks(const trf_graph *graph, const trf_sink *sinks, size_t count,
                           trf_to purpose, trf_order *order, trf_error *error) {
    bool *seen = calloc(graph->tensors.count + 1, sizeof *seen), ok = seen != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_root(sinks[i].value, purpose, seen, order, error);
    free(seen);
    return ok ? TRF_OK : trf_fail_memory(error);
}
