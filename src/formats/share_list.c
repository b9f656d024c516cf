#include "formats/share_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/error.h"

/* A tensor is its name's length, its name, its kind, fraction bits and rank, and its dimensions. */
enum { COUNT_BYTES = 4, LENGTH_BYTES = 2, TENSOR_BYTES = LENGTH_BYTES + 3, MAX_FRACTION_BITS = 62 };

static const char *tensor_problem(const trf_shared_tensor *tensor) {
    if (!tensor->name || !*tensor->name || strlen(tensor->name) > TRF_MAX_SHARED_NAME)
        return "needs a name of 1 to 4096 bytes";
    if (trf_shape_count(tensor->shape) < 0)
        return "has a shape that is empty or past the limits of 8 dimensions and 2^32 elements";
    if ((unsigned)tensor->kind > TRF_BIT)
        return "is of an unknown kind";
    int most = tensor->kind == TRF_REAL ? MAX_FRACTION_BITS : 0;
    if (tensor->fraction_bits < 0 || tensor->fraction_bits > most)
        return "must have 0 to 62 fraction bits if it is real, and none otherwise";
    return NULL;
}

static trf_status check_sharing(const trf_sharing *sharing, const char *path, trf_error *error) {
    if (!sharing->tensors || !sharing->tensor_count ||
        sharing->tensor_count > TRF_MAX_SHARED_TENSORS)
        return trf_fail(error, TRF_ERROR_INPUT, "%s must hold 1 to %d tensors", path,
                        TRF_MAX_SHARED_TENSORS);
    if (sharing->note_bytes > (sharing->note ? TRF_MAX_SHARING_NOTE : 0))
        return trf_fail(error, TRF_ERROR_INPUT, "%s: its note is missing or longer than %d bytes",
                        path, TRF_MAX_SHARING_NOTE);
    for (size_t i = 0; i < sharing->tensor_count; i++) {
        const char *problem = tensor_problem(&sharing->tensors[i]);
        if (problem)
            return trf_fail(error, TRF_ERROR_INPUT, "%s: tensor %zu %s", path, i, problem);
    }
    return TRF_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const trf_share_entry *)a)->tensor->name,
                  ((const trf_share_entry *)b)->tensor->name);
}

static trf_status index_names(trf_share_list *list, const char *path, trf_arena *arena) {
    size_t count = list->sharing.tensor_count;
    list->by_name = trf_arena_alloc(arena, count, sizeof *list->by_name);
    if (!list->by_name)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        list->by_name[i] = (trf_share_entry){&list->sharing.tensors[i], list->elements};
        list->elements += (uint64_t)trf_shape_count(list->sharing.tensors[i].shape);
    }
    qsort(list->by_name, count, sizeof *list->by_name, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&list->by_name[i - 1], &list->by_name[i]) == 0)
            return trf_fail(arena->error, TRF_ERROR_INPUT, "%s has two tensors named '%s'", path,
                            list->by_name[i].tensor->name);
    return TRF_OK;
}

