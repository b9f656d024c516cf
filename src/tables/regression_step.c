/* A regression's work on its sums: Newton's step, the standard errors and the verdict. */
#include <math.h>

#include "base/integers.h"
#include "mpc_ops/ops.h"
#include "tables/regression.h"

/* Of the Hessian's trace. Directions that curve less than this are not moved in. */
#define LEAST_DAMPING 0x1p-29

/* Above this much of a term's variance from the damping, its standard error would be wrong. Above
 * the second, the term is constant. */
#define UNDETERMINED_SHARE 0.005
#define CONSTANT_SHARE 0.9

/* The fit has converged if the last step moved the rows' scores by a mean square below this. What
 * is left after that step is about its square. */
#define LARGEST_LAST_STEP 0x1p-17

#define PRODUCT_SCALE (TRF_HESSIAN_SCALE * TRF_INVERSE_SCALE)

static trf_tensor *identity(trf_graph *graph, int64_t size) {
    trf_tensor *places = trf_counting(graph, size);
    return trf_cast(trf_equal(trf_reshape(places, TRF_SHAPE(size, 1)), places), TRF_INTEGER);
}

/* As a column. */
static trf_tensor *diagonal_of(trf_tensor *matrix) {
    int64_t size = trf_tensor_shape(matrix).dims[0];
    trf_tensor *flat = trf_reshape(matrix, TRF_SHAPE(-1, 1));
    return trf_slice(flat, 0, 0, size * size, size + 1);
}

/* Newton and Schulz's iteration, for eigenvalues from LEAST_DAMPING to 1. It turns each eigenvalue
 * y of matrix * inverse into a y (2 - a y). The boost a is chosen from the least that y can be, and
 * stays far enough below 2 for a y that rounding has pushed above 1. */
static trf_tensor *invert(trf_tensor *matrix, trf_tensor *ones) {
    const double most_boost = 1.9, most = 1.01, accuracy = 0x1p-12;
    trf_tensor *inverse = trf_scale(ones, TRF_INVERSE_SCALE);
    for (double least = LEAST_DAMPING; least < 1 - accuracy;) {
        double boost = fmin(2 / (least + most), most_boost);
        trf_tensor *product = trf_scale(trf_matmul(matrix, inverse), boost * boost / PRODUCT_SCALE);
        inverse = trf_matmul(inverse, trf_sub(trf_scale(ones, 2 * boost), product));
        least = fmin(boost * least * (2 - boost * least), boost * most * (2 - boost * most));
    }
    return inverse;
}

/* How much of a variance, as the inverse has it, is only there through the damping: from 0 to 1. */
static trf_tensor *share_of_damping(trf_tensor *variances, trf_tensor *damping) {
    return trf_scale(trf_mul(variances, damping), 1 / PRODUCT_SCALE);
}

static trf_tensor *is_above(trf_tensor *x, double bound) {
    return trf_greater(x, trf_number(trf_tensor_graph(x), bound));
}

trf_table_stage *trf_regression_step(trf_job *job) {
    trf_regression_state *r = trf_regression_of(job);
    int64_t terms = r->term_count;
    trf_table_stage *stage = trf_stage_new(job, "Newton step");
    trf_graph *graph = trf_stage_graph(stage);
    trf_tensor *ones = identity(graph, terms), *sums = trf_stage_take(stage, &r->sums);
    trf_tensor *coefficients = trf_stage_take(stage, &r->coefficients);
    trf_tensor *hessian = trf_slice(sums, 1, 0, terms, 1);
    trf_tensor *gradient = trf_slice(sums, 1, terms, terms + 1, 1);
    if (trf_fit_of(job)->options.ridge > 0) {
        trf_tensor *penalties = trf_stage_take(stage, &r->penalties);
        hessian = trf_add(hessian, trf_mul(ones, penalties));
        gradient = trf_sub(gradient,
                           trf_mul(penalties, trf_scale(coefficients, 1 / TRF_COEFFICIENT_SCALE)));
    }

    trf_tensor *normalizer =
        trf_div(trf_number(graph, 0.98 * TRF_HESSIAN_SCALE / (double)terms),
                trf_offset(trf_mean(diagonal_of(hessian), TRF_AXIS(0), false), 1));
    hessian = trf_mul(hessian, normalizer);
    gradient = trf_mul(trf_scale(gradient, TRF_GRADIENT_SCALE / TRF_HESSIAN_SCALE), normalizer);
    /* The sums' rounding moves an eigenvalue by less than this. */
    int64_t batches = trf_divide_up(job->table_job->table.rows, r->batch_rows);
    double rounding = 0x1p-16 * sqrt((double)(terms * batches));
    trf_tensor *damping =
        trf_offset(trf_scale(normalizer, rounding), LEAST_DAMPING * TRF_HESSIAN_SCALE);
    trf_tensor *inverse = invert(trf_add(hessian, trf_mul(ones, damping)), ones);

    /* The inverse magnifies noise in directions that do not curve. This takes those out. */
    trf_tensor *projection = trf_scale(trf_matmul(hessian, inverse), 1 / PRODUCT_SCALE);
    trf_tensor *change = trf_matmul(inverse, gradient);
    change = trf_matmul(projection, trf_matmul(projection, change));
    trf_tensor *constant =
        is_above(share_of_damping(diagonal_of(inverse), damping), CONSTANT_SHARE);
    trf_stage_keep(stage, trf_mul(trf_not(constant), trf_add(coefficients, change)),
                   &r->coefficients);
    trf_stage_keep(stage, normalizer, &r->normalizer);
    trf_stage_keep(stage, damping, &r->damping);
    trf_stage_keep(stage, inverse, &r->inverse);
    trf_stage_keep(stage, gradient, &r->gradient);
    trf_stage_keep(stage, change, &r->change);
    return stage;
}

