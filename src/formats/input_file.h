/* A regular file that is read at any offset. */
#ifndef TRF_FORMATS_INPUT_FILE_H
#define TRF_FORMATS_INPUT_FILE_H

#include "base/error.h"

typedef struct trf_input_file {
    char *path; /* NULL unless it is open */
    int fd;
    uint64_t size;
} trf_input_file;

trf_status trf_input_file_open(trf_input_file *source, const char *path, trf_error *error);

/* It does nothing to a source that is zeroed or failed to open. */
void trf_input_file_close(trf_input_file *source);

/* The caller keeps within the size, so a short read means that the file has changed. */
trf_status trf_input_file_read(const trf_input_file *source, uint64_t offset, void *data,
                               size_t bytes, trf_error *error);

/* The failure for a file that no longer holds what it did. */
#define trf_input_file_changed(source, error)                                                      \
    trf_fail(error, TRF_ERROR_INPUT, "%s changed while it was being read", (source)->path)

#endif
