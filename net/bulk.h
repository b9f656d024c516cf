/* Sealed frames to and from one peer, on a socket of their own. */
#ifndef TRF_NET_BULK_H
#define TRF_NET_BULK_H

#include <stdatomic.h>

#include "net/seal.h"
#include "net/socket.h"

#define TRF_MAX_SEALED (TRF_FRAME_BYTES + TRF_SEAL_OVERHEAD)

/* Enough to lend a window of full frames, and one that is never lent. */
#define TRF_BUFFERS_FOR(window) ((window) / TRF_FRAME_BYTES + 2)

/* A buffer is lent to ZeroMQ, whose I/O thread gives it back once the kernel has the frame.
 * It is allocated when all before it are lent, and is then kept. */
typedef struct trf_frame_buffer {
    uint8_t *data;
    atomic_bool lent;
} trf_frame_buffer;

typedef struct trf_bulk {
    trf_socket socket;
    trf_seal out, in;
    zmq_msg_t received;
    struct trf_frame_aside *first_aside, *last_aside;
    uint64_t window; /* that the peer gives; it decides how much of the pool is used */
    trf_frame_buffer pool[TRF_BUFFERS_FOR(TRF_LARGEST_WINDOW)], *writing;
} trf_bulk;

/* Start from a zeroed one. It may be freed only after the ZeroMQ context has ended. */
void trf_bulk_init(trf_bulk *bulk);
void trf_bulk_free(trf_bulk *bulk);

/* Lets it use buffers for a larger window. It never uses fewer again, since those may be lent. */
void trf_bulk_widen(trf_bulk *bulk, uint64_t window);

/* Between these two, the payload goes to trf_seal_write(&bulk->out, ...). */
trf_status trf_bulk_start(trf_bulk *bulk, trf_label label, trf_error *error);
trf_status trf_bulk_send(trf_bulk *bulk, trf_error *error);

/* Starts opening the next frame in bulk->in; `bytes` is its payload, or 0 if none has come.
 * False, with the cause, for a frame that cannot be the right one. */
bool trf_bulk_receive(trf_bulk *bulk, trf_label *label, size_t *bytes, trf_cause *cause);

/* Keeps one more frame that has come for a later trf_bulk_receive; `bytes` is as there. A frame
 * that is too short is TRF_ERROR_PEER, with nothing recorded. */
trf_status trf_bulk_set_aside(trf_bulk *bulk, size_t *bytes, trf_error *error);

#endif
