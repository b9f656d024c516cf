/* Which of a model's weights a training job keeps as parameters, and their way into those. */
#include <string.h>

#include "base/dtype.h"
#include "graph/node.h"
#include "job/overflow.h"
#include "job/training.h"
#include "runtime/plan.h"
#include "trefoil/ops.h"

static bool matches_any(const char *const *patterns, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (trf_matches(patterns[i], name))
            return true;
    return false;
}

static trf_status check_patterns(trf_job *job, const char *option, const char *const *patterns,
                                 size_t count) {
    const trf_training *training = job->training;
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < training->weight_count &&
               !trf_matches(patterns[i], training->weights[at].stored->value.name))
            at++;
        if (at == training->weight_count)
            return trf_job_refuse(job, "%s: no weight matches '%s'; `trefoil cost` lists them",
                                  option, patterns[i]);
    }
    return TRF_OK;
}

/* A batch norm's statistics have no gradient, but a step updates them. */
static bool is_parameter(const trf_job *job, const trf_onnx_stored *stored) {
    const trf_training_options *o = &job->training->options;
    const char *name = stored->value.name;
    if (matches_any(o->freeze, o->freeze_count, name) ||
        (o->train_only_count && !matches_any(o->train_only, o->train_only_count, name)))
        return false;
    return stored->value.kind == TRF_REAL &&
           (stored->statistic || !trf_onnx_is_untrainable(job->session->model, stored));
}

trf_status trf_parameters_choose(trf_job *job) {
    trf_training *training = job->training;
    const trf_session *session = job->session;
    TRF_JOB_ALLOCATE(job, training->weights, session->model->listed.count);
    const trf_onnx_stored *stored;
    bool any_real = false;
    for (size_t index = 0; (stored = trf_next_weight(session->model, &index));) {
        training->weights[training->weight_count++] =
            (trf_job_weight){stored, index - 1, trf_owner_of(session, stored->value.name),
                             .parameter = is_parameter(job, stored)};
        any_real |= stored->value.kind == TRF_REAL;
    }
    if (!any_real)
        return trf_job_refuse(job, "%s has no weights to train; see --secret",
                              session->owners[0].data.path);
    const trf_training_options *o = &training->options;
    TRF_TRY(check_patterns(job, "--freeze", o->freeze, o->freeze_count));
    return check_patterns(job, "--train-only", o->train_only, o->train_only_count);
}

/* ---- In graphs ---- */

/* A scalar is stored as a parameter of one element. A copy of a sharing's weight has its fraction
 * bits. */
static trf_tensor *declare(const trf_job_weight *weight, trf_graph *graph, bool copy,
                           trf_parameter_options options) {
    const trf_model_value *value = &weight->stored->value;
    const trf_shared_tensor *shared =
        copy && weight->owner->shares
            ? trf_share_reader_find(weight->owner->shares, value->name, &(trf_error){0})
            : NULL;
    options.size = sizeof options;
    options.dtype = TRF_F64;
    options.fraction_bits = shared ? shared->fraction_bits : 0;
    return trf_parameter(graph,
                         copy ? trf_text(&graph->arena, "%s:untrained", value->name) : value->name,
                         value->shape.rank ? value->shape : TRF_SHAPE(1), &options);
}

trf_tensor *trf_parameter_of(const trf_job_weight *weight, trf_graph *graph, bool copy) {
    return declare(
        weight, graph, copy,
        (trf_parameter_options){.init = TRF_INIT_EXISTING, .frozen = weight->stored->statistic});
}

trf_tensor *trf_parameters_supply(void *user, trf_graph *graph, const trf_model_value *value) {
    const trf_job *job = user;
    const trf_job_weight *weight = job->training->weights;
    while (&weight->stored->value != value)
        weight++;
    if (!weight->parameter)
        return trf_weights_supply(job->session, graph, value);
    trf_tensor *parameter = trf_parameter_of(weight, graph, false);
    return value->shape.rank ? parameter : trf_reshape(parameter, value->shape);
}

