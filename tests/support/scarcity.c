#include "support/scarcity.h"

#include <stdatomic.h>
#include <stddef.h>

static atomic_long until_failure = -1;

void test_fail_allocation(long spared) {
    until_failure = spared;
}

bool test_allocation_failed(void) {
    return atomic_exchange(&until_failure, -1) < 0;
}

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return until_failure-- == 0 ? NULL : __real_##name arguments;                              \
    }

WRAP(void *, malloc, (size_t bytes), (bytes))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *old, size_t bytes), (old, bytes))
WRAP(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(char *, strdup, (const char *text), (text))
