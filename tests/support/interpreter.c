#include "support/interpreter.h"

#include <stdlib.h>
#include <string.h>

#include "support/kernel_reference.h"
#include "support/testing.h"

static const trf_node *node_at(const interpreter *in, trf_vec v) {
    return &in->circuit->nodes.items[v];
}

static trf_slot operand(const interpreter *in, trf_vec v) {
    if (node_at(in, v)->kind == TRF_NODE_WORD)
        return (trf_slot){TRF_SLOT_CONSTANT, .constant = node_at(in, v)->immediate};
    return (trf_slot){TRF_SLOT_MEMORY, .memory = in->values[v]};
}

static void run_kernel(trf_kernel kernel) {
    static const uint8_t no_keys[TRF_RANDOM_KEYS][16];
    reference_kernel(&kernel, no_keys, 0);
}

static void do_element(const interpreter *in, const trf_node *node, uint64_t *out) {
    trf_opcode op = node->op;
    if (op >= TRF_OP_UNPACK && node->immediate == 64) /* left over from a message of whole words */
        return;
    trf_instruction step = {op, .dst = {TRF_SLOT_MEMORY, .memory = out},
                            .immediate = node->immediate,
                            .view = op == TRF_OP_GATHER ? node->data : NULL};
    if (op == TRF_OP_GATHER || op == TRF_OP_UNPACK)
        step.memory = in->values[node->inputs[0]];
    else if (node->input_count)
        step.a = operand(in, node->inputs[0]);
    if (op == TRF_OP_TAKE || op == TRF_OP_BITSUM)
        step.memory = in->values[node->inputs[1]];
    else if (node->input_count == 2)
        step.b = operand(in, node->inputs[1]);
    run_kernel((trf_kernel){TRF_KERNEL_CHAIN, .chain = {node->count, 1, 0, &step}});
}

static void do_kernel(const interpreter *in, const trf_node *node, uint64_t *out) {
    enum { MOST_INPUTS = 256 };
    const uint64_t *x[MOST_INPUTS] = {0};
    struct trf_scatter_part parts[MOST_INPUTS];
    assert_in_range(node->input_count, 1, MOST_INPUTS);
    for (uint32_t i = 0; i < node->input_count; i++)
        x[i] = in->values[node->inputs[i]];
    int64_t count = node_at(in, node->inputs[0])->count;
    trf_kernel k = {.kind = node->op};
    if (k.kind == TRF_KERNEL_SCATTER) {
        for (uint32_t i = 0; i < node->input_count; i++)
            parts[i] = (struct trf_scatter_part){x[i], (const trf_view *)node->data + i};
        k.scatter = (trf_scatter){out, node->count, node->input_count, parts};
    } else if (k.kind == TRF_KERNEL_CONTRACT) {
        k.contract = (trf_contract){out, x[0], x[1], node->data, 0};
    } else if (k.kind == TRF_KERNEL_SUM_ROWS) {
        k.sum_rows = (trf_sum_rows){out, x[0], x[1], *(const trf_lookup_shape *)node->data};
    } else if (k.kind == TRF_KERNEL_PLANES) {
        k.planes = (trf_planes){out, x[0], count, (uint32_t)node->data_bytes, node->data};
    } else if (k.kind == TRF_KERNEL_POINT_DEAL) {
        k.point_deal = (trf_point_deal){out, x[0], {x[1], x[2]}, count, (uint32_t)node->immediate};
    } else if (k.kind == TRF_KERNEL_COMPARISON_DEAL) {
        k.comparison_deal =
            (trf_comparison_deal){out, x[0], {x[1], x[2]}, count / 3, (uint32_t)node->immediate};
    } else if (k.kind == TRF_KERNEL_COMPARISON_WALK) {
        const trf_walk_shape *s = node->data;
        k.comparison_walk = (trf_comparison_walk){
            out, x[0], x[1], x[2], s->count, s->each, (uint32_t)s->bits, (uint32_t)s->side};
    } else {
        const trf_point_shape *s = node->data;
        k.point_expand = (trf_point_expand){
            out, x[0], x[1], x[2], s->count, s->rows, (uint32_t)s->bits, (uint32_t)s->side};
    }
    run_kernel(k);
}

/* What the sender keeps and what the receiver gets agree in the bits that were sent. The others are
 * spoiled here, so that a later message that depends on them shows. */
static void do_either(const interpreter *in, const trf_node *node, uint64_t *out) {
    const trf_node *got = node_at(in, node->inputs[1]);
    const uint64_t *kept = in->values[node->inputs[0]];
    bool packed = got->kind == TRF_NODE_ELEMENT;
    uint64_t sent = packed ? ((uint64_t)1 << got->immediate) - 1 : UINT64_MAX;
    for (int64_t i = 0; i < node->count; i++) {
        assert_int_equal(kept[i] & sent, in->values[node->inputs[1]][i]);
        out[i] = i % 2 || in->keeps_unsent_bits ? kept[i] : kept[i] & sent;
    }
}

static void do_node(const interpreter *in, const trf_node *node, uint64_t *out) {
    size_t bytes = 8 * (size_t)node->count;
    switch (node->kind) {
    case TRF_NODE_TABLE: memcpy(out, node->data, bytes); break;
    case TRF_NODE_ELEMENT: do_element(in, node, out); break;
    case TRF_NODE_KERNEL: do_kernel(in, node, out); break;
    case TRF_NODE_SEND: memcpy(out, in->values[node->inputs[0]], node->immediate); break;
    case TRF_NODE_EITHER: do_either(in, node, out); break;
    case TRF_NODE_SAVE: memcpy(out, in->values[node->inputs[0]], bytes); break;
    default: break;
    }
}

interpreter interpreter_of(const trf_circuit *circuit) {
    interpreter in = {circuit, .values = calloc(circuit->nodes.count, sizeof *in.values)};
    assert_non_null(in.values);
    for (size_t v = 0; v < circuit->nodes.count; v++) {
        in.values[v] = calloc((size_t)circuit->nodes.items[v].count + 1, 8);
        assert_non_null(in.values[v]);
    }
    return in;
}

void interpret(const interpreter *in, bool setup, source_of_words *source, void *user) {
    for (trf_vec v = 0; v < (trf_vec)in->circuit->nodes.count; v++) {
        const trf_node *node = node_at(in, v);
        if (node->setup != setup)
            continue;
        if (node->kind == TRF_NODE_LOAD || node->kind == TRF_NODE_STATE || trf_node_is_pad(node))
            source(user, node, in->values[v]);
        else
            do_node(in, node, in->values[v]);
    }
}

void interpreter_free(interpreter *in) {
    for (size_t v = 0; v < in->circuit->nodes.count; v++)
        free(in->values[v]);
    free(in->values);
}
