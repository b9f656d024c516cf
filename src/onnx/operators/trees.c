/* Tree ensembles, from the tensors into which loading has packed them. See docs/trees.md. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/ops.h"
#include "mpc_ops/rules.h"
#include "onnx/attributes.h"
#include "onnx/cells.h"
#include "onnx/trees/packing.h"
#include "onnx/trees/perfect.h"
#include "onnx/trees/scalers.h"

/* As TreeEnsemble numbers them. */
#define TRANSFORMS "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO"
enum transform { NONE, SOFTMAX, LOGISTIC, SOFTMAX_ZERO };

enum {
    KEY_BITS = 12, /* the fraction bits of a key, of which the last is for doubles */
    KEY_RANGE = 20,
    MOST_SELECTING = 1 << 28
};

static trf_tensor *stored(const trf_call *call, enum trf_tree_tensor tensor) {
    return call->in[1 + tensor];
}

static int transform_of(const trf_onnx_node *node) {
    if (!trf_onnx_is(node, "TreeEnsemble"))
        return trf_onnx_choice(node, "post_transform", TRANSFORMS);
    int64_t number = trf_onnx_int(node, "post_transform", NONE);
    return number >= NONE && number <= SOFTMAX_ZERO ? (int)number : -1;
}

static bool can_score(const trf_call *call) {
    if (call->options->training || call->options->trainable)
        trf_call_fail(call, "trees have no gradients, so a model with them cannot be trained. "
                            "`trefoil fit` grows new ones");
    return !trf_call_failed(call) && trf_call_rank(call, 1, 2);
}

/* ---- Tests ---- */

/* How features and thresholds are compared: as integers that count steps of 2^-bits. */
typedef struct scale {
    trf_tensor *features, *missing, *thresholds;
    int bits, range;
    int64_t most; /* it is beyond all thresholds, and no feature is beyond it */
} scale;

static scale of_keys(trf_tensor *features, trf_tensor *missing, trf_tensor *thresholds) {
    const int64_t most = ((int64_t)1 << (KEY_BITS + KEY_RANGE)) - 1;
    return (scale){features, missing, thresholds, KEY_BITS, KEY_RANGE, most};
}

/* Keys compare exactly. Features that have none, since no party knows them, compare as they are. */
static scale scale_of(const trf_call *call) {
    const bool perfect = trf_trees_are_perfect(call->node);
    trf_tensor *x = trf_cells_key(call, 0), *keys = stored(call, TRF_TREES_KEYS);
    if (x)
        return of_keys(x, trf_cells_missing(call, 0), perfect ? trf_add(keys, keys) : keys);
    const trf_unscaled unscaled = perfect ? (trf_unscaled){0} : trf_undo_scalers(call);
    x = unscaled.keys ? trf_rounded_float_key(unscaled.features) : NULL;
    if (x)
        return of_keys(x, trf_missing(unscaled.features), unscaled.keys);
    const int64_t most = ((int64_t)2 << (TRF_TREES_CUT_BITS + TRF_TREES_CUT_RANGE)) - 1;
    return (scale){trf_cells_present(call, 0),
                   trf_cells_missing(call, 0),
                   perfect ? trf_perfect_cuts(keys) : stored(call, TRF_TREES_CUTS),
                   TRF_TREES_CUT_BITS,
                   TRF_TREES_CUT_RANGE - 1,
                   most};
}

/* x as rows in which each column comes so many times. */
static trf_tensor *repeated(const trf_call *call, trf_tensor *x, int64_t times) {
    const int64_t columns = call->shape[0].dims[call->shape[0].rank - 1];
    const int64_t count = trf_shape_count(call->shape[0]);
    x = trf_broadcast_to(trf_reshape(x, TRF_SHAPE(count, 1)), TRF_SHAPE(count, times));
    return trf_reshape(x, TRF_SHAPE(count / columns, columns * times));
}

/* The bits [rows, tests]. Each test takes its feature by a product with a one-hot row. Where there
 * may be gaps, each feature comes twice: with its gaps below all thresholds, and above them. */
