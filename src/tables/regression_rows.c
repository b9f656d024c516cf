/* A regression's work on the rows: each family's loss, and the sums of its derivatives. */
#include <math.h>

#include "mpc_ops/ops.h"
#include "tables/regression.h"

/* A curvature that has been rounded to below zero could make the Hessian indefinite. */
#define LEAST_CURVATURE 0x1p-18

/* A mean below e to this power is no target's, and its negative powers would leave the range. */
#define LEAST_LOG_MEAN (-15.0)

/* By a row's linear predictor. */
typedef struct derivatives {
    trf_tensor *slope;     /* the loss's, negated */
    trf_tensor *curvature; /* NULL for 1 */
    trf_tensor *residual;  /* Pearson's, or NULL if the dispersion is known */
} derivatives;

static derivatives of_squares(trf_tensor *y, trf_tensor *score) {
    trf_tensor *residual = trf_sub(y, score);
    return (derivatives){.slope = residual, .residual = residual};
}

static derivatives of_logistic(trf_tensor *y, trf_tensor *score) {
    trf_tensor *mean = trf_sigmoid(score);
    return (derivatives){.slope = trf_sub(y, mean),
                         .curvature = trf_sub(mean, trf_mul(mean, mean))};
}

static trf_tensor *mean_to_the(trf_tensor *score, double power) {
    trf_graph *graph = trf_tensor_graph(score);
    if (power < 0)
        score = trf_maximum(score, trf_number(graph, LEAST_LOG_MEAN));
    return power == 0 ? trf_number(graph, 1) : trf_exp(trf_scale(score, power));
}

/* The variance is the mean to the power p: 1 for Poisson, 2 for Gamma, and Tweedie's between. */
static derivatives of_tweedie(trf_tensor *y, trf_tensor *score, double p, trf_tensor *observed) {
    trf_tensor *expected = mean_to_the(score, 2 - p);
    derivatives d = {.slope = trf_sub(trf_mul(y, mean_to_the(score, 1 - p)), expected)};
    d.curvature = trf_add(expected, trf_mul(d.slope, trf_scale(observed, p - 1)));
    if (p > 1)
        d.residual = trf_sub(trf_mul(y, mean_to_the(score, -p / 2)), mean_to_the(score, 1 - p / 2));
    return d;
}

/* A score that overshoots would give a huge mean, which comes down by only one in a step. So beyond
 * the reach of a guess, the loss goes on as a parabola. As in R's glm, that guess is halfway
 * between the row's target and the mean target, which the scaling has brought near 1. */
static derivatives with_log_link(trf_table_stage *stage, trf_tensor *y, trf_tensor *score,
                                 const trf_regression_state *r) {
    trf_tensor *below = trf_stage_input(stage, TRF_SHAPE(1), TRF_PUBLIC, TRF_REAL, &r->reach_below);
    trf_tensor *above = trf_stage_input(stage, TRF_SHAPE(1), TRF_PUBLIC, TRF_REAL, &r->reach_above);
    trf_tensor *observed = trf_stage_input(stage, TRF_SHAPE(1), TRF_PUBLIC, TRF_BIT, &r->observed);
    trf_tensor *guess = trf_log(trf_scale(trf_offset(y, 1), 0.5)), *apart = trf_sub(score, guess);
    trf_tensor *over = trf_relu(trf_sub(apart, above));
    trf_tensor *beyond = trf_sub(over, trf_relu(trf_neg(trf_add(apart, below))));
    derivatives d = of_tweedie(y, trf_sub(score, beyond), r->power, observed);
    d.slope = trf_sub(d.slope, trf_mul(d.curvature, beyond));
    return d;
}

trf_tensor *trf_regression_score(trf_table_stage *stage, const trf_regression_state *r,
                                 trf_tensor *x, trf_tensor *offsets) {
    trf_tensor *product = trf_matmul(x, trf_stage_take(stage, &r->coefficients));
    return trf_add(trf_scale(product, 1 / TRF_COEFFICIENT_SCALE), offsets);
}

/* The transpose of a, times b, without a copy of a. */
static trf_tensor *over_rows(trf_tensor *a, trf_tensor *b) {
    if (!TRF_USABLE(a, b))
        return NULL;
    int64_t rows = a->shape.dims[0], m = a->shape.dims[1], n = b->shape.dims[1];
    const trf_contraction axes = {.rank = 3, .axes = {{m, 1, 0, n}, {rows, m, n, 0}, {n, 0, 1, 1}}};
    return trf_contract_axes(a, b, &axes, TRF_SHAPE(m, n));
}

