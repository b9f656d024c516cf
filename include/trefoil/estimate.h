/* How long a plan's runs would take, worked out from the plan alone. */
#ifndef TREFOIL_ESTIMATE_H
#define TREFOIL_ESTIMATE_H

#include "trefoil/plan.h"

/* The links and the hosts. Start from TRF_ESTIMATE_OPTIONS(...). */
typedef struct trf_estimate_options {
    size_t size;
    double bandwidth; /* of each link, each way, in bytes a second; 0 for no limit */
    double latency;   /* in seconds, one way */
    int shared_cores; /* of one host that has all three parties; 0 if each has its own */
    /* A party's multiply-adds a second in a large matrix product, and its operations a second in
     * other kernels. 0 for those of a typical core that has this processor's instructions. */
    double gemm_rate, word_rate;
} trf_estimate_options;

#define TRF_ESTIMATE_OPTIONS(...)                                                                  \
    (&(trf_estimate_options){.size = sizeof(trf_estimate_options), __VA_ARGS__})

/* Start one as {.size = sizeof(trf_estimate)}. The last three add up to the first. */
typedef struct trf_estimate {
    size_t size;
    double seconds;
    double computing; /* the time that there would be with perfect links */
    double sending;   /* what their bandwidth adds to that */
    double waiting;   /* and what their latency then adds */
} trf_estimate;

/* The time of `runs` runs one after another, feeding and reading included, but not the setup. It
 * plays the three parties' steps against the options, and sends and computes nothing. */
TRF_API TRF_CHECKED trf_status trf_plan_estimate(trf_plan *plan,
                                                 const trf_estimate_options *options, int64_t runs,
                                                 trf_estimate *estimate);

#endif
