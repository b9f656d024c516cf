/* The packed product: a register tile runs over copies of blocks of both operands. */
#include "device/cpu/level/block.h"

enum { WIDTH = PAIRED_VECTORS * LANES };

/* What the tiles of one panel of a have in common. */
typedef struct strip {
    const uint64_t *a, *b; /* panels */
    uint64_t *c;
    const int64_t *c_rows;
    int64_t pairs;
    bool accumulate;
    const uint64_t **ahead; /* a line to prefetch for each pair */
} strip;

/* Writes a vector of columns that are not contiguous in c. */
static void spread(const strip *s, int64_t rows, const columns *to, const vec *sums) {
    const uint64_t *words = (const uint64_t *)sums;
    for (int64_t lane = 0; lane < to->count; lane++) {
        uint64_t *c = s->c + to->c_lanes[lane];
        for (int64_t i = 0; i < rows; i++) {
            uint64_t word = words[i * LANES + lane] + (s->accumulate ? c[s->c_rows[i]] : 0);
            KEEP_SCALAR(word);
            c[s->c_rows[i]] = word;
        }
    }
}

INLINE void tile(const strip *s, const columns *to, int rows, int vectors) {
    const uint64_t *a = s->a, *b = s->b + to->b;
    const uint64_t *a_terms = a + 2 * s->pairs * PAIRED_ROWS, *b_terms = b + 2 * s->pairs * WIDTH;
    pair_sum sums[PAIRED_VECTORS][PAIRED_ROWS];
    UNROLLED_FOR (int j = 0; j < vectors; j++)
        UNROLLED_FOR (int i = 0; i < rows; i++) {
            sums[j][i] = (pair_sum){0};
            __builtin_prefetch(s->c + s->c_rows[i] + to[j].c, 1);
        }
    for (int64_t k = 0; k < s->pairs; k++) {
        __builtin_prefetch(s->ahead[k], 0, 2);
        pair right[PAIRED_VECTORS];
        UNROLLED_FOR (int64_t j = 0; j < vectors; j++) {
            right[j] =
                (pair){.first = vec_load(b + j * LANES), .second = vec_load(b + WIDTH + j * LANES)};
            if (PAIR_WORDS > 2)
                right[j].ends = vec_load(b_terms + (k + 1) * WIDTH + j * LANES);
        }
        UNROLLED_FOR (int i = 0; i < rows; i++) {
            pair left = {.first = vec_splat(a[i]), .second = vec_splat(a[PAIRED_ROWS + i])};
            if (PAIR_WORDS > 2)
                left.ends = vec_splat(a_terms[(k + 1) * PAIRED_ROWS + i]);
            UNROLLED_FOR (int j = 0; j < vectors; j++)
                sums[j][i] = pair_sum_add(sums[j][i], left, right[j]);
        }
        a += (ptrdiff_t)2 * PAIRED_ROWS;
        b += (ptrdiff_t)2 * WIDTH;
    }
    const strip out = *s;
    vec apart[PAIRED_VECTORS][PAIRED_ROWS];
    UNROLLED_FOR (int64_t j = 0; j < vectors; j++) {
        const columns place = to[j];
        const vec column_terms = vec_load(b_terms + j * LANES);
        UNROLLED_FOR (int i = 0; i < rows; i++) {
            vec v = pair_sum_value(sums[j][i]) - column_terms - a_terms[i];
            if (place.c_lanes)
                apart[j][i] = v;
            else
                put_vector(out.c + out.c_rows[i] + place.c, place.mask, v, out.accumulate);
        }
    }
    for (int j = 0; j < vectors; j++)
        if (to[j].c_lanes)
            spread(s, rows, &to[j], apart[j]);
}

#define DEFINE(rows, vectors)                                                                      \
    static void tile_##rows##x##vectors(const strip *s, const columns *to) {                       \
        tile(s, to, rows, vectors);                                                                \
    }
SHAPES(DEFINE, PAIRED_ROWS, PAIRED_VECTORS)

static void run_tile(const strip *s, int64_t rows, const columns *to, int64_t vectors) {
    static void (*const tiles[])(const strip *, const columns *) = {
        SHAPES(TILE_NAME, PAIRED_ROWS, PAIRED_VECTORS)};
    tiles[shape_number(rows, PAIRED_ROWS, vectors, PAIRED_VECTORS)](s, to);
}

/* A panel of a stays in L1 while those of b come from L2. Meanwhile the next rows of a and the next
 * block of b are prefetched, in equal shares for each tile. */
