/* The channel's user seals and opens frames itself, with a team's help for long messages. Another
 * thread, the keeper, serves the control links, so that a party that is only busy is never silent.
 */
#include "net/network.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/thread.h"
#include "net/receiver.h"
#include "net/sender.h"

typedef struct network {
    trf_transport base;
    trf_endpoint endpoint;
    trf_team *sealers;
    trf_sender senders[3];
    trf_receiver receivers[3];
    int arrivals[3]; /* readable when a bulk socket that had no frame may have one */
    int wake_user, wake_keeper;
    pthread_t keeper;
    bool has_keeper;

    pthread_mutex_t lock; /* over all below */
    trf_peer_status statuses[3];
    double round_trips[3];
    bool urgent, closing;
} network;

static trf_status net_write(trf_transport *transport, trf_label label, trf_piece_walk from) {
    network *n = (network *)transport;
    return trf_sender_write(&n->senders[from.peer], label, from, &transport->error);
}

static trf_status net_flush(trf_transport *transport, int peer) {
    return trf_sender_flush(&((network *)transport)->senders[peer], &transport->error);
}

static trf_status judge(trf_transport *transport, int peer, trf_status status, trf_cause cause) {
    if (status == TRF_ERROR_PEER)
        transport->fault = (trf_fault){cause, peer, transport->self};
    return status;
}

static trf_status net_read(trf_transport *transport, trf_piece_walk *into, trf_delivery *delivery) {
    trf_receiver *receiver = &((network *)transport)->receivers[into->peer];
    trf_cause cause = TRF_CAUSE_BAD_FRAME;
    trf_status status = trf_receiver_read(receiver, into, delivery, &cause, &transport->error);
    return judge(transport, into->peer, status, cause);
}

static trf_status net_set_aside(trf_transport *transport, int peer, size_t *bytes) {
    trf_receiver *receiver = &((network *)transport)->receivers[peer];
    trf_status status = trf_receiver_set_aside(receiver, bytes, &transport->error);
    return judge(transport, peer, status, TRF_CAUSE_BAD_FRAME);
}

static void net_share(trf_transport *transport, trf_peer_status statuses[3], bool urgent) {
    network *n = (network *)transport;
    pthread_mutex_lock(&n->lock);
    n->statuses[transport->self] = statuses[transport->self];
    n->urgent |= urgent;
    memcpy(statuses, n->statuses, sizeof n->statuses);
    memcpy(transport->round_trips, n->round_trips, sizeof n->round_trips);
    pthread_mutex_unlock(&n->lock);
    for (int peer = 0; peer < 3; peer++)
        trf_sender_widen(&n->senders[peer], trf_flow_window(&statuses[peer], transport->self));
    if (urgent)
        eventfd_write(n->wake_keeper, 1);
}

/* zmq_poll would make several more system calls, to learn what the last receive already has. */
static void net_wait(trf_transport *transport, trf_parties senders, double seconds) {
    network *n = (network *)transport;
    struct pollfd items[4] = {{.fd = n->wake_user, .events = POLLIN}};
    nfds_t count = 1;
    for (int peer = 0; peer < 3; peer++)
        if (senders & TRF_PARTY(peer))
            items[count++] = (struct pollfd){.fd = n->arrivals[peer], .events = POLLIN};
    eventfd_t ignored = 0;
    if (poll(items, count, (int)(seconds * 1e3)) > 0 && items[0].revents)
        eventfd_read(n->wake_user, &ignored);
}

/* Takes the user's status. False once the channel is closing. */
static bool collect(network *n) {
    eventfd_t ignored = 0;
    eventfd_read(n->wake_keeper, &ignored);
    pthread_mutex_lock(&n->lock);
    n->endpoint.status = n->statuses[n->base.self];
    n->endpoint.announce |= n->urgent;
    n->urgent = false;
    bool closing = n->closing;
    pthread_mutex_unlock(&n->lock);
    return !closing;
}

static void *keep(void *user) {
    network *n = user;
    while (collect(n)) {
        trf_endpoint_serve(&n->endpoint);
        pthread_mutex_lock(&n->lock);
        trf_endpoint_peers(&n->endpoint, n->statuses, n->round_trips);
        const trf_peer_status *own = &n->statuses[n->base.self];
        bool waiting = own->needs_frames || own->needs_credit || own->phase == TRF_FINISHED;
        pthread_mutex_unlock(&n->lock);
        if (waiting)
            eventfd_write(n->wake_user, 1);
        trf_endpoint_sleep(&n->endpoint, n->wake_keeper, INFINITY);
    }
    return NULL;
}

