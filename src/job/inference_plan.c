/* From an inference job to its plan. */
#include <inttypes.h>

#include "base/integers.h"
#include "graph/node.h"
#include "job/inference.h"
#include "job/output.h"
#include "job/overflow.h"
#include "job/source.h"
#include "trefoil/ops.h"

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
    const trf_batches *batches = &job->compiled->batches;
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
    const trf_compiled *compiled = job->compiled;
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
    trf_compiled *compiled = job->compiled;
    TRF_TRY(trf_choose_batches(job));
    int64_t each = trf_divide_up(compiled->batches.count, job->party->worker_count);
    trf_graph *graph = trf_graph_new();
    if (graph && build_graph(job, graph) == TRF_OK)
        compiled->plan = trf_compile_batches(
            job->party, graph,
            TRF_FLIGHT_OPTIONS(.batches = each, .in_flight = options->in_flight,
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

trf_status trf_inference_compile(trf_job *job, double latency) {
    const trf_inference_options *options = &job->inference->options;
    trf_outputs_guard(job);
    for (size_t i = 0; options->argmax && i < job->output_count; i++)
        job->outputs[i].dtype = TRF_I64;
    TRF_TRY(
        trf_compiled_find(job, trf_job_text(job, "%d %" PRId64 " %" PRId64 " %" PRIu64 " %d",
                                            (int)options->join, options->batch, options->in_flight,
                                            options->flight_memory, options->argmax)));
    if (!job->compiled->is_warm)
        TRF_TRY(compile(job, latency));
    const trf_compiled *compiled = job->compiled;
    for (trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++) {
        o->batch = compiled->output_shapes[o->index];
        trf_output_measure(o, compiled->plan, compiled->batches.rows);
    }
    return TRF_OK;
}
