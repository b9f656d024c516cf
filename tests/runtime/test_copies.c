/* Plans with several copies of a graph: trf_compile_copies. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "runtime/plan.h"
#include "support/copies.h"
#include "support/expect.h"
#include "support/parties.h"
#include "support/testing.h"

enum { IN = 200, HIDDEN = 256, OUT = 192, PLANS = 7, MOST = 1 << (PLANS - 1) };

static double first_matrix[IN * HIDDEN], second_matrix[HIDDEN * OUT];

static void fill(double *values, int count, uint64_t seed) {
    for (int i = 0; i < count; i++)
        values[i] = round(test_uniform(&seed, -64, 64)) / 256;
}

static trf_graph *network_of(int64_t rows) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(rows, IN), TRF_PARTY(1));
    trf_tensor *v = trf_weight(g, "v", TRF_SHAPE(IN, HIDDEN), TRF_PARTY(0), TRF_F64, first_matrix);
    trf_tensor *w =
        trf_weight(g, "w", TRF_SHAPE(HIDDEN, OUT), TRF_PARTY(0), TRF_F64, second_matrix);
    trf_output(trf_matmul(trf_relu(trf_matmul(x, v)), w), "y", TRF_PARTY(1));
    trf_graph_weights_of(g, "network");
    return g;
}

static trf_status feed_row(void *user, trf_plan *plan, int64_t row) {
    const int64_t *overflowing = user;
    double x[IN];
    fill(x, IN, 100 + (uint64_t)row);
    for (int i = 0; overflowing && *overflowing == row && i < IN; i++)
        x[i] = first_matrix[i * HIDDEN] > 0 ? 1e7 : -1e7;
    return plan->party->number == 1 ? trf_feed(plan, "x", TRF_F64, x, IN) : TRF_OK;
}

static trf_status check_row(void *user, trf_plan *plan, int64_t row) {
    const int64_t *overflowing = user;
    if (plan->party->number != 1)
        return TRF_OK;
    double x[IN], hidden[HIDDEN] = {0}, y[OUT];
    fill(x, IN, 100 + (uint64_t)row);
    trf_status verdict = trf_read(plan, "y", TRF_F64, y, OUT);
    const trf_port *alarm = &trf_current_ports(plan)[plan->ports_a_copy - 1];
    bool overflows = overflowing && *overflowing == row;
    EXPECT(plan->party, alarm->kind == TRF_PORT_ALARM && *alarm->results[0] == overflows);
    EXPECT(plan->party, verdict == (overflows ? TRF_ERROR_RANGE : TRF_OK));
    if (overflows)
        return TRF_OK;
    for (int i = 0; i < IN * HIDDEN; i++)
        hidden[i % HIDDEN] += x[i / HIDDEN] * first_matrix[i];
    for (int i = 0; i < HIDDEN * OUT; i++)
        y[i % OUT] -= fmax(hidden[i / OUT], 0) * second_matrix[i];
    for (int j = 0; j < OUT; j++)
        EXPECT(plan->party, fabs(y[j]) < 1e-3);
    return TRF_OK;
}

static trf_status serve_all_sizes(trf_party *party, void *user) {
    const bool *largest_first = user;
    trf_graph *g = network_of(1);
    trf_plan *plans[PLANS];
    for (int i = 0; i < PLANS; i++) {
        int64_t copies = *largest_first ? MOST >> i : 1 << i;
        plans[i] = trf_compile_copies(party, g, copies);
        TRF_TRY(trf_setup(plans[i]));
        EXPECT(party, trf_plan_in_flight(plans[i]) == copies);
        EXPECT(party, (plans[i]->cost.setup_bytes > 8 * HIDDEN * OUT) == !i);
        EXPECT(party, (plans[i]->layout.kept_words >= HIDDEN * OUT) == !i);
    }
    for (int i = 0; i < PLANS; i++) {
        TRF_TRY(trf_run_batches(plans[i], plans[i]->copies, feed_row, check_row, NULL));
        trf_plan_free(plans[i]);
    }
    trf_graph_free(g);
    return trf_party_finish(party);
}

static void plans_of_all_sizes_share_and_store_the_weights_once(void **state) {
    (void)state;
    for (int order = 0; order < 2; order++) {
        trf_error error = {0};
        if (test_parties(TEST_SECURE, NULL, serve_all_sizes, &(bool){order}, &error))
            fail_msg("%s", error.message);
    }
}

static trf_status overflow_in_turn(trf_party *party, void *user) {
    (void)user;
    trf_graph *g = network_of(1);
    trf_plan *plan = trf_compile_copies(party, g, MOST);
    for (int64_t row = 0; row < MOST; row += 21)
        TRF_TRY(trf_run_batches(plan, MOST, feed_row, check_row, &row));
    trf_plan_free(plan);
    trf_graph_free(g);
    return trf_party_finish(party);
}

static void an_overflow_sets_its_own_copys_alarm_alone(void **state) {
    (void)state;
    trf_error error = {0};
    if (test_parties(TEST_SECURE, NULL, overflow_in_turn, NULL, &error))
        fail_msg("%s", error.message);
}

static trf_cost cost_of(trf_graph *g, int64_t copies, size_t *nodes) {
    trf_party *parties[3];
    assert_int_equal(trf_party_simulated(NULL, parties, NULL), TRF_OK);
    trf_plan *plan = trf_compile_copies(parties[0], g, copies);
    trf_cost cost = {.size = sizeof cost};
    trf_plan_cost(plan, &cost);
    *nodes = plan ? plan->circuit.nodes.count : 0;
    trf_plan_free(plan);
    for (int p = 0; p < 3; p++)
        trf_party_free(parties[p]);
    return cost;
}

static void copies_cost_nearly_what_as_many_rows_do(void **state) {
    (void)state;
    trf_graph *g = network_of(1);
    size_t nodes, more_nodes;
    trf_graph *batch = network_of(MOST);
    trf_cost rows = cost_of(batch, 1, &nodes), copied = cost_of(g, MOST, &more_nodes);
    trf_graph_free(batch);
    assert_in_range(copied.bytes, rows.bytes, rows.bytes + rows.bytes / 8);
    assert_in_range(copied.rounds, 1, rows.rounds + 1);
    assert_in_range(more_nodes, 1, 2 * nodes);
    for (int64_t copies = 0; copies <= TRF_MAX_COPIES + 1; copies += TRF_MAX_COPIES + 1) {
        cost_of(g, copies, &nodes);
        assert_int_equal(nodes, 0);
    }
    trf_graph_free(g);
}

/* The setup sends the missing parts of such outputs, once for all copies. */
static void outputs_may_follow_from_weights_and_public_inputs_alone(void **state) {
    (void)state;
    double p[3] = {1, 2, 3}, sums[3], weights[3];
    for (int to = 0; to < 3; to++) {
        trf_graph *g = trf_graph_new();
        trf_tensor *v = trf_weight(g, "v", TRF_SHAPE(3), TRF_PARTY(0), TRF_F64, first_matrix);
        trf_tensor *w = trf_weight(g, "w", TRF_SHAPE(3), TRF_PARTY(1), TRF_F64, second_matrix);
        trf_tensor *both = trf_add(v, w);
        trf_output(both, "weights", TRF_PARTY(to));
        trf_output(trf_add(both, trf_input(g, "p", TRF_SHAPE(3), TRF_PUBLIC)), "sums",
                   TRF_PARTY((to + 1) % 3));
        test_job job = {g, (test_array[]){{"p", p}, {0}},
                        (test_array[]){{"sums", sums}, {"weights", weights}, {0}},
                        .options = TRF_OPTIONS(.no_guard = true)};
        test_run_copies(&job, 3);
        trf_graph_free(g);
    }
}

