/* The table in a CSV file: its rows of data, each held to the first row. It is read through once,
 * which gathers what the owner must be told, and then again in any order. */
#ifndef TRF_FORMATS_CSV_TABLE_H
#define TRF_FORMATS_CSV_TABLE_H

#include "formats/csv_columns.h"

/* How often something was met, and the first row that has it. */
typedef struct trf_csv_tally {
    int64_t count, first_row;
} trf_csv_tally;

void trf_csv_tally_add(trf_csv_tally *tally, trf_csv_tally more);

/* Start one as {0}. The latest row's cells are in `scanner`. */
typedef struct trf_csv_table {
    trf_csv_layout layout;
    trf_csv_columns columns;
    size_t width; /* of the first row, up to its last cell that is not empty */
    size_t room;  /* the same with its empty cells */
    int64_t rows; /* of data, so far */
    bool raw;

    trf_csv_tally blank_rows, bad_cells;
    size_t bad_column;       /* of the first bad cell */
    const char *bad_problem; /* what is wrong with it */
    TRF_LIST(char *) notes;
    trf_csv_scanner scanner;
} trf_csv_table;

/* `options` come from trf_reader_options_copy, and are not kept. */
trf_status trf_csv_table_open(trf_csv_table *table, trf_input_file *source,
                              const trf_reader_options *options, trf_error *error);
void trf_csv_table_close(trf_csv_table *table);

/* Reads the next row of data for the first time. At the end, the scanner has no cells, and it fails
 * if there was no row or a cell has been blamed. */
trf_status trf_csv_table_next(trf_csv_table *table, trf_error *error);

/* Counts a bad cell of the latest row. `problem` is a literal, such as "is empty". */
void trf_csv_blame(trf_csv_table *table, size_t column, const char *problem);

/* The same for cells of earlier rows. */
void trf_csv_blame_cells(trf_csv_table *table, trf_csv_tally cells, size_t column,
                         const char *problem);

/* Fails with "FILE: row 7, column 'age' (B) ", the problem, and how many more cells were blamed. */
trf_status trf_csv_refuse_cells(const trf_csv_table *table, trf_error *error);

/* A cell of the latest row as an id. The cell is blamed if it cannot be one. */
const char *trf_csv_id(trf_csv_table *table, size_t column);

/* Goes back to a row that has been read before, as if the file ended at `limit`. */
void trf_csv_table_seek(trf_csv_table *table, uint64_t offset, uint64_t limit);

/* Reads that row again. */
trf_status trf_csv_table_again(trf_csv_table *table, trf_error *error);

/* Adds the note "FILE: row 7 " and the text. */
trf_status trf_csv_add_note(trf_csv_table *table, int64_t row, const char *text, trf_error *error);

/* NULL past the last. */
const char *trf_csv_note(const trf_csv_table *table, size_t index);

#endif
