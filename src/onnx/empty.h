/* Nodes with an input that has no elements, which no tensor of a graph can stand for. */
#ifndef TRF_ONNX_EMPTY_H
#define TRF_ONNX_EMPTY_H

#include "onnx/call.h"

/* Whether the call has such an input that its operator's builder does not see to. */
bool trf_empty_applies(const trf_call *call);

/* Sets all outputs of such a call, in place of its builder. */
void trf_empty_build(trf_call *call);

#endif
