/* Opening the parts of a job's sources, checking their values, and reading them. */
#include "job/source.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "base/integers.h"
#include "job/sharing.h"

/* What the labels' source must fit, until the prediction's shape is known. */
static const trf_model_value labels = {.name = "--labels", .kind = TRF_REAL, .shape.rank = -1};

/* ---- Reading ---- */

static void read_array(const trf_row_part *part, int64_t first, int64_t rows, double *values) {
    int64_t size = trf_row_size(part->shape);
    if (part->data.values)
        trf_load_doubles(part->data.dtype, part->data.values, (size_t)(first * size),
                         (size_t)(rows * size), values);
    for (int64_t column = 0; part->data.texts && column < size; column++)
        for (int64_t row = 0; part->data.texts[column] && row < rows; row++)
            values[row * size + column] = NAN;
}

trf_status trf_part_read(trf_job *job, const trf_row_part *part, int64_t first, int64_t rows,
                         double *values) {
    int64_t size = trf_row_size(part->shape);
    if (part->reader)
        TRF_TRY(trf_reader_read(part->reader, first, rows, values, &job->error));
    else
        read_array(part, first, rows, values);
    for (double *row = values; part->column_order && row < values + rows * size; row += size) {
        memcpy(part->row, row, (size_t)size * sizeof *row);
        for (int64_t column = 0; column < size; column++)
            row[column] = part->row[part->column_order[column]];
    }
    return TRF_OK;
}

const char *trf_part_column(const trf_row_part *part, size_t column) {
    if (part->reader)
        return trf_reader_column(part->reader, column);
    return part->held && part->data.columns ? part->data.columns[column] : NULL;
}

trf_status trf_part_id(trf_job *job, const trf_row_part *part, int64_t row, const char **id) {
    if (part->reader)
        return trf_reader_id(part->reader, row, id, &job->error);
    *id = part->data.ids[row];
    if (!*id || !**id)
        return trf_job_refuse(job, "%s: row %lld has no id", part->label, (long long)row);
    return TRF_OK;
}

void trf_part_warn(trf_job *job, const trf_row_part *part, const char *text) {
    if (part->data.who != TRF_PUBLIC || job->session->writes_public)
        trf_job_tell(job, TRF_MESSAGE_WARNING, text);
}

/* ---- Checking ---- */

/* Reads the part through, so that a bad value in its last row stops the job before it starts. */
static trf_status check_values(trf_job *job, trf_row_part *part, trf_kind kind,
                               trf_arena *scratch) {
    enum { CHUNK = 1 << 14 };
    if (trf_shape_is_empty(part->shape))
        return TRF_OK;
    int64_t rows = trf_rows(part->shape), columns = trf_row_size(part->shape);
    int64_t step = columns < CHUNK ? CHUNK / columns : 1;
    double *values = trf_arena_alloc(scratch, (size_t)(step * columns), sizeof *values);
    if (!values)
        return TRF_ERROR_MEMORY;
    int precision = job->party->options.precision;
    const trf_data_limits limits = {part->label, part->shape, kind, precision, 60 - 2 * precision};
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof part->digest);
    for (int64_t row = 0; row < rows; row += step) {
        int64_t taken = trf_least(rows - row, step), count = taken * columns;
        if (job->party->cancelled)
            return trf_fail_cancelled(&job->error);
        TRF_TRY(trf_part_read(job, part, row, taken, values));
        TRF_TRY(trf_data_check_values(&limits, values, row * columns, count, &job->error));
        if (part->data.who == TRF_PUBLIC)
            crypto_generichash_update(&hash, (const void *)values, (size_t)count * sizeof *values);
    }
    crypto_generichash_final(&hash, part->digest, sizeof part->digest);
    for (int64_t row = 0; !part->reader && part->has_ids && row < rows; row++)
        TRF_TRY(trf_part_id(job, part, row, &(const char *){NULL}));
    return TRF_OK;
}

