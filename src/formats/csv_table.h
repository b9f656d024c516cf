/* The table in a CSV file: its chosen columns, and its rows of data, each held to the first row. */
#ifndef TRF_FORMATS_CSV_TABLE_H
#define TRF_FORMATS_CSV_TABLE_H

#include "formats/csv_layout.h"

/* Start one as {0}. The latest row's cells are in `scanner`. */
typedef struct trf_csv_table {
    trf_csv_layout layout;
    size_t width; /* of the first row, up to its last cell that is not empty */
    size_t room;  /* the same with its empty cells */
    TRF_LIST(size_t) chosen;
    TRF_LIST(size_t) unnamed; /* columns that would be chosen but for an empty first cell */
    trf_csv_scanner scanner;
} trf_csv_table;

/* `options` may be NULL, and are not kept. */
trf_status trf_csv_table_open(trf_csv_table *table, const trf_input_file *source,
                              const trf_reader_options *options, trf_error *error);
void trf_csv_table_close(trf_csv_table *table);

/* Reads the next row of data. At the end, the scanner has no cells. */
trf_status trf_csv_table_next(trf_csv_table *table, trf_error *error);

/* Goes back to a row that has been read before, as if the file ended at `limit`. */
void trf_csv_table_seek(trf_csv_table *table, uint64_t offset, uint64_t limit);

/* Reads that row again. */
trf_status trf_csv_table_again(trf_csv_table *table, trf_error *error);

/* Records "FILE: row 7, column 2 (B) " and then `problem`, for a cell of the latest row. */
void trf_csv_blame(const trf_csv_table *table, size_t column, const char *problem,
                   trf_error *error);
#define trf_csv_fail(table, column, problem, error)                                                \
    (trf_csv_blame(table, column, problem, error), TRF_ERROR_INPUT)

#endif
