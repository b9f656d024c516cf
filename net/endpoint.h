/* A party's two links taken together: opening them, keeping watch over them and ending them. */
#ifndef TRF_NET_ENDPOINT_H
#define TRF_NET_ENDPOINT_H

#include "net/link.h"

/* What a party brings to a connection. A job has both peers; a ping takes one at a time. */
typedef struct trf_endpoint_options {
    const trf_cluster *cluster;
    int self;
    const trf_key *key;
    double timeout;
    int threads; /* the party's, over which its links may be spread; 0 is as 1 */
    trf_parties peers;
    bool ping;
    const atomic_bool *cancelled; /* may be NULL */
    /* Until this time of trf_now, if it is not 0, it gets past peers that still have an earlier
     * connection, and makes a link again that breaks before the other is open. */
    double reconnect_until;
} trf_endpoint_options;

/* Opens the links of a zeroed endpoint, which must be closed either way. On failure,
 * endpoint->error and endpoint->status.fault say why. */
trf_status trf_endpoint_connect(trf_endpoint *endpoint, const trf_endpoint_options *options);

/* Sleeps until there is work for trf_endpoint_serve, or `wake`, unless it is -1, is readable,
 * or the time is `deadline`. A heartbeat is due at least every tenth of a second. */
void trf_endpoint_sleep(trf_endpoint *endpoint, int wake, double deadline);

/* Takes what has come, judges the peers' health and sends the heartbeats that are due. */
void trf_endpoint_serve(trf_endpoint *endpoint);

/* Fills in the peers' statuses and round trips. One that this party has found fault with counts as
 * failed. */
void trf_endpoint_peers(const trf_endpoint *endpoint, trf_peer_status statuses[3],
                        double round_trips[3]);

/* Stays until the peers have acknowledged its status or cannot, and wipes the endpoint. Once it is
 * cancelled, it stays only a moment. */
void trf_endpoint_close(trf_endpoint *endpoint);

#endif
