#include "formats/npy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/shape.h"

/* A row of a column-major file costs one read an element, so such files are held if small. */
enum { MAX_HELD_BYTES = 64 << 20, BLOCK_BYTES = 32768 };

static size_t data_bytes(const trf_npy *npy) {
    return npy->source->size - npy->header.data_offset;
}

trf_status trf_npy_open(trf_npy *npy, const trf_input_file *source, trf_error *error) {
    npy->source = source;
    TRF_TRY(trf_npy_read_header(source, &npy->header, error));
    if (!npy->header.column_major || !data_bytes(npy) || data_bytes(npy) > MAX_HELD_BYTES)
        return TRF_OK;
    npy->held = malloc(data_bytes(npy));
    if (!npy->held)
        return trf_fail_memory(error);
    return trf_input_file_read(source, npy->header.data_offset, npy->held, data_bytes(npy), error);
}

void trf_npy_close(trf_npy *npy) {
    if (npy->held)
        trf_free_secret(npy->held, data_bytes(npy));
}

trf_dtype trf_npy_dtype(const trf_npy *npy) {
    size_t width = npy->header.width;
    switch (npy->header.kind) {
    case 'b': return TRF_BOOL;
    case 'f': return width <= 4 ? TRF_F32 : TRF_F64;
    case 'i': return width <= 4 ? TRF_I32 : TRF_I64;
    default: return width == 1 ? TRF_U8 : width == 2 ? TRF_I32 : TRF_I64;
    }
}

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? ldexp(fraction, -24)
                                  : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

#define DECODE(kind, type, convert)                                                                \
    case (kind) << 8 | sizeof(type):                                                               \
        for (size_t i = 0; i < count; i++) {                                                       \
            type v;                                                                                \
            memcpy(&v, bytes + i * sizeof v, sizeof v);                                            \
            values[i * stride] = (double)(convert);                                                \
        }                                                                                          \
        break

static void decode(const trf_npy_header *header, const uint8_t *bytes, size_t count, double *values,
                   size_t stride) {
    switch ((size_t)header->kind << 8 | header->width) {
        DECODE('b', uint8_t, v != 0);
        DECODE('i', int8_t, v);
        DECODE('i', int16_t, v);
        DECODE('i', int32_t, v);
        DECODE('i', int64_t, v);
        DECODE('u', uint8_t, v);
        DECODE('u', uint16_t, v);
        DECODE('u', uint32_t, v);
        DECODE('u', uint64_t, v);
        DECODE('f', uint16_t, from_half(v));
        DECODE('f', float, v);
        DECODE('f', double, v);
        DECODE('f', long double, v);
    default: break; /* the header admits no other type */
    }
}

static void swap_bytes(uint8_t *bytes, size_t count, size_t width) {
    for (; count; count--, bytes += width) {
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            uint8_t kept = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = kept;
        }
    }
}

/* Converts `count` consecutive stored elements into values that lie `stride` apart. */
static trf_status read_run(const trf_npy *npy, size_t first, size_t count, double *values,
                           size_t stride, trf_error *error) {
    const trf_npy_header *header = &npy->header;
    uint8_t block[BLOCK_BYTES];
    size_t width = header->width, most = sizeof block / width;
    for (size_t done = 0; done < count; done += most) {
        size_t step = count - done < most ? count - done : most, offset = (first + done) * width;
        if (npy->held)
            memcpy(block, npy->held + offset, step * width);
        else
            TRF_TRY(trf_input_file_read(npy->source, header->data_offset + offset, block,
                                        step * width, error));
        if (header->big_endian)
            swap_bytes(block, step, width);
        decode(header, block, step, values + done * stride, stride);
    }
    return TRF_OK;
}

/* Where a column-major file keeps element `index` of its first row. */
static size_t column_start(trf_shape shape, size_t index) {
    size_t position = 0;
    for (int axis = shape.rank - 1; axis > 0; axis--) {
        position = position * (size_t)shape.dims[axis] + index % (size_t)shape.dims[axis];
        index /= (size_t)shape.dims[axis];
    }
    return position * (size_t)shape.dims[0];
}

trf_status trf_npy_read(const trf_npy *npy, int64_t first, int64_t rows, double *values,
                        trf_error *error) {
    trf_shape shape = npy->header.shape;
    if (trf_shape_is_empty(shape))
        return TRF_OK;
    size_t columns = shape.rank ? (size_t)(trf_shape_count(shape) / shape.dims[0]) : 1;
    if (npy->held)
        TRF_TRY(trf_input_file_unchanged(npy->source, error));
    if (!npy->header.column_major)
        return read_run(npy, (size_t)first * columns, (size_t)rows * columns, values, 1, error);
    for (size_t i = 0; i < columns; i++)
        TRF_TRY(read_run(npy, column_start(shape, i) + (size_t)first, (size_t)rows, values + i,
                         columns, error));
    return TRF_OK;
}
