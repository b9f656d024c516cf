/* Printing what a job says while it runs. */
#ifndef TRF_CLI_PROGRESS_H
#define TRF_CLI_PROGRESS_H

#include "trefoil/job.h"

typedef struct cli_watching {
    bool notes, progress; /* on standard error, where warnings always go */
    const char *unit;     /* of the progress, such as "batch" */
    bool tokens;          /* on standard output, one id a line */
} cli_watching;

void cli_watch(trf_job *job, cli_watching what);

#endif
