/* Several independent copies of a circuit's run, as one run on longer arrays. */
#ifndef TRF_PLAN_STACK_H
#define TRF_PLAN_STACK_H

#include "plan/circuit.h"

/* Makes the run do the work of `c->copies` runs on the one setup. Each load and each pad of the
 * run, all that follows from them, and every save is then a stack: the copies' arrays, one after
 * another. A copy's part of a stack follows from its own parts of the loads and pads alone.
 *
 * The circuit must have no commits. No node can be added to it afterwards. */
trf_status trf_circuit_stack(trf_circuit *c);

#endif
