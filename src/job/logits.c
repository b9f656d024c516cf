#include "job/logits.h"

#include <math.h>
#include <string.h>

#include "graph/node.h"
#include "onnx/mask.h"
#include "trefoil/ops.h"

/* No exporter's head has more ops than this, and it bounds the search. */
enum { MOST_DEPTH = 12 };

static bool is(const trf_tensor *x, const char *op) {
    return x->input_count > 0 && strcmp(x->op->name, op) == 0;
}

/* The one value that all of a constant's elements have, or NaN. */
static double constant_of(const trf_tensor *x) {
    for (int64_t i = 1; x->values && i < x->count; i++)
        if (x->values[i] != x->values[0])
            return NAN;
    return x->values ? x->values[0] : NAN;
}

/* Whether each element of x is one of its inputs'. */
static bool rearranges(const trf_tensor *x) {
    return x->op->flags & TRF_LAYOUT && !is(x, "pad") && x->input_count && !x->expansion;
}

/* Whether x adds to a sum only what keeps it from 0: a tiny number, or the bit that it is 0. */
static bool guards_sum(const trf_tensor *x) {
    return is(x, "add") &&
           (x->inputs[1]->kind == TRF_BIT || fabs(constant_of(x->inputs[1])) < 1e-4);
}

/* Whether x is p / sum(p) over the last axis, as scikit-learn's classifiers end. */
static bool normalizes(const trf_tensor *x) {
    if (!is(x, "div") || !x->shape.rank)
        return false;
    const trf_tensor *sum = x->inputs[1];
    if (!sum->shape.rank || sum->shape.dims[sum->shape.rank - 1] != 1 ||
        sum->count * x->shape.dims[x->shape.rank - 1] != x->count)
        return false;
    while (guards_sum(sum) || is(sum, "reshape"))
        sum = sum->inputs[0];
    const trf_tensor *terms = is(sum, "sum") ? sum->inputs[0] : sum;
    return terms != sum && (is(terms, "abs") ? terms->inputs[0] : terms) == x->inputs[0];
}

static bool complements(const trf_tensor *x) {
    return is(x, "sub") && constant_of(x->inputs[0]) == 1 && x->inputs[1]->count == x->count;
}

/* The importer leaves reshapes that change nothing. */
static const trf_tensor *unwrapped(const trf_tensor *x) {
    while (is(x, "reshape") && trf_shape_equal(x->shape, x->inputs[0]->shape))
        x = x->inputs[0];
    return x;
}

/* The node that normalizes, if x is a softmax or the exponential of a log-softmax; else NULL. */
static const trf_tensor *softmax_of(const trf_tensor *x) {
    if (!is(x, "exp")) {
        x = unwrapped(x);
        return is(x, "softmax") || is(x, "masked_softmax") ? x : NULL;
    }
    x = unwrapped(x->inputs[0]);
    return is(x, "log_softmax") ? x : NULL;
}

/* That node's scores and axis, or NULL. */
static trf_tensor *before_softmax(const trf_tensor *x, int *axis) {
    x = softmax_of(x);
    if (!x)
        return NULL;
    if (!is(x, "masked_softmax")) {
        *axis = *(const int *)x->attributes;
        return x->inputs[0];
    }
    *axis = *(const int *)x->expansion->attributes;
    trf_mask mask = {.keep = x->inputs[1], .base = x->inputs[0], .fill = -INFINITY};
    return trf_mask_scores(mask, x->shape, *axis);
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

/* The sum of the factors, if x is a weighted sum of probabilities; otherwise NaN. */
static double weight_of(const trf_tensor *x, int depth) {
    if (is(x, "sigmoid") || softmax_of(x))
        return 1;
    if (depth > MOST_DEPTH || !x->input_count)
        return NAN;
    const trf_tensor *first = x->inputs[0], *last = x->inputs[x->input_count - 1];
    if (complements(x))
        return weight_of(last, depth + 1);
    if (is(x, "mul") && first->values)
        return constant_of(first) * weight_of(last, depth + 1);
    bool clips = (is(x, "maximum") || is(x, "minimum")) && last->values;
    double factor = NAN;
    if (clips || normalizes(x) || is(x, "mean") || is(x, "gather") || rearranges(x))
        factor = 1;
    else if (is(x, "scale"))
        factor = *(const double *)x->attributes;
    else if (is(x, "mul") || is(x, "div"))
        factor = is(x, "mul") ? constant_of(last) : 1 / constant_of(last);
    else if (is(x, "sum"))
        factor = (double)first->count / (double)x->count;
    if (isnan(factor) && !is(x, "add"))
        return NAN;
    double weight = weight_of(first, depth + 1);
    if (is(x, "add"))
        return isnan(weight) ? NAN : weight + weight_of(last, depth + 1);
    for (int i = 1; is(x, "concat") && i < x->input_count && !isnan(weight); i++)
        weight = weight_of(x->inputs[i], depth + 1) == weight ? weight : NAN;
    return factor * weight;
}

/* Its logarithms are scores of the same softmax. */
static bool is_log_softmax(const trf_tensor *x) {
    x = unwrapped(x);
    return is(x, "log_softmax") && *(const int *)x->attributes == x->shape.rank - 1;
}

trf_head trf_find_logits(trf_tensor *prediction, trf_tensor **logits) {
    *logits = prediction;
    if (is_log_softmax(prediction))
        return TRF_HEAD_SOFTMAX;
    if (!(fabs(weight_of(prediction, 0) - 1) < 1e-4))
        return TRF_HEAD_SCORES;
    *logits = softmax_logits(prediction, 0);
    if (*logits)
        return TRF_HEAD_SOFTMAX;
    *logits = sigmoid_logits(prediction, 0);
    return *logits ? TRF_HEAD_SIGMOID : TRF_HEAD_UNKNOWN;
}
