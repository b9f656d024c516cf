/* The stages of a job that fits a model, and what all of its methods have in common. */
#include "tables/fit.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_OFFSET 100.0
#define SHARING_LIMITS                                                                             \
    " A sharing also needs a target's scale below about 1e7, and in a regression each "            \
    "feature's below about 1e11."

static const char *const method_names[] = {"",      "linear",  "logistic", "poisson",
                                           "gamma", "tweedie", "boosted"};

static bool has_log_link(const trf_fit_options *o) {
    return o->method >= TRF_FIT_POISSON && o->method <= TRF_FIT_TWEEDIE;
}

/* ---- The options ---- */

static bool are_sizes(const trf_fit_options *o) {
    const double reals[] = {o->ridge, o->learning_rate, o->lambda, o->min_child_weight};
    bool right = o->steps >= 0 && o->trees >= 0 && o->depth >= 0 && o->bins >= 0;
    for (size_t i = 0; i < sizeof reals / sizeof *reals; i++)
        right &= isfinite(reals[i]) && reals[i] >= 0;
    return right;
}

static trf_status check_options(trf_job *job, const trf_fit_options *o) {
    if (o->method < TRF_FIT_LINEAR || o->method > TRF_FIT_BOOSTED)
        return trf_job_refuse(job, "fit needs a method, such as logistic or boosted");
    if (!o->target)
        return trf_job_refuse(job, "fit needs --target COLUMN");
    if (job->party->options.no_guard)
        return trf_job_refuse(job, "--no-guard does not go with fit: it is the guard that tells "
                                   "whether a fit has failed");
    if (!are_sizes(o) || (unsigned)o->task > TRF_TASK_REGRESS)
        return trf_job_refuse(job, "an option of fit is negative, or is none of its choices");
    if (!(o->holdout >= 0 && o->holdout < 1))
        return trf_job_refuse(job, "--holdout is a fraction of the rows, below 1");
    bool for_trees = o->task || o->trees || o->depth || o->bins || o->learning_rate != 0 ||
                     o->lambda != 0 || o->min_child_weight != 0;
    if (o->method != TRF_FIT_BOOSTED && for_trees)
        return trf_job_refuse(job, "--task, --trees, --depth, --bins, --learning-rate, --lambda "
                                   "and --min-child-weight are for `fit boosted`");
    if (o->method == TRF_FIT_BOOSTED && (o->ridge != 0 || o->steps))
        return trf_job_refuse(job, "--ridge and --steps are for regressions; trees have --lambda");
    if (o->power != 0 && !(o->method == TRF_FIT_TWEEDIE && o->power > 1 && o->power < 2))
        return trf_job_refuse(job, "--power is for `fit tweedie`, and lies between 1 and 2");
    if (o->exposure && (!has_log_link(o) || o->offset))
        return trf_job_refuse(job, "--exposure is for poisson, gamma and tweedie, in place of "
                                   "--offset");
    return TRF_OK;
}

static trf_status open_fit(trf_job *job) {
    const trf_fit_options *o = &trf_fit_of(job)->options;
    trf_table_request request = {.join = o->join,
                                 .target = o->target,
                                 .task = o->task,
                                 .positive = o->positive,
                                 .holdout = o->holdout,
                                 .holdout_seed = o->holdout_seed};
    if (o->method != TRF_FIT_BOOSTED)
        request.task = o->method == TRF_FIT_LOGISTIC ? TRF_TASK_CLASSIFY : TRF_TASK_REGRESS;
    TRF_TRY(trf_fitted_open(job));
    TRF_TRY(trf_table_job_open(job, request));
    if (o->holdout > 0 && !job->table_job->recipients)
        return trf_job_refuse(job, "nobody would learn of the hold-out: give --output FILE.json");
    return TRF_OK;
}

static trf_status propose_fit(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_fit_options *o = &fit->options;
    TRF_TRY(trf_job_propose(job, "the method", method_names[o->method]));
    TRF_TRY(trf_job_propose(job, "--sample-weight", trf_text_or_empty(o->sample_weight)));
    TRF_TRY(trf_job_propose(job, "--offset", trf_text_or_empty(o->offset)));
    TRF_TRY(trf_job_propose(job, "--exposure", trf_text_or_empty(o->exposure)));
    TRF_TRY(trf_job_propose(job, "--ridge, --power or --steps",
                            trf_job_text(job, "%a %a %" PRId64, o->ridge, o->power, o->steps)));
    TRF_TRY(trf_job_propose(job, "an option of the trees",
                            trf_job_text(job, "%" PRId64 " %" PRId64 " %" PRId64 " %a %a %a",
                                         o->trees, o->depth, o->bins, o->learning_rate, o->lambda,
                                         o->min_child_weight)));
    TRF_TRY(trf_job_propose(
        job, "--save", trf_job_text(job, "%u %d", fit->model_recipients, fit->sharing != NULL)));
    return trf_table_job_settle(job);
}

/* ---- The columns ---- */

static bool is_negative(double cell) {
    return cell < 0;
}

