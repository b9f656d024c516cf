/* The live allocations of a test device, by which it checks the pointers that it is given. */
#ifndef TESTS_SUPPORT_LEDGER_H
#define TESTS_SUPPORT_LEDGER_H

#include "base/arena.h"

typedef struct ledger_entry {
    const char *start;
    size_t bytes;
} ledger_entry;
typedef TRF_LIST(ledger_entry) ledger;

_Noreturn void stop_for(const char *rule);

/* Ends the program unless `holds`. Unlike an assertion of cmocka's, any thread may call it. */
static inline void require(bool holds, const char *rule) {
    if (!holds)
        stop_for(rule);
}

void ledger_add(ledger *list, const void *start, size_t bytes);

/* The size of the allocation, which must be live. */
size_t ledger_remove(ledger *list, const void *start);

/* Whether the range lies within one allocation. */
bool ledger_holds(const ledger *list, const void *start, size_t bytes);

/* Nothing may be live. */
void ledger_close(ledger *list);

#endif
