#include "net/line.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "net/peer_status.h"
#include "net/zap.h"

#define FIRST_PAUSE 0.02
#define LONGEST_PAUSE 0.5
#define MOST_ANSWER_BYTES ((size_t)1 << 32)

enum { DATA, MONITOR, MOST_GREETING_BYTES = 64 };

typedef struct line {
    trf_socket socket;
    trf_address address; /* the numeric one that was dialled last */
    int notices[2];
    bool unread[2]; /* the socket, or its monitor, may have something */
    unsigned failures;
    double dial_at;
} line;

struct trf_dialer {
    void *context;
    trf_cluster cluster;
    trf_key *key;
    uint8_t greeting[MOST_GREETING_BYTES];
    size_t greeting_bytes;
    line lines[3];
    zmq_msg_t message;
};

trf_dialer *trf_dialer_open(const trf_cluster *cluster, const trf_key *key, const void *greeting,
                            size_t greeting_bytes, trf_error *error) {
    trf_dialer *dialer = greeting_bytes <= MOST_GREETING_BYTES ? calloc(1, sizeof *dialer) : NULL;
    if (!dialer) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    zmq_msg_init(&dialer->message);
    dialer->cluster = *cluster;
    memcpy(dialer->greeting, greeting, greeting_bytes);
    dialer->greeting_bytes = greeting_bytes;
    dialer->key = trf_key_copy(key, error);
    dialer->context = dialer->key ? zmq_ctx_new() : NULL;
    if (dialer->context)
        return dialer;
    (void)trf_fail_zmq(error, "start");
    trf_dialer_close(dialer);
    return NULL;
}

static void wipe_message(trf_dialer *dialer) {
    sodium_memzero(zmq_msg_data(&dialer->message), zmq_msg_size(&dialer->message));
    zmq_msg_close(&dialer->message);
    zmq_msg_init(&dialer->message);
}

void trf_dialer_close(trf_dialer *dialer) {
    if (!dialer)
        return;
    wipe_message(dialer);
    for (int party = 0; party < 3; party++)
        trf_socket_close(&dialer->lines[party].socket);
    while (dialer->context && zmq_ctx_term(dialer->context) && errno == EINTR)
        continue;
    trf_key_free(dialer->key);
    free(dialer);
}

/* The pause has a random part, so that many clients do not all come back at once. */
void trf_dialer_hang_up(trf_dialer *dialer, int party) {
    line *l = &dialer->lines[party];
    trf_socket_close(&l->socket);
    double pause = fmin(FIRST_PAUSE * pow(1.5, l->failures++), LONGEST_PAUSE);
    l->dial_at = trf_now() + pause * (0.5 + randombytes_uniform(1000) / 2000.0);
}

void trf_dialer_trust(trf_dialer *dialer, int party) {
    dialer->lines[party].failures = 0;
}

void trf_dialer_send(trf_dialer *dialer, int party, const void *data, size_t bytes) {
    line *l = &dialer->lines[party];
    if (l->socket.data)
        trf_socket_send(l->socket.data, data, bytes, 0);
    l->unread[DATA] = true;
}

/* ---- Dialling ---- */

static trf_status connect_line(trf_dialer *dialer, int party, trf_error *error) {
    line *l = &dialer->lines[party];
    TRF_TRY(trf_socket_open(&l->socket, dialer->context, ZMQ_DEALER, MOST_ANSWER_BYTES, error));
    TRF_TRY(trf_socket_use_curve(&l->socket, dialer->key, dialer->cluster.parties[party].public_key,
                                 error));
    TRF_TRY(trf_socket_dial(&l->socket, &l->address, error));
    l->notices[DATA] = trf_socket_notice(l->socket.data);
    l->notices[MONITOR] = trf_socket_notice(l->socket.monitor);
    if (l->notices[DATA] < 0 || l->notices[MONITOR] < 0)
        return trf_fail_zmq(error, "read an option");
    l->unread[MONITOR] = true;
    trf_dialer_send(dialer, party, dialer->greeting, dialer->greeting_bytes);
    return TRF_OK;
}

