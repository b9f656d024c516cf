/* A party's workers, as the rest of the library sees them. */
#ifndef TRF_NET_WORKERS_H
#define TRF_NET_WORKERS_H

#include <pthread.h>
#include <stdatomic.h>

#include "net/mpi.h"
#include "trefoil/workers.h"

enum { TRF_TAG_OUTCOME, TRF_TAG_DATA };

/* How a worker has ended. It tells each of the others, once. */
typedef struct trf_worker_outcome {
    int worker;
    bool hearsay; /* it only knows that a peer gave up */
    trf_error error;
} trf_worker_outcome;

struct trf_workers {
    trf_mpi *mpi;
    trf_mpi_group group;
    atomic_bool cancelled;

    /* Exchanges go through this, since MPI may use a buffer after a wait for it was given up. */
    uint64_t *buffer;
    trf_mpi_request exchange;

    pthread_t watcher;
    atomic_bool watching;
    pthread_mutex_t lock;    /* for the next */
    atomic_bool *party_flag; /* the party's cancel flag, while there is a party */
    bool has_joined, hearsay;

    /* The watcher's, until it is stopped. */
    trf_worker_outcome arriving;
    trf_mpi_request arrival;
    struct trf_worker_record {
        bool heard;
        trf_worker_outcome outcome;
        trf_mpi_request told; /* of this worker's own outcome */
    } * records;
    int heard;
    double stop_at; /* when the party is to be cancelled */
    trf_error failure;
    bool succeeded; /* all have */
};

/* ---- workers.c ---- */

/* Between these calls, the flag is set if another worker fails. `hearsay` says that the party has
 * no failure of its own to tell of. */
void trf_workers_attach(trf_workers *workers, atomic_bool *flag);
void trf_workers_detach(trf_workers *workers, bool hearsay);

/* ---- worker_exchange.c ----
 *
 * All workers make these calls in the same order, with the same sizes. A call that fails spoils all
 * later ones. */

enum { TRF_EXCHANGE_BYTES = 4 << 20 }; /* of the buffer */

/* Called again and again during a wait, which its failure ends. */
typedef struct trf_waiter {
    trf_status (*check)(void *user);
    void *user;
    trf_error *error;
} trf_waiter;

/* Returns when all have come. It fails unless they give the same number. */
trf_status trf_workers_meet(trf_workers *workers, uint64_t purpose, const trf_waiter *waiter);

/* The words become their sum over all workers, modulo 2^64. */
trf_status trf_workers_sum(trf_workers *workers, uint64_t *words, size_t count,
                           const trf_waiter *waiter);

/* All get worker 0's data. */
trf_status trf_workers_broadcast(trf_workers *workers, void *data, size_t bytes,
                                 const trf_waiter *waiter);

/* Worker 0 gets the data of worker `from`. Only those two call it. */
trf_status trf_workers_collect(trf_workers *workers, int from, void *data, size_t bytes,
                               const trf_waiter *waiter);

#endif
