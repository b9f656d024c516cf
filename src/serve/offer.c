#include "serve/offer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/error.h"
#include "net/wire.h"

enum { MOST_NAME_BYTES = 1 << 16, MOST_BITS = 62 };

/* ---- Shapes ---- */

bool trf_offer_pads(const trf_offer *offer, const trf_offered_input *input, int axis) {
    const trf_shape *declared = &input->value.shape;
    return offer->length_count && axis > 0 && axis < declared->rank && declared->dims[axis] < 0;
}

static bool is_length(const trf_offer *offer, int64_t size) {
    for (size_t i = 0; i < offer->length_count; i++)
        if (offer->lengths[i] == size)
            return true;
    return false;
}

/* `length` is that of the padded dimensions so far, or 0. */
static bool takes_input(const trf_offer *offer, const trf_offered_input *input, trf_shape shape,
                        int64_t *length) {
    trf_shape declared = input->value.shape;
    if (trf_shape_count(shape) < 0 || (declared.rank >= 0 && declared.rank != shape.rank))
        return false;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.dims[axis], wanted = declared.rank < 0 ? -1 : declared.dims[axis];
        if (axis == 0 && offer->slot_rows)
            wanted = offer->slot_rows;
        if (trf_offer_pads(offer, input, axis))
            wanted = *length = *length ? *length : size;
        if (wanted < 0 ? size > TRF_MOST_OPEN_SIZE : size != wanted)
            return false;
    }
    return true;
}

bool trf_offer_takes(const trf_offer *offer, const trf_shape *shapes) {
    int64_t length = 0;
    for (size_t i = 0; i < offer->input_count; i++)
        if (!takes_input(offer, &offer->inputs[i], shapes[i], &length))
            return false;
    return !length || is_length(offer, length);
}

int64_t trf_input_words(const trf_offered_input *input, trf_shape shape) {
    return trf_shape_count(shape) * (input->rest_fraction_bits ? 2 : 1);
}

int64_t trf_slot_words(const trf_offer *offer, const trf_shape *shapes) {
    int64_t words = 0;
    for (size_t i = 0; i < offer->input_count; i++)
        words += trf_input_words(&offer->inputs[i], shapes[i]);
    return words;
}

/* ---- As bytes. Every number has eight, and a text is its length and its bytes. ---- */

static void put(FILE *stream, int64_t number) {
    uint8_t bytes[8];
    trf_put_number(bytes, (uint64_t)number, sizeof bytes);
    (void)fwrite(bytes, sizeof bytes, 1, stream);
}

static void put_text(FILE *stream, const char *text) {
    put(stream, (int64_t)strlen(text));
    (void)fputs(text, stream);
}

static void put_value(FILE *stream, const trf_model_value *value) {
    put_text(stream, value->name);
    put(stream, value->dtype);
    put(stream, value->kind);
    put(stream, value->shape.rank);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        put(stream, value->shape.dims[axis]);
        put_text(stream, value->dim_names[axis] ? value->dim_names[axis] : "");
    }
}

trf_status trf_offer_write(const trf_offer *offer, uint8_t **data, size_t *bytes,
                           trf_error *error) {
    FILE *stream = open_memstream((char **)data, bytes);
    if (!stream)
        return trf_fail_memory(error);
    put(stream, offer->precision);
    put(stream, offer->slot_rows);
    put(stream, offer->most_slots);
    put(stream, (int64_t)offer->length_count);
    for (size_t i = 0; i < offer->length_count; i++)
        put(stream, offer->lengths[i]);
    put(stream, (int64_t)offer->input_count);
    for (const trf_offered_input *in = offer->inputs; in < offer->inputs + offer->input_count;
         in++) {
        put_value(stream, &in->value);
        put(stream, in->fraction_bits);
        put(stream, in->range);
        put(stream, in->rest_fraction_bits);
    }
    put(stream, (int64_t)offer->output_count);
    for (size_t i = 0; i < offer->output_count; i++) {
        put_value(stream, &offer->outputs[i].value);
        put(stream, offer->outputs[i].padded_axes);
    }
    bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed)
        return TRF_OK;
    free(*data);
    *data = NULL;
    return trf_fail_memory(error);
}

static int64_t take(trf_cursor *cursor, int64_t least, int64_t most) {
    int64_t number = (int64_t)trf_cursor_number(cursor, 8);
    cursor->failed |= number < least || number > most;
    return cursor->failed ? least : number;
}

static const char *take_text(trf_cursor *cursor, trf_arena *arena) {
    size_t bytes = (size_t)take(cursor, 0, MOST_NAME_BYTES);
    char *text = trf_arena_alloc(arena, bytes + 1, 1);
    if (text)
        trf_cursor_copy(cursor, text, bytes);
    cursor->failed |= !text;
    return text ? text : "";
}

static void take_value(trf_cursor *cursor, trf_model_value *value, trf_arena *arena) {
    value->name = take_text(cursor, arena);
    value->dtype = (trf_dtype)take(cursor, TRF_F32, TRF_BOOL);
    value->kind = (trf_kind)take(cursor, TRF_REAL, TRF_BIT);
    value->shape.rank = (int)take(cursor, -1, TRF_MAX_RANK);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        value->shape.dims[axis] = take(cursor, -1, TRF_MAX_ELEMENTS);
        const char *name = take_text(cursor, arena);
        value->dim_names[axis] = *name ? name : NULL;
    }
}

bool trf_offer_read(const uint8_t *data, size_t bytes, trf_offer *offer, trf_arena *arena) {
    trf_cursor cursor = {.next = data, .left = bytes};
    offer->precision = (int)take(&cursor, 0, MOST_BITS);
    offer->slot_rows = take(&cursor, 0, TRF_MAX_ELEMENTS);
    offer->most_slots = take(&cursor, 1, TRF_MOST_SLOTS);
    offer->length_count = (size_t)take(&cursor, 0, TRF_MOST_LENGTHS);
    for (size_t i = 0; i < offer->length_count; i++)
        offer->lengths[i] = take(&cursor, 1, TRF_MAX_ELEMENTS);
    offer->input_count = (size_t)take(&cursor, 1, TRF_MOST_VALUES);
    offer->inputs = trf_arena_alloc(arena, offer->input_count, sizeof *offer->inputs);
    for (size_t i = 0; offer->inputs && i < offer->input_count; i++) {
        trf_offered_input *input = &offer->inputs[i];
        take_value(&cursor, &input->value, arena);
        input->fraction_bits = (int)take(&cursor, 0, MOST_BITS);
        input->range = (int)take(&cursor, 0, MOST_BITS - input->fraction_bits);
        input->rest_fraction_bits = (int)take(&cursor, 0, MOST_BITS);
    }
    offer->output_count = (size_t)take(&cursor, 1, TRF_MOST_VALUES);
    offer->outputs = trf_arena_alloc(arena, offer->output_count, sizeof *offer->outputs);
    for (size_t i = 0; offer->outputs && i < offer->output_count; i++) {
        take_value(&cursor, &offer->outputs[i].value, arena);
        offer->outputs[i].padded_axes = (unsigned)take(&cursor, 0, (1 << TRF_MAX_RANK) - 1);
    }
    return offer->inputs && offer->outputs && !cursor.failed && !cursor.left;
}
