/* The model's own float types. Constants are folded in double precision, so each node's results are
 * then rounded as its type would have them: 20 * 0.7 is 14 in float32, and below 14 in double. */
#ifndef TRF_ONNX_FLOATS_H
#define TRF_ONNX_FLOATS_H

#include "onnx/call.h"

/* Gives the outputs of a node that has been built their float type, and rounds the constants. */
void trf_floats_follow(trf_call *call);

/* The type in which a node computes its real outputs. */
const trf_element *trf_floats_type(const trf_call *call);

#endif
