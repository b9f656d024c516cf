#include "plan/intern.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* A sample of a long table is enough to tell it from the others. */
static uint64_t mix_data(uint64_t hash, const trf_node *node) {
    size_t step = 8 * (node->data_bytes / 1024 | 1);
    for (size_t at = 0; at + 8 <= node->data_bytes; at += step) {
        uint64_t word;
        memcpy(&word, (const char *)node->data + at, 8);
        hash = mix(hash, word);
    }
    return hash;
}

uint64_t trf_node_hash(const trf_node *node) {
    uint64_t hash =
        mix(mix(mix(mix(0, node->kind), node->op), (uint64_t)node->count), node->immediate);
    for (uint32_t i = 0; i < node->input_count; i++)
        hash = mix(hash, (uint64_t)node->inputs[i]);
    return mix_data(hash, node);
}

bool trf_nodes_equal(const trf_node *a, const trf_node *b) {
    bool holders_count =
        a->kind == TRF_NODE_SEND || a->kind == TRF_NODE_SAVE || a->kind == TRF_NODE_LOAD;
    return a->kind == b->kind && a->op == b->op && a->count == b->count &&
           a->immediate == b->immediate && a->input_count == b->input_count &&
           a->data_bytes == b->data_bytes && (!holders_count || a->holders == b->holders) &&
           (!a->input_count || !memcmp(a->inputs, b->inputs, a->input_count * sizeof(trf_vec))) &&
           (!a->data_bytes || !memcmp(a->data, b->data, a->data_bytes));
}

/* Where the node is in the index, or belongs. Empty places hold -1. */
static trf_vec *place_of(const trf_circuit *c, const trf_node *node) {
    size_t at = trf_node_hash(node) & (c->index_size - 1);
    while (c->index[at] >= 0 && !trf_nodes_equal(trf_node_of(c, c->index[at]), node))
        at = (at + 1) & (c->index_size - 1);
    return &c->index[at];
}

static bool grow_index(trf_circuit *c) {
    size_t size = c->index_size ? 4 * c->index_size : 1024;
    trf_vec *index = malloc(size * sizeof *index);
    if (!index) {
        (void)trf_fail_memory(c->error);
        return false;
    }
    memset(index, 0xff, size * sizeof *index);
    free(c->index);
    c->index = index;
    c->index_size = size;
    for (size_t v = 0; v < c->nodes.count; v++)
        *place_of(c, &c->nodes.items[v]) = (trf_vec)v;
    return true;
}

enum { RECENT_COUNT = 1 << 12 };

struct trf_recent_data {
    const void *data;
    size_t bytes;
};

/* A model's layers repeat their views and contractions, which are larger than nodes. */
static const void *keep_data(trf_circuit *c, const trf_node *node) {
    if (node->data_bytes < sizeof(trf_view))
        return trf_arena_copy(&c->arena, node->data, node->data_bytes, 1);
    struct trf_recent_data *known = &c->recent[mix_data(0, node) % RECENT_COUNT];
    if (!known->data || known->bytes != node->data_bytes ||
        memcmp(known->data, node->data, known->bytes) != 0)
        *known = (struct trf_recent_data){
            trf_arena_copy(&c->arena, node->data, node->data_bytes, 1), node->data_bytes};
    return known->data;
}

static void inherit(const trf_circuit *c, trf_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        const trf_node *input = trf_node_of(c, node->inputs[i]);
        node->setup &= input->setup;
        if (node->kind != TRF_NODE_SEND && node->kind != TRF_NODE_EITHER)
            node->holders &= input->holders;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        const trf_node *input = trf_node_of(c, node->inputs[i]);
        if (input->setup == node->setup && input->round > node->round)
            node->round = input->round;
    }
    node->round += node->in_round;
}

trf_vec trf_intern(trf_circuit *c, trf_node node) {
    if (c->error->status || (2 * c->nodes.count >= c->index_size && !grow_index(c)))
        return TRF_ZERO;
    trf_parties wanted = node.holders;
    inherit(c, &node);
    if (!node.holders || (trf_node_is_result(&node) && node.holders != wanted)) {
        trf_record(c->error, TRF_ERROR_INTERNAL, "a protocol uses a value where it is not known");
        return TRF_ZERO;
    }
    trf_vec *place = place_of(c, &node);
    if (*place >= 0)
        return *place;
    if (c->nodes.count == TRF_MAX_CIRCUIT_NODES) {
        trf_record(c->error, TRF_ERROR_INPUT, "the plan has more than %d steps",
                   TRF_MAX_CIRCUIT_NODES);
        return TRF_ZERO;
    }
    if (trf_node_is_pad(&node))
        node.stream = c->streams++;
    node.origin = c->origin;
    node.layer = c->layer;
    node.inputs = trf_arena_copy(&c->arena, node.inputs, node.input_count, sizeof(trf_vec));
    node.data = keep_data(c, &node);
    if (c->error->status || !TRF_PUSH(c->error, c->nodes, node))
        return TRF_ZERO;
    return *place = (trf_vec)c->nodes.count - 1;
}

_Static_assert(TRF_MAX_CIRCUIT_NODES <= 1 << TRF_STREAM_BITS,
               "every pad needs a stream of its own");

void trf_circuit_open(trf_circuit *c, trf_error *error) {
    *c = (trf_circuit){
        .arena = {.error = error}, .error = error, .copies = 1, .round_bytes = TRF_ROUND_BYTES};
    c->recent = calloc(RECENT_COUNT, sizeof *c->recent);
    if (!c->recent)
        (void)trf_fail_memory(error);
    trf_vec_word(c, 0);
}

void trf_circuit_finish(trf_circuit *c) {
    free(c->index);
    free(c->recent);
    c->index = NULL;
    c->recent = NULL;
    c->index_size = 0;
}

void trf_circuit_close(trf_circuit *c) {
    free(c->nodes.items);
    free(c->messages.items);
    trf_circuit_finish(c);
    trf_arena_free(&c->arena);
    *c = (trf_circuit){0};
}
