/* A thin product reads each element of its larger operand only a few times, so a transposed or
 * repeated copy of that operand would cost more than the product. That is so of attention in a
 * decoding step, whose keys and values are the whole cache. No value changes, and so no message. */
#ifndef TRF_PLAN_IN_PLACE_H
#define TRF_PLAN_IN_PLACE_H

#include "plan/circuit.h"

/* Where an operand of a thin product is a gather, or elementwise work on gathers by one view, this
 * replaces it by the same work on their sources, and changes the axes to suit. */
void trf_read_in_place(trf_circuit *c, trf_vec operands[2], trf_contraction *axes);

#endif
