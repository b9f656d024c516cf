/* What signals do to a process that serves, or that is a worker. */
#ifndef TRF_CLI_SIGNALS_H
#define TRF_CLI_SIGNALS_H

/* From now on SIGHUP and SIGPIPE do nothing, and SIGTERM and SIGINT stop the work. A second one
 * ends this process, but not a child that it forks: a terminal's signal reaches that one twice,
 * by itself and through its parent. */
void cli_signals_catch(void);

/* Says how to stop it, and does so if a signal has come already. Give NULL before the object is
 * freed. */
typedef void cli_stopper(void *object);
void cli_signals_stop(cli_stopper *stop, void *object);

#endif
