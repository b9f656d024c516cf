/* A job's life: its stages, its errors and its callbacks. */
#include "job/job.h"

#include <stdlib.h>
#include <string.h>

#include "job/output.h"
#include "job/report.h"
#include "job/source.h"
#include "job/workers.h"

trf_job *trf_job_new(trf_session *session, const trf_job_kind *kind, trf_error *error) {
    if (!session) {
        trf_record(error, TRF_ERROR_INPUT, "a job needs a session");
        return NULL;
    }
    if (!session->model && !kind->without_model) {
        trf_record(error, TRF_ERROR_INPUT, "%s needs a session with a model's file", kind->command);
        return NULL;
    }
    if (session->party->worker_count > 1 && !kind->takes_workers) {
        trf_record(error, TRF_ERROR_INPUT, "%s cannot be divided among workers", kind->command);
        return NULL;
    }
    trf_job *job = calloc(1, sizeof *job);
    if (!job) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    job->kind = kind;
    job->session = session;
    job->party = session->party;
    job->arena.error = &job->error;
    job->meter.started = trf_now() - session->opening_seconds;
    session->opening_seconds = 0;
    return job;
}

trf_job *trf_job_made(trf_job *job, trf_error *error) {
    if (trf_pass_on(&job->error, error) == TRF_OK)
        return job;
    trf_job_free(job);
    return NULL;
}

void trf_job_free(trf_job *job) {
    if (!job)
        return;
    trf_stretches_free(&job->stretches);
    job->kind->release(job);
    trf_outputs_close(job);
    trf_sources_close(job);
    for (int role = 0; role < TRF_ROLES; role++)
        free(job->data[role].items);
    for (size_t i = 0; i < job->sharings.count; i++)
        trf_share_writer_free(job->sharings.items[i]);
    free(job->sharings.items);
    free(job->meter.plans.items);
    trf_arena_free(&job->arena);
    free(job);
}

void trf_job_add(trf_job *job, trf_role role, const trf_data *given) {
    if (!job || job->error.status)
        return;
    bool is_model = role == TRF_ROLE_TRAINED_MODEL || role == TRF_ROLE_TRAINED_WEIGHTS;
    trf_data data;
    if (job->stage != TRF_JOB_NEW)
        (void)trf_job_refuse(job, "data cannot be added to a job that has been opened");
    else if ((unsigned)role >= TRF_ROLES || !(job->kind->roles >> role & 1))
        (void)trf_job_refuse(job, "%s takes no data of the role %d", job->kind->command, (int)role);
    else if (trf_data_take(given, TRF_PARTY(is_model ? 0 : 1), &data, &job->error) == TRF_OK)
        (void)TRF_PUSH(&job->error, job->data[role], data);
}

void trf_job_watch(trf_job *job, const trf_job_callbacks *callbacks) {
    if (job)
        (void)trf_take_sized(&job->callbacks, sizeof job->callbacks, callbacks, &job->error);
}

/* ---- Errors ---- */

trf_status trf_job_record(trf_job *job, trf_status status) {
    if (status != TRF_OK)
        trf_record(&job->error, status, "%s", trf_party_error(job->party)->message);
    return job->error.status;
}

trf_status trf_job_enter(trf_job *job, bool in_order, trf_error *error) {
    if (!job)
        return trf_refuse_input(error, "there is no job");
    if (job->error.status)
        return trf_pass_on(&job->error, error);
    return in_order ? TRF_OK
                    : trf_refuse_input(error, "a job is opened, run and committed once, in order");
}

trf_status trf_job_leave(trf_job *job, trf_status status, trf_error *error) {
    trf_job_record(job, status);
    return trf_pass_on(&job->error, error);
}

/* ---- For the job's parts ---- */

trf_status trf_job_propose(trf_job *job, const char *what, const char *text) {
    return trf_party_propose(job->party, what, text, strlen(text));
}

static void tell(trf_job *job, trf_message_kind kind, const char *text) {
    char line[sizeof job->error.message];
    trf_escape(line, sizeof line, text, TRF_ESCAPE_MESSAGE);
    if (job->callbacks.message && !trf_stretch_has_told(job, line))
        job->callbacks.message(job->callbacks.user, kind, line);
}

