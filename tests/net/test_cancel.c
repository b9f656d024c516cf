/* Cancelling a party in each of its waits. None of them would end by itself. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "proxy.h"
#include "runtime/party.h"

enum { LONGEST_TIMEOUT = 1000000, BEYOND_THE_WINDOW = 8 << 20 };

typedef trf_status waiting_call(trf_party *party);

static trf_status wait_for_a_frame(trf_party *party) {
    return trf_party_announce(party, 1, &(char){0}, 1);
}

static trf_status wait_for_credit(trf_party *party) {
    static char block[BEYOND_THE_WINDOW];
    return trf_party_announce(party, 0, block, sizeof block);
}

static trf_status wait_for_agreement(trf_party *party) {
    return trf_party_agree(party, "nothing", "", 1);
}

static waiting_call *const waits[] = {wait_for_a_frame, wait_for_credit, wait_for_agreement,
                                      trf_party_finish};

static void *cancel_soon(void *party) {
    pause_ms(50);
    trf_party_cancel(party);
    return NULL;
}

static void expect_cancelled(trf_party *party, trf_status status) {
    assert_int_equal(status, TRF_ERROR_CANCELLED);
    expect_error(trf_party_error(party), TRF_ERROR_CANCELLED, "cancelled");
}

static void cancel_during(waiting_call *call, trf_party *party) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, party), 0);
    trf_status status = call(party);
    pthread_join(thread, NULL);
    expect_cancelled(party, status);
}

static trf_party *join(const player *p) {
    trf_party *party = trf_party_join(&p->cluster, p->number, &p->key,
                                      TRF_OPTIONS(.threads = 1, .timeout = LONGEST_TIMEOUT), NULL);
    assert_non_null(party);
    return party;
}

static void simulated_waits_end_and_the_peers_are_told(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        trf_party *parties[3];
        assert_int_equal(trf_party_simulated(TRF_OPTIONS(.threads = 1), parties, NULL), TRF_OK);
        cancel_during(waits[i], parties[0]);
        for (int p = 1; p < 3; p++) {
            assert_int_equal(trf_party_finish(parties[p]), TRF_ERROR_PEER);
            expect_error(trf_party_error(parties[p]), TRF_ERROR_PEER, "party 0 gave up");
        }
        for (int p = 0; p < 3; p++)
            trf_party_free(parties[p]);
    }
}

static trf_status idle_until_signal(player *self) {
    trf_party *party = join(self);
    self->connected = trf_party_connect(party) == TRF_OK;
    await_flag(&self->job->signal);
    trf_status status = trf_party_finish(party);
    self->error = *trf_party_error(party);
    trf_party_free(party);
    return status;
}

/* Party 0 is this process, connected to two others that do nothing until the job's signal. */
static trf_party *join_idle_peers(job *j) {
    j->signal = false;
    for (int p = 1; p < 3; p++) {
        j->players[p].unconnected = true;
        player_start(&j->players[p], idle_until_signal);
    }
    trf_party *party = join(&j->players[0]);
    assert_int_equal(trf_party_connect(party), TRF_OK);
    for (int p = 1; p < 3; p++)
        await_flag(&j->players[p].connected);
    return party;
}

static void real_waits_end_and_the_peers_are_told(void **state) {
    job *j = *state;
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        trf_party *party = join_idle_peers(j);
        cancel_during(waits[i], party);
        j->signal = true;
        job_wait(j);
        expect_others_say(j, 0, "party 0 gave up");
        trf_party_free(party);
    }
}

static void stopped_peers_do_not_hold_it_up(void **state) {
    job *j = *state;
    trf_party *party = join_idle_peers(j);
    for (int p = 1; p < 3; p++)
        kill(j->players[p].pid, SIGSTOP);
    cancel_during(wait_for_credit, party);
    trf_party_free(party);
    for (int p = 1; p < 3; p++)
        kill(j->players[p].pid, SIGCONT);
    j->signal = true;
    job_wait(j);
    expect_others_say(j, 0, "party 0 gave up");
}

static trf_party *interrupted;

static void on_signal(int number) {
    (void)number;
    trf_party_cancel(interrupted); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void a_signal_handler_ends_the_wait_for_absent_peers(void **state) {
    job *j = *state;
    interrupted = join(&j->players[0]);
    (void)signal(SIGALRM, on_signal);
    ualarm(50000, 0);
    expect_cancelled(interrupted, trf_party_connect(interrupted));
    (void)signal(SIGALRM, SIG_DFL);
    trf_party_free(interrupted);
}

static void the_wait_for_a_port_in_use_ends(void **state) {
    job *j = *state;
    int listener = tcp_listen(&j->players[0].cluster.parties[0].address, 0);
    trf_party *party = join(&j->players[0]);
    cancel_during(trf_party_connect, party);
    trf_party_free(party);
    close(listener);
}

static void all_later_calls_fail_in_either_mode(void **state) {
    (void)state;
    trf_party *parties[4] = {[3] = trf_party_plain(TRF_OPTIONS(.threads = 1), NULL)};
    assert_int_equal(trf_party_simulated(TRF_OPTIONS(.threads = 1), parties, NULL), TRF_OK);
    for (int p = 0; p < 4; p++) {
        trf_party *party = parties[p];
        char data[3] = {0};
        trf_party_cancel(party);
        expect_cancelled(party, trf_party_common_random(party, data, 1));
        expect_cancelled(party, trf_party_connect(party));
        expect_cancelled(party, trf_party_announce(party, 0, data, 0));
        expect_cancelled(party, trf_party_hand_over(party, 0, TRF_PARTY(1), data, 1));
        expect_cancelled(party, trf_party_gather(party, data, 1));
        expect_cancelled(party, trf_party_agree(party, "nothing", data, 1));
        expect_cancelled(party, trf_party_finish(party));
        trf_party_free(party);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simulated_waits_end_and_the_peers_are_told),
        JOB_TEST(real_waits_end_and_the_peers_are_told),
        JOB_TEST(stopped_peers_do_not_hold_it_up),
        JOB_TEST(a_signal_handler_ends_the_wait_for_absent_peers),
        JOB_TEST(the_wait_for_a_port_in_use_ends),
        cmocka_unit_test(all_later_calls_fail_in_either_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
