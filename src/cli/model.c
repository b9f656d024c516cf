#include "cli/model.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "cli/overflow.h"

/* What tells the weights' sharing from those of the inputs. */
#define WEIGHTS "#weights"

void cli_secrecy_options(cli_syntax *syntax, cli_model_spec *spec) {
    cli_option(syntax, "public", "TENSOR", "make a stored tensor part of the public architecture",
               cli_parse_texts, &spec->to_public);
    cli_option(syntax, "secret", "TENSOR", "make a stored tensor a secret weight", cli_parse_texts,
               &spec->to_secret);
}

trf_status cli_model_load(const cli_model_spec *spec, bool with_weights, trf_model **model,
                          trf_error *error) {
    const char *path = spec->file.path;
    if (spec->file.who == CLI_SHARED)
        path = cli_format("%s.onnx", path);
    /* A tensor that becomes public needs its values at every party. */
    *model = trf_model_load(path, with_weights || spec->to_public.count, error);
    CLI_TRY(CLI_KEEP(*model, trf_model_free, error));
    /* A sharing holds just the weights that its architecture lacks. */
    if (spec->file.who == CLI_SHARED)
        CLI_TRY(trf_model_use_format_1(*model, error));
    for (size_t i = 0; i < spec->to_public.count; i++)
        CLI_TRY(trf_model_set_secret(*model, spec->to_public.items[i], false, error));
    for (size_t i = 0; i < spec->to_secret.count; i++)
        CLI_TRY(trf_model_set_secret(*model, spec->to_secret.items[i], true, error));
    return TRF_OK;
}

const char *cli_model_label(const trf_model *model) {
    uint8_t digest[32];
    size_t room = 2 * sizeof digest + 1;
    trf_model_digest(model, digest);
    return sodium_bin2hex(cli_alloc(room, 1), room, digest, sizeof digest);
}

size_t cli_model_count(const trf_model *model, cli_model_list *list) {
    size_t count = 0;
    while (list(model, count))
        count++;
    return count;
}

trf_status cli_model_check_names(const trf_model *model, cli_model_list *list, const char *what,
                                 cli_files files, trf_error *error) {
    size_t count = cli_model_count(model, list);
    const char *names = count ? list(model, 0)->name : "none";
    for (size_t i = 1; i < count && i <= 20; i++)
        names = cli_format("%s, %s", names, i < 20 ? list(model, i)->name : "...");
    for (size_t i = 0; i < files.count; i++) {
        const cli_file *file = &files.items[i];
        if (!file->name && count != 1)
            return cli_refuse(error, "write NAME=%s, with one of the model's %ss: %s", file->path,
                              what, names);
        bool known = !file->name;
        for (size_t j = 0; j < count && !known; j++)
            known = strcmp(list(model, j)->name, file->name) == 0;
        if (!known)
            return cli_refuse(error, "the model has no %s '%s'; it has: %s", what, file->name,
                              names);
    }
    return TRF_OK;
}

const trf_model_value *cli_next_weight(const trf_model *model, size_t *index) {
    const trf_model_value *stored;
    do
        stored = trf_model_stored(model, (*index)++);
    while (stored && (!stored->secret || trf_shape_count(stored->shape) < 0));
    return stored;
}

const char *cli_reason_text(const trf_model_value *stored) {
    static const char *const texts[] = {
        [TRF_STORED_WEIGHT] = "a secret weight",
        [TRF_STORED_EXPOSED] = "a weight that this older copy still holds: strip it again",
        [TRF_STORED_SHAPE] = "decides a shape",
        [TRF_STORED_SCALAR] = "a scalar",
        [TRF_STORED_POSITIONS] = "positions or class labels",
        [TRF_STORED_PATTERN] = "a regular pattern",
        [TRF_STORED_MASK] = "an attention mask",
        [TRF_STORED_CHOSEN] = "made public"};
    return texts[stored->reason];
}

void cli_warn_of_irregular(const trf_model *model) {
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(model, i)); i++)
        if (stored->irregular)
            (void)fprintf(stderr, "Warning: every party learns '%s' %s, %s\n",
                          cli_printable(stored->name), trf_shape_text(stored->shape).text,
                          stored->reason == TRF_STORED_MASK
                              ? "a large mask that is not causal. To keep it secret, export it as "
                                "booleans and apply it with Where."
                              : "which is large and follows no pattern. If it holds data, see "
                                "--secret.");
}

/* The note of a model's sharing is the model's digest, which covers the weights' names and shapes.
 */
static trf_status check_shared_weights(cli_party *self, const cli_model *model) {
    const trf_sharing *sharing = trf_share_reader_sharing(model->shares);
    const char *name = model->spec->file.path;
    uint8_t digest[32];
    trf_model_digest(model->model, digest);
    if (sharing->note_bytes != sizeof digest || memcmp(sharing->note, digest, sizeof digest) != 0)
        return cli_refuse(self->error, "%s.%d does not hold the weights of %s.onnx", name,
                          self->number, name);
    return TRF_OK;
}

