/* Vectors of LANES words, for the instruction set that this file is compiled with. C's operators
 * work on them lane by lane. A mask picks lanes; memory under the other lanes is never touched. */
#ifndef TRF_DEVICE_CPU_LEVEL_VECTOR_H
#define TRF_DEVICE_CPU_LEVEL_VECTOR_H

#include <string.h>

#include "device/cpu/level.h"
#include "device/elementwise.h"

/* For bodies that are specialized by constant arguments, and loops over arrays that must stay in
 * the processor's registers. */
#if defined __SANITIZE_ADDRESS__ /* specialized, the checks take minutes to compile */
#define INLINE static inline
#define UNROLLED_FOR for
#elif defined __clang__
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR _Pragma("clang loop unroll(full)") for
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR _Pragma("GCC unroll 16") for
#endif

/* Stops the compiler from vectorizing a loop of scattered loads, which only slows it. */
#define KEEP_SCALAR(word) __asm__("" : "+r"(word))

#if defined TRF_LEVEL_avx512
#include "device/cpu/level/vector_avx512.h"
#elif defined TRF_LEVEL_avx2
#include "device/cpu/level/vector_avx2.h"
#else
#include "device/cpu/level/vector_portable.h"
#endif

INLINE vec vec_splat(uint64_t word) {
    return (vec){0} + word;
}

INLINE vec vec_load(const void *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void vec_store(void *to, vec v) {
    memcpy(to, &v, sizeof v);
}

/* The first `count` lanes, for any count. */
INLINE vec_mask vec_first(int64_t count) {
    return vec_lanes(0, trf_most(0, trf_least(count, LANES)));
}

/* The first `count` <= LANES of the words that lie `stride` <= 2 apart. */
INLINE vec vec_load_spaced(const uint64_t *in, int64_t stride, int64_t count) {
    if (stride == 0)
        return vec_splat(*in);
    if (stride == 1)
        return vec_load_some(in, vec_first(count));
    return vec_pick(vec_load_some(in, vec_first(2 * count - 1)),
                    vec_load_some(in + LANES, vec_first(2 * count - 1 - LANES)), vec_iota() << 1);
}

enum { LINE_WORDS = 8 };

INLINE void prefetch_words(const uint64_t *words, int64_t count) {
    UNROLLED_FOR (int64_t i = 0; i < count; i += LINE_WORDS)
        __builtin_prefetch(words + i, 0, 2);
}

INLINE uint64_t vec_total(vec v) {
    uint64_t words[LANES], total = 0;
    vec_store(words, v);
    for (int i = 0; i < LANES; i++)
        total += words[i];
    return total;
}

#if LANES > 1
typedef int64_t signed_vec __attribute__((vector_size(sizeof(vec))));

INLINE vec vec_sar(vec a, vec count) {
    return (vec)((signed_vec)a >> (signed_vec)count);
}

INLINE vec vec_mulhi(vec a, vec b) {
    vec middle = vec_mul32(a >> 32, b) + (vec_mul32(a, b) >> 32);
    return vec_mul32(a >> 32, b >> 32) + (middle >> 32) +
           ((vec_mul32(a, b >> 32) + (middle & UINT32_MAX)) >> 32);
}
#endif

#ifndef TRF_LEVEL_avx2
/* A running sum of products. Start it as {0}. */
typedef struct vec_sum {
    vec value;
} vec_sum;

INLINE vec_sum vec_sum_add(vec_sum sum, vec a, vec b) {
    return (vec_sum){sum.value + a * b};
}

INLINE vec vec_sum_value(vec_sum sum) {
    return sum.value;
}
#endif

#endif
