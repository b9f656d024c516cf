/* Text in a model. A tensor of strings is one of integers here: each string's code, which is its
 * place among all that the model's encoders name, from 1. Any other string has the code 0. */
#ifndef TRF_ONNX_TEXT_H
#define TRF_ONNX_TEXT_H

#include "onnx/model.h"

/* A step of loading: marks the values that are text, refuses operators that cannot take it, and
 * gathers the strings. */
trf_status trf_onnx_read_text(trf_model *model, trf_error *error);

int64_t trf_onnx_code(const trf_model *model, ProtobufCBinaryData text);

/* Strings that are equal but for the spaces around them have codes in a row. It gives how many
 * there are for `text`, and the first. */
int64_t trf_onnx_codes_like(const trf_model *model, const char *text, int64_t *first);

#endif
