#include "plan/repeat.h"

#include <stdlib.h>

#include "base/error.h"

/* `copy_of` has, by node, the one that stands for it in this copy. */
static bool append_copy(trf_circuit *c, trf_node node, const trf_vec *copy_of,
                        uint64_t slot_shift) {
    trf_vec *inputs = trf_arena_copy(&c->arena, node.inputs, node.input_count, sizeof *inputs);
    if (c->error->status)
        return false;
    for (uint32_t i = 0; i < node.input_count; i++)
        inputs[i] = copy_of[inputs[i]];
    node.inputs = inputs;
    if (trf_node_is_pad(&node))
        node.stream = c->streams++;
    if (node.kind == TRF_NODE_LOAD || node.kind == TRF_NODE_SAVE)
        node.immediate += slot_shift;
    return TRF_PUSH(c->error, c->nodes, node);
}

trf_status trf_circuit_repeat(trf_circuit *c, size_t nodes, uint64_t slot_shift) {
    trf_vec *copy_of = calloc(nodes, sizeof *copy_of);
    if (!copy_of)
        return trf_fail_memory(c->error);
    int32_t origin_shift = c->nodes.items[c->nodes.count - 1].origin + 1;
    for (size_t v = 0; v < nodes; v++) {
        trf_node node = c->nodes.items[v];
        copy_of[v] = (trf_vec)(node.setup ? v : c->nodes.count);
        node.origin += origin_shift;
        if (!node.setup && !append_copy(c, node, copy_of, slot_shift))
            break;
    }
    free(copy_of);
    return c->error->status;
}
