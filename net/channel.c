/* Byte streams cut into frames, with flow control and counters, over either transport. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "net/transport.h"

/* After a peer gives up, exchanges that can still finish are given this long. If it gave up
 * over what it received, it has sent the others the same grounds, which make a better message. */
#define GRACE_SECONDS 1.0

/* A signal handler may cancel, and cannot wake a waiting thread. So that wakes this often. */
#define LONGEST_WAIT 0.1

/* A longer time between two waits means that this process was busy or did not run. */
#define LONGEST_GAP 0.5

typedef struct stream {
    size_t filled; /* bytes in the frame being written; 0 if none is open */
    trf_label writing, reading;
    const uint8_t *rest; /* verified bytes that no exchange has asked for yet */
    size_t rest_bytes;
    uint64_t expected, arrived; /* payload of this stretch */
    size_t frames_aside;        /* they count as taken, but have not been opened */
    double due_since;           /* when a needed frame was first known to be on its way, or 0 */
    uint64_t sent_before_hiding, taken_before_hiding;
    trf_flow_meter meter;
} stream;

struct trf_channel {
    trf_transport *transport;
    int self;
    trf_peer_status statuses[3];
    stream streams[3];
    uint64_t tag;
    trf_channel_counters counters;
    double peer_failed_at, arrivals_checked_at;
    trf_channel_tap *tap;
    void *tap_user;
};

static trf_peer_status *own(trf_channel *c) {
    return &c->statuses[c->self];
}

static void share(trf_channel *c, bool urgent) {
    c->transport->calls->share(c->transport, c->statuses, urgent);
}

static trf_status blame(trf_channel *c, trf_cause cause, int culprit) {
    c->transport->fault = (trf_fault){cause, culprit, c->self};
    return TRF_ERROR_PEER;
}

static trf_status check_cancelled(trf_channel *c) {
    trf_transport *t = c->transport;
    return trf_is_cancelled(t->cancelled) ? trf_fail_cancelled(&t->error) : TRF_OK;
}

static void count_frame(trf_channel *c, int peer) {
    own(c)->sent[peer] += c->streams[peer].filled + TRF_FRAME_CHARGE;
    c->streams[peer].filled = 0;
}

static trf_status flush(trf_channel *c, int peer) {
    if (!c->streams[peer].filled)
        return TRF_OK;
    TRF_TRY(c->transport->calls->flush(c->transport, peer));
    count_frame(c, peer);
    return TRF_OK;
}

/* Counts as many of `wanted` bytes as one batch of frames has room and credit for. */
static size_t claim_room(trf_channel *c, int peer, size_t wanted) {
    stream *s = &c->streams[peer];
    size_t bytes = 0;
    for (size_t frames = 0; frames < c->transport->batch && bytes < wanted; frames++) {
        if (!s->filled && !trf_has_credit(c->statuses, c->self, peer))
            break;
        size_t room = TRF_FRAME_BYTES - s->filled;
        size_t part = wanted - bytes < room ? wanted - bytes : room;
        bytes += part;
        s->filled += part;
        if (s->filled == TRF_FRAME_BYTES)
            count_frame(c, peer);
    }
    return bytes;
}

/* Writes at most one batch, so that the four streams take turns. */
static trf_status push(trf_channel *c, trf_piece_walk *w, trf_label label, bool hold, bool *moved) {
    stream *s = &c->streams[w->peer];
    if (s->writing.tag != label.tag || s->writing.round != label.round)
        TRF_TRY(flush(c, w->peer));
    s->writing = label;
    uint64_t sent_before = own(c)->sent[w->peer];
    size_t bytes = claim_room(c, w->peer, w->left);
    if (bytes) {
        trf_status status =
            c->transport->calls->write(c->transport, label, trf_walk_split(w, bytes));
        if (status) { /* the peer must not wait for frames that never left */
            own(c)->sent[w->peer] = sent_before;
            return status;
        }
        c->counters.sent += bytes;
        *moved = true;
    }
    return hold ? TRF_OK : flush(c, w->peer);
}

static void count_arrival(trf_channel *c, int peer, size_t frame_bytes) {
    stream *s = &c->streams[peer];
    s->arrived += frame_bytes;
    s->due_since = 0;
    double round_trip = c->transport->round_trips[peer];
    /* The third party could count urgent heartbeats, so a hidden link waits for the regular one. */
    if (trf_flow_take(own(c), peer, frame_bytes, &s->meter, round_trip, trf_now()))
        share(c, !own(c)->hidden);
}

