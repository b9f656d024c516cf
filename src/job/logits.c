#include "job/logits.h"

#include <string.h>

#include "graph/node.h"
#include "trefoil/ops.h"

/* No exporter's head has more ops than this, and it bounds the search. */
enum { MOST_DEPTH = 12 };

static bool is(const trf_tensor *x, const char *op) {
    return x->input_count > 0 && strcmp(x->op->name, op) == 0;
}

static bool is_one(const trf_tensor *x) {
    for (int64_t i = 0; x->values && i < x->count; i++)
        if (x->values[i] != 1)
            return false;
    return x->values != NULL;
}

/* Whether each element of x is one of its inputs'. */
static bool rearranges(const trf_tensor *x) {
    return x->op->flags & TRF_LAYOUT && !is(x, "pad") && x->input_count && !x->expansion;
}

/* Whether x is p / sum(p), as scikit-learn's classifiers end. The sum may have a guard against 0.
 */
static bool normalizes(const trf_tensor *x) {
    if (!is(x, "div"))
        return false;
    const trf_tensor *divisor = x->inputs[1];
    int32_t numerator = x->inputs[0]->id;
    bool summed = false;
    while (divisor->id != numerator && (is(divisor, "add") || is(divisor, "sum") ||
                                        is(divisor, "abs") || rearranges(divisor))) {
        summed |= is(divisor, "sum");
        divisor = divisor->inputs[0];
    }
    return summed && divisor->id == numerator;
}

static bool complements(const trf_tensor *x) {
    return is(x, "sub") && is_one(x->inputs[0]) && x->inputs[1]->count == x->count;
}

/* The softmax's scores, if x is one or the exponential of a log-softmax. */
static trf_tensor *before_softmax(const trf_tensor *x, int *axis) {
    const char *op = is(x, "exp") ? "log_softmax" : "softmax";
    x = is(x, "exp") ? x->inputs[0] : x;
    while (is(x, "reshape") && trf_shape_equal(x->shape, x->inputs[0]->shape))
        x = x->inputs[0];
    if (!is(x, op))
        return NULL;
    *axis = *(const int *)x->attributes;
    return x->inputs[0];
}

/* The same rearrangement of other inputs. */
static trf_tensor *rearrange(const trf_tensor *x, trf_tensor *const *inputs) {
    return trf_apply(x->op, inputs, (size_t)x->input_count, x->shape, TRF_REAL, x->attributes,
                     x->attribute_bytes);
}

typedef trf_tensor *finder(trf_tensor *x, int depth);

static trf_tensor *find_in_inputs(const trf_tensor *x, finder *find, int depth) {
    trf_tensor **found =
        trf_arena_alloc(&x->graph->arena, (size_t)x->input_count, sizeof(trf_tensor *));
    for (int i = 0; found && i < x->input_count; i++)
        if (!(found[i] = find(x->inputs[i], depth + 1)))
            return NULL;
    return found ? rearrange(x, found) : NULL;
}

/* The z with x = softmax(z) over the last axis, or NULL. */
static trf_tensor *softmax_logits(trf_tensor *x, int depth) {
    int axis, rank = x->shape.rank;
    trf_tensor *scores = before_softmax(x, &axis);
    if (scores || depth > MOST_DEPTH || !rank)
        return scores && axis == rank - 1 ? scores : NULL;
    if (normalizes(x))
        return softmax_logits(x->inputs[0], depth + 1);
    /* These two keep whole rows, if they keep the last dimension. */
    bool keeps_rows = is(x, "reshape") || is(x, "concat");
    for (int i = 0; keeps_rows && i < x->input_count; i++) {
        trf_shape shape = x->inputs[i]->shape;
        keeps_rows = shape.rank && shape.dims[shape.rank - 1] == x->shape.dims[rank - 1];
    }
    return keeps_rows && rearranges(x) ? find_in_inputs(x, softmax_logits, depth) : NULL;
}

/* The z with x = sigmoid(z), or NULL. A normalized sigmoid counts as the sigmoid: once each class
 * has learnt its own rate, the sum is 1. */
static trf_tensor *sigmoid_logits(trf_tensor *x, int depth) {
    int axis;
    trf_tensor *scores = before_softmax(x, &axis);
    if (scores && scores->shape.rank && scores->shape.dims[axis] == 2)
        return trf_sub(trf_scale(scores, 2), trf_sum(scores, TRF_AXIS(axis), true));
    if (is(x, "sigmoid"))
        return x->inputs[0];
    if (depth > MOST_DEPTH)
        return NULL;
    if (normalizes(x))
        return sigmoid_logits(x->inputs[0], depth + 1);
    if (complements(x))
        return trf_reshape(trf_neg(sigmoid_logits(x->inputs[1], depth + 1)), x->shape);
    return rearranges(x) ? find_in_inputs(x, sigmoid_logits, depth) : NULL;
}

static bool is_probability(const trf_tensor *x, int depth) {
    if (is(x, "sigmoid") || before_softmax(x, &(int){0}))
        return true;
    if (depth > MOST_DEPTH)
        return false;
    if (complements(x))
        return is_probability(x->inputs[1], depth + 1);
    bool clips = (is(x, "maximum") || is(x, "minimum")) && x->inputs[1]->values;
    if (clips || normalizes(x) || is(x, "mean") || is(x, "gather"))
        return is_probability(x->inputs[0], depth + 1);
    bool all = rearranges(x);
    for (int i = 0; all && i < x->input_count; i++)
        all = is_probability(x->inputs[i], depth + 1);
    return all;
}

trf_head trf_find_logits(trf_tensor *prediction, trf_tensor **logits) {
    *logits = prediction;
    if (!is_probability(prediction, 0))
        return TRF_HEAD_SCORES;
    *logits = softmax_logits(prediction, 0);
    if (*logits)
        return TRF_HEAD_SOFTMAX;
    *logits = sigmoid_logits(prediction, 0);
    return *logits ? TRF_HEAD_SIGMOID : TRF_HEAD_UNKNOWN;
}
