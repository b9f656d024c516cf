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

/* Three parties on free loopback ports, with new keys, which the caller frees. */
TRF_API trf_cluster *trf_cluster_local(trf_key *keys[3], trf_error *error);
TRF_API TRF_CHECKED trf_status trf_cluster_save(const trf_cluster *cluster, const char *path,
                                                trf_error *error);
TRF_API void trf_cluster_free(trf_cluster *cluster);

#endif
