/* Opening a client's inputs, and cutting and padding them into slots. */
#include <inttypes.h>
#include <string.h>

#include "base/dtype.h"
#include "base/integers.h"
#include "job/text.h"
#include "runtime/encode.h"
#include "serve/asking.h"

/* ---- Opening ---- */

static const trf_model_value *offered_input(const void *offer, size_t index) {
    const trf_offer *o = offer;
    return index < o->input_count ? &o->inputs[index].value : NULL;
}

static trf_status find_data(trf_asking *asking, const char *name, const trf_data **found) {
    for (size_t i = 0; i < asking->given_inputs.count; i++) {
        if (!trf_data_is_for(&asking->given_inputs.items[i], name))
            continue;
        if (*found)
            return trf_refuse_input(&asking->error, "there is data for '%s' twice", name);
        *found = &asking->given_inputs.items[i];
    }
    return *found ? TRF_OK
                  : trf_refuse_input(&asking->error,
                                     "there is no data for '%s': give --input %s=FILE", name, name);
}

static trf_status open_data(trf_asking *asking, trf_asked_input *input) {
    const trf_data *data = input->data;
    const char *label = input->limits.label, *note;
    if (!data->path) {
        if (!data->values || !trf_dtype_size(data->dtype))
            return trf_refuse_input(&asking->error, "%s needs values and their type", label);
        input->limits.shape = data->shape;
        return trf_data_check_shape(data, label, &asking->error);
    }
    input->reader = trf_reader_open(data->path, data->csv, &asking->error);
    if (!input->reader)
        return asking->error.status;
    input->limits.shape = trf_reader_shape(input->reader);
    for (size_t i = 0; asking->options->warn && (note = trf_reader_note(input->reader, i)); i++)
        asking->options->warn(asking->options->user, note);
    return TRF_OK;
}

static trf_status open_input(trf_asking *asking, const trf_offered_input *offered,
                             trf_asked_input *input) {
    const char *name = offered->value.name;
    TRF_TRY(find_data(asking, name, &input->data));
    const char *path = input->data->path;
    input->limits = (trf_data_limits){
        .label = path ? path : trf_text(&asking->arena, "the array for '%s'", name),
        .kind = offered->value.kind,
        .precision = asking->offer->precision,
        .range = offered->range};
    TRF_TRY(open_data(asking, input));
    if (trf_shape_is_empty(input->limits.shape))
        return trf_refuse_input(&asking->error,
                                "%s has no elements, and a server takes no such input",
                                input->limits.label);
    return trf_data_fit(&offered->value, input->limits.label, input->limits.shape, &input->shape,
                        &asking->error);
}

/* ---- The shapes of a slot ---- */

static trf_status count_slots(trf_asking *asking) {
    const trf_offer *offer = asking->offer;
    asking->rows = trf_rows(asking->inputs[0].shape);
    asking->slots = offer->slot_rows ? trf_divide_up(asking->rows, offer->slot_rows) : 1;
    for (size_t i = 0; i < offer->input_count; i++) {
        trf_shape shape = asking->inputs[i].shape;
        if (offer->slot_rows && trf_rows(shape) != asking->rows)
            return trf_refuse_input(&asking->error,
                                    "'%s' has %" PRId64 " rows of data, but '%s' has %" PRId64,
                                    offer->inputs[0].value.name, asking->rows,
                                    offer->inputs[i].value.name, trf_rows(shape));
        asking->slot_shapes[i] = offer->slot_rows ? trf_with_rows(shape, offer->slot_rows) : shape;
    }
    return TRF_OK;
}

static trf_status pad_size(trf_asking *asking, const char *name, int64_t *size) {
    const trf_offer *offer = asking->offer;
    if (asking->length && asking->length != *size)
        return trf_refuse_input(&asking->error,
                                "the parties pad all inputs to one length, but '%s' has %" PRId64
                                " where another dimension has %" PRId64,
                                name, *size, asking->length);
    asking->length = *size;
    for (size_t i = 0; i < offer->length_count; i++)
        if (offer->lengths[i] >= *size) {
            *size = offer->lengths[i];
            return TRF_OK;
        }
    return trf_refuse_input(
        &asking->error, "'%s' has the length %" PRId64 ", but the parties serve at most %" PRId64,
        name, *size, offer->lengths[offer->length_count - 1]);
}

