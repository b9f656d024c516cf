/* Finding columns by name in a CSV row, which may have millions of cells. */
#ifndef TRF_FORMATS_CSV_NAMES_H
#define TRF_FORMATS_CSV_NAMES_H

#include "formats/csv_scanner.h"

typedef struct trf_csv_name {
    const char *text;
    size_t column;
} trf_csv_name;

/* A row's cells in sorted order. It lasts until the scanner moves on. End with free(items). */
typedef TRF_LIST(trf_csv_name) trf_csv_names;

typedef enum trf_csv_match { TRF_CSV_NO_MATCH, TRF_CSV_ONE_MATCH, TRF_CSV_MATCHES } trf_csv_match;

/* Whether the latest row has `name` in any case. It needs no sorting. */
bool trf_csv_has_name(const trf_csv_scanner *scanner, const char *name);

/* `names` is {0} after a failure. */
trf_status trf_csv_sort_names(const trf_csv_scanner *scanner, trf_csv_names *names,
                              trf_error *error);

/* Failing an exact match, the case of letters is ignored. */
trf_csv_match trf_csv_find_name(const trf_csv_names *names, const char *name, size_t *column);

#endif
