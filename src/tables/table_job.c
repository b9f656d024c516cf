#include "tables/table_job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tables/stage.h"

trf_job *trf_table_job_new(trf_session *session, const trf_job_kind *kind, size_t size,
                           trf_error *error) {
    trf_job *job = trf_job_new(session, kind, error);
    if (!job)
        return NULL;
    job->table_job = trf_arena_alloc(&job->arena, 1, size);
    if (job->party->options.precision != TRF_DEFAULT_PRECISION)
        (void)trf_job_refuse(job, "%s chooses its own scales, and takes no --precision",
                             kind->command);
    return trf_job_made(job, error);
}

trf_status trf_table_job_open(trf_job *job, trf_table_request request) {
    const trf_data_list *outputs = &job->data[TRF_ROLE_OUTPUT];
    for (const trf_data *o = outputs->items; o && o < outputs->items + outputs->count; o++) {
        if (o->who == TRF_SHARED || (o->path && !trf_has_ending(o->path, ".json")))
            return trf_job_refuse(job, "the output of %s is a .json file, which %s is not",
                                  job->kind->command, o->path);
        job->table_job->recipients |= o->who;
    }
    TRF_TRY(trf_paths_check(job));
    return trf_table_open(job, &job->table_job->table, request);
}

trf_status trf_table_job_settle(trf_job *job) {
    TRF_TRY(trf_job_propose(job, "who learns the results",
                            trf_job_text(job, "%u", job->table_job->recipients)));
    return trf_table_settle(job, &job->table_job->table);
}

void trf_table_job_report(const trf_job *job, json_t *report) {
    json_object_set_new(report, "rows", json_integer(job->table_job->table.rows));
    json_array_extend(json_object_get(report, "layers"), job->table_job->layers);
}

void trf_table_job_release(trf_job *job) {
    trf_table_job *own = job->table_job;
    if (!own)
        return;
    for (size_t i = 0; i < own->stages.count; i++)
        trf_stage_end(own->stages.items[i]);
    free((void *)own->stages.items);
    own->stages.items = NULL;
    own->stages.count = own->stages.capacity = 0;
    json_decref(own->layers);
    own->layers = NULL;
    trf_table_close(&own->table);
}

trf_status trf_summary_commit(trf_job *job, json_t *summary) {
    char *dumped = json_dumps(summary, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    json_decref(summary);
    const char *text = dumped ? trf_arena_format(&job->arena, "%s\n", dumped) : NULL;
    free(dumped);
    if (!text)
        return trf_fail_memory(&job->error);
    const trf_data_list *outputs = &job->data[TRF_ROLE_OUTPUT];
    for (const trf_data *o = outputs->items; o && o < outputs->items + outputs->count; o++)
        if (o->path && trf_job_stores(job, o))
            TRF_TRY(trf_write_file(o->path, 0600, text, strlen(text), &job->error));
    job->summary = text;
    return TRF_OK;
}

void trf_summary_note(json_t *summary, const char *text) {
    if (!json_object_get(summary, "notes"))
        json_object_set_new(summary, "notes", json_array());
    json_array_append_new(json_object_get(summary, "notes"), json_string(text));
}

void trf_summary_classes(json_t *summary, const trf_column *target) {
    if (target->categories)
        json_object_set_new(summary, "classes",
                            json_pack("[s, s]", target->categories[0], target->categories[1]));
}

json_t *trf_summary_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

const char *trf_job_summary(const trf_job *job) {
    return job && !job->error.status ? job->summary : NULL;
}
