/* What the desk does with callers and their messages. */
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/integers.h"
#include "net/wire.h"
#include "serve/desk.h"

static void send_refusal(trf_desk *desk, trf_caller *caller, uint64_t number, trf_refusal reason,
                         const char *text) {
    uint8_t message[512], *at = trf_put_head(message, TRF_REFUSAL, number);
    *at++ = (uint8_t)reason;
    at += snprintf((char *)at, sizeof message - (size_t)(at - message), "%.400s", text);
    desk->metrics->refusals[reason]++;
    trf_door_send(desk->door, caller, message, (size_t)(at - message));
    const trf_listed_key *client = trf_roster_find(&desk->roster, caller->key);
    if (client && reason != TRF_REFUSAL_UNAVAILABLE)
        trf_log_seldom(desk->log, "told %s that this party %s", client->name, text);
}

void trf_reception_refuse(trf_desk *desk, trf_request *request, trf_refusal reason,
                          const char *text) {
    if (request->caller)
        send_refusal(desk, request->caller, request->number, reason, text);
    trf_queue_dismiss(&desk->queue, request);
}

const char *trf_reception_absence(const trf_desk *desk) {
    return desk->stopping ? "is stopping" : "is waiting for its peers, or setting up with them";
}

static void turn_away(trf_desk *desk, trf_caller *caller, uint64_t number, trf_refusal reason,
                      const char *text) {
    send_refusal(desk, caller, number, reason, text);
    trf_door_dismiss(caller);
}

/* ---- Keys ---- */

static void turn_away_if_unlisted(void *user, trf_caller *caller) {
    trf_desk *desk = user;
    const trf_visit *visit = caller->state;
    if (trf_roster_find(&desk->roster, caller->key))
        return;
    if (visit && visit->request)
        trf_queue_dismiss(&desk->queue, visit->request);
    turn_away(desk, caller, 0, TRF_REFUSAL_NOT_LISTED, "no longer lists this key");
}

void trf_reception_refresh(trf_desk *desk) {
    uint64_t stamp = desk->roster.stamp;
    trf_error error = {0};
    if (trf_roster_refresh(&desk->roster, &error) && desk->roster.stamp != stamp)
        trf_log_line(desk->log, "%s", error.message);
    if (desk->roster.stamp != stamp)
        trf_door_visit(desk->door, turn_away_if_unlisted);
    desk->metrics->figures[TRF_FIGURE_KEYS] = (long long)desk->roster.keys.count;
}

/* The key may have just been listed. Strangers can use a tenth of the time for looking. */
static bool admit(void *user, const uint8_t key[TRF_KEY_BYTES]) {
    trf_desk *desk = user;
    const trf_roster *roster = &desk->roster;
    if (!trf_roster_find(roster, key) &&
        trf_now() - roster->checked_at > 10 * roster->check_seconds)
        trf_reception_refresh(desk);
    if (trf_roster_find(roster, key))
        return true;
    desk->metrics->figures[TRF_FIGURE_STRANGERS]++;
    trf_log_seldom(desk->log, "refused a caller whose key is not in %s: %s", roster->folder,
                   trf_public_key_text(key).text);
    return false;
}

/* ---- Connections ---- */

static void abandon(trf_desk *desk, const trf_visit *visit) {
    if (!visit->request)
        return;
    visit->request->abandoned = true;
    trf_queue_dismiss(&desk->queue, visit->request);
}

static void end_visit(void *user, trf_caller *caller) {
    trf_desk *desk = user;
    if (!caller->state)
        return;
    abandon(desk, caller->state);
    free(caller->state);
    desk->metrics->figures[TRF_FIGURE_CLIENTS]--;
    trf_listed_key *client = trf_roster_find(&desk->roster, caller->key);
    if (client)
        client->usage.connections = trf_most(client->usage.connections - 1, 0);
}

static bool start_visit(trf_desk *desk, trf_caller *caller, trf_listed_key *client) {
    if (client->usage.connections >= trf_door_capacity(desk->door) * 3 / 4 ||
        !(caller->state = calloc(1, sizeof(trf_visit))))
        return false;
    client->usage.connections++;
    desk->metrics->figures[TRF_FIGURE_CLIENTS]++;
    return true;
}

