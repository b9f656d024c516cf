/* trefoil cost: says who would learn what in a job, and what it would take. It runs nothing. */
#include <string.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/cost_text.h"
#include "cli/job.h"

typedef struct cost_spec {
    cli_inference_spec inference;
    cli_training_spec training;
    cli_generation_spec generation;
    cli_job_spec *job;              /* that of one of the three */
    cli_files shapes, label_shapes; /* each "path" is a shape */
    double bandwidth, latency;      /* Mbit/s; milliseconds one way. Negative if not given. */
    double gemm_rate, word_rate;    /* billions a second */
    int64_t cores;                  /* that the parties share, or 0 */
} cost_spec;

/* ---- Options ---- */

static void shape_options(cli_syntax *syntax, cost_spec *spec, cli_where *where) {
    *where = (cli_where){.mode = {.index = CLI_PLAIN, .given = true}};
    cli_option(syntax, "shape", "[NAME=]2x3[@WHO]", "an input's shape, in place of its file",
               cli_parse_files, &spec->shapes);
    cli_number_options(syntax, &where->options);
    where->options.threads = 1;
}

static trf_status parse_cores(const char *text, void *target, trf_error *error) {
    return cli_integer(text, 1, 1024, target, error);
}

static void setting_options(cli_syntax *syntax, cost_spec *spec) {
    spec->bandwidth = spec->latency = -1;
    cli_heading(syntax, "For the estimate of time");
    cli_option(syntax, "bandwidth", "MBIT/S", "of each link, each way (default 1000)",
               cli_parse_positive, &spec->bandwidth);
    cli_option(syntax, "latency", "MS", "one way: half a round trip (default 0.1)", cli_parse_real,
               &spec->latency);
    cli_option(syntax, "one-host", "CORES", "the parties share so many, and by default loopback",
               parse_cores, &spec->cores);
    cli_option(syntax, "gemm-rate", "G/S", "a party's multiply-adds a second, in billions",
               cli_parse_positive, &spec->gemm_rate);
    cli_option(syntax, "word-rate", "G/S", "its other word operations a second, in billions",
               cli_parse_positive, &spec->word_rate);
}

static trf_estimate_options setting_of(const cost_spec *spec) {
    double bandwidth = spec->bandwidth >= 0 ? spec->bandwidth : spec->cores ? 0 : 1000;
    double latency = spec->latency >= 0 ? spec->latency : spec->cores ? 0 : 0.1;
    return *TRF_ESTIMATE_OPTIONS(.bandwidth = bandwidth * 1e6 / 8, .latency = latency / 1e3,
                                 .shared_cores = (int)spec->cores,
                                 .gemm_rate = spec->gemm_rate * 1e9,
                                 .word_rate = spec->word_rate * 1e9);
}

/* ---- The job ---- */

/* Drops the files of the inputs that have a --shape. */
static void prefer_shapes(cli_files *files, cli_files shapes) {
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        const char *name = files->items[i].name;
        bool replaced = false;
        for (size_t j = 0; j < shapes.count; j++)
            replaced |= !name || !shapes.items[j].name || strcmp(name, shapes.items[j].name) == 0;
        if (!replaced)
            files->items[kept++] = files->items[i];
    }
    files->count = kept;
}

static trf_status add_shapes(trf_job *job, trf_role role, cli_files shapes, trf_error *error) {
    for (size_t i = 0; i < shapes.count; i++) {
        trf_data data = *TRF_DATA(.name = shapes.items[i].name, .who = shapes.items[i].who);
        if (cli_parse_shape(shapes.items[i].path, &data.shape, error) != TRF_OK)
            return cli_explain(error, "--shape");
        trf_job_add(job, role, &data);
    }
    return TRF_OK;
}

static trf_status make_job(cli_party *self, const cost_spec *spec, trf_job **job) {
    if (spec->job == &spec->training.job)
        return cli_training_job(self, &spec->training, job);
    if (spec->job == &spec->generation.job)
        return cli_generation_job(self, &spec->generation, job);
    return cli_inference_job(self, &spec->inference, job);
}

