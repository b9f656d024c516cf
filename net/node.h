/* A party's two links taken together: opening them, keeping watch over them and ending them. */
#ifndef TRF_NET_NODE_H
#define TRF_NET_NODE_H

#include "net/link.h"

/* What a party brings to a connection. A job has both peers; a ping takes one at a time. */
typedef struct trf_call {
    const trf_cluster *cluster;
    int self;
    const trf_key *key;
    double timeout;
    trf_parties peers;
    bool ping;
} trf_call;

/* Opens the links of a zeroed node, which must be closed either way. On failure, node->error and
 * node->stance.fault say why. */
trf_status trf_node_connect(trf_node *node, const trf_call *call);

/* Sleeps until there is work for trf_node_serve, or `wake`, unless it is -1, is readable. */
void trf_node_sleep(trf_node *node, int wake);

/* Takes what has come, judges the peers' health and sends the heartbeats that are due. */
void trf_node_serve(trf_node *node);

/* Fills in the peers' stances and round trips. One that this party has found fault with counts as
 * failed. */
void trf_node_peers(const trf_node *node, trf_stance stances[3], double round_trips[3]);

/* Stays until the peers have acknowledged node->stance or cannot, and wipes the node. */
void trf_node_close(trf_node *node);

#endif
