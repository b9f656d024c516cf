/* The two ends of a product on the int8 tensor cores: words to signed bytes, and sums to words. */
#ifndef TRF_DEVICE_CUDA_BODIES_LIMBS_H
#define TRF_DEVICE_CUDA_BODIES_LIMBS_H

#include "device/cuda/bodies/products.h"

/* Bytes that, read as signed and weighted by 256^i, sum to `word` modulo 2^64: the bytes of
 * word + 0x80..80, less 128 each. */
TRF_BODY uint64_t trf_signed_limbs(uint64_t word) {
    const uint64_t halves = 0x8080808080808080;
    return (word + halves) ^ halves;
}

/* Stores each limb of four words in a row as one 32-bit word. */
TRF_BODY void trf_store_limbs(const trf_gpu_split *split, char *to, const uint64_t *words) {
    TRF_UNROLL
    for (int limb = 0; limb < TRF_GPU_LIMBS; limb++) {
        if (limb >= split->limbs)
            break;
        uint32_t bytes = 0;
        TRF_UNROLL
        for (int i = 0; i < 4; i++)
            bytes |= (uint32_t)(words[i] >> 8 * limb & 255) << 8 * i;
        int place = split->descending ? split->limbs - 1 - limb : limb;
        *(uint32_t *)(to + place * split->cut) = bytes;
    }
}

/* A block reads a square of words in the order of their memory and writes it along the depth.
 * Padding is written too, as zero. */
TRF_BODY void trf_body_split(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    enum { SIDE = TRF_GPU_LIMB_TILE };
    const trf_gpu_split *split = &launch->split;
    const trf_gpu_factor *factor = &split->factor;
    trf_gpu_split_shared *tile = (trf_gpu_split_shared *)shared;
    int64_t padded = TRF_GPU_PADDED(split->lines.count);
    int64_t first_k = (int64_t)trf_take_digit(&block, split->cut / SIDE) * SIDE;
    int64_t first_line = (int64_t)trf_take_digit(&block, padded / SIDE) * SIDE, matrix = block;
    int64_t cut = split->cuts.first + trf_take_digit(&block, split->cuts.count);
    int64_t batch = split->batches.first + block;

    TRF_THREADS(t, TRF_GPU_THREADS) {
        TRF_UNROLL
        for (uint32_t n = 0; n < SIDE * SIDE; n += TRF_GPU_THREADS) {
            uint32_t i = factor->along_depth ? (n + t) / SIDE : t % SIDE;
            uint32_t k = factor->along_depth ? t % SIDE : (n + t) / SIDE;
            int64_t line = first_line + i, depth = cut * split->cut + first_k + k;
            uint64_t word = 0;
            if (line < split->lines.count && depth < split->depth) {
                int64_t at = trf_line_position(launch, factor, batch, split->lines.first + line);
                word = trf_factor_word(launch, factor, at, depth);
            }
            tile->words[i][k] = trf_signed_limbs(word);
        }
    }
    TRF_THREADS(t, TRF_GPU_THREADS) {
        uint32_t i = 4 * t / SIDE, k = 4 * t % SIDE;
        int64_t line_at = (matrix * padded + first_line + i) * split->limbs * split->cut;
        trf_store_limbs(split, launch->scratch + split->limbs_at + line_at + first_k + k,
                        &tile->words[i][k]);
    }
}

/* A thread makes one element. Passes over later cuts add to what the first one wrote. */
TRF_BODY void trf_body_combine(const trf_gpu_launch *launch, uint32_t block, void *shared) {
    (void)shared;
    const trf_gpu_combine *c = &launch->combine;
    int64_t width = TRF_GPU_PADDED(c->columns.count);
    int64_t matrix = TRF_GPU_PADDED(c->rows.count) * width;
    int64_t diagonal = c->batches.count * c->cuts.count * matrix;
    TRF_THREADS(t, TRF_GPU_THREADS) {
        uint32_t batch = block * TRF_GPU_THREADS + t;
        int64_t column = trf_take_digit(&batch, c->columns.count);
        int64_t row = trf_take_digit(&batch, c->rows.count);
        if (batch >= c->batches.count)
            continue;
        const int32_t *sums = (const int32_t *)(launch->scratch + c->sums_at) +
                              batch * c->cuts.count * matrix + row * width + column;
        uint64_t *word = trf_result_word(launch, &c->c, c->batches.first + batch,
                                         c->rows.first + row, c->columns.first + column);
        uint64_t sum = c->cuts.first ? *word : 0;
        for (int64_t cut = 0; cut < c->cuts.count; cut++) {
            TRF_UNROLL
            for (int d = 0; d < TRF_GPU_LIMBS; d++)
                if (d < c->diagonals)
                    sum += (uint64_t)(int64_t)sums[d * diagonal + cut * matrix] << 8 * d;
        }
        *word = sum;
    }
}

#endif