static trf_tensor *run_tests(const trf_call *call) {
    const scale s = scale_of(call);
    trf_tensor *chosen = stored(call, TRF_TREES_FEATURES);
    trf_tensor *x = trf_to_steps(repeated(call, s.features, s.missing ? 2 : 1), s.bits, s.range);
    const int64_t columns = trf_tensor_shape(x).dims[1];
    if (columns > MOST_SELECTING / trf_shape_count(trf_tensor_shape(chosen)))
        return trf_call_fail(call, TRF_TREES_TOO_LARGE "their tests times the features pass 2^28");
    if (s.missing) {
        int32_t *signs = trf_call_scratch(call, columns, sizeof *signs);
        for (int64_t i = 0; signs && i < columns; i++)
            signs[i] = i % 2 ? 1 : -1;
        trf_tensor *sides = trf_constant(call->graph, TRF_SHAPE(columns), TRF_I32, signs);
        x = trf_fill_steps(x, repeated(call, s.missing, 2), sides, s.most);
        chosen = trf_add(trf_add(chosen, chosen), stored(call, TRF_TREES_MISSING_RIGHT));
    }
    trf_tensor *one_hot = trf_one_hot_weight(trf_reshape(chosen, TRF_SHAPE(1, -1)), columns);
    return trf_sums_reach(x, one_hot, s.thresholds, trf_ceil_log2(s.most) + 1);
}

/* ---- Scores ---- */

/* The paths of a perfect tree are public. */
static trf_tensor *perfect_sums(const trf_call *call, trf_tensor *tests) {
    const trf_shape shape = call->shape[1 + TRF_TREES_LEAVES];
    const int64_t leaves = shape.dims[1], splits = leaves - 1;
    int32_t *paths = trf_call_scratch(call, leaves * splits, sizeof *paths);
    int32_t *needs = trf_call_scratch(call, leaves, sizeof *needs);
    if (!paths || !needs)
        return NULL;
    for (int64_t leaf = 0; leaf < leaves; leaf++)
        for (int64_t node = splits + leaf; node; node = (node - 1) / 2) {
            const bool right = node % 2 == 0;
            paths[leaf * splits + (node - 1) / 2] = right ? 1 : -1;
            needs[leaf] += right;
        }
    trf_tensor *weights = trf_constant(call->graph, TRF_SHAPE(1, leaves, splits), TRF_I32, paths);
    trf_tensor *bounds =
        trf_broadcast_to(trf_constant(call->graph, TRF_SHAPE(leaves), TRF_I32, needs),
                         TRF_SHAPE(1, shape.dims[0], leaves));
    trf_tensor *reached =
        trf_sums_reach(tests, weights, bounds, trf_ceil_log2(TRF_PERFECT_MAX_DEPTH + 1));
    trf_tensor *values = trf_reshape(stored(call, TRF_TREES_LEAVES), TRF_SHAPE(-1));
    return trf_sum(trf_where(reached, values, trf_number(call->graph, 0)), TRF_AXIS(1), true);
}

/* The bits [rows, rules]. A path has fewer conditions than its block has tests. */
static trf_tensor *run_rules(const trf_call *call, trf_tensor *tests) {
    return trf_sums_reach(tests, stored(call, TRF_TREES_PATHS), stored(call, TRF_TREES_NEEDS),
                          trf_ceil_log2(call->shape[1 + TRF_TREES_PATHS].dims[1]));
}

static int64_t output_count(const trf_call *call) {
    return call->shape[1 + TRF_TREES_LEAVES].dims[3];
}

/* The sums of the leaves that each row reaches, as exact integers. */
static trf_tensor *sum_leaves(const trf_call *call, trf_tensor *reached, bool classifies) {
    return trf_sum_chosen(reached, stored(call, TRF_TREES_LEAVES),
                          TRF_TREES_LEAF_BITS + trf_trees_sum_range(classifies));
}

/* `sign` times the largest of `sign` times those leaves. */
static trf_tensor *extreme_leaves(const trf_call *call, trf_tensor *reached, double sign) {
    trf_tensor *leaves = NULL;
    for (int place = 0; place < TRF_TREES_LEAF_DIGITS; place++) {
        const int bits = (TRF_TREES_LEAF_DIGITS - 1 - place) * TRF_DIGIT_BITS - TRF_TREES_LEAF_BITS;
        trf_tensor *digit = trf_slice(stored(call, TRF_TREES_LEAVES), 0, place, place + 1, 1);
        leaves = trf_onnx_plus(trf_scale(digit, ldexp(sign, bits)), leaves);
    }
    const trf_shape shape = trf_onnx_with_axis(trf_tensor_shape(reached), 2, 1);
    leaves = trf_mask_low(trf_reshape(leaves, TRF_SHAPE(-1, output_count(call))),
                          trf_reshape(reached, shape));
    return trf_scale(trf_max(leaves, TRF_AXIS(1), false), sign);
}

