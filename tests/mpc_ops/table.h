/* The table of ops, whose rows are in rows.inc, and the checks that a row drives. */
#ifndef TESTS_MPC_OPS_TABLE_H
#define TESTS_MPC_OPS_TABLE_H

#include "mpc_ops/reference.h"
#include "support/parties.h"

enum { MAX_OPERANDS = 9 };

typedef enum spacing {
    EVENLY,      /* between low and high, both of which occur */
    BY_SIZE,     /* the same, but even in the logarithm */
    EITHER_SIGN, /* BY_SIZE, and half of them negative */
    QUARTERS,    /* multiples of 1/4, so that there are ties */
    SUM_TO_ONE,  /* along the last axis */
} spacing;

typedef struct operand {
    trf_shape shape;
    double low, high; /* an absent operand has both 0 */
    trf_kind kind;
    spacing spacing;
    bool no_gradient;      /* by the op's contract, whatever the derivative */
    const char *parameter; /* the name under which a layer looks for it */
} operand;

typedef struct op_row {
    const char *name, *text;
    trf_tensor *(*build)(trf_tensor **x);
    ref (*reference)(const ref *x);
    operand operands[MAX_OPERANDS];
} op_row;

extern const op_row op_rows[];
extern const size_t op_row_count;

/* A copy, whose operands a test may change. */
op_row row_named(const char *name);

/* How an operand reaches the op. */
typedef enum source {
    SECRET,   /* an input, of each party in turn */
    PUBLIC,   /* an input that all know */
    CONSTANT, /* part of the plan */
    WEIGHT,   /* party 1's */
    PRODUCT,  /* an input times a secret 1: it has no owner, and is not yet truncated */
    FINE,     /* an input in a gradient's format */
} source;

typedef struct trial {
    const op_row *row;
    source sources[MAX_OPERANDS];
    int precision;
    uint64_t seed;
    bool gradients;
    bool exactly; /* also with exact rounding, which must give plaintext mode's bits */
    int copies;   /* not 0: also in a plan with so many, each of which must be as if alone */
    /* The tolerance. Where both are 0 it is the usual one, widened below the default precision. */
    double absolute, relative;
    /* Results, on shares. The error is the largest of |got - right| / max(1, |right|). The traffic
     * includes the inputs and outputs. */
    double error;
    uint64_t bytes, rounds;
} trial;

/* Values for an operand, on the grid of the precision. */
ref draw_operand(const operand *spec, int precision, uint64_t *state);

/* Holds the op's value, and any gradients, to the reference, in plaintext mode and on shares. */
void run_trial(trial *t);

/* Compiles the graph without running it, and frees it. */
trf_cost cost_on_shares(trf_graph *graph, trf_rounding rounding);

#endif
