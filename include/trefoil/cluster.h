/* Who the three parties are: their keys and their addresses. */
#ifndef TREFOIL_CLUSTER_H
#define TREFOIL_CLUSTER_H

#include "trefoil/types.h"

/* A party's X25519 key pair, kept in memory that is wiped when freed. */
typedef struct trf_key trf_key;

/* The address and public key of each party. */
typedef struct trf_cluster trf_cluster;

/* A public key as it stands in NAME.pub and in a cluster file: one line, with its terminator. */
typedef struct trf_public_key {
    char text[96];
} trf_public_key;

/* Functions that return a pointer return NULL on failure. Every free function accepts NULL. */

TRF_API trf_key *trf_key_generate(trf_error *error);
TRF_API trf_key *trf_key_load(const char *path, trf_error *error);

/* Writes NAME.key, with mode 0600, and NAME.pub. It refuses to replace an existing key. */
TRF_API TRF_CHECKED trf_status trf_key_save(const trf_key *key, const char *name, trf_error *error);
TRF_API trf_public_key trf_key_public(const trf_key *key);
TRF_API void trf_key_free(trf_key *key);

TRF_API trf_cluster *trf_cluster_load(const char *path, trf_error *error);

/* The cluster of just each party's worker of that number, counted from 0: for trf_ping, say. */
TRF_API trf_cluster *trf_cluster_trio(const trf_cluster *cluster, int worker, trf_error *error);

/* Three parties on free loopback ports, with new keys, which the caller frees. */
TRF_API trf_cluster *trf_cluster_local(trf_key *keys[3], trf_error *error);
TRF_API TRF_CHECKED trf_status trf_cluster_save(const trf_cluster *cluster, const char *path,
                                                trf_error *error);
TRF_API void trf_cluster_free(trf_cluster *cluster);

typedef enum trf_ping_outcome {
    TRF_PING_OK = 0,          /* the address and both keys are right */
    TRF_PING_UNREACHABLE = 1, /* no contact: a wrong address, a firewall, or the peer is down */
    TRF_PING_WRONG_KEY = 2,   /* contact, but one side lists another key for the other */
    TRF_PING_FAILED = 3       /* anything else, such as another version or a broken connection */
} trf_ping_outcome;

typedef struct trf_ping_result {
    trf_ping_outcome outcome;
    double round_trip;              /* seconds, the median */
    double send_rate, receive_rate; /* payload bytes a second, to and from the peer */
    char message[512];              /* unless the outcome is OK: the party and what is wrong */
} trf_ping_result;

/* Tries the link with each peer by itself, over the sealed path that a job takes. The peers must
 * call it too, within `timeout` seconds. It fills results[p] for both peers, zeroes results[self],
 * and returns TRF_ERROR_PEER unless both links work. After any other failure, such as a key that
 * is not party `self`'s or a port in use, only `error` counts. */
TRF_API TRF_CHECKED trf_status trf_ping(const trf_cluster *cluster, int self, const trf_key *key,
                                        double timeout, trf_ping_result results[3],
                                        trf_error *error);

/* The same for a party with so many threads, over which it spreads its links. 0 is the processor's,
 * as in trf_options. */
TRF_API TRF_CHECKED trf_status trf_ping_threads(const trf_cluster *cluster, int self,
                                                const trf_key *key, double timeout, int threads,
                                                trf_ping_result results[3], trf_error *error);

#endif
