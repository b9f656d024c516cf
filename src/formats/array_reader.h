/* What jobs need of a reader beyond trefoil/arrays.h, for tables whose columns a model knows. */
#ifndef TRF_FORMATS_ARRAY_READER_H
#define TRF_FORMATS_ARRAY_READER_H

#include "base/arena.h"
#include "trefoil/arrays.h"

/* What the columns of a raw table hold that are not listed as text. */
typedef enum trf_column_type {
    TRF_COLUMNS_DETECTED,
    TRF_COLUMNS_NUMBERS,
    TRF_COLUMNS_TEXT
} trf_column_type;

trf_reader *trf_reader_open_as(const char *path, const trf_reader_options *options,
                               trf_column_type type, trf_error *error);

typedef struct trf_column_names {
    const char *const *items;
    size_t count;
} trf_column_names;

/* The names of the columns that would be read, from the first rows alone. They lie in `arena`, and
 * there are none unless the file is a CSV file with a header. */
trf_status trf_read_column_names(const char *path, const trf_reader_options *options,
                                 trf_arena *arena, trf_column_names *names, trf_error *error);

bool trf_reader_is_csv(const trf_reader *reader);

/* For a CSV file: fails with "FILE: row 7, column 'age' (B) " and the problem. The row is counted
 * as for trf_reader_read, and finding its number takes as long wherever it is. */
trf_status trf_reader_refuse_cell(trf_reader *reader, int64_t row, size_t column,
                                  const char *problem, trf_error *error);

#endif
