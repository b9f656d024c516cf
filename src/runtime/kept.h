/* The arrays that setups keep for runs. They lie on the party's device, and each lasts as long as
 * any plan holds it. Those that one setup makes are one block of memory. */
#ifndef TRF_RUNTIME_KEPT_H
#define TRF_RUNTIME_KEPT_H

#include "device/device.h"
#include "plan/layout.h"

typedef struct trf_kept_array {
    struct trf_kept_block *block;
    uint64_t *words;
    size_t bytes;
    size_t references;
} trf_kept_array;

typedef struct trf_holding {
    trf_vec node;
    trf_kept_array *array;
} trf_holding;

/* What one plan holds. Start it as {0}. */
typedef struct trf_kept {
    TRF_LIST(trf_holding) holdings;
    uint64_t *own; /* the block of its own setup */
} trf_kept;

/* Allocates and holds all that the layout's setup keeps. */
trf_status trf_kept_allocate(trf_kept *kept, const trf_layout *layout, trf_device *device,
                             trf_error *error);

/* Holds another plan's array too, as the value of `node`. */
trf_status trf_kept_hold(trf_kept *kept, trf_vec node, trf_kept_array *array, trf_error *error);

/* The array of that node, or NULL. */
trf_kept_array *trf_kept_find(const trf_kept *kept, trf_vec node);

/* Lets go of all, and wipes and releases what no other plan holds. */
void trf_kept_free(trf_kept *kept, trf_device *device);

#endif
