/* When each party does each node of a circuit. All parties count time alike, and a message is sent
 * before the time at which it is read, so no party ever waits for one that waits for it.
 *
 * Messages of a round go as early as they can. Everything else happens as late as it can, so that
 * values are made where they are used: in the same chain, or at least while still in the cache. */
#ifndef TRF_PLAN_SCHEDULE_H
#define TRF_PLAN_SCHEDULE_H

#include "plan/timeline.h"

typedef struct trf_schedule {
    const trf_circuit *circuit;
    uint8_t *needed; /* by node: the parties that need it; for a SEND, its receiver */
    /* A message's time is when it leaves at its sender, and when it is due at its receiver. All
     * messages of a round are due at once. */
    trf_timeline of[3];
    trf_timeline common; /* the results of all parties, and their messages as they are due */
} trf_schedule;

trf_status trf_schedule_make(const trf_circuit *circuit, trf_schedule *schedule, trf_error *error);
void trf_schedule_free(trf_schedule *schedule);

#endif
