#include "device/cpu/memory.h"

#include <string.h>
#include <sys/mman.h>

#include "base/error.h"

#define HUGE_PAGE ((size_t)2 << 20)

/* What is mapped for a block: a large one ends with a whole huge page. */
static size_t mapped_size(size_t bytes) {
    if (bytes < HUGE_PAGE)
        return bytes ? bytes : 1;
    return (bytes + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
}

static char *map(size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* Only aligned ranges get huge pages, so map more and trim both ends. */
static char *map_huge(size_t size) {
    char *start = map(size + HUGE_PAGE);
    if (!start)
        return NULL;
    size_t lead = -(uintptr_t)start & (HUGE_PAGE - 1);
    if (lead)
        munmap(start, lead);
    munmap(start + lead + size, HUGE_PAGE - lead);
    madvise(start + lead, size, MADV_HUGEPAGE); /* a refusal costs only speed */
    return start + lead;
}

trf_status trf_pages_allocate(size_t bytes, void **memory, trf_error *error) {
    size_t size = mapped_size(bytes);
    *memory = bytes > SIZE_MAX / 2 ? NULL : bytes < HUGE_PAGE ? map(size) : map_huge(size);
    if (*memory && madvise(*memory, size, MADV_DONTDUMP)) {
        munmap(*memory, size);
        *memory = NULL;
    }
    if (!*memory)
        return trf_fail(error, TRF_ERROR_MEMORY, "out of memory: %zu bytes are needed", bytes);
    return TRF_OK;
}

void trf_pages_release(void *memory, size_t bytes) {
    if (!memory)
        return;
    explicit_bzero(memory, bytes);
    munmap(memory, mapped_size(bytes));
}
