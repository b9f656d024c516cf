#include "serve/roster.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "job/text.h"
#include "net/peer_status.h"
#include "runtime/party.h"

bool trf_allowance_take(trf_allowance *allowance, double rate, double now) {
    allowance->used = fmax(allowance->used - (now - allowance->at) * rate, 0);
    allowance->at = now;
    if (allowance->used + 1 > fmax(rate, 1))
        return false;
    allowance->used++;
    return true;
}

static int compare_keys(const void *a, const void *b) {
    return memcmp(a, b, TRF_KEY_BYTES);
}

trf_listed_key *trf_roster_find(const trf_roster *roster, const uint8_t key[TRF_KEY_BYTES]) {
    const trf_key_list *keys = &roster->keys;
    return keys->count ? bsearch(key, keys->items, keys->count, sizeof *keys->items, compare_keys)
                       : NULL;
}

/* The name of the next NAME.pub that is a file, or a link to one. NULL at the end. */
static const char *next_file(DIR *folder, struct stat *info) {
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && trf_has_ending(entry->d_name, ".pub") &&
            fstatat(dirfd(folder), entry->d_name, info, 0) == 0 && S_ISREG(info->st_mode))
            return entry->d_name;
    return NULL;
}

/* Never 0, which stands for a folder that has not been read. */
static uint64_t stamp_of(DIR *folder) {
    uint64_t stamp = 0;
    struct stat info;
    for (const char *name; (name = next_file(folder, &info));) {
        const int64_t facts[] = {(int64_t)info.st_ino, info.st_size, info.st_ctim.tv_sec,
                                 info.st_ctim.tv_nsec};
        stamp += trf_fingerprint(trf_fingerprint(0, name, strlen(name)), facts, sizeof facts);
    }
    return stamp | 1;
}

static bool is_shortage(int problem) {
    return problem == EMFILE || problem == ENFILE || problem == ENOMEM;
}

static trf_status add_key(trf_roster *roster, const char *name, trf_key_list *keys,
                          trf_error *error) {
    trf_error problem = {0};
    trf_arena scratch = {.error = &problem};
    trf_listed_key entry = {0};
    const char *path = trf_text(&scratch, "%s/%s", roster->folder, name);
    errno = 0;
    bool short_of_room = trf_public_key_read(path, entry.key, &problem) && is_shortage(errno);
    trf_arena_free(&scratch);
    if (short_of_room)
        return trf_pass_on(&problem, error);
    if (problem.status) {
        trf_log_line(roster->log, "a client is left out: %s", problem.message);
        return TRF_OK;
    }
    (void)snprintf(entry.name, sizeof entry.name, "%.63s", name);
    const trf_listed_key *before = trf_roster_find(roster, entry.key);
    if (before)
        entry.usage = before->usage;
    return TRF_PUSH(error, *keys, entry) ? TRF_OK : TRF_ERROR_MEMORY;
}

/* Two files may hold one key, which is then one client. */
static void sort_keys(trf_key_list *keys) {
    if (keys->count)
        qsort(keys->items, keys->count, sizeof *keys->items, compare_keys);
    size_t kept = 0;
    for (size_t i = 0; i < keys->count; i++)
        if (!kept || compare_keys(&keys->items[kept - 1], &keys->items[i]) != 0)
            keys->items[kept++] = keys->items[i];
    keys->count = kept;
}

static trf_status read_keys(trf_roster *roster, DIR *folder, trf_error *error) {
    trf_key_list keys = {0};
    trf_status status = TRF_OK;
    struct stat info;
    rewinddir(folder);
    for (const char *name; !status && (name = next_file(folder, &info));)
        status = add_key(roster, name, &keys, error);
    if (status) {
        free(keys.items);
        return status;
    }
    sort_keys(&keys);
    free(roster->keys.items);
    roster->keys = keys;
    trf_log_line(roster->log, "the folder %s lists %zu client%s", roster->folder, keys.count,
                 keys.count == 1 ? "" : "s");
    return TRF_OK;
}

trf_status trf_roster_refresh(trf_roster *roster, trf_error *error) {
    roster->checked_at = trf_now();
    DIR *folder = opendir(roster->folder);
    if (!folder) {
        if (!is_shortage(errno))
            roster->keys.count = roster->stamp = 0;
        return trf_fail(error, TRF_ERROR_INPUT, "--clients: cannot read the folder %s: %s",
                        roster->folder, strerror(errno));
    }
    uint64_t stamp = stamp_of(folder);
    roster->check_seconds = trf_now() - roster->checked_at;
    trf_status status = stamp == roster->stamp ? TRF_OK : read_keys(roster, folder, error);
    roster->stamp = status ? roster->stamp : stamp;
    closedir(folder);
    return status;
}

void trf_roster_free(trf_roster *roster) {
    free(roster->keys.items);
}
