/* The stages of a training job. */
#include "job/training.h"

#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "job/forecast.h"
#include "job/parallel.h"
#include "runtime/plan.h"

enum { DEFAULT_BATCH = 128, DEFAULT_CHECKPOINT_STEPS = 100, MOST_EPOCHS = 1 << 30 };

static trf_status take_options(trf_job *job, const trf_training_options *given) {
    trf_training_options *o = &job->training->options;
    trf_optimizer_options *optimizer = &job->training->optimizer;
    TRF_TRY(trf_take_sized(o, sizeof *o, given, &job->error));
    TRF_TRY(trf_take_sized(optimizer, sizeof *optimizer, o->optimizer, &job->error));
    job->checkpoints = o->checkpoint;
    o->optimizer = optimizer;
    if (o->loss < TRF_LOSS_CROSS_ENTROPY || o->loss > TRF_LOSS_MSE)
        return trf_job_refuse(job, "give --loss cross-entropy, bce or mse");
    if (optimizer->method == TRF_SGD && optimizer->rate == 0)
        return trf_job_refuse(job, "SGD needs a learning rate: give --lr X");
    if (optimizer->method == TRF_ADAM && optimizer->momentum != 0)
        return trf_job_refuse(job, "--momentum is for --optimizer sgd");
    if (o->no_shuffle && o->shuffle_seed)
        return trf_job_refuse(job, "--shuffle-seed does not go with --no-shuffle");
    if (o->checkpoint_every && !o->checkpoint)
        return trf_job_refuse(job, "--checkpoint-every needs --checkpoint FOLDER");
    if (o->epochs < 0 || o->batch < 0 || o->checkpoint_every < 0)
        return trf_job_refuse(job, "--epochs, --batch and --checkpoint-every cannot be negative");
    if (o->epochs > MOST_EPOCHS)
        return trf_job_refuse(job, "--epochs can be at most %d", MOST_EPOCHS);
    o->epochs = o->epochs ? o->epochs : 1;
    o->batch = o->batch ? o->batch : DEFAULT_BATCH;
    o->checkpoint_every = o->checkpoint_every ? o->checkpoint_every : DEFAULT_CHECKPOINT_STEPS;
    return TRF_OK;
}

const char *trf_training_remedy(trf_job *job) {
    return trf_job_text(job,
                        "Scale the inputs and labels down, or lower --lr; on like data, --mode "
                        "plain names the node%s",
                        job->party->worker_count > 1
                            ? ". If it finds none, one worker's part of a gradient was too large: "
                              "start fewer"
                            : "");
}

/* ---- Opening ---- */

static trf_status find_prediction(trf_job *job) {
    const char *wanted = job->training->options.prediction, *names = "";
    const trf_model_value *output;
    size_t matches = 0;
    for (size_t i = 0; (output = trf_model_output(job->session->model, i)); i++) {
        if (output->kind != TRF_REAL)
            continue;
        names = trf_job_text(job, "%s%s%s", names, *names ? ", " : "", output->name);
        if (!wanted || strcmp(wanted, output->name) == 0) {
            job->training->prediction = i;
            matches++;
        }
    }
    if (matches == 1)
        return TRF_OK;
    return trf_job_refuse(job,
                          "--prediction must name one of the model's outputs of real numbers: %s",
                          *names ? names : "it has none");
}

static trf_status find_losses(trf_job *job) {
    trf_data_list *places = &job->data[TRF_ROLE_LOSSES];
    for (size_t i = 0; i < places->count; i++) {
        if (places->items[i].who == TRF_SHARED)
            return trf_job_refuse(job, "--losses takes a .csv or .npy file");
        places->items[i].name = NULL;
    }
    TRF_JOB_ALLOCATE(job, job->outputs, 1);
    TRF_TRY(trf_output_add(job, &(trf_model_value){.name = "loss", .dtype = TRF_F64}, 0, places));
    job->outputs[0].remedy = trf_training_remedy(job);
    return TRF_OK;
}

/* What a job that is run and one that is imagined both need, apart from their data. */
static trf_status describe(trf_job *job) {
    if (!job->data[TRF_ROLE_LABELS].count)
        return trf_job_refuse(job, job->imagined
                                       ? "give the labels: --labels-shape ROWS, or --labels FILE"
                                       : "there is nothing to learn from: give --labels FILE");
    TRF_TRY(find_prediction(job));
    TRF_TRY(find_losses(job));
    TRF_TRY(trf_parameters_choose(job));
    return trf_saves_open(job);
}

static trf_status open_training(trf_job *job) {
    TRF_TRY(describe(job));
    TRF_TRY(trf_outputs_check(job, NULL));
    if (job->training->options.checkpoint && job->party->worker == 0)
        TRF_TRY(trf_checkpoint_prepare(job));
    return trf_sources_open(job, job->training->options.join, true);
}

