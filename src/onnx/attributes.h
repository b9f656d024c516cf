/* Giving a node new attributes. All memory is the arena's, and a failure is recorded there. */
#ifndef TRF_ONNX_ATTRIBUTES_H
#define TRF_ONNX_ATTRIBUTES_H

#include "onnx/model.h"

/* ONNX's numbers for the types of attributes. */
enum {
    TRF_ATTRIBUTE_FLOAT = 1,
    TRF_ATTRIBUTE_INT = 2,
    TRF_ATTRIBUTE_STRING = 3,
    TRF_ATTRIBUTE_TENSOR = 4,
    TRF_ATTRIBUTE_FLOATS = 6,
    TRF_ATTRIBUTE_INTS = 7,
    TRF_ATTRIBUTE_STRINGS = 8
};

typedef struct trf_attribute_writer {
    Trf__Pb__Node *node; /* it must start with none */
    trf_arena *arena;
} trf_attribute_writer;

void trf_attribute_append(const trf_attribute_writer *w, const Trf__Pb__Attribute *attribute);
void trf_attribute_int(const trf_attribute_writer *w, const char *name, int64_t value);
void trf_attribute_float(const trf_attribute_writer *w, const char *name, float value);
void trf_attribute_word(const trf_attribute_writer *w, const char *name, const char *word);

/* Each returns the list, for the caller to fill in. */
int64_t *trf_attribute_ints(const trf_attribute_writer *w, const char *name, size_t count);
float *trf_attribute_floats(const trf_attribute_writer *w, const char *name, size_t count);
ProtobufCBinaryData *trf_attribute_words(const trf_attribute_writer *w, const char *name,
                                         size_t count);

/* A tensor without values, which has the mark of a stripped weight if it is `stripped`. */
void trf_attribute_tensor(const trf_attribute_writer *w, const char *name, int type,
                          trf_shape shape, bool stripped);

#endif
