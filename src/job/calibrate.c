/* Finding a model's number formats from a job's data, and saving them. */
#include <sys/stat.h>

#include "job/compiled.h"
#include "job/report.h"
#include "onnx/trees/packing.h"

static trf_status feed_batch(trf_plan *plan, int64_t batch, void *user) {
    (void)plan; /* it is the job's */
    trf_job *job = user;
    TRF_TRY(trf_job_check_cancel(job));
    return job->kind->feed_sample(job, batch);
}

static trf_status check_path(trf_job *job, const char *path) {
    if (!path)
        return trf_job_refuse(job, "the formats would be lost: give --save FORMATS.json");
    TRF_TRY(trf_paths_check_other(job, path));
    struct stat old;
    if (!trf_has_ending(path, ".json") && stat(path, &old) == 0 && old.st_size > 0)
        return trf_job_refuse(job, "--save would overwrite %s, whose name does not end in .json",
                              path);
    return TRF_OK;
}

static trf_status report_formats(trf_job *job, const trf_calibration *found) {
    json_t *report = trf_report_new(job, "calibrate");
    if (json_object_update_new(
            report,
            json_pack("{s:I, s:I, s:i, s:i, s:f, s:I, s:I, s:I}", "tensors",
                      (json_int_t)found->tensors, "entries", (json_int_t)found->entries, "bits",
                      found->bits, "weight_bits", found->weight_bits, "error", found->error,
                      "near_ties", (json_int_t)found->near_ties, "bytes", (json_int_t)found->bytes,
                      "default_bytes", (json_int_t)found->default_bytes)))
        (void)trf_fail_memory(&job->error);
    return trf_report_keep(job, report);
}

static trf_status calibrate(trf_job *job, const trf_calibration_options *options,
                            const char *path) {
    TRF_TRY(check_path(job, path));
    TRF_TRY(trf_job_open_sample(job, "calibrate"));
    TRF_TRY(trf_trees_refuse_formats(job->session->model, &job->error));
    const trf_compiled *compiled = job->compiled;
    trf_calibration found = {.size = sizeof found};
    trf_formats *formats =
        trf_calibrate(compiled->plan, compiled->batches.count, feed_batch, job, options, &found);
    if (!formats)
        return trf_party_error(job->party)->status;
    const char *label = trf_hex(&job->arena, job->session->digest, TRF_DIGEST_BYTES);
    if (!job->error.status && !trf_formats_set_label(formats, label, &job->error) &&
        !trf_formats_save(formats, path, &job->error))
        (void)report_formats(job, &found);
    trf_formats_free(formats);
    return job->error.status;
}

trf_status trf_job_calibrate(trf_job *job, const trf_calibration_options *options, const char *path,
                             trf_error *error) {
    if (!job)
        return trf_job_enter(job, false, error);
    TRF_TRY(trf_job_enter(job, job->stage == TRF_JOB_NEW, error));
    return trf_job_leave(job, calibrate(job, options, path), error);
}
