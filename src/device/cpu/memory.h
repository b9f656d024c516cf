/* Memory for shares: it is kept out of core dumps, and large blocks ask for huge pages. */
#ifndef TRF_DEVICE_CPU_MEMORY_H
#define TRF_DEVICE_CPU_MEMORY_H

#include "trefoil/types.h"

/* Zeroed and aligned to a page. */
trf_status trf_pages_allocate(size_t bytes, void **memory, trf_error *error);

/* Wipes and frees. `memory` may be NULL. */
void trf_pages_release(void *memory, size_t bytes);

/* The same in small pages, of which only those that are used cost time. The second call gives such
 * memory huge pages after all, and leaves it as zeros. */
trf_status trf_pages_allocate_small(size_t bytes, void **memory, trf_error *error);
void trf_pages_make_huge(void *memory, size_t bytes);

#endif
