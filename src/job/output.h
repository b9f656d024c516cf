/* Where one of a job's outputs goes: to its recipients' files and memory, and to share files. */
#ifndef TRF_JOB_OUTPUT_H
#define TRF_JOB_OUTPUT_H

#include "job/job.h"

typedef struct trf_job_output {
    const char *name;
    size_t index; /* among the model's outputs */
    trf_dtype dtype;
    trf_data *places;
    size_t place_count;
    trf_parties recipients;
    const char *remedy;  /* for an overflow: what the user can do */
    const char *sharing; /* or NULL */
    bool is_kept;        /* its shares stay in this party's memory, in place of a sharing */
    bool guarded;        /* the sharing carries the job's overflow bit */

    trf_shape batch, shape; /* of one run, and of all of them */
    trf_kind kind;
    trf_writer **writers; /* for each place; NULL for memory, and for another party's file */
    trf_data result;      /* its values are NULL unless this party keeps it in memory */
    size_t stored;        /* elements so far */
    trf_public_key sealed_to;
    trf_share_writer *share_writer;
    uint64_t *kept_shares[2];
    int fraction_bits; /* of its shares */

    /* What the stretch under way has given. It is stored once that can no longer be undone. */
    size_t most_batches, held; /* the second counts elements */
    size_t settled; /* of those, from earlier stretches, at a worker other than the first */
    double *held_values;
    uint64_t *held_shares[2];
    trf_error held_failure;

    trf_error failure; /* the first in reading or storing what was revealed */
    bool overflowed;   /* some run gave no result, which is such a failure */
} trf_job_output;

/* Makes an output for each of the model's that the job has data for. Without any, party 1 gets them
 * all: that is for jobs that store none. */
trf_status trf_outputs_match(trf_job *job);

/* Adds one output that goes to all of `places`. */
trf_status trf_output_add(trf_job *job, const trf_model_value *value, size_t index,
                          const trf_data_list *places);

/* Checks that this party can write its files. It sends nothing. */
trf_status trf_outputs_check(trf_job *job, const char *seal_to);

/* A text that has the outputs and their recipients. */
const char *trf_outputs_text(trf_job *job);

/* Once the sources are open: settles which sharings are to carry the job's overflow bit. */
void trf_outputs_guard(trf_job *job);

/* Makes `x` this output of its graph. */
void trf_output_attach(const trf_job_output *output, trf_tensor *x);

/* Takes the output's shape and kind from a plan, unless `batch` says that it has no elements. With
 * `rows` above 0, the runs give that many rows in all. */
void trf_output_measure(trf_job_output *output, const trf_plan *plan, int64_t rows);

/* The most that any party holds of one batch of all outputs. */
int64_t trf_outputs_batch_bytes(const trf_job *job);

/* Before the first run: says how many batches a stretch has at most. */
void trf_outputs_expect(trf_job *job, int64_t batches);

/* Together, after each run: holds its first `rows` rows or, for 0, all of it. To stop at a result
 * that cannot be read or stored would tell the peers about it, so that only sets a failure. */
trf_status trf_output_hold(trf_job *job, trf_job_output *output, trf_plan *plan, int64_t rows);

/* After a stretch: appends what is held, or forgets it. */
trf_status trf_outputs_store(trf_job *job);
void trf_outputs_drop(trf_job *job);

/* With the party's other workers, which only keep what they would store: worker 0 appends what
 * each has, in their order. */
trf_status trf_outputs_collect(trf_job *job);

/* After the last run: ends the guarded sharings with their bit. */
trf_status trf_outputs_end(trf_job *job, trf_plan *plan);

/* At the commit: reports the first `failure`, if there is one. */
trf_status trf_outputs_status(trf_job *job);

/* Gives this party's files their names. If an output has a `failure`, only the share files get
 * theirs, since the peers would miss them. */
trf_status trf_outputs_commit(trf_job *job);
void trf_outputs_close(trf_job *job);

#endif
