/* The register tile: TILE_ROWS words of a, each broadcast, times TILE_VECTORS vectors of b. */
#include "device/cpu/level/block.h"

/* One matrix product, or the part of it in a block. */
typedef struct matrices {
    const uint64_t *a, *b;
    uint64_t *c;
    const int64_t *a_rows, *c_rows;   /* offsets by m */
    const int64_t *a_steps, *b_steps; /* offsets by k */
    int64_t depth;
    bool accumulate;
} matrices;

/* Writes a vector of columns that are not contiguous in c. */
static void spread(const matrices *x, int64_t row, int64_t rows, const columns *to,
                   const vec *sums) {
    for (int64_t i = 0; i < rows; i++) {
        uint64_t *c = x->c + x->c_rows[row + i], words[LANES];
        vec_store(words, sums[i]);
        for (int64_t lane = 0; lane < to->count; lane++)
            c[to->c_lanes[lane]] = words[lane] + (x->accumulate ? c[to->c_lanes[lane]] : 0);
    }
}

INLINE void tile(const matrices *x, int64_t row, const columns *to, int rows, int vectors) {
    const uint64_t *a[TILE_ROWS], *b[TILE_VECTORS];
    vec_sum sums[TILE_VECTORS][TILE_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) a[i] = x->a + x->a_rows[row + i];
    UNROLLED for (int j = 0; j < vectors; j++) {
        b[j] = x->b + to[j].b;
        UNROLLED for (int i = 0; i < rows; i++) sums[j][i] = (vec_sum){0};
    }
    for (int64_t k = 0; k < x->depth; k++) {
        vec across[TILE_VECTORS];
        UNROLLED for (int j = 0; j < vectors; j++) across[j] = vec_load(b[j] + x->b_steps[k]);
        UNROLLED for (int i = 0; i < rows; i++) {
            vec down = vec_splat(a[i][x->a_steps[k]]);
            UNROLLED for (int j = 0; j < vectors; j++) sums[j][i] =
                vec_sum_add(sums[j][i], down, across[j]);
        }
    }
    vec values[TILE_VECTORS][TILE_ROWS];
    UNROLLED for (int j = 0; j < vectors; j++) UNROLLED for (int i = 0; i < rows; i++)
        values[j][i] = vec_sum_value(sums[j][i]);
    const int64_t *c_rows = x->c_rows + row;
    const bool accumulate = x->accumulate;
    for (int j = 0; j < vectors; j++) {
        if (to[j].c_lanes) {
            spread(x, row, rows, &to[j], values[j]);
            continue;
        }
        uint64_t *c = x->c + to[j].c;
        vec_mask mask = to[j].mask;
        UNROLLED for (int i = 0; i < rows; i++) {
            vec before = accumulate ? vec_load_some(c + c_rows[i], mask) : vec_splat(0);
            vec_store_some(c + c_rows[i], mask, before + values[j][i]);
        }
    }
}

#define DEFINE(rows, vectors)                                                                      \
    static void tile_##rows##x##vectors(const matrices *x, int64_t row, const columns *to) {       \
        tile(x, row, to, rows, vectors);                                                           \
    }
TILE_SHAPES(DEFINE)

static void run_tile(const matrices *x, int64_t row, int64_t rows, const columns *to,
                     int64_t vectors) {
#define NAME(rows, vectors) tile_##rows##x##vectors,
    static void (*const tiles[])(const matrices *, int64_t, const columns *) = {TILE_SHAPES(NAME)};
    tiles[(trf_least(rows, TILE_ROWS) - 1) * TILE_VECTORS + trf_least(vectors, TILE_VECTORS) - 1](
        x, row, to);
}

static matrices matrices_of(const block *work, int64_t i) {
    const trf_product *p = work->product;
    return (matrices){.a = p->a + work->batch.at[TRF_IN_A][i],
                      .b = p->b + work->batch.at[TRF_IN_B][i],
                      .c = p->c + work->batch.at[TRF_IN_C][i],
                      .a_rows = work->m.at[TRF_IN_A],
                      .c_rows = work->m.at[TRF_IN_C],
                      .a_steps = work->k.at[TRF_IN_A],
                      .b_steps = work->k.at[TRF_IN_B],
                      .depth = work->k.count,
                      .accumulate = work->accumulate};
}

