/* A training job, as the parts of `trefoil train` share it. */
#ifndef TRF_CLI_TRAINING_H
#define TRF_CLI_TRAINING_H

#include "cli/overflow.h"
#include "cli/report.h"
#include "cli/sink.h"
#include "cli/source.h"
#include "trefoil/train.h"

#define CLI_TRAINING_REMEDY                                                                        \
    "Scale the inputs and labels down, or lower --lr; on like data, --mode plain names the node"

/* What the labels' source must fit, until the prediction's shape is known. */
#define CLI_LABELS ((trf_model_value){.name = "--labels", .kind = TRF_REAL, .shape.rank = -1})

typedef enum cli_loss { CLI_CROSS_ENTROPY, CLI_BCE, CLI_MSE } cli_loss;

typedef struct cli_training_spec {
    cli_model_spec model;
    cli_inputs_spec inputs;
    cli_files labels, losses;
    cli_file save;
    const char *prediction, *seal_to, *checkpoint, *report;
    cli_texts freeze;
    cli_choice loss, method;
    trf_optimizer_options optimizer;
    int64_t epochs, batch, checkpoint_every;
    int64_t shuffle_seed; /* 0: the parties draw one */
    bool no_shuffle, quiet;
} cli_training_spec;

/* How far a job has come: all that a checkpoint holds beside the parameters. */
typedef struct cli_position {
    int64_t steps;
    uint64_t shuffle_seed;
} cli_position;

/* A hash of the job and of a party's own data and weights. It is as secret as they are. */
typedef struct cli_job_hash {
    uint8_t bytes[32];
} cli_job_hash;

typedef struct cli_training {
    const cli_training_spec *spec;
    cli_party *self;
    cli_meter meter;
    cli_model model;
    size_t prediction;   /* the output that is trained */
    cli_source *sources; /* the inputs, and then the labels */
    size_t source_count;
    cli_sink losses;

    int64_t rows;        /* of the data */
    int64_t piece;       /* the number of rows that the model fixes, or 0 */
    int64_t sizes[2];    /* the rows of an ordinary batch, and of an epoch's last */
    trf_plan *plans[2];  /* a step on each */
    int64_t epoch_steps; /* steps in an epoch */
    cli_position position;

    cli_job_hash hash;   /* what ties this party's checkpoints to the job */
    int64_t saved_steps; /* of the newest checkpoint that all three hold, or 0 */
} cli_training;

/* ---- train_options.c ---- */

/* Sets the defaults, and adds all options but those of CSV files and of where the job runs. */
void cli_training_options(cli_syntax *s, cli_training_spec *spec);

/* After they have been parsed: refuses what does not go together, and fills in what follows. */
trf_status cli_training_check_options(cli_training_spec *spec, trf_error *error);

/* ---- train_step.c ---- */

/* Once the model is open: sets `prediction` and `losses`. */
trf_status cli_training_find_outputs(cli_training *job);

/* Cuts the settled data into batches, compiles the plans, and checks this party's labels. */
trf_status cli_training_compile(cli_training *job);

/* Adds the number of steps, and what a usual one sends, to a report. */
void cli_training_report_steps(const cli_training *job, int64_t steps, json_t *report);

/* Whether a source is cut into batches, or given whole to each step. */
bool cli_training_cuts(const cli_training *job, const cli_source *source);

/* ---- train_epochs.c ---- */

/* Together: does the steps from `position` to the end of the last epoch. */
trf_status cli_training_run(cli_training *job);

/* ---- train_weights.c ---- */

/* Fails unless the model has weights to train and this party can store its part of the result. */
trf_status cli_weights_check(cli_training *job, trf_public_key *sealed_to);

/* Declares the weights that --freeze names, before the model is added to the graph. */
trf_status cli_weights_freeze(const cli_training *job, trf_graph *graph);

/* Together: makes the model's weights the parties' parameters. */
trf_status cli_weights_load(cli_training *job);

/* The plan that hands over the trained weights. */
trf_status cli_weights_compile_save(cli_training *job, trf_plan **plan);

/* Together: hands over the trained weights, finishes the job, and writes the model. */
trf_status cli_weights_save(cli_training *job, trf_public_key sealed_to);

/* ---- train_hash.c ---- */

/* `model` is the job's, or the same file loaded again. `settings` is as below. */
trf_status cli_job_hash_make(const cli_training *job, const trf_model *model, const char *settings,
                             cli_job_hash *result);

/* ---- train_checkpoint.c ---- */

/* Makes the folder if need be, and checks that this party can write there. */
trf_status cli_checkpoint_prepare(cli_training *job);

/* Together: loads the newest checkpoint that all three hold, if there is one, and sets `position`.
 * `settings` is all that is public and decides what a step does. */
trf_status cli_checkpoint_resume(cli_training *job, const char *settings);

/* Together: stores a checkpoint at `position`, and then removes those that are no longer needed. */
trf_status cli_checkpoint_save(cli_training *job);

#endif
