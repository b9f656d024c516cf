#include "tables/metrics.h"

#include <math.h>

#include "base/integers.h"
#include "mpc_ops/ops.h"
#include "tables/lines.h"

#define STEP (1.0 / (1 << TRF_DEFAULT_PRECISION))
#define LARGEST_TARGET 0x1p24
#define DIGITS_SCALE 0x1p20 /* a fraction is revealed so much larger, to keep its digits */

static trf_tensor *total(trf_tensor *x) {
    return trf_sum(x, TRF_ALL_AXES, false);
}

/* ---- AUC, from the ranks of the positive rows ---- */

static trf_tensor *reversed(trf_tensor *x) {
    return trf_slice(x, 1, -1, INT64_MIN, -1);
}

/* How many set bits in a row end at each place. Each step doubles the longest run that counts. */
static trf_tensor *run_lengths(trf_tensor *bits, int64_t size) {
    trf_tensor *lengths = trf_cast(bits, TRF_INTEGER);
    for (int64_t counted = 1; counted < size; counted *= 2) {
        trf_tensor *more = trf_shift_right(lengths, counted);
        lengths = trf_add(lengths, trf_where(bits, more, trf_integer(trf_tensor_graph(bits), 0)));
        bits = trf_and(bits, trf_shift_right(bits, counted));
    }
    return lengths;
}

/* For each of [1, size] sorted scores: how many are below it, less how many are above. */
static trf_tensor *leads_of(trf_tensor *sorted, int64_t size) {
    trf_graph *graph = trf_tensor_graph(sorted);
    trf_tensor *earlier = trf_slice(sorted, 1, 0, -1, 1);
    trf_tensor *tied = trf_greater_equal(earlier, trf_slice(sorted, 1, 1, size, 1));
    trf_tensor *both_ways = trf_pad(trf_concat(TRF_INPUTS(tied, reversed(tied)), 0),
                                    (int64_t[]){0, 1}, (int64_t[]){0, 0});
    trf_tensor *ties = run_lengths(both_ways, size);
    trf_tensor *places = trf_counting(graph, size);
    trf_tensor *below = trf_sub(places, trf_slice(ties, 0, 0, 1, 1));
    trf_tensor *later = trf_sub(trf_integer(graph, size - 1), places);
    return trf_sub(below, trf_sub(later, reversed(trf_slice(ties, 0, 1, 2, 1))));
}

/* The positive rows' leads add up to the pairs of a positive and a negative that are in the right
 * order, less those in the wrong one. Counted in steps, that is exact and in range for 2^22 rows.
 */
static trf_tensor *right_less_wrong(trf_tensor *predictions, trf_tensor *positive, int64_t rows) {
    trf_tensor *zero = trf_number(trf_tensor_graph(predictions), 0);
    if (rows == 1)
        return zero;
    trf_tensor *leads = trf_scale(leads_of(trf_sort(predictions, 1, false), rows), STEP);
    return total(trf_where(trf_sort_by(positive, predictions, 1, false), leads, zero));
}

static void reveal_auc(trf_table_stage *stage, trf_tensor *predictions, trf_tensor *positive,
                       trf_parties to, trf_metric_results *results) {
    trf_graph *graph = trf_stage_graph(stage);
    trf_tensor *positives = trf_scale(total(positive), sqrt(STEP));
    trf_tensor *negatives = trf_offset(trf_neg(positives), (double)results->rows * sqrt(STEP));
    trf_tensor *pairs = trf_mul(positives, negatives);
    trf_tensor *balance = right_less_wrong(predictions, positive, results->rows);
    balance = trf_div(balance, trf_maximum(pairs, trf_number(graph, STEP)));
    results->auc = trf_stage_reveal(stage, trf_scale(trf_offset(balance, 1), DIGITS_SCALE / 2), to);
    results->has_both_classes = trf_stage_reveal(stage, trf_positive(pairs), to);
}

/* ---- Metrics of probabilities ---- */

/* A prediction may miss the interval by the error of a sigmoid or a softmax. */
static trf_tensor *are_probabilities(trf_tensor *predictions) {
    trf_tensor *limit = trf_number(trf_tensor_graph(predictions), 0.5 + 16 * STEP);
    return trf_not(total(trf_greater(trf_abs(trf_offset(predictions, -0.5)), limit)));
}

static trf_tensor *log_loss_of(trf_tensor *predictions, trf_tensor *positive) {
    trf_tensor *chance = trf_where(positive, predictions, trf_offset(trf_neg(predictions), 1));
    chance = trf_maximum(chance, trf_number(trf_tensor_graph(predictions), STEP));
    return trf_neg(trf_mean(trf_log(chance), TRF_ALL_AXES, false));
}

static trf_tensor *correct_rows_of(trf_tensor *predictions, trf_tensor *positive) {
    trf_tensor *half = trf_number(trf_tensor_graph(predictions), 0.5);
    return total(trf_xor(positive, trf_less_equal(predictions, half)));
}

/* ---- RMSE ---- */

/* All squares together might pass even the long format, so each block's sum is scaled first. */
static trf_tensor *rmse_of(trf_tensor *errors, int64_t rows) {
    const int64_t blocks = (int64_t)1 << trf_ceil_log2(rows) / 2;
    const int64_t missing = trf_divide_up(rows, blocks) * blocks - rows;
    errors = trf_pad(errors, (int64_t[]){0, 0}, (int64_t[]){0, missing});
    errors = trf_reshape(errors, TRF_SHAPE(blocks, -1));
    trf_tensor *sums = trf_sum(trf_mul(errors, errors), TRF_AXIS(1), false);
    trf_tensor *of_a_block = total(trf_scale(sums, 1 / (double)blocks));
    return trf_sqrt(trf_scale(of_a_block, (double)blocks / (double)rows));
}

