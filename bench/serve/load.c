/* Clients that each ask again as soon as they have an answer, or after a pause.
 *
 *   serve_load CLUSTER KEY CLIENTS REQUESTS ROWS PAUSE_MS TOLERANCE EXPECTED.npy INPUT.npy...
 *
 * Each client makes REQUESTS requests of ROWS rows, after one that is not timed. There is a file
 * for each of the model's inputs, in their order, and EXPECTED has its one output for the same
 * rows. It fails at a wrong answer. It prints the seconds of the whole, and then those of each
 * request. */
#include <err.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "job/data.h"
#include "net/peer_status.h"
#include "trefoil/trefoil.h"

enum { FIRST_FILE = 8, MOST_FILES = 8 };

typedef struct table {
    trf_shape shape;
    double *values;
} table;

typedef struct load {
    trf_cluster *cluster;
    trf_key *key;
    long clients, requests, rows, pause_ms;
    double tolerance;
    table files[MOST_FILES]; /* the expected output, and then the inputs */
    int file_count;
    pthread_barrier_t start, end;
    double *seconds;
} load;

typedef struct asker {
    load *load;
    long number;
    pthread_t thread;
    double started_at, ended_at;
} asker;

static void *allocate(size_t count, size_t size) {
    void *block = calloc(count, size);
    if (!block)
        errx(1, "out of memory");
    return block;
}

static table read_table(const char *path) {
    trf_error error = {0};
    trf_reader *reader = trf_reader_open(path, NULL, &error);
    if (!reader)
        errx(1, "%s", error.message);
    table t = {.shape = trf_reader_shape(reader)};
    t.values = allocate((size_t)trf_shape_count(t.shape), sizeof *t.values);
    if (trf_reader_read(reader, 0, trf_rows(t.shape), t.values, &error))
        errx(1, "%s", error.message);
    trf_reader_free(reader);
    return t;
}

static void check_answer(const load *l, const trf_data *answer, int64_t first) {
    const table *expected = &l->files[0];
    int64_t size = trf_row_size(expected->shape);
    if (!answer || answer->dtype != TRF_F32 || trf_shape_count(answer->shape) != l->rows * size)
        errx(1, "an answer has the wrong type or shape");
    for (int64_t i = 0; i < l->rows * size; i++) {
        double off = ((const float *)answer->values)[i] - expected->values[first * size + i];
        if (!(fabs(off) <= l->tolerance))
            errx(1, "an answer is off by %g", off);
    }
}

/* Gives the seconds that it took. */
static double ask(const load *l, trf_client *client, long serial) {
    int64_t first = serial * l->rows % (trf_rows(l->files[0].shape) - l->rows + 1);
    trf_error error = {0};
    double started = trf_now();
    for (int i = 1; i < l->file_count; i++) {
        const table *t = &l->files[i];
        const trf_model_value *input = trf_client_input(client, (size_t)i - 1);
        if (!input || trf_rows(t->shape) != trf_rows(l->files[0].shape))
            errx(1, "the files do not fit the model, or each other");
        trf_client_add(client, TRF_ROLE_INPUT,
                       TRF_DATA(.name = input->name,
                                .values = t->values + first * trf_row_size(t->shape),
                                .dtype = TRF_F64, .shape = trf_with_rows(t->shape, l->rows)));
    }
    if (trf_client_ask(client, &error))
        errx(1, "%s", error.message);
    double seconds = trf_now() - started;
    check_answer(l, trf_client_result(client, NULL), first);
    return seconds;
}

static void *run_asker(void *user) {
    asker *self = user;
    load *l = self->load;
    trf_error error = {0};
    trf_client *client =
        trf_client_open(l->cluster, l->key, TRF_CLIENT_OPTIONS(.timeout = 300), &error);
    if (!client)
        errx(1, "%s", error.message);
    ask(l, client, self->number);
    pthread_barrier_wait(&l->start);
    self->started_at = trf_now();
    for (long i = self->number * l->requests; i < (self->number + 1) * l->requests; i++) {
        if (l->pause_ms)
            poll(NULL, 0, (int)l->pause_ms);
        l->seconds[i] = ask(l, client, i);
    }
    self->ended_at = trf_now();
    pthread_barrier_wait(&l->end);
    trf_client_free(client);
    return NULL;
}

static double number(const char *text, double least) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= 1e6))
        errx(2, "%s is not a number from %g to a million", text, least);
    return value;
}

static void read_arguments(load *l, int argc, char **argv) {
    l->file_count = argc - FIRST_FILE;
    if (l->file_count < 2 || l->file_count > MOST_FILES)
        errx(2, "usage: serve_load CLUSTER KEY CLIENTS REQUESTS ROWS PAUSE_MS TOLERANCE "
                "EXPECTED.npy INPUT.npy...");
    trf_error error = {0};
    if (!(l->cluster = trf_cluster_load(argv[1], &error)) ||
        !(l->key = trf_key_load(argv[2], &error)))
        errx(1, "%s", error.message);
    l->clients = (long)number(argv[3], 1);
    l->requests = (long)number(argv[4], 1);
    l->rows = (long)number(argv[5], 1);
    l->pause_ms = (long)number(argv[6], 0);
    l->tolerance = number(argv[7], 0);
    for (int i = 0; i < l->file_count; i++)
        l->files[i] = read_table(argv[FIRST_FILE + i]);
    if (l->rows > trf_rows(l->files[0].shape))
        errx(1, "the files have too few rows");
}

int main(int argc, char **argv) {
    static load l;
    read_arguments(&l, argc, argv);
    struct rlimit files; /* each client takes about twenty */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    l.seconds = allocate((size_t)(l.clients * l.requests), sizeof *l.seconds);
    pthread_barrier_init(&l.start, NULL, (unsigned)l.clients);
    pthread_barrier_init(&l.end, NULL, (unsigned)l.clients);
    asker *askers = allocate((size_t)l.clients, sizeof *askers);
    for (long i = 0; i < l.clients; i++) {
        askers[i] = (asker){.load = &l, .number = i};
        if (pthread_create(&askers[i].thread, NULL, run_asker, &askers[i]))
            errx(1, "cannot start a thread");
    }
    double first = INFINITY, last = 0;
    for (long i = 0; i < l.clients; i++) {
        pthread_join(askers[i].thread, NULL);
        first = fmin(first, askers[i].started_at);
        last = fmax(last, askers[i].ended_at);
    }
    printf("%.6f\n", last - first);
    for (long i = 0; i < l.clients * l.requests; i++)
        printf("%.6f\n", l.seconds[i]);
    free(askers);
    return 0;
}
