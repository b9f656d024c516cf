/* Metrics of classifiers. The counts that they are made of stay shared. */
#include "nn/layer.h"

trf_tensor *trf_accuracy(trf_tensor *scores, trf_tensor *labels) {
    int axis = -1;
    if (!TRF_USABLE(scores, labels) || !trf_find_axis(scores, "accuracy", &axis))
        return NULL;
    labels = trf_fit_labels(scores, labels, axis, "accuracy");
    if (labels && labels->kind != TRF_INTEGER)
        labels = trf_argmax(labels, axis, false);
    trf_tensor *right = trf_equal(trf_argmax(scores, axis, false), labels);
    return trf_mean(trf_cast(right, TRF_REAL), TRF_ALL_AXES, false);
}

static trf_tensor *count_of(trf_tensor *x) {
    return trf_sum(trf_cast(x, TRF_BIT), TRF_ALL_AXES, false);
}

/* The true positives over the mean of the counts of `a` and `b`. */
static trf_tensor *hits_over(const char *op, trf_tensor *predicted, trf_tensor *actual,
                             trf_tensor *a, trf_tensor *b) {
    if (!TRF_USABLE(predicted, actual) ||
        !trf_check_shape(actual, predicted->shape, op, "the true classes"))
        return NULL;
    trf_tensor *hits = count_of(trf_and(predicted, actual));
    trf_tensor *total = a == b ? count_of(a) : trf_add(count_of(a), count_of(b));
    return trf_div(a == b ? hits : trf_add(hits, hits),
                   trf_maximum(total, trf_integer(actual->graph, 1)));
}

trf_tensor *trf_precision(trf_tensor *predicted, trf_tensor *actual) {
    return hits_over("precision", predicted, actual, predicted, predicted);
}

trf_tensor *trf_recall(trf_tensor *predicted, trf_tensor *actual) {
    return hits_over("recall", predicted, actual, actual, actual);
}

trf_tensor *trf_f1_score(trf_tensor *predicted, trf_tensor *actual) {
    return hits_over("f1_score", predicted, actual, predicted, actual);
}
