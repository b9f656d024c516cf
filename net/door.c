/* ZeroMQ can neither end one connection of a listener, nor bound a message of many parts. So the
 * door follows each connection's descriptor, asks the kernel how much has passed on it, and shuts
 * it down itself. */
#include "net/door.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/integers.h"
#include "net/peer_status.h"
#include "net/zap.h"

#ifndef ZMQ_ZERO_COPY_RECV
#define ZMQ_ZERO_COPY_RECV 10 /* zmq.h names it only as a draft */
#endif

#define SWEEP_SECONDS 0.05
#define FIRST_MESSAGE_SECONDS 10.0

enum {
    MOST_CONNECTIONS = 4096,
    MOST_BACKLOG = 1024,
    OWN_DESCRIPTORS = 128, /* for the party's links and files */
    MESSAGES_A_TURN = 64,
    LINGER_MS = 3000,
    HANDSHAKE_BYTES = 8192, /* at most, with the first message */
    LEAST_BUDGET = 256 << 20,
    ROUTE_BYTES = 5 /* a 0, and a big-endian count of the connections */
};

typedef struct connection {
    trf_caller caller;
    int descriptor;
    double accepted_at, dismissed_at; /* the latter is 0 unless it is to end */
    bool introduced;                  /* `caller` and `route` are set */
    uint8_t route[ROUTE_BYTES];
    uint64_t taken, given; /* bytes on the wire of the messages received and sent */
    /* Bytes that have come and are not yet a whole message, or that the client has yet to take. */
    uint64_t backlog, most_backlog;
    double clear_at; /* when it last had next to none, or a message came */
} connection;

struct trf_door {
    void *context, *zap;
    trf_socket socket;
    int port, notices[3];
    trf_door_calls calls;
    uint64_t budget;                    /* of bytes that all connections may have on their way */
    TRF_LIST(connection *) connections; /* by descriptor, or NULL */
    double swept_at;
};

/* ---- Connections ---- */

static connection *find(const trf_door *door, int descriptor) {
    bool known = descriptor >= 0 && (size_t)descriptor < door->connections.count;
    return known ? door->connections.items[descriptor] : NULL;
}

static void forget_caller(trf_door *door, connection *c) {
    if (c->introduced)
        door->calls.closed(door->calls.user, &c->caller);
    c->introduced = false;
}

static void forget(trf_door *door, int descriptor) {
    connection *c = find(door, descriptor);
    if (!c)
        return;
    forget_caller(door, c);
    door->connections.items[descriptor] = NULL;
    free(c);
}

/* ZeroMQ's thread may close a descriptor at any time, and anything may then get its number. A copy
 * stays what it is while it is looked at. */
static void shut_down(const trf_door *door, int descriptor) {
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    struct sockaddr_in6 local = {0}; /* an IPv4 address has its port in the same place */
    int listening = 1;
    if (!getsockname(copy, (struct sockaddr *)&local, &(socklen_t){sizeof local}) &&
        !getsockopt(copy, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening}) &&
        !listening && (local.sin6_family == AF_INET || local.sin6_family == AF_INET6) &&
        (ntohs(local.sin6_port) == door->port || ntohs(local.sin6_port) == door->port + 1))
        (void)shutdown(copy, SHUT_RDWR);
    close(copy);
}

static void note_accepted(trf_door *door, int descriptor) {
    while (door->connections.count <= (size_t)descriptor && TRF_PUSH(NULL, door->connections, NULL))
        continue;
    connection *c = door->connections.count > (size_t)descriptor ? malloc(sizeof *c) : NULL;
    if (!c) {
        shut_down(door, descriptor);
        return;
    }
    *c = (connection){.descriptor = descriptor, .accepted_at = trf_now(), .clear_at = trf_now()};
    door->connections.items[descriptor] = c;
}

