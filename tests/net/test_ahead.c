/* A dealer that works ahead over real links, which may be replaced. */
#include <math.h>

#include "job.h"
#include "net/flow.h"
#include "runtime/ahead.h"
#include "runtime/plan.h"
#include "trefoil/ops.h"

enum { COUNT = 300000 };

static trf_status run_and_check(player *self, trf_plan *plan) {
    static double values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i % 11 - 5;
    if (self->number == 1)
        TRF_TRY(trf_feed(plan, "x", TRF_F64, values, COUNT));
    TRF_TRY(trf_run(plan));
    if (self->number != 0)
        return TRF_OK;
    TRF_TRY(trf_read(plan, "y", TRF_F64, values, COUNT));
    for (int i = 0; i < COUNT; i++)
        REQUIRE(self, values[i] == fmax(i % 11 - 5, 0));
    return TRF_OK;
}

static trf_status deal_on_two_connections(player *self, trf_party *party, trf_plan *plan) {
    REQUIRE(self, plan && plan->cost.link_bytes[2][0] > TRF_FIRST_WINDOW);
    TRF_TRY(trf_setup(plan));
    TRF_TRY(trf_deal_ahead(plan));
    TRF_TRY(trf_party_gather(party, (char[3]){0}, 1));
    TRF_TRY(trf_party_finish(party));
    TRF_TRY(trf_party_reconnect(party));
    REQUIRE(self, !trf_plan_is_dealt(plan));
    TRF_TRY(run_and_check(self, plan));
    REQUIRE(self, plan->traffic.sent > 0 && !plan->dealt.bytes);
    for (int i = 0; i < 2; i++) {
        TRF_TRY(trf_deal_ahead(plan));
        TRF_TRY(run_and_check(self, plan));
        REQUIRE(self, (plan->traffic.sent == 0) == (self->number == 2));
    }
    return trf_party_finish(party);
}

static trf_status as_party(player *self) {
    trf_party *party =
        trf_party_join(&self->cluster, self->number, &self->key,
                       TRF_OPTIONS(.timeout = self->timeout, .threads = 1), &self->error);
    REQUIRE(self, party);
    trf_graph *g = trf_graph_new();
    trf_output(trf_relu(trf_input(g, "x", TRF_SHAPE(COUNT), TRF_PARTY(1))), "y", TRF_PARTY(0));
    trf_plan *plan = trf_compile(party, g);
    trf_status status = deal_on_two_connections(self, party, plan);
    if (status && !self->error.status)
        self->error = party->error;
    trf_plan_free(plan);
    trf_graph_free(g);
    trf_party_free(party);
    return status;
}

static void a_dealt_run_may_pass_the_window_and_ends_with_its_connection(void **state) {
    job *j = *state;
    for (int i = 0; i < 3; i++) {
        j->players[i].unconnected = true;
        player_start(&j->players[i], as_party);
    }
    job_wait(j);
    expect_success(j);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_dealt_run_may_pass_the_window_and_ends_with_its_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
