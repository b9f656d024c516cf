/* What a check finds in graphs whose faults are known. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/parties.h"
#include "support/testing.h"
#include "trefoil/check.h"

typedef struct fixture {
    trf_graph *graph;
    trf_party *party;
    trf_plan *plan;
    trf_checker *checker;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    if (f)
        f->graph = trf_graph_new();
    return !f;
}

static void end_check(fixture *f) {
    trf_checker_free(f->checker);
    trf_plan_free(f->plan);
    trf_party_free(f->party);
    *f = (fixture){.graph = f->graph};
}

static int tear_down(void **state) {
    fixture *f = *state;
    end_check(f);
    trf_graph_free(f->graph);
    free(f);
    return 0;
}

static trf_tensor *input(const fixture *f, trf_shape shape) {
    return trf_input(f->graph, "x", shape, TRF_PARTY(1));
}

/* Ends the previous check of the graph, if any. */
static void begin_check(fixture *f, int precision) {
    end_check(f);
    f->party = trf_party_plain(TRF_OPTIONS(.precision = precision, .seed = 1), &(trf_error){0});
    f->plan = trf_compile(f->party, f->graph);
    f->checker = trf_checker_new(f->plan, TRF_DEFAULT_TOLERANCE);
}

static const trf_verdict *check(const fixture *f, const double *x, size_t count) {
    if (trf_feed(f->plan, "x", TRF_F64, x, count) || trf_checker_run(f->checker))
        fail_msg("%s", trf_party_error(f->party)->message);
    return trf_checker_verdict(f->checker);
}

static const trf_verdict *check_output(fixture *f, trf_tensor *y, const double *x, size_t count) {
    trf_output(y, "y", TRF_PARTY(1));
    begin_check(f, 0);
    return check(f, x, count);
}

static const trf_node_finding *finding(const fixture *f, const trf_tensor *x) {
    const trf_node_finding *node;
    for (size_t i = 0; (node = trf_checker_node(f->checker, i)) && node->tensor != x;)
        i++;
    assert_non_null(node);
    return node;
}

static void assert_says(const char *text, const char *words) {
    if (!strstr(text, words))
        fail_msg("'%s' lacks '%s'", text, words);
}

static void assert_refused(const fixture *f, trf_status status, const char *words) {
    assert_int_equal(trf_party_error(f->party)->status, status);
    assert_says(trf_party_error(f->party)->message, words);
}

/* The errors are those of a run that nobody looks into, whose products are rounded once, as a sum.
 */
static void a_sound_graph_agrees_and_its_figures_are_a_plain_runs(void **state) {
    enum { COUNT = 200 };
    fixture *f = *state;
    double values[COUNT], got[COUNT], largest = 0, error = 0;
    uint64_t seed = 3;
    for (int i = 0; i < COUNT; i++)
        values[i] = test_uniform(&seed, -3, 3);
    trf_tensor *x = input(f, TRF_SHAPE(COUNT));
    trf_tensor *y = trf_add(trf_mul(x, trf_offset(x, 2)), trf_mul(x, trf_offset(x, 1)));
    const trf_verdict *verdict = check_output(f, y, values, COUNT);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_AGREES);
    assert_null(verdict->culprit);

    test_run(TEST_PLAIN, &(test_job){.graph = f->graph,
                                     .inputs = (test_array[]){{"x", values}, {0}},
                                     .outputs = (test_array[]){{"y", got}, {0}}});
    for (int i = 0; i < COUNT; i++) {
        double right = values[i] * (values[i] + 2) + values[i] * (values[i] + 1);
        largest = fmax(largest, fabs(right));
        error = fmax(error, fabs(got[i] - right));
    }
    const trf_node_finding *node = finding(f, y);
    assert_true(node->is_output && !node->parts && !finding(f, x)->is_output);
    assert_true(node->limit == 0x1p24);
    test_within("largest", &node->largest, &largest, 1, 1e-12, 0);
    test_within("plain error", &node->plain_error, &error, 1, 1e-12, 0);
    assert_true(node->secure_error > 0 && node->secure_error < 1e-4);
}

