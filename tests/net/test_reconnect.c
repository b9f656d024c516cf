/* Parties that connect again, after resets and restarts, and keep their plans. */
#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proxy.h"
#include "runtime/plan.h"
#include "trefoil/ops.h"

enum { COUNT = 2000, LONG_ITEM = 6 << 20 };

/* What the test sees of each party. */
static struct seen {
    atomic_uint good_runs[3], breaks[3][TRF_BREAK_OWN + 1];
    atomic_uint setups[3];
    trf_channel_keys keys[3][2];
    uint64_t shares[3][2], runs[3][2];
} * seen;

static trf_status (*party_program)(player *self, trf_party *party);

static trf_status as_party(player *self) {
    trf_party *party = trf_party_join(
        &self->cluster, self->number, &self->key,
        TRF_OPTIONS(.timeout = self->timeout, .threads = self->threads), &self->error);
    REQUIRE(self, party);
    trf_status status = party_program(self, party);
    if (status && !self->error.status)
        self->error = party->error;
    trf_party_free(party);
    return status;
}

static void start(job *j, trf_status (*run)(player *, trf_party *)) {
    memset(seen, 0, sizeof *seen);
    party_program = run;
    for (int i = 0; i < 3; i++) {
        j->players[i].unconnected = true;
        player_start(&j->players[i], as_party);
    }
}

static void run(job *j, trf_status (*each)(player *, trf_party *)) {
    start(j, each);
    job_wait(j);
}

/* y = relu(w x), for party 0's w and party 1's x. */
static trf_plan *compile(trf_party *party) {
    static double w[COUNT];
    for (int i = 0; i < COUNT; i++)
        w[i] = i % 7 - 3;
    trf_graph *g = trf_graph_new();
    trf_tensor *y = trf_relu(trf_mul(trf_weight(g, "w", TRF_SHAPE(COUNT), TRF_PARTY(0), TRF_F64, w),
                                     trf_input(g, "x", TRF_SHAPE(COUNT), TRF_PARTY(1))));
    trf_output(y, "y", TRF_PUBLIC);
    trf_output_shared(y, "shares");
    trf_plan *plan = trf_compile(party, g);
    trf_graph_free(g);
    return plan;
}

static trf_status run_and_check(player *self, trf_plan *plan) {
    double values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i % 11 - 5;
    if (self->number == 1)
        TRF_TRY(trf_feed(plan, "x", TRF_F64, values, COUNT));
    TRF_TRY(trf_run(plan));
    TRF_TRY(trf_read(plan, "y", TRF_F64, values, COUNT));
    for (int i = 0; i < COUNT; i++)
        REQUIRE(self, fabs(values[i] - fmax((i % 7 - 3) * (i % 11 - 5), 0)) < 1e-4);
    return TRF_OK;
}

/* The second run is given the first one's number, so that only new keys can change its pads. */
static trf_status run_on_two_connections(player *self, trf_party *party) {
    trf_plan *plan = compile(party);
    for (int i = 0; i < 2; i++) {
        pause_ms(self->number == 2 * i ? 150 : 0);
        TRF_TRY(trf_party_propose(party, "a thing to drop", &self->number, sizeof self->number));
        party->runs += 100 * (uint64_t)self->number;
        TRF_TRY(trf_party_reconnect(party));
        REQUIRE(self, party->connections > (uint64_t)i);
        seen->runs[self->number][i] = party->runs;
        TRF_TRY(trf_setup(plan));
        party->runs = 1000;
        TRF_TRY(run_and_check(self, plan));
        uint64_t first[COUNT], second[COUNT];
        TRF_TRY(trf_read_shares(plan, "shares", first, second, COUNT, &(int){0}));
        seen->shares[self->number][i] = first[0];
        seen->keys[self->number][i] = party->keys;
        TRF_TRY(trf_party_finish(party));
        REQUIRE(self, trf_party_break(party) == TRF_BREAK_NONE);
    }
    trf_plan_free(plan);
    return TRF_OK;
}

static void a_new_connection_has_new_keys_and_pads(void **state) {
    run(*state, run_on_two_connections);
    expect_success(*state);
    for (int p = 0; p < 3; p++) {
        for (int key = 0; key < 3; key++)
            assert_memory_not_equal(seen->keys[p][0].pair[key], seen->keys[p][1].pair[key], 16);
        assert_int_not_equal(seen->shares[p][0], seen->shares[p][1]);
        assert_int_equal(seen->runs[p][0], 201);
        assert_int_equal(seen->runs[p][1], 1202);
    }
}

