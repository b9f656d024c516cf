/* Setting plans up and running them, with their time and traffic counted. */
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "job/job.h"
#include "runtime/plan.h"

static void count_as_setup(trf_meter *meter, const trf_plan *plan, bool with_run) {
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    meter->traffic.setup_bytes += cost.setup_bytes + (with_run ? cost.bytes : 0);
    meter->traffic.setup_rounds += cost.setup_rounds + (with_run ? cost.rounds : 0);
}

typedef struct setup {
    trf_plan *plan;
    trf_setup_feeder *feed;
    trf_cost cost; /* before the setup, which adds to it */
} setup;

static trf_status set_up(trf_job *job, void *user) {
    const setup *s = user;
    if (s->feed)
        TRF_TRY(s->feed(job, s->plan));
    return trf_setup(s->plan);
}

static void undo_setup(trf_job *job, void *user) {
    (void)job;
    const setup *s = user;
    trf_plan_forget_setup(s->plan);
    s->plan->cost = s->cost;
}

trf_status trf_meter_setup(trf_job *job, trf_plan *plan, trf_setup_feeder *feed) {
    trf_meter *meter = &job->meter;
    double start = meter->plans.count ? trf_now() : meter->started;
    if (!plan->set_up) {
        /* Its sync point also keeps a party that only sends from starting its clock early. */
        TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = set_up,
                                                   .undo = undo_setup,
                                                   .user = &(setup){plan, feed, plan->cost}}));
        count_as_setup(meter, plan, false);
    }
    meter->setup_seconds += trf_now() - start;
    return TRF_PUSH(&job->error, meter->plans, (struct trf_metered_plan){.plan = plan})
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
    meter->traffic.bytes += bytes;
    meter->traffic.rounds += rounds;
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

void trf_meter_mark(trf_meter *meter) {
    meter->marked = meter->traffic;
    for (size_t i = 0; i < meter->plans.count; i++)
        meter->plans.items[i].marked_runs = meter->plans.items[i].runs;
}

void trf_meter_return(trf_meter *meter) {
    meter->traffic = meter->marked;
    for (size_t i = 0; i < meter->plans.count; i++)
        meter->plans.items[i].runs = meter->plans.items[i].marked_runs;
}

/* What a party says at a sync point. */
typedef struct figures {
    double setup_seconds, seconds;
    uint64_t bytes, rounds, has_error;
} figures;

_Static_assert(sizeof(figures) == TRF_SYNC_BYTES, "they are sent as they are");

trf_status trf_meter_sync(trf_job *job) {
    const trf_meter *meter = &job->meter;
    figures own = {meter->setup_seconds, trf_now() - meter->started - meter->setup_seconds,
                   meter->traffic.bytes, meter->traffic.rounds, job->error.status != TRF_OK};
    return trf_party_sync(job->party, (const uint8_t *)&own);
}

static figures said_by(const trf_job *job, int party) {
    figures said;
    memcpy(&said, job->party->sync.said[party], sizeof said);
    return said;
}

int trf_meter_refuser(const trf_job *job) {
    for (int party = 0; party < 3; party++)
        if (said_by(job, party).has_error)
            return party;
    return -1;
}

void trf_meter_finish(trf_job *job) {
    trf_meter *meter = &job->meter;
    meter->traffic.bytes = 0;
    for (int party = 0; party < 3; party++) {
        figures said = said_by(job, party);
        meter->setup_seconds = fmax(meter->setup_seconds, said.setup_seconds);
        meter->seconds = fmax(meter->seconds, said.seconds);
        meter->traffic.bytes += said.bytes;
        meter->traffic.rounds = trf_most_unsigned(said.rounds, meter->traffic.rounds);
    }
}
