/* The choice starts by taking every array that the lender has, and bars each source that would then
 * be both old and new. That makes more of the setup necessary, so it goes on until no source is. */
#include "plan/reuse.h"

#include <stdlib.h>

#include "base/error.h"
#include "plan/goals.h"

/* By node. */
typedef struct mark {
    bool has_source;
    bool barred; /* it cannot be old in this lender */
    bool taken, old;
    uint8_t needed; /* by these parties, given what is taken */
    trf_vec joint;  /* a load of shares: the first of its port; else the node itself */
} mark;

typedef struct chooser {
    const trf_circuit *c;
    trf_vec count;
    const bool *shares;
    trf_lender lender;
    const trf_provenance *origins;
    mark *marks;
} chooser;

static bool is_source(const chooser *k, const trf_node *node) {
    return k->shares && ((node->kind == TRF_NODE_LOAD && node->setup) || trf_node_is_pad(node));
}

static bool loads_shares(const chooser *k, const trf_node *node) {
    return is_source(k, node) && node->kind == TRF_NODE_LOAD && k->shares[node->immediate / 3];
}

/* The loads of a port are built one after another. */
static void describe(chooser *k) {
    trf_vec last_load = TRF_ZERO;
    for (trf_vec v = 0; v < k->count; v++) {
        const trf_node *node = trf_node_of(k->c, v);
        mark *m = &k->marks[v];
        m->has_source = is_source(k, node);
        for (uint32_t i = 0; i < node->input_count; i++)
            m->has_source |= k->marks[node->inputs[i]].has_source;
        m->barred = k->lender.twins[v] == TRF_NO_TWIN || (m->has_source && k->origins[v].lender);
        m->joint = v;
        if (!loads_shares(k, node))
            continue;
        if (last_load && trf_node_of(k->c, last_load)->immediate / 3 == node->immediate / 3)
            m->joint = k->marks[last_load].joint;
        last_load = v;
    }
}

static void bar_dependents(chooser *k) {
    for (trf_vec v = 0; v < k->count; v++) {
        const trf_node *node = trf_node_of(k->c, v);
        mark *m = &k->marks[v];
        m->barred |= k->marks[m->joint].barred;
        for (uint32_t i = 0; !m->barred && i < node->input_count; i++)
            m->barred = k->marks[node->inputs[i]].barred;
        m->taken = m->old = false;
        m->needed = trf_node_is_result(node) ? node->holders : 0;
    }
}

/* Goes back from the results, takes the first arrays on the way that the lender has at all parties
 * that need them, and marks as old all that those follow from. */
static void take_arrays(chooser *k) {
    for (trf_vec v = k->count - 1; v > TRF_ZERO; v--) {
        const trf_node *node = trf_node_of(k->c, v);
        mark *m = &k->marks[v];
        m->taken = m->needed && !m->barred && !k->origins[v].takers &&
                   !(m->needed & ~k->lender.keepers[k->lender.twins[v]]);
        m->old |= m->taken && m->has_source;
        k->marks[m->joint].old |= m->old;
        bool is_made = m->needed && !m->taken && !k->origins[v].takers;
        for (uint32_t i = 0; i < node->input_count; i++) {
            mark *input = &k->marks[node->inputs[i]];
            input->old |= m->old && input->has_source;
            if (is_made)
                input->needed |= (uint8_t)trf_needed_of_input(k->c, node, m->needed, i);
        }
    }
    for (trf_vec v = 0; v < k->count; v++)
        k->marks[v].old |= k->marks[k->marks[v].joint].old;
}

/* Says whether v was old. */
static bool bar_if_old(chooser *k, trf_vec v) {
    mark *m = &k->marks[v];
    k->marks[m->joint].barred |= m->old;
    return m->old;
}

/* A message's pad, or its key's seed, is its payload or an operand of that. */
static bool bar_old_pads(chooser *k, const trf_node *send) {
    trf_vec v = send->inputs[0];
    const trf_node *payload = trf_node_of(k->c, v);
    if (payload->kind == TRF_NODE_ELEMENT && payload->op == TRF_OP_PACK) {
        v = payload->inputs[0];
        payload = trf_node_of(k->c, v);
    }
    bool found = trf_node_is_pad(payload) && bar_if_old(k, v);
    for (uint32_t i = 0; i < payload->input_count; i++)
        if (trf_node_is_pad(trf_node_of(k->c, payload->inputs[i])))
            found |= bar_if_old(k, payload->inputs[i]);
    return found;
}

/* Says whether the setup would still draw, load or send under an old source. */
static bool bar_conflicts(chooser *k) {
    bool found = false;
    for (trf_vec v = TRF_ZERO + 1; v < k->count; v++) {
        const trf_node *node = trf_node_of(k->c, v);
        const mark *m = &k->marks[v];
        if (!node->setup || !m->needed || m->taken)
            continue;
        if (is_source(k, node))
            found |= bar_if_old(k, v);
        else if (node->kind == TRF_NODE_SEND)
            found |= bar_old_pads(k, node);
    }
    return found;
}

trf_status trf_reuse_choose(const trf_circuit *c, const bool *shares, trf_lender lender, int number,
                            trf_provenance *origins) {
    chooser k = {
        c, (trf_vec)c->nodes.count, shares, lender, origins, calloc(c->nodes.count, sizeof(mark))};
    if (!k.marks)
        return trf_fail_memory(c->error);
    describe(&k);
    do {
        bar_dependents(&k);
        take_arrays(&k);
    } while (bar_conflicts(&k));
    for (trf_vec v = 0; v < k.count; v++) {
        const mark *m = &k.marks[v];
        if (m->taken || m->old)
            origins[v] = (trf_provenance){number, m->taken ? m->needed : 0};
        else
            origins[v].takers &= m->needed;
    }
    free(k.marks);
    return TRF_OK;
}

trf_status trf_reuse_replace(trf_circuit *c, trf_vec v, uint64_t slot) {
    trf_node *node = &c->nodes.items[v];
    const trf_node *built = trf_arena_copy(&c->arena, node, 1, sizeof *node);
    if (!built)
        return TRF_ERROR_MEMORY;
    *node = (trf_node){.kind = TRF_NODE_STATE,
                       .holders = built->holders,
                       .setup = true,
                       .origin = built->origin,
                       .layer = built->layer,
                       .count = built->count,
                       .immediate = slot,
                       .data = built};
    return TRF_OK;
}
