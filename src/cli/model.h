/* A job's model: its file, whose its weights are, and which of its tensors are public. */
#ifndef TRF_CLI_MODEL_H
#define TRF_CLI_MODEL_H

#include "cli/files.h"
#include "cli/sharing.h"
#include "trefoil/onnx.h"
#include "trefoil/plan.h"

/* As the command line gives it. */
typedef struct cli_model_spec {
    cli_file file; /* MODEL.onnx[@WHO], or MODEL.shares, whose architecture is MODEL.shares.onnx */
    cli_texts to_public, to_secret;
} cli_model_spec;

/* Adds --public and --secret. */
void cli_secrecy_options(cli_syntax *syntax, cli_model_spec *spec);

/* Loads and keeps the model, and applies --public and --secret. */
trf_status cli_model_load(const cli_model_spec *spec, bool with_weights, trf_model **model,
                          trf_error *error);

/* The model's digest as text, by which a file of formats names its model. */
const char *cli_model_label(const trf_model *model);

/* trf_model_input or trf_model_output. */
typedef const trf_model_value *cli_model_list(const trf_model *model, size_t index);
size_t cli_model_count(const trf_model *model, cli_model_list *list);

/* Fails unless each file has the name of one of the model's inputs or outputs, or there is only
 * one. `what` is "input" or "output". */
trf_status cli_model_check_names(const trf_model *model, cli_model_list *list, const char *what,
                                 cli_files files, trf_error *error);

/* The first secret weight from *index on, or NULL. */
const trf_model_value *cli_next_weight(const trf_model *model, size_t *index);

/* Why a stored tensor is public or secret, in a few words. */
const char *cli_reason_text(const trf_model_value *stored);

/* Names on standard error each public tensor that may hold data. */
void cli_warn_of_irregular(const trf_model *model);

/* As a party holds it. */
typedef struct cli_model {
    const cli_model_spec *spec;
    trf_model *model;
    trf_share_reader *shares; /* of the weights, or NULL */
    cli_texts *taken;         /* from the shares, by the latest import; a model may not use all */
} cli_model;

/* Opens the party's copy, with the weights only if they are its own or public. It sends nothing. */
trf_status cli_model_open(cli_party *self, const cli_model_spec *spec, cli_model *model);

/* Proposes the model, so that the job fails unless the parties have the same. */
trf_status cli_model_propose(cli_party *self, const cli_model *model);

/* Options for trf_model_build that take the weights from their owner or from their shares. */
trf_import_options cli_model_import(const cli_model *model);

/* Passes the overflow bit of the weights' sharing, if there is one, on to the graph's runs. */
void cli_model_inherit_overflow(const cli_model *model, trf_graph *graph);

/* Before the setup of the latest import's plan: feeds the weights and that bit, if they come from a
 * sharing. */
trf_status cli_model_feed(cli_party *self, const cli_model *model, trf_plan *plan);

#endif
