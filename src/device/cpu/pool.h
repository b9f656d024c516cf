/* Threads that share a job's items with the caller, and sleep in between. */
#ifndef TRF_DEVICE_CPU_POOL_H
#define TRF_DEVICE_CPU_POOL_H

#include "device/cpu/level.h"

typedef struct trf_pool trf_pool;

/* The caller uses workers[0]; a thread is started for each of the others. */
trf_status trf_pool_open(trf_worker *workers, int count, trf_pool **pool, trf_error *error);

/* Returns when every item is done. It never waits for a thread that has taken none. */
void trf_pool_run(trf_pool *pool, const trf_cpu_job *job);

/* Accepts NULL. */
void trf_pool_close(trf_pool *pool);

#endif
