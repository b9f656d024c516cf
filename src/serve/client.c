/* A client: its options, and the requests that one call makes. */
#include "trefoil/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "serve/asking.h"
#include "serve/conversation.h"

enum { DEFAULT_TIMEOUT = 60, MAX_TIMEOUT = 1000000 };

struct trf_client {
    trf_conversation talk;
    trf_data_list inputs, outputs; /* for the next call */
    trf_error mistake;             /* in adding those */
    trf_asking asking;             /* the last call, for its results */
    bool has_results;
};

/* ---- Opening and closing ---- */

static trf_status open_client(trf_client *client, const trf_cluster *cluster, const trf_key *key,
                              const trf_client_options *given, trf_error *error) {
    trf_client_options *options = &client->talk.options;
    TRF_TRY(trf_take_sized(options, sizeof *options, given, error));
    options->timeout = options->timeout == 0 ? DEFAULT_TIMEOUT : options->timeout;
    if (!(options->timeout > 0 && options->timeout <= MAX_TIMEOUT))
        return trf_refuse_input(error, "the timeout must be above 0 and at most %d seconds",
                                MAX_TIMEOUT);
    if (!cluster || !key)
        return trf_refuse_input(error, "a client needs a cluster and a key");
    TRF_TRY(trf_conversation_open(&client->talk, cluster, key, error));
    return trf_conversation_greet(&client->talk, error);
}

trf_client *trf_client_open(const trf_cluster *cluster, const trf_key *key,
                            const trf_client_options *options, trf_error *error) {
    trf_error own = {0};
    trf_client *client = calloc(1, sizeof *client);
    if (client && open_client(client, cluster, key, options, &own) == TRF_OK)
        return client;
    (void)trf_fail_memory(&own);
    trf_pass_on(&own, error);
    trf_client_free(client);
    return NULL;
}

static void close_files(trf_asking *asking) {
    for (size_t i = 0; i < asking->input_count; i++)
        trf_reader_free(asking->inputs[i].reader);
    for (size_t i = 0; i < asking->output_count; i++)
        for (size_t j = 0; asking->outputs[i].writers && j < asking->given_outputs.count; j++)
            trf_writer_free(asking->outputs[i].writers[j]);
}

void trf_client_free(trf_client *client) {
    if (!client)
        return;
    trf_conversation_close(&client->talk);
    trf_arena_free(&client->asking.arena);
    free(client->inputs.items);
    free(client->outputs.items);
    free(client);
}

const trf_model_value *trf_client_input(const trf_client *client, size_t index) {
    bool has = client && index < client->talk.offer.input_count;
    return has ? &client->talk.offer.inputs[index].value : NULL;
}

const trf_model_value *trf_client_output(const trf_client *client, size_t index) {
    bool has = client && index < client->talk.offer.output_count;
    return has ? &client->talk.offer.outputs[index].value : NULL;
}

void trf_client_add(trf_client *client, trf_role role, const trf_data *given) {
    trf_data data;
    if (!client || trf_data_take(given, TRF_PUBLIC, &data, &client->mistake))
        return;
    trf_data_list *list = role == TRF_ROLE_INPUT ? &client->inputs : &client->outputs;
    if (role != TRF_ROLE_INPUT && role != TRF_ROLE_OUTPUT)
        (void)trf_refuse_input(&client->mistake, "a client has only inputs and outputs");
    else if (data.who == TRF_SHARED)
        (void)trf_refuse_input(&client->mistake, "a client takes no sharing, such as %s",
                               data.path);
    else if (data.texts)
        (void)trf_refuse_input(&client->mistake, "a client takes numbers, and no columns of text");
    else
        (void)TRF_PUSH(&client->mistake, *list, data);
}

/* ---- Asking ---- */

