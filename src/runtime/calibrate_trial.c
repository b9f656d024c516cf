/* A calibration's runs on three simulated parties, whose outputs are compared with floating point.
 */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "runtime/calibrate.h"
#include "runtime/check.h"

/* The part of the integer outputs that may differ, as a multiple of the tolerance. */
enum { TIES_PER_TOLERANCE = 10 };

/* Rounding is random, and few values may be lucky. So a sample is repeated until it has given so
 * many values, or made so many runs. */
enum { ENOUGH_VALUES = 4096, ENOUGH_RUNS = 32 };

static int64_t runs_of(const trf_calibrator *k) {
    int64_t runs = k->batches;
    while (runs < ENOUGH_RUNS && runs * k->watched_elements < ENOUGH_VALUES)
        runs += k->batches;
    return runs;
}

/* ---- What is compared ---- */

static trf_status watch(trf_calibrator *k, trf_sink sink) {
    trf_watched watched = {trf_stand_in(sink.value, TRF_TO_LOWER), sink.name,
                           __builtin_ctz(sink.to), k->watched_elements};
    sink.kind = TRF_SINK_REVEAL;
    k->watched_elements += sink.value->count;
    if (sink.name && TRF_PUSH(&k->error, k->sinks, sink))
        (void)TRF_PUSH(&k->error, k->watched, watched);
    return k->error.status;
}

/* An integer output may differ where the reals that decide it nearly tie. So those are held to the
 * tolerance, as if they were outputs too. */
static trf_status watch_deciders(trf_calibrator *k) {
    size_t tensors = k->plan->graph->tensors.count;
    bool *decides = trf_arena_alloc(&k->arena, tensors, sizeof *decides);
    bool *is_output = trf_arena_alloc(&k->arena, tensors, sizeof *is_output);
    TRF_TRY(k->error.status);
    for (size_t i = 0; i < k->watched.count; i++)
        is_output[k->watched.items[i].tensor->id] = true;
    for (size_t at = k->order.count; at-- > 0;) {
        trf_tensor *x = k->order.items[at];
        if (x->kind != TRF_REAL && (decides[x->id] || is_output[x->id])) {
            for (int i = 0; i < trf_inputs_that_matter(x, TRF_TO_LOWER); i++)
                decides[trf_lowered_input(x, i)->id] = true;
        } else if (decides[x->id] && !is_output[x->id] && !x->values) {
            const char *name = trf_arena_format(&k->arena, "%s%s%s (node %d)", trf_tensor_layer(x),
                                                x->layer ? ": " : "", x->op->name, (int)x->id);
            TRF_TRY(watch(k, (trf_sink){.value = x, .name = name, .to = TRF_PARTY(1)}));
        }
    }
    return TRF_OK;
}

trf_status trf_calibrator_watch(trf_calibrator *k) {
    const trf_graph *graph = k->plan->graph;
    for (size_t i = 0; i < graph->sinks.count; i++) {
        trf_sink sink = graph->sinks.items[i];
        if (sink.kind == TRF_SINK_ASSIGN)
            return trf_fail(&k->error, TRF_ERROR_INPUT, "a calibration takes no assignments");
        if (sink.kind != TRF_SINK_OVERFLOW)
            TRF_TRY(watch(k, sink));
        else if (!TRF_PUSH(&k->error, k->sinks, sink))
            return TRF_ERROR_MEMORY;
    }
    if (!k->watched.count)
        return trf_fail(&k->error, TRF_ERROR_INPUT, "a calibration needs an output");
    return watch_deciders(k);
}

/* ---- Running a batch ---- */

typedef struct player {
    const trf_calibrator *k;
    trf_party *party;
    trf_plan *plan;
    trf_error error;
} player;

static trf_status play_batch(player *p) {
    const trf_calibrator *k = p->k;
    if (!p->plan)
        p->plan = trf_compile_sinks(p->party, k->plan->graph, k->sinks.items, k->sinks.count);
    if (!p->plan)
        return p->party->error.status;
    TRF_TRY(trf_feed_as(p->plan, k->plan));
    return trf_run(p->plan);
}

static void *play(void *argument) {
    player *p = argument;
    trf_status status = play_batch(p);
    if (status) {
        p->error = p->party->error;
        (void)trf_party_end(p->party, status); /* so that its peers do not wait for it */
    }
    return NULL;
}