static bool is_not_positive(double cell) {
    return cell <= 0;
}

static bool is_no_offset(double cell) {
    return fabs(cell) > LARGEST_OFFSET;
}

static trf_status find_numbers(trf_job *job, const char *name, const char *option, size_t *column) {
    const trf_joint_table *table = &job->table_job->table;
    TRF_TRY(trf_table_find(job, table, name, option, column));
    if (*column == table->target || table->columns[*column].categories)
        return trf_job_refuse(job, "%s: '%s' must be numbers, and not the target", option, name);
    return TRF_OK;
}

/* The owner takes an exposure's logarithm and, with the identity link, takes the offset off. */
static trf_status prepare_offsets(trf_job *job, trf_fit *fit) {
    const trf_joint_table *table = &fit->base.table;
    const trf_fit_options *o = &fit->options;
    bool subtracts = fit->link == TRF_LINK_IDENTITY;
    TRF_TRY(o->offset ? find_numbers(job, o->offset, "--offset", &fit->offset_column)
                      : find_numbers(job, o->exposure, "--exposure", &fit->offset_column));
    size_t column = fit->offset_column;
    if (o->exposure)
        TRF_TRY(trf_table_require(job, table, column, is_not_positive, "an exposure above 0"));
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++) {
        if (subtracts && trf_part_has(p, column) != trf_part_has(p, table->target))
            return trf_job_refuse(job, "--offset: '%s' must be in the target's file", o->offset);
        double *cells = trf_part_cells_of(p, column), *target = trf_part_cells_of(p, table->target);
        for (int64_t row = 0; cells && row < p->rows; row++) {
            if (o->exposure)
                cells[row] = log(cells[row]);
            if (subtracts)
                target[row] -= cells[row];
        }
    }
    return subtracts ? trf_table_require(job, table, column, NULL, "filled in")
                     : trf_table_require(job, table, column, is_no_offset,
                                         "an offset from -100 to 100; see --exposure");
}

static trf_status prepare_weights(trf_job *job, trf_fit *fit) {
    const trf_joint_table *table = &fit->base.table;
    const char *name = fit->options.sample_weight;
    TRF_TRY(find_numbers(job, name, "--sample-weight", &fit->weight_column));
    TRF_TRY(trf_table_require(job, table, fit->weight_column, is_negative, "a weight, 0 or more"));
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++) {
        const double *weights = trf_part_cells_of(p, fit->weight_column);
        double total = 0;
        for (int64_t row = 0; weights && row < p->rows; row++)
            total += weights[row];
        if (weights && total == 0)
            return trf_job_refuse(job, "%s: all weights in '%s' are 0", p->file->label, name);
    }
    return TRF_OK;
}

static trf_status prepare_columns(trf_job *job, trf_fit *fit) {
    const trf_joint_table *table = &fit->base.table;
    const trf_fit_options *o = &fit->options;
    if (o->method == TRF_FIT_GAMMA)
        TRF_TRY(trf_table_require(job, table, table->target, is_not_positive, "above 0"));
    else if (has_log_link(o))
        TRF_TRY(trf_table_require(job, table, table->target, is_negative, "0 or more"));
    fit->weight_column = fit->offset_column = table->target;
    if (o->sample_weight)
        TRF_TRY(prepare_weights(job, fit));
    if (o->sample_weight && o->exposure && strcmp(o->sample_weight, o->exposure) == 0)
        return trf_job_refuse(job, "'%s' cannot be both the weight and the exposure", o->exposure);
    return o->offset || o->exposure ? prepare_offsets(job, fit) : TRF_OK;
}

