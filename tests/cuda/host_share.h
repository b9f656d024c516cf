/* Runs a case of `trefoil bench`, without the guard, to find the host's share of it. The parties
 * are three threads, each with one for its kernels. */
#ifndef TESTS_CUDA_HOST_SHARE_H
#define TESTS_CUDA_HOST_SHARE_H

#include "cuda/timeless_gpu.h"

typedef struct host_trial {
    const char *name; /* of the case */
    bool sealed;      /* links on the loopback; otherwise in memory */
    bool on_gpu;      /* one that takes no time; otherwise the CPU */
    /* If not NULL, each party calls it once it has warmed up, with a function that does a run. */
    void (*time)(struct host_trial *, int party, void (*run)(void *), void *context);
    void *user;

    driver_calls calls[3]; /* of each party's third run, when its graphs have been recorded */
    uint64_t rounds;
} host_trial;

/* A failure ends the program. */
void host_trial_run(host_trial *trial);

#endif
