/* trefoil train: trains a model on data that its owners keep to themselves. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/training.h"

static trf_status find_prediction(cli_training *job) {
    const trf_model *model = job->model.model;
    const char *wanted = job->spec->prediction, *names = "";
    const trf_model_value *output;
    size_t matches = 0;
    for (size_t i = 0; (output = trf_model_output(model, i)); i++) {
        if (output->kind != TRF_REAL)
            continue;
        names = cli_format("%s%s%s", names, *names ? ", " : "", output->name);
        if (!wanted || strcmp(wanted, output->name) == 0) {
            job->prediction = i;
            matches++;
        }
    }
    if (matches == 1)
        return TRF_OK;
    return cli_refuse(job->self->error,
                      "--prediction must name one of the model's outputs of real numbers: %s",
                      *names ? names : "it has none");
}

/* All that can go wrong at this party alone, before it connects. */
static trf_status open_files(cli_training *job, trf_public_key *sealed_to) {
    const cli_training_spec *spec = job->spec;
    cli_party *self = job->self;
    CLI_TRY(cli_model_open(self, &spec->model, &job->model));
    CLI_TRY(find_prediction(job));
    CLI_TRY(cli_weights_check(job, sealed_to));
    job->losses = (cli_sink){
        .name = "loss", .dtype = TRF_F64, .files = spec->losses, .remedy = CLI_TRAINING_REMEDY};
    for (size_t i = 0; i < spec->losses.count; i++)
        job->losses.recipients |= spec->losses.items[i].who;
    CLI_TRY(cli_sinks_check(self, &job->losses, 1, NULL));
    if (spec->checkpoint)
        CLI_TRY(cli_checkpoint_prepare(job));

    CLI_TRY(
        cli_inputs_open(self, job->model.model, &spec->inputs, &job->sources, &job->source_count));
    cli_source *inputs = job->sources;
    job->sources = cli_alloc(job->source_count + 1, sizeof *inputs);
    memcpy(job->sources, inputs, job->source_count * sizeof *inputs);
    trf_model_value labels = {.name = "--labels", .kind = TRF_REAL, .shape.rank = -1};
    return cli_source_open(self, &labels, spec->labels, false, &job->sources[job->source_count++]);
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
    trf_cost step = {.size = sizeof step};
    trf_plan_cost(job->plans[0], &step);
    json_t *figures = cli_report(meter, "train");
    json_object_set_new(figures, "steps", json_integer(steps));
    json_object_set_new(figures, "resumed_steps", json_integer(first_step));
    json_object_set_new(figures, "step_bytes", json_integer((json_int_t)step.bytes));
    json_object_set_new(figures, "step_rounds", json_integer((json_int_t)step.rounds));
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

/* ---- The command line ---- */

static trf_status parse_save(const char *text, void *target, trf_error *error) {
    return cli_file_parse(text, TRF_PARTY(0), target, error);
}

static void add_options(cli_syntax *s, cli_training_spec *spec, cli_choice *method) {
    trf_optimizer_options *o = &spec->optimizer;
    cli_input_options(s, &spec->inputs);
    cli_option(s, "labels", "FILE[@WHO]",
               "what to predict (default: party 1's); files join by rows", cli_parse_files,
               &spec->labels);
    cli_option(s, "save", "OUT.onnx[@WHO]",
               "who gets the trained model (default: party 0), or OUT.shares", parse_save,
               &spec->save);
    cli_option(s, "loss", "cross-entropy|bce|mse", "what to minimize", cli_parse_choice,
               &spec->loss);
    cli_option(s, "prediction", "NAME", "the output to train, if the model has several",
               cli_parse_text, &spec->prediction);
    cli_option(s, "losses", "FILE[@WHO]", "reveal each step's loss (default: to nobody)",
               cli_parse_files, &spec->losses);
    cli_option(s, "seal-to", "NAME.pub", "seal OUT.shares to this key, not the party's",
               cli_parse_text, &spec->seal_to);
    cli_secrecy_options(s, &spec->model);
    cli_report_option(s, &spec->report);
    cli_option(s, "quiet", NULL, "print nothing but errors", cli_parse_flag, &spec->quiet);

    cli_heading(s, "Steps");
    cli_option(s, "optimizer", "sgd|adam", "default sgd", cli_parse_choice, method);
    cli_option(s, "lr", "X", "the learning rate (default for adam: 0.001)", cli_parse_positive,
               &o->rate);
    cli_option(s, "momentum", "X", "for sgd", cli_parse_real, &o->momentum);
    cli_option(s, "weight-decay", "X", "times a weight, it joins the gradient", cli_parse_real,
               &o->weight_decay);
    cli_option(s, "clip-norm", "X", "the largest norm of all gradients together",
               cli_parse_positive, &o->clip_norm);
    cli_option(s, "clip-value", "X", "the largest size of a gradient's elements",
               cli_parse_positive, &o->clip_value);
    cli_option(s, "freeze", "PATTERN",
               "leave these weights alone, such as 'conv*'; may be repeated", cli_parse_texts,
               &spec->freeze);
    cli_option(s, "epochs", "N", "passes over the data (default 1)", cli_parse_count,
               &spec->epochs);
    cli_option(s, "batch", "N", "rows in one step (default 128)", cli_parse_count, &spec->batch);
    cli_option(s, "no-shuffle", NULL, "keep the rows in their order", cli_parse_flag,
               &spec->no_shuffle);
    cli_option(s, "shuffle-seed", "N", "the same order in every job (default: a new one)",
               cli_parse_count, &spec->shuffle_seed);
    cli_option(s, "checkpoint", "FOLDER", "keep this party's state there, and resume from it",
               cli_parse_text, &spec->checkpoint);
    cli_option(s, "checkpoint-every", "N", "steps between checkpoints (default 100)",
               cli_parse_count, &spec->checkpoint_every);
}

static trf_status check_options(const cli_training_spec *spec, trf_error *error) {
    const trf_optimizer_options *o = &spec->optimizer;
    if (!spec->labels.count)
        return cli_refuse(error, "there is nothing to learn from: give --labels FILE");
    if (!spec->save.path)
        return cli_refuse(error, "the trained model would be lost: give --save OUT.onnx");
    if (!spec->loss.given)
        return cli_refuse(error, "give --loss cross-entropy, bce or mse");
    if (o->method == TRF_SGD && o->rate == 0)
        return cli_refuse(error, "SGD needs a learning rate: give --lr X");
    if (o->method == TRF_ADAM && o->momentum != 0)
        return cli_refuse(error, "--momentum is for --optimizer sgd");
    if (spec->no_shuffle && spec->shuffle_seed)
        return cli_refuse(error, "--shuffle-seed does not go with --no-shuffle");
    if (spec->checkpoint_every && !spec->checkpoint)
        return cli_refuse(error, "--checkpoint-every needs --checkpoint FOLDER");
    if (spec->seal_to && spec->save.who != CLI_SHARED)
        return cli_refuse(error, "--seal-to is for --save OUT.shares");
    if (spec->epochs > 1 << 30)
        return cli_refuse(error, "--epochs can be at most %d", 1 << 30);
    for (size_t i = 0; i < spec->losses.count; i++)
        if (spec->losses.items[i].who == CLI_SHARED)
            return cli_refuse(error, "--losses takes a .csv or .npy file");
    return cli_report_check(spec->report, error);
}

trf_status cli_train(int argc, char **argv, trf_error *error) {
    cli_training_spec spec = {.loss.words = "cross-entropy|bce|mse",
                              .labels.latest = &spec.inputs.latest,
                              .optimizer.size = sizeof spec.optimizer,
                              .epochs = 1,
                              .batch = 128};
    cli_choice method = {.words = "sgd|adam"};
    cli_where where;
    cli_syntax syntax = {
        .usage = "train MODEL.onnx[@WHO] --input [NAME=]FILE[@WHO]... --labels FILE[@WHO]\n"
                 "       --save OUT.onnx[@WHO] --loss LOSS --lr X",
        .about =
            "Trains a model on secret shares. Only the recipient learns the trained weights.\n"
            "FILE is .npy, .csv or .shares. WHO is 0, 1, 2 or public. The weights are party 0's\n"
            "unless MODEL has a WHO or is MODEL.shares.",
        .operands = {.least = 1, .most = 1}};
    add_options(&syntax, &spec, &method);
    cli_csv_options(&syntax, &spec.inputs.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.model.file, error));
    spec.optimizer.method = (trf_optimizer)method.index;
    CLI_TRY(check_options(&spec, error));
    spec.checkpoint_every = spec.checkpoint_every ? spec.checkpoint_every : 100;
    return cli_launch(&where, train, &spec, error);
}
