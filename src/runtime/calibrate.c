/* A calibration from start to end, and its search for the fewest bits that meet the tolerance. */
#include "runtime/calibrate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"

enum { LEAST_BITS = 4, MOST_BITS = TRF_WIDEST_CALIBRATED, MOST_HEADROOM = 1 << 16 };

/* After this many trials the search stops trusting its guesses, and bisects. */
enum { GUESSED_TRIALS = 3 };

/* Weights may get up to so many bits fewer than other tensors. */
enum { MOST_WEIGHT_SAVING = 3 };

typedef struct result {
    trf_formats *formats; /* of the fewest bits that have passed, or NULL */
    trf_format_choice choice;
    trf_calibration figures;
    trf_format_trial latest;
} result;

static trf_status use_formats(trf_calibrator *k, const trf_formats *formats, size_t *entries) {
    trf_graph *graph = k->plan->graph;
    *entries = trf_graph_use_formats(graph, formats);
    return graph->error.status
               ? trf_fail(&k->error, graph->error.status, "%s", graph->error.message)
               : TRF_OK;
}

static trf_status try_choice(trf_calibrator *k, trf_format_choice choice, result *r) {
    trf_formats *formats = trf_calibrator_choose(k, choice, &r->figures.tensors);
    size_t entries = 0;
    r->figures.trials++;
    if (formats && !use_formats(k, formats, &entries) && !trf_calibrator_try(k, &r->latest) &&
        r->latest.passed) {
        trf_formats_free(r->formats);
        r->formats = formats;
        r->choice = choice;
        r->figures.bits = choice.bits;
        r->figures.weight_bits = choice.weight_bits;
        r->figures.error = r->latest.error;
        r->figures.near_ties = r->latest.near_ties;
        r->figures.entries = entries;
    } else {
        trf_formats_free(formats);
    }
    return k->error.status;
}

/* Each bit about halves the error. A trial that passed looks for fewer, and others for more. */
static double guess_after(const trf_calibrator *k, int bits, const trf_format_trial *trial) {
    double more = ceil(log2(trial->error / (k->options.tolerance / 2)));
    return bits + (trial->passed ? fmin(more, -1) : fmax(more, 1));
}

static trf_status search(trf_calibrator *k, bool wary, result *r) {
    int failed = LEAST_BITS - 1, passed = MOST_BITS + 1;
    double guess = ceil(-log2(k->options.tolerance / 2)) + 1;
    for (int trials = 0; passed - failed > 1; trials++) {
        int bits = trials < GUESSED_TRIALS ? (int)fmin(fmax(guess, failed + 1), passed - 1)
                                           : (failed + passed) / 2;
        TRF_TRY(try_choice(k, (trf_format_choice){bits, bits, wary}, r));
        if (r->latest.passed)
            passed = bits;
        else
            failed = bits;
        guess = guess_after(k, bits, &r->latest);
    }
    return TRF_OK;
}

/* Weights often need fewer bits, and each bit of theirs widens the ring of a product. */
static trf_status coarsen_weights(trf_calibrator *k, result *r) {
    trf_format_choice choice = r->choice;
    int failed = (int)fmax(choice.bits - MOST_WEIGHT_SAVING, LEAST_BITS) - 1;
    while (r->choice.weight_bits - failed > 1) {
        choice.weight_bits = (failed + r->choice.weight_bits) / 2;
        TRF_TRY(try_choice(k, choice, r));
        if (!r->latest.passed)
            failed = choice.weight_bits;
    }
    return TRF_OK;
}

/* One more trial, without formats, tells whether they are the cause. */
static trf_status explain(trf_calibrator *k, const trf_format_trial *finest) {
    trf_format_trial without;
    TRF_TRY(use_formats(k, NULL, &(size_t){0}));
    TRF_TRY(trf_calibrator_try(k, &without));
    return trf_fail(&k->error, TRF_ERROR_RANGE,
                    "no formats meet the tolerance: with the finest, %s. %s", finest->fault.message,
                    without.passed
                        ? "The default formats do meet it: use those, or allow a larger tolerance "
                          "or less headroom"
                        : "The default formats miss it too: allow a larger tolerance, or let a "
                          "check (trefoil check) find the node that is at fault");
}

