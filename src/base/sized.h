/* Public structs begin with their size, so a program may have been built with shorter ones. */
#ifndef TRF_BASE_SIZED_H
#define TRF_BASE_SIZED_H

#include <string.h>

static inline size_t trf_common_size(const void *callers, size_t size) {
    size_t stated = *(const size_t *)callers;
    return stated < size ? stated : size;
}

/* Copies the fields that the caller's struct has, if it gave one, into the library's of `size`. */
static inline void trf_read_sized(void *own, size_t size, const void *given) {
    if (given)
        memcpy(own, given, trf_common_size(given, size));
}

/* The other way round. */
static inline void trf_write_sized(void *wanted, const void *own, size_t size) {
    memcpy(wanted, own, trf_common_size(wanted, size));
}

#endif
