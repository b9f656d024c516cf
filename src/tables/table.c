/* An owner's side of the joint table: reading its parts, and checking their cells. */
#include "tables/table.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "formats/csv_cell.h"

/* The names of categories become public. A column with more than this many of them, and fewer than
 * two rows for each, is taken to name people. */
enum { FEW_CATEGORIES = 12 };

static bool is_target(const trf_joint_table *table, const char *name) {
    return table->request.target && strcmp(name, table->request.target) == 0;
}

/* Whether its owner has said that it holds categories. */
static bool is_listed(const trf_table_part *part, const char *name) {
    trf_reader_options csv;
    bool listed = false;
    (void)trf_take_sized(&csv, sizeof csv, part->file->data.csv, NULL);
    for (size_t i = 0; i < csv.text_column_count; i++)
        listed |= trf_cell_is_like(csv.text_columns[i], name);
    return listed;
}

static trf_status take_text(trf_job *job, const trf_table_part *part, trf_part_cells *column,
                            const char *text, double *cell) {
    size_t count = column->seen.count;
    const char **found = lfind(&text, column->seen.items, &count, sizeof text, trf_compare_texts);
    *cell = (double)(found ? (size_t)(found - column->seen.items) : count);
    if (found)
        return TRF_OK;
    const char *label = part->file->label;
    if (count >= FEW_CATEGORIES && 2 * (int64_t)count >= part->rows &&
        !is_listed(part, column->name))
        return trf_job_refuse(
            job,
            "%s: column '%s' has too many different texts for categories, whose "
            "names would be public. If it holds ids give --id or --except; make dates and "
            "amounts into plain numbers; and else give --text",
            label, column->name);
    if (count == TRF_MAX_CATEGORIES)
        return trf_job_refuse(job,
                              "%s: column '%s' has more than %d different texts. If it holds ids "
                              "give --id, else group them or give --except",
                              label, column->name, TRF_MAX_CATEGORIES);
    if (!trf_cell_is_utf8(text))
        return trf_job_refuse(job, "%s: column '%s' is not UTF-8: give --encoding", label,
                              column->name);
    return TRF_PUSH(&job->error, column->seen, trf_job_text(job, "%s", text)) ? TRF_OK
                                                                              : TRF_ERROR_MEMORY;
}

/* `stored` is where each column that is kept lies in the file. */
static trf_status read_cells(trf_job *job, trf_table_part *part, const size_t *stored) {
    const trf_row_part *file = part->file;
    bool has_text = false;
    for (size_t i = 0; i < part->own_count; i++)
        has_text |= trf_part_is_text(file, stored[i]);
    double *numbers;
    const char **texts;
    TRF_JOB_ALLOCATE(job, numbers, trf_row_size(file->shape));
    TRF_JOB_ALLOCATE(job, texts, trf_row_size(file->shape));
    for (int64_t row = 0; row < part->rows; row++) {
        if (job->party->cancelled)
            return trf_fail_cancelled(&job->error);
        TRF_TRY(trf_part_read(job, file, row, 1, numbers));
        if (has_text)
            TRF_TRY(trf_part_texts(job, file, row, texts));
        for (size_t i = 0; i < part->own_count; i++) {
            trf_part_cells *column = &part->own[i];
            bool is_text = trf_part_is_text(file, stored[i]);
            column->cells[row] = is_text ? NAN : numbers[stored[i]];
            if (is_text && texts[stored[i]] && *texts[stored[i]])
                TRF_TRY(take_text(job, part, column, texts[stored[i]], &column->cells[row]));
            if (fabs(column->cells[row]) > TRF_LARGEST_CELL)
                return trf_job_refuse(job,
                                      "%s: row %" PRId64 " of the data, column '%s' is above %g",
                                      file->label, row + 1, column->name, TRF_LARGEST_CELL);
        }
    }
    return TRF_OK;
}

static trf_status read_part(trf_job *job, const trf_joint_table *table, trf_table_part *part) {
    trf_row_part *file = part->file;
    int64_t width = trf_row_size(file->shape);
    part->rows = trf_rows(file->shape);
    if (trf_shape_is_empty(file->shape) || file->shape.rank > 2)
        return trf_job_refuse(job, "%s is %s, which is no table with rows and columns", file->label,
                              trf_shape_text(file->shape).text);
    if (part->rows > TRF_MAX_TABLE_ROWS || width > TRF_MAX_TABLE_COLUMNS)
        return trf_job_refuse(job, "%s has more than %d rows or more than %d columns", file->label,
                              TRF_MAX_TABLE_ROWS, TRF_MAX_TABLE_COLUMNS);
    size_t *stored;
    TRF_JOB_ALLOCATE(job, stored, width);
    TRF_JOB_ALLOCATE(job, part->own, width);
    for (size_t i = 0; i < (size_t)width; i++) {
        const char *name = trf_part_column_name(job, file, i);
        if (!trf_cell_is_utf8(name))
            return trf_job_refuse(job, "%s: the header is not UTF-8: give --encoding", file->label);
        if (table->request.only_target && !is_target(table, name))
            continue;
        stored[part->own_count] = i;
        trf_part_cells *column = &part->own[part->own_count++];
        column->name = name;
        TRF_JOB_ALLOCATE(job, column->cells, part->rows);
    }
    return read_cells(job, part, stored);
}