void trf_job_tell(trf_job *job, trf_message_kind kind, const char *text) {
    if (job->party->worker == 0)
        tell(job, kind, text);
}

void trf_job_tell_of_worker(trf_job *job, trf_message_kind kind, const char *text) {
    const trf_party *party = job->party;
    tell(job, kind,
         party->worker_count > 1 ? trf_job_text(job, "Worker %d: %s", party->worker, text) : text);
}

void trf_job_progress(trf_job *job, trf_progress progress, int64_t first, double started) {
    if (job->party->worker || progress.done <= job->progress_told)
        return;
    job->progress_told = progress.done;
    progress.size = sizeof progress;
    progress.seconds_left = (trf_now() - started) * (double)(progress.total - progress.done) /
                            (double)(progress.done - first);
    if (job->callbacks.progress)
        job->callbacks.progress(job->callbacks.user, &progress);
}

trf_status trf_job_check_cancel(trf_job *job) {
    const trf_job_callbacks *callbacks = &job->callbacks;
    if (job->session->party->cancelled || (callbacks->cancel && callbacks->cancel(callbacks->user)))
        return trf_fail_cancelled(&job->error);
    return TRF_OK;
}

bool trf_job_stores(const trf_job *job, const trf_data *data) {
    if (job->party->worker)
        return false;
    if (data->who == TRF_PUBLIC && data->path)
        return job->session->writes_public;
    return data->who & job->session->owns;
}

trf_status trf_job_compile(trf_job *job, trf_graph *graph, trf_plan **plan) {
    *plan = job->error.status ? NULL : trf_compile(job->party, graph);
    trf_graph_free(graph);
    return *plan ? TRF_OK : trf_job_record(job, trf_party_error(job->party)->status);
}

trf_status trf_job_open_sample(trf_job *job, const char *command) {
    job->stage = TRF_JOB_SPENT;
    if (!job->kind->open_sample || !job->party->plain || job->session->options.without_weights)
        return trf_job_refuse(job, "%s needs an inference job and its weights, in plaintext mode",
                              command);
    for (size_t i = 0; i < job->data[TRF_ROLE_INPUT].count; i++)
        if (job->data[TRF_ROLE_INPUT].items[i].who == TRF_SHARED)
            return trf_job_refuse(job, "%s takes no share files: it needs the values in the clear",
                                  command);
    return job->kind->open_sample(job);
}

/* ---- The stages ---- */

static trf_status open_job(trf_job *job) {
    if (job->stage != TRF_JOB_NEW)
        return job->error.status;
    job->stage = TRF_JOB_OPEN;
    job->number = ++job->party->jobs;
    TRF_TRY(job->error.status);
    if (job->session->options.without_weights)
        return trf_job_refuse(job, "a session without weights can only give a job's cost");
    return trf_job_record(job, job->kind->open(job));
}

trf_status trf_job_open(trf_job *job, trf_error *error) {
    if (!job || job->stage > TRF_JOB_OPEN)
        return trf_job_enter(job, false, error);
    return trf_job_leave(job, open_job(job), error);
}

static trf_status propose_setting(trf_job *job) {
    const trf_options *options = &job->party->options;
    TRF_TRY(trf_party_propose(job->party, "which job this is: each that is opened must be run",
                              &job->number, sizeof job->number));
    TRF_TRY(trf_job_propose(job, "the command", job->kind->command));
    TRF_TRY(trf_job_propose(job, "the precision", trf_job_text(job, "%d", options->precision)));
    TRF_TRY(trf_job_propose(job, "the rounding", trf_job_text(job, "%d", (int)options->rounding)));
    TRF_TRY(trf_job_propose(job, "the guard (--no-guard)", options->no_guard ? "off" : "on"));
    return trf_weights_propose(job->session, &job->arena);
}

static trf_status propose_and_settle(trf_job *job) {
    TRF_TRY(propose_setting(job));
    TRF_TRY(job->kind->propose(job));
    TRF_TRY(trf_job_note_settings(job));
    return trf_sources_settle(job);
}

/* A refusal is only recorded, so that the party comes to the sync point and tells of it. */
static trf_status settle(trf_job *job, void *user) {
    (void)user;
    trf_job_record(job, propose_and_settle(job));
    return TRF_OK;
}

