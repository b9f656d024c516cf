/* ONNX's element types, and their conversion to and from the types that Trefoil holds. */
#ifndef TRF_ONNX_ELEMENT_H
#define TRF_ONNX_ELEMENT_H

#include "trefoil/graph.h"

enum {
    TRF_ONNX_FLOAT = 1,
    TRF_ONNX_UINT8,
    TRF_ONNX_INT8,
    TRF_ONNX_UINT16,
    TRF_ONNX_INT16,
    TRF_ONNX_INT32,
    TRF_ONNX_INT64,
    TRF_ONNX_STRING,
    TRF_ONNX_BOOL,
    TRF_ONNX_FLOAT16,
    TRF_ONNX_DOUBLE,
    TRF_ONNX_UINT32,
    TRF_ONNX_UINT64,
    TRF_ONNX_BFLOAT16 = 16
};

typedef struct trf_element {
    int code;
    int bytes; /* in a file */
    trf_dtype dtype;
    trf_kind kind;
    bool converted; /* a file's bytes are not those of `dtype` */
} trf_element;

/* NULL for strings and for every other type that Trefoil cannot compute with. */
const trf_element *trf_element_find(int64_t code);

/* The value of a real type that is nearest to `value`. */
double trf_element_round(const trf_element *type, double value);

/* Each converts `count` elements of a converted type: from a file's bytes to `dtype`, and back. */
void trf_element_decode(const trf_element *type, const uint8_t *raw, size_t count, void *data);
void trf_element_encode(const trf_element *type, const void *data, size_t count, uint8_t *raw);

#endif
