/* The chosen columns of a CSV file as a matrix of numbers. */
#ifndef TRF_FORMATS_CSV_ARRAY_H
#define TRF_FORMATS_CSV_ARRAY_H

#include "formats/csv_raw.h"

/* Start one as {0}. */
typedef struct trf_csv_array {
    TRF_LIST(uint64_t) offsets; /* of each row, and of the end of the last */
    char decimal;
    trf_csv_raw_column *raw; /* for each chosen column, if the table is raw */
    trf_csv_table table;
} trf_csv_array;

/* Reads the whole file once, so that a bad cell is found before a job starts. */
trf_status trf_csv_array_open(trf_csv_array *array, trf_input_file *source,
                              const trf_reader_options *options, trf_column_type type,
                              trf_error *error);
void trf_csv_array_close(trf_csv_array *array);
trf_shape trf_csv_array_shape(const trf_csv_array *array);
trf_status trf_csv_array_read(trf_csv_array *array, int64_t first, int64_t rows, double *values,
                              trf_error *error);

trf_status trf_csv_array_texts(trf_csv_array *array, int64_t row, const char **cells,
                               trf_error *error);

/* See trf_reader_refuse_cell. */
trf_status trf_csv_array_refuse(trf_csv_array *array, int64_t row, size_t column,
                                const char *problem, trf_error *error);

/* The table must have a column of ids. */
trf_status trf_csv_array_id(trf_csv_array *array, int64_t row, const char **id, trf_error *error);

#endif