static trf_status settle_shape(trf_asking *asking, size_t i) {
    const trf_offered_input *offered = &asking->offer->inputs[i];
    const char *name = offered->value.name;
    trf_shape *shape = &asking->slot_shapes[i], declared = offered->value.shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        bool open = declared.rank < 0 || declared.dims[axis] < 0;
        if (trf_offer_pads(asking->offer, offered, axis))
            TRF_TRY(pad_size(asking, name, &shape->dims[axis]));
        else if (open && shape->dims[axis] > TRF_MOST_OPEN_SIZE)
            return trf_refuse_input(&asking->error,
                                    "'%s' has the shape %s, but the parties serve an open "
                                    "dimension only up to %d",
                                    name, trf_shape_text(*shape).text, TRF_MOST_OPEN_SIZE);
        else if (!open && shape->dims[axis] != declared.dims[axis])
            return trf_refuse_input(
                &asking->error, "'%s' must have the shape %s, but its data has the shape %s", name,
                trf_shape_text(declared).text, trf_shape_text(asking->inputs[i].shape).text);
    }
    return trf_shape_count(*shape) < 0
               ? trf_refuse_input(&asking->error, "'%s' is too large once it is padded", name)
               : TRF_OK;
}

trf_status trf_asking_open_inputs(trf_asking *asking) {
    const trf_offer *offer = asking->offer;
    trf_arena *arena = &asking->arena;
    TRF_TRY(trf_data_check_names(&asking->given_inputs, offer, offered_input, "input", arena));
    asking->inputs = trf_arena_alloc(arena, offer->input_count, sizeof *asking->inputs);
    asking->slot_shapes = trf_arena_alloc(arena, offer->input_count, sizeof(trf_shape));
    TRF_TRY(asking->error.status);
    asking->input_count = offer->input_count;
    for (size_t i = 0; i < offer->input_count; i++)
        TRF_TRY(open_input(asking, &offer->inputs[i], &asking->inputs[i]));
    TRF_TRY(count_slots(asking));
    for (size_t i = 0; i < offer->input_count; i++)
        TRF_TRY(settle_shape(asking, i));
    return TRF_OK;
}

/* ---- Values ---- */

trf_status trf_asking_reserve(trf_asking *asking, size_t count) {
    if (count <= asking->room)
        return TRF_OK;
    asking->values = trf_arena_alloc(&asking->arena, count, sizeof(double));
    asking->padded = asking->length ? trf_arena_alloc(&asking->arena, count, sizeof(double)) : NULL;
    asking->room = count;
    return asking->error.status;
}

void trf_copy_corner(double *to, trf_shape to_shape, const double *from, trf_shape from_shape) {
    trf_shape corner = to_shape;
    for (int axis = 0; axis < corner.rank; axis++)
        corner.dims[axis] = trf_least(to_shape.dims[axis], from_shape.dims[axis]);
    for (int64_t i = 0, count = trf_shape_count(corner); i < count; i++) {
        int64_t rest = i, to_at = 0, from_at = 0, to_step = 1, from_step = 1;
        for (int axis = corner.rank - 1; axis >= 0; rest /= corner.dims[axis--]) {
            to_at += rest % corner.dims[axis] * to_step;
            from_at += rest % corner.dims[axis] * from_step;
            to_step *= to_shape.dims[axis];
            from_step *= from_shape.dims[axis];
        }
        to[to_at] = from[from_at];
    }
}

/* A short last slot is filled up with copies of the last row. */
static trf_status read_slot(trf_asking *asking, const trf_asked_input *input, int64_t slot,
                            int64_t rows) {
    int64_t first = slot * rows, stored = trf_least(rows, trf_rows(input->shape) - first);
    int64_t size = trf_row_size(input->shape);
    double *values = asking->values;
    if (input->reader)
        TRF_TRY(trf_reader_read(input->reader, first, stored, values, &asking->error));
    else
        trf_load_doubles(input->data->dtype, input->data->values, (size_t)(first * size),
                         (size_t)(stored * size), values);
    for (int64_t row = stored; row < rows; row++)
        memcpy(values + row * size, values + (stored - 1) * size, (size_t)size * sizeof *values);
    return trf_data_check_values(&input->limits, values, first * size, stored * size,
                                 &asking->error);
}

static void encode(const trf_offered_input *offered, const double *values, size_t count,
                   uint64_t *words) {
    int frac = offered->fraction_bits, rest_frac = offered->rest_fraction_bits;
    trf_encode_words(values, count, frac, 0, words);
    if (rest_frac)
        trf_encode_words(values, count, frac, rest_frac, words + count);
}

trf_status trf_asking_encode(trf_asking *asking, int64_t slot, uint64_t *words) {
    for (size_t i = 0; i < asking->input_count; i++) {
        const trf_asked_input *input = &asking->inputs[i];
        trf_shape shape = asking->slot_shapes[i];
        size_t count = (size_t)trf_shape_count(shape);
        TRF_TRY(trf_asking_reserve(asking, count));
        TRF_TRY(read_slot(asking, input, slot, trf_rows(shape)));
        if (!words)
            continue;
        if (asking->length) {
            memset(asking->padded, 0, count * sizeof(double));
            trf_copy_corner(asking->padded, shape, asking->values,
                            trf_with_rows(input->shape, trf_rows(shape)));
        }
        encode(&asking->offer->inputs[i], asking->length ? asking->padded : asking->values, count,
               words);
        words += trf_input_words(&asking->offer->inputs[i], shape);
    }
    return TRF_OK;
}