/* ---- After the last step ---- */

/* Pearson's estimate, as a logarithm. The sum of squares gets a wider format. */
static trf_status estimate_dispersion(trf_job *job, trf_stash *log_dispersion) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_regression_state *r = trf_regression_of(job);
    const trf_joint_table *table = &fit->base.table;
    trf_table_stage *stage = trf_stage_new(job, "standard errors");
    trf_stage_allow_wider_formats(stage);
    trf_tensor *residuals = trf_stage_take(stage, &r->residuals);
    trf_tensor *weighted = trf_mul(trf_stage_take(stage, &fit->weights.values), residuals);
    trf_tensor *squares = trf_sum(trf_mul(weighted, residuals), TRF_AXIS(0), false);
    trf_tensor *variances = diagonal_of(trf_stage_take(stage, &r->inverse));
    trf_tensor *redundant = trf_sum(share_of_damping(variances, trf_stage_take(stage, &r->damping)),
                                    TRF_AXIS(0), false);
    trf_tensor *freedom =
        trf_offset(redundant, (double)(table->rows - table->held_out_count - r->term_count));
    freedom = trf_maximum(freedom, trf_number(trf_stage_graph(stage), 1));
    trf_stage_keep(stage, trf_sub(trf_log(trf_offset(squares, 0x1p-24)), trf_log(freedom)),
                   log_dispersion);
    return trf_stage_finish(stage);
}

/* Variances of the coefficients in the inverse's units, each of which is e^log_factor times less
 * than it should be. */
typedef struct variances {
    trf_tensor *values, *log_factors, *determined, *constant;
} variances;

static trf_tensor *with_first(trf_tensor *first, trf_tensor *column) {
    trf_tensor *parts[] = {first, trf_slice(column, 0, 1, INT64_MAX, 1)};
    return trf_concat(parts, 2, 0);
}

/* In the columns' own units the intercept is the first coefficient, less each other one times its
 * term's centre. Those factors are first brought to a total size of 1. */
static variances find_variances(trf_table_stage *stage, const trf_regression_state *r) {
    trf_graph *graph = trf_stage_graph(stage);
    trf_tensor *inverse = trf_stage_take(stage, &r->inverse);
    trf_tensor *damping = trf_stage_take(stage, &r->damping), *diagonal = diagonal_of(inverse);
    trf_tensor *shares = share_of_damping(diagonal, damping);
    variances v = {.constant = is_above(shares, CONSTANT_SHARE)};

    trf_tensor *centres = trf_reshape(trf_stage_take(stage, &r->x.centres), TRF_SHAPE(-1, 1));
    trf_tensor *factors = with_first(trf_reshape(trf_number(graph, -1), TRF_SHAPE(1, 1)),
                                     trf_mul(trf_not(v.constant), centres));
    trf_tensor *size = trf_mean(trf_abs(factors), TRF_AXIS(0), true);
    factors = trf_scale(trf_div(factors, size), 1 / (double)r->term_count);
    trf_tensor *across = trf_transpose(factors, NULL);
    trf_tensor *intercept = trf_matmul(across, trf_matmul(inverse, factors));
    trf_tensor *undetermined =
        trf_greater(share_of_damping(intercept, damping),
                    trf_scale(trf_matmul(across, factors), UNDETERMINED_SHARE));

    v.values = trf_maximum(with_first(intercept, diagonal), trf_number(graph, 0x1p-18));
    v.determined = trf_not(with_first(undetermined, is_above(shares, UNDETERMINED_SHARE)));
    trf_tensor *log_size = trf_offset(trf_log(size), log((double)r->term_count));
    v.log_factors =
        trf_pad(trf_scale(log_size, 2), (int64_t[]){0, 0}, (int64_t[]){r->term_count - 1, 0});
    return v;
}

