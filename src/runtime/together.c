/* What parties do together apart from running plans: connecting, comparing notes and parting. */
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "net/flow.h"
#include "runtime/workers.h"

enum { ANNOUNCE = 1, AGREE, DRAW, GATHER, HAND_OVER, GATHER_UNEVEN };

/* A goodbye after a job is tried so often, and waits so long for peers that may have left. */
enum { GOODBYE_TRIES = 10 };
#define GOODBYE_SECONDS 2.0

/* What a party can send before its peers take any of it, with room to spare. */
enum { SURE_CREDIT = TRF_FIRST_WINDOW / 4 };

uint64_t trf_fingerprint(uint64_t hash, const void *data, size_t bytes) {
    const uint64_t key[2] = {hash, bytes};
    crypto_shorthash((uint8_t *)&hash, data, bytes, (const uint8_t *)key);
    return hash;
}

trf_status trf_party_end(trf_party *party, trf_status status) {
    if (status && !party->plain && !party->failure.status) {
        /* Over links that work, a peer can be at fault only by what it said. */
        if (party->channel && !trf_channel_has_failed(party->channel, &party->cause))
            party->cause = TRF_CAUSE_OTHER_TAG;
        party->failure = party->error;
        party->failure.status = status;
        trf_channel_close(party->channel);
        party->channel = NULL;
    }
    return status;
}

static trf_status check_cancelled(trf_party *party) {
    return party->cancelled ? trf_party_end(party, trf_fail_cancelled(&party->error)) : TRF_OK;
}

static trf_status connect_once(trf_party *party) {
    TRF_TRY(check_cancelled(party));
    if (party->failure.status)
        return trf_fail(&party->error, party->failure.status, "%s", party->failure.message);
    if (!party->channel && !party->plain)
        TRF_TRY(trf_party_open_links(party));
    if (party->keyed)
        return TRF_OK;
    if (party->channel) {
        trf_channel_set_cancel_flag(party->channel, &party->cancelled);
        party->keys = *trf_channel_shared_keys(party->channel);
    }
    uint8_t keys[TRF_RANDOM_KEYS][16] = {0};
    memcpy(keys, party->keys.pair, sizeof party->keys.pair);
    trf_status status =
        party->device->ops->set_keys(party->device, (const uint8_t(*)[16])keys, &party->error);
    sodium_memzero(keys, sizeof keys);
    party->keyed = !status;
    return status;
}

static trf_status begin(trf_party *party, uint64_t tag) {
    party->at_rest = false;
    TRF_TRY(trf_party_end(party, connect_once(party)));
    if (++party->runs >> (64 - TRF_STREAM_BITS))
        return trf_party_end(party,
                             trf_fail(&party->error, TRF_ERROR_INPUT,
                                      "the party's run numbers are used up; start all three anew"));
    if (party->channel)
        trf_channel_begin(party->channel, trf_fingerprint(tag, &party->runs, sizeof party->runs));
    return TRF_OK;
}

trf_status trf_party_swap(trf_party *party, void *items, size_t bytes) {
    trf_piece sends[2], receives[2];
    for (int i = 0; i < 2; i++) {
        int peer = (party->number + 1 + i) % 3;
        sends[i] = (trf_piece){peer, (char *)items + (size_t)party->number * bytes, bytes};
        receives[i] = (trf_piece){peer, (char *)items + (size_t)peer * bytes, bytes};
    }
    return trf_party_end(
        party, trf_channel_exchange(party->channel, sends, 2, receives, 2, false, &party->error));
}

/* ---- Agreeing ---- */

/* What each party says in an agreement. */
typedef struct ballot {
    uint8_t digest[TRF_DIGEST_BYTES];
    uint32_t round_trips[3]; /* to each party, in microseconds */
} ballot;

/* Noise only adds to a time, so of a link's two ends the one with the shorter is right. */
static double longest_delay(const ballot ballots[3]) {
    double longest = 0;
    for (int a = 0; a < 3; a++) {
        int b = (a + 1) % 3;
        longest = fmax(longest, fmin(ballots[a].round_trips[b], ballots[b].round_trips[a]));
    }
    return longest / 2e6;
}

/* Finds the peers whose digest is another. Unless all three are the same, each party finds one. */
static trf_status compare(trf_party *party, const uint8_t *digest, trf_parties *differing) {
    TRF_TRY(begin(party, AGREE));
    ballot ballots[3] = {0}, *own = &ballots[party->number];
    memcpy(own->digest, digest, sizeof own->digest);
    for (int peer = 0; peer < 3; peer++)
        own->round_trips[peer] =
            (uint32_t)fmin(1e6 * trf_channel_round_trip(party->channel, peer), UINT32_MAX);
    TRF_TRY(trf_party_swap(party, ballots, sizeof *own));
    party->latency = longest_delay(ballots);
    *differing = 0;
    for (int peer = 0; peer < 3; peer++)
        if (memcmp(digest, ballots[peer].digest, sizeof own->digest) != 0)
            *differing |= TRF_PARTY(peer);
    return TRF_OK;
}

