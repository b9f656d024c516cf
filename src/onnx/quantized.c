#include "onnx/quantized.h"

#include <string.h>

#include "graph/node.h"
#include "onnx/call.h"

/* Operators that give the same reals whether they come before or after a dequantization with one
 * scale. A quantizer leaves them on the integers. */
#define CARRIERS                                                                                   \
    "Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Identity MaxPool Pad "      \
    "Reshape Resize Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze Where"

enum { MOST_CARRIERS = 64, PAD_FILL = 2 };

/* A scale's digits are taken so many at a time, which the lowest precision holds. */
#define DIGIT 0x1p10

static bool carries(const trf_onnx_node *node, size_t input) {
    if (trf_onnx_is(node, "MaxPool Pad Resize"))
        return input == 0 || (input == PAD_FILL && trf_onnx_is(node, "Pad"));
    return trf_onnx_is(node, CARRIERS) && node->op->moved_inputs & TRF_IN(input);
}

/* What they give is still in the units of an integer product. */
#define KEEPS_UNITS "Abs Add Clip Max MaxPool Min Neg ReduceMax ReduceMean ReduceSum Relu Sub Sum"

static bool casts_to_reals(const trf_onnx_node *node) {
    if (!trf_onnx_is(node, "Cast"))
        return trf_onnx_is(node, "CastLike");
    const trf_element *type = trf_element_find(trf_onnx_int(node, "to", 0));
    return type && type->kind == TRF_REAL;
}

static unsigned sums_after_factor(const trf_onnx_value *x, const trf_onnx_value *factor) {
    bool dynamic = trf_onnx_is(factor->producer, "DynamicQuantizeLinear");
    return (x->sums & TRF_SUMS_INTEGER) |
           (x->sums & TRF_SUMS_REAL && dynamic ? TRF_SUMS_HALF_SCALED : 0);
}

unsigned trf_quantized_sums(const trf_onnx_node *node) {
    if (trf_onnx_is(node, "ConvInteger MatMulInteger"))
        return TRF_SUMS_INTEGER;
    if (trf_onnx_is(node, "Div Mul"))
        return sums_after_factor(node->inputs[0], node->inputs[1]) |
               sums_after_factor(node->inputs[1], node->inputs[0]);
    bool all = trf_onnx_is(node, KEEPS_UNITS);
    unsigned sums = 0;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && (all || node->op->moved_inputs & TRF_IN(i)))
            sums |= node->inputs[i]->sums;
    if (sums & TRF_SUMS_INTEGER && casts_to_reals(node))
        return (sums & ~(unsigned)TRF_SUMS_INTEGER) | TRF_SUMS_REAL;
    return sums;
}

bool trf_quantized_input(const trf_onnx_node *node, size_t index, bool result) {
    if (index < 2 && trf_onnx_is(node, "Div Mul") &&
        node->inputs[!index]->sums & (TRF_SUMS_REAL | TRF_SUMS_HALF_SCALED))
        return true;
    if (node->op->quantized_inputs & TRF_IN(index))
        return true;
    /* A scale or a zero point may be stored in parts, or as its inverse. */
    bool of_stored = node->outputs[0] && !node->outputs[0]->from_input &&
                     trf_onnx_is(node, "Add Div Exp Neg Reciprocal Sub");
    return result && (of_stored || trf_onnx_is(node, "Mul") || carries(node, index));
}

bool trf_quantized_model(const trf_model *model) {
    for (size_t i = 0; i < model->nodes.count; i++)
        if (model->nodes.items[i]->op->quantized_inputs)
            return true;
    return false;
}

/* ---- Grids ---- */

trf_tensor *trf_quantized_along(trf_tensor *x, int axis, int rank) {
    if (x && x->count == 1)
        return trf_reshape(x, TRF_SCALAR);
    return x && x->shape.rank == 1 && axis >= 0 && axis < rank ? trf_onnx_along(x, axis, rank) : x;
}

