/* Products too thin for tiles, whose time is that of reading b once, and scatters, which have no a.
 *
 * Each column is a batch of its own. The threads that share one, its lanes, take turns along the
 * depth and then add up their sums in shared memory. */
#ifndef TRF_DEVICE_CUDA_BODIES_SUMS_H
#define TRF_DEVICE_CUDA_BODIES_SUMS_H

#include "device/cuda/bodies/products.h"

/* Where a thread works. Neighbouring threads read neighbouring words of b. */
typedef struct trf_sum_thread {
    int64_t batch;
    uint32_t lane, lane_stride; /* the next lane is so many threads further on */
} trf_sum_thread;

TRF_BODY trf_sum_thread trf_sum_thread_of(const trf_gpu_product *p, uint32_t group, uint32_t t) {
    uint32_t width = TRF_GPU_THREADS >> p->lane_bits;
    uint32_t along = t >> p->lane_bits, across = t & (width - 1);
    trf_sum_thread thread = {(int64_t)group * width + (p->b.along_depth ? along : across),
                             p->b.along_depth ? t - (along << p->lane_bits) : t / width,
                             p->b.along_depth ? 1 : width};
    return thread;
}

/* One lane's sums for `rows` rows; those past the edge repeat the last. A few words of b are loaded
 * before any is used, so that their latencies overlap. */
TRF_BODY void trf_sum_lane(const trf_gpu_launch *launch, int rows, int64_t batch, int64_t first_row,
                           int64_t first, int64_t end, uint64_t *sums) {
    const trf_gpu_product *p = &launch->product;
    const int64_t lanes = 1 << p->lane_bits, b = trf_walk_position(launch, &p->b.batch, batch);
    int64_t a[TRF_GPU_THIN_ROWS];
    TRF_UNROLL
    for (int row = 0; row < rows; row++)
        a[row] = trf_line_position(launch, &p->a, batch, trf_least(first_row + row, p->rows - 1));
    for (int64_t k = first; k < end; k += TRF_GPU_SUM_LOADS * lanes) {
        uint64_t words[TRF_GPU_SUM_LOADS];
        TRF_UNROLL
        for (int i = 0; i < TRF_GPU_SUM_LOADS; i++)
            words[i] = k + i * lanes < end ? trf_factor_word(launch, &p->b, b, k + i * lanes) : 0;
        TRF_UNROLL
        for (int i = 0; i < TRF_GPU_SUM_LOADS; i++) {
            int64_t at = trf_walk_position(launch, &p->a.depth, trf_least(k + i * lanes, end - 1));
            TRF_UNROLL
            for (int row = 0; row < rows; row++)
                sums[row] += words[i] * (p->a.words ? p->a.words[a[row] + at] : 1);
        }
    }
}

/* A block sums one cut of a group of batches, for `rows` rows. Blocks that read the same words of b
 * are neighbours, so all but one find them in the cache. */
TRF_BODY void trf_sum_block(const trf_gpu_launch *launch, int rows, uint32_t block, void *shared) {
    const trf_gpu_product *p = &launch->product;
    uint64_t(*partial)[TRF_GPU_THREADS] = (uint64_t(*)[TRF_GPU_THREADS])shared;
    int64_t first_row = (int64_t)trf_take_digit(&block, TRF_CEILING(p->rows, rows)) * rows;
    int64_t first = trf_take_digit(&block, p->cuts) * p->cut;
    TRF_THREADS(t, TRF_GPU_THREADS) {
        trf_sum_thread thread = trf_sum_thread_of(p, block, t);
        uint64_t sums[TRF_GPU_THIN_ROWS] = {0};
        if (thread.batch < p->batches)
            trf_sum_lane(launch, rows, thread.batch, first_row, first + thread.lane,
                         trf_least(first + p->cut, p->depth), sums);
        TRF_UNROLL
        for (int row = 0; row < rows; row++)
            partial[row][t] = sums[row];
    }
    for (uint32_t half = (1u << p->lane_bits) / 2; half; half /= 2) {
        TRF_THREADS(t, TRF_GPU_THREADS) {
            trf_sum_thread thread = trf_sum_thread_of(p, block, t);
            for (int row = 0; row < rows && thread.lane < half; row++)
                partial[row][t] += partial[row][t + half * thread.lane_stride];
        }
    }
    TRF_THREADS(t, TRF_GPU_THREADS) {
        trf_sum_thread thread = trf_sum_thread_of(p, block, t);
        if (thread.lane || thread.batch >= p->batches)
            continue;
        for (int row = 0; row < rows && first_row + row < p->rows; row++)
            trf_deliver(p, trf_result_word(launch, &p->c, thread.batch, first_row + row, 0),
                        partial[row][t]);
    }
}

TRF_BODY void trf_body_sums(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    trf_sum_block(launch, 1, block, shared);
}

TRF_BODY void trf_body_thin(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    trf_sum_block(launch, TRF_GPU_THIN_ROWS, block, shared);
}

#endif
