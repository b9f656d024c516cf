/* Listing the tensors that some results need. The order follows from the results alone, not from
 * the order in which the graph was built. */
#ifndef TRF_GRAPH_ORDER_H
#define TRF_GRAPH_ORDER_H

#include "graph/node.h"

/* The purpose decides which composite ops give way to their expansions, and what counts as a leaf.
 */
typedef enum trf_purpose_of_order {
    TRF_TO_LIST,
    TRF_TO_LOWER,
    TRF_TO_EVALUATE,
    TRF_TO_DIFFERENTIATE
} trf_to;

typedef TRF_LIST(trf_tensor *) trf_order;

/* x, or the expansion that stands in for it. */
trf_tensor *trf_stand_in(const trf_tensor *x, trf_to purpose);

/* How many of a tensor's inputs matter: none if it is a leaf. */
int trf_inputs_that_matter(const trf_tensor *x, trf_to purpose);

/* Appends the roots' stand-ins and all that they need, each once and after its inputs. The caller
 * frees order->items whatever happens. */
trf_status trf_order_tensors(trf_tensor *const *roots, size_t count, trf_to purpose,
                             trf_order *order, trf_error *error);
trf_status trf_order_sinks(const trf_graph *graph, const trf_sink *sinks, size_t count,
                           trf_to purpose, trf_order *order, trf_error *error);

#endif
