#include "service.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { HANG_MS = 120000 };

const char *const small_network = "input x f32 n,3\n"
                                  "init w f32 3,4 = 9 -1 0.5 2 8 0.25 -3 1 7 2 1 -0.5\n"
                                  "init v f32 4,2 = 0.5 -1 2 0.125 -0.75 1 1.5 3\n"
                                  "h = MatMul x w\n"
                                  "r = Relu h\n"
                                  "y = MatMul r v\n"
                                  "output y\n";

void run_small_network(const double *x, int64_t rows, double *y) {
    static const double w[3][4] = {{9, -1, 0.5, 2}, {8, 0.25, -3, 1}, {7, 2, 1, -0.5}};
    static const double v[4][2] = {{0.5, -1}, {2, 0.125}, {-0.75, 1}, {1.5, 3}};
    for (int64_t row = 0; row < rows; row++, x += 3, y += 2) {
        y[0] = y[1] = 0;
        for (int j = 0; j < 4; j++) {
            double h = fmax(x[0] * w[0][j] + x[1] * w[1][j] + x[2] * w[2][j], 0);
            y[0] += h * v[j][0];
            y[1] += h * v[j][1];
        }
    }
}

void sleep_ms(int milliseconds) {
    poll(NULL, 0, milliseconds);
}

/* ---- Hosts ---- */

static void note(void *user, const char *line) {
    host *h = user;
    pthread_mutex_lock(&h->lock);
    size_t used = strlen(h->log);
    (void)snprintf(h->log + used, sizeof h->log - used, "%s\n", line);
    pthread_mutex_unlock(&h->lock);
}

bool host_has_logged(service *s, int party, const char *words) {
    host *h = &s->hosts[party];
    pthread_mutex_lock(&h->lock);
    bool found = strstr(h->log, words) != NULL;
    pthread_mutex_unlock(&h->lock);
    return found;
}

static void *run_host(void *user) {
    host *h = user;
    h->status = trf_server_run(h->server, &h->error);
    return NULL;
}

static void clear_host(host *h) {
    trf_server_free(h->server);
    trf_session_free(h->session);
    trf_party_free(h->party);
    h->server = NULL;
}

bool host_start(service *s, int party) {
    host *h = &s->hosts[party];
    h->status = TRF_OK;
    h->error = (trf_error){0};
    h->options.clients = h->options.clients ? h->options.clients : "clients";
    h->options.log = note;
    h->options.user = h;
    h->party = trf_party_join(s->cluster, party, h->key, &h->party_options, &h->error);
    h->session =
        trf_session_open(h->party, TRF_DATA(.path = h->model),
                         TRF_SESSION_OPTIONS(.formats = h->formats, .key = h->key), &h->error);
    h->server = trf_server_new(h->session, &h->options, &h->error);
    if (!h->server) {
        clear_host(h);
        return false;
    }
    assert_int_equal(pthread_create(&h->thread, NULL, run_host, h), 0);
    return true;
}

void host_wait(service *s, int party) {
    host *h = &s->hosts[party];
    if (!h->server)
        return;
    pthread_join(h->thread, NULL);
    clear_host(h);
}

void host_stop(service *s, int party) {
    trf_server_stop(s->hosts[party].server);
    host_wait(s, party);
}

/* ---- Services ---- */

trf_key *list_key(const char *name) {
    char path[64];
    (void)snprintf(path, sizeof path, "clients/%s.pub", name);
    trf_key *key = trf_key_generate(NULL);
    trf_public_key line = trf_key_public(key);
    write_bytes(path, line.text, strlen(line.text));
    return key;
}

int service_new(void **state) {
    if (enter_scratch(NULL) || mkdir("clients", 0700))
        return -1;
    service *s = *state = calloc(1, sizeof *s);
    trf_key *keys[3];
    s->cluster = trf_cluster_local(keys, NULL);
    for (int p = 0; p < 3; p++)
        s->hosts[p] = (host){*TRF_SERVER_OPTIONS(.wait = 0), *TRF_OPTIONS(.threads = 1),
                             "model.onnx", keys[p], .lock = PTHREAD_MUTEX_INITIALIZER};
    s->alice = list_key("alice");
    s->bob = list_key("bob");
    return 0;
}

int service_free(void **state) {
    service *s = *state;
    for (int p = 0; p < 3; p++)
        trf_server_stop(s->hosts[p].server);
    for (int p = 0; p < 3; p++) {
        host_wait(s, p);
        trf_key_free(s->hosts[p].key);
    }
    trf_key_free(s->alice);
    trf_key_free(s->bob);
    trf_cluster_free(s->cluster);
    free(s);
    return leave_scratch(NULL);
}

void service_await_ready(service *s) {
    for (int p = 0, waited = 0; p < 3; p++)
        for (; !trf_server_ready(s->hosts[p].server); sleep_ms(2)) {
            assert_string_equal(s->hosts[p].status ? s->hosts[p].error.message : "", "");
            assert_true((waited += 2) < HANG_MS);
        }
}

void service_start(service *s, const char *model, const trf_server_options *options) {
    sketch(model);
    for (int p = 0; p < 3; p++) {
        if (options)
            s->hosts[p].options = *options;
        if (!host_start(s, p))
            fail_msg("%s", s->hosts[p].error.message);
    }
    service_await_ready(s);
}

double metric_in(const char *text, const char *name) {
    char wanted[128];
    int length = snprintf(wanted, sizeof wanted, "\ntrefoil_%s ", name);
    const char *line = strstr(text, wanted);
    assert_non_null(line);
    return line ? strtod(line + length, NULL) : NAN;
}

double metric(const service *s, int party, const char *name) {
    char text[8192];
    assert_in_range(trf_server_metrics(s->hosts[party].server, text, sizeof text), 1,
                    sizeof text - 1);
    return metric_in(text, name);
}

void await_metric(const service *s, int party, const char *name, double value) {
    for (int waited = 0; metric(s, party, name) != value; sleep_ms(2))
        if ((waited += 2) > HANG_MS)
            fail_msg("%s is %g at party %d, and not %g", name, metric(s, party, name), party,
                     value);
}

/* ---- Clients ---- */

trf_client *open_client(const service *s, const trf_key *key) {
    trf_error error = {0};
    trf_client *client = trf_client_open(s->cluster, key, NULL, &error);
    assert_string_equal(error.message, "");
    return client;
}

trf_status ask_with(trf_client *client, const double *x, trf_shape shape, trf_error *error) {
    *error = (trf_error){0};
    trf_client_add(client, TRF_ROLE_INPUT, TRF_DATA(.values = x, .dtype = TRF_F64, .shape = shape));
    return trf_client_ask(client, error);
}

bool has_result(const trf_client *client, const char *name, trf_shape shape, const double *values) {
    const trf_data *y = trf_client_result(client, name);
    bool right = y && trf_shape_equal(y->shape, shape);
    for (int64_t i = 0; right && i < trf_shape_count(shape); i++)
        right = fabs(values[i] - (y->dtype == TRF_I64 ? (double)((const int64_t *)y->values)[i]
                                                      : ((const float *)y->values)[i])) < 1e-3;
    return right;
}

void expect_words(const trf_error *error, trf_status status, const char *words) {
    if (error->status != status || !strstr(error->message, words))
        fail_msg("wanted status %d and '%s', but got %d and '%s'", status, words, error->status,
                 error->message);
}
