/* The optimizers against the formulas of torch.optim, on gradients that the tests choose. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "support/parties.h"
#include "support/testing.h"
#include "trefoil/nn.h"

/* Parameter "a" has the first half of the elements and the attributes; "b" has the rest. */
enum { HALF = 8, COUNT = 2 * HALF };

typedef struct scenario {
    const char *name;
    trf_optimizer_options optimizer;
    trf_parameter_options a;
    int steps;    /* default 12 */
    int exponent; /* gradients are up to 2^exponent in size, */
    int spike;    /* and at step 3 up to 2^(exponent + spike) */
    int precision;
    double tolerance; /* as a share of the longest way that an element goes; default 1e-4 */
} scenario;

typedef struct trial {
    scenario s;
    double values[COUNT], average[HALF];
} trial;

static double first_value(int i) {
    return i == 1 ? 0 : (i - 7.5) / 4;
}

/* Before 2^exponent. Element 0 never has a gradient, and element 2 seldom. */
static double raw_gradient(const scenario *s, int step, int i) {
    uint64_t state = (uint64_t)step * COUNT + (uint64_t)i;
    if (i == 0 || (i == 2 && step % 5 != 4))
        return 0;
    double g = i == 3 ? 1 : round(test_uniform(&state, -10, 16)) / 16;
    return step == 3 ? ldexp(g, s->spike) : g;
}

/* ---- The reference ---- */

static void clip(const scenario *s, double *g) {
    double limit = s->optimizer.clip_value, squares = 0;
    int first = s->a.no_clip || s->a.frozen ? HALF : 0;
    for (int i = first; i < COUNT; i++) {
        g[i] = limit ? fmax(-limit, fmin(g[i], limit)) : g[i];
        squares += g[i] * g[i];
    }
    for (int i = first; s->optimizer.clip_norm && i < COUNT; i++)
        g[i] *= fmin(1, s->optimizer.clip_norm / sqrt(squares));
}

static double or_else(double given, double usual) {
    return given ? given : usual;
}

static double direction(const trf_optimizer_options *o, int t, double g, double *m, double *v) {
    if (o->method == TRF_SGD)
        return *m = o->momentum * *m + g;
    double beta1 = or_else(o->beta1, 0.9), beta2 = or_else(o->beta2, 0.999);
    *m = beta1 * *m + (1 - beta1) * g;
    *v = beta2 * *v + (1 - beta2) * g * g;
    return *m / (1 - pow(beta1, t)) / (sqrt(*v / (1 - pow(beta2, t))) + 1e-8);
}

static trial reference(const scenario *s) {
    trial right = {0};
    double m[COUNT] = {0}, v[COUNT] = {0}, g[COUNT], *w = right.values;
    for (int i = 0; i < COUNT; i++)
        w[i] = first_value(i);
    for (int step = 0; step < s->steps; step++) {
        for (int i = 0; i < COUNT; i++)
            g[i] = ldexp(raw_gradient(s, step, i), s->exponent);
        clip(s, g);
        for (int i = s->a.frozen ? HALF : 0; i < COUNT; i++) {
            trf_parameter_options own = i < HALF ? s->a : (trf_parameter_options){0};
            g[i] +=
                (s->optimizer.weight_decay + own.l2) * w[i] + own.l1 * ((w[i] > 0) - (w[i] < 0));
            w[i] -= or_else(s->optimizer.rate, 1e-3) * or_else(own.learning_rate_factor, 1) *
                    direction(&s->optimizer, step + 1, g[i], &m[i], &v[i]);
        }
        for (int i = 0; i < HALF; i++)
            right.average[i] += w[i] / s->steps;
    }
    return right;
}

/* ---- The library ---- */

static trf_graph *step_graph(scenario s) {
    double first[COUNT];
    for (int i = 0; i < COUNT; i++)
        first[i] = first_value(i);
    trf_graph *graph = trf_graph_new();
    trf_parameter_options options[2] = {s.a};
    trf_tensor *halves[2];
    for (size_t k = 0; k < 2; k++) {
        options[k].size = sizeof *options;
        options[k].dtype = TRF_F64;
        options[k].init = TRF_INIT_ARRAY;
        options[k].owner = TRF_PARTY(0);
        options[k].data = first + k * HALF;
        halves[k] = trf_parameter(graph, k ? "b" : "a", TRF_SHAPE(HALF), &options[k]);
    }
    trf_tensor *g = trf_input(graph, "g", TRF_SHAPE(COUNT), TRF_PARTY(1));
    trf_tensor *products = trf_mul(trf_concat(halves, 2, 0), g);
    s.optimizer.size = sizeof s.optimizer;
    trf_optimize(graph, trf_scale(products, ldexp(1, s.exponent)), &s.optimizer);
    if (s.a.frozen)
        trf_output(halves[0], "held", TRF_PARTY(0));
    return graph;
}

