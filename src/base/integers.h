/* Small functions of integers, for the host and for CUDA. */
#ifndef TRF_BASE_INTEGERS_H
#define TRF_BASE_INTEGERS_H

#include <stdint.h>

#ifdef __CUDACC__
#define TRF_PORTABLE static inline __host__ __device__
#else
#define TRF_PORTABLE static inline
#endif

TRF_PORTABLE int64_t trf_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

TRF_PORTABLE int64_t trf_most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

TRF_PORTABLE uint64_t trf_most_unsigned(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* count / size, rounded up. The count is at least 0, and the size at least 1. */
TRF_PORTABLE int64_t trf_divide_up(int64_t count, int64_t size) {
    return count / size + (count % size != 0);
}

/* The least b with 2^b >= n. For the host only. */
static inline int trf_ceil_log2(int64_t n) {
    return n <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)n - 1);
}

#endif
