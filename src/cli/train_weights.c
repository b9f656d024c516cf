/* A model's weights on their way into the parties' parameters, and out again after training. */
#include <fnmatch.h>
#include <string.h>

#include "cli/training.h"
#include "trefoil/ops.h"

/* The importer stores a scalar as a parameter of one element. */
static trf_shape parameter_shape(const trf_model_value *weight) {
    return weight->shape.rank ? weight->shape : TRF_SHAPE(1);
}

static size_t count_of(const trf_model_value *weight) {
    return (size_t)trf_shape_count(weight->shape);
}

static const char *architecture_path(const cli_training *job) {
    return cli_format("%s.onnx", job->spec->save.path);
}

trf_status cli_weights_check(cli_training *job, trf_public_key *sealed_to) {
    const cli_file *save = &job->spec->save, *source = &job->spec->model.file;
    cli_party *self = job->self;
    const trf_model_value *weight;
    bool any_real = false;
    for (size_t index = 0; (weight = cli_next_weight(job->model.model, &index));)
        any_real |= weight->kind == TRF_REAL;
    if (!any_real)
        return cli_refuse(self->error, "%s has no weights to train; see --secret", source->path);
    if (save->who != CLI_SHARED)
        return cli_writes(self, save) ? cli_check_writable(save->path, self->error) : TRF_OK;
    /* Three files cannot be replaced at one stroke. */
    if (cli_same_file(cli_format("%s.%d", save->path, self->number),
                      cli_format("%s.%d", source->path, self->number)))
        return cli_refuse(self->error,
                          "a failure while replacing %s would lose it: --save needs "
                          "another name",
                          source->path);
    CLI_TRY(cli_sharing_prepare(self, save->path, job->spec->seal_to, sealed_to));
    return cli_check_writable(architecture_path(job), self->error);
}

static trf_tensor *held_weight(trf_graph *graph, const trf_model_value *weight) {
    return trf_parameter(
        graph, weight->name, parameter_shape(weight),
        TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_EXISTING, .frozen = true));
}

trf_status cli_weights_freeze(const cli_training *job, trf_graph *graph) {
    for (size_t i = 0; i < job->spec->freeze.count; i++) {
        const char *pattern = job->spec->freeze.items[i];
        const trf_model_value *weight;
        size_t matches = 0;
        for (size_t index = 0; (weight = cli_next_weight(job->model.model, &index));)
            if (strcmp(pattern, weight->name) == 0 || fnmatch(pattern, weight->name, 0) == 0) {
                held_weight(graph, weight);
                matches++;
            }
        if (!matches)
            return cli_refuse(job->self->error,
                              "--freeze: no weight matches '%s'; `trefoil cost` lists them",
                              pattern);
    }
    return TRF_OK;
}

/* ---- In ---- */

static void load_shares(const trf_import_options *import, trf_graph *graph,
                        const trf_model_value *weight) {
    trf_shape shape = parameter_shape(weight);
    trf_tensor *parameter =
        trf_parameter(graph, weight->name, shape, TRF_PARAMETER_OPTIONS(.dtype = TRF_F64));
    trf_tensor *shares = import->weight(import->user, graph, weight);
    trf_assign(parameter, trf_reshape(shares, shape));
}

/* The assignment changes nothing, but a plan initializes only the parameters that it uses. */
static trf_status load_values(const cli_training *job, trf_graph *graph,
                              const trf_model_value *weight) {
    trf_parties owner = job->spec->model.file.who;
    cli_kept *mark = cli_mark();
    double *values = owner & job->self->owns ? cli_alloc(count_of(weight), sizeof *values) : NULL;
    if (values)
        CLI_TRY(trf_model_get(job->model.model, weight->name, values, count_of(weight),
                              job->self->error));
    trf_tensor *parameter =
        trf_parameter(graph, weight->name, parameter_shape(weight),
                      TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_ARRAY,
                                            .owner = owner, .data = values));
    trf_assign(parameter, parameter);
    cli_unwind(mark);
    return TRF_OK;
}

trf_status cli_weights_load(cli_training *job) {
    cli_kept *mark = cli_mark();
    trf_graph *graph;
    trf_plan *plan;
    const trf_model_value *weight;
    CLI_TRY(CLI_KEEP(graph = trf_graph_new(), trf_graph_free, job->self->error));
    trf_import_options import = cli_model_import(&job->model);
    for (size_t index = 0; (weight = cli_next_weight(job->model.model, &index));)
        if (import.weight)
            load_shares(&import, graph, weight);
        else
            CLI_TRY(load_values(job, graph, weight));
    cli_model_inherit_overflow(&job->model, graph);
    cli_overflow_keep(graph);
    CLI_TRY(cli_compile(job->self, graph, &plan));
    CLI_TRY(cli_model_feed(job->self, &job->model, plan));
    CLI_TRY(trf_run(plan));
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    job->meter.setup_bytes += cost.setup_bytes + cost.bytes;
    job->meter.setup_rounds += cost.setup_rounds + cost.rounds;
    cli_unwind(mark);
    return TRF_OK;
}