/* ---- Agreeing ---- */

const char *trf_training_settings(trf_job *job) {
    const trf_training_options *t = &job->training->options;
    const trf_optimizer_options *o = t->optimizer;
    const trf_options *party = &job->party->options;
    const char *text = trf_job_text(
        job, "%zu %d %d %a %a %a %a %a %" PRId64 " %" PRId64 " %d %d %d", job->training->prediction,
        (int)(t->loss - TRF_LOSS_CROSS_ENTROPY), (int)o->method, o->rate, o->momentum,
        o->weight_decay, o->clip_norm, o->clip_value, t->batch, t->shuffle_seed, t->no_shuffle,
        (int)t->join, party->precision);
    for (size_t i = 0; i < t->freeze_count; i++)
        text = trf_job_text(job, "%s\n%s", text, t->freeze[i]);
    /* What checkpoints of format 1 did not know comes first, and only if it is used. */
    for (size_t i = 0; i < t->train_only_count; i++)
        text = trf_job_text(job, "only %s\n%s", t->train_only[i], text);
    for (size_t i = 1; i < job->session->owner_count; i++)
        text = trf_job_text(job, "owner %u %s\n%s", job->session->owners[i].data.who,
                            job->session->owners[i].data.name, text);
    if ((o->beta1 != 0 && o->beta1 != TRF_DEFAULT_BETA1) ||
        (o->beta2 != 0 && o->beta2 != TRF_DEFAULT_BETA2) ||
        (o->epsilon != 0 && o->epsilon != TRF_DEFAULT_EPSILON))
        text = trf_job_text(job, "adam %a %a %a %s", o->beta1, o->beta2, o->epsilon, text);
    if (party->no_guard)
        text = trf_job_text(job, "unguarded %s", text);
    return party->rounding == TRF_ROUNDING_EXACT ? trf_job_text(job, "exact %s", text) : text;
}

static trf_status propose(trf_job *job) {
    const trf_training *training = job->training;
    const trf_training_options *o = &training->options;
    const char *saves = "";
    for (size_t i = 0; i < training->save_count; i++)
        saves = trf_job_text(job, "%s %u:%d", saves, training->saves[i].data.who,
                             training->saves[i].only_trained);
    TRF_TRY(trf_job_propose(job, "the loss, the optimizer, the batches or --freeze",
                            trf_training_settings(job)));
    TRF_TRY(trf_job_propose(job, "--epochs", trf_job_text(job, "%" PRId64, o->epochs)));
    TRF_TRY(trf_job_propose(job, "who gets the trained model", saves));
    TRF_TRY(trf_job_propose(job, "who learns the losses", trf_outputs_text(job)));
    return trf_job_propose(job, "--checkpoint or --checkpoint-every",
                           trf_job_text(job, "%" PRId64, o->checkpoint ? o->checkpoint_every : 0));
}

static trf_status feed_in_order(trf_job *job, int64_t batch) {
    const trf_training *training = job->training;
    for (size_t i = 0; i < job->source_count; i++) {
        trf_row_source *source = &job->sources[i];
        bool cut = trf_training_cuts(job, source);
        TRF_TRY(trf_source_feed_from(job, source, training->plans[0],
                                     cut ? batch * training->own[0].count : 0,
                                     cut ? training->own[0].count : trf_rows(source->shape)));
    }
    return TRF_OK;
}

static trf_status prepare_training(trf_job *job) {
    TRF_TRY(trf_steps_compile(job));
    TRF_TRY(trf_saves_check(job));
    if (!trf_may_be_indices(job, job->source_count - 1)) /* the labels have been checked */
        return TRF_OK;
    const trf_training *training = job->training;
    int64_t used = (training->epoch_steps - 1) * training->sizes[0] + training->sizes[1];
    return trf_check_batches(job, training->plans[0], trf_divide_up(used, training->own[0].count),
                             feed_in_order);
}

/* ---- Running ---- */

static trf_status tell_who_learns(trf_job *job) {
    json_t *sentences = json_array();
    trf_disclose_weights(job, sentences);
    size_t count = json_array_size(sentences);
    for (size_t i = 0; i < count; i++)
        trf_job_tell(job, TRF_MESSAGE_NOTE, json_string_value(json_array_get(sentences, i)));
    json_decref(sentences);
    return job->error.status;
}

