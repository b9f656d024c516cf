#include "device/cpu/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/integers.h"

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
static char *map_aligned(size_t size) {
    char *start = map(size + HUGE_PAGE);
    if (!start)
        return NULL;
    size_t lead = -(uintptr_t)start & (HUGE_PAGE - 1);
    if (lead)
        munmap(start, lead);
    munmap(start + lead + size, HUGE_PAGE - lead);
    return start + lead;
}

trf_status trf_pages_allocate_small(size_t bytes, void **memory, trf_error *error) {
    size_t size = mapped_size(bytes);
    *memory = bytes > SIZE_MAX / 2 ? NULL : bytes < HUGE_PAGE ? map(size) : map_aligned(size);
    if (*memory && madvise(*memory, size, MADV_DONTDUMP)) {
        munmap(*memory, size);
        *memory = NULL;
    }
    if (!*memory)
        return trf_fail(error, TRF_ERROR_MEMORY, "out of memory: %zu bytes are needed", bytes);
    return TRF_OK;
}

trf_status trf_pages_allocate(size_t bytes, void **memory, trf_error *error) {
    TRF_TRY(trf_pages_allocate_small(bytes, memory, error));
    if (bytes >= HUGE_PAGE)
        madvise(*memory, mapped_size(bytes), MADV_HUGEPAGE); /* a refusal costs only speed */
    return TRF_OK;
}

/* A page that is not in memory holds nothing there, and wiping it would only bring it in. */
static void wipe(char *memory, size_t bytes) {
    enum { LEAST_PAGE = 4096 };
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (char *end = memory + bytes; memory < end; memory += HUGE_PAGE) {
        size_t length = (size_t)trf_least(end - memory, (int64_t)HUGE_PAGE);
        unsigned char present[HUGE_PAGE / LEAST_PAGE];
        bool known = mincore(memory, length, present) == 0;
        for (size_t at = 0; at < length; at += page)
            if (!known || present[at / page] & 1)
                explicit_bzero(memory + at, page);
    }
}

void trf_pages_make_huge(void *memory, size_t bytes) {
    wipe(memory, bytes);
    madvise(memory, bytes, MADV_DONTNEED);
    madvise(memory, bytes, MADV_HUGEPAGE);
}

void trf_pages_release(void *memory, size_t bytes) {
    if (!memory)
        return;
    wipe(memory, bytes);
    munmap(memory, mapped_size(bytes));
}
