/* The kernels as device/kernel.h words them, a bit or a word at a time, with OpenSSL's AES. */
#ifndef TESTS_SUPPORT_KERNEL_REFERENCE_H
#define TESTS_SUPPORT_KERNEL_REFERENCE_H

#include "device/kernel.h"

/* All of the kernel's pointers are the host's. */
void reference_kernel(const trf_kernel *kernel, const uint8_t keys[TRF_RANDOM_KEYS][16],
                      uint64_t run);

#endif
