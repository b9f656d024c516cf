/* The stages of a generation. */
#include "job/generation.h"

#include <inttypes.h>
#include <math.h>

#include "job/forecast.h"
#include "job/output.h"
#include "job/overflow.h"
#include "job/source.h"
#include "runtime/cache.h"

enum { MOST_STOP_TOKENS = 16 };

/* ---- Opening ---- */

static trf_status add_output(trf_job *job) {
    static const trf_model_value tokens = {.name = TRF_PORT_TOKEN, .dtype = TRF_I64};
    const trf_data_list *given = &job->data[TRF_ROLE_OUTPUT];
    const trf_data_list usual = {.items = TRF_DATA(.who = TRF_PARTY(1)), .count = 1};
    for (size_t i = 0; i < given->count; i++)
        if (!trf_data_is_for(&given->items[i], tokens.name))
            return trf_job_refuse(job, "generate has no output '%s': give --output IDS.npy",
                                  given->items[i].name);
    TRF_JOB_ALLOCATE(job, job->outputs, 1);
    TRF_TRY(trf_output_add(job, &tokens, 0, given->count ? given : &usual));
    job->outputs->remedy = job->session->formats
                               ? "Run trefoil calibrate again, with more --headroom or on a text "
                                 "that is more like this"
                               : "On a like text, trefoil check with --prompt names the node and "
                                 "says what to change";
    return TRF_OK;
}

static trf_status open_all(trf_job *job) {
    if (!job->generation->options.max_tokens)
        return trf_job_refuse(job, "generate needs to know when to stop: give --max-tokens N");
    TRF_TRY(trf_decoder_find(job, &job->generation->decoder));
    TRF_TRY(add_output(job));
    return trf_prompt_open(job);
}

static trf_status open_generation(trf_job *job) {
    if (!job->data[TRF_ROLE_OUTPUT].count)
        return trf_job_refuse(job, "nobody would learn anything: the job has no output");
    TRF_TRY(open_all(job));
    return trf_outputs_check(job, job->generation->options.seal_to);
}

static trf_status propose_generation(trf_job *job) {
    TRF_TRY(trf_job_propose(job, "the outputs and their recipients", trf_outputs_text(job)));
    return trf_job_propose(job, "--max-tokens, --prompt-length, --temperature, --top-k or --stop",
                           trf_generation_options_text(job));
}

/* ---- A pass ---- */

static trf_plan *plan_of(const trf_job *job, int64_t pass) {
    return pass ? job->compiled->step : job->compiled->plan;
}

static trf_status feed_pass(trf_job *job, int64_t pass) {
    const trf_generation *generation = job->generation;
    trf_plan *plan = plan_of(job, pass);
    TRF_TRY(trf_prompt_feed(job, plan, pass));
    TRF_TRY(trf_overflow_relay_feed(plan, generation->overflowed));
    if (pass == 0)
        return TRF_OK;
    return trf_feed_shares(plan, TRF_PORT_TOKEN_SHARES, generation->tokens[0] + pass - 1,
                           generation->tokens[1] + pass - 1, 1);
}

/* Has the owner refuse now, before the peers could see where, what it would refuse in that pass. */
static trf_status check_pass(trf_job *job, int64_t pass, const char *problem) {
    TRF_TRY(feed_pass(job, pass));
    trf_status status = trf_check_inputs(plan_of(job, pass));
    if (status != TRF_OK)
        return trf_fail(&job->error, status, "%s: %s", problem,
                        trf_party_error(job->party)->message);
    return TRF_OK;
}

static trf_status prepare_generation(trf_job *job) {
    trf_generation *generation = job->generation;
    const int64_t last = generation->options.max_tokens - 1;
    for (int i = 0; i < 2; i++)
        TRF_JOB_ALLOCATE(job, generation->tokens[i], last + 1);
    TRF_TRY(trf_generation_compile(job));
    TRF_TRY(check_pass(job, 0, "the prompt is too long for the model, or has an unknown token"));
    return last ? check_pass(job, last, "the prompt and --max-tokens are too long for the model")
                : TRF_OK;
}

