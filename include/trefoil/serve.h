/* Private inference as a service: three long-running parties answer outside clients, which use
 * trefoil/client.h. docs/serve.md is the guide.
 *
 *     trf_server *server = trf_server_new(session, TRF_SERVER_OPTIONS(.clients = "keys"), &error);
 *     trf_status status = trf_server_run(server, &error);
 *
 * Messages name a setting by the command's option for it. */
#ifndef TREFOIL_SERVE_H
#define TREFOIL_SERVE_H

#include "trefoil/job.h"

typedef struct trf_server trf_server;

/* Start from TRF_SERVER_OPTIONS(.clients = ...). Zero means the default. */
typedef struct trf_server_options {
    size_t size;

    /* These are each party's own. */
    const char *clients;    /* a folder of NAME.pub files, which is read again every second */
    double wait;            /* a batch waits so long for each next request; default 0.002 s */
    int64_t queue;          /* requests in hand, of which one key may have half; default 1024 */
    double rate;            /* requests a second for each key; default 1000 */
    uint64_t request_bytes; /* the largest message from a client; default 16,000,000 */
    /* Gets each line of the log, on any of the server's threads but on one at a time. */
    void (*log)(void *user, const char *line);
    void *user;

    /* All three parties must give the same for these. */
    const char *const *outputs; /* those that clients get; default all */
    size_t output_count;
    bool argmax;   /* they get only where the last axis of each is largest */
    int64_t batch; /* the most rows in a run; default 64, or fewer for a large model */
    /* Clients pad each open dimension but the first with zeros, to the least of these that fits.
     * Give them only if zeros change nothing, as with an attention mask. Without them, each size
     * gets a plan when it is first asked for. */
    const int64_t *lengths;
    size_t length_count;
    uint64_t memory; /* bytes that all plans may take beside the weights; default 2,000,000,000 */
} trf_server_options;

#define TRF_SERVER_OPTIONS(...)                                                                    \
    (&(trf_server_options){.size = sizeof(trf_server_options), __VA_ARGS__})

/* Checks the model and the options, which it copies, and starts to listen for clients. The
 * session's party must come from trf_party_join, and do nothing else. NULL on failure. */
TRF_API trf_server *trf_server_new(trf_session *session, const trf_server_options *options,
                                   trf_error *error);

/* Serves until it is stopped, and then gives TRF_OK. It waits for absent peers for ever, and takes
 * back one that has restarted. It fails for a fault of its own, and if it has never been ready and
 * the peers disagree with it. The party is of no use afterwards. */
TRF_API TRF_CHECKED trf_status trf_server_run(trf_server *server, trf_error *error);

/* Free it before its session. It accepts NULL. */
TRF_API void trf_server_free(trf_server *server);

/* ---- Any thread may call these while another runs the server. ---- */

/* Takes no more requests, and ends trf_server_run once those in hand have been answered. A signal
 * handler may call it too. */
TRF_API void trf_server_stop(trf_server *server);

/* Whether the parties are connected and set up, and this one takes requests. */
TRF_API bool trf_server_ready(const trf_server *server);

/* Writes the server's figures in Prometheus's text format, as snprintf would: it returns the length
 * of all of it, and writes at most `room` bytes with the terminator. They hold no secret. */
TRF_API size_t trf_server_metrics(const trf_server *server, char *text, size_t room);

#endif
