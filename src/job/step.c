/* One step of training as a plan: its batch, the model, the loss and the optimizer. */
#include <inttypes.h>

#include "base/integers.h"
#include "graph/node.h"
#include "job/overflow.h"
#include "job/parallel.h"
#include "trefoil/ops.h"

/* ---- Batches ---- */

bool trf_training_cuts(const trf_job *job, const trf_row_source *source) {
    return source->shape.rank > 0 && !source->constant &&
           trf_rows(source->shape) == job->training->rows;
}

static trf_status choose_batches(trf_job *job) {
    trf_training *training = job->training;
    const trf_row_source *labels = trf_labels_of(job);
    training->rows = trf_rows(labels->shape);
    bool any_cut = false;
    for (const trf_row_source *source = job->sources; source < labels; source++) {
        int64_t declared = source->wanted.shape.rank > 0 ? source->wanted.shape.dims[0] : -1;
        bool cut = trf_training_cuts(job, source), last = source + 1 == labels;
        any_cut |= cut;
        if (cut && declared > 0)
            training->fixed_rows = declared;
        if (!cut &&
            ((source->shape.rank && !source->constant && declared != trf_rows(source->shape)) ||
             (last && !any_cut)))
            return trf_job_refuse(
                job, "'%s' has %" PRId64 " rows of data, but there are %" PRId64 " rows of labels",
                source->wanted.name, trf_rows(source->shape), training->rows);
    }
    int64_t unit = training->fixed_rows ? training->fixed_rows : 1;
    int64_t used = training->rows / unit * unit, batch = trf_least(training->options.batch, used);
    if (!used || batch % unit)
        return trf_job_refuse(job,
                              "the model takes %" PRId64 " rows at a time, so --batch must be a "
                              "multiple of that, and the data must have as many",
                              unit);
    training->epoch_steps = trf_divide_up(used, batch);
    training->sizes[0] = batch;
    training->sizes[1] = used - (training->epoch_steps - 1) * batch;
    for (int last = 0; last < 2; last++)
        training->own[last].count = training->sizes[last];
    return job->party->worker_count > 1 ? trf_parallel_divide(job) : TRF_OK;
}

/* ---- The model ---- */

static trf_tensor **tensors(trf_graph *graph, size_t count) {
    return trf_arena_alloc(&graph->arena, count, sizeof(trf_tensor *));
}

static trf_tensor *apply_model(trf_job *job, trf_graph *graph, trf_tensor *const *inputs) {
    const trf_model *model = job->session->model;
    trf_tensor **outputs = tensors(graph, model->outputs.count);
    if (!outputs || trf_model_build(model, graph, inputs, outputs,
                                    TRF_IMPORT_OPTIONS(.training = true, .user = job,
                                                       .weight = trf_parameters_supply)))
        return NULL;
    return outputs[job->training->prediction];
}

/* A model that fixes its number of rows is applied to each slice of the batch. */
static trf_tensor *predict(trf_job *job, trf_graph *graph, int64_t rows) {
    int64_t fixed = job->training->fixed_rows;
    size_t count = job->source_count - 1, slices = fixed ? (size_t)(rows / fixed) : 1;
    trf_tensor **whole = tensors(graph, count), **sliced = tensors(graph, count);
    trf_tensor **results = tensors(graph, slices);
    if (!whole || !sliced || !results)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const trf_row_source *source = &job->sources[i];
        whole[i] = trf_source_input(
            source, graph, trf_training_cuts(job, source) ? rows : trf_rows(source->shape));
    }
    if (slices == 1)
        return apply_model(job, graph, whole);
    for (size_t s = 0; s < slices; s++) {
        int64_t first = (int64_t)s * fixed;
        for (size_t i = 0; i < count; i++)
            sliced[i] = trf_training_cuts(job, &job->sources[i])
                            ? trf_slice(whole[i], 0, first, first + fixed, 1)
                            : whole[i];
        results[s] = apply_model(job, graph, sliced);
    }
    return trf_concat(results, slices, 0);
}

/* ---- The step ---- */

static void optimize(trf_job *job, trf_tensor *loss) {
    trf_graph *graph = loss->graph;
    trf_optimize(graph, loss, &job->training->optimizer);
    trf_parameters_note_trained(job, graph);
    trf_weights_prepare(job->session, graph);
    trf_overflow_keep(graph);
    if (job->output_count)
        trf_output_attach(&job->outputs[0], trf_reshape(loss, TRF_SHAPE(1)));
}

static trf_status compile_step(trf_job *job, bool last) {
    trf_training *training = job->training;
    int64_t rows = training->own[last].count;
    trf_graph *graph = trf_graph_new();
    trf_tensor *prediction = graph ? predict(job, graph, rows) : NULL;
    trf_tensor *loss = prediction ? trf_loss_of(job, prediction, rows, !last) : NULL;
    if (loss && training->parallel)
        trf_parallel_gradients(job, loss, rows, training->sizes[last]);
    else if (loss)
        optimize(job, loss);
    return trf_job_compile(job, graph, &training->plans[last]);
}

trf_status trf_steps_compile(trf_job *job) {
    trf_training *training = job->training;
    TRF_TRY(choose_batches(job));
    TRF_TRY(compile_step(job, false));
    if (training->sizes[1] == training->sizes[0])
        training->plans[1] = training->plans[0];
    else if (training->own[1].count && compile_step(job, true))
        return trf_explain(&job->error, "the last batch, of %" PRId64 " rows", training->sizes[1]);
    return training->parallel ? trf_parallel_compile_rest(job) : TRF_OK;
}

/* ---- Running it ---- */

trf_status trf_step_feed(trf_job *job, const int64_t *rows, bool last) {
    const struct trf_own_rows own = job->training->own[last];
    trf_plan *plan = job->training->plans[last];
    for (trf_row_source *source = job->sources; source < job->sources + job->source_count; source++)
        TRF_TRY(trf_training_cuts(job, source)
                    ? trf_source_feed(job, source, plan, rows + own.first, own.count)
                    : trf_source_feed_from(job, source, plan, 0, trf_rows(source->shape)));
    return TRF_OK;
}

trf_status trf_step_run(trf_job *job, trf_plan *plan, double *loss) {
    TRF_TRY(trf_meter_run(job, plan));
    trf_job_output *losses = &job->outputs[0];
    if (!trf_reveals_losses(job) || !(losses->recipients & job->session->owns))
        return TRF_OK;
    TRF_TRY(trf_output_hold(job, losses, plan, 0));
    *loss = losses->held_values[losses->held - 1];
    return TRF_OK;
}
