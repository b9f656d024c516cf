/* A party, as the layers above the runtime see it. */
#ifndef TRF_RUNTIME_PARTY_H
#define TRF_RUNTIME_PARTY_H

#include <stdatomic.h>

#include "base/arena.h"
#include "device/device.h"
#include "net/channel.h"
#include "runtime/store.h"
#include "trefoil/party.h"

enum { TRF_DIGEST_BYTES = 32 };

/* Something that the parties have yet to compare. */
typedef struct trf_proposal {
    char what[sizeof((trf_error){0}.message)];
    uint8_t digest[TRF_DIGEST_BYTES];
} trf_proposal;

struct trf_party {
    trf_options options; /* with the defaults filled in */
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
    trf_error failure; /* what cut it off from its peers, for good */
    uint64_t runs;     /* counts all that is done together, so that no randomness is used twice */
    uint64_t jobs;     /* that it has opened */
    TRF_LIST(trf_proposal) proposals;
    double latency; /* see trf_party_latency */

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

/* A hash that continues from `hash`, to notice parties that differ by mistake. */
uint64_t trf_fingerprint(uint64_t hash, const void *data, size_t bytes);

#endif
