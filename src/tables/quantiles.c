/* Quantiles of columns of any size. Each owner sorts keys of its own values, the parties merge
 * them, and the two keys beside each quantile's secret place are interpolated in floating point. */
#include <math.h>
#include <stdlib.h>

#include "base/compare.h"
#include "base/integers.h"
#include "mpc_ops/ops.h"
#include "tables/describe.h"

/* The key of m * 2^(e - BIAS) / UNIT, for UNIT <= m < 2 UNIT, is (e - 1) UNIT + m. That of 0 is 0,
 * and that of -x is minus that of x. So keys rise with their values, and keep 27 bits of them. */
enum { UNIT = 256, BIAS = 128, GAP_KEY = 2 * 256 * UNIT };

enum {
    ALIGNED_BITS = 12, /* the larger neighbour's mantissa is moved up so far */
    LEAST_BIT = -15,   /* a blend below this power of two is rounding, and counts as 0 */
    BLEND_BITS = 39,   /* the places from there up that a blend may have */
    NORMAL_SHIFT = 24, /* a blend of b such bits, moved up by this less b, is from 2^8 to 2^9 */
    BATCH_CELLS = 1 << 21
};

/* ---- An owner's inputs ---- */

static double key_of(double value) {
    if (isnan(value))
        return GAP_KEY;
    int exponent;
    const double mantissa = 2 * UNIT * frexp(fabs(value), &exponent);
    exponent += BIAS - 1;
    return value == 0 || exponent < 1 ? 0 : copysign((exponent - 1) * UNIT + mantissa, value);
}

/* Gives the number of values that are no gaps. */
static int64_t sort_keys(const double *cells, int64_t rows, double *keys) {
    int64_t count = 0;
    for (int64_t i = 0; i < rows; i++) {
        keys[i] = key_of(cells[i]);
        count += !isnan(cells[i]);
    }
    qsort(keys, (size_t)rows, sizeof *keys, trf_compare_doubles);
    return count;
}

/* Some columns of numbers that have the same parts, and their stage. */
typedef struct batch {
    trf_description *d;
    size_t first;
    int64_t columns;
    trf_table_stage *stage;
    trf_arena *scratch;

    /* Of the parts so far. A level's place is (values - 1) * level, to which each part adds. */
    int64_t parts;
    trf_tensor *keys;                /* [columns, rows], sorted */
    trf_tensor *places, *millionths; /* [columns, levels] */
} batch;

static void fill_part(const batch *b, const trf_table_part *part, double *keys, double *places,
                      double *millionths) {
    for (int64_t i = 0; i < b->columns; i++) {
        const double *cells = trf_part_cells_of(part, b->d->numbers[b->first + (size_t)i]);
        const int64_t count = sort_keys(cells, part->rows, keys + i * part->rows);
        for (size_t k = 0; k < b->d->level_count; k++) {
            const double place = (double)((count - (b->parts == 0)) * b->d->levels[k]);
            *places = floor(place / TRF_MILLIONTHS);
            *millionths++ = place - *places++ * TRF_MILLIONTHS;
        }
    }
}

static trf_status add_part(batch *b, const trf_table_part *part) {
    const trf_shape of_keys = TRF_SHAPE(b->columns, part->rows);
    const trf_shape of_places = TRF_SHAPE(b->columns, (int64_t)b->d->level_count);
    double *keys = NULL, *places = NULL, *millionths = NULL;
    if (part->file->held) {
        keys = trf_arena_alloc(b->scratch, (size_t)trf_shape_count(of_keys), sizeof *keys);
        places = trf_arena_alloc(b->scratch, (size_t)trf_shape_count(of_places), sizeof *places);
        millionths =
            trf_arena_alloc(b->scratch, (size_t)trf_shape_count(of_places), sizeof *places);
        if (!keys || !places || !millionths)
            return TRF_ERROR_MEMORY;
        fill_part(b, part, keys, places, millionths);
    }
    const trf_parties owner = part->file->data.who;
    trf_tensor *sorted = trf_stage_input(b->stage, of_keys, owner, TRF_REAL, keys);
    trf_tensor *whole = trf_stage_input(b->stage, of_places, owner, TRF_INTEGER, places);
    trf_tensor *rest = trf_stage_input(b->stage, of_places, owner, TRF_INTEGER, millionths);
    if (b->parts++) {
        trf_tensor *one = trf_integer(trf_stage_graph(b->stage), TRF_MILLIONTHS);
        sorted = trf_merge(b->keys, sorted, 1);
        rest = trf_add(b->millionths, rest);
        trf_tensor *carry = trf_greater_equal(rest, one);
        whole = trf_add(trf_add(b->places, whole), carry);
        rest = trf_sub(rest, trf_mul(carry, one));
    }
    b->keys = sorted;
    b->places = whole;
    b->millionths = rest;
    return TRF_OK;
}

