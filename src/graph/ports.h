/* What the kinds of sources have in common, and the ports that are not public. */
#ifndef TRF_GRAPH_PORTS_H
#define TRF_GRAPH_PORTS_H

#include "graph/node.h"

/* The parameter, or else the input, of that name; NULL if there is none. */
trf_tensor *trf_find_named(const trf_graph *graph, const char *name, bool parameter);

/* A secret leaf. The source and its name are copied. */
trf_tensor *trf_add_source(trf_graph *graph, const trf_op *op, trf_shape shape, trf_kind kind,
                           trf_source source);

/* `source` gives the name, the type, the data and the bits. */
trf_tensor *trf_add_weight(trf_graph *graph, const trf_op *op, trf_shape shape, trf_parties owner,
                           trf_source source, bool copy);

/* trf_weight_borrowed, for a source that also says where it is stored. */
trf_tensor *trf_add_stored_weight(trf_graph *graph, trf_shape shape, trf_parties owner,
                                  trf_source source);

/* ---- Outside clients: see runtime/halves.h ---- */

#define TRF_HALF_HOLDERS (TRF_PARTY(0) | TRF_PARTY(1))

/* An input that a client gives in halves, anew for each run. Only reals can come `with_rest`. */
trf_tensor *trf_input_halves(trf_graph *graph, const char *name, trf_shape shape, trf_kind kind,
                             bool with_rest);

/* An output that a client gets in halves. They are halves of zero if the guard's alarm is set,
 * unless x is computed from trf_overflowed. */
void trf_output_halves(trf_tensor *x, const char *name);

#endif
