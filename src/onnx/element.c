#include "onnx/element.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's raw data is used in place");

static const trf_element ELEMENTS[] = {
    {TRF_ONNX_FLOAT, 4, TRF_F32, TRF_REAL, false},
    {TRF_ONNX_DOUBLE, 8, TRF_F64, TRF_REAL, false},
    {TRF_ONNX_FLOAT16, 2, TRF_F32, TRF_REAL, true},
    {TRF_ONNX_BFLOAT16, 2, TRF_F32, TRF_REAL, true},
    {TRF_ONNX_INT8, 1, TRF_I32, TRF_INTEGER, true},
    {TRF_ONNX_INT16, 2, TRF_I32, TRF_INTEGER, true},
    {TRF_ONNX_INT32, 4, TRF_I32, TRF_INTEGER, false},
    {TRF_ONNX_INT64, 8, TRF_I64, TRF_INTEGER, false},
    {TRF_ONNX_UINT8, 1, TRF_U8, TRF_INTEGER, false},
    {TRF_ONNX_UINT16, 2, TRF_I32, TRF_INTEGER, true},
    {TRF_ONNX_UINT32, 4, TRF_I64, TRF_INTEGER, true},
    {TRF_ONNX_UINT64, 8, TRF_I64, TRF_INTEGER, true},
    {TRF_ONNX_BOOL, 1, TRF_BOOL, TRF_BIT, false},
};

const trf_element *trf_element_find(int64_t code) {
    for (size_t i = 0; i < sizeof ELEMENTS / sizeof *ELEMENTS; i++)
        if (ELEMENTS[i].code == code)
            return &ELEMENTS[i];
    return NULL;
}

/* A 16-bit float: a sign, a biased exponent and `fraction` bits. */
typedef struct format {
    int fraction, bias;
} format;

static format format_of(const trf_element *type) {
    return type->code == TRF_ONNX_FLOAT16 ? (format){10, 15} : (format){7, 127};
}

static double from_float16(format f, uint64_t bits) {
    int exponent = (int)(bits & 0x7fff) >> f.fraction, one = 1 << f.fraction;
    int fraction = (int)bits & (one - 1);
    double size = ldexp(exponent ? one + fraction : 2 * fraction, exponent - f.bias - f.fraction);
    if (exponent == 2 * f.bias + 1)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static uint64_t to_float16(format f, double value) {
    double infinity = ldexp(2 * f.bias + 1, f.fraction), size = fabs(value);
    if (isnan(value))
        return 0x7fff;
    double exponent = fmin(fmax(logb(size), 1 - f.bias), f.bias + 1);
    /* The leading one, and a carry out of the rounded fraction, each add one to the exponent. */
    double bits = ldexp(exponent + f.bias - 1, f.fraction) +
                  nearbyint(ldexp(size, f.fraction - (int)exponent));
    return (uint64_t)fmin(bits, infinity) | (signbit(value) ? 0x8000 : 0);
}

double trf_element_round(const trf_element *type, double value) {
    if (type->bytes == 2)
        return from_float16(format_of(type), to_float16(format_of(type), value));
    return type->code == TRF_ONNX_FLOAT ? (float)value : value;
}

void trf_element_decode(const trf_element *type, const uint8_t *raw, size_t count, void *data) {
    bool is_signed = type->code == TRF_ONNX_INT8 || type->code == TRF_ONNX_INT16;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, raw + i * (size_t)type->bytes, (size_t)type->bytes);
        double value = type->kind == TRF_REAL ? from_float16(format_of(type), bits) : (double)bits;
        if (is_signed && bits >> (8 * type->bytes - 1))
            value -= ldexp(1, 8 * type->bytes);
        trf_store_doubles(type->dtype, data, i, 1, &value);
    }
}

void trf_element_encode(const trf_element *type, const void *data, size_t count, uint8_t *raw) {
    for (size_t i = 0; i < count; i++) {
        double value;
        uint64_t bits;
        trf_load_doubles(type->dtype, data, i, 1, &value);
        if (type->kind == TRF_REAL)
            bits = to_float16(format_of(type), value);
        else
            trf_store_doubles(TRF_I64, &bits, 0, 1, &value);
        memcpy(raw + i * (size_t)type->bytes, &bits, (size_t)type->bytes);
    }
}
