/* The dealer's part of a run, done before the run's inputs exist. docs/protocol.md derives it. */
#ifndef TRF_RUNTIME_AHEAD_H
#define TRF_RUNTIME_AHEAD_H

#include "trefoil/plan.h"

/* The most that party 0 or 1 keeps for one plan. */
#define TRF_MOST_DEALT_BYTES ((uint64_t)128 << 20)

/* Whether party 2 needs nothing of a run and gets nothing from it, the plan has no parameters,
 * parties 0 and 1 send each other something, and neither is dealt too much. It follows from public
 * facts, and so is the same at all parties. */
bool trf_plan_can_deal_ahead(const trf_plan *plan);

/* Together, on such a plan once it is set up: party 2 does its part of the plan's next run, and the
 * others keep what it sends. In that run, party 2 then sends nothing and waits for nobody. If the
 * plan holds a dealt run already, this does nothing. trf_plan_traffic gives what it has sent. */
trf_status trf_deal_ahead(trf_plan *plan);

/* Whether the plan's next run is a dealt one. That ends once a run has begun, even if it fails, and
 * with the connection. A run that is refused for its inputs has not begun. */
bool trf_plan_is_dealt(const trf_plan *plan);

#endif
