/* The desk's thread, and what the running thread asks of the desk. */
#include "serve/desk.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/integers.h"
#include "base/thread.h"
#include "net/wire.h"
#include "runtime/party.h"

/* Idle parties compare their lists this often, which is also how they notice a broken link. */
#define TICK_SECONDS 0.1
#define MOST_WAITS 10
#define IDLE_SECONDS 0.05
#define ROSTER_SECONDS 1.0

/* How long requests in hand wait for broken links, and for their other parts after a stop. */
#define RECONNECT_SECONDS 5.0
#define STRAGGLER_SECONDS 2.0

#define LEAST_QUEUE_BYTES ((int64_t)256 << 20)
#define MOST_BROKEN_RUNS 3

/* A mutex is not fair. Under a flood the desk's thread could keep taking it again, but it must get
 * through the turnstile first, which a waiting thread holds. */
static void enter(trf_desk *desk) {
    pthread_mutex_lock(&desk->turnstile);
    pthread_mutex_lock(&desk->lock);
    pthread_mutex_unlock(&desk->turnstile);
}

static void leave(trf_desk *desk) {
    pthread_mutex_unlock(&desk->lock);
}

/* After the running thread has sent something, the door must be served. */
static void leave_and_wake(trf_desk *desk) {
    leave(desk);
    eventfd_write(desk->wake, 1);
}

static void refuse_all(trf_desk *desk) {
    for (size_t i = desk->queue.requests.count; i-- > 0;)
        trf_reception_refuse(desk, desk->queue.requests.items[i], TRF_REFUSAL_UNAVAILABLE,
                             trf_reception_absence(desk));
}

/* ---- When the parties compare their lists ---- */

static bool is_waiting(const trf_request *request) {
    return request->caller && !request->answered;
}

/* When a request has waited enough for company. Clients that have just been answered may ask again
 * at once, so the time before the last run's end does not count. */
static double ripe_at(const trf_desk *desk, const trf_request *request) {
    double wait = desk->options->wait;
    bool could_grow = !desk->stopping && !desk->hurried &&
                      desk->fresh_slots < desk->offer->most_slots &&
                      desk->queue.in_hand < desk->metrics->figures[TRF_FIGURE_CLIENTS];
    double lull_at = fmax(desk->last_arrival_at, desk->busy_at) + wait;
    double deadline = fmax(request->arrived_at, desk->busy_at) + MOST_WAITS * wait;
    return could_grow && !request->common ? fmin(lull_at, deadline) : 0;
}

/* A request that the peers lacked is listed again soon, and less often the longer they have. */
static double due_at(const trf_desk *desk, const trf_request *request) {
    if (request->common || request->listed_at == 0)
        return ripe_at(desk, request);
    return fmax(ripe_at(desk, request),
                desk->compared_at + (desk->compared_at - request->listed_at) / 4);
}

static double next_list_at(const trf_desk *desk) {
    double at = desk->compared_at + TICK_SECONDS;
    for (size_t i = 0; i < desk->queue.requests.count; i++)
        if (is_waiting(desk->queue.requests.items[i]))
            at = fmin(at, due_at(desk, desk->queue.requests.items[i]));
    return at;
}

/* ---- The desk's thread ---- */

static void look_after(trf_desk *desk) {
    if (trf_now() - desk->roster.checked_at > ROSTER_SECONDS)
        trf_reception_refresh(desk);
    if (desk->stopping && desk->stopping_since == 0) {
        desk->stopping_since = trf_now();
        desk->metrics->figures[TRF_FIGURE_READY] = 0;
    }
    if (!desk->ready && desk->stopping)
        trf_party_cancel(desk->party);
    if (!desk->ready && trf_now() - desk->down_since > RECONNECT_SECONDS)
        refuse_all(desk);
}

static void *attend(void *user) {
    trf_desk *desk = user;
    while (!desk->closing) {
        enter(desk);
        look_after(desk);
        bool more = trf_door_serve(desk->door);
        bool sooner = desk->wanted_at > 0 && next_list_at(desk) < desk->wanted_at;
        leave(desk);
        if (sooner)
            pthread_cond_signal(&desk->news);
        if (!more && trf_door_wait(desk->door, desk->wake))
            eventfd_read(desk->wake, &(eventfd_t){0});
    }
    return NULL;
}

