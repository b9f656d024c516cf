#include "net/socket.h"

#include <errno.h>
#include <linux/filter.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "net/peer_status.h"

#ifndef ZMQ_ZAP_ENFORCE_DOMAIN
#define ZMQ_ZAP_ENFORCE_DOMAIN 93 /* zmq.h names it only as a draft */
#endif

/* How long a port may stay in use by a job that is just ending. */
#define PORT_PATIENCE 1.0

/* How many connections a listener keeps at a time, unless it is told. */
#define MAX_CALLERS 128

#define EVENTS                                                                                     \
    (ZMQ_EVENT_LISTENING | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECT_RETRIED |                        \
     ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |                                \
     ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)

static const struct {
    int option, value;
} settings[] = {
    {ZMQ_LINGER, 0},
    /* Credits bound the queues. A full one would stall heartbeats, or drop a frame. */
    {ZMQ_RCVHWM, 0},
    {ZMQ_SNDHWM, 0},
    {ZMQ_CONNECT_TIMEOUT, 5000},
    {ZMQ_HANDSHAKE_IVL, 10000},
    /* A bulk connection may idle while parties compute, and a NAT must not forget it. */
    {ZMQ_TCP_KEEPALIVE, 1},
    {ZMQ_TCP_KEEPALIVE_IDLE, 30},
};

trf_status trf_fail_zmq(trf_error *error, const char *what) {
    int code = errno;
    return trf_fail(error, code == ENOMEM ? TRF_ERROR_MEMORY : TRF_ERROR_SYSTEM,
                    "ZeroMQ cannot %s: %s", what, zmq_strerror(code));
}

trf_status trf_socket_set(void *socket, int option, const void *value, size_t bytes,
                          trf_error *error) {
    return zmq_setsockopt(socket, option, value, bytes) ? trf_fail_zmq(error, "set an option")
                                                        : TRF_OK;
}

trf_status trf_socket_set_int(void *socket, int option, int value, trf_error *error) {
    return trf_socket_set(socket, option, &value, sizeof value, error);
}

int trf_socket_attach(int (*call)(void *, const char *), void *socket, const char *endpoint) {
    while (call(socket, endpoint))
        if (errno != EINTR)
            return errno;
    return 0;
}

static int start_monitor(void *socket, const char *endpoint) {
    return zmq_socket_monitor(socket, endpoint, EVENTS);
}

trf_status trf_socket_open(trf_socket *socket, void *context, int type, size_t max_message,
                           trf_error *error) {
    *socket = (trf_socket){.data = zmq_socket(context, type), .most_callers = MAX_CALLERS};
    socket->monitor = socket->data ? zmq_socket(context, ZMQ_PAIR) : NULL;
    if (!socket->monitor)
        return trf_fail_zmq(error, "open a socket");
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        TRF_TRY(trf_socket_set_int(socket->data, settings[i].option, settings[i].value, error));
    int64_t limit = (int64_t)max_message;
    TRF_TRY(trf_socket_set(socket->data, ZMQ_MAXMSGSIZE, &limit, sizeof limit, error));
    /* A monitor whose queue fills would block the I/O thread. */
    TRF_TRY(trf_socket_set_int(socket->monitor, ZMQ_RCVHWM, 0, error));
    TRF_TRY(trf_socket_set_int(socket->monitor, ZMQ_LINGER, 0, error));
    char name[32]; /* a closed socket gives up its name only later */
    (void)snprintf(name, sizeof name, "inproc://%08x%08x", randombytes_random(),
                   randombytes_random());
    if (trf_socket_attach(start_monitor, socket->data, name) ||
        trf_socket_attach(zmq_connect, socket->monitor, name))
        return trf_fail_zmq(error, "monitor a socket");
    return TRF_OK;
}

void trf_socket_close(trf_socket *socket) {
    if (socket->data) {
        zmq_socket_monitor(socket->data, NULL, 0);
        zmq_close(socket->data);
    }
    if (socket->monitor)
        zmq_close(socket->monitor);
    *socket = (trf_socket){0};
}

trf_status trf_socket_set_affinity(trf_socket *socket, uint64_t affinity, trf_error *error) {
    return trf_socket_set(socket->data, ZMQ_AFFINITY, &affinity, sizeof affinity, error);
}

trf_status trf_socket_use_curve(trf_socket *socket, const trf_key *own, const uint8_t *listener,
                                trf_error *error) {
    void *data = socket->data;
    if (listener) {
        TRF_TRY(trf_socket_set(data, ZMQ_CURVE_SERVERKEY, listener, TRF_KEY_BYTES, error));
        TRF_TRY(trf_socket_set(data, ZMQ_CURVE_PUBLICKEY, own->public_key, TRF_KEY_BYTES, error));
    } else {
        TRF_TRY(trf_socket_set_int(data, ZMQ_CURVE_SERVER, 1, error));
    }
    return trf_socket_set(data, ZMQ_CURVE_SECRETKEY, own->secret_key, TRF_KEY_BYTES, error);
}

int trf_socket_notice(void *socket) {
    int notice = -1;
    return zmq_getsockopt(socket, ZMQ_FD, &notice, &(size_t){sizeof notice}) ? -1 : notice;
}

