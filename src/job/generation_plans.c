/* The graphs and plans of a generation. */
#include <inttypes.h>

#include "graph/node.h"
#include "job/generation.h"
#include "job/output.h"
#include "job/overflow.h"
#include "job/source.h"
#include "trefoil/ops.h"

/* ---- A pass ---- */

static trf_tensor *cached_past(const trf_decoder_cache *cache, trf_tensor *window) {
    trf_shape shape = trf_decoder_cache_shape(cache, window->count);
    return trf_gather(trf_cache(window->graph, cache->name, shape), window, cache->axis);
}

/* It leaves the new positions of the caches in `caches`, and gives the logits. */
static trf_tensor *build_pass(trf_job *job, trf_graph *graph, bool is_step, trf_tensor ***caches) {
    const trf_decoder *decoder = &job->generation->decoder;
    const trf_parties keeper = trf_prompt_keeper(job);
    const int64_t tokens = is_step ? 1 : trf_prompt_length(job);
    const int64_t past = trf_past_length(job, is_step);
    trf_decoder_pass pass = {0};
    trf_graph_layer(graph, "prompt");
    pass.ids = is_step ? trf_input_shared(graph, TRF_PORT_TOKEN_SHARES, TRF_SHAPE(1), TRF_INTEGER,
                                          0, false)
                       : trf_source_input(job->sources, graph, trf_rows(job->sources->shape));
    pass.ids = trf_reshape(pass.ids, TRF_SHAPE(1, tokens));
    /* An owner refuses a negative id, which a lookup would count from the end. */
    if (!is_step && job->sources->parts->shares)
        trf_overflow_if(trf_sum(trf_less(pass.ids, trf_integer(graph, 0)), TRF_ALL_AXES, false));
    pass.positions =
        trf_input_kind(graph, TRF_PORT_POSITIONS, TRF_SHAPE(1, tokens), keeper, TRF_INTEGER);
    pass.mask = trf_input_kind(graph, TRF_PORT_MASK, TRF_SHAPE(1, past + tokens), keeper, TRF_BIT);

    trf_graph_layer(graph, "cache");
    trf_tensor *window =
        is_step ? trf_input_kind(graph, TRF_PORT_WINDOW, TRF_SHAPE(past), TRF_PUBLIC, TRF_INTEGER)
                : NULL;
    *caches = pass.caches =
        trf_arena_alloc(&graph->arena, decoder->cache_count, sizeof(trf_tensor *));
    for (size_t i = 0; !graph->error.status && i < decoder->cache_count; i++)
        pass.caches[i] = window ? cached_past(&decoder->caches[i], window)
                                : trf_broadcast_to(trf_number(graph, 0), decoder->caches[i].shape);
    return trf_decoder_build(job, decoder, graph, pass);
}

static trf_tensor *choose_token(const trf_generation_options *options, trf_tensor *logits) {
    trf_tensor *last = trf_last_logits(logits);
    trf_graph_layer(logits->graph, "sampling");
    return trf_reshape(trf_sample(last, options->temperature, options->top_k), TRF_SHAPE(1));
}

/* After an overflow the token means nothing, and so must not decide what the parties do. */
static trf_tensor *ends_text(const trf_generation_options *options, trf_tensor *token,
                             int64_t vocabulary) {
    trf_graph *graph = trf_tensor_graph(token);
    trf_tensor *ends = NULL;
    for (size_t i = 0; i < options->stop_count; i++) {
        if (options->stop_tokens[i] < 0 || options->stop_tokens[i] >= vocabulary)
            return trf_refuse(graph,
                              "--stop: the model's tokens are 0 to %" PRId64 ", not %" PRId64,
                              vocabulary - 1, options->stop_tokens[i]);
        trf_tensor *is_this = trf_equal(token, trf_integer(graph, options->stop_tokens[i]));
        ends = ends ? trf_or(ends, is_this) : is_this;
    }
    return trf_and(ends, trf_not(trf_overflowed(graph)));
}

