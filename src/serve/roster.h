/* The keys that a party admits, from a folder of NAME.pub files, and what each is using. */
#ifndef TRF_SERVE_ROSTER_H
#define TRF_SERVE_ROSTER_H

#include "base/arena.h"
#include "net/cluster.h"
#include "serve/log.h"

/* A token bucket. A zeroed one is full. */
typedef struct trf_allowance {
    double used, at;
} trf_allowance;

/* Uses one of a second's tokens, which come back at `rate` a second. False if none is left. */
bool trf_allowance_take(trf_allowance *allowance, double rate, double now);

typedef struct trf_listed_key {
    uint8_t key[TRF_KEY_BYTES];
    char name[64]; /* its file's, for the log */
    struct trf_key_usage {
        trf_allowance requests;
        int64_t connections, in_hand, bytes_in_hand;
    } usage;
} trf_listed_key;

typedef TRF_LIST(trf_listed_key) trf_key_list;

/* Start one as {folder, log}. */
typedef struct trf_roster {
    const char *folder;
    trf_server_log *log;
    trf_key_list keys;                /* sorted */
    uint64_t stamp;                   /* of the files' names, sizes and times */
    double checked_at, check_seconds; /* when it was last looked at, and what looking takes */
} trf_roster;

/* Reads the keys again if the folder has changed. A file that holds none is logged and left out. If
 * the folder cannot be read, it fails and nobody is admitted. For want of memory or descriptors, it
 * fails and keeps the keys. */
trf_status trf_roster_refresh(trf_roster *roster, trf_error *error);

/* NULL if the key is not listed. The entry lasts until the next refresh. */
trf_listed_key *trf_roster_find(const trf_roster *roster, const uint8_t key[TRF_KEY_BYTES]);

void trf_roster_free(trf_roster *roster);

#endif
