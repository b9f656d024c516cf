/* Regressions: their terms, and the order of their work. */
#include "tables/regression.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_TERMS = 500, BATCH_CELLS = 1 << 23 };
enum { LINEAR_STEPS = 3, USUAL_STEPS = 14, MOST_STEPS = 100 };

/* Scoring with the expected Hessian is safer far from the optimum, and slower near it. */
enum { SCORING_STEPS = 3 };

/* The first category is the reference, and has no term. */
static int64_t list_terms(const trf_fit *fit, trf_term *terms) {
    const trf_joint_table *table = &fit->base.table;
    int64_t count = 0;
    terms[count++] = (trf_term){table->target, TRF_TERM_ONE, .scaling = TRF_UNSCALED};
    for (size_t i = 0; i < fit->feature_count && count <= MOST_TERMS; i++) {
        size_t at = fit->features[i];
        const trf_column *column = &table->columns[at];
        if (!column->categories)
            terms[count++] = (trf_term){.column = at, .kind = TRF_TERM_NUMBER};
        for (int category = 1; category < column->category_count; category++)
            terms[count++] = (trf_term){at, TRF_TERM_CATEGORY, .category = category};
        if (column->has_gaps)
            terms[count++] = (trf_term){.column = at, .kind = TRF_TERM_GAP};
    }
    return count;
}

/* A scaled term's squares add up to at most twice the rows. Weights and means that are large just
 * where a term is need more room. */
static double choose_sum_scale(const trf_fit *fit) {
    double room = fit->link == TRF_LINK_LOG || fit->options.sample_weight ? 64 : 2;
    double largest = room * ((double)fit->base.table.rows + fit->options.ridge);
    return exp2(floor(log2(0x1p23 / largest)));
}

static trf_status prepare(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    const trf_fit_options *o = &fit->options;
    const trf_joint_table *table = &fit->base.table;
    trf_regression_state *r;
    TRF_JOB_ALLOCATE(job, r, 1);
    fit->state = r;
    TRF_JOB_ALLOCATE(job, r->terms, MOST_TERMS + TRF_MAX_CATEGORIES + 1);
    r->term_count = list_terms(fit, r->terms);
    if (r->term_count > MOST_TERMS)
        return trf_job_refuse(job, "a regression has at most %d terms, with one for each category",
                              MOST_TERMS);
    for (size_t i = 0; i < fit->feature_count; i++) {
        const trf_column *column = &table->columns[fit->features[i]];
        if (column->category_count == 1 && !column->has_gaps)
            trf_job_tell(job, TRF_MESSAGE_NOTE,
                         trf_job_text(job, "'%s' is constant, and is left out.", column->name));
    }
    int64_t rows = table->rows - table->held_out_count;
    if (r->term_count == 1)
        return trf_job_refuse(job, "no column varies, so there is nothing to fit");
    if (rows <= r->term_count && o->ridge == 0)
        return trf_job_refuse(job,
                              "%" PRId64 " rows cannot determine %" PRId64 " terms: give --ridge",
                              rows, r->term_count);
    r->steps = o->steps ? o->steps : fit->link == TRF_LINK_IDENTITY ? LINEAR_STEPS : USUAL_STEPS;
    if (r->steps < 2 || r->steps > MOST_STEPS)
        return trf_job_refuse(job, "--steps is from 2 to %d", MOST_STEPS);
    r->power = o->method == TRF_FIT_POISSON ? 1
               : o->method == TRF_FIT_GAMMA ? 2
               : o->power != 0              ? o->power
                                            : 1.5;
    r->batch_rows = trf_batch_rows(table->rows, r->term_count, BATCH_CELLS);
    r->sum_scale = choose_sum_scale(fit);
    return TRF_OK;
}

