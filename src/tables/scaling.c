/* Joint scaling, in which no party learns a count, a mean or a scale. docs/tables.md has the
 * method.
 *
 * Each owner scales its own rows by its own mean and deviation. It also gives those two in the
 * units of every possible exponent. On shares, the least exponent at which the joint variance is
 * small is found, and each owner's rows are moved from its own scale to that one. */
#include "tables/scaling.h"

#include <math.h>

#include "base/integers.h"
#include "tables/lines.h"

/* In the units of the chosen exponent. */
#define MOST_VARIANCE 2.0
#define MOST_CENTRE 0x1p20

/* Any spread that counts is below this, and its square is in range. */
#define MOST_SPREAD 0x1p11

enum { BATCH_CELLS = 1 << 21 };

/* What an owner knows of one of its terms. */
typedef struct moments {
    double count, mean, spread;
    int exponent;
} moments;

typedef struct scaler {
    trf_job *job;
    const trf_term *terms;
    int64_t count;
    moments *own;              /* [parts, terms] */
    trf_stash factors, shifts; /* [parts, terms]: from a part's own scale to the joint one */
    trf_scaled_terms *scaled;
} scaler;

static double term_of(const trf_term *term, double cell) {
    switch (term->kind) {
    case TRF_TERM_NUMBER: return cell;
    case TRF_TERM_CATEGORY: return cell == term->category;
    case TRF_TERM_GAP: return isnan(cell) != 0;
    default: return 1;
    }
}

static moments moments_of(const trf_term *term, const double *cells, int64_t rows) {
    moments m = {.exponent = TRF_LEAST_EXPONENT};
    double squares = 0, sizes = 0;
    for (int64_t row = 0; row < rows; row++) {
        double x = term_of(term, cells[row]), from_mean = x - m.mean;
        if (isnan(x))
            continue;
        m.mean += from_mean / ++m.count;
        squares += from_mean * (x - m.mean);
        sizes += fabs(x);
    }
    m.spread = sqrt(squares / fmax(m.count, 1));
    if (term->scaling != TRF_STANDARDIZED) {
        m.mean = 0;
        m.spread = term->scaling == TRF_UNSCALED ? 1 : sizes / fmax(m.count, 1);
    }
    while (ldexp(m.spread * m.spread, -2 * m.exponent) > MOST_VARIANCE ||
           ldexp(fabs(m.mean), -m.exponent) > MOST_CENTRE)
        m.exponent++;
    return m;
}

/* ---- The joint scale ---- */

/* What a part's owner gives for each term and exponent. All but the count are in its units. */
enum { COUNT, MEAN, SQUARED_SPREAD, TOO_LARGE, OWN_UNIT, FIGURES };

static void fill_figures(const scaler *s, const moments *own, double *figures) {
    int64_t each = s->count * TRF_EXPONENTS;
    for (int64_t at = 0; at < each; at++) {
        const moments *m = &own[at / TRF_EXPONENTS];
        int e = TRF_LEAST_EXPONENT + (int)(at % TRF_EXPONENTS);
        double mean = ldexp(m->mean, -e), spread = fmin(ldexp(m->spread, -e), MOST_SPREAD);
        bool too_large = fabs(mean) > MOST_CENTRE || spread == MOST_SPREAD;
        figures[COUNT * each + at] = m->count;
        figures[MEAN * each + at] = too_large ? 0 : mean;
        figures[SQUARED_SPREAD * each + at] = spread * spread;
        figures[TOO_LARGE * each + at] = too_large;
        figures[OWN_UNIT * each + at] = m->count ? fmin(ldexp(1, m->exponent - e), MOST_CENTRE) : 0;
    }
}

/* Gives [parts, FIGURES, terms, TRF_EXPONENTS]. A part that lacks a term gives zeros for it. */
static trf_status share_figures(const scaler *s, trf_table_stage *stage, trf_tensor **all) {
    const trf_joint_table *table = &s->job->table_job->table;
    trf_tensor **given = trf_arena_alloc(&s->job->arena, table->part_count, sizeof(trf_tensor *));
    for (size_t p = 0; given && p < table->part_count; p++) {
        const trf_table_part *part = &table->parts[p];
        moments *own = s->own + (int64_t)p * s->count;
        for (int64_t i = 0; i < s->count; i++)
            if (trf_part_cells_of(part, s->terms[i].column))
                own[i] = moments_of(&s->terms[i], trf_part_cells_of(part, s->terms[i].column),
                                    part->rows);
        double *figures;
        TRF_JOB_ALLOCATE(s->job, figures, FIGURES * s->count * TRF_EXPONENTS);
        fill_figures(s, own, figures);
        given[p] = trf_stage_input(stage, TRF_SHAPE(1, FIGURES, s->count, TRF_EXPONENTS),
                                   part->file->data.who, TRF_REAL, figures);
    }
    *all = given ? trf_concat(given, table->part_count, 0) : NULL;
    return s->job->error.status;
}

static trf_tensor *figure(trf_tensor *all, int which) {
    trf_shape shape = trf_tensor_shape(all);
    return trf_reshape(trf_slice(all, 1, which, which + 1, 1),
                       TRF_SHAPE(shape.dims[0], shape.dims[2], TRF_EXPONENTS));
}

