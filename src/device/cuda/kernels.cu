/* The only CUDA source: it wraps each body in a kernel. It needs no C++ library. */
#include "device/cuda/kernels.h"

#define TRF_BODY static __device__ __forceinline__
#define TRF_THREADS(t, count)                                                                      \
    for (uint32_t t = threadIdx.x, done_ = 0; !done_; done_ = 1, __syncthreads())
#define TRF_OWN_COUNT 1
#define TRF_OWN(t) 0
#define TRF_ATOMIC_ADD(word, n) atomicAdd((unsigned long long *)(word), (unsigned long long)(n))
#define TRF_UNROLL _Pragma("unroll")
#define TRF_ROLLED _Pragma("unroll 1")

#include "device/cuda/bodies/all.h"

/* Two blocks must fit a processor, which bounds the registers of a thread. */
#define TRF_DEFINE(name, threads)                                                                  \
    static __global__ void __launch_bounds__(threads, 2)                                           \
        trf_gpu_##name##_kernel(const __grid_constant__ trf_gpu_launch launch) {                   \
        extern __shared__ trf_pair shared[];                                                       \
        trf_body_##name(&launch, blockIdx.x, shared);                                              \
    }
TRF_GPU_KERNELS(TRF_DEFINE)

const void *trf_gpu_entry(trf_gpu_kernel kernel, unsigned *threads) {
    switch (kernel) {
#define TRF_ENTRY(name, count)                                                                     \
    case trf_gpu_kernel_##name: *threads = count; return (const void *)trf_gpu_##name##_kernel;
        TRF_GPU_KERNELS(TRF_ENTRY)
    }
    return nullptr;
}
