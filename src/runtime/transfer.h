/* Moving words between a device and the host or the network. */
#ifndef TRF_RUNTIME_TRANSFER_H
#define TRF_RUNTIME_TRANSFER_H

#include "runtime/party.h"

/* Host memory for a device whose own the host cannot touch. Start it as {0}. */
typedef struct trf_transfer {
    void *stage;
    size_t stage_bytes;
} trf_transfer;

/* The messages of one step. Each piece's data is a device pointer. */
typedef struct trf_exchange {
    trf_piece *pieces; /* the sends, the receives, and room for a copy of both */
    size_t sends, receives;
    bool more;
} trf_exchange;

trf_status trf_transfer_exchange(trf_party *party, trf_transfer *transfer,
                                 const trf_exchange *exchange);

/* Gives the host a place for the `count` words at `to`; trf_transfer_upload then sends them. */
trf_status trf_transfer_stage(trf_party *party, trf_transfer *transfer, uint64_t *to, size_t count,
                              uint64_t **words);
trf_status trf_transfer_upload(trf_party *party, uint64_t *to, const uint64_t *words, size_t count);

void trf_transfer_free(trf_party *party, trf_transfer *transfer);

#endif
