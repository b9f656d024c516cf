/* PACK and UNPACK. Eight elements fill exactly `width` bytes, so the vector loops take groups of
 * eight with the same shuffles and shifts, and leave the rest to the plain ones. */
#include "device/cpu/level/kernels.h"

/* The widest element that a word holds wherever in its first byte the element starts. */
enum { WIDEST_SHIFTED = 57 };

static uint64_t low_mask(int64_t width) {
    return ((uint64_t)1 << width) - 1;
}

static int64_t packed_bytes(int64_t width, int64_t count) {
    return trf_divide_up(count * width, 64) * 8;
}

/* Starts at element `first`, a multiple of 8, and leaves the bytes before it as they are. */
static void pack_plain(uint64_t *packed, const uint64_t *in, int64_t width, int64_t first,
                       int64_t count) {
    int64_t filled = first * width % 64;
    packed += first * width / 64;
    uint64_t word = filled ? *packed & low_mask(filled) : 0;
    for (int64_t i = first; i < count; i++) {
        uint64_t element = in[i] & low_mask(width);
        word |= element << filled;
        filled += width;
        if (filled >= 64) {
            *packed++ = word;
            filled -= 64;
            word = element >> (width - filled);
        }
    }
    if (filled)
        *packed = word;
}

static int64_t pack_bits(uint64_t *packed, const uint64_t *in, int64_t count) {
    for (int64_t i = 0; i + 8 <= count; i += 8) {
        uint64_t byte = 0;
        UNROLLED_FOR (int lane = 0; lane < 8; lane += LANES)
            byte |= vec_low_bits(vec_load(in + i + lane)) << lane;
        ((uint8_t *)packed)[i / 8] = (uint8_t)byte;
    }
    return count / 8 * 8;
}

/* Below 8 bits a group fits a word. */
INLINE uint64_t join_group(const uint64_t *in, int64_t width) {
#if LANES == 8
    uint64_t low_bytes = (uint64_t)_mm_cvtsi128_si64(_mm512_cvtepi64_epi8((__m512i)vec_load(in)));
    return _pext_u64(low_bytes, low_mask(width) * 0x0101010101010101);
#else
    vec placed = vec_splat(0);
    UNROLLED_FOR (uint64_t lane = 0; lane < 8; lane += LANES)
        placed |= (vec_load(in + lane) & low_mask(width)) << (vec_iota() + lane) * (uint64_t)width;
    return vec_total(placed);
#endif
}

/* Stores a whole word for each group; the next store mends its upper bytes. */
static int64_t pack_narrow(uint8_t *bytes, const uint64_t *in, int64_t width, int64_t count) {
    const uint8_t *end = bytes + packed_bytes(width, count);
    int64_t i = 0;
    for (; i + 8 <= count && end - bytes >= 8; i += 8, bytes += width) {
        uint64_t word = join_group(in + i, width);
        memcpy(bytes, &word, sizeof word);
    }
    return i;
}

#if LANES == 8
/* Each element is shifted to its place within a byte. From 8 bits up a byte takes bits from at
 * most one even and one odd element, so two byte shuffles put everything in place. */
static int64_t pack_groups(uint64_t *packed, const uint64_t *in, int64_t width, int64_t count) {
    uint8_t *bytes = (uint8_t *)packed;
    const vec starts = vec_iota() * (uint64_t)width;
    const __m512i byte_numbers = (__m512i)(vec_iota() * 0x0808080808080808 + 0x0706050403020100);
    __m512i sources[2] = {byte_numbers, byte_numbers};
    __mmask64 taken[2] = {0, 0};
    UNROLLED_FOR (int64_t lane = 0; lane < 8; lane++) {
        int64_t first = lane * width / 8, end = ((lane + 1) * width + 7) / 8;
        __mmask64 span = low_mask(end) - low_mask(first);
        sources[lane % 2] = _mm512_mask_add_epi8(sources[lane % 2], span, byte_numbers,
                                                 _mm512_set1_epi8((char)(8 * lane - first)));
        taken[lane % 2] |= span;
    }
    for (int64_t i = 0; i + 8 <= count; i += 8, bytes += width) {
        __m512i v = (__m512i)((vec_load(in + i) & low_mask(width)) << (starts & 7));
        _mm512_mask_storeu_epi8(bytes, low_mask(width),
                                _mm512_maskz_permutexvar_epi8(taken[0], sources[0], v) |
                                    _mm512_maskz_permutexvar_epi8(taken[1], sources[1], v));
    }
    return count / 8 * 8;
}
#else
/* Stores a whole word for each element, from the byte where it starts and so with the last bits of
 * the element before. The next store mends its upper bytes. */
