/* Finds the table in a CSV file: its delimiter, its first row and whether that row is a header. */
#ifndef TRF_FORMATS_CSV_LAYOUT_H
#define TRF_FORMATS_CSV_LAYOUT_H

#include "formats/csv_scanner.h"
#include "trefoil/arrays.h"

#define TRF_BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct trf_csv_layout {
    char delimiter;
    trf_csv_place top;
    bool header;
    bool marked; /* the file starts with a byte-order mark */
} trf_csv_layout;

/* It looks at the file's first rows only, and leaves the scanner anywhere. */
trf_status trf_csv_find_layout(trf_csv_scanner *scanner, const trf_reader_options *options,
                               trf_csv_layout *layout, trf_error *error);

/* Counts the cells of the latest row that are `name`, and gives the last. Failing an exact match,
 * the case of letters is ignored. */
size_t trf_csv_find_name(const trf_csv_scanner *scanner, const char *name, size_t *column);

#endif
