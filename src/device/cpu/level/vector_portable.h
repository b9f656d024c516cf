/* Vectors of one word, which any processor has. Included by vector.h. */
#define LEVEL(name) trf_portable_##name
#define LEVEL_NAME "portable"
#define LANES 1
#define ACCUMULATOR_VECTORS 8
#define PACKED_ROWS 2 /* a multiple of LANES */
#define PACKED_VECTORS 2
#define TILE_ROWS 3
#define TILE_VECTORS 2

typedef uint64_t vec;
typedef bool vec_mask;

#define vec_sar trf_sar
#define vec_mulhi trf_mulhi

/* The lanes in [first, end), within 0 to LANES. */
INLINE vec_mask vec_lanes(int64_t first, int64_t end) {
    return first < end;
}

/* The other lanes are zero. */
INLINE vec vec_load_some(const uint64_t *from, vec_mask mask) {
    return mask ? *from : 0;
}

INLINE void vec_store_some(uint64_t *to, vec_mask mask, vec v) {
    if (mask)
        *to = v;
}

/* Lane i becomes lane indices[i], modulo 2 LANES, of x and y side by side. */
INLINE vec vec_pick(vec x, vec y, vec indices) {
    return indices & 1 ? y : x;
}

/* The even lanes of x, and the odd lanes of y. */
INLINE vec vec_alternate(vec x, vec y) {
    (void)y;
    return x;
}

/* Transposes the square of LANES vectors. */
INLINE void vec_transpose(const vec *rows) {
    (void)rows;
}

/* Lane i holds i. */
INLINE vec vec_iota(void) {
    return 0;
}

/* The lowest bit of each lane. */
INLINE uint64_t vec_low_bits(vec v) {
    return v & 1;
}

/* a < b ? x : y, unsigned. */
INLINE vec vec_below(vec a, vec b, vec x, vec y) {
    return a < b ? x : y;
}
