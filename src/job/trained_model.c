/* A model's way out of a training job, to its recipients and into sharings.
 *
 * A trained weight comes out of its parameter. Any other keeps its exact value: its owner hands the
 * stored bytes straight to the recipients. Only what comes from a sharing, or goes into one, passes
 * through a parameter that no step has touched. */
#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "job/overflow.h"
#include "job/sharing.h"
#include "job/training.h"
#include "onnx/save.h"

trf_status trf_saves_open(trf_job *job) {
    trf_training *training = job->training;
    const trf_data_list *whole = &job->data[TRF_ROLE_TRAINED_MODEL],
                        *trained = &job->data[TRF_ROLE_TRAINED_WEIGHTS];
    TRF_JOB_ALLOCATE(job, training->saves, whole->count + trained->count + 1);
    for (size_t i = 0; i < whole->count; i++)
        training->saves[training->save_count++].data = whole->items[i];
    for (size_t i = 0; i < trained->count; i++)
        training->saves[training->save_count++] =
            (trf_saved_model){.data = trained->items[i], .only_trained = true};
    if (!training->save_count && !job->imagined)
        return trf_job_refuse(job, "the trained model would be lost: give --save OUT.onnx");
    if (!training->save_count)
        training->saves[training->save_count++].data.who = TRF_PARTY(0);
    bool any_shared = false;
    for (trf_saved_model *s = training->saves; s < training->saves + training->save_count; s++) {
        any_shared |= s->data.who == TRF_SHARED;
        if (!s->data.path && !job->imagined && trf_job_stores(job, &s->data))
            return trf_job_refuse(job, "a trained model needs a file");
        if (s->data.who == TRF_SHARED && !job->imagined && job->party->worker == 0)
            TRF_TRY(trf_sharing_prepare(job->session, s->data.path, training->options.seal_to,
                                        &job->arena, &s->sealed_to));
    }
    if (training->options.seal_to && !any_shared)
        return trf_job_refuse(job, "--seal-to is for --save OUT.shares");
    return TRF_OK;
}

/* ---- The way of each weight ---- */

bool trf_saves_weight(const trf_saved_model *save, const trf_job_weight *weight) {
    return weight->trained || !save->only_trained;
}

typedef struct route {
    trf_parties revealed; /* who gets it from a parameter, */
    trf_parties direct;   /* and who from its owner */
    bool shared;          /* it goes into a sharing */
} route;

static route route_of(const trf_job *job, const trf_job_weight *weight) {
    const trf_training *training = job->training;
    trf_parties owner = weight->owner->data.who, recipients = 0;
    bool shared = false;
    for (size_t i = 0; i < training->save_count; i++)
        if (trf_saves_weight(&training->saves[i], weight)) {
            recipients |= training->saves[i].data.who;
            shared |= training->saves[i].data.who == TRF_SHARED;
        }
    if (weight->trained || owner == TRF_SHARED)
        return (route){.revealed = recipients, .shared = shared};
    return (route){.direct = job->party->plain ? 0 : recipients & ~owner, .shared = shared};
}

static bool needs_copy(const trf_job *job, const trf_job_weight *weight) {
    route way = route_of(job, weight);
    return !weight->trained && (way.revealed || way.shared);
}

static size_t bytes_of(const trf_job_weight *weight) {
    return weight->stored->count * trf_dtype_size(weight->stored->value.dtype);
}

static const char *shares_name(trf_job *job, const trf_job_weight *weight) {
    return trf_job_text(job, "%s#shared", weight->stored->value.name);
}

static bool saves_overflow(const trf_job *job) {
    bool shared = false;
    for (size_t i = 0; i < job->training->save_count; i++)
        shared |= job->training->saves[i].data.who == TRF_SHARED;
    return shared && (!job->party->options.no_guard || trf_job_reads_overflow(job));
}

trf_status trf_saves_compile(trf_job *job, uint64_t *direct_bytes) {
    trf_training *training = job->training;
    trf_graph *graph = trf_graph_new();
    if (!graph)
        return trf_fail_memory(&job->error);
    trf_graph_layer(graph, "--save");
    for (size_t i = 0; i < training->weight_count; i++) {
        const trf_job_weight *weight = &training->weights[i];
        route way = route_of(job, weight);
        *direct_bytes += bytes_of(weight) * (size_t)__builtin_popcount(way.direct);
        if (way.revealed)
            trf_output(trf_parameter_of(weight, graph, !weight->trained),
                       weight->stored->value.name, way.revealed);
        if (way.shared)
            trf_output_shared(trf_parameter_of(weight, graph, !weight->trained),
                              shares_name(job, weight));
    }
    trf_tensor *overflowed = trf_overflow_keep(graph);
    if (saves_overflow(job))
        trf_overflow_hand_out(overflowed);
    return trf_job_compile(job, graph, &training->save);
}

