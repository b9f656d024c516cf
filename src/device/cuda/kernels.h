/* The kernels as nvcc compiled them. */
#ifndef TRF_DEVICE_CUDA_KERNELS_H
#define TRF_DEVICE_CUDA_KERNELS_H

#include "device/cuda/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What cudaLaunchKernel knows the kernel by. Its one parameter is a trf_gpu_launch. */
const void *trf_gpu_entry(trf_gpu_kernel kernel, unsigned *threads);

#ifdef __cplusplus
}
#endif

#endif
