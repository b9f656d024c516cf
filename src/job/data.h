/* The public structs of a job, as the library keeps them. */
#ifndef TRF_JOB_DATA_H
#define TRF_JOB_DATA_H

#include "base/arena.h"
#include "base/error.h"
#include "trefoil/job.h"

/* The `who` of a sharing, NAME.shares, of which party i has the file NAME.shares.i. */
#define TRF_SHARED 0U

typedef TRF_LIST(trf_data) trf_data_list;

#define trf_refuse_input(error, ...) trf_fail(error, TRF_ERROR_INPUT, __VA_ARGS__)

/* Copies a caller's struct that begins with its size, or NULL, into a zeroed one of `size`. */
trf_status trf_take_sized(void *to, size_t size, const void *given, trf_error *error);

/* Copies `given`, with its `who` checked and settled: TRF_SHARED, or by default `usual`. */
trf_status trf_data_take(const trf_data *given, trf_parties usual, trf_data *data,
                         trf_error *error);

/* Whether the data is for the input or output `name`, or has no name. */
bool trf_data_is_for(const trf_data *data, const char *name);

/* Fails unless each item has the name of one of the model's inputs or outputs, or there is only
 * one. `what` is "input" or "output". */
typedef const trf_model_value *trf_model_list(const trf_model *model, size_t index);
trf_status trf_data_check_names(const trf_data_list *items, const trf_model *model,
                                trf_model_list *list, const char *what, trf_arena *arena);

/* A scalar has one row. */
int64_t trf_rows(trf_shape shape);
int64_t trf_row_size(trf_shape shape);
trf_shape trf_with_rows(trf_shape shape, int64_t rows);

#endif
