/* Three servers on loopback, each in a thread, for "model.onnx" and the keys in "clients". */
#ifndef TESTS_SERVE_SERVICE_H
#define TESTS_SERVE_SERVICE_H

#include <pthread.h>

#include "onnx/sketch.h"
#include "trefoil/trefoil.h"

typedef struct host {
    trf_server_options options; /* a test may change these two before the host starts */
    trf_options party_options;
    const char *model;
    trf_key *key;
    const char *formats; /* NULL, or a file that a test names before the host starts */
    trf_party *party;
    trf_session *session;
    trf_server *server;
    pthread_t thread;
    _Atomic trf_status status;
    trf_error error;
    pthread_mutex_t lock;
    char log[16384];
} host;

typedef struct service {
    trf_cluster *cluster;
    host hosts[3];
    trf_key *alice, *bob; /* both are listed */
} service;

/* cmocka fixtures, whose state is a service that has not started. */
int service_new(void **state);
int service_free(void **state);
#define SERVICE_TEST(test) cmocka_unit_test_setup_teardown(test, service_new, service_free)

/* Gives all three these options, unless they are NULL, and returns once they are ready. */
void service_start(service *s, const char *model, const trf_server_options *options);
void service_await_ready(service *s);

/* host_start returns false, with the host's error, if the server cannot be made. */
bool host_start(service *s, int party);
void host_wait(service *s, int party);
void host_stop(service *s, int party);
bool host_has_logged(service *s, int party, const char *words);

/* The figure of that name, without "trefoil_". */
double metric_in(const char *text, const char *name);
double metric(const service *s, int party, const char *name);
void await_metric(const service *s, int party, const char *name, double value);

/* Makes a key, and lists it as clients/NAME.pub. */
trf_key *list_key(const char *name);
trf_client *open_client(const service *s, const trf_key *key);

/* Asks with one input of doubles. */
trf_status ask_with(trf_client *client, const double *x, trf_shape shape, trf_error *error);

/* Whether the output has that shape and, within 1e-3, those values. */
bool has_result(const trf_client *client, const char *name, trf_shape shape, const double *values);
void expect_words(const trf_error *error, trf_status status, const char *words);
void sleep_ms(int milliseconds);

/* y = relu(x w) v for rows of 3, with 2 outputs. Rows of 4e6 overflow in it. */
extern const char *const small_network;
void run_small_network(const double *x, int64_t rows, double *y);

#endif
