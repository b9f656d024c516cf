#include "plan/in_place.h"

#include <string.h>

#include "base/compose.h"

enum {
    MOST_READS = 4,     /* of each element, in a thin product */
    LEAST_COUNT = 1024, /* below which a copy costs next to nothing */
    MOST_OPS = 3        /* deep: enough for the word that a party multiplies */
};

/* The gathers under an expression. */
typedef struct gathers {
    const trf_view *view;
    int64_t source_count;
} gathers;

static bool is_gathered(const trf_circuit *c, trf_vec v, int ops, gathers *found) {
    const trf_node *node = trf_node_of(c, v);
    if (node->kind != TRF_NODE_ELEMENT || node->setup)
        return node->kind == TRF_NODE_WORD;
    if (node->op == TRF_OP_ADD || node->op == TRF_OP_SUB || node->op == TRF_OP_SHL ||
        node->op == TRF_OP_MUL)
        return ops > 0 && is_gathered(c, node->inputs[0], ops - 1, found) &&
               is_gathered(c, node->inputs[1], ops - 1, found);
    if (node->op != TRF_OP_GATHER)
        return false;
    const trf_node *source = trf_node_of(c, node->inputs[0]);
    if (!found->view)
        *found = (gathers){node->data, source->count};
    /* Work on a weight would move to the setup, which would then keep another form of it. */
    return !source->setup && source->count == found->source_count &&
           memcmp(node->data, found->view, sizeof(trf_view)) == 0;
}

static trf_vec on_sources(trf_circuit *c, trf_vec v) {
    const trf_node node = *trf_node_of(c, v); /* new nodes move the list */
    if (node.kind == TRF_NODE_WORD)
        return v;
    if (node.op == TRF_OP_GATHER)
        return node.inputs[0];
    const trf_vec first = on_sources(c, node.inputs[0]);
    return trf_vec_op(c, (trf_opcode)node.op, first, on_sources(c, node.inputs[1]));
}

void trf_read_in_place(trf_circuit *c, trf_vec operands[2], trf_contraction *axes) {
    const int64_t products = trf_contraction_count(axes) * trf_contraction_depth(axes);
    for (int i = 0; i < 2; i++) {
        const int64_t count = trf_node_of(c, operands[i])->count;
        gathers found = {0};
        trf_contraction through;
        if (count < LEAST_COUNT || products > MOST_READS * count ||
            !is_gathered(c, operands[i], MOST_OPS, &found) || !found.view ||
            found.source_count > count || !trf_contraction_through(found.view, axes, i, &through))
            continue;
        operands[i] = on_sources(c, operands[i]);
        *axes = through;
    }
}
