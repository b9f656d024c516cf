/* Recognising runs of nodes that one accurate op can replace.
 *
 * The run's last node is built from the run's input. Its other nodes stay in the graph, and reach a
 * plan only if something else needs them. */
#ifndef TRF_ONNX_FUSE_H
#define TRF_ONNX_FUSE_H

#include "onnx/call.h"

/* The node's first output, or NULL if the node ends no such run. */
trf_tensor *trf_onnx_fuse(const trf_call *call);

/* The value from which this one came through casts that lose nothing. */
const trf_onnx_value *trf_onnx_before_casts(const trf_call *call, const trf_onnx_value *value);

#endif
