/* A fit of boosted trees, as its parts share it. */
#ifndef TRF_TABLES_BOOST_H
#define TRF_TABLES_BOOST_H

#include "onnx/trees/perfect.h"
#include "tables/boost_splits.h"
#include "tables/fit.h"

typedef struct trf_booster {
    trf_binned_column *columns; /* by feature */
    trf_tree_splits splits;
    trf_stash base;                                     /* [1]: the score before the first tree */
    trf_stash features, thresholds, gaps_right, leaves; /* each tree's trf_grown is a row */
    trf_perfect_trees revealed;                         /* at a recipient of the model */
} trf_booster;

/* ---- boost_model.c: what becomes of the trees ---- */

/* Together: reveals them to the model's recipients, and lists them for any sharing. */
trf_status trf_boost_deliver(trf_job *job);

/* As in a trf_learner. */
const char *trf_boost_sketch(trf_job *job, trf_sketch *sketch, const char *const *values,
                             bool with_weights);
trf_status trf_boost_summarize(trf_job *job, json_t *summary);

#endif
