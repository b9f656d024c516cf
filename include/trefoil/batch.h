/* Cutting the rows of some data into batches, where that cannot change the result. */
#ifndef TREFOIL_BATCH_H
#define TREFOIL_BATCH_H

#include "trefoil/graph.h"

/* Adds a model for `rows` rows, with its outputs, to an empty graph that will not be run. The rows
 * are the first dimension of every output and of every secret input that is fed for each run. An
 * input that each batch gets whole must be declared public. */
typedef trf_status trf_rows_builder(void *user, trf_graph *graph, int64_t rows, trf_error *error);

/* Chooses or checks the size of the batches for `rows` rows. A short last batch may be filled up
 * with any rows. docs/onnx.md says what is proved; no secret value has a part in it.
 *
 * A `*batch` of 0 becomes a size that bounds memory, or `rows` if they cannot be cut. Any other
 * size fails with TRF_ERROR_INPUT unless its batches give what one run on all rows would. With
 * `fixed` the model exists only for `*batch` rows, so just the filling up is checked. */
TRF_API TRF_CHECKED trf_status trf_choose_batch(trf_rows_builder *build, void *user, int64_t rows,
                                                bool fixed, int64_t *batch, trf_error *error);

#endif
