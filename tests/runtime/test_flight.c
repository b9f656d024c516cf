/* Batches in flight: the contract of the second half of batch.h. */
#include <string.h>

#include "runtime/plan.h"
#include "support/parties.h"
#include "support/testing.h"

enum { WIDTH = 4, TABLE = 3, MOST = 20, HEARD = 1 << 16 };

static const double weights[WIDTH] = {0.5, -1.25, 2, 3000};
static const double table[TABLE] = {0.25, -4, 8};

/* y = relu(x w) p + table[i], with a secret x, a public p, and an index i that its owner expands.
 */
static trf_graph *model(void) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(WIDTH), TRF_PARTY(1));
    trf_tensor *p = trf_input(g, "p", TRF_SHAPE(1), TRF_PUBLIC);
    trf_tensor *i = trf_input_kind(g, "i", TRF_SHAPE(1), TRF_PARTY(2), TRF_INTEGER);
    trf_tensor *w = trf_weight(g, "w", TRF_SHAPE(WIDTH), TRF_PARTY(0), TRF_F64, weights);
    trf_tensor *t = trf_weight(g, "t", TRF_SHAPE(TABLE), TRF_PARTY(0), TRF_F64, table);
    trf_tensor *y = trf_add(trf_mul(trf_relu(trf_mul(x, w)), p), trf_gather(t, i, 0));
    trf_output(y, "y", TRF_PARTY(1));
    return g;
}

typedef struct trial {
    trf_flight_options options;
    int64_t batches;
    int64_t overflowing; /* one more than the number of a batch that overflows */
    bool all_alike;

    /* What party 1 finds. */
    int64_t in_flight, fed, read;
    trf_cost cost;
    uint64_t rounds, sent[3];
    double y[MOST][WIDTH];
    trf_status verdicts[MOST];
    uint8_t heard[HEARD];
    size_t heard_bytes;
} trial;

static double x_of(int64_t batch, int column) {
    return (double)((batch * 7 + (int64_t)column * 3) % 11 - 4) / 64;
}

static trf_status feed(void *user, trf_plan *plan, int64_t batch) {
    trial *t = user;
    int self = trf_party_number(plan->party);
    if (self == 1 && t->fed++ != batch)
        return TRF_ERROR_INTERNAL;
    batch = t->all_alike ? 0 : batch;
    double x[WIDTH], p = 1 + (double)batch / 16, i = (double)(batch % TABLE);
    for (int column = 0; column < WIDTH; column++)
        x[column] = batch + 1 == t->overflowing ? 1e7 : x_of(batch, column);
    trf_status status = trf_feed(plan, "p", TRF_F64, &p, 1);
    if (!status && self == 1)
        status = trf_feed(plan, "x", TRF_F64, x, WIDTH);
    return status || self != 2 ? status : trf_feed(plan, "i", TRF_F64, &i, 1);
}

static trf_status take(void *user, trf_plan *plan, int64_t batch) {
    trial *t = user;
    if (trf_party_number(plan->party) != 1)
        return TRF_OK;
    t->verdicts[batch] = trf_read(plan, "y", TRF_F64, t->y[batch], WIDTH);
    return t->read++ == batch ? TRF_OK : TRF_ERROR_INTERNAL;
}

static void overhear(void *user, int peer, const void *data, size_t bytes) {
    trial *t = user;
    if (peer == 0 && t->heard_bytes + bytes <= HEARD) {
        memcpy(t->heard + t->heard_bytes, data, bytes);
        t->heard_bytes += bytes;
    }
}

