/* The one bounds-checked reader of bytes from outside. Numbers are little-endian. */
#ifndef TRF_BASE_CURSOR_H
#define TRF_BASE_CURSOR_H

#include "trefoil/types.h"

/* Reading past the end yields NULL or zeros and sets `failed`, so one check can follow many reads.
 */
typedef struct trf_cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
} trf_cursor;

const uint8_t *trf_cursor_take(trf_cursor *cursor, size_t bytes);
void trf_cursor_copy(trf_cursor *cursor, void *to, size_t bytes);

/* An unsigned number of 1 to 8 bytes. */
uint64_t trf_cursor_number(trf_cursor *cursor, size_t bytes);

#endif
