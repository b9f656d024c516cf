/* Whole jobs on an ONNX model: inference, training and text generation, from files, sharings or
 * memory. docs/jobs.md is the guide.
 *
 *     trf_job *job = trf_job_infer(session, NULL, &error);
 *     trf_job_add(job, TRF_ROLE_INPUT, TRF_DATA(.path = "images.npy"));
 *     trf_job_add(job, TRF_ROLE_OUTPUT, TRF_DATA(.path = "scores.csv"));
 *     if (trf_job_run(job, &error) || trf_party_finish(party) || trf_job_commit(job, &error)) ...
 *
 * All three parties describe the same job. Each opens only what is its own or public, and learns
 * the shapes of the rest. Messages name a setting by the command's option for it. Functions that
 * return a pointer return NULL on failure, and every free function accepts NULL. */
#ifndef TREFOIL_JOB_H
#define TREFOIL_JOB_H

#include "trefoil/arrays.h"
#include "trefoil/estimate.h"
#include "trefoil/formats.h"
#include "trefoil/onnx.h"
#include "trefoil/train.h"

/* Where rows or weights come from, or where they go. Start from TRF_DATA(...). */
typedef struct trf_data {
    size_t size;
    const char *name; /* the model's input or output; it may be NULL if there is only one */
    /* One party or TRF_PUBLIC. The default is party 0 for a model, and party 1 for all else. */
    trf_parties who;
    /* A .npy, .csv or .onnx file, or the sharing NAME.shares, which takes no `who`. Without a path,
     * the rows are in memory, and a result is kept there. */
    const char *path;
    /* May be NULL. Of rows in memory, it can only say that `columns` were put in order by hand. */
    const trf_reader_options *csv;

    /* Rows in memory. Only their owner gives these; trf_job_cost needs just the shape. */
    const void *values;
    trf_dtype dtype;
    trf_shape shape;
    const char *const *columns; /* NULL, or a name for each value of a row */
    const char *const *ids;     /* NULL, or a text for each row, like a CSV file's `id` column */
    /* NULL, or for each column NULL or a text for each row, which stands in place of its `values`.
     * Where a job takes gaps, they are a NULL text and a NaN value. */
    const char *const *const *texts;
} trf_data;

#define TRF_DATA(...) (&(trf_data){.size = sizeof(trf_data), __VA_ARGS__})

/* ---- A session: one party's copy of a model, and the plans that have been made for it ---- */

typedef struct trf_session trf_session;

/* Start from TRF_SESSION_OPTIONS(...). Zero, like a NULL pointer to options, means the default. */
typedef struct trf_session_options {
    size_t size;
    /* Other owners. Each one's `name` is a pattern such as "lora*", and the weights that it matches
     * are that party's, from its ONNX file, or come from that sharing. The last match counts. */
    const trf_data *const *weights;
    size_t weight_count;
    /* Stored tensors for trf_model_set_secret. */
    const char *const *make_public, *const *make_secret;
    size_t public_count, secret_count;
    const char *formats;  /* a file from trf_job_calibrate, for inference */
    bool one_host;        /* the parties share their folders, so party 0 writes what is public */
    bool without_weights; /* open no weight and no sharing: it is for trf_job_cost */
    /* The party's lasting key, for sharings and checkpoints. It must outlast the session. */
    const trf_key *key;
} trf_session_options;

#define TRF_SESSION_OPTIONS(...)                                                                   \
    (&(trf_session_options){.size = sizeof(trf_session_options), __VA_ARGS__})

/* Reads MODEL.onnx, or MODEL.shares with its architecture MODEL.shares.onnx. It sends nothing. A
 * party that owns none of the weights may have a stripped copy. The first job shares the weights,
 * and later ones use them again, whatever their shapes. No job changes a session's model.
 * With a NULL `model`, the session is for the jobs of tables.h that need none. */
TRF_API trf_session *trf_session_open(trf_party *party, const trf_data *model,
                                      const trf_session_options *options, trf_error *error);

/* Free its jobs first. */
TRF_API void trf_session_free(trf_session *session);

/* For listing inputs and outputs, and for stripping. It lasts as the session. */
TRF_API const trf_model *trf_session_model(const trf_session *session);

/* ---- Describing a job ---- */

typedef struct trf_job trf_job;

/* How several files make one input. Labels are always joined by rows. */
typedef enum trf_join { TRF_JOIN_ROWS = 0, TRF_JOIN_COLUMNS = 1 } trf_join;

