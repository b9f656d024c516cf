/* The library's own threads. */
#ifndef TRF_BASE_THREAD_H
#define TRF_BASE_THREAD_H

#include <pthread.h>

#include "trefoil/types.h"

/* The new thread blocks all signals, which are the program's business. */
trf_status trf_thread_start(pthread_t *thread, void *(*work)(void *), void *user, trf_error *error);

#endif
