/* When each party does each node of a circuit. A message has the same time at both of its ends, so
 * no party ever waits for one that is behind its own.
 *
 * Messages of a round go as early as they can. Everything else happens as late as it can, so that
 * values are made where they are used: in the same chain, or at least while still in the cache. */
#ifndef TRF_PLAN_SCHEDULE_H
#define TRF_PLAN_SCHEDULE_H

#include "plan/circuit.h"

/* Nodes of one time depend on each other only element by element. */
typedef struct trf_timeline {
    const trf_circuit *circuit;
    int64_t *time;  /* by node */
    trf_vec *order; /* the nodes that are work, the setup's first */
    size_t count;
} trf_timeline;

typedef struct trf_schedule {
    const trf_circuit *circuit;
    uint8_t *needed; /* by node: the parties that need it; for a SEND, its receiver */
    trf_timeline of[3];
    trf_timeline common; /* the messages and the results of all parties */
} trf_schedule;

trf_status trf_schedule_make(const trf_circuit *circuit, trf_schedule *schedule, trf_error *error);
void trf_schedule_free(trf_schedule *schedule);

/* The node that gives `party` the value v. */
trf_vec trf_resolve(const trf_circuit *circuit, trf_vec v, int party);

#endif
