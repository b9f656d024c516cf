#include "serve/conversation.h"

#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/error.h"
#include "net/peer_status.h"

#define LONGEST_WAIT 0.1
#define HELLO_PAUSE 0.1
#define BUSY_PAUSE 0.05

/* What has become of the latest try at a request. */
typedef struct attempt {
    bool under_way;
    bool refused; /* by `party`, for `reason` */
    int party;
    trf_refusal reason;
} attempt;

/* ---- Copies of messages ---- */

static void discard(trf_byte_copy *copy) {
    trf_free_secret(copy->data, copy->bytes);
    *copy = (trf_byte_copy){0};
}

static trf_status keep(trf_byte_copy *copy, const uint8_t *data, size_t bytes, trf_error *error) {
    discard(copy);
    copy->data = malloc(bytes + 1);
    if (!copy->data)
        return trf_fail_memory(error);
    copy->bytes = bytes;
    memcpy(copy->data, data, bytes);
    return TRF_OK;
}

static bool are_equal(trf_byte_copy a, trf_byte_copy b) {
    return a.data && b.data && a.bytes == b.bytes && memcmp(a.data, b.data, a.bytes) == 0;
}

void trf_conversation_forget(trf_conversation *talk) {
    for (int p = 0; p < 3; p++)
        discard(&talk->hosts[p].answer);
}

static void send_head(trf_conversation *talk, int party, trf_client_message_kind kind,
                      uint64_t number) {
    uint8_t message[TRF_MESSAGE_HEAD_BYTES];
    trf_put_head(message, kind, number);
    trf_dialer_send(talk->dialer, party, message, sizeof message);
}

trf_status trf_conversation_open(trf_conversation *talk, const trf_cluster *cluster,
                                 const trf_key *key, trf_error *error) {
    uint8_t hello[TRF_MESSAGE_HEAD_BYTES];
    trf_put_head(hello, TRF_HELLO, TRF_CLIENT_PROTOCOL_VERSION);
    talk->dialer = trf_dialer_open(cluster, key, hello, sizeof hello, error);
    return talk->dialer ? TRF_OK : error->status;
}

void trf_conversation_close(trf_conversation *talk) {
    trf_dialer_close(talk->dialer);
    trf_conversation_forget(talk);
    for (int p = 0; p < 3; p++)
        discard(&talk->hosts[p].offer);
    discard(&talk->offer_bytes);
    trf_arena_free(&talk->arena);
}

/* ---- Listening ---- */

static void lose(trf_host *host, attempt *latest) {
    host->welcomed = host->waiting = latest->under_way = false;
    host->hello_at = 0;
}

static void greet_later(trf_host *host) {
    host->welcomed = false;
    host->waiting = true;
    host->hello_at = trf_now() + HELLO_PAUSE;
}

static void hang_up(trf_conversation *talk, int party, attempt *latest) {
    trf_dialer_hang_up(talk->dialer, party);
    lose(&talk->hosts[party], latest);
}

static trf_status take_welcome(trf_conversation *talk, int party, uint64_t number,
                               trf_cursor *cursor, trf_error *error) {
    trf_host *host = &talk->hosts[party];
    host->number = number;
    host->request_bytes = trf_cursor_number(cursor, 8);
    TRF_TRY(keep(&host->offer, cursor->next, cursor->left, error));
    host->welcomed = true;
    host->waiting = false;
    host->trouble[0] = '\0';
    trf_dialer_trust(talk->dialer, party);
    return TRF_OK;
}

/* A party that is not ready is greeted until it is. After some refusals it ends the connection. */
static void take_refusal(trf_conversation *talk, int party, trf_cursor *cursor, attempt *latest) {
    trf_host *host = &talk->hosts[party];
    trf_refusal reason = (trf_refusal)trf_cursor_number(cursor, 1);
    (void)snprintf(host->trouble, sizeof host->trouble, "%.*s",
                   (int)fmin((double)cursor->left, sizeof host->trouble),
                   (const char *)cursor->next);
    *latest = (attempt){.refused = true, .party = party, .reason = reason};
    if (reason == TRF_REFUSAL_UNAVAILABLE) {
        greet_later(host);
    } else if (!host->welcomed || reason == TRF_REFUSAL_INVALID ||
               reason == TRF_REFUSAL_NOT_LISTED || reason == TRF_REFUSAL_REPLAYED) {
        hang_up(talk, party, latest);
    }
}

