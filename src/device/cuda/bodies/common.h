/* What the bodies of all GPU kernels share.
 *
 * A body does the work of one block of threads, and compiles both as CUDA and as C for the host.
 * The file that includes it defines:
 *
 *   TRF_BODY                   the qualifiers of a function
 *   TRF_THREADS(t, count) {}   runs the statement for each thread t of the block, then a barrier
 *   TRF_OWN_COUNT, TRF_OWN(t)  the length of, and thread t's place in, an array of values that
 *                              threads keep across barriers
 *   TRF_ATOMIC_ADD(word, n)    *word += n
 *   TRF_UNROLL, TRF_ROLLED     the loop that follows is, or is not, unrolled
 *
 * Code outside TRF_THREADS is run by every thread alike, and writes no memory. */
#ifndef TRF_DEVICE_CUDA_BODIES_COMMON_H
#define TRF_DEVICE_CUDA_BODIES_COMMON_H

#include "base/integers.h"
#include "device/cuda/launch.h"
#include "device/elementwise.h"

/* Takes the innermost digit, in base `size`, off a mixed-radix number. */
TRF_BODY uint32_t trf_take_digit(uint32_t *number, int64_t size) {
    uint32_t digit = *number % (uint32_t)size;
    *number /= (uint32_t)size;
    return digit;
}

TRF_BODY int64_t trf_walk_position(const trf_gpu_launch *launch, const trf_gpu_walk *walk,
                                   int64_t step) {
    uint32_t rest = (uint32_t)step;
    int64_t position = walk->offset;
    TRF_ROLLED
    for (uint32_t i = 0; i < walk->inner_count; i++) {
        const trf_gpu_axis *axis = (const trf_gpu_axis *)(launch->tables + walk->inner_at) + i;
        uint32_t quotient = (uint32_t)trf_mulhi(rest, axis->inverse);
        position += (int64_t)(rest - quotient * (uint32_t)axis->size) * axis->stride;
        rest = quotient;
    }
    return position + (int64_t)rest * walk->outer_stride;
}

#endif
