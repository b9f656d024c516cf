#include "onnx/mask.h"

#include <math.h>

#include "mpc_ops/ops.h"
#include "onnx/call.h"
#include "onnx/fuse.h"

/* The exponential of this is zero in float32. */
#define NO_WEIGHT (-104.0)

static bool is_huge(double fill) {
    return fabs(fill) >= TRF_MASK_HUGE;
}

/* Anything may stand beside a huge fill. A moderate one masks only among zeros, since it could
 * otherwise be an ordinary large number. */
static trf_mask mask_of_constant(trf_tensor *x, const double *values) {
    double fill = 0;
    bool others = false, varied = false;
    for (int64_t i = trf_shape_count(trf_tensor_shape(x)) - 1; i >= 0; i--) {
        double value = values[i];
        if (isnan(value) || (fabs(value) >= TRF_MASK_FILL && value * fill < 0))
            return (trf_mask){.base = x};
        if (fabs(value) < TRF_MASK_FILL) {
            others |= value != 0;
        } else if (value != fill) {
            varied |= fill != 0;
            fill = fill == 0 || fabs(value) < fabs(fill) ? value : fill;
        }
    }
    if (fill == 0 || (!is_huge(fill) && (others || varied)))
        return (trf_mask){.base = fill == 0 && !others ? NULL : x};
    trf_graph *graph = trf_tensor_graph(x);
    trf_tensor *keep = trf_less(trf_abs(x), trf_number(graph, TRF_MASK_FILL));
    return (trf_mask){keep, others ? trf_where(keep, x, trf_number(graph, 0)) : NULL, fill, true};
}

trf_mask trf_mask_of(const trf_call *call, size_t input) {
    const trf_onnx_operand *operand = trf_call_operand(call, input);
    trf_tensor *x = operand->tensor;
    if (operand->mask.keep)
        return operand->mask;
    const double *values = x && trf_tensor_kind(x) == TRF_REAL ? trf_tensor_constant(x) : NULL;
    return values ? mask_of_constant(x, values) : (trf_mask){.base = x};
}

static double nearer_fill(trf_mask a, trf_mask b) {
    return !b.keep || (a.keep && fabs(a.fill) < fabs(b.fill)) ? a.fill : b.fill;
}

static bool opposed(trf_mask a, trf_mask b) {
    return a.keep && b.keep && (a.fill < 0) != (b.fill < 0);
}

trf_mask trf_mask_add(trf_mask a, trf_mask b) {
    trf_mask sum = {.base = a.base ? trf_onnx_plus(a.base, b.base) : b.base,
                    .fill = nearer_fill(a, b)};
    if (a.keep && b.keep) {
        sum.keep = trf_and(a.keep, b.keep);
    } else {
        sum.keep = a.keep ? a.keep : b.keep;
        sum.added = a.added || b.added;
    }
    return sum;
}

static trf_mask scaled(trf_mask mask, double factor) {
    mask.base = mask.base ? trf_scale(mask.base, factor) : NULL;
    mask.fill *= factor;
    return mask;
}

static trf_mask follow_sum(const trf_call *call) {
    trf_mask a = trf_mask_of(call, 0), b = trf_mask_of(call, 1);
    if (!a.keep && !b.keep)
        return a;
    if (trf_onnx_is(call->node, "Sub"))
        b = scaled(b, -1);
    return opposed(a, b) ? (trf_mask){0} : trf_mask_add(a, b);
}

/* For a factor that switches a fill on and off: where it is off, and its sign where it is on. */
static trf_tensor *switched_off(const trf_call *call, const trf_onnx_value *factor, bool huge,
                                double *sign) {
    factor = trf_onnx_before_casts(call, factor);
    trf_tensor *x = call->operands[factor->index].tensor;
    *sign = 1;
    if (trf_tensor_kind(x) == TRF_BIT)
        return trf_not(x);
    for (size_t side = 0; side < 2 && trf_onnx_is(factor->producer, "Sub"); side++) {
        trf_onnx_value *const *terms = factor->producer->inputs;
        trf_tensor *one = call->operands[terms[side]->index].tensor;
        trf_tensor *kept = call->operands[trf_onnx_before_casts(call, terms[!side])->index].tensor;
        double number;
        if (trf_onnx_uniform(one, &number) && number == 1 &&
            (huge || trf_tensor_kind(kept) != TRF_REAL)) {
            *sign = side ? -1 : 1;
            return trf_tensor_kind(kept) == TRF_BIT ? kept : trf_equal(kept, one);
        }
    }
    return NULL;
}