trf_grid trf_quantized_grid(const trf_call *call, size_t scale, int axis, int rank) {
    trf_tensor *zero = trf_onnx_has_input(call->node, scale + 1) ? call->in[scale + 1] : NULL;
    return (trf_grid){trf_quantized_along(call->in[scale], axis, rank),
                      trf_quantized_along(zero, axis, rank)};
}

static const trf_tensor *before_reshapes(const trf_tensor *x) {
    while (x && !strcmp(x->op->name, "reshape"))
        x = x->inputs[0];
    return x;
}

/* By where they come from: their values are secret. */
static bool are_same(const trf_tensor *a, const trf_tensor *b) {
    return before_reshapes(a) == before_reshapes(b) &&
           trf_shape_equal(trf_tensor_shape(a), trf_tensor_shape(b));
}

static bool is_usable(const trf_call *call, trf_grid grid, trf_shape shape) {
    const trf_tensor *parts[] = {grid.scale, grid.zero};
    for (size_t i = 0; i < 2; i++) {
        trf_shape own = trf_tensor_shape(parts[i]), both;
        if (!trf_shape_broadcast(shape, own, &both) || !trf_shape_equal(both, shape))
            trf_call_fail(call, "a scale or zero point of shape %s does not fit %s",
                          trf_shape_text(own).text, trf_shape_text(shape).text);
    }
    const trf_tensor *scale = before_reshapes(grid.scale);
    if (scale && !strcmp(scale->op->name, "parameter"))
        trf_call_fail(call, "'%.200s' " TRF_ONNX_TRAINED_SCALE, trf_tensor_name(scale));
    return grid.scale && !trf_call_failed(call);
}

static trf_tensor *above_zero(trf_tensor *integers, trf_grid grid) {
    return grid.zero ? trf_sub(integers, grid.zero) : integers;
}

/* steps * scale, a digit of the scale at a time. Each digit is below 1 and is held exactly. */
static trf_tensor *times_digits(trf_tensor *steps, trf_tensor *scale, int digits) {
    if (!digits)
        return trf_mul(steps, scale);
    trf_tensor *shifted = trf_scale(scale, DIGIT), *whole = trf_floor(shifted);
    trf_tensor *first = trf_mul(steps, trf_scale(whole, 1 / DIGIT));
    trf_tensor *rest = times_digits(steps, trf_sub(shifted, whole), digits - 1);
    return trf_add(first, trf_scale(rest, 1 / DIGIT));
}

/* A secret scale may be smaller than a step of the ring, so where no owner can do this in floating
 * point, it goes digit by digit. Formats name tensors by their order, so both forms are built. */
static trf_tensor *times_scale(trf_tensor *steps, trf_tensor *scale, const trf_element *type) {
    trf_tensor *product = trf_mul(steps, scale);
    if (trf_tensor_constant(scale))
        return product;
    trf_tensor *on_shares = times_digits(steps, scale, type && type->bytes == 1 ? 1 : 2);
    return trf_onnx_is_fixed(product) ? product : on_shares;
}

/* ---- From integers to reals ---- */

static trf_tensor *regridded(trf_quantized from, trf_grid to) {
    trf_tensor *real = from.real, *none = trf_integer(trf_tensor_graph(real), 0);
    if (!are_same(from.grid.scale, to.scale))
        real = trf_mul(real, trf_div(to.scale, from.grid.scale));
    if (are_same(from.grid.zero, to.zero))
        return real;
    trf_tensor *shift = above_zero(from.grid.zero ? from.grid.zero : none, to);
    return trf_add(real, times_scale(shift, to.scale, NULL));
}

static trf_tensor *reals_of(const trf_call *call, const trf_onnx_value *value, trf_grid grid,
                            int depth);

/* Runs a carrier again on reals, which become the second form of its outputs. So a table is
 * dequantized by its owner before a secret index looks it up. */
