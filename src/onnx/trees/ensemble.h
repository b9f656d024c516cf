/* A tree ensemble, read from any of ONNX's three operators into one form and checked.
 *
 * No error names a tree, a node or a value, since all of those are secret. */
#ifndef TRF_ONNX_TREES_ENSEMBLE_H
#define TRF_ONNX_TREES_ENSEMBLE_H

#include "onnx/model.h"

/* The attribute that marks a node whose trees are held as tensors, and its values. A layout that
 * changes needs a new number. */
#define TRF_TREES_LAYOUT "trefoil_layout"
#define TRF_TREES_BLOCKS "blocks.1"
#define TRF_TREES_PERFECT "perfect.1"

/* How refusals start. remedy.c knows them by these words. */
#define TRF_TREES_MALFORMED "its trees are malformed: "
#define TRF_TREES_TOO_LARGE "its trees are too large: "

enum { TRF_TREES_MAX_FEATURES = 1 << 20, TRF_TREES_MAX_OUTPUTS = 1 << 10 };

/* As TreeEnsemble numbers them, but for the last. */
typedef enum trf_tree_mode {
    TRF_TREE_LEQ,
    TRF_TREE_LT,
    TRF_TREE_GTE,
    TRF_TREE_GT,
    TRF_TREE_EQ,
    TRF_TREE_NEQ,
    TRF_TREE_MEMBER,
    TRF_TREE_LEAF
} trf_tree_mode;

typedef enum trf_aggregate {
    TRF_AGGREGATE_AVERAGE,
    TRF_AGGREGATE_SUM,
    TRF_AGGREGATE_MIN,
    TRF_AGGREGATE_MAX
} trf_aggregate;

/* One of a leaf's weights. */
typedef struct trf_tree_weight {
    int64_t output;
    double value;
    const struct trf_tree_weight *next;
} trf_tree_weight;

typedef struct trf_tree_node {
    trf_tree_mode mode;
    bool missing_true; /* a gap takes the true branch */
    int32_t feature;
    const double *values; /* the threshold, or the members of a set */
    size_t value_count;
    size_t next[2]; /* where false and true lead */
    const trf_tree_weight *weights;
} trf_tree_node;

/* Branches may join, and may still form cycles. */
typedef struct trf_ensemble {
    trf_tree_node *nodes;
    size_t *roots;
    size_t node_count, tree_count;
    trf_aggregate aggregate;
    bool classifies;
    int64_t outputs; /* for a classifier of two classes that scores only the first, 1 */
    double *base;    /* for each output */
    /* Of two classes, the second wins where the last output is above 1/2, and not above 0. */
    bool holds_probabilities;
} trf_ensemble;

/* The node's aggregate_function, or -1 if there is none such. */
int trf_tree_aggregate(const trf_onnx_node *node);

/* The number of a classifier's classes, or of a regressor's targets. */
int64_t trf_tree_outputs(const trf_onnx_node *node);

/* All of it lies in the arena, which also gets the error. */
trf_status trf_ensemble_read(const trf_onnx_node *node, trf_arena *arena, trf_ensemble *ensemble);

#endif
