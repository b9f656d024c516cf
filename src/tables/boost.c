/* Gradient-boosted trees: the options, and the stages that bin the table and grow the trees. */
#include "tables/boost.h"

#include <inttypes.h>
#include <math.h>

#include "base/system_memory.h"
#include "mpc_ops/ops.h"
#include "tables/bins.h"
#include "tables/boost_tree.h"
#include "tables/edges.h"

enum { DEFAULT_TREES = 100, DEFAULT_DEPTH = 5, DEFAULT_BINS = 32 };
enum { MOST_TREES = 10000, MOST_BINS = 256 };
#define DEFAULT_LEARNING_RATE 0.3

/* Of lambda and of a child's least weight, in the units of the scaled weights too. */
#define MOST_PENALTY 0x1p18

/* What lasts while the trees grow. The stashes of rows have them in the order of the bins. */
typedef struct growth {
    trf_job *job;
    trf_binned_table binned;
    trf_stash target, weights; /* [training rows] */
    trf_stash margins;         /* [rows] */
    trf_stash lambda, min_child_weight;
} growth;

/* ---- Before the job ---- */

static trf_status settle_options(trf_job *job, trf_fit_options *o) {
    o->trees = o->trees ? o->trees : DEFAULT_TREES;
    o->depth = o->depth ? o->depth : DEFAULT_DEPTH;
    o->bins = o->bins ? o->bins : DEFAULT_BINS;
    o->learning_rate = o->learning_rate > 0 ? o->learning_rate : DEFAULT_LEARNING_RATE;
    o->lambda = o->lambda > 0 ? o->lambda : 1;
    o->min_child_weight = o->min_child_weight > 0 ? o->min_child_weight : 1;
    if (o->trees > MOST_TREES)
        return trf_job_refuse(job, "--trees is at most %d", MOST_TREES);
    if (o->depth > TRF_PERFECT_MAX_DEPTH)
        return trf_job_refuse(job, "--depth is at most %d", TRF_PERFECT_MAX_DEPTH);
    if (o->bins < 2 || o->bins > MOST_BINS)
        return trf_job_refuse(job, "--bins is from 2 to %d", MOST_BINS);
    if (o->learning_rate > 1)
        return trf_job_refuse(job, "--learning-rate is at most 1");
    if (fmax(o->lambda, o->min_child_weight) > MOST_PENALTY)
        return trf_job_refuse(job, "--lambda and --min-child-weight are at most %.0f",
                              MOST_PENALTY);
    return TRF_OK;
}

/* A party's peak, in bytes. The factors are fitted to what plans take. */
static double memory_needed(const trf_fit *fit, const trf_tree_splits *s) {
    const trf_joint_table *table = &fit->base.table;
    const double rows = (double)table->rows, leaves = exp2((double)fit->options.depth);
    const double matrix = (rows - (double)table->held_out_count) * (double)s->tail_count;
    const double of_rows = rows * (4 * leaves + 6 * (double)fit->feature_count + 40);
    return 8 * (matrix + of_rows + 20 * leaves * (double)s->split_count);
}

static trf_status check_memory(trf_job *job, const trf_fit *fit, const trf_tree_splits *s) {
    const bool three = job->session->options.one_host && !job->party->plain;
    const double needed = (three ? 3 : 1) * memory_needed(fit, s), there = trf_system_memory();
    if (needed <= there)
        return TRF_OK;
    return trf_fail(&job->error, TRF_ERROR_MEMORY,
                    "these trees need about %.1f GB of memory%s, and this host has %.1f GB. Take "
                    "fewer --bins, columns or rows, or a lower --depth.",
                    needed / 1e9, three ? " for the three parties" : "", there / 1e9);
}