static trf_status disagree(trf_party *party, trf_parties differing, const char *what) {
    int first = __builtin_ctz(differing);
    trf_parties second = differing & ~TRF_PARTY(first);
    if (second)
        trf_record(&party->error, TRF_ERROR_PEER, "parties %d and %d disagree with party %d on %s",
                   first, __builtin_ctz(second), party->number, what);
    else
        trf_record(&party->error, TRF_ERROR_PEER, "party %d disagrees with party %d on %s", first,
                   party->number, what);
    return trf_party_end(party, TRF_ERROR_PEER);
}

/* One exchange compares all proposals. Only if that fails are they gone through, to name one. */
static trf_status compare_proposals(trf_party *party) {
    static const trf_proposal past_the_end = {.what = "what there is to agree on"};
    size_t count = party->proposals.count;
    uint8_t all[TRF_DIGEST_BYTES];
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof all);
    for (size_t i = 0; i < count; i++)
        crypto_generichash_update(&hash, party->proposals.items[i].digest, sizeof all);
    crypto_generichash_final(&hash, all, sizeof all);
    trf_parties differing;
    TRF_TRY(compare(party, all, &differing));
    if (!differing)
        return TRF_OK;
    for (size_t i = 0; i < count; i++) {
        trf_parties here;
        TRF_TRY(compare(party, party->proposals.items[i].digest, &here));
        if (here)
            return disagree(party, here, party->proposals.items[i].what);
    }
    /* A peer has more, and must get an answer to its next. */
    TRF_TRY(compare(party, past_the_end.digest, &(trf_parties){0}));
    return disagree(party, differing, past_the_end.what);
}

static trf_status settle_proposals(trf_party *party) {
    trf_status status = party->proposals.count ? compare_proposals(party) : check_cancelled(party);
    party->proposals.count = 0;
    return status;
}

trf_status trf_party_propose(trf_party *party, const char *what, const void *data, size_t bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    trf_proposal proposal;
    (void)snprintf(proposal.what, sizeof proposal.what, "%s", what);
    crypto_generichash(proposal.digest, sizeof proposal.digest, data, bytes, NULL, 0);
    return party->plain || TRF_PUSH(error, party->proposals, proposal) ? TRF_OK : TRF_ERROR_MEMORY;
}

trf_status trf_party_agree(trf_party *party, const char *what, const void *data, size_t bytes) {
    TRF_TRY(trf_party_propose(party, what, data, bytes));
    return settle_proposals(party);
}

double trf_party_latency(const trf_party *party) {
    return party ? party->latency : 0;
}

/* ---- All else ---- */

trf_status trf_party_begin(trf_party *party, uint64_t tag) {
    TRF_TRY(settle_proposals(party));
    return begin(party, tag);
}

trf_status trf_party_connect(trf_party *party) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_party_call(party);
    return trf_party_end(party, connect_once(party));
}

static trf_status say_goodbye(trf_party *party) {
    TRF_TRY(trf_party_connect(party));
    TRF_TRY(settle_proposals(party));
    return trf_party_end(party, trf_channel_goodbye(party->channel, &party->error));
}

/* All three have their results, so a broken link is no failure. It reconnects for the sake of a
 * peer that is still at the job's end. */
static trf_status say_goodbye_at_rest(trf_party *party) {
    trf_status status = say_goodbye(party);
    for (int tries = 1; tries < GOODBYE_TRIES && trf_party_may_recover(party); tries++) {
        status = trf_party_recover(party, fmin(party->options.timeout, GOODBYE_SECONDS));
        if (status)
            break;
        status = say_goodbye(party);
    }
    if (trf_party_break(party) != TRF_BREAK_LINK)
        return status;
    party->failure = *trf_party_call(party);
    return TRF_OK;
}

trf_status trf_party_finish(trf_party *party) {
    if (!party || party->plain)
        return trf_party_connect(party);
    TRF_TRY(party->at_rest && !party->proposals.count ? say_goodbye_at_rest(party)
                                                      : say_goodbye(party));
    trf_channel_close(party->channel);
    party->channel = NULL;
    party->finished = true;
    trf_record(&party->failure, TRF_ERROR_INPUT, "the party has already finished");
    return trf_party_await_workers(party);
}

