/* Keys and clusters as the rest of the library sees them. */
#ifndef TRF_NET_CLUSTER_H
#define TRF_NET_CLUSTER_H

#include "net/address.h"
#include "trefoil/cluster.h"

#define TRF_KEY_BYTES 32

/* The raw X25519 keys, as libsodium's crypto_box takes them. */
struct trf_key {
    uint8_t public_key[TRF_KEY_BYTES], secret_key[TRF_KEY_BYTES];
};

typedef struct trf_member {
    trf_address address, bind; /* `bind` has port 0 if the file gives none */
    uint8_t public_key[TRF_KEY_BYTES];
} trf_member;

#define TRF_MAX_WORKERS 256

struct trf_cluster {
    trf_member parties[3]; /* each party's first worker */
    /* The later trios, in the cluster's own allocation. A worker has its party's key. */
    trf_member (*later)[3];
    int later_count;
};

trf_key *trf_key_copy(const trf_key *key, trf_error *error);

/* Whether a file holds either half of a key pair. */
bool trf_is_key_file(const char *path);

trf_public_key trf_public_key_text(const uint8_t key[TRF_KEY_BYTES]);

/* Reads the line in NAME.pub. Returns NULL, or what is wrong with it, as in "is damaged". */
const char *trf_public_key_parse(const char *text, uint8_t key[TRF_KEY_BYTES]);

/* The same for the whole file. */
trf_status trf_public_key_read(const char *path, uint8_t key[TRF_KEY_BYTES], trf_error *error);

/* Fails, saying whose key it is if the cluster lists it, unless `key` is party `self`'s. */
trf_status trf_cluster_check_key(const trf_cluster *cluster, int self, const trf_key *key,
                                 trf_error *error);

#endif
