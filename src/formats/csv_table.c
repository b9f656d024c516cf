#include "formats/csv_table.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "formats/csv_cell.h"
#include "formats/encoding.h"

enum { MAX_SHOWN_NAME = 200 };

/* ---- What the owner is told ---- */

void trf_csv_tally_add(trf_csv_tally *tally, trf_csv_tally more) {
    if (more.count && (!tally->count || more.first_row < tally->first_row))
        tally->first_row = more.first_row;
    tally->count += more.count;
}

void trf_csv_blame_cells(trf_csv_table *table, trf_csv_tally cells, size_t column,
                         const char *problem) {
    if (!table->bad_cells.count || cells.first_row < table->bad_cells.first_row) {
        table->bad_column = column;
        table->bad_problem = problem;
    }
    trf_csv_tally_add(&table->bad_cells, cells);
}

void trf_csv_blame(trf_csv_table *table, size_t column, const char *problem) {
    trf_csv_blame_cells(table, (trf_csv_tally){1, table->scanner.place.row}, column, problem);
}

/* `whole` says whether the cells were counted to the end of the file. */
static trf_status refuse_cells(const trf_csv_table *table, bool whole, trf_error *error) {
    size_t column = table->bad_column;
    char letters[8] = {0}, *first = letters + sizeof letters - 1;
    for (size_t rest = column + 1; rest; rest = (rest - 1) / 26)
        *--first = (char)('A' + (rest - 1) % 26);

    const char *name = trf_csv_column_name(&table->columns, column);
    char label[MAX_SHOWN_NAME + 3], others[64] = "";
    if (name && *name && table->layout.names_are_sure)
        (void)snprintf(label, sizeof label, "'%.*s'", MAX_SHOWN_NAME, name);
    else
        (void)snprintf(label, sizeof label, "%zu", column + 1);

    int64_t more = table->bad_cells.count - 1;
    if (more)
        (void)snprintf(others, sizeof others, " (%s%" PRId64 " more bad cell%s)",
                       whole ? "" : "at least ", more, more == 1 ? " follows" : "s follow");
    return trf_fail(error, TRF_ERROR_INPUT, "%s: row %" PRId64 ", column %s (%s) %s%s",
                    table->scanner.source->path, table->bad_cells.first_row, label, first,
                    table->bad_problem, others);
}

trf_status trf_csv_refuse_cells(const trf_csv_table *table, trf_error *error) {
    return refuse_cells(table, true, error);
}

trf_status trf_csv_add_note(trf_csv_table *table, int64_t row, const char *text, trf_error *error) {
    trf_error note = {0};
    trf_record(&note, TRF_ERROR_INPUT, "%s: row %" PRId64 " %s", table->scanner.source->path, row,
               text);
    char *copy = strdup(note.message);
    if (copy && TRF_PUSH(error, table->notes, copy))
        return TRF_OK;
    free(copy);
    return trf_fail_memory(error);
}

static trf_status note_blank_rows(trf_csv_table *table, trf_error *error) {
    char text[96] = "is blank and was skipped";
    if (table->blank_rows.count > 1)
        (void)snprintf(text, sizeof text,
                       "is the first of %" PRId64 " blank rows that were skipped",
                       table->blank_rows.count);
    return trf_csv_add_note(table, table->blank_rows.first_row, text, error);
}

const char *trf_csv_note(const trf_csv_table *table, size_t index) {
    return index < table->notes.count ? table->notes.items[index] : NULL;
}

/* ---- Reading ---- */

trf_status trf_csv_table_open(trf_csv_table *table, trf_input_file *source,
                              const trf_reader_options *options, trf_error *error) {
    trf_csv_scanner *scanner = &table->scanner;
    trf_csv_layout *layout = &table->layout;
    if (options->encoding)
        TRF_TRY(trf_convert_to_utf8(source, options->encoding, error));
    trf_csv_scanner_open(scanner, source);
    TRF_TRY(trf_csv_find_layout(scanner, options, layout, error));
    trf_csv_seek(scanner, layout->top, source->size, layout->delimiter);
    TRF_TRY(trf_csv_scan(scanner, error));
    table->raw = options->raw;
    table->width = scanner->end;
    table->room = scanner->count;
    TRF_TRY(trf_csv_choose_columns(&table->columns, scanner, layout->header, options, error));
    trf_csv_seek(scanner, layout->data, source->size, layout->delimiter);
    return layout->doubt ? trf_csv_add_note(table, layout->doubted_row, layout->doubt, error)
                         : TRF_OK;
}

void trf_csv_table_close(trf_csv_table *table) {
    trf_csv_scanner_close(&table->scanner);
    trf_csv_columns_free(&table->columns);
    for (size_t i = 0; i < table->notes.count; i++)
        free(table->notes.items[i]);
    free(table->notes.items);
}

/* Reads the next row of data, and counts the blank ones before it. Empty lines that end the file
 * are not counted, but rows of empty cells are. A lone "" is how one empty cell is saved. */
