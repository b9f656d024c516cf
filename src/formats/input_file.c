#include "formats/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"

trf_status trf_input_file_open(trf_input_file *source, const char *path, trf_error *error) {
    *source = (trf_input_file){0};
    /* Without O_NONBLOCK, opening a named pipe waits for its writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return trf_fail(error, TRF_ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    struct stat info;
    if (fstat(fd, &info) || !S_ISREG(info.st_mode)) {
        close(fd);
        return trf_fail(error, TRF_ERROR_INPUT, "cannot read %s: it is not a regular file", path);
    }
    char *copy = strdup(path);
    if (!copy) {
        close(fd);
        return trf_fail_memory(error);
    }
    *source =
        (trf_input_file){.path = copy, .fd = fd, .size = (uint64_t)info.st_size, .opened = info};
    return TRF_OK;
}

void trf_input_file_close(trf_input_file *source) {
    if (source->path)
        close(source->fd);
    free(source->path);
    trf_free_secret(source->converted, source->size);
    *source = (trf_input_file){0};
}

static trf_status read_stored(const trf_input_file *source, uint64_t offset, void *data,
                              size_t bytes, trf_error *error) {
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(source->fd, (char *)data + done, bytes - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return trf_file_changed(source->path, error);
        else if (errno != EINTR)
            return trf_fail(error, TRF_ERROR_SYSTEM, "cannot read %s: %s", source->path,
                            strerror(errno));
    }
    return TRF_OK;
}

trf_status trf_input_file_read(const trf_input_file *source, uint64_t offset, void *data,
                               size_t bytes, trf_error *error) {
    if (source->converted)
        memcpy(data, source->converted + offset, bytes);
    else
        TRF_TRY(read_stored(source, offset, data, bytes, error));
    return trf_input_file_unchanged(source, error);
}

trf_status trf_input_file_unchanged(const trf_input_file *source, trf_error *error) {
    return trf_file_unchanged(source->fd, &source->opened, source->path, error);
}
