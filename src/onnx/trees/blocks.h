/* An ensemble as blocks of tests and rules, whose number hides all else about its trees.
 *
 * A test is the bit [feature >= threshold]. A rule stands for a leaf: it holds if a weighted sum of
 * its block's tests reaches a bound. docs/trees.md has the method. */
#ifndef TRF_ONNX_TREES_BLOCKS_H
#define TRF_ONNX_TREES_BLOCKS_H

#include "onnx/trees/ensemble.h"

/* The secret tensors, for M blocks of B tests and B rules, and K outputs. All hold integers, and
 * the large ones are digits as in mpc_ops/rules.h. Perfect trees have only the first four. */
#define TRF_TREE_TENSORS "features keys missing_right leaves cuts paths needs halved source"
enum trf_tree_tensor {
    TRF_TREES_FEATURES,      /* [M, B] */
    TRF_TREES_KEYS,          /* [2, M, B]: the thresholds, as trf_doubled_rank */
    TRF_TREES_MISSING_RIGHT, /* [M, B]: 1 if a gap passes the test */
    TRF_TREES_LEAVES,        /* [4, M, B, K]: what each rule adds, in steps of 2^-LEAF_BITS */
    TRF_TREES_CUTS,          /* [3, M, B]: the thresholds in steps of 2^-CUT_BITS */
    TRF_TREES_PATHS,         /* [M, B, B]: for each rule, the weight of each test */
    TRF_TREES_NEEDS,         /* [1, M, B]: the rules' bounds */
    TRF_TREES_HALVED,        /* [1]: 1 if the last output lacks the 1/2 that decides the label */
    TRF_TREES_SOURCE,        /* the node as its file had it, in pieces of 16 bits */
    TRF_TREE_TENSOR_COUNT
};

enum {
    TRF_TREES_KEY_DIGITS = 2,
    TRF_TREES_CUT_DIGITS = 3,
    TRF_TREES_LEAF_DIGITS = 4,
    TRF_TREES_CUT_BITS = 18,
    TRF_TREES_CUT_RANGE = 25, /* no cut is larger than 2^this */
    TRF_TREES_LEAF_BITS = 28,
    TRF_TREES_LEAST_WIDTH = 128,
    TRF_TREES_MOST_WIDTH = 1024
};

/* No sum of leaves is larger than 2^this. */
static inline int trf_trees_sum_range(bool classifies) {
    return classifies ? 16 : 30;
}

typedef struct trf_tree_blocks {
    int64_t count, width, outputs;
    /* From trf_wire_alloc. The source is bytes, which the caller fills in, and the rest int32_t. */
    void *tensors[TRF_TREE_TENSOR_COUNT];
} trf_tree_blocks;

/* The shape of a tensor, which follows from the three sizes alone. */
trf_shape trf_blocks_shape(const trf_tree_blocks *blocks, enum trf_tree_tensor tensor);

/* Makes enough blocks for the ensemble, and for a source of so many bytes. The caller frees the
 * tensors, also on failure. The arena is for scratch, and gets the error. */
trf_status trf_blocks_make(const trf_ensemble *ensemble, size_t source_bytes, trf_arena *arena,
                           trf_tree_blocks *blocks);

#endif
