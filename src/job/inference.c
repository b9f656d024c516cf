/* The stages of an inference job. */
#include "job/inference.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "job/cells.h"
#include "job/forecast.h"
#include "job/output.h"
#include "job/overflow.h"
#include "job/source.h"
#include "runtime/workers.h"

#define CALIBRATE_AGAIN "calibrate again, with more --headroom or on data that is more like this"

static const char *remedy_for_overflow(trf_job *job) {
    const char *remedy = job->session->formats
                             ? "Run trefoil " CALIBRATE_AGAIN
                               "; trefoil check with these --formats names the node"
                             : "On like data, trefoil check names the node and says what to change";
    if (!trf_job_reads_overflow(job))
        return remedy;
    return trf_job_text(
        job, "%s. It may also have been in the job that wrote a sharing that this one read",
        remedy);
}

static trf_status open_inference(trf_job *job) {
    if (!job->data[TRF_ROLE_OUTPUT].count)
        return trf_job_refuse(job, "nobody would learn anything: the job has no output");
    TRF_TRY(trf_outputs_match(job));
    TRF_TRY(trf_outputs_check(job, job->inference->options.seal_to));
    TRF_TRY(trf_sources_open(job, job->inference->options.join, false));
    for (size_t i = 0; i < job->output_count; i++)
        job->outputs[i].remedy = remedy_for_overflow(job);
    return TRF_OK;
}

static trf_status feed_batch(trf_job *job, int64_t batch) {
    const trf_compiled *compiled = job->compiled;
    for (size_t i = 0; i < job->source_count; i++)
        TRF_TRY(trf_source_feed_from(job, &job->sources[i], compiled->plan,
                                     compiled->batches.cut[i] ? batch * compiled->batches.size : 0,
                                     trf_rows_a_run(job, i)));
    return TRF_OK;
}

static trf_status propose_inference(trf_job *job) {
    const trf_inference_options *options = &job->inference->options;
    TRF_TRY(trf_job_propose(job, "the outputs and their recipients", trf_outputs_text(job)));
    TRF_TRY(trf_job_propose(job, "--batch or --argmax",
                            trf_job_text(job, "%" PRId64 " %d", options->batch, options->argmax)));
    return trf_job_propose(
        job, "--in-flight or --flight-memory",
        trf_job_text(job, "%" PRId64 " %" PRIu64, options->in_flight, options->flight_memory));
}

static trf_status prepare_inference(trf_job *job) {
    TRF_TRY(trf_inference_compile(job, trf_party_latency(job->party)));
    const trf_compiled *compiled = job->compiled;
    TRF_TRY(trf_cells_check(job, compiled->plan));
    if (!job->session->formats && !trf_may_be_indices(job, job->source_count))
        return TRF_OK;
    return trf_check_batches(job, compiled->plan, compiled->batches.count, feed_batch);
}

/* ---- Running ---- */

static trf_status feed_next(void *user, trf_plan *plan, int64_t batch) {
    trf_job *job = user;
    if (batch % trf_plan_in_flight(plan) == 0)
        TRF_TRY(trf_job_check_cancel(job));
    trf_status status = feed_batch(job, job->inference->first + batch);
    job->inference->running = status == TRF_OK;
    return status;
}

static trf_status hold_next(void *user, trf_plan *plan, int64_t in_stretch) {
    trf_job *job = user;
    trf_inference *inference = job->inference;
    const trf_batches *batches = &job->compiled->batches;
    int64_t batch = inference->first + in_stretch;
    int64_t left = batches->rows - batch * batches->size;
    inference->running = false;
    for (size_t i = 0; i < job->output_count; i++)
        TRF_TRY(trf_output_hold(job, &job->outputs[i], plan, trf_least(left, batches->size)));
    /* Worker 0 takes it that the others keep pace. */
    int64_t done = inference->turn + (batch + 1 - inference->turn) * job->party->worker_count;
    if ((in_stretch + 1) % trf_plan_in_flight(plan) == 0 || batch + 1 == inference->own_end)
        trf_job_progress(job,
                         (trf_progress){.done = trf_least(done, batches->count),
                                        .total = batches->count,
                                        .loss = NAN},
                         0, inference->started);
    return job->compiled->tally ? trf_overflow_tally_add(inference->overflows, plan) : TRF_OK;
}

static trf_status run_batches(trf_job *job) {
    trf_inference *inference = job->inference;
    trf_status status = trf_meter_run_batches(
        job, job->compiled->plan, inference->end - inference->first, feed_next, hold_next);
    /* Plaintext mode stops at the node, but cannot say that the formats gave it its range. */
    if (status == TRF_ERROR_RANGE && inference->running && job->session->formats &&
        job->party->plain)
        return trf_fail(&job->error, status,
                        "%s. For a wider range than %s gives, " CALIBRATE_AGAIN,
                        trf_party_error(job->party)->message, job->session->options.formats);
    return status;
}

typedef struct stretch_of_batches {
    int64_t runs;          /* at most */
    uint64_t overflows[2]; /* before it */
} stretch_of_batches;

static trf_status run_stretch(trf_job *job, void *user) {
    const stretch_of_batches *stretch = user;
    trf_inference *inference = job->inference;
    const trf_compiled *compiled = job->compiled;
    int64_t batches = trf_stretch_shorten(job, stretch->runs) * trf_plan_in_flight(compiled->plan);
    inference->end = trf_least(inference->first + batches, inference->own_end);
    memcpy(inference->overflows, stretch->overflows, sizeof inference->overflows);
    return run_batches(job);
}

