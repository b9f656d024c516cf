/* Plans with several copies of a graph: trf_compile_copies. */
#include <math.h>

#include "base/error.h"
#include "runtime/plan.h"
#include "support/expect.h"
#include "support/parties.h"
#include "support/testing.h"

enum { IN = 200, HIDDEN = 256, OUT = 192, PLANS = 7, MOST = 1 << (PLANS - 1) };

static double first_matrix[IN * HIDDEN], second_matrix[HIDDEN * OUT];

static void fill(double *values, int count, uint64_t seed) {
    for (int i = 0; i < count; i++)
        values[i] = round(test_uniform(&seed, -64, 64)) / 256;
}

static trf_graph *network(void) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "x", TRF_SHAPE(1, IN), TRF_PARTY(1));
    trf_tensor *v = trf_weight(g, "v", TRF_SHAPE(IN, HIDDEN), TRF_PARTY(0), TRF_F64, first_matrix);
    trf_tensor *w =
        trf_weight(g, "w", TRF_SHAPE(HIDDEN, OUT), TRF_PARTY(0), TRF_F64, second_matrix);
    trf_output(trf_matmul(trf_relu(trf_matmul(x, v)), w), "y", TRF_PARTY(1));
    trf_graph_weights_of(g, "network");
    return g;
}

static trf_status feed_row(void *user, trf_plan *plan, int64_t row) {
    (void)user;
    double x[IN];
    fill(x, IN, 100 + (uint64_t)row);
    return plan->party->number == 1 ? trf_feed(plan, "x", TRF_F64, x, IN) : TRF_OK;
}

static trf_status check_row(void *user, trf_plan *plan, int64_t row) {
    (void)user;
    if (plan->party->number != 1)
        return TRF_OK;
    double x[IN], hidden[HIDDEN] = {0}, y[OUT];
    fill(x, IN, 100 + (uint64_t)row);
    TRF_TRY(trf_read(plan, "y", TRF_F64, y, OUT));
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
    trf_graph *g = network();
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
    fill(first_matrix, IN * HIDDEN, 1);
    fill(second_matrix, HIDDEN * OUT, 2);
    for (int order = 0; order < 2; order++) {
        trf_error error = {0};
        if (test_parties(TEST_SECURE, NULL, serve_all_sizes, &(bool){order}, &error))
            fail_msg("%s", error.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_of_all_sizes_share_and_store_the_weights_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
