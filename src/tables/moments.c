/* Counts, means, deviations and correlations, from sums over the jointly standardized columns. As
 * in pandas, a pair of columns counts in the rows where neither has a gap. */
#include <math.h>

#include "base/integers.h"
#include "tables/describe.h"
#include "tables/scaling.h"

#define STEP (1.0 / (1 << TRF_DEFAULT_PRECISION))
#define DIGITS_SCALE 0x1p16 /* results near 1 are revealed so much larger, to keep their digits */

enum { BATCH_CELLS = 1 << 20 };

/* Of 1, x and x^2: over a column's values or, at (i, j), over those of i that j has a value beside.
 */
typedef struct sums {
    trf_stash counts, values, squares;
} sums;

typedef struct moments {
    trf_job *job;
    trf_description *d;
    trf_scaled_terms scaled, gaps;
    bool has_gaps;
    double gain; /* on the standardized values, so that their squares' sum nearly fills the range */
    sums alone, paired;
    trf_stash products;
} moments;

/* ---- Sums over the rows ---- */

static trf_status scale_columns(moments *m, trf_term pattern, trf_scaled_terms *scaled) {
    trf_term *terms;
    TRF_JOB_ALLOCATE(m->job, terms, m->d->number_count);
    for (size_t i = 0; i < m->d->number_count; i++) {
        terms[i] = pattern;
        terms[i].column = m->d->numbers[i];
    }
    return trf_scale_terms(m->job, terms, m->d->number_count, scaled);
}

/* `present` is 1 where x has a value, and else 0. */
static void add_sums(moments *m, trf_table_stage *stage, trf_tensor *x, trf_tensor *present) {
    trf_stage_add(stage, trf_sum(present, TRF_AXIS(0), false), &m->alone.counts);
    trf_stage_add(stage, trf_sum(x, TRF_AXIS(0), false), &m->alone.values);
    trf_stage_add(stage, trf_sum(trf_mul(x, x), TRF_AXIS(0), false), &m->alone.squares);
    if (!m->d->options.correlations)
        return;
    trf_tensor *columns = trf_transpose(x, NULL);
    trf_stage_add(stage, trf_matmul(trf_transpose(present, NULL), present), &m->paired.counts);
    trf_stage_add(stage, trf_matmul(columns, present), &m->paired.values);
    trf_stage_add(stage, trf_matmul(trf_mul(columns, columns), present), &m->paired.squares);
    trf_stage_add(stage, trf_matmul(columns, x), &m->products);
}

static trf_status sum_rows(moments *m) {
    const int64_t rows = m->d->base.table.rows;
    const int64_t batch = trf_batch_rows(rows, (int64_t)m->d->number_count, BATCH_CELLS);
    double *is_row;
    TRF_JOB_ALLOCATE(m->job, is_row, batch);
    trf_table_stage *stage = trf_stage_new(m->job, "sums");
    trf_tensor *x = trf_scale(trf_stage_take_rows(stage, &m->scaled.values, batch), m->gain);
    trf_tensor *present = trf_stage_input(stage, TRF_SHAPE(batch, 1), TRF_PUBLIC, TRF_REAL, is_row);
    present = trf_broadcast_to(present, trf_tensor_shape(x));
    if (m->has_gaps)
        present = trf_sub(present, trf_stage_take_rows(stage, &m->gaps.values, batch));
    add_sums(m, stage, x, present);
    for (int64_t first = 0; first < rows; first += batch) {
        for (int64_t i = 0; i < batch; i++)
            is_row[i] = first + i < rows;
        TRF_TRY(trf_stage_run(stage, first));
    }
    trf_stage_end(stage);
    return TRF_OK;
}

/* ---- From the sums to the results ---- */

typedef struct spread {
    trf_tensor *counts, *sums, *means;
    trf_tensor *varies; /* by more than the sums' rounding */
    trf_tensor *roots;  /* of the squared deviations' sum, or 1 where nothing varies */
} spread;

static trf_tensor *at_least_one(trf_tensor *x) {
    return trf_maximum(x, trf_number(trf_tensor_graph(x), 1));
}

static spread spread_of(trf_table_stage *stage, const sums *of) {
    spread s = {.counts = trf_stage_take(stage, &of->counts)};
    s.sums = trf_stage_take(stage, &of->values);
    s.means = trf_div(s.sums, at_least_one(s.counts));
    trf_tensor *squares = trf_stage_take(stage, &of->squares);
    trf_tensor *centred = trf_sub(squares, trf_mul(s.sums, s.means));
    trf_tensor *noise = trf_scale(s.counts, 2 * STEP);
    s.varies = trf_greater(centred, trf_add(noise, trf_scale(squares, STEP / 16)));
    s.roots = trf_sqrt(trf_where(s.varies, centred, trf_number(trf_stage_graph(stage), 1)));
    return s;
}