/* Start from TRF_INFERENCE_OPTIONS(...). */
typedef struct trf_inference_options {
    size_t size;
    trf_join join;
    int64_t batch;          /* rows; the default bounds memory */
    int64_t in_flight;      /* these two are those of trf_flight_options */
    uint64_t flight_memory; /* in bytes */
    bool argmax;            /* reveal only where the last axis of each output is largest */
    const char *seal_to;    /* NAME.pub: seal outputs that are sharings to it, not to the party */
} trf_inference_options;

#define TRF_INFERENCE_OPTIONS(...)                                                                 \
    (&(trf_inference_options){.size = sizeof(trf_inference_options), __VA_ARGS__})

typedef enum trf_loss { TRF_LOSS_CROSS_ENTROPY = 1, TRF_LOSS_BCE = 2, TRF_LOSS_MSE = 3 } trf_loss;

/* Start from TRF_TRAINING_OPTIONS(.loss = ..., .optimizer = ...). */
typedef struct trf_training_options {
    size_t size;
    trf_loss loss;
    const trf_optimizer_options *optimizer;
    const char *prediction; /* the output to train, if the model has several */
    /* Patterns. A weight is frozen if `freeze` matches it, or `train_only` is given and does not.
     */
    const char *const *freeze, *const *train_only;
    size_t freeze_count, train_only_count;
    trf_join join;
    int64_t epochs, batch; /* default 1 and 128 */
    bool no_shuffle;
    int64_t shuffle_seed;     /* default: the parties draw one */
    const char *checkpoint;   /* a folder for this party's state, from which the job resumes */
    int64_t checkpoint_every; /* steps; default 100 */
    const char *seal_to;      /* as for inference */
} trf_training_options;

#define TRF_TRAINING_OPTIONS(...)                                                                  \
    (&(trf_training_options){.size = sizeof(trf_training_options), __VA_ARGS__})

#define TRF_MAX_TOKENS 8192 /* of a prompt, and of new ones */

/* Start from TRF_GENERATION_OPTIONS(.max_tokens = ...). All of them are public. */
typedef struct trf_generation_options {
    size_t size;
    int64_t max_tokens; /* required: how many new tokens, unless a stop token comes first */
    /* The length to which the prompt is padded, and which the others learn in place of its own.
     * The default is the least of 32, 64, 128 and so on that holds it. */
    int64_t prompt_length;
    /* With neither of these, each token is the most likely one. With either, it is drawn at that
     * temperature (default 1) from the `top_k` most likely ones (default: all). */
    double temperature;
    int64_t top_k;
    /* The text ends with the first of these. All three parties then learn how long it is. */
    const int64_t *stop_tokens;
    size_t stop_count;
    const char *seal_to; /* as for inference */
} trf_generation_options;

#define TRF_GENERATION_OPTIONS(...)                                                                \
    (&(trf_generation_options){.size = sizeof(trf_generation_options), __VA_ARGS__})

/* A job runs once. Its options and its data are copied, but the texts, arrays and `csv` that they
 * point to must last until it is freed. */
TRF_API trf_job *trf_job_infer(trf_session *session, const trf_inference_options *options,
                               trf_error *error);
TRF_API trf_job *trf_job_train(trf_session *session, const trf_training_options *options,
                               trf_error *error);

/* For a decoder with a key-value cache, as docs/generation.md describes. Its one input, "prompt",
 * is a vector of token ids, and its one output, "tokens", has the new ones. */
TRF_API trf_job *trf_job_generate(trf_session *session, const trf_generation_options *options,
                                  trf_error *error);

/* Without trf_job_commit before, none of its results is left on disk. */
TRF_API void trf_job_free(trf_job *job);

typedef enum trf_role {
    TRF_ROLE_INPUT = 0,          /* several for one name are joined, in the order of their adding */
    TRF_ROLE_OUTPUT = 1,         /* an output that has none is not revealed; not in training */
    TRF_ROLE_LABELS = 2,         /* this and the rest are for training */
    TRF_ROLE_LOSSES = 3,         /* each step's loss, under the name "loss" */
    TRF_ROLE_TRAINED_MODEL = 4,  /* the whole trained model: OUT.onnx or OUT.shares */
    TRF_ROLE_TRAINED_WEIGHTS = 5 /* the same with only the weights that were trained */
} trf_role;

