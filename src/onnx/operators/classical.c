/* What scikit-learn's linear models and perceptrons need from the ai.onnx.ml domain. */
#include "onnx/cells.h"

#define TRANSFORMS "NONE SOFTMAX LOGISTIC"
#define NORMS "MAX L1 L2"

/* One row of scores for each row of features. */
static trf_tensor *linear(trf_call *call, int64_t outputs) {
    trf_shape shape = call->shape[0];
    if (!trf_call_rank(call, 1, 2) || !call->in[1])
        return trf_call_fail(call, "it has no coefficients");
    int64_t features = shape.dims[shape.rank - 1];
    trf_tensor *weights =
        trf_transpose(trf_reshape(call->in[1], TRF_SHAPE(outputs, features)), NULL);
    return trf_onnx_plus(trf_matmul(trf_reshape(call->in[0], TRF_SHAPE(-1, features)), weights),
                         call->in[2]);
}

static int64_t class_count(const trf_onnx_node *node) {
    const Trf__Pb__Attribute *ints = trf_onnx_attribute(node, "classlabels_ints");
    const Trf__Pb__Attribute *names = trf_onnx_attribute(node, "classlabels_strings");
    return (int64_t)(ints ? ints->n_ints : names ? names->n_strings : 0);
}

static bool refuses_classifier(const trf_onnx_node *node) {
    return trf_onnx_choice(node, "post_transform", TRANSFORMS) < 0 ||
           !trf_onnx_has_input(node, 2) ||
           (int64_t)node->inputs[2]->stored->count != class_count(node);
}

/* The labels at secret positions. Where they are 0, 1, 2 and so on, nothing is looked up. */
static trf_tensor *labels_at(trf_tensor *labels, trf_tensor *positions) {
    const double *values = trf_tensor_constant(labels);
    bool counting = values && trf_tensor_kind(labels) == TRF_INTEGER;
    for (int64_t i = trf_shape_count(trf_tensor_shape(labels)); counting && i-- > 0;)
        counting = values[i] == (double)i;
    return counting ? positions : trf_gather(labels, positions, 0);
}

trf_tensor *trf_call_labels(const trf_call *call, const char *attribute, trf_tensor *positions) {
    trf_ints labels = trf_call_ints(call, TRF_NO_INPUT, attribute);
    if (!labels.count)
        return positions;
    return labels_at(trf_constant(call->graph, TRF_SHAPE(labels.count), TRF_I64, labels.items),
                     positions);
}

static trf_tensor *build_classifier(trf_call *call) {
    trf_tensor *scores = linear(call, class_count(call->node));
    int transform = trf_onnx_choice(call->node, "post_transform", TRANSFORMS);
    trf_call_yield(call, 1,
                   !transform       ? scores
                   : transform == 1 ? trf_softmax(scores, 1)
                                    : trf_sigmoid(scores));
    return trf_call_labels(call, "classlabels_ints", trf_argmax(scores, 1, false));
}

static bool refuses_regressor(const trf_onnx_node *node) {
    return trf_onnx_choice(node, "post_transform", "NONE") < 0;
}

static trf_tensor *build_regressor(trf_call *call) {
    return linear(call, trf_call_int(call, "targets", 1));
}

static trf_tensor *scaled(const trf_call *call, trf_tensor *x) {
    x = trf_cast(x, TRF_REAL);
    return trf_onnx_times(call->in[1] ? trf_sub(x, call->in[1]) : x, call->in[2]);
}

/* Cells that are scaled before they are filled may be far beyond the range, and their results not.
 */
static trf_tensor *scaled_in_parts(const trf_call *call, trf_tensor *x) {
    trf_tensor *high = call->in[2] ? trf_high_part(x) : NULL;
    if (!high)
        return scaled(call, x);
    trf_tensor *of_high = trf_scale(trf_mul(trf_cast(high, TRF_REAL), call->in[2]), TRF_HIGH_UNIT);
    return trf_add(scaled(call, trf_low_part(x)), of_high);
}

static trf_tensor *build_scaler(trf_call *call) {
    trf_tensor *x = call->in[0], *y = scaled(call, x);
    trf_tensor *present = trf_cells_wanted(call) ? trf_cells_present(call, 0) : x;
    return present == x ? y : trf_with_gaps_of(x, y, scaled_in_parts(call, present));
}

static bool refuses_normalizer(const trf_onnx_node *node) {
    return trf_onnx_choice(node, "norm", NORMS) < 0;
}

static trf_tensor *build_normalizer(trf_call *call) {
    return trf_onnx_unit_rows(call->in[0], -1,
                              (trf_norm)trf_onnx_choice(call->node, "norm", NORMS));
}

static trf_tensor *build_binarizer(trf_call *call) {
    trf_tensor *threshold = trf_number(call->graph, trf_onnx_float(call->node, "threshold", 0));
    return trf_cast(trf_greater(call->in[0], threshold), trf_tensor_kind(call->in[0]));
}

static trf_tensor *build_extractor(trf_call *call) {
    trf_tensor *positions = trf_reshape(call->in[1], TRF_SHAPE(-1));
    if (call->shape[0].rank == 1)
        return trf_reshape(labels_at(call->in[0], positions), TRF_SHAPE(1, -1));
    return trf_gather(call->in[0], positions, -1);
}

static trf_tensor *unchanged(trf_tensor *x) {
    return x;
}

const trf_onnx_operator trf_onnx_classical[] = {
    {"ArrayFeatureExtractor", build_extractor, .ml = true, .inputs = 2,
     .position_inputs = TRF_IN(1)},
    {"Binarizer", build_binarizer, .ml = true, .inputs = 1, .attributes = "threshold"},
    {"LinearClassifier", build_classifier, .ml = true, .inputs = 1,
     .attributes = "classlabels_ints classlabels_strings coefficients intercepts multi_class "
                   "post_transform",
     .tensors = "coefficients intercepts", .refuses = refuses_classifier,
     .refusal = "a class lacks an intercept, or `post_transform` is not NONE, SOFTMAX or LOGISTIC"},
    {"LinearRegressor", build_regressor, .ml = true, .inputs = 1,
     .attributes = "coefficients intercepts post_transform targets",
     .tensors = "coefficients intercepts", .refuses = refuses_regressor,
     .refusal = "it has a `post_transform`"},
    {"Normalizer", build_normalizer, .ml = true, .inputs = 1, .attributes = "norm",
     .refuses = refuses_normalizer, .refusal = "`norm` is not MAX, L1 or L2"},
    {"Scaler", build_scaler, .ml = true, .inputs = 1, .attributes = "offset scale",
     .tensors = "offset scale"},
    {"ZipMap", .unary = unchanged, .ml = true, .inputs = 1,
     .attributes = "classlabels_int64s classlabels_strings"},
    {0}};
