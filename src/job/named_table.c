#include "job/named_table.h"

#include <inttypes.h>
#include <string.h>

#include "formats/array_format.h"
#include "job/cells.h"
#include "job/session.h"

/* ---- Which inputs come from tables ---- */

static bool is_column(const trf_model_value *input) {
    trf_shape shape = input->shape;
    return input->reason != TRF_STORED_SHAPE &&
           (shape.rank == 1 ? shape.dims[0] < 0 : shape.rank == 2 && shape.dims[1] == 1);
}

bool trf_is_left_to_tables(const trf_job *job, size_t input) {
    const trf_data_list *given = &job->data[TRF_ROLE_INPUT];
    const char *name = trf_model_input(job->session->model, input)->name;
    for (size_t i = 0; i < given->count; i++)
        if (given->items[i].name && trf_data_is_for(&given->items[i], name))
            return false;
    return true;
}

bool trf_is_wanted_from_tables(const trf_job *job, size_t input) {
    return job->session->model->inputs.items[input].value->uses &&
           trf_is_left_to_tables(job, input);
}

static bool takes_tables(const trf_job *job) {
    bool any = false;
    for (size_t i = 0; i < job->session->model->inputs.count; i++) {
        if (trf_is_left_to_tables(job, i) && !is_column(trf_model_input(job->session->model, i)))
            return false;
        any |= trf_is_wanted_from_tables(job, i);
    }
    return any;
}

static bool are_side_by_side(const trf_job *job, bool by_columns) {
    return by_columns && job->data[TRF_ROLE_INPUT].count > 1;
}

bool trf_tables_go_by_name(const trf_job *job, bool by_columns) {
    const trf_model *model = job->session->model;
    return takes_tables(job) && (model->inputs.count > 1 || (are_side_by_side(job, by_columns) &&
                                                             trf_model_input(model, 0)->raw));
}

/* ---- Opening ---- */

static size_t count_found(const trf_job *job, const int64_t *columns) {
    size_t count = 0;
    for (size_t i = 0; i < job->session->model->inputs.count; i++)
        count += columns[i] >= 0;
    return count;
}

/* A header may have numbers for names, or a title above it that looks like one. So if the row that
 * looks like the header has none of the inputs' names, the first few rows are each tried. */
static trf_status match_file(trf_job *job, trf_named_table *table, trf_reader_options csv,
                             trf_column_names *names) {
    enum { ROWS_TRIED = 16 };
    const char *path = table->whole.data.path;
    bool searches = job->session->model->inputs.count > 1 && csv.header == TRF_HEADER_DETECT &&
                    !csv.id && !csv.column_count;
    trf_error first = {0};
    for (int tried = 0; tried <= (searches ? ROWS_TRIED : 0); tried++) {
        trf_error ignored = {0};
        trf_column_names read;
        trf_status status =
            trf_read_column_names(path, &csv, &job->arena, &read, tried ? &ignored : &first);
        if (status == TRF_ERROR_MEMORY)
            return trf_fail_memory(&job->error);
        TRF_TRY(trf_match_column_names(job, path, read, table->columns));
        bool found = count_found(job, table->columns);
        if (found || !tried)
            *names = read;
        if (found)
            return TRF_OK;
        csv.header = TRF_HEADER_PRESENT;
        csv.skip_rows += tried > 0;
    }
    return table->by_name ? trf_pass_on(&first, &job->error) : TRF_OK;
}

static trf_status match_array(trf_job *job, trf_named_table *table, trf_column_names *names) {
    const trf_data *data = &table->whole.data;
    TRF_TRY(trf_data_check_shape(data, table->whole.label, &job->error));
    if (data->columns)
        *names = (trf_column_names){data->columns, .count = (size_t)trf_row_size(data->shape)};
    else
        TRF_TRY(trf_number_columns(data->shape, &job->arena, names));
    return trf_match_column_names(job, table->whole.label, *names, table->columns);
}

