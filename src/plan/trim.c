#include "plan/trim.h"

#include <stdlib.h>

#include "base/error.h"

enum {
    SHIFT_COUNT_BITS = 6,
    /* Packing many wider words costs more time than their last bits do. */
    WIDEST_PACKED = 57,
    MANY = 64
};

static int top_bit(uint64_t word) {
    return word ? 64 - __builtin_clzll(word) : 0;
}

/* How many low bits of operand i the `bits` low bits of an instruction's result follow from. */
static int read_by_instruction(const trf_circuit *c, const trf_node *node, uint32_t i, int bits) {
    bool with_word = i == 0 && node->input_count == 2 && trf_vec_is_word(c, node->inputs[1]);
    uint64_t word = with_word ? trf_node_of(c, node->inputs[1])->immediate : 0;
    switch (node->op) {
    case TRF_OP_COPY:
    case TRF_OP_ADD:
    case TRF_OP_SUB:
    case TRF_OP_OR:
    case TRF_OP_XOR:
    case TRF_OP_GATHER: return bits;
    case TRF_OP_MUL: return word ? bits - __builtin_ctzll(word) : bits;
    case TRF_OP_AND: return with_word ? top_bit(word & UINT64_MAX >> (64 - bits)) : bits;
    case TRF_OP_SHL: return i ? SHIFT_COUNT_BITS : bits - (int)(word & 63);
    case TRF_OP_SHR:
    case TRF_OP_SAR: return i ? SHIFT_COUNT_BITS : with_word ? bits + (int)(word & 63) : 64;
    case TRF_OP_PACK: return 0; /* the message's EITHER asks for the value itself */
    case TRF_OP_TAKE:
    case TRF_OP_BITSUM: return i ? bits : 64;
    default: return 64;
    }
}

static int read_by_kernel(const trf_node *node, uint32_t i, int bits) {
    if (node->op == TRF_KERNEL_COMPARISON_WALK && i == 2)
        return (int)((const trf_walk_shape *)node->data)->bits;
    if (node->op == TRF_KERNEL_SCATTER || node->op == TRF_KERNEL_CONTRACT)
        return bits;
    if (node->op == TRF_KERNEL_SUM_ROWS)
        return i ? 64 : bits;
    if (node->op != TRF_KERNEL_PLANES)
        return 64;
    const uint8_t *positions = node->data;
    int top = 0;
    for (size_t p = 0; p < node->data_bytes; p++)
        top = positions[p] >= top ? positions[p] + 1 : top;
    return top;
}

static int read_by(const trf_circuit *c, const trf_node *node, uint32_t i, int bits) {
    switch (node->kind) {
    case TRF_NODE_ELEMENT: return read_by_instruction(c, node, i, bits);
    case TRF_NODE_KERNEL: return read_by_kernel(node, i, bits);
    case TRF_NODE_EITHER: return bits;
    case TRF_NODE_SEND: return 0;
    default: return 64;
    }
}

/* An array that is used keeps a bit, even if that bit is shifted out. */
static void raise_width(uint8_t *width, int bits) {
    bits = bits < 1 ? 1 : bits > 64 ? 64 : bits;
    if (bits > *width)
        *width = (uint8_t)bits;
}

static bool is_slow_to_pack(const trf_node *node, int bits) {
    return node->kind == TRF_NODE_EITHER && bits > WIDEST_PACKED && node->count >= MANY;
}

static void find_widths(const trf_circuit *c, uint8_t *widths) {
    for (trf_vec v = (trf_vec)c->nodes.count - 1; v > TRF_ZERO; v--) {
        const trf_node *node = trf_node_of(c, v);
        if (!widths[v] && node->kind != TRF_NODE_SAVE && node->kind != TRF_NODE_COMMIT)
            continue;
        if (is_slow_to_pack(node, widths[v]))
            widths[v] = 64;
        for (uint32_t i = 0; i < node->input_count; i++)
            raise_width(&widths[node->inputs[i]], read_by(c, node, i, widths[v]));
    }
}

static void replace_input(trf_circuit *c, trf_vec v, uint32_t i, trf_vec input) {
    trf_node *node = &c->nodes.items[v];
    trf_vec *inputs = trf_arena_copy(&c->arena, node->inputs, node->input_count, sizeof *inputs);
    if (inputs) {
        inputs[i] = input;
        node->inputs = inputs;
    }
}

static void trim_message(trf_circuit *c, const trf_message *m, uint64_t bits) {
    trf_node *nodes = c->nodes.items;
    if (!bits || bits >= nodes[m->unpack].immediate)
        return;
    nodes[m->pack].immediate = nodes[m->unpack].immediate = bits;
    nodes[m->send].count = trf_node_words(&nodes[m->pack]);
    nodes[m->send].immediate = ((uint64_t)nodes[m->pack].count * bits + 7) / 8;
    replace_input(c, m->send, 0, m->pack);
    replace_input(c, m->either, 1, m->unpack);
}

trf_status trf_circuit_trim(trf_circuit *c) {
    uint8_t *widths = calloc(c->nodes.count, sizeof *widths);
    if (!widths)
        return trf_fail_memory(c->error);
    find_widths(c, widths);
    /* Two receivers may get the same packed words. */
    const trf_message *messages = c->messages.items;
    for (size_t i = 0; i < c->messages.count; i++)
        raise_width(&widths[messages[i].pack], widths[messages[i].either]);
    for (size_t i = 0; i < c->messages.count; i++)
        trim_message(c, &messages[i], widths[messages[i].pack]);
    for (size_t v = 0; v < c->nodes.count; v++) {
        trf_node *node = &c->nodes.items[v];
        if (node->kind == TRF_NODE_KERNEL && node->op == TRF_KERNEL_CONTRACT && widths[v] < 64)
            node->immediate = widths[v];
    }
    free(widths);
    return c->error->status;
}
