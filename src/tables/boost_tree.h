/* The graph that grows one boosted tree. docs/boosting.md has the method. */
#ifndef TRF_TABLES_BOOST_TREE_H
#define TRF_TABLES_BOOST_TREE_H

#include "tables/boost_splits.h"
#include "trefoil/ops.h"

/* The training rows come first. The others only get predictions. */
typedef struct trf_growing {
    const trf_tree_splits *splits;
    int depth;
    bool logistic;
    double learning_rate;
    trf_tensor *lambda, *min_child_weight; /* scalars */
    trf_tensor *bins;                      /* [columns, rows], fed once */
    trf_tensor *thresholds;                /* a vector, as boost_splits.h orders them */
    trf_tensor *target, *weights;          /* [training rows]; the weights may be NULL */
    trf_tensor *margins;                   /* [rows]: the sum of the trees so far */
} trf_growing;

/* A perfect tree, with its splits in heap order. A node that is not split sends all rows left, at
 * an infinite threshold of feature 0, and a leaf that no row can reach is 0. */
typedef struct trf_grown {
    trf_tensor *features, *thresholds, *gaps_right; /* [2^depth - 1] */
    trf_tensor *leaves;                             /* [2^depth] */
    trf_tensor *margins;                            /* with this tree */
} trf_grown;

trf_grown trf_grow_tree(const trf_growing *in);

#endif
