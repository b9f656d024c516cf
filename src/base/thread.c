#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/error.h"

trf_status trf_thread_start(pthread_t *thread, void *(*work)(void *), void *user,
                            trf_error *error) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(thread, NULL, work, user);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (problem)
        return trf_fail(error, TRF_ERROR_SYSTEM, "cannot start a thread: %s", strerror(problem));
    return TRF_OK;
}
