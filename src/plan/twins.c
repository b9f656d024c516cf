#include "plan/twins.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/intern.h"

/* A hash table of the other circuit's setup, without the nodes that are twins already. */
typedef struct table {
    const trf_circuit *circuit;
    trf_vec *first; /* by hash */
    trf_vec *next;  /* by node */
    size_t size;
} table;

static bool can_be_twin(const trf_node *node) {
    return node->setup && !trf_node_is_result(node);
}

static void fill_table(table *t) {
    for (size_t at = 0; at < t->size; at++)
        t->first[at] = TRF_NO_TWIN;
    for (trf_vec v = (trf_vec)t->circuit->nodes.count - 1; v >= TRF_ZERO; v--) {
        const trf_node *node = trf_node_as_built(trf_node_of(t->circuit, v));
        if (!can_be_twin(node))
            continue;
        trf_vec *first = &t->first[trf_node_hash(node) % t->size];
        t->next[v] = *first;
        *first = v;
    }
}

static trf_vec take_equal(table *t, const trf_node *wanted) {
    for (trf_vec *link = &t->first[trf_node_hash(wanted) % t->size]; *link != TRF_NO_TWIN;
         link = &t->next[*link]) {
        trf_vec v = *link;
        const trf_node *node = trf_node_as_built(trf_node_of(t->circuit, v));
        if (trf_nodes_equal(node, wanted) && node->holders == wanted->holders &&
            node->sender == wanted->sender) {
            *link = t->next[v];
            return v;
        }
    }
    return TRF_NO_TWIN;
}

/* False if one of the nodes has no twin. */
static bool translate(const trf_vec *nodes, size_t count, const trf_vec *twins, trf_vec *theirs) {
    for (size_t i = 0; i < count; i++) {
        theirs[i] = twins[nodes[i]];
        if (theirs[i] == TRF_NO_TWIN)
            return false;
    }
    return true;
}

/* `room` has a place for each of the node's inputs, and for two at least. */
static trf_vec find_twin(table *t, trf_node node, const int32_t *ports, const trf_vec *twins,
                         trf_vec *room) {
    if (!translate(node.inputs, node.input_count, twins, room))
        return TRF_NO_TWIN;
    node.inputs = room;
    if (node.kind == TRF_NODE_LOAD) {
        int32_t port = ports[node.immediate / 3];
        if (port == TRF_NO_TWIN)
            return TRF_NO_TWIN;
        node.immediate = 3 * (uint64_t)port + node.immediate % 3;
    }
    if (trf_node_is_pad(&node)) {
        if (!translate(node.data, node.data_bytes / sizeof(trf_vec), twins, room))
            return TRF_NO_TWIN;
        node.data = room;
    }
    trf_vec twin = take_equal(t, &node);
    if (twin == TRF_NO_TWIN && node.kind == TRF_NODE_ELEMENT && trf_commutes(node.op)) {
        node.inputs = (const trf_vec[]){room[1], room[0]};
        return take_equal(t, &node);
    }
    return twin;
}

trf_status trf_twins_find(const trf_circuit *c, const trf_circuit *other, const int32_t *ports,
                          trf_vec *twins) {
    size_t most_inputs = 2;
    for (size_t v = 0; v < c->nodes.count; v++)
        if (c->nodes.items[v].input_count > most_inputs)
            most_inputs = c->nodes.items[v].input_count;
    table t = {other, .size = other->nodes.count};
    t.first = calloc(t.size, sizeof *t.first);
    t.next = calloc(t.size, sizeof *t.next);
    trf_vec *room = calloc(most_inputs, sizeof *room);
    bool allocated = t.first && t.next && room;
    if (allocated) {
        fill_table(&t);
        memset(twins, TRF_NO_TWIN, c->nodes.count * sizeof *twins);
        for (size_t v = 0; v < c->nodes.count; v++)
            if (can_be_twin(&c->nodes.items[v]))
                twins[v] = find_twin(&t, c->nodes.items[v], ports, twins, room);
    }
    free(t.first);
    free(t.next);
    free(room);
    return allocated ? TRF_OK : trf_fail_memory(c->error);
}
