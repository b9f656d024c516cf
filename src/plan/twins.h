/* Finding the work that two circuits' setups have in common.
 *
 * A node's twin is the node of the other circuit that is the same expression of twins. A load's
 * twin loads the same values, and a pad's twin has the same name. No two nodes have one twin. So
 * if all loads and pads had their twins' words, every node would have its twin's. */
#ifndef TRF_PLAN_TWINS_H
#define TRF_PLAN_TWINS_H

#include "plan/circuit.h"

enum { TRF_NO_TWIN = -1 };

/* Sets twins[v] for each node v of `c`, both circuits being trimmed. `ports` has, for each port of
 * `c` that its setup loads, the other's port with the same values, or TRF_NO_TWIN. */
trf_status trf_twins_find(const trf_circuit *c, const trf_circuit *other, const int32_t *ports,
                          trf_vec *twins);

#endif
