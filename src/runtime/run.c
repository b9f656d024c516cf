/* Running a plan. */
#include "base/error.h"
#include "runtime/ahead.h"
#include "runtime/plan.h"

trf_status trf_run_steps(trf_plan *plan, const trf_executor *executor, uint64_t number) {
    trf_party *party = plan->party;
    plan->run_number = number;
    TRF_TRY(trf_party_end(party, trf_executor_run(plan, executor)));
    if (party->channel)
        plan->traffic = trf_channel_count(party->channel);
    TRF_TRY(trf_ports_check(plan));
    return trf_party_end(party, trf_executor_commit(plan, executor));
}

trf_status trf_run_phase(trf_plan *plan, const trf_executor *executor, uint64_t tag) {
    trf_dealt_run_wipe(&plan->dealt); /* one that a break has made useless */
    TRF_TRY(trf_party_begin(plan->party, tag));
    return trf_run_steps(plan, executor, plan->party->runs);
}

trf_status trf_check_inputs(trf_plan *plan) {
    if (!trf_plan_call(plan))
        return TRF_ERROR_INPUT;
    return trf_ports_prepare(plan, false, &(uint64_t){0});
}

void trf_mark_outputs(trf_plan *plan, bool ready) {
    for (size_t i = 0; i < plan->ports.count; i++)
        if (trf_port_is_result(&plan->ports.items[i]))
            plan->ports.items[i].ready = ready;
}

uint64_t trf_run_tag(const trf_plan *plan) {
    return trf_fingerprint(plan->hash, &plan->setup_number, sizeof plan->setup_number);
}

static trf_status set_up_and_run(trf_plan *plan, uint64_t public_inputs) {
    TRF_TRY(trf_setup(plan));
    if (trf_plan_is_dealt(plan))
        return trf_run_dealt(plan);
    return trf_run_phase(plan, &plan->run, trf_run_tag(plan) ^ public_inputs);
}

static void wipe_fed_halves(trf_plan *plan) {
    for (size_t i = 0; i < plan->ports.count; i++)
        if (plan->ports.items[i].kind == TRF_PORT_FED_HALF)
            trf_port_clear(&plan->ports.items[i]);
}

trf_status trf_run_prepared(trf_plan *plan, uint64_t public_inputs) {
    trf_status status = set_up_and_run(plan, public_inputs);
    wipe_fed_halves(plan);
    TRF_TRY(status);
    trf_mark_outputs(plan, true);
    return TRF_OK;
}

trf_status trf_run(trf_plan *plan) {
    trf_error *error = trf_plan_call(plan);
    if (!error)
        return TRF_ERROR_INPUT;
    if (plan->copies > 1)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "a plan with several batches in flight is run by trf_run_batches");
    trf_mark_outputs(plan, false);
    uint64_t public_inputs = 0;
    TRF_TRY(trf_ports_prepare(plan, false, &public_inputs));
    return trf_run_prepared(plan, public_inputs);
}
