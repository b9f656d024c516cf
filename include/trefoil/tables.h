/* Jobs on raw tables that several owners hold: fitting a model, and statistics. docs/tables.md is
 * the guide, and says what the parties learn of each other's tables.
 *
 *     trf_session *session = trf_session_open(party, NULL, NULL, &error);
 *     trf_job *job = trf_job_fit(session, TRF_FIT_OPTIONS(.method = TRF_FIT_LOGISTIC,
 *                                                         .target = "default"), &error);
 *     trf_job_add(job, TRF_ROLE_INPUT, TRF_DATA(.path = "bank.csv", .who = TRF_PARTY(0)));
 *     trf_job_add(job, TRF_ROLE_INPUT, TRF_DATA(.path = "shop.csv", .who = TRF_PARTY(1)));
 *     trf_job_add(job, TRF_ROLE_TRAINED_MODEL, TRF_DATA(.path = "risk.onnx"));
 *
 * They are run and committed like any job of job.h. Their TRF_ROLE_OUTPUT is a summary, as JSON:
 * each such entry names a recipient, and a file if it has a path. */
#ifndef TREFOIL_TABLES_H
#define TREFOIL_TABLES_H

#include "trefoil/job.h"

#define TRF_MAX_TABLE_ROWS (1 << 22)
#define TRF_MAX_TABLE_COLUMNS 1000
#define TRF_MAX_CATEGORIES 256 /* in one column */

/* After the commit: the summary, or NULL if this party is no recipient. It lasts as the job. */
TRF_API const char *trf_job_summary(const trf_job *job);

/* ---- Fitting a model ---- */

typedef enum trf_fit_method {
    TRF_FIT_LINEAR = 1,
    TRF_FIT_LOGISTIC = 2,
    TRF_FIT_POISSON = 3, /* this and the next two have the log link */
    TRF_FIT_GAMMA = 4,
    TRF_FIT_TWEEDIE = 5,
    TRF_FIT_BOOSTED = 6
} trf_fit_method;

typedef enum trf_fit_task {
    TRF_TASK_DETECT = 0, /* classify if the target has two values, and else regress */
    TRF_TASK_CLASSIFY = 1,
    TRF_TASK_REGRESS = 2
} trf_fit_task;

/* Start from TRF_FIT_OPTIONS(.method = ..., .target = ...). All of them are public. Every column
 * that they do not name is a feature. */
typedef struct trf_fit_options {
    size_t size;
    trf_fit_method method;
    trf_join join;
    const char *target;
    const char *positive;      /* the class that counts as 1; default: the last in sorted order */
    const char *sample_weight; /* a column of weights, none below 0 */
    const char *offset;        /* a column that is added to the linear predictor */
    const char *exposure;      /* with the log link: a column whose logarithm is the offset */
    double holdout;            /* the fraction of rows that are left out, and scored */
    int64_t holdout_seed;      /* default: the parties draw one */
    const char *seal_to;       /* as for inference */

    /* Regressions. */
    double ridge;  /* the loss gains ridge / 2 times each standardized coefficient's square */
    double power;  /* Tweedie's, between 1 and 2; default 1.5 */
    int64_t steps; /* Newton's. All are taken, so that the parties do not learn when it settles. */

    /* Boosted trees. docs/boosting.md has the defaults. */
    trf_fit_task task;
    int64_t trees, depth, bins;
    double learning_rate, lambda, min_child_weight;
} trf_fit_options;

#define TRF_FIT_OPTIONS(...) (&(trf_fit_options){.size = sizeof(trf_fit_options), __VA_ARGS__})

/* TRF_ROLE_TRAINED_MODEL is OUT.onnx, whose recipient also gets the summary, or OUT.shares. The
 * session needs no model. */
TRF_API trf_job *trf_job_fit(trf_session *session, const trf_fit_options *options,
                             trf_error *error);

/* ---- Evaluating a model. docs/statistics.md is the guide to this and the next. ---- */

typedef enum trf_metric {
    TRF_METRIC_AUC = 1, /* this and the next two are for a target of two classes */
    TRF_METRIC_LOG_LOSS = 2,
    TRF_METRIC_ACCURACY = 4,
    TRF_METRIC_RMSE = 8
} trf_metric;

/* Start from TRF_EVALUATION_OPTIONS(.target = ...). All of them are public. */
typedef struct trf_evaluation_options {
    size_t size;
    trf_join join;
    const char *target;
    const char *positive;   /* the class whose probability the model gives; default as for a fit */
    const char *prediction; /* the model's output, unless just one holds real numbers */
    unsigned metrics; /* trf_metric joined by |; default: those for two classes, or else RMSE */
    int64_t batch;    /* as for inference */
} trf_evaluation_options;

#define TRF_EVALUATION_OPTIONS(...)                                                                \
    (&(trf_evaluation_options){.size = sizeof(trf_evaluation_options), __VA_ARGS__})

/* Scores the inputs with the session's model, and reveals only the metrics: by default to party 1.
 * The target is a column of the inputs or, if any has the target's `name`, of those alone. */
TRF_API trf_job *trf_job_evaluate(trf_session *session, const trf_evaluation_options *options,
                                  trf_error *error);

/* ---- Describing a table ---- */

#define TRF_MAX_QUANTILES 101
#define TRF_MAX_CORRELATED 256 /* columns */

/* Start from TRF_DESCRIPTION_OPTIONS(...). All of them are public. */
typedef struct trf_description_options {
    size_t size;
    trf_join join;
    /* Levels from 0 to 1, which are rounded to six decimals. NULL means the quartiles, and any
     * other list may be empty. */
    const double *quantiles;
    size_t quantile_count;
    bool correlations;    /* Pearson's, of each two columns of numbers */
    const char *group_by; /* a column of categories, within which the others' are counted too */
} trf_description_options;

#define TRF_DESCRIPTION_OPTIONS(...)                                                               \
    (&(trf_description_options){.size = sizeof(trf_description_options), __VA_ARGS__})

/* Joint statistics of each column: by default for party 1. The session needs no model. */
TRF_API trf_job *trf_job_describe(trf_session *session, const trf_description_options *options,
                                  trf_error *error);

#endif
