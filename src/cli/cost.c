/* trefoil cost: says who would learn what in an inference job, and what it would take. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/forecast.h"
#include "cli/inference.h"

typedef struct cost_spec {
    cli_inference_spec inference;
    cli_forecast_spec forecast;
    const char *report;
} cost_spec;

static trf_status compile(const cost_spec *spec, cli_party *self, cli_inference *job) {
    trf_error *error = self->error;
    CLI_TRY(cli_imagine_model(&job->spec->model, &job->model, error));
    CLI_TRY(cli_inference_load_formats(job, error));
    const trf_model *model = job->model.model;
    CLI_TRY(cli_imagine_inputs(&spec->forecast, model, &job->spec->inputs, &job->sources,
                               &job->source_count, error));
    CLI_TRY(cli_sinks_match(model, job->spec->outputs, &job->sinks, &job->sink_count, error));
    job->latency = cli_forecast_setting(&spec->forecast).latency;
    return cli_inference_compile(self, job);
}

static void print_knowledge(const cli_inference *job) {
    cli_print_sources(job->sources, job->source_count);
    for (size_t i = 0; i < job->sink_count; i++) {
        const cli_sink *sink = &job->sinks[i];
        cli_print_row(job->spec->argmax ? "argmax" : "output", sink->name, sink->shape,
                      cli_format("revealed to %s", cli_parties_text(sink->recipients)));
    }
    cli_print_weights(&job->model);
}

static void print_messages(const char *phase, trf_message_counts counts) {
    printf("  %-7s %" PRIu64 " under a fresh pad, %" PRIu64 " with point-function keys, %" PRIu64
           " that reveal an output\n",
           phase, counts.padded, counts.point_keys, counts.reveals);
}

static void print_privacy(const cli_inference *job, const trf_privacy *privacy) {
    printf("\nThe privacy checker accounts for every message\n");
    print_messages("setup", privacy->setup);
    print_messages("run", privacy->run);
    bool any = false;
    for (size_t i = 0; i < job->sink_count; i++) {
        const cli_sink *sink = &job->sinks[i];
        bool depends = trf_output_depends_on_masks(job->plan, sink->name);
        cli_print_row("output", sink->name, sink->shape,
                      depends ? "depends on masks" : "depends on no mask");
        any |= depends;
    }
    if (any)
        printf("  A recipient can learn from how such an output was rounded, and more with each "
               "repeat.\n  --rounding exact prevents that.\n");
}

static void print_job(const cli_inference *job, const trf_cost *run) {
    if (job->batches.count > 1)
        printf("  batches %" PRId64 " of %" PRId64 " rows, %" PRId64 " in flight\n",
               job->batches.count, job->batches.size, trf_plan_in_flight(job->plan));
    printf("  setup   %" PRIu64 " bytes (%s), once, to share the weights\n", run->setup_bytes,
           cli_bytes_text((double)run->setup_bytes));
}

static json_t *messages_json(trf_message_counts counts) {
    return json_pack("{s:I, s:I, s:I}", "padded", (json_int_t)counts.padded, "point_keys",
                     (json_int_t)counts.point_keys, "reveals", (json_int_t)counts.reveals);
}

static json_t *privacy_json(const cli_inference *job, const trf_privacy *privacy) {
    json_t *names = json_array();
    for (size_t i = 0; i < job->sink_count; i++)
        if (trf_output_depends_on_masks(job->plan, job->sinks[i].name))
            json_array_append_new(names, json_string(cli_printable(job->sinks[i].name)));
    return json_pack("{s:o, s:o, s:o}", "setup", messages_json(privacy->setup), "run",
                     messages_json(privacy->run), "depend_on_masks", names);
}

static trf_status tell(const cost_spec *spec, const cli_inference *job, const cli_totals *totals,
                       trf_error *error) {
    trf_cost run = {.size = sizeof run};
    trf_privacy privacy = {.size = sizeof privacy};
    trf_plan_cost(job->plan, &run);
    trf_plan_privacy(job->plan, &privacy);
    if (cli_prints_cost(spec->report)) {
        print_knowledge(job);
        print_privacy(job, &privacy);
        cli_print_layers(job->plan, cli_runs(job->plan, job->batches.count));
        cli_print_totals(totals);
        print_job(job, &run);
    }
    json_t *report = cli_totals_report(totals);
    json_object_set_new(report, "setup_bytes", json_integer((json_int_t)run.setup_bytes));
    json_object_set_new(report, "setup_rounds", json_integer((json_int_t)run.setup_rounds));
    json_object_set_new(report, "batches", json_integer(job->batches.count));
    json_object_set_new(report, "in_flight", json_integer(trf_plan_in_flight(job->plan)));
    json_object_set_new(report, "privacy", privacy_json(job, &privacy));
    return cli_report_write(report, spec->report, error);
}

static void add_options(cli_syntax *syntax, cost_spec *spec) {
    cli_shape_options(syntax, &spec->forecast);
    cli_inference_options(syntax, &spec->inference);
    cli_flight_options(syntax, &spec->inference);
    cli_formats_option(syntax, &spec->inference);
    cli_report_option(syntax, &spec->report);
    cli_setting_options(syntax, &spec->forecast);
    cli_csv_options(syntax, &spec->inference.inputs.latest);
}

/* `train` may also be a model's file, unless another model follows it. */
static bool means_training(int argc, char **argv) {
    if (argc < 2 || strcmp(argv[1], "train") != 0)
        return false;
    struct stat file;
    return (argc > 2 && argv[2][0] != '-') || stat("train", &file) != 0 || !S_ISREG(file.st_mode);
}

trf_status cli_cost(int argc, char **argv, trf_error *error) {
    if (means_training(argc, argv))
        return cli_cost_train(argc - 1, argv + 1, error);
    cost_spec spec = {0};
    cli_syntax syntax = {
        .usage = "cost MODEL.onnx[@WHO] [--shape [NAME=]2x3[@WHO]]...",
        .about =
            "Says who would learn what in `trefoil infer`, and its bytes, rounds, memory and\n"
            "time. It runs nothing, and a stripped model will do. Without --shape or --input,\n"
            "an open first dimension is 1. Without --output, party 1 learns every output.\n"
            "`trefoil cost train` does the same for `trefoil train`.",
        .operands = {.least = 1, .most = 1}};
    add_options(&syntax, &spec);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.inference.model.file,
                           error));
    CLI_TRY(cli_inference_check_report(&spec.inference, spec.report, error));

    cli_party self;
    cli_inference job = {.spec = &spec.inference};
    cli_totals totals = {.spec = &spec.forecast};
    CLI_TRY(cli_imagine_party(&spec.forecast, &spec.inference.model, &self, error));
    CLI_TRY(compile(&spec, &self, &job));
    CLI_TRY(cli_totals_add(&totals, &self, job.plan, cli_runs(job.plan, job.batches.count)));
    if (job.tally.plan)
        CLI_TRY(cli_totals_add(&totals, &self, job.tally.plan, 1));
    return tell(&spec, &job, &totals, error);
}