/* A client greets a party that is not ready again and again. */
static void take_hello(trf_desk *desk, trf_caller *caller, trf_listed_key *client) {
    if (!caller->state && !start_visit(desk, caller, client)) {
        turn_away(desk, caller, 0, TRF_REFUSAL_FULL, "has no room for another connection");
        return;
    }
    trf_visit *visit = caller->state;
    abandon(desk, visit);
    randombytes_buf(&visit->number, sizeof visit->number);
    visit->number >>= 1; /* so that it never comes round to 0 */
    if (!desk->ready || desk->stopping) {
        send_refusal(desk, caller, 0, TRF_REFUSAL_UNAVAILABLE, trf_reception_absence(desk));
        return;
    }
    trf_put_head(desk->welcome, TRF_WELCOME, visit->number);
    trf_door_send(desk->door, caller, desk->welcome, desk->welcome_bytes);
}

/* ---- Requests ---- */

/* NULL, or what keeps this party from taking a request now. */
static const char *obstacle(trf_desk *desk, trf_listed_key *client, size_t bytes,
                            trf_refusal *reason) {
    *reason = TRF_REFUSAL_UNAVAILABLE;
    if (!desk->ready || desk->stopping)
        return trf_reception_absence(desk);
    *reason = TRF_REFUSAL_TOO_LARGE;
    if (bytes > desk->options->request_bytes)
        return "takes no request of that size (--max-request)";
    *reason = TRF_REFUSAL_FULL;
    if (!trf_queue_has_room(&desk->queue, client, (int64_t)bytes))
        return "has a full queue (--queue)";
    *reason = TRF_REFUSAL_RATE;
    if (!trf_allowance_take(&client->usage.requests, desk->options->rate, trf_now()))
        return "has had too many requests with this key in the last second (--rate)";
    return NULL;
}

static void refuse_message(trf_desk *desk, trf_caller *caller, uint64_t number, trf_refusal reason,
                           const char *problem) {
    char text[256];
    (void)snprintf(text, sizeof text, "got a message that %s", problem);
    turn_away(desk, caller, number, reason, text);
}

/* A connection has one request at a time, so a new one takes the last one's place. */
static void take_request(trf_desk *desk, trf_caller *caller, trf_listed_key *client,
                         const trf_client_message *message) {
    trf_visit *visit = caller->state;
    visit->number++;
    abandon(desk, visit);
    trf_refusal reason;
    const char *problem = obstacle(
        desk, client, trf_request_bytes(desk->offer, desk->shapes, message->slots, 1), &reason);
    if (problem)
        send_refusal(desk, caller, message->number, reason, problem);
    else if ((problem = trf_queue_add(&desk->queue, caller, message, desk->offer, desk->shapes)))
        refuse_message(desk, caller, message->number, TRF_REFUSAL_REPLAYED, problem);
    if (problem)
        return;
    desk->fresh_slots += message->slots;
    desk->last_arrival_at = trf_now();
}

static void take_message(void *user, trf_caller *caller, const uint8_t *data, size_t bytes) {
    trf_desk *desk = user;
    trf_visit *visit = caller->state;
    trf_listed_key *client = trf_roster_find(&desk->roster, caller->key);
    trf_client_message message;
    const char *problem = trf_client_message_read(
        data, bytes, desk->offer, trf_party_number(desk->party), &message, desk->shapes);
    uint64_t number = message.kind == TRF_REQUEST ? message.number : 0;
    if (!client)
        turn_away_if_unlisted(desk, caller);
    else if (problem)
        refuse_message(desk, caller, number, TRF_REFUSAL_INVALID, problem);
    else if (message.kind == TRF_HELLO)
        take_hello(desk, caller, client);
    else if (visit && message.kind == TRF_CANCEL && message.number == visit->number)
        abandon(desk, visit);
    else if (visit && message.kind == TRF_REQUEST && message.number == visit->number + 1)
        take_request(desk, caller, client, &message);
    else
        refuse_message(desk, caller, number, TRF_REFUSAL_REPLAYED, "is repeated or out of order");
}

trf_door_calls trf_reception_calls(trf_desk *desk) {
    return (trf_door_calls){admit, take_message, end_visit, desk};
}