static void reveal_moments(moments *m, trf_table_stage *stage) {
    const trf_parties to = m->d->base.recipients;
    trf_moment_results *results = &m->d->moments;
    const spread s = spread_of(stage, &m->alone);
    results->counts = trf_stage_reveal(stage, s.counts, to);
    results->exponents = trf_stage_reveal(stage, trf_stage_exponents(stage, &m->scaled), to);

    trf_tensor *centres = trf_stage_take(stage, &m->scaled.centres), *whole = trf_floor(centres);
    trf_tensor *rests = trf_scale(trf_sub(centres, whole), DIGITS_SCALE);
    rests = trf_add(rests, trf_scale(s.means, DIGITS_SCALE / m->gain));
    results->whole_means = trf_stage_reveal(stage, whole, to);
    results->mean_rests = trf_stage_reveal(stage, rests, to);

    trf_tensor *deviations = trf_div(s.roots, trf_sqrt(at_least_one(trf_offset(s.counts, -1))));
    deviations = trf_mul(s.varies, trf_scale(deviations, DIGITS_SCALE / m->gain));
    results->deviations = trf_stage_reveal(stage, deviations, to);
}

static void reveal_correlations(moments *m, trf_table_stage *stage) {
    const trf_parties to = m->d->base.recipients;
    const spread s = spread_of(stage, &m->paired);
    trf_tensor *both_vary = trf_and(s.varies, trf_transpose(s.varies, NULL));
    trf_tensor *centred = trf_stage_take(stage, &m->products);
    centred = trf_sub(centred, trf_mul(s.sums, trf_transpose(s.means, NULL)));
    trf_tensor *r = trf_div(trf_mul(both_vary, centred), s.roots);
    r = trf_div(r, trf_transpose(s.roots, NULL));
    m->d->moments.correlations = trf_stage_reveal(stage, trf_scale(r, DIGITS_SCALE), to);
    m->d->moments.are_correlated = trf_stage_reveal(stage, both_vary, to);
}

trf_status trf_moments_measure(trf_job *job) {
    moments *m;
    TRF_JOB_ALLOCATE(job, m, 1);
    *m = (moments){job, .d = trf_description_of(job)};
    const trf_joint_table *table = &m->d->base.table;
    m->gain = ldexp(1, (trf_ceil_log2(TRF_MAX_TABLE_ROWS) - trf_ceil_log2(table->rows)) / 2);
    for (size_t i = 0; i < m->d->number_count; i++)
        m->has_gaps |= table->columns[m->d->numbers[i]].has_gaps;

    TRF_TRY(scale_columns(m, (trf_term){.scaling = TRF_STANDARDIZED}, &m->scaled));
    if (m->has_gaps)
        TRF_TRY(
            scale_columns(m, (trf_term){.kind = TRF_TERM_GAP, .scaling = TRF_UNSCALED}, &m->gaps));
    TRF_TRY(sum_rows(m));
    trf_table_stage *stage = trf_stage_new(job, "moments");
    trf_stage_allow_wider_formats(stage);
    reveal_moments(m, stage);
    if (m->d->options.correlations)
        reveal_correlations(m, stage);
    return trf_stage_finish(stage);
}

/* ---- At a recipient ---- */

double trf_mean_of(const trf_description *d, size_t number) {
    const trf_moment_results *r = &d->moments;
    const double mean = r->whole_means[number] + r->mean_rests[number] / DIGITS_SCALE;
    return r->counts[number] ? ldexp(mean, (int)r->exponents[number]) : NAN;
}

double trf_deviation_of(const trf_description *d, size_t number) {
    const trf_moment_results *r = &d->moments;
    const double deviation = r->deviations[number] / DIGITS_SCALE;
    return r->counts[number] > 1 ? ldexp(deviation, (int)r->exponents[number]) : NAN;
}

/* The two orders of a pair are rounded apart, so only one of them is read. */
double trf_correlation_of(const trf_description *d, size_t number, size_t other) {
    if (number > other)
        return trf_correlation_of(d, other, number);
    const size_t at = number * d->number_count + other;
    const double r = number == other ? 1 : d->moments.correlations[at] / DIGITS_SCALE;
    return d->moments.are_correlated[at] ? fmax(fmin(r, 1), -1) : NAN;
}