static trf_status parse_tensor(trf_cursor *cursor, trf_arena *arena, trf_shared_tensor *tensor) {
    size_t length = trf_cursor_number(cursor, LENGTH_BYTES);
    char *name = trf_arena_alloc(arena, length + 1, 1);
    if (!name)
        return TRF_ERROR_MEMORY;
    trf_cursor_copy(cursor, name, length);
    tensor->name = name;
    tensor->kind = (trf_kind)trf_cursor_number(cursor, 1);
    tensor->fraction_bits = (int)trf_cursor_number(cursor, 1);
    tensor->shape.rank = (int)trf_cursor_number(cursor, 1);
    cursor->failed |= strlen(name) != length || tensor->shape.rank > TRF_MAX_RANK;
    if (!cursor->failed)
        trf_cursor_copy(cursor, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
    return TRF_OK;
}

trf_status trf_share_list_parse(const uint8_t *stored, size_t bytes, const char *path,
                                trf_arena *arena, trf_share_list *list) {
    *list = (trf_share_list){
        .sharing.size = sizeof(trf_sharing), .stored = stored, .stored_bytes = bytes};
    trf_sharing *sharing = &list->sharing;
    trf_cursor cursor = {stored, bytes, false};
    sharing->note_bytes = trf_cursor_number(&cursor, COUNT_BYTES);
    sharing->note = trf_cursor_take(&cursor, sharing->note_bytes);
    size_t count = trf_cursor_number(&cursor, COUNT_BYTES);
    cursor.failed |= count > TRF_MAX_SHARED_TENSORS || count > cursor.left / TENSOR_BYTES;
    trf_shared_tensor *tensors = trf_arena_alloc(arena, cursor.failed ? 0 : count, sizeof *tensors);
    if (!tensors)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; i < count && !cursor.failed; i++)
        TRF_TRY(parse_tensor(&cursor, arena, &tensors[i]));
    if (cursor.failed || cursor.left)
        return trf_fail(arena->error, TRF_ERROR_INPUT, "%s is damaged in its list of tensors",
                        path);
    sharing->tensors = tensors;
    sharing->tensor_count = count;
    TRF_TRY(check_sharing(sharing, path, arena->error));
    return index_names(list, path, arena);
}

static uint8_t *put(uint8_t *next, const void *data, size_t bytes) {
    return bytes ? mempcpy(next, data, bytes) : next;
}

static uint8_t *put_number(uint8_t *next, uint64_t number, size_t bytes) {
    return put(next, &number, bytes);
}

static void store(const trf_sharing *sharing, uint8_t *next) {
    next = put_number(next, sharing->note_bytes, COUNT_BYTES);
    next = put(next, sharing->note, sharing->note_bytes);
    next = put_number(next, sharing->tensor_count, COUNT_BYTES);
    for (size_t i = 0; i < sharing->tensor_count; i++) {
        const trf_shared_tensor *tensor = &sharing->tensors[i];
        next = put_number(next, strlen(tensor->name), LENGTH_BYTES);
        next = put(next, tensor->name, strlen(tensor->name));
        next = put_number(next, tensor->kind, 1);
        next = put_number(next, (uint64_t)tensor->fraction_bits, 1);
        next = put_number(next, (uint64_t)tensor->shape.rank, 1);
        next = put(next, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
    }
}

trf_status trf_share_list_make(const trf_sharing *sharing, const char *path, trf_arena *arena,
                               trf_share_list *list) {
    if (!sharing || sharing->size != sizeof *sharing)
        return trf_fail(arena->error, TRF_ERROR_INPUT, "a sharing must start from TRF_SHARING");
    TRF_TRY(check_sharing(sharing, path, arena->error));
    size_t bytes = 2 * COUNT_BYTES + sharing->note_bytes;
    for (size_t i = 0; i < sharing->tensor_count; i++)
        bytes += TENSOR_BYTES + strlen(sharing->tensors[i].name) +
                 (size_t)sharing->tensors[i].shape.rank * sizeof(int64_t);
    if (bytes > TRF_MAX_SHARE_LIST_BYTES)
        return trf_fail(arena->error, TRF_ERROR_INPUT,
                        "%s: its tensors' names and shapes pass the limit of 256 MiB", path);
    uint8_t *stored = trf_arena_alloc(arena, bytes, 1);
    if (!stored)
        return TRF_ERROR_MEMORY;
    store(sharing, stored);
    TRF_TRY(trf_share_list_parse(stored, bytes, path, arena, list));
    memcpy(list->sharing.id, sharing->id, sizeof sharing->id);
    return TRF_OK;
}

const trf_share_entry *trf_share_list_find(const trf_share_list *list, const char *name) {
    trf_share_entry wanted = {&(trf_shared_tensor){.name = name}, 0};
    return bsearch(&wanted, list->by_name, list->sharing.tensor_count, sizeof wanted,
                   compare_names);
}
