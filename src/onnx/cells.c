#include "onnx/cells.h"

#include "base/error.h"

trf_tensor *trf_cells_missing(const trf_call *call, size_t input) {
    return trf_missing(call->in[input]);
}

trf_tensor *trf_cells_present(const trf_call *call, size_t input) {
    return trf_present(call->in[input]);
}

trf_tensor *trf_cells_key(const trf_call *call, size_t input) {
    const trf_element *type = trf_call_operand(call, input)->type;
    bool doubles = type && type->code == TRF_ONNX_DOUBLE;
    return (doubles ? trf_float_key : trf_rounded_float_key)(call->in[input]);
}

bool trf_cells_wanted(const trf_call *call) {
    return call->node->outputs[0] && call->node->outputs[0]->raw;
}

/* ---- Which of a model's values may be raw ---- */

bool trf_onnx_selects(const trf_onnx_node *node, size_t input) {
    return node->op->moved_inputs & TRF_IN(input) ||
           (input == 0 && trf_onnx_is(node, "ArrayFeatureExtractor"));
}

static bool trace_node(const trf_onnx_node *node) {
    bool wanted = false, changed = false;
    for (size_t i = 0; i < node->output_count; i++)
        wanted |= node->outputs[i] && node->outputs[i]->raw;
    for (size_t i = 0; i < node->input_count; i++) {
        trf_onnx_value *value = node->inputs[i];
        bool passed_on = wanted && (trf_onnx_selects(node, i) || trf_onnx_is(node, "Scaler"));
        if (value && value->from_input && !value->raw &&
            (passed_on || node->op->cell_inputs & TRF_IN(i)))
            changed = value->raw = true;
    }
    return changed;
}

trf_status trf_onnx_trace_cells(trf_model *model, trf_error *error) {
    TRF_TRY(trf_onnx_trace(model, trace_node, true, error));
    trf_onnx_port *inputs = model->inputs.items;
    bool any = false;
    for (size_t i = 0; i < model->inputs.count; i++)
        any |= inputs[i].value->raw;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const trf_onnx_value *value = inputs[i].value;
        inputs[i].declared.raw = value->raw || value->text || (any && !value->uses);
    }
    return TRF_OK;
}
