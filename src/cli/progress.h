/* Printing what a job says while it runs. */
#ifndef TRF_CLI_PROGRESS_H
#define TRF_CLI_PROGRESS_H

#include "trefoil/job.h"

/* Warnings always go to standard error. Notes and progress do if they are asked for. */
void cli_watch(trf_job *job, bool notes, bool progress);

#endif
