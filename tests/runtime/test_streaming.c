/* Chains that are done slice by slice, while their messages come and go. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "net/flow.h"
#include "plan/wire_order.h"
#include "runtime/plan.h"
#include "runtime/simulate.h"
#include "support/devices.h"
#include "support/testing.h"
#include "trefoil/trefoil.h"

/* Each message of so many elements is larger than the window. */
enum {
    LONG = TRF_FIRST_WINDOW / 8 + 3 * TRF_STRIP + 5,
    SLICE = 1 << 14,
    SLICE_OF_TWO_THREADS = 1 << 16
};

typedef struct trial {
    int64_t count;
    bool networked;
    int threads;
    const char *devices; /* as in support/devices.h; NULL leaves them */
    int failing_party;
    int64_t failing_slice; /* if not 0, that party's device fails at this slice of the run */

    trf_graph *graph;
    double *a, *b, *y;
    trf_device_ops watched_ops;
    trf_error errors[3];
    uint64_t sent[3], rounds[3];
    trf_cost cost;
    size_t sliced_values[3];
} trial;

/* Whole words, packed fields and bit planes. Each step's result is exact on multiples of 1/16. */
static trf_graph *model(int64_t count) {
    trf_graph *g = trf_graph_new();
    trf_tensor *a = trf_input(g, "a", TRF_SHAPE(count), TRF_PARTY(0));
    trf_tensor *b = trf_input(g, "b", TRF_SHAPE(count), TRF_PARTY(2));
    trf_output(trf_add(trf_mul(trf_relu(trf_mul(a, b)), a), b), "y", TRF_PARTY(2));
    return g;
}

static _Thread_local int64_t slices_left;
static _Thread_local const trf_device_ops *real_ops;

static trf_status launch_or_fail(trf_device *device, trf_kernel_list *batch, uint64_t run,
                                 int64_t first, trf_error *error) {
    if (--slices_left == 0)
        return trf_fail(error, TRF_ERROR_DEVICE, "the device broke");
    return real_ops->launch_slice(device, batch, run, first, error);
}

static void plant_failure(trial *t, trf_device *device) {
    real_ops = device->ops;
    slices_left = t->failing_slice;
    t->watched_ops = *device->ops;
    t->watched_ops.launch_slice = launch_or_fail;
    device->ops = &t->watched_ops;
}

static trf_status run_plan(trial *t, trf_plan *plan, int self) {
    if (self != 1)
        TRF_TRY(trf_feed(plan, self ? "b" : "a", TRF_F64, self ? t->b : t->a, (size_t)t->count));
    TRF_TRY(trf_run(plan));
    trf_plan_traffic(plan, &t->sent[self], &t->rounds[self]);
    for (size_t v = 0; v < plan->circuit.nodes.count; v++)
        t->sliced_values[self] += plan->layout.places[v].sliced;
    if (self != 2)
        return TRF_OK;
    trf_plan_cost(plan, &t->cost);
    return trf_read(plan, "y", TRF_F64, t->y, (size_t)t->count);
}

static trf_status play(trf_party *party, void *user) {
    trial *t = user;
    int self = trf_party_number(party);
    if (t->failing_slice && self == t->failing_party)
        plant_failure(t, party->device);
    trf_plan *plan = trf_compile(party, t->graph);
    trf_status status = plan ? run_plan(t, plan, self) : trf_party_error(party)->status;
    t->errors[self] = *trf_party_error(party);
    trf_plan_free(plan);
    return status;
}

static void make_parties(const trial *t, trf_party *parties[3]) {
    const trf_options options = *TRF_OPTIONS(.threads = t->threads ? t->threads : 1);
    if (t->networked) {
        trf_key *keys[3];
        trf_cluster *cluster = trf_cluster_local(keys, NULL);
        assert_non_null(cluster);
        for (int p = 0; p < 3; p++) {
            parties[p] = trf_party_join(cluster, p, keys[p], &options, NULL);
            assert_non_null(parties[p]);
            trf_key_free(keys[p]);
        }
        trf_cluster_free(cluster);
    } else {
        assert_int_equal(trf_party_simulated(&options, parties, NULL), TRF_OK);
    }
    for (int p = 0; t->devices && p < 3; p++)
        trf_party_use_device(parties[p], test_device_named(t->devices, p));
}

/* Runs the model, and checks every element if that succeeds. */
static trf_status run(trial *t) {
    double *values = calloc(3 * (size_t)t->count, sizeof *values);
    assert_non_null(values);
    uint64_t seed = (uint64_t)t->count;
    for (int64_t i = 0; i < 2 * t->count; i++)
        values[i] = round(test_uniform(&seed, -64, 64)) / 16;
    t->a = values;
    t->b = t->a + t->count;
    t->y = t->b + t->count;
    t->graph = model(t->count);
    t->cost.size = sizeof t->cost;
    trf_party *parties[3];
    make_parties(t, parties);
    trf_status status = trf_run_parties(parties, play, t, NULL);
    int64_t wrong = 0;
    for (int64_t i = 0; !status && i < t->count; i++)
        wrong += fabs(t->y[i] - (fmax(t->a[i] * t->b[i], 0) * t->a[i] + t->b[i])) > 1e-4;
    free(values);
    trf_graph_free(t->graph);
    assert_int_equal(wrong, 0);
    return status;
}