static trf_status prepare_fit(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    trf_joint_table *table = &fit->base.table;
    TRF_TRY(trf_table_join(job, table));
    fit->link = has_log_link(&fit->options)                ? TRF_LINK_LOG
                : table->columns[table->target].categories ? TRF_LINK_LOGIT
                                                           : TRF_LINK_IDENTITY;
    TRF_TRY(prepare_columns(job, fit));
    TRF_JOB_ALLOCATE(job, fit->features, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        if (i != table->target && i != fit->weight_column && i != fit->offset_column)
            fit->features[fit->feature_count++] = i;
    if (!fit->feature_count)
        return trf_job_refuse(job, "there is no column from which to predict '%s'",
                              fit->options.target);
    TRF_TRY(fit->learner->prepare(job));
    trf_fit_warn_owners(job);
    return trf_fitted_check_names(job);
}

/* ---- Running ---- */

static trf_status share_outcomes(trf_job *job, trf_fit *fit) {
    static const enum trf_term_scaling by_link[] = {[TRF_LINK_IDENTITY] = TRF_STANDARDIZED,
                                                    [TRF_LINK_LOGIT] = TRF_UNSCALED,
                                                    [TRF_LINK_LOG] = TRF_BY_SIZE};
    const trf_joint_table *table = &fit->base.table;
    bool has_offsets = fit->offset_column != table->target && fit->link != TRF_LINK_IDENTITY;
    const trf_term terms[] = {{table->target, .scaling = by_link[fit->link]},
                              {fit->weight_column,
                               fit->options.sample_weight ? TRF_TERM_NUMBER : TRF_TERM_ONE,
                               .scaling = TRF_BY_SIZE},
                              {fit->offset_column, .scaling = TRF_UNSCALED}};
    trf_scaled_terms all = {0}, offsets;
    TRF_TRY(trf_scale_terms(job, terms, 2 + has_offsets, &all));
    TRF_TRY(trf_pick_term(job, &all, 0, &fit->target));
    TRF_TRY(trf_pick_term(job, &all, 1, &fit->weights));
    for (int64_t row = 0; row < table->rows; row++)
        trf_stash_clear(&fit->weights.values, row, table->held_out[row]);
    if (!has_offsets)
        return trf_stash_new(job, TRF_SHAPE(table->rows, 1), TRF_REAL, &fit->offsets);
    TRF_TRY(trf_pick_term(job, &all, 2, &offsets));
    fit->offsets = offsets.values;
    return TRF_OK;
}

/* It follows the learner, and with any link, so that every recipient hears of an overflow. */
static trf_status reveal_target_scale(trf_job *job, trf_fit *fit) {
    if (!fit->base.recipients)
        return TRF_OK;
    trf_table_stage *stage = trf_stage_new(job, "--save");
    fit->target_centre = trf_stage_reveal(stage, trf_stage_take(stage, &fit->target.centres),
                                          fit->learner == &trf_boosting ? fit->model_recipients
                                                                        : fit->base.recipients);
    fit->target_exponent =
        trf_stage_reveal(stage, trf_stage_exponents(stage, &fit->target), fit->base.recipients);
    return trf_stage_finish(stage);
}

static trf_status run_fit(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    TRF_TRY(share_outcomes(job, fit));
    TRF_TRY(trf_fitted_share_target(job));
    TRF_TRY(fit->learner->learn(job));
    TRF_TRY(reveal_target_scale(job, fit));
    TRF_TRY(trf_fitted_share(job));
    return fit->base.table.held_out_count ? trf_holdout_measure(job) : TRF_OK;
}

static void release_fit(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    if (fit) {
        free(fit->shared_weights.items);
        memset(&fit->shared_weights, 0, sizeof fit->shared_weights);
    }
    trf_table_job_release(job);
}

/* ---- The results ---- */

static json_t *start_summary(const trf_fit *fit) {
    const trf_joint_table *table = &fit->base.table;
    const trf_column *target = &table->columns[table->target];
    json_t *summary =
        json_pack("{s:s, s:s, s:I}", "method", method_names[fit->options.method], "target",
                  target->name, "rows", (json_int_t)(table->rows - table->held_out_count));
    trf_summary_classes(summary, target);
    json_t *features = json_array();
    for (size_t i = 0; i < fit->feature_count; i++)
        json_array_append_new(features, json_string(table->columns[fit->features[i]].name));
    json_object_set_new(summary, "features", features);
    return summary;
}

static trf_status commit_fit(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    TRF_TRY(trf_fitted_commit_sharing(job));
    if (!trf_is_recipient(job))
        return TRF_OK;
    if (fit->learner->check)
        TRF_TRY(fit->learner->check(job));
    if (fit->base.overflowed)
        return trf_fail(&job->error, TRF_ERROR_RANGE,
                        "the fit did not converge: values left their range, and there is no "
                        "model. %s%s",
                        fit->learner->remedy, fit->sharing ? SHARING_LIMITS : "");
    json_t *summary = start_summary(fit);
    if (fit->learner->summarize(job, summary) == TRF_OK && fit->base.table.held_out_count)
        trf_holdout_summarize(job, summary);
    if (job->error.status == TRF_OK && trf_fitted_commit_files(job) == TRF_OK)
        return trf_summary_commit(job, summary);
    json_decref(summary);
    return job->error.status;
}

static const trf_job_kind fit_kind = {.command = "fit",
                                      .roles = 1 << TRF_ROLE_INPUT | 1 << TRF_ROLE_OUTPUT |
                                               1 << TRF_ROLE_TRAINED_MODEL,
                                      .without_model = true,
                                      .open = open_fit,
                                      .propose = propose_fit,
                                      .prepare = prepare_fit,
                                      .run = run_fit,
                                      .report = trf_table_job_report,
                                      .release = release_fit,
                                      .commit = commit_fit};

trf_job *trf_job_fit(trf_session *session, const trf_fit_options *options, trf_error *error) {
    trf_job *job = trf_table_job_new(session, &fit_kind, sizeof(trf_fit), error);
    if (!job)
        return NULL;
    trf_fit *fit = trf_fit_of(job);
    if (trf_take_sized(&fit->options, sizeof fit->options, options, &job->error) == TRF_OK)
        (void)check_options(job, &fit->options);
    fit->learner = fit->options.method == TRF_FIT_BOOSTED ? &trf_boosting : &trf_regression;
    return trf_job_made(job, error);
}
