/* The short form of slow_chaos.c, and a reset at a known moment. */
#include <signal.h>
#include <sys/wait.h>

#include "chaos.h"
#include "net/peer_status.h"

static void clients_outlast_each_kind_of_fault(void **state) {
    chaos(*state, KINDS_OF_EVENT, 1);
}

/* Party 2 waits for nobody in a run, so it may be through with the request already. */
static void await_arrival(const fleet *f, int requests) {
    fleet_await(f, 0, "requests_in_hand", 1, 1);
    fleet_await(f, 1, "requests_in_hand", 1, 1);
    for (double started = trf_now(); fleet_metric(f, 2, "requests_in_hand") == 0 &&
                                     fleet_metric(f, 2, "requests_answered_total") < requests;
         pause_ms(5))
        assert_true(trf_now() - started < HANG_SECONDS);
}

/* The link is held until all three have the request. They must then run it without the client's
 * help: had it asked again, they would have counted a refused or an abandoned request. */
static void a_request_in_hand_outlasts_a_reset(void **state) {
    fleet *f = *state;
    fleet_start(f, HANG_SECONDS, true);
    f->crowd = crowd_new(1);
    crowd_add(f->crowd, &f->cluster, f->keys[0], (habits){.most_rows = 8});
    double setup_bytes = fleet_metric(f, 0, "setup_bytes_total");
    assert_true(setup_bytes > 0);
    for (int link = 0; link < 3; link++) {
        proxy *held = f->links[link];
        assert_int_equal(kill(held->pid, SIGSTOP), 0);
        assert_int_equal(waitpid(held->pid, NULL, WUNTRACED), held->pid);
        crowd_order(f->crowd, 1);
        await_arrival(f, link + 1);
        held->resets++;
        assert_int_equal(kill(held->pid, SIGCONT), 0);
        crowd_await_calls(f->crowd);
        fleet_await_all(f, "reconnections_total", link + 1);
        fleet_await_all(f, "requests_answered_total", link + 1);
    }
    for (int p = 0; p < 3; p++) {
        assert_true(fleet_metric(f, p, "setup_bytes_total") == setup_bytes);
        assert_true(fleet_metric(f, p, "requests_abandoned_total") == 0);
        assert_true(fleet_metric(f, p, "refusals_total{reason=\"unavailable\"}") == 0);
    }
    fleet_finish(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {FLEET_TEST(a_request_in_hand_outlasts_a_reset),
                                       FLEET_TEST(clients_outlast_each_kind_of_fault)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
