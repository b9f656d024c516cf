/* A plan's stated host memory, beside what each party's thread really takes from the heap. */
#include <malloc.h>
#include <stdlib.h>

#include "support/parties.h"
#include "support/testing.h"

static _Thread_local int64_t held, peak;

static void *counted(void *memory) {
    held += (int64_t)malloc_usable_size(memory);
    peak = held > peak ? held : peak;
    return memory;
}

/* The linker sends the library's calls here. */
void *__real_calloc(size_t count, size_t size), *__real_realloc(void *memory, size_t bytes);
void *__wrap_calloc(size_t count, size_t size), *__wrap_realloc(void *memory, size_t bytes);
void *__real_malloc(size_t bytes), *__wrap_malloc(size_t bytes);
void __real_free(void *memory), __wrap_free(void *memory);

void *__wrap_malloc(size_t bytes) {
    return counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t size) {
    return counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *memory, size_t bytes) {
    held -= (int64_t)malloc_usable_size(memory);
    return counted(__real_realloc(memory, bytes));
}

void __wrap_free(void *memory) {
    held -= (int64_t)malloc_usable_size(memory);
    __real_free(memory);
}

enum { MOST_ELEMENTS = 1 << 20 };
static float zeros[MOST_ELEMENTS];

static trf_tensor *weight(trf_tensor *x, trf_shape shape) {
    return trf_weight_borrowed(trf_tensor_graph(x), "w", shape, TRF_PARTY(0), TRF_F32, zeros);
}

static trf_tensor *adds_and_relus(trf_tensor *x) {
    for (int i = 0; i < 1000; i++)
        x = trf_relu(trf_add(x, weight(x, TRF_SHAPE(4))));
    return x;
}

static trf_tensor *attention_blocks(trf_tensor *x) {
    for (int i = 0; i < 12; i++) {
        trf_tensor *keys = trf_matmul(x, weight(x, TRF_SHAPE(16, 16)));
        trf_tensor *scores = trf_softmax(trf_matmul(x, trf_transpose(keys, NULL)), -1);
        x = trf_standardize(trf_add(x, trf_gelu(trf_matmul(scores, x))), -1, 1e-2);
    }
    return x;
}

static trf_tensor *convolutions(trf_tensor *x) {
    const trf_window *same = TRF_WINDOW(.pad_before = {1, 1}, .pad_after = {1, 1});
    for (int i = 0; i < 100; i++)
        x = trf_relu(trf_conv(x, weight(x, TRF_SHAPE(2, 2, 3, 3)), same));
    return trf_max_pool(x, TRF_WINDOW(.kernel = {2, 2}));
}

static trf_tensor *one_long_sum(trf_tensor *x) {
    return trf_sum(x, TRF_ALL_AXES, false);
}

typedef struct trial {
    trf_tensor *(*build)(trf_tensor *x);
    trf_shape shape;
    int64_t stated[3], taken[3];
} trial;

static trf_status measure(trf_party *party, void *user) {
    trial *t = user;
    held = peak = 0;
    trf_graph *graph = trf_graph_new();
    trf_output(t->build(trf_input(graph, "x", t->shape, TRF_PARTY(1))), "y", TRF_PARTY(1));
    trf_plan *plan = trf_compile(party, graph);
    trf_graph_free(graph);
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    trf_status status = TRF_OK;
    if (trf_party_is(party, TRF_PARTY(1)))
        status = trf_feed(plan, "x", TRF_F32, zeros, (size_t)trf_shape_count(t->shape));
    if (!status)
        status = trf_setup(plan);
    t->stated[trf_party_number(party)] = (int64_t)cost.host_memory;
    t->taken[trf_party_number(party)] = peak;
    trf_plan_free(plan);
    return status;
}

/* What the party that needs most takes. Its open frames are no part of the plan. */
static int64_t check_estimate(test_mode mode, trial t) {
    const int64_t frames = mode == TEST_SECURE ? 2 * (256 << 10) : 0;
    trf_error error = {0};
    trf_party *plain = mode == TEST_PLAIN ? trf_party_plain(TRF_OPTIONS(.threads = 1), NULL) : NULL;
    assert_int_equal(plain ? measure(plain, &t)
                           : trf_simulate(TRF_OPTIONS(.threads = 1), measure, &t, &error),
                     TRF_OK);
    trf_party_free(plain);
    int64_t taken = 0;
    for (int p = 0; p < (plain ? 1 : 3); p++) {
        assert_int_equal(t.stated[p], t.stated[0]);
        taken = t.taken[p] > taken ? t.taken[p] : taken;
    }
    print_message("stated %.2f MB, taken %.2f MB\n", (double)t.stated[0] / 1e6,
                  (double)taken / 1e6);
    assert_in_range(t.stated[0], (taken - frames) * 85 / 100, taken * 115 / 100);
    return taken;
}

static void two_thousand_small_nodes_take_little(void **state) {
    (void)state;
    const trial t = {adds_and_relus, .shape = TRF_SHAPE(2, 4)};
    assert_in_range(check_estimate(TEST_SECURE, t), 1, 50000000);
    assert_in_range(check_estimate(TEST_PLAIN, t), 1, 10000000);
}

static void other_plans_are_stated_as_well(void **state) {
    (void)state;
    const trial trials[] = {{attention_blocks, .shape = TRF_SHAPE(8, 16)},
                            {convolutions, .shape = TRF_SHAPE(1, 2, 8, 8)},
                            {one_long_sum, .shape = TRF_SHAPE(MOST_ELEMENTS)}};
    for (size_t i = 0; i < sizeof trials / sizeof *trials; i++)
        for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++)
            check_estimate(mode, trials[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(two_thousand_small_nodes_take_little),
                                       cmocka_unit_test(other_plans_are_stated_as_well)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