static void take_events(trf_door *door) {
    for (trf_event event; trf_socket_event(&door->socket, &event);) {
        if (event.kind == ZMQ_EVENT_ACCEPTED || event.kind == ZMQ_EVENT_DISCONNECTED)
            forget(door, event.value);
        if (event.kind == ZMQ_EVENT_ACCEPTED)
            note_accepted(door, event.value);
    }
}

/* ---- Bounding memory and time ---- */

static uint64_t wire_bytes(size_t bytes) {
    size_t sealed = bytes + TRF_CURVE_OVERHEAD;
    return sealed + (sealed > UINT8_MAX ? 9 : 2);
}

static void note_clear(connection *c, double now) {
    c->clear_at = now;
    c->most_backlog = 0;
}

static void measure_backlog(connection *c, double now) {
    struct tcp_info info = {0};
    c->backlog = 0;
    if (!getsockopt(c->descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}))
        c->backlog = (uint64_t)(trf_most((int64_t)(info.tcpi_bytes_received - c->taken), 0) +
                                trf_most((int64_t)(c->given - info.tcpi_bytes_acked), 0));
    c->most_backlog = trf_most_unsigned(c->most_backlog, c->backlog);
    if (c->backlog <= HANDSHAKE_BYTES)
        note_clear(c, now);
}

static bool is_overdue(const connection *c, double now) {
    if (c->dismissed_at > 0)
        return now - c->dismissed_at > SWEEP_SECONDS;
    if (!c->introduced)
        return c->backlog > HANDSHAKE_BYTES || now - c->accepted_at > FIRST_MESSAGE_SECONDS;
    return now - c->clear_at > trf_patience_for(c->most_backlog);
}

static int compare_keys(const void *a, const void *b) {
    return memcmp((*(connection *const *)a)->caller.key, (*(connection *const *)b)->caller.key,
                  TRF_KEY_BYTES);
}

/* The connections that have a backlog go, of the key whose backlogs are largest together. */
static void shut_out_greediest(const trf_door *door) {
    connection **holders = malloc(door->connections.count * sizeof(connection *));
    size_t count = 0, greediest = 0;
    for (size_t i = 0; holders && i < door->connections.count; i++)
        if (door->connections.items[i] && door->connections.items[i]->backlog > HANDSHAKE_BYTES)
            holders[count++] = door->connections.items[i];
    if (count)
        qsort(holders, count, sizeof(connection *), compare_keys);
    uint64_t sum = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        sum = holders[i]->backlog + (i && !compare_keys(&holders[i - 1], &holders[i]) ? sum : 0);
        greediest = sum > most ? i : greediest;
        most = trf_most_unsigned(most, sum);
    }
    for (size_t i = 0; i < count; i++)
        if (compare_keys(&holders[i], &holders[greediest]) == 0)
            shut_down(door, holders[i]->descriptor);
    free(holders);
}

static void sweep(trf_door *door, double now) {
    uint64_t total = 0;
    for (size_t i = 0; i < door->connections.count; i++) {
        connection *c = door->connections.items[i];
        if (!c)
            continue;
        measure_backlog(c, now);
        total += c->backlog;
        if (is_overdue(c, now))
            shut_down(door, c->descriptor);
    }
    if (total > door->budget)
        shut_out_greediest(door);
    door->swept_at = now;
}

void trf_door_visit(trf_door *door, void (*visit)(void *user, trf_caller *caller)) {
    for (size_t i = 0; i < door->connections.count; i++) {
        connection *c = door->connections.items[i];
        if (c && c->introduced && c->dismissed_at == 0)
            visit(door->calls.user, &c->caller);
    }
}

void trf_door_dismiss(trf_caller *caller) {
    connection *c = (connection *)caller;
    if (c->dismissed_at == 0)
        c->dismissed_at = trf_now();
}

/* ---- Messages ---- */

/* How many connections after the caller's the route's was made. */
static int32_t routes_apart(const connection *c, const uint8_t *route) {
    uint32_t counts[2];
    memcpy(&counts[0], c->route + 1, sizeof *counts);
    memcpy(&counts[1], route + 1, sizeof *counts);
    return (int32_t)(ntohl(counts[1]) - ntohl(counts[0]));
}

