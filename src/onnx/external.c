#include "onnx/external.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

static const char *entry(const Trf__Pb__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (!strcmp(trf_wire_text(tensor->external_data[i]->key), key))
            return trf_wire_text(tensor->external_data[i]->value);
    return NULL;
}

static bool leaves_folder(const char *location) {
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (!length || (length == 2 && !strncmp(part, "..", 2)))
            return true;
        part += length;
    }
    return false;
}

trf_status trf_external_check(const Trf__Pb__Tensor *tensor, const char *name, int *stripped,
                              trf_error *error) {
    const char *version = entry(tensor, TRF_STRIPPED_KEY), *location = entry(tensor, "location");
    *stripped = 0;
    if (version && (!strcmp(version, "1") || !strcmp(version, TRF_STRIPPED_VERSION)))
        *stripped = *version - '0';
    else if (version)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "tensor '%.200s' was stripped by a newer version of Trefoil", name);
    if (!version &&
        (!location || !*location || strlen(location) >= PATH_MAX || leaves_folder(location)))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "tensor '%.200s': its external data '%.200s' is not a path inside the "
                        "model's folder",
                        name, trf_wire_text(location));
    return TRF_OK;
}

/* Opens a path one part at a time, so that no link is followed even if one appears meanwhile. */
static const char *open_below(int folder, const char *location, int *fd) {
    char path[PATH_MAX], *rest = NULL;
    (void)snprintf(path, sizeof path, "%s", location);
    *fd = folder;
    for (char *part = strtok_r(path, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        int next = openat(*fd, part, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        int reason = errno;
        if (*fd != folder)
            close(*fd);
        *fd = next;
        if (next < 0)
            return reason == ELOOP ? "it is a symbolic link; put the file itself beside the model"
                                   : strerror(reason);
    }
    return NULL;
}

/* An entry's decimal value; `absent` without the entry, and -1 if it is no such number. */
static int64_t number(const Trf__Pb__Tensor *tensor, const char *key, int64_t absent) {
    const char *text = entry(tensor, key);
    if (!text)
        return absent;
    char *end;
    int64_t value = strtoll(text, &end, 10);
    return end == text || *end ? -1 : value;
}

static const char *check_range(int fd, struct stat *info, int64_t offset, int64_t length,
                               size_t bytes) {
    if (fstat(fd, info) || !S_ISREG(info->st_mode))
        return "it is not a regular file";
    if (offset < 0 || length != (int64_t)bytes)
        return "the offset or the length does not fit the tensor";
    return offset > info->st_size - length ? "the file is too short" : NULL;
}

static const char *read_range(int fd, int64_t offset, uint8_t *to, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, to + done, bytes - done, offset + (int64_t)done);
        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            return got ? strerror(errno) : "the file is too short";
    }
    return NULL;
}

trf_status trf_external_read(const Trf__Pb__Tensor *tensor, const char *name, int folder,
                             size_t bytes, uint8_t **raw, trf_error *error) {
    const char *location = entry(tensor, "location");
    int64_t offset = number(tensor, "offset", 0);
    int fd;
    struct stat before;
    const char *problem = open_below(folder, location, &fd);
    if (!problem)
        problem = check_range(fd, &before, offset, number(tensor, "length", (int64_t)bytes), bytes);
    *raw = problem ? NULL : trf_wire_alloc(bytes, error);
    if (*raw)
        problem = read_range(fd, offset, *raw, bytes);
    if (*raw && !problem && trf_file_unchanged(fd, &before, location, NULL) != TRF_OK)
        problem = "it changed while it was being read";
    if (fd >= 0)
        close(fd);
    if (!problem)
        return *raw ? TRF_OK : TRF_ERROR_MEMORY;
    trf_wire_free(*raw);
    return trf_fail(error, TRF_ERROR_INPUT,
                    "tensor '%.200s': cannot read its external data '%.200s': %s", name, location,
                    problem);
}

bool trf_external_file(const Trf__Pb__Tensor *tensor, int folder, struct stat *info) {
    return tensor && fstatat(folder, entry(tensor, "location"), info, 0) == 0;
}
