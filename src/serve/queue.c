#include "serve/queue.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "net/peer_status.h"

bool trf_queue_has_room(const trf_queue *queue, const trf_listed_key *client, int64_t bytes) {
    return queue->in_hand < queue->most && queue->bytes_in_hand + bytes <= queue->most_bytes &&
           client->usage.in_hand < trf_divide_up(queue->most, 2) &&
           client->usage.bytes_in_hand + bytes <= queue->most_bytes / 2;
}

/* A key that was taken off the list and put back has started again from nothing. */
static void count(trf_queue *queue, const trf_request *request, int sign) {
    queue->in_hand += sign;
    queue->bytes_in_hand += sign * request->bytes;
    queue->metrics->figures[TRF_FIGURE_IN_HAND] = queue->in_hand;
    trf_listed_key *client = trf_roster_find(queue->roster, request->key);
    if (!client)
        return;
    client->usage.in_hand = trf_most(client->usage.in_hand + sign, 0);
    client->usage.bytes_in_hand = trf_most(client->usage.bytes_in_hand + sign * request->bytes, 0);
}

void trf_queue_discount(trf_queue *queue, trf_request *request) {
    if (request->counted)
        count(queue, request, -1);
    request->counted = false;
}

/* The id depends on the key, so that no client can give a part of another's request. */
static trf_request_mark mark_of(const trf_client_message *message, const uint8_t *key) {
    trf_request_mark mark = {0};
    uint8_t named[TRF_KEY_BYTES + TRF_REQUEST_ID_BYTES];
    memcpy(mempcpy(named, key, TRF_KEY_BYTES), message->id, TRF_REQUEST_ID_BYTES);
    crypto_generichash(mark.id, sizeof mark.id, named, sizeof named, NULL, 0);
    crypto_generichash(mark.form, sizeof mark.form, message->header, message->header_bytes, NULL,
                       0);
    return mark;
}

static bool has_id(const trf_queue *queue, const trf_request_mark *mark) {
    for (size_t i = 0; i < queue->requests.count; i++)
        if (queue->requests.items[i]->caller &&
            memcmp(queue->requests.items[i]->mark.id, mark->id, sizeof mark->id) == 0)
            return true;
    return false;
}

const char *trf_queue_add(trf_queue *queue, trf_caller *caller, const trf_client_message *message,
                          const trf_offer *offer, const trf_shape *shapes) {
    trf_request_mark mark = mark_of(message, caller->key);
    if (has_id(queue, &mark))
        return "has the id of another that is in hand";
    size_t shape_bytes = offer->input_count * sizeof *shapes;
    size_t allocated = sizeof(trf_request) + shape_bytes + message->part_bytes;
    trf_request *request = malloc(allocated);
    if (!request || !TRF_PUSH(NULL, queue->requests, request)) {
        free(request);
        return "cannot be kept, for want of memory";
    }
    *request = (trf_request){.number = message->number,
                             .slots = message->slots,
                             .bytes = (int64_t)trf_request_bytes(offer, shapes, message->slots, 1),
                             .shapes = (trf_shape *)(request + 1),
                             .allocated = allocated,
                             .arrived_at = trf_now(),
                             .mark = mark,
                             .caller = caller,
                             .counted = true};
    memcpy(request->key, caller->key, TRF_KEY_BYTES);
    request->part = mempcpy(request->shapes, shapes, shape_bytes);
    memcpy(request->part, message->part, message->part_bytes);
    ((trf_visit *)caller->state)->request = request;
    count(queue, request, 1);
    return NULL;
}

void trf_request_rewind(trf_request *request) {
    trf_free_secret(request->answer, request->answer_bytes);
    request->answer = NULL;
    request->mark.done = 0;
}

static void free_unwanted(trf_queue *queue) {
    size_t kept = 0;
    for (size_t i = 0; i < queue->requests.count; i++) {
        trf_request *request = queue->requests.items[i];
        if (request->caller || request->pinned) {
            queue->requests.items[kept++] = request;
        } else {
            queue->metrics->figures[TRF_FIGURE_ABANDONED] +=
                request->abandoned && !request->has_run;
            trf_request_rewind(request);
            trf_free_secret(request, request->allocated);
        }
    }
    queue->requests.count = kept;
}

void trf_queue_dismiss(trf_queue *queue, trf_request *request) {
    trf_queue_discount(queue, request);
    if (request->caller)
        ((trf_visit *)request->caller->state)->request = NULL;
    request->caller = NULL;
    if (!request->pinned)
        free_unwanted(queue);
}

void trf_queue_unpin(trf_queue *queue) {
    for (size_t i = 0; i < queue->requests.count; i++)
        queue->requests.items[i]->pinned = false;
    free_unwanted(queue);
}

void trf_queue_free(trf_queue *queue) {
    trf_queue_unpin(queue);
    free(queue->requests.items);
}