static trf_tensor *over_parts(trf_tensor *x) {
    return trf_sum(x, TRF_AXIS(0), false);
}

static trf_tensor *at_exponent(trf_tensor *chosen, trf_tensor *x) {
    return trf_sum(trf_mul(chosen, x), TRF_AXIS(-1), false);
}

static trf_status choose_scales(scaler *s) {
    trf_table_stage *stage = trf_stage_new(s->job, "scaling");
    trf_graph *graph = trf_stage_graph(stage);
    trf_tensor *all;
    TRF_TRY(share_figures(s, stage, &all));
    trf_tensor *counts = trf_slice(figure(all, COUNT), 2, 0, 1, 1), *means = figure(all, MEAN);
    trf_tensor *weights = trf_div(counts, trf_maximum(over_parts(counts), trf_number(graph, 1)));

    /* The weights are rounded, which a large mean would magnify. So the mean is found twice. */
    trf_tensor *centre = over_parts(trf_mul(weights, means));
    centre = trf_add(centre, over_parts(trf_mul(weights, trf_sub(means, centre))));
    trf_tensor *shifts = trf_sub(means, centre);
    trf_tensor *apart = trf_minimum(trf_abs(shifts), trf_number(graph, MOST_SPREAD));
    trf_tensor *variance = trf_add(figure(all, SQUARED_SPREAD), trf_mul(apart, apart));
    variance = over_parts(trf_mul(weights, variance));

    /* Each exponent quarters the variance, so these bits are zeros and then ones. */
    variance = trf_add(variance, trf_scale(over_parts(figure(all, TOO_LARGE)), 2 * MOST_VARIANCE));
    trf_tensor *fits =
        trf_cast(trf_less_equal(variance, trf_number(graph, MOST_VARIANCE)), TRF_INTEGER);
    trf_tensor *chosen = trf_sub(fits, trf_shift_right(fits, 1));
    trf_stage_keep(stage, chosen, &s->scaled->exponents);
    trf_stage_keep(stage, at_exponent(chosen, centre), &s->scaled->centres);
    trf_stage_keep(stage, at_exponent(chosen, figure(all, OWN_UNIT)), &s->factors);
    trf_stage_keep(stage, at_exponent(chosen, shifts), &s->shifts);
    return trf_stage_finish(stage);
}

/* ---- One part's rows ---- */

/* The terms that a part has, and a batch of its rows of them. */
typedef struct batch {
    const trf_table_part *part;
    const moments *own;
    int64_t *terms, width, rows;
    double *values, *present; /* the second is NULL if none of these terms has gaps */
} batch;

static void fill_batch(const scaler *s, const batch *b, int64_t first) {
    for (int64_t i = 0; i < b->width; i++) {
        const trf_term *term = &s->terms[b->terms[i]];
        const moments *m = &b->own[b->terms[i]];
        const double *cells = trf_part_cells_of(b->part, term->column);
        double unit = ldexp(1, -m->exponent);
        for (int64_t row = 0; row < b->rows; row++) {
            double x = first + row < b->part->rows ? term_of(term, cells[first + row]) : NAN;
            b->values[row * b->width + i] = isnan(x) ? 0 : (x - m->mean) * unit;
            if (b->present)
                b->present[row * b->width + i] = !isnan(x);
        }
    }
}

static trf_status start_batch(const scaler *s, batch *b) {
    const trf_joint_table *table = &s->job->table_job->table;
    bool has_gaps = false;
    TRF_JOB_ALLOCATE(s->job, b->terms, s->count);
    for (int64_t i = 0; i < s->count; i++) {
        const trf_term *term = &s->terms[i];
        if (!trf_part_has(b->part, term->column))
            continue;
        b->terms[b->width++] = i;
        has_gaps |= term->kind == TRF_TERM_NUMBER && table->columns[term->column].has_gaps;
    }
    if (!b->width)
        return TRF_OK;
    b->rows = trf_batch_rows(b->part->rows, b->width, BATCH_CELLS);
    TRF_JOB_ALLOCATE(s->job, b->values, b->rows * b->width);
    if (has_gaps)
        TRF_JOB_ALLOCATE(s->job, b->present, b->rows * b->width);
    return TRF_OK;
}

/* A part's row of a stash of [parts, terms], with just the terms that it has. */
static trf_tensor *take_own(trf_table_stage *stage, const trf_stash *stash, int64_t part,
                            const batch *b) {
    trf_tensor *terms =
        trf_constant(trf_stage_graph(stage), TRF_SHAPE(b->width), TRF_I64, b->terms);
    return trf_gather(trf_slice(trf_stage_take(stage, stash), 0, part, part + 1, 1), terms, 1);
}

static void place_batch(const scaler *s, const batch *b, const trf_stash *moved, int64_t first) {
    int64_t rows = trf_least(b->rows, b->part->rows - first);
    for (int half = 0; half < 2; half++) {
        const uint64_t *from = moved->words[half];
        uint64_t *to =
            s->scaled->values.words[half] + (b->part->file->first_row + first) * s->count;
        for (int64_t row = 0; row < rows; row++)
            for (int64_t i = 0; i < b->width; i++)
                to[row * s->count + b->terms[i]] = from[row * b->width + i];
    }
}

