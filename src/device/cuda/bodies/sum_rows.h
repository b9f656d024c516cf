/* Sums of the rows that secret bits choose, with masks. A thread reads one cut of one column, for a
 * few results, and adds its sums to words that start as zero. */
#ifndef TRF_DEVICE_CUDA_BODIES_SUM_ROWS_H
#define TRF_DEVICE_CUDA_BODIES_SUM_ROWS_H

#include "device/cuda/bodies/common.h"

TRF_BODY void trf_sum_cut(const trf_sum_rows *k, int64_t table, int64_t first_result,
                          int64_t first_row, int64_t column) {
    const trf_lookup_shape s = k->shape;
    uint64_t sums[TRF_GPU_SUM_RESULTS] = {0};
    for (int64_t row = first_row; row < trf_least(first_row + TRF_GPU_SUM_ROWS, s.rows); row++) {
        const uint64_t word = k->tables[(table * s.rows + row) * s.columns + column];
        TRF_UNROLL
        for (int i = 0; i < TRF_GPU_SUM_RESULTS; i++) {
            const uint64_t at = (uint64_t)(trf_least(first_result + i, s.count - 1) * s.rows + row);
            sums[i] += word & (0 - (k->bits[at / 64] >> at % 64 & 1));
        }
    }
    TRF_UNROLL
    for (int i = 0; i < TRF_GPU_SUM_RESULTS; i++)
        if (first_result + i < s.count)
            TRF_ATOMIC_ADD(&k->out[(table * s.count + first_result + i) * s.columns + column],
                           sums[i]);
}

TRF_BODY void trf_body_sum_rows(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    (void)shared;
    const trf_lookup_shape s = launch->sum_rows.shape;
    const int64_t groups = TRF_CEILING(s.count, TRF_GPU_SUM_RESULTS);
    const int64_t cuts = TRF_CEILING(s.rows, TRF_GPU_SUM_ROWS);
    TRF_THREADS(t, TRF_GPU_THREADS) {
        const int64_t i = (int64_t)block * TRF_GPU_THREADS + t, rest = i / s.columns;
        const int64_t table = rest / groups / cuts;
        if (table < s.tables)
            trf_sum_cut(&launch->sum_rows, table, rest % groups * TRF_GPU_SUM_RESULTS,
                        rest / groups % cuts * TRF_GPU_SUM_ROWS, i % s.columns);
    }
}

#endif