static trf_status require(trf_job *job, const trf_table_part *part, const trf_part_cells *column,
                          bool (*is_bad)(double), const char *need) {
    for (int64_t row = 0; row < part->rows; row++)
        if (isnan(column->cells[row]) || (is_bad && is_bad(column->cells[row])))
            return trf_job_refuse(job, "%s: row %" PRId64 " of the data, column '%s' must be %s",
                                  part->file->label, row + 1, column->name, need);
    return TRF_OK;
}

trf_status trf_table_require(trf_job *job, const trf_joint_table *table, size_t column,
                             bool (*is_bad)(double cell), const char *need) {
    for (const trf_table_part *p = table->parts; p < table->parts + table->part_count; p++)
        if (trf_part_cells_of(p, column))
            TRF_TRY(require(job, p, p->joined[column], is_bad, need));
    return TRF_OK;
}

/* Before its texts are told to the others. */
static trf_status check_target(trf_job *job, const trf_joint_table *table,
                               const trf_table_part *part, const trf_part_cells *column) {
    if (column->seen.count && table->request.task == TRF_TASK_REGRESS)
        return trf_job_refuse(job, "%s: the target '%s' is text, where numbers are needed",
                              part->file->label, column->name);
    if (column->seen.count > 2)
        return trf_job_refuse(job, "%s: the target '%s' has %zu classes, where two are needed",
                              part->file->label, column->name, column->seen.count);
    return require(job, part, column, NULL, "filled in, since it is the target");
}

/* All that the parties must have alike of a public table's column. */
static void hash_column(crypto_generichash_state *hash, const trf_part_cells *c, int64_t rows) {
    crypto_generichash_update(hash, (const void *)c->name, strlen(c->name) + 1);
    crypto_generichash_update(hash, (const void *)c->cells, (size_t)rows * sizeof *c->cells);
    for (size_t i = 0; i < c->seen.count; i++)
        crypto_generichash_update(hash, (const void *)c->seen.items[i],
                                  strlen(c->seen.items[i]) + 1);
    crypto_generichash_update(hash, (const void *)"", 1);
}

static trf_status open_part(trf_job *job, const trf_joint_table *table, trf_table_part *part) {
    trf_row_part *file = part->file;
    if (file->data.who == TRF_SHARED)
        return trf_job_refuse(job, "%s takes its owners' own tables, and not the sharing %s",
                              job->kind->command, file->data.path);
    TRF_TRY(trf_part_open_raw(job, file));
    if (!file->held)
        return TRF_OK;
    TRF_TRY(read_part(job, table, part));
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof file->digest);
    for (const trf_part_cells *c = part->own; c < part->own + part->own_count; c++) {
        if (is_target(table, c->name))
            TRF_TRY(check_target(job, table, part, c));
        if (file->data.who == TRF_PUBLIC)
            hash_column(&hash, c, part->rows);
    }
    crypto_generichash_final(&hash, file->digest, sizeof file->digest);
    /* As a source, it is only its rows and their ids. */
    file->shape = TRF_SHAPE(part->rows);
    file->has_names = false;
    return TRF_OK;
}

trf_status trf_table_open(trf_job *job, trf_joint_table *table, trf_table_request request) {
    const trf_data_list *inputs = &job->data[TRF_ROLE_INPUT];
    table->request = request;
    if (request.join != TRF_JOIN_ROWS && request.join != TRF_JOIN_COLUMNS)
        return trf_job_refuse(job, "files are joined by rows or by columns");
    if (!inputs->count)
        return trf_job_refuse(job, "there is no table: give --input FILE@WHO");
    if (!job->sources)
        TRF_JOB_ALLOCATE(job, job->sources, 1);
    trf_row_source *source = &job->sources[job->source_count++];
    *source = (trf_row_source){.wanted = {.name = "#table", .shape.rank = -1},
                               .by_columns = request.join == TRF_JOIN_COLUMNS};
    TRF_JOB_ALLOCATE(job, source->parts, inputs->count);
    TRF_JOB_ALLOCATE(job, table->parts, inputs->count);
    for (size_t i = 0; i < inputs->count; i++) {
        trf_table_part *part = &table->parts[table->part_count++];
        part->file = &source->parts[source->part_count++];
        part->file->data = inputs->items[i];
        part->file->input = trf_job_text(job, "#table%zu", i + 1);
        TRF_TRY(open_part(job, table, part));
    }
    return TRF_OK;
}

void trf_table_close(trf_joint_table *table) {
    for (size_t p = 0; p < table->part_count; p++) {
        trf_table_part *part = &table->parts[p];
        for (size_t i = 0; i < part->own_count; i++)
            free((void *)part->own[i].seen.items);
        json_decref(part->outline);
    }
    table->part_count = 0;
}
