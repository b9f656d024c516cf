#include "onnx/trees/scalers.h"

#include <math.h>

#include "base/float_order.h"
#include "graph/node.h"
#include "mpc_ops/rules.h"
#include "onnx/trees/blocks.h"

/* A column becomes (x - offset) * factor + term. */
enum { OFFSET, FACTOR, TERM, COEFFICIENTS };

enum { MOST_NESTING = 8 };

/* ---- The owner's search ---- */

/* Each step is rounded to float32 by itself, as onnxruntime's is. */
static float scaled(float x, const double *coefficients) {
    const float centred = (float)(x - coefficients[OFFSET]);
    const float stretched = (float)(centred * coefficients[FACTOR]);
    return (float)(stretched + coefficients[TERM]);
}

/* The least key of an input whose result reaches `bound`. Both are as TRF_TREES_KEYS has them. */
static double least_passing(double bound, const double *coefficients) {
    int64_t low = trf_float_rank(-INFINITY), high = trf_float_rank(INFINITY) + 1;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (2 * (double)trf_float_rank(scaled(trf_float_of_rank(middle), coefficients)) >= bound)
            high = middle;
        else
            low = middle + 1;
    }
    return 2 * (double)low;
}

/* A factor that would turn the order round gives NaN, which the owner then refuses to share. */
static void undo_evaluate(const trf_tensor *node, const double *const *inputs, double *out) {
    const int64_t tests = node->inputs[0]->count, columns = node->inputs[2]->shape.dims[0];
    const double base = 1 << TRF_DIGIT_BITS;
    for (int64_t i = 0; i < tests; i++) {
        if (!(inputs[0][i] >= 0 && inputs[0][i] < (double)columns))
            continue; /* its one-hot row is refused */
        const double *coefficients = inputs[2] + (int64_t)inputs[0][i] * COEFFICIENTS;
        const double bound = inputs[1][i] * base + inputs[1][tests + i];
        const double key = coefficients[FACTOR] > 0 ? least_passing(bound, coefficients) : NAN;
        out[i] = trunc(key / base);
        out[tests + i] = fmod(key, base);
    }
}

/* ---- Finding the scalers ---- */

/* Some of the features, and the [columns, COEFFICIENTS] with which they are scaled. */
typedef struct piece {
    trf_tensor *features, *coefficients;
} piece;

static const trf_onnx_operand *operand_of(const trf_call *call, const trf_onnx_value *value) {
    return &call->operands[value->index];
}

static bool is_matrix_of_floats(const trf_call *call, const trf_onnx_value *value) {
    const trf_onnx_operand *x = operand_of(call, value);
    return x->tensor && x->shape.rank == 2 && x->kind == TRF_REAL && x->type &&
           x->type->code == TRF_ONNX_FLOAT;
}

/* The node that makes a matrix of floats from another of its shape, if it is one of `names`. */
static const trf_onnx_node *step_to(const trf_call *call, const trf_onnx_value *value,
                                    const char *names) {
    const trf_onnx_node *node = value->producer;
    if (!trf_onnx_is(node, names) || !is_matrix_of_floats(call, value) ||
        !is_matrix_of_floats(call, node->inputs[0]) ||
        !trf_shape_equal(operand_of(call, value)->shape, operand_of(call, node->inputs[0])->shape))
        return NULL;
    for (size_t i = 1; i < node->input_count; i++) {
        const trf_onnx_operand *weight = node->inputs[i] ? operand_of(call, node->inputs[i]) : NULL;
        if (weight && (!trf_onnx_is_fixed(weight->tensor) ||
                       (weight->shape.rank == 2 && weight->shape.dims[0] > 1)))
            return NULL;
    }
    return node;
}

static const trf_onnx_value *before_copies(const trf_call *call, const trf_onnx_value *value) {
    for (const trf_onnx_node *node; (node = step_to(call, value, "Cast Identity"));)
        value = node->inputs[0];
    return value;
}

static trf_tensor *input_of(const trf_call *call, const trf_onnx_node *node, size_t input) {
    return trf_onnx_has_input(node, input) ? operand_of(call, node->inputs[input])->tensor : NULL;
}

/* skl2onnx writes a Scaler, or for MinMaxScaler a Mul and an Add. */
static piece peel(const trf_call *call, const trf_onnx_value *value, bool *found) {
    trf_tensor *parts[COEFFICIENTS] = {0};
    const trf_onnx_node *node = step_to(call, value, "Add");
    if (node) {
        parts[TERM] = input_of(call, node, 1);
        value = node->inputs[0];
    }
    node = step_to(call, value, "Mul Scaler");
    if (node) {
        const bool is_scaler = trf_onnx_is(node, "Scaler");
        parts[OFFSET] = is_scaler ? input_of(call, node, 1) : NULL;
        parts[FACTOR] = input_of(call, node, 1 + is_scaler);
        value = node->inputs[0];
    }
    const trf_onnx_operand *x = operand_of(call, value);
    for (int i = 0; i < COEFFICIENTS; i++) {
        *found |= parts[i] != NULL;
        trf_tensor *part = parts[i] ? parts[i] : trf_number(call->graph, i == FACTOR);
        parts[i] =
            trf_broadcast_to(trf_reshape(part, TRF_SHAPE(-1, 1)), TRF_SHAPE(x->shape.dims[1], 1));
    }
    return (piece){x->tensor, trf_concat(parts, COEFFICIENTS, 1)};
}

static bool joins_columns(const trf_call *call, const trf_onnx_node *node) {
    bool joins = trf_onnx_is(node, "Concat") && trf_onnx_int(node, "axis", 0) % 2 != 0;
    for (size_t i = 0; joins && i < node->input_count; i++)
        joins = node->inputs[i] && operand_of(call, node->inputs[i])->tensor;
    return joins;
}

static piece follow(const trf_call *call, const trf_onnx_value *value, int depth, bool *found) {
    value = before_copies(call, value);
    const trf_onnx_node *node = value->producer;
    if (depth == MOST_NESTING || !joins_columns(call, node))
        return peel(call, value, found);
    const int64_t count = (int64_t)node->input_count;
    trf_tensor **features = trf_call_scratch(call, count, sizeof(trf_tensor *));
    trf_tensor **coefficients = trf_call_scratch(call, count, sizeof(trf_tensor *));
    for (int64_t i = 0; i < count; i++) {
        if (trf_call_failed(call))
            return (piece){0};
        const piece one = follow(call, node->inputs[i], depth + 1, found);
        features[i] = one.features;
        coefficients[i] = one.coefficients;
    }
    return (piece){trf_concat(features, node->input_count, 1),
                   trf_concat(coefficients, node->input_count, 0)};
}

trf_unscaled trf_undo_scalers(const trf_call *call) {
    static const trf_op op = {.name = "undoing a scaler, whose factors must be positive",
                              .evaluate = undo_evaluate};
    if (!is_matrix_of_floats(call, call->node->inputs[0]))
        return (trf_unscaled){0};
    bool found = false;
    const piece all = follow(call, call->node->inputs[0], 0, &found);
    if (!found)
        return (trf_unscaled){0};
    trf_tensor *keys = call->in[1 + TRF_TREES_KEYS];
    keys = trf_apply(&op, TRF_INPUTS(call->in[1 + TRF_TREES_FEATURES], keys, all.coefficients),
                     trf_tensor_shape(keys), TRF_INTEGER, NULL, 0);
    return trf_onnx_is_fixed(keys) ? (trf_unscaled){all.features, keys} : (trf_unscaled){0};
}