static trf_status cost(cli_party *self, const void *argument) {
    const cost_spec *spec = argument;
    trf_job *job;
    CLI_TRY(make_job(self, spec, &job));
    CLI_TRY(add_shapes(job, TRF_ROLE_INPUT, spec->shapes, self->error));
    CLI_TRY(add_shapes(job, TRF_ROLE_LABELS, spec->label_shapes, self->error));
    trf_estimate_options setting = setting_of(spec);
    json_t *report;
    CLI_TRY(trf_job_cost(job, &setting, self->error));
    CLI_TRY(cli_report_read(job, &report, self->error));
    if (!cli_report_is_printed(spec->job->report))
        cli_print_cost(report, &setting);
    return cli_report_write(trf_job_report(job), spec->job->report, self->error);
}

static trf_status parse_and_tell(cli_syntax *syntax, int argc, char **argv, cost_spec *spec,
                                 const cli_where *where, trf_error *error) {
    setting_options(syntax, spec);
    cli_raw_csv_options(syntax, &spec->job->latest);
    CLI_TRY(cli_job_parse(syntax, argc, argv, spec->job, error));
    spec->job->model.without_weights = true;
    prefer_shapes(&spec->job->inputs, spec->shapes);
    if (spec->label_shapes.count)
        spec->training.labels.count = 0;
    return cli_launch(where, cost, spec, error);
}

static trf_status cost_of_training(int argc, char **argv, trf_error *error) {
    cost_spec spec = {.job = &spec.training.job};
    cli_where where;
    cli_syntax syntax = {
        .usage = "cost train MODEL.onnx[@WHO] --shape [NAME=]2x3[@WHO]... --labels-shape 2[@WHO]\n"
                 "       --loss LOSS --lr X",
        .about = "Says who would learn what in `trefoil train`, and its bytes, rounds, memory and\n"
                 "time. It runs and writes nothing, and a stripped model will do. --input and\n"
                 "--labels may stand for the shapes."};
    shape_options(&syntax, &spec, &where);
    cli_option(&syntax, "labels-shape", "2x3[@WHO]", "the labels' shape, in place of their file",
               cli_parse_files, &spec.label_shapes);
    cli_training_options(&syntax, &spec.training);
    argv[0] = (char *)"cost train";
    return parse_and_tell(&syntax, argc, argv, &spec, &where, error);
}

static trf_status cost_of_generation(int argc, char **argv, trf_error *error) {
    cost_spec spec = {.job = &spec.generation.job};
    cli_where where;
    cli_syntax syntax = {
        .usage = "cost generate MODEL.onnx[@WHO] --max-tokens N [--prompt-length N]",
        .about = "Says who would learn what in `trefoil generate`, and its bytes, rounds, memory\n"
                 "and time, if no stop token comes. It runs and writes nothing, and a stripped\n"
                 "model will do."};
    shape_options(&syntax, &spec, &where);
    cli_generation_options(&syntax, &spec.generation);
    argv[0] = (char *)"cost generate";
    return parse_and_tell(&syntax, argc, argv, &spec, &where, error);
}

/* A command's name may also be a model's file, unless another model follows it. */
static bool means(const char *command, int argc, char **argv) {
    if (argc < 2 || strcmp(argv[1], command) != 0)
        return false;
    struct stat file;
    return (argc > 2 && argv[2][0] != '-') || stat(command, &file) != 0 || !S_ISREG(file.st_mode);
}

trf_status cli_cost(int argc, char **argv, trf_error *error) {
    if (means("train", argc, argv))
        return cost_of_training(argc - 1, argv + 1, error);
    if (means("generate", argc, argv))
        return cost_of_generation(argc - 1, argv + 1, error);
    cost_spec spec = {.job = &spec.inference.job};
    cli_where where;
    cli_syntax syntax = {
        .usage = "cost MODEL.onnx[@WHO] [--shape [NAME=]2x3[@WHO]]...",
        .about =
            "Says who would learn what in `trefoil infer`, and its bytes, rounds, memory and\n"
            "time. It runs nothing, but refuses what a run would refuse of the model and of the\n"
            "weights that it holds; a stripped model will do. Without --shape or --input,\n"
            "an open first dimension is 1. Without --output, party 1 learns every output.\n"
            "`trefoil cost train` and `trefoil cost generate` do the same for those commands."};
    shape_options(&syntax, &spec, &where);
    cli_inference_options(&syntax, &spec.inference);
    cli_flight_options(&syntax, &spec.inference);
    cli_formats_option(&syntax, &spec.job->model);
    cli_report_option(&syntax, &spec.job->report);
    return parse_and_tell(&syntax, argc, argv, &spec, &where, error);
}