static trf_status check_label(trf_channel *c, int peer) {
    trf_label label = c->streams[peer].reading;
    if (label.tag != c->tag)
        return blame(c, TRF_CAUSE_OTHER_TAG, peer);
    if (c->counters.rounds < label.round)
        c->counters.rounds = label.round;
    return TRF_OK;
}

static trf_status read_rest(trf_channel *c, trf_piece_walk *w) {
    stream *s = &c->streams[w->peer];
    size_t bytes = trf_walk_fill(w, s->rest, s->rest_bytes);
    s->rest += bytes;
    s->rest_bytes -= bytes;
    return check_label(c, w->peer);
}

static trf_status read_frames(trf_channel *c, trf_piece_walk *w) {
    stream *s = &c->streams[w->peer];
    trf_delivery delivery = {0};
    TRF_TRY(c->transport->calls->read(c->transport, w, &delivery));
    s->rest = delivery.rest;
    s->rest_bytes = delivery.rest_bytes;
    for (size_t i = 0; i < delivery.count; i++) {
        if (s->frames_aside)
            s->frames_aside--;
        else
            count_arrival(c, w->peer, delivery.frames[i].bytes);
        s->reading = delivery.frames[i].label;
        TRF_TRY(check_label(c, w->peer));
    }
    return TRF_OK;
}

/* Takes bytes from at most one batch. */
static trf_status pull(trf_channel *c, trf_piece_walk *w, bool *moved) {
    size_t wanted = w->left;
    if (!wanted)
        return TRF_OK;
    TRF_TRY(c->streams[w->peer].rest_bytes ? read_rest(c, w) : read_frames(c, w));
    c->counters.received += wanted - w->left;
    *moved |= w->left < wanted;
    return TRF_OK;
}

/* The peers, other than `needed`, that have yet to send some of what is expected of them. */
static trf_parties still_expected(const trf_channel *c, trf_parties needed) {
    trf_parties peers = 0;
    for (int peer = 0; peer < 3; peer++)
        if (c->streams[peer].arrived < c->streams[peer].expected)
            peers |= TRF_PARTY(peer);
    return peers & ~needed;
}

/* Sets aside at most one frame of each of the peers, which gives them credit for it. */
static trf_status set_aside(trf_channel *c, trf_parties peers, bool *moved) {
    for (int peer = 0; peer < 3; peer++) {
        size_t bytes = 0;
        if (peers & TRF_PARTY(peer))
            TRF_TRY(c->transport->calls->set_aside(c->transport, peer, &bytes));
        if (!bytes)
            continue;
        c->streams[peer].frames_aside++;
        count_arrival(c, peer, bytes);
        *moved = true;
    }
    return TRF_OK;
}

static trf_status check_peers(trf_channel *c) {
    for (int peer = 0; peer < 3; peer++) {
        if (c->statuses[peer].phase != TRF_FAILED)
            continue;
        if (c->peer_failed_at == 0)
            c->peer_failed_at = trf_now();
        if (c->statuses[peer].fault.cause != TRF_CAUSE_GAVE_UP ||
            trf_now() - c->peer_failed_at > GRACE_SECONDS) {
            c->transport->fault = c->statuses[peer].fault;
            return TRF_ERROR_PEER;
        }
    }
    return TRF_OK;
}

/* Heartbeats take another connection than frames, and say nothing of whether frames get through. */
static trf_status check_arrivals(trf_channel *c) {
    /* Time in which this process itself did not run is not held against a frame. */
    double now = trf_now(), absence = fmax(now - c->arrivals_checked_at - LONGEST_GAP, 0);
    c->arrivals_checked_at = now;
    for (int peer = 0; peer < 3; peer++) {
        stream *s = &c->streams[peer];
        if (!(own(c)->needs_frames & TRF_PARTY(peer)) ||
            c->statuses[peer].sent[c->self] <= own(c)->taken[peer])
            continue;
        s->due_since = s->due_since == 0 ? now : s->due_since + absence;
        /* The extra time lets a peer that fell silent altogether be reported as such. */
        double allowed = c->transport->timeout * c->transport->connections[peer];
        if (now - s->due_since > allowed + GRACE_SECONDS)
            return blame(c, TRF_CAUSE_LOST_FRAME, peer);
    }
    return TRF_OK;
}

