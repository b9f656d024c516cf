#include "cli/report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "trefoil/files.h"

void cli_report_option(cli_syntax *syntax, const char **path) {
    cli_option(syntax, "report", "FILE.json", "write the figures there; - is standard output",
               cli_parse_text, path);
}

bool cli_report_is_printed(const char *path) {
    return path && strcmp(path, "-") == 0;
}

bool cli_report_is_file(const char *path) {
    return path && !cli_report_is_printed(path);
}

trf_status cli_report_write(const char *text, const char *path, trf_error *error) {
    if (cli_report_is_printed(path) && (fputs(text, stdout) == EOF || fflush(stdout)))
        return cli_fail(error, TRF_ERROR_SYSTEM, "cannot write the report to standard output");
    return cli_report_is_file(path) ? trf_file_write(path, text, error) : TRF_OK;
}

trf_status cli_report_read(const trf_job *job, json_t **report, trf_error *error) {
    return CLI_KEEP(*report = json_loads(trf_job_report(job), 0, NULL), json_delete, error);
}

double cli_real_of(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

int64_t cli_integer_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

const char *cli_text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

const char *cli_shape_of(const json_t *object, const char *key) {
    const json_t *dims = json_object_get(object, key);
    trf_shape shape = {.rank = (int)json_array_size(dims)};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = json_integer_value(json_array_get(dims, (size_t)i));
    return cli_format("%s", trf_shape_text(shape).text);
}
