/* The codecs of the level avx2, for a processor that encrypts two blocks at once. */
#include "device/cpu/level/aes.h"

static void encrypt(trf_cipher *cipher, uint64_t *out, const uint64_t *in, int64_t words) {
    encrypt_words(cipher, out, in, vec_splat(0), words);
}

const trf_codecs trf_vaes_codecs = {LEVEL(set_key), encrypt, draw_words, LEVEL(pack),
                                    LEVEL(unpack)};
