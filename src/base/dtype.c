#include "base/dtype.h"

#include <math.h>
#include <string.h>

size_t trf_dtype_size(trf_dtype dtype) {
    switch (dtype) {
    case TRF_F64:
    case TRF_I64: return 8;
    case TRF_F32:
    case TRF_I32: return 4;
    case TRF_U8:
    case TRF_BOOL: return 1;
    }
    return 0;
}

#define LOAD(type, convert)                                                                        \
    for (size_t i = 0; i < count; i++) {                                                           \
        type v;                                                                                    \
        memcpy(&v, (const char *)data + (first + i) * sizeof v, sizeof v);                         \
        out[i] = (double)(convert);                                                                \
    }

void trf_load_doubles(trf_dtype dtype, const void *data, size_t first, size_t count, double *out) {
    switch (dtype) {
    case TRF_F32: LOAD(float, v) break;
    case TRF_F64: LOAD(double, v) break;
    case TRF_I32: LOAD(int32_t, v) break;
    case TRF_I64: LOAD(int64_t, v) break;
    case TRF_U8: LOAD(uint8_t, v) break;
    case TRF_BOOL: LOAD(uint8_t, v != 0) break;
    }
}

#define STORE(type, convert)                                                                       \
    for (size_t i = 0; i < count; i++) {                                                           \
        type v = (type)(convert);                                                                  \
        memcpy((char *)data + (first + i) * sizeof v, &v, sizeof v);                               \
    }

static double nearest(double value, double low, double high) {
    return fmin(fmax(nearbyint(value), low), high);
}

void trf_store_doubles(trf_dtype dtype, void *data, size_t first, size_t count, const double *in) {
    switch (dtype) {
    case TRF_F32: STORE(float, in[i]) break;
    case TRF_F64: STORE(double, in[i]) break;
    case TRF_I32: STORE(int32_t, nearest(in[i], INT32_MIN, INT32_MAX)) break;
    case TRF_I64: STORE(int64_t, nearest(in[i], -0x1p63, 0x1p63 - 1024)) break;
    case TRF_U8: STORE(uint8_t, nearest(in[i], 0, UINT8_MAX)) break;
    case TRF_BOOL: STORE(uint8_t, in[i] != 0) break;
    }
}
