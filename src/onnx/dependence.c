/* What each value of a model is computed from. */
#include "base/error.h"
#include "onnx/control.h"
#include "onnx/operator.h"
#include "onnx/quantized.h"

/* True if that changes `to`. */
static bool inherit(trf_onnx_value *from, trf_onnx_value *to) {
    bool changes = (from->from_input && !to->from_input) || (from->from_shape && !to->from_shape) ||
                   from->sums & ~to->sums;
    to->sums |= from->sums;
    to->from_input |= from->from_input;
    to->from_shape |= from->from_shape;
    return changes;
}

static bool trace_node(const trf_onnx_node *node) {
    if (node->bodies) {
        /* An iteration's number is as an element of a Range. */
        bool counted =
            trf_onnx_is(node, "Loop") && inherit(&(trf_onnx_value){.from_shape = true},
                                                 node->bodies[0].parameters[TRF_LOOP_TRIPS]);
        return trf_control_each_move(node, inherit) || counted;
    }
    trf_onnx_value all = {.from_shape = trf_onnx_is(node, "Shape Size Range"),
                          .sums = trf_quantized_sums(node)};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || node->op->shape_inputs & TRF_IN(i))
            continue;
        all.from_input |= node->inputs[i]->from_input;
        /* A weight that is only cut or reshaped to fit a shape stays a weight. */
        bool fitted = (node->op->public_inputs | node->op->position_inputs) & TRF_IN(i);
        all.from_shape |= node->inputs[i]->from_shape && !fitted;
    }
    bool changed = false;
    for (size_t i = 0; i < node->output_count; i++)
        changed |= node->outputs[i] && inherit(&all, node->outputs[i]);
    return changed;
}

trf_status trf_onnx_trace(trf_model *model, bool (*trace)(const trf_onnx_node *node),
                          bool backwards, trf_error *error) {
    size_t count = model->nodes.count;
    const char *loop = "";
    for (int pass = 0; pass < TRF_ONNX_MAX_PASSES; pass++) {
        bool changed = false;
        for (size_t i = 0; i < count; i++) {
            const trf_onnx_node *node = model->nodes.items[backwards ? count - 1 - i : i];
            if (!trace(node))
                continue;
            changed = true;
            loop = trf_onnx_is(node, "Loop Scan") ? node->name : loop;
        }
        if (!changed)
            return TRF_OK;
    }
    return trf_fail(
        error, TRF_ERROR_INPUT,
        "the loop '%.200s' hands a value on through about %d carried values or more: carry "
        "them as one tensor",
        loop, TRF_ONNX_MAX_PASSES);
}

trf_status trf_onnx_trace_inputs(trf_model *model, trf_error *error) {
    return trf_onnx_trace(model, trace_node, false, error);
}
