/* trefoil calibrate: finds each tensor's number format from sample data. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/job.h"

typedef struct calibrate_spec {
    cli_inference_spec inference;
    trf_calibration_options options;
    const char *save;
} calibrate_spec;

static void print_figures(const calibrate_spec *spec, const json_t *found) {
    printf("Gave %" PRId64 " of %" PRId64 " tensors a format, in steps of about 2^-%" PRId64
           " of their root mean square,\nor 2^-%" PRId64 " for weights.\n",
           cli_integer_of(found, "entries"), cli_integer_of(found, "tensors"),
           cli_integer_of(found, "bits"), cli_integer_of(found, "weight_bits"));
    printf("On shares the sample is off by %.2g of an output's largest value; the tolerance is "
           "%g.\n",
           cli_real_of(found, "error"), spec->options.tolerance);
    if (cli_integer_of(found, "near_ties"))
        printf("Integer results that differ at a near-tie: %" PRId64 ".\n",
               cli_integer_of(found, "near_ties"));
    printf("A batch sends %s", cli_bytes_text(cli_real_of(found, "bytes")));
    if (cli_integer_of(found, "default_bytes"))
        printf(", and %s without formats", cli_bytes_text(cli_real_of(found, "default_bytes")));
    printf(".\nEvery party needs %s. It tells them the sizes of the weights and of the sample.\n",
           cli_printable(spec->save));
}

static trf_status calibrate(cli_party *self, const void *argument) {
    const calibrate_spec *spec = argument;
    trf_job *job;
    json_t *report;
    CLI_TRY(cli_sample_job(self, &spec->inference, &job));
    CLI_TRY(trf_job_calibrate(job, &spec->options, spec->save, self->error));
    CLI_TRY(cli_report_read(job, &report, self->error));
    print_figures(spec, report);
    return TRF_OK;
}

trf_status cli_calibrate(int argc, char **argv, trf_error *error) {
    calibrate_spec spec = {
        .options = *TRF_CALIBRATION_OPTIONS(.tolerance = TRF_DEFAULT_CALIBRATION_TOLERANCE)};
    cli_where where = {.mode = {.index = CLI_PLAIN, .given = true}};
    cli_syntax syntax = {
        .usage = "calibrate MODEL.onnx --input [NAME=]FILE... --save FORMATS.json",
        .about = "Finds the range and the step that each tensor needs on sample data, for\n"
                 "--formats. It has no secrecy: it runs on one machine, which needs the weights\n"
                 "and the sample. The file is public, and tells the sizes of both. --output only\n"
                 "chooses among the outputs."};
    cli_option(&syntax, "save", "FORMATS.json", "where the formats go", cli_parse_text, &spec.save);
    cli_option(&syntax, "tolerance", "X",
               "allowed error, as a part of an output's largest value (default 0.001)",
               cli_parse_positive, &spec.options.tolerance);
    cli_option(&syntax, "headroom", "X",
               "how many times larger than in the sample a value may be (default 4)",
               cli_parse_positive, &spec.options.headroom);
    cli_sample_options(&syntax, &spec.inference);
    cli_compute_options(&syntax, &where.options);
    cli_raw_csv_options(&syntax, &spec.inference.job.latest);
    CLI_TRY(cli_job_parse(&syntax, argc, argv, &spec.inference.job, error));
    CLI_TRY(cli_model_refuse_shares(&spec.inference.job.model, "calibrate", error));
    if (cli_report_is_printed(spec.save))
        return cli_refuse(error, "--save needs a file: the formats do not go to standard output");
    return cli_launch(&where, calibrate, &spec, error);
}
