/* How long a party's steps take on a processor, by a model of its kernels. */
#ifndef TRF_PLAN_WORK_H
#define TRF_PLAN_WORK_H

#include "device/cpu/level.h"
#include "plan/layout.h"
#include "trefoil/estimate.h"

typedef struct trf_processor {
    trf_level level;      /* which decides how a matrix product is done */
    double cycle_seconds; /* for a cycle of the estimate that comes with that choice */
    double slowness;      /* of its other kernels, beside those that the model was fitted to */
} trf_processor;

/* The rates are those of trf_estimate_options. */
trf_status trf_processor_make(double gemm_rate, double word_rate, trf_processor *processor,
                              trf_error *error);

/* For any step but an exchange. */
double trf_step_seconds(const trf_processor *processor, const trf_layout *layout,
                        const trf_step *step);

#endif
