/* The parts of trf_optimize, for a step whose gradients and update are in different graphs. Errors
 * stick to the graph. */
#ifndef TRF_NN_OPTIMIZER_H
#define TRF_NN_OPTIMIZER_H

#include "graph/node.h"
#include "trefoil/train.h"

/* Checks the options, and fills in their defaults. False if the graph has an error. */
bool trf_optimizer_settle(trf_graph *graph, const trf_optimizer_options *given,
                          trf_optimizer_options *settled);

typedef struct trf_gradient_list {
    trf_tensor **parameters, **gradients;
    size_t count;
} trf_gradient_list;

/* The parameters that are not frozen and have a gradient. It is a mistake if there is none. */
trf_gradient_list trf_differentiate(trf_tensor *loss);

/* Replaces the gradients by clipped ones, if the settled options ask for that. */
void trf_clip(trf_graph *graph, trf_gradient_list list, const trf_optimizer_options *o);

/* Assigns to the parameter, and to its state, which it adds to the graph. Each element's step
 * follows from that element alone. */
void trf_update(trf_tensor *parameter, trf_tensor *gradient, const trf_optimizer_options *o);

#endif
