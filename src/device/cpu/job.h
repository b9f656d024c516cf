/* Preparing kernels: all that can be decided before a launch, and how threads share the work. */
#ifndef TRF_DEVICE_CPU_JOB_H
#define TRF_DEVICE_CPU_JOB_H

#include "base/arena.h"
#include "device/cpu/level.h"

/* False if the arena has no memory. */
bool trf_cpu_job_prepare(trf_arena *arena, const trf_level *level, int threads,
                         const trf_kernel *kernel, trf_cpu_job *job);

/* The `slice` of a device with so many threads. */
int64_t trf_cpu_slice(int threads);

/* The part of a chain's job that does the slice from element `first` on. */
trf_cpu_job trf_cpu_job_slice(const trf_cpu_job *chain, int threads, int64_t first);

#endif
