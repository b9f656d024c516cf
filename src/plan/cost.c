#include "plan/cost.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/integers.h"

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
    if (node->op == TRF_KERNEL_SUM_ROWS) /* 16 of its additions take the time of an operation */
        words += node->count * ((const trf_lookup_shape *)node->data)->rows / 16;
    return (uint64_t)words;
}

/* Takes a party through its steps until it needs a message that has not been sent. `rounds` has,
 * by node, the round of each message that has. Returns the step at which it stopped. */
static size_t pass_messages(const trf_layout *layout, size_t number, size_t end, uint64_t *own,
                            uint64_t *rounds) {
    for (; number < end; number++) {
        const trf_step *step = &layout->steps.items[number];
        for (size_t at = 0; step->kind == TRF_NODE_SEND && at < step->count; at++) {
            uint64_t *round = &rounds[trf_step_nodes(layout, step)[at]];
            if (trf_step_sends(layout, step))
                *round = *own + 1;
            else if (*round)
                *own = trf_most_unsigned(*own, *round);
            else
                return number;
        }
    }
    return end;
}

static trf_status count_phase(const trf_layout layouts[3], bool setup, uint64_t own[3],
                              trf_error *error) {
    uint64_t *rounds = calloc(layouts[0].circuit->nodes.count, sizeof *rounds);
    if (!rounds)
        return trf_fail_memory(error);
    size_t at[3], end[3];
    for (int p = 0; p < 3; p++) {
        at[p] = setup ? 0 : layouts[p].setup_steps;
        end[p] = setup ? layouts[p].setup_steps : layouts[p].steps.count;
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (int p = 0; p < 3; p++) {
            size_t before = at[p];
            at[p] = pass_messages(&layouts[p], before, end[p], &own[p], rounds);
            moved |= at[p] > before;
        }
    }
    free(rounds);
    if (memcmp(at, end, sizeof at) != 0)
        return trf_fail(error, TRF_ERROR_INTERNAL, "the plan's parties wait for each other");
    return TRF_OK;
}

trf_status trf_count_rounds(const trf_layout layouts[3], trf_cost *cost, trf_error *error) {
    uint64_t setup[3] = {0};
    TRF_TRY(count_phase(layouts, true, setup, error));
    TRF_TRY(count_phase(layouts, false, cost->party_rounds, error));
    for (int p = 0; p < 3; p++) {
        cost->setup_rounds = trf_most_unsigned(cost->setup_rounds, setup[p]);
        cost->rounds = trf_most_unsigned(cost->rounds, cost->party_rounds[p]);
    }
    return TRF_OK;
}

/* Whether order[at] is its layer's first message in its round. */
static bool opens_round(const trf_timeline *line, size_t at) {
    const trf_node *node = trf_node_of(line->circuit, line->order[at]);
    for (size_t i = at; i > 0 && line->time[line->order[i - 1]] == line->time[line->order[at]]; i--)
        if (trf_node_of(line->circuit, line->order[i - 1])->layer == node->layer)
            return false;
    return node->in_round;
}

void trf_schedule_cost(const trf_schedule *s, trf_cost *cost, trf_layer_cost *layers) {
    for (size_t at = 0; at < s->common.count; at++) {
        const trf_node *node = trf_node_of(s->circuit, s->common.order[at]);
        if (node->kind != TRF_NODE_SEND)
            continue;
        *(node->setup ? &cost->setup_bytes : &cost->bytes) += node->immediate;
        if (node->setup)
            continue;
        cost->link_bytes[node->sender][__builtin_ctz(node->holders)] += node->immediate;
        layers[node->layer].bytes += node->immediate;
        layers[node->layer].rounds += opens_round(&s->common, at);
    }
    for (int party = 0; party < 3; party++)
        for (size_t at = 0; at < s->of[party].count; at++) {
            const trf_node *node = trf_node_of(s->circuit, s->of[party].order[at]);
            if (node->setup)
                continue;
            cost->multiply_adds[party] += trf_node_multiply_adds(node);
            cost->word_operations[party] += trf_node_word_operations(s->circuit, node);
            layers[node->layer].multiply_adds += trf_node_multiply_adds(node);
        }
}

static uint64_t short_hash(const void *data, size_t bytes) {
    static const uint8_t key[crypto_shorthash_KEYBYTES] = {0};
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, data, bytes, key);
    return hash;
}

/* It leaves out the nodes' numbers: compilers order nested calls, and so local work, differently.
 * The slots of lent arrays follow that order too. */
static uint64_t expression_hash(const trf_node *node, const uint64_t *hashes) {
    bool element = node->kind == TRF_NODE_ELEMENT, lent = trf_node_as_built(node) != node;
    uint64_t inputs = 0, weight = element && trf_commutes(node->op) ? 1 : 0x9e3779b97f4a7c15U;
    for (uint32_t i = 0; i < node->input_count; i++)
        inputs = inputs * weight + hashes[node->inputs[i]];
    uint64_t data = trf_node_is_pad(node) ? node->stream : short_hash(node->data, node->data_bytes);
    const uint64_t fields[] = {node->kind,
                               node->op,
                               node->holders,
                               node->setup,
                               (uint64_t)node->count,
                               lent ? 0 : node->immediate,
                               inputs,
                               data};
    return short_hash(fields, sizeof fields);
}

trf_status trf_schedule_hash(const trf_schedule *s, uint64_t *hash, trf_error *error) {
    uint64_t *hashes = calloc(s->circuit->nodes.count, sizeof *hashes);
    if (!hashes)
        return trf_fail_memory(error);
    for (trf_vec v = 0; v < (trf_vec)s->circuit->nodes.count; v++)
        if (s->needed[v])
            hashes[v] = expression_hash(trf_node_of(s->circuit, v), hashes);
    for (size_t at = 0; at < s->common.count; at++) {
        trf_vec v = s->common.order[at];
        const trf_node *node = trf_node_of(s->circuit, v);
        int32_t departure = node->kind == TRF_NODE_SEND ? s->of[node->sender].time[v] : 0;
        const uint64_t chain[] = {*hash, hashes[v], (uint64_t)departure};
        *hash = short_hash(chain, sizeof chain);
    }
    free(hashes);
    return TRF_OK;
}
