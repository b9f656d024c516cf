/* Setting plans up and running them, with their time and traffic counted. */
#include <math.h>

#include "base/integers.h"
#include "job/job.h"
#include "runtime/plan.h"

static void count_as_setup(trf_meter *meter, const trf_plan *plan, bool with_run) {
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    meter->setup_bytes += cost.setup_bytes + (with_run ? cost.bytes : 0);
    meter->setup_rounds += cost.setup_rounds + (with_run ? cost.rounds : 0);
}

trf_status trf_meter_setup(trf_job *job, trf_plan *plan) {
    trf_meter *meter = &job->meter;
    double start = meter->plans.count ? trf_now() : meter->started;
    if (!plan->set_up) {
        TRF_TRY(trf_setup(plan));
        /* A party that only sends would otherwise start its clock while the others still set up. */
        TRF_TRY(trf_party_agree(job->party, "the end of the setup", "", 0));
        count_as_setup(meter, plan, false);
    }
    meter->setup_seconds += trf_now() - start;
    return TRF_PUSH(&job->error, meter->plans, (struct trf_metered_plan){plan, 0})
               ? TRF_OK
               : TRF_ERROR_MEMORY;
}

trf_status trf_meter_run_once(trf_job *job, trf_plan *plan) {
    TRF_TRY(trf_run(plan));
    count_as_setup(&job->meter, plan, true);
    return TRF_OK;
}

int64_t trf_runs_for(const trf_plan *plan, int64_t batches) {
    return trf_divide_up(batches, trf_plan_in_flight(plan));
}

static void count_traffic(trf_meter *meter, const trf_plan *plan, int64_t runs) {
    uint64_t bytes, rounds;
    trf_plan_traffic(plan, &bytes, &rounds);
    meter->bytes += bytes;
    meter->rounds += rounds;
    for (size_t i = 0; i < meter->plans.count; i++)
        if (meter->plans.items[i].plan == plan)
            meter->plans.items[i].runs += runs;
}

trf_status trf_meter_run(trf_job *job, trf_plan *plan) {
    TRF_TRY(trf_job_check_cancel(job));
    TRF_TRY(trf_run(plan));
    count_traffic(&job->meter, plan, 1);
    return TRF_OK;
}

trf_status trf_meter_run_batches(trf_job *job, trf_plan *plan, int64_t batches,
                                 trf_batch_call *feed, trf_batch_call *read) {
    TRF_TRY(trf_run_batches(plan, batches, feed, read, job));
    count_traffic(&job->meter, plan, trf_runs_for(plan, batches));
    return TRF_OK;
}

trf_status trf_meter_finish(trf_job *job) {
    trf_meter *meter = &job->meter;
    struct figures {
        double setup_seconds, seconds;
        uint64_t bytes, rounds;
    } all[3] = {0};
    all[job->party->number] =
        (struct figures){meter->setup_seconds, trf_now() - meter->started - meter->setup_seconds,
                         meter->bytes, meter->rounds};
    TRF_TRY(trf_party_gather(job->party, all, sizeof *all));
    meter->bytes = 0;
    for (const struct figures *told = all; told < all + 3; told++) {
        meter->setup_seconds = fmax(meter->setup_seconds, told->setup_seconds);
        meter->seconds = fmax(meter->seconds, told->seconds);
        meter->bytes += told->bytes;
        meter->rounds = trf_most_unsigned(told->rounds, meter->rounds);
    }
    return TRF_OK;
}
