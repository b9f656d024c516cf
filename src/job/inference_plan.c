/* From an inference job to its plan, and the plans that a session keeps warm. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "graph/node.h"
#include "job/inference.h"
#include "job/output.h"
#include "job/overflow.h"
#include "job/source.h"
#include "trefoil/ops.h"

/* ---- The graph ---- */

trf_tensor *trf_take_argmax(const char *output, trf_tensor *x) {
    if (x->shape.rank == 0 || x->shape.dims[x->shape.rank - 1] == 1)
        return trf_refuse(x->graph, "--argmax needs several classes, but '%s' has the shape %s",
                          output, trf_shape_text(x->shape).text);
    trf_graph_layer(x->graph, "argmax");
    return trf_argmax(x, -1, false);
}

trf_tensor **trf_inference_build(const trf_job *job, trf_graph *graph, trf_tensor **inputs,
                                 const trf_import_options *options) {
    const trf_model *model = job->session->model;
    trf_tensor **all = trf_arena_alloc(&graph->arena, model->outputs.count, sizeof(trf_tensor *));
    trf_tensor **results = trf_arena_alloc(&graph->arena, job->output_count, sizeof(trf_tensor *));
    if (!all || !results || trf_model_build(model, graph, inputs, all, options) != TRF_OK)
        return NULL;
    for (size_t i = 0; i < job->output_count; i++) {
        results[i] = all[job->outputs[i].index];
        if (!results[i] && (job->inference->options.argmax || job->outputs[i].sharing))
            trf_refuse(graph, "the output '%s' has no elements, so it cannot %s",
                       job->outputs[i].name,
                       job->outputs[i].sharing ? "go to a sharing" : "have an --argmax");
        else if (!results[i])
            results[i] = trf_number(graph, 0);
        else if (job->inference->options.argmax)
            results[i] = trf_take_argmax(job->outputs[i].name, results[i]);
    }
    return graph->error.status ? NULL : results;
}

int64_t trf_rows_a_run(const trf_job *job, size_t source) {
    const trf_batches *batches = &job->inference->compiled->batches;
    return batches->cut[source] ? batches->size : trf_rows(job->sources[source].shape);
}

static bool writes_overflow(const trf_job *job) {
    bool any = false;
    for (size_t i = 0; i < job->output_count; i++)
        any |= job->outputs[i].guarded;
    return any;
}

static trf_status build_graph(trf_job *job, trf_graph *graph) {
    const trf_session *session = job->session;
    const trf_inference_plan *compiled = job->inference->compiled;
    const trf_batches *batches = &compiled->batches;
    trf_tensor **inputs = trf_arena_alloc(&graph->arena, job->source_count, sizeof(trf_tensor *));
    trf_shape *shapes = trf_arena_alloc(&graph->arena, job->source_count, sizeof *shapes);
    for (size_t i = 0; inputs && shapes && i < job->source_count; i++) {
        inputs[i] = trf_source_input(&job->sources[i], graph, trf_rows_a_run(job, i));
        shapes[i] = trf_with_rows(job->sources[i].shape, trf_rows_a_run(job, i));
    }
    trf_tensor **results = trf_inference_build(
        job, graph, inputs,
        TRF_IMPORT_OPTIONS(.weight = trf_weights_supply, .user = job->session,
                           .input_shapes = shapes, .output_shapes = compiled->output_shapes));
    for (size_t i = 0; results && i < job->output_count; i++) {
        trf_shape shape = compiled->output_shapes[job->outputs[i].index];
        shape = trf_shape_is_empty(shape) ? shape : results[i]->shape;
        if (batches->count > 1 && (shape.rank == 0 || shape.dims[0] != batches->size))
            return trf_job_refuse(job,
                                  "the data is more than one batch, but the output '%s' of the "
                                  "shape %s does not have a row for each row of a batch",
                                  job->outputs[i].name, trf_shape_text(shape).text);
        trf_output_attach(&job->outputs[i], results[i]);
    }
    trf_weights_prepare(session, graph);
    trf_graph_layer(graph, "guard");
    if (writes_overflow(job))
        trf_overflow_hand_out(trf_overflowed(graph));
    TRF_TRY(trf_session_use_formats(session, graph, &job->error));
    return trf_pass_on(&graph->error, &job->error);
}

