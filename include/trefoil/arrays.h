/* Users' arrays in .npy and .csv files, read and written a batch of rows at a time.
 * The file name's ending picks the format. docs/files.md says what each accepts. */
#ifndef TREFOIL_ARRAYS_H
#define TREFOIL_ARRAYS_H

#include "trefoil/types.h"

typedef struct trf_reader trf_reader;
typedef struct trf_writer trf_writer;

typedef enum trf_header {
    TRF_HEADER_DETECT = 0,
    TRF_HEADER_PRESENT = 1, /* the first row that is not skipped or blank names the columns */
    TRF_HEADER_ABSENT = 2   /* that row is data, and the columns are named "1", "2" and so on */
} trf_header;

/* Start from TRF_READER_OPTIONS(...). These apply to CSV. What is left zero is detected, and a file
 * that could be read in two ways is refused with a message that names the option to set. */
typedef struct trf_reader_options {
    size_t size;
    const char *const *columns; /* the columns to read, by name and in this order; default all */
    size_t column_count;
    bool all_but; /* read every column except those */
    trf_header header;
    char delimiter;    /* between cells */
    char decimal;      /* '.' or ',' */
    int64_t skip_rows; /* rows above the table, blank ones included */
    /* A name that iconv knows, such as "windows-1252" or "UTF-16"; NULL for UTF-8. With one, the
     * file's text is held in memory. */
    const char *encoding;
    /* The column that names the rows. It may hold any text, and is never among the values. */
    const char *id;
    /* With `raw`: columns that are text whatever they hold. Only an empty cell is a gap in them. */
    const char *const *text_columns;
    size_t text_column_count;
    /* Cells may be gaps, such as an empty one or NA, and a column may hold text. */
    bool raw;
} trf_reader_options;

#define TRF_READER_OPTIONS(...)                                                                    \
    (&(trf_reader_options){.size = sizeof(trf_reader_options), __VA_ARGS__})

/* Opens a file and checks its structure and, in CSV, every cell to be read. It keeps 8 bytes a CSV
 * row, the header and a bounded amount besides. `options` may be NULL. NULL on failure. */
TRF_API trf_reader *trf_reader_open(const char *path, const trf_reader_options *options,
                                    trf_error *error);
TRF_API void trf_reader_free(trf_reader *reader);

/* A CSV file is [rows, columns] of TRF_F64. For .npy, the nearest type to the stored one; its
 * shape may have a dimension of 0. */
TRF_API trf_shape trf_reader_shape(const trf_reader *reader);
TRF_API trf_dtype trf_reader_dtype(const trf_reader *reader);

/* The name of a column that is read, counted from 0. NULL past the last, and for a file without a
 * header. It is the file's own text, which needs trf_escape to be shown. */
TRF_API const char *trf_reader_column(const trf_reader *reader, size_t index);

/* Whether a column that is read holds text, as only one of a raw CSV table can. */
TRF_API bool trf_reader_is_text(const trf_reader *reader, size_t column);

/* What the owner should be told though the file was read, such as that blank rows were skipped.
 * Each note is one escaped line that names the file and holds no value. NULL past the last. */
TRF_API const char *trf_reader_note(const trf_reader *reader, size_t index);

/* Reads `rows` steps of the first dimension, from `first` on, in row-major order. Rows may be read
 * in any order. A scalar has one row. A raw table has NaN for a gap and for each cell of text. */
TRF_API TRF_CHECKED trf_status trf_reader_read(trf_reader *reader, int64_t first, int64_t rows,
                                               double *values, trf_error *error);

/* Gives a CSV row's cell in each column that is read, of numbers too, without the spaces around it.
 * A gap is NULL. The texts last until the next call on the reader. */
TRF_API TRF_CHECKED trf_status trf_reader_texts(trf_reader *reader, int64_t row, const char **cells,
                                                trf_error *error);

/* Gives a row's cell in the column that the option `id` names, as trf_align would compare it. It is
 * never empty, and lasts until the next call on the reader. */
TRF_API TRF_CHECKED trf_status trf_reader_id(trf_reader *reader, int64_t row, const char **id,
                                             trf_error *error);

/* Fails if the file has been written to since it was opened, as every read then does. A file that
 * was renamed, removed or replaced by a rename is still read as it was. */
TRF_API TRF_CHECKED trf_status trf_reader_unchanged(const trf_reader *reader, trf_error *error);

/* Starts a file, which appears only when it is committed. `name` heads the columns of a CSV file,
 * which has one line a step of the first dimension. NULL on failure. */
TRF_API trf_writer *trf_writer_open(const char *path, const char *name, trf_shape shape,
                                    trf_dtype dtype, trf_error *error);

/* Appends `count` elements, with the same work and room on disk whatever their values: a CSV file's
 * text is made at the commit, and until then its elements take room as in a .npy file. */
TRF_API TRF_CHECKED trf_status trf_writer_write(trf_writer *writer, const double *values,
                                                size_t count, trf_error *error);

/* Fails unless every element has been written. */
TRF_API TRF_CHECKED trf_status trf_writer_commit(trf_writer *writer, trf_error *error);

/* Without a commit before, nothing is left on disk. */
TRF_API void trf_writer_free(trf_writer *writer);

#endif
