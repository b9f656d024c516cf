#include "cli/model.h"

#include <stdio.h>

void cli_secrecy_options(cli_syntax *syntax, cli_model_spec *spec) {
    cli_option(syntax, "public", "TENSOR", "make a stored tensor part of the public architecture",
               cli_parse_texts, &spec->to_public);
    cli_option(syntax, "secret", "TENSOR", "make a stored tensor a secret weight", cli_parse_texts,
               &spec->to_secret);
}

void cli_model_options(cli_syntax *syntax, cli_model_spec *spec) {
    cli_option(syntax, "weights", "PATTERN=FILE[@WHO]",
               "the weights that match are WHO's, and come from FILE", cli_parse_weights,
               &spec->weights);
    cli_secrecy_options(syntax, spec);
}

void cli_formats_option(cli_syntax *syntax, cli_model_spec *spec) {
    cli_option(syntax, "formats", "FORMATS.json", "each tensor's range and step, from `calibrate`",
               cli_parse_text, &spec->formats);
}

trf_status cli_model_refuse_shares(const cli_model_spec *spec, const char *command,
                                   trf_error *error) {
    bool shared = spec->file.who == CLI_SHARED;
    for (size_t i = 0; i < spec->weights.count; i++)
        shared |= spec->weights.items[i].who == CLI_SHARED;
    if (shared)
        return cli_refuse(error, "%s takes no share files: it needs the values in the clear",
                          command);
    return TRF_OK;
}

trf_status cli_session_open(cli_party *self, const cli_model_spec *spec, trf_session **session) {
    const trf_data **weights = cli_alloc(spec->weights.count, sizeof(trf_data *));
    for (size_t i = 0; i < spec->weights.count; i++)
        weights[i] = cli_file_data(&spec->weights.items[i]);
    const trf_session_options options = {.size = sizeof options,
                                         .weights = weights,
                                         .weight_count = spec->weights.count,
                                         .make_public = spec->to_public.items,
                                         .public_count = spec->to_public.count,
                                         .make_secret = spec->to_secret.items,
                                         .secret_count = spec->to_secret.count,
                                         .formats = spec->formats,
                                         .key = self->key,
                                         .one_host = self->mode != CLI_CLUSTER,
                                         .without_weights = spec->without_weights};
    *session = trf_session_open(self->party, cli_file_data(&spec->file), &options, self->error);
    return CLI_KEEP(*session, trf_session_free, self->error);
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
