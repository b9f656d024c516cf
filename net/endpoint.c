#include "net/endpoint.h"

#include <errno.h>
#include <math.h>
#include <sodium.h>
#include <stdio.h>

#include "base/error.h"

#define BEAT_SECONDS 0.1
#define SHORTEST_SILENCE 0.5

/* How long a party waits to hear what the third one knows of a connection that closed. */
#define INQUIRY_SECONDS 1.0

/* How long a party that has failed stays to tell its peers, including any that have yet to call. */
#define FAREWELL_SECONDS 0.5

/* A cancelled party stays just long enough for its last heartbeats to leave. */
#define CANCELLED_FAREWELL_SECONDS 0.05

/* A reconnecting party loses nothing by making a link again, and so bears less silence. */
#define OPENING_SILENCE 2.0

/* Whether heartbeats can pass. */
static bool is_live(const trf_link *link) {
    return link->stage >= TRF_LINK_GREETED && !link->down;
}

/* A link that this party closed because it was silent must not be taken for one that was reset. */
static bool has_broken(const trf_link *link) {
    trf_cause cause = link->fault.cause;
    return link->broken_at > 0 && cause != TRF_CAUSE_CUT && cause != TRF_CAUSE_SILENT;
}

static void send_heartbeat(const trf_endpoint *endpoint, trf_link *link, const trf_link *third,
                           double now) {
    if (!is_live(link))
        return;
    double quiet_ms = third->stage >= TRF_LINK_GREETED ? (now - third->heard_at) * 1e3 : INFINITY;
    trf_heartbeat beat = {.status = trf_peer_status_told(endpoint->status, link->peer),
                          .seen = link->heard.status.phase,
                          .third_closed = third->down && third->broken_at > 0 &&
                                          third->heard.status.phase == TRF_RUNNING,
                          .third_broken = has_broken(third),
                          .third_saw_break = third->heard.third_broken,
                          .third_quiet_ms = (uint32_t)fmin(quiet_ms, UINT32_MAX),
                          .lap = trf_link_lap(link),
                          .echo = link->heard.lap};
    uint8_t message[TRF_MAX_MESSAGE];
    size_t bytes = trf_heartbeat_write(&beat, message);
    /* A listener's socket deals messages to its callers in turn, and twins must both hear. */
    for (unsigned copy = 0; copy < (link->listens ? link->admitted : 1); copy++)
        trf_socket_send(link->control.data, message, bytes, 0);
}

/* Whether the party at `third` has heard this party's other peer since `time`. */
static bool vouches(const trf_link *third, double time) {
    return third->stage >= TRF_LINK_GREETED &&
           third->heard_at - third->heard.third_quiet_ms * 1e-3 > time;
}

/* From here, a dead peer looks like a dead link. The third party's view tells them apart: a peer
 * that has told it of the break has outlived that. If the third party has failed, its reason is why
 * the peer has left. */
static void judge(const trf_endpoint *endpoint, trf_link *link, const trf_link *third, double now) {
    double limit = fmax(endpoint->timeout, SHORTEST_SILENCE);
    bool silent = is_live(link) && now - link->heard_at - link->excused > limit;
    trf_phase phase = link->heard.status.phase;
    link->down |= silent;
    if (phase == TRF_FAILED || (phase == TRF_FINISHED && endpoint->status.phase == TRF_FINISHED))
        return;
    if (silent)
        trf_link_blame(endpoint, link,
                       vouches(third, now - limit / 2) ? TRF_CAUSE_CUT : TRF_CAUSE_SILENT);
    else if (link->broken_at == 0 || third->heard.status.phase == TRF_FAILED)
        return;
    else if (link->down && third->heard.third_closed)
        trf_link_blame(endpoint, link, TRF_CAUSE_KILLED);
    else if (third->heard.third_saw_break || vouches(third, link->broken_at + INQUIRY_SECONDS / 2))
        trf_link_blame(endpoint, link, TRF_CAUSE_RESET);
    else if (now - link->broken_at > INQUIRY_SECONDS || (link->down && third->down))
        trf_link_blame(endpoint, link, link->down ? TRF_CAUSE_GONE : TRF_CAUSE_RESET);
}

void trf_endpoint_serve(trf_endpoint *endpoint) {
    double now = trf_now();
    trf_link *links[2] = {&endpoint->next, &endpoint->previous};
    /* Time in which this process itself did not run is not held against the peers. */
    double absence = fmax(now - endpoint->served_at - 2 * BEAT_SECONDS, 0);
    endpoint->served_at = now;
    for (int i = 0; i < 2; i++) {
        links[i]->excused += absence;
        if (links[i]->broken_at > 0)
            links[i]->broken_at += absence;
        /* The failure is in endpoint->error. A link that it left half made must get no further. */
        if (trf_link_serve(endpoint, links[i], now) != TRF_OK)
            links[i]->faulty = true;
    }
    trf_gate_serve(endpoint);
    for (int i = 0; i < 2; i++)
        judge(endpoint, links[i], links[!i], now);
    if (!endpoint->announce && now < endpoint->beat_at)
        return;
    for (int i = 0; i < 2; i++)
        send_heartbeat(endpoint, links[i], links[!i], now);
    endpoint->announce = false;
    endpoint->beat_at = now + BEAT_SECONDS;
}

