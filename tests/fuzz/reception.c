/* The program is linked so that the desk's calls of the door come here. */
#include "reception.h"

#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "net/wire.h"
#include "runtime/party.h"
#include "scratch.h"
#include "serve/desk.h"

/* The last key is not listed. The limits are small, so that a short script reaches them. */
enum { KEYS = 4, CONNECTIONS = 16, CAPACITY = 5, QUEUE = 4, REQUEST_BYTES = 1024 };
enum { MESSAGE, CLOSE, LIST, RUN, REFUSE, DOWN, READY, STOP, STEPS };

typedef struct connection {
    trf_caller caller;
    bool dismissed;
    uint64_t number;    /* of its welcome, or of its last request */
    uint64_t requested; /* the number of the last request that it sent, as it was written */
} connection;

typedef struct stage {
    trf_desk desk;
    trf_door_calls calls;
    trf_request_list *list;
    connection *connections[CONNECTIONS];
} stage;

static void *allocate(size_t bytes) {
    void *block = calloc(1, bytes);
    if (!block)
        abort();
    return block;
}

/* ---- The door ---- */

void __wrap_trf_door_send(trf_door *door, trf_caller *caller, const void *data, size_t bytes);
void __wrap_trf_door_dismiss(trf_caller *caller);
int __wrap_trf_door_capacity(const trf_door *door);

/* An answer has its request's key, as `run` writes it. */
void __wrap_trf_door_send(trf_door *door, trf_caller *caller, const void *data, size_t bytes) {
    (void)door;
    connection *c = (connection *)caller;
    trf_cursor cursor = {.next = data, .left = bytes};
    uint64_t kind = trf_cursor_number(&cursor, 1), number = trf_cursor_number(&cursor, 8);
    uint64_t next = trf_cursor_number(&cursor, 1);
    fuzz_require(!cursor.failed);
    if (kind == TRF_REFUSAL) {
        fuzz_require(next < TRF_REFUSALS && cursor.left && !memchr(cursor.next, 0, cursor.left));
        return;
    }
    fuzz_require(caller->key[0] != KEYS - 1);
    if (kind == TRF_WELCOME)
        c->number = number;
    else
        fuzz_require(kind == TRF_ANSWER && next == caller->key[0] &&
                     (c->dismissed || number == c->requested));
}

void __wrap_trf_door_dismiss(trf_caller *caller) {
    ((connection *)caller)->dismissed = true;
}

int __wrap_trf_door_capacity(const trf_door *door) {
    (void)door;
    return CAPACITY;
}

/* ---- Steps ---- */

/* A script cannot know a welcome's number, so it counts from the connection's. */
static void send_message(stage *s, size_t at, trf_cursor *script) {
    size_t bytes = trf_cursor_number(script, 1);
    if (!s->connections[at]) {
        s->connections[at] = allocate(sizeof(connection));
        s->connections[at]->caller.key[0] = (uint8_t)(at % KEYS);
    }
    connection *c = s->connections[at];
    uint8_t *message = allocate(bytes);
    trf_cursor_copy(script, message, bytes);
    if (bytes >= TRF_MESSAGE_HEAD_BYTES && message[0] != TRF_HELLO) {
        uint64_t number = c->number + trf_cursor_number(&(trf_cursor){message + 1, 8, false}, 8);
        trf_put_number(message + 1, number, 8);
        if (message[0] == TRF_REQUEST)
            c->number = c->requested = number;
    }
    if (!c->dismissed)
        s->calls.message(s->calls.user, &c->caller, message, bytes);
    free(message);
}

static void hang_up(stage *s, size_t at) {
    if (s->connections[at])
        s->calls.closed(s->calls.user, &s->connections[at]->caller);
    free(s->connections[at]);
    s->connections[at] = NULL;
}

static void list(stage *s, bool common) {
    s->desk.compared_at = 0; /* so that it does not sleep */
    trf_desk_list(&s->desk, s->list);
    trf_desk_compared(&s->desk, common);
    for (size_t i = 0; i < s->list->count; i++)
        s->list->requests[i]->common = common;
}

/* One slot of each listed request. */
static void run(stage *s) {
    for (size_t i = 0; i < s->list->count; i++) {
        trf_request *request = s->list->requests[i];
        request->mark.done++;
        if (request->answer)
            continue;
        request->answer_bytes = TRF_MESSAGE_HEAD_BYTES + 1;
        request->answer = allocate(request->answer_bytes);
        *trf_put_head(request->answer, TRF_ANSWER, request->number) = request->key[0];
    }
    trf_desk_answer(&s->desk, s->list->requests, s->list->count);
    s->list->count = 0;
}

