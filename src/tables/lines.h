/* Work along the lines of a matrix. */
#ifndef TRF_TABLES_LINES_H
#define TRF_TABLES_LINES_H

#include "trefoil/ops.h"

/* Each line moved `places` to the right, with zeros coming in. */
static inline trf_tensor *trf_shift_right(trf_tensor *x, int64_t places) {
    return trf_pad(trf_slice(x, 1, 0, -places, 1), (int64_t[]){0, places}, (int64_t[]){0, 0});
}

#endif