trf_table_stage *trf_regression_pass(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    trf_regression_state *r = trf_regression_of(job);
    trf_table_stage *stage = trf_stage_new(job, "sums over rows");
    trf_tensor *x = r->batch_rows == fit->base.table.rows
                        ? trf_stage_take_once(stage, &r->x.values)
                        : trf_stage_take_rows(stage, &r->x.values, r->batch_rows);
    trf_tensor *y = trf_stage_take_rows(stage, &fit->target.values, r->batch_rows);
    trf_tensor *weights = trf_stage_take_rows(stage, &fit->weights.values, r->batch_rows);
    trf_tensor *score =
        trf_regression_score(stage, r, x, trf_stage_take_rows(stage, &fit->offsets, r->batch_rows));
    derivatives d = fit->link == TRF_LINK_LOG     ? with_log_link(stage, y, score, r)
                    : fit->link == TRF_LINK_LOGIT ? of_logistic(y, score)
                                                  : of_squares(y, score);
    if (d.residual)
        trf_stage_keep_rows(stage, d.residual, &r->residuals);

    /* A scale above 1 comes before the products are rounded, and one below 1 with them. */
    double early = fmax(r->sum_scale, 1), late = r->sum_scale / early;
    trf_tensor *slopes = trf_scale(trf_mul(weights, d.slope), r->sum_scale);
    if (d.curvature)
        weights = trf_mul(
            weights, trf_maximum(d.curvature, trf_number(trf_stage_graph(stage), LEAST_CURVATURE)));
    trf_tensor *weighted = trf_scale(trf_mul(x, trf_scale(weights, early)), late);
    trf_tensor *sums[] = {over_rows(x, weighted), over_rows(x, slopes)};
    trf_stage_add(stage, trf_concat(sums, 2, 1), &r->sums);
    return stage;
}

/* ---- The penalty ---- */

trf_tensor *trf_regression_log_unit(trf_job *job, trf_table_stage *stage) {
    const trf_fit *fit = trf_fit_of(job);
    trf_tensor *exponent = trf_stage_exponents(stage, &fit->weights);
    if (fit->link == TRF_LINK_LOG)
        exponent = trf_add(exponent, trf_scale(trf_stage_exponents(stage, &fit->target),
                                               2 - trf_regression_of(job)->power));
    return trf_scale(exponent, M_LN2);
}

/* Of each term and of its square. Rows that are held out are zeros. */
static trf_status sum_moments(trf_job *job, trf_stash *moments) {
    const trf_regression_state *r = trf_regression_of(job);
    trf_table_stage *stage = trf_stage_new(job, "--ridge");
    trf_tensor *x = trf_stage_take_rows(stage, &r->x.values, r->batch_rows);
    trf_tensor *sums[] = {trf_sum(x, TRF_AXIS(0), true), trf_sum(trf_mul(x, x), TRF_AXIS(0), true)};
    trf_stage_add(stage, trf_transpose(trf_concat(sums, 2, 0), NULL), moments);
    for (int64_t first = 0; first < job->table_job->table.rows; first += r->batch_rows)
        TRF_TRY(trf_stage_run(stage, first));
    trf_stage_end(stage);
    return TRF_OK;
}

/* A standardized coefficient is a scaled term's times its deviation. The intercept has none. */
trf_status trf_regression_penalize(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_joint_table *table = &fit->base.table;
    trf_regression_state *r = trf_regression_of(job);
    trf_stash moments = {0};
    TRF_TRY(sum_moments(job, &moments));
    trf_table_stage *stage = trf_stage_new(job, "--ridge");
    trf_tensor *means =
        trf_scale(trf_slice(trf_stage_take(stage, &moments), 0, 1, r->term_count, 1),
                  1 / (double)(table->rows - table->held_out_count));
    trf_tensor *mean = trf_slice(means, 1, 0, 1, 1);
    trf_tensor *variances = trf_relu(trf_sub(trf_slice(means, 1, 1, 2, 1), trf_mul(mean, mean)));
    trf_tensor *ridge = trf_exp(trf_offset(trf_neg(trf_regression_log_unit(job, stage)),
                                           log(fit->options.ridge * r->sum_scale)));
    trf_stage_keep(stage, trf_pad(trf_mul(variances, ridge), (int64_t[]){1, 0}, (int64_t[]){0, 0}),
                   &r->penalties);
    return trf_stage_finish(stage);
}
