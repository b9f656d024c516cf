/* One block of a product: tables of offsets, and the methods that multiply by them. */
#ifndef TRF_DEVICE_CPU_LEVEL_BLOCK_H
#define TRF_DEVICE_CPU_LEVEL_BLOCK_H

#include "device/cpu/level/kernels.h"
#include "device/cpu/product.h"

enum { TILE_WIDTH = TILE_VECTORS * LANES };

/* The block's indices in one group. */
typedef struct indices {
    int64_t count;
    alignas(64) int64_t at[TRF_OFFSETS][TRF_MAX_BLOCK + LANES];
} indices;

/* A vector of columns as the register tile sees it. */
typedef struct columns {
    vec_mask mask;          /* the lanes that belong in c */
    int64_t b, c;           /* where lane 0 is */
    const int64_t *c_lanes; /* where each of `count` lanes is in c, unless they are contiguous */
    int64_t count;
} columns;

typedef struct block {
    const trf_product *product;
    bool accumulate; /* c holds the sum of earlier blocks of k */
    indices batch, m, n, k;
    columns vectors[TRF_MAX_BLOCK];
    int64_t packed_rows[TRF_MAX_BLOCK];
    alignas(64) uint64_t packed[TRF_PACKED_WORDS];
} block;

_Static_assert(sizeof(block) <= TRF_SCRATCH_BYTES, "a block fits in a worker's scratch");

void LEVEL(multiply_packed)(block *work);
void LEVEL(multiply_direct)(block *work);
void LEVEL(multiply_dot)(block *work);

/* Copies the block of one matrix b to work->packed, as panels of TILE_WIDTH columns. */
void LEVEL(pack_panels)(block *work, const uint64_t *b);

/* Whether each offset is one more than the last. */
INLINE bool contiguous(const int64_t *offsets, int64_t count) {
    bool all = true;
    for (int64_t i = 1; i < count; i++)
        all &= offsets[i] == offsets[0] + i;
    return all;
}

/* X(rows, vectors) for every shape of a whole or partial register tile. */
#if TILE_VECTORS == 4
#define TILE_WIDTHS(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#else
#define TILE_WIDTHS(X, rows) X(rows, 1) X(rows, 2)
#endif
#if TILE_ROWS == 6
#define TILE_SHAPES(X)                                                                             \
    TILE_WIDTHS(X, 1)                                                                              \
    TILE_WIDTHS(X, 2) TILE_WIDTHS(X, 3) TILE_WIDTHS(X, 4) TILE_WIDTHS(X, 5) TILE_WIDTHS(X, 6)
#elif TILE_ROWS == 3
#define TILE_SHAPES(X) TILE_WIDTHS(X, 1) TILE_WIDTHS(X, 2) TILE_WIDTHS(X, 3)
#else
#define TILE_SHAPES(X) TILE_WIDTHS(X, 1) TILE_WIDTHS(X, 2)
#endif

#endif
