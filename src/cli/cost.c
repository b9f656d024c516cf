/* trefoil cost: says who would learn what in an inference job, and what it would take. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/inference.h"
#include "cli/report.h"

/* What one core gets through in a second when it seals or opens messages and moves them. */
#define SEALED_BYTES_A_SECOND 1.4e9

typedef struct cost_spec {
    cli_inference_spec inference;
    cli_files shapes; /* each "path" is a shape */
    trf_options options;
    double bandwidth, latency;   /* Mbit/s; milliseconds one way */
    double gemm_rate, word_rate; /* billions a second */
    const char *report;
} cost_spec;

/* A plan's cost, times the number of runs. */
typedef struct totals {
    trf_cost run;
    trf_privacy privacy; /* of one run */
    uint64_t runs, bytes, rounds;
    double waiting, sending, computing; /* estimated seconds */
} totals;

/* The shape of an input that nothing was said about: one row, if the model leaves that open. */
static trf_status assume_shape(const trf_model_value *input, trf_shape *shape, trf_error *error) {
    *shape = input->shape;
    if (shape->rank > 0 && shape->dims[0] < 0)
        shape->dims[0] = 1;
    if (trf_shape_count(*shape) < 0)
        return cli_refuse(error, "the model leaves the shape of '%s' open: give --shape %s=2x3",
                          input->name, input->name);
    return TRF_OK;
}

/* A source that has shapes and owners but no data. */
static trf_status imagine_source(const cost_spec *spec, const trf_model_value *input,
                                 cli_source *source, trf_error *error) {
    cli_files files = cli_files_named(spec->shapes, input->name);
    bool from_files = files.count == 0;
    if (from_files)
        files = cli_files_named(spec->inference.inputs.files, input->name);
    *source = (cli_source){.wanted = *input,
                           .by_columns = spec->inference.inputs.join.index == 1,
                           .part_count = files.count ? files.count : 1};
    source->parts = cli_alloc(source->part_count, sizeof *source->parts);
    for (size_t i = 0; i < source->part_count; i++) {
        cli_part *part = &source->parts[i];
        part->input = cli_format("%s#%zu", input->name, i + 1);
        part->file = files.count ? files.items[i] : (cli_file){.path = "", .who = TRF_PARTY(1)};
        if (part->file.who == CLI_SHARED)
            return cli_refuse(error, "cost takes no share files: give --shape, with an owner");
        if (!files.count) {
            CLI_TRY(assume_shape(input, &part->shape, error));
        } else if (from_files) {
            CLI_TRY(cli_file_open(&part->file, &part->reader, error));
            part->shape = trf_reader_shape(part->reader);
        } else if (cli_parse_shape(part->file.path, &part->shape, error) != TRF_OK) {
            return cli_explain(error, "--shape");
        }
    }
    return cli_source_join(source, error);
}

/* Compiles the job for a simulated party that does not own the weights, and so needs none. */
static trf_status compile(const cost_spec *spec, cli_inference *job, trf_error *error) {
    const cli_model_spec *file = &spec->inference.model;
    if (file->file.who == CLI_SHARED)
        return cli_refuse(error, "cost takes no share files: give %s.onnx", file->file.path);
    job->model.spec = file;
    CLI_TRY(cli_model_load(file, file->file.who == TRF_PUBLIC, &job->model.model, error));
    CLI_TRY(cli_inference_load_formats(job, error));
    const trf_model *model = job->model.model;
    CLI_TRY(cli_model_check_names(model, trf_model_input, "input", spec->shapes, error));
    CLI_TRY(cli_model_check_names(model, trf_model_input, "input", job->spec->inputs.files, error));
    job->source_count = cli_model_count(model, trf_model_input);
    job->sources = cli_alloc(job->source_count, sizeof *job->sources);
    for (size_t i = 0; i < job->source_count; i++)
        CLI_TRY(imagine_source(spec, trf_model_input(model, i), &job->sources[i], error));
    CLI_TRY(cli_sinks_match(model, job->spec->outputs, &job->sinks, &job->sink_count, error));

    trf_party *parties[3];
    CLI_TRY(trf_party_simulated(&spec->options, parties, error));
    for (int i = 0; i < 3; i++)
        CLI_TRY(CLI_KEEP(parties[i], trf_party_free, error));
    cli_party self = {
        .party = parties[file->file.who == TRF_PARTY(0)], .options = spec->options, .error = error};
    return cli_inference_compile(&self, job);
}

