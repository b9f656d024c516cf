#include "onnx/stored.h"

#include <string.h>

#include "base/error.h"
#include "onnx/external.h"
#include "onnx/model.h"

#define FAIL(format, ...)                                                                          \
    trf_fail(error, TRF_ERROR_INPUT, "tensor '%.200s' " format, stored->value.name, __VA_ARGS__)

static trf_status describe(trf_onnx_stored *stored, int code, size_t rank, const int64_t *dims,
                           trf_error *error) {
    stored->text = code == TRF_ONNX_STRING;
    stored->type = trf_element_find(stored->text ? TRF_ONNX_INT64 : code);
    if (!stored->type)
        return FAIL("has ONNX element type %d, which is not a supported type of number", code);
    if (rank > TRF_MAX_RANK)
        return FAIL("has rank %zu; the limit is %d", rank, TRF_MAX_RANK);
    trf_shape *shape = &stored->value.shape, filled = {.rank = (int)rank};
    bool empty = false;
    for (shape->rank = 0; shape->rank < filled.rank; shape->rank++) {
        int64_t dim = shape->dims[shape->rank] = dims[shape->rank];
        filled.dims[shape->rank] = dim ? dim : 1;
        empty |= !dim;
    }
    if (trf_shape_count(filled) < 0)
        return FAIL("has shape %s; the limit is 2^32 elements", trf_shape_text(*shape).text);
    stored->count = empty ? 0 : (size_t)trf_shape_count(filled);
    stored->value.dtype = stored->type->dtype;
    stored->value.kind = stored->type->kind;
    return TRF_OK;
}

/* Takes over `raw`, which holds the values as a file's raw data does. */
static trf_status adopt(trf_onnx_stored *stored, uint8_t *raw, trf_error *error) {
    if (!raw || !stored->type->converted) {
        stored->data = raw;
    } else {
        stored->data = trf_wire_alloc(stored->count * trf_dtype_size(stored->value.dtype), error);
        if (stored->data)
            trf_element_decode(stored->type, raw, stored->count, stored->data);
        trf_wire_free(raw);
    }
    return stored->data ? TRF_OK : TRF_ERROR_MEMORY;
}

/* Copies a field whose items each hold one element in their low bytes. */
static trf_status copy_items(trf_onnx_stored *stored, const void *items, size_t count, size_t size,
                             trf_error *error) {
    if (count != stored->count)
        return FAIL("has %zu values, but its shape needs %zu", count, stored->count);
    size_t bytes = (size_t)stored->type->bytes;
    uint8_t *raw = trf_wire_alloc(count * bytes, error);
    for (size_t i = 0; raw && i < count; i++)
        memcpy(raw + i * bytes, (const uint8_t *)items + i * size, bytes);
    return adopt(stored, raw, error);
}

