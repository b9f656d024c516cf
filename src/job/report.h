/* A job's figures and findings as JSON. docs/cli.md lists the keys. */
#ifndef TRF_JOB_REPORT_H
#define TRF_JOB_REPORT_H

#include "job/job.h"

/* What every report starts with. */
json_t *trf_report_new(const trf_job *job, const char *command);

/* Makes it the job's report, and frees it. */
trf_status trf_report_keep(trf_job *job, json_t *report);

/* A name, escaped, and a shape. */
json_t *trf_report_name(trf_job *job, const char *name);
json_t *trf_report_shape(trf_shape shape);

/* A plan's layers, with the traffic and work of `runs` runs, appended to a JSON array. */
void trf_report_layers(trf_job *job, json_t *layers, const trf_plan *plan, int64_t runs);

/* The report of a run, from the meter. */
trf_status trf_report_run(trf_job *job);

#endif
