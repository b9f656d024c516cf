/* Contractions, planned as batches of matrix products c[m][n] = sum over k of a[m][k] * b[k][n].
 *
 * Each of batch, m, n and k stands for any number of strided axes. Kernels see them only as tables
 * of offsets, made a block at a time, so a convolution is a product like any other. */
#ifndef TRF_DEVICE_CPU_PRODUCT_H
#define TRF_DEVICE_CPU_PRODUCT_H

#include "device/cpu/level.h"

enum { TRF_BATCH, TRF_M, TRF_N, TRF_K, TRF_GROUPS };

/* What an index gives: an offset in each array and, where steps are whole vectors along the last
 * axis, minus the number of that axis's elements still to come. */
enum { TRF_IN_A, TRF_IN_B, TRF_IN_C, TRF_IN_AXIS, TRF_OFFSETS };

enum { TRF_MAX_BLOCK = 1024, TRF_PACKED_WORDS = 64 * 1024 };

typedef struct trf_axis_group {
    int rank;
    int64_t count, block; /* indices in all, and at a time */
    int64_t start[TRF_OFFSETS];
    struct trf_group_axis {
        int64_t size, strides[TRF_OFFSETS];
    } axes[TRF_MAX_AXES];
} trf_axis_group;

typedef enum trf_method {
    TRF_BY_PACKED,  /* vectors along n, from copies of blocks of a and b */
    TRF_BY_DIRECT,  /* vectors along n, from b itself: for few rows, which would not repay a copy */
    TRF_BY_STREAM,  /* the same for one row, where b is so large that it comes from memory */
    TRF_BY_DOT,     /* vectors along k, where the stride of b is 1 or 2 */
    TRF_BY_WINDOWS, /* vectors along n, where the stride of b is 1 or 2, for one short row at a time
                     */
    TRF_BY_LANES,   /* vectors along the last axis of c, one at a time, with no use of m */
    TRF_BY_SCALAR,  /* the same with words, for products that suit none of these */
    TRF_METHODS
} trf_method;

typedef struct trf_product {
    trf_method method;
    const trf_arithmetic *arithmetic; /* for TRF_BY_PACKED */
    bool streams;                     /* for TRF_BY_DIRECT: the rows of b lie far apart */
    int64_t a_stride, b_stride;       /* along the vectors of TRF_BY_DOT and TRF_BY_WINDOWS */
    const uint64_t *a, *b;            /* the contraction's operands, in either order */
    uint64_t *c;
    trf_axis_group groups[TRF_GROUPS];
    double cycles; /* estimated */
} trf_product;

/* Whether TRF_BY_DOT copies a, to space its words as those of b are. */
static inline bool trf_dot_copies(const trf_product *product) {
    return product->a_stride != 1 || product->b_stride != 1;
}

/* Picks the method and the order of operands with the lowest estimate. */
void trf_product_plan(const trf_level *level, const trf_contract *contract, trf_product *product);

/* Shrinks the blocks until c has at least `blocks`, if it can. */
void trf_product_split(const trf_level *level, trf_product *product, int64_t blocks);

/* The number of blocks of c, which are the items of the job. */
int64_t trf_product_blocks(const trf_product *product);

#endif