static trf_tensor *is_unsettled(trf_table_stage *stage, const trf_regression_state *r) {
    const double scale = 0x1p14;
    trf_tensor *gradient =
        trf_scale(trf_stage_take(stage, &r->gradient), scale / TRF_GRADIENT_SCALE);
    trf_tensor *change = trf_scale(trf_stage_take(stage, &r->change), 1 / TRF_COEFFICIENT_SCALE);
    trf_tensor *decrement = trf_sum(trf_mul(gradient, change), TRF_AXIS(0), false);
    return is_above(decrement, scale * LARGEST_LAST_STEP / (double)r->term_count);
}

/* The terms that moved most. They are shown only if the fit has not converged. */
static trf_tensor *find_moving(trf_table_stage *stage, const trf_regression_state *r,
                               trf_tensor *unsettled) {
    trf_tensor *sizes = trf_abs(trf_stage_take(stage, &r->change));
    trf_tensor *largest = trf_max(trf_slice(sizes, 0, 1, INT64_MAX, 1), TRF_AXIS(0), false);
    return trf_and(unsettled, trf_greater(sizes, trf_scale(largest, 0.5)));
}

/* Once its recipients have the verdict, a fit that has not converged counts as overflowed. So they
 * learn nothing more of it, and a sharing is marked. In plaintext mode that would end the job. */
static trf_status judge(trf_job *job) {
    trf_regression_state *r = trf_regression_of(job);
    trf_parties to = job->table_job->recipients;
    trf_stash verdict = {0};
    trf_table_stage *stage = trf_stage_new(job, "convergence");
    trf_tensor *unsettled = is_unsettled(stage, r);
    trf_stage_keep(stage, unsettled, &verdict);
    r->revealed.unsettled = trf_stage_reveal(stage, unsettled, to);
    r->revealed.moving = trf_stage_reveal(stage, find_moving(stage, r, unsettled), to);
    TRF_TRY(trf_stage_finish(stage));
    if (job->party->plain)
        return TRF_OK;
    stage = trf_stage_new(job, "convergence");
    trf_overflow_if(trf_stage_take(stage, &verdict));
    if (trf_fit_of(job)->sharing)
        trf_stage_check_scales(stage, &r->x, -1);
    return trf_stage_finish(stage);
}

static trf_status reveal(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    trf_regression_state *r = trf_regression_of(job);
    struct trf_revealed_regression *seen = &r->revealed;
    trf_parties to = fit->base.recipients;
    trf_stash log_dispersion = {0};
    if (trf_has_dispersion(fit))
        TRF_TRY(estimate_dispersion(job, &log_dispersion));

    trf_table_stage *stage = trf_stage_new(job, "standard errors");
    variances v = find_variances(stage, r);
    trf_tensor *log_unit = trf_regression_log_unit(job, stage), *log_factor = trf_neg(log_unit);
    if (trf_has_dispersion(fit)) {
        log_factor = trf_stage_take(stage, &log_dispersion);
        seen->log_dispersion = trf_stage_reveal(stage, trf_add(log_factor, log_unit), to);
    }
    log_factor = trf_add(log_factor, trf_log(trf_stage_take(stage, &r->normalizer)));
    log_factor = trf_offset(log_factor, log(r->sum_scale / PRODUCT_SCALE));
    trf_tensor *log_variances = trf_add(trf_add(trf_log(v.values), v.log_factors), log_factor);

    seen->log_variances = trf_stage_reveal(stage, trf_mul(v.determined, log_variances), to);
    seen->determined = trf_stage_reveal(stage, v.determined, to);
    seen->constant = trf_stage_reveal(stage, v.constant, to);
    seen->coefficients = trf_stage_reveal(stage, trf_stage_take(stage, &r->coefficients), to);
    seen->centres = trf_stage_reveal(stage, trf_stage_take(stage, &r->x.centres), to);
    seen->exponents = trf_stage_reveal(stage, trf_stage_exponents(stage, &r->x), to);
    return trf_stage_finish(stage);
}

trf_status trf_regression_conclude(trf_job *job) {
    TRF_TRY(judge(job));
    return job->table_job->recipients ? reveal(job) : TRF_OK;
}
