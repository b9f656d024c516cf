/* A job's cost, worked out from its plans, and who would learn what in it. */
#ifndef TRF_JOB_FORECAST_H
#define TRF_JOB_FORECAST_H

#include "job/job.h"

typedef struct trf_forecast {
    trf_estimate_options setting;
    uint64_t bytes, party_rounds[3];
    uint64_t memory[3];   /* of the plan that needs most */
    uint64_t host_memory; /* of all plans */
    trf_estimate time;
    json_t *report, *layers;
    json_t *knowledge; /* the rows of "who learns what" that lie between the inputs and weights */
} trf_forecast;

/* ---- forecast.c ---- */

/* Adds so many runs of one of the job's plans. */
trf_status trf_forecast_add(trf_job *job, trf_forecast *forecast, trf_plan *plan, int64_t runs);

/* ---- knowledge.c ---- */

/* What is particular to inference, whose outputs have this `role`, and to training. */
void trf_forecast_outputs(trf_job *job, trf_forecast *forecast, const trf_plan *plan,
                          const char *role);
void trf_forecast_training(trf_job *job, trf_forecast *forecast);

/* What stop tokens reveal. */
void trf_forecast_stop(trf_job *job, trf_forecast *forecast);

/* The whole table: the inputs, the forecast's own rows, the weights and the public tensors. */
json_t *trf_forecast_knowledge(trf_job *job, const trf_forecast *forecast);

#endif
