/* One block of a product: tables of offsets, and the methods that multiply by them. */
#ifndef TRF_DEVICE_CPU_LEVEL_BLOCK_H
#define TRF_DEVICE_CPU_LEVEL_BLOCK_H

#include "device/cpu/level/ahead.h"
#include "device/cpu/level/kernels.h"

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

typedef struct trf_product_block {
    const trf_product *product;
    bool accumulate; /* c holds the sum of earlier blocks of k */
    indices batch, m, n, k;
    const uint64_t *next_b; /* the first matrix of the block that comes next, and its lines */
    lines next_n, next_k;
    columns vectors[TRF_MAX_BLOCK];

    const uint64_t *ahead[TRF_MAX_BLOCK];

    /* No arithmetic takes more than three rows of a panel for two steps. */
    alignas(64) uint64_t a_panel[(TRF_MAX_BLOCK * 3 / 2 + 1) * PACKED_ROWS];
    alignas(64) uint64_t b_panels[TRF_PACKED_WORDS * 3 / 2];
} block;

_Static_assert(sizeof(block) <= TRF_SCRATCH_BYTES, "a block fits in a worker's scratch");

void LEVEL(multiply_direct)(block *work);
void LEVEL(multiply_stream)(block *work);
void LEVEL(multiply_dot)(block *work);
void LEVEL(multiply_windows)(block *work);

/* Matrices of `rows` by `width` words, one after another, that hold the columns of a wider one. */
typedef struct panels {
    uint64_t *words;
    int64_t width, rows; /* the width is a power of two, and at least LANES */
} panels;

INLINE uint64_t *panel_column(const panels *p, int64_t column) {
    return p->words + (column & -p->width) * p->rows + (column & (p->width - 1));
}

/* Copies the word at b[steps[k] + at[j]], for k < depth and j < count, to row k of column j. */
void LEVEL(copy_to_panels)(const panels *to, const uint64_t *b, const int64_t *at, int64_t count,
                           const int64_t *steps, int64_t depth);

/* Whether each of `count` <= LANES offsets is one more than the last. It reads a whole vector. */
INLINE bool contiguous(const int64_t *offsets, int64_t count) {
    vec off = vec_load(offsets) - vec_iota() - (uint64_t)offsets[0];
    return !(vec_low_bits(vec_below(vec_splat(0), off, vec_splat(1), off)) & ((1U << count) - 1));
}

/* SHAPES(X, rows, vectors) is X(r, v) for every whole or partial register tile, row by row. */
#define WIDTHS_1(X, rows) X(rows, 1)
#define WIDTHS_2(X, rows) WIDTHS_1(X, rows) X(rows, 2)
#define WIDTHS_4(X, rows) WIDTHS_2(X, rows) X(rows, 3) X(rows, 4)
#define HEIGHTS_2(X, widths) widths(X, 1) widths(X, 2)
#define HEIGHTS_3(X, widths) HEIGHTS_2(X, widths) widths(X, 3)
#define HEIGHTS_4(X, widths) HEIGHTS_3(X, widths) widths(X, 4)
#define HEIGHTS_6(X, widths) HEIGHTS_4(X, widths) widths(X, 5) widths(X, 6)
#define HEIGHTS_8(X, widths) HEIGHTS_6(X, widths) widths(X, 7) widths(X, 8)
#define SHAPES_OF(X, rows, vectors) HEIGHTS_##rows(X, WIDTHS_##vectors)
#define SHAPES(X, rows, vectors) SHAPES_OF(X, rows, vectors)
#define TILE_NAME(rows, vectors) tile_##rows##x##vectors,

/* The place in that order of the largest tile that fits what is left. */
INLINE int64_t shape_number(int64_t rows_left, int64_t rows, int64_t vectors_left,
                            int64_t vectors) {
    return (trf_least(rows_left, rows) - 1) * vectors + trf_least(vectors_left, vectors) - 1;
}

/* Writes or adds a vector of contiguous columns. */
INLINE void put_vector(uint64_t *c, vec_mask mask, vec v, bool accumulate) {
    vec_store_some(c, mask, accumulate ? vec_load_some(c, mask) + v : v);
}

#endif
