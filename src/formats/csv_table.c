#include "formats/csv_table.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

static void blame(const char *path, int64_t row, size_t column, const char *problem,
                  trf_error *error) {
    char letters[8] = {0}, *first = letters + sizeof letters - 1;
    for (size_t rest = column + 1; rest; rest = (rest - 1) / 26)
        *--first = (char)('A' + (rest - 1) % 26);
    trf_record(error, TRF_ERROR_INPUT, "%s: row %" PRId64 ", column %zu (%s) %s", path, row,
               column + 1, first, problem);
}

void trf_csv_blame(const trf_csv_table *table, size_t column, const char *problem,
                   trf_error *error) {
    blame(table->scanner.source->path, table->scanner.place.row, column, problem, error);
}

static trf_status check_options(const trf_reader_options *options, trf_error *error) {
    const char *problem = NULL;
    if (options->size != sizeof *options)
        problem = "must start from TRF_READER_OPTIONS";
    else if (options->decimal && !strchr(".,", options->decimal))
        problem = "have a decimal mark other than '.' and ','";
    else if (options->delimiter && strchr("\"\r\n", options->delimiter))
        problem = "have a quote or a line break as the delimiter";
    else if (options->skip_rows < 0 || (unsigned)options->header > TRF_HEADER_ABSENT)
        problem = "have negative rows to skip or an unknown header setting";
    else if (options->column_count && !options->columns)
        problem = "count columns but name none";
    return problem ? trf_fail(error, TRF_ERROR_INPUT, "the CSV options %s", problem) : TRF_OK;
}

static trf_status find_column(const trf_csv_table *table, const char *name, size_t *column,
                              trf_error *error) {
    const char *path = table->scanner.source->path;
    if (!table->layout.header) {
        char *end;
        *column = strtoull(name, &end, 10) - 1;
        if (*end || *column >= table->room)
            return trf_fail(error, TRF_ERROR_INPUT,
                            "%s has no column '%s': without a header they are 1 to %zu", path, name,
                            table->room);
        return TRF_OK;
    }
    size_t found = trf_csv_find_name(&table->scanner, name, column);
    if (found == 1)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_INPUT, "%s has %s column named '%s'", path,
                    found ? "more than one" : "no", name);
}

/* Replaces the chosen columns by all the others. */
static trf_status choose_others(trf_csv_table *table, trf_error *error) {
    bool *left_out = calloc(table->room + 1, sizeof *left_out);
    if (!left_out)
        return trf_fail_memory(error);
    for (size_t i = 0; i < table->chosen.count; i++)
        left_out[table->chosen.items[i]] = true;
    table->chosen.count = 0;
    const trf_csv_scanner *first = &table->scanner;
    bool ok = true;
    for (size_t i = 0; ok && i < table->room; i++) {
        /* Without a header, an empty column inside the table is data that is missing. */
        bool inside = table->layout.header ? *trf_csv_cell(first, i) != '\0'
                                           : i >= first->begin && i < first->end;
        if (!left_out[i])
            ok = inside ? TRF_PUSH(error, table->chosen, i) : TRF_PUSH(error, table->unnamed, i);
    }
    free(left_out);
    return ok ? TRF_OK : TRF_ERROR_MEMORY;
}

static trf_status choose_columns(trf_csv_table *table, const trf_reader_options *options,
                                 trf_error *error) {
    for (size_t i = 0; i < options->column_count; i++) {
        size_t column = 0;
        TRF_TRY(find_column(table, options->columns[i], &column, error));
        if (!TRF_PUSH(error, table->chosen, column))
            return TRF_ERROR_MEMORY;
    }
    if (options->all_but || !options->column_count)
        TRF_TRY(choose_others(table, error));
    if (table->chosen.count == 0)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no column left to read",
                        table->scanner.source->path);
    return TRF_OK;
}

trf_status trf_csv_table_open(trf_csv_table *table, const trf_input_file *source,
                              const trf_reader_options *options, trf_error *error) {
    const trf_reader_options defaults = {.size = sizeof defaults};
    options = options ? options : &defaults;
    TRF_TRY(check_options(options, error));
    trf_csv_scanner *scanner = &table->scanner;
    trf_csv_layout *layout = &table->layout;
    trf_csv_scanner_open(scanner, source);
    TRF_TRY(trf_csv_find_layout(scanner, options, layout, error));
    trf_csv_seek(scanner, layout->top, source->size, layout->delimiter);
    TRF_TRY(trf_csv_scan(scanner, error));
    table->width = scanner->end;
    table->room = scanner->count;
    TRF_TRY(choose_columns(table, options, error));
    if (!layout->header)
        trf_csv_seek(scanner, layout->top, source->size, layout->delimiter);
    return TRF_OK;
}

void trf_csv_table_close(trf_csv_table *table) {
    trf_csv_scanner_close(&table->scanner);
    free(table->chosen.items);
    free(table->unnamed.items);
}

/* A row with other cells than the first has shifted, so its values are under the wrong names. */
static trf_status check_row(const trf_csv_table *table, trf_error *error) {
    const trf_csv_scanner *scanner = &table->scanner;
    const char *path = scanner->source->path;
    if (scanner->count < table->width || scanner->end > table->room)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s: row %" PRId64 " has %zu cell%s, but row %" PRId64 " has %zu; if the "
                        "table starts lower or is split wrongly, set the skip-rows or delimiter "
                        "option",
                        path, scanner->place.row, scanner->count, scanner->count == 1 ? "" : "s",
                        table->layout.top.row, table->room);
    for (size_t i = 0; i < table->unnamed.count; i++) {
        if (*trf_csv_cell(scanner, table->unnamed.items[i])) {
            blame(path, table->layout.top.row, table->unnamed.items[i],
                  table->layout.header ? "is empty, so that column has no name, like the row "
                                         "numbers of pandas and R; choose the columns to read"
                                       : "is empty",
                  error);
            return TRF_ERROR_INPUT;
        }
    }
    return TRF_OK;
}

trf_status trf_csv_table_next(trf_csv_table *table, trf_error *error) {
    trf_csv_scanner *scanner = &table->scanner;
    do
        TRF_TRY(trf_csv_scan(scanner, error));
    while (scanner->count && !scanner->filled && table->width > 1);
    return scanner->count ? check_row(table, error) : TRF_OK;
}

void trf_csv_table_seek(trf_csv_table *table, uint64_t offset, uint64_t limit) {
    trf_csv_seek(&table->scanner, (trf_csv_place){.offset = offset}, limit,
                 table->layout.delimiter);
}

trf_status trf_csv_table_again(trf_csv_table *table, trf_error *error) {
    trf_error cause = {0};
    trf_status status = trf_csv_table_next(table, &cause);
    if (status == TRF_ERROR_INPUT || (status == TRF_OK && !table->scanner.count))
        return trf_input_file_changed(table->scanner.source, error);
    return status == TRF_OK ? TRF_OK : trf_fail(error, status, "%s", cause.message);
}