static trf_mask follow_product(const trf_call *call) {
    bool divides = trf_onnx_is(call->node, "Div");
    for (size_t side = 0; side < (divides ? 1 : 2); side++) {
        trf_mask mask = trf_mask_of(call, side);
        double factor;
        if (!mask.keep)
            continue;
        if (trf_onnx_uniform(call->in[!side], &factor) && isnormal(factor))
            return scaled(mask, divides ? 1 / factor : factor);
        if (divides || mask.base)
            continue;
        trf_tensor *off =
            switched_off(call, call->node->inputs[!side], is_huge(mask.fill), &factor);
        double none;
        if (off && trf_onnx_uniform(mask.keep, &none) && none == 0)
            return (trf_mask){off, NULL, mask.fill * factor, true};
        if (off)
            return (trf_mask){trf_or(mask.keep, off), NULL, mask.fill * factor, true};
    }
    return (trf_mask){0};
}

static trf_tensor *keep_of(const trf_call *call, trf_mask mask) {
    return mask.keep ? mask.keep : trf_call_bits(call, true, TRF_SCALAR);
}

static trf_tensor *base_of(const trf_call *call, trf_mask mask) {
    return mask.base ? mask.base : trf_number(call->graph, 0);
}

static bool is_all_fill(trf_mask mask) {
    double keep;
    return trf_onnx_uniform(mask.keep, &keep) && keep == 0;
}

static trf_mask follow_choice(const trf_call *call) {
    trf_mask a = trf_mask_of(call, 1), b = trf_mask_of(call, 2);
    if ((!a.keep && !b.keep) || opposed(a, b))
        return (trf_mask){0};
    trf_tensor *condition = call->in[0];
    trf_mask result = {.fill = nearer_fill(a, b)};
    if (is_all_fill(a) || is_all_fill(b)) {
        trf_mask other = is_all_fill(b) ? a : b;
        trf_tensor *chosen = is_all_fill(b) ? condition : trf_not(condition);
        result.keep = other.keep ? trf_and(chosen, other.keep) : chosen;
        result.base = other.base;
    } else {
        result.keep = trf_where(condition, keep_of(call, a), keep_of(call, b));
        if (a.base || b.base)
            result.base = trf_where(condition, base_of(call, a), base_of(call, b));
    }
    result.added = !result.base;
    return result;
}

/* max(x, the lowest float) turns -inf into a finite fill. */
static trf_mask follow_clamp(const trf_call *call) {
    for (size_t side = 0; side < 2 && call->node->input_count == 2; side++) {
        trf_mask mask = trf_call_operand(call, side)->mask;
        double lowest;
        if (mask.fill < 0 && trf_onnx_uniform(call->in[!side], &lowest) &&
            lowest <= -TRF_MASK_HUGE) {
            mask.fill = fmax(mask.fill, lowest);
            return mask;
        }
    }
    return (trf_mask){0};
}

/* The logarithm of bits is 0 or -inf. */
static trf_mask follow_logarithm(const trf_call *call) {
    trf_tensor *x =
        call->operands[trf_onnx_before_casts(call, call->node->inputs[0])->index].tensor;
    return trf_tensor_kind(x) == TRF_BIT ? (trf_mask){x, NULL, -INFINITY, true} : (trf_mask){0};
}

/* An operator that only moves elements is run again, on the masks and on the bases. */
static trf_mask follow_move(const trf_call *call) {
    const trf_onnx_node *node = call->node;
    bool masked = false;
    for (size_t i = 0; i < node->input_count; i++)
        masked |= node->op->moved_inputs & TRF_IN(i) && call->in[i] &&
                  trf_call_operand(call, i)->mask.keep;
    trf_call keeps, bases;
    if (!masked || !trf_call_open(&keeps, call, node) || !trf_call_open(&bases, call, node))
        return (trf_mask){0};
    trf_mask result = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!(node->op->moved_inputs & TRF_IN(i)) || !call->in[i])
            continue;
        trf_mask mask = trf_mask_of(call, i);
        if (opposed(result, mask))
            return (trf_mask){0};
        keeps.in[i] = trf_broadcast_to(keep_of(call, mask), call->shape[i]);
        bases.in[i] = trf_broadcast_to(base_of(call, mask), call->shape[i]);
        result.fill = nearer_fill(result, mask);
        result.keep = mask.keep ? mask.keep : result.keep;
        result.base = mask.base ? mask.base : result.base;
    }
    result.keep = trf_call_run(&keeps);
    result.base = result.base ? trf_call_run(&bases) : NULL;
    result.added = !result.base;
    return result;
}

