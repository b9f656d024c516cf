/* Where a party meets its clients. The desk's own thread admits them, checks their messages and
 * queues their requests, so that it can refuse at once while a run is under way. The thread that
 * runs the plans takes requests from it, and gives it their answers. */
#ifndef TRF_SERVE_DESK_H
#define TRF_SERVE_DESK_H

#include "serve/queue.h"
#include "trefoil/serve.h"

/* The most requests that a party tells its peers of at a time. */
enum { TRF_MOST_LISTED = 4096 };

typedef struct trf_desk {
    /* Set before it opens, and not changed. The offer's `most_slots` is, under the lock. */
    trf_party *party;
    const trf_server_options *options; /* with the defaults filled in */
    trf_offer *offer;
    trf_server_log *log;
    trf_metrics *metrics;

    atomic_bool stopping, closing;
    int wake; /* the desk's thread */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t turnstile, lock; /* over all below */
    pthread_cond_t news;
    double wanted_at; /* when the running thread will wake by itself, if it sleeps */
    trf_door *door;
    trf_roster roster;
    trf_queue queue;
    trf_shape *shapes; /* for reading a request */
    uint8_t *welcome;
    size_t welcome_bytes;
    bool ready, hurried;
    double down_since, stopping_since, compared_at, busy_at, last_arrival_at;
    int64_t fresh_slots; /* that have come since the last list */
} trf_desk;

/* The requests that wait at this party. They stay pinned until the next call that is marked so. */
typedef struct trf_request_list {
    trf_request *requests[TRF_MOST_LISTED];
    size_t count;
    bool due;     /* a batch is, and so all that wait are listed */
    bool holding; /* some are not listed yet, since they wait for company */
    bool idle;    /* none has come or been answered for a while */
    bool leaving; /* the party has been stopped, and has nothing left to answer */
} trf_request_list;

/* ---- desk.c ---- */

/* Starts to listen. Free the desk whether or not this succeeds. */
trf_status trf_desk_open(trf_desk *desk, trf_error *error);
void trf_desk_free(trf_desk *desk);

/* Refuses what is in hand, and stops listening. */
void trf_desk_close(trf_desk *desk);

/* As trf_server_stop. */
void trf_desk_stop(trf_desk *desk);

/* Starts to take requests, of up to so many slots. */
trf_status trf_desk_ready(trf_desk *desk, int64_t most_slots, trf_error *error);

/* Takes none until then. Those in hand wait a few seconds to be run again. It unpins. */
void trf_desk_down(trf_desk *desk);

/* Unpins, and sleeps until a batch is due, or for a tenth of a second. */
void trf_desk_list(trf_desk *desk, trf_request_list *list);

/* Once the parties have compared their lists, which shows that all have answered what was run. It
 * is `hurried` if a batch was due at a peer and not here. */
void trf_desk_compared(trf_desk *desk, bool hurried);

/* Sends those of these pinned requests their answers whose slots have all been run. */
void trf_desk_answer(trf_desk *desk, trf_request *const *requests, size_t count);

/* Refuses a pinned request. The text completes "party N ...". */
void trf_desk_refuse(trf_desk *desk, trf_request *request, trf_refusal reason, const char *text);

/* ---- reception.c: under the lock ---- */

trf_door_calls trf_reception_calls(trf_desk *desk);
void trf_reception_refresh(trf_desk *desk);
void trf_reception_refuse(trf_desk *desk, trf_request *request, trf_refusal reason,
                          const char *text);

/* What a party that is not ready says. */
const char *trf_reception_absence(const trf_desk *desk);

#endif
