/* Parties and links that fail in the middle of a job, and some that only seem to. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "net/endpoint.h"
#include "proxy.h"

/* The parties must also start and connect within it, on a busy machine. */
#define SHORT_TIMEOUT 2.0

static void a_killed_party_is_named_and_the_job_restarts_at_once(void **state) {
    job *j = *state;
    for (int victim = 0; victim < 3; victim++) {
        job_start(j, rounds_until_signal);
        player_kill(&j->players[victim]);
        job_wait(j);
        char words[] = "party N was killed";
        *strchr(words, 'N') = (char)('0' + victim);
        expect_others_say(j, victim, words);
    }
    job_run(j, one_round);
    expect_success(j);
}

/* Party 0 would wait for long, so it must learn the culprit from party 1. */
static void a_stopped_party_is_named(void **state) {
    job *j = *state;
    j->players[1].timeout = j->players[2].timeout = SHORT_TIMEOUT;
    job_start(j, rounds_until_signal);
    kill(j->players[2].pid, SIGSTOP);
    player_wait(&j->players[1]);
    player_wait(&j->players[0]);
    expect_others_say(j, 2, "party 2 was silent for the timeout");
    kill(j->players[2].pid, SIGCONT);
    player_wait(&j->players[2]);
    expect_error(&j->players[2].error, TRF_ERROR_PEER, "party 2 (this one) was silent");
}

/* Party 1's connections closed, and then this process did not run for 5 s. Party 2 has said nothing
 * since, which is neither a sign that party 1 lives nor the end of the wait for its view. */
static void a_stall_of_its_own_changes_no_verdict(void **state) {
    (void)state;
    double then = trf_now() - 5;
    trf_endpoint endpoint = {
        .timeout = 1,
        .served_at = then,
        .beat_at = then + 1000,
        .next = {1, .stage = TRF_LINK_OPEN, .heard_at = then, .broken_at = then, .down = true},
        .previous = {2, .stage = TRF_LINK_OPEN, .heard_at = then}};
    trf_endpoint_serve(&endpoint);
    assert_false(endpoint.next.faulty || endpoint.previous.faulty);
    endpoint.previous.heard.third_closed = true;
    trf_endpoint_serve(&endpoint);
    assert_true(endpoint.next.faulty);
    assert_int_equal(endpoint.next.fault.cause, TRF_CAUSE_KILLED);
}

/* Party 0 was stopped, and its peers have left. It has read party 2's last words and the end of
 * party 1's bulk connection, but not yet party 1's last words. */
static void a_party_that_wakes_takes_the_verdict_of_its_peers(void **state) {
    (void)state;
    double now = trf_now();
    trf_endpoint endpoint = {.timeout = 1000,
                             .served_at = now,
                             .beat_at = now + 1000,
                             .next = {1, .stage = TRF_LINK_OPEN, .heard_at = now, .broken_at = now},
                             .previous = {2, .stage = TRF_LINK_OPEN, .heard_at = now}};
    endpoint.previous.heard =
        (trf_heartbeat){.status = {.phase = TRF_FAILED, .fault = {TRF_CAUSE_SILENT, 0, 1}},
                        .third_saw_break = true};
    trf_endpoint_serve(&endpoint);
    assert_false(endpoint.next.faulty);
    endpoint.previous.heard.status.phase = TRF_RUNNING;
    trf_endpoint_serve(&endpoint);
    assert_int_equal(endpoint.next.fault.cause, TRF_CAUSE_RESET);
}

/* A transport on which party 1's frame is announced but never comes. The process stalls in the
 * first wait, for longer than a frame may take, and the second wait ends the exchange. */
typedef struct stalling {
    trf_transport base;
    int waits;
} stalling;

static trf_status read_nothing(trf_transport *transport, trf_piece_walk *into,
                               trf_delivery *delivery) {
    (void)into, (void)delivery;
    return ((stalling *)transport)->waits < 2
               ? TRF_OK
               : trf_fail(&transport->error, TRF_ERROR_INTERNAL, "it waited on");
}

static void announce_a_frame(trf_transport *transport, trf_peer_status statuses[3], bool urgent) {
    (void)urgent;
    statuses[1].sent[transport->self] = 1 + TRF_FRAME_CHARGE;
}

static void stall_once(trf_transport *transport, trf_parties senders, double seconds) {
    (void)senders, (void)seconds;
    if (((stalling *)transport)->waits++ == 0)
        pause_ms(1100);
}

static void free_nothing(trf_transport *transport) {
    (void)transport;
}

static void a_stall_of_its_own_loses_no_frame(void **state) {
    (void)state;
    static const trf_transport_calls calls = {
        .read = read_nothing, .share = announce_a_frame, .wait = stall_once, .close = free_nothing};
    stalling transport = {.base = {.calls = &calls, .timeout = 0.01}};
    player party = {.channel = trf_channel_new(&transport.base, NULL)};
    assert_non_null(party.channel);
    uint8_t byte = 0;
    assert_int_not_equal(receive_from(&party, 1, &byte, 1), TRF_OK);
    trf_channel_close(party.channel);
    expect_error(&party.error, TRF_ERROR_INTERNAL, "it waited on");
}

