/* The steps of an evaluation. */
#include "tables/evaluate.h"

#include <inttypes.h>
#include <string.h>

#include "job/inference.h"
#include "job/output.h"
#include "job/overflow.h"
#include "tables/metrics.h"

typedef struct evaluation {
    trf_table_job base;
    trf_evaluation_options options;
    trf_inference inference;
    trf_metric_results results;
} evaluation;

static evaluation *evaluation_of(const trf_job *job) {
    return (evaluation *)job->table_job;
}

static const trf_column *target_of(const trf_job *job) {
    const trf_joint_table *table = &job->table_job->table;
    return &table->columns[table->target];
}

/* A step of inference, which must not see the table's source. */
static trf_status infer(trf_job *job, trf_status (*step)(trf_job *job)) {
    job->source_count--;
    const trf_status status = step(job);
    job->source_count++;
    return status;
}

/* ---- Before the work ---- */

static trf_status add_prediction(trf_job *job, const char *wanted) {
    const char *names = "";
    size_t found = 0;
    const trf_model_value *value;
    TRF_JOB_ALLOCATE(job, job->outputs, 1);
    for (size_t i = 0; (value = trf_model_output(job->session->model, i)); i++) {
        if (value->kind != TRF_REAL)
            continue;
        names = trf_job_text(job, "%s '%s'", names, value->name);
        if (wanted && strcmp(wanted, value->name) != 0)
            continue;
        job->outputs[0] = (trf_job_output){value->name, i, value->dtype, .is_kept = true};
        found++;
    }
    if (!found || (found > 1 && !wanted))
        return trf_job_refuse(
            job, "--prediction must name one of the model's outputs of real numbers:%s",
            *names ? names : " it has none");
    job->output_count = 1;
    return TRF_OK;
}

/* The class that the prediction is of, if its name says so, as that of a fitted model does. */
static const char *predicted_class(const trf_job *job) {
    const size_t length = strlen(TRF_PROBABILITY_OF);
    const char *name = job->outputs->name;
    return strncmp(name, TRF_PROBABILITY_OF, length) == 0 ? name + length : NULL;
}

static trf_status open_evaluation(trf_job *job) {
    evaluation *e = evaluation_of(job);
    const trf_evaluation_options *o = &e->options;
    TRF_TRY(add_prediction(job, o->prediction));
    trf_table_request request = {o->join, o->target, .only_target = true,
                                 .positive = o->positive ? o->positive : predicted_class(job)};
    if (o->metrics & TRF_CLASS_METRICS || request.positive)
        request.task = TRF_TASK_CLASSIFY;
    else if (o->metrics)
        request.task = TRF_TASK_REGRESS;
    if (!job->data[TRF_ROLE_OUTPUT].count)
        e->base.recipients = TRF_PARTY(1);
    return trf_evaluation_open_inputs(job, request);
}

static trf_status propose_evaluation(trf_job *job) {
    const trf_evaluation_options *o = &evaluation_of(job)->options;
    TRF_TRY(trf_job_propose(job, "--metrics", trf_job_text(job, "%u", o->metrics)));
    TRF_TRY(trf_job_propose(job, "--prediction or --batch",
                            trf_job_text(job, "%zu %" PRId64, job->outputs->index, o->batch)));
    return trf_table_job_settle(job);
}

/* Pairing the table's source with the model's may have put its parts in another order. */
static void follow_pairing(trf_job *job, trf_joint_table *table) {
    const trf_row_source *source = &job->sources[job->source_count - 1];
    for (trf_table_part *p = table->parts; p < table->parts + table->part_count; p++)
        for (size_t i = 0; i < source->part_count; i++)
            if (source->parts[i].input == p->file->input)
                p->file = &source->parts[i];
}

/* Random rounding would give equal rows different last bits, and so break the ties of an AUC. */
static trf_status compile_exactly(trf_job *job) {
    const trf_rounding usual = job->party->options.rounding;
    job->party->options.rounding = TRF_ROUNDING_EXACT;
    const trf_status status = infer(job, trf_inference_kind.prepare);
    job->party->options.rounding = usual;
    return status;
}

