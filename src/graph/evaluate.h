/* A graph in double-precision floating point: for constants, for an owner's own weights, and as
 * the yardstick of a check. */
#ifndef TRF_GRAPH_EVALUATE_H
#define TRF_GRAPH_EVALUATE_H

#include "graph/node.h"

/* `out` starts as zeros. */
void trf_evaluate_node(const trf_tensor *node, const double *const *inputs, double *out);

typedef struct trf_evaluator {
    /* Writes the values of a source other than a weight. */
    trf_status (*supply)(void *user, const trf_tensor *source, double *values, trf_error *error);
    /* Sees each tensor's values, which last only for the call. Composite ops are seen as
     * trf_stand_in(x, TRF_TO_EVALUATE). */
    trf_status (*visit)(void *user, const trf_tensor *tensor, const double *values,
                        trf_error *error);
    void *user;
} trf_evaluator;

trf_status trf_evaluate(trf_tensor *const *roots, size_t count, const trf_evaluator *evaluator,
                        trf_error *error);

#endif
