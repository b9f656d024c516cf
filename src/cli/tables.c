#include "cli/tables.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/progress.h"

void cli_table_options(cli_syntax *syntax, cli_table_spec *spec) {
    spec->job.inputs.latest = &spec->job.latest;
    spec->job.join.words = "rows|columns";
    cli_option(syntax, "input", "FILE[@WHO]", "an owner's table (default: party 1's)",
               cli_parse_files, &spec->job.inputs);
    cli_option(syntax, "join", "rows|columns", "how several files make one table (default rows)",
               cli_parse_choice, &spec->job.join);
    cli_option(syntax, "output", "FILE.json[@WHO]", "who learns the summary (default: party 1)",
               cli_parse_files, &spec->outputs);
    cli_report_option(syntax, &spec->job.report);
    cli_option(syntax, "quiet", NULL, "print nothing but errors", cli_parse_flag, &spec->job.quiet);
}

trf_status cli_table_session(cli_party *self, trf_session **session) {
    *session = trf_session_open(
        self->party, NULL,
        TRF_SESSION_OPTIONS(.key = self->key, .one_host = self->mode != CLI_CLUSTER), self->error);
    return CLI_KEEP(*session, trf_session_free, self->error);
}

trf_status cli_table_job(cli_party *self, const cli_table_spec *spec, trf_job *job) {
    CLI_TRY(CLI_KEEP(job, trf_job_free, self->error));
    cli_files_add(job, TRF_ROLE_INPUT, spec->job.inputs);
    cli_files_add(job, TRF_ROLE_OUTPUT, spec->outputs);
    return TRF_OK;
}

static void print_notes(const json_t *summary) {
    const json_t *notes = json_object_get(summary, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        (void)fprintf(stderr, "Note: %s\n",
                      cli_printable(json_string_value(json_array_get(notes, i))));
}

static void print_costs(const cli_party *self, const json_t *report) {
    double seconds = cli_real_of(report, "setup_seconds") + cli_real_of(report, "seconds");
    if (self->mode == CLI_PLAIN)
        (void)fprintf(stderr, "Done in plaintext, with no secrecy, in %.3g s.\n", seconds);
    else
        (void)fprintf(
            stderr, "Done in %.3g s, %s and %" PRId64 " rounds.\n", seconds,
            cli_bytes_text(cli_real_of(report, "setup_bytes") + cli_real_of(report, "bytes")),
            cli_integer_of(report, "setup_rounds") + cli_integer_of(report, "rounds"));
}

trf_status cli_table_run(cli_party *self, const cli_table_spec *spec, trf_job *job,
                         trf_parties recipients, const char *unit,
                         void (*print)(const json_t *summary)) {
    bool talks = self->speaks && !spec->job.quiet;
    cli_watch(job, (cli_watching){.notes = talks, .progress = talks, .unit = unit});
    CLI_TRY(cli_check_report(self, &spec->job, job));
    CLI_TRY(cli_job_finish(self, job));
    const char *text = trf_job_summary(job);
    if (text && cli_shows(self, recipients) && !spec->job.quiet) {
        json_t *summary = json_loads(text, 0, NULL);
        if (!summary)
            return cli_failure(self->error);
        if (!cli_report_is_printed(spec->job.report))
            print(summary);
        (void)fflush(stdout);
        print_notes(summary);
        json_decref(summary);
    }
    json_t *report;
    CLI_TRY(cli_job_report(self, &spec->job, job, &report));
    if (report)
        print_costs(self, report);
    return TRF_OK;
}
