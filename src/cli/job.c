#include "cli/job.h"

#include <string.h>

#include "cli/progress.h"

/* ---- Options ---- */

static void input_options(cli_syntax *syntax, cli_job_spec *spec) {
    spec->inputs.latest = &spec->latest;
    spec->join.words = "rows|columns";
    cli_option(syntax, "input", "[NAME=]FILE[@WHO]",
               "data for one of the model's inputs (default: party 1's)", cli_parse_files,
               &spec->inputs);
    cli_option(syntax, "join", "rows|columns", "how several files make one input (default rows)",
               cli_parse_choice, &spec->join);
}

void cli_inference_options(cli_syntax *syntax, cli_inference_spec *spec) {
    input_options(syntax, &spec->job);
    cli_option(syntax, "output", "[NAME=]FILE[@WHO]",
               "who learns one of the model's outputs (default: party 1)", cli_parse_files,
               &spec->outputs);
    cli_option(syntax, "argmax", NULL, "reveal only the class: where the last axis is largest",
               cli_parse_flag, &spec->options.argmax);
    cli_option(syntax, "batch", "N", "rows in a batch (default: as many as bounded memory allows)",
               cli_parse_count, &spec->options.batch);
    cli_model_options(syntax, &spec->job.model);
}

void cli_flight_options(cli_syntax *syntax, cli_inference_spec *spec) {
    cli_option(syntax, "in-flight", "N", "at most N batches at once (default: as suits the links)",
               cli_parse_count, &spec->options.in_flight);
    cli_option(syntax, "flight-memory", "MB", "what those may take at a party (default 1000)",
               cli_parse_megabytes, &spec->options.flight_memory);
}

static void step_options(cli_syntax *s, cli_training_spec *spec) {
    trf_optimizer_options *o = &spec->optimizer;
    trf_training_options *t = &spec->options;
    spec->method.words = "sgd|adam";
    cli_heading(s, "Steps");
    cli_option(s, "optimizer", "sgd|adam", "default sgd", cli_parse_choice, &spec->method);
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
    cli_option(s, "train-only", "PATTERN", "leave all other weights alone; may be repeated",
               cli_parse_texts, &spec->train_only);
    cli_option(s, "epochs", "N", "passes over the data (default 1)", cli_parse_count, &t->epochs);
    cli_option(s, "batch", "N", "rows in one step (default 128)", cli_parse_count, &t->batch);
    cli_option(s, "no-shuffle", NULL, "keep the rows in their order", cli_parse_flag,
               &t->no_shuffle);
    cli_option(s, "shuffle-seed", "N", "the same order in every job (default: a new one)",
               cli_parse_count, &t->shuffle_seed);
    cli_option(s, "checkpoint", "FOLDER", "keep this party's state there, and resume from it",
               cli_parse_text, &t->checkpoint);
    cli_option(s, "checkpoint-every", "N", "steps between checkpoints (default 100)",
               cli_parse_count, &t->checkpoint_every);
}

void cli_training_options(cli_syntax *s, cli_training_spec *spec) {
    spec->loss.words = "cross-entropy|bce|mse";
    spec->labels.latest = &spec->job.latest;
    input_options(s, &spec->job);
    cli_option(s, "labels", "FILE[@WHO]",
               "what to predict (default: party 1's); files join by rows", cli_parse_files,
               &spec->labels);
    cli_option(s, "save", "OUT.onnx[@WHO]",
               "who gets the whole model (default: party 0), or OUT.shares", cli_parse_models,
               &spec->models);
    cli_option(s, "save-trained", "OUT.onnx[@WHO]", "the same with only the trained weights",
               cli_parse_models, &spec->trained_weights);
    cli_option(s, "loss", spec->loss.words, "what to minimize", cli_parse_choice, &spec->loss);
    cli_option(s, "prediction", "NAME", "the output to train, if the model has several",
               cli_parse_text, &spec->options.prediction);
    cli_option(s, "losses", "FILE[@WHO]", "reveal each step's loss (default: to nobody)",
               cli_parse_files, &spec->losses);
    cli_option(s, "seal-to", "NAME.pub", "seal OUT.shares to this key, not the party's",
               cli_parse_text, &spec->options.seal_to);
    cli_model_options(s, &spec->job.model);
    cli_report_option(s, &spec->job.report);
    cli_option(s, "quiet", NULL, "print nothing but errors", cli_parse_flag, &spec->job.quiet);
    step_options(s, spec);
}