/* A party computes between its messages, so the three kinds of time add up. */
static totals add_up(const cost_spec *spec, const cli_inference *job) {
    totals sum = {.run = {.size = sizeof sum.run},
                  .runs = (uint64_t)cli_runs(job->plan, job->batches.count)};
    sum.privacy.size = sizeof sum.privacy;
    trf_plan_cost(job->plan, &sum.run);
    trf_plan_privacy(job->plan, &sum.privacy);
    const trf_cost *run = &sum.run;
    trf_cost tally = {.size = sizeof tally};
    trf_plan_cost(job->tally.plan, &tally);
    sum.bytes = sum.runs * run->bytes + tally.bytes;
    sum.rounds = sum.runs * run->rounds + tally.rounds;
    double batches = (double)sum.runs, rate = spec->bandwidth * 1e6 / 8;
    sum.waiting = (double)sum.rounds * spec->latency / 1e3;
    for (int i = 0; i < 3; i++) {
        double work = (double)run->multiply_adds[i] / (spec->gemm_rate * 1e9) +
                      (double)run->word_operations[i] / (spec->word_rate * 1e9);
        for (int j = 0; j < 3; j++) {
            sum.sending = fmax(sum.sending, batches * (double)run->link_bytes[i][j] / rate);
            work += (double)(run->link_bytes[i][j] + run->link_bytes[j][i]) / SEALED_BYTES_A_SECOND;
        }
        sum.computing = fmax(sum.computing, batches * work);
    }
    return sum;
}

static void print_row(const char *role, const char *name, trf_shape shape, const char *who) {
    printf("  %-7s %-24s %-16s %s\n", role, cli_printable(name), trf_shape_text(shape).text, who);
}

static void print_knowledge(const cli_inference *job) {
    printf("Who learns what\n");
    for (size_t i = 0; i < job->source_count; i++)
        for (size_t j = 0; j < job->sources[i].part_count; j++) {
            const cli_part *part = &job->sources[i].parts[j];
            print_row("input", job->sources[i].wanted.name, part->shape,
                      cli_format("known to %s", cli_parties_text(part->file.who)));
        }
    for (size_t i = 0; i < job->sink_count; i++) {
        const cli_sink *sink = &job->sinks[i];
        print_row(job->spec->argmax ? "argmax" : "output", sink->name, sink->shape,
                  cli_format("revealed to %s", cli_parties_text(sink->recipients)));
    }
    int64_t weights = 0, tensors = 0;
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(job->model.model, i)); i++) {
        tensors += stored->secret;
        weights += stored->secret ? trf_shape_count(stored->shape) : 0;
    }
    printf("  weights %-41s known to %s\n",
           cli_format("%" PRId64 " values in %" PRId64 " tensors", weights, tensors),
           cli_parties_text(job->spec->model.file.who));
    printf("  All parties know the architecture, every shape, and any public tensors below.\n");
    for (size_t i = 0; (stored = trf_model_stored(job->model.model, i)); i++)
        if (stored->reason != TRF_STORED_WEIGHT)
            print_row(stored->secret ? "exposed" : "public", stored->name, stored->shape,
                      cli_format("%s, %s", stored->kind == TRF_REAL ? "real" : "integer",
                                 cli_reason_text(stored)));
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
        print_row("output", sink->name, sink->shape,
                  depends ? "depends on masks" : "depends on no mask");
        any |= depends;
    }
    if (any)
        printf("  A recipient can learn from how such an output was rounded, and more with each "
               "repeat.\n  --rounding exact prevents that.\n");
}

static void print_layers(const cli_inference *job, uint64_t batches) {
    printf("\n  %-48s %10s %7s %14s\n", "Layer", "bytes", "rounds", "multiply-adds");
    const trf_layer_cost *layer;
    for (size_t i = 0; (layer = trf_plan_layer(job->plan, i)); i++)
        if (layer->bytes || layer->multiply_adds)
            printf("  %-48s %10s %7" PRIu64 " %14" PRIu64 "\n", cli_printable(layer->name),
                   cli_bytes_text((double)(batches * layer->bytes)), batches * layer->rounds,
                   batches * layer->multiply_adds);
}

