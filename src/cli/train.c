/* trefoil train: trains a model on data that its owners keep to themselves. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/training.h"

/* All that can go wrong at this party alone, before it connects. */
static trf_status open_files(cli_training *job, trf_public_key *sealed_to) {
    const cli_training_spec *spec = job->spec;
    cli_party *self = job->self;
    CLI_TRY(cli_model_open(self, &spec->model, &job->model));
    CLI_TRY(cli_training_find_outputs(job));
    CLI_TRY(cli_weights_check(job, sealed_to));
    CLI_TRY(cli_sinks_check(self, &job->losses, 1, NULL));
    if (spec->checkpoint)
        CLI_TRY(cli_checkpoint_prepare(job));

    CLI_TRY(
        cli_inputs_open(self, job->model.model, &spec->inputs, &job->sources, &job->source_count));
    cli_source *inputs = job->sources;
    job->sources = cli_alloc(job->source_count + 1, sizeof *inputs);
    memcpy(job->sources, inputs, job->source_count * sizeof *inputs);
    return cli_source_open(self, &CLI_LABELS, spec->labels, false,
                           &job->sources[job->source_count++]);
}

static const char *step_settings(const cli_training *job) {
    const cli_training_spec *spec = job->spec;
    const trf_optimizer_options *o = &spec->optimizer;
    const char *text =
        cli_format("%zu %d %d %a %a %a %a %a %" PRId64 " %" PRId64 " %d %d %d", job->prediction,
                   spec->loss.index, (int)o->method, o->rate, o->momentum, o->weight_decay,
                   o->clip_norm, o->clip_value, spec->batch, spec->shuffle_seed, spec->no_shuffle,
                   spec->inputs.join.index, job->self->options.precision);
    for (size_t i = 0; i < spec->freeze.count; i++)
        text = cli_format("%s\n%s", text, spec->freeze.items[i]);
    /* Checkpoints hash this text, and those of format 1 know no rounding and no guard. */
    if (job->self->options.no_guard)
        text = cli_format("unguarded %s", text);
    bool exact = job->self->options.rounding == TRF_ROUNDING_EXACT;
    return exact ? cli_format("exact %s", text) : text;
}

static trf_status agree(cli_training *job) {
    const cli_training_spec *spec = job->spec;
    cli_party *self = job->self;
    CLI_TRY(cli_connect(self, "train"));
    CLI_TRY(cli_model_propose(self, &job->model));
    CLI_TRY(cli_propose(self, "the loss, the optimizer, the batches or --freeze", "%s",
                        step_settings(job)));
    CLI_TRY(cli_propose(self, "--epochs", "%" PRId64, spec->epochs));
    CLI_TRY(cli_propose(self, "who gets the trained model", "%u", spec->save.who));
    CLI_TRY(cli_propose(self, "who learns the losses", "%u", job->losses.recipients));
    CLI_TRY(cli_propose(self, "--checkpoint or --checkpoint-every", "%" PRId64,
                        spec->checkpoint ? spec->checkpoint_every : 0));
    return cli_sources_settle(self, job->sources, job->source_count);
}

static trf_status feed_in_order(cli_party *self, void *training, int64_t batch) {
    cli_training *job = training;
    for (size_t i = 0; i < job->source_count; i++) {
        cli_source *source = &job->sources[i];
        bool cut = cli_training_cuts(job, source);
        CLI_TRY(cli_source_feed_from(self, source, job->plans[0], cut ? batch * job->sizes[0] : 0,
                                     cut ? job->sizes[0] : cli_rows(source->shape)));
    }
    return TRF_OK;
}

static trf_status start(cli_training *job) {
    if (job->spec->checkpoint)
        CLI_TRY(cli_checkpoint_resume(job, step_settings(job)));
    if (job->position.steps)
        return TRF_OK;
    uint64_t *seed = &job->position.shuffle_seed;
    *seed = (uint64_t)job->spec->shuffle_seed;
    if (!*seed)
        CLI_TRY(trf_party_common_random(job->self->party, seed, sizeof *seed));
    return cli_weights_load(job);
}

static trf_status report(const cli_training *job, int64_t first_step) {
    const cli_meter *meter = &job->meter;
    int64_t steps = job->position.steps - first_step;
    const char *done = cli_format("%" PRId64 " step%s", steps, steps == 1 ? "" : "s");
    if (!job->spec->quiet && job->self->mode == CLI_PLAIN)
        (void)fprintf(stderr, "Did %s in plaintext, with no secrecy, in %.3g s.\n", done,
                      meter->seconds);
    else if (!job->spec->quiet)
        (void)fprintf(stderr, "Did %s in %.3g s, %s and %" PRIu64 " rounds.\n", done,
                      meter->seconds, cli_bytes_text((double)meter->bytes), meter->rounds);
    json_t *figures = cli_report(meter, "train");
    cli_training_report_steps(job, steps, figures);
    json_object_set_new(figures, "resumed_steps", json_integer(first_step));
    return cli_report_write(figures, job->spec->report, job->self->error);
}

static trf_status train(cli_party *self, const void *spec) {
    cli_training job = {.spec = spec, .self = self, .meter.self = self};
    trf_public_key sealed_to = {0};
    CLI_TRY(open_files(&job, &sealed_to));
    CLI_TRY(agree(&job));
    CLI_TRY(cli_training_compile(&job));
    if (cli_may_be_indices(job.sources, job.source_count - 1)) /* the labels have been checked */
        CLI_TRY(cli_check_batches(self, job.plans[0], job.epoch_steps, feed_in_order, &job));
    CLI_TRY(start(&job));
    int64_t first_step = job.position.steps;
    CLI_TRY(cli_training_run(&job));
    CLI_TRY(cli_weights_save(&job, sealed_to));
    CLI_TRY(cli_sinks_commit(self, &job.losses, 1));
    return cli_reports_success(self) ? report(&job, first_step) : TRF_OK;
}

trf_status cli_train(int argc, char **argv, trf_error *error) {
    cli_training_spec spec;
    cli_where where;
    cli_syntax syntax = {
        .usage = "train MODEL.onnx[@WHO] --input [NAME=]FILE[@WHO]... --labels FILE[@WHO]\n"
                 "       --save OUT.onnx[@WHO] --loss LOSS --lr X",
        .about =
            "Trains a model on secret shares. Only the recipient learns the trained weights.\n"
            "FILE is .npy, .csv or .shares. WHO is 0, 1, 2 or public. The weights are party 0's\n"
            "unless MODEL has a WHO or is MODEL.shares.",
        .operands = {.least = 1, .most = 1}};
    cli_training_options(&syntax, &spec);
    cli_csv_options(&syntax, &spec.inputs.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.model.file, error));
    if (!spec.labels.count)
        return cli_refuse(error, "there is nothing to learn from: give --labels FILE");
    if (!spec.save.path)
        return cli_refuse(error, "the trained model would be lost: give --save OUT.onnx");
    CLI_TRY(cli_training_check_options(&spec, error));
    return cli_launch(&where, train, &spec, error);
}