static void the_product_that_overflows_is_named(void **state) {
    fixture *f = *state;
    trf_tensor *x = input(f, TRF_SHAPE(1));
    trf_tensor *w =
        trf_weight(f->graph, "w", TRF_SHAPE(1), TRF_PARTY(0), TRF_F64, &(double){1231235});
    trf_graph_layer(f->graph, "product");
    trf_tensor *product = trf_mul(x, w);
    trf_graph_layer(f->graph, "after");
    const trf_verdict *verdict = check_output(f, trf_tanh(product), &(double){1231234}, 1);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_OUT_OF_RANGE);
    assert_ptr_equal(verdict->culprit->tensor, product);
    assert_true(verdict->culprit->largest == 1231234.0 * 1231235.0);
    assert_true(isnan(verdict->culprit->secure_error));
    assert_says(verdict->problem, "product: mul");
    assert_int_equal(verdict->precision, 0);
    assert_says(verdict->advice, "2^18 times smaller");

    begin_check(f, 0);
    assert_int_equal(check(f, &(double){1231234 / 0x1p18}, 1)->outcome, TRF_OUTCOME_AGREES);
}

static void a_lower_precision_is_advised_where_it_helps(void **state) {
    fixture *f = *state;
    double values[] = {3, -20000};
    trf_tensor *x = input(f, TRF_SHAPE(2));
    const trf_verdict *verdict = check_output(f, trf_mul(x, trf_abs(x)), values, 2);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_OUT_OF_RANGE);
    assert_int_equal(verdict->precision, 15); /* 4e8 < 2^29, and 60 - 2 * 15 = 30 */
    assert_says(verdict->advice, "precision of 15");
    begin_check(f, 15);
    assert_int_equal(check(f, values, 2)->outcome, TRF_OUTCOME_AGREES);
}

/* A hidden value is made small, passes a ReLU, and is made large again. */
static const trf_verdict *check_shrunk(fixture *f, double factor) {
    trf_tensor *x = input(f, TRF_SHAPE(3)), *small = trf_scale(trf_tanh(x), factor);
    trf_tensor *y = trf_add(x, trf_scale(trf_relu(small), 1 / factor));
    const trf_verdict *verdict = check_output(f, y, (double[]){0.3, 0.5, 0.9}, 3);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_PARTS);
    assert_ptr_equal(verdict->culprit->tensor, small);
    assert_true(finding(f, y)->parts && !finding(f, x)->parts);
    return verdict;
}

static void a_higher_precision_is_advised_where_it_helps(void **state) {
    assert_int_equal(check_shrunk(*state, 2e-5)->precision, TRF_MAX_PRECISION);
}

static void a_precision_that_does_not_help_is_not_advised(void **state) {
    const trf_verdict *verdict = check_shrunk(*state, 2e-7);
    assert_int_equal(verdict->precision, 0);
    assert_says(verdict->advice, "2^23 times larger");
}

static void a_node_that_parts_and_does_no_harm_is_only_marked(void **state) {
    fixture *f = *state;
    trf_tensor *x = input(f, TRF_SHAPE(2)), *tiny = trf_scale(x, 1e-8);
    const trf_verdict *verdict = check_output(f, trf_add(x, tiny), (double[]){1, 2}, 2);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_AGREES);
    assert_true(finding(f, tiny)->parts);
}

static void a_near_tie_is_told_from_a_lack_of_precision(void **state) {
    fixture *f = *state;
    trf_tensor *y = trf_greater(input(f, TRF_SHAPE(2)), trf_number(f->graph, 1));
    const trf_verdict *verdict = check_output(f, y, (double[]){3, 1 + 1e-10}, 2);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_PARTS);
    assert_says(verdict->advice, "nearly tie");
}

static void an_operand_outside_the_domain_is_named(void **state) {
    fixture *f = *state;
    trf_tensor *x = input(f, TRF_SHAPE(2));
    trf_graph_layer(f->graph, "logarithm");
    const trf_verdict *verdict = check_output(f, trf_log(x), (double[]){2, -1}, 2);
    assert_int_equal(verdict->outcome, TRF_OUTCOME_OUT_OF_RANGE);
    assert_says(verdict->problem, "logarithm: log");
    assert_says(verdict->advice, "domain");
}

static void a_weight_that_is_too_large_is_named(void **state) {
    fixture *f = *state;
    trf_tensor *w = trf_weight(f->graph, "w", TRF_SHAPE(1), TRF_PARTY(0), TRF_F64, &(double){1e8});
    const trf_verdict *verdict =
        check_output(f, trf_mul(input(f, TRF_SHAPE(1)), w), &(double){0.125}, 1);
    assert_ptr_equal(verdict->culprit->tensor, w);
    assert_int_equal(verdict->precision, 16);
}

static void masked_elements_use_up_no_headroom(void **state) {
    fixture *f = *state;
    trf_tensor *x = input(f, TRF_SHAPE(2, 2));
    trf_tensor *y = trf_masked_softmax(x, trf_greater(x, trf_number(f->graph, 0)), -1);
    assert_int_equal(check_output(f, y, (double[]){1, -2, 3, 4}, 4)->outcome, TRF_OUTCOME_AGREES);
    const trf_node_finding *node;
    for (size_t i = 0; (node = trf_checker_node(f->checker, i)); i++)
        assert_true(node->largest <= 4 && !node->parts);
}