static bool introduce(trf_door *door, connection *c, const uint8_t *route, zmq_msg_t *message) {
    forget_caller(door, c);
    *c = (connection){.descriptor = c->descriptor, .accepted_at = c->accepted_at};
    memcpy(c->route, route, ROUTE_BYTES);
    c->introduced = trf_zap_sender(message, c->caller.key);
    return c->introduced;
}

/* A message can outlast its connection, and then has the descriptor of a later one. The latest
 * connection that has sent a message is the one that has the descriptor now. */
static connection *sender_of(trf_door *door, zmq_msg_t *route_part, zmq_msg_t *message) {
    const uint8_t *route = zmq_msg_data(route_part);
    int descriptor = zmq_msg_get(message, ZMQ_SRCFD);
    if (zmq_msg_size(route_part) != ROUTE_BYTES)
        return NULL;
    connection *c = find(door, descriptor);
    if (c && c->introduced && routes_apart(c, route) == 0)
        return c;
    take_events(door);
    c = find(door, descriptor);
    if (!c || (c->introduced && routes_apart(c, route) < 0))
        return NULL;
    return introduce(door, c, route, message) ? c : NULL;
}

static void take_message(trf_door *door, zmq_msg_t *route, zmq_msg_t *message) {
    connection *c = sender_of(door, route, message);
    bool whole = !zmq_msg_more(message);
    while (zmq_msg_more(message) && trf_socket_receive(door->socket.data, message))
        continue;
    size_t bytes = zmq_msg_size(message);
    if (c && c->dismissed_at == 0) {
        c->taken += wire_bytes(bytes);
        if (c->backlog <= HANDSHAKE_BYTES + bytes)
            note_clear(c, trf_now());
        door->calls.message(door->calls.user, &c->caller, zmq_msg_data(message), whole ? bytes : 0);
    }
    sodium_memzero(zmq_msg_data(message), bytes);
}

static bool take_messages(trf_door *door) {
    zmq_msg_t route, message;
    zmq_msg_init(&route);
    zmq_msg_init(&message);
    int taken = 0;
    for (; taken < MESSAGES_A_TURN && trf_socket_receive(door->socket.data, &route); taken++)
        if (trf_socket_receive(door->socket.data, &message))
            take_message(door, &route, &message);
    zmq_msg_close(&route);
    zmq_msg_close(&message);
    return taken == MESSAGES_A_TURN;
}

static int judge(void *user, const trf_zap_caller *caller) {
    trf_door *door = user;
    return caller->key && door->calls.admit(door->calls.user, caller->key) ? TRF_ZAP_ADMITTED
                                                                           : TRF_ZAP_WRONG_KEY;
}

bool trf_door_serve(trf_door *door) {
    struct pollfd rare[2] = {{door->notices[1], POLLIN, 0}, {door->notices[2], POLLIN, 0}};
    double now = trf_now();
    bool due = now - door->swept_at >= SWEEP_SECONDS;
    if (due || poll(rare, 2, 0) != 0) {
        take_events(door);
        if (due)
            sweep(door, now);
        /* Its notice is used up, so the next turn must look without one. */
        if (trf_zap_serve(door->zap, judge, door))
            door->swept_at = 0;
    }
    return take_messages(door) || door->swept_at == 0;
}

bool trf_door_wait(const trf_door *door, int wake) {
    struct pollfd items[4] = {{wake, POLLIN, 0}};
    for (int i = 0; i < 3; i++)
        items[1 + i] = (struct pollfd){door->notices[i], POLLIN, 0};
    return poll(items, 4, (int)(1e3 * SWEEP_SECONDS)) > 0 && items[0].revents;
}