/* It changes nothing that a second try would read. */
static trf_status run_pass(trf_job *job, void *user) {
    (void)user;
    trf_plan *plan = plan_of(job, job->generation->done), *stop = job->compiled->stop;
    TRF_TRY(feed_pass(job, job->generation->done));
    TRF_TRY(trf_meter_run(job, plan));
    if (!stop)
        return TRF_OK;
    uint64_t first, second;
    TRF_TRY(trf_read_shares(plan, TRF_PORT_ENDS, &first, &second, 1, NULL));
    TRF_TRY(trf_feed_shares(stop, TRF_PORT_ENDS, &first, &second, 1));
    return trf_meter_run(job, stop);
}

static trf_status extend_caches(trf_job *job, int64_t pass) {
    const trf_decoder *decoder = &job->generation->decoder;
    const int64_t first = pass ? trf_prompt_length(job) + pass - 1 : 0;
    for (size_t i = 0; i < decoder->cache_count; i++)
        TRF_TRY(trf_cache_write(job->compiled->step, decoder->caches[i].name,
                                decoder->caches[i].axis, first, plan_of(job, pass)));
    return TRF_OK;
}

/* Once a pass can no longer be undone. A token that has overflowed is passed over in silence. */
static trf_status keep_pass(trf_job *job) {
    trf_generation *generation = job->generation;
    const int64_t pass = generation->done++;
    trf_plan *plan = plan_of(job, pass);
    TRF_TRY(trf_overflow_read(plan, generation->overflowed));
    TRF_TRY(trf_read_shares(plan, TRF_PORT_TOKEN_SHARES, generation->tokens[0] + pass,
                            generation->tokens[1] + pass, 1, NULL));
    if (generation->done < generation->options.max_tokens)
        TRF_TRY(extend_caches(job, pass));
    if (job->compiled->stop)
        TRF_TRY(trf_read(job->compiled->stop, TRF_PORT_ENDS, TRF_BOOL, &generation->ended, 1));
    int64_t id;
    if (job->callbacks.token && job->outputs->recipients & job->session->owns &&
        trf_read(plan, TRF_PORT_TOKEN, TRF_I64, &id, 1) == TRF_OK)
        job->callbacks.token(job->callbacks.user, id);
    return TRF_OK;
}

/* ---- Running ---- */

static trf_status feed_weights(trf_job *job, trf_plan *plan) {
    return trf_weights_feed(job->session, plan, &job->error);
}

/* The step comes first: it keeps more of the embedding, whose row no party knows, and can lend the
 * prompt's plan all that this needs. */
static trf_status set_up(trf_job *job) {
    const trf_compiled *compiled = job->compiled;
    if (compiled->step)
        TRF_TRY(trf_meter_setup(job, compiled->step, feed_weights));
    TRF_TRY(trf_job_set_up(job, compiled->plan));
    if (compiled->stop)
        TRF_TRY(trf_meter_setup(job, compiled->stop, NULL));
    trf_compiled_keep_warm(job);
    return compiled->step ? trf_caches_clear(compiled->step) : TRF_OK;
}

static trf_status deliver(trf_job *job, void *user) {
    (void)user;
    const trf_generation *generation = job->generation;
    TRF_TRY(trf_feed_shares(generation->delivery, TRF_PORT_TOKEN_SHARES, generation->tokens[0],
                            generation->tokens[1], (size_t)generation->done));
    TRF_TRY(trf_overflow_relay_feed(generation->delivery, generation->overflowed));
    TRF_TRY(trf_meter_run(job, generation->delivery));
    return trf_output_hold(job, job->outputs, generation->delivery, 0);
}

static trf_status run_generation(trf_job *job) {
    trf_generation *generation = job->generation;
    const int64_t most = generation->options.max_tokens;
    TRF_TRY(set_up(job));
    const double started = trf_now();
    while (generation->done < most && !generation->ended) {
        TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = run_pass}));
        TRF_TRY(keep_pass(job));
        const double elapsed = trf_now() - started;
        if (generation->done == 1)
            generation->prompt_seconds = elapsed;
        generation->step_seconds = elapsed - generation->prompt_seconds;
        trf_progress progress = {.done = generation->done,
                                 .total = generation->ended ? generation->done : most,
                                 .loss = NAN};
        trf_job_progress(job, progress, 0, started);
    }
    TRF_TRY(trf_generation_compile_delivery(job, generation->done));
    TRF_TRY(trf_meter_setup(job, generation->delivery, NULL));
    trf_outputs_expect(job, 1);
    TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = deliver}));
    return trf_outputs_end(job, generation->delivery);
}

