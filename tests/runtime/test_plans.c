/* The contracts of plan.h and party.h. */
#include <math.h>
#include <string.h>

#include "runtime/party.h"
#include "support/parties.h"
#include "support/testing.h"

static void assert_error(const trf_error *error, trf_status status, const char *text) {
    if (error->status != status || !strstr(error->message, text))
        fail_msg("status %d, \"%s\"; wanted %d, \"%s\"", error->status, error->message, status,
                 text);
}

static trf_graph *product_graph(trf_parties second_owner) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(2, 2), TRF_PARTY(0));
    trf_tensor *y = trf_input(g, "y", TRF_SHAPE(2), second_owner);
    trf_graph_layer(g, "product");
    trf_output(trf_mul(x, y), "z", TRF_PARTY(1));
    return g;
}

static void bad_inputs_are_refused_by_position_and_never_by_value(void **state) {
    (void)state;
    const struct {
        double value;
        const char *text;
    } cases[] = {{NAN, "'x': the value at [1,0] is NaN"},
                 {-INFINITY, "[1,0] is infinite"},
                 {31415926, "[1,0] is too large: the limit at this precision is 2^24"}};
    trf_graph *g = product_graph(TRF_PARTY(2));
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        test_job job = {.graph = g,
                        .inputs = (test_array[]){{"x", (double[]){1, 2, cases[i / 2].value, 4}},
                                                 {"y", (double[]){1, 2}},
                                                 {0}}};
        (void)test_try(i % 2 ? TEST_SECURE : TEST_PLAIN, &job);
        assert_error(&job.error, TRF_ERROR_RANGE, cases[i / 2].text);
        assert_null(strstr(job.error.message, "314"));
    }
    trf_graph_free(g);
}

static void plain_mode_names_the_node_that_overflows(void **state) {
    (void)state;
    trf_graph *g = product_graph(TRF_PARTY(2));
    /* The second product is 2^28, which wraps around the ring to exactly zero. */
    const double pairs[][2] = {{1231234, 1231235}, {16384, 16384}, {4097, 4096}};
    for (int i = 0; i < 3; i++) {
        test_job job = {.graph = g,
                        .inputs = (test_array[]){{"x", (double[]){1, 2, pairs[i][0], 4}},
                                                 {"y", (double[]){pairs[i][1], 2}},
                                                 {0}}};
        (void)test_try(TEST_PLAIN, &job);
        assert_error(&job.error, TRF_ERROR_RANGE, "product: mul (node 2, shape [2,2]) overflows");
    }
    trf_graph_free(g);
}

static trf_status misuse(trf_party *party, void *user) {
    trf_error *errors = (trf_error *)user + 5 * (size_t)trf_party_number(party);
    trf_graph *g = product_graph(TRF_PARTY(2));
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    double values[4] = {1, 2, 3, 4};
    int failed = trf_feed(plan, "x", TRF_F64, values, 3) != TRF_OK;
    errors[0] = *trf_party_error(party);
    failed += trf_feed(plan, "w", TRF_F64, values, 4) != TRF_OK;
    errors[1] = *trf_party_error(party);
    failed += trf_read(plan, "z", TRF_F64, values, 4) != TRF_OK;
    errors[2] = *trf_party_error(party);
    if (trf_party_number(party) != 1) {
        failed += trf_run(plan) != TRF_OK;
        errors[3] = *trf_party_error(party);
    }
    /* None of that has put the parties out of step. */
    trf_status status = failed < 3 ? TRF_ERROR_INTERNAL : TRF_OK;
    if (!status && trf_party_number(party) != 1)
        status = trf_feed(plan, trf_party_number(party) ? "y" : "x", TRF_F64, values,
                          trf_party_number(party) ? 2 : 4);
    if (!status)
        status = trf_run(plan);
    if (!status &&
        (trf_read(plan, "z", TRF_F64, values, 4) == TRF_OK) != (trf_party_number(party) == 1))
        status = TRF_ERROR_INTERNAL;
    if (!status && trf_party_number(party) == 1 && values[3] != 8)
        status = TRF_ERROR_INTERNAL;
    trf_plan_free(plan);
    return status;
}