/* A copy alone would multiply by its one-hot rows. */
static void the_copies_indices_together_make_a_lookup_large(void **state) {
    (void)state;
    enum { ROWS = 8201, COLUMNS = 65, COUNT = 127, COPIES = 8 };
    double *table = calloc((size_t)ROWS * COLUMNS, sizeof *table), ids[COUNT];
    fill(table, ROWS * COLUMNS, 3);
    for (int i = 0; i < COUNT; i++)
        ids[i] = i * 1009 % ROWS;
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_weight(g, "t", TRF_SHAPE(ROWS, COLUMNS), TRF_PARTY(0), TRF_F64, table);
    trf_tensor *index = trf_input_kind(g, "ids", TRF_SHAPE(COUNT), TRF_PARTY(1), TRF_INTEGER);
    trf_output(trf_gather(x, index, 0), "rows", TRF_PARTY(1));
    size_t nodes;
    assert_true(cost_of(g, 1, &nodes).multiply_adds[0] > 0);
    assert_int_equal(cost_of(g, COPIES, &nodes).multiply_adds[0], 0);
    test_job job = {g, (test_array[]){{"ids", ids}, {0}}, (test_array[]){{"rows", NULL}, {0}},
                    .options = TRF_OPTIONS(.threads = 1)};
    test_run_copies(&job, COPIES);
    trf_graph_free(g);
    free(table);
}