/* ---- Out ---- */

static bool saves_overflow(const cli_training *job) {
    return job->spec->save.who == CLI_SHARED &&
           (!job->self->options.no_guard ||
            cli_reads_overflow(&job->model, job->sources, job->source_count));
}

trf_status cli_weights_compile_save(cli_training *job, trf_plan **plan) {
    trf_graph *graph;
    const trf_model_value *weight;
    CLI_TRY(CLI_KEEP(graph = trf_graph_new(), trf_graph_free, job->self->error));
    trf_graph_layer(graph, "--save");
    for (size_t index = 0; (weight = cli_next_weight(job->model.model, &index));) {
        trf_tensor *parameter = held_weight(graph, weight);
        if (job->spec->save.who == CLI_SHARED)
            trf_output_shared(parameter, weight->name);
        else
            trf_output(parameter, weight->name, job->spec->save.who);
    }
    trf_tensor *overflowed = cli_overflow_keep(graph);
    if (saves_overflow(job))
        cli_overflow_hand_out(overflowed);
    return cli_compile(job->self, graph, plan);
}

static trf_status start_sharing(cli_training *job, trf_public_key sealed_to,
                                trf_share_writer **writer) {
    const trf_model *model = job->model.model;
    trf_shared_tensor *tensors =
        cli_alloc(cli_model_count(model, trf_model_stored), sizeof *tensors);
    uint8_t digest[32];
    trf_model_digest(model, digest);
    trf_sharing sharing = *TRF_SHARING(.tensors = tensors, .note = digest, .note_bytes = 32);
    const trf_model_value *weight;
    for (size_t index = 0; (weight = cli_next_weight(model, &index));) {
        trf_parameter_info info = {.size = sizeof info};
        trf_parameter_find(job->self->party, weight->name, &info);
        tensors[sharing.tensor_count++] =
            (trf_shared_tensor){weight->name, weight->shape, TRF_REAL, info.fraction_bits};
    }
    return cli_sharing_create(job->self, job->spec->save.path, sharing, sealed_to,
                              saves_overflow(job), writer);
}

/* Into the share file if there is one, and otherwise into the model. */
static trf_status store_weight(cli_training *job, trf_plan *plan, const trf_model_value *weight,
                               trf_share_writer *writer) {
    trf_error *error = job->self->error;
    cli_kept *mark = cli_mark();
    size_t count = count_of(weight);
    if (writer) {
        uint64_t *words = cli_alloc(count, 2 * sizeof *words);
        CLI_TRY(trf_read_shares(plan, weight->name, words, words + count, count, NULL));
        CLI_TRY(trf_share_writer_write(writer, words, words + count, count, error));
    } else {
        double *values = cli_alloc(count, sizeof *values);
        trf_status status = trf_read(plan, weight->name, TRF_F64, values, count);
        if (status == TRF_ERROR_RANGE)
            return cli_fail(error, status,
                            "values left their range, so the model is wrong and is not "
                            "written. " CLI_TRAINING_REMEDY);
        CLI_TRY(status);
        CLI_TRY(trf_model_set(job->model.model, weight->name, values, count, error));
    }
    cli_unwind(mark);
    return TRF_OK;
}

static trf_status store_weights(cli_training *job, trf_plan *plan, trf_share_writer *writer) {
    const trf_model_value *weight;
    for (size_t index = 0; (weight = cli_next_weight(job->model.model, &index));)
        CLI_TRY(store_weight(job, plan, weight, writer));
    return TRF_OK;
}

static trf_status save_shares(cli_training *job, trf_plan *plan, trf_public_key sealed_to) {
    cli_party *self = job->self;
    trf_share_writer *writer;
    CLI_TRY(start_sharing(job, sealed_to, &writer));
    CLI_TRY(store_weights(job, plan, writer));
    if (saves_overflow(job))
        CLI_TRY(cli_overflow_write(plan, writer, self->error));
    CLI_TRY(cli_finish(&job->meter));
    CLI_TRY(trf_share_writer_commit(writer, self->error));
    if (!self->speaks)
        return TRF_OK;
    return trf_model_save(job->model.model, architecture_path(job), true, self->error);
}

/* The recipient looks at its result only after the job, so that the others learn nothing of it. */
static trf_status save_values(cli_training *job, trf_plan *plan) {
    cli_party *self = job->self;
    CLI_TRY(cli_finish(&job->meter));
    CLI_TRY(cli_sink_status(self, &job->losses));
    if (!cli_writes(self, &job->spec->save))
        return TRF_OK;
    CLI_TRY(store_weights(job, plan, NULL));
    return trf_model_save(job->model.model, job->spec->save.path, false, self->error);
}

trf_status cli_weights_save(cli_training *job, trf_public_key sealed_to) {
    trf_plan *plan;
    CLI_TRY(cli_weights_compile_save(job, &plan));
    CLI_TRY(cli_setup(&job->meter, plan));
    CLI_TRY(cli_run(&job->meter, plan));
    return job->spec->save.who == CLI_SHARED ? save_shares(job, plan, sealed_to)
                                             : save_values(job, plan);
}
