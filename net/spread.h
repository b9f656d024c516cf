/* How a party spreads its links over its threads. */
#ifndef TRF_NET_SPREAD_H
#define TRF_NET_SPREAD_H

#include "net/flow.h"

/* Credit comes four frames at a time on a short link, so more of either would find little to do. */
#define TRF_MOST_CONNECTIONS 4
#define TRF_MOST_SEALERS 4

/* A batch is the frames that are sealed or opened together. */
#define TRF_LARGEST_BATCH ((size_t)2 * TRF_MOST_SEALERS)

/* Waking a thread takes about as long as sealing half a frame. */
#define TRF_LEAST_SHARED_BYTES (TRF_FRAME_BYTES * 3 / 2)

typedef struct trf_link_spread {
    int connections; /* bulk connections that it offers on each link */
    int sealers;     /* threads that seal and open frames, with the channel's user */
    size_t batch;    /* the most frames in one */

    /* ZeroMQ's threads, and which of them may serve a socket: see ZMQ_AFFINITY. */
    int io_threads;
    uint64_t control, accepted, dialled[TRF_MOST_CONNECTIONS];
} trf_link_spread;

trf_link_spread trf_spread_over(int threads);

#endif