/* After failures it tries each of a host's addresses, and both of its ports. */
static trf_status dial(trf_dialer *dialer, int party, trf_line_event *event, trf_error *error) {
    line *l = &dialer->lines[party];
    const trf_address *address = &dialer->cluster.parties[party].address;
    trf_address numeric[TRF_MAX_RESOLVED];
    const char *reason = NULL;
    unsigned count = (unsigned)trf_address_resolve(address, numeric, &reason);
    if (!count) {
        *event = (trf_line_event){TRF_LINE_DOWN, party, NULL, 0, ""};
        (void)snprintf(event->why, sizeof event->why, "has a host, %s, that cannot be found: %s",
                       address->host, reason);
        trf_dialer_hang_up(dialer, party);
        return TRF_OK;
    }
    l->address = numeric[l->failures % count];
    l->address.port += TRF_CLIENT_PORT + (int)(l->failures / count % 2);
    trf_status status = connect_line(dialer, party, error);
    if (status)
        trf_dialer_hang_up(dialer, party);
    return status;
}

/* ---- Waiting ---- */

static void explain(const line *l, trf_event cause, trf_line_event *event) {
    const char *what =
        cause.kind == ZMQ_EVENT_CONNECT_RETRIED
            ? "does not answer"
            : "closed the connection, as it does if it stops, or if the cluster file "
              "has a wrong key for it,";
    bool refused =
        cause.kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH && cause.value == TRF_ZAP_WRONG_KEY;
    event->kind = refused ? TRF_LINE_REFUSED : TRF_LINE_DOWN;
    (void)snprintf(event->why, sizeof event->why, "%s at %s", what,
                   trf_address_text(&l->address).text);
}

static bool take_message(trf_dialer *dialer, line *l, trf_line_event *event) {
    l->unread[DATA] = trf_socket_receive(l->socket.data, &dialer->message);
    if (!l->unread[DATA])
        return false;
    event->kind = TRF_LINE_MESSAGE;
    event->data = zmq_msg_data(&dialer->message);
    event->bytes = zmq_msg_size(&dialer->message);
    return true;
}

/* Every event of the monitor ends a line, but what the party said before that counts. */
static bool take_event(trf_dialer *dialer, int party, trf_line_event *event) {
    line *l = &dialer->lines[party];
    event->party = party;
    if (!l->socket.data)
        return false;
    if ((l->unread[DATA] || l->unread[MONITOR]) && take_message(dialer, l, event))
        return true;
    trf_event cause;
    l->unread[MONITOR] = l->unread[MONITOR] && trf_socket_event(&l->socket, &cause);
    if (!l->unread[MONITOR])
        return false;
    explain(l, cause, event);
    trf_dialer_hang_up(dialer, party);
    return true;
}

static bool take_any_event(trf_dialer *dialer, trf_line_event *event) {
    for (int party = 0; party < 3; party++)
        if (take_event(dialer, party, event))
            return true;
    return false;
}

static void sleep_for_news(trf_dialer *dialer, double seconds) {
    struct pollfd items[3][2];
    for (int party = 0; party < 3; party++) {
        const line *l = &dialer->lines[party];
        for (int i = 0; i < 2; i++)
            items[party][i] = (struct pollfd){l->socket.data ? l->notices[i] : -1, POLLIN, 0};
        if (!l->socket.data)
            seconds = fmin(seconds, l->dial_at - trf_now());
    }
    (void)poll((struct pollfd *)items, 6, (int)ceil(1e3 * fmax(seconds, 0)));
    for (int party = 0; party < 3; party++)
        for (int i = 0; i < 2; i++)
            dialer->lines[party].unread[i] |= items[party][i].revents != 0;
}

trf_status trf_dialer_wait(trf_dialer *dialer, double seconds, trf_line_event *event,
                           trf_error *error) {
    wipe_message(dialer);
    event->kind = TRF_LINE_NOTHING;
    for (int party = 0; party < 3 && event->kind == TRF_LINE_NOTHING; party++)
        if (!dialer->lines[party].socket.data && trf_now() >= dialer->lines[party].dial_at)
            TRF_TRY(dial(dialer, party, event, error));
    if (event->kind != TRF_LINE_NOTHING || take_any_event(dialer, event))
        return TRF_OK;
    sleep_for_news(dialer, seconds);
    (void)take_any_event(dialer, event);
    return TRF_OK;
}