/* Each role may be given any number of times. A mistake sticks to the job. */
TRF_API void trf_job_add(trf_job *job, trf_role role, const trf_data *data);

typedef struct trf_progress {
    size_t size;
    int64_t done, total;   /* batches, steps of training, or tokens */
    int64_t epoch, epochs; /* counted from 1; both are 0 unless the job trains */
    bool ends_epoch;
    double loss; /* the mean of this epoch so far, at a recipient of the losses; otherwise NaN */
    double seconds_left;
} trf_progress;

typedef enum trf_message_kind {
    TRF_MESSAGE_NOTE = 0,   /* public, and the same at all three parties */
    TRF_MESSAGE_WARNING = 1 /* for this party, mostly about its own data */
} trf_message_kind;

/* Start from TRF_JOB_CALLBACKS(...). Any may be NULL. They are called on the job's thread. */
typedef struct trf_job_callbacks {
    size_t size;
    void (*progress)(void *user, const trf_progress *progress); /* after each run of a plan */
    void (*message)(void *user, trf_message_kind kind, const char *text);
    /* Asked before each run of a plan. trf_party_cancel does not wait for that. */
    bool (*cancel)(void *user);
    void *user;
    /* At a recipient: each new token as it comes, up to any overflow, which the commit reports. The
     * peers wait for it, so they learn whatever its time depends on. */
    void (*token)(void *user, int64_t id);
} trf_job_callbacks;

#define TRF_JOB_CALLBACKS(...)                                                                     \
    (&(trf_job_callbacks){.size = sizeof(trf_job_callbacks), __VA_ARGS__})

TRF_API void trf_job_watch(trf_job *job, const trf_job_callbacks *callbacks);

/* ---- Running it. After a failure, every later call on the job fails alike. ---- */

/* Opens this party's data, checks all of its values, and checks that its results can be written.
 * It sends nothing. trf_job_run does it if need be, and must follow even after a failure here,
 * unless the party is to end. */
TRF_API TRF_CHECKED trf_status trf_job_open(trf_job *job, trf_error *error);

/* Together: does the work. If any party refuses the job or its data before the first share is sent,
 * it fails at all three, which can go on to another job. A later failure ends the party's links.
 * After a reset or cut link, the parties reconnect within the timeout and redo their latest work.
 */
TRF_API TRF_CHECKED trf_status trf_job_run(trf_job *job, trf_error *error);

/* Gives this party's files their names. It sends nothing. It is here that a recipient learns of an
 * overflow, or of a full disk. The peers must not, so call it after trf_party_finish or go on as if
 * all were well, as trf_read says. */
TRF_API TRF_CHECKED trf_status trf_job_commit(trf_job *job, trf_error *error);

/* After the commit: an output or the losses that this party got in memory, as `values`, `dtype` and
 * `shape`. NULL if it got none of that name. It lasts as the job. */
TRF_API const trf_data *trf_job_result(const trf_job *job, const char *name);

/* The job's figures as JSON, or NULL if it has none yet. It lasts as the job. */
TRF_API const char *trf_job_report(const trf_job *job);

/* Fails unless a file could be written at `path`, and would replace none that the job reads or
 * writes: for the report, say. The job can go on either way. */
TRF_API TRF_CHECKED trf_status trf_job_may_write(trf_job *job, const char *path, trf_error *error);

/* ---- In place of running it. These send nothing, and their findings are the report. ---- */

/* Who would learn what, and the bytes, rounds, memory and time. It needs the shape of all data, and
 * takes no sharings. Without data, an input has one row; without outputs, party 1 gets them all.
 * It refuses what a run would refuse of the model, and so reads the weights that the files hold. */
TRF_API TRF_CHECKED trf_status trf_job_cost(trf_job *job, const trf_estimate_options *setting,
                                            trf_error *error);

/* These two need a job of inference at a plaintext party, and write no output. The first is
 * trf_checker_run on each batch, and gives TRF_ERROR_RANGE, and a report, if that finds a fault; a
 * tolerance of 0 is the default. The second is trf_calibrate, and saves the formats at `path`.
 * For a job of generation they look at the logits of all of its prompt. */
TRF_API TRF_CHECKED trf_status trf_job_check(trf_job *job, double tolerance, trf_error *error);
TRF_API TRF_CHECKED trf_status trf_job_calibrate(trf_job *job,
                                                 const trf_calibration_options *options,
                                                 const char *path, trf_error *error);

#endif
