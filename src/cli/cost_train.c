/* trefoil cost train: says who would learn what in a training job, and what it would take. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/forecast.h"
#include "cli/training.h"

typedef struct cost_spec {
    cli_training_spec training;
    cli_forecast_spec forecast;
    cli_files label_shapes;
} cost_spec;

static trf_status compile(const cost_spec *spec, cli_training *job, trf_plan **save) {
    trf_error *error = job->self->error;
    CLI_TRY(cli_imagine_model(&job->spec->model, &job->model, error));
    CLI_TRY(cli_training_find_outputs(job));
    CLI_TRY(cli_imagine_inputs(&spec->forecast, job->model.model, &job->spec->inputs, &job->sources,
                               &job->source_count, error));
    CLI_TRY(cli_imagine_source(&CLI_LABELS, spec->label_shapes, job->spec->labels, false,
                               &job->sources[job->source_count++], error));
    CLI_TRY(cli_training_compile(job));
    return cli_weights_compile_save(job, save);
}

/* The steps on batches of the usual size. An epoch's last may be shorter. */
static int64_t usual_steps(const cli_training *job) {
    return job->spec->epochs * (job->epoch_steps - (job->plans[1] != job->plans[0]));
}

static trf_status add_up(const cli_training *job, trf_plan *save, cli_totals *totals) {
    CLI_TRY(cli_totals_add(totals, job->self, job->plans[0], usual_steps(job)));
    if (job->plans[1] != job->plans[0])
        CLI_TRY(cli_totals_add(totals, job->self, job->plans[1], job->spec->epochs));
    return cli_totals_add(totals, job->self, save, 1);
}

static void print_knowledge(const cli_training *job) {
    trf_parties recipient = job->spec->save.who;
    cli_print_sources(job->sources, job->source_count);
    printf("  trained %-41s %s\n", "weights",
           recipient == CLI_SHARED ? "kept as shares"
                                   : cli_format("revealed to %s", cli_parties_text(recipient)));
    if (job->losses.recipients)
        printf("  losses  %-41s revealed to %s\n", "one a step",
               cli_parties_text(job->losses.recipients));
    cli_print_weights(&job->model);
}

static trf_status tell(const cli_training *job, const cli_totals *totals) {
    int64_t steps = job->spec->epochs * job->epoch_steps;
    trf_cost step = {.size = sizeof step};
    trf_plan_cost(job->plans[0], &step);
    if (cli_prints_cost(job->spec->report)) {
        print_knowledge(job);
        cli_print_layers(job->plans[0], usual_steps(job));
        cli_print_totals(totals);
        printf("  steps   %" PRId64 " of %" PRId64 " rows, each of %s and %" PRIu64 " rounds\n",
               steps, job->sizes[0], cli_bytes_text((double)step.bytes), step.rounds);
    }
    json_t *report = cli_totals_report(totals);
    cli_training_report_steps(job, steps, report);
    return cli_report_write(report, job->spec->report, job->self->error);
}

static trf_status parse(int argc, char **argv, cost_spec *spec, trf_error *error) {
    cli_syntax syntax = {
        .usage = "cost train MODEL.onnx[@WHO] --shape [NAME=]2x3[@WHO]... --labels-shape 2[@WHO]\n"
                 "       --loss LOSS --lr X",
        .about = "Says who would learn what in `trefoil train`, and its bytes, rounds, memory and\n"
                 "time. It runs and writes nothing, and a stripped model will do. --input and\n"
                 "--labels may stand for the shapes.",
        .operands = {.least = 1, .most = 1}};
    cli_training_spec *training = &spec->training;
    cli_shape_options(&syntax, &spec->forecast);
    cli_option(&syntax, "labels-shape", "2x3[@WHO]", "the labels' shape, in place of their file",
               cli_parse_files, &spec->label_shapes);
    cli_training_options(&syntax, training);
    training->save.who = TRF_PARTY(0);
    cli_setting_options(&syntax, &spec->forecast);
    cli_csv_options(&syntax, &training->inputs.latest);
    argv[0] = (char *)"cost train";
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(
        cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &training->model.file, error));
    if (!training->labels.count && !spec->label_shapes.count)
        return cli_refuse(error, "give the labels: --labels-shape ROWS, or --labels FILE");
    return cli_training_check_options(training, error);
}

trf_status cli_cost_train(int argc, char **argv, trf_error *error) {
    cost_spec spec = {0};
    CLI_TRY(parse(argc, argv, &spec, error));
    cli_party self;
    cli_training job = {.spec = &spec.training, .self = &self};
    cli_totals totals = {.spec = &spec.forecast};
    trf_plan *save;
    CLI_TRY(cli_imagine_party(&spec.forecast, &spec.training.model, &self, error));
    CLI_TRY(compile(&spec, &job, &save));
    CLI_TRY(add_up(&job, save, &totals));
    return tell(&job, &totals);
}
