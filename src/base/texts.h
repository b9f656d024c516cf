/* Ordering texts. */
#ifndef TRF_BASE_TEXTS_H
#define TRF_BASE_TEXTS_H

#include <string.h>

/* For qsort and its kin, on an array of pointers to texts. */
static inline int trf_compare_texts(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

#endif
