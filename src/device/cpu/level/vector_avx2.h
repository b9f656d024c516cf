/* Vectors of four words. Included by vector.h; vector_portable.h says what each function does. */
#include <immintrin.h>

#define LEVEL(name) trf_avx2_##name
#define LEVEL_NAME "avx2"
#define LANES 4
#define ACCUMULATOR_VECTORS 8
#define PACKED_ROWS 4 /* a multiple of LANES */
#define PACKED_VECTORS 1
#define TILE_ROWS 2
#define TILE_VECTORS 2

typedef uint64_t vec __attribute__((vector_size(32)));
typedef uint32_t half_vec __attribute__((vector_size(32)));
typedef __m256i vec_mask;

INLINE vec vec_iota(void) {
    return (vec){0, 1, 2, 3};
}

INLINE vec_mask vec_lanes(int64_t first, int64_t end) {
    __m256i lanes = (__m256i)vec_iota();
    return (lanes >= first) & (lanes < end);
}

INLINE vec vec_load_some(const uint64_t *from, vec_mask mask) {
    return (vec)_mm256_maskload_epi64((const long long *)from, mask);
}

/* A masked store takes many cycles on AMD's processors, so avoid it where the mask is full. */
INLINE void vec_store_some(uint64_t *to, vec_mask mask, vec v) {
    int lanes = _mm256_movemask_pd((__m256d)mask);
    if (lanes == 15)
        _mm256_storeu_si256((__m256i *)to, (__m256i)v);
    else if (lanes)
        _mm256_maskstore_epi64((long long *)to, mask, (__m256i)v);
}

INLINE vec vec_pick(vec x, vec y, vec indices) {
    __m256i halves = (__m256i)(indices << 1 | (indices << 1 | 1) << 32);
    return (vec)_mm256_blendv_pd((__m256d)_mm256_permutevar8x32_epi32((__m256i)x, halves),
                                 (__m256d)_mm256_permutevar8x32_epi32((__m256i)y, halves),
                                 (__m256d)(indices << 61));
}

INLINE vec vec_alternate(vec x, vec y) {
    return (vec)_mm256_blend_epi32((__m256i)x, (__m256i)y, 0xcc);
}

INLINE void vec_transpose(vec *rows) {
    vec pairs[4];
    UNROLLED_FOR (int i = 0; i < 4; i += 2) {
        pairs[i] = __builtin_shufflevector(rows[i], rows[i + 1], 0, 4, 2, 6);
        pairs[i + 1] = __builtin_shufflevector(rows[i], rows[i + 1], 1, 5, 3, 7);
    }
    UNROLLED_FOR (int i = 0; i < 2; i++) {
        rows[i] = __builtin_shufflevector(pairs[i], pairs[i + 2], 0, 1, 4, 5);
        rows[i + 2] = __builtin_shufflevector(pairs[i], pairs[i + 2], 2, 3, 6, 7);
    }
}

INLINE uint64_t vec_low_bits(vec v) {
    return (uint64_t)_mm256_movemask_pd((__m256d)(v << 63));
}

/* The products of the low halves. */
INLINE vec vec_mul32(vec a, vec b) {
    return (vec)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

/* AVX2 has no 64-bit product. The products of a low and a high half matter only modulo 2^32, so
 * one instruction makes both, and they are summed apart until the end. */
typedef struct vec_sum {
    vec low;
    half_vec crossed;
} vec_sum;

INLINE vec_sum vec_sum_add(vec_sum sum, vec a, vec b) {
    __asm__("" : "+x"(b)); /* else GCC loads it from memory for each product */
    sum.low += vec_mul32(a, b);
    sum.crossed += (half_vec)_mm256_shuffle_epi32((__m256i)a, 0xb1) * (half_vec)b;
    return sum;
}

INLINE vec vec_sum_value(vec_sum sum) {
    return sum.low + (((vec)sum.crossed + ((vec)sum.crossed >> 32)) << 32);
}

INLINE vec vec_below(vec a, vec b, vec x, vec y) {
    return (vec)_mm256_blendv_pd((__m256d)y, (__m256d)x, (__m256d)(a < b));
}