/* What comes for an earlier request is dropped. */
static trf_status take_message(trf_conversation *talk, const trf_line_event *event, attempt *latest,
                               trf_error *error) {
    trf_host *host = &talk->hosts[event->party];
    trf_cursor cursor = {.next = event->data, .left = event->bytes};
    uint64_t kind = trf_cursor_number(&cursor, 1), number = trf_cursor_number(&cursor, 8);
    bool awaited = latest->under_way && number == host->number;
    if (cursor.failed)
        return TRF_OK;
    if (kind == TRF_WELCOME && !host->welcomed)
        return take_welcome(talk, event->party, number, &cursor, error);
    if (kind == TRF_ANSWER && awaited)
        return keep(&host->answer, event->data, event->bytes, error);
    if (kind == TRF_REFUSAL && (awaited || number == 0))
        take_refusal(talk, event->party, &cursor, latest);
    return TRF_OK;
}

/* Takes at most one event. `quiet` may be NULL. */
static trf_status listen_once(trf_conversation *talk, double until, attempt *latest, bool *quiet,
                              trf_error *error) {
    double now = trf_now();
    until = fmin(until, now + LONGEST_WAIT);
    for (int p = 0; p < 3; p++) {
        trf_host *host = &talk->hosts[p];
        if (host->hello_at > 0 && host->hello_at <= now) {
            send_head(talk, p, TRF_HELLO, TRF_CLIENT_PROTOCOL_VERSION);
            host->hello_at = 0;
        }
    }
    trf_line_event event;
    TRF_TRY(trf_dialer_wait(talk->dialer, until - now, &event, error));
    if (quiet)
        *quiet = event.kind == TRF_LINE_NOTHING;
    if (event.kind == TRF_LINE_MESSAGE)
        return take_message(talk, &event, latest, error);
    if (event.kind == TRF_LINE_NOTHING)
        return TRF_OK;
    trf_host *host = &talk->hosts[event.party];
    (void)snprintf(host->trouble, sizeof host->trouble, "%s",
                   event.kind == TRF_LINE_DOWN ? event.why : "does not list this key");
    lose(host, latest);
    if (event.kind == TRF_LINE_REFUSED)
        *latest = (attempt){false, true, event.party, TRF_REFUSAL_NOT_LISTED};
    return TRF_OK;
}

/* ---- Giving up ---- */

static trf_status fail_by(const trf_conversation *talk, int party, trf_status status,
                          trf_error *error) {
    return trf_fail(error, status, "party %d %s", party, talk->hosts[party].trouble);
}

/* Fails unless another try could help. */
static trf_status heed_refusal(const trf_conversation *talk, attempt *latest, bool patient,
                               trf_error *error) {
    if (!latest->refused)
        return TRF_OK;
    latest->refused = false;
    switch (latest->reason) {
    case TRF_REFUSAL_UNAVAILABLE:
    case TRF_REFUSAL_INCOMPLETE:
    case TRF_REFUSAL_REPLAYED: return TRF_OK;
    case TRF_REFUSAL_FULL:
    case TRF_REFUSAL_RATE:
        return patient ? TRF_OK : fail_by(talk, latest->party, TRF_ERROR_BUSY, error);
    case TRF_REFUSAL_NOT_LISTED:
        return trf_fail(error, TRF_ERROR_INPUT,
                        "party %d %s: its operator must put the key's NAME.pub into the folder of "
                        "--clients",
                        latest->party, talk->hosts[latest->party].trouble);
    default: return fail_by(talk, latest->party, TRF_ERROR_INPUT, error);
    }
}

/* A party that cannot be reached says more than one that waits for it. */
typedef enum blame { BLAME_NONE, BLAME_REFUSING, BLAME_SILENT, BLAME_UNREACHABLE } blame;

static blame blame_for(const trf_host *host) {
    if (host->welcomed || host->waiting)
        return *host->trouble ? BLAME_REFUSING : BLAME_NONE;
    return *host->trouble ? BLAME_UNREACHABLE : BLAME_SILENT;
}

static trf_status time_out(const trf_conversation *talk, trf_error *error) {
    int party = 0;
    for (int p = 1; p < 3; p++)
        if (blame_for(&talk->hosts[p]) > blame_for(&talk->hosts[party]))
            party = p;
    const trf_host *host = &talk->hosts[party];
    double timeout = talk->options.timeout;
    if (blame_for(host) != BLAME_NONE)
        return trf_fail(error, TRF_ERROR_PEER, "no answer within %g s: party %d %s", timeout, party,
                        *host->trouble ? host->trouble : "is silent");
    return trf_fail(error, TRF_ERROR_PEER,
                    "no answer within %g s: the parties may need longer (--timeout)", timeout);
}

