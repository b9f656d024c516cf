/* Adding parameters to a graph. */
#ifndef TRF_GRAPH_PARAMETER_H
#define TRF_GRAPH_PARAMETER_H

#include "graph/node.h"

/* The graph's parameter of that name, or NULL if there is none yet. It is also NULL, with the
 * mistake recorded, if no parameter can have this name and shape. */
trf_tensor *trf_find_parameter(trf_graph *graph, const char *name, trf_shape shape);

/* A parameter that the graph lacks. `source` gives its name, bits, options and initial value. */
trf_tensor *trf_add_parameter(trf_graph *graph, trf_shape shape, trf_source source, bool secret);

#endif
