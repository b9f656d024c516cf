/* Time jumps from one event to the next: an activity ends, or frames or credit arrive that a party
 * waits for. In between, the parties that have work share the cores equally. */
#include "plan/playback.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "net/flow.h"

typedef struct mark {
    uint64_t total;
    double time;
} mark;

/* A count that only grows, and the times at which the far end of a link learns of it. */
typedef struct counter {
    TRF_LIST(mark) marks;
    size_t next; /* the first that may still be waited for */
} counter;

/* One direction between two parties. */
typedef struct wire {
    counter arrived; /* bytes, with a mark for each frame */
    counter credit;
    uint64_t sent, received;
    size_t taken; /* frames that flow control has counted */
    trf_flow_meter meter;
    double free_at;
} wire;

typedef struct player {
    const trf_script *script;
    size_t done, all; /* activities */
    double left;      /* of the current one's seconds */
    trf_peer_status peer_status;
} player;

typedef struct playback {
    trf_stage stage;
    player players[3];
    wire wires[3][3]; /* from, to */
    double now;
    trf_error *error;
} playback;

/* ---- Links ---- */

static trf_status raise_to(counter *c, uint64_t total, double time, trf_error *error) {
    return TRF_PUSH(error, c->marks, (mark){total, time}) ? TRF_OK : TRF_ERROR_MEMORY;
}

/* When the count reaches `total`; never, as far as is known, if it has not been raised so far. */
static double time_of(counter *c, uint64_t total) {
    while (c->next < c->marks.count && c->marks.items[c->next].total < total)
        c->next++;
    return c->next < c->marks.count ? c->marks.items[c->next].time : INFINITY;
}

static trf_status send_frame(playback *b, int from, int to, uint64_t bytes) {
    wire *w = &b->wires[from][to];
    w->sent += bytes;
    w->free_at = fmax(w->free_at, b->now) + (double)bytes / b->stage.bandwidth;
    return raise_to(&w->arrived, w->sent, w->free_at + b->stage.latency, b->error);
}

static uint64_t bytes_taken(const wire *w) {
    return w->taken ? w->arrived.marks.items[w->taken - 1].total : 0;
}

/* When the next frame arrives that its receiver has to take to make `total` bytes. */
static double next_arrival(const wire *w, uint64_t total) {
    bool wanted = w->taken < w->arrived.marks.count && bytes_taken(w) < total;
    return wanted ? w->arrived.marks.items[w->taken].time : INFINITY;
}

/* Takes the frames that have arrived, until they make `total` bytes, and gives credit for them. */
static trf_status take_frames(playback *b, int from, int to, uint64_t total) {
    wire *w = &b->wires[from][to];
    trf_peer_status *receiver = &b->players[to].peer_status;
    for (; w->taken < w->arrived.marks.count && next_arrival(w, total) <= b->now; w->taken++) {
        if (trf_flow_take(receiver, from, w->arrived.marks.items[w->taken].total - bytes_taken(w),
                          &w->meter, 2 * b->stage.latency, b->now))
            TRF_TRY(raise_to(&w->credit, trf_flow_credit(receiver, from), b->now + b->stage.latency,
                             b->error));
    }
    return TRF_OK;
}

/* ---- Parties ---- */

static const trf_activity *activity_of(const player *p) {
    return &p->script->items[p->done % p->script->count];
}

/* When the party can work on its activity. */
static double ready_at(playback *b, int party) {
    const player *p = &b->players[party];
    if (p->done == p->all)
        return INFINITY;
    const trf_activity *activity = activity_of(p);
    wire *in = &b->wires[activity->peer][party], *out = &b->wires[party][activity->peer];
    if (activity->kind == TRF_ACTIVITY_RECEIVE)
        return time_of(&in->arrived, in->received + activity->bytes);
    uint64_t flow = out->sent + TRF_FRAME_CHARGE * out->arrived.marks.count;
    bool needs_credit = activity->kind == TRF_ACTIVITY_SEND && flow >= TRF_FIRST_WINDOW;
    return needs_credit ? time_of(&out->credit, flow + 1) : 0;
}

/* A party that waits takes what it expects, or two senders would stop each other. Lowers `next` to
 * the time at which more of that comes. */
static trf_status take_while_waiting(playback *b, int party, double *next) {
    const player *p = &b->players[party];
    if (p->done == p->all || ready_at(b, party) <= b->now)
        return TRF_OK;
    for (int peer = 0; peer < 3; peer++) {
        const wire *in = &b->wires[peer][party];
        uint64_t total = in->received + activity_of(p)->expected[peer];
        TRF_TRY(take_frames(b, peer, party, total));
        *next = fmin(*next, next_arrival(in, total));
    }
    return TRF_OK;
}

static trf_status end_activity(playback *b, int party) {
    player *p = &b->players[party];
    const trf_activity *activity = activity_of(p);
    p->done++;
    p->left = activity_of(p)->seconds;
    if (activity->kind == TRF_ACTIVITY_SEND)
        return send_frame(b, party, activity->peer, activity->bytes);
    if (activity->kind == TRF_ACTIVITY_WORK)
        return TRF_OK;
    wire *in = &b->wires[activity->peer][party];
    in->received += activity->bytes;
    return take_frames(b, activity->peer, party, in->received);
}

/* ---- Time ---- */

static trf_status play_to_next_event(playback *b) {
    bool working[3];
    double arrival = INFINITY, least_left = INFINITY, workers = 0;
    for (int party = 0; party < 3; party++)
        TRF_TRY(take_while_waiting(b, party, &arrival));
    for (int party = 0; party < 3; party++) {
        double ready = ready_at(b, party);
        working[party] = ready <= b->now;
        workers += working[party];
        if (working[party])
            least_left = fmin(least_left, b->players[party].left);
        else
            arrival = fmin(arrival, ready);
    }
    if (isinf(arrival) && isinf(least_left))
        return trf_fail(b->error, TRF_ERROR_INTERNAL, "the plan's parties wait for each other");
    double speed = workers > b->stage.cores ? b->stage.cores / workers : 1;
    double work = fmin(least_left, (arrival - b->now) * speed);
    b->now = work < least_left ? arrival : b->now + work / speed;
    for (int party = 0; party < 3; party++) {
        if (!working[party])
            continue;
        b->players[party].left -= work;
        if (b->players[party].left <= 0)
            TRF_TRY(end_activity(b, party));
    }
    return TRF_OK;
}

static bool is_over(const playback *b) {
    for (int party = 0; party < 3; party++)
        if (b->players[party].done < b->players[party].all)
            return false;
    return true;
}

trf_status trf_play(const trf_script scripts[3], int64_t runs, trf_stage stage, double *seconds,
                    trf_error *error) {
    playback b = {.stage = stage, .error = error};
    for (int party = 0; party < 3; party++) {
        const trf_script *script = &scripts[party];
        b.players[party] = (player){.script = script,
                                    .all = script->count * (size_t)runs,
                                    .left = script->count ? script->items[0].seconds : 0};
    }
    trf_status status = TRF_OK;
    while (!status && !is_over(&b))
        status = play_to_next_event(&b);
    for (int link = 0; link < 9; link++) {
        free(b.wires[link / 3][link % 3].arrived.marks.items);
        free(b.wires[link / 3][link % 3].credit.marks.items);
    }
    *seconds = b.now;
    return status;
}
