/* Which stored tensors are secret weights, and which are the public architecture. */
#include <math.h>

#include "base/error.h"
#include "onnx/control.h"
#include "onnx/operator.h"
#include "onnx/pattern.h"
#include "onnx/quantized.h"

/* What a value is used for, directly or through other nodes. */
enum {
    DECIDES_SHAPE = 1,
    POSITION = 2, /* it says which elements to take, or is part of a formula on shapes */
    VALUE = 4,    /* it reaches a result in any other way */
    LITERAL = 8,
    MASK = 16,
    STATISTIC = 32,
    MUST_BE_KNOWN = 64, /* as DECIDES_SHAPE, but also where that depends on the inputs' values */
    QUANTIZED = 128,    /* it is quantized numbers, a scale or a zero point */
    BESIDE_SHAPE = 256  /* it leaves an If together with a value that decides a shape */
};

/* More elements than any list of axes or pads has. */
enum { LARGE = 2 * TRF_MAX_RANK + 1 };

static bool is_position(const trf_onnx_node *node, size_t index) {
    const trf_onnx_value *input = node->inputs[index], *first = node->inputs[0];
    /* Indices into any other table may be the weights themselves, as with a codebook. */
    if (node->op->position_inputs & TRF_IN(index))
        return first && (first->from_input || trf_onnx_is(first->producer, "Shape"));
    /* A classifier's labels, among which the best score chooses. */
    if (trf_onnx_is(node, "ArrayFeatureExtractor"))
        return index == 0 && trf_onnx_is(node->inputs[1]->producer, "ArgMax");
    const trf_onnx_value *result = node->outputs[0];
    return input->stored && input->stored->count == 1 && result && result->from_shape &&
           !result->from_input;
}

/* A shape or a position that depends on the data must not publish the weights that lead to it. */
static unsigned roles_kept(const trf_onnx_value *value, unsigned roles) {
    return value->from_input ? (roles & (MASK | MUST_BE_KNOWN | QUANTIZED)) | VALUE : roles;
}

static unsigned roles_of_input(const trf_onnx_node *node, size_t index, unsigned of_outputs) {
    const trf_onnx_operator *op = node->op;
    trf_input_set input = TRF_IN(index);
    const unsigned inherited = DECIDES_SHAPE | POSITION | VALUE | MUST_BE_KNOWN | BESIDE_SHAPE;
    unsigned roles = of_outputs & (op->moved_inputs & input ? ~0U : inherited);
    if (is_position(node, index))
        roles = (roles & ~(unsigned)VALUE) | POSITION;
    if (op->public_inputs & input)
        roles |= DECIDES_SHAPE | MUST_BE_KNOWN;
    if (op->literal_inputs & input)
        roles |= LITERAL;
    if ((op->mask_inputs & input) && (of_outputs & MASK || trf_onnx_is(node, "Softmax Attention")))
        roles |= MASK;
    if (index >= 3 && trf_onnx_is(node, "BatchNormalization"))
        roles |= STATISTIC;
    if (trf_quantized_input(node, index, of_outputs & QUANTIZED))
        roles |= QUANTIZED;
    return roles;
}

/* True if that changes them. */
static bool add_roles(trf_onnx_value *value, unsigned roles) {
    unsigned added = roles_kept(value, roles) & ~value->roles;
    value->roles |= added;
    return added;
}

static bool take_roles(trf_onnx_value *from, trf_onnx_value *to) {
    return add_roles(from, to->roles);
}

static unsigned roles_of_outputs(const trf_onnx_node *node) {
    unsigned roles = 0;
    for (size_t i = 0; i < node->output_count; i++)
        roles |= node->outputs[i] ? node->outputs[i]->roles : 0;
    return roles;
}

/* Format 1 did not tell an If's outputs apart, and left in all that leads to such an If. */
static bool is_shape_in_format_1(const trf_onnx_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->from_input)
            return false;
    return trf_onnx_is(node, "If") && roles_of_outputs(node) & (DECIDES_SHAPE | BESIDE_SHAPE);
}

/* Each value that passes through a branch or a loop keeps its own roles: a counter must not publish
 * the weights that are carried beside it. */
static bool trace_control(const trf_onnx_node *node) {
    bool changed = trf_control_each_move(node, take_roles);
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (node->inputs[i] && node->op->public_inputs & TRF_IN(i))
            changed |= add_roles(node->inputs[i], DECIDES_SHAPE | MUST_BE_KNOWN);
    if (trf_onnx_is(node, "Loop"))
        changed |= add_roles(node->bodies[0].results[0], DECIDES_SHAPE | MUST_BE_KNOWN);
    if (is_shape_in_format_1(node))
        for (size_t i = node->proto->n_input; i < node->input_count; i++)
            changed |= add_roles(node->inputs[i], BESIDE_SHAPE);
    return changed;
}

static bool trace_node(const trf_onnx_node *node) {
    if (node->bodies)
        return trace_control(node);
    const unsigned roles = roles_of_outputs(node);
    bool changed = false;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !(node->op->shape_inputs & TRF_IN(i)))
            changed |= add_roles(node->inputs[i], roles_of_input(node, i, roles));
    return changed;
}

static trf_status trace_roles(trf_model *model, trf_error *error) {
    for (size_t i = 0; i < model->outputs.count; i++)
        model->values.items[model->outputs.items[i].value->index]->roles = VALUE;
    TRF_TRY(trf_onnx_trace(model, trace_node, true, error));
    for (size_t i = 0; i < model->inputs.count; i++)
        if (model->inputs.items[i].value->roles & MUST_BE_KNOWN)
            model->inputs.items[i].declared.reason = TRF_STORED_SHAPE;
    return TRF_OK;
}

