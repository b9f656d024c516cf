/* Opening a party's links, for the first time or after something has cut it off. */
#include <math.h>
#include <sodium.h>
#include <string.h>

#include "base/error.h"
#include "base/integers.h"
#include "net/network.h"
#include "runtime/party.h"

/* A party whose two links are reset at once looks as if it was killed, unless it calls again. */
#define SECONDS_FOR_THE_KILLED 1.0

/* What has to be the same at all parties, and is not after a break or a restart. */
typedef struct history {
    uint64_t ids[3], runs, connections, has_set_up;
    double latency;
    trf_sync_point sync;
    int32_t worker, worker_count;
} history;

/* Keys do not tell a peer from one that was restarted, or from its twin in another job. */
static bool is_reunion(const history all[3]) {
    for (const history *h = all; h < all + 3; h++)
        for (int p = 0; p < 3; p++)
            if (h->ids[p] && h->ids[p] != all[p].ids[p])
                return false;
    return true;
}

static trf_status check_trio(trf_party *party, const history all[3]) {
    if (all[0].worker_count != all[1].worker_count || all[0].worker_count != all[2].worker_count)
        return trf_fail(&party->error, TRF_ERROR_PEER,
                        "the parties have unequal numbers of workers: party 0 has %d, party 1 has "
                        "%d and party 2 has %d",
                        all[0].worker_count, all[1].worker_count, all[2].worker_count);
    if (all[0].worker != all[1].worker || all[0].worker != all[2].worker)
        return trf_fail(&party->error, TRF_ERROR_PEER,
                        "the cluster files list the workers in different orders: the parties' "
                        "workers %d, %d and %d have met",
                        all[0].worker, all[1].worker, all[2].worker);
    return TRF_OK;
}

/* The exchange uses no pad, and so needs no run number. */
static trf_status merge_histories(trf_party *party, bool same_peers) {
    while (!party->ids[party->number])
        randombytes_buf(&party->ids[party->number], sizeof *party->ids);
    history all[3] = {0};
    all[party->number] = (history){{party->ids[0], party->ids[1], party->ids[2]},
                                   party->runs,
                                   party->connections,
                                   party->has_set_up,
                                   party->latency,
                                   party->sync,
                                   party->worker,
                                   party->worker_count};
    trf_channel_begin(party->channel, 0);
    TRF_TRY(trf_party_swap(party, all, sizeof *all));
    TRF_TRY(check_trio(party, all));
    if (same_peers && !is_reunion(all))
        return trf_fail(&party->error, TRF_ERROR_PEER,
                        "a party has been restarted or belongs to another job, and lacks this "
                        "one's shares");
    for (int p = 0; p < 3; p++) {
        const history *h = &all[p];
        party->ids[p] = h->ids[p];
        party->runs = trf_most_unsigned(party->runs, h->runs);
        party->connections = trf_most_unsigned(party->connections, h->connections);
        party->has_set_up |= h->has_set_up != 0;
        party->latency = fmax(party->latency, h->latency);
        if (h->sync.number > party->sync.number)
            party->sync = h->sync;
    }
    party->runs++;
    party->connections++;
    party->sync_at_connection = party->sync.number;
    return TRF_OK;
}

static trf_status open_links(trf_party *party, double reconnect_until, bool same_peers) {
    trf_endpoint_options options = {.cluster = party->cluster,
                                    .self = party->number,
                                    .key = party->key,
                                    .timeout = party->options.timeout,
                                    .threads = party->options.threads,
                                    .peers = TRF_PUBLIC,
                                    .cancelled = &party->cancelled,
                                    .reconnect_until = reconnect_until};
    party->keyed = false;
    TRF_TRY(trf_network_connect(&options, &party->channel, &party->cause, &party->error));
    return merge_histories(party, same_peers);
}

trf_status trf_party_open_links(trf_party *party) {
    return open_links(party, 0, false);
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

/* A party that stopped waiting at a sync point must not take the next one for it. */
static trf_status reopen(trf_party *party, double deadline, bool same_peers) {
    TRF_TRY(open_links(party, deadline, same_peers));
    if (party->sync.number >= party->sync_due)
        return TRF_OK;
    return trf_party_sync(party, party->sync.said[party->number]);
}

/* A link can be open at this end and already lost at the other, so it may take several tries. */
static trf_status reconnect_within(trf_party *party, double seconds, bool same_peers) {
    double deadline = trf_now() + seconds;
    party->proposals.count = 0;
    party->finished = false;
    for (;;) {
        trf_party_call(party);
        trf_channel_close(party->channel);
        party->channel = NULL;
        party->failure = (trf_error){0};
        trf_status status = trf_party_end(party, reopen(party, deadline, same_peers));
        if (status != TRF_ERROR_PEER || trf_cause_is_final(party->cause) || trf_now() > deadline)
            return status;
    }
}

trf_status trf_party_reconnect(trf_party *party) {
    party->sync_due = 0;
    if (party->cluster)
        return reconnect_within(party, party->options.timeout, false);
    party->proposals.count = 0;
    return trf_party_connect(party);
}

bool trf_party_may_recover(const trf_party *party) {
    trf_break kind = trf_party_break(party);
    return party->cluster &&
           (kind == TRF_BREAK_LINK || (kind == TRF_BREAK_PEER && party->cause == TRF_CAUSE_KILLED));
}

trf_status trf_party_recover(trf_party *party, double seconds) {
    trf_error first = party->failure;
    trf_cause cause = party->cause;
    bool killed = cause == TRF_CAUSE_KILLED;
    trf_status status =
        reconnect_within(party, killed ? fmin(seconds, SECONDS_FOR_THE_KILLED) : seconds, true);
    if (!status || status == TRF_ERROR_CANCELLED || trf_cause_is_giving_up(party->cause))
        return status;
    trf_error second = party->error;
    trf_party_call(party);
    if (killed)
        party->error = first;
    else
        trf_record(&party->error, TRF_ERROR_PEER, "%s, and reconnecting failed: %s", first.message,
                   second.message);
    party->failure = party->error;
    party->cause = cause;
    return TRF_ERROR_PEER;
}
