/* What carries a channel's frames and statuses: memory, or the network. */
#ifndef TRF_NET_TRANSPORT_H
#define TRF_NET_TRANSPORT_H

#include "net/spread.h"
#include "net/walk.h"

typedef struct trf_label {
    uint64_t tag, round;
} trf_label;

/* Authentic frames, whose payload has been read up to the last one's rest. */
typedef struct trf_delivery {
    size_t count;
    struct {
        trf_label label;
        size_t bytes;
    } frames[TRF_LARGEST_BATCH];
    const uint8_t *rest; /* it lasts until the next read from that peer */
    size_t rest_bytes;
} trf_delivery;

typedef struct trf_transport trf_transport;

/* Only `wait` and `close` block. A call that returns TRF_ERROR_PEER has set the transport's
 * `fault` and recorded nothing; any other failure is recorded in its `error`. */
typedef struct trf_transport_calls {
    /* Adds the walk's bytes to its peer's open frame, if there is one, and then to new frames with
     * that label. Each is sent once it has TRF_FRAME_BYTES, or by `flush`, which needs one open. */
    trf_status (*write)(trf_transport *transport, trf_label label, trf_piece_walk from);
    trf_status (*flush)(trf_transport *transport, int peer);

    /* Reads some of the frames that have come from the walk's peer, if any has, straight into the
     * walk, which must not be at its end. `delivery` starts zeroed. After a failure, nothing that
     * it wrote counts. */
    trf_status (*read)(trf_transport *transport, trf_piece_walk *into, trf_delivery *delivery);

    /* Keeps one more frame that has come from `peer`, unopened, for a later `read`; `bytes` is 0
     * if there is none. */
    trf_status (*set_aside)(trf_transport *transport, int peer, size_t *bytes);

    /* Publishes this party's status, at once if `urgent`, and brings the other two up to date. */
    void (*share)(trf_transport *transport, trf_peer_status statuses[3], bool urgent);

    /* Returns after `seconds`, or sooner if there is an urgent status or a frame from one of
     * `senders`, whose last `read` or `set_aside` found none. */
    void (*wait)(trf_transport *transport, trf_parties senders, double seconds);

    /* Lets the peers learn the last status, and frees the transport. */
    void (*close)(trf_transport *transport);
} trf_transport_calls;

struct trf_transport {
    const trf_transport_calls *calls;
    int self;
    size_t batch;          /* the most frames that one `write` may touch */
    double timeout;        /* how long a frame may be on its way, if it has its link to itself */
    int connections[3];    /* that share the link with each peer */
    double round_trips[3]; /* to each peer, in seconds, as of the last `share`; 0 in memory */
    const atomic_bool *cancelled;
    trf_channel_keys keys;
    trf_fault fault;
    trf_error error;
};

/* A channel that owns `transport`. Without memory it closes the transport and returns NULL. */
trf_channel *trf_channel_new(trf_transport *transport, trf_error *error);

#endif
