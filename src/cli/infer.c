/* trefoil infer: runs a model on data. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/job.h"

static trf_status infer(cli_party *self, const void *argument) {
    const cli_inference_spec *spec = argument;
    trf_job *job;
    json_t *report;
    CLI_TRY(cli_inference_job(self, spec, &job));
    CLI_TRY(cli_job_run(self, &spec->job, job, &report));
    if (report && self->mode == CLI_PLAIN)
        (void)fprintf(stderr, "Done in plaintext, with no secrecy, in %.3g s.\n",
                      cli_real_of(report, "seconds"));
    else if (report)
        (void)fprintf(stderr, "Done in %.3g s, %s and %" PRId64 " rounds; setup %.3g s and %s.\n",
                      cli_real_of(report, "seconds"), cli_bytes_text(cli_real_of(report, "bytes")),
                      cli_integer_of(report, "rounds"), cli_real_of(report, "setup_seconds"),
                      cli_bytes_text(cli_real_of(report, "setup_bytes")));
    return TRF_OK;
}

trf_status cli_infer(int argc, char **argv, trf_error *error) {
    cli_inference_spec spec = {0};
    cli_where where;
    cli_syntax syntax = {
        .usage =
            "infer MODEL.onnx[@WHO] --input [NAME=]FILE[@WHO]... --output [NAME=]FILE[@WHO]...",
        .about =
            "Runs a model on secret shares. Only an output's recipient learns it.\n"
            "FILE is .npy, .csv or .shares. WHO is 0, 1, 2 or public. The weights are party 0's\n"
            "unless MODEL has a WHO or is MODEL.shares."};
    cli_inference_options(&syntax, &spec);
    cli_flight_options(&syntax, &spec);
    cli_formats_option(&syntax, &spec.job.model);
    cli_option(&syntax, "seal-to", "NAME.pub", "seal shared outputs to this key, not the party's",
               cli_parse_text, &spec.options.seal_to);
    cli_report_option(&syntax, &spec.job.report);
    cli_option(&syntax, "quiet", NULL, "print nothing but errors", cli_parse_flag, &spec.job.quiet);
    cli_raw_csv_options(&syntax, &spec.job.latest);
    cli_where_options(&syntax, &where);
    cli_workers_option(&syntax, &where);
    CLI_TRY(cli_job_parse(&syntax, argc, argv, &spec.job, error));
    if (!spec.outputs.count)
        return cli_refuse(error, "nobody would learn anything: give --output FILE");
    return cli_launch(&where, infer, &spec, error);
}