/* An RMSE may fill the range, so its fraction is revealed apart. */
static void reveal_rmse(trf_table_stage *stage, trf_tensor *errors, trf_parties to,
                        trf_metric_results *results) {
    trf_tensor *rmse = rmse_of(errors, results->rows), *whole = trf_floor(rmse);
    results->whole_rmse = trf_stage_reveal(stage, whole, to);
    results->rmse_rest = trf_stage_reveal(stage, trf_scale(trf_sub(rmse, whole), DIGITS_SCALE), to);
}

/* ---- The stage ---- */

static bool is_out_of_range(double cell) {
    return fabs(cell) > LARGEST_TARGET;
}

trf_status trf_targets_check(trf_job *job) {
    const trf_joint_table *table = &job->table_job->table;
    return trf_table_require(job, table, table->target, is_out_of_range,
                             "at most 16777216 in size, as a prediction is");
}

trf_status trf_targets_share(trf_job *job, trf_stash *targets) {
    const trf_joint_table *table = &job->table_job->table;
    trf_table_stage *stage = trf_stage_new(job, "metrics");
    trf_tensor *all = NULL;
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++) {
        if (!trf_part_has(p, table->target))
            continue;
        const int64_t before = p->file->first_row, after = table->rows - before - p->rows;
        trf_tensor *own = trf_stage_input(stage, TRF_SHAPE(p->rows), p->file->data.who, TRF_REAL,
                                          trf_part_cells_of(p, table->target));
        own = trf_pad(own, &before, &after);
        all = all ? trf_add(all, own) : own;
    }
    trf_stage_keep(stage, all, targets);
    return trf_stage_finish(stage);
}

static void reveal_class_metrics(trf_table_stage *stage, unsigned metrics, trf_tensor *predictions,
                                 trf_tensor *targets, trf_parties to, trf_metric_results *results) {
    trf_tensor *positive = trf_greater(targets, trf_number(trf_stage_graph(stage), 0.5));
    if (metrics & TRF_METRIC_AUC)
        reveal_auc(stage, predictions, positive, to, results);
    if (!(metrics & (TRF_METRIC_LOG_LOSS | TRF_METRIC_ACCURACY)))
        return;
    trf_tensor *valid = are_probabilities(predictions);
    results->are_probabilities = trf_stage_reveal(stage, valid, to);
    if (metrics & TRF_METRIC_LOG_LOSS)
        results->log_loss =
            trf_stage_reveal(stage, trf_mul(valid, log_loss_of(predictions, positive)), to);
    if (metrics & TRF_METRIC_ACCURACY)
        results->correct_rows =
            trf_stage_reveal(stage, trf_mul(valid, correct_rows_of(predictions, positive)), to);
}

trf_status trf_metrics_measure(trf_job *job, unsigned metrics, const trf_stash *predictions,
                               const trf_stash *targets, trf_metric_results *results) {
    const trf_parties to = job->table_job->recipients;
    *results = (trf_metric_results){.rows = trf_rows(predictions->shape)};
    trf_table_stage *stage = trf_stage_new(job, "metrics");
    trf_stage_allow_wider_formats(stage);
    const trf_shape line = TRF_SHAPE(1, results->rows);
    trf_tensor *predicted = trf_reshape(trf_stage_take(stage, predictions), line);
    trf_tensor *right = trf_reshape(trf_stage_take(stage, targets), line);
    if (metrics & TRF_CLASS_METRICS)
        reveal_class_metrics(stage, metrics, predicted, right, to, results);
    if (metrics & TRF_METRIC_RMSE)
        reveal_rmse(stage, trf_sub(predicted, right), to, results);
    return trf_stage_finish(stage);
}

/* ---- At a recipient ---- */

static void add_metric(json_t *summary, const char *name, const double *value, double divisor,
                       const double *is_valid) {
    if (value)
        json_object_set_new(summary, name, trf_summary_number(*is_valid ? *value / divisor : NAN));
}

void trf_metrics_summarize(trf_job *job, const trf_metric_results *r, json_t *summary,
                           json_t *metrics) {
    const trf_joint_table *table = &job->table_job->table;
    json_object_set_new(metrics, "rows", json_integer(r->rows));
    add_metric(metrics, "auc", r->auc, DIGITS_SCALE, r->has_both_classes);
    add_metric(metrics, "log_loss", r->log_loss, 1, r->are_probabilities);
    add_metric(metrics, "accuracy", r->correct_rows, (double)r->rows, r->are_probabilities);
    if (r->whole_rmse)
        json_object_set_new(metrics, "rmse",
                            json_real(*r->whole_rmse + *r->rmse_rest / DIGITS_SCALE));
    if (r->has_both_classes && !*r->has_both_classes)
        trf_summary_note(
            summary, trf_job_text(job, "There is no AUC: the scored rows have one class of '%s'.",
                                  table->columns[table->target].name));
    if (r->are_probabilities && !*r->are_probabilities)
        trf_summary_note(summary, "Log-loss and accuracy need probabilities, but a prediction is "
                                  "outside 0 to 1.");
}
