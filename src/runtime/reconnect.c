/* Opening a party's links, for the first time or after something has cut it off. */
#include <math.h>

#include "base/error.h"
#include "net/network.h"
#include "runtime/party.h"

trf_status trf_party_open_links(trf_party *party, double reconnect_until) {
    trf_endpoint_options options = {.cluster = party->cluster,
                                    .self = party->number,
                                    .key = party->key,
                                    .timeout = party->options.timeout,
                                    .peers = TRF_PUBLIC,
                                    .cancelled = &party->cancelled,
                                    .reconnect_until = reconnect_until};
    party->keyed = false;
    TRF_TRY(trf_network_connect(&options, &party->channel, &party->cause, &party->error));
    party->connections++;
    return TRF_OK;
}

trf_break trf_party_break(const trf_party *party) {
    if (!party->failure.status || party->finished)
        return TRF_BREAK_NONE;
    if (party->failure.status != TRF_ERROR_PEER)
        return TRF_BREAK_OWN;
    if (trf_cause_is_link(party->cause))
        return TRF_BREAK_LINK;
    return trf_cause_is_mismatch(party->cause) ? TRF_BREAK_MISMATCH : TRF_BREAK_PEER;
}

/* What has to be the same at all parties, and is not after a break or a restart. */
typedef struct history {
    uint64_t runs, jobs, has_set_up;
    double latency;
} history;

/* The exchange has the number 1 at all three, and uses no pad. */
static trf_status merge_histories(trf_party *party) {
    history all[3] = {0};
    all[party->number] = (history){party->runs, party->jobs, party->has_set_up, party->latency};
    party->runs = 0;
    trf_status status = trf_party_gather(party, all, sizeof *all);
    party->runs = all[party->number].runs;
    TRF_TRY(status);
    for (const history *h = all; h < all + 3; h++) {
        party->runs = h->runs > party->runs ? h->runs : party->runs;
        party->jobs = h->jobs > party->jobs ? h->jobs : party->jobs;
        party->has_set_up |= h->has_set_up != 0;
        party->latency = fmax(party->latency, h->latency);
    }
    party->runs++;
    return TRF_OK;
}

static trf_status start_afresh(trf_party *party, double deadline) {
    trf_party_call(party);
    trf_channel_close(party->channel);
    party->channel = NULL;
    party->failure = (trf_error){0};
    party->finished = false;
    return trf_party_end(party, trf_party_open_links(party, deadline));
}

trf_status trf_party_reconnect(trf_party *party) {
    party->proposals.count = 0;
    if (!party->cluster)
        return trf_party_connect(party);
    double deadline = trf_now() + party->options.timeout;
    for (;;) {
        TRF_TRY(start_afresh(party, deadline));
        /* A link can be open at this end and already lost at the other. */
        trf_status status = merge_histories(party);
        if (status != TRF_ERROR_PEER || trf_cause_is_final(party->cause) || trf_now() > deadline)
            return status;
    }
}
