/* Who has each of a session's weights, and how they get into a graph. */
#include <string.h>

#include "base/dtype.h"
#include "graph/node.h"
#include "job/overflow.h"
#include "job/session.h"
#include "job/sharing.h"
#include "job/text.h"
#include "onnx/external.h"
#include "onnx/save.h"

trf_onnx_stored *trf_next_weight(const trf_model *model, size_t *index) {
    while (*index < model->listed.count) {
        trf_onnx_stored *stored = model->listed.items[(*index)++];
        if (stored->value.secret && stored->count)
            return stored;
    }
    return NULL;
}

const trf_weight_owner *trf_owner_of(const trf_session *session, const char *weight) {
    size_t i = session->owner_count - 1;
    while (i > 0 && !trf_matches(session->owners[i].data.name, weight))
        i--;
    return &session->owners[i];
}

bool trf_session_knows(const trf_session *session, const char *weight) {
    trf_parties who = trf_owner_of(session, weight)->data.who;
    return who == TRF_PUBLIC || (who & session->owns && !session->options.without_weights);
}

const void *trf_weight_values(const trf_session *session, const trf_onnx_stored *weight) {
    bool known = session->options.without_weights || trf_session_knows(session, weight->value.name);
    return known ? weight->data : NULL;
}

/* The next of the weights that `owner` has. */
static trf_onnx_stored *next_of(const trf_session *session, const trf_weight_owner *owner,
                                size_t *index) {
    trf_onnx_stored *weight;
    do
        weight = trf_next_weight(session->model, index);
    while (weight && trf_owner_of(session, weight->value.name) != owner);
    return weight;
}

/* ---- Opening ---- */

/* The note of a model's sharing is the model's digest, which covers the weights' names and shapes.
 */
static trf_status open_shares(trf_session *session, trf_weight_owner *owner) {
    const char *name = owner->data.path, *model = session->owners[0].data.path;
    TRF_TRY(trf_sharing_open(session, name, &session->arena, &owner->shares));
    if (!trf_sharing_is_of(owner->shares, session->digest))
        return trf_refuse_input(&session->error, "%s.%d does not hold the weights of %s%s", name,
                                session->party->number, model,
                                session->owners[0].data.who == TRF_SHARED ? ".onnx" : "");
    const trf_onnx_stored *weight;
    for (size_t index = 0; (weight = next_of(session, owner, &index));)
        if (weight->value.reason != TRF_STORED_EXPOSED &&
            !trf_share_reader_find(owner->shares, weight->value.name, &(trf_error){0}))
            return trf_refuse_input(&session->error,
                                    "%s holds only some of the model's weights, and not '%s': "
                                    "give it as --weights, with a pattern for those that it has",
                                    name, weight->value.name);
    return TRF_OK;
}

static void note_external_files(trf_session *session, const trf_model *model) {
    const struct stat *last = NULL;
    for (size_t i = 0; i < model->listed.count; i++) {
        struct stat info;
        if (trf_external_file(model->listed.items[i]->external, model->folder, &info) &&
            (!last || last->st_ino != info.st_ino) &&
            TRF_PUSH(&session->error, session->weight_files, info))
            last = &session->weight_files.items[session->weight_files.count - 1];
    }
}

/* Every party has its public tensors from the model, so another owner cannot change one. */
static trf_status check_public_tensors(trf_session *session, const trf_weight_owner *owner,
                                       const trf_model *file) {
    for (size_t i = 0; i < session->model->listed.count; i++) {
        const trf_onnx_stored *own = session->model->listed.items[i];
        const char *name = own->value.name;
        if (own->value.secret || trf_owner_of(session, name) != owner)
            continue;
        const trf_onnx_stored *other = trf_onnx_find_stored(file, name);
        if (other && other->data &&
            (other->type != own->type || other->count != own->count ||
             memcmp(other->data, own->data, own->count * trf_dtype_size(own->value.dtype)) != 0))
            return trf_refuse_input(
                &session->error,
                "%s has another '%.200s' than the model, where that is public: "
                "make it a weight with --secret, or leave it out of the pattern",
                file->path, name);
    }
    return TRF_OK;
}

