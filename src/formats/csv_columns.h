/* Which columns of a CSV table are read, and what they are called. */
#ifndef TRF_FORMATS_CSV_COLUMNS_H
#define TRF_FORMATS_CSV_COLUMNS_H

#include "formats/csv_layout.h"

/* Start one as {0}. Columns count from 0. */
typedef struct trf_csv_columns {
    TRF_LIST(size_t) chosen;
    TRF_LIST(size_t) unnamed; /* those that would be chosen but for an empty first cell, in order */
    TRF_LIST(size_t) texts;   /* those that the options list as text */
    bool has_id;
    size_t id; /* never among the chosen */

    TRF_LIST(char) header; /* its cells, each ended by a NUL */
    TRF_LIST(uint32_t) starts;
} trf_csv_columns;

/* The scanner's latest row is the table's first. */
trf_status trf_csv_choose_columns(trf_csv_columns *columns, const trf_csv_scanner *first,
                                  bool header, const trf_reader_options *options, trf_error *error);
void trf_csv_columns_free(trf_csv_columns *columns);

/* NULL if the table has no header. */
const char *trf_csv_column_name(const trf_csv_columns *columns, size_t column);

#endif
