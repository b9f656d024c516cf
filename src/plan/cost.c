#include "plan/cost.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

uint64_t trf_node_multiply_adds(const trf_node *node) {
    if (node->kind != TRF_NODE_KERNEL || node->op != TRF_KERNEL_CONTRACT)
        return 0;
    return (uint64_t)node->count * (uint64_t)trf_contraction_depth(node->data);
}

uint64_t trf_node_word_operations(const trf_circuit *circuit, const trf_node *node) {
    if (node->kind == TRF_NODE_ELEMENT)
        return (uint64_t)node->count;
    if (node->kind != TRF_NODE_KERNEL || node->op == TRF_KERNEL_CONTRACT)
        return 0;
    int64_t words = node->count;
    for (uint32_t i = 0; i < node->input_count; i++)
        words += trf_node_of(circuit, node->inputs[i])->count;
    return (uint64_t)words;
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* Counts rounds over order[first, end) by the rule that net/channel.h gives. */
static uint64_t count_rounds(const trf_schedule *s, size_t first, size_t end) {
    uint64_t before[3] = {0}, after[3] = {0};
    for (size_t at = first; at < end; at++) {
        const trf_node *node = trf_node_of(s->circuit, s->order[at]);
        if (at > first && s->time[s->order[at]] != s->time[s->order[at - 1]])
            memcpy(before, after, sizeof before);
        if (node->kind == TRF_NODE_SEND) {
            int to = __builtin_ctz(node->holders);
            after[to] = larger(after[to], before[node->sender] + 1);
        }
    }
    return larger(after[0], larger(after[1], after[2]));
}

/* Whether order[at] is its layer's first message in its round. */
static bool opens_round(const trf_schedule *s, size_t at) {
    const trf_node *node = trf_node_of(s->circuit, s->order[at]);
    for (size_t i = at; i > 0 && s->time[s->order[i - 1]] == s->time[s->order[at]]; i--)
        if (trf_node_of(s->circuit, s->order[i - 1])->layer == node->layer)
            return false;
    return node->in_round;
}

void trf_schedule_cost(const trf_schedule *s, trf_cost *cost, trf_layer_cost *layers) {
    cost->setup_rounds += count_rounds(s, 0, s->setup_count);
    cost->rounds += count_rounds(s, s->setup_count, s->count);
    for (size_t at = 0; at < s->count; at++) {
        const trf_node *node = trf_node_of(s->circuit, s->order[at]);
        uint64_t bytes = node->kind == TRF_NODE_SEND ? node->immediate : 0;
        if (node->setup) {
            cost->setup_bytes += bytes;
            continue;
        }
        trf_layer_cost *layer = &layers[node->layer];
        if (bytes) {
            cost->bytes += bytes;
            cost->link_bytes[node->sender][__builtin_ctz(node->holders)] += bytes;
            layer->bytes += bytes;
            layer->rounds += opens_round(s, at);
        }
        for (int party = 0; party < 3; party++) {
            if (!(s->needed[s->order[at]] & TRF_PARTY(party)))
                continue;
            cost->multiply_adds[party] += trf_node_multiply_adds(node);
            cost->word_operations[party] += trf_node_word_operations(s->circuit, node);
            layer->multiply_adds += trf_node_multiply_adds(node);
        }
    }
}

static uint64_t short_hash(const void *data, size_t bytes) {
    static const uint8_t key[crypto_shorthash_KEYBYTES] = {0};
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, data, bytes, key);
    return hash;
}

/* It leaves out the nodes' numbers: compilers order nested calls, and so local work, differently.
 */
static uint64_t expression_hash(const trf_node *node, const uint64_t *hashes) {
    bool element = node->kind == TRF_NODE_ELEMENT, pad = element && node->op == TRF_OP_RANDOM;
    uint64_t inputs = 0, weight = element && trf_commutes(node->op) ? 1 : 0x9e3779b97f4a7c15U;
    for (uint32_t i = 0; i < node->input_count; i++)
        inputs = inputs * weight + hashes[node->inputs[i]];
    const uint64_t fields[] = {
        (uint64_t)(node->kind | node->op << 8 | node->holders << 16 | node->setup << 24),
        (uint64_t)node->count, node->immediate, inputs,
        pad ? node->stream : short_hash(node->data, node->data_bytes)};
    return short_hash(fields, sizeof fields);
}

trf_status trf_schedule_hash(const trf_schedule *s, uint64_t *hash, trf_error *error) {
    uint64_t *hashes = calloc(s->circuit->nodes.count, sizeof *hashes);
    if (!hashes)
        return trf_fail_memory(error);
    for (trf_vec v = 0; v < (trf_vec)s->circuit->nodes.count; v++)
        if (s->needed[v])
            hashes[v] = expression_hash(trf_node_of(s->circuit, v), hashes);
    for (size_t at = 0; at < s->count; at++) {
        const uint64_t chain[] = {*hash, hashes[s->order[at]]};
        if (trf_node_of(s->circuit, s->order[at])->kind >= TRF_NODE_SEND)
            *hash = short_hash(chain, sizeof chain);
    }
    free(hashes);
    return TRF_OK;
}
