/* The columns of a raw table: which hold numbers and which text, and which cells are gaps. */
#ifndef TRF_FORMATS_CSV_RAW_H
#define TRF_FORMATS_CSV_RAW_H

#include "formats/array_reader.h"
#include "formats/csv_table.h"

typedef struct trf_csv_raw_column {
    trf_column_type type; /* as it was asked for */
    bool text;            /* once it is settled */

    trf_csv_tally numbers;
    trf_csv_tally point_only, comma_only; /* numbers that can have only that decimal mark */
    trf_csv_tally either_mark;            /* those whose value depends on the mark, as 1.234 */
    bool either_has_comma;
    trf_csv_tally others; /* cells that are neither a number nor a gap among numbers */
    int64_t amounts;      /* those of them that are like $5 */
    int64_t words;        /* those that speak for text, as $5, "inf" and "missing" do not */
    trf_csv_tally dashes; /* cells that are a lone - */
    trf_csv_tally like_header;
} trf_csv_raw_column;

/* Makes one for each chosen column. End with free. */
trf_status trf_csv_raw_start(const trf_csv_table *table, trf_column_type type,
                             trf_csv_raw_column **columns, trf_error *error);

/* Counts the latest row's cell at `place`. */
void trf_csv_raw_count(trf_csv_table *table, trf_csv_raw_column *column, size_t place);

/* After the last row: decides what each column holds, and refuses numbers with damaged cells among
 * them. A `decimal` of 0 becomes the mark of the first number that can have only one, if any. */
trf_status trf_csv_raw_settle(trf_csv_table *table, trf_csv_raw_column *columns, char *decimal,
                              trf_error *error);

/* For a settled column and a trimmed cell. */
bool trf_csv_raw_is_gap(const trf_csv_raw_column *column, const char *cell);

/* What is wrong with a number that cannot have the file's decimal mark. */
const char *trf_csv_other_mark(char decimal);

#endif
