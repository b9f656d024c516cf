/* trefoil check: a secure run and plaintext mode beside floating point, node by node. */
#include "trefoil/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/job.h"

typedef struct check_spec {
    cli_inference_spec inference;
    double tolerance;
} check_spec;

static void print_figure(int width, const char *format, double value) {
    printf(" %*s", width, isnan(value) ? "-" : cli_format(format, value));
}

static bool is_set(const json_t *node, const char *key) {
    return json_is_true(json_object_get(node, key));
}

static void print_nodes(const json_t *report) {
    printf("%-40s %-14s %-18s %10s %8s %11s %12s\n", "node", "op", "shape", "largest", "headroom",
           "plain error", "secure error");
    const json_t *node;
    for (size_t i = 0; (node = json_array_get(json_object_get(report, "nodes"), i)); i++) {
        cli_kept *mark = cli_mark();
        printf("%-40s %-14s %-18s", cli_text_of(node, "name"), cli_text_of(node, "op"),
               cli_shape_of(node, "shape"));
        print_figure(10, "%.4g", cli_real_of(node, "largest"));
        print_figure(8, "%.1f", cli_real_of(node, "headroom"));
        print_figure(11, "%.1e", cli_real_of(node, "plain_error"));
        print_figure(12, "%.1e", cli_real_of(node, "secure_error"));
        const char *parts = is_set(node, "parts") ? "  parts" : "";
        printf("%s%s\n", is_set(node, "output") ? "  output" : "",
               cli_real_of(report, "culprit") == (double)i ? "  <-- first fault" : parts);
        cli_unwind(mark);
    }
}

static void print_summary(const json_t *report, bool agrees) {
    const json_t *node, *tightest = NULL;
    double least = INFINITY;
    putchar('\n');
    for (size_t i = 0; (node = json_array_get(json_object_get(report, "nodes"), i)); i++) {
        double headroom = cli_real_of(node, "headroom"), error = cli_real_of(node, "secure_error");
        if (headroom < least) {
            least = headroom;
            tightest = node;
        }
        const json_t *names = json_object_get(node, "output_names");
        for (size_t j = 0; j < json_array_size(names) && !isnan(error); j++)
            printf("Output %s: the secure run is off by at most %.2g; the largest value is %.4g.\n",
                   json_string_value(json_array_get(names, j)), error,
                   cli_real_of(node, "largest"));
    }
    if (tightest)
        printf("Least headroom: %.1f bits, at %s (%s).\n", least, cli_text_of(tightest, "name"),
               cli_text_of(tightest, "op"));
    if (agrees)
        puts("The secure run and plaintext mode agree with floating point.");
    int64_t done = cli_integer_of(report, "checked_batches");
    if (done < cli_integer_of(report, "batches"))
        printf("It stopped after batch %" PRId64 " of %" PRId64 ".\n", done,
               cli_integer_of(report, "batches"));
}

static trf_status check(cli_party *self, const void *argument) {
    const check_spec *spec = argument;
    const char *path = spec->inference.job.report;
    trf_job *job;
    CLI_TRY(cli_sample_job(self, &spec->inference, &job));
    trf_error verdict = {0};
    trf_status status = trf_job_check(job, spec->tolerance, &verdict);
    json_t *report;
    if (trf_job_report(job) && !cli_report_is_printed(path)) {
        CLI_TRY(cli_report_read(job, &report, self->error));
        puts("This check has no secrecy: one process has the weights and all of the data.\n");
        print_nodes(report);
        print_summary(report, status == TRF_OK);
        (void)fflush(stdout);
    }
    if (trf_job_report(job))
        CLI_TRY(cli_report_write(trf_job_report(job), path, self->error));
    *self->error = verdict;
    return status;
}

trf_status cli_check(int argc, char **argv, trf_error *error) {
    check_spec spec = {.tolerance = TRF_DEFAULT_TOLERANCE};
    cli_job_spec *job = &spec.inference.job;
    cli_where where = {.mode = {.index = CLI_PLAIN, .given = true}};
    cli_syntax syntax = {
        .usage = "check MODEL.onnx[@WHO] --input [NAME=]FILE[@WHO]...",
        .about = "Compares a secure run and plaintext mode with floating point, node by node, and\n"
                 "says where they first part and what to change. It has no secrecy: it runs on\n"
                 "one machine, which needs the weights and all of the data. It writes no output\n"
                 "file: --output only chooses among the outputs."};
    cli_sample_options(&syntax, &spec.inference);
    cli_formats_option(&syntax, &job->model);
    cli_option(&syntax, "tolerance", "X",
               "allowed error, as a part of a node's largest value (default 0.01)",
               cli_parse_positive, &spec.tolerance);
    cli_compute_options(&syntax, &where.options);
    cli_report_option(&syntax, &job->report);
    cli_raw_csv_options(&syntax, &job->latest);
    CLI_TRY(cli_job_parse(&syntax, argc, argv, job, error));
    CLI_TRY(cli_model_refuse_shares(&job->model, "check", error));
    return cli_launch(&where, check, &spec, error);
}
