#include "job/output.h"

#include <string.h>

#include "base/dtype.h"
#include "graph/node.h"
#include "job/overflow.h"
#include "job/sharing.h"
#include "job/source.h"
#include "runtime/workers.h"

trf_status trf_output_add(trf_job *job, const trf_model_value *value, size_t index,
                          const trf_data_list *places) {
    trf_job_output *output = &job->outputs[job->output_count];
    *output = (trf_job_output){.name = value->name, .index = index, .dtype = value->dtype};
    TRF_JOB_ALLOCATE(job, output->places, places->count);
    for (size_t i = 0; i < places->count; i++) {
        const trf_data *place = &places->items[i];
        if (!trf_data_is_for(place, value->name))
            continue;
        if (place->who == TRF_SHARED && output->sharing)
            return trf_job_refuse(job, "'%s' can go to only one sharing", value->name);
        if (place->who == TRF_SHARED)
            output->sharing = place->path;
        output->recipients |= place->who;
        output->places[output->place_count++] = *place;
    }
    bool repeated = false; /* a model may list an output twice */
    for (size_t i = 0; i < job->output_count; i++)
        repeated |= strcmp(job->outputs[i].name, value->name) == 0;
    job->output_count += output->place_count && !repeated;
    return TRF_OK;
}

trf_status trf_outputs_match(trf_job *job) {
    const trf_model *model = job->session->model;
    const trf_data_list *given = &job->data[TRF_ROLE_OUTPUT];
    const trf_data_list all = {.items = TRF_DATA(.who = TRF_PARTY(1)), .count = 1};
    TRF_TRY(trf_data_check_names(given, model, trf_list_outputs, "output", &job->arena));
    TRF_JOB_ALLOCATE(job, job->outputs, model->outputs.count);
    for (size_t i = 0; i < model->outputs.count; i++)
        TRF_TRY(trf_output_add(job, trf_model_output(model, i), i, given->count ? given : &all));
    return TRF_OK;
}

static bool writes_file(const trf_job *job, const trf_data *place) {
    return place->path && trf_job_stores(job, place);
}

trf_status trf_outputs_check(trf_job *job, const char *seal_to) {
    if (job->party->worker)
        return TRF_OK;
    for (trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++) {
        for (size_t i = 0; i < o->place_count; i++)
            if (writes_file(job, &o->places[i]))
                trf_writer_free(trf_writer_open(o->places[i].path, o->name, TRF_SHAPE(1), o->dtype,
                                                &job->error));
        TRF_TRY(job->error.status);
        if (o->sharing)
            TRF_TRY(
                trf_sharing_prepare(job->session, o->sharing, seal_to, &job->arena, &o->sealed_to));
    }
    return trf_paths_check(job);
}

const char *trf_outputs_text(trf_job *job) {
    const char *text = "";
    for (const trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++)
        text = trf_job_text(job, "%s %zu:%u:%d", text, o->index, o->recipients, o->sharing != NULL);
    return text;
}

/* ---- In a plan ---- */

static bool has_shares(const trf_job_output *output) {
    return output->sharing || output->is_kept;
}

static const char *shares_name(const trf_job_output *output, trf_arena *arena) {
    return output->recipients ? trf_text(arena, "%s#shared", output->name) : output->name;
}

void trf_outputs_guard(trf_job *job) {
    bool guarded =
        !job->party->plain && (!job->party->options.no_guard || trf_job_reads_overflow(job));
    for (size_t i = 0; i < job->output_count; i++)
        job->outputs[i].guarded = guarded && has_shares(&job->outputs[i]);
}

void trf_output_attach(const trf_job_output *output, trf_tensor *x) {
    if (!x)
        return;
    trf_graph_layer(x->graph, output->name);
    if (output->recipients)
        trf_output(x, output->name, output->recipients);
    if (has_shares(output))
        trf_output_shared(x, shares_name(output, &x->graph->arena));
}

void trf_output_measure(trf_job_output *output, const trf_plan *plan, int64_t rows) {
    const trf_plan_value *value;
    for (size_t i = 0; (value = trf_plan_output(plan, i)); i++)
        if (strcmp(value->name, output->name) == 0 && !trf_shape_is_empty(output->batch)) {
            output->batch = value->shape;
            output->kind = value->kind;
        }
    output->shape = rows ? trf_with_rows(output->batch, rows) : output->batch;
}

