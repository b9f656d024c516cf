#include "net/node.h"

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

/* Whether heartbeats can pass. */
static bool is_live(const trf_link *link) {
    return link->stage >= TRF_LINK_GREETED && !link->down;
}

static void send_heartbeat(const trf_node *node, trf_link *link, const trf_link *third,
                           double now) {
    if (!is_live(link))
        return;
    double quiet_ms = third->stage >= TRF_LINK_GREETED ? (now - third->heard_at) * 1e3 : INFINITY;
    trf_heartbeat beat = {.stance = trf_stance_told(node->stance, link->peer),
                          .seen = link->heard.stance.phase,
                          .third_closed = third->down && third->broken_at > 0 &&
                                          third->heard.stance.phase != TRF_FAILED,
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

/* From here, a dead peer looks like a dead link. The third party's view tells them apart. */
static void judge(const trf_node *node, trf_link *link, const trf_link *third, double now) {
    double limit = fmax(node->timeout, SHORTEST_SILENCE);
    bool silent = is_live(link) && now - link->heard_at - link->excused > limit;
    trf_phase phase = link->heard.stance.phase;
    link->down |= silent;
    if (phase == TRF_FAILED || (phase == TRF_FINISHED && node->stance.phase == TRF_FINISHED))
        return;
    if (silent)
        trf_link_blame(node, link,
                       vouches(third, now - limit / 2) ? TRF_CAUSE_CUT : TRF_CAUSE_SILENT);
    else if (link->broken_at == 0)
        return;
    else if (link->down && third->heard.third_closed)
        trf_link_blame(node, link, TRF_CAUSE_KILLED);
    else if (vouches(third, link->broken_at + INQUIRY_SECONDS / 2))
        trf_link_blame(node, link, TRF_CAUSE_RESET);
    else if (now - link->broken_at > INQUIRY_SECONDS)
        trf_link_blame(node, link, link->down ? TRF_CAUSE_GONE : TRF_CAUSE_RESET);
}

void trf_node_serve(trf_node *node) {
    double now = trf_now();
    trf_link *links[2] = {&node->next, &node->previous};
    /* Time in which this process itself did not run is not held against the peers. */
    double absence = fmax(now - node->served_at - 2 * BEAT_SECONDS, 0);
    node->served_at = now;
    for (int i = 0; i < 2; i++) {
        links[i]->excused += absence;
        if (links[i]->broken_at > 0)
            links[i]->broken_at += absence;
        /* The failure is in node->error. A link that it left half made must get no further. */
        if (trf_link_serve(node, links[i], now) != TRF_OK)
            links[i]->faulty = true;
    }
    trf_gate_serve(node);
    for (int i = 0; i < 2; i++)
        judge(node, links[i], links[!i], now);
    if (!node->announce && now < node->beat_at)
        return;
    for (int i = 0; i < 2; i++)
        send_heartbeat(node, links[i], links[!i], now);
    node->announce = false;
    node->beat_at = now + BEAT_SECONDS;
}

void trf_node_sleep(trf_node *node, int wake) {
    trf_link *next = &node->next, *previous = &node->previous;
    zmq_pollitem_t items[10] = {{.fd = wake, .events = ZMQ_POLLIN}};
    int count = wake >= 0;
    if (node->gate)
        items[count++] = (zmq_pollitem_t){.socket = node->gate, .events = ZMQ_POLLIN};
    for (trf_link *link = next; link; link = link == next ? previous : NULL) {
        bool opening = link->stage == TRF_LINK_GREETED && !link->faulty;
        void *sockets[] = {link->control.data, link->control.monitor, link->bulk.socket.monitor,
                           opening ? link->bulk.socket.data : NULL};
        for (size_t i = 0; i < sizeof sockets / sizeof *sockets; i++)
            if (sockets[i])
                items[count++] = (zmq_pollitem_t){.socket = sockets[i], .events = ZMQ_POLLIN};
    }
    double until = node->beat_at;
    if (previous->stage == TRF_LINK_CALLING && !previous->faulty && !previous->control.data)
        until = fmin(until, previous->dialing.next_at);
    if (!node->announce)
        (void)zmq_poll(items, count, lround(ceil(fmax(until - trf_now(), 0) * 1e3)));
}

static trf_stance stance_of(const trf_link *link) {
    if (link->stage == TRF_LINK_UNUSED)
        return (trf_stance){.phase = TRF_FINISHED};
    if (link->faulty)
        return (trf_stance){.phase = TRF_FAILED, .fault = link->fault};
    return link->heard.stance;
}

void trf_node_peers(const trf_node *node, trf_stance stances[3], double round_trips[3]) {
    round_trips[node->next.peer] = node->next.timing.round_trip;
    round_trips[node->previous.peer] = node->previous.timing.round_trip;
    stances[node->next.peer] = stance_of(&node->next);
    stances[node->previous.peer] = stance_of(&node->previous);
}

static trf_status fail_by(trf_node *node, trf_fault fault, const char *detail) {
    node->stance.fault = fault;
    trf_fault_record(fault, node->self, detail, &node->error);
    return TRF_ERROR_PEER;
}

static bool is_pending(const trf_link *link) {
    return link->stage == TRF_LINK_CALLING || link->stage == TRF_LINK_GREETED;
}

static trf_status time_out(trf_node *node) {
    trf_link *first = &node->previous, *second = &node->next;
    if (!is_pending(first)) {
        first = second;
        second = NULL;
    }
    trf_error also = {0};
    if (second && is_pending(second))
        trf_fault_record(second->fault, node->self, second->detail, &also);
    char detail[sizeof first->detail + sizeof also.message + 64];
    (void)snprintf(detail, sizeof detail, "%s (waited %g s)%s%s", first->detail, node->timeout,
                   also.status ? ". Also, " : "", also.message);
    return fail_by(node, first->fault, detail);
}

static trf_status open_links(trf_node *node) {
    trf_link *links[2] = {&node->next, &node->previous};
    double deadline = trf_now() + node->timeout;
    for (;;) {
        trf_node_serve(node);
        TRF_TRY(node->error.status);
        for (int i = 0; i < 2; i++)
            if (links[i]->faulty)
                return fail_by(node, links[i]->fault, links[i]->detail);
        if (!is_pending(links[0]) && !is_pending(links[1]))
            return TRF_OK;
        for (int i = 0; i < 2; i++)
            if (links[i]->heard.stance.phase == TRF_FAILED)
                return fail_by(node, links[i]->heard.stance.fault, "");
        if (trf_now() > deadline)
            return time_out(node);
        trf_node_sleep(node, -1);
    }
}

static trf_status start(trf_node *node, const trf_call *call) {
    node->context = zmq_ctx_new();
    if (!node->context)
        return trf_fail_zmq(&node->error, "start");
    if (call->peers & TRF_PARTY(node->next.peer))
        TRF_TRY(trf_link_start(node, &node->next));
    if (call->peers & TRF_PARTY(node->previous.peer))
        TRF_TRY(trf_link_start(node, &node->previous));
    return TRF_OK;
}

trf_status trf_node_connect(trf_node *node, const trf_call *call) {
    node->self = call->self;
    node->ping = call->ping;
    node->timeout = call->timeout;
    node->cluster = *call->cluster;
    node->key = call->key;
    node->next.peer = (call->self + 1) % 3;
    node->next.listens = true;
    node->previous.peer = (call->self + 2) % 3;
    node->stance.fault = (trf_fault){TRF_CAUSE_GAVE_UP, call->self, call->self};
    trf_bulk_init(&node->next.bulk);
    trf_bulk_init(&node->previous.bulk);
    randombytes_buf(node->common_seeds[call->self], TRF_SEED_BYTES);
    TRF_TRY(start(node, call));
    TRF_TRY(open_links(node));
    crypto_generichash(node->keys.pair[call->self], sizeof node->keys.pair[0],
                       (uint8_t *)node->common_seeds, sizeof node->common_seeds, NULL, 0);
    node->connected = true;
    node->key = NULL;
    return TRF_OK;
}

static bool has_been_told(const trf_node *node, const trf_link *link) {
    if (link->stage == TRF_LINK_CALLING) /* it may yet come, unless it has had its time */
        return link->faulty || node->error.status != TRF_ERROR_PEER ||
               node->stance.fault.cause == TRF_CAUSE_ABSENT;
    return !is_live(link) || link->heard.seen == node->stance.phase;
}

static void say_farewell(trf_node *node) {
    if (node->stance.phase == TRF_RUNNING)
        node->stance.phase = TRF_FAILED;
    /* A goodbye has no deadline but the one on silence. */
    double deadline = node->stance.phase == TRF_FAILED ? trf_now() + FAREWELL_SECONDS : INFINITY;
    node->announce = true;
    for (;;) {
        trf_node_serve(node);
        if ((has_been_told(node, &node->next) && has_been_told(node, &node->previous)) ||
            trf_now() > deadline)
            return;
        trf_node_sleep(node, -1);
    }
}

static void close_sockets(const trf_node *node, trf_link *link) {
    /* The last frames of a party that gives up may hold its reason. */
    if (node->stance.phase == TRF_FAILED && link->stage == TRF_LINK_OPEN && !link->down)
        (void)trf_socket_set_int(link->bulk.socket.data, ZMQ_LINGER, 250, NULL);
    trf_socket_close(&link->bulk.socket);
    trf_socket_close(&link->control);
}

void trf_node_close(trf_node *node) {
    if (node->context) {
        say_farewell(node);
        close_sockets(node, &node->next);
        close_sockets(node, &node->previous);
        if (node->gate)
            zmq_close(node->gate);
        while (zmq_ctx_term(node->context) && errno == EINTR)
            continue;
    }
    trf_bulk_free(&node->next.bulk);
    trf_bulk_free(&node->previous.bulk);
    sodium_memzero(node, sizeof *node);
}
