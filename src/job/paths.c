/* What a job's files may replace. */
#include <string.h>
#include <unistd.h>

#include "job/job.h"
#include "trefoil/files.h"

/* For a file that has no role, such as the report. */
enum { NO_ROLE = -1 };

/* The file of this party's that a path stands for. */
static const char *file_of(trf_job *job, const trf_data *data) {
    return data->who == TRF_SHARED ? trf_job_text(job, "%s.%d", data->path, job->party->number)
                                   : data->path;
}

static trf_status keep(trf_job *job, const char *path, const char *needed, const char *what) {
    if (needed && access(needed, F_OK) == 0 && trf_file_same(path, needed))
        return trf_job_refuse(job, "writing %s would overwrite %s", path, what);
    return TRF_OK;
}

/* An output may take the place of an input that its recipient owns. */
static trf_status keep_inputs(trf_job *job, const char *path, int role, trf_parties who) {
    static const trf_role roles[] = {TRF_ROLE_INPUT, TRF_ROLE_LABELS};
    for (size_t r = 0; r < sizeof roles / sizeof *roles; r++)
        for (size_t i = 0; i < job->data[roles[r]].count; i++) {
            const trf_data *input = &job->data[roles[r]].items[i];
            if (role != TRF_ROLE_OUTPUT || input->who != who)
                TRF_TRY(keep(job, path, file_of(job, input),
                             trf_job_text(job, "an input of %s", trf_parties_text(input->who))));
        }
    return TRF_OK;
}

/* A trained model may take the place of the ONNX file that it came from, and a recipient's trained
 * weights that of its own. The three files of a sharing cannot be replaced at one stroke. */
static trf_status keep_model(trf_job *job, const char *path, int role, trf_parties who) {
    const trf_session *session = job->session;
    for (size_t i = 0; i < session->owner_count; i++) {
        const trf_data *model = &session->owners[i].data;
        bool saves = role == TRF_ROLE_TRAINED_MODEL || role == TRF_ROLE_TRAINED_WEIGHTS;
        if (model->who == TRF_SHARED && saves && trf_file_same(path, file_of(job, model)))
            return trf_job_refuse(job,
                                  "a failure while replacing %s would lose it: --save needs "
                                  "another name",
                                  model->path);
        if (model->who == TRF_SHARED)
            TRF_TRY(keep(job, path, trf_job_text(job, "%s.onnx", model->path), "the model"));
        bool replaces = i == 0 ? role == TRF_ROLE_TRAINED_MODEL : saves && who == model->who;
        if (!replaces)
            TRF_TRY(keep(job, path, file_of(job, model), "the model"));
    }
    struct stat old;
    for (size_t i = 0; i < session->weight_files.count && stat(path, &old) == 0; i++)
        if (session->weight_files.items[i].st_dev == old.st_dev &&
            session->weight_files.items[i].st_ino == old.st_ino)
            return trf_job_refuse(job, "writing %s would overwrite the model's weights", path);
    return keep(job, path, session->options.formats, "the file that has the formats");
}

static trf_status keep_checkpoints(trf_job *job, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!job->checkpoints || strncmp(name, "step-", strlen("step-")) != 0)
        return TRF_OK;
    return keep(job, path, trf_job_text(job, "%s/%s", job->checkpoints, name), "a checkpoint");
}

/* Only parties on one host can get in each other's way. */
static bool is_written_here(const trf_job *job, const trf_data *data) {
    return data->path &&
           (data->who == TRF_SHARED || job->session->options.one_host || trf_job_stores(job, data));
}

static bool is_result(int role) {
    return role != TRF_ROLE_INPUT && role != TRF_ROLE_LABELS;
}

static trf_status keep_results(trf_job *job, const char *path, const trf_data *own) {
    for (int role = 0; role < TRF_ROLES; role++)
        for (size_t i = 0; is_result(role) && i < job->data[role].count; i++) {
            const trf_data *other = &job->data[role].items[i];
            if (other != own && is_written_here(job, other) &&
                trf_file_same(path, file_of(job, other)))
                return trf_job_refuse(job, "two outputs would be written to %s", other->path);
        }
    return TRF_OK;
}

static trf_status check(trf_job *job, const char *path, int role, const trf_data *own) {
    TRF_TRY(trf_file_writable(path, &job->error));
    TRF_TRY(keep_results(job, path, own));
    TRF_TRY(keep_inputs(job, path, role, own ? own->who : 0));
    TRF_TRY(keep_checkpoints(job, path));
    return keep_model(job, path, role, own ? own->who : 0);
}

trf_status trf_paths_check(trf_job *job) {
    for (int role = 0; role < TRF_ROLES; role++)
        for (size_t i = 0; is_result(role) && i < job->data[role].count; i++) {
            const trf_data *data = &job->data[role].items[i];
            if (data->path && (data->who == TRF_SHARED || trf_job_stores(job, data)))
                TRF_TRY(check(job, file_of(job, data), role, data));
            if (data->who == TRF_SHARED && role >= TRF_ROLE_TRAINED_MODEL &&
                job->session->writes_public)
                TRF_TRY(check(job, trf_job_text(job, "%s.onnx", data->path), NO_ROLE, data));
        }
    return TRF_OK;
}

trf_status trf_paths_check_other(trf_job *job, const char *path) {
    return check(job, path, NO_ROLE, NULL);
}
