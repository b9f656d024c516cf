/* A generalized linear model by Newton's method, as its parts share it. docs/regressions.md has the
 * method. A name that ends in _SCALE says by what a stash's values have been multiplied. */
#ifndef TRF_TABLES_REGRESSION_H
#define TRF_TABLES_REGRESSION_H

#include "tables/fit.h"

#define TRF_COEFFICIENT_SCALE 0x1p11
#define TRF_HESSIAN_SCALE 0x1p23 /* once its trace has been brought just below 1 */
#define TRF_GRADIENT_SCALE 0x1p17
#define TRF_INVERSE_SCALE 0x1p-6

typedef struct trf_regression_state {
    double power; /* of the mean in the variance, with the log link */
    int64_t steps;
    trf_term *terms; /* the first is the intercept */
    int64_t term_count, batch_rows;
    double sum_scale; /* of the sums over rows, and of the penalties */

    trf_scaled_terms x;
    trf_stash coefficients, penalties; /* [terms, 1], of the scaled terms */

    /* For the next pass with the log link: how far from a guess the loss is the true one, and 1 for
     * the observed Hessian or 0 for its expectation. */
    double reach_below, reach_above, observed;

    /* From the latest pass over the rows. */
    trf_stash sums;      /* [terms, terms + 1]: the Hessian, and the gradient beside it */
    trf_stash residuals; /* [rows, 1]: Pearson's */

    /* From the latest step. The Hessian and the gradient were multiplied by `normalizer`, and
     * `damping` was added to the Hessian's diagonal before it was inverted. */
    trf_stash normalizer, damping, inverse, gradient, change;

    /* At a recipient: one for each term, unless that is said. */
    struct trf_revealed_regression {
        const double *coefficients, *centres, *exponents;
        const double *log_variances; /* 0 unless the term is `determined` */
        const double *determined, *constant, *moving;
        const double *unsettled, *log_dispersion; /* one of each; the second may be NULL */
    } revealed;
} trf_regression_state;

static inline trf_regression_state *trf_regression_of(const trf_job *job) {
    return trf_fit_of(job)->state;
}

/* Whether the variance has a factor that must be estimated. */
static inline bool trf_has_dispersion(const trf_fit *fit) {
    return fit->options.method != TRF_FIT_LOGISTIC && fit->options.method != TRF_FIT_POISSON;
}

/* ---- regression_rows.c ---- */

/* The linear predictor of some rows. */
trf_tensor *trf_regression_score(trf_table_stage *stage, const trf_regression_state *r,
                                 trf_tensor *x, trf_tensor *offsets);

/* A stage that adds a batch to the sums. */
trf_table_stage *trf_regression_pass(trf_job *job);

/* The logarithm of what the loss has been divided by, through the scales of weights and target. */
trf_tensor *trf_regression_log_unit(trf_job *job, trf_table_stage *stage);

/* Together: sets the penalties. */
trf_status trf_regression_penalize(trf_job *job);

/* ---- regression_step.c ---- */

/* A stage that moves the coefficients by one step, from the sums. */
trf_table_stage *trf_regression_step(trf_job *job);

/* Together, after the last step: reveals whether it has converged and, if so, the fit. */
trf_status trf_regression_conclude(trf_job *job);

/* ---- regression_results.c: as in trf_learner ---- */

trf_status trf_regression_share(trf_job *job);
const char *trf_regression_sketch(trf_job *job, trf_sketch *sketch, const char *const *values,
                                  bool with_weights);
trf_status trf_regression_check(trf_job *job);
trf_status trf_regression_summarize(trf_job *job, json_t *summary);

#endif
