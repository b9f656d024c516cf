/* Products in 64-bit arithmetic. */
#ifndef TRF_DEVICE_CUDA_BODIES_PRODUCTS_H
#define TRF_DEVICE_CUDA_BODIES_PRODUCTS_H

#include "device/cuda/bodies/common.h"

TRF_BODY int64_t trf_line_position(const trf_gpu_launch *launch, const trf_gpu_factor *factor,
                                   int64_t batch, int64_t line) {
    return trf_walk_position(launch, &factor->batch, batch) +
           trf_walk_position(launch, &factor->line, line);
}

TRF_BODY uint64_t trf_factor_word(const trf_gpu_launch *launch, const trf_gpu_factor *factor,
                                  int64_t line_position, int64_t depth) {
    return factor->words[line_position + trf_walk_position(launch, &factor->depth, depth)];
}

TRF_BODY uint64_t *trf_result_word(const trf_gpu_launch *launch, const trf_gpu_result *c,
                                   int64_t batch, int64_t row, int64_t column) {
    return &c->words[trf_walk_position(launch, &c->batch, batch) +
                     trf_walk_position(launch, &c->row, row) +
                     trf_walk_position(launch, &c->column, column)];
}

TRF_BODY void trf_deliver(const trf_gpu_product *product, uint64_t *word, uint64_t sum) {
    if (product->adds)
        TRF_ATOMIC_ADD(word, sum);
    else
        *word = sum;
}

/* In the tiled kernel the threads form a square, and each keeps a square of sums. */
enum { TRF_TILE_SIDE = 16, TRF_TILE_OWN = TRF_GPU_TILE / TRF_TILE_SIDE };

typedef struct trf_tile_sums {
    uint64_t at[TRF_TILE_OWN][TRF_TILE_OWN];
} trf_tile_sums;

/* Thread t's part of loading one factor's lines, from depth `first` up to `end`. */
TRF_BODY void trf_tile_load(const trf_gpu_launch *launch, const trf_gpu_factor *factor,
                            trf_gpu_tiles_shared *tile, int side, int64_t first, int64_t end,
                            uint32_t t) {
    TRF_UNROLL
    for (uint32_t n = 0; n < TRF_GPU_TILE * TRF_GPU_TILE_DEPTH; n += TRF_GPU_THREADS) {
        uint32_t i = n + t;
        uint32_t line = factor->along_depth ? i / TRF_GPU_TILE_DEPTH : i % TRF_GPU_TILE;
        uint32_t k = factor->along_depth ? i % TRF_GPU_TILE_DEPTH : i / TRF_GPU_TILE;
        tile->words[side][k][line] =
            first + k < end ? trf_factor_word(launch, factor, tile->lines[side][line], first + k)
                            : 0;
    }
}

TRF_BODY void trf_tile_multiply(const trf_gpu_tiles_shared *tile, trf_tile_sums *sums, uint32_t t) {
    TRF_UNROLL
    for (int k = 0; k < TRF_GPU_TILE_DEPTH; k++) {
        TRF_UNROLL
        for (int n = 0; n < TRF_TILE_OWN * TRF_TILE_OWN; n++) {
            int i = n / TRF_TILE_OWN, j = n % TRF_TILE_OWN;
            sums->at[i][j] += tile->words[0][k][t / TRF_TILE_SIDE + i * TRF_TILE_SIDE] *
                              tile->words[1][k][t % TRF_TILE_SIDE + j * TRF_TILE_SIDE];
        }
    }
}

TRF_BODY void trf_tile_store(const trf_gpu_launch *launch, const trf_tile_sums *sums, int64_t batch,
                             int64_t first_row, int64_t first_column) {
    const trf_gpu_product *p = &launch->product;
    TRF_UNROLL
    for (int n = 0; n < TRF_TILE_OWN * TRF_TILE_OWN; n++) {
        int64_t i = n / TRF_TILE_OWN, j = n % TRF_TILE_OWN;
        int64_t row = first_row + i * TRF_TILE_SIDE, column = first_column + j * TRF_TILE_SIDE;
        if (row < p->rows && column < p->columns)
            trf_deliver(p, trf_result_word(launch, &p->c, batch, row, column), sums->at[i][j]);
    }
}

/* A block sums one cut of one tile. Lines past the edge repeat the last, and are not stored. */
TRF_BODY void trf_body_tiles(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    const trf_gpu_product *p = &launch->product;
    trf_gpu_tiles_shared *tile = (trf_gpu_tiles_shared *)shared;
    int64_t column = trf_take_digit(&block, TRF_CEILING(p->columns, TRF_GPU_TILE));
    int64_t row = trf_take_digit(&block, TRF_CEILING(p->rows, TRF_GPU_TILE));
    int64_t first = trf_take_digit(&block, p->cuts) * p->cut, batch = block;
    int64_t end = trf_least(first + p->cut, p->depth);
    row *= TRF_GPU_TILE;
    column *= TRF_GPU_TILE;

    trf_tile_sums sums[TRF_OWN_COUNT] = {{{{0}}}};
    TRF_THREADS(t, TRF_GPU_THREADS) {
        if (t >= TRF_GPU_TILE)
            continue;
        tile->lines[0][t] =
            trf_line_position(launch, &p->a, batch, trf_least(row + t, p->rows - 1));
        tile->lines[1][t] =
            trf_line_position(launch, &p->b, batch, trf_least(column + t, p->columns - 1));
    }
    for (int64_t k = first; k < end; k += TRF_GPU_TILE_DEPTH) {
        TRF_THREADS(t, TRF_GPU_THREADS) {
            trf_tile_load(launch, &p->a, tile, 0, k, end, t);
            trf_tile_load(launch, &p->b, tile, 1, k, end, t);
        }
        TRF_THREADS(t, TRF_GPU_THREADS) {
            trf_tile_multiply(tile, &sums[TRF_OWN(t)], t);
        }
    }
    TRF_THREADS(t, TRF_GPU_THREADS) {
        trf_tile_store(launch, &sums[TRF_OWN(t)], batch, row + t / TRF_TILE_SIDE,
                       column + t % TRF_TILE_SIDE);
    }
}

#endif