/* In a turn, each worker takes up to one stretch of batches, after those of the worker before. */
static trf_status run_turn(trf_job *job, int64_t runs) {
    trf_inference *inference = job->inference;
    const trf_party *party = job->party;
    int64_t count = job->compiled->batches.count;
    int64_t each = trf_least(runs * trf_plan_in_flight(job->compiled->plan),
                             trf_divide_up(count - inference->turn, party->worker_count));
    inference->first = inference->turn + party->worker * each;
    inference->own_end = trf_least(inference->first + each, count);
    for (; inference->first < inference->own_end; inference->first = inference->end) {
        stretch_of_batches stretch = {runs, {inference->overflows[0], inference->overflows[1]}};
        TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = run_stretch, .user = &stretch}));
    }
    inference->turn += party->worker_count * each;
    return trf_outputs_collect(job);
}

static trf_status run_tally(trf_job *job, void *user) {
    (void)user;
    TRF_TRY(trf_overflow_tally_feed(job->inference->overflows, job->compiled->tally));
    return trf_meter_run(job, job->compiled->tally);
}

static trf_status end_outputs(trf_job *job) {
    const trf_compiled *compiled = job->compiled;
    if (compiled->tally)
        TRF_TRY(trf_party_sum_workers(job->party, job->inference->overflows, 2));
    if (job->party->worker)
        return TRF_OK;
    if (compiled->tally)
        TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = run_tally}));
    return trf_outputs_end(job, compiled->tally ? compiled->tally : compiled->plan);
}

static trf_status run_inference(trf_job *job) {
    trf_inference *inference = job->inference;
    const trf_compiled *compiled = job->compiled;
    int64_t count = compiled->batches.count;
    if (count < job->party->worker_count)
        trf_job_tell(job, TRF_MESSAGE_NOTE,
                     trf_job_text(job,
                                  "Only %" PRId64 " of the %d workers have work, since the rows "
                                  "make no more batches.",
                                  count, job->party->worker_count));
    TRF_TRY(trf_job_set_up(job, compiled->plan));
    if (compiled->tally)
        TRF_TRY(trf_meter_setup(job, compiled->tally, NULL));
    trf_compiled_keep_warm(job);
    int64_t runs = trf_stretch_length(job, compiled->plan, false);
    trf_outputs_expect(job, trf_least(runs * trf_plan_in_flight(compiled->plan), count));
    inference->started = trf_now();
    while (inference->turn < count)
        TRF_TRY(run_turn(job, runs));
    return end_outputs(job);
}

static void report_inference(const trf_job *job, json_t *report) {
    const trf_compiled *compiled = job->compiled;
    json_object_set_new(report, "batches", json_integer(compiled->batches.count));
    json_object_set_new(report, "batch_rows", json_integer(compiled->batches.size));
    json_object_set_new(report, "in_flight", json_integer(trf_plan_in_flight(compiled->plan)));
}

/* ---- In place of running ---- */

static trf_status forecast_inference(trf_job *job, trf_forecast *forecast) {
    TRF_TRY(trf_sources_open(job, job->inference->options.join, false));
    TRF_TRY(trf_outputs_match(job));
    TRF_TRY(trf_inference_compile(job, forecast->setting.latency));
    const trf_compiled *compiled = job->compiled;
    TRF_TRY(trf_forecast_add(job, forecast, compiled->plan,
                             trf_runs_for(compiled->plan, compiled->batches.count)));
    if (compiled->tally)
        TRF_TRY(trf_forecast_add(job, forecast, compiled->tally, 1));
    trf_forecast_outputs(job, forecast, compiled->plan,
                         job->inference->options.argmax ? "argmax" : "output");
    return TRF_OK;
}

static trf_status open_sample(trf_job *job) {
    TRF_TRY(trf_outputs_match(job));
    TRF_TRY(trf_sources_open(job, job->inference->options.join, false));
    TRF_TRY(trf_sources_settle(job));
    TRF_TRY(trf_sources_pair(job));
    TRF_TRY(trf_sources_compare_ids(job, &(bool){false}));
    TRF_TRY(trf_inference_compile(job, 0));
    return trf_cells_check(job, job->compiled->plan);
}

const trf_job_kind trf_inference_kind = {.command = "infer",
                                         .takes_workers = true,
                                         .roles = 1 << TRF_ROLE_INPUT | 1 << TRF_ROLE_OUTPUT,
                                         .open = open_inference,
                                         .propose = propose_inference,
                                         .prepare = prepare_inference,
                                         .run = run_inference,
                                         .report = report_inference,
                                         .release = trf_compiled_release,
                                         .commit = trf_outputs_commit,
                                         .forecast = forecast_inference,
                                         .open_sample = open_sample,
                                         .feed_sample = feed_batch};

trf_job *trf_job_infer(trf_session *session, const trf_inference_options *options,
                       trf_error *error) {
    trf_job *job = trf_job_new(session, &trf_inference_kind, error);
    if (!job)
        return NULL;
    job->inference = trf_arena_alloc(&job->arena, 1, sizeof *job->inference);
    if (job->inference) {
        trf_inference_options *own = &job->inference->options;
        (void)trf_take_sized(own, sizeof *own, options, &job->error);
        if (own->batch < 0 || own->in_flight < 0)
            (void)trf_job_refuse(job, "--batch and --in-flight cannot be negative");
    }
    return trf_job_made(job, error);
}
