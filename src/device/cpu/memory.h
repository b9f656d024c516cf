/* Memory for shares: it is kept out of core dumps, and large blocks ask for huge pages. */
#ifndef TRF_DEVICE_CPU_MEMORY_H
#define TRF_DEVICE_CPU_MEMORY_H

#include "trefoil/types.h"

/* Zeroed and aligned to a page. */
trf_status trf_pages_allocate(size_t bytes, void **memory, trf_error *error);

/* Wipes and frees. `memory` may be NULL. */
void trf_pages_release(void *memory, size_t bytes);

#endif