/* ---- Opening and closing ---- */

trf_status trf_desk_open(trf_desk *desk, trf_error *error) {
    const trf_server_options *options = desk->options;
    const trf_party *party = desk->party;
    pthread_mutex_init(&desk->turnstile, NULL);
    pthread_mutex_init(&desk->lock, NULL);
    pthread_cond_init(&desk->news, NULL);
    desk->roster = (trf_roster){.folder = options->clients, .log = desk->log};
    desk->queue =
        (trf_queue){.most = options->queue,
                    .most_bytes = trf_most(LEAST_QUEUE_BYTES, 4 * (int64_t)options->request_bytes),
                    .roster = &desk->roster,
                    .metrics = desk->metrics};
    desk->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (desk->wake < 0)
        return trf_fail(error, TRF_ERROR_SYSTEM, "cannot make an eventfd: %s", strerror(errno));
    desk->shapes = calloc(desk->offer->input_count, sizeof *desk->shapes);
    if (!desk->shapes)
        return trf_fail_memory(error);
    TRF_TRY(trf_roster_refresh(&desk->roster, error));
    desk->metrics->figures[TRF_FIGURE_KEYS] = (long long)desk->roster.keys.count;
    trf_error own = {0};
    desk->door = trf_door_open(&party->cluster->parties[party->number], party->key,
                               options->request_bytes, trf_reception_calls(desk), &own);
    if (!desk->door)
        return trf_pass_on(&own, error);
    TRF_TRY(trf_thread_start(&desk->thread, attend, desk, error));
    desk->has_thread = true;
    return TRF_OK;
}

void trf_desk_close(trf_desk *desk) {
    desk->stopping = desk->closing = true;
    if (desk->has_thread) {
        eventfd_write(desk->wake, 1);
        pthread_join(desk->thread, NULL);
        desk->has_thread = false;
    }
    refuse_all(desk);
    trf_door_close(desk->door);
    desk->door = NULL;
}

void trf_desk_free(trf_desk *desk) {
    trf_desk_close(desk);
    trf_queue_free(&desk->queue);
    trf_roster_free(&desk->roster);
    free(desk->shapes);
    free(desk->welcome);
    if (desk->wake >= 0)
        close(desk->wake);
    pthread_cond_destroy(&desk->news);
    pthread_mutex_destroy(&desk->lock);
    pthread_mutex_destroy(&desk->turnstile);
}

void trf_desk_stop(trf_desk *desk) {
    int before = errno;
    desk->stopping = true;
    eventfd_write(desk->wake, 1);
    errno = before;
}

/* ---- Ready or not ---- */

static trf_status make_welcome(trf_desk *desk, trf_error *error) {
    uint8_t *offer = NULL;
    size_t bytes = 0;
    TRF_TRY(trf_offer_write(desk->offer, &offer, &bytes, error));
    free(desk->welcome);
    desk->welcome_bytes = TRF_MESSAGE_HEAD_BYTES + 8 + bytes;
    desk->welcome = malloc(desk->welcome_bytes);
    if (desk->welcome) {
        uint8_t *at = desk->welcome + TRF_MESSAGE_HEAD_BYTES;
        memcpy(trf_put_number(at, desk->options->request_bytes, 8), offer, bytes);
    }
    free(offer);
    return desk->welcome ? TRF_OK : trf_fail_memory(error);
}

trf_status trf_desk_ready(trf_desk *desk, int64_t most_slots, trf_error *error) {
    enter(desk);
    desk->offer->most_slots = most_slots;
    trf_status status = make_welcome(desk, error);
    desk->ready = status == TRF_OK;
    desk->metrics->figures[TRF_FIGURE_READY] = desk->ready && !desk->stopping;
    desk->compared_at = desk->busy_at = trf_now();
    leave(desk);
    return status;
}