static void add_results(trf_job *job, trf_tensor *logits, trf_tensor **caches) {
    const trf_generation *generation = job->generation;
    trf_graph *graph = logits->graph;
    const int64_t vocabulary = logits->shape.dims[2];
    const int precision = job->party->options.precision;
    if (vocabulary - 1 > (int64_t)1 << (60 - 2 * precision))
        (void)trf_job_refuse(job,
                             "the model has %" PRId64
                             " tokens, but integers go only up to 2^%d at a "
                             "precision of %d bits: use a lower --precision",
                             vocabulary, 60 - 2 * precision, precision);
    trf_tensor *token = choose_token(&generation->options, logits);
    if (job->outputs->recipients)
        trf_output(token, TRF_PORT_TOKEN, job->outputs->recipients);
    trf_output_shared(token, TRF_PORT_TOKEN_SHARES);
    if (generation->options.stop_count)
        trf_output_shared(ends_text(&generation->options, token, vocabulary), TRF_PORT_ENDS);
    trf_graph_layer(graph, "cache");
    for (size_t i = 0; generation->options.max_tokens > 1 && i < generation->decoder.cache_count;
         i++)
        trf_output_for_cache(caches[i], generation->decoder.caches[i].name);
    trf_overflow_relay(graph);
}

static trf_status compile_pass(trf_job *job, bool is_step, trf_plan **plan) {
    trf_graph *graph = trf_graph_new();
    trf_tensor **caches, *logits = graph ? build_pass(job, graph, is_step, &caches) : NULL;
    if (logits)
        add_results(job, logits, caches);
    return trf_job_compile(job, graph, plan);
}

/* ---- The job's plans ---- */

/* A plan of its own, since the recipients of a pass's outputs also learn whether it overflowed. */
static trf_status compile_stop(trf_job *job) {
    trf_graph *graph = trf_graph_new();
    trf_graph_layer(graph, "stop");
    trf_output(trf_input_shared(graph, TRF_PORT_ENDS, TRF_SHAPE(1), TRF_BIT, 0, false),
               TRF_PORT_ENDS, TRF_PUBLIC);
    return trf_job_compile(job, graph, &job->compiled->stop);
}

trf_status trf_generation_compile(trf_job *job) {
    const trf_generation_options *options = &job->generation->options;
    trf_outputs_guard(job);
    TRF_TRY(trf_compiled_find(job, trf_generation_options_text(job)));
    if (job->compiled->is_warm)
        return TRF_OK;
    TRF_TRY(compile_pass(job, false, &job->compiled->plan));
    if (options->max_tokens > 1)
        TRF_TRY(compile_pass(job, true, &job->compiled->step));
    return options->stop_count ? compile_stop(job) : TRF_OK;
}

trf_status trf_generation_compile_sample(trf_job *job) {
    TRF_TRY(trf_compiled_find(job, ""));
    job->compiled->batches.count = 1;
    trf_graph *graph = trf_graph_new();
    trf_tensor **caches, *logits = graph ? build_pass(job, graph, false, &caches) : NULL;
    if (logits)
        trf_output(logits, "logits", TRF_PARTY(1));
    return trf_job_compile(job, graph, &job->compiled->plan);
}

trf_status trf_generation_compile_delivery(trf_job *job, int64_t tokens) {
    trf_graph *graph = trf_graph_new();
    trf_output_attach(job->outputs, trf_input_shared(graph, TRF_PORT_TOKEN_SHARES,
                                                     TRF_SHAPE(tokens), TRF_INTEGER, 0, false));
    trf_overflow_relay(graph);
    TRF_TRY(trf_job_compile(job, graph, &job->generation->delivery));
    trf_output_measure(job->outputs, job->generation->delivery, 0);
    return TRF_OK;
}

const char *trf_generation_options_text(trf_job *job) {
    const trf_generation_options *o = &job->generation->options;
    return trf_job_text(job, "%" PRId64 " %" PRId64 " %a %" PRId64 " %s", o->max_tokens,
                        o->prompt_length, o->temperature, o->top_k,
                        trf_hex(&job->arena, (const uint8_t *)o->stop_tokens,
                                o->stop_count * sizeof *o->stop_tokens));
}