static trf_status prepare_boosting(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    TRF_TRY(settle_options(job, &fit->options));
    trf_booster *b;
    TRF_JOB_ALLOCATE(job, b, 1);
    TRF_JOB_ALLOCATE(job, b->columns, fit->feature_count);
    fit->state = b;
    int64_t width = 0;
    for (size_t i = 0; i < fit->feature_count; i++) {
        const trf_column *column = &fit->base.table.columns[fit->features[i]];
        const int64_t categories = column->category_count + column->has_gaps;
        b->columns[i] = column->categories ? (trf_binned_column){true, categories, false, width}
                                           : (trf_binned_column){false, fit->options.bins,
                                                                 column->has_gaps, width};
        width += column->categories ? categories : 1;
    }
    TRF_TRY(trf_tree_splits_make(&b->splits, b->columns, (int64_t)fit->feature_count, &job->arena));
    return check_memory(job, fit, &b->splits);
}

/* ---- The start ---- */

/* The first `count` places of a stash of the table's rows. */
static trf_status reorder(const growth *g, const trf_stash *from, int64_t count, trf_stash *to) {
    TRF_TRY(trf_stash_new(g->job, TRF_SHAPE(count), TRF_REAL, to));
    for (int64_t row = 0; row < trf_rows(from->shape); row++)
        if (g->binned.places[row] < count)
            trf_stash_copy(to, g->binned.places[row], from, row, 1);
    return TRF_OK;
}

static trf_tensor *total(trf_tensor *x) {
    return trf_sum(x, TRF_ALL_AXES, true);
}

/* The log-odds of the weighted mean of p. They are finite even if there is one class only. */
static trf_tensor *log_odds(trf_tensor *p, trf_tensor *weights) {
    const double least = 0x1p-12;
    trf_tensor *ones = total(trf_mul(p, weights)), *zeros = trf_sub(total(weights), ones);
    trf_tensor *logs = trf_log(trf_offset(trf_relu(trf_concat(TRF_INPUTS(ones, zeros), 0)), least));
    return trf_sub(trf_slice(logs, 0, 0, 1, 1), trf_slice(logs, 0, 1, 2, 1));
}

/* A weight, in the units of the scaled ones. */
static trf_tensor *as_scaled_weight(trf_table_stage *stage, const trf_fit *fit, double weight) {
    double scaled[TRF_EXPONENTS];
    for (int i = 0; i < TRF_EXPONENTS; i++)
        scaled[i] = fmin(ldexp(weight, -(TRF_LEAST_EXPONENT + i)), MOST_PENALTY);
    return trf_matmul(
        trf_stage_take(stage, &fit->weights.exponents),
        trf_constant(trf_stage_graph(stage), TRF_SHAPE(TRF_EXPONENTS), TRF_F64, scaled));
}

/* Finds the base score, and the margins before the first tree. */
static trf_status start(growth *g, const trf_fit *fit, trf_booster *b) {
    const trf_joint_table *table = &fit->base.table;
    const int64_t training_rows = table->rows - table->held_out_count;
    TRF_TRY(reorder(g, &fit->target.values, training_rows, &g->target));
    TRF_TRY(reorder(g, &fit->weights.values, training_rows, &g->weights));
    TRF_TRY(reorder(g, &fit->offsets, table->rows, &g->margins));

    trf_table_stage *stage = trf_stage_new(g->job, "base score");
    trf_tensor *target = trf_stage_take(stage, &g->target);
    trf_tensor *weights = trf_stage_take(stage, &g->weights);
    trf_tensor *offsets = trf_stage_take(stage, &g->margins);
    trf_tensor *base = fit->link == TRF_LINK_LOGIT
                           ? log_odds(target, weights)
                           : trf_div(total(trf_mul(target, weights)), total(weights));
    if (fit->link == TRF_LINK_LOGIT && fit->options.offset)
        base = trf_sub(base,
                       log_odds(trf_sigmoid(trf_slice(offsets, 0, 0, training_rows, 1)), weights));
    trf_stage_keep(stage, base, &b->base);
    trf_stage_keep(stage, trf_add(offsets, base), &g->margins);
    trf_stage_keep(stage, as_scaled_weight(stage, fit, fit->options.lambda), &g->lambda);
    trf_stage_keep(stage, as_scaled_weight(stage, fit, fit->options.min_child_weight),
                   &g->min_child_weight);
    return trf_stage_finish(stage);
}