/* ---- On shares ---- */

static int64_t block_size(int64_t rows) {
    return (int64_t)1 << trf_ceil_log2(rows) / 2;
}

static trf_tensor *times(trf_tensor *x, int64_t factor) {
    return trf_mul(x, trf_integer(trf_tensor_graph(x), factor));
}

/* Each column's keys at its [columns, any] places: first the block, and then the key in that. */
static trf_tensor *keys_at(const batch *b, trf_tensor *places) {
    const int64_t rows = b->d->base.table.rows, size = block_size(rows);
    const int64_t count = trf_divide_up(rows, size);
    trf_tensor *blocks = trf_pad(b->keys, (int64_t[]){0, 0}, (int64_t[]){0, count * size - rows});
    blocks = trf_reshape(blocks, TRF_SHAPE(b->columns, count, size));
    trf_tensor *block = trf_floor(trf_scale(places, 1 / (double)size));
    trf_tensor *chosen = trf_matmul(trf_one_hot(block, count), blocks);
    trf_tensor *within = trf_one_hot(trf_sub(places, times(block, size)), size);
    return trf_sum(trf_mul(within, chosen), TRF_AXIS(-1), false);
}

typedef struct floating {
    trf_tensor *mantissas, *exponents;
} floating;

/* The keys are floored before they are divided, so that nothing is rounded. */
static floating value_of(trf_tensor *keys) {
    trf_tensor *sizes = trf_abs(keys);
    trf_tensor *exponents = trf_floor(trf_scale(trf_floor(sizes), 1.0 / UNIT));
    trf_tensor *mantissas = trf_sub(sizes, times(trf_sub(exponents, trf_positive(sizes)), UNIT));
    return (floating){trf_where(trf_positive(keys), mantissas, trf_neg(mantissas)), exponents};
}

/* The constants 2^first, 2^(first + step) and so on, `count` of them. */
static void list_powers(double *powers, int count, int first, int step) {
    for (int i = 0; i < count; i++)
        powers[i] = ldexp(1, first + i * step);
}

/* x's mantissas at the exponents `top`, which are no lower than its own. */
static trf_tensor *aligned(floating x, trf_tensor *top) {
    enum { SHIFTS = ALIGNED_BITS + TRF_DEFAULT_PRECISION + 1 };
    trf_graph *graph = trf_tensor_graph(top);
    double factors[SHIFTS + 1] = {0};
    list_powers(factors, SHIFTS, ALIGNED_BITS, -1);
    trf_tensor *shifts = trf_sub(top, x.exponents);
    shifts = trf_minimum(shifts, trf_integer(graph, SHIFTS));
    return trf_mul(
        x.mantissas,
        trf_gather(trf_constant(graph, TRF_SHAPE(SHIFTS + 1), TRF_F64, factors), shifts, 0));
}

/* The same value with its own exponent, which then tells nothing more of the neighbours. */
static floating normalized(floating x) {
    trf_graph *graph = trf_tensor_graph(x.mantissas);
    double bounds[BLEND_BITS], factors[BLEND_BITS + 1] = {0};
    list_powers(bounds, BLEND_BITS, LEAST_BIT, 1);
    list_powers(factors + 1, BLEND_BITS, NORMAL_SHIFT - 1, -1);
    trf_tensor *sizes = trf_abs(x.mantissas);
    trf_tensor *reached =
        trf_greater_equal(sizes, trf_constant(graph, TRF_SHAPE(BLEND_BITS, 1, 1), TRF_F64, bounds));
    trf_tensor *bits = trf_sum(reached, TRF_AXIS(0), false);
    trf_tensor *factor =
        trf_gather(trf_constant(graph, TRF_SHAPE(BLEND_BITS + 1), TRF_F64, factors), bits, 0);
    trf_tensor *exponents = trf_add(x.exponents, bits);
    return (floating){trf_mul(x.mantissas, factor), trf_mul(trf_positive(bits), exponents)};
}

