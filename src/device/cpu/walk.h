/* Views, rearranged so that GATHER and SCATTER spend their time in long inner loops. */
#ifndef TRF_DEVICE_CPU_WALK_H
#define TRF_DEVICE_CPU_WALK_H

#include "base/arena.h"
#include "device/cpu/level.h"

/* The view's first `outer` axes choose a sheet of `rows` rows of `columns` steps. */
typedef struct trf_walk {
    const trf_view *view;
    int64_t count, outer, rows, row_stride, columns;

    /* A row is the last axis, with this stride, or else several short axes: then `table` has the
     * positions of a sheet's first steps, which make `table_size` / `columns` whole rows. */
    int64_t stride, table_size;
    const int64_t *table;
} trf_walk;

/* False if the arena has no memory. */
bool trf_walk_prepare(trf_arena *arena, const trf_view *view, trf_walk *walk);

/* Whether the walk reads down columns, so that it is fast only on many rows at once. */
static inline bool trf_walk_transposes(const trf_walk *walk) {
    return !walk->table && walk->row_stride == 1 && (walk->stride < 0 || walk->stride > 2);
}

/* Into how many equal slabs the output can be cut so that each part's steps are cut likewise, slab
 * s of every part landing in slab s of the output. */
int64_t trf_scatter_slabs(const trf_scatter *scatter);

#endif