static trf_status prepare_evaluation(trf_job *job) {
    trf_joint_table *table = &job->table_job->table;
    follow_pairing(job, table);
    TRF_TRY(trf_table_join(job, table));
    if (predicted_class(job) && strcmp(predicted_class(job), target_of(job)->categories[0]) == 0)
        return trf_job_refuse(job, "--positive: the model gives the %s", job->outputs->name);
    TRF_TRY(trf_targets_check(job));
    TRF_TRY(compile_exactly(job));
    const trf_job_output *output = job->outputs;
    const int64_t most = target_of(job)->categories ? 2 : 1;
    if (trf_shape_is_empty(output->shape) || trf_rows(output->shape) != table->rows ||
        trf_row_size(output->shape) > most)
        return trf_job_refuse(
            job,
            "the output '%s' has the shape %s, but the target '%s' needs one number "
            "for each of its %" PRId64 " rows, or two if it is two classes",
            output->name, trf_shape_text(output->shape).text, target_of(job)->name, table->rows);
    return TRF_OK;
}

/* ---- Running ---- */

/* Keeps each row's last number, and passes the guard's bit on to the stages. */
static trf_status predict(trf_job *job, trf_stash *predictions) {
    TRF_TRY(infer(job, trf_inference_kind.run));
    const trf_job_output *output = job->outputs;
    if (output->fraction_bits != TRF_DEFAULT_PRECISION)
        return trf_fail(&job->error, TRF_ERROR_INTERNAL, "the output '%s' has %d fraction bits",
                        output->name, output->fraction_bits);
    const int64_t rows = trf_rows(output->shape), width = trf_row_size(output->shape);
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(rows), TRF_REAL, predictions));
    for (int half = 0; half < 2; half++)
        for (int64_t row = 0; row < rows; row++)
            predictions->words[half][row] = output->kept_shares[half][(row + 1) * width - 1];
    trf_plan *last = job->compiled->tally ? job->compiled->tally : job->compiled->plan;
    return output->guarded ? trf_overflow_read(last, job->table_job->overflow) : TRF_OK;
}

static trf_status run_evaluation(trf_job *job) {
    evaluation *e = evaluation_of(job);
    const unsigned usual = target_of(job)->categories ? TRF_CLASS_METRICS : TRF_METRIC_RMSE;
    trf_stash predictions, targets = {0};
    TRF_TRY(predict(job, &predictions));
    TRF_TRY(trf_targets_share(job, &targets));
    return trf_metrics_measure(job, e->options.metrics ? e->options.metrics : usual, &predictions,
                               &targets, &e->results);
}

static void release_evaluation(trf_job *job) {
    trf_compiled_release(job);
    trf_table_job_release(job);
}

static trf_status commit_evaluation(trf_job *job) {
    if (!trf_is_recipient(job))
        return TRF_OK;
    if (job->table_job->overflowed)
        return trf_fail(&job->error, TRF_ERROR_RANGE,
                        "there are no metrics: a value left its range, in the model or in its "
                        "errors. On like data, trefoil check names a node of the model");
    const trf_column *target = target_of(job);
    json_t *summary = json_pack("{s:s}", "target", target->name);
    trf_summary_classes(summary, target);
    trf_metrics_summarize(job, &evaluation_of(job)->results, summary, summary);
    return trf_summary_commit(job, summary);
}

trf_job *trf_job_evaluate(trf_session *session, const trf_evaluation_options *options,
                          trf_error *error) {
    static const trf_job_kind kind = {.command = "evaluate",
                                      .roles = 1 << TRF_ROLE_INPUT | 1 << TRF_ROLE_OUTPUT,
                                      .open = open_evaluation,
                                      .propose = propose_evaluation,
                                      .prepare = prepare_evaluation,
                                      .run = run_evaluation,
                                      .report = trf_table_job_report,
                                      .release = release_evaluation,
                                      .commit = commit_evaluation};
    trf_job *job = trf_table_job_new(session, &kind, sizeof(evaluation), error);
    if (!job)
        return NULL;
    evaluation *e = evaluation_of(job);
    trf_evaluation_options *o = &e->options;
    (void)trf_take_sized(o, sizeof *o, options, &job->error);
    if (!o->target)
        (void)trf_job_refuse(job, "evaluate needs --target COLUMN");
    if (o->batch < 0 || o->metrics > (TRF_CLASS_METRICS | TRF_METRIC_RMSE))
        (void)trf_job_refuse(job, "--batch is negative, or --metrics has none of its choices");
    e->inference.options = (trf_inference_options){.join = o->join, .batch = o->batch};
    job->inference = &e->inference;
    return trf_job_made(job, error);
}
