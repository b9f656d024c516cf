/* Opening a job's sources. */
#include "job/source.h"

#include "base/dtype.h"
#include "job/cells.h"
#include "job/named_table.h"
#include "job/sharing.h"

/* What the labels' source must fit, until the prediction's shape is known. */
static const trf_model_value labels = {.name = "--labels", .kind = TRF_REAL, .shape.rank = -1};

static trf_status open_shares(trf_job *job, const trf_model_value *wanted, trf_row_part *part) {
    if (wanted->text)
        return trf_job_refuse(
            job, "'%s' takes text, which must come from its owner and not from the sharing %s",
            wanted->name, part->data.path);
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

static trf_status open_part(trf_job *job, const trf_model_value *wanted, trf_row_part *part) {
    const trf_data *data = &part->data;
    part->label = data->path ? data->path
                             : trf_job_text(job, "the array of %s for '%s'",
                                            trf_parties_text(data->who), wanted->name);
    if (data->who == TRF_SHARED)
        return open_shares(job, wanted, part);
    trf_reader_options csv;
    TRF_TRY(trf_take_sized(&csv, sizeof csv, data->csv, &job->error));
    csv.raw = wanted->raw;
    TRF_TRY(trf_part_open_values(job, part, &csv,
                                 wanted->text ? TRF_COLUMNS_TEXT : TRF_COLUMNS_NUMBERS));
    return part->held && wanted->raw ? trf_cells_start(job, part, wanted) : TRF_OK;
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

/* NULL unless the part that this data gives is a column of a table. */
static trf_named_table *table_of(const trf_job *job, const trf_data *data) {
    for (size_t i = 0; i < job->named_table_count; i++) {
        trf_named_table *table = &job->named_tables[i];
        if (table->given == data)
            return table->columns || table->by_name ? table : NULL;
    }
    return NULL;
}

static trf_status list_parts(trf_job *job, trf_row_source *source, const trf_data_list *given,
                             bool takes_all) {
    size_t input = (size_t)(source - job->sources);
    TRF_JOB_ALLOCATE(job, source->parts, given->count + 1);
    for (size_t i = 0; i < given->count; i++) {
        const trf_data *data = &given->items[i];
        trf_named_table *table = table_of(job, data);
        bool by_name = table && table->by_name;
        if (by_name ? !trf_is_wanted_from_tables(job, input)
                    : !takes_all && !trf_data_is_for(data, source->wanted.name))
            continue;
        trf_row_part *part = &source->parts[source->part_count++];
        part->data = *data;
        if (table)
            trf_named_table_lend(table, input, part);
        source->undecided = by_name && source->by_columns;
    }
    return TRF_OK;
}

/* Tables need no column for an input that nothing reads. */
static trf_status leave_out(trf_job *job, trf_row_source *source) {
    trf_shape shape = source->wanted.shape;
    source->shape = shape.dims[0] < 0 ? trf_with_rows(shape, 1) : shape;
    TRF_JOB_ALLOCATE(job, source->constant, trf_rows(source->shape));
    return TRF_OK;
}

trf_status trf_source_open(trf_job *job, const trf_model_value *wanted, const trf_data_list *given,
                           bool by_columns) {
    trf_row_source *source = &job->sources[job->source_count++];
    *source = (trf_row_source){.wanted = *wanted, .by_columns = by_columns};
    /* Only inference checks raw cells against its plan. */
    source->wanted.raw &=
        !(job->kind->roles & 1 << TRF_ROLE_LABELS) && wanted->reason != TRF_STORED_SHAPE;
    if (wanted->text && !source->wanted.raw)
        return trf_job_refuse(job, "the input '%s' is text, so the model cannot be trained",
                              wanted->name);
    TRF_TRY(list_parts(job, source, given, wanted == &labels));
    if (source->part_count == 0 && job->named_table_count)
        return leave_out(job, source);
    if (source->part_count == 0)
        TRF_TRY(assume_part(job, source));
    bool all_open = true;
    for (size_t i = 0; i < source->part_count; i++) {
        trf_row_part *part = &source->parts[i];
        part->input = source->part_count == 1 ? wanted->name
                                              : trf_job_text(job, "%s#%zu", wanted->name, i + 1);
        if (!part->table)
            TRF_TRY(open_part(job, &source->wanted, part));
        all_open &= part->held || part->shares || job->imagined;
    }
    if (all_open)
        TRF_TRY(trf_source_join(job, source));
    for (size_t i = 0; i < source->part_count; i++)
        if (source->parts[i].held && !source->parts[i].table)
            TRF_TRY(trf_part_check(job, &source->parts[i], wanted->kind));
    return read_constant(job, source);
}

static trf_status check_names(trf_job *job) {
    const trf_data_list *inputs = &job->data[TRF_ROLE_INPUT];
    for (size_t i = 0; i < inputs->count; i++)
        if (!table_of(job, &inputs->items[i]))
            TRF_TRY(trf_data_check_names(&(trf_data_list){.items = &inputs->items[i], .count = 1},
                                         job->session->model, trf_list_inputs, "input",
                                         &job->arena));
    return TRF_OK;
}

trf_status trf_sources_open(trf_job *job, trf_join join, bool with_labels) {
    const trf_model *model = job->session->model;
    const trf_data_list *inputs = &job->data[TRF_ROLE_INPUT];
    if (join != TRF_JOIN_ROWS && join != TRF_JOIN_COLUMNS)
        return trf_job_refuse(job, "files are joined by rows or by columns");
    if (!with_labels)
        TRF_TRY(trf_named_tables_open(job, join == TRF_JOIN_COLUMNS));
    TRF_TRY(check_names(job));
    TRF_JOB_ALLOCATE(job, job->sources, model->inputs.count + 1);
    for (size_t i = 0; i < model->inputs.count; i++)
        TRF_TRY(trf_source_open(job, trf_model_input(model, i), inputs, join == TRF_JOIN_COLUMNS));
    if (job->imagined)
        TRF_TRY(trf_named_tables_resolve(job));
    return with_labels ? trf_source_open(job, &labels, &job->data[TRF_ROLE_LABELS], false) : TRF_OK;
}

void trf_sources_close(trf_job *job) {
    for (size_t i = 0; i < job->named_table_count; i++)
        trf_reader_free(job->named_tables[i].whole.reader);
    for (const trf_row_source *s = job->sources; s && s < job->sources + job->source_count; s++)
        for (size_t i = 0; i < s->part_count; i++) {
            trf_reader_free(s->parts[i].reader);
            trf_share_reader_free(s->parts[i].shares);
        }
}
