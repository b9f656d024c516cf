/* The model of time, on cases that can be worked out by hand. No test here reads a clock. */
#include <math.h>

#include "plan/playback.h"
#include "support/parties.h"
#include "support/testing.h"

#define SCRIPT(...)                                                                                \
    {                                                                                              \
        (trf_activity[]){__VA_ARGS__},                                                             \
            sizeof((trf_activity[]){__VA_ARGS__}) / sizeof(trf_activity), 0                        \
    }
#define WORK(s)                                                                                    \
    { .kind = TRF_ACTIVITY_WORK, .seconds = (s) }
#define SEND(to, n)                                                                                \
    { .kind = TRF_ACTIVITY_SEND, .peer = (to), .bytes = (n) }
#define RECEIVE(from, n)                                                                           \
    { .kind = TRF_ACTIVITY_RECEIVE, .peer = (from), .bytes = (n) }

static void assert_takes(const trf_script scripts[3], int runs, trf_stage stage, double expected) {
    double seconds;
    assert_int_equal(trf_play(scripts, runs, stage, &seconds, &(trf_error){0}), TRF_OK);
    assert_float_equal(seconds, expected, 1e-6);
}

static void parties_share_the_cores_that_they_need(void **state) {
    (void)state;
    const trf_script scripts[3] = {SCRIPT(WORK(2)), SCRIPT(WORK(1), WORK(1)), SCRIPT(WORK(6))};
    assert_takes(scripts, 1, (trf_stage){1, 0, 3}, 6);
    assert_takes(scripts, 1, (trf_stage){1, 0, 2}, 3 + 4);
    assert_takes(scripts, 2, (trf_stage){1, 0, 1}, 20);
}

static void a_link_sends_while_its_sender_works(void **state) {
    (void)state;
    const trf_script scripts[3] = {SCRIPT(SEND(1, 30), WORK(1), SEND(1, 10), WORK(2)),
                                   SCRIPT(RECEIVE(0, 5), WORK(0.5), RECEIVE(0, 35), WORK(1))};
    assert_takes(scripts, 1, (trf_stage){10, 7, 3}, 4 + 7 + 1);
    assert_takes(scripts, 1, (trf_stage){INFINITY, 7, 3}, 1 + 7 + 1);
    assert_takes(scripts, 3, (trf_stage){10, 7, 3}, 3 * 4 + 7 + 1);
}

static void each_answer_costs_the_latency_and_a_dealer_costs_it_once(void **state) {
    (void)state;
    const trf_script scripts[3] = {SCRIPT(RECEIVE(2, 1), SEND(1, 1), RECEIVE(1, 1)),
                                   SCRIPT(RECEIVE(0, 1), SEND(0, 1)), SCRIPT(SEND(0, 1))};
    assert_takes(scripts, 5, (trf_stage){INFINITY, 1, 3}, 1 + 5 * 2);

    const trf_script stuck[3] = {SCRIPT(RECEIVE(1, 2)), SCRIPT(SEND(0, 1))};
    assert_int_equal(trf_play(stuck, 1, (trf_stage){1, 0, 3}, &(double){0}, &(trf_error){0}),
                     TRF_ERROR_INTERNAL);
}

static trf_estimate estimate(trf_plan *plan, const trf_estimate_options *setting, int64_t runs) {
    trf_estimate e = {.size = sizeof e};
    assert_int_equal(trf_plan_estimate(plan, setting, runs, &e), TRF_OK);
    assert_true(e.computing > 0 && e.sending >= 0 && e.waiting >= 0);
    assert_float_equal((e.computing + e.sending + e.waiting) / e.seconds, 1, 1e-6);
    return e;
}

static void assert_near(double got, double expected, double share) {
    if (fabs(got - expected) > share * expected)
        fail_msg("%g is not within %g of %g", got, share, expected);
}

static void whatever_is_scarce_decides_a_plans_time(void **state) {
    (void)state;
    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(NULL, parties, NULL), TRF_OK);
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(512, 512), TRF_PARTY(1));
    trf_tensor *w = trf_input(g, "w", TRF_SHAPE(512, 512), TRF_PARTY(0));
    trf_output(trf_relu(trf_matmul(x, w)), "y", TRF_PARTY(1));
    trf_plan *plan = trf_compile(parties[2], g);
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);

    assert_near(estimate(plan, TRF_ESTIMATE_OPTIONS(.latency = 1e3), 1).waiting,
                1e3 * (double)cost.rounds, 1e-3);
    double busiest = 0, all = 0;
    for (int from = 0; from < 3; from++)
        for (int to = 0; to < 3; to++)
            busiest = fmax(busiest, (double)cost.link_bytes[from][to]);
    double sending = estimate(plan, TRF_ESTIMATE_OPTIONS(.bandwidth = 1), 1).sending;
    assert_true(sending > 0.999 * busiest && sending < (double)cost.bytes);

    for (int p = 0; p < 3; p++)
        all += (double)cost.multiply_adds[p];
    double shared =
        estimate(plan, TRF_ESTIMATE_OPTIONS(.gemm_rate = 1, .shared_cores = 1), 1).seconds;
    assert_near(shared, all, 0.25);
    assert_true(estimate(plan, TRF_ESTIMATE_OPTIONS(.gemm_rate = 1), 1).seconds < 0.9 * shared);
    assert_near(
        estimate(plan, TRF_ESTIMATE_OPTIONS(.gemm_rate = 1, .shared_cores = 1), 1000).seconds,
        1000 * shared, 1e-3);

    trf_estimate e = {.size = sizeof e};
    assert_int_equal(trf_plan_estimate(plan, TRF_ESTIMATE_OPTIONS(.latency = NAN), 1, &e),
                     TRF_ERROR_INPUT);
    assert_int_equal(trf_plan_estimate(plan, NULL, -1, &e), TRF_ERROR_INPUT);
    assert_int_equal(trf_plan_estimate(NULL, NULL, 1, &e), TRF_ERROR_INPUT);
    trf_plan_free(plan);
    trf_graph_free(g);
    for (int p = 0; p < 3; p++)
        trf_party_free(parties[p]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parties_share_the_cores_that_they_need),
        cmocka_unit_test(a_link_sends_while_its_sender_works),
        cmocka_unit_test(each_answer_costs_the_latency_and_a_dealer_costs_it_once),
        cmocka_unit_test(whatever_is_scarce_decides_a_plans_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
