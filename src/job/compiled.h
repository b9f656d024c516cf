/* The plans of a job of inference or generation. Once they are set up, its session keeps them warm
 * for later jobs that would compile the same. */
#ifndef TRF_JOB_COMPILED_H
#define TRF_JOB_COMPILED_H

#include "job/job.h"

/* How the data is cut into runs. A short last batch is filled up with copies of the last row. */
typedef struct trf_batches {
    int64_t count;
    int64_t rows, size; /* of all batches and of one; 0 unless `count` is above 1 */
    bool *cut;          /* for each source: whether it is cut, or given whole to each run */
} trf_batches;

typedef struct trf_compiled {
    uint8_t key[TRF_DIGEST_BYTES];
    bool is_warm; /* the session owns it */
    trf_batches batches;
    trf_shape *output_shapes; /* in a run of inference, for each of the model's outputs */
    trf_plan *plan;           /* of a batch, or of a prompt */
    trf_plan *tally;          /* only if several batches go into a guarded sharing */
    trf_plan *step;           /* of each token after the first, if there are any */
    trf_plan *stop;           /* only if there are stop tokens: it reveals whether one has come */
} trf_compiled;

/* Sets the job's `compiled` to the warm one for its settled sources, its outputs and `options`, or
 * else to a new one that has no plans yet. */
trf_status trf_compiled_find(trf_job *job, const char *options);

/* Once all three parties have set its plans up: makes it the session's latest. */
void trf_compiled_keep_warm(trf_job *job);

/* Frees the job's `compiled`, unless the session has it. */
void trf_compiled_release(trf_job *job);
void trf_compiled_free(trf_compiled *compiled);

#endif
