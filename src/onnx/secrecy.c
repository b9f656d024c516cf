/* Which stored tensors are secret weights, and which are the public architecture. */
#include <math.h>

#include "base/dtype.h"
#include "base/error.h"
#include "onnx/mask.h"
#include "onnx/operator.h"

/* What a value is used for, directly or through other nodes. */
enum { DECIDES_SHAPE = 1, LITERAL = 2, MASK = 4, STATISTIC = 8 };

static unsigned roles_of_input(const trf_onnx_node *node, size_t index, unsigned of_outputs) {
    const trf_onnx_operator *op = node->op;
    trf_input_set input = TRF_IN(index);
    if (op->shape_inputs & input)
        return 0;
    unsigned roles = of_outputs & (op->moved_inputs & input ? ~0U : DECIDES_SHAPE);
    if (op->public_inputs & input)
        roles |= DECIDES_SHAPE;
    if (op->literal_inputs & input)
        roles |= LITERAL;
    if ((op->mask_inputs & input) && (of_outputs & MASK || trf_onnx_is(node, "Softmax Attention")))
        roles |= MASK;
    if (index >= 3 && trf_onnx_is(node, "BatchNormalization"))
        roles |= STATISTIC;
    /* A shape that depends on the data cannot be built, and must not publish the weights that
     * lead to it. */
    return node->inputs[index]->from_input ? roles & MASK : roles;
}

static void trace_roles(trf_model *model) {
    for (size_t n = model->nodes.count; n-- > 0;) {
        const trf_onnx_node *node = model->nodes.items[n];
        unsigned roles = 0;
        for (size_t i = 0; i < node->output_count; i++)
            roles |= node->outputs[i] ? node->outputs[i]->roles : 0;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                node->inputs[i]->roles |= roles_of_input(node, i, roles);
    }
}

/* Whether the values are one whole number or infinity throughout, or zeros and a mask's fill. */
static bool is_architecture(const trf_onnx_stored *stored, unsigned roles) {
    bool literal = roles & LITERAL, mask = roles & MASK, filled = false;
    double first, value;
    trf_load_doubles(stored->value.dtype, stored->data, 0, 1, &first);
    for (size_t i = 0; i < stored->count && (literal || mask); i++) {
        trf_load_doubles(stored->value.dtype, stored->data, i, 1, &value);
        literal &= value == first && value == floor(value);
        mask &= value == 0 || fabs(value) >= TRF_MASK_FILL;
        filled |= value != 0;
    }
    return literal || (mask && filled);
}

static trf_status classify(trf_onnx_stored *stored, unsigned roles, int folder, trf_error *error) {
    const trf_model_value *value = &stored->value;
    stored->value.secret = stored->stripped;
    if (stored->stripped || value->kind != TRF_REAL || !value->shape.rank || !stored->count ||
        roles & DECIDES_SHAPE)
        return TRF_OK;
    if (roles & (LITERAL | MASK) && stored->external) {
        /* A party without the weights may lack the file, which is an error only if it is needed. */
        trf_error missing = {0};
        if (trf_stored_fetch(stored, folder, &missing) == TRF_ERROR_MEMORY)
            return trf_fail_memory(error);
    }
    stored->value.secret = !stored->data || !is_architecture(stored, roles);
    return TRF_OK;
}

trf_status trf_onnx_find_secrets(trf_model *model, bool with_weights, trf_error *error) {
    trace_roles(model);
    /* A stripped copy has settled the matter: what it still holds is public. */
    bool stripped = false;
    for (size_t i = 0; i < model->listed.count; i++)
        stripped |= model->listed.items[i]->stripped;
    for (size_t i = 0; i < model->values.count; i++) {
        const trf_onnx_value *value = model->values.items[i];
        trf_onnx_stored *stored = value->stored;
        if (!stored || stored->place.kind == TRF_IN_PLACE)
            continue;
        stored->statistic = value->roles & STATISTIC;
        TRF_TRY(classify(stored, stripped ? DECIDES_SHAPE : value->roles, model->folder, error));
        if (stored->value.secret && !with_weights)
            trf_stored_drop(stored);
        else if (stored->external && !stored->data)
            TRF_TRY(trf_stored_fetch(stored, model->folder, error));
    }
    return TRF_OK;
}
