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
    bool numbered;    /* for want of a header, they are "1", "2" and so on */
    const char *note; /* NULL, or the reader's doubt of where the header is */
} trf_column_names;

/* The names of the columns that would be read, from the first rows alone. They lie in `arena`. An
 * array that is no table has none. */
trf_status trf_read_column_names(const char *path, const trf_reader_options *options,
                                 trf_arena *arena, trf_column_names *names, trf_error *error);

/* Those of an array of this shape. */
trf_status trf_number_columns(trf_shape shape, trf_arena *arena, trf_column_names *names);

/* The place in the file of a column that is read, counted from 1. */
size_t trf_reader_column_number(const trf_reader *reader, size_t index);

bool trf_reader_is_csv(const trf_reader *reader);

/* For a CSV file: fails with "FILE: row 7, column 'age' (B) " and the problem. The row is counted
 * as for trf_reader_read, and finding its number takes as long wherever it is. */
trf_status trf_reader_refuse_cell(trf_reader *reader, int64_t row, size_t column,
                                  const char *problem, trf_error *error);

#endif
