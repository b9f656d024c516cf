#include "device/cuda/keys.h"

#include "device/point.h"

#include <string.h>

/* Bytes are elements of AES's field, held in the low bits of a word. */
static uint32_t doubled(uint32_t x) {
    return x << 1 ^ (x >> 7) * 0x11b;
}

static uint32_t product(uint32_t x, uint32_t y) {
    uint32_t sum = 0;
    for (int i = 0; i < 8; i++, x = doubled(x))
        sum ^= x * (y >> i & 1);
    return sum;
}

/* The S-box, computed and not looked up: the inverse x^254, then the affine map. */
static uint32_t substituted(uint32_t x) {
    uint32_t inverse = 1;
    for (int i = 0; i < 7; i++) {
        x = product(x, x);
        inverse = product(inverse, x);
    }
    uint32_t spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
    return (spread ^ spread >> 8 ^ 0x63) & 255;
}

static void expand(uint32_t words[TRF_GPU_ROUND_KEYS], const void *key) {
    memcpy(words, key, 16);
    for (uint32_t i = 4, constant = 1; i < TRF_GPU_ROUND_KEYS; i++) {
        uint32_t mix = words[i - 1];
        if (i % 4 == 0) {
            mix = constant;
            for (int byte = 0; byte < 4; byte++)
                mix ^= substituted(words[i - 1] >> 8 * ((byte + 1) % 4) & 255) << 8 * byte;
            constant = doubled(constant);
        }
        words[i] = words[i - 4] ^ mix;
    }
}

void trf_gpu_expand_keys(trf_gpu_state *state, const uint8_t keys[TRF_RANDOM_KEYS][16]) {
    for (uint32_t x = 0; x < 256; x++) {
        uint32_t s = substituted(x);
        state->aes[x] = doubled(s) | s << 8 | s << 16 | (doubled(s) ^ s) << 24;
    }
    for (int i = 0; i < TRF_RANDOM_KEYS; i++)
        expand(state->round_keys[i], keys[i]);
    expand(state->point_keys, TRF_POINT_KEY);
}
