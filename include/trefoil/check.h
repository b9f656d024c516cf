/* Checking a graph's numbers: a secure run and plaintext mode beside floating point, node by node.
 *
 * A check has no secrecy. It runs in one process, which has all of the weights and the data, and
 * its findings tell of their values. */
#ifndef TREFOIL_CHECK_H
#define TREFOIL_CHECK_H

#include "trefoil/plan.h"

typedef struct trf_checker trf_checker;

#define TRF_DEFAULT_TOLERANCE 0.01

/* A checker for `plan`, which a plaintext party compiled; any of the three may be freed first. The
 * plan gives the graph, the options and the inputs, and is not run itself. Its values must come
 * from inputs, weights and constants. A node parts from floating point if an element is off by more
 * than `tolerance` times the node's largest value. NULL on failure, with the reason in
 * trf_party_error.
 */
TRF_API trf_checker *trf_checker_new(trf_plan *plan, double tolerance);
TRF_API void trf_checker_free(trf_checker *checker);

/* Checks the inputs that the plan was last fed, and adds to the findings of earlier runs. Finding a
 * fault is a success: see trf_checker_verdict. Once there is one, further runs do nothing. */
TRF_API TRF_CHECKED trf_status trf_checker_run(trf_checker *checker);

/* Sizes are over all elements but masked ones. So are an output's errors; those of a large inner
 * node are over a sample. An error is NaN if that run was not made. */
typedef struct trf_node_finding {
    const trf_tensor *tensor;
    double largest;                   /* size of an element in floating point */
    double limit;                     /* on that size, at this precision */
    double plain_error, secure_error; /* the largest difference from floating point */
    bool parts, is_output;
} trf_node_finding;

/* The nodes that are computed in the ring, each after its inputs; NULL past the last. */
TRF_API const trf_node_finding *trf_checker_node(const trf_checker *checker, size_t index);

typedef enum trf_outcome {
    TRF_OUTCOME_AGREES = 0,       /* no node leaves its range, and no output parts */
    TRF_OUTCOME_OUT_OF_RANGE = 1, /* a node leaves its range or its op's domain */
    TRF_OUTCOME_PARTS = 2         /* an output parts from floating point */
} trf_outcome;

typedef struct trf_verdict {
    trf_outcome outcome;
    /* The first node out of range, or the first of a chain of parting nodes that ends in an output.
     * It is NULL, and the texts are empty, if all agrees. */
    const trf_node_finding *culprit;
    const char *problem, *advice;
    int precision; /* one at which the same inputs were tried and agree, or 0 */
} trf_verdict;

/* It lasts as the checker. */
TRF_API const trf_verdict *trf_checker_verdict(const trf_checker *checker);

#endif
