/* The transport between three threads of one process. */
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "net/transport.h"

typedef struct frame {
    struct frame *next;
    trf_label label;
    size_t bytes;
    uint8_t data[];
} frame;

typedef struct queue {
    frame *first, *last;
} queue;

/* One party's transport. */
typedef struct hub_end {
    trf_transport base;
    struct hub *hub;
    frame *writing[3], *reading[3];
    queue aside[3];

    /* Under the hub's lock. */
    queue inbox[3];
    trf_peer_status status;
    bool news;
    pthread_cond_t wake;
} hub_end;

typedef struct hub {
    pthread_mutex_t lock;
    int open;
    hub_end ends[3];
} hub;

static void enqueue(queue *q, frame *f) {
    f->next = NULL;
    *(q->first ? &q->last->next : &q->first) = f;
    q->last = f;
}

/* NULL if the queue is empty. */
static frame *dequeue(queue *q) {
    frame *f = q->first;
    if (f)
        q->first = f->next;
    return f;
}

static frame *take_from_inbox(hub_end *end, int peer) {
    pthread_mutex_lock(&end->hub->lock);
    frame *f = dequeue(&end->inbox[peer]);
    pthread_mutex_unlock(&end->hub->lock);
    return f;
}

static trf_status sim_flush(trf_transport *transport, int peer) {
    hub_end *end = (hub_end *)transport, *to = &end->hub->ends[peer];
    frame *f = end->writing[peer];
    if (f->bytes > TRF_FRAME_BYTES / 2) {
        end->writing[peer] = NULL;
    } else { /* a small frame goes as a copy, so that it does not hold a whole buffer */
        f = malloc(sizeof *f + f->bytes);
        if (!f)
            return trf_fail_memory(&transport->error);
        memcpy(f, end->writing[peer], sizeof *f + end->writing[peer]->bytes);
        end->writing[peer]->bytes = 0;
    }
    pthread_mutex_lock(&end->hub->lock);
    enqueue(&to->inbox[transport->self], f);
    bool awaited = to->status.needs_frames & TRF_PARTY(transport->self);
    pthread_mutex_unlock(&end->hub->lock);
    if (awaited)
        pthread_cond_signal(&to->wake);
    return TRF_OK;
}

static trf_status sim_write(trf_transport *transport, trf_label label, trf_piece_walk from) {
    frame **open = &((hub_end *)transport)->writing[from.peer], *f = *open;
    if (!f) {
        f = *open = malloc(sizeof *f + TRF_FRAME_BYTES);
        if (!f)
            return trf_fail_memory(&transport->error);
        f->bytes = 0;
    }
    f->label = label;
    uint8_t *data = NULL;
    for (size_t bytes; (bytes = trf_walk_next(&from, &data)); f->bytes += bytes)
        memcpy(f->data + f->bytes, data, bytes);
    return f->bytes == TRF_FRAME_BYTES ? sim_flush(transport, from.peer) : TRF_OK;
}

static trf_status sim_read(trf_transport *transport, trf_piece_walk *into, trf_delivery *delivery) {
    hub_end *end = (hub_end *)transport;
    int peer = into->peer;
    free(end->reading[peer]);
    frame *f = end->aside[peer].first ? dequeue(&end->aside[peer]) : take_from_inbox(end, peer);
    end->reading[peer] = f;
    if (!f)
        return TRF_OK;
    size_t taken = trf_walk_fill(into, f->data, f->bytes);
    *delivery = (trf_delivery){1, {{f->label, f->bytes}}, f->data + taken, f->bytes - taken};
    return TRF_OK;
}

static trf_status sim_set_aside(trf_transport *transport, int peer, size_t *bytes) {
    hub_end *end = (hub_end *)transport;
    frame *f = take_from_inbox(end, peer);
    if (f)
        enqueue(&end->aside[peer], f);
    *bytes = f ? f->bytes : 0;
    return TRF_OK;
}

