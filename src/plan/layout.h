/* One party's part of a schedule: its steps, and a place in memory for every value that needs one.
 */
#ifndef TRF_PLAN_LAYOUT_H
#define TRF_PLAN_LAYOUT_H

#include "plan/schedule.h"

/* A chain of ELEMENT nodes, an exchange of SEND nodes, or one node of any other kind. */
typedef struct trf_step {
    trf_node_kind kind;
    size_t first, count; /* in the layout's sequence */
} trf_step;

typedef enum trf_region {
    TRF_REGION_NONE,    /* it lives in a register, or is not this party's */
    TRF_REGION_SCRATCH, /* memory that the setup and the runs each use for their own values */
    TRF_REGION_KEPT     /* made by the setup for the runs */
} trf_region;

typedef struct trf_place {
    trf_region region;
    int32_t last_step; /* the last that reads it */
    int64_t offset;    /* in words */
} trf_place;

typedef struct trf_layout {
    const trf_circuit *circuit;
    int party;
    TRF_LIST(trf_vec) sequence; /* a cheap node recurs in each chain that uses it */
    TRF_LIST(trf_step) steps;
    size_t setup_steps;
    trf_place *places; /* by node */
    int64_t kept_words, setup_words, run_words;
} trf_layout;

/* With `reuse`, a value's memory passes to later ones once it has been read for the last time. */
trf_status trf_layout_make(const trf_schedule *schedule, int party, bool reuse, trf_layout *layout,
                           trf_error *error);
void trf_layout_free(trf_layout *layout);

/* Input `i` of node v, as this party has it. */
trf_vec trf_layout_input(const trf_layout *layout, trf_vec v, uint32_t i);

/* Gives offsets to the places of a layout whose steps, regions and last steps are set. */
trf_status trf_layout_allocate(trf_layout *layout, bool reuse, trf_error *error);

#endif