static void take_step(stage *s, trf_cursor *script) {
    size_t step = trf_cursor_number(script, 1), at = step % CONNECTIONS;
    switch (step / CONNECTIONS % STEPS) {
    case MESSAGE: send_message(s, at, script); break;
    case CLOSE: hang_up(s, at); break;
    case LIST: list(s, at != 0); break;
    case RUN: run(s); break;
    case REFUSE:
        if (at < s->list->count)
            trf_desk_refuse(&s->desk, s->list->requests[at], TRF_REFUSAL_INCOMPLETE, "waited");
        break;
    case DOWN:
        trf_desk_down(&s->desk);
        s->list->count = 0;
        break;
    case READY: fuzz_require(!trf_desk_ready(&s->desk, s->desk.offer->most_slots, NULL)); break;
    default: s->desk.stopping |= at == 0;
    }
}

/* ---- The books must balance after every step ---- */

static void check_key(const stage *s, const trf_listed_key *key, struct trf_key_usage *all) {
    struct trf_key_usage found = {0};
    for (size_t at = key->key[0]; at < CONNECTIONS; at += KEYS) {
        const connection *c = s->connections[at];
        const trf_visit *visit = c ? c->caller.state : NULL;
        const trf_request *request = visit ? visit->request : NULL;
        fuzz_require(!request ||
                     (request->caller == &c->caller && request->bytes <= REQUEST_BYTES));
        found.connections += visit != NULL;
        found.in_hand += request && request->counted;
        found.bytes_in_hand += request && request->counted ? request->bytes : 0;
    }
    fuzz_require(found.connections == key->usage.connections && found.connections < CAPACITY);
    fuzz_require(found.in_hand == key->usage.in_hand && found.in_hand <= QUEUE / 2);
    fuzz_require(found.bytes_in_hand == key->usage.bytes_in_hand);
    all->connections += found.connections;
    all->in_hand += found.in_hand;
    all->bytes_in_hand += found.bytes_in_hand;
}

static void check(const stage *s) {
    const trf_queue *queue = &s->desk.queue;
    struct trf_key_usage all = {0};
    for (size_t i = 0; i < s->desk.roster.keys.count; i++)
        check_key(s, &s->desk.roster.keys.items[i], &all);
    fuzz_require(all.connections == s->desk.metrics->figures[TRF_FIGURE_CLIENTS]);
    fuzz_require(all.in_hand == queue->in_hand && all.in_hand <= QUEUE);
    fuzz_require(all.bytes_in_hand == queue->bytes_in_hand);
    for (size_t i = 0; i < queue->requests.count; i++) {
        const trf_request *request = queue->requests.items[i];
        fuzz_require(request->caller ? ((trf_visit *)request->caller->state)->request == request
                                     : request->pinned);
        for (trf_request **other = queue->requests.items; *other != request; other++)
            fuzz_require(!request->caller || !(*other)->caller ||
                         memcmp((*other)->mark.id, request->mark.id, sizeof request->mark.id) != 0);
    }
}

void fuzz_reception(const uint8_t *script, size_t size, trf_offer offer, int party) {
    static trf_request_list listed;
    trf_listed_key keys[KEYS - 1] = {{.key = {0}}, {.key = {1}}, {.key = {2}}};
    trf_server_log log = {.lock = PTHREAD_MUTEX_INITIALIZER};
    trf_metrics metrics = {0};
    stage s = {.list = &listed,
               .desk = {.party = &(trf_party){.number = party},
                        .options = TRF_SERVER_OPTIONS(.rate = 8, .request_bytes = REQUEST_BYTES),
                        .offer = &offer,
                        .log = &log,
                        .metrics = &metrics,
                        .wake = -1,
                        .turnstile = PTHREAD_MUTEX_INITIALIZER,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .roster.keys = {.items = keys, .count = KEYS - 1},
                        .queue = {.most = QUEUE,
                                  .most_bytes = 3 * REQUEST_BYTES,
                                  .roster = &s.desk.roster,
                                  .metrics = &metrics},
                        .shapes = allocate(offer.input_count * sizeof(trf_shape))}};
    s.calls = trf_reception_calls(&s.desk);
    listed.count = 0;
    fuzz_require(trf_desk_ready(&s.desk, offer.most_slots, NULL) == TRF_OK);
    for (trf_cursor cursor = {.next = script, .left = size}; cursor.left && !cursor.failed;
         check(&s))
        take_step(&s, &cursor);
    for (size_t at = 0; at < CONNECTIONS; at++)
        hang_up(&s, at);
    check(&s);
    trf_queue_free(&s.desk.queue);
    fuzz_require(s.desk.queue.requests.count == 0);
    free(s.desk.shapes);
    free(s.desk.welcome);
}
