/* A checker, as its parts share it. */
#ifndef TRF_RUNTIME_CHECK_H
#define TRF_RUNTIME_CHECK_H

#include "mpc_ops/widths/widths.h"
#include "runtime/plan.h"
#include "trefoil/check.h"

/* The elements of a node that are compared, and their floating-point values in the latest run. */
typedef struct trf_node_sample {
    trf_view view;
    double *expected;
    size_t twin; /* 1 + the next node that has the same floating-point form, or 0 */
} trf_node_sample;

struct trf_checker {
    trf_plan *plan;
    double tolerance;
    trf_arena arena;

    size_t count;
    trf_tensor **tensors;
    trf_node_finding *nodes;
    trf_node_sample *samples;
    const trf_width_choice *widths; /* by tensor */
    size_t *node_of, *first_twin;   /* by tensor: 1 + a node's number, or 0 */

    trf_sink *sinks; /* the graph's own, and then one for each sample */
    size_t sink_count;
    trf_verdict verdict;
};

/* The runs in the ring at one precision. */
typedef struct trf_trial {
    int precision;
    trf_node_finding *nodes;        /* their errors grow by what it finds */
    const trf_tensor *culprit;      /* the node at which plaintext mode stopped, */
    trf_error stop;                 /* and why */
    const trf_node_finding *parted; /* the first output that parts */
} trf_trial;

/* Floating point marks a masked element with a value below this. */
#define TRF_MASKED_BELOW (-1e29)

/* Feeds a party's plan with its own of the inputs that a plaintext party's plan was last fed. */
trf_status trf_feed_as(trf_plan *plan, const trf_plan *fed);

/* Runs plaintext mode and then, unless that stops, three simulated parties. */
trf_status trf_trial_run(const trf_checker *checker, trf_trial *trial, trf_error *error);

/* Gives the checker the verdict on a trial that found a fault. */
trf_status trf_checker_judge(trf_checker *checker, const trf_trial *trial, trf_error *error);

#endif