static trf_status scale_part(const scaler *s, int64_t p) {
    batch b = {.part = &s->job->table_job->table.parts[p], .own = s->own + p * s->count};
    TRF_TRY(start_batch(s, &b));
    if (!b.width)
        return TRF_OK;
    trf_table_stage *stage = trf_stage_new(s->job, "scaling");
    trf_shape shape = TRF_SHAPE(b.rows, b.width);
    trf_parties owner = b.part->file->data.who;
    trf_tensor *values = trf_stage_input(stage, shape, owner, TRF_REAL, b.values);
    trf_tensor *shifts = take_own(stage, &s->shifts, p, &b);
    if (b.present)
        shifts = trf_mul(trf_stage_input(stage, shape, owner, TRF_INTEGER, b.present), shifts);
    trf_stash moved = {0};
    trf_stage_keep(stage, trf_add(trf_mul(values, take_own(stage, &s->factors, p, &b)), shifts),
                   &moved);
    for (int64_t first = 0; first < b.part->rows; first += b.rows) {
        if (b.part->file->held)
            fill_batch(s, &b, first);
        TRF_TRY(trf_stage_run(stage, 0));
        place_batch(s, &b, &moved, first);
    }
    trf_stage_end(stage);
    return TRF_OK;
}

trf_status trf_scale_terms(trf_job *job, const trf_term *terms, size_t count,
                           trf_scaled_terms *scaled) {
    const trf_joint_table *table = &job->table_job->table;
    scaler s = {.job = job, .terms = terms, .count = (int64_t)count, .scaled = scaled};
    TRF_JOB_ALLOCATE(job, s.own, table->part_count * count);
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(table->rows, s.count), TRF_REAL, &scaled->values));
    TRF_TRY(choose_scales(&s));
    for (size_t p = 0; p < table->part_count; p++)
        TRF_TRY(scale_part(&s, (int64_t)p));
    return TRF_OK;
}

trf_status trf_pick_term(trf_job *job, const trf_scaled_terms *all, int64_t term,
                         trf_scaled_terms *one) {
    int64_t rows = all->values.shape.dims[0], terms = all->values.shape.dims[1];
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(rows, 1), TRF_REAL, &one->values));
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(1), TRF_REAL, &one->centres));
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(1, TRF_EXPONENTS), TRF_INTEGER, &one->exponents));
    for (int64_t row = 0; row < rows; row++)
        trf_stash_copy(&one->values, row, &all->values, row * terms + term, 1);
    trf_stash_copy(&one->centres, 0, &all->centres, term, 1);
    trf_stash_copy(&one->exponents, 0, &all->exponents, term * TRF_EXPONENTS, TRF_EXPONENTS);
    return TRF_OK;
}

/* ---- The scales themselves ---- */

static trf_tensor *take_by_exponent(trf_table_stage *stage, const trf_scaled_terms *scaled,
                                    const int64_t entries[TRF_EXPONENTS]) {
    trf_tensor *table =
        trf_constant(trf_stage_graph(stage), TRF_SHAPE(TRF_EXPONENTS), TRF_I64, entries);
    return trf_matmul(trf_stage_take(stage, &scaled->exponents), table);
}

trf_tensor *trf_stage_exponents(trf_table_stage *stage, const trf_scaled_terms *scaled) {
    int64_t exponents[TRF_EXPONENTS];
    for (int i = 0; i < TRF_EXPONENTS; i++)
        exponents[i] = TRF_LEAST_EXPONENT + i;
    return take_by_exponent(stage, scaled, exponents);
}

/* The word for a scale, or 0 if it is below a step or beyond the range. */
static uint64_t scale_word(int index, int sign) {
    enum { MOST_BITS = 60 };
    int bits = TRF_SCALE_BITS + sign * (TRF_LEAST_EXPONENT + index);
    return bits >= 0 && bits < MOST_BITS ? (uint64_t)1 << bits : 0;
}

trf_status trf_stash_scales(trf_job *job, const trf_scaled_terms *scaled, int sign, trf_stash *to) {
    TRF_TRY(trf_stash_new(job, scaled->centres.shape, TRF_REAL, to));
    for (int half = 0; half < 2; half++)
        for (int64_t at = 0; at < trf_shape_count(scaled->exponents.shape); at++)
            to->words[half][at / TRF_EXPONENTS] +=
                scaled->exponents.words[half][at] * scale_word((int)(at % TRF_EXPONENTS), sign);
    return TRF_OK;
}

void trf_stage_check_scales(trf_table_stage *stage, const trf_scaled_terms *scaled, int sign) {
    int64_t is_lost[TRF_EXPONENTS];
    for (int i = 0; i < TRF_EXPONENTS; i++)
        is_lost[i] = !scale_word(i, sign);
    trf_tensor *lost = trf_sum(take_by_exponent(stage, scaled, is_lost), TRF_ALL_AXES, false);
    trf_overflow_if(trf_cast(lost, TRF_BIT));
}