/* ---- Storing ---- */

int64_t trf_outputs_batch_bytes(const trf_job *job) {
    int64_t words = 0;
    for (const trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++)
        words += trf_array_count(o->batch) * ((o->recipients ? 1 : 0) + (has_shares(o) ? 2 : 0));
    return words * (int64_t)sizeof(uint64_t);
}

void trf_outputs_expect(trf_job *job, int64_t batches) {
    for (size_t i = 0; i < job->output_count; i++)
        job->outputs[i].most_batches = (size_t)batches;
}

static trf_status open_places(trf_job *job, trf_job_output *output) {
    size_t room = output->most_batches * (size_t)trf_array_count(output->batch);
    if (output->recipients & job->session->owns)
        TRF_JOB_ALLOCATE(job, output->held_values, room);
    for (int i = 0; has_shares(output) && i < 2; i++)
        TRF_JOB_ALLOCATE(job, output->held_shares[i], room);
    for (int i = 0; output->is_kept && i < 2; i++)
        TRF_JOB_ALLOCATE(job, output->kept_shares[i], trf_array_count(output->shape));
    output->writers = trf_arena_alloc(&job->arena, output->place_count, sizeof(trf_writer *));
    for (size_t i = 0; !job->error.status && i < output->place_count; i++) {
        const trf_data *place = &output->places[i];
        if (writes_file(job, place))
            output->writers[i] = trf_writer_open(place->path, output->name, output->shape,
                                                 output->dtype, &job->error);
        else if (trf_job_stores(job, place) && !output->result.values)
            output->result = *TRF_DATA(.name = output->name, .who = place->who,
                                       .dtype = output->dtype, .shape = output->shape,
                                       .values = trf_arena_alloc(
                                           &job->arena, (size_t)trf_array_count(output->shape),
                                           trf_dtype_size(output->dtype)));
    }
    return job->error.status;
}

static trf_status hold_shares(trf_job *job, trf_job_output *output, trf_plan *plan, size_t count) {
    trf_arena scratch = {.error = &job->error};
    trf_status status =
        trf_read_shares(plan, shares_name(output, &scratch), output->held_shares[0] + output->held,
                        output->held_shares[1] + output->held, count, &output->fraction_bits);
    trf_arena_free(&scratch);
    if (status || output->share_writer || output->is_kept || job->party->worker)
        return status;
    trf_shared_tensor tensor = {output->name, output->shape, output->kind, output->fraction_bits};
    return trf_sharing_create(
        job->party, output->sharing, *TRF_SHARING(.tensors = &tensor, .tensor_count = 1),
        output->sealed_to, output->guarded, &job->arena, &output->share_writer);
}

trf_status trf_output_hold(trf_job *job, trf_job_output *output, trf_plan *plan, int64_t rows) {
    if (!output->writers)
        TRF_TRY(open_places(job, output));
    if (trf_shape_is_empty(output->batch))
        return TRF_OK;
    size_t count = (size_t)trf_shape_count(output->batch);
    if (output->held_values &&
        trf_read(plan, output->name, TRF_F64, output->held_values + output->held, count))
        trf_pass_on(trf_party_error(job->party), &output->held_failure);
    if (has_shares(output))
        TRF_TRY(hold_shares(job, output, plan, count));
    output->held += rows ? (size_t)(rows * trf_row_size(output->batch)) : count;
    return TRF_OK;
}

/* It does the same work after a failure, whose place the peers could otherwise time. */
static void store_values(trf_job_output *output) {
    output->overflowed |= output->held_failure.status == TRF_ERROR_RANGE;
    trf_pass_on(&output->held_failure, &output->failure);
    for (size_t i = 0; i < output->place_count; i++) {
        trf_error error = {0};
        if (output->writers[i] &&
            trf_writer_write(output->writers[i], output->held_values, output->held, &error))
            trf_pass_on(&error, &output->failure);
    }
    if (output->result.values)
        trf_store_doubles(output->dtype, (void *)output->result.values, output->stored,
                          output->held, output->held_values);
}

