/* Splits a CSV file into rows of cells, a row at a time and from any row's offset. */
#ifndef TRF_FORMATS_CSV_SCANNER_H
#define TRF_FORMATS_CSV_SCANNER_H

#include <csv.h>

#include "base/arena.h"
#include "formats/input_file.h"

#define TRF_CSV_MAX_ROW_BYTES (1 << 28)
#define TRF_CSV_MAX_COLUMNS (1 << 24)

/* Where a row starts, and its number as a spreadsheet shows it: from 1, blank rows included. */
typedef struct trf_csv_place {
    uint64_t offset;
    int64_t row;
} trf_csv_place;

typedef struct trf_csv_scanner {
    /* The latest row. It has no cells at the end of the file. */
    trf_csv_place place;
    size_t count;         /* of cells */
    size_t filled;        /* how many are not empty */
    size_t begin, end;    /* the first of those, and one past the last */
    trf_csv_place coming; /* the row after it */
    bool quoted_empty;    /* its last cell is "" */
    bool too_large;       /* it failed at a limit, and not for want of a closing quote */

    const trf_input_file *source;
    struct csv_parser parser;
    TRF_LIST(char) text;
    TRF_LIST(uint32_t) starts;
    trf_error *error;
    trf_status status; /* of libcsv's callbacks */
    bool row_ended, many_lines;
    uint64_t limit;
    size_t used, buffered;
    char buffer[65536];
} trf_csv_scanner;

/* Start with a zeroed scanner, which can also be closed. */
void trf_csv_scanner_open(trf_csv_scanner *scanner, const trf_input_file *source);
void trf_csv_scanner_close(trf_csv_scanner *scanner);

/* Goes on at `place`, also after a failure, as if the file ended at `limit`. */
void trf_csv_seek(trf_csv_scanner *scanner, trf_csv_place place, uint64_t limit, char delimiter);

/* Reads the next row, blank or not. `more` turns false at the end of the file. */
trf_status trf_csv_scan_any(trf_csv_scanner *scanner, bool *more, trf_error *error);

/* Reads the next row that has a cell that is not empty. */
trf_status trf_csv_scan(trf_csv_scanner *scanner, trf_error *error);

/* A cell of the latest row, without its quotes and the spaces around it; "" past the last one. */
const char *trf_csv_cell(const trf_csv_scanner *scanner, size_t column);

/* The same without spaces inside its quotes either, nor the apostrophe of trf_cell_write. */
const char *trf_csv_trimmed_cell(trf_csv_scanner *scanner, size_t column);

/* Whether all cells of the latest row are UTF-8 text. */
bool trf_csv_is_utf8(const trf_csv_scanner *scanner);

#endif
