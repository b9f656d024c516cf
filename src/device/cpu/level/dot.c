/* Products with vectors along k: a tile of dot products, which reads b where it lies. */
#include "device/cpu/level/block.h"

typedef struct corner {
    const uint64_t *a, *b;
    const int64_t *a_rows, *a_steps; /* offsets from `a` */
    uint64_t *c;
    int64_t m, n;
    int64_t ahead; /* from these rows of b to those to prefetch */
    int64_t whole; /* how many steps of k are whole vectors; they come first */
} corner;

INLINE void step(vec_sum sums[TILE_ROWS * TILE_VECTORS], const uint64_t **a, const uint64_t **b,
                 const corner *from, const indices *k, int64_t at, bool partial, int rows,
                 int width) {
    vec_mask mask = vec_first(partial ? -k->at[TRF_IN_AXIS][at] : LANES);
    int64_t in_a = from->a_steps[at], in_b = k->at[TRF_IN_B][at];
    vec across[TILE_VECTORS];
    UNROLLED_FOR (int j = 0; j < width; j++) {
        across[j] = partial ? vec_load_some(b[j] + in_b, mask) : vec_load(b[j] + in_b);
        __builtin_prefetch(b[j] + in_b + from->ahead, 0, 2);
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
        a[i] = at->a + at->a_rows[at->m + i];
        UNROLLED_FOR (int j = 0; j < width; j++)
            sums[i * width + j] = (vec_sum){0};
    }
    UNROLLED_FOR (int j = 0; j < width; j++)
        b[j] = at->b + work->n.at[TRF_IN_B][at->n + j];
    for (int64_t k = 0; k < at->whole; k++)
        step(sums, a, b, at, &work->k, k, false, rows, width);
    for (int64_t k = at->whole; k < work->k.count; k++)
        step(sums, a, b, at, &work->k, k, true, rows, width);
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

/* Makes the table count words of b, where it counted elements that lie `stride` apart. */
static void count_words(indices *k, int64_t stride) {
    for (int64_t i = 0; i < k->count; i++)
        k->at[TRF_IN_AXIS][i] = (k->at[TRF_IN_AXIS][i] + 1) * stride - 1;
}

/* Copies the block of a, a vector for each step. Lanes that meet no element of b become zero. */
static void copy_a(block *work, const uint64_t *a) {
    const int64_t a_stride = work->product->a_stride, b_stride = work->product->b_stride;
    const indices *m = &work->m, *k = &work->k;
    uint64_t *to = work->b_panels;
    for (int64_t i = 0; i < m->count; i++)
        for (int64_t step = 0; step < k->count; step++, to += LANES) {
            const int64_t lanes = trf_least(LANES, -k->at[TRF_IN_AXIS][step]);
            int64_t at = m->at[TRF_IN_A][i] + k->at[TRF_IN_A][step];
            vec_store(to, vec_splat(0));
            for (int64_t lane = 0; lane < lanes; lane += b_stride, at += a_stride)
                to[lane] = a[at];
        }
}

static const int64_t *multiples(int64_t *table, int64_t count, int64_t unit) {
    for (int64_t i = 0; i < count; i++)
        table[i] = i * unit;
    return table;
}

/* b, the larger operand, is read once while the block of a stays in cache. */
void LEVEL(multiply_dot)(block *work) {
    static void (*const tiles[])(const block *,
                                 const corner *) = {SHAPES(TILE_NAME, TILE_ROWS, TILE_VECTORS)};
    const trf_product *p = work->product;
    count_words(&work->k, p->b_stride);
    corner at = {.a_rows = work->m.at[TRF_IN_A],
                 .a_steps = work->k.at[TRF_IN_A],
                 .whole = put_whole_first(&work->k)};
    int64_t copy_rows[TRF_MAX_BLOCK], copy_steps[TRF_MAX_BLOCK];
    if (trf_dot_copies(p)) {
        at.a_rows = multiples(copy_rows, work->m.count, work->k.count * LANES);
        at.a_steps = multiples(copy_steps, work->k.count, LANES);
    }
    for (int64_t i = 0; i < work->batch.count; i++) {
        at.a = p->a + work->batch.at[TRF_IN_A][i];
        if (trf_dot_copies(p)) {
            copy_a(work, at.a);
            at.a = work->b_panels;
        }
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
