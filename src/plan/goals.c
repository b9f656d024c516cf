#include "plan/goals.h"

#include <stdlib.h>

#include "base/error.h"

trf_parties trf_needed_of_input(const trf_circuit *c, const trf_node *node, trf_parties needed,
                                uint32_t i) {
    if (node->kind == TRF_NODE_SEND)
        return TRF_PARTY(node->sender);
    if (node->kind != TRF_NODE_EITHER)
        return needed;
    trf_parties holders_of_first = trf_node_of(c, node->inputs[0])->holders;
    return needed & (i == 0 ? holders_of_first : ~holders_of_first);
}

/* Passes the need for the results back to all that they are made from. Marks as `kept` the nodes of
 * the setup that a run reads. */
static void find_needs(const trf_circuit *c, uint8_t *needed, bool *kept) {
    for (trf_vec v = (trf_vec)c->nodes.count - 1; v > TRF_ZERO; v--) {
        const trf_node *node = trf_node_of(c, v);
        if (trf_node_is_result(node))
            needed[v] = node->holders;
        for (uint32_t i = 0; needed[v] && i < node->input_count; i++) {
            trf_vec input = node->inputs[i];
            needed[input] |= (uint8_t)trf_needed_of_input(c, node, needed[v], i);
            kept[input] |= !node->setup && trf_node_of(c, input)->setup;
        }
    }
}

/* The end of the nodes from `first` on that one graph node asked for. */
static trf_vec end_of_origin(const trf_circuit *c, trf_vec first) {
    trf_vec end = first;
    while (end < (trf_vec)c->nodes.count &&
           trf_node_of(c, end)->origin == trf_node_of(c, first)->origin)
        end++;
    return end;
}

static int32_t last_round_of_results(const trf_circuit *c, trf_vec first, trf_vec end, bool setup) {
    int32_t round = 0;
    for (trf_vec v = first; v < end; v++) {
        const trf_node *node = trf_node_of(c, v);
        if (trf_node_is_result(node) && node->setup == setup && node->round > round)
            round = node->round;
    }
    return round;
}

/* The results of one graph node all wait for the last of them. A share that is dealt could be taken
 * first of all, but its receiver would then wait for the dealer to get that far. */
static trf_status list_goals(const trf_circuit *c, const uint8_t *needed, const bool *kept,
                             trf_goals *goals, trf_error *error) {
    for (trf_vec first = TRF_ZERO + 1, end; first < (trf_vec)c->nodes.count; first = end) {
        end = end_of_origin(c, first);
        int32_t setup_results = last_round_of_results(c, first, end, true);
        int32_t run_results = last_round_of_results(c, first, end, false);
        for (trf_vec v = first; v < end; v++) {
            const trf_node *node = trf_node_of(c, v);
            trf_goal goal = {v, node->setup, node->round};
            if (trf_node_is_result(node))
                goal.round = node->setup ? setup_results : run_results;
            else if (node->in_round)
                goal.round--; /* a message's round counts the one that it travels in */
            else if (!node->urgent && !kept[v])
                continue;
            if (needed[v] && !TRF_PUSH(error, *goals, goal))
                return TRF_ERROR_MEMORY;
        }
    }
    return TRF_OK;
}

static int compare_goals(const void *a, const void *b) {
    const trf_goal *x = a, *y = b;
    if (x->setup != y->setup)
        return x->setup ? -1 : 1;
    return x->round != y->round ? x->round - y->round : x->node - y->node;
}

trf_status trf_goals_find(const trf_circuit *c, uint8_t *needed, trf_goals *goals,
                          trf_error *error) {
    bool *kept = calloc(c->nodes.count, sizeof *kept);
    if (!kept)
        return trf_fail_memory(error);
    find_needs(c, needed, kept);
    trf_status status = list_goals(c, needed, kept, goals, error);
    free(kept);
    if (goals->count)
        qsort(goals->items, goals->count, sizeof *goals->items, compare_goals);
    return status;
}
