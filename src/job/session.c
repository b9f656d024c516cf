#include "job/session.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "job/compiled.h"
#include "job/text.h"
#include "onnx/quantized.h"
#include "onnx/trees/packing.h"

static const char *copy_text(trf_session *session, const char *text) {
    return text ? trf_text(&session->arena, "%s", text) : NULL;
}

static const char *const *copy_texts(trf_session *session, const char *const *texts, size_t count) {
    const char **copies = trf_arena_alloc(&session->arena, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = copy_text(session, texts[i]);
    return copies;
}

static trf_status take_owner(trf_session *session, const trf_data *given) {
    trf_data data;
    TRF_TRY(trf_data_take(given, TRF_PARTY(0), &data, &session->error));
    bool first = session->owner_count == 0;
    if (first ? !data.path : !data.name)
        return trf_refuse_input(&session->error, "%s",
                                first ? "a session needs a model's file"
                                      : "--weights needs a pattern and a file: PATTERN=FILE@WHO");
    session->owners[session->owner_count++].data =
        *TRF_DATA(.name = first ? "*" : copy_text(session, data.name), .who = data.who,
                  .path = copy_text(session, data.path));
    return session->error.status;
}

static trf_status take_options(trf_session *session, const trf_data *model,
                               const trf_session_options *given) {
    trf_session_options *options = &session->options;
    TRF_TRY(trf_take_sized(options, sizeof *options, given, &session->error));
    options->make_public = copy_texts(session, options->make_public, options->public_count);
    options->make_secret = copy_texts(session, options->make_secret, options->secret_count);
    options->formats = copy_text(session, options->formats);
    options->one_host |= session->party->plain;
    session->owners =
        trf_arena_alloc(&session->arena, 1 + options->weight_count, sizeof *session->owners);
    if (!session->owners)
        return TRF_ERROR_MEMORY;
    if (!model && options->weight_count)
        return trf_refuse_input(&session->error, "a session with weights needs a model's file");
    if (model)
        TRF_TRY(take_owner(session, model));
    for (size_t i = 0; i < options->weight_count; i++)
        TRF_TRY(take_owner(session, options->weights[i]));
    options->weights = NULL;
    return TRF_OK;
}

static trf_status choose_secrets(const trf_session *session, trf_model *model, trf_error *error) {
    const trf_session_options *options = &session->options;
    /* A sharing holds just the weights that its architecture lacks. */
    if (session->owners[0].data.who == TRF_SHARED)
        TRF_TRY(trf_model_use_format_1(model, error));
    for (size_t i = 0; i < options->public_count; i++)
        TRF_TRY(trf_model_set_secret(model, options->make_public[i], false, error));
    for (size_t i = 0; i < options->secret_count; i++)
        TRF_TRY(trf_model_set_secret(model, options->make_secret[i], true, error));
    return TRF_OK;
}

trf_status trf_session_load_model(const trf_session *session, trf_model **model, trf_error *error) {
    const trf_data *file = &session->owners[0].data;
    trf_arena scratch = {.error = error};
    bool own =
        file->who == TRF_PUBLIC || (file->who & session->owns && !session->options.without_weights);
    /* A tensor that becomes public needs its values at every party. */
    *model = trf_model_load(file->who == TRF_SHARED ? trf_text(&scratch, "%s.onnx", file->path)
                                                    : file->path,
                            own || session->options.public_count, error);
    trf_arena_free(&scratch);
    return *model ? choose_secrets(session, *model, error) : error->status;
}

static trf_status load_formats(trf_session *session) {
    const char *path = session->options.formats;
    if (!path)
        return TRF_OK;
    TRF_TRY(trf_trees_refuse_formats(session->model, &session->error));
    session->formats = trf_formats_load(path, &session->error);
    if (!session->formats)
        return session->error.status;
    for (size_t i = 0; i < session->owner_count; i++)
        if (session->owners[i].data.who == TRF_SHARED && trf_quantized_model(session->model))
            return trf_refuse_input(
                &session->error, "calibrated formats cannot hold the scales of a quantized "
                                 "model's sharing: drop --formats, or share the unquantized file");
    const char *label = trf_formats_label(session->formats);
    if (*label && strcmp(label, trf_hex(&session->arena, session->digest, TRF_DIGEST_BYTES)) != 0)
        return trf_refuse_input(&session->error,
                                "%s was calibrated for another model than %s, or with other "
                                "--public or --secret: run trefoil calibrate for this one",
                                path, session->owners[0].data.path);
    return TRF_OK;
}

trf_status trf_session_use_formats(const trf_session *session, trf_graph *graph, trf_error *error) {
    if (trf_formats_entry(session->formats, 0) && !trf_graph_use_formats(graph, session->formats) &&
        !trf_graph_error(graph)->status)
        return trf_refuse_input(error, "%s names no tensor of %s", session->options.formats,
                                session->owners[0].data.path);
    return TRF_OK;
}

static trf_status open_session(trf_session *session, const trf_data *model,
                               const trf_session_options *options) {
    static atomic_ulong opened;
    const trf_party *party = session->party;
    TRF_TRY(take_options(session, model, options));
    session->owns = party->plain ? TRF_PUBLIC : TRF_PARTY(party->number);
    session->writes_public = !session->options.one_host || party->number == 0;
    session->label = trf_text(&session->arena, "#session %lu", ++opened);
    if (!model)
        return session->error.status;
    TRF_TRY(trf_session_load_model(session, &session->model, &session->error));
    trf_model_digest(session->model, session->digest);
    TRF_TRY(trf_weights_open(session));
    TRF_TRY(load_formats(session));
    return session->error.status;
}

trf_session *trf_session_open(trf_party *party, const trf_data *model,
                              const trf_session_options *options, trf_error *error) {
    if (!party) {
        trf_record(error, TRF_ERROR_INPUT, "a session needs a party");
        return NULL;
    }
    trf_session *session = calloc(1, sizeof *session);
    if (!session) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    double started = trf_now();
    session->party = party;
    session->arena.error = &session->error;
    if (open_session(session, model, options) == TRF_OK) {
        session->opening_seconds = trf_now() - started;
        return session;
    }
    trf_pass_on(&session->error, error);
    trf_session_free(session);
    return NULL;
}

void trf_session_free(trf_session *session) {
    if (!session)
        return;
    for (int i = 0; i < TRF_WARM_PLANS; i++)
        trf_compiled_free(session->warm[i]);
    for (size_t i = 0; i < session->owner_count; i++)
        trf_share_reader_free(session->owners[i].shares);
    free(session->weight_files.items);
    trf_formats_free(session->formats);
    trf_model_free(session->model);
    trf_arena_free(&session->arena);
    free(session);
}

const trf_model *trf_session_model(const trf_session *session) {
    return session ? session->model : NULL;
}
