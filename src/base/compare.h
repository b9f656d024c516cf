/* Orders for qsort and its kin. */
#ifndef TRF_BASE_COMPARE_H
#define TRF_BASE_COMPARE_H

#include <string.h>

/* On an array of pointers to texts. */
static inline int trf_compare_texts(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* None of them may be NaN. */
static inline int trf_compare_doubles(const void *one, const void *other) {
    const double *a = one, *b = other;
    return (*a > *b) - (*a < *b);
}

#endif