static trf_status play(trf_party *party, void *user) {
    trial *t = user;
    int self = trf_party_number(party);
    trf_graph *g = model();
    trf_plan *plan = trf_compile_batches(party, g, &t->options);
    trf_status status = trf_setup(plan);
    if (self == 1)
        trf_channel_watch(party->channel, overhear, t);
    if (!status)
        status = trf_run_batches(plan, t->batches, feed, take, t);
    uint64_t rounds;
    trf_plan_traffic(plan, &t->sent[self], &rounds);
    if (self == 1) {
        t->rounds = rounds;
        t->in_flight = trf_plan_in_flight(plan);
        t->cost.size = sizeof t->cost;
        trf_plan_cost(plan, &t->cost);
    }
    trf_plan_free(plan);
    trf_graph_free(g);
    return status ? status : trf_party_finish(party);
}

static void run(trial *t, int64_t batches, int64_t in_flight, const trf_options *options) {
    t->options = *TRF_FLIGHT_OPTIONS(.batches = batches, .in_flight = in_flight);
    t->batches = t->batches ? t->batches : batches;
    trf_error error = {0};
    if (test_parties(TEST_SECURE, options, play, t, &error))
        fail_msg("%s", error.message);
    assert_int_equal(t->fed, t->batches);
    assert_int_equal(t->read, t->batches);
}

static void assert_right(const trial *t, int64_t batch) {
    double expected[WIDTH];
    for (int column = 0; column < WIDTH; column++) {
        double product = x_of(batch, column) * weights[column];
        expected[column] =
            (product > 0 ? product : 0) * (1 + (double)batch / 16) + table[batch % TABLE];
    }
    assert_int_equal(t->verdicts[batch], TRF_OK);
    test_close("y", t->y[batch], expected, WIDTH);
}

static void each_batch_gets_its_own_result_in_the_rounds_of_one(void **state) {
    (void)state;
    const trf_options *exact = TRF_OPTIONS(.rounding = TRF_ROUNDING_EXACT);
    static trial alone, t;
    run(&alone, MOST, 1, exact);
    static const int64_t cases[][4] = {/* batches, allowed in flight, in flight, runs */
                                       {1, 8, 1, 1},
                                       {2, 8, 2, 1},
                                       {3, 2, 2, 2},
                                       {20, 9, 7, 3},
                                       {20, 20, 20, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        t = (trial){0};
        run(&t, cases[i][0], cases[i][1], exact);
        assert_int_equal(t.in_flight, cases[i][2]);
        assert_int_equal(t.rounds, alone.rounds / MOST * (uint64_t)cases[i][3]);
        assert_true(t.cost.bytes <= alone.cost.bytes * (uint64_t)t.in_flight);
        assert_int_equal(t.sent[0] + t.sent[1] + t.sent[2], t.cost.bytes * (uint64_t)cases[i][3]);
        assert_int_equal(t.cost.setup_bytes, alone.cost.setup_bytes);
        assert_memory_equal(t.y, alone.y, (size_t)t.batches * sizeof *t.y);
        for (int64_t batch = 0; batch < t.batches; batch++)
            assert_right(&t, batch);
    }
}

static void a_plan_takes_fewer_batches_than_it_has_copies(void **state) {
    (void)state;
    static trial t = {.batches = 2};
    run(&t, 5, 5, NULL);
    assert_int_equal(t.in_flight, 5);
    assert_right(&t, 0);
    assert_right(&t, 1);
}

static void an_overflow_spoils_only_its_own_batch(void **state) {
    (void)state;
    static trial t;
    for (int64_t bad = 0; bad < 3; bad++) {
        t = (trial){.overflowing = bad + 1};
        run(&t, 5, 3, NULL);
        assert_int_equal(t.verdicts[bad], TRF_ERROR_RANGE);
        assert_memory_equal(t.y[bad], (double[WIDTH]){0}, sizeof *t.y);
        for (int64_t batch = 0; batch < 5; batch++)
            if (batch != bad)
                assert_right(&t, batch);
    }
}

/* Two copies with the same pads would send the same words for the same inputs. */
static void equal_batches_send_different_words(void **state) {
    (void)state;
    static trial t = {.all_alike = true};
    run(&t, 2, 2, TRF_OPTIONS(.seed = 1));
    assert_in_range(t.heard_bytes, 100, HEARD - 1000);
    for (size_t at = 0; at + 8 <= t.heard_bytes; at++)
        assert_null(memmem(t.heard + at + 1, t.heard_bytes - at - 1, t.heard + at, 8));
}

/* ---- How many ---- */

static int64_t copies(trf_graph *g, const trf_flight_options *options, trf_cost *cost) {
    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(NULL, parties, NULL), TRF_OK);
    int64_t counts[3];
    for (int p = 0; p < 3; p++) {
        trf_plan *plan = trf_compile_batches(parties[p], g, options);
        counts[p] = trf_plan_in_flight(plan);
        *cost = (trf_cost){.size = sizeof *cost};
        trf_plan_cost(plan, cost);
        if (counts[p] > 1)
            assert_int_equal(trf_run(plan), TRF_ERROR_INPUT);
        trf_plan_free(plan);
        trf_party_free(parties[p]);
        assert_int_equal(counts[p], counts[0]);
    }
    return counts[0];
}