static trf_status check_found(trf_job *job, const trf_named_table *table) {
    const trf_model *model = job->session->model;
    size_t found = count_found(job, table->columns), lacking = 0;
    const char *first = NULL;
    for (size_t i = model->inputs.count; i-- > 0;) {
        if (table->columns[i] < 0 && trf_is_wanted_from_tables(job, i)) {
            first = trf_model_input(model, i)->name;
            lacking++;
        }
    }
    if (!found)
        return trf_job_refuse(job,
                              "%s has no column named as one of the model's inputs, such as '%s': "
                              "give a table with a header, or write NAME=FILE for each input",
                              table->whole.label, first);
    if (!lacking)
        return TRF_OK;
    return trf_job_refuse(job, "%s has no column named '%s', which the model takes%s%s",
                          table->whole.label, first,
                          lacking > 1 ? trf_job_text(job, ", nor %zu more", lacking - 1) : "",
                          job->named_table_count > 1 ? "; if the tables have different columns of "
                                                       "the same rows, give --join columns"
                                                     : "");
}

/* Has the reader take just the columns that were found, which are then in the inputs' order. Of a
 * table that has none it takes one as text, to count the rows. */
static trf_status choose_columns(trf_job *job, trf_named_table *table, trf_column_names names,
                                 trf_reader_options *csv) {
    const trf_model *model = job->session->model;
    const char **chosen, **texts;
    TRF_JOB_ALLOCATE(job, chosen, model->inputs.count);
    TRF_JOB_ALLOCATE(job, texts, model->inputs.count);
    csv->columns = chosen;
    csv->text_columns = texts;
    csv->column_count = csv->text_column_count = 0;
    csv->all_but = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (table->columns[i] < 0)
            continue;
        const char *name = names.items[table->columns[i]];
        table->columns[i] = (int64_t)csv->column_count;
        chosen[csv->column_count++] = name;
        if (trf_model_input(model, i)->text)
            texts[csv->text_column_count++] = name;
    }
    if (!csv->column_count)
        chosen[csv->column_count++] = texts[csv->text_column_count++] = names.items[0];
    if (names.numbered) /* else a first row that has those numbers would become the header */
        csv->header = TRF_HEADER_ABSENT;
    if (names.numbered && names.note)
        trf_part_warn(job, &table->whole, names.note);
    return TRF_OK;
}

static void warn_of_other_name(trf_job *job, const trf_named_table *table, trf_column_names names) {
    const trf_model_value *input = trf_model_input(job->session->model, 0);
    if (input->raw && names.count == 1 && !names.numbered && names.items[0] &&
        table->columns[0] < 0)
        trf_part_warn(job, &table->whole,
                      trf_job_text(job, "%s: its only column, '%s', is taken for the model's '%s'",
                                   table->whole.label, names.items[0], input->name));
}

static bool is_csv(const char *path) {
    trf_array_format format;
    return path && trf_array_format_of(path, &format, &(trf_error){0}) == TRF_OK && format.csv;
}

static trf_status open_table(trf_job *job, trf_named_table *table, bool needs_all) {
    const trf_model *model = job->session->model;
    trf_row_part *whole = &table->whole;
    trf_reader_options csv;
    trf_column_names names = {0};
    TRF_TRY(trf_take_sized(&csv, sizeof csv, whole->data.csv, &job->error));
    csv.raw = true;
    TRF_JOB_ALLOCATE(job, table->columns, model->inputs.count);
    TRF_TRY(whole->data.path ? match_file(job, table, csv, &names)
                             : match_array(job, table, &names));
    if (!table->by_name && (names.count < 2 || table->columns[0] < 0)) {
        warn_of_other_name(job, table, names);
        table->columns = NULL;
        return TRF_OK;
    }
    if (needs_all)
        TRF_TRY(check_found(job, table));
    if (is_csv(whole->data.path))
        TRF_TRY(choose_columns(job, table, names, &csv));
    TRF_TRY(trf_part_open_values(job, whole, &csv, TRF_COLUMNS_NUMBERS));
    TRF_TRY(trf_cells_start(job, whole, NULL));
    for (size_t i = 0; i < model->inputs.count; i++)
        if (table->columns[i] >= 0)
            whole->uses[table->columns[i]].wanted = trf_model_input(model, i);
    return whole->held ? trf_part_check(job, whole, TRF_REAL) : TRF_OK;
}

