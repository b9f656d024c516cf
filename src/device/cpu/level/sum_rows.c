/* Sums of the rows that secret bits choose. Every row is read, and a bit is only ever data.
 *
 * With AVX-512, the 16 sums of each four words of a column fill two registers, and one permutation
 * picks from them for eight results (the method of Four Russians). Other levels mask each word. */
#include "device/cpu/level/kernels.h"

enum {
    ROWS = 128, /* at a time */
    PANELS = TRF_SUM_COLUMNS / LINE_WORDS,
    RESULTS = LANES == 8 ? 64 : LANES, /* that are summed together */
};

/* One item: some results, and some columns of one table. */
typedef struct part {
    uint64_t *out;
    const uint64_t *table, *bits;
    int64_t first, count, columns;
    trf_lookup_shape shape;
} part;

/* A spare line keeps the panels in different sets of the cache. */
typedef struct summing {
    alignas(64) uint64_t panels[PANELS][ROWS + 1][LINE_WORDS];
#if LANES == 8
    vec choices[ROWS / 4][RESULTS / LANES]; /* in the low four bits of each lane */
    uint64_t sums[TRF_SUM_COLUMNS][TRF_SUM_RESULTS];
#else
    uint64_t masks[ROWS][RESULTS];
    uint64_t sums[TRF_SUM_RESULTS][TRF_SUM_COLUMNS];
#endif
} summing;

_Static_assert(sizeof(summing) <= TRF_SCRATCH_BYTES, "the panels fit in a worker's scratch");

/* A result's bits for the 64 rows from `row` on. Those of rows past the last are anything. */
static uint64_t bits_at(const part *x, int64_t result, int64_t row) {
    const int64_t last = (x->shape.count * x->shape.rows - 1) / 64;
    const int64_t at = (x->first + result) * x->shape.rows + row;
    const uint64_t low = x->bits[trf_least(at / 64, last)];
    const uint64_t high = x->bits[trf_least(at / 64 + 1, last)];
    return low >> at % 64 | high << 1 << (63 - at % 64);
}

/* Past the table's edges the panels are zero. */
static void load_panels(summing *work, const part *x, int64_t first_row) {
    const int64_t width = trf_divide_up(x->columns, LINE_WORDS) * LINE_WORDS;
    for (int64_t row = 0; row < ROWS; row++) {
        const bool inside = first_row + row < x->shape.rows;
        const uint64_t *from = x->table + (inside ? first_row + row : 0) * x->shape.columns;
        for (int64_t j = 0; j < width; j += LANES)
            vec_store(&work->panels[j / LINE_WORDS][row][j % LINE_WORDS],
                      vec_load_some(from + j, vec_first(inside ? x->columns - j : 0)));
    }
}

/* The lines that the next call of load_panels reads, in their order in memory. */
typedef struct next_lines {
    const uint64_t *row;
    int64_t rows, column;
} next_lines;

INLINE void prefetch_line(next_lines *next, const part *x) {
    if (next->rows <= 0)
        return;
    __builtin_prefetch(next->row + next->column, 0, 2);
    next->column += LINE_WORDS;
    if (next->column >= x->columns + LINE_WORDS - 1)
        *next = (next_lines){next->row + x->shape.columns, next->rows - 1, 0};
}

#if LANES == 8

#define SUM(work, result, column) (work)->sums[column][result]

static void load_choices(summing *work, const part *x, int64_t first_result, int64_t first_row) {
    for (int64_t row = 0; row < ROWS; row += 64) {
        uint64_t bits[RESULTS];
        for (int64_t i = 0; i < RESULTS; i++)
            bits[i] = bits_at(x, first_result + i, first_row + row);
        for (int64_t shift = 0; shift < 64; shift += 4)
            UNROLLED_FOR (int64_t i = 0; i < RESULTS / LANES; i++)
                work->choices[(row + shift) / 4][i] = vec_load(bits + i * LANES) >> shift;
    }
}

/* Lane i is the sum of those of a column's next three words that the bits of i choose. */
INLINE vec subset_sums(const uint64_t *column) {
    __m512i sums = _mm512_maskz_set1_epi64(0xaa, (long long)column[0]);
    sums = _mm512_mask_add_epi64(sums, 0xcc, sums, (__m512i)vec_splat(column[LINE_WORDS]));
    return (vec)_mm512_mask_add_epi64(sums, 0xf0, sums,
                                      (__m512i)vec_splat(column[(ptrdiff_t)2 * LINE_WORDS]));
}