static void memory_bounds_the_copies_whatever_the_data(void **state) {
    (void)state;
    trf_graph *g = trf_graph_new();
    trf_output(trf_relu(trf_input(g, "x", TRF_SHAPE(500000), TRF_PARTY(1))), "y", TRF_PARTY(1));
    trf_cost cost;
    int64_t before = 0;
    for (uint64_t memory = 10000000; memory < 1000000000; memory *= 3) {
        int64_t count =
            copies(g, TRF_FLIGHT_OPTIONS(.batches = INT64_MAX, .in_flight = 1000, .memory = memory),
                   &cost);
        assert_true(count >= before && count >= 1);
        for (int p = 0; count > 1 && p < 3; p++)
            assert_true(cost.memory[p] <= memory);
        before = count;
    }
    assert_in_range(before, 10, 999);
    /* On one host, a batch of this size has too little to gain. */
    assert_int_equal(copies(g, TRF_FLIGHT_OPTIONS(.batches = 100000), &cost), 1);
    trf_graph_free(g);
}

static void copies_follow_the_latency_and_need_independent_runs(void **state) {
    (void)state;
    trf_graph *g = model();
    trf_cost cost;
    assert_int_equal(copies(g, NULL, &cost), 1);
    int64_t near = copies(g, TRF_FLIGHT_OPTIONS(.batches = 20000), &cost);
    assert_in_range(near, 1, 10000);
    assert_int_equal(copies(g, TRF_FLIGHT_OPTIONS(.batches = 20000, .latency = 0.0009), &cost),
                     near);
    assert_int_equal(copies(g, TRF_FLIGHT_OPTIONS(.batches = 20000, .latency = 0.02), &cost),
                     20000);
    assert_int_equal(copies(g, TRF_FLIGHT_OPTIONS(.batches = 20, .latency = 0.02), &cost), 20);
    assert_int_equal(copies(g, TRF_FLIGHT_OPTIONS(.batches = 20, .in_flight = -1), &cost), 0);
    trf_tensor *steps =
        trf_parameter(g, "steps", TRF_SHAPE(1), TRF_PARAMETER_OPTIONS(.dtype = TRF_F64));
    trf_assign(steps, trf_add(steps, trf_number(g, 1)));
    assert_int_equal(copies(g, TRF_FLIGHT_OPTIONS(.batches = 20, .in_flight = 4), &cost), 1);
    trf_graph_free(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_batch_gets_its_own_result_in_the_rounds_of_one),
        cmocka_unit_test(a_plan_takes_fewer_batches_than_it_has_copies),
        cmocka_unit_test(an_overflow_spoils_only_its_own_batch),
        cmocka_unit_test(equal_batches_send_different_words),
        cmocka_unit_test(memory_bounds_the_copies_whatever_the_data),
        cmocka_unit_test(copies_follow_the_latency_and_need_independent_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
