/* A plan's time: each party's steps become a script, and the three scripts are played. */
#include "trefoil/estimate.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sized.h"
#include "device/cpu/job.h"
#include "plan/script.h"
#include "runtime/plan.h"

/* From a frame's leaving to its receiver's waking, over loopback. */
#define HOP_SECONDS 70e-6

static trf_status write_script(const trf_schedule *schedule, int party,
                               const trf_processor *processor, trf_script *script,
                               trf_error *error) {
    trf_layout_options options = {
        .party = party, .reuse = true, .slice = trf_cpu_slice(1), .lanes = 1};
    trf_layout layout;
    trf_status status = trf_layout_make(schedule, options, &layout, error);
    if (!status)
        status = trf_script_write(&layout, processor, script, error);
    trf_layout_free(&layout);
    return status;
}

static trf_status write_scripts(const trf_plan *plan, const trf_estimate_options *options,
                                trf_script scripts[3]) {
    trf_error *error = &plan->party->error;
    trf_processor processor;
    TRF_TRY(trf_processor_make(options->gemm_rate, options->word_rate, &processor, error));
    trf_schedule schedule;
    trf_status status = trf_schedule_make(&plan->circuit, &schedule, error);
    for (int party = 0; !status && party < 3; party++)
        status = write_script(&schedule, party, &processor, &scripts[party], error);
    trf_schedule_free(&schedule);
    return status;
}

/* ---- Playing ---- */

/* The first runs differ from the rest: windows still grow, and the dealer is not yet ahead. So many
 * are played, and any others take as long as the later half of those. */
static trf_status time_runs(const trf_script scripts[3], int64_t runs, trf_stage stage,
                            double *seconds, trf_error *error) {
    enum { ENOUGH_ACTIVITIES = 200000 };
    size_t activities = 1 + scripts[0].count + scripts[1].count + scripts[2].count;
    int64_t half = 1 + (int64_t)(ENOUGH_ACTIVITIES / 2 / activities);
    if (runs <= 2 * half)
        return trf_play(scripts, runs, stage, seconds, error);
    double earlier, all;
    TRF_TRY(trf_play(scripts, half, stage, &earlier, error));
    TRF_TRY(trf_play(scripts, 2 * half, stage, &all, error));
    *seconds = earlier + (all - earlier) * (double)(runs - half) / (double)half;
    return TRF_OK;
}

static trf_status play(const trf_script scripts[3], const trf_estimate_options *options,
                       int64_t runs, trf_estimate *estimate, trf_error *error) {
    trf_stage stage = {INFINITY, HOP_SECONDS, options->shared_cores ? options->shared_cores : 3};
    double without_latency;
    TRF_TRY(time_runs(scripts, runs, stage, &estimate->computing, error));
    stage.bandwidth = options->bandwidth > 0 ? options->bandwidth : INFINITY;
    TRF_TRY(time_runs(scripts, runs, stage, &without_latency, error));
    stage.latency += options->latency;
    TRF_TRY(time_runs(scripts, runs, stage, &estimate->seconds, error));
    /* On shared cores, a slower link can happen to order the work better. */
    without_latency = fmin(without_latency, estimate->seconds);
    estimate->computing = fmin(estimate->computing, without_latency);
    estimate->sending = without_latency - estimate->computing;
    estimate->waiting = estimate->seconds - without_latency;
    return TRF_OK;
}

trf_status trf_plan_estimate(trf_plan *plan, const trf_estimate_options *given, int64_t runs,
                             trf_estimate *estimate) {
    trf_error *error = trf_plan_call(plan);
    if (!error)
        return TRF_ERROR_INPUT;
    trf_estimate_options s = {0};
    trf_read_sized(&s, sizeof s, given);
    if (!estimate || runs < 0 || s.shared_cores < 0 || !isfinite(s.latency) ||
        !(s.bandwidth >= 0 && s.latency >= 0 && s.gemm_rate >= 0 && s.word_rate >= 0))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "an estimate needs a place, and runs, rates and a latency of 0 or more");
    trf_script scripts[3] = {0};
    trf_estimate known = {.size = estimate->size};
    trf_status status = write_scripts(plan, &s, scripts);
    if (!status)
        status = play(scripts, &s, runs, &known, error);
    for (int party = 0; party < 3; party++)
        free(scripts[party].items);
    trf_write_sized(estimate, &known, sizeof known);
    return status;
}
