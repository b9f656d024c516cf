/* trefoil check: a secure run and plaintext mode beside floating point, node by node. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/inference.h"
#include "cli/report.h"
#include "trefoil/check.h"

typedef struct check_spec {
    cli_inference_spec inference;
    double tolerance;
    const char *report;
} check_spec;

/* How many times a node's values could double. It is infinite for zeros. */
static double headroom(const trf_node_finding *node) {
    return log2(node->limit / node->largest);
}

static const char *name_of(const trf_node_finding *node) {
    const char *name = trf_tensor_name(node->tensor);
    return *name ? name : trf_tensor_layer(node->tensor);
}

static void print_figure(int width, const char *format, double value) {
    printf(" %*s", width, isnan(value) ? "-" : cli_format(format, value));
}

static void print_nodes(const trf_checker *checker) {
    printf("%-40s %-14s %-18s %10s %8s %11s %12s\n", "node", "op", "shape", "largest", "headroom",
           "plain error", "secure error");
    const trf_node_finding *node, *culprit = trf_checker_verdict(checker)->culprit;
    for (size_t i = 0; (node = trf_checker_node(checker, i)); i++) {
        cli_kept *mark = cli_mark();
        printf("%-40s %-14s %-18s", cli_printable(name_of(node)), trf_tensor_op(node->tensor),
               trf_shape_text(trf_tensor_shape(node->tensor)).text);
        print_figure(10, "%.4g", node->largest);
        print_figure(8, "%.1f", node->largest > 0 ? headroom(node) : NAN);
        print_figure(11, "%.1e", node->plain_error);
        print_figure(12, "%.1e", node->secure_error);
        printf("%s%s\n", node->is_output ? "  output" : "",
               node == culprit ? "  <-- first fault"
               : node->parts   ? "  parts"
                               : "");
        cli_unwind(mark);
    }
}

static void print_summary(const trf_checker *checker) {
    const trf_node_finding *node, *tightest = NULL;
    putchar('\n');
    for (size_t i = 0; (node = trf_checker_node(checker, i)); i++) {
        if (node->largest > 0 && (!tightest || headroom(node) < headroom(tightest)))
            tightest = node;
        if (node->is_output && !isnan(node->secure_error))
            printf("Output %s: the secure run is off by at most %.2g; the largest value is %.4g.\n",
                   cli_printable(name_of(node)), node->secure_error, node->largest);
    }
    if (tightest)
        printf("Least headroom: %.1f bits, at %s (%s).\n", headroom(tightest),
               cli_printable(name_of(tightest)), trf_tensor_op(tightest->tensor));
    if (trf_checker_verdict(checker)->outcome == TRF_OUTCOME_AGREES)
        puts("The secure run and plaintext mode agree with floating point.");
}

static json_t *figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *node_report(const trf_node_finding *node) {
    trf_shape shape = trf_tensor_shape(node->tensor);
    json_t *dims = json_array();
    for (int i = 0; i < shape.rank; i++)
        json_array_append_new(dims, json_integer(shape.dims[i]));
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:b, s:b}", "name",
                     cli_printable(name_of(node)), "op", trf_tensor_op(node->tensor), "shape", dims,
                     "largest", figure(node->largest), "headroom", figure(headroom(node)),
                     "plain_error", figure(node->plain_error), "secure_error",
                     figure(node->secure_error), "parts", node->parts, "output", node->is_output);
}

static trf_status write_report(cli_party *self, const check_spec *spec,
                               const trf_checker *checker) {
    static const char *const outcomes[] = {"agrees", "out of range", "parts"};
    const trf_verdict *verdict = trf_checker_verdict(checker);
    json_t *nodes = json_array(), *culprit = json_null(), *report;
    const trf_node_finding *node;
    for (size_t i = 0; (node = trf_checker_node(checker, i)); i++) {
        json_array_append_new(nodes, node_report(node));
        if (node == verdict->culprit)
            culprit = json_integer((json_int_t)i);
    }
    report = json_pack(
        "{s:s, s:s, s:i, s:f, s:s, s:o, s:s, s:s, s:o, s:o}", "version", trf_version(), "command",
        "check", "precision", self->options.precision, "tolerance", spec->tolerance, "outcome",
        outcomes[verdict->outcome], "culprit", culprit, "problem",
        cli_escaped(verdict->problem, TRF_ESCAPE_MESSAGE), "advice", verdict->advice,
        "advised_precision", verdict->precision ? json_integer(verdict->precision) : json_null(),
        "nodes", nodes);
    CLI_TRY(CLI_KEEP(report, json_delete, self->error));
    return cli_report_write(report, spec->report, self->error);
}

static trf_status check(cli_party *self, const void *argument) {
    const check_spec *spec = argument;
    cli_inference job = {.spec = &spec->inference};
    CLI_TRY(cli_inference_alone(self, &job));
    trf_checker *checker = trf_checker_new(job.plan, spec->tolerance);
    if (!checker)
        return trf_party_error(self->party)->status;
    CLI_TRY(CLI_KEEP(checker, trf_checker_free, self->error));
    const trf_verdict *verdict = trf_checker_verdict(checker);
    int64_t done = 0;
    while (done < job.batches.count && verdict->outcome == TRF_OUTCOME_AGREES) {
        CLI_TRY(cli_inference_feed(self, &job, done++));
        CLI_TRY(trf_checker_run(checker));
    }
    if (!spec->report || strcmp(spec->report, "-") != 0) {
        puts("This check has no secrecy: one process has the weights and all of the data.\n");
        print_nodes(checker);
        print_summary(checker);
        if (done < job.batches.count)
            printf("It stopped after batch %" PRId64 " of %" PRId64 ".\n", done, job.batches.count);
        (void)fflush(stdout);
    }
    if (spec->report)
        CLI_TRY(write_report(self, spec, checker));
    if (verdict->outcome != TRF_OUTCOME_AGREES)
        return cli_fail(self->error, TRF_ERROR_RANGE, "%s. To mend it, %s.", verdict->problem,
                        verdict->advice);
    return TRF_OK;
}

trf_status cli_check(int argc, char **argv, trf_error *error) {
    check_spec spec = {.tolerance = TRF_DEFAULT_TOLERANCE};
    cli_where where = {.mode = {.index = CLI_PLAIN, .given = true}};
    cli_syntax syntax = {
        .usage = "check MODEL.onnx[@WHO] --input [NAME=]FILE[@WHO]...",
        .about = "Compares a secure run and plaintext mode with floating point, node by node, and\n"
                 "says where they first part and what to change. It has no secrecy: it runs on\n"
                 "one machine, which needs the weights and all of the data. It writes no output\n"
                 "file: --output only chooses among the outputs.",
        .operands = {.least = 1, .most = 1}};
    cli_inference_options(&syntax, &spec.inference);
    cli_formats_option(&syntax, &spec.inference);
    cli_option(&syntax, "tolerance", "X",
               "allowed error, as a part of a node's largest value (default 0.01)",
               cli_parse_positive, &spec.tolerance);
    cli_compute_options(&syntax, &where.options);
    cli_report_option(&syntax, &spec.report);
    cli_csv_options(&syntax, &spec.inference.inputs.latest);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    cli_file *model = &spec.inference.model.file;
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), model, error));
    CLI_TRY(cli_inference_refuse_shares(&spec.inference, "check", error));
    CLI_TRY(cli_inference_check_report(&spec.inference, spec.report, error));
    return cli_launch(&where, check, &spec, error);
}
