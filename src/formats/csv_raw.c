#include "formats/csv_raw.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "formats/csv_cell.h"
#include "formats/encoding.h"

trf_status trf_csv_raw_start(const trf_csv_table *table, trf_column_type type,
                             trf_csv_raw_column **columns, trf_error *error) {
    const trf_csv_columns *all = &table->columns;
    bool *listed = calloc(table->room, sizeof *listed);
    *columns = listed ? calloc(all->chosen.count, sizeof **columns) : NULL;
    for (size_t i = 0; *columns && i < all->texts.count; i++)
        listed[all->texts.items[i]] = true;
    for (size_t i = 0; *columns && i < all->chosen.count; i++)
        (*columns)[i].type = listed[all->chosen.items[i]] ? TRF_COLUMNS_TEXT : type;
    free(listed);
    return *columns ? TRF_OK : trf_fail_memory(error);
}

/* ---- Counting ---- */

/* False if the cell is no number. */
static bool count_number(trf_csv_raw_column *column, const char *cell, trf_csv_tally here) {
    double with_point, with_comma;
    bool point = trf_cell_number(cell, '.', &with_point), comma = point;
    bool marked = strpbrk(cell, ".,") != NULL;
    if (marked)
        comma = trf_cell_number(cell, ',', &with_comma);
    if (!point && !comma)
        return false;
    trf_csv_tally_add(&column->numbers, here);
    if (point != comma) {
        trf_csv_tally_add(point ? &column->point_only : &column->comma_only, here);
    } else if (marked && with_point != with_comma) {
        trf_csv_tally_add(&column->either_mark, here);
        column->either_has_comma |= strchr(cell, ',') != NULL;
    }
    return true;
}

void trf_csv_raw_count(trf_csv_table *table, trf_csv_raw_column *column, size_t place) {
    const trf_csv_tally here = {1, table->scanner.place.row};
    const char *cell = trf_csv_trimmed_cell(&table->scanner, place);
    bool listed = column->type == TRF_COLUMNS_TEXT;
    if (!*cell || (!listed && count_number(column, cell, here)))
        return;
    if (!trf_cell_is_utf8(cell))
        trf_csv_blame(table, place, "is not UTF-8 text; " TRF_ENCODING_ADVICE);
    if (listed)
        return;
    if (trf_cell_is_gap_in_numbers(cell)) {
        if (strcmp(cell, "-") == 0)
            trf_csv_tally_add(&column->dashes, here);
        return;
    }
    const char *name = trf_csv_column_name(&table->columns, place);
    if (name && strcmp(cell, name) == 0)
        trf_csv_tally_add(&column->like_header, here);
    trf_csv_tally_add(&column->others, here);
    if (trf_cell_is_amount(cell))
        column->amounts++;
    else
        column->words += !trf_cell_is_missing(cell) && !trf_cell_is_placeholder(cell);
}

/* ---- Deciding ---- */

static bool is_text(const trf_csv_raw_column *column) {
    int64_t numeric = column->numbers.count + column->amounts;
    if (column->type != TRF_COLUMNS_DETECTED)
        return column->type == TRF_COLUMNS_TEXT;
    return column->others.count && (!numeric || column->words > numeric);
}

const char *trf_csv_other_mark(char decimal) {
    return decimal == '.' ? "has a decimal comma, but the file's decimal mark is a point"
                          : "has a decimal point, but the file's decimal mark is a comma";
}

static char first_mark(const trf_csv_raw_column *columns, size_t count) {
    trf_csv_tally points = {0}, commas = {0};
    for (const trf_csv_raw_column *column = columns; column < columns + count; column++) {
        if (!column->text) {
            trf_csv_tally_add(&points, column->point_only);
            trf_csv_tally_add(&commas, column->comma_only);
        }
    }
    if (points.count && (!commas.count || points.first_row <= commas.first_row))
        return '.';
    return commas.count ? ',' : '\0';
}

static void blame(trf_csv_table *table, trf_csv_tally cells, size_t place, const char *problem) {
    if (cells.count)
        trf_csv_blame_cells(table, cells, place, problem);
}

static void blame_column(trf_csv_table *table, const trf_csv_raw_column *column, size_t place,
                         char decimal) {
    if (!column->text) {
        blame(table, column->others, place,
              column->type == TRF_COLUMNS_NUMBERS ? "is neither a finite number nor a gap"
                                                  : "is neither a finite number nor a gap, in a "
                                                    "column of numbers; mend it or, if the "
                                                    "column holds categories, list it with --text");
        blame(table, decimal == '.' ? column->comma_only : column->point_only, place,
              trf_csv_other_mark(decimal));
    } else if (!table->layout.names_are_sure) {
        blame(table, column->like_header, place,
              "repeats the first row, which may be a header or data; give --header yes or "
              "--header no");
    }
}

/* Tells the owner where a cell may have been meant otherwise. */
static trf_status note_column(trf_csv_table *table, const trf_csv_raw_column *column, size_t place,
                              trf_error *error) {
    trf_csv_tally cells = column->text ? column->numbers : column->dashes;
    if (!cells.count)
        return TRF_OK;
    char text[128];
    (void)snprintf(text, sizeof text,
                   column->text ? "has a number in column %zu, which was read as text like most of "
                                  "its cells"
                                : "has a dash in column %zu, which was read as a gap and not as 0",
                   place + 1);
    return trf_csv_add_note(table, cells.first_row, text, error);
}

trf_status trf_csv_raw_settle(trf_csv_table *table, trf_csv_raw_column *columns, char *decimal,
                              trf_error *error) {
    enum { MOST_NOTES = 20 };
    const size_t *places = table->columns.chosen.items, count = table->columns.chosen.count;
    for (size_t i = 0; i < count; i++)
        columns[i].text = is_text(&columns[i]);
    if (!*decimal)
        *decimal = first_mark(columns, count);
    for (size_t i = 0; i < count; i++)
        blame_column(table, &columns[i], places[i], *decimal);
    if (table->bad_cells.count)
        return trf_csv_refuse_cells(table, error);
    for (size_t i = 0; i < count && table->notes.count < MOST_NOTES; i++)
        TRF_TRY(note_column(table, &columns[i], places[i], error));
    return TRF_OK;
}

bool trf_csv_raw_is_gap(const trf_csv_raw_column *column, const char *cell) {
    if (column->type == TRF_COLUMNS_TEXT)
        return !*cell;
    return column->text ? trf_cell_is_gap_in_text(cell) : trf_cell_is_gap_in_numbers(cell);
}
