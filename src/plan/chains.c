/* Fuses a party's elementwise nodes into chains, and finds the values that need memory. */
#include <stdlib.h>

#include "base/error.h"
#include "plan/layout.h"

/* Whether each row of the view is adjacent words, or one word repeated. */
static bool has_plain_rows(const trf_view *view) {
    int64_t stride = view->axes[view->rank - 1].stride;
    return stride == 0 || stride == 1;
}

/* Whether a value costs less to make again in each chain than to store and load: a pad, a slice,
 * packed bits, or one operation with a constant on a pad or on what is in memory anyway. */
static bool is_cheap(const trf_layout *layout, trf_vec v) {
    const trf_circuit *c = layout->circuit;
    const trf_node *node = trf_node_of(c, v);
    if (node->kind != TRF_NODE_ELEMENT)
        return false;
    switch (node->op) {
    case TRF_OP_RANDOM:
    case TRF_OP_UNPACK: return true;
    case TRF_OP_GATHER: return has_plain_rows(node->data);
    case TRF_OP_COPY:
    case TRF_OP_TAKE:
    case TRF_OP_BITSUM:
    case TRF_OP_PACK: return false;
    default: break;
    }
    bool first = trf_vec_is_word(c, node->inputs[0]), second = trf_vec_is_word(c, node->inputs[1]);
    const trf_node *operand = trf_node_of(c, trf_layout_input(layout, v, first));
    return (first || second) && (operand->kind != TRF_NODE_ELEMENT || trf_node_is_pad(operand));
}

static void store(trf_layout *layout, trf_vec v, bool kept) {
    trf_place *place = &layout->places[v];
    if (trf_node_is_work(trf_node_of(layout->circuit, v)) && place->region != TRF_REGION_KEPT)
        place->region = kept ? TRF_REGION_KEPT : TRF_REGION_SCRATCH;
}

/* Gives memory to the values that no choice of chains could keep in a register. */
static void store_operands(const trf_timeline *s, trf_layout *layout) {
    for (size_t at = 0; at < s->count; at++) {
        trf_vec v = s->order[at];
        const trf_node *node = trf_node_of(s->circuit, v);
        for (uint32_t i = 0; i < trf_inputs_read(layout, v); i++) {
            trf_vec input = trf_layout_input(layout, v, i);
            const trf_node *source = trf_node_of(s->circuit, input);
            bool kept = source->setup && !node->setup;
            if (kept || !trf_node_streams(node, i) || source->kind != TRF_NODE_ELEMENT)
                store(layout, input, kept);
        }
    }
}

static bool is_inlined(const trf_layout *layout, trf_vec v) {
    return is_cheap(layout, v) && layout->places[v].region == TRF_REGION_NONE;
}

static bool joins_last_step(const trf_timeline *s, const trf_layout *layout, trf_vec v) {
    if (!layout->steps.count)
        return false;
    const trf_step *step = &layout->steps.items[layout->steps.count - 1];
    trf_vec last = layout->sequence.items[layout->sequence.count - 1];
    const trf_node *node = trf_node_of(s->circuit, v);
    if (step->kind != node->kind || step->time != s->time[v])
        return false;
    return node->kind == TRF_NODE_SEND ||
           (node->kind == TRF_NODE_ELEMENT && trf_node_of(s->circuit, last)->count == node->count &&
            step->count + 1 + 2 * (size_t)node->input_count <= TRF_MAX_CHAIN);
}

/* Appends v to the last step. `made_in` has, by node, one more than the last step that made it. */
static bool append(trf_layout *layout, trf_vec v, size_t *made_in, trf_error *error) {
    size_t step = layout->steps.count;
    for (uint32_t i = 0; i < trf_inputs_read(layout, v); i++) {
        trf_vec input = trf_layout_input(layout, v, i);
        if (made_in[input] != step) {
            if (!is_inlined(layout, input))
                store(layout, input, false);
            else if (!append(layout, input, made_in, error))
                return false;
        }
    }
    made_in[v] = step;
    layout->steps.items[step - 1].count++;
    return TRF_PUSH(error, layout->sequence, v);
}

static bool form_steps(const trf_timeline *s, trf_layout *layout, size_t *made_in,
                       trf_error *error) {
    for (size_t at = 0; at < s->count; at++) {
        trf_vec v = s->order[at];
        const trf_node *node = trf_node_of(s->circuit, v);
        if (is_inlined(layout, v))
            continue;
        trf_step step = {
            .kind = (trf_node_kind)node->kind, .time = s->time[v], .first = layout->sequence.count};
        if (!joins_last_step(s, layout, v) && !TRF_PUSH(error, layout->steps, step))
            return false;
        if (!append(layout, v, made_in, error))
            return false;
        if (node->setup)
            layout->setup_steps = layout->steps.count;
    }
    return true;
}

trf_status trf_layout_form_steps(trf_layout *layout, const trf_timeline *line, trf_error *error) {
    size_t *made_in = calloc(layout->circuit->nodes.count, sizeof *made_in);
    if (!made_in)
        return trf_fail_memory(error);
    store_operands(line, layout);
    bool formed = form_steps(line, layout, made_in, error);
    free(made_in);
    return formed ? TRF_OK : TRF_ERROR_MEMORY;
}
