#include "fuzz/scratch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[4000], path[4096];

void fuzz_require(bool holds) {
    if (!holds)
        abort();
}

static void clean_up(void) {
    unlink(path);
    rmdir(folder);
}

const char *fuzz_file(const char *ending, const void *data, size_t size) {
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        (void)snprintf(folder, sizeof folder, "%s/trefoil-fuzz-XXXXXX", parent ? parent : "/tmp");
        fuzz_require(mkdtemp(folder) && atexit(clean_up) == 0);
    }
    unlink(path);
    (void)snprintf(path, sizeof path, "%s/input%s%s", folder, *ending == '.' ? "" : ".", ending);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    fuzz_require(fd >= 0 && write(fd, data, size) == (ssize_t)size && close(fd) == 0);
    return path;
}

void fuzz_array(const char *array_path, const trf_reader_options *options) {
    trf_error error = {0};
    trf_reader *reader = trf_reader_open(array_path, options, &error);
    fuzz_require(reader ? error.status == TRF_OK
                        : error.status == TRF_ERROR_INPUT && *error.message);
    if (!reader)
        return;
    trf_shape shape = trf_reader_shape(reader);
    int64_t count = trf_shape_count(shape), rows = shape.rank ? shape.dims[0] : 1;
    fuzz_require(count > 0 && trf_dtype_size(trf_reader_dtype(reader)) > 0);
    double *whole = calloc(2 * (size_t)count, sizeof *whole), *by_rows = whole + count;
    fuzz_require(trf_reader_read(reader, 0, rows, whole, &error) == TRF_OK);
    for (int64_t row = rows - 1; row >= 0; row--)
        fuzz_require(trf_reader_read(reader, row, 1, by_rows + row * (count / rows), &error) ==
                     TRF_OK);
    fuzz_require(memcmp((char *)whole, (char *)by_rows, (size_t)count * sizeof *whole) == 0);
    free(whole);
    for (int64_t row = 0; options && options->id && row < rows; row++) {
        const char *id;
        fuzz_require(trf_reader_id(reader, row, &id, &error) == TRF_OK && *id);
    }
    trf_reader_free(reader);
}
