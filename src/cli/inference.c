#include "cli/inference.h"

#include <string.h>

#include "cli/overflow.h"
#include "cli/report.h"
#include "trefoil/batch.h"
#include "trefoil/ops.h"

void cli_inference_options(cli_syntax *syntax, cli_inference_spec *spec) {
    cli_input_options(syntax, &spec->inputs);
    cli_option(syntax, "output", "[NAME=]FILE[@WHO]",
               "who learns one of the model's outputs (default: party 1)", cli_parse_files,
               &spec->outputs);
    cli_option(syntax, "argmax", NULL, "reveal only the class: where the last axis is largest",
               cli_parse_flag, &spec->argmax);
    cli_option(syntax, "batch", "N", "rows in a batch (default: as many as bounded memory allows)",
               cli_parse_count, &spec->batch);
    cli_secrecy_options(syntax, &spec->model);
}

static trf_status parse_megabytes(const char *text, void *target, trf_error *error) {
    return cli_integer(text, 1, 1000000000, target, error);
}

void cli_flight_options(cli_syntax *syntax, cli_inference_spec *spec) {
    cli_option(syntax, "in-flight", "N", "at most N batches at once (default: as suits the links)",
               cli_parse_count, &spec->in_flight);
    cli_option(syntax, "flight-memory", "MB", "what those may take at a party (default 1000)",
               parse_megabytes, &spec->flight_megabytes);
}

void cli_formats_option(cli_syntax *syntax, cli_inference_spec *spec) {
    cli_option(syntax, "formats", "FORMATS.json", "each tensor's range and step, from `calibrate`",
               cli_parse_text, &spec->formats);
}

trf_status cli_inference_check_report(const cli_inference_spec *spec, const char *report,
                                      trf_error *error) {
    if (report && spec->formats && cli_same_file(report, spec->formats))
        return cli_refuse(error, "--report would overwrite %s, which has the formats", report);
    return cli_report_check(report, error);
}

trf_status cli_inference_refuse_shares(const cli_inference_spec *spec, const char *command,
                                       trf_error *error) {
    bool shared = spec->model.file.who == CLI_SHARED;
    for (size_t i = 0; i < spec->inputs.files.count; i++)
        shared |= spec->inputs.files.items[i].who == CLI_SHARED;
    if (shared)
        return cli_refuse(error, "%s takes no share files: it needs the values in the clear",
                          command);
    return TRF_OK;
}

trf_status cli_inference_load_formats(cli_inference *job, trf_error *error) {
    const char *path = job->spec->formats;
    if (!path)
        return TRF_OK;
    CLI_TRY(CLI_KEEP(job->formats = trf_formats_load(path, error), trf_formats_free, error));
    const char *label = trf_formats_label(job->formats);
    if (*label && strcmp(label, cli_model_label(job->model.model)) != 0)
        return cli_refuse(error,
                          "%s was calibrated for another model than %s, or with other --public or "
                          "--secret: run trefoil calibrate for this one",
                          path, job->spec->model.file.path);
    return TRF_OK;
}

static trf_status graph_status(const trf_graph *graph, trf_error *error) {
    const trf_error *first = trf_graph_error(graph);
    return first->status ? cli_fail(error, first->status, "%s", first->message) : TRF_OK;
}

static trf_status take_argmax(const cli_sink *sink, trf_tensor **x, trf_error *error) {
    trf_shape shape = trf_tensor_shape(*x);
    if (shape.rank == 0 || shape.dims[shape.rank - 1] == 1)
        return cli_refuse(error, "--argmax needs several classes, but '%s' has the shape %s",
                          sink->name, trf_shape_text(shape).text);
    trf_graph_layer(trf_tensor_graph(*x), "argmax");
    *x = trf_argmax(*x, -1, false);
    return TRF_OK;
}

trf_status cli_inference_build(const cli_inference *job, trf_graph *graph, trf_tensor **inputs,
                               const trf_import_options *options, trf_tensor **results,
                               trf_error *error) {
    const trf_model *model = job->model.model;
    trf_tensor **outputs = cli_alloc(cli_model_count(model, trf_model_output), sizeof *outputs);
    if (trf_model_build(model, graph, inputs, outputs, options) != TRF_OK)
        return graph_status(graph, error) ? error->status : cli_failure(error);
    for (size_t i = 0; i < job->sink_count; i++) {
        results[i] = outputs[job->sinks[i].index];
        if (job->spec->argmax)
            CLI_TRY(take_argmax(&job->sinks[i], &results[i], error));
    }
    return graph_status(graph, error);
}

