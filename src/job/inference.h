/* An inference job: what is run, forecast, checked and calibrated. */
#ifndef TRF_JOB_INFERENCE_H
#define TRF_JOB_INFERENCE_H

#include "job/job.h"

/* How the data is cut into runs. A short last batch is filled up with copies of the last row. */
typedef struct trf_batches {
    int64_t count;
    int64_t rows, size; /* of all batches and of one; 0 unless `count` is above 1 */
    bool *cut;          /* for each source: whether it is cut, or given whole to each run */
} trf_batches;

/* A compiled job. Once it is set up, its session keeps it for later jobs that have its key. */
typedef struct trf_inference_plan {
    uint8_t key[TRF_DIGEST_BYTES];
    trf_batches batches;
    trf_shape *output_shapes; /* in one run, for each of the model's outputs */
    trf_plan *plan;
    trf_plan *tally; /* only if several batches go into a guarded sharing */
} trf_inference_plan;

typedef struct trf_inference {
    trf_inference_options options;
    trf_inference_plan *compiled;
    bool is_warm;          /* the session owns that */
    uint64_t overflows[2]; /* this party's shares of the tally's count */
    int64_t first, end;    /* the batches of the stretch under way */
    double started;        /* its batches */
    bool running;          /* and not feeding or reading */
} trf_inference;

/* ---- inference.c ---- */

extern const trf_job_kind trf_inference_kind;

/* Feeds the plan with the batch of this number. */
trf_status trf_inference_feed(trf_job *job, int64_t batch);

/* Opens and compiles a new job at a plaintext party that has all of its data, and stores nothing.
 * `command` names what for. */
trf_status trf_inference_alone(trf_job *job, const char *command);

/* ---- inference_plan.c ---- */

/* Sets `compiled` from the settled sources and the outputs, for links of this latency, and gives
 * the outputs their shapes. */
trf_status trf_inference_compile(trf_job *job, double latency);

/* Once all three parties have set `compiled` up: makes it the session's latest plan. */
void trf_inference_keep_warm(trf_job *job);

/* Frees `compiled`, unless the session has it. */
void trf_inference_release(trf_job *job);
void trf_inference_plan_free(trf_inference_plan *compiled);

/* What --argmax makes of the output of that name. */
trf_tensor *trf_take_argmax(const char *output, trf_tensor *x);

/* Adds the model to a graph, and gives a tensor for each output. NULL if the graph has an error.
 * A scalar, which is not to be read, stands for an output without elements. */
trf_tensor **trf_inference_build(const trf_job *job, trf_graph *graph, trf_tensor **inputs,
                                 const trf_import_options *options);

/* How many of a source's rows one run takes. */
int64_t trf_rows_a_run(const trf_job *job, size_t source);

/* ---- batches.c ---- */

trf_status trf_choose_batches(trf_job *job);

#endif
