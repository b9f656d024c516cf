/* What the examples share. Started by itself, one simulates the three parties in threads;
 * started by scripts/run-local or scripts/run-party, it is one party of a real job. */
#ifndef EXAMPLES_EXAMPLE_H
#define EXAMPLES_EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>

#include <trefoil/train.h>
#include <trefoil/trefoil.h>

/* Ends the process at once: simulated parties may still be at work in other threads. */
static inline _Noreturn void stop(const char *message) {
    (void)fprintf(stderr, "%s\n", message);
    _Exit(1);
}

static inline void check(trf_party *party, trf_status status) {
    if (status != TRF_OK)
        stop(trf_party_error(party)->message);
}

static inline trf_plan *compile(trf_party *party, trf_graph *graph) {
    trf_plan *plan = trf_compile(party, graph);
    trf_graph_free(graph);
    if (!plan)
        stop(trf_party_error(party)->message);
    return plan;
}

/* Prints a scalar output, if it is for this party. It stops at one that is out of range, which the
 * peers must not see: call it after trf_party_finish. */
static inline void show(trf_party *party, trf_plan *plan, int recipient, const char *name) {
    double value;
    if (!trf_party_is(party, TRF_PARTY(recipient)))
        return;
    check(party, trf_read(plan, name, TRF_F64, &value, 1));
    printf("%s: %.3f\n", name, value);
}

/* Runs `program` with a pointer to a number of `things`, which the one argument may change. */
static inline int run_example(trf_program *program, const char *things, long number, int argc,
                              char **argv) {
    char *rest = "";
    number = argc > 1 ? strtol(argv[1], &rest, 10) : number;
    if (argc > 2 || *rest || number < 1) {
        (void)fprintf(stderr, "The only argument is the number of %s.\n", things);
        return 1;
    }
    trf_error error = {0};
    if (!getenv("TREFOIL_CLUSTER")) {
        if (trf_simulate(NULL, program, &number, &error) != TRF_OK)
            stop(error.message);
        return 0;
    }
    trf_party *party = trf_party_from_environment(NULL, &error);
    if (!party)
        stop(error.message);
    check(party, program(party, &number));
    trf_party_free(party);
    return 0;
}

#endif
