/* A job that describes the joint table, as its parts share it. Each part has a step that the
 * parties take together, and functions that read its results at a recipient's commit. */
#ifndef TRF_TABLES_DESCRIBE_H
#define TRF_TABLES_DESCRIBE_H

#include "tables/stage.h"

/* A quantile's level is a whole number of these. */
enum { TRF_MILLIONTHS = 1000000 };

/* All have an element for each column of numbers, or the last two for each pair of them. */
typedef struct trf_moment_results {
    const double *counts, *exponents, *whole_means, *mean_rests, *deviations;
    const double *correlations, *are_correlated;
} trf_moment_results;

/* Each has an element for each level. */
typedef struct trf_quantile_results {
    const double *mantissas, *exponents;
} trf_quantile_results;

typedef struct trf_count_results {
    const double *alone;    /* [categories] */
    const double *by_group; /* [groups, categories], unless this is the column of the groups */
} trf_count_results;

typedef struct trf_description {
    trf_table_job base;
    trf_description_options options;
    int64_t levels[TRF_MAX_QUANTILES];
    size_t level_count;

    /* Once the table is joined. */
    size_t *numbers; /* the columns of numbers */
    size_t number_count;
    size_t group_column; /* if the options name one */

    /* The arrays in these are NULL, except at a recipient. */
    trf_moment_results moments;
    trf_quantile_results *quantiles; /* for each column of numbers */
    trf_count_results *counts;       /* by the table's column */
} trf_description;

static inline trf_description *trf_description_of(const trf_job *job) {
    return (trf_description *)job->table_job;
}

/* Below, `number` counts the columns of numbers. A statistic that has no value is NaN. */

/* ---- moments.c ---- */

trf_status trf_moments_measure(trf_job *job);
double trf_mean_of(const trf_description *d, size_t number);
double trf_deviation_of(const trf_description *d, size_t number);
double trf_correlation_of(const trf_description *d, size_t number, size_t other);

/* ---- quantiles.c ---- */

trf_status trf_quantiles_measure(trf_job *job);
double trf_quantile_of(const trf_description *d, size_t number, size_t level);

/* ---- counts.c ---- */

trf_status trf_counts_measure(trf_job *job);

#endif