/* A line that has gone silent would do so again, so none is kept. */
static trf_status check_time(trf_conversation *talk, double deadline, trf_error *error) {
    if (talk->options.cancel && talk->options.cancel(talk->options.user))
        return trf_fail_cancelled(error);
    if (trf_now() < deadline)
        return TRF_OK;
    trf_status status = time_out(talk, error);
    for (int p = 0; p < 3; p++)
        hang_up(talk, p, &(attempt){0});
    return status;
}

/* ---- Greeting ---- */

static bool all_have_welcomed(trf_conversation *talk) {
    trf_host *hosts = talk->hosts;
    if (!hosts[0].welcomed || !hosts[1].welcomed || !hosts[2].welcomed)
        return false;
    if (are_equal(hosts[0].offer, hosts[1].offer) && are_equal(hosts[0].offer, hosts[2].offer))
        return true;
    for (int p = 0; p < 3; p++) {
        (void)snprintf(hosts[p].trouble, sizeof hosts[p].trouble,
                       "serves another model than a peer");
        greet_later(&hosts[p]);
    }
    return false;
}

static trf_status await_welcomes(trf_conversation *talk, double deadline, bool patient,
                                 trf_error *error) {
    attempt none = {0};
    while (!all_have_welcomed(talk)) {
        TRF_TRY(check_time(talk, deadline, error));
        TRF_TRY(listen_once(talk, deadline, &none, NULL, error));
        TRF_TRY(heed_refusal(talk, &none, patient, error));
    }
    return TRF_OK;
}

static trf_status adopt_offer(trf_conversation *talk, trf_error *error) {
    trf_byte_copy made = talk->hosts[0].offer;
    trf_arena arena = {.error = error};
    trf_offer offer;
    if (!trf_offer_read(made.data, made.bytes, &offer, &arena) ||
        keep(&talk->offer_bytes, made.data, made.bytes, error)) {
        trf_arena_free(&arena);
        trf_record(error, TRF_ERROR_PEER, "the parties describe their model in an unknown way");
        return error->status;
    }
    trf_arena_free(&talk->arena);
    talk->arena = arena;
    talk->offer = offer;
    return TRF_OK;
}

trf_status trf_conversation_greet(trf_conversation *talk, trf_error *error) {
    /* Lines may have broken since they were last used. */
    double deadline = trf_now() + talk->options.timeout;
    for (bool quiet = false; !quiet && trf_now() < deadline;) {
        attempt none = {0};
        TRF_TRY(listen_once(talk, 0, &none, &quiet, error));
    }
    TRF_TRY(await_welcomes(talk, deadline, false, error));
    talk->request_bytes = UINT64_MAX;
    for (int p = 0; p < 3; p++)
        if (talk->hosts[p].request_bytes < talk->request_bytes)
            talk->request_bytes = talk->hosts[p].request_bytes;
    return are_equal(talk->offer_bytes, talk->hosts[0].offer) ? TRF_OK : adopt_offer(talk, error);
}

/* ---- Asking ---- */

/* Party 1's half of each word is the word less party 0's, which comes from the seed. */
static void split(const trf_question *question, size_t slot_words, const uint8_t *seed,
                  uint64_t *halves) {
    for (int64_t slot = 0; slot < question->slots; slot++)
        trf_expand_half(seed, slot, halves + (size_t)slot * slot_words, slot_words);
    for (size_t i = 0; i < (size_t)question->slots * slot_words; i++)
        halves[i] = question->words[i] - halves[i];
}

