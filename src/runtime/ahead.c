#include "runtime/ahead.h"

#include <stdlib.h>

#include "base/error.h"
#include "runtime/plan.h"

/* Dealing a run and using it each have a tag of their own, which no other run of the plan has. */
static uint64_t tag_of(const trf_plan *plan, uint64_t dealt_number) {
    return trf_fingerprint(trf_run_tag(plan), &dealt_number, sizeof dealt_number);
}

static bool involves_dealer(const trf_port *port) {
    return port->parties & TRF_PARTY(TRF_DEALER) &&
           (trf_port_is_result(port) || (port->used && !trf_port_enters_at_setup(port)));
}

bool trf_plan_can_deal_ahead(const trf_plan *plan) {
    if (!plan || plan->parameters.count)
        return false;
    for (size_t i = 0; i < plan->ports_a_copy; i++)
        if (involves_dealer(&plan->ports.items[i]))
            return false;
    /* Only by the tags on each other's messages do the two notice that they use different pads. */
    const uint64_t(*bytes)[3] = plan->cost.link_bytes;
    for (int p = 0; p < 2; p++)
        if (!bytes[p][!p] || bytes[p][TRF_DEALER] || bytes[TRF_DEALER][p] > TRF_MOST_DEALT_BYTES)
            return false;
    return true;
}

/* A new setup has other masks, and a new connection other keys. */
bool trf_plan_is_dealt(const trf_plan *plan) {
    return plan && plan->party && plan->party->channel && plan->set_up &&
           plan->dealt.number > plan->setup_number &&
           plan->dealt.connection == plan->party->connections;
}

void trf_dealt_run_wipe(trf_dealt_run *dealt) {
    trf_free_secret(dealt->bytes, dealt->size);
    *dealt = (trf_dealt_run){0};
}

static trf_status keep_dealers_bytes(trf_plan *plan) {
    trf_party *party = plan->party;
    trf_dealt_run *dealt = &plan->dealt;
    size_t size = plan->cost.link_bytes[TRF_DEALER][party->number];
    dealt->bytes = malloc(size + 1);
    if (!dealt->bytes)
        return trf_fail_memory(&party->error);
    dealt->size = size;
    trf_piece all = {TRF_DEALER, dealt->bytes, size};
    TRF_TRY(trf_channel_exchange(party->channel, NULL, 0, &all, 1, false, &party->error));
    plan->traffic = trf_channel_count(party->channel);
    return TRF_OK;
}

trf_status trf_deal_ahead(trf_plan *plan) {
    trf_error *error = trf_plan_call(plan);
    if (!error)
        return TRF_ERROR_INPUT;
    if (!trf_plan_can_deal_ahead(plan))
        return trf_fail(error, TRF_ERROR_INPUT, "party 2 cannot work ahead on this plan");
    if (!plan->set_up)
        return trf_fail(error, TRF_ERROR_INPUT, "party 2 can work ahead only after the setup");
    if (trf_plan_is_dealt(plan))
        return TRF_OK;
    trf_party *party = plan->party;
    trf_dealt_run_wipe(&plan->dealt);
    TRF_TRY(trf_party_begin(party, tag_of(plan, 0)));
    trf_status status = party->number == TRF_DEALER
                            ? trf_run_steps(plan, &plan->run, party->runs)
                            : trf_party_end(party, keep_dealers_bytes(plan));
    plan->dealt.number = party->runs;
    plan->dealt.connection = party->connections;
    if (status)
        trf_dealt_run_wipe(&plan->dealt);
    return status;
}

trf_status trf_run_dealt(trf_plan *plan) {
    trf_party *party = plan->party;
    trf_dealt_run dealt = plan->dealt;
    plan->dealt = (trf_dealt_run){0};
    plan->traffic = (trf_channel_counters){0};
    trf_status status = trf_party_begin(party, tag_of(plan, dealt.number));
    if (!status && party->number != TRF_DEALER) {
        trf_cursor kept = {.next = dealt.bytes, .left = dealt.size};
        plan->transfer.dealt = &kept;
        status = trf_run_steps(plan, &plan->run, dealt.number);
        plan->transfer.dealt = NULL;
    }
    trf_dealt_run_wipe(&dealt);
    return status;
}
