/* The bit transpose. Each lane transposes its own square of 64 by 64 bits, by six rounds of
 * exchanges between words, three rounds at a time in registers.
 *
 * If the wanted bits lie in a field of 32, 16 or 8, the fields of several words are first put side
 * by side. That does the widest rounds, and leaves only as many rows as a field has bits. */
#include "device/cpu/level/kernels.h"

enum { SQUARES_WORDS = 64 * LANES };

/* For `count` <= 8 rows that are `unit` apart in the square: exchanges each bit of the row's
 * number, from unit up to count / 2 * unit, with the same bit of the column's. */
INLINE void exchange(vec rows[8], int count, int unit) {
    UNROLLED_FOR (int apart = 1; apart < 8; apart *= 2) {
        int shift = apart * unit;
        vec low = vec_splat(UINT64_MAX / (((uint64_t)1 << shift) + 1));
        UNROLLED_FOR (int i = 0; i < count; i++)
            if (apart < count && !(i & apart)) {
                vec x = rows[i], y = rows[i + apart];
                rows[i] = (x & low) | (y << shift & ~low);
                rows[i + apart] = (x >> shift & low) | (y & ~low);
            }
    }
}

/* The fields of in[0], in[field], in[2 * field] and so on, side by side. */
INLINE vec join_fields(const uint64_t *in, int low, int field) {
    if (field == 64)
        return vec_load(in);
    vec joined = vec_splat(0);
    UNROLLED_FOR (int i = 64 - field; i >= 0; i -= field)
        joined = joined << field | (vec_load(in + i) >> low & (UINT64_MAX >> (64 - field)));
    return joined;
}

/* Makes `field` planes from bit `low` on, and prefetches the squares at `next`. */
INLINE void transpose_fields(vec *restrict planes, const uint64_t *in, const uint64_t *next,
                             int low, int field) {
    for (int64_t first = 0; first < field; first += 8) {
        vec rows[8];
        UNROLLED_FOR (int64_t row = 0; row < 8; row += LANES) {
            UNROLLED_FOR (int64_t lane = 0; lane < LANES; lane++) {
                const int64_t share = (int64_t)64 / field * LANES;
                if ((row + lane) * share % LINE_WORDS == 0)
                    prefetch_words(next + (first + row + lane) * share, share);
                rows[row + lane] = join_fields(in + 64 * lane + first + row, low, field);
            }
            vec_transpose(rows + row);
        }
        exchange(rows, 8, 1);
        UNROLLED_FOR (int row = 0; row < 8; row++)
            planes[low + first + row] = rows[row];
    }
    for (int first = low; field > 8 && first < low + 8; first++) {
        vec rows[8];
        UNROLLED_FOR (int row = 0; row < field / 8; row++)
            rows[row] = planes[first + 8 * row];
        exchange(rows, field / 8, 8);
        UNROLLED_FOR (int row = 0; row < field / 8; row++)
            planes[first + 8 * row] = rows[row];
    }
}

/* Makes at least the planes of bits `low` to `high`. */
static void transpose_squares(vec *planes, const uint64_t *in, const uint64_t *next, int low,
                              int high) {
    if (high - low < 8)
        transpose_fields(planes, in, next, low, 8);
    else if (high - low < 16)
        transpose_fields(planes, in, next, low, 16);
    else if (high - low < 32)
        transpose_fields(planes, in, next, low, 32);
    else
        transpose_fields(planes, in, next, 0, 64);
}

void LEVEL(planes)(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_planes k = job->kernel->planes;
    const int64_t words = trf_divide_up(k.count, 64);
    const int64_t end = trf_least(k.count, (first + count) * TRF_PLANES_BLOCK);
    int low = 63, high = 0;
    for (int64_t p = 0; p < k.plane_count; p++) {
        low = (int)trf_least(low, k.positions[p]);
        high = (int)trf_most(high, k.positions[p]);
    }
    uint64_t *padded = worker->scratch;
    vec *planes = (vec *)(padded + SQUARES_WORDS); /* a field may reach past plane 63 */
    for (int64_t i = first * TRF_PLANES_BLOCK; i < end; i += SQUARES_WORDS) {
        const uint64_t *in = k.in + i;
        if (end - i < SQUARES_WORDS) {
            memset(padded, 0, SQUARES_WORDS * sizeof *padded);
            in = memcpy(padded, in, (size_t)(end - i) * sizeof *in);
        }
        transpose_squares(planes, in, end - i >= 2 * SQUARES_WORDS ? in + SQUARES_WORDS : in, low,
                          high);
        vec_mask mask = vec_first(words - i / 64);
        for (int64_t p = 0; p < k.plane_count; p++)
            vec_store_some(k.out + p * words + i / 64, mask, planes[k.positions[p]]);
    }
}
