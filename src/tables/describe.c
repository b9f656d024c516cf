/* A job that describes the joint table: its options, its steps and its summary. */
#include "tables/describe.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Before the work ---- */

static trf_status take_levels(trf_job *job, trf_description *d) {
    static const double quartiles[] = {0.25, 0.5, 0.75};
    const double *levels = d->options.quantiles ? d->options.quantiles : quartiles;
    const size_t count = d->options.quantiles ? d->options.quantile_count : 3;
    if (count > TRF_MAX_QUANTILES)
        return trf_job_refuse(job, "--quantiles: there can be at most %d", TRF_MAX_QUANTILES);
    for (size_t i = 0; i < count; i++) {
        if (!(levels[i] >= 0 && levels[i] <= 1))
            return trf_job_refuse(job, "--quantiles: each is from 0 to 1, and %g is not",
                                  levels[i]);
        d->levels[d->level_count++] = llround(levels[i] * TRF_MILLIONTHS);
    }
    return TRF_OK;
}

static trf_status open_description(trf_job *job) {
    trf_description *d = trf_description_of(job);
    if (!job->data[TRF_ROLE_OUTPUT].count)
        d->base.recipients = TRF_PARTY(1);
    return trf_table_job_open(job, (trf_table_request){.join = d->options.join});
}

static trf_status propose_description(trf_job *job) {
    const trf_description *d = trf_description_of(job);
    TRF_TRY(trf_party_propose(job->party, "--quantiles", d->levels,
                              d->level_count * sizeof *d->levels));
    TRF_TRY(trf_job_propose(job, "--correlations", d->options.correlations ? "on" : "off"));
    TRF_TRY(trf_job_propose(job, "--group-by", trf_text_or_empty(d->options.group_by)));
    return trf_table_job_settle(job);
}

static trf_status find_groups(trf_job *job, trf_description *d) {
    const trf_joint_table *table = &d->base.table;
    TRF_TRY(trf_table_find(job, table, d->options.group_by, "--group-by", &d->group_column));
    if (!table->columns[d->group_column].category_count)
        return trf_job_refuse(job,
                              "--group-by: column '%s' has no categories. If its numbers stand for "
                              "some, list it in --text after its file",
                              d->options.group_by);
    return TRF_OK;
}

static trf_status prepare_description(trf_job *job) {
    trf_description *d = trf_description_of(job);
    trf_joint_table *table = &d->base.table;
    TRF_TRY(trf_table_join(job, table));
    TRF_JOB_ALLOCATE(job, d->numbers, table->column_count);
    for (size_t column = 0; column < table->column_count; column++)
        if (!table->columns[column].category_count)
            d->numbers[d->number_count++] = column;
    if (d->options.correlations && (d->number_count < 2 || d->number_count > TRF_MAX_CORRELATED))
        return trf_job_refuse(job, "--correlations takes 2 to %d columns of numbers, not %zu",
                              TRF_MAX_CORRELATED, d->number_count);
    return d->options.group_by ? find_groups(job, d) : TRF_OK;
}

static trf_status run_description(trf_job *job) {
    const trf_description *d = trf_description_of(job);
    if (d->number_count)
        TRF_TRY(trf_moments_measure(job));
    if (d->number_count && d->level_count)
        TRF_TRY(trf_quantiles_measure(job));
    return d->number_count < d->base.table.column_count ? trf_counts_measure(job) : TRF_OK;
}

/* ---- The summary. Each of these functions gives NULL if there is no memory. ---- */