static trf_status send_request(trf_conversation *talk, const trf_question *question,
                               trf_error *error) {
    const trf_offer *offer = &talk->offer;
    size_t header_bytes = trf_request_bytes(offer, question->shapes, question->slots, 2);
    size_t slot_words = (size_t)trf_slot_words(offer, question->shapes);
    size_t header_words = header_bytes / 8 + 1;
    size_t bytes = 8 * (header_words + (size_t)question->slots * slot_words) + TRF_HALF_SEED_BYTES;
    uint64_t *room = malloc(bytes);
    if (!room)
        return trf_fail_memory(error);
    struct {
        uint8_t id[TRF_REQUEST_ID_BYTES], seed[TRF_HALF_SEED_BYTES];
    } fresh;
    randombytes_buf(&fresh, sizeof fresh);
    uint64_t *part = room + header_words;
    uint8_t *message = (uint8_t *)part - header_bytes;
    trf_put_request_header(message + TRF_MESSAGE_HEAD_BYTES, offer, question->shapes,
                           question->slots, fresh.id);
    for (int party = 0; party < 3; party++) {
        if (party == 0)
            memcpy(part, fresh.seed, sizeof fresh.seed);
        else if (party == 1)
            split(question, slot_words, fresh.seed, part);
        trf_put_head(message, TRF_REQUEST, ++talk->hosts[party].number);
        trf_dialer_send(talk->dialer, party, message,
                        trf_request_bytes(offer, question->shapes, question->slots, party));
    }
    sodium_memzero(&fresh, sizeof fresh);
    trf_free_secret(room, bytes);
    return TRF_OK;
}

/* After a broken link the parties run a request again, so a party may answer more than once. */
static trf_status match_answers(const trf_conversation *talk, trf_question *question, bool *matched,
                                trf_error *error) {
    trf_byte_copy answers[2] = {talk->hosts[0].answer, talk->hosts[1].answer};
    if (!answers[0].data || !answers[1].data)
        return TRF_OK;
    uint64_t connections[2];
    for (int p = 0; p < 2; p++) {
        question->halves[p] =
            trf_answer_read(answers[p].data, answers[p].bytes, question->slots, &connections[p],
                            question->output_shapes, talk->offer.output_count);
        if (!question->halves[p])
            return trf_fail(error, TRF_ERROR_PEER, "party %d sent a malformed answer", p);
    }
    *matched = connections[0] == connections[1];
    size_t header = (size_t)(question->halves[0] - answers[0].data), head = TRF_MESSAGE_HEAD_BYTES;
    if (*matched && (answers[0].bytes != answers[1].bytes ||
                     memcmp(answers[0].data + head, answers[1].data + head, header - head) != 0))
        return trf_fail(error, TRF_ERROR_PEER, "the answers of parties 0 and 1 differ in shape");
    return TRF_OK;
}

static trf_status await_answers(trf_conversation *talk, trf_question *question, double deadline,
                                attempt *latest, bool *answered, trf_error *error) {
    while (latest->under_way && !*answered) {
        TRF_TRY(check_time(talk, deadline, error));
        TRF_TRY(listen_once(talk, deadline, latest, NULL, error));
        TRF_TRY(match_answers(talk, question, answered, error));
    }
    return TRF_OK;
}

/* The parties that have taken a request which is not answered need not keep it. */
static trf_status try_once(trf_conversation *talk, trf_question *question, double deadline,
                           attempt *latest, bool *answered, trf_error *error) {
    trf_conversation_forget(talk);
    TRF_TRY(send_request(talk, question, error));
    *latest = (attempt){.under_way = true};
    trf_status status = await_answers(talk, question, deadline, latest, answered, error);
    for (int p = 0; p < 3; p++)
        if (*answered)
            talk->hosts[p].trouble[0] = '\0';
        else if (talk->hosts[p].welcomed)
            send_head(talk, p, TRF_CANCEL, talk->hosts[p].number);
    return status;
}

static trf_status pause_while_busy(trf_conversation *talk, double deadline, trf_error *error) {
    attempt none = {0};
    for (double until = fmin(trf_now() + BUSY_PAUSE, deadline); trf_now() < until;)
        TRF_TRY(listen_once(talk, until, &none, NULL, error));
    return check_time(talk, deadline, error);
}

trf_status trf_conversation_ask(trf_conversation *talk, trf_question *question, trf_error *error) {
    double deadline = trf_now() + talk->options.timeout;
    for (;;) {
        TRF_TRY(await_welcomes(talk, deadline, question->patient, error));
        if (!are_equal(talk->offer_bytes, talk->hosts[0].offer))
            return trf_fail(error, TRF_ERROR_PEER,
                            "the parties have changed their model: ask again");
        attempt latest;
        bool answered = false;
        TRF_TRY(try_once(talk, question, deadline, &latest, &answered, error));
        question->too_large =
            latest.refused && latest.reason == TRF_REFUSAL_TOO_LARGE && question->slots > 1;
        if (answered || question->too_large)
            return TRF_OK;
        TRF_TRY(heed_refusal(talk, &latest, question->patient, error));
        TRF_TRY(pause_while_busy(talk, deadline, error));
    }
}