static trf_status send_from(trf_party *party, uint64_t tag, int from, trf_parties to, void *data,
                            size_t bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    if (from < 0 || from > 2)
        return trf_fail(error, TRF_ERROR_INPUT, "there is no party %d", from);
    TRF_TRY(trf_party_begin(party, tag));
    if (party->plain || !bytes)
        return TRF_OK;
    trf_parties receivers = to & ~TRF_PARTY(from);
    trf_piece sends[2] = {0}, receive = {from, data, bytes};
    size_t send_count = 0, receive_count = trf_party_is(party, receivers) ? 1 : 0;
    for (int peer = 0; peer < 3; peer++)
        if (from == party->number && receivers & TRF_PARTY(peer))
            sends[send_count++] = (trf_piece){peer, data, bytes};
    return trf_party_end(party, trf_channel_exchange(party->channel, sends, send_count, &receive,
                                                     receive_count, false, error));
}

trf_status trf_party_announce(trf_party *party, int from, void *data, size_t bytes) {
    return send_from(party, ANNOUNCE + (bytes << 8), from, TRF_PUBLIC, data, bytes);
}

trf_status trf_party_hand_over(trf_party *party, int from, trf_parties to, void *data,
                               size_t bytes) {
    uint64_t tag = trf_fingerprint(HAND_OVER + (bytes << 8), &to, sizeof to);
    return send_from(party, tag, from, to, data, bytes);
}

trf_status trf_party_gather(trf_party *party, void *items, size_t bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_party_call(party);
    TRF_TRY(trf_party_begin(party, GATHER + (bytes << 8)));
    return party->plain ? TRF_OK : trf_party_swap(party, items, bytes);
}

trf_status trf_party_sync(trf_party *party, const uint8_t said[TRF_SYNC_BYTES]) {
    uint8_t all[3][TRF_SYNC_BYTES] = {0};
    memcpy(all[party->number], said, sizeof *all);
    TRF_TRY(trf_party_gather(party, all, sizeof *all));
    memcpy(party->sync.said, all, sizeof all);
    party->sync.number++;
    return TRF_OK;
}

/* The data's head goes with its length, before this party knows how much it has to receive. */
static trf_status swap_uneven(trf_party *party, char *items, size_t room, size_t bytes[3]) {
    int self = party->number;
    uint64_t lengths[3] = {0};
    lengths[self] = bytes[self];
    char *own = items + (size_t)self * room;
    size_t head = bytes[self] < SURE_CREDIT ? bytes[self] : SURE_CREDIT;
    trf_piece sends[4], receives[2];
    for (int i = 0; i < 2; i++) {
        int peer = (self + 1 + i) % 3;
        sends[i] = (trf_piece){peer, &lengths[self], sizeof *lengths};
        sends[2 + i] = (trf_piece){peer, own, head};
        receives[i] = (trf_piece){peer, &lengths[peer], sizeof *lengths};
    }
    TRF_TRY(trf_channel_exchange(party->channel, sends, 4, receives, 2, false, &party->error));
    for (int i = 0; i < 2; i++) {
        int peer = (self + 1 + i) % 3;
        if (lengths[peer] > room)
            return trf_fail(&party->error, TRF_ERROR_PEER,
                            "party %d sent more than the %zu bytes that party %d has room for",
                            peer, room, self);
        bytes[peer] = (size_t)lengths[peer];
        sends[i] = (trf_piece){peer, own + head, bytes[self] - head};
        receives[i] = (trf_piece){peer, items + (size_t)peer * room, bytes[peer]};
    }
    return trf_channel_exchange(party->channel, sends, 2, receives, 2, false, &party->error);
}

trf_status trf_party_gather_uneven(trf_party *party, void *items, size_t room, size_t bytes[3]) {
    trf_error *error = trf_party_call(party);
    if (bytes[party->number] > room)
        return trf_fail(error, TRF_ERROR_INTERNAL, "%zu bytes do not fit the room for %zu",
                        bytes[party->number], room);
    TRF_TRY(trf_party_begin(party, GATHER_UNEVEN));
    if (!party->plain)
        return trf_party_end(party, swap_uneven(party, items, room, bytes));
    bytes[1] = bytes[2] = 0;
    return TRF_OK;
}

trf_status trf_party_common_random(trf_party *party, void *data, size_t bytes) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_party_call(party);
    TRF_TRY(trf_party_begin(party, DRAW));
    uint8_t seed[randombytes_SEEDBYTES];
    crypto_generichash(seed, sizeof seed, (const uint8_t *)&party->runs, sizeof party->runs,
                       party->keys.pair[party->number], sizeof party->keys.pair[0]);
    randombytes_buf_deterministic(data, bytes, seed);
    sodium_memzero(seed, sizeof seed);
    return TRF_OK;
}
