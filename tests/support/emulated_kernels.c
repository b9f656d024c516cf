#include "support/emulated_gpu.h"

#include <stdlib.h>
#include <string.h>

/* Threads run in a scrambled order, so that one that relies on another without a barrier fails. */
#define TRF_BODY static inline
#define TRF_THREADS(t, count)                                                                      \
    for (uint32_t done_ = 0, (t) = 77; done_ < (count); done_++, (t) = ((t) + 167) % (count))
#define TRF_OWN_COUNT TRF_GPU_THREADS
#define TRF_OWN(t) (t)
#define TRF_ATOMIC_ADD(word, n) (*(word) += (n))
#define TRF_UNROLL
#define TRF_ROLLED

#include "device/cuda/bodies/all.h"

const char *emulate_launch(const trf_gpu_launch *launch) {
#define BODY(name, threads) trf_body_##name,
    static void (*const bodies[])(const trf_gpu_launch *, uint32_t,
                                  void *) = {TRF_GPU_KERNELS(BODY)};
    if (launch->blocks < 1 || launch->blocks > INT32_MAX)
        return "a grid has 1 to 2^31 - 1 blocks";
    if (launch->shared_bytes > 48 << 10 || sizeof *launch > 4096)
        return "a kernel has 48 KB of shared memory and 4 KB of arguments";
    void *shared = launch->shared_bytes ? malloc(launch->shared_bytes) : NULL;
    if (launch->shared_bytes && !shared)
        return "out of memory";
    for (uint32_t block = launch->blocks; block--;) {
        if (shared)
            memset(shared, 0xc3, launch->shared_bytes);
        bodies[launch->kernel](launch, block, shared);
    }
    free(shared);
    return NULL;
}

static bool aligned(const struct trf_gpu_matrices *m, const char *scratch, int64_t element_bytes) {
    return (uintptr_t)(scratch + m->at) % 16 == 0 && m->stride * element_bytes % 16 == 0 &&
           m->leading % 4 == 0;
}

/* False if the products, added in the worst order, could leave an int32. */
static bool dot(const int8_t *a, const int8_t *b, int k, int32_t *result) {
    int64_t sum = 0, magnitude = 0;
    for (int l = 0; l < k; l++) {
        sum += a[l] * b[l];
        magnitude += abs(a[l] * b[l]);
    }
    *result = (int32_t)sum;
    return (magnitude + llabs(sum)) / 2 <= INT32_MAX;
}

/* The number of lines up to the last one that is not zero. Small products are mostly padding. */
static int64_t used_lines(const int8_t *matrix, int64_t lines, int leading, int k) {
    for (; lines; lines--) {
        const int8_t *last = matrix + (lines - 1) * leading;
        if (last[0] || memcmp(last, last + 1, (size_t)k - 1) != 0)
            break;
    }
    return lines;
}

static bool multiply(const trf_gpu_gemm *g, const int8_t *a, const int8_t *b, int32_t *c) {
    int64_t m = used_lines(a, g->m, g->a.leading, g->k);
    int64_t n = used_lines(b, g->n, g->b.leading, g->k);
    bool fits = true;
    for (int64_t j = 0; j < g->n; j++, b += g->b.leading, c += g->c.leading) {
        memset(c, 0, (size_t)g->m * sizeof *c);
        for (int64_t i = 0; i < m && j < n; i++)
            fits &= dot(a + i * g->a.leading, b, g->k, &c[i]);
    }
    return fits;
}

const char *emulate_gemm(const trf_gpu_gemm *g, char *scratch) {
    if (g->m < 1 || g->n < 1 || g->k < 1 || g->count < 1 || g->m % 4 || g->k % 4)
        return "m and k must be positive multiples of 4";
    if (g->n > 65536)
        return "n may be refused above 65,536";
    if (g->a.leading < g->k || g->b.leading < g->k || g->c.leading < g->m ||
        g->c.stride < (int64_t)g->c.leading * g->n)
        return "columns and results must not overlap";
    if (!aligned(&g->a, scratch, 1) || !aligned(&g->b, scratch, 1) || !aligned(&g->c, scratch, 4))
        return "a matrix is misaligned";
    for (int64_t matrix = 0; matrix < g->count; matrix++) {
        const int8_t *a = (const int8_t *)scratch + g->a.at + matrix * g->a.stride;
        const int8_t *b = (const int8_t *)scratch + g->b.at + matrix * g->b.stride;
        int32_t *c = (int32_t *)(scratch + g->c.at) + matrix * g->c.stride;
        if (!multiply(g, a, b, c))
            return "an int32 sum overflows";
    }
    return NULL;
}