static void sim_share(trf_transport *transport, trf_peer_status statuses[3], bool urgent) {
    hub_end *end = (hub_end *)transport;
    pthread_mutex_lock(&end->hub->lock);
    end->status = statuses[transport->self];
    end->news = false;
    for (int party = 0; party < 3; party++) {
        hub_end *other = &end->hub->ends[party];
        statuses[party] = other->status;
        if (urgent && other != end) {
            other->news = true;
            pthread_cond_signal(&other->wake);
        }
    }
    pthread_mutex_unlock(&end->hub->lock);
}

static void sim_wait(trf_transport *transport, trf_parties senders, double seconds) {
    hub_end *end = (hub_end *)transport;
    double until = trf_now() + seconds;
    struct timespec deadline = {(time_t)until, (long)((until - (double)(time_t)until) * 1e9)};
    pthread_mutex_lock(&end->hub->lock);
    bool ready = end->news;
    for (int peer = 0; peer < 3; peer++)
        ready |= senders & TRF_PARTY(peer) && end->inbox[peer].first;
    if (!ready)
        pthread_cond_clockwait(&end->wake, &end->hub->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&end->hub->lock);
}

static void free_end(hub_end *end) {
    for (int peer = 0; peer < 3; peer++) {
        free(end->writing[peer]);
        free(end->reading[peer]);
        while (end->inbox[peer].first)
            free(dequeue(&end->inbox[peer]));
        while (end->aside[peer].first)
            free(dequeue(&end->aside[peer]));
    }
    pthread_cond_destroy(&end->wake);
}

static void sim_close(trf_transport *transport) {
    hub *h = ((hub_end *)transport)->hub;
    sodium_memzero(&transport->keys, sizeof transport->keys);
    pthread_mutex_lock(&h->lock);
    bool last = --h->open == 0;
    pthread_mutex_unlock(&h->lock);
    if (!last)
        return;
    for (int party = 0; party < 3; party++)
        free_end(&h->ends[party]);
    pthread_mutex_destroy(&h->lock);
    free(h);
}

static const trf_transport_calls calls = {sim_write, sim_flush, sim_read, sim_set_aside,
                                          sim_share, sim_wait,  sim_close};

static void deal_keys(hub *h, const uint64_t *seed) {
    uint8_t keys[4][16]; /* the key that party i lacks, and then the common one */
    uint8_t full_seed[randombytes_SEEDBYTES] = {0};
    if (seed) {
        memcpy(full_seed, seed, sizeof *seed);
        randombytes_buf_deterministic(keys, sizeof keys, full_seed);
    } else {
        randombytes_buf(keys, sizeof keys);
    }
    for (int party = 0; party < 3; party++)
        for (int peer = 0; peer < 3; peer++)
            memcpy(h->ends[party].base.keys.pair[peer], keys[peer == party ? 3 : 3 - party - peer],
                   sizeof keys[0]);
    sodium_memzero(keys, sizeof keys);
}

trf_status trf_channel_simulate(const uint64_t *seed, trf_channel *channels[3], trf_error *error) {
    channels[0] = channels[1] = channels[2] = NULL;
    if (sodium_init() < 0)
        return trf_fail(error, TRF_ERROR_SYSTEM, "cannot start libsodium");
    hub *h = malloc(sizeof *h);
    if (!h)
        return trf_fail_memory(error);
    *h = (hub){.lock = PTHREAD_MUTEX_INITIALIZER, .open = 3};
    for (int party = 0; party < 3; party++)
        h->ends[party] = (hub_end){.base = {.calls = &calls,
                                            .self = party,
                                            .batch = 1,
                                            .timeout = 1e9,
                                            .connections = {1, 1, 1}},
                                   .hub = h,
                                   .wake = PTHREAD_COND_INITIALIZER};
    deal_keys(h, seed);
    for (int party = 0; party < 3; party++)
        channels[party] = trf_channel_new(&h->ends[party].base, error);
    if (channels[0] && channels[1] && channels[2])
        return TRF_OK;
    for (int party = 0; party < 3; party++) {
        trf_channel_close(channels[party]);
        channels[party] = NULL;
    }
    return TRF_ERROR_MEMORY;
}
