/* Seeded kernels that compare any device with the reference, through its copies alone.
 *
 * A case fills a block of memory with random words, runs one kernel on arrays inside it, at any
 * alignment, and asserts that the whole block is as the reference leaves it, but for the bits that
 * a narrow product need not get right. It sets the keys. */
#ifndef TESTS_SUPPORT_KERNEL_CASES_H
#define TESTS_SUPPORT_KERNEL_CASES_H

#include "device/device.h"

/* Case i has the seed `seed` + i. About one in sixteen is large enough for threads. */
void test_kernels(trf_device *device, enum trf_kernel_kind kind, uint64_t seed, int cases);

/* At 64 bits, and on each side of the widths where the CPU changes its arithmetic. The
 * contraction's offsets must keep its positions from being negative. */
void test_contraction(trf_device *device, const trf_contraction *contraction, uint64_t seed);

#endif
