#include "base/cursor.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "Trefoil needs a 64-bit little-endian machine");

const uint8_t *trf_cursor_take(trf_cursor *cursor, size_t bytes) {
    cursor->failed |= bytes > cursor->left;
    if (cursor->failed)
        return NULL;
    cursor->next += bytes;
    cursor->left -= bytes;
    return cursor->next - bytes;
}

void trf_cursor_copy(trf_cursor *cursor, void *to, size_t bytes) {
    const uint8_t *from = trf_cursor_take(cursor, bytes);
    if (from)
        memcpy(to, from, bytes);
    else
        memset(to, 0, bytes);
}

uint64_t trf_cursor_number(trf_cursor *cursor, size_t bytes) {
    uint64_t number = 0;
    trf_cursor_copy(cursor, &number, bytes);
    return number;
}
