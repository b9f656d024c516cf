/* A GPU driver for the host, under which the CUDA back end runs as it is, kernels and all.
 *
 * It is as unkind as CUDA may be: nothing runs until it is waited for, fresh memory holds junk, and
 * blocks and threads run out of order. It ends the program if the driver's contract is broken, or
 * if memory is released unwiped or not at all. */
#ifndef TESTS_SUPPORT_EMULATED_GPU_H
#define TESTS_SUPPORT_EMULATED_GPU_H

#include "device/cuda/driver.h"

/* Allocations fail past its memory_bytes, which a test may lower. */
trf_gpu_driver *emulated_gpu_new(void);

/* Runs a kernel now. NULL, or the limit of CUDA's that the launch breaks. */
const char *emulate_launch(const trf_gpu_launch *launch);

/* Runs a GEMM now. NULL, or the rule of cuBLAS's that it breaks, an int32 overflow included. */
const char *emulate_gemm(const trf_gpu_gemm *gemm, char *scratch);

#endif