/* A tile's rows of a stay in L1 while the panels come from L2. */
void LEVEL(multiply_packed)(block *work) {
    const int64_t vectors = trf_pieces(work->n.count, LANES), depth = work->k.count;
    for (int64_t j = 0; j < vectors; j++) {
        const int64_t *c = work->n.at[TRF_IN_C] + j * LANES;
        int64_t count = trf_least(LANES, work->n.count - j * LANES);
        work->vectors[j] =
            (columns){.mask = vec_first(count),
                      .b = j / TILE_VECTORS * TILE_WIDTH * depth + j % TILE_VECTORS * LANES,
                      .c = *c,
                      .c_lanes = contiguous(c, count) ? NULL : c,
                      .count = count};
    }
    for (int64_t k = 0; k < depth; k++)
        work->packed_rows[k] = k * TILE_WIDTH;
    for (int64_t i = 0; i < work->batch.count; i++) {
        matrices x = matrices_of(work, i);
        LEVEL(pack_panels)(work, x.b);
        x.b = work->packed;
        x.b_steps = work->packed_rows;
        for (int64_t row = 0; row < work->m.count; row += TILE_ROWS)
            for (int64_t j = 0; j < vectors; j += TILE_VECTORS)
                run_tile(&x, row, work->m.count - row, &work->vectors[j], vectors - j);
    }
}

/* Each piece of b is read from memory once, and serves all rows from L1. */
void LEVEL(multiply_direct)(block *work) {
    const indices *n = &work->n;
    for (int64_t j = 0; j < n->count && !work->accumulate; j++) {
        /* The last vector of a run moves back until it is whole. */
        int64_t back = trf_most(0, LANES + n->at[TRF_IN_AXIS][j]);
        work->vectors[j] = (columns){.mask = vec_lanes(back, LANES),
                                     .b = n->at[TRF_IN_B][j] - back,
                                     .c = n->at[TRF_IN_C][j] - back};
    }
    for (int64_t i = 0; i < work->batch.count; i++) {
        matrices x = matrices_of(work, i);
        for (int64_t j = 0; j < n->count; j += TILE_VECTORS)
            for (int64_t row = 0; row < work->m.count; row += TILE_ROWS)
                run_tile(&x, row, work->m.count - row, &work->vectors[j], n->count - j);
    }
}

int64_t LEVEL(spin_tile)(int64_t repeats) {
    /* Rows of b repeat, so that the loop is long and its operands still fit in L1. */
    enum { DEPTH = 512, DISTINCT = 32 };
    alignas(64) uint64_t b[DISTINCT * TILE_WIDTH], c[TILE_ROWS * TILE_WIDTH] = {0};
    int64_t steps[DEPTH], rows[TILE_ROWS];
    columns to[TILE_VECTORS];
    for (int64_t i = 0; i < (int64_t)DISTINCT * TILE_WIDTH; i++)
        b[i] = (uint64_t)i * 0x9e3779b97f4a7c15U;
    for (int64_t k = 0; k < DEPTH; k++)
        steps[k] = k % (DISTINCT - TILE_ROWS) * TILE_WIDTH;
    for (int64_t i = 0; i < TILE_ROWS; i++)
        rows[i] = i * TILE_WIDTH;
    for (int64_t j = 0; j < TILE_VECTORS; j++)
        to[j] = (columns){.mask = vec_first(LANES), .b = j * LANES, .c = j * LANES};
    matrices x = {b, b, c, rows, rows, steps, steps, DEPTH, true};
    for (int64_t i = 0; i < repeats; i++) {
        run_tile(&x, 0, TILE_ROWS, to, TILE_VECTORS);
        __asm__ volatile("" : : "r"(&x) : "memory"); /* the compiler must not drop the work */
    }
    return repeats * DEPTH * TILE_ROWS * TILE_WIDTH;
}