/* A peer may not have got as far as its answer, so what has been answered here is run again too. */
void trf_desk_down(trf_desk *desk) {
    enter(desk);
    if (desk->ready)
        desk->down_since = trf_now();
    desk->ready = false;
    desk->metrics->figures[TRF_FIGURE_READY] = 0;
    for (size_t i = desk->queue.requests.count; i-- > 0;) {
        trf_request *request = desk->queue.requests.items[i];
        request->runs_broken += request->common;
        request->answered = request->common = false;
        request->listed_at = 0;
        trf_request_rewind(request);
        if (request->runs_broken >= MOST_BROKEN_RUNS)
            trf_reception_refuse(desk, request, TRF_REFUSAL_UNAVAILABLE,
                                 "lost its peers each time that it ran the request");
    }
    trf_queue_unpin(&desk->queue);
    leave_and_wake(desk);
}

/* ---- For the running thread ---- */

static void sleep_until_due(trf_desk *desk) {
    while ((desk->wanted_at = next_list_at(desk)) > trf_now()) {
        struct timespec until = {(time_t)desk->wanted_at, (long)(fmod(desk->wanted_at, 1) * 1e9)};
        pthread_cond_clockwait(&desk->news, &desk->lock, CLOCK_MONOTONIC, &until);
    }
    desk->wanted_at = 0;
}

/* New requests join a batch that is due, and otherwise go on waiting for company. */
static bool batch_is_due(const trf_desk *desk, double now) {
    for (size_t i = 0; i < desk->queue.requests.count; i++) {
        const trf_request *request = desk->queue.requests.items[i];
        if (is_waiting(request) && (request->common || request->listed_at == 0) &&
            ripe_at(desk, request) <= now)
            return true;
    }
    return false;
}

void trf_desk_list(trf_desk *desk, trf_request_list *list) {
    enter(desk);
    trf_queue_unpin(&desk->queue);
    sleep_until_due(desk);
    double now = trf_now();
    bool due = batch_is_due(desk, now), any = false;
    list->count = 0;
    list->holding = false;
    for (size_t i = 0; i < desk->queue.requests.count && list->count < TRF_MOST_LISTED; i++) {
        trf_request *request = desk->queue.requests.items[i];
        if (!is_waiting(request))
            continue;
        any = true;
        if (request->listed_at == 0 && !due) {
            list->holding = true;
            continue;
        }
        request->pinned = true;
        if (request->listed_at == 0)
            request->listed_at = now;
        list->requests[list->count++] = request;
    }
    if (due)
        desk->fresh_slots = 0;
    list->due = due;
    list->idle = !any && now - desk->busy_at > IDLE_SECONDS;
    list->leaving = desk->stopping_since > 0 && !due &&
                    (!any || now - desk->stopping_since > STRAGGLER_SECONDS);
    leave(desk);
}

void trf_desk_compared(trf_desk *desk, bool hurried) {
    enter(desk);
    desk->hurried = hurried;
    desk->compared_at = trf_now();
    for (size_t i = 0; i < desk->queue.requests.count; i++) {
        trf_request *request = desk->queue.requests.items[i];
        request->pinned |= request->answered; /* they are freed together, by the next unpinning */
        if (request->answered)
            trf_queue_dismiss(&desk->queue, request);
    }
    leave(desk);
}

void trf_desk_answer(trf_desk *desk, trf_request *const *requests, size_t count) {
    enter(desk);
    desk->busy_at = trf_now();
    for (size_t i = 0; i < count; i++) {
        trf_request *request = requests[i];
        if (request->mark.done < request->slots)
            continue;
        if (!request->has_run) {
            desk->metrics->figures[TRF_FIGURE_ANSWERED]++;
            trf_histogram_add(&desk->metrics->request_seconds, desk->busy_at - request->arrived_at);
        }
        request->answered = request->has_run = true;
        trf_queue_discount(&desk->queue, request);
        if (request->caller && request->answer)
            trf_door_send(desk->door, request->caller, request->answer, request->answer_bytes);
        trf_request_rewind(request);
    }
    leave_and_wake(desk);
}

void trf_desk_refuse(trf_desk *desk, trf_request *request, trf_refusal reason, const char *text) {
    enter(desk);
    trf_reception_refuse(desk, request, reason, text);
    leave_and_wake(desk);
}
