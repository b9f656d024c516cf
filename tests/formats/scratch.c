#include "formats/scratch.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static char folder[4096];
static char *latest;

int scratch_enter(void **state) {
    (void)state;
    (void)snprintf(folder, sizeof folder, "%s/scratch-XXXXXX", BUILD_DIR);
    return mkdtemp(folder) && chdir(folder) == 0 ? 0 : -1;
}

static size_t visit_files(bool remove) {
    DIR *directory = opendir(".");
    size_t count = 0;
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            count += !remove || unlink(entry->d_name) == 0;
    assert_true(directory && closedir(directory) == 0);
    return count;
}

int scratch_leave(void **state) {
    (void)state;
    limit_file_size(0);
    free(latest);
    latest = NULL;
    visit_files(true);
    return chdir(BUILD_DIR) || rmdir(folder) ? -1 : 0;
}

size_t count_files(void) {
    return visit_files(false);
}

void put_bytes(const char *path, const void *data, size_t bytes) {
    FILE *stream = fopen(path, "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(data, 1, bytes, stream), bytes);
    assert_int_equal(fclose(stream), 0);
}

void put_text(const char *path, const char *text) {
    put_bytes(path, text, strlen(text));
}

char *get_file(const char *path, size_t *bytes) {
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    assert_int_equal(fseek(stream, 0, SEEK_END), 0);
    size_t size = (size_t)ftell(stream);
    assert_int_equal(fseek(stream, 0, SEEK_SET), 0);
    free(latest);
    latest = calloc(size + 1, 1);
    assert_int_equal(fread(latest, 1, size, stream), size);
    assert_int_equal(fclose(stream), 0);
    if (bytes)
        *bytes = size;
    return latest;
}

void limit_file_size(size_t bytes) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes ? bytes : limit.rlim_max;
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

void assert_ok(trf_status status, const trf_error *error) {
    if (status != TRF_OK || error->status != TRF_OK)
        fail_msg("status %d: %s", status, error->message);
}

void assert_failure(trf_error *error, trf_status status, const char *words) {
    if (error->status != status || !strstr(error->message, words))
        fail_msg("wanted status %d with \"%s\", got %d: %s", status, words, error->status,
                 error->message);
    *error = (trf_error){0};
}