static trf_status parse_stop(const char *text, void *target, trf_error *error) {
    trf_generation_options *options = target;
    for (char *rest = cli_format("%s", text); rest;) {
        int64_t *ids = cli_grow((void *)options->stop_tokens, options->stop_count, sizeof *ids);
        options->stop_tokens = ids;
        CLI_TRY(cli_integer(strsep(&rest, ","), 0, TRF_MAX_ELEMENTS, &ids[options->stop_count++],
                            error));
    }
    return TRF_OK;
}

/* A temperature of 0 means the most likely token, which is the best one of any top k. */
static trf_status parse_temperature(const char *text, void *target, trf_error *error) {
    cli_generation_spec *spec = target;
    CLI_TRY(cli_parse_real(text, &spec->options.temperature, error));
    spec->is_greedy = spec->options.temperature == 0;
    return TRF_OK;
}

void cli_generation_options(cli_syntax *s, cli_generation_spec *spec) {
    trf_generation_options *o = &spec->options;
    spec->job.inputs.latest = &spec->job.latest;
    cli_option(s, "prompt", "IDS.npy[@WHO]", "a vector of token ids (default: party 1's)",
               cli_parse_files, &spec->job.inputs);
    cli_option(s, "output", "IDS.npy[@WHO]", "who learns the new tokens (default: party 1)",
               cli_parse_files, &spec->outputs);
    cli_option(s, "max-tokens", "N", "how many new tokens", cli_parse_count, &o->max_tokens);
    cli_option(s, "prompt-length", "N",
               "the public length to pad it to (default: 32, 64, 128 or so on)", cli_parse_count,
               &o->prompt_length);
    cli_option(s, "temperature", "X", "draw each token at random (default: take the most likely)",
               parse_temperature, spec);
    cli_option(s, "top-k", "N", "draw it from the N most likely, by default at temperature 1",
               cli_parse_count, &o->top_k);
    cli_option(s, "stop", "ID,...", "end with one of these tokens; all parties learn the length",
               parse_stop, o);
    cli_model_options(s, &spec->job.model);
    cli_formats_option(s, &spec->job.model);
    cli_option(s, "seal-to", "NAME.pub", "seal a shared output to this key, not the party's",
               cli_parse_text, &o->seal_to);
    cli_report_option(s, &spec->job.report);
    cli_option(s, "quiet", NULL, "print nothing but errors", cli_parse_flag, &spec->job.quiet);
}

void cli_sample_options(cli_syntax *syntax, cli_inference_spec *spec) {
    spec->prompts.latest = &spec->job.latest;
    cli_inference_options(syntax, spec);
    cli_option(syntax, "prompt", "IDS.npy", "in place of --input: a text, as `generate` takes it",
               cli_parse_files, &spec->prompts);
}

trf_status cli_job_parse(cli_syntax *syntax, int argc, char **argv, cli_job_spec *spec,
                         trf_error *error) {
    syntax->operands.least = syntax->operands.most = 1;
    CLI_TRY(cli_parse(syntax, argc, argv, error));
    if (cli_report_is_file(spec->report))
        CLI_TRY(trf_file_writable(spec->report, error));
    return cli_file_parse(syntax->operands.given.items[0], TRF_PARTY(0), &spec->model.file, error);
}

/* ---- Jobs ---- */

trf_status cli_check_report(cli_party *self, const cli_job_spec *spec, trf_job *job) {
    if (!self->speaks || !cli_report_is_file(spec->report) ||
        trf_job_may_write(job, spec->report, self->error) == TRF_OK)
        return TRF_OK;
    return cli_explain(self->error, "--report");
}

/* A worker other than the first gets only the notes that are about itself. */
static bool has_notes(const cli_party *self, const cli_job_spec *spec) {
    return (self->speaks || self->worker) && !spec->quiet;
}

trf_status cli_inference_job(cli_party *self, const cli_inference_spec *spec, trf_job **job) {
    trf_session *session;
    CLI_TRY(cli_session_open(self, &spec->job.model, &session));
    trf_inference_options options = spec->options;
    options.size = sizeof options;
    options.join = (trf_join)spec->job.join.index;
    *job = trf_job_infer(session, &options, self->error);
    CLI_TRY(CLI_KEEP(*job, trf_job_free, self->error));
    cli_files_add(*job, TRF_ROLE_INPUT, spec->job.inputs);
    cli_files_add(*job, TRF_ROLE_OUTPUT, spec->outputs);
    bool talks = self->speaks && !spec->job.quiet;
    cli_watch(*job, (cli_watching){
                        .notes = has_notes(self, &spec->job), .progress = talks, .unit = "batch"});
    return cli_check_report(self, &spec->job, *job);
}

