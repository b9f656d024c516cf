/* Gathers small copies into launches of the kernel `copies`. Each call of CUDA's costs the host and
 * the GPU microseconds, whatever its size, and a round of a plan may have dozens of messages. */
#ifndef TRF_DEVICE_CUDA_COPIES_H
#define TRF_DEVICE_CUDA_COPIES_H

#include "device/cuda/launch.h"

/* Adds a copy to a launch that is of that kernel or still all zero. False if the launch is full, or
 * if the order of its copies would then matter. */
bool trf_gpu_join_copy(trf_gpu_launch *launch, void *to, const void *from, size_t bytes);

#endif
