/* What carries a channel's frames and statuses: memory, or the network. */
#ifndef TRF_NET_TRANSPORT_H
#define TRF_NET_TRANSPORT_H

#include "net/channel.h"
#include "net/flow.h"

typedef struct trf_label {
    uint64_t tag, round;
} trf_label;

typedef struct trf_transport trf_transport;

/* Only `wait` and `close` block. A call that returns TRF_ERROR_PEER has set the transport's
 * `fault` and recorded nothing; any other failure is recorded in its `error`. */
typedef struct trf_transport_calls {
    /* A frame to `peer` is started, gets 1 to TRF_FRAME_BYTES bytes in all, and is sent. */
    trf_status (*start)(trf_transport *transport, int peer, trf_label label);
    void (*write)(trf_transport *transport, int peer, const void *data, size_t bytes);
    trf_status (*send)(trf_transport *transport, int peer);

    /* Drops the last frame from `peer` and takes the next; `bytes` is 0 if none has come. Its
     * label and whatever is read count only once it is verified, which yields the unread rest. */
    trf_status (*receive)(trf_transport *transport, int peer, trf_label *label, size_t *bytes);
    void (*read)(trf_transport *transport, int peer, void *data, size_t bytes);
    trf_status (*verify)(trf_transport *transport, int peer, const uint8_t **rest);

    /* Keeps one more frame that has come from `peer`, unopened, for a later `receive`; `bytes` is 0
     * if there is none. The last frame that was received stays. */
    trf_status (*set_aside)(trf_transport *transport, int peer, size_t *bytes);

    /* Publishes this party's status, at once if `urgent`, and brings the other two up to date. */
    void (*share)(trf_transport *transport, trf_peer_status statuses[3], bool urgent);

    /* Returns after `seconds`, or sooner if there is an urgent status or a frame from one of
     * `senders`, whose last `receive` or `set_aside` found none. */
    void (*wait)(trf_transport *transport, trf_parties senders, double seconds);

    /* Lets the peers learn the last status, and frees the transport. */
    void (*close)(trf_transport *transport);
} trf_transport_calls;

struct trf_transport {
    const trf_transport_calls *calls;
    int self;
    double timeout;        /* how long a frame may be on its way */
    double round_trips[3]; /* to each peer, in seconds, as of the last `share`; 0 in memory */
    const atomic_bool *cancelled;
    trf_channel_keys keys;
    trf_fault fault;
    trf_error error;
};

/* A channel that owns `transport`. Without memory it closes the transport and returns NULL. */
trf_channel *trf_channel_new(trf_transport *transport, trf_error *error);

#endif
