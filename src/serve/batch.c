/* One run: the requests' slots go into the copies of a plan, and its outputs into their answers. */
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "net/wire.h"
#include "runtime/ahead.h"
#include "runtime/halves.h"
#include "serve/server.h"
#include "trefoil/batch.h"

/* An answer of several slots may be so large. */
#define MOST_ANSWER_BYTES ((int64_t)64 << 20)

typedef struct batch {
    trf_server *server;
    const trf_served_plan *entry;
    struct place {
        trf_request *request;
        int64_t slot;
    } places[TRF_MOST_SLOTS];
    int64_t count;
    uint64_t *words; /* room for a slot's inputs, or for its outputs */
    size_t input_words, answer_words, answer_header_bytes;
} batch;

/* ---- Choosing ---- */

/* Keeps, of the common requests, those that have the first one's shapes. It gives their slots. */
static int64_t keep_alike(trf_server *server) {
    const trf_shape *shapes = server->common[0]->shapes;
    size_t kept = 0;
    int64_t slots = 0;
    for (size_t i = 0; i < server->common_count; i++) {
        trf_request *request = server->common[i];
        if (!trf_same_shapes(request->shapes, shapes, server->model.offer.input_count))
            continue;
        server->common[kept++] = request;
        slots += request->slots - request->mark.done;
    }
    server->common_count = kept;
    return slots;
}

/* Fills the batch, and keeps only the common requests that have a slot in it. */
static void choose_places(batch *b) {
    trf_server *server = b->server;
    size_t kept = 0;
    for (size_t i = 0; i < server->common_count && b->count < b->entry->slots; i++) {
        trf_request *request = server->common[i];
        if (request->slots > 1 &&
            8 * request->slots * (int64_t)b->answer_words > MOST_ANSWER_BYTES) {
            trf_desk_refuse(&server->desk, request, TRF_REFUSAL_TOO_LARGE,
                            "would give too large an answer");
            continue;
        }
        server->common[kept++] = request;
        for (int64_t slot = request->mark.done; slot < request->slots && b->count < b->entry->slots;
             slot++)
            b->places[b->count++] = (struct place){request, slot};
    }
    server->common_count = kept;
}

/* ---- Running ---- */

static trf_status feed_slot(void *user, trf_plan *plan, int64_t at) {
    const batch *b = user;
    const trf_offer *offer = &b->server->model.offer;
    const trf_request *request = b->places[at].request;
    int party = b->server->party->number;
    if (party == 2)
        return TRF_OK;
    if (party == 0)
        trf_expand_half((const uint8_t *)request->part, b->places[at].slot, b->words,
                        b->input_words);
    const uint64_t *words =
        party == 0 ? b->words : request->part + (size_t)b->places[at].slot * b->input_words;
    for (size_t i = 0; i < offer->input_count; i++) {
        const trf_offered_input *input = &offer->inputs[i];
        size_t count = (size_t)trf_shape_count(request->shapes[i]);
        TRF_TRY(trf_feed_half(plan, input->value.name, words,
                              input->rest_fraction_bits ? words + count : NULL, count));
        words += trf_input_words(input, request->shapes[i]);
    }
    return TRF_OK;
}

static trf_status start_answer(const batch *b, trf_request *request) {
    const trf_offer *offer = &b->server->model.offer;
    request->answer_bytes = b->answer_header_bytes + 8 * (size_t)request->slots * b->answer_words;
    request->answer = malloc(request->answer_bytes);
    if (!request->answer)
        return trf_fail_memory(&b->server->party->error);
    trf_put_answer_header(request->answer, request->number, b->server->connection,
                          b->entry->shapes + offer->input_count, offer->output_count);
    return TRF_OK;
}

static trf_status read_slot(void *user, trf_plan *plan, int64_t at) {
    const batch *b = user;
    const trf_offer *offer = &b->server->model.offer;
    trf_request *request = b->places[at].request;
    request->mark.done++;
    if (b->server->party->number == 2)
        return TRF_OK;
    if (!request->answer)
        TRF_TRY(start_answer(b, request));
    uint64_t *words = b->words;
    TRF_TRY(trf_read_half(plan, TRF_ALARM_OUTPUT, words++, 1, NULL));
    for (size_t i = 0; i < offer->output_count; i++) {
        size_t count = (size_t)trf_shape_count(b->entry->shapes[offer->input_count + i]);
        int fraction_bits;
        TRF_TRY(
            trf_read_half(plan, offer->outputs[i].value.name, words + 1, count, &fraction_bits));
        words[0] = (uint64_t)fraction_bits;
        words += 1 + count;
    }
    size_t bytes = 8 * b->answer_words;
    memcpy(request->answer + b->answer_header_bytes + (size_t)b->places[at].slot * bytes, b->words,
           bytes);
    return TRF_OK;
}

static void count_run(const batch *b, bool dealt, double started) {
    trf_metrics *metrics = &b->server->metrics;
    uint64_t bytes = 0, rounds = 0;
    trf_plan_traffic(b->entry->plan, &bytes, &rounds);
    metrics->figures[TRF_FIGURE_RUNS]++;
    metrics->figures[TRF_FIGURE_DEALT_RUNS] += dealt;
    metrics->figures[TRF_FIGURE_SLOTS] += b->count;
    metrics->figures[TRF_FIGURE_PADDING] += b->entry->slots - b->count;
    metrics->figures[TRF_FIGURE_RUN_BYTES] += (long long)bytes;
    trf_histogram_add(&metrics->run_seconds, trf_now() - started);
}

static trf_status run(batch *b) {
    trf_server *server = b->server;
    size_t room = trf_most_unsigned(b->input_words, b->answer_words) * sizeof *b->words;
    b->words = malloc(room);
    double started = trf_now();
    bool dealt = trf_plan_is_dealt(b->entry->plan);
    trf_status status = b->words
                            ? trf_run_batches(b->entry->plan, b->count, feed_slot, read_slot, b)
                            : trf_fail_memory(&server->party->error);
    trf_free_secret(b->words, room);
    TRF_TRY(trf_party_end(server->party, status));
    count_run(b, dealt, started);
    trf_desk_answer(&server->desk, server->common, server->common_count);
    return TRF_OK;
}

/* The reason may tell of the model's layers, so it is for the log alone. */
static void refuse_shapes(trf_server *server, const trf_error *refusal) {
    trf_log_seldom(&server->log, "a request's shapes are refused: %s", refusal->message);
    for (size_t i = 0; i < server->common_count; i++)
        trf_desk_refuse(&server->desk, server->common[i], TRF_REFUSAL_INVALID,
                        "cannot run the model on inputs of these shapes; its log says why");
}

trf_status trf_server_run_batch(trf_server *server) {
    const trf_offer *offer = &server->model.offer;
    int64_t slots = keep_alike(server);
    trf_served_plan *entry;
    trf_error refusal = {0};
    TRF_TRY(trf_plans_get(&server->plans, server->common[0]->shapes, slots, &entry, &refusal));
    if (!entry) {
        refuse_shapes(server, &refusal);
        return TRF_OK;
    }
    const trf_shape *outputs = entry->shapes + offer->input_count;
    batch b = {.server = server,
               .entry = entry,
               .input_words = (size_t)trf_slot_words(offer, entry->shapes),
               .answer_words = (size_t)trf_answer_slot_words(outputs, offer->output_count),
               .answer_header_bytes = trf_answer_header_bytes(outputs, offer->output_count)};
    choose_places(&b);
    return b.count ? run(&b) : TRF_OK;
}