static void add_panel(summing *work, const part *x, int64_t panel, int64_t result,
                      next_lines *next) {
    enum { COLUMNS = 2, VECTORS = RESULTS / LANES };
    const int64_t first = panel * LINE_WORDS;
    for (int64_t column = 0; column < trf_least(LINE_WORDS, x->columns - first);
         column += COLUMNS) {
        vec sums[COLUMNS][VECTORS];
        UNROLLED_FOR (int j = 0; j < COLUMNS; j++)
            UNROLLED_FOR (int64_t i = 0; i < VECTORS; i++)
                sums[j][i] = vec_load(&SUM(work, result + i * LANES, first + column + j));
        for (int64_t group = 0; group < ROWS / 4; group++) {
            if (group % 2)
                prefetch_line(next, x);
            UNROLLED_FOR (int j = 0; j < COLUMNS; j++) {
                const vec low = subset_sums(&work->panels[panel][4 * group][column + j]);
                const vec high = low + work->panels[panel][4 * group + 3][column + j];
                UNROLLED_FOR (int i = 0; i < VECTORS; i++)
                    sums[j][i] += vec_pick(low, high, work->choices[group][i]);
            }
        }
        UNROLLED_FOR (int j = 0; j < COLUMNS; j++)
            UNROLLED_FOR (int64_t i = 0; i < VECTORS; i++)
                vec_store(&SUM(work, result + i * LANES, first + column + j), sums[j][i]);
    }
}

#else

#define SUM(work, result, column) (work)->sums[result][column]

static void load_choices(summing *work, const part *x, int64_t first_result, int64_t first_row) {
    for (int64_t row = 0; row < ROWS; row += 64) {
        uint64_t words[RESULTS];
        for (int64_t i = 0; i < RESULTS; i++)
            words[i] = bits_at(x, first_result + i, first_row + row);
        vec bits = vec_load(words);
        for (int shift = 0; shift < 64; shift++, bits >>= 1)
            vec_store(work->masks[row + shift], 0 - (bits & 1));
    }
}

static void add_panel(summing *work, const part *x, int64_t panel, int64_t result,
                      next_lines *next) {
    enum { VECTORS = LINE_WORDS / LANES };
    vec sums[RESULTS][VECTORS];
    UNROLLED_FOR (int i = 0; i < RESULTS; i++)
        UNROLLED_FOR (int64_t j = 0; j < VECTORS; j++)
            sums[i][j] = vec_load(&SUM(work, result + i, panel * LINE_WORDS + j * LANES));
    for (int line = 0; line < ROWS / 16; line++)
        prefetch_line(next, x);
    for (int64_t row = 0; row < ROWS; row++)
        UNROLLED_FOR (int i = 0; i < RESULTS; i++)
            UNROLLED_FOR (int64_t j = 0; j < VECTORS; j++)
                sums[i][j] += vec_load(&work->panels[panel][row][j * LANES]) & work->masks[row][i];
    UNROLLED_FOR (int i = 0; i < RESULTS; i++)
        UNROLLED_FOR (int64_t j = 0; j < VECTORS; j++)
            vec_store(&SUM(work, result + i, panel * LINE_WORDS + j * LANES), sums[i][j]);
}

#endif

static void sum_part(const part *x, summing *work) {
    const int64_t rows = x->shape.rows, pitch = x->shape.columns;
    memset(work->sums, 0, sizeof work->sums);
    for (int64_t row = 0; row < rows; row += ROWS) {
        const int64_t end = trf_least(row + ROWS, rows);
        next_lines next = {x->table + end * pitch, trf_least(ROWS, rows - end), 0};
        load_panels(work, x, row);
        for (int64_t result = 0; result < x->count; result += RESULTS) {
            load_choices(work, x, result, row);
            for (int64_t panel = 0; panel < trf_divide_up(x->columns, LINE_WORDS); panel++)
                add_panel(work, x, panel, result, &next);
        }
    }
    for (int64_t result = 0; result < x->count; result++)
        for (int64_t column = 0; column < x->columns; column++)
            x->out[result * pitch + column] = SUM(work, result, column);
}

void LEVEL(sum_rows)(const trf_cpu_job *job, trf_worker *worker, int64_t first, int64_t count) {
    const trf_sum_rows *k = &job->kernel->sum_rows;
    const trf_lookup_shape s = k->shape;
    const int64_t across = trf_divide_up(s.columns, TRF_SUM_COLUMNS);
    const int64_t down = trf_divide_up(s.count, TRF_SUM_RESULTS);
    for (int64_t item = first; item < first + count; item++) {
        const int64_t column = item % across * TRF_SUM_COLUMNS;
        const int64_t result = item / across % down * TRF_SUM_RESULTS;
        const int64_t table = item / across / down;
        const part x = {.out = k->out + (table * s.count + result) * s.columns + column,
                        .table = k->tables + table * s.rows * s.columns + column,
                        .bits = k->bits,
                        .first = result,
                        .count = trf_least(TRF_SUM_RESULTS, s.count - result),
                        .columns = trf_least(TRF_SUM_COLUMNS, s.columns - column),
                        .shape = s};
        sum_part(&x, worker->scratch);
    }
}
