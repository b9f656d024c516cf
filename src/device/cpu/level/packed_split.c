/* Packed products of whole words, for Intel's processors. See packed.h.
 *
 * Their 64-bit multiplication takes three times as long as a 52-bit or a 16-bit one. With
 * x = low + 2^51 top, Winograd's identity serves the lows, whose sums fit 52 bits. The products of
 * a low and a top matter only modulo 2^13, so one instruction does all four, on the words' 16-bit
 * ends, which are a group's third row. */
#include "device/cpu/level/block.h"

#define ARITHMETIC trf_ifma_split
#define CYCLES 0.8
#define VECTORS 1 /* each sum takes three registers */
#define ENCODES
enum { BITS = 64, STEPS = 2, WORDS = 3, LOW_BITS = 51 };

typedef struct running_sum {
    __m512i low, high, ends;
} running_sum;

/* The ends of b's words are in the opposite order to a's. */
INLINE void encode(vec *group, bool of_b) {
    const uint64_t low = ((uint64_t)1 << LOW_BITS) - 1;
    const uint32_t bottom = 8 << 8, top = LOW_BITS | (LOW_BITS + 8) << 8; /* two bytes' places */
    const __m512i places = _mm512_set1_epi32((int)(of_b ? top | bottom << 16 : bottom | top << 16));
    __m512i ends = _mm512_multishift_epi64_epi8(places, (__m512i)group[0]);
    ends = _mm512_mask_multishift_epi64_epi8(ends, 0xf0f0f0f0f0f0f0f0U, places, (__m512i)group[1]);
    group[0] &= low;
    group[1] &= low;
    group[2] = (vec)ends;
}

INLINE running_sum add_group(running_sum sum, const vec *a, const vec *b) {
    __m512i x = (__m512i)(a[0] + b[1]), y = (__m512i)(a[1] + b[0]);
    sum.low = _mm512_madd52lo_epu64(sum.low, x, y);
    sum.high = _mm512_madd52hi_epu64(sum.high, x, y);
    /* Given the intrinsic, GCC copies and spills these sums. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum.ends) : "v"(a[2]), "v"(b[2]));
    return sum;
}

INLINE vec value_of(running_sum sum) {
    vec ends = (vec)sum.ends + ((vec)sum.ends >> 32);
    return (vec)sum.low + ((vec)sum.high << 52) + (ends << LOW_BITS);
}

#include "device/cpu/level/packed.h"