/* The largest and the least integers of 32 and 64 bits, which stand for "no limit". */
static bool is_sentinel(double number) {
    return fabs(number) == INT32_MAX || number == INT32_MIN || fabs(number) == 0x1p63;
}

/* Position ids, token types, causal masks and the like. Exporters write positions with 32 bits or
 * more and single literals with 64, so narrower ones are taken for quantized weights. */
static bool is_regular(const trf_onnx_stored *stored) {
    double number;
    if (trf_pattern_uniform(stored, &number))
        return (stored->count > 1 || stored->type->code == TRF_ONNX_INT64) &&
               (fabs(number) <= 1 || is_sentinel(number));
    return (stored->type->bytes >= 4 && trf_pattern_counting(stored)) || trf_pattern_banded(stored);
}

static trf_stored_reason reason_by_use(const trf_onnx_stored *stored, unsigned roles) {
    if (roles & DECIDES_SHAPE || !stored->count)
        return TRF_STORED_SHAPE;
    if (!stored->value.shape.rank && !(roles & QUANTIZED))
        return TRF_STORED_SCALAR;
    bool positions = stored->value.kind != TRF_REAL && roles & POSITION && !(roles & VALUE);
    return positions ? TRF_STORED_POSITIONS : TRF_STORED_WEIGHT;
}

static trf_stored_reason reason_by_values(const trf_onnx_stored *stored, unsigned roles) {
    double number;
    if (roles & LITERAL && trf_pattern_uniform(stored, &number))
        return TRF_STORED_PATTERN;
    if (roles & MASK && trf_pattern_filled(stored))
        return TRF_STORED_MASK;
    return stored->value.kind != TRF_REAL && is_regular(stored) ? TRF_STORED_PATTERN
                                                                : TRF_STORED_WEIGHT;
}

static trf_status classify(trf_onnx_stored *stored, unsigned roles, int folder, trf_error *error) {
    trf_model_value *value = &stored->value;
    value->reason = stored->stripped ? TRF_STORED_WEIGHT : reason_by_use(stored, roles);
    if (value->reason != TRF_STORED_WEIGHT || roles & QUANTIZED || stored->of_trees ||
        (value->kind == TRF_REAL && !(roles & (LITERAL | MASK))))
        return TRF_OK;
    if (stored->external) {
        /* A party without the weights may lack the file, which is an error only if it is needed. */
        trf_error missing = {0};
        if (trf_stored_fetch(stored, folder, &missing) == TRF_ERROR_MEMORY)
            return trf_fail_memory(error);
    }
    if (stored->data)
        value->reason = reason_by_values(stored, roles);
    return TRF_OK;
}

/* A stripped copy has settled the matter: what it still holds is public. But format 1 left in every
 * integer, all that lay in branches and what is BESIDE_SHAPE. Those follow the rules, as they do at
 * the owner, so that the parties agree without anything becoming public on a copy's word. */
static void settle(trf_onnx_stored *stored, unsigned roles, int format) {
    trf_model_value *value = &stored->value;
    if (value->reason == TRF_STORED_WEIGHT && !stored->stripped) {
        stored->left_in_format_1 =
            format < 2 && !stored->of_trees &&
            (value->kind != TRF_REAL || stored->place.branch || roles & BESIDE_SHAPE);
        if (format)
            value->reason = stored->left_in_format_1 ? TRF_STORED_EXPOSED : TRF_STORED_CHOSEN;
    }
    value->secret = value->reason == TRF_STORED_WEIGHT || value->reason == TRF_STORED_EXPOSED;
}

static bool is_irregular(const trf_onnx_stored *stored) {
    double number;
    if (stored->count < LARGE || stored->value.secret || stored->value.reason == TRF_STORED_CHOSEN)
        return false;
    return !trf_pattern_uniform(stored, &number) && !trf_pattern_banded(stored) &&
           !trf_pattern_evenly_spaced(stored) && !trf_pattern_counting(stored);
}

trf_status trf_onnx_find_secrets(trf_model *model, bool with_weights, trf_error *error) {
    TRF_TRY(trace_roles(model, error));
    int format = 0;
    for (size_t i = 0; i < model->listed.count && !format; i++)
        format = model->listed.items[i]->stripped;
    for (size_t i = 0; i < model->values.count; i++) {
        const trf_onnx_value *value = model->values.items[i];
        trf_onnx_stored *stored = value->stored;
        if (!stored || stored->place.kind == TRF_IN_PLACE)
            continue;
        stored->statistic = value->roles & STATISTIC;
        TRF_TRY(classify(stored, value->roles, model->folder, error));
        settle(stored, value->roles, format);
        if (stored->value.reason == TRF_STORED_WEIGHT && !with_weights)
            trf_stored_drop(stored);
        else if (stored->external && !stored->data)
            TRF_TRY(trf_stored_fetch(stored, model->folder, error));
        stored->value.irregular = is_irregular(stored);
    }
    return TRF_OK;
}

const char *trf_stored_reason_text(trf_stored_reason reason) {
    static const char *const texts[] = {
        [TRF_STORED_WEIGHT] = "a secret weight",
        [TRF_STORED_EXPOSED] = "a weight that this older copy still holds: strip it again",
        [TRF_STORED_SHAPE] = "decides a shape",
        [TRF_STORED_SCALAR] = "a scalar",
        [TRF_STORED_POSITIONS] = "positions or class labels",
        [TRF_STORED_PATTERN] = "a regular pattern",
        [TRF_STORED_MASK] = "an attention mask",
        [TRF_STORED_CHOSEN] = "made public"};
    return (size_t)reason < sizeof texts / sizeof *texts ? texts[reason] : "";
}
