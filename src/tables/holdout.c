/* How well a fitted model predicts the rows that were held out. */
#include <math.h>

#include "tables/fit.h"

/* Equal rows have scores that differ in their last bits. On a grid of this step, they tie. */
#define SCORE_STEP 0x1p-10

static trf_status predict(trf_job *job, trf_stash *predictions) {
    const trf_fit *fit = trf_fit_of(job);
    trf_table_stage *stage = trf_stage_new(job, "--holdout");
    trf_tensor *x = trf_stage_take(stage, &fit->held_out_scores);
    if (fit->link == TRF_LINK_LOGIT) {
        trf_stage_round_exactly(stage);
        trf_tensor *steps = trf_floor(trf_offset(trf_scale(x, 1 / SCORE_STEP), 0.5));
        x = trf_sigmoid(trf_scale(steps, SCORE_STEP));
    }
    trf_stage_keep(stage, fit->link == TRF_LINK_LOG ? trf_exp(x) : x, predictions);
    return trf_stage_finish(stage);
}

/* It comes after the model has been handed over, so an overflow here does not lose that. */
trf_status trf_holdout_measure(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    bool fit_overflowed = fit->base.overflowed;
    trf_stash predictions = {0}, targets;
    TRF_TRY(predict(job, &predictions));
    TRF_TRY(trf_stash_choose(job, &fit->target.values, fit->base.table.held_out, &targets));
    unsigned metrics = fit->link == TRF_LINK_LOGIT ? TRF_CLASS_METRICS : TRF_METRIC_RMSE;
    TRF_TRY(trf_metrics_measure(job, metrics, &predictions, &targets, &fit->holdout));
    fit->holdout_overflowed = fit->base.overflowed;
    fit->base.overflowed = fit_overflowed;
    return TRF_OK;
}

void trf_holdout_summarize(trf_job *job, json_t *summary) {
    const trf_fit *fit = trf_fit_of(job);
    if (fit->holdout_overflowed) {
        trf_summary_note(summary, "The hold-out has no metrics: a prediction left its range.");
        return;
    }
    json_t *metrics = json_pack("{s:I}", "seed", (json_int_t)fit->base.table.seed);
    trf_metrics_summarize(job, &fit->holdout, summary, metrics);
    json_t *rmse = json_object_get(metrics, "rmse");
    if (rmse)
        json_real_set(rmse, json_real_value(rmse) * exp2(*fit->target_exponent));
    json_object_set_new(summary, "holdout", metrics);
}