static trf_status count_bytes(trf_calibrator *k, const trf_formats *formats, uint64_t *bytes) {
    TRF_TRY(use_formats(k, formats, &(size_t){0}));
    trf_options options = k->plan->party->options;
    options.threads = 1;
    trf_party *parties[3];
    TRF_TRY(trf_party_simulated(&options, parties, &k->error));
    trf_plan *plan = trf_compile(parties[0], k->plan->graph);
    /* A model that has no plan without formats has no bytes to compare with. */
    if (!plan && (formats || parties[0]->error.status != TRF_ERROR_RANGE))
        k->error = parties[0]->error;
    *bytes = plan ? plan->cost.bytes : 0;
    trf_plan_free(plan);
    for (int p = 0; p < 3; p++)
        trf_party_free(parties[p]);
    return k->error.status;
}

static trf_status find_formats(trf_calibrator *k, result *r) {
    TRF_TRY(search(k, false, r));
    if (!r->formats)
        TRF_TRY(search(k, true, r));
    if (!r->formats)
        return explain(k, &r->latest);
    TRF_TRY(coarsen_weights(k, r));
    TRF_TRY(count_bytes(k, r->formats, &r->figures.bytes));
    return count_bytes(k, NULL, &r->figures.default_bytes);
}

/* Trials change the formats of the caller's graph, which gets its own back at the end. */
static trf_status find_and_restore(trf_calibrator *k, result *r) {
    trf_tensor **tensors = k->plan->graph->tensors.items;
    size_t count = k->plan->graph->tensors.count, size = sizeof tensors[0]->calibrated;
    char *before = trf_arena_alloc(&k->arena, count, size);
    if (!before)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        memcpy(before + i * size, &tensors[i]->calibrated, size);
    trf_status status = find_formats(k, r);
    for (size_t i = 0; i < count; i++)
        memcpy(&tensors[i]->calibrated, before + i * size, size);
    return status;
}

static trf_status read_options(trf_calibrator *k, const trf_calibration_options *given) {
    trf_calibration_options *o = &k->options;
    trf_read_sized(o, sizeof *o, given);
    if (o->tolerance == 0)
        o->tolerance = TRF_DEFAULT_CALIBRATION_TOLERANCE;
    if (o->headroom == 0)
        o->headroom = TRF_DEFAULT_HEADROOM;
    if (!(o->tolerance > 0 && o->tolerance < 1))
        return trf_fail(&k->error, TRF_ERROR_INPUT, "the tolerance must be above 0 and below 1");
    if (!(o->headroom >= 1 && o->headroom <= MOST_HEADROOM))
        return trf_fail(&k->error, TRF_ERROR_INPUT, "the headroom must be from 1 to %d",
                        MOST_HEADROOM);
    return TRF_OK;
}

static trf_status list_tensors(trf_calibrator *k) {
    const trf_graph *graph = k->plan->graph;
    TRF_TRY(trf_order_sinks(graph, graph->sinks.items, graph->sinks.count, TRF_TO_LOWER, &k->order,
                            &k->error));
    for (size_t at = 0; at < k->order.count; at++) {
        const trf_tensor *x = k->order.items[at];
        if (x->source && !x->owner)
            return trf_fail(&k->error, TRF_ERROR_INPUT,
                            "a calibration needs every value in the clear, so it takes no shares, "
                            "parameters or random numbers, such as the %s '%s'",
                            x->op->name, trf_tensor_name(x));
    }
    k->keys = trf_format_keys(graph, &k->arena);
    return k->error.status;
}

static trf_status calibrate(trf_calibrator *k, const trf_calibration_options *options, result *r) {
    if (!k->plan->party->plain)
        return trf_fail(&k->error, TRF_ERROR_INPUT,
                        "a calibration needs the plan of a plaintext party");
    if (k->batches < 1 || !k->feed)
        return trf_fail(&k->error, TRF_ERROR_INPUT,
                        "a calibration needs a batch or more, and a function that feeds them");
    TRF_TRY(read_options(k, options));
    TRF_TRY(list_tensors(k));
    TRF_TRY(trf_calibrator_watch(k));
    TRF_TRY(trf_calibrator_measure(k));
    return find_and_restore(k, r);
}

trf_formats *trf_calibrate(trf_plan *plan, int64_t batches, trf_batch_feeder *feed, void *user,
                           const trf_calibration_options *options, trf_calibration *found) {
    if (!trf_plan_call(plan))
        return NULL;
    trf_calibrator k = {.plan = plan, .batches = batches, .feed = feed, .user = user};
    k.arena.error = &k.error;
    result r = {0};
    if (calibrate(&k, options, &r)) {
        trf_formats_free(r.formats);
        r.formats = NULL;
    } else if (found) {
        r.figures.size = found->size;
        trf_write_sized(found, &r.figures, sizeof *found);
    }
    plan->party->error = k.error;
    trf_arena_free(&k.arena);
    free(k.order.items);
    free(k.sinks.items);
    free(k.watched.items);
    return r.formats;
}