bool cli_shows(const cli_party *self, trf_parties knowing) {
    if (!knowing || self->mode == CLI_CLUSTER || self->mode == CLI_PLAIN)
        return self->speaks;
    return self->number == __builtin_ctz(knowing);
}

trf_status cli_training_job(cli_party *self, const cli_training_spec *spec, trf_job **job) {
    trf_session *session;
    CLI_TRY(cli_session_open(self, &spec->job.model, &session));
    trf_optimizer_options optimizer = spec->optimizer;
    optimizer.size = sizeof optimizer;
    optimizer.method = (trf_optimizer)spec->method.index;
    trf_training_options options = spec->options;
    options.size = sizeof options;
    options.optimizer = &optimizer;
    if (spec->loss.given)
        options.loss = (trf_loss)(TRF_LOSS_CROSS_ENTROPY + spec->loss.index);
    options.freeze = spec->freeze.items;
    options.freeze_count = spec->freeze.count;
    options.train_only = spec->train_only.items;
    options.train_only_count = spec->train_only.count;
    options.join = (trf_join)spec->job.join.index;
    *job = trf_job_train(session, &options, self->error);
    CLI_TRY(CLI_KEEP(*job, trf_job_free, self->error));
    cli_files_add(*job, TRF_ROLE_INPUT, spec->job.inputs);
    cli_files_add(*job, TRF_ROLE_LABELS, spec->labels);
    cli_files_add(*job, TRF_ROLE_LOSSES, spec->losses);
    cli_files_add(*job, TRF_ROLE_TRAINED_MODEL, spec->models);
    cli_files_add(*job, TRF_ROLE_TRAINED_WEIGHTS, spec->trained_weights);
    cli_watch(*job, (cli_watching){.notes = has_notes(self, &spec->job),
                                   .progress = cli_shows(self, cli_recipients(spec->losses)) &&
                                               !spec->job.quiet,
                                   .unit = "step"});
    return cli_check_report(self, &spec->job, *job);
}

trf_status cli_generation_job(cli_party *self, const cli_generation_spec *spec, trf_job **job) {
    trf_session *session;
    CLI_TRY(cli_session_open(self, &spec->job.model, &session));
    trf_generation_options options = spec->options;
    options.size = sizeof options;
    if (spec->is_greedy)
        options.top_k = 0;
    *job = trf_job_generate(session, &options, self->error);
    CLI_TRY(CLI_KEEP(*job, trf_job_free, self->error));
    cli_files_add(*job, TRF_ROLE_INPUT, spec->job.inputs);
    cli_files_add(*job, TRF_ROLE_OUTPUT, spec->outputs);
    bool talks = self->speaks && !spec->job.quiet;
    cli_watch(*job, (cli_watching){.notes = talks,
                                   .progress = talks && !spec->stream,
                                   .unit = "token",
                                   .tokens = spec->stream &&
                                             cli_shows(self, cli_recipients(spec->outputs))});
    return cli_check_report(self, &spec->job, *job);
}

trf_status cli_sample_job(cli_party *self, const cli_inference_spec *spec, trf_job **job) {
    if (!spec->prompts.count)
        return cli_inference_job(self, spec, job);
    if (spec->job.inputs.count || spec->outputs.count || spec->options.argmax)
        return cli_refuse(self->error,
                          "--prompt takes the place of --input, --output and --argmax");
    cli_generation_spec generation = {.job = spec->job};
    generation.job.inputs = spec->prompts;
    return cli_generation_job(self, &generation, job);
}

trf_status cli_job_finish(cli_party *self, trf_job *job) {
    CLI_TRY(trf_job_open(job, self->error)); /* a refusal need not wait for the peers */
    CLI_TRY(trf_job_run(job, self->error));
    CLI_TRY(cli_goodbye(self));
    return trf_job_commit(job, self->error);
}

trf_status cli_job_report(cli_party *self, const cli_job_spec *spec, trf_job *job,
                          json_t **report) {
    *report = NULL;
    if (!cli_reports_success(self))
        return TRF_OK;
    CLI_TRY(cli_report_write(trf_job_report(job), spec->report, self->error));
    return spec->quiet ? TRF_OK : cli_report_read(job, report, self->error);
}

trf_status cli_job_run(cli_party *self, const cli_job_spec *spec, trf_job *job, json_t **report) {
    *report = NULL;
    CLI_TRY(cli_job_finish(self, job));
    return cli_job_report(self, spec, job, report);
}