/* Trained weights may replace a file only if they are all that it holds. */
static trf_status check_replaced(trf_job *job, const trf_saved_model *save) {
    const trf_training *training = job->training;
    const trf_session *session = job->session;
    for (const trf_weight_owner *o = session->owners; o < session->owners + session->owner_count;
         o++) {
        size_t kept = 0;
        for (size_t i = 0; i < training->weight_count; i++)
            kept += training->weights[i].owner == o && training->weights[i].trained;
        if (kept < o->file_tensors && trf_file_same(save->data.path, o->data.path))
            return trf_job_refuse(job,
                                  "writing %s would lose the weights in it that are not trained",
                                  save->data.path);
    }
    return TRF_OK;
}

/* An untrained weight may be larger than a sharing can hold. */
static trf_status check_fits(trf_job *job, const trf_onnx_stored *stored) {
    int range = 60 - 2 * job->party->options.precision;
    for (size_t i = 0; i < stored->count; i++) {
        double value;
        trf_load_doubles(stored->value.dtype, stored->data, i, 1, &value);
        if (!(fabs(value) <= ldexp(1, range)))
            return trf_fail(&job->error, TRF_ERROR_RANGE,
                            "'%s' cannot go into a sharing: the limit at this precision is 2^%d",
                            stored->value.name, range);
    }
    return TRF_OK;
}

trf_status trf_saves_check(trf_job *job) {
    const trf_training *training = job->training;
    for (size_t i = 0; i < training->save_count; i++)
        if (training->saves[i].only_trained && trf_job_stores(job, &training->saves[i].data))
            TRF_TRY(check_replaced(job, &training->saves[i]));
    for (size_t i = 0; i < training->weight_count; i++) {
        const trf_job_weight *weight = &training->weights[i];
        if (needs_copy(job, weight) && trf_session_knows(job->session, weight->stored->value.name))
            TRF_TRY(check_fits(job, weight->stored));
    }
    return TRF_OK;
}

/* ---- Together ---- */

/* An overflow is only noted, so that the peers see the same whatever the values. */
static trf_status receive(trf_job *job, trf_job_weight *weight) {
    const trf_onnx_stored *stored = weight->stored;
    route way = route_of(job, weight);
    trf_parties owns = job->session->owns, owner = weight->owner->data.who;
    if ((way.revealed | way.direct) & owns && !weight->result) {
        weight->result = trf_arena_alloc(&job->arena, bytes_of(weight), 1);
        TRF_TRY(job->error.status);
    }
    if (owner & owns)
        job->meter.traffic.bytes += bytes_of(weight) * (size_t)__builtin_popcount(way.direct);
    if (way.direct)
        return trf_party_hand_over(job->party, __builtin_ctz(owner), way.direct,
                                   owner & owns ? stored->data : weight->result, bytes_of(weight));
    if (!weight->result)
        return TRF_OK;
    trf_status status = trf_read(job->training->save, stored->value.name, stored->value.dtype,
                                 weight->result, stored->count);
    job->training->overflowed |= status == TRF_ERROR_RANGE;
    return status == TRF_ERROR_RANGE ? TRF_OK : status;
}

static trf_status write_shares(trf_job *job, const trf_job_weight *weight,
                               trf_share_writer *writer) {
    size_t count = weight->stored->count;
    trf_arena scratch = {.error = &job->error};
    uint64_t *words = trf_arena_alloc(&scratch, count, 2 * sizeof *words);
    trf_status status = words ? trf_read_shares(job->training->save, shares_name(job, weight),
                                                words, words + count, count, NULL)
                              : TRF_ERROR_MEMORY;
    if (status == TRF_OK)
        status = trf_share_writer_write(writer, words, words + count, count, &job->error);
    trf_arena_free(&scratch);
    return status;
}

static int fraction_bits_of(trf_job *job, const trf_job_weight *weight) {
    const char *name = shares_name(job, weight);
    const trf_plan_value *output;
    for (size_t i = 0; (output = trf_plan_output(job->training->save, i)); i++)
        if (strcmp(output->name, name) == 0)
            return output->fraction_bits;
    return 0;
}