static trf_status read_other_file(trf_session *session, trf_weight_owner *owner) {
    if (!owner->data.path)
        return trf_refuse_input(&session->error, "--weights: the owner of '%s' needs a file",
                                owner->data.name);
    trf_model *file = trf_onnx_read(NULL, owner->data.path, &session->error);
    if (!file)
        return session->error.status;
    owner->file_tensors = file->listed.count;
    note_external_files(session, file);
    (void)check_public_tensors(session, owner, file);
    trf_onnx_stored *weight;
    for (size_t index = 0; !session->error.status && (weight = next_of(session, owner, &index));)
        (void)trf_onnx_take_values(weight, file, &session->error);
    trf_model_free(file);
    return session->error.status;
}

static trf_status check_own_file(trf_session *session, const trf_weight_owner *owner) {
    const trf_onnx_stored *weight;
    for (size_t index = 0; (weight = next_of(session, owner, &index));)
        if (!weight->data)
            return trf_refuse_input(&session->error,
                                    "%s is stripped, but the weights should be known to %s: this "
                                    "copy of the model lacks the values of '%.200s'",
                                    owner->data.path, trf_parties_text(owner->data.who),
                                    weight->value.name);
    return TRF_OK;
}

static trf_status open_owner(trf_session *session, trf_weight_owner *owner) {
    const trf_onnx_stored *first = next_of(session, owner, &(size_t){0});
    bool is_model = owner == session->owners;
    if (!first && !is_model)
        return trf_refuse_input(&session->error,
                                "--weights: no weight is left to match '%s'; `trefoil cost` lists "
                                "them",
                                owner->data.name);
    if (owner->data.who == TRF_SHARED)
        return session->options.without_weights ? TRF_OK : open_shares(session, owner);
    if (!first || !trf_session_knows(session, first->value.name))
        return TRF_OK;
    return is_model ? check_own_file(session, owner) : read_other_file(session, owner);
}

static void hash_values(const trf_onnx_stored *weight, crypto_generichash_state *hash) {
    enum { BLOCK = 512 };
    double values[BLOCK];
    for (size_t first = 0; first < weight->count; first += BLOCK) {
        size_t count = weight->count - first < BLOCK ? weight->count - first : BLOCK;
        trf_load_doubles(weight->value.dtype, weight->data, first, count, values);
        crypto_generichash_update(hash, (const uint8_t *)values, count * sizeof *values);
    }
    sodium_memzero(values, sizeof values);
}

void trf_weights_hash(const trf_session *session, const trf_model *model, trf_parties parties,
                      crypto_generichash_state *hash) {
    const trf_onnx_stored *weight;
    for (size_t index = 0; (weight = trf_next_weight(model, &index));) {
        trf_parties who = trf_owner_of(session, weight->value.name)->data.who;
        if (weight->data && (who == TRF_PUBLIC || who & parties))
            hash_values(weight, hash);
    }
}

trf_status trf_weights_open(trf_session *session) {
    note_external_files(session, session->model);
    for (size_t i = 0; i < session->owner_count; i++)
        TRF_TRY(open_owner(session, &session->owners[i]));
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, TRF_DIGEST_BYTES);
    trf_weights_hash(session, session->model, 0, &hash);
    crypto_generichash_final(&hash, session->public_weights_digest, TRF_DIGEST_BYTES);
    return TRF_OK;
}

/* Whether a file has more than a stripped tensor's mark, or the name of absent external data. */
static bool may_hold(const trf_model *file, const trf_onnx_stored *weight) {
    const trf_onnx_stored *twin = trf_onnx_find_stored(file, weight->value.name);
    if (twin && twin->external)
        return trf_external_file(twin->external, file->folder, &(struct stat){0});
    return !twin || !twin->stripped;
}

static trf_status read_at_hand(trf_session *session, const trf_weight_owner *owner,
                               trf_error *error) {
    trf_model *file = NULL;
    trf_onnx_stored *weight;
    for (size_t index = 0; !error->status && (weight = next_of(session, owner, &index));) {
        if (weight->data)
            continue;
        file = file ? file : trf_onnx_read(NULL, owner->data.path, error);
        if (file && may_hold(file, weight))
            (void)trf_onnx_take_values(weight, file, error);
    }
    trf_model_free(file);
    return error->status;
}

trf_status trf_weights_read_at_hand(trf_session *session, trf_error *error) {
    for (size_t i = 0; session->options.without_weights && i < session->owner_count; i++) {
        const trf_data *file = &session->owners[i].data;
        if (file->who & session->owns && file->path && stat(file->path, &(struct stat){0}) == 0)
            TRF_TRY(read_at_hand(session, &session->owners[i], error));
    }
    return TRF_OK;
}