static trf_status run_steps(trf_party *party, trf_plan *plan, trial *t) {
    for (int step = 0; step < t->s.steps; step++) {
        double g[COUNT];
        for (int i = 0; i < COUNT; i++)
            g[i] = raw_gradient(&t->s, step, i);
        if (trf_party_is(party, TRF_PARTY(1)))
            TRF_TRY(trf_feed(plan, "g", TRF_F64, g, COUNT));
        TRF_TRY(trf_run(plan));
    }
    TRF_TRY(trf_parameter_read(party, "a", TRF_PARTY(0), TRF_F64, t->values, HALF));
    TRF_TRY(trf_parameter_read(party, "b", TRF_PARTY(1), TRF_F64, t->values + HALF, HALF));
    if (t->s.a.model_average)
        TRF_TRY(trf_parameter_read(party, "a:average", TRF_PARTY(2), TRF_F64, t->average, HALF));
    return trf_party_finish(party);
}

static trf_status program(trf_party *party, void *user) {
    trial *t = user;
    trf_graph *graph = step_graph(t->s);
    trf_plan *plan = trf_compile(party, graph);
    trf_status status = plan ? run_steps(party, plan, t) : trf_party_error(party)->status;
    trf_plan_free(plan);
    trf_graph_free(graph);
    return status;
}

static void check(const scenario *scenarios, size_t count) {
    for (size_t k = 0; k < 2 * count; k++) {
        trial t = {.s = scenarios[k / 2]};
        t.s.steps = t.s.steps ? t.s.steps : 12;
        trf_error error = {0};
        if (test_parties(k % 2, TRF_OPTIONS(.precision = t.s.precision, .seed = 1 + k), program, &t,
                         &error))
            fail_msg("%s: %s", t.s.name, error.message);
        trial right = reference(&t.s);
        double way = 0;
        for (int i = 0; i < COUNT; i++)
            way = fmax(way, fabs(right.values[i] - first_value(i)));
        double tolerance = way * or_else(t.s.tolerance, 1e-4);
        test_within(t.s.name, t.values, right.values, COUNT, tolerance, 0);
        if (t.s.a.model_average)
            test_within(t.s.name, t.average, right.average, HALF, tolerance, 0);
    }
}

#define CHECK(...)                                                                                 \
    check((scenario[]){__VA_ARGS__}, sizeof((scenario[]){__VA_ARGS__}) / sizeof(scenario))
#define SGD(...) .optimizer = {.method = TRF_SGD, __VA_ARGS__}
#define ADAM(...) .optimizer = {.method = TRF_ADAM, __VA_ARGS__}

static void sgd(void **state) {
    (void)state;
    CHECK({"plain", SGD(.rate = 0.1)},
          {"steps far below the precision", SGD(.rate = 0.001), .exponent = -12, .tolerance = 1e-3},
          {"the largest gradients", SGD(.rate = 1e-6, .momentum = 0.99), .exponent = 16},
          {"momentum and decay", SGD(.rate = 0.05, .momentum = 0.9, .weight_decay = 0.01)},
          {"10 bits", SGD(.rate = 0.01, .momentum = 0.9), .precision = 10},
          {"24 bits", SGD(.rate = 0.01, .momentum = 0.9), .precision = 24});
}

static void adam(void **state) {
    (void)state;
    CHECK({"defaults", ADAM(), .steps = 60, .exponent = -6},
          {"gradients near 1e-6", ADAM(), .exponent = -20, .tolerance = 0.04},
          {"gradients near 1e-4", ADAM(), .exponent = -13, .tolerance = 1e-3},
          {"from the fine word to the coarse", ADAM(), .steps = 60, .tolerance = 1e-3},
          {"the largest gradients", ADAM(), .steps = 30, .exponent = 16, .tolerance = 1e-3},
          {"a spike, and back to the fine word", ADAM(.beta1 = 0.5, .beta2 = 0.7), .steps = 130,
           .exponent = -8, .spike = 23, .tolerance = 1e-3},
          {"back to the fine word in one step", ADAM(.beta1 = 0.05, .beta2 = 0.01), .exponent = -1,
           .spike = 6, .tolerance = 1e-3},
          {"decay", ADAM(.rate = 0.01, .weight_decay = 0.1), .tolerance = 1e-3},
          {"10 bits", ADAM(.rate = 0.01), .precision = 10, .tolerance = 1e-3},
          {"24 bits", ADAM(.rate = 0.01), .precision = 24, .tolerance = 1e-3});
}

static void clipping(void **state) {
    (void)state;
    CHECK({"by value", SGD(.rate = 0.1, .clip_value = 0.3)},
          {"by norm, at times", SGD(.rate = 0.1, .clip_norm = 2)},
          {"never", SGD(.rate = 0.1, .clip_norm = 1e6, .clip_value = 1e9)},
          {"a small norm", SGD(.rate = 1, .clip_norm = 0.001), .exponent = -9, .tolerance = 1e-3},
          {"an explosion", SGD(.rate = 0.1, .clip_norm = 1), .spike = 16},
          {"a large norm", SGD(.rate = 0.001, .clip_norm = 180), .exponent = 7},
          {"both, before Adam", ADAM(.clip_norm = 1, .clip_value = 0.5), .tolerance = 1e-3},
          {"24 bits", SGD(.rate = 0.1, .clip_norm = 2), .precision = 24});
}

