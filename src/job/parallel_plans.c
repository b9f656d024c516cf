/* The rows that each worker takes of a batch, and the graphs of a data-parallel step. */
#include <inttypes.h>

#include "base/integers.h"
#include "job/overflow.h"
#include "job/parallel.h"
#include "mpc_ops/ops.h"
#include "mpc_ops/update.h"
#include "nn/optimizer.h"
#include "onnx/operator.h"

/* ---- Dividing the rows ---- */

/* The model as trf_choose_batch wants it. It is built as for inference, which leaves dropout out.
 */
static trf_status build_for_rows(void *user, trf_graph *graph, int64_t rows, trf_error *error) {
    trf_job *job = user;
    const trf_model *model = job->session->model;
    trf_tensor **inputs = trf_arena_alloc(&graph->arena, job->source_count, sizeof(trf_tensor *));
    trf_tensor **outputs =
        trf_arena_alloc(&graph->arena, model->outputs.count, sizeof(trf_tensor *));
    if (!inputs || !outputs)
        return trf_fail_memory(error);
    for (size_t i = 0; i + 1 < job->source_count; i++)
        inputs[i] = trf_source_stand_in(&job->sources[i], graph,
                                        trf_training_cuts(job, &job->sources[i]) ? rows : 0);
    if (trf_model_build(model, graph, inputs, outputs,
                        TRF_IMPORT_OPTIONS(.weight = trf_weights_as_public)) == TRF_OK)
        trf_output(outputs[job->training->prediction], "prediction", TRF_PARTY(1));
    return trf_pass_on(trf_graph_error(graph), error);
}

#define CANNOT_DIVIDE "workers cannot divide a batch"

static trf_status check_rows_apart(trf_job *job) {
    const trf_training *training = job->training;
    const trf_model *model = job->session->model;
    for (size_t i = 0; i < model->nodes.count; i++)
        if (trf_onnx_is(model->nodes.items[i], "BatchNormalization"))
            return trf_job_refuse(job, CANNOT_DIVIDE
                                  ": batch normalization needs the statistics of all its rows. "
                                  "Train with one worker, or normalize by layer or by group");
    /* A model that fixes its rows is applied to so many at a time, with or without workers. */
    int sizes = training->sizes[1] == training->sizes[0] ? 1 : 2;
    for (int last = 0; last < sizes && !training->fixed_rows; last++) {
        int64_t size = training->own[last].count;
        if (size &&
            trf_choose_batch(build_for_rows, job, training->sizes[last], false, &size, &job->error))
            return trf_explain(&job->error,
                               CANNOT_DIVIDE " of %" PRId64 " rows into parts of %" PRId64,
                               training->sizes[last], size);
    }
    return TRF_OK;
}

trf_status trf_parallel_divide(trf_job *job) {
    trf_training *training = job->training;
    const int64_t worker = job->party->worker, workers = job->party->worker_count;
    const int64_t unit = trf_most(training->fixed_rows, 1);
    if (training->sizes[0] < workers * unit)
        return trf_job_refuse(job,
                              "%" PRId64 " workers need at least %" PRId64 " rows in a batch, not "
                              "%" PRId64 ": raise --batch, or start fewer",
                              workers, workers * unit, training->sizes[0]);
    for (int last = 0; last < 2; last++) {
        /* A short batch leaves no worker a single row, which a Squeeze treats differently. */
        int64_t rows = training->sizes[last], units = rows / unit, takers = workers;
        if (rows < training->sizes[0] && unit == 1)
            takers = trf_least(trf_most(rows / 2, 1), workers);
        int64_t first = trf_divide_up(worker * units, takers);
        int64_t end = worker < takers ? trf_divide_up((worker + 1) * units, takers) : first;
        training->own[last] = (struct trf_own_rows){first * unit, (end - first) * unit};
    }
    TRF_JOB_ALLOCATE(job, training->parallel, 1);
    return check_rows_apart(job);
}

/* ---- The gradients ---- */

static const char *gradient_name(trf_job *job, const char *weight) {
    return trf_job_text(job, "%s#gradient", weight);
}

static trf_sum_format sum_format(const trf_job *job) {
    const trf_party *party = job->party;
    return trf_gradient_sum_format(party->options.precision, party->worker_count,
                                   party->options.rounding == TRF_ROUNDING_EXACT);
}

/* The loss is a mean. Its terms get the factor that they have in the mean of the whole batch, and
 * not two factors in a row, so that each row's gradient has the very bits that one worker gives it.
 */
static trf_gradient_list differentiate(trf_tensor *loss, int64_t rows, int64_t batch) {
    trf_tensor *terms = loss->inputs[0];
    int64_t all_terms = terms->count * batch / rows;
    trf_tensor *part = trf_scale(trf_sum(terms, TRF_ALL_AXES, false), 1 / (double)all_terms);
    return part ? trf_differentiate(part) : (trf_gradient_list){0};
}