/* Threads last for one batch, so that the caller's own thread can feed the next. */
static trf_status run_batch(player players[3], trf_error *error) {
    pthread_t threads[3];
    bool started[3];
    for (int p = 0; p < 3; p++) {
        started[p] = !pthread_create(&threads[p], NULL, play, &players[p]);
        if (!started[p])
            (void)trf_party_end(players[p].party,
                                trf_fail(&players[p].error, TRF_ERROR_SYSTEM,
                                         "cannot start a thread for party %d", p));
    }
    for (int p = 0; p < 3; p++)
        if (started[p])
            pthread_join(threads[p], NULL);
    /* The failure of one party reaches the others as a peer's. */
    for (int p = 0; p < 3; p++)
        if (players[p].error.status && (!error->status || error->status == TRF_ERROR_PEER))
            *error = players[p].error;
    return error->status;
}

/* ---- Comparing ---- */

static double relative_error(const trf_calibrator *k, const trf_tensor *x, const double *values,
                             const double *expected) {
    double most = 0, largest = trf_sizes_of(k, x)->largest;
    for (int64_t i = 0; i < x->count; i++) {
        if (isnan(expected[i]))
            return INFINITY;
        if (expected[i] > TRF_MASKED_BELOW)
            most = fmax(most, fabs(values[i] - expected[i]));
    }
    return largest > 0 ? most / largest : most;
}

static void compare(const trf_calibrator *k, const trf_watched *w, const double *values,
                    const double *expected, trf_format_trial *trial) {
    if (w->tensor->kind != TRF_REAL) {
        for (int64_t i = 0; i < w->tensor->count; i++)
            trial->near_ties += values[i] != expected[i];
        return;
    }
    double error = relative_error(k, w->tensor, values, expected);
    trial->error = fmax(trial->error, error);
    if (error > k->options.tolerance / 2)
        trf_record(&trial->fault, TRF_ERROR_RANGE,
                   "'%s' is off by %.2g of its largest value, where half of the tolerance is %.2g",
                   w->name, error, k->options.tolerance / 2);
}

static void check_ties(const trf_calibrator *k, trf_format_trial *trial) {
    double integers = 0;
    for (size_t i = 0; i < k->watched.count; i++)
        if (k->watched.items[i].tensor->kind != TRF_REAL)
            integers += (double)k->watched.items[i].tensor->count * (double)k->batches;
    if ((double)trial->near_ties > ceil(integers * TIES_PER_TOLERANCE * k->options.tolerance))
        trf_record(&trial->fault, TRF_ERROR_RANGE,
                   "at least %" PRId64 " of the %.0f integer results differ", trial->near_ties,
                   integers);
}

static trf_status read_and_compare(const trf_calibrator *k, const player players[3],
                                   const double *expected, double *values, trf_format_trial *trial,
                                   trf_error *error) {
    for (size_t i = 0; i < k->watched.count; i++) {
        const trf_watched *w = &k->watched.items[i];
        const player *reader = &players[w->reader];
        trf_status status =
            trf_read(reader->plan, w->name, TRF_F64, values, (size_t)w->tensor->count);
        if (status == TRF_ERROR_RANGE)
            return trf_fail(error, status, "a value leaves its range");
        if (status)
            return trf_fail(error, status, "%s", reader->party->error.message);
        compare(k, w, values, expected + w->start, trial);
    }
    check_ties(k, trial);
    return TRF_OK;
}

static trf_status try_batches(trf_calibrator *k, player players[3], double *values,
                              trf_format_trial *trial) {
    for (int64_t run = 0; run < runs_of(k) && !trial->fault.status; run++) {
        const double *expected;
        TRF_TRY(trf_calibrator_load(k, run % k->batches, &expected));
        if (run % k->batches == 0)
            trial->near_ties = 0;
        trf_error error = {0};
        if (!run_batch(players, &error) &&
            !read_and_compare(k, players, expected, values, trial, &error))
            continue;
        if (error.status != TRF_ERROR_RANGE)
            return trf_fail(&k->error, error.status, "%s", error.message);
        trial->fault = error;
        trial->error = INFINITY;
    }
    trial->passed = !trial->fault.status;
    return TRF_OK;
}

trf_status trf_calibrator_try(trf_calibrator *k, trf_format_trial *trial) {
    *trial = (trf_format_trial){0};
    trf_options options = k->plan->party->options;
    options.threads = (options.threads + 2) / 3;
    options.no_guard = false;
    options.seed += !options.seed; /* so that one sample always gives one file */
    trf_party *parties[3];
    TRF_TRY(trf_party_simulated(&options, parties, &k->error));
    player players[3];
    for (int p = 0; p < 3; p++)
        players[p] = (player){.k = k, .party = parties[p]};
    double *values = calloc((size_t)k->watched_elements, sizeof *values);
    trf_status status =
        values ? try_batches(k, players, values, trial) : trf_fail_memory(&k->error);
    free(values);
    for (int p = 0; p < 3; p++) {
        trf_plan_free(players[p].plan);
        trf_party_free(parties[p]);
    }
    return status;
}
