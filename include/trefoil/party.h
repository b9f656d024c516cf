/* A party: one of the three, with its device, its links and its shares of the parameters.
 *
 * One thread at a time uses a party and its plans. Calls marked "together" must be made by all
 * three parties, in the same order. A party connects when it first needs its peers. */
#ifndef TREFOIL_PARTY_H
#define TREFOIL_PARTY_H

#include "trefoil/cluster.h"
#include "trefoil/types.h"

typedef struct trf_party trf_party;

typedef enum trf_device_kind { TRF_DEVICE_CPU = 0, TRF_DEVICE_CUDA = 1 } trf_device_kind;

typedef enum trf_rounding {
    /* Without bias, by the masks. A party that gets a result learns a little from how it fell. */
    TRF_ROUNDING_RANDOM = 0,
    /* No result depends on a mask, and each has the bits that plaintext mode gives. It sends about
     * twice as much. */
    TRF_ROUNDING_EXACT = 1
} trf_rounding;

#define TRF_DEFAULT_PRECISION 18
#define TRF_MIN_PRECISION 10
#define TRF_MAX_PRECISION 24

/* Start from TRF_OPTIONS(...). Zero, like a NULL pointer to options, means the default. */
typedef struct trf_options {
    size_t size;
    trf_device_kind device;
    int threads;          /* default: the processor's, divided among the parties in this process */
    int precision;        /* fraction bits f; values may then be up to 2^(60 - 2f) in size */
    bool no_buffer_reuse; /* gives every intermediate value memory of its own */
    double timeout;       /* seconds that a peer may be absent or silent; default 60 */
    uint64_t seed;        /* not 0: repeatable, and so not secret. Refused by trf_party_join. */
    trf_rounding rounding;
    /* Leaves out the guard, so that a value that leaves its range on shares can pass unnoticed. */
    bool no_guard;
    /* The file of the cuBLAS library that a GPU uses; by default the dynamic loader finds it. */
    const char *cublas;
    /* Told once, in the party's thread, if cuBLAS is absent or refuses a product, which a slower
     * kernel on the GPU then does. Without `warn`, that is a TRF_ERROR_DEVICE. */
    void (*warn)(void *user, const char *text);
    void *user;
} trf_options;

#define TRF_OPTIONS(...) (&(trf_options){.size = sizeof(trf_options), __VA_ARGS__})

/* Party `number` of a real job. The cluster and the key are copied. NULL on failure. */
TRF_API trf_party *trf_party_join(const trf_cluster *cluster, int number, const trf_key *key,
                                  const trf_options *options, trf_error *error);

/* The same from TREFOIL_CLUSTER, TREFOIL_PARTY and TREFOIL_KEY, which scripts/run-party and
 * scripts/run-local set. */
TRF_API trf_party *trf_party_from_environment(const trf_options *options, trf_error *error);

/* Plaintext mode, with no secrecy: one party that feeds all inputs and reads all outputs. It runs
 * the same ops on the same ring, and a run fails at the first node that leaves its range. */
TRF_API trf_party *trf_party_plain(const trf_options *options, trf_error *error);

/* Three simulated parties joined in memory. Each needs a thread of its own. */
TRF_API TRF_CHECKED trf_status trf_party_simulated(const trf_options *options,
                                                   trf_party *parties[3], trf_error *error);

/* Calls `program` for each of three simulated parties, in three threads. It returns the failure
 * that came first in cause, with that party's error. A program that fails without
 * trf_party_finish gives up, as in trf_party_free. */
typedef trf_status trf_program(trf_party *party, void *user);
TRF_API TRF_CHECKED trf_status trf_simulate(const trf_options *options, trf_program *program,
                                            void *user, trf_error *error);

/* Together: returns once both peers have finished too, and closes the links. Write results only
 * after it succeeds. Until then the peers see whether and when this party goes on, so neither may
 * depend on a result, or on whether reading or storing one failed. */
TRF_API TRF_CHECKED trf_status trf_party_finish(trf_party *party);

/* Closes its links, and wipes its keys, its shares and its plans' inputs and outputs. The plans can
 * be freed before or after. Without trf_party_finish before, its peers are told that it gave up,
 * and can tell at which step. */
TRF_API void trf_party_free(trf_party *party);

/* The one call that any thread, or a signal handler, may make while another uses the party. The
 * work under way soon fails with TRF_ERROR_CANCELLED, as does all later work, and the peers are
 * told that this party gave up. */
TRF_API void trf_party_cancel(trf_party *party);

/* Why the latest failed call on the party or one of its plans failed. Never NULL. */
TRF_API const trf_error *trf_party_error(const trf_party *party);

/* 0, 1 or 2; 0 in plaintext mode. */
TRF_API int trf_party_number(const trf_party *party);

/* Whether this party is one of `parties`. In plaintext mode it is all of them. */
TRF_API bool trf_party_is(const trf_party *party, trf_parties parties);

/* Together: connects now. */
TRF_API TRF_CHECKED trf_status trf_party_connect(trf_party *party);

/* Together: party `from` tells the others `bytes` of public data, such as its input's shape. */
TRF_API TRF_CHECKED trf_status trf_party_announce(trf_party *party, int from, void *data,
                                                  size_t bytes);

/* Together: each party tells the others `bytes` of public data, in the time of one announcement.
 * `items` has room for three such, and party i's is the i-th. */
TRF_API TRF_CHECKED trf_status trf_party_gather(trf_party *party, void *items, size_t bytes);

/* Together: fails, naming `what` and the party, unless all three give the same public data. */
TRF_API TRF_CHECKED trf_status trf_party_agree(trf_party *party, const char *what, const void *data,
                                               size_t bytes);

/* The same, but it sends nothing yet. All that has been proposed is compared in one exchange, when
 * the parties next do something together other than connecting; that call fails if they differ. */
TRF_API TRF_CHECKED trf_status trf_party_propose(trf_party *party, const char *what,
                                                 const void *data, size_t bytes);

/* The seconds that a message takes one way on the longest of the three links, as measured by the
 * parties' latest agreement. It is the same at all three, and 0 if there is no network. */
TRF_API double trf_party_latency(const trf_party *party);

/* Together: random bytes that are the same at all three parties, for shuffling and for ids. */
TRF_API TRF_CHECKED trf_status trf_party_common_random(trf_party *party, void *data, size_t bytes);

#endif
