/* Losses. Each has a gradient rule that does not read its value, so training skips the logarithm.
 */
#include <math.h>

#include "nn/layer.h"

/* ---- Softmax cross-entropy. Its inputs are the logits and labels of the same shape. ---- */

typedef struct entropy {
    int axis;
    trf_softmax_mode mode;
    bool sums_to_one; /* each row of the labels is known to */
} entropy;

static trf_tensor *probabilities(trf_tensor *logits, const entropy *e) {
    if (e->mode == TRF_SOFTMAX_STABLE)
        return trf_softmax(logits, e->axis);
    trf_tensor *each = trf_exp(logits);
    return trf_div(each, trf_sum(each, TRF_AXIS(e->axis), true));
}

static trf_tensor *log_probabilities(trf_tensor *logits, const entropy *e) {
    if (e->mode == TRF_SOFTMAX_STABLE)
        return trf_log_softmax(logits, e->axis);
    return trf_sub(logits, trf_log(trf_sum(trf_exp(logits), TRF_AXIS(e->axis), true)));
}

static trf_tensor *entropy_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    const entropy *e = node->attributes;
    trf_tensor *logits = node->inputs[0], *labels = node->inputs[1];
    if (input)
        return trf_mul(trf_neg(upstream), log_probabilities(logits, e));
    trf_tensor *expected = probabilities(logits, e);
    if (!e->sums_to_one)
        expected = trf_mul(expected, trf_sum(labels, TRF_AXIS(e->axis), true));
    return trf_mul(upstream, trf_sub(expected, labels));
}

/* The owner's check: NaN marks a row that it then refuses to share. */
static void distribution_evaluate(const trf_tensor *node, const double *const *inputs,
                                  double *out) {
    int64_t size = node->shape.dims[node->shape.rank - 1];
    for (int64_t first = 0; first < node->count; first += size) {
        double sum = 0;
        for (int64_t i = first; i < first + size; i++)
            sum += inputs[0][i];
        for (int64_t i = first; i < first + size; i++)
            out[i] = fabs(sum - 1) <= 1e-3 ? inputs[0][i] : NAN;
    }
}

static trf_tensor *distribution_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    (void)node, (void)input;
    return upstream;
}

static trf_tensor *checked_distribution(trf_tensor *labels) {
    static const trf_op op = {.name = "the check that labels sum to 1",
                              .flags = TRF_OWNER_SIDE,
                              .evaluate = distribution_evaluate,
                              .gradient = distribution_gradient};
    return trf_apply(&op, TRF_INPUTS(labels), labels->shape, labels->kind, NULL, 0);
}

/* Indices as one-hot rows along `axis`. */
static trf_tensor *one_hot_along(trf_tensor *indices, trf_shape shape, int axis) {
    int order[TRF_MAX_RANK];
    for (int i = 0; i < shape.rank; i++)
        order[i] = i == axis ? shape.rank - 1 : i - (i > axis);
    return trf_transpose(trf_one_hot(indices, shape.dims[axis]), order);
}

static trf_tensor *cross_entropy(trf_tensor *logits, trf_tensor *labels, entropy *e,
                                 bool check_sums) {
    static const trf_op op = {.name = "softmax_with_cross_entropy", .gradient = entropy_gradient};
    if (!TRF_USABLE(logits, labels) || !trf_find_axis(logits, op.name, &e->axis))
        return NULL;
    if ((unsigned)e->mode > TRF_SOFTMAX_UNSHIFTED)
        return trf_refuse(logits->graph, "%s: %d is not a mode", op.name, (int)e->mode);
    labels = trf_fit_labels(logits, labels, e->axis, op.name);
    if (!labels)
        return NULL;
    e->sums_to_one = labels->owner && (labels->kind == TRF_INTEGER || check_sums);
    if (labels->kind == TRF_INTEGER)
        labels = one_hot_along(labels, logits->shape, e->axis);
    else if (e->sums_to_one)
        labels = checked_distribution(labels);
    trf_tensor *terms = trf_mul(labels, log_probabilities(logits, e));
    return trf_composite(&op, TRF_INPUTS(logits, labels),
                         trf_neg(trf_sum(terms, TRF_AXIS(e->axis), true)), e, sizeof *e);
}

trf_tensor *trf_softmax_with_cross_entropy(trf_tensor *logits, trf_tensor *labels, int axis,
                                           trf_softmax_mode mode, trf_tensor **softmax) {
    entropy e = {.axis = axis, .mode = mode};
    trf_tensor *loss = cross_entropy(logits, labels, &e, false);
    if (softmax)
        *softmax = loss ? probabilities(logits, &e) : NULL;
    return loss;
}

trf_tensor *trf_cross_entropy(trf_tensor *logits, trf_tensor *labels) {
    return trf_mean(cross_entropy(logits, labels, &(entropy){.axis = -1}, true), TRF_ALL_AXES,
                    false);
}

/* ---- Losses of single elements ---- */

static trf_tensor *sigmoid_entropy_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    trf_tensor *logits = node->inputs[0];
    return trf_mul(upstream,
                   input ? trf_neg(logits) : trf_sub(trf_sigmoid(logits), node->inputs[1]));
}

trf_tensor *trf_sigmoid_cross_entropy(trf_tensor *logits, trf_tensor *labels) {
    static const trf_op op = {.name = "sigmoid_cross_entropy",
                              .gradient = sigmoid_entropy_gradient};
    if (!TRF_USABLE(logits, labels) ||
        !trf_check_shape(labels, logits->shape, op.name, "the labels"))
        return NULL;
    return trf_composite(&op, TRF_INPUTS(logits, labels),
                         trf_sub(trf_softplus(logits), trf_mul(labels, logits)), NULL, 0);
}

static trf_tensor *squared_error_gradient(trf_tensor *node, trf_tensor *upstream, int input) {
    return trf_mul(trf_scale(upstream, 2), trf_sub(node->inputs[input], node->inputs[!input]));
}

trf_tensor *trf_squared_error(trf_tensor *predictions, trf_tensor *targets) {
    static const trf_op op = {.name = "squared_error", .gradient = squared_error_gradient};
    if (!TRF_USABLE(predictions, targets) ||
        !trf_check_shape(targets, predictions->shape, op.name, "the targets"))
        return NULL;
    trf_tensor *error = trf_sub(predictions, targets);
    return trf_composite(&op, TRF_INPUTS(predictions, targets), trf_mul(error, error), NULL, 0);
}