static int64_t rows_a_run(const cli_inference *job, size_t source) {
    return job->batches.cut[source] ? job->batches.size : cli_rows(job->sources[source].shape);
}

/* A recipient hears of an overflow batch by batch. A sharing needs one bit for all of them. */
static trf_status carry_overflow(cli_party *self, cli_inference *job, trf_graph *graph) {
    cli_model_inherit_overflow(&job->model, graph);
    bool guarded = self->mode != CLI_PLAIN &&
                   (!self->options.no_guard ||
                    cli_reads_overflow(&job->model, job->sources, job->source_count));
    bool needed = false;
    for (size_t i = 0; i < job->sink_count; i++) {
        job->sinks[i].guarded = guarded && job->sinks[i].sharing;
        needed |= job->sinks[i].guarded;
    }
    trf_graph_layer(graph, "guard");
    if (needed)
        cli_overflow_hand_out(trf_overflowed(graph));
    return needed && job->batches.count > 1 ? cli_overflow_tally_open(self, &job->tally) : TRF_OK;
}

static trf_status compile_batches(cli_party *self, cli_inference *job, trf_graph *graph) {
    job->plan = trf_compile_batches(
        self->party, graph,
        TRF_FLIGHT_OPTIONS(.batches = job->batches.count, .in_flight = job->spec->in_flight,
                           .memory = 1000000 * (uint64_t)job->spec->flight_megabytes,
                           .latency = job->latency));
    return cli_keep_plan(self, job->plan);
}

trf_status cli_inference_compile(cli_party *self, cli_inference *job) {
    CLI_TRY(cli_choose_batches(job, self->error));
    const cli_batches *batches = &job->batches;
    trf_graph *graph;
    CLI_TRY(CLI_KEEP(graph = trf_graph_new(), trf_graph_free, self->error));
    trf_tensor **inputs = cli_alloc(job->source_count, sizeof *inputs);
    for (size_t i = 0; i < job->source_count; i++)
        inputs[i] = cli_source_input(&job->sources[i], graph, rows_a_run(job, i));
    trf_import_options options = cli_model_import(&job->model);
    trf_tensor **results = cli_alloc(job->sink_count, sizeof *results);
    CLI_TRY(cli_inference_build(job, graph, inputs, &options, results, self->error));
    for (size_t i = 0; i < job->sink_count; i++) {
        cli_sink *sink = &job->sinks[i];
        trf_shape shape = trf_tensor_shape(results[i]);
        if (batches->count > 1 && (shape.rank == 0 || shape.dims[0] != batches->size))
            return cli_refuse(
                self->error,
                "the data is more than one batch, but the output '%s' of the shape %s "
                "does not have a row for each row of a batch",
                sink->name, trf_shape_text(shape).text);
        if (job->spec->argmax)
            sink->dtype = TRF_I64;
        cli_sink_attach(sink, results[i], batches->rows);
    }
    CLI_TRY(carry_overflow(self, job, graph));
    if (trf_formats_entry(job->formats, 0) && !trf_graph_use_formats(graph, job->formats)) {
        CLI_TRY(graph_status(graph, self->error));
        return cli_refuse(self->error, "%s names no tensor of %s", job->spec->formats,
                          job->spec->model.file.path);
    }
    return compile_batches(self, job, graph);
}

trf_status cli_inference_alone(cli_party *self, cli_inference *job) {
    const cli_inference_spec *spec = job->spec;
    CLI_TRY(cli_model_open(self, &spec->model, &job->model));
    CLI_TRY(cli_inference_load_formats(job, self->error));
    const trf_model *model = job->model.model;
    CLI_TRY(cli_sinks_match(model, spec->outputs, &job->sinks, &job->sink_count, self->error));
    CLI_TRY(cli_inputs_open(self, model, &spec->inputs, &job->sources, &job->source_count));
    for (size_t i = 0; i < job->source_count; i++)
        CLI_TRY(cli_source_join(&job->sources[i], self->error));
    return cli_inference_compile(self, job);
}

trf_status cli_inference_feed(cli_party *self, cli_inference *job, int64_t batch) {
    for (size_t i = 0; i < job->source_count; i++)
        CLI_TRY(cli_source_feed_from(self, &job->sources[i], job->plan,
                                     job->batches.cut[i] ? batch * job->batches.size : 0,
                                     rows_a_run(job, i)));
    return TRF_OK;
}
