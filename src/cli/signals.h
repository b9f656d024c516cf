/* What signals do to a process that serves. */
#ifndef TRF_CLI_SIGNALS_H
#define TRF_CLI_SIGNALS_H

#include "trefoil/serve.h"

/* From now on SIGHUP and SIGPIPE do nothing, and SIGTERM and SIGINT stop the server. A second one
 * ends this process, but not a child that it forks: a terminal's signal reaches that one twice,
 * by itself and through its parent. */
void cli_signals_catch(void);

/* Names the server to stop, and stops it if a signal has come already. Give NULL before the server
 * is freed. */
void cli_signals_stop(trf_server *server);

#endif