/* Party 0 is still at a sync point at which the others have stopped waiting. */
static trf_status recover_at_a_sync_point(player *self, trf_party *party) {
    static const uint8_t said[TRF_SYNC_BYTES];
    party->sync_due = self->number != 0;
    TRF_TRY(trf_party_recover(party, self->timeout));
    if (self->number == 0)
        TRF_TRY(trf_party_sync(party, said));
    REQUIRE(self, party->sync.number == 1);
    return trf_party_finish(party);
}

static void recovering_makes_up_for_a_sync_point_that_nobody_passed(void **state) {
    run(*state, recover_at_a_sync_point);
    expect_success(*state);
}

static int entries_of(const char *folder) {
    DIR *directory = opendir(folder);
    int count = 0;
    while (directory && readdir(directory))
        count++;
    if (directory)
        closedir(directory);
    return count;
}

/* Sets the plan up again only if some party lacks that, and runs it until the test's signal. */
static trf_status serve_one_connection(player *self, trf_party *party, trf_plan *plan) {
    TRF_TRY(trf_party_reconnect(party));
    uint64_t setups[3];
    setups[self->number] = plan->set_up ? plan->setup_number : 0;
    TRF_TRY(trf_party_gather(party, setups, sizeof *setups));
    if (!setups[0] || setups[0] != setups[1] || setups[0] != setups[2]) {
        trf_plan_forget_setup(plan);
        TRF_TRY(trf_setup(plan));
        seen->setups[self->number]++;
    }
    for (bool stop = false; !stop; seen->good_runs[self->number]++) {
        TRF_TRY(run_and_check(self, plan));
        stop = self->job->signal;
        TRF_TRY(trf_party_announce(party, 0, &stop, sizeof stop));
    }
    return trf_party_finish(party);
}

static trf_status serve(player *self, trf_party *party) {
    int descriptors = entries_of("/proc/self/fd");
    trf_plan *plan = compile(party);
    trf_status status;
    while ((status = serve_one_connection(self, party, plan)) == TRF_ERROR_PEER)
        seen->breaks[self->number][trf_party_break(party)]++;
    trf_plan_free(plan);
    TRF_TRY(status);
    REQUIRE(self, entries_of("/proc/self/fd") == descriptors);
    return TRF_OK;
}

/* A run or two may have been under way before the call. */
static void await_good_runs(void) {
    unsigned before = seen->good_runs[0];
    for (int waited = 0; seen->good_runs[0] < before + 3; waited++) {
        assert_true(waited < 60000);
        pause_ms(1);
    }
}

static void stop(job *j) {
    await_good_runs();
    j->signal = true;
    job_wait(j);
    expect_success(j);
    for (int p = 0; p < 3; p++)
        assert_int_equal(seen->breaks[p][TRF_BREAK_MISMATCH] + seen->breaks[p][TRF_BREAK_OWN], 0);
}

static void await_break(unsigned count) {
    for (int waited = 0; seen->breaks[0][TRF_BREAK_LINK] < count; waited++) {
        assert_true(waited < 60000);
        pause_ms(1);
    }
}

static void resets_cost_no_setup(void **state) {
    proxy *p = proxy_start(*state);
    start(*state, serve);
    for (unsigned i = 1; i <= 5; i++) {
        await_good_runs();
        p->resets++;
        await_break(i);
    }
    stop(*state);
    for (int party = 0; party < 3; party++) {
        assert_int_equal(seen->setups[party], 1);
        assert_int_equal(seen->breaks[party][TRF_BREAK_LINK], 5);
    }
}

static void a_reset_of_one_connection_of_several_is_got_over(void **state) {
    proxy *p = proxy_start(*state);
    start(*state, serve);
    await_good_runs();
    p->only_bulk = p->bulk_accepted;
    p->mode[BULK_PORT] = PROXY_RESET;
    await_break(1);
    stop(*state);
    assert_true(p->bulk_accepted >= p->only_bulk + 4);
    for (int party = 0; party < 3; party++)
        assert_int_equal(seen->setups[party], 1);
}

