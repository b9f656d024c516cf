/* A job at a party that has workers. Each does its part with its trio, and worker 0 stores the
 * results. Without workers, these calls do nothing.
 *
 * Workers wait for each other only between stretches, and only while the job has no error. One that
 * waited for its trio with an error in hand could wait for a peer that waits for its own workers.
 */
#ifndef TRF_JOB_WORKERS_H
#define TRF_JOB_WORKERS_H

#include "job/job.h"
#include "runtime/workers.h"

/* Keeps what the party has proposed to its peers, for the next call. */
trf_status trf_job_note_settings(trf_job *job);

/* Fails at all workers unless they have the same settings, weights and data. */
trf_status trf_job_compare_workers(trf_job *job);

/* Makes the job's bytes those of all workers. */
trf_status trf_job_add_up_traffic(trf_job *job);

#endif
