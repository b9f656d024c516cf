/* The public structs of a job, as the library keeps them. */
#ifndef TRF_JOB_DATA_H
#define TRF_JOB_DATA_H

#include "base/arena.h"
#include "base/error.h"
#include "base/shape.h"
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
typedef const trf_model_value *trf_model_list(const void *model, size_t index);
trf_model_list trf_list_inputs, trf_list_outputs; /* for a trf_model */
trf_status trf_data_check_names(const trf_data_list *items, const void *model, trf_model_list *list,
                                const char *what, trf_arena *arena);

/* Fails unless data in memory, which `label` names, has a proper shape. */
trf_status trf_data_check_shape(const trf_data *data, const char *label, trf_error *error);

/* Gives data of the shape `given` that of the input `wanted`, in which a dimension of -1 fits any
 * size and a rank of -1 any shape. The number of rows is not checked. Rows of a table, such as a
 * CSV file, are reshaped to fit. */
trf_status trf_data_fit(const trf_model_value *wanted, const char *label, trf_shape given,
                        trf_shape *fitted, trf_error *error);

/* What the values of some data must be: of a kind, and at most 2^range in size. */
typedef struct trf_data_limits {
    const char *label;
    trf_shape shape;
    trf_kind kind;
    int precision, range;
} trf_data_limits;

/* Checks `count` of its values, from element `first` on. */
trf_status trf_data_check_values(const trf_data_limits *limits, const double *values, int64_t first,
                                 int64_t count, trf_error *error);

/* A scalar has one row. */
int64_t trf_rows(trf_shape shape);
int64_t trf_row_size(trf_shape shape);
trf_shape trf_with_rows(trf_shape shape, int64_t rows);

#endif
