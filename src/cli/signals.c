#include "cli/signals.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static pid_t command;
static atomic_bool signalled;
static _Atomic(trf_server *) target;
static atomic_int handlers; /* that are running, on any thread */

static void on_signal(int number) {
    int saved = errno;
    if (atomic_exchange(&signalled, true) && getpid() == command) {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    handlers++;
    trf_server *server = target;
    if (server)
        trf_server_stop(server);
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

void cli_signals_stop(trf_server *server) {
    target = server;
    if (server && signalled)
        trf_server_stop(server);
    while (handlers) /* one may still hold the earlier server */
        sched_yield();
}
