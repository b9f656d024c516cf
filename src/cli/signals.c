#include "cli/signals.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

static pid_t command;
static atomic_bool signalled;
static _Atomic(cli_stopper *) stopper;
static _Atomic(void *) target;
static atomic_int handlers; /* that are running, on any thread */

static void on_signal(int number) {
    int saved = errno;
    if (atomic_exchange(&signalled, true) && getpid() == command) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    handlers++;
    cli_stopper *stop = stopper;
    if (stop)
        stop(target);
    handlers--;
    errno = saved;
}

void cli_signals_catch(void) {
    command = getpid();
    (void)signal(SIGHUP, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
}

void cli_signals_stop(cli_stopper *stop, void *object) {
    if (stop)
        target = object;
    stopper = stop;
    if (stop && signalled)
        stop(object);
    while (handlers) /* one may still hold the object */
        sched_yield();
}
