/* Measuring a job, and the JSON report of it. */
#ifndef TRF_CLI_REPORT_H
#define TRF_CLI_REPORT_H

#include <jansson.h>

#include "cli/where.h"
#include "trefoil/batch.h"

/* Start one as {.self = self}. After cli_finish it is the same at all three parties. */
typedef struct cli_meter {
    cli_party *self;
    double setup_seconds, seconds;
    uint64_t setup_bytes, setup_rounds, bytes, rounds;
    struct cli_metered *plans;
    size_t plan_count;
} cli_meter;

/* Keeps a plan that has just been compiled or, if that is NULL, gives the reason. */
trf_status cli_keep_plan(cli_party *self, trf_plan *plan);

/* How many runs of the plan these batches take. */
int64_t cli_runs(const trf_plan *plan, int64_t batches);

/* Compiles a graph and keeps the plan. */
trf_status cli_compile(cli_party *self, trf_graph *graph, trf_plan **plan);

/* Together: trf_setup, trf_run, trf_run_batches and cli_goodbye, with their time and traffic
 * counted. */
trf_status cli_setup(cli_meter *meter, trf_plan *plan);
trf_status cli_run(cli_meter *meter, trf_plan *plan);
trf_status cli_run_batches(cli_meter *meter, trf_plan *plan, int64_t batches, trf_batch_call *feed,
                           trf_batch_call *read, void *user);
trf_status cli_finish(cli_meter *meter);

/* Adds --report. */
void cli_report_option(cli_syntax *syntax, const char **path);

/* Fails unless the report could be written. `path` may be NULL, for none. */
trf_status cli_report_check(const char *path, trf_error *error);

/* What every job's report has. A command adds its own keys. It is kept. */
json_t *cli_report(const cli_meter *meter, const char *command);

/* A plan's layers, with the traffic and work of `runs` runs, appended to a JSON array. */
void cli_report_layers(json_t *layers, const trf_plan *plan, json_int_t runs);

/* Writes the file whole or not at all. "-" is standard output, and NULL nothing. */
trf_status cli_report_write(const json_t *report, const char *path, trf_error *error);

#endif
