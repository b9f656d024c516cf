#include "job/forecast.h"

#include "base/integers.h"
#include "job/report.h"
#include "runtime/plan.h"

trf_status trf_forecast_add(trf_job *job, trf_forecast *forecast, trf_plan *plan, int64_t runs) {
    TRF_TRY(trf_plan_check_weights(plan));
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    forecast->bytes += (uint64_t)runs * cost.bytes;
    for (int p = 0; p < 3; p++) {
        forecast->party_rounds[p] += (uint64_t)runs * cost.party_rounds[p];
        forecast->memory[p] = trf_most_unsigned(forecast->memory[p], cost.memory[p]);
    }
    forecast->host_memory += cost.host_memory;
    trf_report_layers(job, forecast->layers, plan, runs);

    trf_estimate time = {.size = sizeof time};
    TRF_TRY(trf_plan_estimate(plan, &forecast->setting, runs, &time));
    forecast->time.seconds += time.seconds;
    forecast->time.computing += time.computing;
    forecast->time.sending += time.sending;
    forecast->time.waiting += time.waiting;
    return TRF_OK;
}

static json_t *figures(trf_job *job, const trf_forecast *f) {
    uint64_t rounds = trf_most_unsigned(f->party_rounds[0],
                                        trf_most_unsigned(f->party_rounds[1], f->party_rounds[2]));
    return json_pack("{s:I, s:I, s:[I,I,I], s:I, s:f, s:{s:f, s:f, s:f}, s:O, s:o}", "bytes",
                     (json_int_t)f->bytes, "rounds", (json_int_t)rounds, "memory",
                     (json_int_t)f->memory[0], (json_int_t)f->memory[1], (json_int_t)f->memory[2],
                     "host_memory", (json_int_t)f->host_memory, "estimated_seconds",
                     f->time.seconds, "estimate", "waiting", f->time.waiting, "sending",
                     f->time.sending, "computing", f->time.computing, "layers", f->layers,
                     "knowledge", trf_forecast_knowledge(job, f));
}

static trf_status forecast_job(trf_job *job, const trf_estimate_options *setting) {
    if (!job->kind->forecast)
        return trf_job_refuse(job, "the cost of %s is not known beforehand", job->kind->command);
    trf_forecast forecast = {
        .report = trf_report_new(job, "cost"), .layers = json_array(), .knowledge = json_array()};
    if (!trf_take_sized(&forecast.setting, sizeof forecast.setting, setting, &job->error) &&
        !trf_job_record(job, job->kind->forecast(job, &forecast))) {
        job->kind->report(job, forecast.report);
        if (json_object_update_new(forecast.report, figures(job, &forecast)))
            (void)trf_fail_memory(&job->error);
        else
            (void)trf_report_keep(job, json_incref(forecast.report));
    }
    json_decref(forecast.report);
    json_decref(forecast.layers);
    json_decref(forecast.knowledge);
    return job->error.status;
}

/* A simulated party compiles the job, since the session's may be in plaintext mode. */
static trf_status forecast_on_shares(trf_job *job, const trf_estimate_options *setting) {
    for (size_t i = 0; i < job->session->owner_count; i++) {
        const trf_data *weights = &job->session->owners[i].data;
        if (weights->who == TRF_SHARED)
            return trf_job_refuse(job, "cost takes no share files: give %s.onnx", weights->path);
    }
    TRF_TRY(trf_weights_read_at_hand(job->session, &job->error));
    trf_options options = job->party->options;
    options.device = TRF_DEVICE_CPU;
    options.threads = 1;
    trf_party *parties[3];
    TRF_TRY(trf_party_simulated(&options, parties, &job->error));
    job->party = parties[0];
    trf_status status = forecast_job(job, setting);
    job->kind->release(job);
    job->party = job->session->party;
    for (int i = 0; i < 3; i++)
        trf_party_free(parties[i]);
    return status;
}

trf_status trf_job_cost(trf_job *job, const trf_estimate_options *setting, trf_error *error) {
    TRF_TRY(trf_job_enter(job, job && job->stage == TRF_JOB_NEW, error));
    job->stage = TRF_JOB_SPENT;
    job->imagined = true;
    return trf_job_leave(job, forecast_on_shares(job, setting), error);
}