static void misuse_is_named_and_can_be_mended(void **state) {
    (void)state;
    static trf_error errors[15], error;
    assert_int_equal(test_parties(TEST_SECURE, NULL, misuse, errors, &error), TRF_OK);
    assert_error(&errors[0], TRF_ERROR_INPUT, "has the shape [2,2], not 3 elements");
    assert_error(&errors[1], TRF_ERROR_INPUT, "no input named 'w'");
    assert_error(&errors[2], TRF_ERROR_INPUT, "the output 'z' is not party 0's");
    assert_error(&errors[3], TRF_ERROR_INPUT, "the input 'x' has not been fed");
    assert_error(&errors[5], TRF_ERROR_INPUT, "the input 'x' is not party 1's");
    assert_error(&errors[7], TRF_ERROR_INPUT, "needs a successful run first");
}

typedef struct quarrel {
    enum { OTHER_PLAN, OTHER_PRECISION, OTHER_PUBLIC_INPUT, OTHER_THIRD, ONE_MORE, NOTHING } about;
    trf_error errors[3];
    size_t received[3];
} quarrel;

enum { BALLOT_BYTES = 32 + 3 * 4 }; /* a digest and the round trips */

static void count_bytes(void *user, int peer, const void *data, size_t bytes) {
    (void)peer, (void)data;
    *(size_t *)user += bytes;
}

static trf_status disagree(trf_party *party, void *user) {
    quarrel *q = user;
    int self = trf_party_number(party);
    if (q->about == OTHER_PRECISION && self == 2)
        party->options.precision = 16;
    trf_channel_watch(party->channel, count_bytes, &q->received[self]);
    trf_graph *g = product_graph(q->about == OTHER_PLAN && self == 2 ? TRF_PARTY(1) : TRF_PUBLIC);
    trf_plan *plan = trf_compile(party, g);
    double values[4] = {1, q->about == OTHER_PUBLIC_INPUT && self == 2 ? 3 : 2, 3, 4};
    trf_status status = self ? TRF_OK : trf_feed(plan, "x", TRF_F64, values, 4);
    if (!status && !(q->about == OTHER_PLAN && self == 2))
        status = trf_feed(plan, "y", TRF_F64, values, 2);
    if (!status)
        status = trf_run(plan);
    if (!status)
        status = trf_party_finish(party);
    q->errors[self] = *trf_party_error(party);
    trf_plan_free(plan);
    trf_graph_free(g);
    return status;
}

static void parties_that_differ_say_how_before_any_share_is_sent(void **state) {
    (void)state;
    static quarrel q;
    trf_error error = {0};
    assert_int_equal(test_parties(TEST_SECURE, NULL, disagree, &q, &error), TRF_ERROR_PEER);
    assert_error(&q.errors[1], TRF_ERROR_PEER, "party 2 disagrees with party 1 on the plan");
    assert_error(&q.errors[2], TRF_ERROR_PEER, "parties 0 and 1 disagree with party 2 on the plan");
    /* all at once, and then the precision, the rounding, the guard, the formats and the plan */
    assert_int_equal(q.received[1], 2 * 6 * BALLOT_BYTES);

    q = (quarrel){.about = OTHER_PRECISION};
    assert_int_equal(test_parties(TEST_SECURE, NULL, disagree, &q, &error), TRF_ERROR_PEER);
    assert_error(&q.errors[0], TRF_ERROR_PEER, "party 2 disagrees with party 0 on the precision");
}

/* The third of four proposals differs at party 0, or party 0 has a fifth, or neither. */
static trf_status propose_some(trf_party *party, void *user) {
    quarrel *q = user;
    int self = trf_party_number(party), numbers[3] = {0};
    static const char *const names[] = {"one", "two", "three", "four", "five"};
    trf_channel_watch(party->channel, count_bytes, &q->received[self]);
    trf_status status = TRF_OK;
    for (int i = 0; !status && i < 4 + (q->about == ONE_MORE && !self); i++) {
        int value = i + (q->about == OTHER_THIRD && !self && i == 2);
        status = trf_party_propose(party, names[i], &value, sizeof value);
    }
    numbers[self] = 10 + self;
    if (!status)
        status = trf_party_gather(party, numbers, sizeof *numbers);
    q->errors[self] = *trf_party_error(party);
    if (!status && memcmp(numbers, (int[]){10, 11, 12}, sizeof numbers) != 0)
        status = TRF_ERROR_INTERNAL;
    return status ? status : trf_party_finish(party);
}

