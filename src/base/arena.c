#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/integers.h"

/* A block is an eighth of the arena so far, within these limits. There may be thousands of small
 * arenas, so none holds much more than it was asked for. */
enum { SMALLEST_BLOCK = 256, LARGEST_BLOCK = 32 * 1024, BLOCK_FRACTION = 8 };

struct trf_arena_block {
    struct trf_arena_block *next;
    size_t used, size;
    alignas(max_align_t) unsigned char data[];
};

static size_t round_up(size_t bytes, size_t power_of_two) {
    return (bytes + power_of_two - 1) & ~(power_of_two - 1);
}

void *trf_arena_alloc(trf_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        (void)trf_fail_memory(arena->error);
        return NULL;
    }
    /* A type's size is a multiple of its alignment. */
    size_t alignment = size % alignof(max_align_t) ? sizeof(uint64_t) : alignof(max_align_t);
    bytes = round_up(bytes, sizeof(uint64_t));
    struct trf_arena_block *block = arena->blocks;
    if (!block || round_up(block->used, alignment) + bytes > block->size) {
        size_t usual = (size_t)trf_least(
            trf_most((int64_t)arena->bytes / BLOCK_FRACTION, SMALLEST_BLOCK), LARGEST_BLOCK);
        bool alone = bytes > usual / 4;
        size_t room = alone ? bytes : usual;
        block = calloc(1, sizeof *block + room);
        if (!block) {
            (void)trf_fail_memory(arena->error);
            return NULL;
        }
        block->size = room;
        arena->bytes += sizeof *block + room;
        /* A block of its own goes second, so that the first keeps its free room in use. */
        struct trf_arena_block **link =
            alone && arena->blocks ? &arena->blocks->next : &arena->blocks;
        block->next = *link;
        *link = block;
    }
    block->used = round_up(block->used, alignment) + bytes;
    return block->data + block->used - bytes;
}

void *trf_arena_copy(trf_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = trf_arena_alloc(arena, count, size);
    if (copy && count && size)
        memcpy(copy, items, count * size);
    return copy;
}

char *trf_arena_format(trf_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t room = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = trf_arena_alloc(arena, room, 1);
    if (text) {
        va_start(arguments, format);
        (void)vsnprintf(text, room, format, arguments);
        va_end(arguments);
    }
    return text;
}

void trf_arena_free(trf_arena *arena) {
    while (arena->blocks) {
        struct trf_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        trf_free_secret(block, sizeof *block + block->used);
    }
    arena->bytes = 0;
}

bool trf_reserve(void *items, size_t *capacity, size_t count, size_t size, trf_error *error) {
    if (count <= *capacity)
        return true;
    size_t wanted = count + count / 2 + 8;
    void *old;
    memcpy(&old, items, sizeof old);
    void *grown = wanted > SIZE_MAX / size ? NULL : realloc(old, wanted * size);
    if (!grown) {
        (void)trf_fail_memory(error);
        return false;
    }
    memcpy(items, &grown, sizeof grown);
    *capacity = wanted;
    return true;
}

void trf_free_secret(void *memory, size_t bytes) {
    if (memory)
        explicit_bzero(memory, bytes);
    free(memory);
}
