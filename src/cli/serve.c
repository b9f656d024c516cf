/* trefoil serve: keeps a model running for outside clients. */
#include <float.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "cli/commands.h"
#include "cli/http.h"
#include "cli/model.h"
#include "cli/signals.h"

#define METRICS_HOST "127.0.0.1"
#define METRICS_PORT 9470 /* party 0's */

typedef struct metrics_spec {
    bool off;
    cli_address address; /* without a host, the default */
} metrics_spec;

typedef struct serve_spec {
    cli_model_spec model;
    trf_server_options options;
    cli_texts outputs;
    metrics_spec metrics;
    bool quiet;
} serve_spec;

/* ---- A party ---- */

static void print_line(void *party, const char *line) {
    const cli_party *self = party;
    if (self->mode == CLI_LOCAL)
        (void)fprintf(stderr, "party %d: %s\n", self->number, line);
    else
        (void)fprintf(stderr, "%s\n", line);
}

static trf_status listen_as_given(cli_party *self, cli_address *address, int *listener) {
    if (self->mode == CLI_LOCAL && address->port) {
        if (address->port + 2 > CLI_LAST_PORT)
            return cli_refuse(self->error, "local mode needs the two ports after %d as well",
                              address->port);
        address->port += self->number;
    }
    return cli_http_listen(address, listener, self->error);
}

static trf_status offer_metrics(cli_party *self, const serve_spec *spec, trf_server *server) {
    cli_address address = spec->metrics.address;
    int listener;
    if (address.host) {
        if (listen_as_given(self, &address, &listener) != TRF_OK)
            return cli_explain(self->error, "--metrics");
    } else {
        address = (cli_address){METRICS_HOST, METRICS_PORT + self->number};
        trf_error why = {0};
        if (cli_http_listen(&address, &listener, &why) != TRF_OK) {
            print_line(self, cli_format("Warning: metrics are off: %s. Choose another port with "
                                        "--metrics HOST:PORT.",
                                        why.message));
            return TRF_OK;
        }
    }
    CLI_TRY(cli_http_start(listener, server, self->error));
    if (!spec->quiet)
        print_line(self, cli_format("metrics at http://%s/metrics, and readiness at /ready",
                                    cli_printable(cli_address_text(address))));
    return TRF_OK;
}

static void stop_server(void *server) {
    trf_server_stop(server);
}

static trf_status serve(cli_party *self, const void *argument) {
    const serve_spec *spec = argument;
    trf_session *session;
    CLI_TRY(cli_session_open(self, &spec->model, &session));
    trf_server_options options = spec->options;
    options.outputs = spec->outputs.items;
    options.output_count = spec->outputs.count;
    options.log = spec->quiet ? NULL : print_line;
    options.user = self;
    trf_server *server = trf_server_new(session, &options, self->error);
    CLI_TRY(CLI_KEEP(server, trf_server_free, self->error));
    if (!spec->metrics.off)
        CLI_TRY(offer_metrics(self, spec, server));
    if (self->throwaway && self->speaks) {
        printf("trefoil ask --cluster %s --key CLIENT.key --input FILE --output FILE\n",
               cli_printable(self->throwaway));
        (void)fflush(stdout);
    }
    cli_signals_stop(stop_server, server);
    trf_status status = trf_server_run(server, self->error);
    cli_signals_stop(NULL, NULL);
    return status;
}

/* ---- The command ---- */

static trf_status parse_wait(const char *text, void *target, trf_error *error) {
    double milliseconds;
    CLI_TRY(cli_parse_real(text, &milliseconds, error));
    /* To the library, 0 is the default. */
    *(double *)target = milliseconds / 1000 + DBL_MIN;
    return TRF_OK;
}

static trf_status parse_lengths(const char *text, void *target, trf_error *error) {
    int64_t *lengths = NULL;
    size_t count = 0;
    for (char *rest = cli_format("%s", text); rest; count++) {
        lengths = cli_grow(lengths, count, sizeof *lengths);
        CLI_TRY(cli_parse_count(strsep(&rest, ","), &lengths[count], error));
    }
    trf_server_options *options = target;
    options->lengths = lengths;
    options->length_count = count;
    return TRF_OK;
}

static trf_status parse_metrics(const char *text, void *target, trf_error *error) {
    metrics_spec *metrics = target;
    metrics->off = strcmp(text, "off") == 0;
    return metrics->off ? TRF_OK : cli_parse_address(text, &metrics->address, error);
}

static void common_options(cli_syntax *s, serve_spec *spec) {
    trf_server_options *o = &spec->options;
    cli_heading(s, "The same at all three parties");
    cli_option(s, "output", "NAME", "an output that clients get; may be repeated (default: all)",
               cli_parse_texts, &spec->outputs);
    cli_option(s, "argmax", NULL, "they get only the class: where the last axis is largest",
               cli_parse_flag, &o->argmax);
    cli_option(s, "batch", "N", "the most rows in a run (default 64; fewer for a large model)",
               cli_parse_count, &o->batch);
    cli_option(s, "lengths", "N,N,...", "pad open dimensions but the first with zeros, to these",
               parse_lengths, o);
    cli_option(s, "memory", "MB", "what all plans may take beside the weights (default 2000)",
               cli_parse_megabytes, &o->memory);
    cli_model_options(s, &spec->model);
    cli_formats_option(s, &spec->model);
}

static void own_options(cli_syntax *s, serve_spec *spec) {
    trf_server_options *o = &spec->options;
    cli_heading(s, "Each party's own");
    cli_option(s, "clients", "FOLDER", "the clients' NAME.pub files; it is read every second",
               cli_parse_text, &o->clients);
    cli_option(s, "wait", "MS", "how long a batch waits for each next request (default 2)",
               parse_wait, &o->wait);
    cli_option(s, "queue", "N", "requests in hand, at most half for one key (default 1024)",
               cli_parse_count, &o->queue);
    cli_option(s, "rate", "N", "requests a second for each key (default 1000)", cli_parse_positive,
               &o->rate);
    cli_option(s, "max-request", "MB", "the largest message from a client (default 16)",
               cli_parse_megabytes, &o->request_bytes);
    cli_option(s, "metrics", "HOST:PORT|off",
               cli_format("HTTP for /ready and /metrics (default %s:%d + party)", METRICS_HOST,
                          METRICS_PORT),
               parse_metrics, &spec->metrics);
    cli_option(s, "quiet", NULL, "print no log", cli_parse_flag, &spec->quiet);
}

/* Each client takes a file descriptor. */
static void allow_many_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

trf_status cli_serve(int argc, char **argv, trf_error *error) {
    serve_spec spec = {.options = {.size = sizeof spec.options}};
    cli_where where;
    cli_syntax syntax = {
        .usage = "serve MODEL.onnx[@WHO] --clients FOLDER",
        .about = "Keeps a model running on secret shares, for clients that use `trefoil ask`.\n"
                 "SIGTERM or Ctrl-C ends it once the requests in hand are answered. Without\n"
                 "--cluster or --keys it makes a throwaway cluster, and prints how to ask it.",
        .operands = {.least = 1, .most = 1}};
    own_options(&syntax, &spec);
    common_options(&syntax, &spec);
    cli_service_options(&syntax, &where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.model.file, error));
    if (!spec.options.clients)
        return cli_refuse(error, "give --clients FOLDER, and put in it each client's NAME.pub from "
                                 "`trefoil keygen NAME`");
    allow_many_files();
    cli_signals_catch();
    return cli_launch(&where, serve, &spec, error);
}
