/* Checks on any file that is about to be written. */
#include "trefoil/files.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "job/data.h"
#include "net/cluster.h"

static bool same_inode(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* The folder that a path lies in, with a slash at its end. */
static const char *folder_of(const char *path, char folder[PATH_MAX]) {
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    (void)snprintf(folder, PATH_MAX, "%.*s/", PATH_MAX - 2, dirname(copy));
    return folder;
}

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool trf_file_same(const char *one, const char *other) {
    char folders[2][PATH_MAX];
    if (!one || !other)
        return false;
    return strcmp(one, other) == 0 || same_inode(one, other) ||
           (strcmp(last_part(one), last_part(other)) == 0 &&
            same_inode(folder_of(one, folders[0]), folder_of(other, folders[1])));
}

static bool is_cluster_file(const char *path) {
    trf_cluster *cluster = trf_cluster_load(path, &(trf_error){0});
    trf_cluster_free(cluster);
    return cluster != NULL;
}

trf_status trf_file_writable(const char *path, trf_error *error) {
    char folder[PATH_MAX];
    struct stat old;
    if (!path || !*path)
        return trf_refuse_input(error, "a file needs a name");
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return trf_refuse_input(error, "cannot write %s: it is not a regular file", path);
    if (access(folder_of(path, folder), W_OK | X_OK))
        return trf_refuse_input(error, "cannot write %s: %s", path, strerror(errno));
    if (exists && trf_is_key_file(path))
        return trf_refuse_input(error, "cannot write %s: it holds a key", path);
    if (exists && is_cluster_file(path))
        return trf_refuse_input(error, "cannot write %s: it is a cluster file", path);
    return TRF_OK;
}

trf_status trf_file_write(const char *path, const char *text, trf_error *error) {
    if (!text)
        return trf_refuse_input(error, "there is no text to write");
    TRF_TRY(trf_file_writable(path, error));
    return trf_write_file(path, 0666, text, strlen(text), error);
}

trf_status trf_public_key_load(const char *path, trf_public_key *key, trf_error *error) {
    FILE *stream = path && key ? fopen(path, "re") : NULL;
    if (!stream)
        return trf_refuse_input(error, "cannot read %s: %s", path ? path : "a public key",
                                strerror(errno));
    int words = fscanf(stream, " %95s", key->text);
    (void)fclose(stream);
    return words == 1 ? TRF_OK : trf_refuse_input(error, "%s holds no public key", path);
}