static trf_status read_weight(cli_party *self, const cli_model *model,
                              const trf_model_value *weight, crypto_generichash_state *hash) {
    cli_kept *mark = cli_mark();
    size_t count = (size_t)trf_shape_count(weight->shape);
    double *values = cli_alloc(count, sizeof *values);
    CLI_TRY(trf_model_get(model->model, weight->name, values, count, self->error));
    if (hash)
        crypto_generichash_update(hash, (const void *)values, count * sizeof *values);
    cli_unwind(mark);
    return TRF_OK;
}

/* Reading the smallest weight shows whether the owner was given a stripped copy. */
static trf_status check_own_weights(cli_party *self, const cli_model *model) {
    const trf_model_value *weight, *smallest = NULL;
    for (size_t index = 0; (weight = cli_next_weight(model->model, &index));)
        if (weight->reason != TRF_STORED_EXPOSED &&
            (!smallest || trf_shape_count(weight->shape) < trf_shape_count(smallest->shape)))
            smallest = weight;
    if (smallest && read_weight(self, model, smallest, NULL) != TRF_OK)
        return cli_explain(self->error, "%s is stripped, but the weights should be known to %s",
                           model->spec->file.path, cli_parties_text(model->spec->file.who));
    return TRF_OK;
}

trf_status cli_model_open(cli_party *self, const cli_model_spec *spec, cli_model *model) {
    *model = (cli_model){.spec = spec, .taken = cli_alloc(1, sizeof(cli_texts))};
    bool owner = self->owns & spec->file.who;
    CLI_TRY(cli_model_load(spec, owner, &model->model, self->error));
    if (spec->file.who != CLI_SHARED)
        return owner ? check_own_weights(self, model) : TRF_OK;
    CLI_TRY(cli_sharing_open(self, spec->file.path, &model->shares));
    return check_shared_weights(self, model);
}

static trf_status propose_public_weights(cli_party *self, const cli_model *model) {
    crypto_generichash_state hash;
    uint8_t digest[crypto_generichash_BYTES];
    crypto_generichash_init(&hash, NULL, 0, sizeof digest);
    const trf_model_value *weight;
    for (size_t index = 0; (weight = cli_next_weight(model->model, &index));)
        CLI_TRY(read_weight(self, model, weight, &hash));
    crypto_generichash_final(&hash, digest, sizeof digest);
    return trf_party_propose(self->party, "the model's public weights", digest, sizeof digest);
}

trf_status cli_model_propose(cli_party *self, const cli_model *model) {
    const cli_model_spec *spec = model->spec;
    uint8_t digest[32];
    trf_model_digest(model->model, digest);
    CLI_TRY(trf_party_propose(self->party, "the model", digest, sizeof digest));
    CLI_TRY(trf_party_propose(self->party, "the owner of the weights", &spec->file.who,
                              sizeof spec->file.who));
    if (model->shares)
        return cli_sharing_propose(self, spec->file.path, model->shares);
    return spec->file.who == TRF_PUBLIC ? propose_public_weights(self, model) : TRF_OK;
}

static trf_tensor *shared_weight(void *user, trf_graph *graph, const trf_model_value *stored) {
    const cli_model *model = user;
    const trf_shared_tensor *shared =
        trf_share_reader_find(model->shares, stored->name, &(trf_error){0});
    if (!shared)
        return NULL;
    cli_texts_add(model->taken, shared->name);
    return trf_input_shared(graph, shared->name, shared->shape, shared->kind, shared->fraction_bits,
                            true);
}

trf_import_options cli_model_import(const cli_model *model) {
    if (!model->shares)
        return *TRF_IMPORT_OPTIONS(.owner = model->spec->file.who);
    *model->taken = (cli_texts){0};
    return *TRF_IMPORT_OPTIONS(.weight = shared_weight, .user = (void *)model);
}

void cli_model_inherit_overflow(const cli_model *model, trf_graph *graph) {
    cli_overflow_inherit(graph, WEIGHTS, model->shares);
}

trf_status cli_model_feed(cli_party *self, const cli_model *model, trf_plan *plan) {
    for (size_t i = 0; model->shares && i < model->taken->count; i++) {
        const char *name = model->taken->items[i];
        cli_kept *mark = cli_mark();
        size_t count =
            (size_t)trf_shape_count(trf_share_reader_find(model->shares, name, self->error)->shape);
        uint64_t *words = cli_alloc(count, 2 * sizeof *words);
        CLI_TRY(trf_share_reader_read(model->shares, name, 0, count, words, words + count,
                                      self->error));
        CLI_TRY(trf_feed_shares(plan, name, words, words + count, count));
        cli_unwind(mark);
    }
    return cli_overflow_feed(plan, WEIGHTS, model->shares);
}
