/* A server's readiness and metrics over HTTP, for its operator. */
#ifndef TRF_CLI_HTTP_H
#define TRF_CLI_HTTP_H

#include "cli/options.h"
#include "trefoil/serve.h"

#define CLI_LAST_PORT 65535

typedef struct cli_address {
    const char *host; /* without brackets */
    int port;         /* 0 for any that is free */
} cli_address;

cli_parser cli_parse_address; /* cli_address, from HOST:PORT or [IPV6]:PORT */

/* HOST:PORT again. */
const char *cli_address_text(cli_address address);

/* Opens a socket that listens there, and fills in a port of 0. */
trf_status cli_http_listen(cli_address *address, int *listener, trf_error *error);

/* Takes the socket over, and answers GET /ready and /metrics on a thread of its own. It is kept, so
 * keep the server first. */
trf_status cli_http_start(int listener, trf_server *server, trf_error *error);

#endif
