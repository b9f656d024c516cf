/* Finds the table in a CSV file: its delimiter, its first row and whether that row is a header. */
#ifndef TRF_FORMATS_CSV_LAYOUT_H
#define TRF_FORMATS_CSV_LAYOUT_H

#include "formats/csv_scanner.h"
#include "trefoil/arrays.h"

typedef struct trf_csv_layout {
    char delimiter;
    trf_csv_place top;  /* the first row that is not blank or a title */
    trf_csv_place data; /* from here on, each row is data or blank */
    bool header;
    bool names_are_sure; /* the header is not just a first row of text, which might be secret */
    bool marked;         /* the file starts with a byte-order mark */
    const char *doubt;   /* if not NULL, how `doubted_row` was read though it may be otherwise */
    int64_t doubted_row;
} trf_csv_layout;

/* It looks at the file's first rows only, and leaves the scanner anywhere. */
trf_status trf_csv_find_layout(trf_csv_scanner *scanner, const trf_reader_options *options,
                               trf_csv_layout *layout, trf_error *error);

/* The failure for a name that no column has. `utf8` says whether the rows searched were UTF-8. */
trf_status trf_csv_refuse_name(const char *path, const char *name,
                               const trf_reader_options *options, bool utf8, trf_error *error);

#endif