#define COPY_FIELD(message, field)                                                                 \
    copy_items(stored, (message)->field, (message)->n_##field, sizeof *(message)->field, error)
#define CLEAR_FIELD(message, field)                                                                \
    (trf_wire_free((message)->field), (message)->field = NULL, (message)->n_##field = 0)

static trf_status number_classes(trf_onnx_stored *stored, size_t count, trf_error *error) {
    if (count != stored->count)
        return FAIL("has %zu strings, but its shape needs %zu", count, stored->count);
    int64_t *positions = trf_wire_alloc(count * sizeof *positions, error);
    for (size_t i = 0; positions && i < count; i++)
        positions[i] = (int64_t)i;
    stored->place.kind = TRF_IN_PLACE;
    return adopt(stored, (uint8_t *)positions, error);
}

static trf_status take_raw(trf_onnx_stored *stored, ProtobufCBinaryData *raw, trf_error *error) {
    size_t bytes = (size_t)stored->type->bytes;
    if (raw->len != stored->count * bytes)
        return FAIL("has %zu bytes, but its shape needs %zu", raw->len, stored->count * bytes);
    if (stored->place.kind == TRF_IN_PLACE)
        return copy_items(stored, raw->data, stored->count, bytes, error);
    uint8_t *data = raw->data;
    *raw = (ProtobufCBinaryData){0};
    return adopt(stored, data, error);
}

static trf_status take_values(trf_onnx_stored *stored, Trf__Pb__Tensor *tensor, trf_error *error) {
    if (stored->text)
        return number_classes(stored, tensor->n_string_data, error);
    if (tensor->data_location == TRF_ONNX_EXTERNAL) {
        TRF_TRY(trf_external_check(tensor, stored->value.name, &stored->stripped, error));
        stored->external = stored->stripped ? NULL : tensor;
        return TRF_OK;
    }
    if (tensor->raw_data.len)
        return take_raw(stored, &tensor->raw_data, error);
    switch (stored->type->code) {
    case TRF_ONNX_FLOAT: return COPY_FIELD(tensor, float_data);
    case TRF_ONNX_DOUBLE: return COPY_FIELD(tensor, double_data);
    case TRF_ONNX_INT64: return COPY_FIELD(tensor, int64_data);
    case TRF_ONNX_UINT32:
    case TRF_ONNX_UINT64: return COPY_FIELD(tensor, uint64_data);
    default: return COPY_FIELD(tensor, int32_data);
    }
}

trf_status trf_stored_from_tensor(trf_onnx_stored *stored, Trf__Pb__Tensor *tensor,
                                  trf_error *error) {
    TRF_TRY(describe(stored, tensor->data_type, tensor->n_dims, tensor->dims, error));
    TRF_TRY(take_values(stored, tensor, error));
    if (stored->place.kind != TRF_IN_PLACE) {
        /* Every field goes, used or not: none may reach a stripped copy. */
        trf_wire_free(tensor->raw_data.data);
        tensor->raw_data = (ProtobufCBinaryData){0};
        tensor->has_raw_data = false;
        CLEAR_FIELD(tensor, float_data);
        CLEAR_FIELD(tensor, double_data);
        CLEAR_FIELD(tensor, int32_data);
        CLEAR_FIELD(tensor, int64_data);
        CLEAR_FIELD(tensor, uint64_data);
    }
    return TRF_OK;
}

trf_status trf_stored_from_attribute(trf_onnx_stored *stored, Trf__Pb__Attribute *attribute,
                                     trf_error *error) {
    if (attribute->t)
        return trf_stored_from_tensor(stored, attribute->t, error);
    if (attribute->n_floats) {
        int64_t count = (int64_t)attribute->n_floats;
        TRF_TRY(describe(stored, TRF_ONNX_FLOAT, 1, &count, error));
        TRF_TRY(COPY_FIELD(attribute, floats));
        if (stored->place.kind != TRF_IN_PLACE)
            CLEAR_FIELD(attribute, floats);
        return TRF_OK;
    }
    if (attribute->n_ints && trf_onnx_name(attribute->name, TRF_ONNX_SECRET_INTS) >= 0) {
        TRF_TRY(describe(stored, TRF_ONNX_INT64, 1, &(int64_t){(int64_t)attribute->n_ints}, error));
        TRF_TRY(COPY_FIELD(attribute, ints));
        CLEAR_FIELD(attribute, ints);
        return TRF_OK;
    }
    stored->place.kind = TRF_IN_PLACE;
    if (!strcmp(attribute->name, "value_float")) {
        TRF_TRY(describe(stored, TRF_ONNX_FLOAT, 0, NULL, error));
        return copy_items(stored, &attribute->f, 1, sizeof attribute->f, error);
    }
    if (!strcmp(attribute->name, "value_int")) {
        TRF_TRY(describe(stored, TRF_ONNX_INT64, 0, NULL, error));
        return copy_items(stored, &attribute->i, 1, sizeof attribute->i, error);
    }
    TRF_TRY(describe(stored, TRF_ONNX_INT64, 1, &(int64_t){(int64_t)attribute->n_ints}, error));
    return COPY_FIELD(attribute, ints);
}

trf_status trf_stored_fetch(trf_onnx_stored *stored, int folder, trf_error *error) {
    uint8_t *raw;
    TRF_TRY(trf_external_read(stored->external, stored->value.name, folder,
                              stored->count * (size_t)stored->type->bytes, &raw, error));
    return adopt(stored, raw, error);
}

void trf_stored_drop(trf_onnx_stored *stored) {
    trf_wire_free(stored->data);
    stored->data = NULL;
}
