/* Memory that is freed all at once, and arrays that grow. */
#ifndef TRF_BASE_ARENA_H
#define TRF_BASE_ARENA_H

#include "trefoil/types.h"

/* Start one as {.error = where}: a failed allocation returns NULL and is recorded there. */
typedef struct trf_arena {
    struct trf_arena_block *blocks;
    trf_error *error;
    size_t bytes; /* that it has taken from the heap */
} trf_arena;

/* Zeroed room for `count` items, aligned for any type of that size, and to at least 8 bytes. */
void *trf_arena_alloc(trf_arena *arena, size_t count, size_t size);
void *trf_arena_copy(trf_arena *arena, const void *items, size_t count, size_t size);
char *trf_arena_format(trf_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Wipes and frees everything. The arena can be used again. */
void trf_arena_free(trf_arena *arena);

/* A growing array. Start it as {0} and end with free(list.items). */
#define TRF_LIST(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends an item; false, with the failure recorded, if there is no memory. */
#define TRF_PUSH(error, list, ...)                                                                 \
    (trf_reserve(&(list).items, &(list).capacity, (list).count + 1, sizeof *(list).items, error)   \
         ? ((list).items[(list).count++] = __VA_ARGS__, true)                                      \
         : false)

/* Grows the array that the pointer at `items` points to until it has room for `count`. */
bool trf_reserve(void *items, size_t *capacity, size_t count, size_t size, trf_error *error);

/* Wipes `bytes` at `memory`, which may be NULL, and frees it. */
void trf_free_secret(void *memory, size_t bytes);

#endif