static long peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

/* Party 0 offers 256 MiB while party 1 computes for longer than the timeout. */
static trf_status outrun_a_busy_peer(player *self) {
    static uint8_t block[1 << 20];
    long before = peak_megabytes();
    if (self->number == 1) {
        pause_ms((int)(SHORT_TIMEOUT * 1250));
        REQUIRE(self, !self->job->signal && peak_megabytes() - before < 48);
    }
    for (int i = 0; i < 256 && self->number < 2; i++) {
        TRF_TRY(self->number ? receive_from(self, 0, block, sizeof block)
                             : send_to(self, 1, block, sizeof block));
        self->job->signal = i >= 16;
    }
    REQUIRE(self, self->number == 1 || peak_megabytes() - before < 48);
    return TRF_OK;
}

static void a_busy_party_is_waited_for_in_bounded_memory(void **state) {
    job_set_timeout(*state, SHORT_TIMEOUT);
    job_run(*state, outrun_a_busy_peer);
    expect_success(*state);
}

static trf_status pass_a_megabyte(player *self) {
    TRF_TRY(pass_round(self, 1 << 20, 3));
    /* The proxy, between parties 0 and 1, holds each message for 20 ms. */
    if (self->number < 2)
        REQUIRE(self, trf_channel_round_trip(self->channel, 1 - self->number) >= 0.04);
    return TRF_OK;
}

static void a_slow_link_only_takes_longer_and_is_timed(void **state) {
    proxy *p = proxy_start(*state);
    p->mode[CONTROL_PORT] = p->mode[BULK_PORT] = PROXY_SLOW;
    job_run(*state, pass_a_megabyte);
    expect_success(*state);
}

static void ignore(int signal_number) {
    (void)signal_number;
}

/* A real signal seldom lands in zmq_socket_monitor, so tests.cmake has the linker wrap it. */
typedef int monitor_call(void *, const char *, int);
monitor_call real_monitor __asm__("__real_zmq_socket_monitor");
monitor_call test_monitor __asm__("__wrap_zmq_socket_monitor");
static bool interrupt_monitor;
static job *stalled_job; /* if set, the next socket to be closed raises its signal, and lingers */

int test_monitor(void *socket, const char *endpoint, int events) {
    if (stalled_job && !endpoint) {
        stalled_job->signal = true;
        stalled_job = NULL;
        pause_ms(400);
    }
    if (!interrupt_monitor)
        return real_monitor(socket, endpoint, events);
    interrupt_monitor = false;
    errno = EINTR;
    return -1;
}

static trf_status connect_under_signals(player *self) {
    interrupt_monitor = true;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct itimerspec often = {{0, 200000}, {0, 200000}};
    REQUIRE(self, !sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL) &&
                      !timer_create(CLOCK_MONOTONIC, &event, &timer) &&
                      !timer_settime(timer, 0, &often, NULL));
    TRF_TRY(connect_channel(&self->cluster, self->number, &self->key, self->timeout, &self->channel,
                            &self->error));
    for (uint64_t round = 0; round < 100; round++)
        TRF_TRY(pass_round(self, 1 + round * 400, round));
    return trf_channel_goodbye(self->channel, &self->error);
}

static void signals_interrupt_nothing(void **state) {
    job *j = *state;
    for (int i = 0; i < 3; i++)
        j->players[i].unconnected = true;
    job_run(j, connect_under_signals);
    expect_success(j);
}

/* Party 1's first call finds nobody, and party 0 starts before party 1 has hung up. */
static void a_caller_that_is_held_up_still_connects_once(void **state) {
    job *j = *state;
    stalled_job = j;
    player_start(&j->players[1], one_round);
    stalled_job = NULL;
    await_flag(&j->signal);
    player_start(&j->players[0], one_round);
    player_start(&j->players[2], one_round);
    job_wait(j);
    expect_success(j);
}

static void break_link(job *j, proxy_mode control, proxy_mode bulk) {
    proxy *p = proxy_start(j);
    job_start(j, rounds_until_signal);
    p->mode[CONTROL_PORT] = control;
    p->mode[BULK_PORT] = bulk;
    job_wait(j);
}

static void a_cut_link_is_told_from_a_stopped_party(void **state) {
    job_set_timeout(*state, SHORT_TIMEOUT);
    break_link(*state, PROXY_DROP, PROXY_DROP);
    expect_others_say(*state, -1, "is running, but its link with party");
}

/* Party 1 closes the silent connection, and the proxy passes that on to party 0. */
static void a_link_that_is_closed_for_silence_was_cut_and_not_reset(void **state) {
    job *j = *state;
    j->players[1].timeout = SHORT_TIMEOUT;
    break_link(j, PROXY_DROP, PROXY_DROP);
    expect_others_say(j, -1, "is running, but its link with party 1 was cut");
}