trf_status trf_named_tables_open(trf_job *job, bool by_columns) {
    const trf_data_list *given = &job->data[TRF_ROLE_INPUT];
    bool by_name = trf_tables_go_by_name(job, by_columns);
    if (!takes_tables(job) || (!by_name && are_side_by_side(job, by_columns)))
        return TRF_OK;
    TRF_JOB_ALLOCATE(job, job->named_tables, given->count + 1);
    for (const trf_data *data = given->items; data && data < given->items + given->count; data++) {
        if (data->name || (!by_name && data->who == TRF_SHARED))
            continue;
        if (data->who == TRF_SHARED)
            return trf_job_refuse(job, "write NAME=%s for each input: a sharing is no table",
                                  data->path);
        job->named_tables[job->named_table_count++] =
            (trf_named_table){.whole = {.data = *data, .label = trf_table_label(job, data)},
                              .given = data,
                              .by_name = by_name};
    }
    for (size_t i = 0; i < job->named_table_count; i++) {
        trf_named_table *table = &job->named_tables[i];
        if (table->whole.data.who & job->session->owns || job->imagined)
            TRF_TRY(open_table(job, table, !by_columns || job->named_table_count == 1));
    }
    return TRF_OK;
}

/* ---- Its columns as parts ---- */

void trf_named_table_lend(trf_named_table *table, size_t input, trf_row_part *part) {
    const trf_row_part *whole = &table->whole;
    part->table = table;
    part->label = whole->label;
    if (!table->columns)
        return;
    part->held = whole->held;
    part->shape = TRF_SHAPE(trf_rows(whole->shape), 1);
    part->has_ids = whole->has_ids;
    part->table_column = table->columns[input];
    part->absent = part->table_column < 0;
    memcpy(part->digest, whole->digest, sizeof part->digest);
}

trf_status trf_named_table_read(trf_job *job, const trf_row_part *part, int64_t first, int64_t rows,
                                double *values) {
    trf_named_table *table = part->table;
    int64_t columns = trf_row_size(table->whole.shape);
    if (first < table->first || first + rows > table->first + table->rows) {
        if (table->room < rows) {
            table->room = rows > 2 * table->room ? rows : 2 * table->room;
            TRF_JOB_ALLOCATE(job, table->values, table->room * columns);
        }
        table->rows = 0;
        TRF_TRY(trf_part_read(job, &table->whole, first, rows, table->values));
        table->first = first;
        table->rows = rows;
    }
    for (int64_t row = 0; row < rows; row++)
        values[row] = table->values[(first - table->first + row) * columns + part->table_column];
    return TRF_OK;
}

static trf_status keep_only_holder(trf_job *job, trf_row_source *source) {
    const trf_row_part *found = NULL;
    for (const trf_row_part *part = source->parts; part < source->parts + source->part_count;
         part++) {
        if (trf_rows(part->shape) != trf_rows(source->parts->shape))
            return trf_job_refuse(job,
                                  "%s has %" PRId64 " rows and %s has %" PRId64
                                  ": they cannot be joined by columns",
                                  source->parts->label, trf_rows(source->parts->shape), part->label,
                                  trf_rows(part->shape));
        if (found && !part->absent)
            return trf_job_refuse(
                job, "%s and %s both have the column '%s': leave one out with --except",
                found->label, part->label, source->wanted.name);
        found = part->absent ? found : part;
        if (part->absent)
            part->table->spare = part;
    }
    if (!found)
        return trf_job_refuse(job,
                              "none of the tables has a column named '%s', which the model takes",
                              source->wanted.name);
    source->parts += found - source->parts;
    source->part_count = 1;
    source->undecided = false;
    return trf_source_join(job, source);
}

trf_status trf_named_tables_resolve(trf_job *job) {
    for (trf_row_source *s = job->sources; s < job->sources + job->source_count; s++) {
        if (s->undecided)
            TRF_TRY(keep_only_holder(job, s));
        for (trf_row_part *part = s->parts; part < s->parts + s->part_count; part++) {
            if (part->table) {
                part->repeats_rows = part->table->has_part;
                part->table->has_part = true;
            }
        }
    }
    return TRF_OK;
}