static void net_close(trf_transport *transport) {
    network *n = (network *)transport;
    if (n->has_keeper) {
        pthread_mutex_lock(&n->lock);
        n->closing = true;
        pthread_mutex_unlock(&n->lock);
        eventfd_write(n->wake_keeper, 1);
        pthread_join(n->keeper, NULL);
    }
    trf_team_close(n->sealers);
    trf_endpoint_close(&n->endpoint);
    for (int peer = 0; peer < 3; peer++) {
        trf_sender_free(&n->senders[peer]);
        trf_receiver_free(&n->receivers[peer]);
    }
    if (n->wake_user >= 0)
        close(n->wake_user);
    if (n->wake_keeper >= 0)
        close(n->wake_keeper);
    pthread_mutex_destroy(&n->lock);
    trf_free_secret(n, sizeof *n);
}

static const trf_transport_calls calls = {net_write, net_flush, net_read, net_set_aside,
                                          net_share, net_wait,  net_close};

static trf_status take_over(network *n, trf_link *link) {
    if (link->stage != TRF_LINK_OPEN)
        return TRF_OK;
    trf_error *error = &n->endpoint.error;
    int peer = link->peer;
    TRF_TRY(trf_sender_init(&n->senders[peer], &link->bulk, n->sealers, n->base.batch, error));
    TRF_TRY(trf_receiver_init(&n->receivers[peer], &link->bulk, n->sealers, n->base.batch, error));
    n->base.connections[peer] = link->bulk.count;
    n->arrivals[peer] = trf_socket_notice(link->bulk.socket.data);
    return n->arrivals[peer] < 0 ? trf_fail_zmq(error, "read an option") : TRF_OK;
}

static trf_status start_keeper(network *n) {
    n->wake_user = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    n->wake_keeper = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (n->wake_user < 0 || n->wake_keeper < 0)
        return trf_fail(&n->endpoint.error, TRF_ERROR_SYSTEM, "cannot start a thread: %s",
                        strerror(errno));
    TRF_TRY(trf_thread_start(&n->keeper, keep, n, &n->endpoint.error));
    n->has_keeper = true;
    return TRF_OK;
}

static trf_status start(network *n, const trf_endpoint_options *options) {
    TRF_TRY(trf_endpoint_connect(&n->endpoint, options));
    n->base.batch = n->endpoint.spread.batch;
    TRF_TRY(trf_team_open(n->endpoint.spread.sealers, &n->sealers, &n->endpoint.error));
    TRF_TRY(take_over(n, &n->endpoint.next));
    TRF_TRY(take_over(n, &n->endpoint.previous));
    n->base.keys = n->endpoint.keys;
    n->statuses[options->self] = n->endpoint.status;
    trf_endpoint_peers(&n->endpoint, n->statuses, n->round_trips);
    return start_keeper(n);
}

trf_status trf_network_connect(const trf_endpoint_options *options, trf_channel **channel,
                               trf_cause *cause, trf_error *error) {
    *channel = NULL;
    TRF_TRY(trf_cluster_check_key(options->cluster, options->self, options->key, error));
    if (isnan(options->timeout) || options->timeout <= 0)
        return trf_fail(error, TRF_ERROR_INPUT, "the timeout must be more than 0 seconds");
    TRF_TRY(trf_seal_check_cipher(error));
    network *n = malloc(sizeof *n);
    if (!n)
        return trf_fail_memory(error);
    *n = (network){.base = {.calls = &calls,
                            .self = options->self,
                            .timeout = options->timeout,
                            .cancelled = options->cancelled},
                   .wake_user = -1,
                   .wake_keeper = -1,
                   .lock = PTHREAD_MUTEX_INITIALIZER};
    trf_status status = start(n, options);
    if (status != TRF_OK) {
        *cause = n->endpoint.status.fault.cause;
        trf_record(error, status, "%s", n->endpoint.error.message);
        net_close(&n->base);
        return status;
    }
    *channel = trf_channel_new(&n->base, error);
    return *channel ? TRF_OK : TRF_ERROR_MEMORY;
}
