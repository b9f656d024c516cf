/* Packing a block of b from wherever its words lie. Lanes past the last column hold anything. */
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

static source describe(const int64_t *at, int64_t count) {
    int64_t low = at[0], high = at[0];
    for (int64_t i = 1; i < count; i++) {
        low = trf_least(low, at[i]);
        high = trf_most(high, at[i]);
    }
    int64_t span = high - low + 1;
    return (source){.picks = (vec_load(at) - (uint64_t)low) & (2 * LANES - 1),
                    .masks = {vec_first(span), vec_first(span - LANES)},
                    .start = low,
                    .kind = count == LANES && contiguous(at, count) ? WHOLE
                            : span <= (int64_t)2 * LANES            ? NEARBY
                                                                    : APART};
}

INLINE void transpose_square(uint64_t *to, const uint64_t *b, const int64_t *at, int64_t count) {
    vec square[LANES];
    UNROLLED for (int64_t lane = 0; lane < LANES; lane++) square[lane] =
        vec_load(b + at[lane < count ? lane : 0]);
    vec_transpose(square);
    UNROLLED for (int64_t k = 0; k < LANES; k++) vec_store(to + k * TILE_WIDTH, square[k]);
}

/* For columns that lie apart, which are often contiguous along k. */
static void pack_apart(uint64_t *restrict to, const uint64_t *restrict b, const int64_t *at,
                       int64_t count, const int64_t *steps, int64_t depth) {
    for (int64_t k = 0; k < depth;)
        if (k + LANES <= depth && steps[k + LANES - 1] == steps[k] + LANES - 1 &&
            contiguous(steps + k, LANES)) {
            transpose_square(to + k * TILE_WIDTH, b + steps[k], at, count);
            k += LANES;
        } else {
            UNROLLED for (int64_t lane = 0; lane < LANES; lane++) to[k * TILE_WIDTH + lane] =
                b[steps[k] + at[lane < count ? lane : 0]];
            k++;
        }
}

INLINE void pack_rows(uint64_t *restrict to, const uint64_t *restrict b, const source *from,
                      const int64_t *steps, int64_t depth) {
    b += from->start;
    if (from->kind == WHOLE)
        for (int64_t k = 0; k < depth; k++)
            vec_store(to + k * TILE_WIDTH, vec_load(b + steps[k]));
    else if (from->kind == NEARBY)
        for (int64_t k = 0; k < depth; k++)
            vec_store(to + k * TILE_WIDTH,
                      vec_pick(vec_load_some(b + steps[k], from->masks[0]),
                               vec_load_some(b + steps[k] + LANES, from->masks[1]), from->picks));
}

void LEVEL(pack_panels)(block *work, const uint64_t *b) {
    enum { VECTORS = 64 };
    const int64_t *steps = work->k.at[TRF_IN_B], depth = work->k.count;
    const int64_t vectors = trf_pieces(work->n.count, LANES);
    for (int64_t first = 0; first < vectors; first += VECTORS) {
        const int64_t count = trf_least(VECTORS, vectors - first);
        const columns *to = work->vectors + first;
        source from[VECTORS];
        for (int64_t j = 0; j < count; j++) {
            const int64_t *at = work->n.at[TRF_IN_B] + (first + j) * LANES;
            from[j] = describe(at, to[j].count);
            if (from[j].kind == APART)
                pack_apart(work->packed + to[j].b, b, at, to[j].count, steps, depth);
        }
        for (int64_t k = 0; k < depth; k += ROWS)
            for (int64_t j = 0; j < count; j++)
                pack_rows(work->packed + to[j].b + k * TILE_WIDTH, b, &from[j], steps + k,
                          trf_least(ROWS, depth - k));
    }
}