/* ---- Opening ---- */

static trf_status open_shares(trf_job *job, const trf_model_value *wanted, trf_row_part *part) {
    if (job->imagined)
        return trf_job_refuse(job, "cost takes no share files: give --shape, with an owner");
    TRF_TRY(trf_sharing_open(job->session, part->data.path, &job->arena, &part->shares));
    bool only = trf_share_reader_sharing(part->shares)->tensor_count == 1;
    part->tensor = trf_share_reader_find(part->shares, only ? NULL : wanted->name, &job->error);
    if (!part->tensor)
        return job->error.status;
    if (part->tensor->kind < wanted->kind)
        return trf_job_refuse(job, "'%s' takes %s, but the sharing %s holds %s", wanted->name,
                              wanted->kind == TRF_BIT ? "bits" : "integers", part->data.path,
                              part->tensor->kind == TRF_REAL ? "real numbers" : "integers");
    part->shape = part->tensor->shape;
    return TRF_OK;
}

static trf_status open_file(trf_job *job, trf_row_part *part, const trf_reader_options *csv) {
    part->reader = trf_reader_open(part->data.path, csv, &job->error);
    if (!part->reader)
        return job->error.status;
    part->shape = trf_reader_shape(part->reader);
    part->has_ids = csv->id != NULL;
    const char *note;
    for (size_t i = 0; (note = trf_reader_note(part->reader, i)); i++)
        trf_part_warn(job, part, note);
    return TRF_OK;
}

static bool is_all_text(const trf_data *data) {
    bool all = data->texts != NULL;
    for (int64_t column = 0; all && column < trf_row_size(data->shape); column++)
        all = data->texts[column] != NULL;
    return all;
}

static trf_status open_array(trf_job *job, trf_row_part *part) {
    const trf_data *data = &part->data;
    TRF_TRY(trf_data_check_shape(data, part->label, &job->error));
    bool has_values = data->values || trf_shape_is_empty(data->shape);
    bool needs_values = !job->imagined && (data->values || !is_all_text(data));
    if (needs_values && (!has_values || !trf_dtype_size(data->dtype)))
        return trf_job_refuse(job, "%s needs values and their type", part->label);
    part->shape = data->shape;
    part->has_ids = data->ids != NULL;
    return TRF_OK;
}

static trf_status open_values(trf_job *job, trf_row_part *part, bool raw) {
    const trf_data *data = &part->data;
    part->held = data->who & job->session->owns && !job->imagined;
    trf_reader_options csv;
    TRF_TRY(trf_take_sized(&csv, sizeof csv, data->csv, &job->error));
    csv.raw = raw;
    if (part->held || job->imagined)
        TRF_TRY(data->path ? open_file(job, part, &csv) : open_array(job, part));
    part->keeps_order = csv.column_count && !csv.all_but;
    part->has_names = trf_part_column(part, 0) != NULL;
    return TRF_OK;
}

trf_status trf_part_open_raw(trf_job *job, trf_row_part *part) {
    const trf_data *data = &part->data;
    if (data->who == TRF_SHARED)
        return trf_job_refuse(job, "%s is a sharing, but a raw table needs an owner", data->path);
    if (!part->label)
        part->label = data->path
                          ? data->path
                          : trf_job_text(job, "the table of %s", trf_parties_text(data->who));
    return open_values(job, part, true);
}

static trf_status open_part(trf_job *job, const trf_model_value *wanted, trf_row_part *part) {
    const trf_data *data = &part->data;
    part->label = data->path ? data->path
                             : trf_job_text(job, "the array of %s for '%s'",
                                            trf_parties_text(data->who), wanted->name);
    return data->who == TRF_SHARED ? open_shares(job, wanted, part) : open_values(job, part, false);
}

