#include "job/data.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/sized.h"
#include "job/text.h"

enum { MOST_NAMES_SHOWN = 20 };

trf_status trf_take_sized(void *to, size_t size, const void *given, trf_error *error) {
    memset(to, 0, size);
    trf_read_sized(to, size, given);
    memcpy(to, &size, sizeof size);
    if (given && !trf_common_size(given, size))
        return trf_refuse_input(error, "a struct lacks its size: start it from its macro");
    return TRF_OK;
}

trf_status trf_data_take(const trf_data *given, trf_parties usual, trf_data *data,
                         trf_error *error) {
    if (!given)
        return trf_refuse_input(error, "a job's data is missing");
    TRF_TRY(trf_take_sized(data, sizeof *data, given, error));
    bool shared = data->path && trf_has_ending(data->path, ".shares");
    if (shared && data->who)
        return trf_refuse_input(error, "%s takes no owner: each party has its own shares",
                                data->path);
    if (!shared && !data->who)
        data->who = usual;
    if (data->who > TRF_PUBLIC || __builtin_popcount(data->who) == 2)
        return trf_refuse_input(error, "data belongs to one party or is public");
    return TRF_OK;
}

bool trf_data_is_for(const trf_data *data, const char *name) {
    return !data->name || strcmp(data->name, name) == 0;
}

const trf_model_value *trf_list_inputs(const void *model, size_t index) {
    return trf_model_input(model, index);
}

const trf_model_value *trf_list_outputs(const void *model, size_t index) {
    return trf_model_output(model, index);
}

static const char *names_of(const void *model, trf_model_list *list, trf_arena *arena) {
    const char *names = list(model, 0) ? list(model, 0)->name : "none";
    for (size_t i = 1; list(model, i) && i <= MOST_NAMES_SHOWN; i++)
        names =
            trf_text(arena, "%s, %s", names, i < MOST_NAMES_SHOWN ? list(model, i)->name : "...");
    return names;
}

trf_status trf_data_check_names(const trf_data_list *items, const void *model, trf_model_list *list,
                                const char *what, trf_arena *arena) {
    bool only_one = list(model, 0) && !list(model, 1);
    for (size_t i = 0; i < items->count; i++) {
        const trf_data *data = &items->items[i];
        if (!data->name && !only_one)
            return trf_refuse_input(arena->error, "write NAME=%s, with one of the model's %ss: %s",
                                    data->path ? data->path : "...", what,
                                    names_of(model, list, arena));
        size_t at = 0;
        while (list(model, at) && !trf_data_is_for(data, list(model, at)->name))
            at++;
        if (!list(model, at))
            return trf_refuse_input(arena->error, "the model has no %s '%s'; it has: %s", what,
                                    data->name, names_of(model, list, arena));
    }
    return TRF_OK;
}

int64_t trf_rows(trf_shape shape) {
    return shape.rank ? shape.dims[0] : 1;
}

trf_shape trf_with_rows(trf_shape shape, int64_t rows) {
    if (shape.rank)
        shape.dims[0] = rows;
    return shape;
}

int64_t trf_row_size(trf_shape shape) {
    return trf_array_count(trf_with_rows(shape, 1));
}

/* ---- Shapes ---- */

trf_status trf_data_check_shape(const trf_data *data, const char *label, trf_error *error) {
    if (trf_array_count(data->shape) >= 0)
        return TRF_OK;
    return trf_refuse_input(
        error, "%s has the shape %s, but data has at most %d dimensions, and at most 2^32 elements",
        label, trf_shape_text(data->shape).text, TRF_MAX_RANK);
}

static bool rows_match(trf_shape data, trf_shape wanted) {
    for (int i = 1; i < wanted.rank; i++)
        if (wanted.dims[i] >= 0 && wanted.dims[i] != data.dims[i])
            return false;
    return true;
}

/* Gives a table's rows the wanted shape, in which one dimension may be open. */
static bool reshape_rows(trf_shape table, trf_shape wanted, trf_shape *fitted) {
    *fitted = trf_with_rows(wanted, trf_rows(table));
    int64_t left = trf_row_size(table), *open = NULL;
    for (int i = 1; i < wanted.rank; i++) {
        if (wanted.dims[i] < 0 && !open)
            open = &fitted->dims[i];
        else if (wanted.dims[i] <= 0 || left % wanted.dims[i])
            return false;
        else
            left /= wanted.dims[i];
    }
    if (open)
        *open = left;
    return trf_array_count(*fitted) == trf_array_count(table);
}

trf_status trf_data_fit(const trf_model_value *wanted, const char *label, trf_shape given,
                        trf_shape *fitted, trf_error *error) {
    trf_shape declared = wanted->shape;
    *fitted = given;
    if (declared.rank < 0 || (declared.rank == given.rank && rows_match(given, declared)))
        return TRF_OK;
    if (declared.rank != given.rank && given.rank <= 2 && reshape_rows(given, declared, fitted))
        return TRF_OK;
    return trf_refuse_input(error, "'%s' must have the shape %s, but %s has the shape %s",
                            wanted->name, trf_shape_text(declared).text, label,
                            trf_shape_text(given).text);
}

/* ---- Values ---- */

static trf_status refuse_value(const trf_data_limits *limits, int64_t index, double value,
                               trf_error *error) {
    trf_shape position = limits->shape;
    for (int i = position.rank - 1; i >= 0; i--) {
        position.dims[i] = index % limits->shape.dims[i];
        index /= limits->shape.dims[i];
    }
    char too_large[96];
    (void)snprintf(too_large, sizeof too_large,
                   "out of range: the limit at a precision of %d bits is 2^%d", limits->precision,
                   limits->range);
    const char *problem = too_large;
    if (!isfinite(value))
        problem = isnan(value) ? "NaN, not a number" : "infinite";
    else if (limits->kind == TRF_BIT)
        problem = "neither 0 nor 1";
    else if (limits->kind == TRF_INTEGER && value != floor(value))
        problem = "not a whole number";
    return trf_fail(error, TRF_ERROR_RANGE, "%s: the value at %s is %s", limits->label,
                    trf_shape_text(position).text, problem);
}

static bool fits(double value, trf_kind kind, double limit) {
    if (kind == TRF_BIT)
        return value == 0 || value == 1;
    return fabs(value) <= limit && (kind == TRF_REAL || value == floor(value));
}

trf_status trf_data_check_values(const trf_data_limits *limits, const double *values, int64_t first,
                                 int64_t count, trf_error *error) {
    double limit = ldexp(1, limits->range);
    for (int64_t i = 0; i < count; i++)
        if (!fits(values[i], limits->kind, limit))
            return refuse_value(limits, first + i, values[i], error);
    return TRF_OK;
}
