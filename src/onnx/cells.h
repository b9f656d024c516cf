/* The inputs of operators that take raw cells: gaps, numbers of any size, and text.
 *
 * An operator that has `cell_inputs` reads them through these calls. Where one uses such an input's
 * tensor itself, the owner refuses gaps and large numbers as for any other operator. */
#ifndef TRF_ONNX_CELLS_H
#define TRF_ONNX_CELLS_H

#include "mpc_ops/cells.h"
#include "onnx/call.h"

/* The bits that say where it has a gap; NULL if it can have none. */
trf_tensor *trf_cells_missing(const trf_call *call, size_t input);

/* Its values, with 0 in the gaps. */
trf_tensor *trf_cells_present(const trf_call *call, size_t input);

/* Its keys (see mpc_ops/cells.h), which compare with that of a float32 as the values do in ONNX.
 * NULL if it does not come from owners' inputs by selection alone. */
trf_tensor *trf_cells_key(const trf_call *call, size_t input);

/* Whether the node's result goes on to an operator that takes raw cells. */
bool trf_cells_wanted(const trf_call *call);

#endif