/* An imagined input that nothing was said about has one row, if the model leaves that open. */
static trf_status assume_part(trf_job *job, trf_row_source *source) {
    const char *name = source->wanted.name;
    trf_shape shape = source->wanted.shape;
    if (shape.rank > 0 && shape.dims[0] < 0)
        shape.dims[0] = 1;
    if (!job->imagined)
        return trf_job_refuse(job, "there is no data for '%s': give --input %s=FILE", name, name);
    if (trf_shape_count(shape) < 0)
        return trf_job_refuse(job, "the model leaves the shape of '%s' open: give --shape %s=2x3",
                              name, name);
    source->parts[source->part_count++].data = *TRF_DATA(.who = TRF_PARTY(1), .shape = shape);
    return TRF_OK;
}

static trf_status read_constant(trf_job *job, trf_row_source *source) {
    const trf_row_part *part = &source->parts[0];
    int64_t count = trf_shape_count(part->shape);
    bool has_values = part->reader || (part->data.values && trf_dtype_size(part->data.dtype));
    if (source->wanted.reason != TRF_STORED_SHAPE || source->part_count > 1 || count < 0 ||
        part->data.who != TRF_PUBLIC || !has_values)
        return TRF_OK;
    TRF_JOB_ALLOCATE(job, source->constant, (size_t)count);
    return trf_part_read(job, part, 0, trf_rows(part->shape), source->constant);
}

trf_status trf_source_open(trf_job *job, const trf_model_value *wanted, const trf_data_list *given,
                           bool by_columns) {
    trf_row_source *source = &job->sources[job->source_count++];
    *source = (trf_row_source){.wanted = *wanted, .by_columns = by_columns};
    TRF_JOB_ALLOCATE(job, source->parts, given->count + 1);
    for (size_t i = 0; i < given->count; i++)
        if (wanted == &labels || trf_data_is_for(&given->items[i], wanted->name))
            source->parts[source->part_count++].data = given->items[i];
    if (source->part_count == 0)
        TRF_TRY(assume_part(job, source));
    bool all_open = true;
    for (size_t i = 0; i < source->part_count; i++) {
        trf_row_part *part = &source->parts[i];
        part->input = source->part_count == 1 ? wanted->name
                                              : trf_job_text(job, "%s#%zu", wanted->name, i + 1);
        TRF_TRY(open_part(job, wanted, part));
        all_open &= part->held || part->shares || job->imagined;
    }
    trf_arena scratch = {.error = &job->error};
    trf_status status = all_open ? trf_source_join(job, source) : TRF_OK;
    for (size_t i = 0; status == TRF_OK && i < source->part_count; i++)
        if (source->parts[i].held)
            status = check_values(job, &source->parts[i], wanted->kind, &scratch);
    trf_arena_free(&scratch);
    return status ? status : read_constant(job, source);
}

trf_status trf_sources_open(trf_job *job, trf_join join, bool with_labels) {
    const trf_model *model = job->session->model;
    const trf_data_list *inputs = &job->data[TRF_ROLE_INPUT];
    if (join != TRF_JOIN_ROWS && join != TRF_JOIN_COLUMNS)
        return trf_job_refuse(job, "files are joined by rows or by columns");
    TRF_TRY(trf_data_check_names(inputs, model, trf_list_inputs, "input", &job->arena));
    TRF_JOB_ALLOCATE(job, job->sources, model->inputs.count + 1);
    for (size_t i = 0; i < model->inputs.count; i++)
        TRF_TRY(trf_source_open(job, trf_model_input(model, i), inputs, join == TRF_JOIN_COLUMNS));
    return with_labels ? trf_source_open(job, &labels, &job->data[TRF_ROLE_LABELS], false) : TRF_OK;
}

void trf_sources_close(trf_job *job) {
    for (const trf_row_source *s = job->sources; s && s < job->sources + job->source_count; s++)
        for (size_t i = 0; i < s->part_count; i++) {
            trf_reader_free(s->parts[i].reader);
            trf_share_reader_free(s->parts[i].shares);
        }
}
