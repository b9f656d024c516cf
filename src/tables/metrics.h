/* How well predictions meet their targets, with nothing but the metrics revealed. */
#ifndef TRF_TABLES_METRICS_H
#define TRF_TABLES_METRICS_H

#include "tables/stage.h"

#define TRF_CLASS_METRICS (TRF_METRIC_AUC | TRF_METRIC_LOG_LOSS | TRF_METRIC_ACCURACY)

/* What a recipient has been given. Elsewhere, and for a metric that is not wanted, it is NULL. */
typedef struct trf_metric_results {
    int64_t rows;
    const double *auc, *has_both_classes;
    const double *log_loss, *correct_rows, *are_probabilities;
    const double *whole_rmse, *rmse_rest;
} trf_metric_results;

/* Alone, once the table is joined: refuses a target that is too large for the next. */
trf_status trf_targets_check(trf_job *job);

/* Together: makes a stash, which starts as {0}, of the table's target in all rows. */
trf_status trf_targets_share(trf_job *job, trf_stash *targets);

/* Together. `metrics` is a set of trf_metric, which the job's recipients learn. Both stashes have
 * one real for each row, and for TRF_CLASS_METRICS a target is 0 or 1. Predictions tie only if they
 * are equal to the last bit, so those of equal rows must have been rounded exactly. */
trf_status trf_metrics_measure(trf_job *job, unsigned metrics, const trf_stash *predictions,
                               const trf_stash *targets, trf_metric_results *results);

/* Alone, at a recipient's commit: adds "rows" and each metric to `metrics`, which is the summary or
 * an object in it. One that has no value is null, and the summary gets a note that says why. */
void trf_metrics_summarize(trf_job *job, const trf_metric_results *results, json_t *summary,
                           json_t *metrics);

#endif
