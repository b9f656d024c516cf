/* What all jobs on tables have. A kind's own struct begins with a trf_table_job. */
#ifndef TRF_TABLES_TABLE_JOB_H
#define TRF_TABLES_TABLE_JOB_H

#include "tables/table.h"

/* A fitted classifier's output is named by this and its positive class. */
#define TRF_PROBABILITY_OF "probability of "

typedef struct trf_table_job {
    trf_joint_table table;
    trf_parties recipients; /* of the summary */

    /* For stage.h. */
    TRF_LIST(struct trf_table_stage *) stages;
    uint64_t overflow[2]; /* this party's shares of the guard's bit, for all runs so far */
    bool overflowed;      /* a result that was revealed to this party has said so */
    json_t *layers;       /* the costs of the stages that have ended */
} trf_table_job;

/* A job whose `table_job` is a zeroed struct of `size` bytes, or NULL if there was no memory. */
trf_job *trf_table_job_new(trf_session *session, const trf_job_kind *kind, size_t size,
                           trf_error *error);

/* For a kind's `open`: reads the table, adds the outputs' recipients to any that are set, and
 * checks that the job's files can be written. */
trf_status trf_table_job_open(trf_job *job, trf_table_request request);

/* Last in its `propose`. Its `prepare` then starts with trf_table_join. */
trf_status trf_table_job_settle(trf_job *job);

/* Its `report` and `release`. */
void trf_table_job_report(const trf_job *job, json_t *report);
void trf_table_job_release(trf_job *job);

static inline bool trf_is_recipient(const trf_job *job) {
    return job->table_job->recipients & job->session->owns;
}

/* For a recipient's `commit`: keeps the summary, which it frees, and writes it to its files. */
trf_status trf_summary_commit(trf_job *job, json_t *summary);

/* Adds a sentence to its "notes". */
void trf_summary_note(json_t *summary, const char *text);

/* Adds the target's "classes", if it has any. */
void trf_summary_classes(json_t *summary, const trf_column *target);

/* A number for a summary: null unless it is finite. */
json_t *trf_summary_number(double value);

#endif