void trf_parameter_note_trained(trf_job *job, const char *name) {
    for (size_t i = 0; i < job->training->weight_count; i++) {
        trf_job_weight *weight = &job->training->weights[i];
        weight->trained |= strcmp(weight->stored->value.name, name) == 0;
    }
}

void trf_parameters_note_trained(trf_job *job, const trf_graph *graph) {
    for (size_t i = 0; i < graph->sinks.count; i++)
        if (graph->sinks.items[i].parameter)
            trf_parameter_note_trained(job, graph->sinks.items[i].parameter->source->name);
}

/* ---- Their first values ---- */

static void fill_from_shares(trf_job *job, const trf_job_weight *weight, trf_graph *graph,
                             bool copy) {
    trf_tensor *parameter = declare(weight, graph, copy, (trf_parameter_options){0});
    trf_tensor *shares = trf_weights_supply(job->session, graph, &weight->stored->value);
    trf_assign(parameter, trf_reshape(shares, trf_tensor_shape(parameter)));
}

/* The assignment changes nothing, but a plan initializes only the parameters that it uses. */
static void fill_from_owner(trf_job *job, const trf_job_weight *weight, trf_graph *graph,
                            bool copy) {
    const trf_onnx_stored *stored = weight->stored;
    trf_arena scratch = {.error = &job->error};
    double *values = trf_weight_values(job->session, stored)
                         ? trf_arena_alloc(&scratch, stored->count, sizeof *values)
                         : NULL;
    if (values)
        trf_load_doubles(stored->value.dtype, stored->data, 0, stored->count, values);
    trf_tensor *parameter =
        declare(weight, graph, copy,
                (trf_parameter_options){
                    .init = TRF_INIT_ARRAY, .owner = weight->owner->data.who, .data = values});
    trf_assign(parameter, parameter);
    trf_arena_free(&scratch);
}

static trf_status compile_fill(trf_job *job, trf_weight_filter *wanted, bool copy,
                               trf_plan **plan) {
    const trf_training *training = job->training;
    trf_graph *graph = trf_graph_new();
    if (!graph)
        return trf_fail_memory(&job->error);
    for (size_t i = 0; i < training->weight_count; i++) {
        const trf_job_weight *weight = &training->weights[i];
        if (wanted(job, weight))
            (weight->owner->shares ? fill_from_shares : fill_from_owner)(job, weight, graph, copy);
    }
    trf_weights_prepare(job->session, graph);
    trf_overflow_keep(graph);
    return trf_job_compile(job, graph, plan);
}

static trf_status fill(trf_job *job, trf_weight_filter *wanted, bool copy) {
    trf_plan *plan = NULL;
    TRF_TRY(compile_fill(job, wanted, copy, &plan));
    trf_status status = trf_job_record(job, trf_weights_feed(job->session, plan, &job->error));
    if (status == TRF_OK)
        status = trf_job_record(job, trf_meter_run_once(job, plan));
    trf_plan_free(plan);
    return status;
}

static bool is_in_steps(const trf_job *job, const trf_job_weight *weight) {
    (void)job;
    return weight->parameter;
}

trf_status trf_parameters_fill(trf_job *job) {
    return fill(job, is_in_steps, false);
}

trf_status trf_parameters_check(trf_job *job) {
    trf_plan *plan = NULL;
    TRF_TRY(compile_fill(job, is_in_steps, false, &plan));
    trf_status status = trf_job_record(job, trf_plan_check_weights(plan));
    trf_plan_free(plan);
    return status;
}

static trf_status fill_copies(trf_job *job, void *wanted) {
    return fill(job, *(trf_weight_filter **)wanted, true);
}

trf_status trf_parameters_fill_copies(trf_job *job, trf_weight_filter *wanted) {
    for (size_t i = 0; i < job->training->weight_count; i++)
        if (wanted(job, &job->training->weights[i]))
            return trf_stretch_run(
                job,
                (trf_stretch){.work = fill_copies, .user = &wanted, .changes_parameters = true});
    return TRF_OK;
}