static trf_status block(trf_channel *c, trf_parties frames, trf_parties credit) {
    own(c)->needs_frames = frames;
    own(c)->needs_credit = credit;
    share(c, false);
    if (trf_waits_in_vain(c->statuses, c->self, &c->transport->fault))
        return TRF_ERROR_PEER;
    TRF_TRY(check_peers(c));
    TRF_TRY(check_arrivals(c));
    bool granted = false;
    for (int peer = 0; peer < 3; peer++)
        granted |= credit & TRF_PARTY(peer) && trf_has_credit(c->statuses, c->self, peer);
    if (!granted)
        c->transport->calls->wait(c->transport, frames, LONGEST_WAIT);
    own(c)->needs_frames = own(c)->needs_credit = 0;
    return TRF_OK;
}

static trf_parties unfinished(const trf_piece_walk walks[2]) {
    return (walks[0].left ? TRF_PARTY(walks[0].peer) : 0) |
           (walks[1].left ? TRF_PARTY(walks[1].peer) : 0);
}

static trf_status transfer(trf_channel *c, trf_piece_walk out[2], trf_piece_walk in[2], bool hold) {
    trf_label label = {c->tag, c->counters.rounds + 1};
    share(c, false);
    TRF_TRY(check_peers(c));
    for (;;) {
        TRF_TRY(check_cancelled(c));
        bool moved = false;
        for (int i = 0; i < 2; i++)
            TRF_TRY(push(c, &out[i], label, hold, &moved));
        for (int i = 0; i < 2; i++)
            TRF_TRY(pull(c, &in[i], &moved));
        trf_parties frames = unfinished(in), credit = unfinished(out);
        if (!frames && !credit)
            return TRF_OK;
        if (moved)
            continue;
        /* A frame held back from one peer could be what the other needs before it gives credit. */
        for (int i = 0; i < 2; i++) {
            /* A send can use up ZeroMQ's notice that a frame has come, so look again after one. */
            moved |= c->streams[out[i].peer].filled > 0;
            TRF_TRY(flush(c, out[i].peer));
        }
        trf_parties early = still_expected(c, frames);
        TRF_TRY(set_aside(c, early, &moved));
        if (!moved)
            TRF_TRY(block(c, frames | early, credit));
    }
}

/* Makes a failure last, tells the peers of it and hands it to the caller. */
static trf_status conclude(trf_channel *c, trf_status status, trf_error *error) {
    trf_transport *t = c->transport;
    if (status != TRF_OK && own(c)->phase != TRF_FAILED) {
        if (status == TRF_ERROR_PEER)
            trf_fault_record(t->fault, c->self, "", &t->error);
        else
            t->fault = (trf_fault){TRF_CAUSE_GAVE_UP, c->self, c->self};
        own(c)->phase = TRF_FAILED;
        own(c)->fault = t->fault;
        share(c, true);
    }
    return status == TRF_OK ? TRF_OK : trf_fail(error, status, "%s", t->error.message);
}

static trf_status check_pieces(trf_channel *c, const trf_piece *pieces, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (pieces[i].peer < 0 || pieces[i].peer > 2 || pieces[i].peer == c->self)
            return trf_fail(&c->transport->error, TRF_ERROR_INTERNAL,
                            "party %d has no stream with party %d", c->self, pieces[i].peer);
    return TRF_OK;
}

static trf_status exchange(trf_channel *c, const trf_piece *sends, size_t send_count,
                           const trf_piece *receives, size_t receive_count, bool more) {
    TRF_TRY(c->transport->error.status);
    if (own(c)->phase == TRF_FINISHED)
        return trf_fail(&c->transport->error, TRF_ERROR_INPUT, "this party has already finished");
    TRF_TRY(check_pieces(c, sends, send_count));
    TRF_TRY(check_pieces(c, receives, receive_count));
    trf_piece_walk out[2], in[2];
    for (int i = 0; i < 2; i++) {
        int peer = (c->self + 1 + i) % 3;
        out[i] = trf_walk_start(sends, send_count, peer);
        in[i] = trf_walk_start(receives, receive_count, peer);
    }
    TRF_TRY(transfer(c, out, in, more));
    for (size_t i = 0; c->tap && i < receive_count; i++)
        if (receives[i].bytes)
            c->tap(c->tap_user, receives[i].peer, receives[i].data, receives[i].bytes);
    return TRF_OK;
}

trf_status trf_channel_exchange(trf_channel *channel, const trf_piece *sends, size_t send_count,
                                const trf_piece *receives, size_t receive_count, bool more,
                                trf_error *error) {
    return conclude(channel, exchange(channel, sends, send_count, receives, receive_count, more),
                    error);
}

