/* Products whose operands are both contiguous along k: a tile of dot products, with no packing. */
#include "device/cpu/level/block.h"

typedef struct corner {
    const uint64_t *a, *b;
    uint64_t *c;
    int64_t m, n;
    int64_t ahead; /* from these rows of b to those to prefetch */
    int64_t whole; /* how many steps of k are whole vectors; they come first */
} corner;

INLINE void step(vec_sum sums[TILE_ROWS * TILE_VECTORS], const uint64_t **a, const uint64_t **b,
                 const indices *k, int64_t at, int64_t ahead, bool partial, int rows, int width) {
    vec_mask mask = vec_first(partial ? -k->at[TRF_IN_AXIS][at] : LANES);
    int64_t in_a = k->at[TRF_IN_A][at], in_b = k->at[TRF_IN_B][at];
    vec across[TILE_VECTORS];
    UNROLLED_FOR (int j = 0; j < width; j++) {
        across[j] = partial ? vec_load_some(b[j] + in_b, mask) : vec_load(b[j] + in_b);
        __builtin_prefetch(b[j] + in_b + ahead, 0, 2);
    }
    UNROLLED_FOR (int i = 0; i < rows; i++) {
        vec down = partial ? vec_load_some(a[i] + in_a, mask) : vec_load(a[i] + in_a);
        UNROLLED_FOR (int j = 0; j < width; j++)
            sums[i * width + j] = vec_sum_add(sums[i * width + j], down, across[j]);
    }
}

/* The totals of `count` <= LANES sums, by adding neighbouring lanes of two vectors at a time. */
INLINE vec totals(const vec_sum *sums, int count) {
    vec v[LANES];
    UNROLLED_FOR (int i = 0; i < LANES; i++)
        v[i] = vec_sum_value(sums[i < count ? i : 0]);
    UNROLLED_FOR (int64_t left = LANES / 2; left; left /= 2)
        UNROLLED_FOR (int64_t i = 0; i < left; i++)
            v[i] = vec_pick(v[2 * i], v[2 * i + 1], vec_iota() << 1) +
                   vec_pick(v[2 * i], v[2 * i + 1], vec_iota() << 1 | 1);
    return v[0];
}

INLINE void tile(const block *work, const corner *at, int rows, int width) {
    const uint64_t *a[TILE_ROWS], *b[TILE_VECTORS];
    vec_sum sums[TILE_ROWS * TILE_VECTORS];
    UNROLLED_FOR (int i = 0; i < rows; i++) {
        a[i] = at->a + work->m.at[TRF_IN_A][at->m + i];
        UNROLLED_FOR (int j = 0; j < width; j++)
            sums[i * width + j] = (vec_sum){0};
    }
    UNROLLED_FOR (int j = 0; j < width; j++)
        b[j] = at->b + work->n.at[TRF_IN_B][at->n + j];
    for (int64_t k = 0; k < at->whole; k++)
        step(sums, a, b, &work->k, k, at->ahead, false, rows, width);
    for (int64_t k = at->whole; k < work->k.count; k++)
        step(sums, a, b, &work->k, k, at->ahead, true, rows, width);
    uint64_t words[TILE_ROWS * TILE_VECTORS + LANES];
    UNROLLED_FOR (int i = 0; i < rows * width; i += LANES)
        vec_store(words + i, totals(sums + i, rows * width - i));
    for (int i = 0; i < rows; i++) {
        uint64_t *row = at->c + work->m.at[TRF_IN_C][at->m + i];
        for (int j = 0; j < width; j++) {
            uint64_t *c = row + work->n.at[TRF_IN_C][at->n + j];
            *c = words[i * width + j] + (work->accumulate ? *c : 0);
        }
    }
}

#define DEFINE(rows, width)                                                                        \
    static void tile_##rows##x##width(const block *work, const corner *at) {                       \
        tile(work, at, rows, width);                                                               \
    }
SHAPES(DEFINE, TILE_ROWS, TILE_VECTORS)

static int64_t put_whole_first(indices *k) {
    int64_t whole = 0;
    for (int64_t i = 0; i < k->count; i++) {
        if (-k->at[TRF_IN_AXIS][i] < LANES)
            continue;
        for (int j = 0; j < TRF_OFFSETS && i != whole; j++) {
            int64_t offset = k->at[j][i];
            k->at[j][i] = k->at[j][whole];
            k->at[j][whole] = offset;
        }
        whole++;
    }
    return whole;
}

/* b, the larger operand, is read once while the block of a stays in cache. */
void LEVEL(multiply_dot)(block *work) {

    static void (*const tiles[])(const block *,
                                 const corner *) = {SHAPES(TILE_NAME, TILE_ROWS, TILE_VECTORS)};
    const trf_product *p = work->product;
    corner at = {.whole = put_whole_first(&work->k)};
    for (int64_t i = 0; i < work->batch.count; i++) {
        at.a = p->a + work->batch.at[TRF_IN_A][i];
        at.b = p->b + work->batch.at[TRF_IN_B][i];
        at.c = p->c + work->batch.at[TRF_IN_C][i];
        for (at.n = 0; at.n < work->n.count; at.n += TILE_VECTORS) {
            const int64_t *rows = work->n.at[TRF_IN_B] + at.n;
            at.ahead = at.n + TILE_VECTORS < work->n.count ? rows[TILE_VECTORS] - rows[0] : 0;
            for (at.m = 0; at.m < work->m.count; at.m += TILE_ROWS)
                tiles[shape_number(work->m.count - at.m, TILE_ROWS, work->n.count - at.n,
                                   TILE_VECTORS)](work, &at);
        }
    }
}
