/* Packing panels from wherever their words lie. Lanes past the last column hold anything. */
#include "device/cpu/level/block.h"

/* Rows are packed this many at a time, which keeps the streams from memory few and long. */
enum { ROWS = 8 };

/* How to read a vector of columns. */
typedef struct source {
    vec picks;
    vec_mask masks[2];
    int64_t start;
    enum { WHOLE, NEARBY, APART } kind; /* contiguous, within two vectors, or neither */
} source;

INLINE source describe(const int64_t *at, int64_t count) {
    if (count == LANES && contiguous(at, LANES))
        return (source){.start = at[0], .kind = WHOLE};
    int64_t low = at[0], high = at[0];
    for (int64_t i = 1; i < count; i++) {
        low = trf_least(low, at[i]);
        high = trf_most(high, at[i]);
    }
    int64_t span = high - low + 1;
    return (source){.picks = (vec_load(at) - (uint64_t)low) & (2 * LANES - 1),
                    .masks = {vec_first(span), vec_first(span - LANES)},
                    .start = low,
                    .kind = span <= (int64_t)2 * LANES ? NEARBY : APART};
}

INLINE void transpose_square(uint64_t *to, const uint64_t *b, const int64_t *at, int64_t count,
                             int64_t width) {
    vec square[LANES];
    UNROLLED_FOR (int64_t lane = 0; lane < LANES; lane++)
        square[lane] = vec_load(b + at[lane < count ? lane : 0]);
    vec_transpose(square);
    UNROLLED_FOR (int64_t k = 0; k < LANES; k++)
        vec_store(to + k * width, square[k]);
}

/* For columns that lie apart, which are often contiguous along k. */
INLINE void pack_apart(uint64_t *restrict to, const uint64_t *restrict b, const int64_t *at,
                       int64_t count, const int64_t *steps, int64_t depth, int64_t width) {
    for (int64_t k = 0; k < depth;)
        if (k + LANES <= depth && contiguous(steps + k, LANES)) {
            transpose_square(to + k * width, b + steps[k], at, count, width);
            k += LANES;
        } else {
            UNROLLED_FOR (int64_t lane = 0; lane < LANES; lane++)
                to[k * width + lane] = b[steps[k] + at[lane < count ? lane : 0]];
            k++;
        }
}

INLINE void pack_rows(uint64_t *restrict to, const uint64_t *restrict b, const source *from,
                      const int64_t *steps, int64_t depth, int64_t width) {
    b += from->start;
    if (from->kind == WHOLE)
        for (int64_t k = 0; k < depth; k++)
            vec_store(to + k * width, vec_load(b + steps[k]));
    else if (from->kind == NEARBY)
        for (int64_t k = 0; k < depth; k++)
            vec_store(to + k * width,
                      vec_pick(vec_load_some(b + steps[k], from->masks[0]),
                               vec_load_some(b + steps[k] + LANES, from->masks[1]), from->picks));
}

void LEVEL(copy_to_panels)(const panels *to, const uint64_t *b, const int64_t *at, int64_t count,
                           const int64_t *steps, int64_t depth) {
    enum { VECTORS = 64 };
    const int64_t width = to->width;
    for (int64_t first = 0; first < count; first += (int64_t)VECTORS * LANES) {
        const int64_t vectors = trf_least(VECTORS, trf_divide_up(count - first, LANES));
        source from[VECTORS];
        uint64_t *places[VECTORS];
        bool by_rows = false;
        for (int64_t j = 0; j < vectors; j++) {
            int64_t column = first + j * LANES, lanes = trf_least(LANES, count - column);
            places[j] = panel_column(to, column);
            from[j] = describe(at + column, lanes);
            if (from[j].kind == APART)
                pack_apart(places[j], b, at + column, lanes, steps, depth, width);
            else
                by_rows = true;
        }
        for (int64_t k = 0; by_rows && k < depth; k += ROWS)
            for (int64_t j = 0; j < vectors; j++)
                pack_rows(places[j] + k * width, b, &from[j], steps + k, trf_least(ROWS, depth - k),
                          width);
    }
}
