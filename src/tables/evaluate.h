/* A job that evaluates a model: an inference whose output stays in shares, beside a joint table
 * that has only the target. */
#ifndef TRF_TABLES_EVALUATE_H
#define TRF_TABLES_EVALUATE_H

#include "tables/table_job.h"

/* evaluate_inputs.c. Alone: opens the job's inputs as the model's sources and, last, as the
 * table's. */
trf_status trf_evaluation_open_inputs(trf_job *job, trf_table_request request);

#endif