/* Each party says whether it has refused the job, so that all stop at the same place. */
static trf_status agree_to_go_on(trf_job *job, trf_stretch before) {
    TRF_TRY(trf_job_record(job, trf_stretch_run(job, before)));
    int party = trf_meter_refuser(job);
    if (party >= 0)
        return trf_fail(&job->error, TRF_ERROR_PEER,
                        "party %d gave up before the job began; its own message says why", party);
    return TRF_OK;
}

/* The program's own proposals go with the first sync point. That adds none, so after a break they
 * are still in their list. */
static void propose_again(trf_job *job, void *count) {
    job->party->proposals.count = *(const size_t *)count;
}

static trf_status prepare(trf_job *job) {
    size_t proposed = job->party->proposals.count;
    TRF_TRY(agree_to_go_on(job, (trf_stretch){.undo = propose_again, .user = &proposed}));
    TRF_TRY(agree_to_go_on(job, (trf_stretch){.work = settle}));
    /* Plans follow from the latency, and the workers' must fit together. */
    double latency = job->party->latency;
    TRF_TRY(trf_job_record(job, trf_party_follow_first(job->party, &latency, sizeof latency)));
    job->party->latency = latency;
    if (trf_job_record(job, trf_sources_pair(job)) == TRF_OK)
        trf_job_record(job, job->kind->prepare(job));
    return agree_to_go_on(job, (trf_stretch){0});
}

static trf_status do_work(trf_job *job, bool *ids_differ) {
    TRF_TRY(trf_job_compare_workers(job));
    TRF_TRY(trf_sources_compare_ids(job, ids_differ));
    TRF_TRY(job->kind->run(job));
    return trf_job_add_up_traffic(job);
}

/* Unless the ids differ, which all three learn, a failure leaves the parties out of step. */
static void compute(trf_job *job) {
    bool ids_differ = false;
    if (trf_job_record(job, do_work(job, &ids_differ)) == TRF_OK || ids_differ)
        return;
    job->party->error = job->error;
    (void)trf_party_end(job->party, job->error.status);
}

static trf_status run_job(trf_job *job) {
    trf_stretches_begin(job);
    if (prepare(job) == TRF_OK)
        compute(job);
    if (job->party->failure.status)
        return job->error.status;
    trf_error outcome = job->error;
    trf_status status = trf_stretches_end(job);
    job->error = outcome;
    TRF_TRY(trf_job_record(job, status));
    trf_meter_finish(job);
    return trf_report_run(job);
}

trf_status trf_job_run(trf_job *job, trf_error *error) {
    if (!job || job->stage > TRF_JOB_OPEN)
        return trf_job_enter(job, false, error);
    (void)open_job(job); /* the peers must hear of its failure too */
    job->stage = TRF_JOB_RAN;
    trf_status status = trf_job_leave(job, run_job(job), error);
    trf_stretches_free(&job->stretches);
    job->kind->release(job);
    return status;
}

trf_status trf_job_commit(trf_job *job, trf_error *error) {
    TRF_TRY(trf_job_enter(job, job && job->stage == TRF_JOB_RAN, error));
    job->stage = TRF_JOB_COMMITTED;
    return trf_job_leave(job, job->party->worker ? TRF_OK : job->kind->commit(job), error);
}

const trf_data *trf_job_result(const trf_job *job, const char *name) {
    if (!job || job->stage != TRF_JOB_COMMITTED || job->error.status)
        return NULL;
    for (size_t i = 0; i < job->output_count; i++) {
        const trf_data *result = &job->outputs[i].result;
        if (result->values && (name ? trf_data_is_for(result, name) : job->output_count == 1))
            return result;
    }
    return NULL;
}

const char *trf_job_report(const trf_job *job) {
    return job ? job->report : NULL;
}

trf_status trf_job_may_write(trf_job *job, const char *path, trf_error *error) {
    TRF_TRY(trf_job_enter(job, true, error));
    trf_status status = trf_job_leave(job, trf_paths_check_other(job, path), error);
    if (status != TRF_ERROR_MEMORY)
        job->error = (trf_error){0};
    return status;
}