static void proposals_take_one_exchange_before_the_next_step(void **state) {
    (void)state;
    static quarrel q = {.about = NOTHING};
    trf_error error = {0};
    assert_int_equal(test_parties(TEST_SECURE, NULL, propose_some, &q, &error), TRF_OK);
    assert_int_equal(q.received[1], 2 * (BALLOT_BYTES + sizeof(int)));

    q = (quarrel){.about = OTHER_THIRD};
    assert_int_equal(test_parties(TEST_SECURE, NULL, propose_some, &q, &error), TRF_ERROR_PEER);
    assert_error(&q.errors[0], TRF_ERROR_PEER, "parties 1 and 2 disagree with party 0 on three");
    assert_error(&q.errors[2], TRF_ERROR_PEER, "party 0 disagrees with party 2 on three");

    q = (quarrel){.about = ONE_MORE};
    assert_int_equal(test_parties(TEST_SECURE, NULL, propose_some, &q, &error), TRF_ERROR_PEER);
    assert_error(&q.errors[0], TRF_ERROR_PEER, "disagree with party 0 on five");
    assert_error(&q.errors[1], TRF_ERROR_PEER, "party 0 disagrees with party 1 on what there is");
}

static void a_public_input_that_differs_fails_the_run(void **state) {
    (void)state;
    static quarrel q = {.about = OTHER_PUBLIC_INPUT};
    trf_error error = {0};
    assert_int_equal(test_parties(TEST_SECURE, NULL, disagree, &q, &error), TRF_ERROR_PEER);
    for (int p = 0; p < 3; p++)
        assert_int_equal(q.errors[p].status, TRF_ERROR_PEER);
}

static void options_past_their_limits_are_refused(void **state) {
    (void)state;
    trf_error error = {0};
    assert_null(trf_party_plain(TRF_OPTIONS(.precision = 31), &error));
    assert_error(&error, TRF_ERROR_INPUT, "10 to 24 fraction bits, not 31");

    trf_key *keys[3];
    error = (trf_error){0};
    trf_cluster *cluster = trf_cluster_local(keys, &error);
    assert_null(trf_party_join(cluster, 0, keys[0], TRF_OPTIONS(.seed = 1), &error));
    assert_error(&error, TRF_ERROR_INPUT, "a seed");
    for (int p = 0; p < 3; p++)
        trf_key_free(keys[p]);
    trf_cluster_free(cluster);
}

/* A program built against an earlier header passes a shorter struct. */
static void shorter_structs_are_read_and_written_within_their_size(void **state) {
    (void)state;
    trf_options options = {.size = offsetof(trf_options, precision), .precision = 99};
    trf_party *party = trf_party_plain(&options, NULL);
    trf_graph *g = product_graph(TRF_PUBLIC);
    trf_plan *plan = trf_compile(party, g);
    assert_non_null(plan);
    trf_cost cost = {.size = offsetof(trf_cost, memory), .bytes = 5, .memory = {77}};
    trf_plan_cost(plan, &cost);
    assert_int_equal(cost.bytes, 0);
    assert_int_equal(cost.memory[0], 77);
    trf_plan_free(plan);
    trf_graph_free(g);
    trf_party_free(party);
}

static void weights_are_shared_once_and_their_owner_does_their_arithmetic(void **state) {
    (void)state;
    trf_graph *g = trf_graph_new();
    /* 1e-12 is far below the precision, so only floating point gets its root right. */
    trf_tensor *w = trf_weight(g, "w", TRF_SHAPE(2), TRF_PARTY(0), TRF_F64, (double[]){1e-12, 4});
    trf_output(trf_add(trf_rsqrt(w), trf_input(g, "x", TRF_SHAPE(2), TRF_PARTY(1))), "y",
               TRF_PARTY(1));
    double y[2];
    test_job job = {.graph = g,
                    .runs = 3,
                    .inputs = (test_array[]){{"x", (double[]){1, 1}}, {0}},
                    .outputs = (test_array[]){{"y", y}, {0}}};
    test_run(TEST_SECURE, &job);
    test_within("y", y, (double[]){1000001, 1.5}, 2, 0, 0);
    assert_int_equal(job.cost.setup_bytes, 2 * 6); /* the 46 bits that are read of each */
    trf_graph_free(g);
}

