/* Vectors of eight words. Included by vector.h; vector_portable.h says what each function does. */
#include <immintrin.h>

#define LEVEL(name) trf_avx512_##name
#define LEVEL_NAME "avx512"
#define LANES 8
#define ACCUMULATOR_VECTORS 16
#define PACKED_ROWS 8 /* a multiple of LANES */
#define PACKED_VECTORS 2
#define TILE_ROWS 6
#define TILE_VECTORS 4

typedef uint64_t vec __attribute__((vector_size(64)));
typedef __mmask8 vec_mask;

INLINE vec vec_iota(void) {
    return (vec){0, 1, 2, 3, 4, 5, 6, 7};
}

INLINE vec_mask vec_lanes(int64_t first, int64_t end) {
    return (vec_mask)((1U << end) - (1U << first));
}

INLINE vec vec_load_some(const uint64_t *from, vec_mask mask) {
    return (vec)_mm512_maskz_loadu_epi64(mask, from);
}

INLINE void vec_store_some(uint64_t *to, vec_mask mask, vec v) {
    _mm512_mask_storeu_epi64(to, mask, (__m512i)v);
}

INLINE vec vec_pick(vec x, vec y, vec indices) {
    return (vec)_mm512_permutex2var_epi64((__m512i)x, (__m512i)indices, (__m512i)y);
}

INLINE vec vec_alternate(vec x, vec y) {
    return (vec)_mm512_mask_blend_epi64(0xaa, (__m512i)x, (__m512i)y);
}

INLINE void vec_transpose(vec *rows) {
    vec pairs[8], fours[8];
    UNROLLED_FOR (int i = 0; i < 8; i += 2) {
        pairs[i] = (vec)_mm512_unpacklo_epi64((__m512i)rows[i], (__m512i)rows[i + 1]);
        pairs[i + 1] = (vec)_mm512_unpackhi_epi64((__m512i)rows[i], (__m512i)rows[i + 1]);
    }
    UNROLLED_FOR (int j = 0; j < 4; j++) {
        int i = j + (j & 2);
        fours[i] = (vec)_mm512_shuffle_i64x2((__m512i)pairs[i], (__m512i)pairs[i + 2], 0x88);
        fours[i + 2] = (vec)_mm512_shuffle_i64x2((__m512i)pairs[i], (__m512i)pairs[i + 2], 0xdd);
    }
    UNROLLED_FOR (int i = 0; i < 4; i++) {
        rows[i] = (vec)_mm512_shuffle_i64x2((__m512i)fours[i], (__m512i)fours[i + 4], 0x88);
        rows[i + 4] = (vec)_mm512_shuffle_i64x2((__m512i)fours[i], (__m512i)fours[i + 4], 0xdd);
    }
}

INLINE uint64_t vec_low_bits(vec v) {
    return _mm512_test_epi64_mask((__m512i)v, _mm512_set1_epi64(1));
}

/* The products of the low halves. */
INLINE vec vec_mul32(vec a, vec b) {
    return (vec)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

INLINE vec vec_below(vec a, vec b, vec x, vec y) {
    return (vec)_mm512_mask_blend_epi64(_mm512_cmplt_epu64_mask((__m512i)a, (__m512i)b), (__m512i)y,
                                        (__m512i)x);
}
