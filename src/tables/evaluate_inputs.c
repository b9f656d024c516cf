/* An evaluation's inputs are read twice: by the table for the target, and by the model for the
 * rest. */
#include <string.h>

#include "base/dtype.h"
#include "job/named_table.h"
#include "tables/evaluate.h"

/* ---- A table without its target, for a model that takes all its columns as one input ---- */

static trf_status leave_out_of_file(trf_job *job, const char *target, trf_data *data) {
    trf_reader_options *csv;
    const char **names;
    TRF_JOB_ALLOCATE(job, csv, 1);
    TRF_TRY(trf_take_sized(csv, sizeof *csv, data->csv, &job->error));
    TRF_JOB_ALLOCATE(job, names, csv->column_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < csv->column_count; i++)
        if (strcmp(csv->columns[i], target) != 0)
            names[count++] = csv->columns[i];
    csv->all_but |= !csv->column_count;
    if (csv->all_but)
        names[count++] = target;
    csv->size = sizeof *csv;
    csv->columns = names;
    csv->column_count = count;
    csv->text_column_count = 0;
    data->csv = csv;
    return TRF_OK;
}

static trf_status leave_out_of_array(trf_job *job, const char *target, trf_data *data) {
    const trf_data all = *data;
    const size_t rows = (size_t)trf_rows(all.shape), width = (size_t)trf_row_size(all.shape);
    const char **names, *const **texts;
    double *values;
    TRF_JOB_ALLOCATE(job, names, width);
    TRF_JOB_ALLOCATE(job, texts, width);
    TRF_JOB_ALLOCATE(job, values, rows * (width - 1));
    for (size_t from = 0, to = 0; from < width && to < width - 1; from++) {
        names[to] = all.columns ? all.columns[from] : trf_job_text(job, "%zu", from + 1);
        if (strcmp(names[to], target) == 0)
            continue;
        texts[to] = all.texts ? all.texts[from] : NULL;
        for (size_t row = 0; all.values && row < rows; row++)
            trf_load_doubles(all.dtype, all.values, row * width + from, 1,
                             &values[row * (width - 1) + to]);
        to++;
    }
    data->columns = all.columns ? names : NULL;
    data->texts = all.texts ? texts : NULL;
    data->values = values;
    data->dtype = TRF_F64;
    data->shape = TRF_SHAPE((int64_t)rows, (int64_t)width - 1);
    return TRF_OK;
}

static bool finds_own_column(trf_job *job, const trf_row_part *file, trf_shape shape) {
    const trf_model_value *input = trf_model_input(job->session->model, 0);
    bool found = false;
    for (size_t i = 0; i < (size_t)trf_row_size(shape); i++)
        found |= strcmp(trf_part_column_name(job, file, i), input->name) == 0;
    return found && input->shape.rank == 2 && input->shape.dims[1] == 1;
}

/* `part` is the data as the table has read it, and has the target. */
static trf_status leave_out_target(trf_job *job, const trf_table_part *part, trf_data *data) {
    const trf_table_request *request = &job->table_job->table.request;
    const char *target = request->target;
    const trf_model *model = job->session->model;
    if (trf_tables_go_by_name(job, request->join == TRF_JOIN_COLUMNS))
        return TRF_OK;
    const trf_shape shape = data->path ? trf_reader_shape(part->file->reader) : data->shape;
    if (trf_row_size(shape) == 1)
        return trf_job_refuse(
            job, "%s has only the target, so all parties must name it: --input %s=FILE",
            part->file->label, target);
    if (model->inputs.count != 1 || finds_own_column(job, part->file, shape))
        return TRF_OK;
    return data->path ? leave_out_of_file(job, target, data)
                      : leave_out_of_array(job, target, data);
}

/* ---- Which inputs each of the two gets ---- */

static trf_status split_inputs(trf_job *job, const char *target, trf_data_list *for_table,
                               trf_data_list *for_model) {
    const trf_data_list *all = &job->data[TRF_ROLE_INPUT];
    TRF_JOB_ALLOCATE(job, for_table->items, all->count + 1);
    TRF_JOB_ALLOCATE(job, for_model->items, all->count + 1);
    for (size_t i = 0; i < all->count; i++) {
        const char *name = all->items[i].name;
        trf_data_list *list = name && strcmp(name, target) == 0 ? for_table : for_model;
        list->items[list->count++] = all->items[i];
    }
    return TRF_OK;
}

/* The model's sources must be the first, so the table's is moved behind them whatever happens. */
static trf_status open_model_sources(trf_job *job, trf_join join) {
    const trf_row_source of_table = job->sources[--job->source_count];
    const trf_status status = trf_sources_open(job, join, false);
    if (job->sources)
        job->sources[job->source_count++] = of_table;
    return status;
}

static trf_status open_both(trf_job *job, trf_table_request request) {
    trf_data_list for_table = {0}, for_model = {0};
    TRF_TRY(split_inputs(job, request.target, &for_table, &for_model));
    job->data[TRF_ROLE_INPUT] = for_table.count ? for_table : for_model;
    TRF_TRY(trf_table_job_open(job, request));
    const trf_joint_table *table = &job->table_job->table;
    for (size_t i = 0; !for_table.count && i < table->part_count; i++) {
        const trf_table_part *part = &table->parts[i];
        if (part->own_count)
            TRF_TRY(leave_out_target(job, part, &for_model.items[i]));
        else if (part->file->held && (request.join == TRF_JOIN_ROWS || table->part_count == 1))
            return trf_job_refuse(job, "--target: %s has no column '%s'", part->file->label,
                                  request.target);
    }
    job->data[TRF_ROLE_INPUT] = for_model;
    return open_model_sources(job, request.join);
}

trf_status trf_evaluation_open_inputs(trf_job *job, trf_table_request request) {
    TRF_TRY(trf_paths_check(job));
    const trf_data_list given = job->data[TRF_ROLE_INPUT];
    const trf_status status = open_both(job, request);
    job->data[TRF_ROLE_INPUT] = given;
    return status;
}
