/* The packed product: a register tile runs over copies of blocks of both operands.
 *
 * Every arithmetic uses Winograd's inner product, which is exact in the ring:
 *
 *     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 *
 * The last two terms belong to a row or a column alone and are summed while packing, so some
 * multiplications become additions, for which processors have more units.
 *
 * Each packed_*.c defines one arithmetic by these names, and then includes this file:
 *
 *   ARITHMETIC     the name of the trf_arithmetic to define
 *   BITS, CYCLES   its fields `bits` and `cycles`
 *   VECTORS        the width of the register tile
 *   STEPS, WORDS   a group is STEPS steps of k, and takes WORDS rows of a panel
 *   encode         with ENCODES defined, turns a group's steps into its rows; else they are alike
 *   running_sum    a type, which starts as {0}
 *   add_group      adds a group's products, and the two terms that are taken away later
 *   value_of       gives a running sum as words */

enum {
    ROWS = PACKED_ROWS,
    WIDTH = VECTORS * LANES,
    GROUP_ROOM = STEPS > WORDS ? STEPS : WORDS,
};

/* A panel has the rows of each group, and then a row with each column's own term. */
INLINE int64_t panel_rows(int64_t depth) {
    return trf_divide_up(depth, STEPS) * GROUP_ROOM + 1;
}

/* Encodes a vector of columns, whose `depth` steps lie at `steps` in the same panel. A column's own
 * term is what its product with zeros comes to. */
INLINE void encode_columns(uint64_t *to, uint64_t *steps, int64_t depth, bool of_b) {
    const int64_t width = of_b ? WIDTH : ROWS;
    const vec zeros[WORDS] = {0};
    vec term = vec_splat(0);
    for (int64_t k = depth; k % STEPS; k++)
        vec_store(steps + k * width, vec_splat(0));
    for (int64_t k = 0; k < depth; k += STEPS, to += WORDS * width) {
        vec group[GROUP_ROOM];
        UNROLLED_FOR (int64_t i = 0; i < STEPS; i++)
            group[i] = vec_load(steps + (k + i) * width);
#ifdef ENCODES
        encode(group, of_b);
        UNROLLED_FOR (int64_t i = 0; i < WORDS; i++)
            vec_store(to + i * width, group[i]);
#endif
        term += value_of(add_group((running_sum){0}, zeros, group));
    }
    vec_store(to, term);
}

/* The steps are copied to the end of each panel, so that encoding never overtakes them. */
INLINE void pack(uint64_t *to, const uint64_t *from, const int64_t *at, int64_t count,
                 const indices *k, bool of_b) {
    const int64_t width = of_b ? WIDTH : ROWS, rows = panel_rows(k->count);
    const int64_t spare = trf_divide_up(k->count, STEPS) * (GROUP_ROOM - STEPS) * width;
    const panels copy = {to + spare, width, rows};
    LEVEL(copy_to_panels)(&copy, from, at, count, k->at[of_b ? TRF_IN_B : TRF_IN_A], k->count);
    for (int64_t column = 0; column < count; column += LANES) {
        uint64_t *steps = panel_column(&copy, column);
        encode_columns(steps - spare, steps, k->count, of_b);
    }
}

