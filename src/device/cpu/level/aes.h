/* AES-128 by the processor's instructions: VAES if the file is compiled with it, else AES-NI. */
#ifndef TRF_DEVICE_CPU_LEVEL_AES_H
#define TRF_DEVICE_CPU_LEVEL_AES_H

#include "device/cpu/level/kernels.h"

/* BLOCKS vectors at once hide the latency of a round. */
#ifdef __VAES__
enum { BLOCKS = 8 };

#if LANES == 8
INLINE vec round_key(const trf_cipher *cipher, int round) {
    return (vec)_mm512_broadcast_i32x4(_mm_load_si128((const __m128i *)cipher->rounds[round]));
}

INLINE vec aes_round(vec v, vec key, bool last) {
    return (vec)(last ? _mm512_aesenclast_epi128((__m512i)v, (__m512i)key)
                      : _mm512_aesenc_epi128((__m512i)v, (__m512i)key));
}
#else
INLINE vec round_key(const trf_cipher *cipher, int round) {
    return (vec)_mm256_broadcastsi128_si256(_mm_load_si128((const __m128i *)cipher->rounds[round]));
}

INLINE vec aes_round(vec v, vec key, bool last) {
    return (vec)(last ? _mm256_aesenclast_epi128((__m256i)v, (__m256i)key)
                      : _mm256_aesenc_epi128((__m256i)v, (__m256i)key));
}
#endif

INLINE void encrypt_vectors(const trf_cipher *cipher, vec *v, int count) {
    UNROLLED_FOR (int round = 0; round <= 10; round++) {
        vec key = round_key(cipher, round);
        UNROLLED_FOR (int i = 0; i < count; i++)
            v[i] = round ? aes_round(v[i], key, round == 10) : v[i] ^ key;
    }
}
#else
enum { BLOCKS = 4 };

INLINE void encrypt_vectors(const trf_cipher *cipher, vec *v, int count) {
    const __m128i *keys = (const __m128i *)cipher->rounds;
    __m128i x[2 * BLOCKS];
    UNROLLED_FOR (int i = 0; i < 2 * count; i++)
        x[i] = keys[0] ^ (i % 2 ? _mm256_extracti128_si256((__m256i)v[i / 2], 1)
                                : _mm256_castsi256_si128((__m256i)v[i / 2]));
    UNROLLED_FOR (int round = 1; round < 10; round++)
        UNROLLED_FOR (int i = 0; i < 2 * count; i++)
            x[i] = _mm_aesenc_si128(x[i], keys[round]);
    UNROLLED_FOR (int i = 0; i < 2 * count; i += 2)
        v[i / 2] = (vec)_mm256_set_m128i(_mm_aesenclast_si128(x[i + 1], keys[10]),
                                         _mm_aesenclast_si128(x[i], keys[10]));
}
#endif

/* Encrypts `in`, or if that is NULL the blocks that count up from those in `counter`. */
INLINE void encrypt_words(const trf_cipher *cipher, uint64_t *out, const uint64_t *in, vec counter,
                          int64_t words) {
    const vec step = (~vec_iota() & 1) * (LANES / 2);
    const int64_t stride = (int64_t)BLOCKS * LANES;
    int64_t done = 0;
    for (; done + stride <= words; done += stride) {
        vec v[BLOCKS];
        UNROLLED_FOR (int64_t i = 0; i < BLOCKS; i++, counter += step)
            v[i] = in ? vec_load(in + done + i * LANES) : counter;
        encrypt_vectors(cipher, v, BLOCKS);
        UNROLLED_FOR (int64_t i = 0; i < BLOCKS; i++)
            vec_store(out + done + i * LANES, v[i]);
    }
    for (; done < words; done += LANES, counter += step) {
        vec_mask mask = vec_first(words - done);
        vec v = in ? vec_load_some(in + done, mask) : counter;
        encrypt_vectors(cipher, &v, 1);
        vec_store_some(out + done, mask, v);
    }
}

INLINE void draw_words(trf_cipher *cipher, uint64_t *out, uint64_t stream, int64_t first,
                       int64_t count) {
    vec upper = 0 - (vec_iota() & 1), numbers = (vec_iota() + (uint64_t)first) >> 1;
    encrypt_words(cipher, out, NULL, (upper & stream) | (~upper & numbers), count);
}

#endif
