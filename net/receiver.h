/* Takes the frames from one peer in their order, and opens them a batch at a time. */
#ifndef TRF_NET_RECEIVER_H
#define TRF_NET_RECEIVER_H

#include "base/team.h"
#include "net/bulk.h"

typedef struct trf_incoming {
    trf_seal seal;
    trf_sealed *sealed;
    trf_piece_walk part; /* where its payload goes */
    const uint8_t *rest; /* what is left of that, or NULL if the frame is not authentic */
} trf_incoming;

typedef struct trf_receiver {
    trf_bulk *bulk;
    trf_team *team;
    size_t batch;
    uint64_t offset; /* payload that has been opened or set aside */
    trf_sealed_queue aside;
    trf_incoming frames[TRF_LARGEST_BATCH];
} trf_receiver;

/* Start from a zeroed one, and free it either way. */
trf_status trf_receiver_init(trf_receiver *receiver, trf_bulk *bulk, trf_team *team, size_t batch,
                             trf_error *error);
void trf_receiver_free(trf_receiver *receiver);

/* A transport's `read` and `set_aside`. They record nothing with TRF_ERROR_PEER, whose cause is a
 * bad frame unless `read` gives another. */
trf_status trf_receiver_read(trf_receiver *receiver, trf_piece_walk *into, trf_delivery *delivery,
                             trf_cause *cause, trf_error *error);
trf_status trf_receiver_set_aside(trf_receiver *receiver, size_t *bytes, trf_error *error);

#endif
