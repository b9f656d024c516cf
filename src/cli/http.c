#include "cli/http.h"

#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MOST_CONNECTIONS 64U
#define IDLE_SECONDS 5U

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

/* The heap is the process's, and so no figure of the library's server. */
#define HEAP_METRIC                                                                                \
    "# HELP trefoil_heap_bytes Memory that is allocated, apart from the plans' arrays.\n"          \
    "# TYPE trefoil_heap_bytes gauge\n"                                                            \
    "trefoil_heap_bytes %zu\n"

/* ---- The socket ---- */

trf_status cli_parse_address(const char *text, void *target, trf_error *error) {
    const char *colon = strrchr(text, ':');
    int length = colon ? (int)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    const char *host =
        bracketed ? cli_format("%.*s", length - 2, text + 1) : cli_format("%.*s", length, text);
    if (!*host || strpbrk(host, bracketed ? "[]/" : "[]/:"))
        return cli_refuse(error, "'%s' is not HOST:PORT, such as 127.0.0.1:9470 or [::1]:9470",
                          text);
    int64_t port;
    if (cli_integer(colon + 1, 0, CLI_LAST_PORT, &port, error) != TRF_OK)
        return cli_explain(error, "the port");
    *(cli_address *)target = (cli_address){host, (int)port};
    return TRF_OK;
}

const char *cli_address_text(cli_address address) {
    return cli_format(strchr(address.host, ':') ? "[%s]:%d" : "%s:%d", address.host, address.port);
}

/* -1 with errno on failure. Otherwise it puts the address that it got in `place`. */
static int listen_at(struct addrinfo *place) {
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    /* A restart must not wait for the last run's connections to expire. */
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, place->ai_addr, place->ai_addrlen) == 0 &&
        listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, place->ai_addr, &place->ai_addrlen) == 0)
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static int port_of(const struct addrinfo *place) {
    return ntohs(place->ai_family == AF_INET6 ? ((struct sockaddr_in6 *)place->ai_addr)->sin6_port
                                              : ((struct sockaddr_in *)place->ai_addr)->sin_port);
}

trf_status cli_http_listen(cli_address *address, int *listener, trf_error *error) {
    struct addrinfo *place;
    int failure = getaddrinfo(address->host, cli_format("%d", address->port),
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &place);
    if (failure)
        return cli_refuse(error, "cannot find the host %s: %s", address->host,
                          gai_strerror(failure));
    CLI_TRY(CLI_KEEP(place, freeaddrinfo, error));
    *listener = listen_at(place);
    if (*listener < 0) {
        const char *cause = strerror(errno);
        return cli_fail(error, TRF_ERROR_SYSTEM, "cannot listen at %s: %s",
                        cli_address_text(*address), cause);
    }
    address->port = port_of(place);
    return TRF_OK;
}

/* ---- Requests. MHD_NO closes the connection. ---- */

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned code, const char *type,
                               const char *text) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (result == MHD_YES)
        result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

/* NULL without memory. The text may grow between two calls. */
static char *metrics_of(const trf_server *server) {
    struct mallinfo2 heap = mallinfo2();
    for (size_t room = 4096;; room *= 2) {
        char *text = malloc(room);
        if (!text)
            return NULL;
        size_t length = (size_t)snprintf(text, room, HEAP_METRIC, heap.uordblks + heap.hblkhd);
        if (length + trf_server_metrics(server, text + length, room - length) < room)
            return text;
        free(text);
    }
}

/* It answers as soon as the headers are in, so no body is read and no connection stays open. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_bytes, void **state) {
    (void)version, (void)body, (void)body_bytes, (void)state;
    bool reads =
        strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    if (reads && strcmp(path, "/ready") == 0)
        return trf_server_ready(server)
                   ? respond(connection, MHD_HTTP_OK, PLAIN_TEXT, "ready\n")
                   : respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT, "not ready\n");
    if (reads && strcmp(path, "/metrics") == 0) {
        char *text = metrics_of(server);
        enum MHD_Result result =
            text ? respond(connection, MHD_HTTP_OK, PROMETHEUS_TEXT, text) : MHD_NO;
        free(text);
        return result;
    }
    return respond(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT, "GET /ready or /metrics\n");
}

trf_status cli_http_start(int listener, trf_server *server, trf_error *error) {
    struct MHD_OptionItem options[] = {{MHD_OPTION_LISTEN_SOCKET, listener, NULL},
                                       {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, NULL},
                                       {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
                                       {MHD_OPTION_END, 0, NULL}};
    /* With MHD_USE_ITC, the thread can be stopped while it takes no more connections. */
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
                         server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!daemon)
        return cli_fail(error, TRF_ERROR_SYSTEM, "cannot start the HTTP server for metrics");
    return CLI_KEEP(daemon, MHD_stop_daemon, error);
}