static void carry(const trf_call *call, const trf_onnx_node *node, trf_grid grid, int depth) {
    trf_call again;
    if (!trf_call_open(&again, call, node))
        return;
    for (size_t i = 0; i < node->input_count; i++)
        if (again.in[i] && carries(node, i))
            again.in[i] = reals_of(call, node->inputs[i], grid, depth);
    if (trf_onnx_is(node, "Pad") && !again.in[PAD_FILL] && grid.zero)
        again.in[PAD_FILL] = times_scale(trf_neg(grid.zero), grid.scale, NULL);
    if (trf_call_failed(call))
        return;
    trf_call_yield(&again, 0, trf_call_run(&again));
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            call->operands[node->outputs[i]->index].quantized =
                (trf_quantized){again.out[i].tensor, grid};
}

static bool has_elements(const trf_call *call, const trf_onnx_node *node) {
    return call->operands[node->inputs[0]->index].tensor || trf_onnx_is(node, "Concat");
}

static trf_tensor *reals_of(const trf_call *call, const trf_onnx_value *value, trf_grid grid,
                            int depth) {
    if (trf_call_failed(call))
        return NULL;
    const trf_onnx_operand *x = &call->operands[value->index];
    const trf_onnx_node *producer = depth ? value->producer : NULL;
    if (trf_onnx_is(producer, "Cast") &&
        call->operands[producer->inputs[0]->index].tensor == x->tensor)
        return reals_of(call, producer->inputs[0], grid, depth - 1);
    bool one_scale = !trf_tensor_shape(grid.scale).rank && !trf_tensor_shape(grid.zero).rank;
    if (!x->quantized.real && one_scale && trf_onnx_is(producer, CARRIERS) &&
        has_elements(call, producer))
        carry(call, producer, grid, depth - 1);
    if (x->quantized.real)
        return regridded(x->quantized, grid);
    return times_scale(above_zero(x->tensor, grid), grid.scale, x->type);
}

trf_tensor *trf_dequantize(const trf_call *call, size_t input, trf_grid grid) {
    if (!is_usable(call, grid, call->shape[input]))
        return NULL;
    return reals_of(call, call->node->inputs[input], grid, MOST_CARRIERS);
}

/* ---- From reals to integers ---- */

trf_tensor *trf_quantize(trf_call *call, trf_tensor *x, trf_grid grid, const trf_element *type,
                         bool saturated) {
    if (!x || !is_usable(call, grid, x->shape))
        return NULL;
    if (!type || type->kind != TRF_INTEGER || type->bytes > 2)
        return trf_call_fail(call, "its result must be integers of 8 or 16 bits");
    int64_t count = (int64_t)1 << (8 * type->bytes);
    int64_t least = type->code == TRF_ONNX_INT8 || type->code == TRF_ONNX_INT16 ? -count / 2 : 0;
    trf_tensor *first = trf_integer(call->graph, least);
    trf_tensor *last = trf_integer(call->graph, least + count - 1);

    /* Weights are rounded as written, which costs their owner nothing. */
    bool activation = call->node->outputs[0] && call->node->outputs[0]->from_input;
    if (activation && !saturated) {
        trf_tensor *low = times_scale(above_zero(first, grid), grid.scale, type);
        trf_tensor *high = times_scale(above_zero(last, grid), grid.scale, type);
        x = trf_onnx_clip(x, low, high);
    }
    call->out[0].quantized = (trf_quantized){activation ? x : NULL, grid};
    trf_tensor *steps = trf_floor(trf_onnx_round(trf_div(x, grid.scale)));
    return trf_minimum(trf_maximum(trf_onnx_plus(steps, grid.zero), first), last);
}

bool trf_quantized_open(trf_call *plain, const trf_call *call, const char *name,
                        const size_t *inputs, size_t count) {
    trf_onnx_node *node = trf_call_scratch(call, 1, sizeof *node);
    trf_onnx_value **values = trf_call_scratch(call, (int64_t)count, sizeof(trf_onnx_value *));
    if (!node || !values)
        return false;
    *node = *call->node;
    node->op = trf_onnx_operator_find("", name);
    node->inputs = values;
    node->input_count = count;
    for (size_t i = 0; i < count; i++)
        values[i] =
            trf_onnx_has_input(call->node, inputs[i]) ? call->node->inputs[inputs[i]] : NULL;
    return trf_call_open(plain, call, node);
}
