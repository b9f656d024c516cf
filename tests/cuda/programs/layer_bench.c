/* Times an encoder layer on shares, with three parties in threads, and checks it against plaintext
 * mode on the CPU. Party 0 owns the weights and party 1 the input. The defaults are BERT-base's. */
#include "cuda/programs/bench.h"
#include "support/ledger.h"
#include "support/testing.h"
#include "trefoil/trefoil.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEAD_WIDTH = 64, WARM_UPS = 2, TIMINGS = 9 };

typedef struct layer {
    int64_t tokens, heads, width;
    trf_graph *graph;
    uint64_t seed;
    double *input, *output;
    timing time;
} layer;

static double *random_values(layer *l, int64_t count, double size) {
    double *values = calloc((size_t)count, sizeof *values);
    require(values, "the benchmark needs memory");
    for (int64_t i = 0; i < count; i++)
        values[i] = size * ldexp((double)(int64_t)test_word(&l->seed), -63);
    return values;
}

static trf_tensor *dense(layer *l, trf_tensor *x, const char *name, int64_t units) {
    int64_t inputs = trf_tensor_shape(x).dims[1];
    double *values = random_values(l, inputs * units, sqrt(3 / (double)inputs));
    trf_tensor *w =
        trf_weight(l->graph, name, TRF_SHAPE(inputs, units), TRF_PARTY(0), TRF_F64, values);
    free(values);
    return trf_matmul(x, w);
}

static trf_tensor *heads_of(layer *l, trf_tensor *x, const char *name, const int order[3]) {
    trf_shape shape = TRF_SHAPE(l->tokens, l->heads, HEAD_WIDTH);
    return trf_transpose(trf_reshape(dense(l, x, name, l->width), shape), order);
}

static void build(layer *l) {
    static const int by_head[] = {1, 0, 2}, by_head_transposed[] = {1, 2, 0};
    trf_shape shape = TRF_SHAPE(l->tokens, l->width);
    trf_tensor *x = trf_input(l->graph, "x", shape, TRF_PARTY(1));
    trf_tensor *query = heads_of(l, x, "query", by_head);
    trf_tensor *scores = trf_matmul(query, heads_of(l, x, "key", by_head_transposed));
    trf_tensor *weights = trf_softmax(trf_scale(scores, 1 / sqrt(HEAD_WIDTH)), 2);
    trf_tensor *mixed = trf_matmul(weights, heads_of(l, x, "value", by_head));
    mixed = trf_reshape(trf_transpose(mixed, by_head), shape);
    x = trf_standardize(trf_add(x, dense(l, mixed, "mix", l->width)), 1, 1e-5);
    trf_tensor *hidden = trf_gelu(dense(l, x, "up", 4 * l->width));
    x = trf_standardize(trf_add(x, dense(l, hidden, "down", l->width)), 1, 1e-5);
    trf_output(x, "y", TRF_PARTY(1));
}

typedef struct runner {
    trf_party *party;
    trf_plan *plan;
} runner;

static void check(const runner *r, trf_status status) {
    require(!status, trf_party_error(r->party)->message);
}

static void run(void *context) {
    const runner *r = context;
    check(r, trf_run(r->plan));
}

/* The input's owner keeps the time. Plaintext mode, in which one party is all three, runs once. */
static trf_status be_a_party(trf_party *party, void *user) {
    layer *l = user;
    size_t count = (size_t)(l->tokens * l->width);
    bool asks = trf_party_is(party, TRF_PARTY(1));
    bool plain = asks && trf_party_is(party, TRF_PARTY(0));
    runner r = {party, trf_compile(party, l->graph)};
    require(r.plan, trf_party_error(party)->message);
    if (asks)
        check(&r, trf_feed(r.plan, "x", TRF_F64, l->input, count));
    for (int i = 0; !plain && i < WARM_UPS; i++)
        run(&r);
    timing time = time_calls(run, &r, plain ? 1 : TIMINGS);
    if (asks) {
        l->time = time;
        check(&r, trf_read(r.plan, "y", TRF_F64, l->output, count));
    }
    trf_plan_free(r.plan);
    return trf_party_finish(party);
}

static double *plain_output(layer l) {
    trf_error error = {0};
    trf_party *party = trf_party_plain(NULL, &error);
    require(party, error.message);
    l.output = random_values(&l, l.tokens * l.width, 1);
    require(!be_a_party(party, &l), "plaintext mode runs");
    trf_party_free(party);
    return l.output;
}

void bench_layer(int count, char **arguments) {
    const char *device = count ? arguments[0] : "";
    layer l = {.tokens = count > 1 ? strtol(arguments[1], NULL, 10) : 128,
               .heads = count > 2 ? strtol(arguments[2], NULL, 10) : 12,
               .seed = 1};
    require(!strcmp(device, "cpu") || !strcmp(device, "cuda"), "the device is cpu or cuda");
    require(l.tokens >= 1 && l.tokens <= 4096 && l.heads >= 1 && l.heads <= 64,
            "there are 1 to 4096 tokens, and 1 to 64 heads");
    l.width = l.heads * HEAD_WIDTH;
    l.graph = trf_graph_new();
    build(&l);
    l.input = random_values(&l, l.tokens * l.width, 1);
    l.output = random_values(&l, l.tokens * l.width, 1);

    trf_error error = {0};
    trf_device_kind kind = strcmp(device, "cuda") ? TRF_DEVICE_CPU : TRF_DEVICE_CUDA;
    require(!trf_simulate(TRF_OPTIONS(.device = kind), be_a_party, &l, &error), error.message);
    double *expected = plain_output(l), worst = 0;
    for (int64_t i = 0; i < l.tokens * l.width; i++)
        worst = fmax(worst, fabs(l.output[i] - expected[i]));
    printf("A layer of %ld tokens by %ld on %s: %.2f ms (%.2f to %.2f), within %.1e of plaintext\n",
           l.tokens, l.width, device, 1e3 * l.time.median, 1e3 * l.time.least, 1e3 * l.time.most,
           worst);
    require(worst < 1e-2, "the result is plaintext mode's");
    free(expected);
    free(l.input);
    free(l.output);
    trf_graph_free(l.graph);
}