static trf_status scan_data(trf_csv_table *table, trf_csv_tally *blank_rows, trf_error *error) {
    trf_csv_scanner *scanner = &table->scanner;
    trf_csv_tally pending = {0};
    for (;;) {
        bool more;
        TRF_TRY(trf_csv_scan_any(scanner, &more, error));
        if (!more)
            return TRF_OK;
        bool data =
            scanner->filled || (table->width == 1 && scanner->count == 1 && scanner->quoted_empty);
        if (!data)
            trf_csv_tally_add(&pending, (trf_csv_tally){1, scanner->place.row});
        if (scanner->count) {
            trf_csv_tally_add(blank_rows, pending);
            pending = (trf_csv_tally){0};
        }
        if (data)
            return TRF_OK;
    }
}

/* A row with other cells than the first has shifted, so its values are under the wrong names. */
static trf_status check_width(const trf_csv_table *table, trf_error *error) {
    const trf_csv_scanner *scanner = &table->scanner;
    if (scanner->count >= table->width && scanner->end <= table->room)
        return TRF_OK;
    return trf_fail(error, TRF_ERROR_INPUT,
                    "%s: row %" PRId64 " has %zu cell%s, but row %" PRId64 " has %zu; if the table "
                    "starts lower or is split wrongly, give --skip-rows or --delimiter",
                    scanner->source->path, scanner->place.row, scanner->count,
                    scanner->count == 1 ? "" : "s", table->layout.top.row, table->room);
}

/* A column whose first cell is empty is a margin, unless it turns out to hold something. Then it is
 * blamed once, and without a header its other cells are checked like any. A raw table
 * may start with row numbers. */
static trf_status check_margins(trf_csv_table *table, trf_error *error) {
    trf_csv_columns *columns = &table->columns;
    size_t *unnamed = columns->unnamed.items, kept = 0, i = 0;
    int64_t top = table->layout.top.row;
    for (; i < columns->unnamed.count && unnamed[i] < table->scanner.end; i++) {
        if (!*trf_csv_cell(&table->scanner, unnamed[i])) {
            unnamed[kept++] = unnamed[i];
        } else if (table->layout.header && table->raw && unnamed[i] == 0) {
            TRF_TRY(trf_csv_add_note(table, top,
                                     "has no name for its first column, which is left out as the "
                                     "row numbers of pandas or R; name it if it is data",
                                     error));
        } else if (table->layout.header) {
            trf_csv_blame_cells(
                table, (trf_csv_tally){1, top}, unnamed[i],
                "is empty, so that column has no name, like the row numbers of pandas and "
                "R; choose the others with --columns");
        } else {
            trf_csv_blame_cells(table, (trf_csv_tally){table->rows, top}, unnamed[i], "is empty");
            if (!TRF_PUSH(error, columns->chosen, unnamed[i]))
                return TRF_ERROR_MEMORY;
        }
    }
    if (kept < i) {
        memmove(unnamed + kept, unnamed + i, (columns->unnamed.count - i) * sizeof *unnamed);
        columns->unnamed.count -= i - kept;
    }
    return TRF_OK;
}

static trf_status end_table(trf_csv_table *table, trf_error *error) {
    if (table->bad_cells.count)
        return trf_csv_refuse_cells(table, error);
    if (!table->rows)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has no rows under its header",
                        table->scanner.source->path);
    return table->blank_rows.count ? note_blank_rows(table, error) : TRF_OK;
}

trf_status trf_csv_table_next(trf_csv_table *table, trf_error *error) {
    /* A bad cell that came before a malformed row is the first fault. */
    trf_error *row_error = table->bad_cells.count ? NULL : error;
    trf_status status = scan_data(table, &table->blank_rows, row_error);
    if (status == TRF_OK && table->scanner.count)
        status = check_width(table, row_error);
    if (status != TRF_OK)
        return table->bad_cells.count ? refuse_cells(table, false, error) : status;
    if (!table->scanner.count)
        return end_table(table, error);
    TRF_TRY(check_margins(table, error));
    table->rows++;
    return TRF_OK;
}

const char *trf_csv_id(trf_csv_table *table, size_t column) {
    const char *text = trf_cell_text(trf_csv_cell(&table->scanner, column));
    if (!text[strspn(text, " \t")])
        trf_csv_blame(table, column, "is an empty id");
    else if (!trf_cell_is_utf8(text)) /* it would match nothing, without a sign */
        trf_csv_blame(table, column, "is not UTF-8 text; " TRF_ENCODING_ADVICE);
    return text;
}

void trf_csv_table_seek(trf_csv_table *table, uint64_t offset, uint64_t limit) {
    trf_csv_seek(&table->scanner, (trf_csv_place){.offset = offset}, limit,
                 table->layout.delimiter);
}

trf_status trf_csv_table_again(trf_csv_table *table, trf_error *error) {
    trf_error cause = {0};
    trf_status status = scan_data(table, &(trf_csv_tally){0}, &cause);
    if (status == TRF_OK)
        status = check_width(table, NULL);
    if (status == TRF_ERROR_INPUT)
        return trf_file_changed(table->scanner.source->path, error);
    return status == TRF_OK ? TRF_OK : trf_fail(error, status, "%s", cause.message);
}
