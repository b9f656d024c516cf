/* Several independent runs of a circuit as one, so that they share their rounds. */
#ifndef TRF_PLAN_REPEAT_H
#define TRF_PLAN_REPEAT_H

#include "plan/circuit.h"

/* Appends a copy of the run that the first `nodes` nodes make up, with pads of its own and the same
 * setup. Its loads and results have their slots `slot_shift` further on. The circuit must have been
 * trimmed, and may hold no commit. Nothing can be built on it afterwards. */
trf_status trf_circuit_repeat(trf_circuit *c, size_t nodes, uint64_t slot_shift);

#endif
