#include "runtime/borrow.h"

#include <stdlib.h>

#include "base/error.h"
#include "plan/reuse.h"

typedef struct borrower {
    trf_plan *plan;
    const trf_lenders *lenders;
    trf_provenance *origins; /* by node */
    trf_vec *lent_as;        /* by node: its twin in the lender that `origins` names */
} borrower;

static const trf_plan *lender_of(const borrower *b, trf_vec v) {
    return b->lenders->plans[b->origins[v].lender - 1];
}

static trf_status choose(borrower *b, trf_arena *arena) {
    const trf_plan *plan = b->plan;
    const trf_circuit *c = &plan->circuit;
    b->origins = trf_arena_alloc(arena, c->nodes.count, sizeof *b->origins);
    b->lent_as = trf_arena_alloc(arena, c->nodes.count, sizeof *b->lent_as);
    trf_vec *twins = trf_arena_alloc(arena, c->nodes.count, sizeof *twins);
    bool *shares = trf_arena_alloc(arena, plan->ports_a_copy, sizeof *shares);
    if (!b->origins || !b->lent_as || !twins || !shares)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < plan->ports_a_copy; i++)
        shares[i] = plan->ports.items[i].kind == TRF_PORT_FED_SHARES;
    for (int i = 0; i < b->lenders->count; i++) {
        const trf_plan *lender = b->lenders->plans[i];
        const int32_t *ports = b->lenders->ports + (size_t)i * plan->ports_a_copy;
        TRF_TRY(trf_twins_find(c, &lender->circuit, ports, twins));
        TRF_TRY(trf_reuse_choose(c, plan->party->plain ? NULL : shares,
                                 (trf_lender){twins, lender->keepers}, i + 1, b->origins));
        for (size_t v = 0; v < c->nodes.count; v++)
            if (b->origins[v].lender == i + 1)
                b->lent_as[v] = twins[v];
    }
    return TRF_OK;
}

/* Which setup each old pad and load is from, and which it was there. The sum leaves out the nodes'
 * order, in which parties may differ. */
static uint64_t hash_old_sources(const borrower *b) {
    const trf_circuit *c = &b->plan->circuit;
    uint64_t sum = 0;
    for (trf_vec v = 0; v < (trf_vec)c->nodes.count; v++) {
        const trf_node *node = trf_node_of(c, v);
        if (!b->origins[v].lender || (node->kind != TRF_NODE_LOAD && !trf_node_is_pad(node)))
            continue;
        const trf_plan *lender = lender_of(b, v);
        const trf_node *twin = trf_node_as_built(trf_node_of(&lender->circuit, b->lent_as[v]));
        const uint64_t fields[] = {node->stream, node->immediate, twin->stream, twin->immediate};
        sum += trf_fingerprint(lender->setup_number, fields, sizeof fields);
    }
    return sum;
}

/* Each array gets a slot after those of the parameters. */
static trf_status take(borrower *b) {
    trf_plan *plan = b->plan;
    trf_error *error = &plan->party->error;
    for (trf_vec v = 0; v < (trf_vec)plan->circuit.nodes.count; v++) {
        if (!b->origins[v].takers)
            continue;
        uint64_t *words = NULL;
        if (b->origins[v].takers & TRF_PARTY(plan->party->number)) {
            trf_kept_array *array = trf_kept_find(&lender_of(b, v)->kept, b->lent_as[v]);
            TRF_TRY(trf_kept_hold(&plan->kept, v, array, error));
            words = array->words;
        }
        TRF_TRY(trf_reuse_replace(&plan->circuit, v, plan->states.count));
        if (!TRF_PUSH(error, plan->states, words))
            return TRF_ERROR_MEMORY;
    }
    return TRF_OK;
}

static trf_status borrow(borrower *b, trf_arena *arena) {
    trf_plan *plan = b->plan;
    TRF_TRY(choose(b, arena));
    uint64_t old_sources = hash_old_sources(b);
    plan->borrows = true;
    TRF_TRY(take(b));
    TRF_TRY(trf_plan_arrange(plan));
    for (size_t v = 0; v < plan->circuit.nodes.count; v++)
        plan->keepers[v] |= (uint8_t)b->origins[v].takers;
    plan->hash = trf_fingerprint(plan->hash, &old_sources, sizeof old_sources);
    return trf_party_agree(plan->party, "the weights that they hold already", &plan->hash,
                           sizeof plan->hash);
}

trf_status trf_borrow_arrays(trf_plan *plan, const trf_lenders *lenders) {
    trf_arena arena = {.error = &plan->party->error};
    trf_status status = borrow(&(borrower){.plan = plan, .lenders = lenders}, &arena);
    trf_arena_free(&arena);
    return status;
}

trf_status trf_return_arrays(trf_plan *plan) {
    trf_kept_free(&plan->kept, plan->party->device);
    plan->states.count = 0;
    if (!plan->borrows)
        return TRF_OK;
    trf_node *nodes = plan->circuit.nodes.items;
    for (size_t v = 0; v < plan->circuit.nodes.count; v++)
        nodes[v] = *trf_node_as_built(&nodes[v]);
    TRF_TRY(trf_plan_arrange(plan));
    plan->borrows = false;
    return TRF_OK;
}
