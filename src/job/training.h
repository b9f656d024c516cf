/* A training job, as its parts share it. */
#ifndef TRF_JOB_TRAINING_H
#define TRF_JOB_TRAINING_H

#include "job/output.h"
#include "job/source.h"

/* One of the model's secret weights. */
typedef struct trf_job_weight {
    const trf_onnx_stored *stored;
    size_t index; /* among the model's stored tensors */
    const trf_weight_owner *owner;
    bool parameter; /* in a step. Any other weight is shared once, as in inference. */
    bool trained;   /* a step assigns to it */
    void *result;   /* its values at a recipient, unless that is the owner of an untrained one */
} trf_job_weight;

/* Where the model goes, whole or only what was trained. */
typedef struct trf_saved_model {
    trf_data data;
    bool only_trained;
    trf_public_key sealed_to; /* for a sharing */
} trf_saved_model;

/* How far a job has come: all that a checkpoint holds beside the parameters. */
typedef struct trf_training_position {
    int64_t steps;
    uint64_t shuffle_seed;
} trf_training_position;

/* A hash of the job and of a party's own data and weights. It is as secret as they are. */
typedef struct trf_job_hash {
    uint8_t bytes[32];
} trf_job_hash;

typedef struct trf_training {
    trf_training_options options;
    trf_optimizer_options optimizer;
    size_t prediction; /* the output that is trained */
    trf_job_weight *weights;
    trf_saved_model *saves;
    size_t weight_count, save_count;

    int64_t rows;       /* of the data */
    int64_t fixed_rows; /* the number of rows that the model fixes, or 0 */
    int64_t sizes[2];   /* the rows of an ordinary batch, and of an epoch's last */
    struct trf_own_rows {
        int64_t first, count;
    } own[2];           /* those of each that this worker takes */
    trf_plan *plans[2]; /* a step on them; with workers, its gradients, and NULL for no rows */
    struct trf_parallel *parallel; /* NULL without workers */
    trf_plan *save;                /* hands over the model */
    int64_t epoch_steps;           /* steps in an epoch */
    trf_training_position position;
    int64_t first_step; /* after which it resumed */
    bool overflowed;    /* as a recipient of the model has found */

    /* The job's parameters are the party's only ones while it runs. Its others wait here. */
    trf_store set_aside;
    bool has_store;

    trf_job_hash hash;   /* what ties this party's checkpoints to the job */
    int64_t saved_steps; /* of the newest checkpoint that all three hold, or 0 */
} trf_training;

/* The labels are the last source, and the losses the only output. */
static inline trf_row_source *trf_labels_of(const trf_job *job) {
    return &job->sources[job->source_count - 1];
}

/* Whether this worker's trio reveals the losses. */
static inline bool trf_reveals_losses(const trf_job *job) {
    return job->output_count && job->party->worker == 0;
}

/* ---- training.c ---- */

/* What the user can do about an overflow. */
const char *trf_training_remedy(trf_job *job);

/* All that is public and decides what a step does. Stored checkpoints depend on its every byte. */
const char *trf_training_settings(trf_job *job);

/* ---- step.c ---- */

/* Cuts the settled data into batches, compiles the steps, and checks this party's labels. */
trf_status trf_steps_compile(trf_job *job);

/* Whether a source is cut into batches, or given whole to each step. */
bool trf_training_cuts(const trf_job *job, const trf_row_source *source);

/* Feeds this worker's part of a batch, which has these rows of the data. */
trf_status trf_step_feed(trf_job *job, const int64_t *rows, bool last);

/* Together: runs the plan that ends a step. A recipient of the losses holds one, and sets `loss`.
 */
trf_status trf_step_run(trf_job *job, trf_plan *plan, double *loss);

/* ---- loss.c ---- */

/* Adds the labels of a batch and the loss, a trf_mean, to the prediction's graph. With `check`, it
 * first reads this party's labels through. Errors stick to the graph or to the job. */
trf_tensor *trf_loss_of(trf_job *job, trf_tensor *prediction, int64_t rows, bool check);

/* ---- epochs.c ---- */

/* Together: does the steps from `position` to the end of the last epoch. */
trf_status trf_epochs_run(trf_job *job);

/* ---- parameters.c ---- */

/* Lists the model's weights, and which of them are parameters. */
trf_status trf_parameters_choose(trf_job *job);

/* For trf_import_options, with the job as `user`. */
trf_tensor *trf_parameters_supply(void *user, trf_graph *graph, const trf_model_value *value);

/* Marks as trained the weight of that name, or all that a step's graph assigns to. */
void trf_parameter_note_trained(trf_job *job, const char *name);
void trf_parameters_note_trained(trf_job *job, const trf_graph *graph);

/* The parameter that holds a weight: the step's or, for `copy`, one that no step has changed. */
trf_tensor *trf_parameter_of(const trf_job_weight *weight, trf_graph *graph, bool copy);

/* Together: the first makes the model's weights the steps' parameters. The second makes such copies
 * of the weights that `wanted` picks. */
trf_status trf_parameters_fill(trf_job *job);

/* In place of that, refuses what it would refuse of the values that are at hand. */
trf_status trf_parameters_check(trf_job *job);
typedef bool trf_weight_filter(const trf_job *job, const trf_job_weight *weight);
trf_status trf_parameters_fill_copies(trf_job *job, trf_weight_filter *wanted);

/* ---- trained_model.c ---- */

/* Lists where the model goes. Unless the job is imagined, it prepares the sharings. */
trf_status trf_saves_open(trf_job *job);

/* Whether a weight goes there. */
bool trf_saves_weight(const trf_saved_model *save, const trf_job_weight *weight);

/* Once the steps are compiled: refuses what would otherwise fail, or do harm, after the last. */
trf_status trf_saves_check(trf_job *job);

/* Sets `save`, and gives the bytes that owners send beside that plan. */
trf_status trf_saves_compile(trf_job *job, uint64_t *direct_bytes);

/* The first is done together, and hands over the weights. The second writes the files. */
trf_status trf_saves_run(trf_job *job);
trf_status trf_saves_commit(trf_job *job);

/* ---- disclosure.c ---- */

/* Sentences that say who will learn which weights, appended to a JSON array. */
void trf_disclose_weights(trf_job *job, json_t *sentences);

/* ---- checkpoint_hash.c ---- */

/* `model` is the session's, or the same file loaded again. */
trf_status trf_job_hash_make(trf_job *job, const trf_model *model, trf_job_hash *result);

/* ---- checkpoint.c ---- */

/* Makes the folder if need be, and checks that this party can write there. */
trf_status trf_checkpoint_prepare(trf_job *job);

/* Together: loads the newest checkpoint that all three hold, if there is one, and sets `position`.
 */
trf_status trf_checkpoint_resume(trf_job *job);

/* Together: stores a checkpoint at `position`, and then removes those that are no longer needed. */
trf_status trf_checkpoint_save(trf_job *job);

#endif
