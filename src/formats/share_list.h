/* The list of tensors that a share file's body starts with, before the shares. */
#ifndef TRF_FORMATS_SHARE_LIST_H
#define TRF_FORMATS_SHARE_LIST_H

#include "base/arena.h"
#include "trefoil/shares.h"

#define TRF_MAX_SHARE_LIST_BYTES (1 << 28)

/* An element as it is stored. */
typedef struct trf_share_pair {
    uint64_t first, second;
} trf_share_pair;

typedef struct trf_share_entry {
    const trf_shared_tensor *tensor;
    uint64_t start; /* elements before it in the file */
} trf_share_entry;

/* A checked sharing. All that it points to is in one arena. */
typedef struct trf_share_list {
    trf_sharing sharing;
    trf_share_entry *by_name;
    uint64_t elements;
    const uint8_t *stored;
    size_t stored_bytes;
} trf_share_list;

/* Checks and copies a caller's sharing. Failures go to the arena's error and name `path`. */
trf_status trf_share_list_make(const trf_sharing *sharing, const char *path, trf_arena *arena,
                               trf_share_list *list);

/* Reads and checks stored bytes, which must last as the list. It leaves the id zero. */
trf_status trf_share_list_parse(const uint8_t *stored, size_t bytes, const char *path,
                                trf_arena *arena, trf_share_list *list);

/* NULL if there is no tensor of that name. */
const trf_share_entry *trf_share_list_find(const trf_share_list *list, const char *name);

#endif