static void frames_that_stop_coming_end_the_job_despite_heartbeats(void **state) {
    job_set_timeout(*state, SHORT_TIMEOUT);
    break_link(*state, PROXY_PASS, PROXY_DROP);
    expect_others_say(*state, -1, "sent a frame that was lost on its way to party 1");
}

static void a_reset_is_told_from_a_killed_party(void **state) {
    break_link(*state, PROXY_RESET, PROXY_RESET);
    expect_others_say(*state, -1, "is running, but its connection with party");
}

static void a_reset_of_the_bulk_connection_alone_ends_the_job(void **state) {
    break_link(*state, PROXY_PASS, PROXY_RESET);
    expect_others_say(*state, -1, "is running, but its connection with party");
}

static trf_status lose_one_frame(player *self) {
    proxy *p = self->job->proxy;
    uint8_t byte = 0;
    if (self->number != 1)
        return self->number == 0 ? receive_from(self, 1, &byte, 1) : TRF_OK;
    p->mode[BULK_PORT] = PROXY_DROP;
    TRF_TRY(send_to(self, 0, &byte, 1));
    await_flag(&p->dropped);
    p->mode[BULK_PORT] = PROXY_PASS;
    return send_to(self, 0, &byte, 1);
}

static void a_gap_in_the_frames_is_fatal(void **state) {
    proxy_start(*state);
    job_run(*state, lose_one_frame);
    expect_others_say(*state, 1, "party 1 sent a frame that was lost on its way to party 0");
}

/* Party 0 asks for one byte only, which must wait for the whole frame's check. */
static trf_status damage_one_frame(player *self) {
    uint8_t bytes[8] = {0};
    if (self->number != 1)
        return self->number == 0 ? receive_from(self, 1, bytes, 1) : TRF_OK;
    self->job->proxy->mode[BULK_PORT] = PROXY_DAMAGE;
    return send_to(self, 0, bytes, sizeof bytes);
}

static void damage_to_any_part_of_a_frame_is_fatal(void **state) {
    proxy *p = proxy_start(*state);
    static const size_t mac_payload_round_tag[] = {1, 17, 32, 40};
    for (int i = 0; i < 4; i++) {
        p->mode[BULK_PORT] = PROXY_PASS;
        p->damage_from_end = mac_payload_round_tag[i];
        job_run(*state, damage_one_frame);
        expect_others_say(*state, 1, "party 1 sent a frame that was damaged or forged");
    }
}

enum { WORDS = 5000 };
static const char marker[16] = "a secret share..";

static trf_status send_markers(player *self) {
    static char words[WORDS][sizeof marker];
    static trf_piece pieces[WORDS];
    for (int i = 0; i < WORDS; i++)
        pieces[i] = (trf_piece){0, memcpy(words[i], marker, sizeof marker), sizeof marker};
    for (int i = 0; i < WORDS && self->number == 1; i += 100)
        TRF_TRY(trf_channel_exchange(self->channel, pieces + i, 100, NULL, 0, true, &self->error));
    return self->number == 0 ? receive_from(self, 1, words, sizeof words) : TRF_OK;
}

static void tiny_pieces_share_a_frame_and_nothing_is_in_the_clear(void **state) {
    job *j = *state;
    proxy *p = proxy_start(j);
    job_run(j, send_markers);
    expect_success(j);
    /* The handshake and a single frame's overhead; fifty frames would add 2,450 bytes. */
    assert_in_range(p->passed[BULK_PORT], WORDS * sizeof marker, WORDS * sizeof marker + 600);
    assert_non_null(memmem(p->record, sizeof p->record, "CURVE", 5));
    assert_null(memmem(p->record, sizeof p->record, marker, 8));
    assert_null(memmem(p->record, sizeof p->record, j->players[0].keys.pair[1], 8));
    assert_null(memmem(p->record, sizeof p->record, j->players[2].key.public_key, 8));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_killed_party_is_named_and_the_job_restarts_at_once),
        JOB_TEST(a_stopped_party_is_named),
        cmocka_unit_test(a_stall_of_its_own_changes_no_verdict),
        cmocka_unit_test(a_party_that_wakes_takes_the_verdict_of_its_peers),
        cmocka_unit_test(a_stall_of_its_own_loses_no_frame),
        JOB_TEST(a_busy_party_is_waited_for_in_bounded_memory),
        JOB_TEST(a_slow_link_only_takes_longer_and_is_timed),
        JOB_TEST(a_caller_that_is_held_up_still_connects_once),
        JOB_TEST(signals_interrupt_nothing),
        JOB_TEST(a_cut_link_is_told_from_a_stopped_party),
        JOB_TEST(a_link_that_is_closed_for_silence_was_cut_and_not_reset),
        JOB_TEST(frames_that_stop_coming_end_the_job_despite_heartbeats),
        JOB_TEST(a_reset_is_told_from_a_killed_party),
        JOB_TEST(a_reset_of_the_bulk_connection_alone_ends_the_job),
        JOB_TEST(a_gap_in_the_frames_is_fatal),
        JOB_TEST(damage_to_any_part_of_a_frame_is_fatal),
        JOB_TEST(tiny_pieces_share_a_frame_and_nothing_is_in_the_clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