static void multiply_matrix(block *work, int64_t matrix, const lines *a_lines) {
    const trf_product *p = work->product;
    const indices *m = &work->m, *n = &work->n, *k = &work->k;
    const uint64_t *a = p->a + work->batch.at[TRF_IN_A][matrix];
    const int64_t vectors = trf_pieces(n->count, LANES), panels = trf_pieces(n->count, WIDTH);
    strip s = {.a = work->a_panel,
               .b = work->b_panels,
               .c = p->c + work->batch.at[TRF_IN_C][matrix],
               .pairs = trf_pieces(k->count, 2),
               .accumulate = work->accumulate,
               .ahead = work->ahead};
    sweep next_b = sweep_of(work->next_b, &work->next_n, &work->next_k);
    const int64_t b_share = trf_pieces(work->next_n.count * work->next_k.count,
                                       panels * trf_pieces(m->count, PAIRED_ROWS));
    LEVEL(pack_b)
    (work->b_panels, p->b + work->batch.at[TRF_IN_B][matrix], n->at[TRF_IN_B], n->count,
     k->at[TRF_IN_B], k->count);
    for (int64_t row = 0; row < m->count; row += PAIRED_ROWS) {
        const int64_t rows = trf_least(PAIRED_ROWS, m->count - row), *at = m->at[TRF_IN_A] + row;
        LEVEL(pack_a)(work->a_panel, a, at, rows, k->at[TRF_IN_A], k->count);
        s.c_rows = m->at[TRF_IN_C] + row;
        lines next_rows;
        thin(&next_rows, at + rows, trf_least(PAIRED_ROWS, m->count - row - rows));
        sweep next_a = sweep_of(a, &next_rows, a_lines);
        int64_t a_share = trf_least(trf_pieces(next_rows.count * a_lines->count, panels), s.pairs);
        for (int64_t j = 0; j < vectors; j += PAIRED_VECTORS) {
            int64_t listed = list_lines(s.ahead, &next_a, a_share);
            list_lines(s.ahead + listed, &next_b, trf_least(b_share, s.pairs - listed));
            run_tile(&s, rows, &work->vectors[j], vectors - j);
        }
    }
}

void LEVEL(multiply_packed)(block *work) {
    const int64_t depth = work->k.count;
    for (int64_t column = 0; column < work->n.count; column += LANES) {
        const int64_t *c = work->n.at[TRF_IN_C] + column;
        int64_t count = trf_least(LANES, work->n.count - column);
        work->vectors[column / LANES] = (columns){.mask = vec_first(count),
                                                  .b = column * panel_rows(depth),
                                                  .c = *c,
                                                  .c_lanes = contiguous(c, count) ? NULL : c,
                                                  .count = count};
    }
    /* What was in the scratch before may be secret, and must not become an address. */
    for (int64_t i = 0; i < trf_pieces(depth, 2); i++)
        work->ahead[i] = work->a_panel;
    lines a_lines;
    thin(&a_lines, work->k.at[TRF_IN_A], depth);
    for (int64_t i = 0; i < work->batch.count; i++)
        multiply_matrix(work, i, &a_lines);
}

int64_t LEVEL(spin_tile)(int64_t repeats) {
    /* One array serves as both panels, so that the loop is long and still fits in L1. */
    enum {
        PAIRS = 96,
        WORDS = (PAIR_WORDS * PAIRS + 1) * (WIDTH > PAIRED_ROWS ? WIDTH : PAIRED_ROWS)
    };
    alignas(64) uint64_t panel[WORDS], c[PAIRED_ROWS * WIDTH];
    const uint64_t *ahead[PAIRS];
    int64_t rows[PAIRED_ROWS];
    columns to[PAIRED_VECTORS];
    for (int64_t i = 0; i < WORDS; i++)
        panel[i] = (uint64_t)i * 0x9e3779b97f4a7c15U;
    for (int64_t i = 0; i < PAIRS; i++)
        ahead[i] = panel;
    for (int64_t i = 0; i < PAIRED_ROWS; i++)
        rows[i] = i * WIDTH;
    for (int64_t j = 0; j < PAIRED_VECTORS; j++)
        to[j] = (columns){.mask = vec_first(LANES), .c = j * LANES};
    strip s = {panel, panel, c, rows, PAIRS, false, ahead};
    for (int64_t i = 0; i < repeats; i++) {
        run_tile(&s, PAIRED_ROWS, to, PAIRED_VECTORS);
        __asm__ volatile("" : : "r"(&s) : "memory"); /* the compiler must not drop the work */
    }
    return repeats * 2 * PAIRS * PAIRED_ROWS * WIDTH;
}