void trf_door_send(trf_door *door, trf_caller *caller, const void *data, size_t bytes) {
    connection *c = (connection *)caller;
    zmq_msg_t message;
    if (zmq_msg_init_size(&message, bytes)) {
        trf_door_dismiss(caller);
        return;
    }
    memcpy(zmq_msg_data(&message), data, bytes);
    c->given += wire_bytes(bytes);
    if (trf_socket_send(door->socket.data, c->route, sizeof c->route, ZMQ_SNDMORE))
        while (zmq_msg_send(&message, door->socket.data, ZMQ_DONTWAIT) < 0 && errno == EINTR)
            continue;
    zmq_msg_close(&message);
}

/* ---- Opening and closing ---- */

/* ZeroMQ aborts if the process runs out of descriptors. It accepts the callers that wait at both
 * ports even after new ones are ignored. */
static trf_status limit_connections(trf_socket *socket, trf_error *error) {
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    int64_t descriptors = limit.rlim_cur > INT32_MAX ? INT32_MAX : (int64_t)limit.rlim_cur;
    int64_t backlog = trf_least(descriptors / 16, MOST_BACKLOG);
    socket->most_callers =
        (int)trf_most(trf_least(descriptors - OWN_DESCRIPTORS - 2 * backlog, MOST_CONNECTIONS), 2);
    return trf_socket_set_int(socket->data, ZMQ_BACKLOG, (int)backlog, error);
}

static trf_status listen_for_clients(trf_door *door, const trf_member *party, const trf_key *key,
                                     size_t most_bytes, trf_error *error) {
    /* A message that shared the buffer that it was read into would keep all of that alive. */
    door->context = zmq_ctx_new();
    if (!door->context || zmq_ctx_set(door->context, ZMQ_ZERO_COPY_RECV, 0))
        return trf_fail_zmq(error, "start");
    TRF_TRY(trf_zap_open(door->context, &door->zap, error));
    trf_socket *socket = &door->socket;
    TRF_TRY(
        trf_socket_open(socket, door->context, ZMQ_ROUTER, most_bytes + TRF_CURVE_OVERHEAD, error));
    TRF_TRY(limit_connections(socket, error));
    TRF_TRY(trf_socket_set_int(socket->data, ZMQ_LINGER, LINGER_MS, error));
    TRF_TRY(trf_socket_use_curve(socket, key, NULL, error));
    trf_address address = party->bind.port ? party->bind : party->address, bound;
    door->port = address.port + TRF_CLIENT_PORT;
    for (address.port = door->port; address.port < door->port + 2; address.port++)
        TRF_TRY(trf_socket_listen(socket, &address, "clients", NULL, &bound, error));
    /* A router lets callers name themselves. One that repeats a name is never read or freed, and
     * one that takes a name that the router then gives out aborts the process. A raw router gives
     * all names itself. The listeners keep the options that they were made with, and so CURVE. */
    TRF_TRY(trf_socket_set_int(socket->data, ZMQ_ROUTER_RAW, 1, error));
    void *watched[3] = {socket->data, socket->monitor, door->zap};
    for (int i = 0; i < 3; i++)
        if ((door->notices[i] = trf_socket_notice(watched[i])) < 0)
            return trf_fail_zmq(error, "read an option");
    return TRF_OK;
}

trf_door *trf_door_open(const trf_member *party, const trf_key *key, size_t most_bytes,
                        trf_door_calls calls, trf_error *error) {
    trf_door *door = calloc(1, sizeof *door);
    if (!door) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    door->calls = calls;
    door->budget = trf_most_unsigned(LEAST_BUDGET, 4 * (uint64_t)most_bytes);
    if (listen_for_clients(door, party, key, most_bytes, error) == TRF_OK)
        return door;
    trf_door_close(door);
    return NULL;
}

int trf_door_capacity(const trf_door *door) {
    return door->socket.most_callers;
}

void trf_door_close(trf_door *door) {
    if (!door)
        return;
    for (size_t i = 0; i < door->connections.count; i++)
        forget(door, (int)i);
    free(door->connections.items);
    trf_socket_close(&door->socket);
    if (door->zap)
        zmq_close(door->zap);
    while (door->context && zmq_ctx_term(door->context) && errno == EINTR)
        continue;
    free(door);
}