static void expect_success(trial *t) {
    if (run(t))
        fail_msg("%s; %s; %s", t->errors[0].message, t->errors[1].message, t->errors[2].message);
    assert_int_equal(t->sent[0] + t->sent[1] + t->sent[2], t->cost.bytes);
    assert_int_equal(t->rounds[2], t->cost.rounds); /* the recipient's is the longest chain */
}

static void every_size_around_a_slices_edge_is_right(void **state) {
    (void)state;
    static const int beyond[] = {-1, 0, 1, 63, 257};
    for (int slices = 1; slices <= 3; slices++)
        for (size_t i = 0; i < sizeof beyond / sizeof *beyond; i++) {
            trial t = {.count = slices * SLICE + beyond[i]};
            expect_success(&t);
            for (int p = 0; p < 3; p++)
                assert_int_equal(t.sliced_values[p] > 0, t.count > SLICE);
        }
}

static void threads_share_a_slice(void **state) {
    (void)state;
    trial t = {.count = 2 * SLICE_OF_TWO_THREADS + 321, .threads = 2};
    expect_success(&t);
    assert_true(t.sliced_values[0] > 0);
}

/* A GPU has two slices under way, so only a longer value can do with less than all its memory. */
static void a_gpu_streams_too(void **state) {
    (void)state;
    static const int64_t counts[] = {TEST_GPU_SLICE + 1, 2 * TEST_GPU_SLICE, 2 * TEST_GPU_SLICE + 1,
                                     4 * TEST_GPU_SLICE - 63};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        trial t = {.count = counts[i], .devices = test_gpu_name()};
        expect_success(&t);
        for (int p = 0; p < 3; p++)
            assert_int_equal(t.sliced_values[p] > 0, t.count > 2 * TEST_GPU_SLICE);
    }
}

/* At this size the bit planes of a comparison are streamed too, several in a bundle. */
static void devices_with_other_slices_understand_each_other(void **state) {
    (void)state;
    static const char *const mixes[] = {"opaque,cpu,emulated", "cpu,emulated,opaque"};
    for (size_t i = 0; i < sizeof mixes / sizeof *mixes; i++)
        expect_success(&(trial){.count = 5 * SLICE + 77, .devices = mixes[i]});
}

static void rounds_larger_than_the_window_do_not_deadlock(void **state) {
    (void)state;
    expect_success(&(trial){.count = LONG});
    expect_success(&(trial){.count = LONG, .networked = true});
    expect_success(&(trial){.count = LONG, .devices = "cpu,opaque,opaque"});
    expect_success(&(trial){.count = LONG, .networked = true, .devices = "opaque"});
}

static void a_party_that_fails_in_mid_stream_is_named(void **state) {
    (void)state;
    static const char *const blame[] = {"party 0 gave up", "party 1 gave up", "party 2 gave up"};
    for (int culprit = 0; culprit < 3; culprit++)
        for (int networked = 0; networked < 2; networked++) {
            trial t = {LONG, networked, .failing_party = culprit, .failing_slice = 50};
            assert_int_equal(run(&t), TRF_ERROR_DEVICE);
            for (int p = 0; p < 3; p++)
                assert_non_null(strstr(t.errors[p].message,
                                       p == culprit ? "the device broke" : blame[culprit]));
        }
}

/* The emulator checks that both lanes are idle when their memory is released. */
static void a_gpu_that_fails_in_mid_stream_is_left_in_order(void **state) {
    (void)state;
    for (int slice = 2; slice <= 3; slice++) {
        trial t = {4 * TEST_GPU_SLICE, .devices = test_gpu_name(), .failing_slice = slice};
        assert_int_equal(run(&t), TRF_ERROR_DEVICE);
        assert_non_null(strstr(t.errors[0].message, "the device broke"));
    }
}

/* A product's two shares are its result, and nothing else of its size needs memory. */
static void a_product_keeps_no_message_whole(void **state) {
    (void)state;
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_parameter(g, "x", TRF_SHAPE(LONG),
                                  TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .frozen = true));
    trf_tensor *y = trf_parameter(g, "y", TRF_SHAPE(LONG),
                                  TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .frozen = true));
    trf_output_shared(trf_mul(x, y), "product");
    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(TRF_OPTIONS(.threads = 1), parties, NULL), TRF_OK);
    for (int p = 0; p < 3; p++) {
        trf_plan *plan = trf_compile(parties[p], g);
        assert_non_null(plan);
        assert_in_range(plan->layout.run_words, 2 * LONG, 2 * LONG + 8 * SLICE);
        trf_plan_free(plan);
        trf_party_free(parties[p]);
    }
    trf_graph_free(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_around_a_slices_edge_is_right),
        cmocka_unit_test(threads_share_a_slice),
        cmocka_unit_test(a_gpu_streams_too),
        cmocka_unit_test(devices_with_other_slices_understand_each_other),
        cmocka_unit_test(rounds_larger_than_the_window_do_not_deadlock),
        cmocka_unit_test(a_party_that_fails_in_mid_stream_is_named),
        cmocka_unit_test(a_gpu_that_fails_in_mid_stream_is_left_in_order),
        cmocka_unit_test(a_product_keeps_no_message_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