static trf_mask follow(const trf_call *call) {
    const trf_onnx_node *node = call->node;
    if (trf_onnx_is(node, "Add Sub"))
        return follow_sum(call);
    if (trf_onnx_is(node, "Mul Div"))
        return follow_product(call);
    if (trf_onnx_is(node, "Where"))
        return follow_choice(call);
    if (trf_onnx_is(node, "Max"))
        return follow_clamp(call);
    if (trf_onnx_is(node, "Log"))
        return follow_logarithm(call);
    return follow_move(call);
}

void trf_mask_follow(trf_call *call) {
    trf_onnx_operand *result = &call->out[0];
    const trf_onnx_operator *op = call->node->op;
    bool may_mask = op->moved_inputs | op->mask_inputs || trf_onnx_is(call->node, "Log");
    if (!result->tensor || !may_mask || trf_tensor_kind(result->tensor) != TRF_REAL ||
        trf_tensor_constant(result->tensor))
        return;
    if (op->moved_inputs & TRF_IN(0) && result->tensor == call->in[0]) {
        *result = *trf_call_operand(call, 0);
        return;
    }
    trf_mask mask = follow(call);
    if (mask.keep && fabs(mask.fill) >= TRF_MASK_FILL)
        result->mask = mask;
}

/* ---- Softmax ---- */

/* The rows that keep nothing, found on the mask's own shape, which is often far smaller. */
static trf_tensor *lost_rows(trf_tensor *keep, int axis_from_end) {
    if (trf_tensor_shape(keep).rank < -axis_from_end)
        return trf_not(keep);
    return trf_not(trf_sum(keep, TRF_AXIS(axis_from_end), true));
}

/* A moderate fill that is added to a whole row only shifts it. */
static trf_tensor *weighed(trf_mask mask, trf_tensor *lost) {
    return mask.added && !is_huge(mask.fill) ? trf_or(mask.keep, lost) : mask.keep;
}

trf_onnx_operand trf_mask_softmax(trf_mask mask, trf_shape shape, int axis) {
    trf_onnx_operand result = {.shape = shape, .built = true, .flat = 1 / (double)shape.dims[axis]};
    if (!mask.keep) {
        result.tensor = trf_softmax(trf_broadcast_to(mask.base, shape), axis);
        return result;
    }
    trf_tensor *base = mask.base ? mask.base : trf_number(trf_tensor_graph(mask.keep), 0);
    trf_tensor *lost = lost_rows(mask.keep, axis - shape.rank);
    result.tensor = trf_masked_softmax(trf_broadcast_to(base, shape), weighed(mask, lost), axis);
    double any;
    if (isinf(mask.fill) && !(trf_onnx_uniform(lost, &any) && any == 0))
        result.nan_rows = lost;
    return result;
}

trf_tensor *trf_mask_scores(trf_mask mask, trf_shape shape, int axis) {
    trf_graph *graph = trf_tensor_graph(mask.keep);
    trf_tensor *base = trf_broadcast_to(mask.base ? mask.base : trf_number(graph, 0), shape);
    trf_tensor *lost = lost_rows(mask.keep, axis - shape.rank);
    trf_tensor *top = trf_max(trf_mask_low(base, trf_or(mask.keep, lost)), TRF_AXIS(axis), true);
    trf_tensor *low = trf_offset(trf_stop_gradient(top), NO_WEIGHT);
    return trf_where(weighed(mask, lost), base, low);
}

/* Those rows are flat, so they are corrected by an addition, which sends nothing. */
trf_tensor *trf_mask_guard(const trf_onnx_operand *softmax, double value) {
    if (!softmax->nan_rows)
        return softmax->tensor;
    return trf_add(softmax->tensor, trf_scale(softmax->nan_rows, value - softmax->flat));
}
