/* The part of a forecast that says who would learn what. */
#include "job/forecast.h"
#include "job/report.h"
#include "job/training.h"

static json_t *numbers_of(trf_parties parties) {
    json_t *numbers = json_array();
    for (int p = 0; p < 3; p++)
        if (parties & TRF_PARTY(p))
            json_array_append_new(numbers, json_integer(p));
    return numbers;
}

/* `shape` is NULL where the name says it all. */
static void add_row(trf_job *job, json_t *rows, const char *role, const char *name,
                    const trf_shape *shape, trf_parties parties, const char *remark) {
    if (json_array_append_new(rows, json_pack("{s:s, s:o, s:o, s:o, s:s}", "role", role, "name",
                                              trf_report_name(job, name), "shape",
                                              shape ? trf_report_shape(*shape) : json_null(),
                                              "parties", numbers_of(parties), "remark", remark)))
        (void)trf_fail_memory(&job->error);
}

static const char *known_to(trf_job *job, trf_parties parties) {
    return trf_job_text(job, "known to %s", trf_parties_text(parties));
}

static const char *revealed_to(trf_job *job, trf_parties parties) {
    return parties ? trf_job_text(job, "revealed to %s", trf_parties_text(parties))
                   : "kept as shares";
}

static json_t *messages_json(trf_message_counts counts) {
    return json_pack("{s:I, s:I, s:I}", "padded", (json_int_t)counts.padded, "point_keys",
                     (json_int_t)counts.point_keys, "reveals", (json_int_t)counts.reveals);
}

void trf_forecast_outputs(trf_job *job, trf_forecast *forecast, const trf_plan *plan,
                          const char *role) {
    json_t *dependent = json_array();
    for (const trf_job_output *o = job->outputs; o < job->outputs + job->output_count; o++) {
        add_row(job, forecast->knowledge, role, o->name, &o->shape, o->recipients,
                revealed_to(job, o->recipients));
        if (trf_output_depends_on_masks(plan, o->name))
            json_array_append_new(dependent, trf_report_name(job, o->name));
    }
    trf_cost cost = {.size = sizeof cost};
    trf_privacy privacy = {.size = sizeof privacy};
    trf_plan_cost(plan, &cost);
    trf_plan_privacy(plan, &privacy);
    if (json_object_update_new(forecast->report,
                               json_pack("{s:I, s:I, s:{s:o, s:o, s:o}}", "setup_bytes",
                                         (json_int_t)cost.setup_bytes, "setup_rounds",
                                         (json_int_t)cost.setup_rounds, "privacy", "setup",
                                         messages_json(privacy.setup), "run",
                                         messages_json(privacy.run), "depend_on_masks", dependent)))
        (void)trf_fail_memory(&job->error);
}

void trf_forecast_training(trf_job *job, trf_forecast *forecast) {
    const trf_training *training = job->training;
    for (size_t i = 0; i < training->save_count; i++) {
        trf_parties recipient = training->saves[i].data.who;
        add_row(job, forecast->knowledge, "trained", "weights", NULL, recipient,
                revealed_to(job, recipient));
    }
    if (job->output_count)
        add_row(job, forecast->knowledge, "losses", "one a step", NULL, job->outputs[0].recipients,
                revealed_to(job, job->outputs[0].recipients));
    json_t *sentences = json_array();
    trf_disclose_weights(job, sentences);
    json_object_set_new(forecast->report, "disclosures", sentences);
}

void trf_forecast_stop(trf_job *job, trf_forecast *forecast) {
    add_row(job, forecast->knowledge, "length", "how many tokens there are", NULL, TRF_PUBLIC,
            revealed_to(job, TRF_PUBLIC));
}

static void add_owner(trf_job *job, json_t *rows, const trf_weight_owner *owner) {
    size_t values = 0, tensors = 0;
    const trf_onnx_stored *weight;
    for (size_t index = 0; (weight = trf_next_weight(job->session->model, &index));)
        if (trf_owner_of(job->session, weight->value.name) == owner) {
            tensors++;
            values += weight->count;
        }
    const char *text = trf_job_text(job, "%zu values in %zu tensors", values, tensors);
    if (owner != job->session->owners)
        text = trf_job_text(job, "%s, %s", text, owner->data.name);
    add_row(job, rows, "weights", text, NULL, owner->data.who, known_to(job, owner->data.who));
}

static void add_stored(trf_job *job, json_t *rows, json_t *weights, const trf_model_value *stored) {
    trf_parties owner = trf_owner_of(job->session, stored->name)->data.who;
    if (stored->secret)
        add_row(job, weights, "weight", stored->name, &stored->shape, owner, known_to(job, owner));
    if (stored->reason != TRF_STORED_WEIGHT)
        add_row(job, rows, stored->secret ? "exposed" : "public", stored->name, &stored->shape,
                TRF_PUBLIC,
                trf_job_text(job, "%s, %s", stored->kind == TRF_REAL ? "real" : "integer",
                             trf_stored_reason_text(stored->reason)));
}

json_t *trf_forecast_knowledge(trf_job *job, const trf_forecast *forecast) {
    json_t *rows = json_array(), *weights = json_array();
    for (const trf_row_source *s = job->sources; s < job->sources + job->source_count; s++)
        for (const trf_row_part *part = s->parts; part < s->parts + s->part_count; part++)
            add_row(job, rows, "input", s->wanted.name, &part->shape, part->data.who,
                    known_to(job, part->data.who));
    json_array_extend(rows, forecast->knowledge);
    for (size_t i = 0; i < job->session->owner_count; i++)
        add_owner(job, rows, &job->session->owners[i]);
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(job->session->model, i)); i++)
        add_stored(job, rows, weights, stored);
    json_object_set_new(forecast->report, "weights", weights);
    return rows;
}
