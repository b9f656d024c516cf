/* Logarithms of probabilities. Fixed point rounds a small probability to zero, so its logarithm is
 * built from the scores that it came from: log(softmax(x)) as log_softmax(x), and so on through the
 * nodes in between. */
#ifndef TRF_ONNX_LOGARITHM_H
#define TRF_ONNX_LOGARITHM_H

#include "onnx/call.h"

/* The result of a Log node, or NULL unless its input follows from Softmax, Sigmoid or Exp. */
trf_tensor *trf_onnx_fuse_logarithm(const trf_call *call);

/* The logarithm of a Softmax node's result. */
trf_tensor *trf_onnx_log_of_softmax(trf_call *call);

#endif
