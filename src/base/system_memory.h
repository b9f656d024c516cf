/* How much memory this process could ever get. */
#ifndef TRF_BASE_SYSTEM_MEMORY_H
#define TRF_BASE_SYSTEM_MEMORY_H

/* In bytes: the host's, or a container's limit if that is less. Swap does not count. */
double trf_system_memory(void);

#endif
