/* A model on the command line: its file, who has its weights, and which tensors are public. */
#ifndef TRF_CLI_MODEL_H
#define TRF_CLI_MODEL_H

#include "cli/files.h"
#include "cli/where.h"

typedef struct cli_model_spec {
    cli_file file; /* MODEL.onnx[@WHO], or MODEL.shares, whose architecture is MODEL.shares.onnx */
    cli_files weights;
    cli_texts to_public, to_secret;
    const char *formats;  /* or NULL */
    bool without_weights; /* for a command that needs only the architecture */
} cli_model_spec;

/* The first adds --public and --secret, the second those and --weights, and the third --formats. */
void cli_secrecy_options(cli_syntax *syntax, cli_model_spec *spec);
void cli_model_options(cli_syntax *syntax, cli_model_spec *spec);
void cli_formats_option(cli_syntax *syntax, cli_model_spec *spec);

/* For a command that takes no sharing of weights. */
trf_status cli_model_refuse_shares(const cli_model_spec *spec, const char *command,
                                   trf_error *error);

/* Opens and keeps the party's session. */
trf_status cli_session_open(cli_party *self, const cli_model_spec *spec, trf_session **session);

/* Loads and keeps the model itself, and applies --public and --secret. */
trf_status cli_model_load(const cli_model_spec *spec, bool with_weights, trf_model **model,
                          trf_error *error);

/* Names on standard error each public tensor that may hold data. */
void cli_warn_of_irregular(const trf_model *model);

#endif
