/* Seals the stream to one peer into frames, a batch at a time, and sends them. */
#ifndef TRF_NET_SENDER_H
#define TRF_NET_SENDER_H

#include <stdatomic.h>

#include "base/team.h"
#include "net/bulk.h"

/* Enough to lend a window of full frames. */
#define TRF_BUFFERS_TO_LEND(window) ((window) / TRF_FRAME_BYTES + 1)

/* A buffer is lent to ZeroMQ, whose I/O thread gives it back once the kernel has the frame.
 * It is allocated when all before it are in use, and is then kept. */
typedef struct trf_frame_buffer {
    uint8_t *data;
    atomic_bool in_use;
} trf_frame_buffer;

typedef struct trf_outgoing {
    trf_seal seal;
    trf_frame_buffer *buffer; /* NULL unless the frame has been started */
    int connection;
    size_t filled, length; /* its payload so far, and its whole length once it is finished */
    trf_piece_walk part;   /* what the batch in hand adds to it */
} trf_outgoing;

typedef struct trf_sender {
    trf_bulk *bulk;
    trf_team *team;
    uint64_t offset; /* payload so far */
    uint64_t window; /* that the peer gives; it decides how much of the pool is lent */
    trf_outgoing frames[TRF_LARGEST_BATCH]; /* between calls, only the first can be started */
    trf_frame_buffer pool[TRF_BUFFERS_TO_LEND(TRF_LARGEST_WINDOW) + TRF_LARGEST_BATCH];
} trf_sender;

/* Start from a zeroed one, and free it either way, but only after the ZeroMQ context has ended. */
trf_status trf_sender_init(trf_sender *sender, trf_bulk *bulk, trf_team *team, size_t batch,
                           trf_error *error);
void trf_sender_free(trf_sender *sender);

/* Lets it use buffers for a larger window. It never uses fewer again, since those may be lent. */
void trf_sender_widen(trf_sender *sender, uint64_t window);

/* A transport's `write` and `flush`. */
trf_status trf_sender_write(trf_sender *sender, trf_label label, trf_piece_walk from,
                            trf_error *error);
trf_status trf_sender_flush(trf_sender *sender, trf_error *error);

#endif
