/* Trying and timing each link by itself. */
#include "net/ping.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/compare.h"
#include "base/cursor.h"
#include "base/error.h"
#include "net/network.h"

#define SHORTEST_TEST 0.25
#define LONGEST_TEST 3.0

/* TCP's slow start takes about ten round trips, which must be the lesser part of a stream. */
#define STREAM_TRIPS 40

enum { MAX_TRIPS = 201 };

/* A stream's blocks grow with what has been sent, so that the last adds little to a slow link's
 * test, and a fast link gets them as long as a job's slices. */
enum { UNIT_BYTES = 1 << 16, MOST_UNITS = 32, UNITS_SENT_FOR_ONE_MORE = 64 };

/* One link. Each side in turn leads a test, while the other follows until it is told to stop. */
typedef struct trial {
    trf_endpoint_options options;
    int peer;
    trf_channel *channel;
    trf_ping_result *result;
    trf_error error;
    uint8_t block[MOST_UNITS * UNIT_BYTES]; /* its first byte gives the next one's units, or 0 */
} trial;

static trf_status put(trial *t, void *data, size_t bytes, bool more) {
    trf_piece piece = {t->peer, data, bytes};
    return trf_channel_exchange(t->channel, &piece, 1, NULL, 0, more, &t->error);
}

static trf_status get(trial *t, void *data, size_t bytes) {
    trf_piece piece = {t->peer, data, bytes};
    return trf_channel_exchange(t->channel, NULL, 0, &piece, 1, false, &t->error);
}

static trf_status lead_trips(trial *t) {
    double trips[MAX_TRIPS], end = trf_now() + SHORTEST_TEST;
    size_t count = 0;
    for (uint8_t more = 1; more; count++) {
        double start = trf_now();
        more = count + 1 < MAX_TRIPS && start < end;
        TRF_TRY(put(t, &more, 1, false));
        TRF_TRY(get(t, t->block, 1));
        trips[count] = trf_now() - start;
    }
    qsort(trips, count, sizeof *trips, trf_compare_doubles);
    t->result->round_trip = trips[count / 2];
    return TRF_OK;
}

static trf_status follow_trips(trial *t) {
    for (uint8_t more = 1; more;) {
        TRF_TRY(get(t, &more, 1));
        TRF_TRY(put(t, &more, 1, false));
    }
    return TRF_OK;
}

double trf_ping_stream_seconds(double round_trip) {
    return fmin(fmax(STREAM_TRIPS * round_trip, SHORTEST_TEST), LONGEST_TEST);
}

/* The receiver times the stream, since a sender only sees its own queue fill. It also gives the
 * signal to start, so that no frame comes before its clock runs. */
static trf_status lead_stream(trial *t) {
    TRF_TRY(get(t, t->block, 1));
    double end = trf_now() + trf_ping_stream_seconds(t->result->round_trip);
    /* As in a job, one thread's blocks stay in its cache. */
    size_t most = t->options.threads > 1 ? MOST_UNITS : 1;
    for (size_t units = 1, sent = 0; units; units = t->block[0]) {
        sent += units;
        size_t next = 1 + sent / UNITS_SENT_FOR_ONE_MORE;
        t->block[0] = trf_now() < end ? (uint8_t)(next < most ? next : most) : 0;
        TRF_TRY(put(t, t->block, units * UNIT_BYTES, t->block[0]));
    }
    uint8_t rate[8];
    TRF_TRY(get(t, rate, sizeof rate));
    trf_cursor cursor = {.next = rate, .left = sizeof rate};
    t->result->send_rate = (double)trf_cursor_number(&cursor, sizeof rate);
    return TRF_OK;
}