/* What the tiles of one panel of a have in common. */
typedef struct strip {
    const uint64_t *a, *b; /* panels */
    uint64_t *c;
    const int64_t *c_rows;
    int64_t groups;
    bool accumulate;
    const uint64_t **ahead; /* a line to prefetch for each group */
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
    running_sum sums[VECTORS][ROWS];
    UNROLLED_FOR (int j = 0; j < vectors; j++)
        UNROLLED_FOR (int i = 0; i < rows; i++) {
            sums[j][i] = (running_sum){0};
            __builtin_prefetch(s->c + s->c_rows[i] + to[j].c, 1);
        }
    for (int64_t k = 0; k < s->groups; k++) {
        __builtin_prefetch(s->ahead[k], 0, 2);
        vec right[VECTORS][WORDS], left[WORDS];
        UNROLLED_FOR (int64_t j = 0; j < vectors; j++)
            UNROLLED_FOR (int64_t w = 0; w < WORDS; w++)
                right[j][w] = vec_load(b + w * WIDTH + j * LANES);
        UNROLLED_FOR (int i = 0; i < rows; i++) {
            UNROLLED_FOR (int w = 0; w < WORDS; w++)
                left[w] = vec_splat(a[w * ROWS + i]);
            UNROLLED_FOR (int j = 0; j < vectors; j++)
                sums[j][i] = add_group(sums[j][i], left, right[j]);
        }
        a += (ptrdiff_t)WORDS * ROWS;
        b += (ptrdiff_t)WORDS * WIDTH;
    }
    const strip out = *s;
    vec apart[VECTORS][ROWS];
    UNROLLED_FOR (int64_t j = 0; j < vectors; j++) {
        const columns place = to[j];
        const vec column_terms = vec_load(b + j * LANES);
        UNROLLED_FOR (int i = 0; i < rows; i++) {
            vec v = value_of(sums[j][i]) - column_terms - a[i];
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
SHAPES(DEFINE, PACKED_ROWS, VECTORS)

static void run_tile(const strip *s, int64_t rows, const columns *to, int64_t vectors) {
    static void (*const tiles[])(const strip *,
                                 const columns *) = {SHAPES(TILE_NAME, PACKED_ROWS, VECTORS)};
    tiles[shape_number(rows, ROWS, vectors, VECTORS)](s, to);
}

/* A panel of a stays in L1 while those of b come from L2. Meanwhile the next rows of a and the next
 * block of b are prefetched, in equal shares for each tile. */
static void multiply_matrix(block *work, int64_t matrix, const lines *a_lines) {
    const trf_product *p = work->product;
    const indices *m = &work->m, *n = &work->n, *k = &work->k;
    const uint64_t *a = p->a + work->batch.at[TRF_IN_A][matrix];
    const int64_t vectors = trf_divide_up(n->count, LANES), tiles = trf_divide_up(n->count, WIDTH);
    strip s = {.a = work->a_panel,
               .b = work->b_panels,
               .c = p->c + work->batch.at[TRF_IN_C][matrix],
               .groups = trf_divide_up(k->count, STEPS),
               .accumulate = work->accumulate,
               .ahead = work->ahead};
    sweep next_b = sweep_of(work->next_b, &work->next_n, &work->next_k);
    const int64_t b_share = trf_divide_up(work->next_n.count * work->next_k.count,
                                          tiles * trf_divide_up(m->count, ROWS));
    pack(work->b_panels, p->b + work->batch.at[TRF_IN_B][matrix], n->at[TRF_IN_B], n->count, k,
         true);
    for (int64_t row = 0; row < m->count; row += ROWS) {
        const int64_t rows = trf_least(ROWS, m->count - row), *at = m->at[TRF_IN_A] + row;
        pack(work->a_panel, a, at, rows, k, false);
        s.c_rows = m->at[TRF_IN_C] + row;
        lines next_rows;
        thin(&next_rows, at + rows, trf_least(ROWS, m->count - row - rows));
        sweep next_a = sweep_of(a, &next_rows, a_lines);
        int64_t a_share =
            trf_least(trf_divide_up(next_rows.count * a_lines->count, tiles), s.groups);
        for (int64_t j = 0; j < vectors; j += VECTORS) {
            int64_t listed = list_lines(s.ahead, &next_a, a_share);
            list_lines(s.ahead + listed, &next_b, trf_least(b_share, s.groups - listed));
            run_tile(&s, rows, &work->vectors[j], vectors - j);
        }
    }
}

static void multiply(block *work) {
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
    for (int64_t i = 0; i < trf_divide_up(depth, STEPS); i++)
        work->ahead[i] = work->a_panel;
    lines a_lines;
    thin(&a_lines, work->k.at[TRF_IN_A], depth);
    for (int64_t i = 0; i < work->batch.count; i++)
        multiply_matrix(work, i, &a_lines);
}

static int64_t spin_tile(int64_t repeats) {
    /* One array serves as both panels, so that the loop is long and still fits in L1. */
    enum { GROUPS = 96, SIZE = (WORDS * GROUPS + 1) * (WIDTH > ROWS ? WIDTH : ROWS) };
    alignas(64) uint64_t panel[SIZE], c[ROWS * WIDTH];
    const uint64_t *ahead[GROUPS];
    int64_t rows[ROWS];
    columns to[VECTORS];
    for (int64_t i = 0; i < SIZE; i++)
        panel[i] = (uint64_t)i * 0x9e3779b97f4a7c15U;
    for (int64_t i = 0; i < GROUPS; i++)
        ahead[i] = panel;
    for (int64_t i = 0; i < ROWS; i++)
        rows[i] = i * WIDTH;
    for (int64_t j = 0; j < VECTORS; j++)
        to[j] = (columns){.mask = vec_first(LANES), .c = j * LANES};
    strip s = {panel, panel, c, rows, GROUPS, false, ahead};
    for (int64_t i = 0; i < repeats; i++) {
        run_tile(&s, ROWS, to, VECTORS);
        __asm__ volatile("" : : "r"(&s) : "memory"); /* the compiler must not drop the work */
    }
    return repeats * STEPS * GROUPS * ROWS * WIDTH;
}

const trf_arithmetic ARITHMETIC = {.bits = BITS,
                                   .rows = ROWS,
                                   .columns = WIDTH,
                                   .steps = STEPS,
                                   .cycles = CYCLES,
                                   .multiply = multiply,
                                   .spin_tile = spin_tile};
