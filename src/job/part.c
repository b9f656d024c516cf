/* One file or array of a job: opening it, checking its values, and reading it. */
#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "base/integers.h"
#include "job/cells.h"
#include "job/named_table.h"
#include "job/session.h"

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
    if (part->table)
        return trf_named_table_read(job, part, first, rows, values);
    if (part->reader)
        TRF_TRY(trf_reader_read(part->reader, first, rows, values, &job->error));
    else
        read_array(part, first, rows, values);
    if (part->uses)
        TRF_TRY(trf_cells_convert(job, part, first, rows, values));
    for (double *row = values; part->column_order && row < values + rows * size; row += size) {
        memcpy(part->row, row, (size_t)size * sizeof *row);
        for (int64_t column = 0; column < size; column++)
            row[column] = part->row[part->column_order[column]];
    }
    return TRF_OK;
}

bool trf_part_is_text(const trf_row_part *part, size_t column) {
    if (part->reader)
        return trf_reader_is_text(part->reader, column);
    return part->held && part->data.texts && part->data.texts[column];
}

trf_status trf_part_texts(trf_job *job, const trf_row_part *part, int64_t row, const char **cells) {
    if (part->reader)
        return trf_reader_texts(part->reader, row, cells, &job->error);
    for (int64_t column = 0; column < trf_row_size(part->shape); column++)
        if (part->data.texts[column])
            cells[column] = part->data.texts[column][row];
    return TRF_OK;
}

const char *trf_part_column(const trf_row_part *part, size_t column) {
    if (part->reader)
        return trf_reader_column(part->reader, column);
    return part->held && part->data.columns ? part->data.columns[column] : NULL;
}

const char *trf_part_column_name(trf_job *job, const trf_row_part *part, size_t column) {
    const char *name = trf_part_column(part, column);
    size_t number = part->reader ? trf_reader_column_number(part->reader, column) : column + 1;
    return name ? name : trf_job_text(job, "%zu", number);
}

const char *trf_part_column_label(trf_job *job, const trf_row_part *part, size_t column) {
    const char *name = trf_part_column(part, column);
    if (name)
        return trf_job_text(job, "'%.200s'", name);
    return part->reader && trf_reader_is_csv(part->reader) ? trf_part_column_name(job, part, column)
                                                           : trf_job_text(job, "%zu", column);
}

trf_status trf_part_id(trf_job *job, const trf_row_part *part, int64_t row, const char **id) {
    part = part->table ? &part->table->whole : part;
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

trf_status trf_part_scan(trf_job *job, const trf_row_part *part, trf_values_visitor *visit,
                         void *user) {
    enum { CHUNK = 1 << 14 };
    int64_t rows = trf_rows(part->shape), columns = trf_row_size(part->shape);
    int64_t step = columns < CHUNK ? CHUNK / columns : 1;
    trf_arena scratch = {.error = &job->error};
    double *values = trf_arena_alloc(&scratch, (size_t)(step * columns), sizeof *values);
    trf_status status = values ? TRF_OK : TRF_ERROR_MEMORY;
    for (int64_t row = 0; status == TRF_OK && row < rows; row += step) {
        int64_t taken = trf_least(rows - row, step);
        status = job->party->cancelled ? trf_fail_cancelled(&job->error)
                                       : trf_part_read(job, part, row, taken, values);
        if (status == TRF_OK)
            status = visit(user, values, row * columns, taken * columns);
    }
    trf_arena_free(&scratch);
    return status;
}

typedef struct value_check {
    trf_job *job;
    const trf_row_part *part;
    trf_data_limits limits;
    crypto_generichash_state *hash;
} value_check;

static trf_status check_chunk(void *user, const double *values, int64_t first, int64_t count) {
    const value_check *c = user;
    if (!c->part->uses)
        TRF_TRY(trf_data_check_values(&c->limits, values, first, count, &c->job->error));
    if (c->part->data.who == TRF_PUBLIC)
        crypto_generichash_update(c->hash, (const void *)values, (size_t)count * sizeof *values);
    return TRF_OK;
}

/* A raw part is read only for its digest. */
static trf_status check_values(trf_job *job, trf_row_part *part, trf_kind kind) {
    if (trf_shape_is_empty(part->shape) || (part->uses && part->data.who != TRF_PUBLIC))
        return TRF_OK;
    int precision = job->party->options.precision;
    const trf_data_limits limits = {part->label, part->shape, kind, precision, 60 - 2 * precision};
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof part->digest);
    TRF_TRY(trf_part_scan(job, part, check_chunk, &(value_check){job, part, limits, &hash}));
    crypto_generichash_final(&hash, part->digest, sizeof part->digest);
    return TRF_OK;
}

trf_status trf_part_check(trf_job *job, trf_row_part *part, trf_kind kind) {
    if (part->uses)
        TRF_TRY(trf_cells_check_types(job, part));
    TRF_TRY(check_values(job, part, kind));
    bool has_ids = !part->reader && part->has_ids && !trf_shape_is_empty(part->shape);
    for (int64_t row = 0; has_ids && row < trf_rows(part->shape); row++)
        TRF_TRY(trf_part_id(job, part, row, &(const char *){NULL}));
    return TRF_OK;
}

/* ---- Opening ---- */

static trf_status open_file(trf_job *job, trf_row_part *part, const trf_reader_options *csv,
                            trf_column_type type) {
    part->reader = trf_reader_open_as(part->data.path, csv, type, &job->error);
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

trf_status trf_part_open_values(trf_job *job, trf_row_part *part, const trf_reader_options *csv,
                                trf_column_type type) {
    const trf_data *data = &part->data;
    part->held = data->who & job->session->owns && !job->imagined;
    if (part->held || job->imagined)
        TRF_TRY(data->path ? open_file(job, part, csv, type) : open_array(job, part));
    part->keeps_order = csv->column_count && !csv->all_but;
    part->has_names = trf_part_column(part, 0) != NULL;
    return TRF_OK;
}

const char *trf_table_label(trf_job *job, const trf_data *data) {
    return data->path ? data->path
                      : trf_job_text(job, "the table of %s", trf_parties_text(data->who));
}

trf_status trf_part_open_raw(trf_job *job, trf_row_part *part) {
    const trf_data *data = &part->data;
    part->label = trf_table_label(job, data);
    trf_reader_options csv;
    TRF_TRY(trf_take_sized(&csv, sizeof csv, data->csv, &job->error));
    csv.raw = true;
    return trf_part_open_values(job, part, &csv, TRF_COLUMNS_DETECTED);
}
