#include "formats/array_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/shape.h"
#include "formats/array_format.h"
#include "formats/csv_array.h"
#include "formats/npy.h"
#include "formats/reader_options.h"

struct trf_reader {
    trf_input_file source;
    trf_array_format format;
    trf_npy npy;
    trf_csv_array csv;
};

static trf_status open_source(trf_reader *reader, const char *path, const trf_reader_options *given,
                              trf_reader_options *options, trf_error *error) {
    TRF_TRY(trf_reader_options_copy(given, options, error));
    TRF_TRY(trf_array_format_of(path, &reader->format, error));
    return trf_input_file_open(&reader->source, path, error);
}

static trf_status start(trf_reader *reader, const char *path, const trf_reader_options *given,
                        trf_column_type type, trf_error *error) {
    trf_reader_options options;
    TRF_TRY(open_source(reader, path, given, &options, error));
    if (reader->format.csv)
        return trf_csv_array_open(&reader->csv, &reader->source, &options, type, error);
    if (options.column_count || options.id || options.text_column_count)
        return trf_fail(error, TRF_ERROR_INPUT, "%s: only CSV files have named columns", path);
    return trf_npy_open(&reader->npy, &reader->source, error);
}

trf_reader *trf_reader_open(const char *path, const trf_reader_options *options, trf_error *error) {
    return trf_reader_open_as(path, options, TRF_COLUMNS_DETECTED, error);
}

trf_reader *trf_reader_open_as(const char *path, const trf_reader_options *options,
                               trf_column_type type, trf_error *error) {
    trf_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    if (start(reader, path, options, type, error) == TRF_OK)
        return reader;
    trf_reader_free(reader);
    return NULL;
}

trf_status trf_number_columns(trf_shape shape, trf_arena *arena, trf_column_names *names) {
    enum { MOST_NUMBERED = 1 << 16 };
    int64_t width = shape.rank == 2 ? shape.dims[1] : shape.rank == 1;
    size_t count = width > MOST_NUMBERED ? 0 : (size_t)width;
    const char **items = trf_arena_alloc(arena, count + 1, sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i] = trf_arena_format(arena, "%zu", i + 1);
    *names = (trf_column_names){items, count, .numbered = true};
    return !items || (count && !items[count - 1]) ? TRF_ERROR_MEMORY : TRF_OK;
}

static trf_status read_names(trf_reader *reader, const char *path, const trf_reader_options *given,
                             trf_arena *arena, trf_column_names *names, trf_error *error) {
    trf_reader_options options;
    TRF_TRY(open_source(reader, path, given, &options, error));
    if (!reader->format.csv) {
        TRF_TRY(trf_npy_open(&reader->npy, &reader->source, error));
        return trf_number_columns(trf_reader_shape(reader), arena, names);
    }
    TRF_TRY(trf_csv_table_open(&reader->csv.table, &reader->source, &options, error));
    size_t count = reader->csv.table.columns.chosen.count;
    bool numbered = !reader->csv.table.layout.header;
    const char **items = trf_arena_alloc(arena, count, sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i] = numbered ? trf_arena_format(arena, "%zu", trf_reader_column_number(reader, i))
                            : trf_arena_format(arena, "%s", trf_reader_column(reader, i));
    if (!items || !items[count - 1])
        return trf_fail_memory(error);
    const char *note = trf_reader_note(reader, 0);
    *names = (trf_column_names){items, count, numbered,
                                note ? trf_arena_format(arena, "%s", note) : NULL};
    return TRF_OK;
}

trf_status trf_read_column_names(const char *path, const trf_reader_options *options,
                                 trf_arena *arena, trf_column_names *names, trf_error *error) {
    *names = (trf_column_names){0};
    trf_reader *reader = calloc(1, sizeof *reader);
    trf_status status =
        reader ? read_names(reader, path, options, arena, names, error) : trf_fail_memory(error);
    trf_reader_free(reader);
    return status;
}

void trf_reader_free(trf_reader *reader) {
    if (!reader)
        return;
    trf_csv_array_close(&reader->csv);
    trf_npy_close(&reader->npy);
    trf_input_file_close(&reader->source);
    free(reader);
}

trf_shape trf_reader_shape(const trf_reader *reader) {
    return reader->format.csv ? trf_csv_array_shape(&reader->csv) : reader->npy.header.shape;
}

trf_dtype trf_reader_dtype(const trf_reader *reader) {
    return reader->format.csv ? TRF_F64 : trf_npy_dtype(&reader->npy);
}

const char *trf_reader_column(const trf_reader *reader, size_t index) {
    const trf_csv_columns *columns = &reader->csv.table.columns;
    if (index >= columns->chosen.count)
        return NULL;
    return trf_csv_column_name(columns, columns->chosen.items[index]);
}

size_t trf_reader_column_number(const trf_reader *reader, size_t index) {
    return 1 + (reader->format.csv ? reader->csv.table.columns.chosen.items[index] : index);
}

bool trf_reader_is_text(const trf_reader *reader, size_t column) {
    const trf_csv_array *csv = &reader->csv;
    return csv->raw && column < csv->table.columns.chosen.count && csv->raw[column].text;
}

const char *trf_reader_note(const trf_reader *reader, size_t index) {
    return trf_csv_note(&reader->csv.table, index);
}

static trf_status check_rows(const trf_reader *reader, int64_t first, int64_t rows,
                             trf_error *error) {
    trf_shape shape = trf_reader_shape(reader);
    int64_t present = shape.rank ? shape.dims[0] : 1;
    if (first < 0 || rows < 0 || rows > present - first)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has %" PRId64 " rows: cannot read %" PRId64 " from row %" PRId64 " on",
                        reader->source.path, present, rows, first);
    return TRF_OK;
}

trf_status trf_reader_read(trf_reader *reader, int64_t first, int64_t rows, double *values,
                           trf_error *error) {
    TRF_TRY(check_rows(reader, first, rows, error));
    return reader->format.csv ? trf_csv_array_read(&reader->csv, first, rows, values, error)
                              : trf_npy_read(&reader->npy, first, rows, values, error);
}

trf_status trf_reader_texts(trf_reader *reader, int64_t row, const char **cells, trf_error *error) {
    if (!reader->format.csv)
        return trf_fail(error, TRF_ERROR_INPUT, "%s: only CSV files have text",
                        reader->source.path);
    TRF_TRY(check_rows(reader, row, 1, error));
    return trf_csv_array_texts(&reader->csv, row, cells, error);
}

trf_status trf_reader_id(trf_reader *reader, int64_t row, const char **id, trf_error *error) {
    *id = NULL;
    if (!reader->csv.table.columns.has_id)
        return trf_fail(error, TRF_ERROR_INPUT, "%s was opened without a column of ids",
                        reader->source.path);
    TRF_TRY(check_rows(reader, row, 1, error));
    return trf_csv_array_id(&reader->csv, row, id, error);
}

bool trf_reader_is_csv(const trf_reader *reader) {
    return reader->format.csv;
}

trf_status trf_reader_refuse_cell(trf_reader *reader, int64_t row, size_t column,
                                  const char *problem, trf_error *error) {
    return trf_csv_array_refuse(&reader->csv, row, column, problem, error);
}

trf_status trf_reader_unchanged(const trf_reader *reader, trf_error *error) {
    return trf_input_file_unchanged(&reader->source, error);
}
