/* The host memory that a plan takes, apart from its values on the device. */
#ifndef TRF_RUNTIME_HOST_MEMORY_H
#define TRF_RUNTIME_HOST_MEMORY_H

#include "runtime/plan.h"

/* See trf_cost.host_memory. `layouts` are those of the `count` parties that have one. */
uint64_t trf_host_memory(const trf_plan *plan, const trf_layout *layouts, int count);

#endif