static trf_status store(trf_job *job, trf_job_output *o) {
    if (o->held && o->held_values)
        store_values(o);
    if (o->held && o->sharing)
        TRF_TRY(trf_share_writer_write(o->share_writer, o->held_shares[0], o->held_shares[1],
                                       o->held, &job->error));
    for (int i = 0; o->held && o->is_kept && i < 2; i++)
        memcpy(o->kept_shares[i] + o->stored, o->held_shares[i], o->held * sizeof(uint64_t));
    o->stored += o->held;
    o->held = 0;
    return TRF_OK;
}

trf_status trf_outputs_store(trf_job *job) {
    for (trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++) {
        if (job->party->worker) {
            o->settled = o->held;
            trf_pass_on(&o->held_failure, &o->failure);
        } else {
            TRF_TRY(store(job, o));
        }
        o->held_failure = (trf_error){0};
    }
    return TRF_OK;
}

/* Worker 0 has as many batches as any, and so has the room. A failure travels with the values. */
static trf_status collect(trf_job *job, trf_job_output *o, int from) {
    trf_party *party = job->party;
    TRF_TRY(trf_party_collect(party, from, &o->held, sizeof o->held));
    if (o->held > o->most_batches * (size_t)trf_array_count(o->batch))
        return trf_fail(&job->error, TRF_ERROR_INTERNAL, "worker %d holds too many rows", from);
    TRF_TRY(trf_party_collect(party, from, party->worker ? &o->failure : &o->held_failure,
                              sizeof o->failure));
    if (o->held_values)
        TRF_TRY(trf_party_collect(party, from, o->held_values, o->held * sizeof(double)));
    for (int i = 0; has_shares(o) && i < 2; i++)
        TRF_TRY(trf_party_collect(party, from, o->held_shares[i], o->held * sizeof(uint64_t)));
    if (party->worker)
        o->held = o->settled = 0;
    return TRF_OK;
}

trf_status trf_outputs_collect(trf_job *job) {
    const trf_party *party = job->party;
    for (int from = 1; from < party->worker_count; from++) {
        if (party->worker && party->worker != from)
            continue;
        for (size_t i = 0; i < job->output_count; i++)
            TRF_TRY(collect(job, &job->outputs[i], from));
        TRF_TRY(trf_outputs_store(job));
    }
    return TRF_OK;
}

/* A sharing's id is drawn in its first stretch, which a peer may not have come to. */
void trf_outputs_drop(trf_job *job) {
    for (trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++) {
        o->held = o->settled;
        o->held_failure = (trf_error){0};
        if (!o->stored) {
            trf_share_writer_free(o->share_writer);
            o->share_writer = NULL;
        }
    }
}

trf_status trf_outputs_end(trf_job *job, trf_plan *plan) {
    for (size_t i = 0; i < job->output_count; i++)
        if (job->outputs[i].guarded && job->outputs[i].sharing)
            TRF_TRY(trf_overflow_write(plan, job->outputs[i].share_writer, &job->error));
    return TRF_OK;
}

trf_status trf_outputs_status(trf_job *job) {
    for (size_t i = 0; i < job->output_count; i++) {
        const trf_job_output *output = &job->outputs[i];
        if (output->overflowed)
            return trf_fail(&job->error, TRF_ERROR_RANGE,
                            "'%s' is not a result: a value left its range. %s", output->name,
                            output->remedy);
        TRF_TRY(trf_pass_on(&output->failure, &job->error));
    }
    return TRF_OK;
}

trf_status trf_outputs_commit(trf_job *job) {
    for (size_t i = 0; i < job->output_count; i++)
        if (job->outputs[i].share_writer)
            TRF_TRY(trf_share_writer_commit(job->outputs[i].share_writer, &job->error));
    TRF_TRY(trf_outputs_status(job));
    for (size_t i = 0; i < job->output_count; i++)
        for (size_t j = 0; job->outputs[i].writers && j < job->outputs[i].place_count; j++)
            if (job->outputs[i].writers[j])
                TRF_TRY(trf_writer_commit(job->outputs[i].writers[j], &job->error));
    return TRF_OK;
}

void trf_outputs_close(trf_job *job) {
    for (size_t i = 0; i < job->output_count; i++) {
        trf_share_writer_free(job->outputs[i].share_writer);
        for (size_t j = 0; job->outputs[i].writers && j < job->outputs[i].place_count; j++)
            trf_writer_free(job->outputs[i].writers[j]);
    }
}
