/* One party's part of a schedule: its steps, and a place in memory for every value that needs one.
 *
 * A long chain is done slice by slice, together with the bundles of messages that it reads and
 * makes: receive a slice, compute it, send it. Those steps are called streamed. A value that only
 * they use needs the memory of one slice for each of the device's lanes. */
#ifndef TRF_PLAN_LAYOUT_H
#define TRF_PLAN_LAYOUT_H

#include "plan/schedule.h"

/* A chain of ELEMENT nodes, a bundle of SEND nodes, or one node of any other kind. */
typedef struct trf_step {
    trf_node_kind kind;
    int32_t time;
    size_t first, count; /* in the layout's sequence */
    bool streamed;       /* bundles that come in, then one chain, then bundles that go out */
    /* A bundle: how many bytes of this phase each peer may send while this step waits. */
    uint64_t expected[3];
} trf_step;

typedef TRF_LIST(trf_step) trf_step_list;

typedef enum trf_region {
    TRF_REGION_NONE,    /* it lives in a register, or is not this party's */
    TRF_REGION_SCRATCH, /* memory that the setup and the runs each use for their own values */
    TRF_REGION_KEPT,    /* made by the setup for the runs */
    TRF_REGION_STATE    /* made in the parameter's slot that it is committed to */
} trf_region;

typedef struct trf_place {
    uint8_t region;    /* trf_region */
    bool sliced;       /* it holds only the slices that are being done */
    bool released;     /* while memory is being allocated: its own has passed on */
    int32_t last_step; /* the last that reads it */
    int64_t offset;    /* in words; in TRF_REGION_STATE, the slot */
} trf_place;

typedef struct trf_layout {
    const trf_circuit *circuit;
    int party;
    int64_t slice;              /* elements */
    int64_t sliced_length;      /* the elements that a sliced value holds */
    TRF_LIST(trf_vec) sequence; /* a cheap node recurs in each chain that uses it */
    trf_step_list steps;
    size_t setup_steps;
    trf_place *places; /* by node */
    int64_t kept_words, setup_words, run_words;
    /* The most that a run takes whatever the slice, with reuse, and with the messages that come
     * before their use. So it is the same whichever party works it out. */
    int64_t most_run_words;
} trf_layout;

typedef struct trf_layout_options {
    int party;
    bool reuse;       /* a value's memory passes on once it has been read for the last time */
    bool initializes; /* the parameters that it commits to hold nothing that a failure must keep */
    int64_t slice;    /* the device's, like `lanes`; see trf_device */
    int lanes;
} trf_layout_options;

trf_status trf_layout_make(const trf_schedule *schedule, trf_layout_options options,
                           trf_layout *layout, trf_error *error);
void trf_layout_free(trf_layout *layout);

static inline const trf_vec *trf_step_nodes(const trf_layout *layout, const trf_step *step) {
    return layout->sequence.items + step->first;
}

/* The inputs that this party reads for a node: none for a message that it receives. */
static inline uint32_t trf_inputs_read(const trf_layout *layout, trf_vec v) {
    const trf_node *node = trf_node_of(layout->circuit, v);
    return node->kind == TRF_NODE_SEND && node->sender != layout->party ? 0 : node->input_count;
}

/* Input `i` of node v, as this party has it. */
static inline trf_vec trf_layout_input(const trf_layout *layout, trf_vec v, uint32_t i) {
    return trf_resolve(layout->circuit, trf_node_of(layout->circuit, v)->inputs[i], layout->party);
}

bool trf_step_sends(const trf_layout *layout, const trf_step *step);

/* The length of a chain's arrays, or of a bundle's messages. */
int64_t trf_step_elements(const trf_layout *layout, const trf_step *step);

/* An action is one or more adjacent steps that the executor does together. */
typedef enum trf_action_kind {
    TRF_ACTION_KERNELS,  /* a batch */
    TRF_ACTION_EXCHANGE, /* bundles that all go out, or all come in */
    TRF_ACTION_STREAM,   /* one chain and its bundles, slice by slice */
    TRF_ACTION_SINGLE    /* a table, a load or a result */
} trf_action_kind;

trf_action_kind trf_action_kind_of(const trf_layout *layout, const trf_step *step);

/* The end of the action that starts at step `first`, in a phase that ends at `phase_end`. */
size_t trf_action_end(const trf_layout *layout, size_t first, size_t phase_end);

/* ---- The passes of trf_layout_make, in their order ---- */

/* chains.c: groups the party's nodes into steps, and chooses the region of each value. A SEND step
 * only marks a time at which messages leave or are due. */
trf_status trf_layout_form_steps(trf_layout *layout, const trf_timeline *line, trf_error *error);

/* transfers.c: replaces those marks by a step for each bundle. Sets `early_bytes` to the most that
 * can have come in a run before the steps that take it. */
trf_status trf_layout_place_transfers(trf_layout *layout, const trf_schedule *schedule,
                                      uint64_t *early_bytes, trf_error *error);

/* memory.c: gives offsets to the values of a phase whose last steps are set, and returns the words
 * of scratch memory that they take, or -1. */
int64_t trf_layout_allocate(trf_layout *layout, bool setup, bool reuse, trf_error *error);

#endif
