/* A caller's trf_reader_options, which may come from an older version of the header. */
#ifndef TRF_FORMATS_READER_OPTIONS_H
#define TRF_FORMATS_READER_OPTIONS_H

#include "trefoil/arrays.h"

/* Checks `given`, which may be NULL, and copies it. Fields that it lacks are zero. */
trf_status trf_reader_options_copy(const trf_reader_options *given, trf_reader_options *options,
                                   trf_error *error);

#endif
