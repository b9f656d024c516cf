/* trefoil generate: continues a prompt with a language model. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/job.h"

static void print_summary(const cli_party *self, const json_t *report) {
    const json_t *first = json_object_get(report, "first_token");
    const json_t *next = json_object_get(report, "next_token");
    int64_t tokens = cli_integer_of(report, "tokens");
    (void)fprintf(stderr, "Made %" PRId64 " token%s%s: the first in %.3g s", tokens,
                  tokens == 1 ? "" : "s",
                  self->mode == CLI_PLAIN ? " in plaintext, with no secrecy" : "",
                  cli_real_of(first, "seconds"));
    if (next)
        (void)fprintf(stderr, ", and each other in %.3g s", cli_real_of(next, "seconds"));
    if (next && self->mode != CLI_PLAIN)
        (void)fprintf(stderr, ", %s and %" PRId64 " rounds",
                      cli_bytes_text(cli_real_of(next, "bytes")), cli_integer_of(next, "rounds"));
    if (self->mode != CLI_PLAIN)
        (void)fprintf(stderr, "; setup %.3g s and %s", cli_real_of(report, "setup_seconds"),
                      cli_bytes_text(cli_real_of(report, "setup_bytes")));
    (void)fputs(".\n", stderr);
}

static trf_status generate(cli_party *self, const void *argument) {
    const cli_generation_spec *spec = argument;
    trf_job *job;
    json_t *report;
    CLI_TRY(cli_generation_job(self, spec, &job));
    CLI_TRY(cli_job_run(self, &spec->job, job, &report));
    if (ferror(stdout))
        return cli_fail(self->error, TRF_ERROR_SYSTEM,
                        "cannot write to standard output; the output's file has all tokens");
    if (report)
        print_summary(self, report);
    return TRF_OK;
}

trf_status cli_generate(int argc, char **argv, trf_error *error) {
    cli_generation_spec spec = {0};
    cli_where where;
    cli_syntax syntax = {
        .usage = "generate MODEL.onnx[@WHO] --prompt IDS.npy[@WHO] --output IDS.npy[@WHO]\n"
                 "       --max-tokens N",
        .about =
            "Continues a prompt, on secret shares. Only the output's recipient learns the new\n"
            "tokens. MODEL is a decoder from `optimum-cli export onnx --task\n"
            "text-generation-with-past`. Files and WHO are as for `trefoil infer`."};
    cli_generation_options(&syntax, &spec);
    cli_option(&syntax, "stream", NULL, "the recipient prints each token's id as it comes",
               cli_parse_flag, &spec.stream);
    cli_csv_options(&syntax, &spec.job.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_job_parse(&syntax, argc, argv, &spec.job, error));
    if (!spec.outputs.count)
        return cli_refuse(error, "nobody would learn anything: give --output IDS.npy");
    if (spec.stream && cli_report_is_printed(spec.job.report))
        return cli_refuse(error, "--stream and --report cannot both have standard output");
    /* To end when a reader leaves would show the peers at which token that was. */
    (void)signal(SIGPIPE, SIG_IGN);
    return cli_launch(&where, generate, &spec, error);
}
