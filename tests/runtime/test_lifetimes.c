/* What a plan says of its inputs and outputs, and freeing parties, plans and checkers in any order.
 * The sanitizers' build finds what is leaked or used too late. */
#include "support/parties.h"
#include "support/testing.h"

static const double two[] = {1, 2};

static trf_graph *doubling(void) {
    trf_graph *g = trf_graph_new();
    trf_tensor *w = trf_weight(g, "w", TRF_SHAPE(1), TRF_PARTY(0), TRF_F64, &two[1]);
    trf_output(trf_mul(trf_input(g, "x", TRF_SHAPE(2), TRF_PARTY(1)), w), "y", TRF_PARTY(1));
    return g;
}

static void assert_value(const trf_plan_value *got, trf_plan_value expected) {
    assert_non_null(got);
    assert_int_equal(got->size, sizeof *got);
    assert_string_equal(got->name, expected.name);
    assert_int_equal(got->shape.rank, expected.shape.rank);
    assert_memory_equal(got->shape.dims, expected.shape.dims, 8 * (size_t)expected.shape.rank);
    assert_int_equal(got->kind, expected.kind);
    assert_int_equal(got->parties, expected.parties);
    assert_int_equal(got->shared, expected.shared);
    assert_int_equal(got->once, expected.once);
    assert_int_equal(got->fraction_bits, expected.fraction_bits);
}

static void a_plan_lists_its_inputs_and_outputs(void **state) {
    (void)state;
    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(NULL, parties, NULL), TRF_OK);
    trf_graph *g = doubling();
    trf_tensor *ids = trf_input_kind(g, "ids", TRF_SHAPE(3, 1), TRF_PUBLIC, TRF_INTEGER);
    trf_tensor *table = trf_input_shared(g, "table", TRF_SHAPE(4), TRF_REAL, 12, true);
    trf_input_shared(g, "unread", TRF_SHAPE(5), TRF_BIT, 0, false);
    trf_output_shared(trf_mul(table, table), "squares");
    trf_output(trf_less(ids, table), "ids", TRF_PARTY(0) | TRF_PARTY(2));
    trf_plan *plan =
        trf_compile_batches(parties[2], g, TRF_FLIGHT_OPTIONS(.batches = 4, .in_flight = 2));
    trf_graph_free(g);
    for (int p = 0; p < 3; p++)
        trf_party_free(parties[p]);

    const trf_plan_value inputs[] = {
        {0, "x", TRF_SHAPE(2), TRF_REAL, .parties = TRF_PARTY(1)},
        {0, "ids", TRF_SHAPE(3, 1), TRF_INTEGER, .parties = TRF_PUBLIC},
        {0, "table", TRF_SHAPE(4), TRF_REAL, TRF_PUBLIC, true, true, 12},
        {0, "unread", TRF_SHAPE(5), TRF_BIT, TRF_PUBLIC, .shared = true}};
    const trf_plan_value outputs[] = {
        {0, "y", TRF_SHAPE(2), TRF_REAL, .parties = TRF_PARTY(1)},
        {0, "squares", TRF_SHAPE(4), TRF_REAL, TRF_PUBLIC, true, false, TRF_DEFAULT_PRECISION},
        {0, "ids", TRF_SHAPE(3, 4), TRF_BIT, .parties = TRF_PARTY(0) | TRF_PARTY(2)}};
    for (size_t i = 0; i < 4; i++)
        assert_value(trf_plan_input(plan, i), inputs[i]);
    for (size_t i = 0; i < 3; i++)
        assert_value(trf_plan_output(plan, i), outputs[i]);
    assert_null(trf_plan_input(plan, 4));
    assert_null(trf_plan_output(plan, 3));
    assert_null(trf_plan_input(NULL, 0));
    trf_plan_free(plan);
}

static trf_status do_nothing(void *user, trf_plan *plan, int64_t batch) {
    (void)user, (void)plan, (void)batch;
    return TRF_OK;
}

static trf_status feed_nothing(trf_plan *plan, int64_t batch, void *user) {
    return do_nothing(user, plan, batch);
}

