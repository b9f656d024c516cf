/* From the shares of grown trees to the model's node, and to the summary. */
#include <math.h>

#include "mpc_ops/ops.h"
#include "tables/boost.h"
#include "tables/edges.h"

#define TREES "#trees"

/* Reveals one of the node's weights to the model's recipients, and keeps it for any sharing. */
static const double *hand_over(trf_job *job, trf_table_stage *stage, trf_tensor *x,
                               trf_stash *shares) {
    const trf_fit *fit = trf_fit_of(job);
    if (fit->sharing)
        trf_stage_keep(stage, x, shares);
    return trf_stage_reveal(stage, x, fit->model_recipients);
}

/* [2, trees, splits]: the high and the low digit of each threshold's key. */
static trf_tensor *digits_of(trf_tensor *keys) {
    keys = trf_reshape(keys, TRF_SHAPE(1, trf_tensor_shape(keys).dims[0], -1));
    trf_tensor *high = trf_floor(keys);
    trf_tensor *low = trf_floor(trf_scale(trf_sub(keys, high), 1 << TRF_KEY_SHIFT));
    return trf_concat(TRF_INPUTS(high, low), 0);
}

trf_status trf_boost_deliver(trf_job *job) {
    static const char *const names[] = {TREES ".features", TREES ".keys", TREES ".missing_right",
                                        TREES ".leaves"};
    enum { FEATURES, KEYS, MISSING_RIGHT, LEAVES, WEIGHTS };
    const trf_fit *fit = trf_fit_of(job);
    trf_booster *b = fit->state;
    const int64_t trees = fit->options.trees;
    trf_stash shares[WEIGHTS] = {0};

    trf_table_stage *stage = trf_stage_new(job, "--save");
    trf_tensor *base = trf_reshape(trf_stage_take(stage, &b->base), TRF_SHAPE(1, 1));
    trf_tensor *in_first_tree = trf_pad(base, (int64_t[]){0, 0}, (int64_t[]){trees - 1, 0});
    trf_tensor *leaves = trf_add(trf_stage_take(stage, &b->leaves), in_first_tree);
    trf_perfect_trees *to = &b->revealed;
    *to = (trf_perfect_trees){.trees = trees, .depth = (int)fit->options.depth};
    to->features = hand_over(job, stage, trf_stage_take(stage, &b->features), &shares[FEATURES]);
    to->keys =
        hand_over(job, stage, digits_of(trf_stage_take(stage, &b->thresholds)), &shares[KEYS]);
    to->missing_right =
        hand_over(job, stage, trf_stage_take(stage, &b->gaps_right), &shares[MISSING_RIGHT]);
    to->leaves = hand_over(job, stage, leaves, &shares[LEAVES]);
    TRF_TRY(trf_stage_finish(stage));
    for (int i = 0; i < WEIGHTS; i++)
        TRF_TRY(trf_fit_share(job, names[i], &shares[i], i == LEAVES ? TRF_DEFAULT_PRECISION : 0));
    return TRF_OK;
}

const char *trf_boost_sketch(trf_job *job, trf_sketch *sketch, const char *const *values,
                             bool with_weights) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_perfect_trees *trees = &((const trf_booster *)fit->state)->revealed;
    const trf_perfect_trees stripped = {.trees = fit->options.trees,
                                        .depth = (int)fit->options.depth};
    const char *x = trf_sketch_node(sketch, "Concat", "#features", values, fit->feature_count);
    trf_sketch_set_int(sketch, "axis", 1);
    x = trf_sketch_node(sketch, "ai.onnx.ml.TreeEnsembleRegressor", TREES, TRF_NAMES(x));
    (void)trf_perfect_trees_node(with_weights ? trees : &stripped, trf_sketch_latest(sketch),
                                 &job->arena);
    return x;
}

/* How many nodes split each feature. A node that is not split has an infinite threshold, and sends
 * gaps left. */
static json_t *count_splits(const trf_fit *fit) {
    const trf_booster *b = fit->state;
    const trf_perfect_trees *trees = &b->revealed;
    const int64_t nodes = trees->trees * (((int64_t)1 << trees->depth) - 1);
    json_t *counts = json_object();
    for (size_t i = 0; i < fit->feature_count; i++) {
        const trf_binned_column *column = &b->columns[i];
        const int64_t width = column->is_category ? column->bins : 1;
        json_int_t count = 0;
        for (int64_t node = 0; node < nodes; node++) {
            const int64_t within = (int64_t)trees->features[node] - column->feature;
            bool is_split =
                trees->keys[node] < trf_bin_key(INFINITY) || trees->missing_right[node] > 0;
            count += is_split && within >= 0 && within < width;
        }
        json_object_set_new(counts, fit->base.table.columns[fit->features[i]].name,
                            json_integer(count));
    }
    return counts;
}

trf_status trf_boost_summarize(trf_job *job, json_t *summary) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_fit_options *o = &fit->options;
    json_t *findings =
        json_pack("{s:I, s:I, s:I, s:f, s:f, s:f}", "trees", (json_int_t)o->trees, "depth",
                  (json_int_t)o->depth, "bins", (json_int_t)o->bins, "learning_rate",
                  o->learning_rate, "lambda", o->lambda, "min_child_weight", o->min_child_weight);
    if (((const trf_booster *)fit->state)->revealed.features)
        json_object_set_new(findings, "splits", count_splits(fit));
    return json_object_update_new(summary, findings) ? trf_fail_memory(&job->error) : TRF_OK;
}
