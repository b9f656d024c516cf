/* A link's bulk connections, which carry its sealed frames. They share one ROUTER socket at each
 * end, and each has a ticket, keys and frame numbers of its own. */
#ifndef TRF_NET_BULK_H
#define TRF_NET_BULK_H

#include "net/seal.h"
#include "net/socket.h"
#include "net/spread.h"

#define TRF_MAX_SEALED (TRF_FRAME_BYTES + TRF_SEAL_OVERHEAD)

/* A frame as it came. */
typedef struct trf_sealed {
    zmq_msg_t message;
    int connection;
    struct trf_sealed *next;
} trf_sealed;

typedef struct trf_sealed_queue {
    trf_sealed *first, *last;
} trf_sealed_queue;

/* Taking from an empty queue gives NULL, which may be freed too. */
void trf_sealed_add(trf_sealed_queue *queue, trf_sealed *frame);
trf_sealed *trf_sealed_take(trf_sealed_queue *queue);
void trf_sealed_free(trf_sealed *frame);
void trf_sealed_free_all(trf_sealed_queue *queue);

typedef struct trf_bulk_connection {
    uint8_t ticket[16]; /* admits one caller to the bulk port */
    bool ticket_used;
    bool open; /* its first frame has come */
    trf_sequence out, in;
    trf_sealed_queue arrived;
} trf_bulk_connection;

/* Start from a zeroed one. */
typedef struct trf_bulk {
    trf_socket socket;
    int count; /* of connections, as the hellos agreed */
    int dialled;
    trf_bulk_connection connections[TRF_MOST_CONNECTIONS];
} trf_bulk;

/* `affinity` is that of the connections that it accepts. */
trf_status trf_bulk_open(trf_bulk *bulk, void *context, uint64_t affinity, trf_error *error);

/* Dials the next connection, on which frames may be sent at once. */
trf_status trf_bulk_dial(trf_bulk *bulk, const trf_address *numeric, uint64_t affinity,
                         trf_error *error);

/* Closes the socket, drops the frames that have come and wipes the keys. */
void trf_bulk_close(trf_bulk *bulk);

/* The connection for the frame that follows `offset` bytes of a direction's payload. Full frames
 * take the connections in turn, and short ones stay on one. Since the receiver works this out from
 * authentic frames alone, just one frame can be the next. */
static inline int trf_bulk_turn(const trf_bulk *bulk, uint64_t offset) {
    return (int)(offset / TRF_FRAME_BYTES % (uint64_t)bulk->count);
}

/* Sends a copy of a frame or, with `give_back`, lends it until ZeroMQ calls that. A frame for a
 * connection that has closed is dropped: the monitor reports that with the cause. */
trf_status trf_bulk_send(trf_bulk *bulk, int connection, void *frame, size_t bytes,
                         zmq_free_fn *give_back, void *user, trf_error *error);

/* Adds frames that have come to their connections' queues, until there is one in `wanted`, which
 * may be NULL. What cannot be a frame is TRF_ERROR_PEER, with nothing recorded. */
trf_status trf_bulk_collect(trf_bulk *bulk, const trf_sealed_queue *wanted, trf_error *error);

#endif
