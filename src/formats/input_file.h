/* A regular file that is read at any offset. */
#ifndef TRF_FORMATS_INPUT_FILE_H
#define TRF_FORMATS_INPUT_FILE_H

#include "base/file.h"

typedef struct trf_input_file {
    char *path; /* NULL unless it is open */
    int fd;
    uint64_t size;
    struct stat opened;
    char *converted; /* if not NULL, the `size` bytes that are read in place of the file's */
} trf_input_file;

trf_status trf_input_file_open(trf_input_file *source, const char *path, trf_error *error);

/* It does nothing to a source that is zeroed or failed to open. */
void trf_input_file_close(trf_input_file *source);

/* The caller keeps within the size. It fails if the file has been written to since it was opened.
 */
trf_status trf_input_file_read(const trf_input_file *source, uint64_t offset, void *data,
                               size_t bytes, trf_error *error);

/* The same check, for a caller that has the bytes already. */
trf_status trf_input_file_unchanged(const trf_input_file *source, trf_error *error);

#endif
