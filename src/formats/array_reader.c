#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "formats/array_format.h"
#include "formats/csv_array.h"
#include "formats/npy.h"
#include "trefoil/arrays.h"

struct trf_reader {
    trf_input_file source;
    trf_array_format format;
    trf_npy npy;
    trf_csv_array csv;
};

static trf_status start(trf_reader *reader, const char *path, const trf_reader_options *options,
                        trf_error *error) {
    TRF_TRY(trf_array_format_of(path, &reader->format, error));
    TRF_TRY(trf_input_file_open(&reader->source, path, error));
    if (reader->format.csv)
        return trf_csv_array_open(&reader->csv, &reader->source, options, error);
    if (options && options->column_count)
        return trf_fail(error, TRF_ERROR_INPUT, "%s: only CSV files have named columns", path);
    return trf_npy_open(&reader->npy, &reader->source, error);
}

trf_reader *trf_reader_open(const char *path, const trf_reader_options *options, trf_error *error) {
    trf_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    if (start(reader, path, options, error) == TRF_OK)
        return reader;
    trf_reader_free(reader);
    return NULL;
}

void trf_reader_free(trf_reader *reader) {
    if (!reader)
        return;
    trf_csv_array_close(&reader->csv);
    trf_npy_close(&reader->npy);
    trf_input_file_close(&reader->source);
    free(reader);
}

trf_shape trf_reader_shape(const trf_reader *reader) {
    return reader->format.csv ? trf_csv_array_shape(&reader->csv) : reader->npy.header.shape;
}

trf_dtype trf_reader_dtype(const trf_reader *reader) {
    return reader->format.csv ? TRF_F64 : trf_npy_dtype(&reader->npy);
}

trf_status trf_reader_read(trf_reader *reader, int64_t first, int64_t rows, double *values,
                           trf_error *error) {
    trf_shape shape = trf_reader_shape(reader);
    int64_t present = shape.rank ? shape.dims[0] : 1;
    if (first < 0 || rows < 0 || rows > present - first)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "%s has %" PRId64 " rows: cannot read %" PRId64 " from row %" PRId64 " on",
                        reader->source.path, present, rows, first);
    return reader->format.csv ? trf_csv_array_read(&reader->csv, first, rows, values, error)
                              : trf_npy_read(&reader->npy, first, rows, values, error);
}
