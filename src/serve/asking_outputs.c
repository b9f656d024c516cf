/* Putting a client's answers together, into its files and its memory. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "base/integers.h"
#include "job/text.h"
#include "serve/asking.h"
#include "trefoil/files.h"

static const trf_model_value *offered_output(const void *offer, size_t index) {
    const trf_offer *o = offer;
    return index < o->output_count ? &o->outputs[index].value : NULL;
}

trf_status trf_asking_check_outputs(trf_asking *asking) {
    const trf_data_list *given = &asking->given_outputs;
    trf_error *error = &asking->error;
    TRF_TRY(trf_data_check_names(given, asking->offer, offered_output, "output", &asking->arena));
    for (const trf_data *file = given->items; file && file < given->items + given->count; file++) {
        if (!file->path)
            continue;
        TRF_TRY(trf_file_writable(file->path, error));
        trf_writer_free(trf_writer_open(file->path, "", TRF_SHAPE(1), TRF_F32, error));
        TRF_TRY(error->status);
        for (const trf_data *other = given->items; other < file; other++)
            if (other->path && trf_file_same(other->path, file->path))
                return trf_refuse_input(error, "two outputs would be written to %s", file->path);
    }
    return TRF_OK;
}

/* ---- With the first answer, which gives the shapes ---- */

static trf_shape without_padding(const trf_asking *asking, size_t i, trf_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (asking->length && asking->offer->outputs[i].padded_axes >> axis & 1)
            shape.dims[axis] = trf_least(shape.dims[axis], asking->length);
    return shape;
}

static trf_status open_output(trf_asking *asking, size_t i, trf_shape slot_shape) {
    const trf_model_value *value = &asking->offer->outputs[i].value;
    const trf_data_list *given = &asking->given_outputs;
    trf_asked_output *output = &asking->outputs[i];
    trf_shape shape = without_padding(asking, i, slot_shape);
    shape = asking->offer->slot_rows ? trf_with_rows(shape, asking->rows) : shape;
    if (trf_shape_count(shape) < 0)
        return trf_refuse_input(&asking->error, "'%s' would have more than 2^32 elements",
                                value->name);
    output->slot_shape = slot_shape;
    output->result = *TRF_DATA(.name = value->name, .dtype = value->dtype, .shape = shape);
    output->writers = trf_arena_alloc(&asking->arena, given->count + 1, sizeof(trf_writer *));
    bool has_file = false;
    for (size_t j = 0; !asking->error.status && j < given->count; j++)
        if (given->items[j].path && trf_data_is_for(&given->items[j], value->name)) {
            output->writers[j] = trf_writer_open(given->items[j].path, value->name, shape,
                                                 value->dtype, &asking->error);
            has_file = true;
        }
    if (!has_file)
        output->result.values = trf_arena_alloc(&asking->arena, (size_t)trf_shape_count(shape),
                                                trf_dtype_size(value->dtype));
    return asking->error.status;
}

static trf_status open_outputs(trf_asking *asking, const trf_shape *shapes) {
    const trf_offer *offer = asking->offer;
    asking->outputs = trf_arena_alloc(&asking->arena, offer->output_count, sizeof *asking->outputs);
    TRF_TRY(asking->error.status);
    asking->output_count = offer->output_count;
    for (size_t i = 0; i < offer->output_count; i++)
        TRF_TRY(open_output(asking, i, shapes[i]));
    return TRF_OK;
}

/* ---- Each slot ---- */

static uint64_t word_at(const uint8_t *words, size_t at) {
    uint64_t word;
    memcpy(&word, words + 8 * at, sizeof word);
    return word;
}

static trf_status store(trf_asking *asking, size_t i) {
    trf_asked_output *output = &asking->outputs[i];
    trf_shape shape = without_padding(asking, i, output->slot_shape);
    const double *values = asking->values;
    if (asking->length) {
        trf_copy_corner(asking->padded, shape, values, output->slot_shape);
        values = asking->padded;
    }
    size_t count = (size_t)trf_least(trf_shape_count(shape), trf_shape_count(output->result.shape) -
                                                                 (int64_t)output->stored);
    for (size_t j = 0; j < asking->given_outputs.count; j++)
        if (output->writers[j])
            TRF_TRY(trf_writer_write(output->writers[j], values, count, &asking->error));
    if (output->result.values)
        trf_store_doubles(output->result.dtype, (void *)output->result.values, output->stored,
                          count, values);
    output->stored += count;
    return TRF_OK;
}

/* To stop at an alarm would tell the parties of it, so that is only noted. */
trf_status trf_asking_decode(trf_asking *asking, int64_t slot, const trf_shape *shapes,
                             const uint8_t *const halves[2]) {
    const trf_offer *offer = asking->offer;
    if (!asking->outputs)
        TRF_TRY(open_outputs(asking, shapes));
    if (word_at(halves[0], 0) + word_at(halves[1], 0) != 0 && asking->first_alarm < 0)
        asking->first_alarm = slot;
    size_t at = 1;
    for (size_t i = 0; i < offer->output_count; i++) {
        size_t count = (size_t)trf_shape_count(shapes[i]);
        uint64_t fraction_bits = word_at(halves[0], at);
        if (fraction_bits != word_at(halves[1], at++) ||
            !trf_shape_equal(shapes[i], asking->outputs[i].slot_shape) ||
            (offer->slot_rows && (!shapes[i].rank || shapes[i].dims[0] != offer->slot_rows)))
            return trf_fail(&asking->error, TRF_ERROR_PEER,
                            "the answers for '%s' do not fit together",
                            offer->outputs[i].value.name);
        TRF_TRY(trf_asking_reserve(asking, count));
        double unit = exp2(-(double)(int64_t)fraction_bits);
        for (size_t k = 0; k < count; k++, at++)
            asking->values[k] =
                (double)(int64_t)(word_at(halves[0], at) + word_at(halves[1], at)) * unit;
        TRF_TRY(store(asking, i));
    }
    return TRF_OK;
}

trf_status trf_asking_commit(trf_asking *asking) {
    int64_t rows = asking->offer->slot_rows;
    if (asking->first_alarm >= 0)
        return trf_fail(&asking->error, TRF_ERROR_RANGE,
                        "there is no result%s: an index is outside its table, or a value left its "
                        "range inside the model",
                        rows ? trf_text(&asking->arena, " for %srow %" PRId64 " (counted from 0)",
                                        rows > 1 ? "the batch from " : "",
                                        asking->first_alarm * rows)
                             : "");
    for (size_t i = 0; i < asking->output_count; i++)
        for (size_t j = 0; j < asking->given_outputs.count; j++)
            if (asking->outputs[i].writers[j])
                TRF_TRY(trf_writer_commit(asking->outputs[i].writers[j], &asking->error));
    return TRF_OK;
}