static trf_status find_most_slots(trf_client *client, int64_t *most) {
    trf_asking *asking = &client->asking;
    const trf_offer *offer = asking->offer;
    uint64_t limit = client->talk.request_bytes;
    uint64_t one = trf_request_bytes(offer, asking->slot_shapes, 1, 1);
    if (one > limit)
        return trf_refuse_input(&asking->error,
                                "the smallest request for this data has %" PRIu64 " bytes, but the "
                                "parties take at most %" PRIu64 " (their --max-request)",
                                one, limit);
    uint64_t each = 8 * (uint64_t)trf_slot_words(offer, asking->slot_shapes);
    *most =
        trf_least(trf_least(offer->most_slots, asking->slots), 1 + (int64_t)((limit - one) / each));
    return TRF_OK;
}

static trf_status decode_answer(trf_asking *asking, const trf_question *question, int64_t first) {
    size_t bytes =
        8 * (size_t)trf_answer_slot_words(question->output_shapes, asking->offer->output_count);
    for (int64_t slot = 0; slot < question->slots; slot++) {
        const uint8_t *const halves[2] = {question->halves[0] + (size_t)slot * bytes,
                                          question->halves[1] + (size_t)slot * bytes};
        TRF_TRY(trf_asking_decode(asking, first + slot, question->output_shapes, halves));
    }
    return TRF_OK;
}

static trf_status ask_all(trf_client *client, int64_t most) {
    trf_asking *asking = &client->asking;
    size_t each = (size_t)trf_slot_words(asking->offer, asking->slot_shapes);
    uint64_t *words = trf_arena_alloc(&asking->arena, (size_t)most * each, sizeof *words);
    trf_question question = {.shapes = asking->slot_shapes,
                             .words = words,
                             .output_shapes = trf_arena_alloc(
                                 &asking->arena, asking->offer->output_count, sizeof(trf_shape))};
    TRF_TRY(asking->error.status);
    for (int64_t done = 0; done < asking->slots;) {
        question.slots = trf_least(most, asking->slots - done);
        for (int64_t slot = 0; slot < question.slots; slot++)
            TRF_TRY(trf_asking_encode(asking, done + slot, words + (size_t)slot * each));
        TRF_TRY(trf_conversation_ask(&client->talk, &question, &asking->error));
        question.patient = true;
        if (question.too_large) {
            most = question.slots / 2;
            continue;
        }
        TRF_TRY(decode_answer(asking, &question, done));
        done += question.slots;
    }
    return TRF_OK;
}

static trf_status ask(trf_client *client) {
    trf_asking *asking = &client->asking;
    int64_t most;
    TRF_TRY(asking->error.status);
    TRF_TRY(trf_conversation_greet(&client->talk, &asking->error));
    TRF_TRY(trf_asking_check_outputs(asking));
    TRF_TRY(trf_asking_open_inputs(asking));
    TRF_TRY(find_most_slots(client, &most));
    /* A bad value must stop the first request, or the parties could tell where it is. */
    for (int64_t slot = most; slot < asking->slots; slot++)
        TRF_TRY(trf_asking_encode(asking, slot, NULL));
    TRF_TRY(ask_all(client, most));
    return trf_asking_commit(asking);
}

trf_status trf_client_ask(trf_client *client, trf_error *error) {
    if (!client)
        return trf_refuse_input(error, "there is no client");
    trf_asking *asking = &client->asking;
    trf_arena earlier = asking->arena; /* the new inputs may be its results */
    *asking = (trf_asking){.offer = &client->talk.offer,
                           .options = &client->talk.options,
                           .error = client->mistake,
                           .arena.error = &asking->error,
                           .given_inputs = client->inputs,
                           .given_outputs = client->outputs,
                           .first_alarm = -1};
    client->has_results = ask(client) == TRF_OK;
    close_files(asking);
    trf_conversation_forget(&client->talk);
    trf_arena_free(&earlier);
    client->inputs.count = client->outputs.count = 0;
    client->mistake.status = TRF_OK;
    return trf_pass_on(&asking->error, error);
}

const trf_data *trf_client_result(const trf_client *client, const char *name) {
    for (size_t i = 0; client && client->has_results && i < client->asking.output_count; i++) {
        const trf_data *result = &client->asking.outputs[i].result;
        if (result->values &&
            (name ? trf_data_is_for(result, name) : client->asking.output_count == 1))
            return result;
    }
    return NULL;
}