static int64_t pack_groups(uint64_t *packed, const uint64_t *in, int64_t width, int64_t count) {
    pack_plain(packed, in, width, 0, 8); /* nothing comes before these */
    uint8_t *bytes = (uint8_t *)packed + width;
    int64_t i = 8;
    for (; i + 16 <= count; i += 8, bytes += width)
        UNROLLED_FOR (uint64_t first = 0; first < 8; first += LANES) {
            const vec shifts = (vec_iota() + first) * (uint64_t)width & 7;
            const vec before = vec_load(in + i + first - 1) & low_mask(width);
            uint64_t words[LANES];
            vec_store(words,
                      vec_load(in + i + first) << shifts | before >> ((uint64_t)width - shifts));
            UNROLLED_FOR (uint64_t lane = 0; lane < LANES; lane++)
                memcpy(bytes + (first + lane) * (uint64_t)width / 8, &words[lane], sizeof *words);
        }
    return i;
}
#endif

void LEVEL(pack)(uint64_t *packed, const uint64_t *in, int64_t width, int64_t count) {
    int64_t done = 0;
    if (width == 1)
        done = pack_bits(packed, in, count);
    else if (width < 8)
        done = pack_narrow((uint8_t *)packed, in, width, count);
    else if (width <= WIDEST_SHIFTED && count >= 16)
        done = pack_groups(packed, in, width, count);
    pack_plain(packed, in, width, done, count);
}

static int64_t unpack_bits(uint64_t *out, const uint64_t *packed, int64_t count) {
    for (int64_t i = 0; i + 64 <= count; i += 64) {
        vec word = vec_splat(packed[i / 64]);
        UNROLLED_FOR (uint64_t bit = 0; bit < 64; bit += LANES)
            vec_store(out + i + bit, word >> (vec_iota() + bit) & 1);
    }
    return count / 64 * 64;
}

/* The LANES elements that start `skip` < 8 bits into v. */
INLINE vec unpack_vector(vec v, uint64_t skip, int64_t width) {
    vec starts = vec_iota() * (uint64_t)width + skip;
    vec low = vec_pick(v, v, starts >> 6), high = vec_pick(v, v, (starts >> 6) + 1);
    return (low >> (starts & 63) | high << 1 << (~starts & 63)) & low_mask(width);
}

static int64_t unpack_groups(uint64_t *out, const uint8_t *bytes, int64_t width, int64_t count,
                             int64_t readable) {
    const uint8_t *end = bytes + packed_bytes(width, readable);
    int64_t i = 0;
    for (; i + 8 <= count && end - bytes >= (8 - LANES) * width / 8 + (int64_t)sizeof(vec);
         i += 8, bytes += width)
        UNROLLED_FOR (int64_t lane = 0; lane < 8; lane += LANES) {
            uint64_t start = (uint64_t)(lane * width);
            vec_store(out + i + lane, unpack_vector(vec_load(bytes + start / 8), start % 8, width));
        }
#if LANES == 8
    for (; i + 8 <= count; i += 8, bytes += width)
        vec_store(out + i,
                  unpack_vector((vec)_mm512_maskz_loadu_epi8(low_mask(width), bytes), 0, width));
#endif
    return i;
}

void LEVEL(unpack)(uint64_t *out, const uint64_t *packed, int64_t width, int64_t count,
                   int64_t readable) {
    int64_t done = 0;
    if (width == 1)
        done = unpack_bits(out, packed, count);
    else if (LANES > 1 || width <= WIDEST_SHIFTED)
        done = unpack_groups(out, (const uint8_t *)packed, width, count, readable);
    for (int64_t i = done; i < count; i++) {
        uint64_t start = (uint64_t)(i * width), last = start + (uint64_t)width - 1;
        uint64_t low = packed[start / 64], high = packed[last / 64];
        out[i] = (low >> start % 64 | high << 1 << (63 - start % 64)) & low_mask(width);
    }
}
