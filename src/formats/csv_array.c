#include "formats/csv_array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "formats/csv_cell.h"
#include "formats/encoding.h"

/* The first cell, such as 1.234, whose value depends on a decimal mark that is not yet known. */
typedef struct doubt {
    trf_csv_place place;
    size_t column;
    bool any, commas; /* whether there is such a cell; whether one of them has a comma */
} doubt;

/* The first row may have been taken for data by mistake. */
static const char *problem_in_first_row(const char *cell) {
    return trf_cell_is_missing(cell)
               ? "is not a number: it marks a value as missing or infinite; if that row is a "
                 "header, give --header yes"
               : "is not a number; if that row is a header or a title, give --header yes or "
                 "--skip-rows, and if the column is text, leave it out with --except";
}

static const char *problem_with(const trf_csv_array *array, const char *cell) {
    const trf_csv_table *table = &array->table;
    if (!*cell)
        return "is empty";
    if (trf_cell_is_number(cell))
        return trf_csv_other_mark(array->decimal);
    if (!trf_cell_is_utf8(cell))
        return "is not a number, nor UTF-8 text; " TRF_ENCODING_ADVICE;
    bool missing = trf_cell_is_missing(cell);
    if (table->rows == 1 && !(missing && table->layout.header))
        return problem_in_first_row(cell);
    return missing ? "is not a number: it marks a value as missing or infinite" : "is not a number";
}

/* The first cell that can be read with only one of the two marks settles the file's. */
static bool is_readable(trf_csv_array *array, size_t column, doubt *doubted) {
    const trf_csv_scanner *scanner = &array->table.scanner;
    const char *cell = trf_csv_cell(scanner, column);
    double with_point, with_comma;
    if (array->decimal)
        return trf_cell_number(cell, array->decimal, &with_point);
    bool point = trf_cell_number(cell, '.', &with_point);
    bool comma = trf_cell_number(cell, ',', &with_comma);
    if (point != comma) {
        array->decimal = point ? '.' : ',';
    } else if (point && with_point != with_comma) {
        if (!doubted->any)
            *doubted = (doubt){scanner->place, column, true, false};
        doubted->commas |= strchr(cell, ',') != NULL;
    }
    return point || comma;
}

static void check_cells(trf_csv_array *array, doubt *doubted) {
    trf_csv_table *table = &array->table;
    if (table->columns.has_id)
        (void)trf_csv_id(table, table->columns.id);
    for (size_t i = 0; i < table->columns.chosen.count; i++) {
        size_t column = table->columns.chosen.items[i];
        if (array->raw)
            trf_csv_raw_count(table, &array->raw[i], column);
        else if (!is_readable(array, column, doubted))
            trf_csv_blame(table, column,
                          problem_with(array, trf_csv_cell(&table->scanner, column)));
    }
}

/* Where commas part the cells, or nothing does, 1.234 has a decimal point. Elsewhere it may not. */
static trf_status settle_decimal(trf_csv_array *array, const doubt *doubted, trf_error *error) {
    trf_csv_table *table = &array->table;
    if (array->decimal)
        return TRF_OK;
    array->decimal = '.';
    bool plain = strchr(", ", table->layout.delimiter) || table->room == 1;
    if (!doubted->any || (plain && !doubted->commas))
        return TRF_OK;
    table->scanner.place = doubted->place;
    trf_csv_blame(table, doubted->column,
                  "has a mark before its last three digits, which may start a fraction or set "
                  "thousands apart; give --decimal");
    return trf_csv_refuse_cells(table, error);
}

/* Only columns of numbers have a say in the decimal mark, and those are known only at the end. */
static trf_status settle_raw(trf_csv_array *array, doubt *doubted, trf_error *error) {
    trf_csv_table *table = &array->table;
    TRF_TRY(trf_csv_raw_settle(table, array->raw, &array->decimal, error));
    for (size_t i = 0; i < table->columns.chosen.count; i++) {
        const trf_csv_raw_column *column = &array->raw[i];
        if (column->text || !column->either_mark.count)
            continue;
        if (!doubted->any || column->either_mark.first_row < doubted->place.row)
            *doubted = (doubt){{.row = column->either_mark.first_row},
                               table->columns.chosen.items[i],
                               true,
                               doubted->commas};
        doubted->commas |= column->either_has_comma;
    }
    return TRF_OK;
}

static bool is_total(const trf_csv_scanner *scanner) {
    const char *label = trf_csv_cell(scanner, scanner->begin);
    return trf_cell_is_like(label, "total") || trf_cell_is_like(label, "totals") ||
           trf_cell_is_like(label, "grand total") || trf_cell_is_like(label, "sum");
}

