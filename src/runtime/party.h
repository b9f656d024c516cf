/* A party, as the layers above the runtime see it. */
#ifndef TRF_RUNTIME_PARTY_H
#define TRF_RUNTIME_PARTY_H

#include <stdatomic.h>

#include "base/arena.h"
#include "device/device.h"
#include "net/channel.h"
#include "runtime/store.h"
#include "trefoil/party.h"

enum { TRF_DIGEST_BYTES = 32, TRF_SYNC_BYTES = 40 };

/* Something that the parties have yet to compare. */
typedef struct trf_proposal {
    char what[sizeof((trf_error){0}.message)];
    uint8_t digest[TRF_DIGEST_BYTES];
} trf_proposal;

/* What has cut a party off from its peers. */
typedef enum trf_break {
    TRF_BREAK_NONE,
    /* A connection was reset or cut, or lost or damaged a frame. The peer may be running. */
    TRF_BREAK_LINK,
    /* A peer is absent, was killed, fell silent or gave up. */
    TRF_BREAK_PEER,
    /* Keys, cluster files, versions, twins, a failed agreement, or not the same job. */
    TRF_BREAK_MISMATCH,
    /* This party's own failure, or a cancellation. */
    TRF_BREAK_OWN
} trf_break;

/* The latest sync point that a party knows to have been passed, and what each party said there. */
typedef struct trf_sync_point {
    uint64_t number;
    uint8_t said[3][TRF_SYNC_BYTES];
} trf_sync_point;

struct trf_party {
    trf_options options; /* with the defaults filled in, and its own copy of `cublas` */
    int number;
    bool plain;
    atomic_bool cancelled;
    trf_error error;
    const trf_tensor *culprit; /* the node that a failed check of plaintext mode names */

    trf_device *device;
    trf_channel *channel; /* NULL until it connects, after it fails, and in plaintext mode */
    trf_cluster *cluster;
    trf_key *key;
    trf_channel_keys keys;
    bool keyed;
    trf_error failure;    /* what cut it off from its peers, until it reconnects */
    trf_cause cause;      /* of that, if it is TRF_ERROR_PEER */
    bool finished;        /* that is only its own goodbye */
    uint64_t connections; /* the most that any of the three has made */
    uint64_t ids[3];      /* random, one for each trf_party: its own, and its latest peers' or 0 */
    trf_sync_point sync;
    uint64_t sync_at_connection; /* its number when the latest connection was made */
    uint64_t sync_due; /* the number of one that it has stopped waiting at; see trf_party_recover */
    bool at_rest;      /* all three have done a job's work, and this one has begun nothing since */
    uint64_t runs;     /* counts all that is done together, so that no randomness is used twice */
    uint64_t jobs;     /* that it has opened */
    TRF_LIST(trf_proposal) proposals;
    double latency; /* see trf_party_latency */

    struct trf_workers *workers; /* or NULL; `cluster` then has just this worker's trio */
    int worker, worker_count;    /* 0 and 1 without them */

    trf_store store;
    bool has_set_up; /* some plan, if only one that is gone; so it is the same at all parties */
    TRF_LIST(struct trf_plan *) plans; /* the oldest first */
};

/* Replaces the party's device, before any plan is set up. The party closes it. */
void trf_party_use_device(trf_party *party, trf_device *device);

/* Every public call starts with this, which forgets the previous call's error. */
trf_error *trf_party_call(trf_party *party);

/* Starts something that all parties do together, and that `tag` tells from anything else. It
 * connects if need be, compares what has been proposed, and gives the run a number of its own in
 * party->runs. */
trf_status trf_party_begin(trf_party *party, uint64_t tag);

/* Passes on the status of something done together. A failure there leaves the parties out of
 * step, so it tells the peers and makes every later attempt fail. */
trf_status trf_party_end(trf_party *party, trf_status status);

/* Together: party `from` sends `bytes` to the parties `to`, other than itself. A party that is
 * neither receives nothing and may give NULL, but can tell how much passed. In plaintext mode it
 * does nothing. */
trf_status trf_party_hand_over(trf_party *party, int from, trf_parties to, void *data,
                               size_t bytes);

/* Together: each party tells the others public data of its own length, at most `room` bytes, in the
 * time of one announcement, or of two if one has more than 1 MiB. `items` has room for three times
 * `room`, and party i's starts at i * room. `bytes[own]` goes in, and all three come out. A peer's
 * length above `room` is an error. */
trf_status trf_party_gather_uneven(trf_party *party, void *items, size_t room, size_t bytes[3]);

/* Together: returns once all three have come here, and sets party->sync. If that fails at this
 * party but not at another, reconnecting sets it. */
trf_status trf_party_sync(trf_party *party, const uint8_t said[TRF_SYNC_BYTES]);

/* On open links: sends this party's one of the three items of `bytes` to its peers, and receives
 * theirs. */
trf_status trf_party_swap(trf_party *party, void *items, size_t bytes);

/* A hash that continues from `hash`, to notice parties that differ by mistake. */
uint64_t trf_fingerprint(uint64_t hash, const void *data, size_t bytes);

/* ---- reconnect.c ---- */

/* Opens the links of a party that has never had any. */
trf_status trf_party_open_links(trf_party *party);

trf_break trf_party_break(const trf_party *party);

/* Together, within the timeout: closes the links if they are open, forgets the failure or the
 * goodbye and all proposals, and connects with new keys. Plans and parameters stay. It also serves
 * as a first connection, at some of the parties or at all. Afterwards the three have the same
 * `runs`, above any that one has used, and the same `has_set_up` and `sync`.
 *
 * The parties may have been cut off at different points, so one may have finished a run or a setup
 * that another has not. Simulated parties have only the connection that they were made with. */
trf_status trf_party_reconnect(trf_party *party);

/* Whether the party is cut off, and its peers may still have all that they had. */
bool trf_party_may_recover(const trf_party *party);

/* If so: trf_party_reconnect within `seconds`, to those very processes. If they do not come, the
 * error names the first cause, and trf_party_break gives what it gave before. If nobody has passed
 * the sync point `sync_due`, the party goes through it now. */
trf_status trf_party_recover(trf_party *party, double seconds);

#endif
