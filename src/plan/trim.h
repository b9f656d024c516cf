/* Sending and multiplying only the bits that matter.
 *
 * The low bits of a sum or a product follow from the low bits of its operands. So going back from
 * the results tells how many low bits of each array are ever read, and that is the ring that it
 * needs. Protocols are written as if every word had 64 bits. */
#ifndef TRF_PLAN_TRIM_H
#define TRF_PLAN_TRIM_H

#include "plan/circuit.h"

/* Cuts each message down to the bits that are read of it, and sets each contraction's `immediate`
 * to the number of its own. No result changes. Nothing can be added to the circuit afterwards. */
trf_status trf_circuit_trim(trf_circuit *c);

#endif
