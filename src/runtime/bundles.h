/* The steps that are bundles of messages, as exchanges for the channel. */
#ifndef TRF_RUNTIME_BUNDLES_H
#define TRF_RUNTIME_BUNDLES_H

#include "plan/bind.h"
#include "runtime/transfer.h"

/* Adjacent steps that all send or all receive. There may be none. */
typedef struct trf_bundles {
    const trf_step *steps;
    size_t count;
    trf_exchange exchange;
} trf_bundles;

/* Makes room for exchanges of `slice` elements of each message, or of all if that is 0. */
trf_status trf_bundles_open(trf_bundles *bundles, const trf_layout *layout, const trf_step *steps,
                            size_t count, int64_t slice, trf_arena *arena);

/* Points the exchange at the `slice` elements from `first` on. */
void trf_bundles_aim(trf_bundles *bundles, const trf_binding *binding, int64_t first,
                     int64_t slice);

#endif
