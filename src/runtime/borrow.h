/* Having a plan use the arrays that other plans of its party hold. */
#ifndef TRF_RUNTIME_BORROW_H
#define TRF_RUNTIME_BORROW_H

#include "runtime/lenders.h"

/* Together, before the plan's setup: takes all that it can from the agreed lenders, cuts the work
 * for that out of the circuit, and checks and arranges what is left. */
trf_status trf_borrow_arrays(trf_plan *plan, const trf_lenders *lenders);

/* Undoes that, and lets go of all that an unfinished setup has kept. */
trf_status trf_return_arrays(trf_plan *plan);

#endif
