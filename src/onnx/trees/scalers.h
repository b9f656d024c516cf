/* Taking the scalers before an ensemble into its thresholds.
 *
 * A scaler in float32 never puts a larger number before a smaller one. So a test of its result is a
 * test of its input, at a threshold that the owner of both can find, and keys compare that exactly.
 */
#ifndef TRF_ONNX_TREES_SCALERS_H
#define TRF_ONNX_TREES_SCALERS_H

#include "onnx/call.h"

typedef struct trf_unscaled {
    trf_tensor *features; /* the first input of the call as it was before any scaler */
    trf_tensor *keys;     /* in the place of TRF_TREES_KEYS */
} trf_unscaled;

/* For an ensemble in blocks. Both are NULL if it has no scaler, or no party knows all of its
 * scalers and its trees. */
trf_unscaled trf_undo_scalers(const trf_call *call);

#endif