/* ---- The trees ---- */

static trf_tensor *take_thresholds(trf_table_stage *stage, const trf_stash *edges) {
    const double keys[TRF_THRESHOLD_EDGES] = {
        [TRF_THRESHOLD_INFINITE] = trf_bin_key(INFINITY), [TRF_THRESHOLD_ONE] = trf_bin_key(1)};
    trf_tensor *fixed =
        trf_constant(trf_stage_graph(stage), TRF_SHAPE(TRF_THRESHOLD_EDGES), TRF_F64, keys);
    if (!edges->words[0])
        return fixed;
    trf_tensor *all = trf_reshape(trf_stage_take_once(stage, edges), TRF_SHAPE(-1));
    return trf_concat(TRF_INPUTS(fixed, all), 0);
}

/* Each run's x becomes one row of the stash. */
static trf_status keep_by_tree(trf_job *job, trf_table_stage *stage, trf_tensor *x, trf_stash *to) {
    if (!x)
        return TRF_OK;
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(trf_fit_of(job)->options.trees, x->count), x->kind, to));
    trf_stage_keep_rows(stage, trf_reshape(x, TRF_SHAPE(1, -1)), to);
    return TRF_OK;
}

static trf_status grow_trees(growth *g, const trf_fit *fit, trf_booster *b) {
    trf_job *job = g->job;
    trf_table_stage *stage = trf_stage_new(job, "trees");
    trf_growing in = {.splits = &b->splits,
                      .depth = (int)fit->options.depth,
                      .logistic = fit->link == TRF_LINK_LOGIT,
                      .learning_rate = fit->options.learning_rate};
    in.lambda = trf_stage_take_once(stage, &g->lambda);
    in.min_child_weight = trf_stage_take_once(stage, &g->min_child_weight);
    in.bins = trf_stage_take_once(stage, &g->binned.bins);
    in.thresholds = take_thresholds(stage, &g->binned.edges);
    in.target = trf_stage_take_once(stage, &g->target);
    in.weights = fit->options.sample_weight ? trf_stage_take_once(stage, &g->weights) : NULL;
    in.margins = trf_stage_take(stage, &g->margins);
    TRF_TRY(job->error.status);

    const trf_grown tree = trf_grow_tree(&in);
    trf_stage_keep(stage, tree.margins, &g->margins);
    TRF_TRY(keep_by_tree(job, stage, tree.features, &b->features));
    TRF_TRY(keep_by_tree(job, stage, tree.thresholds, &b->thresholds));
    TRF_TRY(keep_by_tree(job, stage, tree.gaps_right, &b->gaps_right));
    TRF_TRY(keep_by_tree(job, stage, tree.leaves, &b->leaves));
    trf_progress progress = {.size = sizeof progress, .total = fit->options.trees, .loss = NAN};
    for (const double started = trf_now(); progress.done < progress.total;) {
        TRF_TRY(trf_stage_run(stage, progress.done++));
        trf_job_progress(job, progress, 0, started);
    }
    trf_stage_end(stage);
    return TRF_OK;
}

static trf_status learn_trees(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    const int64_t rows = fit->base.table.rows, held_out = fit->base.table.held_out_count;
    growth g = {.job = job};
    TRF_TRY(trf_bin_table(job, fit->features, (int64_t)fit->feature_count, fit->options.bins,
                          &g.binned));
    TRF_TRY(start(&g, fit, fit->state));
    TRF_TRY(grow_trees(&g, fit, fit->state));
    if (held_out) {
        TRF_TRY(trf_stash_new(job, TRF_SHAPE(held_out, 1), TRF_REAL, &fit->held_out_scores));
        trf_stash_copy(&fit->held_out_scores, 0, &g.margins, rows - held_out, held_out);
    }
    return trf_boost_deliver(job);
}

const trf_learner trf_boosting = {
    .prepare = prepare_boosting,
    .learn = learn_trees,
    .sketch = trf_boost_sketch,
    .summarize = trf_boost_summarize,
    .remedy = "Raise --lambda or --min-child-weight, or lower --learning-rate."};
