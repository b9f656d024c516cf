/* A ZeroMQ socket with a monitor. Nothing here blocks, except for a port that is in use. */
#ifndef TRF_NET_SOCKET_H
#define TRF_NET_SOCKET_H

#include <stdatomic.h>
#include <zmq.h>

#include "net/cluster.h"
#include "net/spread.h"

/* What CURVE adds to a message. The limit on a message's size counts it. */
#define TRF_CURVE_OVERHEAD 33

/* The two may belong to different threads. Somebody must keep reading the monitor. */
typedef struct trf_socket {
    void *data, *monitor;
    int ports[2 * TRF_MAX_RESOLVED], port_count;      /* a listener's descriptors */
    int adopted[TRF_MOST_CONNECTIONS], adopted_count; /* those of the peer's connections to it */
    int callers, most_callers;                        /* at the most, new ones are ignored */
} trf_socket;

typedef struct trf_event {
    int kind; /* ZMQ_EVENT_... */
    int value;
} trf_event;

/* Records that ZeroMQ could not do `what`, for the reason in errno. */
trf_status trf_fail_zmq(trf_error *error, const char *what);

/* zmq_bind or a call like it, repeated if a signal interrupts it. Returns 0 or an errno. */
int trf_socket_attach(int (*call)(void *, const char *), void *socket, const char *endpoint);

/* Close the socket even if this fails. A zeroed one may be closed too. */
trf_status trf_socket_open(trf_socket *socket, void *context, int type, size_t max_message,
                           trf_error *error);
void trf_socket_close(trf_socket *socket);

trf_status trf_socket_set(void *socket, int option, const void *value, size_t bytes,
                          trf_error *error);
trf_status trf_socket_set_int(void *socket, int option, int value, trf_error *error);

/* Which I/O threads may serve its later connections, one bit for each; 0 is any. */
trf_status trf_socket_set_affinity(trf_socket *socket, uint64_t affinity, trf_error *error);

/* Makes it a CURVE client of the listener with that public key or, with NULL, a listener. */
trf_status trf_socket_use_curve(trf_socket *socket, const trf_key *own, const uint8_t *listener,
                                trf_error *error);

/* A descriptor that becomes readable when a socket whose last receive found nothing may have a
 * message. A send can use that notice up, so receive again after one. -1 on failure. */
int trf_socket_notice(void *socket);

/* Listens at every address of `address` that this host has, for callers that the ZAP handler
 * admits in `domain`. It leaves one of these addresses in `bound`. Its wait for a port that is in
 * use ends once `cancelled`, which may be NULL, is set. */
trf_status trf_socket_listen(trf_socket *socket, const trf_address *address, const char *domain,
                             const atomic_bool *cancelled, trf_address *bound, trf_error *error);
trf_status trf_socket_dial(trf_socket *socket, const trf_address *numeric, trf_error *error);

/* Replaces `message` with the next one; false if none has come. */
bool trf_socket_receive(void *socket, zmq_msg_t *message);

/* False if the message was dropped, there being no connection to queue it for. */
bool trf_socket_send(void *socket, const void *data, size_t bytes, int flags);

bool trf_socket_event(trf_socket *socket, trf_event *event);

/* Notes that `message` came from the peer, so that its connection can be told from strangers'.
 * Call it once for each connection. It drops the events so far, and is false if one of those was
 * the end of another of the peer's connections. */
bool trf_socket_adopt(trf_socket *socket, const zmq_msg_t *message);

/* Whether the event says that a connection with the peer has closed. */
bool trf_socket_hung_up(const trf_socket *socket, trf_event event);

#endif
