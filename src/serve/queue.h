/* The requests that a party has in hand, in the order of their arrival. It is the desk's, and is
 * used under the desk's lock. */
#ifndef TRF_SERVE_QUEUE_H
#define TRF_SERVE_QUEUE_H

#include "net/door.h"
#include "serve/metrics.h"
#include "serve/roster.h"

/* What the parties compare of a request. */
typedef struct trf_request_mark {
    uint8_t id[16];   /* a hash of the client's key and its id for the request */
    uint8_t form[16]; /* a hash of its slots and shapes */
    int64_t done;     /* slots that have been run */
} trf_request_mark;

typedef struct trf_request {
    /* These never change. */
    uint8_t key[TRF_KEY_BYTES];
    uint64_t number;
    int64_t slots, bytes; /* the latter as at party 1 */
    trf_shape *shapes;
    uint64_t *part;
    size_t allocated;
    double arrived_at;

    /* These are the running thread's while the request is pinned. */
    trf_request_mark mark;
    double listed_at; /* when the peers were first told of it, or 0 */
    bool common;      /* all three parties had it when they last compared */
    int runs_broken;
    uint8_t *answer;
    size_t answer_bytes;

    /* These are used under the lock alone. */
    trf_caller *caller;      /* NULL once nobody waits for it */
    bool pinned;             /* the running thread may be using it, so it cannot be freed */
    bool answered;           /* it stays until the peers are known to have answered too */
    bool has_run, abandoned; /* for the metrics */
    bool counted;            /* towards the limits */
} trf_request;

/* What the desk keeps for a connection. */
typedef struct trf_visit {
    uint64_t number;      /* of its welcome, or of its last request */
    trf_request *request; /* the latest, while the queue has it */
} trf_visit;

typedef struct trf_queue {
    TRF_LIST(trf_request *) requests;
    int64_t in_hand, bytes_in_hand; /* of those that are counted */
    int64_t most, most_bytes;
    trf_roster *roster;
    trf_metrics *metrics;
} trf_queue;

/* Whether there is room for a request of that key and size. One key may take half. */
bool trf_queue_has_room(const trf_queue *queue, const trf_listed_key *client, int64_t bytes);

/* Adds a copy of the request as the caller's latest. It returns NULL, or why it cannot. */
const char *trf_queue_add(trf_queue *queue, trf_caller *caller, const trf_client_message *message,
                          const trf_offer *offer, const trf_shape *shapes);

/* Takes a request off the limits, once it has been answered. */
void trf_queue_discount(trf_queue *queue, trf_request *request);

/* Parts a request from its caller, for good. Unless it is pinned, that frees it. */
void trf_queue_dismiss(trf_queue *queue, trf_request *request);

/* Unpins all requests, and frees those that nobody waits for. */
void trf_queue_unpin(trf_queue *queue);

/* Wipes what has been computed for a request, so that it can start again. */
void trf_request_rewind(trf_request *request);

/* Once no request has a caller. */
void trf_queue_free(trf_queue *queue);

#endif
