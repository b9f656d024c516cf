#include "runtime/kept.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

typedef struct trf_kept_block {
    uint64_t *words;
    size_t bytes;
    size_t held;      /* arrays that a plan holds */
    size_t unvisited; /* arrays that trf_kept_free has let go of, and has yet to wipe */
    trf_kept_array arrays[];
} trf_kept_block;

trf_status trf_kept_hold(trf_kept *kept, trf_vec node, trf_kept_array *array, trf_error *error) {
    if (!TRF_PUSH(error, kept->holdings, (trf_holding){node, array}))
        return TRF_ERROR_MEMORY;
    array->references++;
    return TRF_OK;
}

trf_status trf_kept_allocate(trf_kept *kept, const trf_layout *layout, trf_device *device,
                             trf_error *error) {
    if (!layout->kept_words)
        return TRF_OK;
    trf_vec nodes = (trf_vec)layout->circuit->nodes.count;
    size_t count = 0;
    for (trf_vec v = 0; v < nodes; v++)
        count += layout->places[v].region == TRF_REGION_KEPT;
    if (!trf_reserve(&kept->holdings.items, &kept->holdings.capacity, kept->holdings.count + count,
                     sizeof(trf_holding), error))
        return TRF_ERROR_MEMORY;
    trf_kept_block *block = calloc(1, sizeof *block + count * sizeof *block->arrays);
    if (!block)
        return trf_fail_memory(error);
    block->bytes = 8 * (size_t)layout->kept_words;
    trf_status status = device->ops->allocate(device, block->bytes, &block->words, error);
    if (status) {
        free(block);
        return status;
    }
    kept->own = block->words;
    for (trf_vec v = 0; v < nodes; v++) {
        if (layout->places[v].region != TRF_REGION_KEPT)
            continue;
        trf_kept_array *array = &block->arrays[block->held++];
        *array = (trf_kept_array){block, block->words + layout->places[v].offset,
                                  8 * (size_t)trf_node_words(trf_node_of(layout->circuit, v)), 1};
        kept->holdings.items[kept->holdings.count++] = (trf_holding){v, array};
    }
    return TRF_OK;
}

trf_kept_array *trf_kept_find(const trf_kept *kept, trf_vec node) {
    for (size_t i = 0; i < kept->holdings.count; i++)
        if (kept->holdings.items[i].node == node)
            return kept->holdings.items[i].array;
    return NULL;
}

/* Wipes an array in the host's memory whose block stays, and gives its whole pages back. */
static void vacate(const trf_kept_array *array) {
    explicit_bzero(array->words, array->bytes);
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)array->words & (page - 1);
    if (array->bytes >= lead + page)
        madvise((char *)array->words + lead, (array->bytes - lead) / page * page, MADV_DONTNEED);
}

/* The first pass finds the blocks that go as a whole, whose arrays need no wiping of their own. */
void trf_kept_free(trf_kept *kept, trf_device *device) {
    for (size_t i = 0; i < kept->holdings.count; i++) {
        trf_kept_array *array = kept->holdings.items[i].array;
        if (--array->references) {
            kept->holdings.items[i].array = NULL;
        } else {
            array->block->held--;
            array->block->unvisited++;
        }
    }
    for (size_t i = 0; i < kept->holdings.count; i++) {
        const trf_kept_array *array = kept->holdings.items[i].array;
        if (!array)
            continue;
        trf_kept_block *block = array->block;
        block->unvisited--;
        if (block->held && device->host_visible) {
            vacate(array);
        } else if (!block->held && !block->unvisited) {
            device->ops->release(device, block->words, block->bytes);
            free(block);
        }
    }
    free(kept->holdings.items);
    *kept = (trf_kept){0};
}