static trf_status compile(trf_job *job, double latency) {
    const trf_inference_options *options = &job->inference->options;
    trf_inference_plan *compiled = job->inference->compiled;
    TRF_TRY(trf_choose_batches(job));
    trf_graph *graph = trf_graph_new();
    if (graph && build_graph(job, graph) == TRF_OK)
        compiled->plan = trf_compile_batches(
            job->party, graph,
            TRF_FLIGHT_OPTIONS(.batches = compiled->batches.count, .in_flight = options->in_flight,
                               .memory = options->flight_memory, .latency = latency));
    trf_graph_free(graph);
    if (!graph)
        return trf_fail_memory(&job->error);
    if (!compiled->plan)
        return trf_job_record(job, trf_party_error(job->party)->status);
    /* A recipient hears of an overflow batch by batch. A sharing needs one bit for all of them. */
    if (!writes_overflow(job) || compiled->batches.count == 1)
        return TRF_OK;
    graph = trf_graph_new();
    trf_overflow_tally_build(graph);
    return trf_job_compile(job, graph, &compiled->tally);
}

/* ---- Warm plans ---- */

/* A hash of all that a session's plan follows from. It is public, so the three parties find, keep
 * and drop the same plans. */
static void make_key(trf_job *job, uint8_t key[TRF_DIGEST_BYTES]) {
    const trf_inference_options *o = &job->inference->options;
    const char *text =
        trf_job_text(job, "%d %" PRId64 " %" PRId64 " %" PRIu64 " %d%s", (int)o->join, o->batch,
                     o->in_flight, o->flight_memory, o->argmax, trf_outputs_text(job));
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, TRF_DIGEST_BYTES);
    crypto_generichash_update(&hash, (const uint8_t *)text, strlen(text) + 1);
    for (size_t i = 0; i < job->source_count; i++)
        for (size_t j = 0; j < job->sources[i].part_count; j++) {
            const trf_row_part *part = &job->sources[i].parts[j];
            text = trf_job_text(job, "%zu %s %u %s", i, part->input, part->data.who,
                                trf_shape_text(part->shape).text);
            crypto_generichash_update(&hash, (const uint8_t *)text, strlen(text) + 1);
            if (part->shares)
                crypto_generichash_update(&hash, trf_share_reader_sharing(part->shares)->id, 16);
        }
    crypto_generichash_final(&hash, key, TRF_DIGEST_BYTES);
}

static trf_inference_plan *find_warm(trf_session *session, const uint8_t key[TRF_DIGEST_BYTES]) {
    for (int i = 0; i < TRF_WARM_PLANS && session->warm[i]; i++)
        if (memcmp(session->warm[i]->key, key, TRF_DIGEST_BYTES) == 0)
            return session->warm[i];
    return NULL;
}

void trf_inference_keep_warm(trf_job *job) {
    trf_inference_plan *compiled = job->inference->compiled, *moving = compiled;
    job->inference->is_warm = true;
    for (int i = 0; i < TRF_WARM_PLANS && moving; i++) {
        trf_inference_plan *older = job->session->warm[i];
        job->session->warm[i] = moving;
        moving = older == compiled ? NULL : older;
    }
    trf_inference_plan_free(moving);
}

void trf_inference_release(trf_job *job) {
    if (!job->inference)
        return;
    if (!job->inference->is_warm)
        trf_inference_plan_free(job->inference->compiled);
    job->inference->compiled = NULL;
}

void trf_inference_plan_free(trf_inference_plan *compiled) {
    if (!compiled)
        return;
    trf_plan_free(compiled->tally);
    trf_plan_free(compiled->plan);
    free(compiled);
}

static trf_inference_plan *new_plan(const uint8_t key[TRF_DIGEST_BYTES], size_t sources,
                                    size_t outputs) {
    trf_inference_plan *compiled =
        calloc(1, sizeof *compiled + outputs * sizeof(trf_shape) + sources * sizeof(bool));
    if (compiled) {
        memcpy(compiled->key, key, sizeof compiled->key);
        compiled->output_shapes = (trf_shape *)(compiled + 1);
        compiled->batches.cut = (bool *)(compiled->output_shapes + outputs);
    }
    return compiled;
}

trf_status trf_inference_compile(trf_job *job, double latency) {
    trf_inference *inference = job->inference;
    bool guarded =
        !job->party->plain && (!job->party->options.no_guard || trf_job_reads_overflow(job));
    for (trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++) {
        o->guarded = guarded && o->sharing;
        o->dtype = inference->options.argmax ? TRF_I64 : o->dtype;
    }
    uint8_t key[TRF_DIGEST_BYTES];
    make_key(job, key);
    TRF_TRY(job->error.status);
    trf_inference_plan *warm = job->stage == TRF_JOB_RAN ? find_warm(job->session, key) : NULL;
    inference->is_warm = warm != NULL;
    inference->compiled =
        warm ? warm : new_plan(key, job->source_count, job->session->model->outputs.count);
    if (!inference->compiled)
        return trf_fail_memory(&job->error);
    if (!warm)
        TRF_TRY(compile(job, latency));
    const trf_inference_plan *compiled = inference->compiled;
    for (trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++) {
        o->batch = compiled->output_shapes[o->index];
        trf_output_measure(o, compiled->plan, compiled->batches.rows);
    }
    return TRF_OK;
}
