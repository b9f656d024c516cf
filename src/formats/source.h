/* A regular file that is read at any offset. */
#ifndef TRF_FORMATS_SOURCE_H
#define TRF_FORMATS_SOURCE_H

#include "base/error.h"

typedef struct trf_source {
    char *path; /* NULL unless it is open */
    int fd;
    uint64_t size;
} trf_source;

trf_status trf_source_open(trf_source *source, const char *path, trf_error *error);

/* It does nothing to a source that is zeroed or failed to open. */
void trf_source_close(trf_source *source);

/* The caller keeps within the size, so a short read means that the file has changed. */
trf_status trf_source_read(const trf_source *source, uint64_t offset, void *data, size_t bytes,
                           trf_error *error);

/* The failure for a file that no longer holds what it did. */
#define trf_source_changed(source, error)                                                          \
    trf_fail(error, TRF_ERROR_INPUT, "%s changed while it was being read", (source)->path)

#endif
