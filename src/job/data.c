#include "job/data.h"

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

static const char *names_of(const trf_model *model, trf_model_list *list, trf_arena *arena) {
    const char *names = list(model, 0) ? list(model, 0)->name : "none";
    for (size_t i = 1; list(model, i) && i <= MOST_NAMES_SHOWN; i++)
        names =
            trf_text(arena, "%s, %s", names, i < MOST_NAMES_SHOWN ? list(model, i)->name : "...");
    return names;
}

trf_status trf_data_check_names(const trf_data_list *items, const trf_model *model,
                                trf_model_list *list, const char *what, trf_arena *arena) {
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
    return trf_shape_count(trf_with_rows(shape, 1));
}