static json_t *pass_report(const trf_job *job, const trf_plan *plan, double seconds) {
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    json_t *report =
        json_pack("{s:I, s:I}", "bytes", (json_int_t)cost.bytes, "rounds", (json_int_t)cost.rounds);
    if (!job->imagined)
        json_object_set_new(report, "seconds", json_real(seconds));
    return report;
}

static void report_generation(const trf_job *job, json_t *report) {
    const trf_generation *generation = job->generation;
    const int64_t steps = generation->done - 1;
    json_object_set_new(report, "prompt_length", json_integer(trf_prompt_length(job)));
    json_object_set_new(report, "tokens", json_integer(generation->done));
    json_object_set_new(report, "first_token",
                        pass_report(job, job->compiled->plan, generation->prompt_seconds));
    if (steps > 0)
        json_object_set_new(
            report, "next_token",
            pass_report(job, job->compiled->step, generation->step_seconds / (double)steps));
}

static void release_generation(trf_job *job) {
    trf_compiled_release(job);
    if (job->generation) {
        trf_plan_free(job->generation->delivery);
        job->generation->delivery = NULL;
    }
}

/* ---- In place of running ---- */

static trf_status forecast_generation(trf_job *job, trf_forecast *forecast) {
    trf_generation *generation = job->generation;
    TRF_TRY(open_all(job));
    TRF_TRY(trf_generation_compile(job));
    const trf_compiled *compiled = job->compiled;
    generation->done = generation->options.max_tokens;
    TRF_TRY(trf_generation_compile_delivery(job, generation->done));
    TRF_TRY(trf_forecast_add(job, forecast, compiled->plan, 1));
    if (compiled->step)
        TRF_TRY(trf_forecast_add(job, forecast, compiled->step, generation->done - 1));
    if (compiled->stop)
        TRF_TRY(trf_forecast_add(job, forecast, compiled->stop, generation->done));
    TRF_TRY(trf_forecast_add(job, forecast, generation->delivery, 1));
    trf_forecast_outputs(job, forecast, plan_of(job, generation->done - 1), "output");
    if (compiled->stop)
        trf_forecast_stop(job, forecast);
    return TRF_OK;
}

static trf_status open_sample(trf_job *job) {
    job->generation->is_sample = true;
    TRF_TRY(trf_decoder_find(job, &job->generation->decoder));
    TRF_TRY(trf_prompt_open(job));
    return trf_generation_compile_sample(job);
}

static trf_status feed_sample(trf_job *job, int64_t batch) {
    return trf_prompt_feed(job, job->compiled->plan, batch);
}

static const trf_job_kind generation_kind = {.command = "generate",
                                             .roles = 1 << TRF_ROLE_INPUT | 1 << TRF_ROLE_OUTPUT,
                                             .open = open_generation,
                                             .propose = propose_generation,
                                             .prepare = prepare_generation,
                                             .run = run_generation,
                                             .report = report_generation,
                                             .release = release_generation,
                                             .commit = trf_outputs_commit,
                                             .forecast = forecast_generation,
                                             .open_sample = open_sample,
                                             .feed_sample = feed_sample};

static trf_status take_options(trf_job *job, const trf_generation_options *given) {
    TRF_JOB_ALLOCATE(job, job->generation, 1);
    trf_generation_options *o = &job->generation->options;
    TRF_TRY(trf_take_sized(o, sizeof *o, given, &job->error));
    if (o->max_tokens < 0 || o->max_tokens > TRF_MAX_TOKENS || o->prompt_length < 0 ||
        o->prompt_length > TRF_MAX_TOKENS)
        return trf_job_refuse(job, "--max-tokens and --prompt-length must be from 1 to %d",
                              TRF_MAX_TOKENS);
    if (!isfinite(o->temperature) || o->temperature < 0 || o->top_k < 0)
        return trf_job_refuse(job, "--temperature and --top-k must be finite, and not negative");
    if (o->stop_count > MOST_STOP_TOKENS || (o->stop_count && !o->stop_tokens))
        return trf_job_refuse(job, "--stop takes up to %d tokens", MOST_STOP_TOKENS);
    if (o->top_k && o->temperature == 0)
        o->temperature = 1;
    return TRF_OK;
}

trf_job *trf_job_generate(trf_session *session, const trf_generation_options *options,
                          trf_error *error) {
    trf_job *job = trf_job_new(session, &generation_kind, error);
    if (!job)
        return NULL;
    (void)take_options(job, options);
    return trf_job_made(job, error);
}