/* The pauses are so short that most blows fall on parties that are connecting or setting up. */
static void parties_get_through_kills_and_resets_at_any_moment(void **state) {
    job *j = *state;
    proxy *p = proxy_start(j);
    start(j, serve);
    uint64_t seed = 14;
    for (int blow = 1; blow <= 40; blow++) {
        pause_ms((int)(test_word(&seed) % 40));
        uint64_t victim = test_word(&seed) % 6;
        if (victim < 3) {
            player_kill(&j->players[victim]);
            player_start(&j->players[victim], as_party);
        } else {
            p->resets++;
        }
        if (blow % 8 == 0)
            await_good_runs();
    }
    pause_ms(50);
    stop(j);
}

static trf_status reconnect_and_tell_why_not(player *self, trf_party *party) {
    trf_status status = trf_party_reconnect(party);
    seen->breaks[self->number][trf_party_break(party)]++;
    return status;
}

static void a_wrong_key_is_a_mismatch(void **state) {
    job *j = *state;
    job_set_timeout(j, 1);
    j->players[1].timeout = 30;
    j->players[1].cluster.parties[0].public_key[3] ^= 1;
    run(j, reconnect_and_tell_why_not);
    assert_int_equal(j->players[1].status, TRF_ERROR_PEER);
    assert_int_equal(seen->breaks[1][TRF_BREAK_MISMATCH], 1);
}

static void a_link_that_stays_down_ends_at_the_timeout(void **state) {
    job *j = *state;
    job_set_timeout(j, 0.5);
    proxy_start(j)->mode[CONTROL_PORT] = PROXY_RESET;
    run(j, reconnect_and_tell_why_not);
    expect_others_say(j, -1, "has no connection with");
    for (int p = 0; p < 3; p++)
        assert_int_equal(seen->breaks[p][TRF_BREAK_PEER], 1);
}

/* The parties take turns to idle, the first time for longer than the timeout. */
static trf_status gather_items_of_many_lengths(player *self, trf_party *party) {
    static const size_t lengths[][3] = {{5, 0, 300}, {0, 0, 0}, {LONG_ITEM, LONG_ITEM, 1}};
    static uint8_t items[3][LONG_ITEM], expected[LONG_ITEM];
    TRF_TRY(trf_party_connect(party));
    for (int turn = 0; turn < 3; turn++) {
        size_t bytes[3] = {7, 7, 7};
        bytes[self->number] = lengths[turn][self->number];
        fill_noise(items[self->number], bytes[self->number], (uint64_t)self->number);
        pause_ms(self->number == turn ? 0 : turn ? 300 : 2500);
        TRF_TRY(trf_party_gather_uneven(party, items, LONG_ITEM, bytes));
        for (int p = 0; p < 3; p++) {
            fill_noise(expected, lengths[turn][p], (uint64_t)p);
            REQUIRE(self, bytes[p] == lengths[turn][p] && !memcmp(items[p], expected, bytes[p]));
        }
    }
    size_t bytes[3] = {9, 8, 8};
    TRF_TRY(trf_party_gather_uneven(party, items, self->number == 1 ? 8 : 9, bytes));
    return trf_party_finish(party);
}

static void an_uneven_gather_waits_for_idle_peers_and_minds_its_room(void **state) {
    job *j = *state;
    job_set_timeout(j, 2);
    run(j, gather_items_of_many_lengths);
    expect_error(&j->players[1].error, TRF_ERROR_PEER, "party 0 sent more than the 8 bytes");
}

int main(void) {
    seen = shared_memory(sizeof *seen);
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_new_connection_has_new_keys_and_pads),
        JOB_TEST(recovering_makes_up_for_a_sync_point_that_nobody_passed),
        JOB_TEST(resets_cost_no_setup),
        JOB_TEST(parties_get_through_kills_and_resets_at_any_moment),
        SPREAD_TEST(parties_get_through_kills_and_resets_at_any_moment),
        SPREAD_TEST(a_reset_of_one_connection_of_several_is_got_over),
        JOB_TEST(a_wrong_key_is_a_mismatch),
        JOB_TEST(a_link_that_stays_down_ends_at_the_timeout),
        JOB_TEST(an_uneven_gather_waits_for_idle_peers_and_minds_its_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
