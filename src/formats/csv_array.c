#include "formats/csv_array.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/csv_cell.h"

/* The first cell, such as 1.234, whose value depends on a decimal mark that is not yet known. */
typedef struct doubt {
    trf_csv_place place;
    size_t column;
    bool any, commas; /* whether there is such a cell; whether one of them has a comma */
} doubt;

static trf_status refuse_cell(const trf_csv_array *array, size_t column, trf_error *error) {
    const trf_csv_table *table = &array->table;
    const char *cell = trf_csv_cell(&table->scanner, column), *problem = "is not a number";
    if (!*cell)
        problem = "is empty";
    else if (trf_cell_is_number(cell))
        problem = array->decimal == '.'
                      ? "has a decimal comma, but the file's decimal mark is a point"
                      : "has a decimal point, but the file's decimal mark is a comma";
    else if (trf_cell_is_missing(cell))
        problem = "is not a number: it marks a value as missing or infinite";
    else if (array->offsets.count == 1)
        problem =
            "is not a number; if that row is a header or a title, set the header or skip-rows "
            "option, and if the column is text, choose the columns to read";
    return trf_csv_fail(table, column, problem, error);
}

/* The first cell that can be read with only one of the two marks settles the file's. */
static trf_status check_cell(trf_csv_array *array, size_t column, doubt *doubted,
                             trf_error *error) {
    const trf_csv_scanner *scanner = &array->table.scanner;
    const char *cell = trf_csv_cell(scanner, column);
    double with_point, with_comma;
    if (array->decimal)
        return trf_cell_number(cell, array->decimal, &with_point)
                   ? TRF_OK
                   : refuse_cell(array, column, error);
    bool point = trf_cell_number(cell, '.', &with_point);
    bool comma = trf_cell_number(cell, ',', &with_comma);
    if (!point && !comma)
        return refuse_cell(array, column, error);
    if (point != comma) {
        array->decimal = point ? '.' : ',';
    } else if (with_point != with_comma) {
        if (!doubted->any)
            *doubted = (doubt){scanner->place, column, true, false};
        doubted->commas |= strchr(cell, ',') != NULL;
    }
    return TRF_OK;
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
    return trf_csv_fail(
        table, doubted->column,
        "has a mark before its last three digits, which may start a fraction or set "
        "thousands apart; set the decimal option",
        error);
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
        if (array->offsets.count > TRF_MAX_ELEMENTS / table->chosen.count)
            return trf_fail(error, TRF_ERROR_INPUT, "%s has more cells than the limit of %" PRId64,
                            path, TRF_MAX_ELEMENTS);
        for (size_t i = 0; i < table->chosen.count; i++)
            TRF_TRY(check_cell(array, table->chosen.items[i], &doubted, error));
        last = is_total(scanner) ? scanner->place.row : 0;
        totals += last != 0;
    }
    if (array->offsets.count == 1)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no rows under its header", path);
    if (last && totals == 1)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s: its last row, %" PRId64 ", is labelled as a total; remove it", path,
                        last);
    return settle_decimal(array, &doubted, error);
}

trf_status trf_csv_array_open(trf_csv_array *array, const trf_input_file *source,
                              const trf_reader_options *options, trf_error *error) {
    TRF_TRY(trf_csv_table_open(&array->table, source, options, error));
    if (options)
        array->decimal = options->decimal;
    return index_rows(array, error);
}

void trf_csv_array_close(trf_csv_array *array) {
    trf_csv_table_close(&array->table);
    free(array->offsets.items);
}

trf_shape trf_csv_array_shape(const trf_csv_array *array) {
    return TRF_SHAPE((int64_t)array->offsets.count - 1, (int64_t)array->table.chosen.count);
}

trf_status trf_csv_array_read(trf_csv_array *array, int64_t first, int64_t rows, double *values,
                              trf_error *error) {
    trf_csv_table *table = &array->table;
    trf_csv_table_seek(table, array->offsets.items[first], array->offsets.items[first + rows]);
    for (int64_t row = 0; row < rows; row++) {
        TRF_TRY(trf_csv_table_again(table, error));
        for (size_t i = 0; i < table->chosen.count; i++)
            if (!trf_cell_number(trf_csv_cell(&table->scanner, table->chosen.items[i]),
                                 array->decimal, values++))
                return trf_input_file_changed(table->scanner.source, error);
    }
    return TRF_OK;
}
