/* Products with few rows: words of a, broadcast, times vectors of b, both read where they lie. */
#include "device/cpu/level/block.h"

typedef struct matrices {
    const uint64_t *a, *b;
    uint64_t *c;
} matrices;

INLINE void tile(const block *work, const matrices *x, int64_t row, const columns *to, int rows,
                 int vectors) {
    const indices *m = &work->m, *k = &work->k;
    const uint64_t *a[TILE_ROWS], *b[TILE_VECTORS];
    uint64_t *c[TILE_ROWS];
    vec_sum sums[TILE_VECTORS][TILE_ROWS];
    UNROLLED_FOR (int j = 0; j < vectors; j++)
        b[j] = x->b + to[j].b;
    UNROLLED_FOR (int i = 0; i < rows; i++) {
        a[i] = x->a + m->at[TRF_IN_A][row + i];
        c[i] = x->c + m->at[TRF_IN_C][row + i];
        UNROLLED_FOR (int j = 0; j < vectors; j++) {
            sums[j][i] = (vec_sum){0};
            __builtin_prefetch(c[i] + to[j].c, 1);
        }
    }
    for (int64_t step = 0; step < k->count; step++) {
        vec across[TILE_VECTORS];
        UNROLLED_FOR (int j = 0; j < vectors; j++)
            across[j] = vec_load(b[j] + k->at[TRF_IN_B][step]);
        UNROLLED_FOR (int i = 0; i < rows; i++) {
            vec down = vec_splat(a[i][k->at[TRF_IN_A][step]]);
            UNROLLED_FOR (int j = 0; j < vectors; j++)
                sums[j][i] = vec_sum_add(sums[j][i], down, across[j]);
        }
    }
    const bool accumulate = work->accumulate;
    UNROLLED_FOR (int j = 0; j < vectors; j++) {
        const columns place = to[j];
        UNROLLED_FOR (int i = 0; i < rows; i++)
            put_vector(c[i] + place.c, place.mask, vec_sum_value(sums[j][i]), accumulate);
    }
}

#define DEFINE(rows, vectors)                                                                      \
    static void tile_##rows##x##vectors(const block *work, const matrices *x, int64_t row,         \
                                        const columns *to) {                                       \
        tile(work, x, row, to, rows, vectors);                                                     \
    }
SHAPES(DEFINE, TILE_ROWS, TILE_VECTORS)

/* The processor follows only a few rows by itself. */
static void prefetch_columns(const block *work, const uint64_t *b, int64_t first) {
    for (int64_t j = first; j < trf_least(first + TILE_VECTORS, work->n.count);
         j += LINE_WORDS / LANES)
        for (int64_t step = 0; step < work->k.count; step++)
            __builtin_prefetch(b + work->vectors[j].b + work->k.at[TRF_IN_B][step], 0, 2);
}

/* Each piece of b is read from memory once, and serves all rows from L1. */
void LEVEL(multiply_direct)(block *work) {
    enum { VECTORS_AHEAD = 128 / LANES };
    static void (*const tiles[])(const block *, const matrices *, int64_t,
                                 const columns *) = {SHAPES(TILE_NAME, TILE_ROWS, TILE_VECTORS)};
    const trf_product *p = work->product;
    const indices *batch = &work->batch, *m = &work->m, *n = &work->n;
    for (int64_t j = 0; j < n->count && !work->accumulate; j++) {
        /* The last vector of a run moves back until it is whole. */
        int64_t back = trf_most(0, LANES + n->at[TRF_IN_AXIS][j]);
        work->vectors[j] = (columns){.mask = vec_lanes(back, LANES),
                                     .b = n->at[TRF_IN_B][j] - back,
                                     .c = n->at[TRF_IN_C][j] - back};
    }
    for (int64_t i = 0; i < batch->count; i++) {
        matrices x = {p->a + batch->at[TRF_IN_A][i], p->b + batch->at[TRF_IN_B][i],
                      p->c + batch->at[TRF_IN_C][i]};
        for (int64_t j = 0; j < n->count; j += TILE_VECTORS) {
            if (p->streams)
                prefetch_columns(work, x.b, j + VECTORS_AHEAD);
            for (int64_t row = 0; row < m->count; row += TILE_ROWS)
                tiles[shape_number(m->count - row, TILE_ROWS, n->count - j, TILE_VECTORS)](
                    work, &x, row, &work->vectors[j]);
        }
    }
}