static trf_status write_sharing(trf_job *job, const trf_saved_model *save) {
    const trf_training *training = job->training;
    const trf_job_weight *end = training->weights + training->weight_count;
    trf_shared_tensor *tensors;
    TRF_JOB_ALLOCATE(job, tensors, training->weight_count);
    trf_sharing sharing = *TRF_SHARING(.tensors = tensors, .note = job->session->digest,
                                       .note_bytes = TRF_DIGEST_BYTES);
    for (const trf_job_weight *w = training->weights; w < end; w++)
        if (trf_saves_weight(save, w))
            tensors[sharing.tensor_count++] = (trf_shared_tensor){
                w->stored->value.name, w->stored->value.shape, TRF_REAL, fraction_bits_of(job, w)};
    if (!TRF_PUSH(&job->error, job->sharings, NULL))
        return TRF_ERROR_MEMORY;
    trf_share_writer **writer = &job->sharings.items[job->sharings.count - 1];
    TRF_TRY(trf_sharing_create(job->party, save->data.path, sharing, save->sealed_to,
                               saves_overflow(job), &job->arena, writer));
    for (const trf_job_weight *w = training->weights; w < end; w++)
        if (trf_saves_weight(save, w))
            TRF_TRY(write_shares(job, w, *writer));
    return saves_overflow(job) ? trf_overflow_write(training->save, *writer, &job->error) : TRF_OK;
}

static trf_status hand_over(trf_job *job, void *user) {
    (void)user;
    trf_training *training = job->training;
    TRF_TRY(trf_meter_run(job, training->save));
    for (size_t i = 0; i < training->weight_count; i++)
        TRF_TRY(receive(job, &training->weights[i]));
    for (size_t i = 0; i < training->save_count; i++)
        if (training->saves[i].data.who == TRF_SHARED)
            TRF_TRY(write_sharing(job, &training->saves[i]));
    return TRF_OK;
}

static void undo_hand_over(trf_job *job, void *user) {
    (void)user;
    job->training->overflowed = false;
    while (job->sharings.count)
        trf_share_writer_free(job->sharings.items[--job->sharings.count]);
}

/* Both of its plans assign to the parameter that holds the job's overflow bit. */
trf_status trf_saves_run(trf_job *job) {
    TRF_TRY(trf_parameters_fill_copies(job, needs_copy));
    TRF_TRY(trf_saves_compile(job, &(uint64_t){0}));
    TRF_TRY(trf_meter_setup(job, job->training->save, NULL));
    return trf_stretch_run(job,
                           (trf_stretch){hand_over, undo_hand_over, .changes_parameters = true});
}

/* ---- Alone ---- */

static trf_status write_model(trf_job *job, const trf_saved_model *save) {
    const trf_training *training = job->training;
    const trf_model *model = job->session->model;
    TRF_TRY(trf_outputs_status(job));
    if (training->overflowed)
        return trf_fail(&job->error, TRF_ERROR_RANGE,
                        "values left their range, so the model is wrong and is not "
                        "written. %s",
                        trf_training_remedy(job));
    void **values;
    TRF_JOB_ALLOCATE(job, values, model->listed.count);
    for (size_t i = 0; i < training->weight_count; i++)
        if (trf_saves_weight(save, &training->weights[i]))
            values[training->weights[i].index] = training->weights[i].result;
    return (save->only_trained ? trf_onnx_save_tensors : trf_onnx_save_changed)(
        model, values, save->data.path, &job->error);
}

/* The sharings come first, since the peers would miss this party's files. */
trf_status trf_saves_commit(trf_job *job) {
    const trf_saved_model *saves = job->training->saves, *end = saves + job->training->save_count;
    for (size_t i = 0; i < job->sharings.count; i++)
        TRF_TRY(trf_share_writer_commit(job->sharings.items[i], &job->error));
    for (const trf_saved_model *save = saves; save < end; save++)
        if (save->data.who == TRF_SHARED && job->session->writes_public)
            TRF_TRY(trf_model_save(job->session->model,
                                   trf_job_text(job, "%s.onnx", save->data.path), true,
                                   &job->error));
    for (const trf_saved_model *save = saves; save < end; save++)
        if (trf_job_stores(job, &save->data))
            TRF_TRY(write_model(job, save));
    return TRF_OK;
}
