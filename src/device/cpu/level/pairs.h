/* The arithmetic of the packed product, two steps of k at a time. By Winograd's inner product,
 * which is exact in the ring,
 *
 *     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 *
 * The last two terms belong to a row or a column alone and are summed while packing, so half of the
 * multiplications become additions, for which processors have more units. */
#ifndef TRF_DEVICE_CPU_LEVEL_PAIRS_H
#define TRF_DEVICE_CPU_LEVEL_PAIRS_H

#include "device/cpu/level/vector.h"

/* Steps 0 and 1 of some rows of a or columns of b. `ends` is stored only if PAIR_WORDS is 3. */
typedef struct pair {
    vec first, second, ends;
} pair;

#ifdef TRF_LEVEL_ifma
/* Intel's 64-bit multiplication takes three times as long as a 52-bit or a 16-bit one. With
 * x = low + 2^51 top, the identity serves the lows, whose sums fit 52 bits. The products of a low
 * and a top matter only modulo 2^13, so one instruction does all four, on the words' 16-bit ends.
 */
enum { PAIR_WORDS = 3, LOW_BITS = 51 };

typedef struct pair_sum {
    __m512i low, high, ends;
} pair_sum;

/* The ends of b's words are in the opposite order to a's. */
INLINE pair pair_of(vec first, vec second, bool of_b) {
    const uint64_t low = ((uint64_t)1 << LOW_BITS) - 1;
    const uint32_t bottom = 8 << 8, top = LOW_BITS | (LOW_BITS + 8) << 8; /* two bytes' places */
    const __m512i places = _mm512_set1_epi32((int)(of_b ? top | bottom << 16 : bottom | top << 16));
    __m512i ends = _mm512_multishift_epi64_epi8(places, (__m512i)first);
    ends = _mm512_mask_multishift_epi64_epi8(ends, 0xf0f0f0f0f0f0f0f0U, places, (__m512i)second);
    return (pair){first & low, second & low, (vec)ends};
}

INLINE pair_sum pair_sum_add(pair_sum sum, pair a, pair b) {
    __m512i x = (__m512i)(a.first + b.second), y = (__m512i)(a.second + b.first);
    sum.low = _mm512_madd52lo_epu64(sum.low, x, y);
    sum.high = _mm512_madd52hi_epu64(sum.high, x, y);
    /* Given the intrinsic, GCC copies and spills these sums. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum.ends) : "v"(a.ends), "v"(b.ends));
    return sum;
}

INLINE vec pair_sum_value(pair_sum sum) {
    vec ends = (vec)sum.ends + ((vec)sum.ends >> 32);
    return (vec)sum.low + ((vec)sum.high << 52) + (ends << LOW_BITS);
}
#else
enum { PAIR_WORDS = 2 };

typedef vec_sum pair_sum;

INLINE pair pair_of(vec first, vec second, bool of_b) {
    (void)of_b;
    return (pair){.first = first, .second = second};
}

/* Adds the pair's products, and the two terms that are taken away later. Start a sum as {0}. */
INLINE pair_sum pair_sum_add(pair_sum sum, pair a, pair b) {
    return vec_sum_add(sum, a.first + b.second, a.second + b.first);
}

INLINE vec pair_sum_value(pair_sum sum) {
    return vec_sum_value(sum);
}
#endif

#endif