/* The two neighbours have weights that add up to a million steps. */
static floating interpolated(const batch *b) {
    const int64_t levels = (int64_t)b->d->level_count;
    trf_tensor *next = trf_add(b->places, trf_positive(b->millionths));
    const floating both = value_of(keys_at(b, trf_concat(TRF_INPUTS(b->places, next), 1)));
    const trf_shape pairs = TRF_SHAPE(b->columns, 2, levels);
    trf_tensor *mantissas = trf_reshape(both.mantissas, pairs);
    const floating x = {mantissas, trf_reshape(both.exponents, pairs)};
    trf_tensor *top = trf_max(x.exponents, TRF_AXIS(1), true);

    trf_tensor *weights = trf_offset(trf_neg(b->millionths), TRF_MILLIONTHS);
    weights = trf_reshape(trf_concat(TRF_INPUTS(weights, b->millionths), 1), pairs);
    weights = trf_scale(weights, ldexp(1, -TRF_DEFAULT_PRECISION));
    trf_tensor *blend = trf_sum(trf_mul(aligned(x, top), weights), TRF_AXIS(1), false);
    return normalized((floating){blend, trf_reshape(top, TRF_SHAPE(b->columns, levels))});
}

static trf_status measure_batch(batch *b) {
    const trf_joint_table *table = &b->d->base.table;
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++)
        if (p->rows && trf_part_has(p, b->d->numbers[b->first]))
            TRF_TRY(add_part(b, p));
    const floating result = interpolated(b);
    const double *mantissas = trf_stage_reveal(b->stage, result.mantissas, b->d->base.recipients);
    const double *exponents = trf_stage_reveal(b->stage, result.exponents, b->d->base.recipients);
    for (size_t i = 0; mantissas && exponents && i < (size_t)b->columns; i++)
        b->d->quantiles[b->first + i] = (trf_quantile_results){mantissas + i * b->d->level_count,
                                                               exponents + i * b->d->level_count};
    return trf_stage_finish(b->stage);
}

static bool have_same_parts(const trf_joint_table *table, size_t column, size_t other) {
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++)
        if (trf_part_has(p, column) != trf_part_has(p, other))
            return false;
    return true;
}

static int64_t batch_columns(const trf_description *d, size_t first) {
    enum { WORDS_A_CHOICE = 16 }; /* that each level takes, for each key of a block */
    const trf_joint_table *table = &d->base.table;
    const int64_t cells =
        table->rows + WORDS_A_CHOICE * (int64_t)d->level_count * block_size(table->rows);
    size_t end = first + 1;
    while (end < d->number_count && (int64_t)(end + 1 - first) * cells <= BATCH_CELLS &&
           have_same_parts(table, d->numbers[first], d->numbers[end]))
        end++;
    return (int64_t)(end - first);
}

trf_status trf_quantiles_measure(trf_job *job) {
    trf_description *d = trf_description_of(job);
    TRF_JOB_ALLOCATE(job, d->quantiles, d->number_count);
    trf_status status = TRF_OK;
    for (size_t first = 0; !status && first < d->number_count;) {
        trf_arena scratch = {.error = &job->error};
        batch b = {d, first, batch_columns(d, first), trf_stage_new(job, "quantiles"),
                   .scratch = &scratch};
        status = measure_batch(&b);
        trf_arena_free(&scratch);
        first += (size_t)b.columns;
    }
    return status;
}

/* ---- At a recipient ---- */

double trf_quantile_of(const trf_description *d, size_t number, size_t level) {
    const trf_quantile_results *r = &d->quantiles[number];
    const int shift = TRF_DEFAULT_PRECISION - ALIGNED_BITS - NORMAL_SHIFT - BIAS;
    const double value = ldexp(r->mantissas[level], (int)r->exponents[level] + shift);
    return d->moments.counts[number] ? value / UNIT / TRF_MILLIONTHS : NAN;
}