/* The chain has too many elements for all to be kept, and one of them alone is not zero. */
static void a_sample_holds_the_largest_element(void **state) {
    enum { COUNT = 50000, NODES = 200 };
    fixture *f = *state;
    static double values[COUNT];
    trf_tensor *x = input(f, TRF_SHAPE(COUNT)), *y = x;
    for (int i = 0; i < NODES; i++)
        y = trf_neg(y);
    trf_output(y, "y", TRF_PARTY(1));
    for (int at = COUNT - 2; at < COUNT; at++) {
        values[at - 1] = 0;
        values[at] = 1e-7;
        begin_check(f, 0);
        assert_ptr_equal(check(f, values, COUNT)->culprit->tensor, x);
    }
}

static void findings_add_up_over_runs_until_a_fault(void **state) {
    fixture *f = *state;
    trf_tensor *x = input(f, TRF_SHAPE(1)), *y = trf_mul(x, trf_abs(x));
    check_output(f, y, &(double){-30}, 1);
    assert_int_equal(check(f, &(double){2}, 1)->outcome, TRF_OUTCOME_AGREES);
    assert_true(finding(f, y)->largest == 900);
    assert_int_equal(check(f, &(double){5000}, 1)->outcome, TRF_OUTCOME_OUT_OF_RANGE);
    assert_int_equal(check(f, &(double){6000}, 1)->outcome, TRF_OUTCOME_OUT_OF_RANGE);
    assert_true(finding(f, y)->largest == 25e6);
}

static void bad_data_is_an_error_and_no_finding(void **state) {
    fixture *f = *state;
    trf_tensor *ids = trf_input_kind(f->graph, "x", TRF_SHAPE(1), TRF_PARTY(1), TRF_INTEGER);
    trf_tensor *table =
        trf_weight(f->graph, "table", TRF_SHAPE(2), TRF_PARTY(0), TRF_F64, (double[]){1, 2});
    trf_output(trf_gather(table, ids, 0), "y", TRF_PARTY(1));
    begin_check(f, 0);
    assert_int_equal(trf_checker_run(f->checker), TRF_ERROR_INPUT);
    assert_refused(f, TRF_ERROR_INPUT, "'x' has not been fed");
    assert_int_equal(trf_feed(f->plan, "x", TRF_F64, &(double){2}, 1), TRF_OK);
    assert_int_equal(trf_checker_run(f->checker), TRF_ERROR_RANGE);
    assert_refused(f, TRF_ERROR_RANGE, "outside the rows");
    assert_int_equal(check(f, &(double){1}, 1)->outcome, TRF_OUTCOME_AGREES);
}

static void what_cannot_be_checked_is_refused(void **state) {
    fixture *f = *state;
    trf_output(trf_input_shared(f->graph, "x", TRF_SHAPE(1), TRF_REAL, 18, false), "y", TRF_PUBLIC);
    begin_check(f, 0);
    assert_null(f->checker);
    assert_refused(f, TRF_ERROR_INPUT, "in the clear");
    assert_null(trf_checker_new(f->plan, NAN));
    assert_refused(f, TRF_ERROR_INPUT, "tolerance");

    end_check(f);
    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(NULL, parties, &(trf_error){0}), TRF_OK);
    f->party = parties[0];
    f->plan = trf_compile(f->party, f->graph);
    assert_null(trf_checker_new(f->plan, TRF_DEFAULT_TOLERANCE));
    assert_refused(f, TRF_ERROR_INPUT, "plaintext party");
    trf_party_free(parties[1]);
    trf_party_free(parties[2]);
}

#define checker_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        checker_test(a_sound_graph_agrees_and_its_figures_are_a_plain_runs),
        checker_test(the_product_that_overflows_is_named),
        checker_test(a_lower_precision_is_advised_where_it_helps),
        checker_test(a_higher_precision_is_advised_where_it_helps),
        checker_test(a_precision_that_does_not_help_is_not_advised),
        checker_test(a_node_that_parts_and_does_no_harm_is_only_marked),
        checker_test(a_near_tie_is_told_from_a_lack_of_precision),
        checker_test(an_operand_outside_the_domain_is_named),
        checker_test(a_weight_that_is_too_large_is_named),
        checker_test(masked_elements_use_up_no_headroom),
        checker_test(a_sample_holds_the_largest_element),
        checker_test(findings_add_up_over_runs_until_a_fault),
        checker_test(bad_data_is_an_error_and_no_finding),
        checker_test(what_cannot_be_checked_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