static json_t *with_item(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *with_member(json_t *object, const char *name, json_t *value) {
    if (json_object_set_new(object, name, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* Further digits are rounding, and would keep a round number from looking so. */
static json_t *seven_digits(double value) {
    if (value == 0 || !isfinite(value))
        return trf_summary_number(value);
    const double unit = pow(10, floor(log10(fabs(value))) - 6);
    return trf_summary_number(round(value / unit) * unit);
}

static json_t *column_start(const trf_description *d, size_t column, double count) {
    const trf_joint_table *table = &d->base.table;
    return json_pack("{s:s, s:I, s:I}", "name", table->columns[column].name, "count",
                     (json_int_t)count, "gaps", (json_int_t)(table->rows - (int64_t)count));
}

static json_t *of_numbers(const trf_description *d, size_t number) {
    json_t *quantiles = json_array();
    for (size_t level = 0; level < d->level_count; level++)
        quantiles = with_item(quantiles, seven_digits(trf_quantile_of(d, number, level)));
    json_t *column = column_start(d, d->numbers[number], d->moments.counts[number]);
    column = with_member(column, "mean", trf_summary_number(trf_mean_of(d, number)));
    column = with_member(column, "deviation", trf_summary_number(trf_deviation_of(d, number)));
    return with_member(column, "quantiles", quantiles);
}

static json_t *by_category(const trf_column *column, const double *counts) {
    json_t *object = json_object();
    for (int i = 0; i < column->category_count; i++)
        object = with_member(object, column->categories[i], json_integer((json_int_t)counts[i]));
    return object;
}

static json_t *of_categories(const trf_description *d, size_t at) {
    const trf_column *column = &d->base.table.columns[at];
    const trf_count_results *counts = &d->counts[at];
    double count = 0;
    for (int i = 0; i < column->category_count; i++)
        count += counts->alone[i];
    json_t *object =
        with_member(column_start(d, at, count), "categories", by_category(column, counts->alone));
    if (!counts->by_group)
        return object;
    const trf_column *groups = &d->base.table.columns[d->group_column];
    json_t *by_group = json_object();
    for (int64_t i = 0; i < groups->category_count; i++)
        by_group = with_member(by_group, groups->categories[i],
                               by_category(column, counts->by_group + i * column->category_count));
    return with_member(object, "by_group", by_group);
}

static json_t *of_correlations(const trf_description *d) {
    json_t *names = json_array(), *matrix = json_array();
    for (size_t i = 0; i < d->number_count; i++) {
        json_t *row = json_array();
        for (size_t j = 0; j < d->number_count; j++)
            row = with_item(row, seven_digits(trf_correlation_of(d, i, j)));
        matrix = with_item(matrix, row);
        names = with_item(names, json_string(d->base.table.columns[d->numbers[i]].name));
    }
    return with_member(with_member(json_object(), "columns", names), "matrix", matrix);
}

static json_t *summary_of(const trf_description *d) {
    const trf_joint_table *table = &d->base.table;
    json_t *levels = json_array(), *columns = json_array();
    for (size_t i = 0; i < d->level_count; i++)
        levels = with_item(levels, json_real((double)d->levels[i] / TRF_MILLIONTHS));
    for (size_t at = 0, number = 0; at < table->column_count; at++)
        columns = with_item(columns, table->columns[at].category_count ? of_categories(d, at)
                                                                       : of_numbers(d, number++));
    json_t *summary = with_member(json_object(), "rows", json_integer(table->rows));
    summary = with_member(with_member(summary, "quantiles", levels), "columns", columns);
    if (d->options.group_by)
        summary =
            with_member(summary, "group_by", json_string(table->columns[d->group_column].name));
    if (d->options.correlations)
        summary = with_member(summary, "correlations", of_correlations(d));
    return summary;
}

static trf_status commit_description(trf_job *job) {
    const trf_description *d = trf_description_of(job);
    if (!trf_is_recipient(job))
        return TRF_OK;
    if (d->base.overflowed)
        return trf_fail(&job->error, TRF_ERROR_RANGE,
                        "a value left its range, so there are no statistics");
    return trf_summary_commit(job, summary_of(d));
}

trf_job *trf_job_describe(trf_session *session, const trf_description_options *options,
                          trf_error *error) {
    static const trf_job_kind kind = {.command = "describe",
                                      .roles = 1 << TRF_ROLE_INPUT | 1 << TRF_ROLE_OUTPUT,
                                      .without_model = true,
                                      .open = open_description,
                                      .propose = propose_description,
                                      .prepare = prepare_description,
                                      .run = run_description,
                                      .report = trf_table_job_report,
                                      .release = trf_table_job_release,
                                      .commit = commit_description};
    trf_job *job = trf_table_job_new(session, &kind, sizeof(trf_description), error);
    if (!job)
        return NULL;
    trf_description *d = trf_description_of(job);
    if (trf_take_sized(&d->options, sizeof d->options, options, &job->error) == TRF_OK)
        (void)take_levels(job, d);
    return trf_job_made(job, error);
}
