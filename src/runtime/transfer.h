/* Moving words between a device and the host or the network.
 *
 * If the host cannot touch the device's memory, all of them pass through one pinned buffer, the
 * stage. Messages that go out gather there in a parcel. It leaves when the party is about to wait
 * for a peer or, if it is full, when the next is begun. Only then, and when the stage is full, does
 * the host wait for the device, and not for the work behind the parcel. So the device computes and
 * copies while the host receives, encodes inputs and sends. */
#ifndef TRF_RUNTIME_TRANSFER_H
#define TRF_RUNTIME_TRANSFER_H

#include "base/cursor.h"
#include "runtime/party.h"

enum { TRF_DEALER = 2 };

/* A message, or a slice of one. */
typedef struct trf_passage {
    trf_piece whole;    /* its data is a device pointer */
    size_t strip_bytes; /* it takes turns with the rest of its bundle after so many */
    bool ends_bundle;
} trf_passage;

/* Messages that all go out, or all come in. */
typedef struct trf_exchange {
    trf_passage *passages;
    size_t count;
    trf_piece *strips; /* room for all of theirs */
    bool sends, more;
    bool continues;       /* it is a later slice, which no peer makes of an earlier one's results */
    uint64_t expected[3]; /* see trf_channel_expect */
} trf_exchange;

typedef struct trf_parcel {
    TRF_LIST(trf_piece) strips;
    size_t bytes;
    bool more; /* these two are its last exchange's */
    uint64_t expected[3];
    int mark;       /* the device's, behind its last copy */
    size_t claimed; /* of the stage, at that mark */
} trf_parcel;

/* Start it as {0}. */
typedef struct trf_transfer {
    char *stage;
    size_t stage_bytes;
    size_t next;           /* the stage is a ring, and this is where its free part starts */
    size_t claimed, freed; /* bytes, counted round and round it */
    trf_parcel parcel;
    TRF_LIST(struct trf_staged_result) results;
    trf_cursor *dealt; /* if not NULL, the dealer's bytes come from here and not from its link */
} trf_transfer;

/* What these start may still be under way until trf_transfer_finish. */
trf_status trf_transfer_exchange(trf_party *party, trf_transfer *transfer,
                                 const trf_exchange *exchange);
trf_status trf_transfer_download(trf_party *party, trf_transfer *transfer, uint64_t *to,
                                 const uint64_t *from, size_t count);

/* Sends the parcel now. */
trf_status trf_transfer_flush(trf_party *party, trf_transfer *transfer);

/* Gives the host a place for the `count` words at `to`; trf_transfer_upload then sends them. */
trf_status trf_transfer_stage(trf_party *party, trf_transfer *transfer, uint64_t *to, size_t count,
                              uint64_t **words);
trf_status trf_transfer_upload(trf_party *party, uint64_t *to, const uint64_t *words, size_t count);

/* Waits for the device and completes the transfers, or drops them if `status` is a failure. Returns
 * the first failure. */
trf_status trf_transfer_finish(trf_party *party, trf_transfer *transfer, trf_status status);

void trf_transfer_free(trf_party *party, trf_transfer *transfer);

#endif