static void memory_is_reused_unless_that_is_turned_off(void **state) {
    (void)state;
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_random(g, TRF_SHAPE(32, 32), 12);
    for (int i = 0; i < 20; i++)
        x = trf_tanh(trf_matmul(x, trf_offset(x, -0.5)));
    trf_output(x, "x", TRF_PARTY(0));
    static double results[2][32 * 32];
    test_job jobs[2];
    for (int off = 0; off < 2; off++) {
        jobs[off] = (test_job){.graph = g,
                               .options = TRF_OPTIONS(.seed = 3, .no_buffer_reuse = off),
                               .outputs = (test_array[]){{"x", results[off]}, {0}}};
        test_run(TEST_SECURE, &jobs[off]);
    }
    assert_memory_equal(results[0], results[1], sizeof results[0]);
    assert_true(10 * jobs[0].cost.memory[0] < jobs[1].cost.memory[0]);
    trf_graph_free(g);
}

static trf_status swap_parameters(trf_party *party, void *user) {
    trf_graph *g = trf_graph_new();
    trf_tensor *a =
        trf_parameter(g, "a", TRF_SHAPE(1), TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .value = 1));
    trf_tensor *b =
        trf_parameter(g, "b", TRF_SHAPE(1), TRF_PARAMETER_OPTIONS(.dtype = TRF_F32, .value = 2));
    trf_assign(a, b);
    trf_assign(b, a);
    trf_output(trf_sub(a, b), "difference", TRF_PARTY(0));
    trf_plan *plan = trf_compile(party, g);
    trf_status status = TRF_OK;
    for (int run = 0; !status && run < 3; run++) {
        status = trf_run(plan);
        if (!status && trf_party_number(party) == 0)
            status = trf_read(plan, "difference", TRF_F64, (double *)user + run, 1);
    }
    trf_plan_free(plan);
    trf_graph_free(g);
    return status;
}

static void assignments_all_see_the_old_values(void **state) {
    (void)state;
    for (test_mode mode = TEST_PLAIN; mode <= TEST_SECURE; mode++) {
        double differences[3];
        trf_error error = {0};
        assert_int_equal(test_parties(mode, NULL, swap_parameters, differences, &error), TRF_OK);
        test_within("a - b", differences, (double[]){-1, 1, -1}, 3, 0, 0);
    }
}

static void a_deep_graph_needs_no_deep_stack(void **state) {
    (void)state;
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(1), TRF_PARTY(0)), *sum = x;
    for (int i = 1; i < 50000; i++)
        sum = trf_add(sum, x);
    trf_output(sum, "sum", TRF_PARTY(1));
    double result;
    test_job job = {.graph = g,
                    .inputs = (test_array[]){{"x", (double[]){0.5}}, {0}},
                    .outputs = (test_array[]){{"sum", &result}, {0}}};
    test_run(TEST_SECURE, &job);
    assert_true(result == 25000);
    trf_graph_free(g);
}

static void rounding_is_unbiased_whoever_owns_the_input(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    static double x[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = 1;
    for (int owner = 0; owner < 3; owner++) {
        trf_graph *g = trf_graph_new();
        trf_tensor *scaled = trf_scale(trf_input(g, "x", TRF_SHAPE(COUNT), TRF_PARTY(owner)), 0.3);
        trf_output(trf_sum(scaled, TRF_ALL_AXES, false), "sum", TRF_PARTY(0));
        double sum;
        test_job job = {.graph = g,
                        .options = TRF_OPTIONS(.seed = 1),
                        .inputs = (test_array[]){{"x", x}, {0}},
                        .outputs = (test_array[]){{"sum", &sum}, {0}}};
        test_run(TEST_SECURE, &job);
        test_within("sum", &sum, &(double){0.3 * COUNT}, 1, 0.02 * COUNT * 0x1p-18, 0);
        trf_graph_free(g);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounding_is_unbiased_whoever_owns_the_input),
        cmocka_unit_test(bad_inputs_are_refused_by_position_and_never_by_value),
        cmocka_unit_test(plain_mode_names_the_node_that_overflows),
        cmocka_unit_test(misuse_is_named_and_can_be_mended),
        cmocka_unit_test(parties_that_differ_say_how_before_any_share_is_sent),
        cmocka_unit_test(proposals_take_one_exchange_before_the_next_step),
        cmocka_unit_test(a_public_input_that_differs_fails_the_run),
        cmocka_unit_test(options_past_their_limits_are_refused),
        cmocka_unit_test(shorter_structs_are_read_and_written_within_their_size),
        cmocka_unit_test(weights_are_shared_once_and_their_owner_does_their_arithmetic),
        cmocka_unit_test(memory_is_reused_unless_that_is_turned_off),
        cmocka_unit_test(assignments_all_see_the_old_values),
        cmocka_unit_test(a_deep_graph_needs_no_deep_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
