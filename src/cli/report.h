/* The JSON report of a command: --report, and reading figures from it in order to print them. */
#ifndef TRF_CLI_REPORT_H
#define TRF_CLI_REPORT_H

#include <jansson.h>

#include "cli/options.h"
#include "trefoil/job.h"

/* Adds --report. Its path may be NULL for none, or "-" for standard output. */
void cli_report_option(cli_syntax *syntax, const char **path);
bool cli_report_is_file(const char *path);

/* Whether the report takes the place of what a command prints. */
bool cli_report_is_printed(const char *path);

trf_status cli_report_write(const char *text, const char *path, trf_error *error);

/* Parses and keeps a job's report. */
trf_status cli_report_read(const trf_job *job, json_t **report, trf_error *error);

/* A member of an object. One that is missing or null is NaN, 0, "" or "[]". */
double cli_real_of(const json_t *object, const char *key);
int64_t cli_integer_of(const json_t *object, const char *key);
const char *cli_text_of(const json_t *object, const char *key);
const char *cli_shape_of(const json_t *object, const char *key);

#endif