static trf_status start(trf_job *job, void *user) {
    (void)user;
    trf_training *training = job->training;
    training->position = (trf_training_position){0};
    training->saved_steps = 0;
    if (training->options.checkpoint)
        TRF_TRY(trf_checkpoint_resume(job));
    TRF_TRY(tell_who_learns(job));
    training->first_step = training->position.steps;
    if (training->position.steps)
        return TRF_OK;
    uint64_t *seed = &training->position.shuffle_seed;
    *seed = (uint64_t)training->options.shuffle_seed;
    if (!*seed)
        TRF_TRY(trf_party_common_random(job->party, seed, sizeof *seed));
    return trf_parameters_fill(job);
}

static trf_status run_training(trf_job *job) {
    job->training->set_aside = job->party->store;
    job->training->has_store = true;
    job->party->store = (trf_store){0};
    bool is_first = job->party->worker == 0;
    if (is_first)
        TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = start}));
    if (job->training->parallel)
        TRF_TRY(trf_parallel_start(job));
    TRF_TRY(trf_epochs_run(job));
    return is_first ? trf_saves_run(job) : TRF_OK;
}

static void report_training(const trf_job *job, json_t *report) {
    const trf_training *training = job->training;
    const trf_parallel *parallel = training->parallel;
    const trf_plan *plans[] = {training->plans[0], parallel ? parallel->update : NULL,
                               parallel ? parallel->loss : NULL};
    trf_cost step = {0};
    for (size_t i = 0; i < sizeof plans / sizeof *plans && plans[i]; i++) {
        trf_cost cost = {.size = sizeof cost};
        trf_plan_cost(plans[i], &cost);
        step.bytes += cost.bytes;
        step.rounds += cost.rounds;
    }
    json_object_set_new(
        report, "steps",
        json_integer(training->options.epochs * training->epoch_steps - training->first_step));
    json_object_set_new(report, "step_rows", json_integer(training->sizes[0]));
    json_object_set_new(report, "step_bytes", json_integer((json_int_t)step.bytes));
    json_object_set_new(report, "step_rounds", json_integer((json_int_t)step.rounds));
    if (!job->imagined)
        json_object_set_new(report, "resumed_steps", json_integer(training->first_step));
}

static void release_training(trf_job *job) {
    trf_training *training = job->training;
    if (!training)
        return;
    if (training->plans[1] != training->plans[0])
        trf_plan_free(training->plans[1]);
    trf_plan_free(training->plans[0]);
    trf_plan_free(training->save);
    training->plans[0] = training->plans[1] = training->save = NULL;
    trf_parallel_release(job);
    if (training->has_store) {
        trf_store_free(&job->party->store, job->party->device);
        job->party->store = training->set_aside;
    }
    training->has_store = false;
}

static trf_status commit_training(trf_job *job) {
    TRF_TRY(trf_saves_commit(job));
    return trf_outputs_commit(job);
}

static trf_status forecast_training(trf_job *job, trf_forecast *forecast) {
    const trf_training *training = job->training;
    uint64_t direct_bytes = 0;
    TRF_TRY(describe(job));
    TRF_TRY(trf_sources_open(job, training->options.join, true));
    TRF_TRY(trf_steps_compile(job));
    TRF_TRY(trf_saves_compile(job, &direct_bytes));
    TRF_TRY(trf_parameters_check(job));
    int64_t epochs = training->options.epochs;
    bool short_last = training->plans[1] != training->plans[0];
    TRF_TRY(trf_forecast_add(job, forecast, training->plans[0],
                             epochs * (training->epoch_steps - short_last)));
    if (short_last)
        TRF_TRY(trf_forecast_add(job, forecast, training->plans[1], epochs));
    TRF_TRY(trf_forecast_add(job, forecast, training->save, 1));
    forecast->bytes += direct_bytes;
    /* The copy of both shares that a broken link goes back to. */
    for (size_t i = 0; i < training->plans[0]->parameters.count; i++)
        forecast->host_memory += 16 * (uint64_t)training->plans[0]->parameters.items[i]->count;
    trf_forecast_training(job, forecast);
    return TRF_OK;
}

static const trf_job_kind training_kind = {
    .command = "train",
    .takes_workers = true,
    .roles = 1 << TRF_ROLE_INPUT | 1 << TRF_ROLE_LABELS | 1 << TRF_ROLE_LOSSES |
             1 << TRF_ROLE_TRAINED_MODEL | 1 << TRF_ROLE_TRAINED_WEIGHTS,
    .open = open_training,
    .propose = propose,
    .prepare = prepare_training,
    .run = run_training,
    .report = report_training,
    .release = release_training,
    .commit = commit_training,
    .forecast = forecast_training};

trf_job *trf_job_train(trf_session *session, const trf_training_options *options,
                       trf_error *error) {
    trf_job *job = trf_job_new(session, &training_kind, error);
    if (!job)
        return NULL;
    job->training = trf_arena_alloc(&job->arena, 1, sizeof *job->training);
    if (job->training)
        (void)take_options(job, options);
    return trf_job_made(job, error);
}