void trf_endpoint_sleep(trf_endpoint *endpoint, int wake, double deadline) {
    trf_link *next = &endpoint->next, *previous = &endpoint->previous;
    zmq_pollitem_t items[10] = {{.fd = wake, .events = ZMQ_POLLIN}};
    int count = wake >= 0;
    if (endpoint->gate)
        items[count++] = (zmq_pollitem_t){.socket = endpoint->gate, .events = ZMQ_POLLIN};
    for (trf_link *link = next; link; link = link == next ? previous : NULL) {
        bool opening = link->stage == TRF_LINK_GREETED && !link->faulty;
        void *sockets[] = {link->control.data, link->control.monitor, link->bulk.socket.monitor,
                           opening ? link->bulk.socket.data : NULL};
        for (size_t i = 0; i < sizeof sockets / sizeof *sockets; i++)
            if (sockets[i])
                items[count++] = (zmq_pollitem_t){.socket = sockets[i], .events = ZMQ_POLLIN};
    }
    double until = fmin(endpoint->beat_at, deadline);
    if (trf_link_will_dial(previous))
        until = fmin(until, previous->dialing.next_at);
    if (!endpoint->announce)
        (void)zmq_poll(items, count, lround(ceil(fmax(until - trf_now(), 0) * 1e3)));
}

static trf_peer_status status_of(const trf_link *link) {
    if (link->stage == TRF_LINK_UNUSED)
        return (trf_peer_status){.phase = TRF_FINISHED};
    if (link->faulty)
        return (trf_peer_status){.phase = TRF_FAILED, .fault = link->fault};
    return link->heard.status;
}

void trf_endpoint_peers(const trf_endpoint *endpoint, trf_peer_status statuses[3],
                        double round_trips[3]) {
    round_trips[endpoint->next.peer] = endpoint->next.timing.round_trip;
    round_trips[endpoint->previous.peer] = endpoint->previous.timing.round_trip;
    statuses[endpoint->next.peer] = status_of(&endpoint->next);
    statuses[endpoint->previous.peer] = status_of(&endpoint->previous);
}

static trf_status fail_by(trf_endpoint *endpoint, trf_fault fault, const char *detail) {
    endpoint->status.fault = fault;
    trf_fault_record(fault, endpoint->self, detail, &endpoint->error);
    return TRF_ERROR_PEER;
}

static bool is_pending(const trf_link *link) {
    return link->stage == TRF_LINK_CALLING || link->stage == TRF_LINK_GREETED;
}

static trf_status time_out(trf_endpoint *endpoint) {
    trf_link *first = &endpoint->previous, *second = &endpoint->next;
    if (!is_pending(first)) {
        first = second;
        second = NULL;
    }
    /* Any stranger can call with a wrong key. That is worth a mention, but is no reason to stop. */
    if (endpoint->reconnecting && first->listens && first->fault.cause == TRF_CAUSE_WRONG_KEY)
        first->fault.cause = TRF_CAUSE_ABSENT;
    trf_error also = {0};
    if (second && is_pending(second))
        trf_fault_record(second->fault, endpoint->self, second->detail, &also);
    char detail[sizeof first->detail + sizeof also.message + 64];
    (void)snprintf(detail, sizeof detail, "%s (waited %g s)%s%s", first->detail, endpoint->timeout,
                   also.status ? ". Also, " : "", also.message);
    return fail_by(endpoint, first->fault, detail);
}

/* A failure that a peer only passes on may be long past, and would go round the ring for ever. */
static bool is_worth_restarting(const trf_link *link) {
    const trf_peer_status *peer = &link->heard.status;
    if (link->faulty && trf_cause_is_final(link->fault.cause))
        return false;
    if (peer->phase == TRF_FAILED)
        return link->stage == TRF_LINK_CALLING || peer->fault.witness != link->peer ||
               !trf_cause_is_final(peer->fault.cause);
    return link->faulty || link->broken_at > 0 ||
           (is_live(link) && trf_now() - link->heard_at - link->excused > OPENING_SILENCE);
}

/* The other link stays. Closing it too would make its peer do the same, and so on round the ring.
 */
static trf_status restart_broken_links(trf_endpoint *endpoint, trf_link *links[2]) {
    for (int i = 0; i < 2; i++)
        if (is_worth_restarting(links[i]))
            TRF_TRY(trf_link_restart(endpoint, links[i]));
    return TRF_OK;
}

