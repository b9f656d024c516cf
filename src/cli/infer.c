/* trefoil infer: runs a model on data. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/inference.h"
#include "cli/report.h"

typedef struct infer_spec {
    cli_inference_spec inference;
    const char *seal_to, *report;
    bool quiet;
} infer_spec;

#define CALIBRATE_AGAIN "calibrate again, with more --headroom or on data that is more like this"

static const char *remedy_for_overflow(const cli_inference *job) {
    const char *remedy = job->formats
                             ? "Run trefoil " CALIBRATE_AGAIN
                               "; trefoil check with these --formats names the node"
                             : "On like data, trefoil check names the node and says what to change";
    if (!cli_reads_overflow(&job->model, job->sources, job->source_count))
        return remedy;
    return cli_format(
        "%s. It may also have been in the job that wrote a sharing that this one read", remedy);
}

/* All that can go wrong at this party alone, before it connects. */
static trf_status open_files(cli_party *self, const infer_spec *spec, cli_inference *job) {
    CLI_TRY(cli_model_open(self, &job->spec->model, &job->model));
    CLI_TRY(cli_inference_load_formats(job, self->error));
    const trf_model *model = job->model.model;
    CLI_TRY(cli_sinks_match(model, job->spec->outputs, &job->sinks, &job->sink_count, self->error));
    CLI_TRY(cli_sinks_check(self, job->sinks, job->sink_count, spec->seal_to));
    return cli_inputs_open(self, model, &job->spec->inputs, &job->sources, &job->source_count);
}

static trf_status agree(cli_party *self, cli_inference *job) {
    CLI_TRY(cli_connect(self, "infer"));
    CLI_TRY(cli_model_propose(self, &job->model));
    CLI_TRY(cli_sinks_propose(self, job->sinks, job->sink_count));
    CLI_TRY(cli_propose(self, "--batch or --argmax", "%" PRId64 " %d", job->spec->batch,
                        job->spec->argmax));
    CLI_TRY(cli_propose(self, "--in-flight or --flight-memory", "%" PRId64 " %" PRId64,
                        job->spec->in_flight, job->spec->flight_megabytes));
    CLI_TRY(cli_sources_settle(self, job->sources, job->source_count));
    job->latency = trf_party_latency(self->party);
    return TRF_OK;
}

static trf_status feed_batch(cli_party *self, void *job, int64_t batch) {
    return cli_inference_feed(self, job, batch);
}

/* A job while its batches run. */
typedef struct progress {
    cli_party *self;
    cli_inference *job;
    bool shows;
    double started, shown;
    bool running; /* and not feeding or reading */
} progress;

static void show(progress *p, int64_t done) {
    if (!p->shows || cli_now() < p->shown + 0.5)
        return;
    int64_t count = p->job->batches.count;
    p->shown = cli_now();
    (void)fprintf(stderr, "\033[Kbatch %" PRId64 " of %" PRId64 ", about %.0f s left\r", done + 1,
                  count, (p->shown - p->started) * (double)(count - done) / (double)done);
}

static trf_status feed_next(void *user, trf_plan *plan, int64_t batch) {
    progress *p = user;
    if (batch && batch % trf_plan_in_flight(plan) == 0)
        show(p, batch);
    trf_status status = cli_inference_feed(p->self, p->job, batch);
    p->running = status == TRF_OK;
    return status;
}

static trf_status write_next(void *user, trf_plan *plan, int64_t batch) {
    progress *p = user;
    cli_inference *job = p->job;
    int64_t left = job->batches.rows - batch * job->batches.size;
    p->running = false;
    for (size_t i = 0; i < job->sink_count; i++)
        CLI_TRY(cli_sink_write(p->self, &job->sinks[i], plan,
                               left < job->batches.size ? left : job->batches.size));
    return job->tally.plan ? cli_overflow_tally_add(&job->tally, plan) : TRF_OK;
}

