/* The bit transpose. Each lane transposes its own square of 64 by 64 bits, by six rounds of
 * exchanges between words, three rounds at a time in registers. */
#include "device/cpu/level/kernels.h"

enum { SQUARES_WORDS = 64 * LANES };

/* For rows that are `unit` apart in the square: exchanges each bit of the row's number, from
 * 4 * unit down to unit, with the same bit of the column's. */
INLINE void exchange(vec rows[8], int unit) {
    UNROLLED_FOR (int apart = 4; apart; apart /= 2) {
        int shift = apart * unit;
        vec low = vec_splat(UINT64_MAX / (((uint64_t)1 << shift) + 1));
        UNROLLED_FOR (int i = 0; i < 8; i++)
            if (!(i & apart)) {
                vec x = rows[i], y = rows[i + apart];
                rows[i] = (x & low) | (y << shift & ~low);
                rows[i + apart] = (x >> shift & low) | (y & ~low);
            }
    }
}

static void transpose_squares(vec *restrict planes, const uint64_t *in, const uint64_t *next) {
    for (int64_t first = 0; first < 64; first += 8) {
        vec rows[8];
        prefetch_words(next + first * LANES, 8 * LANES);
        UNROLLED_FOR (int64_t row = 0; row < 8; row += LANES) {
            UNROLLED_FOR (int64_t lane = 0; lane < LANES; lane++)
                rows[row + lane] = vec_load(in + 64 * lane + first + row);
            vec_transpose(rows + row);
        }
        exchange(rows, 1);
        UNROLLED_FOR (int row = 0; row < 8; row++)
            planes[first + row] = rows[row];
    }
    for (int first = 0; first < 8; first++) {
        vec rows[8];
        UNROLLED_FOR (int row = 0; row < 8; row++)
            rows[row] = planes[first + 8 * row];
        exchange(rows, 8);
        UNROLLED_FOR (int row = 0; row < 8; row++)
            planes[first + 8 * row] = rows[row];
    }
}

void LEVEL(planes)(const trf_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_planes k = job->kernel->planes;
    const int64_t words = trf_pieces(k.count, 64);
    const int64_t end = trf_least(k.count, (first + count) * TRF_PLANES_BLOCK);
    vec *planes = worker->scratch;
    uint64_t *padded = (uint64_t *)(planes + 64);
    for (int64_t i = first * TRF_PLANES_BLOCK; i < end; i += SQUARES_WORDS) {
        const uint64_t *in = k.in + i;
        if (end - i < SQUARES_WORDS) {
            memset(padded, 0, SQUARES_WORDS * sizeof *padded);
            in = memcpy(padded, in, (size_t)(end - i) * sizeof *in);
        }
        transpose_squares(planes, in, end - i >= 2 * SQUARES_WORDS ? in + SQUARES_WORDS : in);
        vec_mask mask = vec_first(words - i / 64);
        for (int64_t p = 0; p < k.plane_count; p++)
            vec_store_some(k.out + p * words + i / 64, mask, planes[k.positions[p]]);
    }
}
