/* An inference job: what is run, forecast, checked and calibrated. */
#ifndef TRF_JOB_INFERENCE_H
#define TRF_JOB_INFERENCE_H

#include "job/compiled.h"

typedef struct trf_inference {
    trf_inference_options options;
    uint64_t overflows[2]; /* this party's shares of the tally's count */
    int64_t turn, own_end; /* where the workers' turn under way starts, and this one's part ends */
    int64_t first, end;    /* the batches of the stretch under way */
    double started;        /* its batches */
    bool running;          /* and not feeding or reading */
} trf_inference;

/* ---- inference.c ---- */

extern const trf_job_kind trf_inference_kind;

/* ---- inference_plan.c ---- */

/* Sets the job's `compiled` from the settled sources and the outputs, for links of this latency,
 * and gives the outputs their shapes. */
trf_status trf_inference_compile(trf_job *job, double latency);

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
