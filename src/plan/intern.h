/* Adding a node to a circuit, unless an equal one is there. */
#ifndef TRF_PLAN_INTERN_H
#define TRF_PLAN_INTERN_H

#include "plan/circuit.h"

/* `node` gives kind, op, count, immediate, inputs and data, which decide equality and are copied.
 * Its holders, phase and round are narrowed by those of its inputs. */
trf_vec trf_intern(trf_circuit *c, trf_node node);

/* That equality, and a hash that equal nodes share. */
bool trf_nodes_equal(const trf_node *a, const trf_node *b);
uint64_t trf_node_hash(const trf_node *node);

#endif
