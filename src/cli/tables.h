/* What the commands on tables have in common. */
#ifndef TRF_CLI_TABLES_H
#define TRF_CLI_TABLES_H

#include "cli/job.h"
#include "trefoil/tables.h"

typedef struct cli_table_spec {
    cli_job_spec job; /* its model is for a command that has one */
    cli_files outputs;
} cli_table_spec;

/* Adds --input, --join, --output, --report and --quiet. */
void cli_table_options(cli_syntax *syntax, cli_table_spec *spec);

/* Who learns the summary of a command whose default for that is party 1. */
static inline trf_parties cli_table_recipients(const cli_table_spec *spec) {
    return spec->outputs.count ? cli_recipients(spec->outputs) : TRF_PARTY(1);
}

/* Prints the metrics that an object of a summary has, one a line. */
void cli_print_metrics(const json_t *metrics);

/* Opens and keeps a session without a model. */
trf_status cli_table_session(cli_party *self, trf_session **session);

/* Keeps a new job, which may be NULL after a failure, and adds its inputs and outputs. */
trf_status cli_table_job(cli_party *self, const cli_table_spec *spec, trf_job *job);

/* Runs it, and has one of the summary's `recipients` call `print` on that. `unit` is what the
 * progress counts. */
trf_status cli_table_run(cli_party *self, const cli_table_spec *spec, trf_job *job,
                         trf_parties recipients, const char *unit,
                         void (*print)(const json_t *summary));

#endif
