/* What a test can tell the mock of cuBLAS, and learn from it. */
#ifndef TESTS_CUDA_PROGRAMS_MOCK_RUNTIME_H
#define TESTS_CUDA_PROGRAMS_MOCK_RUNTIME_H

#include <stdatomic.h>
#include <stdbool.h>

/* The mock loads under this name, even if MOCK_NO_CUBLAS in the environment hides it from the
 * dynamic loader. */
#define MOCK_CUBLAS_PATH "/site-packages/nvidia/cu13/lib/libcublas.so.13"

enum { MOCK_DEPTH = 256 };

typedef struct mock_settings {
    enum {
        MOCK_NOTHING,
        MOCK_BATCHES,      /* and N above 65,536, as CUDA 13.0's release notes allow; the default */
        MOCK_DEEP_PRODUCTS /* those too, and K above MOCK_DEPTH */
    } refuses;
    bool fails;
} mock_settings;

extern mock_settings mock_cublas;
extern atomic_int mock_gemms; /* the calls that it has accepted */

#endif
