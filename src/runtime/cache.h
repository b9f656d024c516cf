/* The shares of a plan's caches, which trf_cache adds to a graph. None of this sends anything. */
#ifndef TRF_RUNTIME_CACHE_H
#define TRF_RUNTIME_CACHE_H

#include "runtime/plan.h"

/* For the setup: finds or makes the memory of the cache x. */
trf_status trf_cache_find(trf_plan *plan, const trf_tensor *x, trf_stored_parameter **cache);

/* After the setup, and before the first run: makes all of them zero. */
trf_status trf_caches_clear(trf_plan *plan);

/* Copies the latest run's trf_output_for_cache `name` of `from`, which may be the plan itself, into
 * the cache of that name. It goes to the positions from `first` on along `axis`. In all other
 * dimensions the two are alike. */
trf_status trf_cache_write(trf_plan *plan, const char *name, int axis, int64_t first,
                           trf_plan *from);

#endif
