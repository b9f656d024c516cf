/* What the kinds of sources have in common. */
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

#endif