trf_status trf_weights_propose(const trf_session *session, trf_arena *arena) {
    trf_party *party = session->party;
    const char *owners = "";
    for (size_t i = 0; i < session->owner_count; i++)
        owners = trf_text(arena, "%s%u %s\n", owners, session->owners[i].data.who,
                          session->owners[i].data.name);
    TRF_TRY(trf_party_propose(party, "the model", session->digest, TRF_DIGEST_BYTES));
    TRF_TRY(trf_party_propose(party, "the owner of the weights", owners, strlen(owners)));
    for (size_t i = 0; i < session->owner_count; i++)
        if (session->owners[i].shares)
            TRF_TRY(trf_sharing_propose(party, session->owners[i].data.path,
                                        session->owners[i].shares, arena));
    return trf_party_propose(party, "the model's public weights", session->public_weights_digest,
                             TRF_DIGEST_BYTES);
}

/* ---- In a graph ---- */

/* What tells the overflow bit of an owner's sharing from all others. */
static const char *bit_name(size_t owner, trf_arena *arena) {
    return trf_text(arena, "#weights%zu", owner);
}

void trf_weights_prepare(const trf_session *session, trf_graph *graph) {
    trf_graph_weights_of(graph, session->label);
    for (size_t i = 0; i < session->owner_count; i++)
        trf_overflow_inherit(graph, bit_name(i, &graph->arena), session->owners[i].shares);
}

trf_tensor *trf_weights_supply(void *user, trf_graph *graph, const trf_model_value *weight) {
    const trf_session *session = user;
    const trf_weight_owner *owner = trf_owner_of(session, weight->name);
    const trf_onnx_stored *stored = (const trf_onnx_stored *)weight; /* its first member */
    if (owner->data.who != TRF_SHARED)
        return trf_weight_borrowed(graph, weight->name, weight->shape, owner->data.who,
                                   weight->dtype, trf_weight_values(session, stored));
    const trf_shared_tensor *shared =
        trf_share_reader_find(owner->shares, weight->name, &(trf_error){0});
    return shared ? trf_input_shared(graph, shared->name, shared->shape, shared->kind,
                                     shared->fraction_bits, true)
                  : NULL;
}

trf_tensor *trf_weights_as_public(void *user, trf_graph *graph, const trf_model_value *weight) {
    (void)user;
    return trf_input_kind(graph, weight->name, weight->shape, TRF_PUBLIC, weight->kind);
}

static trf_status feed_weight(trf_share_reader *shares, const trf_onnx_stored *weight,
                              trf_plan *plan, trf_error *error) {
    const char *name = weight->value.name;
    size_t count = weight->count;
    trf_arena scratch = {.error = error};
    uint64_t *words = trf_arena_alloc(&scratch, count, 2 * sizeof *words);
    trf_status status =
        words ? trf_share_reader_read(shares, name, 0, count, words, words + count, error)
              : TRF_ERROR_MEMORY;
    if (status == TRF_OK)
        status = trf_feed_shares(plan, name, words, words + count, count);
    trf_arena_free(&scratch);
    return status;
}

static bool takes_shares(const trf_plan *plan, const char *name) {
    const trf_plan_value *input;
    for (size_t i = 0; (input = trf_plan_input(plan, i)); i++)
        if (input->shared && input->once && strcmp(input->name, name) == 0)
            return true;
    return false;
}

trf_status trf_weights_feed(const trf_session *session, trf_plan *plan, trf_error *error) {
    trf_arena scratch = {.error = error};
    trf_status status = TRF_OK;
    for (size_t i = 0; !status && i < session->owner_count; i++) {
        const trf_weight_owner *owner = &session->owners[i];
        const trf_onnx_stored *weight;
        for (size_t at = 0; !status && owner->shares && (weight = next_of(session, owner, &at));)
            if (takes_shares(plan, weight->value.name))
                status = feed_weight(owner->shares, weight, plan, error);
        if (!status)
            status = trf_overflow_feed(plan, bit_name(i, &scratch), owner->shares, &scratch);
    }
    trf_arena_free(&scratch);
    return status;
}

bool trf_weights_carry_overflow(const trf_session *session) {
    for (size_t i = 0; i < session->owner_count; i++)
        if (trf_overflow_carried(session->owners[i].shares))
            return true;
    return false;
}
