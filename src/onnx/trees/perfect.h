/* Perfect trees of one depth, as training on shares makes them, as a TreeEnsembleRegressor. */
#ifndef TRF_ONNX_TREES_PERFECT_H
#define TRF_ONNX_TREES_PERFECT_H

#include "onnx/model.h"

enum { TRF_PERFECT_MAX_DEPTH = 10 };

/* A tree has L = 2^depth leaves, from left to right, and S = L - 1 splits, of which split i leads
 * left to 2i + 1 and right to 2i + 2. A row goes right if its feature is at least the threshold.
 * The result is the sum over the trees.
 *
 * The arrays are the model's weights OUTPUT.features and so on, where OUTPUT is the node's. */
typedef struct trf_perfect_trees {
    int64_t trees;
    int depth;
    const double *features;      /* [trees, S] integers */
    const double *keys;          /* [2, trees, S] integers: trf_float_rank is 65536 a + b */
    const double *missing_right; /* [trees, S] integers: 1 if a gap goes right, else 0 */
    const double *leaves;        /* [trees, L] reals */
} trf_perfect_trees;

/* Sets a node's type, domain and attributes, from the arena, which also gets the error. It is an
 * ordinary node of ai.onnx.ml 1 or, if the arrays are NULL, a stripped one. */
trf_status trf_perfect_trees_node(const trf_perfect_trees *trees, Trf__Pb__Node *node,
                                  trf_arena *arena);

/* TRF_TREES_CUTS from their keys, which may be shared. */
trf_tensor *trf_perfect_cuts(trf_tensor *keys);

#endif