/* ---- Circuits that graphs seldom give ---- */

static void show(trf_circuit *c, trf_vec v) {
    trf_vec_save(c, TRF_RESULT_SHARE, v, trf_node_of(c, v)->count, TRF_PUBLIC, c->nodes.count);
}

static void add_rare_kernels(trf_circuit *c, trf_vec x, trf_vec bits) {
    for (int64_t rows = 7; rows <= 8; rows++) /* which leave a gap in the last word, or none */
        show(c, trf_vec_sum_rows(c, x, trf_vec_gather(c, bits, &(trf_view){1, 0, {{2, 1}}}),
                                 (trf_lookup_shape){3, rows, 2, 16}));
    /* Nearly all of these positions lie beyond the copy's own words. */
    show(c, trf_vec_take(c, x, bits, 64));
    show(c, trf_vec_take(c, x, trf_vec_low(c, bits, 7), 64));
    show(c, trf_vec_take(c, x, trf_vec_word(c, 64), 5));
    show(c, trf_vec_unpack(c, bits, 100, 3));
    show(c, trf_vec_unpack(c, bits, 100, 1));
    show(c, trf_vec_planes(c, bits, 64, (const uint8_t[]){5, 0, 63}, 3));

    trf_view full = {0};
    trf_contraction axes = {.rank = TRF_MAX_AXES};
    for (int i = 0; i < TRF_MAX_AXES; i++) {
        trf_view_add(&full, 2, i % 2 ? 3 : 1);
        axes.axes[i] = (struct trf_contraction_axis){2, i % 2 ? 3 : 1, 1, i ? 0 : 1};
    }
    trf_vec spread = trf_vec_gather(c, x, &full);
    show(c, trf_vec_scatter(c, &spread, &full, 1, 64));
    show(c, trf_vec_contract(c, x, bits, &axes));
}

static void rare_kernels_keep_the_copies_apart(void **state) {
    (void)state;
    for (int shared = 0; shared < 3; shared++) {
        trf_error error = {0};
        trf_circuit c;
        trf_circuit_open(&c, &error);
        trf_vec operands[2];
        for (int i = 0; i < 2; i++) {
            c.setup = i == shared;
            operands[i] = trf_vec_load(&c, TRF_PUBLIC, (uint64_t)i, 64);
        }
        c.setup = false;
        add_rare_kernels(&c, operands[0], operands[1]);
        test_stacking(&c, 3);
        trf_circuit_close(&c);
    }
}

int main(void) {
    fill(first_matrix, IN * HIDDEN, 1);
    fill(second_matrix, HIDDEN * OUT, 2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_of_all_sizes_share_and_store_the_weights_once),
        cmocka_unit_test(an_overflow_sets_its_own_copys_alarm_alone),
        cmocka_unit_test(copies_cost_nearly_what_as_many_rows_do),
        cmocka_unit_test(outputs_may_follow_from_weights_and_public_inputs_alone),
        cmocka_unit_test(the_copies_indices_together_make_a_lookup_large),
        cmocka_unit_test(rare_kernels_keep_the_copies_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