static void print_totals(const cost_spec *spec, const cli_inference *job, const totals *sum) {
    const trf_cost *run = &sum->run;
    printf("\nCost, with bytes summed over the three parties\n");
    if (job->batches.count > 1)
        printf("  batches %" PRId64 " of %" PRId64 " rows, %" PRId64 " in flight\n",
               job->batches.count, job->batches.size, trf_plan_in_flight(job->plan));
    printf("  bytes   %" PRIu64 " (%s)\n", sum->bytes, cli_bytes_text((double)sum->bytes));
    printf("  rounds  %" PRIu64 "\n", sum->rounds);
    printf("  memory  %s, %s and %s at parties 0, 1 and 2\n",
           cli_bytes_text((double)run->memory[0]), cli_bytes_text((double)run->memory[1]),
           cli_bytes_text((double)run->memory[2]));
    printf("  setup   %" PRIu64 " bytes (%s), once, to share the weights\n", run->setup_bytes,
           cli_bytes_text((double)run->setup_bytes));
    printf("  time    about %.3g s at %g Mbit/s and %g ms: %.2g waiting, %.2g sending, %.2g "
           "computing\n",
           sum->waiting + sum->sending + sum->computing, spec->bandwidth, spec->latency,
           sum->waiting, sum->sending, sum->computing);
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

static trf_status write_report(const cost_spec *spec, const cli_inference *job, const totals *sum,
                               trf_error *error) {
    const trf_cost *run = &sum->run;
    json_t *layers = json_array(), *report;
    cli_report_layers(layers, job->plan, (json_int_t)sum->runs);
    cli_report_layers(layers, job->tally.plan, 1);
    report = json_pack("{s:s, s:s, s:i, s:I, s:I, s:I, s:I, s:I, s:[I,I,I], s:f, s:o}", "version",
                       trf_version(), "command", "cost", "precision", spec->options.precision,
                       "setup_bytes", (json_int_t)run->setup_bytes, "setup_rounds",
                       (json_int_t)run->setup_rounds, "bytes", (json_int_t)sum->bytes, "rounds",
                       (json_int_t)sum->rounds, "batches", (json_int_t)job->batches.count, "memory",
                       (json_int_t)run->memory[0], (json_int_t)run->memory[1],
                       (json_int_t)run->memory[2], "estimated_seconds",
                       sum->waiting + sum->sending + sum->computing, "layers", layers);
    CLI_TRY(CLI_KEEP(report, json_delete, error));
    json_object_set_new(report, "in_flight", json_integer(trf_plan_in_flight(job->plan)));
    json_object_set_new(report, "rounding", json_string(cli_rounding_text(&spec->options)));
    json_object_set_new(report, "guard", json_boolean(!spec->options.no_guard));
    json_object_set_new(report, "privacy", privacy_json(job, &sum->privacy));
    return cli_report_write(report, spec->report, error);
}

static void add_options(cli_syntax *syntax, cost_spec *spec) {
    cli_option(syntax, "shape", "[NAME=]2x3[@WHO]", "an input's shape, in place of its file",
               cli_parse_files, &spec->shapes);
    cli_inference_options(syntax, &spec->inference);
    cli_flight_options(syntax, &spec->inference);
    cli_formats_option(syntax, &spec->inference);
    cli_number_options(syntax, &spec->options);
    cli_report_option(syntax, &spec->report);
    cli_heading(syntax, "For the estimate of time");
    cli_option(syntax, "bandwidth", "MBIT/S", "of each link, each way (default 1000)",
               cli_parse_positive, &spec->bandwidth);
    cli_option(syntax, "latency", "MS", "one way: half a round trip (default 0.1)", cli_parse_real,
               &spec->latency);
    cli_option(syntax, "gemm-rate", "G/S", "a party's multiply-adds a second (default 20)",
               cli_parse_positive, &spec->gemm_rate);
    cli_option(syntax, "word-rate", "G/S", "its other word operations a second (default 2)",
               cli_parse_positive, &spec->word_rate);
    cli_csv_options(syntax, &spec->inference.inputs.latest);
}

trf_status cli_cost(int argc, char **argv, trf_error *error) {
    cost_spec spec = {.bandwidth = 1000, .latency = 0.1, .gemm_rate = 20, .word_rate = 2};
    cli_syntax syntax = {
        .usage = "cost MODEL.onnx[@WHO] [--shape [NAME=]2x3[@WHO]]...",
        .about =
            "Says who would learn what in `trefoil infer`, and its bytes, rounds, memory and\n"
            "time. It runs nothing, and a stripped model will do. Without --shape or --input,\n"
            "an open first dimension is 1. Without --output, party 1 learns every output.",
        .operands = {.least = 1, .most = 1}};
    add_options(&syntax, &spec);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.inference.model.file,
                           error));
    CLI_TRY(cli_inference_check_report(&spec.inference, spec.report, error));
    spec.options.threads = 1;

    cli_inference job = {.spec = &spec.inference, .latency = spec.latency / 1e3};
    CLI_TRY(compile(&spec, &job, error));
    totals sum = add_up(&spec, &job);
    if (!spec.report || strcmp(spec.report, "-") != 0) {
        print_knowledge(&job);
        print_privacy(&job, &sum.privacy);
        print_layers(&job, sum.runs);
        print_totals(&spec, &job, &sum);
    }
    return write_report(&spec, &job, &sum, error);
}
