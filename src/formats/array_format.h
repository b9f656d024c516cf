/* Which format an array file's name stands for. */
#ifndef TRF_FORMATS_ARRAY_FORMAT_H
#define TRF_FORMATS_ARRAY_FORMAT_H

#include "trefoil/types.h"

typedef struct trf_array_format {
    bool csv;       /* otherwise .npy */
    char delimiter; /* with which to write it */
} trf_array_format;

trf_status trf_array_format_of(const char *path, trf_array_format *format, trf_error *error);

#endif
