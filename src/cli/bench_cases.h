/* The cases of `trefoil bench`. Each starts from shares and ends in shares. */
#ifndef TRF_CLI_BENCH_CASES_H
#define TRF_CLI_BENCH_CASES_H

#include "cli/cli.h"
#include "trefoil/graph.h"

/* One of a case's made-up secrets. Every party can make them all, and gives only its own. */
typedef struct cli_secret {
    const char *name;
    trf_shape shape;
    double *values;
} cli_secret;

typedef struct cli_scene {
    trf_graph *graph;
    const char *name; /* of the case, which its parameters' names start with */
    int64_t scale;    /* multiplies the batch */
    int precision;
    trf_parties owns; /* whose secrets this party gives */
    cli_secret secrets[12];
    size_t secret_count;
    const cli_secret *fed; /* party 1's input, if the case has one */
    const char *trained; /* the parameter that is the result; else the shared output "result" is */
    trf_shape result_shape;
} cli_scene;

typedef struct cli_case {
    const char *name, *about;
    void (*build)(cli_scene *scene);
} cli_case;

/* Ends with a NULL name. */
extern const cli_case cli_cases[];

#endif