static trf_status run_batches(cli_meter *meter, cli_inference *job, bool show_progress) {
    cli_party *self = meter->self;
    double now = cli_now();
    progress p = {self, job, show_progress, .started = now, .shown = now};
    trf_status status =
        cli_run_batches(meter, job->plan, job->batches.count, feed_next, write_next, &p);
    if (p.shown > p.started)
        (void)fputs("\033[K", stderr);
    /* Plaintext mode stops at the node, but cannot say that the formats gave it its range. */
    if (status == TRF_ERROR_RANGE && p.running && job->formats && self->mode == CLI_PLAIN)
        return cli_fail(self->error, status,
                        "%s. For a wider range than %s gives, " CALIBRATE_AGAIN,
                        trf_party_error(self->party)->message, job->spec->formats);
    CLI_TRY(status);
    if (job->tally.plan)
        CLI_TRY(cli_overflow_tally_run(&job->tally, meter));
    return cli_sinks_end(self, job->sinks, job->sink_count,
                         job->tally.plan ? job->tally.plan : job->plan);
}

static trf_status report(const cli_meter *meter, const infer_spec *spec, const cli_inference *job) {
    if (!spec->quiet && meter->self->mode == CLI_PLAIN)
        (void)fprintf(stderr, "Done in plaintext, with no secrecy, in %.3g s.\n", meter->seconds);
    else if (!spec->quiet)
        (void)fprintf(stderr, "Done in %.3g s, %s and %" PRIu64 " rounds; setup %.3g s and %s.\n",
                      meter->seconds, cli_bytes_text((double)meter->bytes), meter->rounds,
                      meter->setup_seconds, cli_bytes_text((double)meter->setup_bytes));
    json_t *figures = cli_report(meter, "infer");
    json_object_set_new(figures, "batches", json_integer(job->batches.count));
    json_object_set_new(figures, "in_flight", json_integer(trf_plan_in_flight(job->plan)));
    return cli_report_write(figures, spec->report, meter->self->error);
}

static trf_status infer(cli_party *self, const void *argument) {
    const infer_spec *spec = argument;
    cli_inference job = {.spec = &spec->inference};
    cli_meter meter = {.self = self};
    CLI_TRY(open_files(self, spec, &job));
    CLI_TRY(agree(self, &job));
    CLI_TRY(cli_inference_compile(self, &job));
    for (size_t i = 0; i < job.sink_count; i++)
        job.sinks[i].remedy = remedy_for_overflow(&job);
    if (job.batches.count > 1 && (job.formats || cli_may_be_indices(job.sources, job.source_count)))
        CLI_TRY(cli_check_batches(self, job.plan, job.batches.count, feed_batch, &job));
    CLI_TRY(cli_model_feed(self, &job.model, job.plan));
    CLI_TRY(cli_sources_feed_overflow(job.sources, job.source_count, job.plan));
    CLI_TRY(cli_setup(&meter, job.plan));
    if (job.tally.plan)
        CLI_TRY(cli_setup(&meter, job.tally.plan));
    CLI_TRY(run_batches(&meter, &job, self->speaks && !spec->quiet && isatty(STDERR_FILENO)));
    CLI_TRY(cli_finish(&meter));
    CLI_TRY(cli_sinks_commit(self, job.sinks, job.sink_count));
    return cli_reports_success(self) ? report(&meter, spec, &job) : TRF_OK;
}

trf_status cli_infer(int argc, char **argv, trf_error *error) {
    infer_spec spec = {0};
    cli_where where;
    cli_syntax syntax = {
        .usage =
            "infer MODEL.onnx[@WHO] --input [NAME=]FILE[@WHO]... --output [NAME=]FILE[@WHO]...",
        .about =
            "Runs a model on secret shares. Only an output's recipient learns it.\n"
            "FILE is .npy, .csv or .shares. WHO is 0, 1, 2 or public. The weights are party 0's\n"
            "unless MODEL has a WHO or is MODEL.shares.",
        .operands = {.least = 1, .most = 1}};
    cli_inference_options(&syntax, &spec.inference);
    cli_flight_options(&syntax, &spec.inference);
    cli_formats_option(&syntax, &spec.inference);
    cli_option(&syntax, "seal-to", "NAME.pub", "seal shared outputs to this key, not the party's",
               cli_parse_text, &spec.seal_to);
    cli_report_option(&syntax, &spec.report);
    cli_option(&syntax, "quiet", NULL, "print nothing but errors", cli_parse_flag, &spec.quiet);
    cli_csv_options(&syntax, &spec.inference.inputs.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.inference.model.file,
                           error));
    if (spec.inference.outputs.count == 0)
        return cli_refuse(error, "nobody would learn anything: give --output FILE");
    CLI_TRY(cli_inference_check_report(&spec.inference, spec.report, error));
    return cli_launch(&where, infer, &spec, error);
}
