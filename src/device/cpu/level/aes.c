/* AES-128: by the processor's instructions where the level has them, else by OpenSSL. */
#include "device/cpu/level/kernels.h"

#if LANES == 1
#include <openssl/evp.h>

bool LEVEL(set_key)(trf_cipher *cipher, const uint8_t key[16]) {
    if (!cipher->context)
        cipher->context = EVP_CIPHER_CTX_new();
    return cipher->context &&
           EVP_EncryptInit_ex(cipher->context, EVP_aes_128_ecb(), NULL, key, NULL) == 1;
}

void LEVEL(encrypt)(trf_cipher *cipher, uint64_t *out, const uint64_t *in, int64_t words) {
    int bytes = (int)words * 8, written = 0;
    if (!cipher->context ||
        EVP_EncryptUpdate(cipher->context, (uint8_t *)out, &written, (const uint8_t *)in, bytes) !=
            1 ||
        written != bytes)
        cipher->failed = true;
}

void LEVEL(random)(trf_cipher *cipher, uint64_t *out, uint64_t stream, int64_t first,
                   int64_t count) {
    uint64_t blocks[TRF_TILE];
    for (int64_t i = 0; i < count; i += 2) {
        blocks[i] = (uint64_t)(first + i) / 2;
        blocks[i + 1] = stream;
    }
    LEVEL(encrypt)(cipher, blocks, blocks, count + count % 2);
    memcpy(out, blocks, (size_t)count * sizeof *out);
}

#else
#include "device/cpu/level/aes.h"

bool LEVEL(set_key)(trf_cipher *cipher, const uint8_t key[16]) {
    static const uint8_t constants[10] = {1, 2, 4, 8, 16, 32, 64, 128, 27, 54};
    __m128i *keys = (__m128i *)cipher->rounds;
    keys[0] = _mm_loadu_si128((const __m128i *)key);
    for (int round = 0; round < 10; round++) {
        /* With the rotated last word in all four columns, a last round is just SubWord. */
        __m128i word = _mm_shuffle_epi8(keys[round], _mm_set1_epi32(0x0c0f0e0d));
        __m128i sums = keys[round] ^ _mm_slli_si128(keys[round], 4);
        sums ^= _mm_slli_si128(sums, 8);
        keys[round + 1] = sums ^ _mm_aesenclast_si128(word, _mm_set1_epi32(constants[round]));
    }
    return true;
}

void LEVEL(encrypt)(trf_cipher *cipher, uint64_t *out, const uint64_t *in, int64_t words) {
    encrypt_words(cipher, out, in, vec_splat(0), words);
}

void LEVEL(random)(trf_cipher *cipher, uint64_t *out, uint64_t stream, int64_t first,
                   int64_t count) {
    draw_words(cipher, out, stream, first, count);
}

#endif