static trf_tensor *transformed(const trf_call *call, trf_tensor *scores) {
    switch (transform_of(call->node)) {
    case SOFTMAX: return trf_softmax(scores, 1);
    case LOGISTIC: return trf_sigmoid(scores);
    case SOFTMAX_ZERO: return trf_masked_softmax(scores, scores, 1);
    default: return scores;
    }
}

/* onnxruntime does not transform a single target. */
static trf_tensor *build_regressor(trf_call *call) {
    if (!can_score(call))
        return NULL;
    trf_tensor *tests = run_tests(call);
    if (trf_trees_are_perfect(call->node))
        return perfect_sums(call, tests);
    trf_tensor *reached = run_rules(call, tests), *scores;
    const int aggregate = trf_tree_aggregate(call->node);
    if (aggregate == TRF_AGGREGATE_MIN || aggregate == TRF_AGGREGATE_MAX)
        scores = extreme_leaves(call, reached, aggregate == TRF_AGGREGATE_MAX ? 1 : -1);
    else
        scores = trf_from_steps(sum_leaves(call, reached, false), TRF_TREES_LEAF_BITS);
    return output_count(call) > 1 ? transformed(call, scores) : scores;
}

/* A single score s becomes 1 - s and s if it is a probability, and else -s and s. Of the
 * transforms, onnxruntime then applies only LOGISTIC, and to -s and s in either case. */
static trf_tensor *two_class_scores(const trf_call *call, trf_tensor *sums) {
    trf_tensor *halved = stored(call, TRF_TREES_HALVED), *both[2];
    trf_tensor *scores = trf_from_steps(sums, TRF_TREES_LEAF_BITS);
    if (output_count(call) == 2) {
        trf_tensor *halves = trf_constant(call->graph, TRF_SHAPE(2), TRF_F64, (double[]){0, 0.5});
        return transformed(call, trf_add(scores, trf_mul(halved, halves)));
    }
    const bool logistic = transform_of(call->node) == LOGISTIC;
    scores = trf_add(scores, trf_scale(halved, 0.5));
    both[1] = logistic ? trf_sigmoid(scores) : scores;
    both[0] = trf_sub(logistic ? trf_number(call->graph, 1) : halved, both[1]);
    return trf_concat(both, 2, 1);
}

/* Labels follow from the exact sums, so that no rounding breaks a tie. */
static trf_tensor *build_classifier(trf_call *call) {
    if (!can_score(call))
        return NULL;
    trf_tensor *sums = sum_leaves(call, run_rules(call, run_tests(call)), true), *best;
    if (output_count(call) > 2) {
        trf_call_yield(call, 1, transformed(call, trf_from_steps(sums, TRF_TREES_LEAF_BITS)));
        best = trf_argmax(sums, 1, false);
    } else {
        trf_call_yield(call, 1, two_class_scores(call, sums));
        trf_tensor *last = trf_reshape(trf_slice(trf_positive(sums), 1, -1, 2, 1), TRF_SHAPE(-1));
        best = trf_cast(last, TRF_INTEGER);
    }
    return trf_call_labels(call, "classlabels_int64s", best);
}

static bool refuses_transform(const trf_onnx_node *node) {
    return transform_of(node) < 0;
}

#define ENSEMBLE(attribute_names)                                                                  \
    .ml = true, .trees = true, .inputs = 1, .cell_inputs = TRF_IN(0), .tensors = TRF_TREE_TENSORS, \
    .attributes = attribute_names " post_transform " TRF_TREES_LAYOUT " " TRF_TREE_TENSORS,        \
    .refuses = refuses_transform,                                                                  \
    .refusal = "the transform is not NONE, SOFTMAX, LOGISTIC or SOFTMAX_ZERO"

const trf_onnx_operator trf_onnx_trees[] = {
    {"TreeEnsemble", build_regressor, ENSEMBLE("aggregate_function n_targets")},
    {"TreeEnsembleClassifier", build_classifier,
     ENSEMBLE("classlabels_int64s classlabels_strings")},
    {"TreeEnsembleRegressor", build_regressor, ENSEMBLE("aggregate_function n_targets")},
    {0}};