static trf_status open_links(trf_endpoint *endpoint, double deadline) {
    trf_link *links[2] = {&endpoint->next, &endpoint->previous};
    for (;;) {
        trf_endpoint_serve(endpoint);
        TRF_TRY(endpoint->error.status);
        if (trf_is_cancelled(endpoint->cancelled))
            return trf_fail_cancelled(&endpoint->error);
        if (endpoint->reconnecting)
            TRF_TRY(restart_broken_links(endpoint, links));
        for (int i = 0; i < 2; i++)
            if (links[i]->faulty)
                return fail_by(endpoint, links[i]->fault, links[i]->detail);
        if (!is_pending(links[0]) && !is_pending(links[1]))
            return TRF_OK;
        for (int i = 0; i < 2; i++)
            if (links[i]->heard.status.phase == TRF_FAILED)
                return fail_by(endpoint, links[i]->heard.status.fault, "");
        if (trf_now() > deadline)
            return time_out(endpoint);
        trf_endpoint_sleep(endpoint, -1, deadline);
    }
}

static trf_status start(trf_endpoint *endpoint, const trf_endpoint_options *options) {
    endpoint->context = zmq_ctx_new();
    if (!endpoint->context ||
        zmq_ctx_set(endpoint->context, ZMQ_IO_THREADS, endpoint->spread.io_threads))
        return trf_fail_zmq(&endpoint->error, "start");
    if (options->peers & TRF_PARTY(endpoint->next.peer))
        TRF_TRY(trf_link_start(endpoint, &endpoint->next));
    if (options->peers & TRF_PARTY(endpoint->previous.peer))
        TRF_TRY(trf_link_start(endpoint, &endpoint->previous));
    return TRF_OK;
}

trf_status trf_endpoint_connect(trf_endpoint *endpoint, const trf_endpoint_options *options) {
    endpoint->self = options->self;
    endpoint->ping = options->ping;
    endpoint->reconnecting = options->reconnect_until > 0;
    endpoint->timeout = options->timeout;
    endpoint->spread = trf_spread_over(options->threads);
    endpoint->cancelled = options->cancelled;
    endpoint->cluster = *options->cluster;
    endpoint->key = options->key;
    endpoint->next.peer = (options->self + 1) % 3;
    endpoint->next.listens = true;
    endpoint->previous.peer = (options->self + 2) % 3;
    endpoint->status.fault = (trf_fault){TRF_CAUSE_GAVE_UP, options->self, options->self};
    randombytes_buf(endpoint->common_seeds[options->self], TRF_SEED_BYTES);
    TRF_TRY(start(endpoint, options));
    TRF_TRY(open_links(endpoint, endpoint->reconnecting ? options->reconnect_until
                                                        : trf_now() + endpoint->timeout));
    crypto_generichash(endpoint->keys.pair[options->self], sizeof endpoint->keys.pair[0],
                       (uint8_t *)endpoint->common_seeds, sizeof endpoint->common_seeds, NULL, 0);
    endpoint->connected = true;
    endpoint->key = NULL;
    return TRF_OK;
}

static bool has_been_told(const trf_endpoint *endpoint, const trf_link *link) {
    if (link->stage == TRF_LINK_CALLING) /* it may yet come, unless it has had its time */
        return link->faulty || endpoint->error.status != TRF_ERROR_PEER ||
               endpoint->status.fault.cause == TRF_CAUSE_ABSENT;
    return !is_live(link) || link->heard.seen == endpoint->status.phase;
}

static void say_farewell(trf_endpoint *endpoint) {
    if (endpoint->status.phase == TRF_RUNNING)
        endpoint->status.phase = TRF_FAILED;
    /* A goodbye has no deadline but the one on silence. */
    double deadline =
        endpoint->status.phase == TRF_FAILED ? trf_now() + FAREWELL_SECONDS : INFINITY;
    endpoint->announce = true;
    for (;;) {
        trf_endpoint_serve(endpoint);
        if (trf_is_cancelled(endpoint->cancelled))
            deadline = fmin(deadline, trf_now() + CANCELLED_FAREWELL_SECONDS);
        if ((has_been_told(endpoint, &endpoint->next) &&
             has_been_told(endpoint, &endpoint->previous)) ||
            trf_now() > deadline)
            return;
        trf_endpoint_sleep(endpoint, -1, deadline);
    }
}

static void close_sockets(const trf_endpoint *endpoint, trf_link *link) {
    /* The last frames of a party that gives up may hold its reason, unless it was cancelled. */
    if (endpoint->status.phase == TRF_FAILED && link->stage == TRF_LINK_OPEN && !link->down &&
        !trf_cause_is_link(endpoint->status.fault.cause) && !trf_is_cancelled(endpoint->cancelled))
        (void)trf_socket_set_int(link->bulk.socket.data, ZMQ_LINGER, 250, NULL);
    trf_bulk_close(&link->bulk);
    trf_socket_close(&link->control);
}

void trf_endpoint_close(trf_endpoint *endpoint) {
    if (endpoint->context) {
        say_farewell(endpoint);
        close_sockets(endpoint, &endpoint->next);
        close_sockets(endpoint, &endpoint->previous);
        if (endpoint->gate)
            zmq_close(endpoint->gate);
        while (zmq_ctx_term(endpoint->context) && errno == EINTR)
            continue;
    }
    sodium_memzero(endpoint, sizeof *endpoint);
}