static trf_status pass_over_rows(trf_job *job, trf_table_stage *pass) {
    trf_regression_state *r = trf_regression_of(job);
    trf_stash_clear(&r->sums, 0, trf_shape_count(r->sums.shape));
    for (int64_t first = 0; first < job->table_job->table.rows; first += r->batch_rows)
        TRF_TRY(trf_stage_run(pass, first));
    return TRF_OK;
}

/* The first step starts from the guesses, and the first half keep near them. The last takes the
 * expected Hessian, whose inverse gives the usual standard errors. */
static void choose_caution(trf_regression_state *r, int64_t step) {
    const double near = 3, far = 1e4;
    r->reach_below = step == 0 ? 0 : far;
    r->reach_above = step == 0 ? 0 : 2 * step < r->steps ? near : far;
    r->observed = step >= SCORING_STEPS && step + 1 < r->steps;
}

static trf_status take_steps(trf_job *job) {
    trf_regression_state *r = trf_regression_of(job);
    double started = trf_now();
    trf_table_stage *pass = trf_regression_pass(job), *step = trf_regression_step(job);
    for (int64_t done = 0; done < r->steps; done++) {
        choose_caution(r, done);
        TRF_TRY(pass_over_rows(job, pass));
        TRF_TRY(trf_stage_run(step, 0));
        trf_job_progress(job, (trf_progress){.done = done + 1, .total = r->steps, .loss = NAN}, 0,
                         started);
    }
    trf_stage_end(pass);
    trf_stage_end(step);
    return TRF_OK;
}

/* Moves the held-out rows to a stash of their own. Even with no weight, an extreme one could make
 * the fit overflow. */
static trf_status set_aside(trf_job *job, trf_stash *all, trf_stash *held) {
    const trf_joint_table *table = &job->table_job->table;
    int64_t width = trf_row_size(all->shape);
    TRF_TRY(trf_stash_choose(job, all, table->held_out, held));
    for (int64_t row = 0; row < table->rows; row++)
        if (table->held_out[row])
            trf_stash_clear(all, row * width, width);
    return TRF_OK;
}

static trf_status score_held_out(trf_job *job, const trf_stash *x, const trf_stash *offsets) {
    trf_fit *fit = trf_fit_of(job);
    const trf_regression_state *r = trf_regression_of(job);
    trf_table_stage *stage = trf_stage_new(job, "--holdout");
    trf_tensor *rows = trf_stage_take(stage, x);
    trf_stage_keep(stage, trf_regression_score(stage, r, rows, trf_stage_take(stage, offsets)),
                   &fit->held_out_scores);
    return trf_stage_finish(stage);
}

static trf_status learn(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    trf_regression_state *r = trf_regression_of(job);
    int64_t terms = r->term_count;
    TRF_TRY(trf_scale_terms(job, r->terms, (size_t)terms, &r->x));
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(terms, 1), TRF_REAL, &r->coefficients));
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(terms, 1), TRF_REAL, &r->penalties));
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(terms, terms + 1), TRF_REAL, &r->sums));
    TRF_TRY(trf_stash_new(job, TRF_SHAPE(fit->base.table.rows, 1), TRF_REAL, &r->residuals));
    trf_stash held_x, held_offsets;
    if (fit->base.table.held_out_count) {
        TRF_TRY(set_aside(job, &r->x.values, &held_x));
        TRF_TRY(set_aside(job, &fit->offsets, &held_offsets));
    }
    if (fit->options.ridge > 0)
        TRF_TRY(trf_regression_penalize(job));
    TRF_TRY(take_steps(job));
    if (fit->base.table.held_out_count)
        TRF_TRY(score_held_out(job, &held_x, &held_offsets));
    TRF_TRY(trf_regression_conclude(job));
    return fit->sharing ? trf_regression_share(job) : TRF_OK;
}

const trf_learner trf_regression = {
    .prepare = prepare,
    .learn = learn,
    .sketch = trf_regression_sketch,
    .check = trf_regression_check,
    .summarize = trf_regression_summarize,
    .remedy = "Look for extreme values in the features, weights and offsets, or give --ridge."};
