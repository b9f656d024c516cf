/* Some of a circuit's nodes, in the order in which they are done. */
#ifndef TRF_PLAN_TIMELINE_H
#define TRF_PLAN_TIMELINE_H

#include "plan/circuit.h"

/* Nodes of one time depend on each other only element by element. */
typedef struct trf_timeline {
    const trf_circuit *circuit;
    int32_t *time;  /* by node */
    trf_vec *order; /* the setup's nodes come first */
    size_t count;
} trf_timeline;

/* An empty timeline with room for every node. Free it even after a failure. */
trf_status trf_timeline_open(trf_timeline *line, const trf_circuit *circuit, trf_error *error);
void trf_timeline_free(trf_timeline *line);

void trf_timeline_add(trf_timeline *line, trf_vec v, int32_t time);

/* Sorts by time, and within a time so that the nodes of each chain are adjacent. */
void trf_timeline_sort(trf_timeline *line);

#endif
