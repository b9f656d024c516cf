/* A server's log, which any of its threads may write to. No line holds a share or a value. */
#ifndef TRF_SERVE_LOG_H
#define TRF_SERVE_LOG_H

#include <pthread.h>

#include "trefoil/types.h"

/* Start one as {write, user, PTHREAD_MUTEX_INITIALIZER}. `write` may be NULL. */
typedef struct trf_server_log {
    void (*write)(void *user, const char *line);
    void *user;
    pthread_mutex_t lock;
    double quiet_until;
} trf_server_log;

void trf_log_line(trf_server_log *log, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For what clients can cause at will: only one such line a second is written. */
void trf_log_seldom(trf_server_log *log, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
