/* A job that fits a model, as its parts share it. */
#ifndef TRF_TABLES_FIT_H
#define TRF_TABLES_FIT_H

#include "onnx/new_model.h"
#include "tables/metrics.h"
#include "tables/scaling.h"

/* How the model's score, with its offset, becomes a prediction. */
typedef enum trf_link_function {
    TRF_LINK_IDENTITY,
    TRF_LINK_LOGIT,
    TRF_LINK_LOG
} trf_link_function;

/* A weight of the model's file, for a sharing. */
typedef struct trf_fitted_weight {
    const char *name; /* as trf_model_stored has it */
    trf_stash shares;
    int fraction_bits;
} trf_fitted_weight;

typedef struct trf_fit {
    trf_table_job base;
    trf_fit_options options;
    const struct trf_learner *learner;
    void *state; /* the learner's own */

    trf_parties model_recipients;
    const char *sharing; /* the name of the model's, or NULL */
    trf_public_key sealed_to;

    /* From the preparation on. */
    trf_link_function link;
    size_t *features; /* the table's columns that no option names */
    size_t feature_count;
    size_t weight_column, offset_column; /* if the options name them */

    /* When the learner's turn comes, each with one term. The target is 0 or 1 with the logit link,
     * scaled by its size with the log link, and else standardized, less its offset. */
    trf_scaled_terms target;
    trf_scaled_terms weights; /* by their size, or all 1; 0 in rows that are held out */
    trf_stash offsets;        /* [rows, 1]; zeros if there are none, or with the identity link */

    /* From the learner. */
    trf_stash held_out_scores; /* [held-out rows, 1], if any: with offsets, and before the link */
    TRF_LIST(trf_fitted_weight) shared_weights; /* if the model is shared */

    /* At a recipient of the summary. Of boosted trees, the centre is only for one of the model. */
    const double *target_centre, *target_exponent;

    trf_metric_results holdout;
    bool holdout_overflowed;
} trf_fit;

static inline trf_fit *trf_fit_of(const trf_job *job) {
    return (trf_fit *)job->table_job;
}

/* What regressions and boosted trees do differently. */
typedef struct trf_learner {
    /* Alone, once the table is joined: fills in its defaults, and refuses what it cannot do. */
    trf_status (*prepare)(trf_job *job);
    /* Together: fits the model, and reveals it to its recipients. */
    trf_status (*learn)(trf_job *job);
    /* Alone: adds the nodes from the features to the score, of shape [rows, 1], and gives its name.
     * `values` has each feature's value in the file: a number that may be NaN, or a row of bits
     * for its categories and then, if it has any, for its gaps. Without `with_weights`, the nodes
     * are a sharing's architecture. The names of new values start with '#'. */
    const char *(*sketch)(trf_job *job, trf_sketch *sketch, const char *const *values,
                          bool with_weights);
    /* Alone, at a recipient: fails if it knows why there is no model. It may be NULL. */
    trf_status (*check)(trf_job *job);
    /* Alone, at a recipient of a fit that has succeeded: adds its findings to the summary. */
    trf_status (*summarize)(trf_job *job, json_t *summary);
    const char *remedy; /* for an overflow */
} trf_learner;

extern const trf_learner trf_regression, trf_boosting;

/* ---- fitted_model.c ---- */

/* Lists a weight for the model's sharing. It does nothing if there is none. */
trf_status trf_fit_share(trf_job *job, const char *name, const trf_stash *shares,
                         int fraction_bits);

/* Alone, before the job: finds the model's recipients, and checks that it can be written. */
trf_status trf_fitted_open(trf_job *job);

/* Alone, once the learner is prepared: refuses a column that has the name of one of its values. */
trf_status trf_fitted_check_names(trf_job *job);

/* Together, before the learner reveals anything: the job overflows unless any sharing can hold the
 * target's scale. */
trf_status trf_fitted_share_target(trf_job *job);

/* Together, after all stages: writes any sharing, which the commit then gives its name. */
trf_status trf_fitted_share(trf_job *job);

/* Alone. The first is for all parties, and the second for a recipient whose fit has succeeded. */
trf_status trf_fitted_commit_sharing(trf_job *job);
trf_status trf_fitted_commit_files(trf_job *job);

/* ---- fit_warnings.c ---- */

/* Tells each owner of its columns that look like ids, or that `infer` could not take. */
void trf_fit_warn_owners(trf_job *job);

/* ---- holdout.c ---- */

/* Together, last of all; and alone, at a recipient. */
trf_status trf_holdout_measure(trf_job *job);
void trf_holdout_summarize(trf_job *job, json_t *summary);

#endif