static trf_status follow_stream(trial *t) {
    double start = trf_now();
    TRF_TRY(put(t, t->block, 1, false));
    uint64_t bytes = 0;
    for (size_t units = 1; units; units = t->block[0]) {
        if (units > MOST_UNITS)
            return trf_fail(&t->error, TRF_ERROR_PEER, "party %d does not follow the test",
                            t->peer);
        TRF_TRY(get(t, t->block, units * UNIT_BYTES));
        bytes += units * UNIT_BYTES;
    }
    uint64_t whole_rate = (uint64_t)((double)bytes / (trf_now() - start));
    t->result->receive_rate = (double)whole_rate;
    uint8_t rate[8];
    trf_put_number(rate, whole_rate, sizeof rate);
    return put(t, rate, sizeof rate, false);
}

static trf_status measure(trial *t) {
    bool first = t->options.self < t->peer;
    TRF_TRY(first ? lead_trips(t) : follow_trips(t));
    TRF_TRY(first ? follow_trips(t) : lead_trips(t));
    TRF_TRY(first ? lead_stream(t) : follow_stream(t));
    TRF_TRY(first ? follow_stream(t) : lead_stream(t));
    return trf_channel_goodbye(t->channel, &t->error);
}

static void *run_trial(void *user) {
    trial *t = user;
    trf_cause cause = TRF_CAUSE_GAVE_UP;
    trf_status status = trf_network_connect(&t->options, &t->channel, &cause, &t->error);
    if (status == TRF_OK)
        status = measure(t);
    trf_channel_close(t->channel);
    if (status == TRF_OK)
        return NULL;
    *t->result = (trf_ping_result){.outcome = TRF_PING_FAILED};
    if (cause == TRF_CAUSE_ABSENT)
        t->result->outcome = TRF_PING_UNREACHABLE;
    if (cause == TRF_CAUSE_WRONG_KEY)
        t->result->outcome = TRF_PING_WRONG_KEY;
    (void)snprintf(t->result->message, sizeof t->result->message, "%.*s",
                   (int)sizeof t->result->message - 1, t->error.message);
    return NULL;
}

static trf_status run_both(trial trials[2], trf_error *error) {
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run_trial, &trials[1]);
    if (problem)
        return trf_fail(error, TRF_ERROR_SYSTEM, "cannot start a thread: %s", strerror(problem));
    run_trial(&trials[0]);
    pthread_join(thread, NULL);
    /* A failure of this host's own comes before any peer's. */
    const trf_error *a = &trials[0].error, *b = &trials[1].error;
    const trf_error *worst =
        a->status == TRF_OK || (b->status != TRF_OK && b->status != TRF_ERROR_PEER) ? b : a;
    return worst->status == TRF_OK ? TRF_OK : trf_fail(error, worst->status, "%s", worst->message);
}

trf_status trf_ping(const trf_cluster *cluster, int self, const trf_key *key, double timeout,
                    trf_ping_result results[3], trf_error *error) {
    return trf_ping_threads(cluster, self, key, timeout, 0, results, error);
}

trf_status trf_ping_threads(const trf_cluster *cluster, int self, const trf_key *key,
                            double timeout, int threads, trf_ping_result results[3],
                            trf_error *error) {
    memset(results, 0, 3 * sizeof *results);
    if (threads < 0)
        return trf_fail(error, TRF_ERROR_INPUT, "a party cannot have %d threads", threads);
    TRF_TRY(trf_cluster_check_key(cluster, self, key, error));
    trial *trials = calloc(2, sizeof *trials);
    if (!trials)
        return trf_fail_memory(error);
    for (int i = 0; i < 2; i++) {
        int peer = (self + 1 + i) % 3;
        trials[i].options = (trf_endpoint_options){cluster,
                                                   self,
                                                   key,
                                                   timeout,
                                                   threads ? threads : get_nprocs(),
                                                   .peers = TRF_PARTY(peer),
                                                   .ping = true};
        trials[i].peer = peer;
        trials[i].result = &results[peer];
    }
    trf_status status = run_both(trials, error);
    free(trials);
    return status;
}
