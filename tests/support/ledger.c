#include "support/ledger.h"

#include <stdio.h>
#include <stdlib.h>

void stop_for(const char *rule) {
    (void)fprintf(stderr, "Stopped by a check of the test devices: %s\n", rule);
    abort();
}

void ledger_add(ledger *list, const void *start, size_t bytes) {
    require(TRF_PUSH(NULL, *list, (ledger_entry){start, bytes}), "the test needs memory");
}

size_t ledger_remove(ledger *list, const void *start) {
    size_t i = 0;
    while (i < list->count && list->items[i].start != start)
        i++;
    require(i < list->count, "only live memory is released");
    size_t bytes = list->items[i].bytes;
    list->items[i] = list->items[--list->count];
    return bytes;
}

bool ledger_holds(const ledger *list, const void *start, size_t bytes) {
    for (size_t i = 0; i < list->count; i++) {
        size_t offset = (uintptr_t)start - (uintptr_t)list->items[i].start;
        if (offset <= list->items[i].bytes && bytes <= list->items[i].bytes - offset)
            return true;
    }
    return false;
}

void ledger_close(ledger *list) {
    require(!list->count, "all memory is released before the device closes");
    free(list->items);
}