void trf_parallel_gradients(trf_job *job, trf_tensor *loss, int64_t rows, int64_t batch) {
    trf_graph *graph = loss->graph;
    trf_gradient_list list = differentiate(loss, rows, batch);
    trf_graph_layer(graph, "gradients");
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.parameters[i]->source->name;
        trf_parameter_note_trained(job, name);
        trf_output_shared(trf_summand(list.gradients[i], sum_format(job)),
                          gradient_name(job, name));
    }
    if (job->output_count)
        trf_output_shared(trf_scale(trf_reshape(loss, TRF_SHAPE(1)), (double)rows / (double)batch),
                          TRF_LOSS_SHARES);
    trf_weights_prepare(job->session, graph);
    trf_overflow_recall(graph);
    trf_overflow_hand_out(trf_overflowed(graph));
}

/* ---- The update ---- */

static trf_status lay_out_words(trf_job *job) {
    const trf_training *training = job->training;
    trf_parallel *p = training->parallel;
    TRF_JOB_ALLOCATE(job, p->weights, training->weight_count);
    size_t place = 0, workers = (size_t)job->party->worker_count;
    for (size_t i = 0; i < training->weight_count; i++) {
        const trf_job_weight *weight = &training->weights[i];
        if (!weight->trained)
            continue;
        size_t length = (weight->stored->count + workers - 1) / workers;
        p->weights[p->weight_count++] = (trf_sliced_weight){
            weight, gradient_name(job, weight->stored->value.name), NULL, length, place};
        place += length * workers;
    }
    p->loss_place = place++;
    p->overflow_place = place++;
    p->words_each = place;
    TRF_JOB_ALLOCATE(job, p->words, 2 * p->words_each);
    return TRF_OK;
}

static trf_gradient_list take_gradients(trf_job *job, trf_graph *graph) {
    const trf_parallel *p = job->training->parallel;
    trf_tensor **room = trf_arena_alloc(&graph->arena, 2 * p->weight_count, sizeof(trf_tensor *));
    if (!room)
        return (trf_gradient_list){0};
    trf_gradient_list list = {room, room + p->weight_count, p->weight_count};
    int64_t slices = trf_updates_from_whole(job) ? job->party->worker_count : 1;
    for (size_t i = 0; i < list.count; i++) {
        const trf_sliced_weight *w = &p->weights[i];
        list.parameters[i] =
            trf_parameter(graph, w->weight->stored->value.name, TRF_SHAPE((int64_t)w->length),
                          TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_EXISTING));
        list.gradients[i] =
            trf_refine(trf_input_shared(graph, w->gradient, TRF_SHAPE(slices * (int64_t)w->length),
                                        TRF_REAL, sum_format(job).frac, false));
    }
    return list;
}

/* The parameters that the optimizer adds to the graph are the weight's state. */
static trf_status update_slice(trf_job *job, trf_sliced_weight *w, trf_tensor *parameter,
                               trf_tensor *gradient, const trf_optimizer_options *optimizer) {
    trf_parallel *p = job->training->parallel;
    const trf_graph *graph = parameter->graph;
    int64_t first = job->party->worker * (int64_t)w->length;
    if (trf_updates_from_whole(job))
        gradient = trf_slice(gradient, 0, first, first + (int64_t)w->length, 1);
    size_t before = graph->named.count;
    trf_update(parameter, gradient, optimizer);
    p->parameters_each = 1 + graph->named.count - before;
    TRF_JOB_ALLOCATE(job, w->parameters, p->parameters_each);
    w->parameters[0] = w->weight->stored->value.name;
    for (size_t i = before; i < graph->named.count; i++)
        w->parameters[1 + i - before] =
            trf_job_text(job, "%s", graph->named.items[i]->source->name);
    return job->error.status;
}

static void build_update(trf_job *job, trf_graph *graph) {
    const trf_parallel *p = job->training->parallel;
    trf_optimizer_options optimizer;
    trf_graph_layer(graph, "optimizer");
    trf_gradient_list list = take_gradients(job, graph);
    if (!trf_optimizer_settle(graph, &job->training->optimizer, &optimizer))
        return;
    trf_clip(graph, list, &optimizer);
    for (size_t i = 0; i < list.count; i++)
        if (update_slice(job, &p->weights[i], list.parameters[i], list.gradients[i], &optimizer))
            return;
    trf_overflow_if_any(graph);
    trf_overflow_hand_out(trf_overflowed(graph));
}

/* In the update, the loss would be withheld for an overflow in this trio's slices and not in the
 * others, and so tell where that was. */
static void build_loss(trf_job *job, trf_graph *graph) {
    trf_output_attach(&job->outputs[0],
                      trf_input_shared(graph, TRF_LOSS_SHARES, TRF_SHAPE(1), TRF_REAL,
                                       job->party->options.precision, false));
    trf_overflow_if_any(graph);
}

static trf_status compile(trf_job *job, void (*build)(trf_job *, trf_graph *), trf_plan **plan) {
    trf_graph *graph = trf_graph_new();
    if (graph)
        build(job, graph);
    return trf_job_compile(job, graph, plan);
}

trf_status trf_parallel_compile_rest(trf_job *job) {
    trf_parallel *p = job->training->parallel;
    TRF_TRY(lay_out_words(job));
    TRF_TRY(compile(job, build_update, &p->update));
    return trf_reveals_losses(job) ? compile(job, build_loss, &p->loss) : TRF_OK;
}
