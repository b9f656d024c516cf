/* trefoil fit: a regression or boosted trees, from the owners' raw tables. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/tables.h"

#define METHODS "linear|logistic|poisson|gamma|tweedie|boosted"

typedef struct fit_spec {
    cli_table_spec table;
    cli_files models;
    cli_choice task;
    trf_fit_options options;
} fit_spec;

static void print_coefficients(const json_t *list) {
    int width = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        int length = (int)strlen(cli_printable(cli_text_of(json_array_get(list, i), "name")));
        width = length > width ? length : width;
    }
    printf("%-*s %14s %14s %9s\n", width, "", "estimate", "std. error", "z");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *term = json_array_get(list, i);
        double estimate = cli_real_of(term, "estimate"),
               error = cli_real_of(term, "standard_error");
        printf("%-*s %14.6g", width, cli_printable(cli_text_of(term, "name")), estimate);
        if (!isnan(error))
            printf(" %14.4g %9.2f", error, estimate / error);
        const char *flag = cli_text_of(term, "flag");
        printf("%s%s\n", *flag ? "  " : "", flag);
    }
}

static void print_splits(const json_t *summary) {
    printf("%" PRId64 " trees of depth %" PRId64 ", with these numbers of splits:\n",
           cli_integer_of(summary, "trees"), cli_integer_of(summary, "depth"));
    const char *name;
    json_t *count;
    json_object_foreach(json_object_get(summary, "splits"), name, count) {
        printf("%8" PRId64 "  %s\n", (int64_t)json_integer_value(count), cli_printable(name));
    }
}

static void print_fit(const json_t *summary) {
    const json_t *classes = json_object_get(summary, "classes");
    printf("A %s model of '%s'", cli_text_of(summary, "method"),
           cli_printable(cli_text_of(summary, "target")));
    if (classes)
        printf(" = %s", cli_printable(json_string_value(json_array_get(classes, 1))));
    printf(", from %" PRId64 " rows.\n", cli_integer_of(summary, "rows"));
    if (json_object_get(summary, "coefficients"))
        print_coefficients(json_object_get(summary, "coefficients"));
    if (json_object_get(summary, "dispersion"))
        printf("Dispersion: %.5g\n", cli_real_of(summary, "dispersion"));
    if (json_object_get(summary, "splits"))
        print_splits(summary);
    const json_t *holdout = json_object_get(summary, "holdout");
    if (holdout) {
        printf("On %" PRId64 " rows that were held out:\n", cli_integer_of(holdout, "rows"));
        cli_print_metrics(holdout);
    }
}

static trf_status fit(cli_party *self, const void *argument) {
    const fit_spec *spec = argument;
    trf_session *session;
    CLI_TRY(cli_table_session(self, &session));
    trf_job *job = trf_job_fit(session, &spec->options, self->error);
    CLI_TRY(cli_table_job(self, &spec->table, job));
    cli_files_add(job, TRF_ROLE_TRAINED_MODEL, spec->models);
    return cli_table_run(self, &spec->table, job,
                         cli_recipients(spec->models) | cli_recipients(spec->table.outputs),
                         spec->options.method == TRF_FIT_BOOSTED ? "tree" : "step", print_fit);
}

static void add_options(cli_syntax *s, fit_spec *spec) {
    trf_fit_options *o = &spec->options;
    cli_table_options(s, &spec->table);
    cli_option(s, "target", "COLUMN", "what to predict", cli_parse_text, &o->target);
    cli_option(s, "save", "OUT.onnx[@WHO]",
               "who gets the model and summary (default: party 0), or OUT.shares", cli_parse_models,
               &spec->models);
    cli_option(s, "positive", "CLASS", "the class that counts as 1 (default: the last in order)",
               cli_parse_text, &o->positive);
    cli_option(s, "sample-weight", "COLUMN", "each row's weight", cli_parse_text,
               &o->sample_weight);
    cli_option(s, "offset", "COLUMN", "added to the linear predictor", cli_parse_text, &o->offset);
    cli_option(s, "holdout", "FRACTION",
               "leave these rows out, and say how well they are predicted", cli_parse_positive,
               &o->holdout);
    cli_option(s, "holdout-seed", "N", "the same rows in every job (default: a new choice)",
               cli_parse_count, &o->holdout_seed);
    cli_option(s, "seal-to", "NAME.pub", "seal OUT.shares to this key, not the party's",
               cli_parse_text, &o->seal_to);

    cli_heading(s, "Regressions");
    cli_option(s, "ridge", "X", "the penalty on standardized coefficients (default 0)",
               cli_parse_real, &o->ridge);
    cli_option(s, "exposure", "COLUMN", "with the log link: its logarithm is the offset",
               cli_parse_text, &o->exposure);
    cli_option(s, "power", "X", "for tweedie, between 1 and 2 (default 1.5)", cli_parse_positive,
               &o->power);
    cli_option(s, "steps", "N", "Newton steps (default 14; for linear 3)", cli_parse_count,
               &o->steps);

    spec->task.words = "classify|regress";
    cli_heading(s, "Boosted trees");
    cli_option(s, "task", spec->task.words, "default: classify if the target has two values",
               cli_parse_choice, &spec->task);
    cli_option(s, "trees", "N", "default 100", cli_parse_count, &o->trees);
    cli_option(s, "depth", "N", "default 5", cli_parse_count, &o->depth);
    cli_option(s, "bins", "N", "for each column of numbers (default 32)", cli_parse_count,
               &o->bins);
    cli_option(s, "learning-rate", "X", "default 0.3", cli_parse_positive, &o->learning_rate);
    cli_option(s, "lambda", "X", "the penalty on leaves (default 1)", cli_parse_positive,
               &o->lambda);
    cli_option(s, "min-child-weight", "X", "the least curvature in a leaf (default 1)",
               cli_parse_positive, &o->min_child_weight);
}

trf_status cli_fit(int argc, char **argv, trf_error *error) {
    fit_spec spec = {.options.size = sizeof spec.options};
    cli_where where;
    cli_syntax syntax = {
        .usage = "fit " METHODS "\n"
                 "       --input FILE[@WHO]... --target COLUMN --save OUT.onnx[@WHO]",
        .about =
            "Fits a model to its owners' raw tables, on secret shares. Columns may hold text,\n"
            "gaps and amounts of any size. The names of columns and categories become public.\n"
            "The model is an ordinary ONNX file that takes the same raw columns.",
        .operands = {.least = 1, .most = 1}};
    add_options(&syntax, &spec);
    cli_raw_csv_options(&syntax, &spec.table.job.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    cli_choice method = {.words = METHODS};
    if (cli_parse_choice(syntax.operands.given.items[0], &method, error) != TRF_OK)
        return cli_explain(error, "the method");
    spec.options.method = (trf_fit_method)(TRF_FIT_LINEAR + method.index);
    spec.options.join = (trf_join)spec.table.job.join.index;
    if (spec.task.given)
        spec.options.task = (trf_fit_task)(TRF_TASK_CLASSIFY + spec.task.index);
    return cli_launch(&where, fit, &spec, error);
}
