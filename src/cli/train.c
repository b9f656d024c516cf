/* trefoil train: trains a model on data that its owners keep to themselves. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/job.h"

static trf_status train(cli_party *self, const void *argument) {
    const cli_training_spec *spec = argument;
    trf_job *job;
    json_t *report;
    CLI_TRY(cli_training_job(self, spec, &job));
    CLI_TRY(cli_job_run(self, &spec->job, job, &report));
    int64_t steps = cli_integer_of(report, "steps");
    const char *done = cli_format("%" PRId64 " step%s", steps, steps == 1 ? "" : "s");
    if (report && self->mode == CLI_PLAIN)
        (void)fprintf(stderr, "Did %s in plaintext, with no secrecy, in %.3g s.\n", done,
                      cli_real_of(report, "seconds"));
    else if (report)
        (void)fprintf(stderr, "Did %s in %.3g s, %s and %" PRId64 " rounds.\n", done,
                      cli_real_of(report, "seconds"), cli_bytes_text(cli_real_of(report, "bytes")),
                      cli_integer_of(report, "rounds"));
    return TRF_OK;
}

trf_status cli_train(int argc, char **argv, trf_error *error) {
    cli_training_spec spec = {0};
    cli_where where;
    cli_syntax syntax = {
        .usage = "train MODEL.onnx[@WHO] --input [NAME=]FILE[@WHO]... --labels FILE[@WHO]\n"
                 "       --save OUT.onnx[@WHO] --loss LOSS --lr X",
        .about =
            "Trains a model on secret shares. Only the recipient learns the trained weights.\n"
            "FILE is .npy, .csv or .shares. WHO is 0, 1, 2 or public. The weights are party 0's\n"
            "unless MODEL has a WHO or is MODEL.shares."};
    cli_training_options(&syntax, &spec);
    cli_csv_options(&syntax, &spec.job.latest);
    cli_where_options(&syntax, &where);
    cli_workers_option(&syntax, &where);
    CLI_TRY(cli_job_parse(&syntax, argc, argv, &spec.job, error));
    return cli_launch(&where, train, &spec, error);
}
