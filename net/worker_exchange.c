/* What a party's workers send each other. MPI's own waits cannot be given up, and keep a core busy,
 * so these poll. */
#include <math.h>
#include <sched.h>
#include <sodium.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "net/peer_status.h"
#include "net/workers.h"

/* A wait sleeps for this part of the time that it has taken so far, within these limits. */
#define NAP_SHARE (1.0 / 16)
#define SHORTEST_NAP 1e-5
#define LONGEST_NAP 1e-3

typedef enum operation { MEET, SUM, BROADCAST, COLLECT } operation;

static trf_status wait_for_exchange(trf_workers *w, const trf_waiter *waiter) {
    for (double start = trf_now();;) {
        TRF_TRY(trf_mpi_test(w->mpi, &w->exchange, waiter->error));
        if (!w->exchange)
            return TRF_OK;
        double nap = fmin(NAP_SHARE * (trf_now() - start), LONGEST_NAP);
        if (nap < SHORTEST_NAP) {
            sched_yield();
            continue;
        }
        TRF_TRY(waiter->check(waiter->user));
        nanosleep(&(struct timespec){.tv_nsec = (long)(nap * 1e9)}, NULL);
    }
}

static trf_status start_piece(trf_workers *w, operation what, int from, int bytes,
                              trf_error *error) {
    if (what == BROADCAST)
        return trf_mpi_broadcast(w->mpi, w->buffer, bytes, &w->exchange, error);
    if (what != COLLECT)
        return trf_mpi_sum(w->mpi, w->buffer, bytes / 8, &w->exchange, error);
    if (w->group.number)
        return trf_mpi_send(w->mpi, 0, TRF_TAG_DATA, w->buffer, bytes, &w->exchange, error);
    return trf_mpi_receive(w->mpi, from, TRF_TAG_DATA, w->buffer, bytes, &w->exchange, error);
}

static trf_status exchange(trf_workers *w, operation what, int from, char *data, size_t bytes,
                           const trf_waiter *waiter) {
    if (w->exchange)
        return trf_fail(waiter->error, TRF_ERROR_INPUT, "the workers' last exchange has failed");
    for (size_t done = 0, piece; done < bytes; done += piece) {
        piece = bytes - done < TRF_EXCHANGE_BYTES ? bytes - done : TRF_EXCHANGE_BYTES;
        memcpy(w->buffer, data + done, piece);
        TRF_TRY(start_piece(w, what, from, (int)piece, waiter->error));
        TRF_TRY(wait_for_exchange(w, waiter));
        memcpy(data + done, w->buffer, piece);
    }
    return TRF_OK;
}

/* Hashes that are not all the same would add up to the count times one of them only by chance. */
static trf_status meet(trf_workers *w, operation what, uint64_t size, const trf_waiter *waiter) {
    const uint64_t said[2] = {what, size};
    uint64_t own, sum;
    crypto_shorthash((uint8_t *)&own, (const uint8_t *)said, sizeof said,
                     (const uint8_t[crypto_shorthash_KEYBYTES]){0});
    sum = own;
    TRF_TRY(exchange(w, MEET, 0, (char *)&sum, sizeof sum, waiter));
    if (sum != own * (uint64_t)w->group.count)
        return trf_fail(waiter->error, TRF_ERROR_INPUT,
                        "this party's workers are not running the same job");
    return TRF_OK;
}

trf_status trf_workers_meet(trf_workers *workers, uint64_t purpose, const trf_waiter *waiter) {
    return meet(workers, MEET, purpose, waiter);
}

/* Meeting first also keeps a long wait, with its long naps, apart from the moving of the data. */
trf_status trf_workers_sum(trf_workers *workers, uint64_t *words, size_t count,
                           const trf_waiter *waiter) {
    TRF_TRY(meet(workers, SUM, count, waiter));
    return exchange(workers, SUM, 0, (char *)words, count * sizeof *words, waiter);
}

trf_status trf_workers_broadcast(trf_workers *workers, void *data, size_t bytes,
                                 const trf_waiter *waiter) {
    TRF_TRY(meet(workers, BROADCAST, bytes, waiter));
    return exchange(workers, BROADCAST, 0, data, bytes, waiter);
}

trf_status trf_workers_collect(trf_workers *workers, int from, void *data, size_t bytes,
                               const trf_waiter *waiter) {
    return exchange(workers, COLLECT, from, data, bytes, waiter);
}
