/* A raw part's cells as a model's inputs: text becomes codes, and each column is held to what the
 * job's plan does with it. */
#ifndef TRF_JOB_CELLS_H
#define TRF_JOB_CELLS_H

#include "job/source.h"

/* For one stored column. Until trf_cells_check, only `wanted` is known. */
typedef struct trf_column_use {
    const trf_model_value *wanted; /* the input that it feeds, or NULL */
    unsigned needs;                /* of its cells: see mpc_ops/cells/needs.h */
    struct trf_column_encoder {
        const trf_tensor *node; /* of trf_category_op */
        const struct trf_column_encoder *next;
    } const *encoders;
    bool has_unseen; /* categories */
} trf_column_use;

/* Gives a raw part that is open a use for each of its columns. `wanted` may be NULL. */
trf_status trf_cells_start(trf_job *job, trf_row_part *part, const trf_model_value *wanted);

/* Fails if a column holds text where its input takes numbers. */
trf_status trf_cells_check_types(trf_job *job, const trf_row_part *part);

/* Turns the stored values of some rows into what the inputs take. */
trf_status trf_cells_convert(trf_job *job, const trf_row_part *part, int64_t first, int64_t rows,
                             double *values);

/* Reads this party's raw parts through. It refuses the first cell that the plan cannot take, and
 * warns of unseen categories. Its time does not depend on where those are. */
trf_status trf_cells_check(trf_job *job, const trf_plan *plan);

/* Whether one of the column's encoders has this category. */
bool trf_column_knows(const trf_column_use *use, double value);

#endif