static void attributes(void **state) {
    (void)state;
    CHECK({"frozen", SGD(.rate = 0.1, .weight_decay = 0.1, .clip_norm = 1), .a.frozen = true},
          {"factor", ADAM(), .exponent = -4, .a.learning_rate_factor = 0.3},
          {"l1 and l2", SGD(.rate = 0.01), .a = {.l1 = 0.2, .l2 = 0.3}},
          {"no_clip", SGD(.rate = 0.1, .clip_value = 0.5, .clip_norm = 1), .a.no_clip = true},
          {"model_average", SGD(.rate = 0.01), .steps = 50, .a.model_average = true});
}

static void mistakes_are_refused(void **state) {
    (void)state;
    const scenario wrong[] = {{"learning rate", SGD(.rate = 0)},
                              {"learning rate", ADAM(.rate = NAN)},
                              {"momentum must", SGD(.rate = 1, .momentum = 1)},
                              {"is for SGD", ADAM(.momentum = 0.9)},
                              {"beta2 more than", ADAM(.beta2 = 0.5)},
                              {"epsilon", ADAM(.epsilon = -1)},
                              {"norm to clip", ADAM(.clip_norm = -1)},
                              {"factor of 'a'", ADAM(), .a.learning_rate_factor = INFINITY}};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        trf_graph *graph = step_graph(wrong[i]);
        assert_non_null(strstr(trf_graph_error(graph)->message, wrong[i].name));
        trf_graph_free(graph);
    }
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_input(graph, "x", TRF_SHAPE(2, 2), TRF_PARTY(1));
    trf_sgd(graph, trf_stop_gradient(trf_dense(x, "layer", 1)), 0.1);
    assert_non_null(strstr(trf_graph_error(graph)->message, "depends on no parameter"));
    trf_sgd(NULL, NULL, 0.1);
    trf_graph_free(graph);
}

static double overflows_at(double size) {
    enum { LENGTH = 2000 };
    static double ones[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        ones[i] = i % 2 ? 1 : -1;
    trf_graph *graph = trf_graph_new();
    trf_tensor *w =
        trf_parameter(graph, "w", TRF_SHAPE(LENGTH), TRF_PARAMETER_OPTIONS(.dtype = TRF_F32));
    trf_tensor *loss = trf_mul(trf_mul(w, trf_input(graph, "g", TRF_SHAPE(LENGTH), TRF_PARTY(1))),
                               trf_input(graph, "size", TRF_SCALAR, TRF_PARTY(0)));
    trf_output(trf_optimize(graph, trf_scale(loss, 0.5), TRF_OPTIMIZER_OPTIONS(.rate = 1)), "count",
               TRF_PARTY(0));
    double count, twice = 2 * size;
    test_run(TEST_SECURE, &(test_job){.graph = graph,
                                      .inputs = (test_array[]){{"g", ones}, {"size", &twice}, {0}},
                                      .outputs = (test_array[]){{"count", &count}, {0}}});
    trf_graph_free(graph);
    return count;
}

static void overflows_are_noticed(void **state) {
    (void)state;
    assert_true(overflows_at(0) == 0 && overflows_at(65536) == 0);
    assert_true(overflows_at(132000) == 1 && overflows_at(8e6) == 1);
}

/* 784-128-128-10 at batch 128, sharing the batch included. */
static uint64_t step_bytes(void (*optimizer)(trf_graph *, trf_tensor *, double)) {
    static double images[128 * 784], labels[128];
    trf_graph *graph = trf_graph_new();
    trf_tensor *x = trf_input(graph, "x", TRF_SHAPE(128, 784), TRF_PARTY(1));
    trf_tensor *y = trf_input_kind(graph, "y", TRF_SHAPE(128), TRF_PARTY(2), TRF_INTEGER);
    trf_tensor *h = trf_relu(trf_dense(trf_relu(trf_dense(x, "fc1", 128)), "fc2", 128));
    optimizer(graph, trf_cross_entropy(trf_dense(h, "fc3", 10), y), 0.01);
    test_job job = {.graph = graph, .inputs = (test_array[]){{"x", images}, {"y", labels}, {0}}};
    test_run(TEST_SECURE, &job);
    trf_graph_free(graph);
    assert_int_equal(job.bytes_sent, job.cost.bytes);
    print_message("%.2f MB in %d rounds\n", (double)job.bytes_sent / 1e6, (int)job.rounds);
    return job.bytes_sent;
}

static void traffic(void **state) {
    (void)state;
    assert_in_range(step_bytes(trf_sgd), 1, 13000000);
    assert_in_range(step_bytes(trf_adam), 1, 100000000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sgd),
        cmocka_unit_test(adam),
        cmocka_unit_test(clipping),
        cmocka_unit_test(attributes),
        cmocka_unit_test(mistakes_are_refused),
        cmocka_unit_test(overflows_are_noticed),
        cmocka_unit_test(traffic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