static int attach_tcp(int (*call)(void *, const char *), void *socket, const trf_address *numeric) {
    char endpoint[sizeof(trf_address_string) + 8];
    (void)snprintf(endpoint, sizeof endpoint, "tcp://%s", trf_address_text(numeric).text);
    if (trf_socket_set_int(socket, ZMQ_IPV6, strchr(numeric->host, ':') != NULL, NULL) != TRF_OK)
        return errno;
    return trf_socket_attach(call, socket, endpoint);
}

static int bind_patiently(void *socket, const trf_address *numeric, const atomic_bool *cancelled) {
    double deadline = trf_now() + PORT_PATIENCE;
    int problem = 0;
    while ((problem = attach_tcp(zmq_bind, socket, numeric)) == EADDRINUSE &&
           trf_now() < deadline && !trf_is_cancelled(cancelled))
        poll(NULL, 0, 20);
    return problem;
}

static const char *advice(int problem) {
    if (problem == EADDRINUSE)
        return "; is another process running with this party number?";
    if (problem == EADDRNOTAVAIL || problem == ENODEV)
        return "; it is not this host's address: check the party number, or set bind in the "
               "cluster file";
    return "";
}

trf_status trf_socket_listen(trf_socket *socket, const trf_address *address, const char *domain,
                             const atomic_bool *cancelled, trf_address *bound, trf_error *error) {
    TRF_TRY(trf_socket_set(socket->data, ZMQ_ZAP_DOMAIN, domain, strlen(domain), error));
    TRF_TRY(trf_socket_set_int(socket->data, ZMQ_ZAP_ENFORCE_DOMAIN, 1, error));
    trf_address numeric[TRF_MAX_RESOLVED];
    const char *reason = NULL;
    int count = trf_address_resolve(address, numeric, &reason), problem = 0, listening = 0;
    for (int i = 0; i < count && problem != EADDRINUSE; i++) {
        problem = bind_patiently(socket->data, &numeric[i], cancelled);
        if (problem)
            reason = zmq_strerror(problem);
        else if (listening++ == 0)
            *bound = numeric[i];
    }
    if (listening && problem != EADDRINUSE)
        return TRF_OK;
    if (trf_is_cancelled(cancelled))
        return trf_fail_cancelled(error);
    return trf_fail(error, TRF_ERROR_SYSTEM, "cannot listen at %s: %s%s",
                    trf_address_text(address).text, reason, advice(problem));
}

trf_status trf_socket_dial(trf_socket *socket, const trf_address *numeric, trf_error *error) {
    return attach_tcp(zmq_connect, socket->data, numeric) ? trf_fail_zmq(error, "connect") : TRF_OK;
}

bool trf_socket_receive(void *socket, zmq_msg_t *message) {
    while (zmq_msg_recv(message, socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool trf_socket_send(void *socket, const void *data, size_t bytes, int flags) {
    while (zmq_send(socket, data, bytes, flags | ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

/* Each caller holds a descriptor and a buffer until its handshake ends, and ZeroMQ can neither
 * limit callers nor stop listening without dropping the peer. So the kernel ignores new ones. */
static void filter_calls(const trf_socket *socket, int attach_or_detach) {
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog filter = {.len = 1, .filter = &drop};
    for (int i = 0; i < socket->port_count; i++)
        (void)setsockopt(socket->ports[i], SOL_SOCKET, attach_or_detach, &filter, sizeof filter);
}

static void watch_callers(trf_socket *socket, trf_event event) {
    if (event.kind == ZMQ_EVENT_LISTENING && socket->port_count < 2 * TRF_MAX_RESOLVED)
        socket->ports[socket->port_count++] = event.value;
    if (event.kind == ZMQ_EVENT_ACCEPTED && ++socket->callers == socket->most_callers)
        filter_calls(socket, SO_ATTACH_FILTER);
    if (event.kind == ZMQ_EVENT_DISCONNECTED && socket->callers-- == socket->most_callers)
        filter_calls(socket, SO_DETACH_FILTER);
}

/* An event is a part with its kind and value, and a part with the endpoint. */
bool trf_socket_event(trf_socket *socket, trf_event *event) {
    zmq_msg_t part;
    zmq_msg_init(&part);
    bool found = socket->monitor && trf_socket_receive(socket->monitor, &part);
    if (found) {
        uint16_t kind = 0;
        memcpy(&kind, zmq_msg_data(&part), sizeof kind);
        memcpy(&event->value, (char *)zmq_msg_data(&part) + sizeof kind, sizeof event->value);
        event->kind = kind;
        watch_callers(socket, *event);
        trf_socket_receive(socket->monitor, &part);
    }
    zmq_msg_close(&part);
    return found;
}

/* Earlier events are dropped, because a stranger may have had the same descriptor before. */
bool trf_socket_adopt(trf_socket *socket, const zmq_msg_t *message) {
    bool intact = true;
    for (trf_event event; socket->port_count && trf_socket_event(socket, &event);)
        intact &= !trf_socket_hung_up(socket, event);
    socket->adopted[socket->adopted_count++] = zmq_msg_get(message, ZMQ_SRCFD);
    return intact;
}

bool trf_socket_hung_up(const trf_socket *socket, trf_event event) {
    bool is_peers = !socket->port_count;
    for (int i = 0; i < socket->adopted_count; i++)
        is_peers |= event.value == socket->adopted[i];
    return is_peers && event.kind == ZMQ_EVENT_DISCONNECTED;
}
