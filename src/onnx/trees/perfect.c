#include "onnx/trees/perfect.h"

#include <math.h>

#include "base/error.h"
#include "base/float_order.h"
#include "mpc_ops/rules.h"
#include "onnx/attributes.h"
#include "onnx/trees/blocks.h"
#include "trefoil/ops.h"

static void write_stripped(const trf_perfect_trees *t, const trf_attribute_writer *w) {
    const int64_t leaves = (int64_t)1 << t->depth;
    const trf_shape splits = TRF_SHAPE(t->trees, leaves - 1);
    trf_attribute_word(w, TRF_TREES_LAYOUT, TRF_TREES_PERFECT);
    trf_attribute_tensor(w, "features", TRF_ONNX_INT32, splits, true);
    trf_attribute_tensor(w, "keys", TRF_ONNX_INT32,
                         TRF_SHAPE(TRF_TREES_KEY_DIGITS, t->trees, leaves - 1), true);
    trf_attribute_tensor(w, "missing_right", TRF_ONNX_INT32, splits, true);
    trf_attribute_tensor(w, "leaves", TRF_ONNX_FLOAT, TRF_SHAPE(t->trees, leaves), true);
}

/* A key past that of an infinity would be a NaN's. */
static float threshold_of(const trf_perfect_trees *t, size_t split, size_t splits) {
    const double most = (double)trf_float_rank(INFINITY);
    const double key = ldexp(t->keys[split], TRF_DIGIT_BITS) + t->keys[splits + split];
    return trf_float_of_rank((int64_t)fmax(-most, fmin(key, most)));
}

/* The leaves are numbered on from the splits, as the next level would be. */
static void write_nodes(const trf_perfect_trees *t, const trf_attribute_writer *w) {
    const size_t splits = ((size_t)1 << t->depth) - 1, each = 2 * splits + 1;
    const size_t count = (size_t)t->trees * each;
    int64_t *trees = trf_attribute_ints(w, "nodes_treeids", count);
    int64_t *nodes = trf_attribute_ints(w, "nodes_nodeids", count);
    ProtobufCBinaryData *modes = trf_attribute_words(w, "nodes_modes", count);
    int64_t *features = trf_attribute_ints(w, "nodes_featureids", count);
    float *thresholds = trf_attribute_floats(w, "nodes_values", count);
    int64_t *lefts = trf_attribute_ints(w, "nodes_truenodeids", count);
    int64_t *rights = trf_attribute_ints(w, "nodes_falsenodeids", count);
    int64_t *missing_left = trf_attribute_ints(w, "nodes_missing_value_tracks_true", count);
    for (size_t i = 0; !w->arena->error->status && i < count; i++) {
        const size_t node = i % each, split = i / each * splits + node;
        trees[i] = (int64_t)(i / each);
        nodes[i] = (int64_t)node;
        modes[i] = trf_wire_bytes(node < splits ? "BRANCH_LT" : "LEAF");
        if (node >= splits)
            continue;
        features[i] = (int64_t)t->features[split];
        thresholds[i] = threshold_of(t, split, (size_t)t->trees * splits);
        lefts[i] = 2 * nodes[i] + 1;
        rights[i] = 2 * nodes[i] + 2;
        missing_left[i] = t->missing_right[split] == 0;
    }
}

static void write_leaves(const trf_perfect_trees *t, const trf_attribute_writer *w) {
    const size_t each = (size_t)1 << t->depth, count = (size_t)t->trees * each;
    int64_t *trees = trf_attribute_ints(w, "target_treeids", count);
    int64_t *nodes = trf_attribute_ints(w, "target_nodeids", count);
    (void)trf_attribute_ints(w, "target_ids", count);
    float *weights = trf_attribute_floats(w, "target_weights", count);
    for (size_t i = 0; !w->arena->error->status && i < count; i++) {
        trees[i] = (int64_t)(i / each);
        nodes[i] = (int64_t)(each - 1 + i % each);
        weights[i] = (float)t->leaves[i];
    }
}

trf_status trf_perfect_trees_node(const trf_perfect_trees *trees, Trf__Pb__Node *node,
                                  trf_arena *arena) {
    if (trees->trees < 1 || trees->depth < 1 || trees->depth > TRF_PERFECT_MAX_DEPTH)
        return trf_fail(arena->error, TRF_ERROR_INPUT,
                        "there must be at least one tree, of a depth from 1 to %d",
                        TRF_PERFECT_MAX_DEPTH);
    const trf_attribute_writer w = {node, arena};
    node->op_type = "TreeEnsembleRegressor";
    node->domain = "ai.onnx.ml";
    node->n_attribute = 0;
    trf_attribute_int(&w, "n_targets", 1);
    if (trees->leaves) {
        write_nodes(trees, &w);
        write_leaves(trees, &w);
    } else {
        write_stripped(trees, &w);
    }
    return arena->error->status;
}

/* ---- Thresholds as fixed-point numbers ---- */

/* A float's key has this many bits below its exponent, which has this bias. */
enum { MANTISSA_BITS = 23, BIAS = 127 };

/* The size of a float from that of its key, which grows by 2^key_bits from one power of two to the
 * next. In between, the float grows evenly. Only the stretch in which the key ends is rounded. */
static trf_tensor *size_of(trf_tensor *key, int key_bits) {
    const int least = -TRF_TREES_CUT_BITS, most = TRF_TREES_CUT_RANGE - 1;
    trf_tensor *size = trf_number(trf_tensor_graph(key), 0), *past_last = NULL;
    for (int p = least - 1; p <= most; p++) {
        trf_tensor *past = trf_relu(trf_offset(key, -ldexp(BIAS + p, key_bits)));
        if (past_last)
            size = trf_add(size, trf_scale(trf_sub(past_last, past),
                                           ldexp(1, (p == least ? p : p - 1) - key_bits)));
        past_last = past;
    }
    return size;
}

/* A threshold is taken one float32 and one step lower, so that a feature that equals it passes
 * however the two were rounded. */
trf_tensor *trf_perfect_cuts(trf_tensor *keys) {
    enum { DROPPED = 11 }; /* of the key's bits, so that it is in range as a real */
    trf_tensor *high = trf_scale(trf_slice(keys, 0, 0, 1, 1), 1 << (TRF_DIGIT_BITS - DROPPED));
    trf_tensor *low = trf_scale(trf_offset(trf_slice(keys, 0, 1, 2, 1), -1), ldexp(1, -DROPPED));
    trf_tensor *key = trf_add(high, low), *size = size_of(trf_abs(key), MANTISSA_BITS - DROPPED);
    trf_tensor *negative = trf_less(key, trf_number(trf_tensor_graph(keys), 0));
    trf_tensor *rest = trf_where(negative, trf_neg(size), size), *digits[TRF_TREES_CUT_DIGITS];
    for (int place = 0; place < TRF_TREES_CUT_DIGITS; place++) {
        const int bits = (TRF_TREES_CUT_DIGITS - 1 - place) * TRF_DIGIT_BITS - TRF_TREES_CUT_BITS;
        digits[place] = trf_floor(trf_scale(rest, ldexp(1, -bits)));
        rest = trf_sub(rest, trf_scale(digits[place], ldexp(1, bits)));
    }
    trf_tensor **last = &digits[TRF_TREES_CUT_DIGITS - 1];
    *last = trf_sub(*last, trf_integer(trf_tensor_graph(keys), 1));
    return trf_concat(digits, TRF_TREES_CUT_DIGITS, 0);
}
