#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"

#define ACCESS_LIST "system.posix_acl_access"

static trf_status cannot_write(const char *path, trf_error *error) {
    bool bad_path = errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == EACCES;
    return trf_fail(error, bad_path ? TRF_ERROR_INPUT : TRF_ERROR_SYSTEM, "cannot write %s: %s",
                    path, strerror(errno));
}

/* Gives `fd` the access list of `path`, or none if that has none. */
static bool copy_access_list(const char *path, int fd) {
    char list[4096];
    ssize_t bytes = getxattr(path, ACCESS_LIST, list, sizeof list);
    if (bytes >= 0)
        return fsetxattr(fd, ACCESS_LIST, list, (size_t)bytes, 0) == 0;
    if (errno != ENODATA)
        return errno == ENOTSUP;
    return fremovexattr(fd, ACCESS_LIST) == 0 || errno == ENODATA;
}

/* Gives the draft the permissions of the file that it will replace, if there is one. */
static void inherit_permissions(const trf_draft *draft) {
    struct stat old;
    if (stat(draft->path, &old))
        return;
    int fd = fileno(draft->stream);
    mode_t mode = old.st_mode & ACCESSPERMS;
    /* The group's bits are safe to keep only with the group, and the list, that they were for. */
    if (!(draft->mode & (S_IRWXG | S_IRWXO)))
        mode &= draft->mode;
    else if (fchown(fd, (uid_t)-1, old.st_gid) || !copy_access_list(draft->path, fd))
        mode &= ~(mode_t)S_IRWXG;
    /* FAT and some shares have no modes and refuse this. A refusal leaves the draft private. */
    (void)fchmod(fd, mode);
}

trf_status trf_draft_open(trf_draft *draft, const char *path, unsigned mode, trf_error *error) {
    *draft = (trf_draft){0};
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode))
        return trf_fail(error, TRF_ERROR_INPUT, "cannot write %s: it is not a regular file", path);
    unsigned first_mode = replaces ? mode & S_IRWXU : mode;
    size_t length = strlen(path), room = length + 32;
    char *names = malloc(2 * room);
    if (!names)
        return trf_fail_memory(error);
    char *temporary = names + room;
    memcpy(names, path, length + 1);
    /* A file without a name leaves nothing behind, however the process ends. NFS has none. */
    int fd = open(dirname(memcpy(temporary, path, length + 1)), O_TMPFILE | O_RDWR | O_CLOEXEC,
                  first_mode);
    bool nameless = fd >= 0 || errno != EOPNOTSUPP;
    (void)snprintf(temporary, room, "%s.%08x.tmp", path, randombytes_random());
    if (!nameless)
        fd = open(temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, first_mode);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w+b");
    if (!stream) {
        trf_status status = cannot_write(path, error);
        if (fd >= 0) {
            close(fd);
            unlink(temporary);
        }
        free(names);
        return status;
    }
    *draft = (trf_draft){stream, names, temporary, nameless, mode};
    return TRF_OK;
}

static trf_status give_up(trf_draft *draft, trf_error *error) {
    trf_status status = cannot_write(draft->path, error);
    trf_draft_abandon(draft);
    return status;
}

trf_status trf_draft_sync(trf_draft *draft, trf_error *error) {
    if (fflush(draft->stream) || ferror(draft->stream))
        return give_up(draft, error);
    inherit_permissions(draft);
    return fsync(fileno(draft->stream)) ? give_up(draft, error) : TRF_OK;
}

trf_status trf_draft_commit(trf_draft *draft, trf_error *error) {
    TRF_TRY(trf_draft_sync(draft, error));
    char self[32];
    (void)snprintf(self, sizeof self, "/proc/self/fd/%d", fileno(draft->stream));
    if ((draft->nameless &&
         linkat(AT_FDCWD, self, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW)) ||
        rename(draft->temporary, draft->path))
        return give_up(draft, error);
    (void)fclose(draft->stream);
    /* The new name survives a power cut only once its folder is synced. */
    int folder = open(dirname(draft->temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
    free(draft->path);
    *draft = (trf_draft){0};
    return TRF_OK;
}

void trf_draft_abandon(trf_draft *draft) {
    if (!draft->stream)
        return;
    (void)fclose(draft->stream);
    unlink(draft->temporary);
    free(draft->path);
    *draft = (trf_draft){0};
}

trf_status trf_write_file(const char *path, unsigned mode, const void *data, size_t bytes,
                          trf_error *error) {
    trf_draft draft;
    TRF_TRY(trf_draft_open(&draft, path, mode, error));
    (void)fwrite(data, 1, bytes, draft.stream);
    return trf_draft_commit(&draft, error);
}

trf_status trf_file_unchanged(int fd, const struct stat *before, const char *path,
                              trf_error *error) {
    struct stat now;
    if (fstat(fd, &now))
        return trf_fail(error, TRF_ERROR_SYSTEM, "cannot read %s: %s", path, strerror(errno));
    /* Not st_ctim, which a chmod or a rename sets too. */
    bool same = now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
    return same ? TRF_OK : trf_file_changed(path, error);
}

static trf_status read_open_file(FILE *stream, const char *path, size_t limit, void **data,
                                 size_t *bytes, trf_error *error) {
    struct stat info;
    if (fstat(fileno(stream), &info) || !S_ISREG(info.st_mode))
        return trf_fail(error, TRF_ERROR_INPUT, "cannot read %s: it is not a regular file", path);
    size_t size = (size_t)info.st_size;
    if (size > limit)
        return trf_fail(error, TRF_ERROR_INPUT, "%s has %zu bytes; the limit is %zu", path, size,
                        limit);
    char *content = malloc(size + 1);
    if (!content)
        return trf_fail_memory(error);
    bool whole = fread(content, 1, size, stream) == size;
    trf_status status = trf_file_unchanged(fileno(stream), &info, path, error);
    if (status == TRF_OK && !whole)
        status = trf_fail(error, TRF_ERROR_SYSTEM, "cannot read all of %s", path);
    if (status != TRF_OK) {
        trf_free_secret(content, size);
        return status;
    }
    content[size] = '\0';
    *data = content;
    *bytes = size;
    return TRF_OK;
}

trf_status trf_read_file(const char *path, size_t limit, void **data, size_t *bytes,
                         trf_error *error) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return trf_fail(error, TRF_ERROR_INPUT, "cannot read %s: %s", path, strerror(errno));
    (void)setvbuf(stream, NULL, _IONBF, 0); /* so that stdio keeps no copy of a key */
    trf_status status = read_open_file(stream, path, limit, data, bytes, error);
    (void)fclose(stream);
    return status;
}
