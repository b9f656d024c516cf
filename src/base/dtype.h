/* Reading and writing callers' arrays as doubles. */
#ifndef TRF_BASE_DTYPE_H
#define TRF_BASE_DTYPE_H

#include "trefoil/types.h"

/* Converts elements [first, first + count) of `data`, which need not be aligned. */
void trf_load_doubles(trf_dtype dtype, const void *data, size_t first, size_t count, double *out);

/* The reverse. Integer types get the nearest value that they can hold. */
void trf_store_doubles(trf_dtype dtype, void *data, size_t first, size_t count, const double *in);

#endif