static trf_status check(trf_channel *c) {
    TRF_TRY(c->transport->error.status);
    TRF_TRY(check_cancelled(c));
    share(c, false);
    return check_peers(c);
}

trf_status trf_channel_check(trf_channel *channel, trf_error *error) {
    return conclude(channel, check(channel), error);
}

static trf_status goodbye(trf_channel *c) {
    TRF_TRY(c->transport->error.status);
    TRF_TRY(check_cancelled(c));
    for (int peer = 0; peer < 3; peer++) {
        TRF_TRY(flush(c, peer));
        if (c->streams[peer].rest_bytes || c->streams[peer].frames_aside)
            return blame(c, TRF_CAUSE_UNREAD, peer);
    }
    own(c)->phase = TRF_FINISHED;
    for (share(c, true);; share(c, false)) {
        if (trf_waits_in_vain(c->statuses, c->self, &c->transport->fault))
            return TRF_ERROR_PEER;
        if (c->statuses[(c->self + 1) % 3].phase == TRF_FINISHED &&
            c->statuses[(c->self + 2) % 3].phase == TRF_FINISHED)
            return TRF_OK;
        TRF_TRY(check_cancelled(c));
        c->transport->calls->wait(c->transport, 0, LONGEST_WAIT);
    }
}

trf_status trf_channel_goodbye(trf_channel *channel, trf_error *error) {
    return conclude(channel, goodbye(channel), error);
}

trf_channel *trf_channel_new(trf_transport *transport, trf_error *error) {
    trf_channel *channel = calloc(1, sizeof *channel);
    if (!channel) {
        transport->calls->close(transport);
        (void)trf_fail_memory(error);
        return NULL;
    }
    channel->transport = transport;
    channel->self = transport->self;
    return channel;
}

void trf_channel_give_up(trf_channel *channel, trf_cause cause) {
    (void)conclude(channel, blame(channel, cause, channel->self), NULL);
}

void trf_channel_close(trf_channel *channel) {
    if (!channel)
        return;
    if (own(channel)->phase == TRF_RUNNING)
        (void)conclude(channel, TRF_ERROR_INPUT, NULL);
    channel->transport->calls->close(channel->transport);
    free(channel);
}

void trf_channel_set_cancel_flag(trf_channel *channel, const atomic_bool *cancelled) {
    channel->transport->cancelled = cancelled;
}

const trf_channel_keys *trf_channel_shared_keys(const trf_channel *channel) {
    return &channel->transport->keys;
}

void trf_channel_begin(trf_channel *channel, uint64_t tag) {
    channel->tag = tag;
    channel->counters = (trf_channel_counters){0};
    for (int peer = 0; peer < 3; peer++)
        channel->streams[peer].expected = channel->streams[peer].arrived = 0;
}

void trf_channel_expect(trf_channel *channel, const uint64_t bytes[3]) {
    for (int peer = 0; peer < 3; peer++)
        channel->streams[peer].expected = bytes[peer];
}

void trf_channel_hide(trf_channel *channel, int peer) {
    own(channel)->hidden = TRF_PARTY(peer);
    channel->streams[peer].sent_before_hiding = own(channel)->sent[peer];
    channel->streams[peer].taken_before_hiding = own(channel)->taken[peer];
}

/* The counts go on as if the most had passed, so they say nothing and still match the peer's. */
void trf_channel_unhide(trf_channel *channel, int peer) {
    own(channel)->hidden = 0;
    own(channel)->sent[peer] = channel->streams[peer].sent_before_hiding + TRF_HIDDEN_FLOW;
    own(channel)->taken[peer] = channel->streams[peer].taken_before_hiding + TRF_HIDDEN_FLOW;
    share(channel, true);
}

trf_channel_counters trf_channel_count(const trf_channel *channel) {
    return channel->counters;
}

bool trf_channel_has_failed(const trf_channel *channel, trf_cause *cause) {
    const trf_peer_status *status = &channel->statuses[channel->self];
    if (status->phase == TRF_FAILED)
        *cause = status->fault.cause;
    return status->phase == TRF_FAILED;
}

double trf_channel_round_trip(trf_channel *channel, int peer) {
    share(channel, false);
    return channel->transport->round_trips[peer];
}

void trf_channel_watch(trf_channel *channel, trf_channel_tap *tap, void *user) {
    channel->tap = tap;
    channel->tap_user = user;
}
