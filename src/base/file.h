/* Reading files, and writing them whole or not at all. */
#ifndef TRF_BASE_FILE_H
#define TRF_BASE_FILE_H

#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

/* A file being written, which appears under its name only when it is whole. Its stream can be
 * read back. */
typedef struct trf_draft {
    FILE *stream;
    char *path, *temporary;
    bool nameless; /* until its commit */
    unsigned mode; /* as asked for */
} trf_draft;

/* `mode` is a new file's permissions, before the umask. A file that replaces another takes that
 * one's instead, except that a `mode` for the owner alone is never widened. */
trf_status trf_draft_open(trf_draft *draft, const char *path, unsigned mode, trf_error *error);

/* Checks every write made to the stream and syncs it. A failure ends the draft. */
trf_status trf_draft_sync(trf_draft *draft, trf_error *error);

/* Syncs the file and gives it its name. It ends the draft whatever happens. */
trf_status trf_draft_commit(trf_draft *draft, trf_error *error);

/* Removes an unfinished file. It does nothing to a draft that is zeroed or has ended. */
void trf_draft_abandon(trf_draft *draft);

trf_status trf_write_file(const char *path, unsigned mode, const void *data, size_t bytes,
                          trf_error *error);

/* Fails if the open file has been written to since fstat gave `before`. A write sets the file's
 * time before it changes any byte, so a check that follows a read vouches for what was read. */
trf_status trf_file_unchanged(int fd, const struct stat *before, const char *path,
                              trf_error *error);

/* The failure for a file that no longer holds what it did. */
#define trf_file_changed(path, error)                                                              \
    trf_fail(error, TRF_ERROR_INPUT, "%s changed while it was being read", path)

/* Reads at most `limit` bytes into memory that ends with an extra NUL. The caller frees it. */
trf_status trf_read_file(const char *path, size_t limit, void **data, size_t *bytes,
                         trf_error *error);

#endif
