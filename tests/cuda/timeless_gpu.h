/* A GPU that takes no time: a driver that counts its calls and does none of their work. What is
 * left of a run on it is the host's share. Its results are zeros. */
#ifndef TESTS_CUDA_TIMELESS_GPU_H
#define TESTS_CUDA_TIMELESS_GPU_H

#include "device/cuda/driver.h"

/* Calls at the driver's interface. Those that a graph records count only as its replays. */
typedef struct driver_calls {
    int64_t copies;   /* by CUDA's copy engines, and launches of the kernel that copies */
    int64_t launches; /* of other kernels, of GEMMs and of graphs */
    int64_t events;   /* recorded, for the host or for the other stream */
    int64_t waits;    /* of the host, for a stream or for an event */
} driver_calls;

/* It adds to `calls`, which must outlive it. */
trf_gpu_driver *timeless_gpu_new(driver_calls *calls);

#endif
