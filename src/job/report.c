#include "job/report.h"

#include <stdlib.h>

json_t *trf_report_new(const trf_job *job, const char *command) {
    const trf_options *options = &job->party->options;
    return json_pack("{s:s, s:s, s:i, s:s, s:b}", "version", trf_version(), "command", command,
                     "precision", options->precision, "rounding",
                     options->rounding == TRF_ROUNDING_EXACT ? "exact" : "random", "guard",
                     !options->no_guard);
}

trf_status trf_report_keep(trf_job *job, json_t *report) {
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    json_decref(report);
    job->report = text ? trf_arena_format(&job->arena, "%s\n", text) : NULL;
    free(text);
    return job->report ? TRF_OK : trf_fail_memory(&job->error);
}

json_t *trf_report_name(trf_job *job, const char *name) {
    return json_string(trf_printable(&job->arena, name));
}

json_t *trf_report_shape(trf_shape shape) {
    json_t *dims = json_array();
    for (int i = 0; i < shape.rank; i++)
        json_array_append_new(dims, json_integer(shape.dims[i]));
    return dims;
}

void trf_report_layers(trf_job *job, json_t *layers, const trf_plan *plan, int64_t runs) {
    const trf_layer_cost *layer;
    for (size_t i = 0; (layer = trf_plan_layer(plan, i)); i++)
        json_array_append_new(layers, json_pack("{s:o, s:I, s:I, s:I}", "name",
                                                trf_report_name(job, layer->name), "bytes",
                                                runs * (json_int_t)layer->bytes, "rounds",
                                                runs * (json_int_t)layer->rounds, "multiply_adds",
                                                runs * (json_int_t)layer->multiply_adds));
}

static const char *mode_of(const trf_job *job) {
    if (job->party->plain)
        return "plain";
    if (!job->party->cluster)
        return "sim";
    return job->session->options.one_host ? "local" : "cluster";
}

trf_status trf_report_run(trf_job *job) {
    const trf_meter *meter = &job->meter;
    json_t *report = trf_report_new(job, job->kind->command), *layers = json_array();
    for (size_t i = 0; i < meter->plans.count; i++)
        trf_report_layers(job, layers, meter->plans.items[i].plan, meter->plans.items[i].runs);
    json_object_update_new(
        report,
        json_pack("{s:s, s:s, s:f, s:I, s:I, s:f, s:I, s:I, s:o}", "mode", mode_of(job), "device",
                  job->party->options.device == TRF_DEVICE_CUDA ? "cuda" : "cpu", "setup_seconds",
                  meter->setup_seconds, "setup_bytes", (json_int_t)meter->traffic.setup_bytes,
                  "setup_rounds", (json_int_t)meter->traffic.setup_rounds, "seconds",
                  meter->seconds, "bytes", (json_int_t)meter->traffic.bytes, "rounds",
                  (json_int_t)meter->traffic.rounds, "layers", layers));
    uint64_t connections = job->party->cluster ? job->party->connections : 1;
    json_object_set_new(report, "reconnections",
                        json_integer((json_int_t)(connections - job->stretches.first_connection)));
    json_object_set_new(report, "workers", json_integer(job->party->worker_count));
    job->kind->report(job, report);
    return trf_report_keep(job, report);
}
