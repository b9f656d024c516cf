/* A training job whose parties compute on different devices. Under one seed every party's shares
 * must be those of a job on three CPUs. The GPU is the emulator or real (support/devices.h). */
#include "runtime/party.h"
#include "runtime/simulate.h"
#include "support/devices.h"
#include "support/opaque_device.h"
#include "support/testing.h"

#include "base/error.h"
#include "trefoil/trefoil.h"

#include <stdio.h>
#include <string.h>

enum { STEPS = 4, BATCH = 6, PIXELS = BATCH * 8 * 8, CLASSES = 10, SCORES = BATCH * CLASSES };

typedef struct outcome {
    uint64_t shares[3][STEPS][2][SCORES];
    double scores[STEPS][SCORES];
} outcome;

typedef struct training {
    trf_graph *graph;
    outcome result;
    bool watches_bus;
    bus_traffic bus[3]; /* of the last step, like those below */
    trf_channel_counters link[3];
} training;

static trf_tensor *parameter(trf_graph *g, const char *name, trf_shape shape) {
    return trf_parameter(g, name, shape,
                         TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .init = TRF_INIT_XAVIER));
}

/* It needs every kind of kernel. */
static trf_graph *build_model(void) {
    trf_graph *g = trf_graph_new();
    trf_tensor *images = trf_input(g, "images", TRF_SHAPE(BATCH, 1, 8, 8), TRF_PARTY(1));
    trf_tensor *ids = trf_input_kind(g, "ids", TRF_SHAPE(BATCH), TRF_PARTY(2), TRF_INTEGER);
    trf_tensor *weights[] = {parameter(g, "conv", TRF_SHAPE(8, 1, 3, 3)),
                             parameter(g, "dense", TRF_SHAPE(72, CLASSES))};
    trf_tensor *x = trf_max_pool(trf_conv(images, weights[0], NULL),
                                 TRF_WINDOW(.kernel = {2, 2}, .stride = {2, 2}));
    x = trf_matmul(trf_reshape(trf_relu(x), TRF_SHAPE(BATCH, -1)), weights[1]);
    x = trf_add(x, trf_gather(parameter(g, "table", TRF_SHAPE(300, CLASSES)), ids, 0));
    trf_tensor *scores = trf_softmax(x, -1), *gradients[2];
    trf_gradients(trf_slice(scores, 1, 0, 1, 1), NULL, weights, 2, gradients);
    for (int i = 0; i < 2; i++)
        trf_assign(weights[i], trf_add(weights[i], trf_scale(gradients[i], 0.05)));
    trf_output(scores, "scores", TRF_PARTY(1));
    trf_output_shared(scores, "shares");
    return g;
}

static trf_status feed(trf_party *party, trf_plan *plan) {
    uint64_t seed = 5;
    double images[PIXELS];
    for (int i = 0; i < PIXELS; i++)
        images[i] = test_uniform(&seed, 0, 1);
    if (party->number == 1)
        return trf_feed(plan, "images", TRF_F64, images, PIXELS);
    const int32_t ids[BATCH] = {0, 299, 7, 7, 128, 255};
    return party->number == 2 ? trf_feed(plan, "ids", TRF_I32, ids, BATCH) : TRF_OK;
}

static trf_status take_step(trf_party *party, trf_plan *plan, training *t, int step) {
    int p = party->number;
    if (t->watches_bus)
        (void)opaque_device_traffic(party->device);
    TRF_TRY(trf_run(plan));
    if (t->watches_bus)
        t->bus[p] = opaque_device_traffic(party->device);
    t->link[p] = trf_channel_count(party->channel);
    uint64_t(*shares)[SCORES] = t->result.shares[p][step];
    TRF_TRY(trf_read_shares(plan, "shares", shares[0], shares[1], SCORES, NULL));
    return p == 1 ? trf_read(plan, "scores", TRF_F64, t->result.scores[step], SCORES) : TRF_OK;
}

static trf_status train(trf_party *party, void *user) {
    trf_plan *plan = trf_compile(party, ((training *)user)->graph);
    trf_status status = plan ? feed(party, plan) : party->error.status;
    for (int step = 0; !status && step < STEPS; step++)
        status = take_step(party, plan, user, step);
    trf_plan_free(plan);
    return status;
}

static void train_on(const char *devices, training *t) {
    *t = (training){build_model(), .watches_bus = !strcmp(devices, "opaque")};
    trf_party *parties[3];
    trf_error error = {0};
    assert_int_equal(trf_party_simulated(TRF_OPTIONS(.seed = 11), parties, &error), TRF_OK);
    for (int p = 0; p < 3; p++)
        trf_party_use_device(parties[p], test_device_named(devices, p));
    if (trf_run_parties(parties, train, t, &error))
        fail_msg("on %s: %s", devices, error.message);
    trf_graph_free(t->graph);
}

static void any_devices_give_the_bits_of_the_cpu(void **state) {
    (void)state;
    static training expected, got;
    train_on("cpu", &expected);
    for (int i = 0; i < SCORES; i += CLASSES) /* the steps raise the first class's score */
        assert_true(expected.result.scores[STEPS - 1][i] > expected.result.scores[0][i]);

    const char *gpu = test_gpu_name(), *jobs[][3] = {{gpu, gpu, gpu},
                                                     {gpu, "cpu", "opaque"},
                                                     {"opaque", gpu, "cpu"},
                                                     {"cpu", "opaque", gpu}};
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        char devices[64];
        (void)snprintf(devices, sizeof devices, "%s,%s,%s", jobs[i][0], jobs[i][1], jobs[i][2]);
        train_on(devices, &got);
        assert_memory_equal(&got.result, &expected.result, sizeof got.result);
    }
}

static void only_messages_inputs_and_outputs_cross_the_bus(void **state) {
    (void)state;
    static training t;
    train_on("opaque", &t);
    const size_t inputs[3] = {0, PIXELS, BATCH}, outputs[3] = {2 * SCORES, 3 * SCORES, 2 * SCORES};
    const size_t alarms[3] = {0, 1, 0}; /* the guard's bit, for the party that learns a result */
    for (int p = 0; p < 3; p++) {
        assert_int_equal(t.bus[p].uploaded, t.link[p].received + 8 * inputs[p]);
        assert_int_equal(t.bus[p].downloaded, t.link[p].sent + 8 * (outputs[p] + alarms[p]));
        assert_int_equal(t.bus[p].pageable, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_devices_give_the_bits_of_the_cpu),
        cmocka_unit_test(only_messages_inputs_and_outputs_cross_the_bus)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
