/* trefoil evaluate: how well a model predicts a column. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/tables.h"

/* In the order of their bits in trf_metric. */
#define METRICS "auc|log-loss|accuracy|rmse"

typedef struct evaluation_spec {
    cli_table_spec table;
    trf_evaluation_options options;
} evaluation_spec;

void cli_print_metrics(const json_t *metrics) {
    static const char *const lines[][2] = {
        {"auc", "AUC"}, {"log_loss", "log-loss"}, {"accuracy", "accuracy"}, {"rmse", "RMSE"}};
    for (size_t i = 0; i < CLI_LENGTH(lines); i++) {
        const double value = cli_real_of(metrics, lines[i][0]);
        if (json_object_get(metrics, lines[i][0]))
            printf("%-9s %s\n", lines[i][1], isnan(value) ? "none" : cli_format("%.6g", value));
    }
}

static void print_evaluation(const json_t *summary) {
    const json_t *classes = json_object_get(summary, "classes");
    printf("Predictions of '%s'", cli_printable(cli_text_of(summary, "target")));
    if (classes)
        printf(" = %s", cli_printable(json_string_value(json_array_get(classes, 1))));
    printf(", in %" PRId64 " rows.\n", cli_integer_of(summary, "rows"));
    cli_print_metrics(summary);
}

static trf_status evaluate(cli_party *self, const void *argument) {
    const evaluation_spec *spec = argument;
    trf_session *session;
    CLI_TRY(cli_session_open(self, &spec->table.job.model, &session));
    trf_job *job = trf_job_evaluate(session, &spec->options, self->error);
    CLI_TRY(cli_table_job(self, &spec->table, job));
    return cli_table_run(self, &spec->table, job, cli_table_recipients(&spec->table), "batch",
                         print_evaluation);
}

static trf_status parse_metrics(const char *text, void *target, trf_error *error) {
    for (char *rest = cli_format("%s", text); rest;) {
        cli_choice metric = {.words = METRICS};
        CLI_TRY(cli_parse_choice(strsep(&rest, ","), &metric, error));
        *(unsigned *)target |= 1U << metric.index;
    }
    return TRF_OK;
}

trf_status cli_evaluate(int argc, char **argv, trf_error *error) {
    evaluation_spec spec = {.options.size = sizeof spec.options};
    trf_evaluation_options *o = &spec.options;
    cli_where where;
    cli_syntax syntax = {
        .usage = "evaluate MODEL.onnx[@WHO] --input FILE[@WHO]... --target COLUMN",
        .about =
            "Scores the rows on secret shares, and reveals only how well the model predicts\n"
            "the target. MODEL, FILE and WHO are as for `trefoil infer`. A file that has only\n"
            "the target is given as --input COLUMN=FILE."};
    cli_table_options(&syntax, &spec.table);
    cli_option(&syntax, "target", "COLUMN", "what the model predicts", cli_parse_text, &o->target);
    cli_option(&syntax, "metrics", "A,B,...",
               "of auc, log-loss, accuracy and rmse (default: by the target)", parse_metrics,
               &o->metrics);
    cli_option(&syntax, "positive", "CLASS",
               "whose probability the model gives (default: the last in order)", cli_parse_text,
               &o->positive);
    cli_option(&syntax, "prediction", "NAME", "the output to judge, if the model has several",
               cli_parse_text, &o->prediction);
    cli_option(&syntax, "batch", "N", "rows in a batch (default: as many as bounded memory allows)",
               cli_parse_count, &o->batch);
    cli_model_options(&syntax, &spec.table.job.model);
    cli_formats_option(&syntax, &spec.table.job.model);
    cli_raw_csv_options(&syntax, &spec.table.job.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_job_parse(&syntax, argc, argv, &spec.table.job, error));
    o->join = (trf_join)spec.table.job.join.index;
    return cli_launch(&where, evaluate, &spec, error);
}