static trf_status index_rows(trf_csv_array *array, trf_error *error) {
    trf_csv_table *table = &array->table;
    const trf_csv_scanner *scanner = &table->scanner;
    const char *path = scanner->source->path;
    doubt doubted = {0};
    int64_t totals = 0, last = 0;
    for (;;) {
        TRF_TRY(trf_csv_table_next(table, error));
        if (!TRF_PUSH(error, array->offsets, scanner->place.offset))
            return TRF_ERROR_MEMORY;
        if (!scanner->count)
            break;
        if (array->offsets.count > TRF_MAX_ELEMENTS / table->columns.chosen.count)
            return trf_fail(error, TRF_ERROR_INPUT, "%s has more cells than the limit of %" PRId64,
                            path, TRF_MAX_ELEMENTS);
        check_cells(array, &doubted);
        last = is_total(scanner) ? scanner->place.row : 0;
        totals += last != 0;
    }
    if (last && totals == 1)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s: its last row, %" PRId64 ", is labelled as a total; remove it", path,
                        last);
    if (array->raw)
        TRF_TRY(settle_raw(array, &doubted, error));
    return settle_decimal(array, &doubted, error);
}

trf_status trf_csv_array_open(trf_csv_array *array, trf_input_file *source,
                              const trf_reader_options *options, trf_column_type type,
                              trf_error *error) {
    TRF_TRY(trf_csv_table_open(&array->table, source, options, error));
    array->decimal = options->decimal;
    if (options->raw)
        TRF_TRY(trf_csv_raw_start(&array->table, type, &array->raw, error));
    return index_rows(array, error);
}

void trf_csv_array_close(trf_csv_array *array) {
    trf_csv_table_close(&array->table);
    free(array->offsets.items);
    free(array->raw);
}

trf_shape trf_csv_array_shape(const trf_csv_array *array) {
    return TRF_SHAPE((int64_t)array->offsets.count - 1, (int64_t)array->table.columns.chosen.count);
}

/* A cell of the latest row, in the chosen column `i`; NULL for a gap. */
static const char *chosen_cell(trf_csv_array *array, size_t i) {
    const char *cell =
        trf_csv_trimmed_cell(&array->table.scanner, array->table.columns.chosen.items[i]);
    return array->raw && trf_csv_raw_is_gap(&array->raw[i], cell) ? NULL : cell;
}

static bool read_cell(trf_csv_array *array, size_t i, double *value) {
    const char *cell = trf_csv_cell(&array->table.scanner, array->table.columns.chosen.items[i]);
    bool text = array->raw && array->raw[i].text;
    if (!text && trf_cell_number(cell, array->decimal, value))
        return true;
    *value = NAN;
    if (text || !array->raw)
        return text;
    cell = chosen_cell(array, i);
    return !cell || trf_cell_number(cell, array->decimal, value);
}

trf_status trf_csv_array_read(trf_csv_array *array, int64_t first, int64_t rows, double *values,
                              trf_error *error) {
    trf_csv_table *table = &array->table;
    trf_csv_table_seek(table, array->offsets.items[first], array->offsets.items[first + rows]);
    for (int64_t row = 0; row < rows; row++) {
        TRF_TRY(trf_csv_table_again(table, error));
        for (size_t i = 0; i < table->columns.chosen.count; i++)
            if (!read_cell(array, i, values++))
                return trf_file_changed(table->scanner.source->path, error);
    }
    return TRF_OK;
}

static trf_status scan_row(trf_csv_array *array, int64_t row, trf_error *error) {
    trf_csv_table_seek(&array->table, array->offsets.items[row], array->offsets.items[row + 1]);
    return trf_csv_table_again(&array->table, error);
}

trf_status trf_csv_array_texts(trf_csv_array *array, int64_t row, const char **cells,
                               trf_error *error) {
    TRF_TRY(scan_row(array, row, error));
    for (size_t i = 0; i < array->table.columns.chosen.count; i++)
        cells[i] = chosen_cell(array, i);
    return TRF_OK;
}

trf_status trf_csv_array_refuse(trf_csv_array *array, int64_t row, size_t column,
                                const char *problem, trf_error *error) {
    trf_csv_table *table = &array->table;
    trf_csv_scanner *scanner = &table->scanner;
    trf_csv_seek(scanner, table->layout.data, scanner->source->size, table->layout.delimiter);
    for (int64_t at = 0; at < table->rows; at++) {
        TRF_TRY(trf_csv_table_again(table, error));
        if (at == row)
            trf_csv_blame(table, table->columns.chosen.items[column], problem);
    }
    return trf_csv_refuse_cells(table, error);
}

trf_status trf_csv_array_id(trf_csv_array *array, int64_t row, const char **id, trf_error *error) {
    TRF_TRY(scan_row(array, row, error));
    *id = trf_csv_id(&array->table, array->table.columns.id);
    return TRF_OK;
}