static void assert_all_calls_fail(trf_plan *plan) {
    double y[2];
    uint64_t words[2] = {0};
    trf_estimate estimate = {.size = sizeof estimate};
    assert_int_equal(trf_feed(plan, "x", TRF_F64, two, 2), TRF_ERROR_INPUT);
    assert_int_equal(trf_feed_shares(plan, "x", words, words, 2), TRF_ERROR_INPUT);
    assert_int_equal(trf_check_inputs(plan), TRF_ERROR_INPUT);
    assert_int_equal(trf_setup(plan), TRF_ERROR_INPUT);
    assert_int_equal(trf_run(plan), TRF_ERROR_INPUT);
    assert_int_equal(trf_run_batches(plan, 1, do_nothing, do_nothing, NULL), TRF_ERROR_INPUT);
    assert_int_equal(trf_read(plan, "y", TRF_F64, y, 2), TRF_ERROR_INPUT);
    assert_int_equal(trf_read_shares(plan, "y", words, words, 2, NULL), TRF_ERROR_INPUT);
    assert_int_equal(trf_plan_estimate(plan, NULL, 1, &estimate), TRF_ERROR_INPUT);
    assert_null(trf_calibrate(plan, 1, feed_nothing, NULL, NULL, NULL));
    assert_null(trf_checker_new(plan, TRF_DEFAULT_TOLERANCE));
    assert_null(trf_input_warning(plan, "x"));
}

static void a_party_its_plan_and_a_checker_go_in_any_order(void **state) {
    (void)state;
    static const char *const orders[] = {"PLC", "PCL", "LPC", "LCP", "CPL", "CLP"};
    for (size_t i = 0; i < 6; i++) {
        trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1), NULL);
        trf_graph *g = doubling();
        trf_plan *plan = trf_compile(party, g);
        trf_graph_free(g);
        trf_checker *checker = trf_checker_new(plan, TRF_DEFAULT_TOLERANCE);
        assert_int_equal(trf_feed(plan, "x", TRF_F64, two, 2), TRF_OK);
        assert_int_equal(trf_run(plan), TRF_OK);
        for (const char *next = orders[i]; *next; next++) {
            if (*next == 'P') {
                trf_party_free(party);
                party = NULL;
            } else if (*next == 'L') {
                trf_plan_free(plan);
                plan = NULL;
            } else {
                trf_checker_free(checker);
                checker = NULL;
            }
            if (!party)
                assert_all_calls_fail(plan);
            if (checker) {
                assert_int_equal(trf_checker_run(checker), party ? TRF_OK : TRF_ERROR_INPUT);
                assert_string_equal(trf_tensor_name(trf_checker_node(checker, 0)->tensor), "x");
            }
        }
    }
}

/* Party 1 leaves without its plan, which its peers must notice at once. */
static trf_status leave_a_plan_behind(trf_party *party, void *user) {
    int self = trf_party_number(party);
    trf_graph *g = doubling();
    trf_plan *plan = ((trf_plan **)user)[self] = trf_compile(party, g);
    trf_graph_free(g);
    trf_status status = trf_setup(plan);
    if (status || self == 1)
        return status ? status : TRF_ERROR_CANCELLED;
    return trf_party_finish(party);
}

static void a_plan_keeps_no_link_open(void **state) {
    (void)state;
    trf_plan *plans[3] = {0};
    assert_int_equal(test_parties(TEST_SECURE, NULL, leave_a_plan_behind, plans, NULL),
                     TRF_ERROR_CANCELLED);
    for (int p = 0; p < 3; p++) {
        assert_all_calls_fail(plans[p]);
        trf_cost cost = {.size = sizeof cost};
        trf_plan_cost(plans[p], &cost);
        assert_true(cost.bytes > 0);
        trf_plan_free(plans[p]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_lists_its_inputs_and_outputs),
        cmocka_unit_test(a_party_its_plan_and_a_checker_go_in_any_order),
        cmocka_unit_test(a_plan_keeps_no_link_open)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
