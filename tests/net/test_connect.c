/* Opening the links: who gets in, who does not, and what the operators are told. */
#include <glob.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zmq.h>

#include "net/ping.h"
#include "proxy.h"

static trf_key new_key(void) {
    trf_key *made = trf_key_generate(NULL);
    assert_non_null(made);
    trf_key key = *made;
    trf_key_free(made);
    return key;
}

static void list_wrong_key(player *host, int party) {
    memcpy(host->cluster.parties[party].public_key, new_key().public_key, TRF_KEY_BYTES);
}

static void parties_start_in_any_order(void **state) {
    job *j = *state;
    static const int orders[][3] = {{0, 1, 2}, {2, 1, 0}};
    for (int order = 0; order < 2; order++) {
        for (int i = 0; i < 3; i++) {
            player_start(&j->players[orders[order][i]], one_round);
            pause_ms(60);
        }
        job_wait(j);
        expect_success(j);
    }
}

static void set_member(job *j, int party, const char *address, const char *bind) {
    for (int i = 0; i < 3; i++) {
        trf_member *member = &j->players[i].cluster.parties[party];
        member->bind.port = bind[0] ? member->address.port : 0;
        memcpy(member->address.host, address, strlen(address) + 1);
        memcpy(member->bind.host, bind, strlen(bind) + 1);
    }
}

static void a_host_name_and_bind_work(void **state) {
    set_member(*state, 0, "localhost", "");
    set_member(*state, 1, "localhost", "127.0.0.1");
    job_run(*state, one_round);
    expect_success(*state);
}

/* The linker's --wrap, from tests.cmake, lets twice.test resolve as a name does that has two equal
 * lines in /etc/hosts. */
typedef int resolver(const char *, const char *, const struct addrinfo *, struct addrinfo **);
resolver real_resolver __asm__("__real_getaddrinfo");
resolver test_resolver __asm__("__wrap_getaddrinfo");

int test_resolver(const char *host, const char *service, const struct addrinfo *hints,
                  struct addrinfo **found) {
    if (strcmp(host, "twice.test") != 0)
        return real_resolver(host, service, hints, found);
    int code = real_resolver("127.0.0.1", service, hints, found);
    return code ? code : real_resolver("127.0.0.1", service, hints, &(*found)->ai_next);
}

static void a_name_may_resolve_to_one_address_twice(void **state) {
    job *j = *state;
    set_member(j, 0, "twice.test", "");
    job_run(j, one_round);
    expect_success(j);
}

static void ipv6_works(void **state) {
    FILE *addresses = fopen("/proc/net/if_inet6", "r");
    bool present = addresses && fgetc(addresses) != EOF;
    if (addresses)
        (void)fclose(addresses);
    if (!present)
        skip();
    set_member(*state, 2, "::1", "");
    job_run(*state, one_round);
    expect_success(*state);
}

static void a_party_that_never_starts_is_named(void **state) {
    job *j = *state;
    j->players[0].timeout = 1; /* party 1 hears it from party 0 */
    player_start(&j->players[1], one_round);
    player_start(&j->players[0], one_round);
    job_wait(j);
    expect_others_say(j, 2, "party 2 never started");
    expect_error(&j->players[0].error, TRF_ERROR_PEER, "nothing answers at 127.");
}

static void expect_refusal(const player *p, int number, const trf_key *key, trf_status status,
                           const char *words) {
    trf_error error = {0};
    trf_channel *channel = NULL;
    assert_int_equal(connect_channel(&p->cluster, number, key, p->timeout, &channel, &error),
                     status);
    assert_null(channel);
    expect_error(&error, status, words);
}

static void a_wrong_key_number_or_host_is_refused_before_connecting(void **state) {
    player *p = &((job *)*state)->players[2];
    trf_key unlisted = new_key();
    expect_refusal(p, 2, &unlisted, TRF_ERROR_INPUT, "wrong key for party 2");
    expect_refusal(p, 1, &p->key, TRF_ERROR_INPUT,
                   "as party 1, but the cluster file lists its key");
    expect_refusal(p, 3, &p->key, TRF_ERROR_INPUT, "0, 1 or 2");
    p->timeout = 0;
    expect_refusal(p, 2, &p->key, TRF_ERROR_INPUT, "timeout");
    p->timeout = 0.1;
    int taken = tcp_listen(&p->cluster.parties[2].address, 0);
    expect_refusal(p, 2, &p->key, TRF_ERROR_SYSTEM, "is another process running with this party");
    close(taken);
}

/* Party 1 has made a new key and told nobody. Party 0 refuses it, and party 2 cannot reach it. */
static void an_unlisted_key_is_not_admitted(void **state) {
    job *j = *state;
    player *renewed = &j->players[1];
    renewed->key = new_key();
    memcpy(renewed->cluster.parties[1].public_key, renewed->key.public_key, TRF_KEY_BYTES);
    job_run(j, one_round);
    expect_others_say(j, -1, "wrong key");
    for (int i = 0; i < 3; i++)
        assert_false(j->players[i].connected);
}

static void cluster_files_are_compared(void **state) {
    job *j = *state;
    list_wrong_key(&j->players[0], 2);
    player_start(&j->players[0], one_round);
    player_start(&j->players[1], one_round);
    job_wait(j);
    expect_others_say(j, 2, "have cluster files that differ: one lists a wrong key; for party 2");
}

static player *twin_of_party_1(job *j) {
    player *twin = &j->players[3];
    *twin = (player){j, 1, j->players[1].cluster, j->players[1].key, .timeout = 30};
    assert_int_equal(trf_address_local(&twin->cluster.parties[1].bind, NULL), TRF_OK);
    return twin;
}

static void two_hosts_with_one_number_are_told_so(void **state) {
    job *j = *state;
    player *twin = twin_of_party_1(j);
    player_start(&j->players[0], one_round);
    player_start(&j->players[1], one_round);
    pause_ms(200);
    player_start(twin, one_round);
    job_wait(j);
    player_wait(twin);
    expect_others_say(j, 2, "two hosts were given one party number");
    expect_error(&twin->error, TRF_ERROR_PEER, "two hosts were given one party number");
}

/* A ZeroMQ caller at one of party 0's ports, under CURVE if it has a key. */
static void *call_party_0(void *context, const job *j, int port, const trf_key *key,
                          const char *password) {
    const trf_member *target = &j->players[0].cluster.parties[0];
    void *socket = zmq_socket(context, ZMQ_DEALER);
    int linger = 0;
    zmq_setsockopt(socket, ZMQ_LINGER, &linger, sizeof linger);
    if (key) {
        zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, target->public_key, TRF_KEY_BYTES);
        zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, key->public_key, TRF_KEY_BYTES);
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, key->secret_key, TRF_KEY_BYTES);
    } else if (password) {
        zmq_setsockopt(socket, ZMQ_PLAIN_USERNAME, "trefoil", 7);
        zmq_setsockopt(socket, ZMQ_PLAIN_PASSWORD, password, 16);
    }
    char endpoint[300];
    (void)snprintf(endpoint, sizeof endpoint, "tcp://%s:%d", target->address.host,
                   target->address.port + port);
    assert_int_equal(zmq_connect(socket, endpoint), 0);
    return socket;
}

/* It is let in first and speaks last, so the answer to the real party 1's hello comes here. */
static trf_status be_a_slow_twin(player *self) {
    trf_key key = self->job->players[1].key;
    void *context = zmq_ctx_new(),
         *twin = call_party_0(context, self->job, CONTROL_PORT, &key, NULL);
    REQUIRE(self, zmq_socket_monitor(twin, "inproc://in", ZMQ_EVENT_HANDSHAKE_SUCCEEDED) == 0);
    void *monitor = zmq_socket(context, ZMQ_PAIR);
    REQUIRE(self, zmq_connect(monitor, "inproc://in") == 0);
    self->connected = true;
    char hello[512];
    REQUIRE(self, zmq_recv(monitor, hello, sizeof hello, 0) > 0);
    self->job->signal = true;
    int bytes = zmq_recv(twin, hello, sizeof hello, 0);
    REQUIRE(self, bytes > 0 && hello[0] == 'H' && zmq_send(twin, hello, (size_t)bytes, 0) == bytes);
    pause(); /* until the test ends */
    return TRF_OK;
}

static void a_twin_that_gets_no_hello_is_told_too(void **state) {
    job *j = *state;
    player *twin = &j->players[3];
    *twin = (player){j, .unconnected = true};
    player_start(twin, be_a_slow_twin);
    await_flag(&twin->connected);
    player_start(&j->players[0], one_round);
    await_flag(&j->signal);
    player_start(&j->players[1], one_round);
    job_wait(j);
    expect_others_say(j, 2, "two hosts were given one party number");
}

static void another_version_is_named_and_told_ours(void **state) {
    job *j = *state;
    player_start(&j->players[0], one_round);
    trf_key key = j->players[1].key;
    void *context = zmq_ctx_new(), *newer = call_party_0(context, j, CONTROL_PORT, &key, NULL);
    char answer[5] = {0};
    assert_int_equal(zmq_send(newer, "H\143\0\0\0whatever comes next", 24, 0), 24);
    assert_true(zmq_recv(newer, answer, sizeof answer, 0) > 5);
    zmq_close(newer);
    zmq_ctx_term(context);
    job_wait(j);
    assert_memory_equal(answer, "H\7\0\0\0", 5);
    expect_error(&j->players[0].error, TRF_ERROR_PEER, "party 1 runs another version");
    expect_error(&j->players[0].error, TRF_ERROR_PEER, "it has version 99, and this one has 7");
}

static void send_raw(const job *j, int port, const void *data, size_t bytes) {
    int fd = -1;
    while ((fd = tcp_connect(&j->players[0].cluster.parties[0].address, port)) < 0)
        pause_ms(2);
    (void)send(fd, data, bytes, MSG_NOSIGNAL | MSG_DONTWAIT);
    pause_ms(1);
    close(fd);
}

/* Noise, a web request, a ZMTP 1 message, and a ZMTP 3 greeting before a command of a terabyte. */
static void send_junk(const job *j, int port) {
    static uint8_t noise[50000];
    for (uint64_t seed = 0; seed < 20; seed++) {
        fill_noise(noise, sizeof noise, seed);
        send_raw(j, port, noise, sizeof noise >> seed);
    }
    send_raw(j, port, "GET / HTTP/1.0\r\n\r\n", 18);
    send_raw(j, port, "\1\0\6\0hello", 9);
    uint8_t huge[80] = {0xff, [9] = 0x7f, 3, 0, [64] = 6, [67] = 1};
    memcpy(huge + 12, port == BULK_PORT ? "PLAIN" : "CURVE", 6);
    send_raw(j, port, huge, sizeof huge);
}

enum { STRANGERS = 6 };

static void call_as_strangers(void *context, const job *j, void *sockets[STRANGERS]) {
    static const char zeros[16] = {0};
    trf_key key = new_key();
    send_junk(j, CONTROL_PORT);
    send_junk(j, BULK_PORT);
    for (int i = 0; i < STRANGERS; i++) {
        sockets[i] = call_party_0(context, j, i % 2, i < 2 ? &key : NULL, i < 4 ? zeros : NULL);
        for (int message = 0; message < 100; message++)
            zmq_send(sockets[i], "H\2\0\0\0, and long enough to be taken for a frame", 46,
                     ZMQ_DONTWAIT);
    }
    pause_ms(100);
}

/* In a process of its own, which lets the test start others meanwhile. */
static trf_status be_strangers(player *self) {
    job *j = self->job;
    void *context = zmq_ctx_new(), *sockets[2 * STRANGERS + 1];
    call_as_strangers(context, j, sockets);
    int mute = tcp_connect(&j->players[0].cluster.parties[0].address, BULK_PORT);
    self->connected = true;
    await_flag(&j->players[0].connected);
    call_as_strangers(context, j, sockets + STRANGERS);
    trf_key late_twin = j->players[1].key;
    sockets[2 * STRANGERS] = call_party_0(context, j, CONTROL_PORT, &late_twin, NULL);
    pause_ms(100);
    int overheard = 0;
    for (int i = 0; i <= 2 * STRANGERS; i++) {
        char byte = 0;
        overheard += zmq_recv(sockets[i], &byte, 1, ZMQ_DONTWAIT) >= 0;
        zmq_close(sockets[i]);
    }
    close(mute);
    zmq_ctx_term(context);
    return overheard ? TRF_ERROR_PEER : TRF_OK;
}

static void strangers_before_and_during_a_job_change_nothing(void **state) {
    job *j = *state;
    player *strangers = &j->players[3];
    *strangers = (player){j, .unconnected = true};
    player_start(&j->players[0], rounds_until_signal);
    player_start(strangers, be_strangers);
    await_flag(&strangers->connected);
    player_start(&j->players[1], rounds_until_signal);
    player_start(&j->players[2], rounds_until_signal);
    player_wait(strangers);
    pause_ms(700); /* a closed connection that was taken for a party's would show by now */
    j->signal = true;
    job_wait(j);
    expect_success(j);
    assert_int_equal(strangers->status, TRF_OK);
}

enum { CROWD = 450 };

static int count_descriptors(pid_t pid) {
    char pattern[64];
    (void)snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", (int)pid);
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_NOSORT, NULL, &found), 0);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

/* Calls until a call is ignored. Near the limit it slows down, so that a busy party keeps up. */
static int crowd_port(const job *j, int port, int callers[CROWD]) {
    int count = 0;
    for (bool answered = true; answered && count < CROWD; count++) {
        pause_ms(count < 128 ? 1 : 20);
        callers[count] = tcp_begin_connect(&j->players[0].cluster.parties[0].address, port);
        answered = poll(&(struct pollfd){.fd = callers[count], .events = POLLOUT}, 1, 300) > 0;
    }
    return count;
}

/* The crowd leaves before the other parties start, and they must then get in. */
static void a_crowd_of_callers_cannot_use_up_descriptors(void **state) {
    job *j = *state;
    player_start(&j->players[0], one_round);
    send_raw(j, BULK_PORT, "", 0);
    int before = count_descriptors(j->players[0].pid), callers[2 * CROWD];
    int count = crowd_port(j, CONTROL_PORT, callers);
    count += crowd_port(j, BULK_PORT, callers + count);
    int held = count_descriptors(j->players[0].pid) - before;
    for (int i = 0; i < count; i++)
        close(callers[i]);
    player_start(&j->players[1], one_round);
    player_start(&j->players[2], one_round);
    job_wait(j);
    expect_success(j);
    assert_in_range(held, 1, CROWD); /* 128 a port, and those that came while it was being closed */
}

static trf_status ping(player *self) {
    return trf_ping(&self->cluster, self->number, &self->key, self->timeout, self->pings,
                    &self->error);
}

static void ping_between(job *j, int hosts) {
    for (int i = 0; i < hosts; i++) {
        j->players[i].unconnected = true;
        player_start(&j->players[i], ping);
    }
    job_wait(j);
}

static void expect_ping(const job *j, int from, int to, trf_ping_outcome outcome,
                        const char *words) {
    const trf_ping_result *result = &j->players[from].pings[to];
    if (result->outcome != outcome || !strstr(result->message, words))
        fail_msg("%d to %d: outcome %d, \"%s\"", from, to, result->outcome, result->message);
    assert_int_equal(result->round_trip > 0 && result->send_rate > 0, outcome == TRF_PING_OK);
    assert_true(result->send_rate == j->players[to].pings[from].receive_rate);
}

static void ping_measures_every_link(void **state) {
    job *j = *state;
    proxy *p = proxy_start(j);
    ping_between(j, 3);
    expect_success(j);
    for (int i = 0; i < 6; i++)
        expect_ping(j, i / 2, (i / 2 + 1 + i % 2) % 3, TRF_PING_OK, "");
    assert_true(p->passed[BULK_PORT] > 1 << 17);
}

static void ping_streams_for_forty_round_trips_within_bounds(void **state) {
    (void)state;
    assert_float_equal(trf_ping_stream_seconds(1e-4), 0.25, 1e-6);
    assert_float_equal(trf_ping_stream_seconds(0.04), 1.6, 1e-6);
    assert_float_equal(trf_ping_stream_seconds(0.3), 3, 1e-6);
}

static void ping_tries_one_peer_while_the_other_is_down(void **state) {
    job *j = *state;
    job_set_timeout(j, 2);
    ping_between(j, 2);
    expect_others_say(j, 2, "party 2 never started");
    expect_ping(j, 0, 1, TRF_PING_OK, "");
    expect_ping(j, 0, 2, TRF_PING_UNREACHABLE, "nothing answers at");
    expect_ping(j, 1, 2, TRF_PING_UNREACHABLE, "no call from it came to");
}

static void a_job_does_not_connect_to_a_ping(void **state) {
    job *j = *state;
    j->players[0].unconnected = true;
    player_start(&j->players[0], ping);
    player_start(&j->players[1], one_round);
    player_wait(&j->players[1]);
    expect_error(&j->players[1].error, TRF_ERROR_PEER, "only one is running a ping");
}

static void ping_says_whether_key_or_address_is_wrong(void **state) {
    job *j = *state;
    job_set_timeout(j, 2);
    assert_int_equal(trf_address_local(&proxy_start(j)->target, NULL), TRF_OK); /* a dead end */
    list_wrong_key(&j->players[2], 1);
    list_wrong_key(&j->players[2], 0);
    ping_between(j, 3);
    expect_ping(j, 1, 0, TRF_PING_UNREACHABLE, "does not answer as a party");
    expect_ping(j, 2, 1, TRF_PING_WRONG_KEY, "not with the key that this cluster file lists");
    expect_ping(j, 1, 2, TRF_PING_WRONG_KEY, "had another key for party 1");
    expect_ping(j, 0, 2, TRF_PING_WRONG_KEY, "its cluster file lists another key for party 0");
    expect_ping(j, 2, 0, TRF_PING_WRONG_KEY, "a caller was refused");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(parties_start_in_any_order),
        JOB_TEST(a_host_name_and_bind_work),
        JOB_TEST(a_name_may_resolve_to_one_address_twice),
        JOB_TEST(ipv6_works),
        JOB_TEST(a_party_that_never_starts_is_named),
        JOB_TEST(a_wrong_key_number_or_host_is_refused_before_connecting),
        JOB_TEST(an_unlisted_key_is_not_admitted),
        JOB_TEST(cluster_files_are_compared),
        JOB_TEST(two_hosts_with_one_number_are_told_so),
        JOB_TEST(a_twin_that_gets_no_hello_is_told_too),
        JOB_TEST(another_version_is_named_and_told_ours),
        JOB_TEST(strangers_before_and_during_a_job_change_nothing),
        JOB_TEST(a_crowd_of_callers_cannot_use_up_descriptors),
        JOB_TEST(ping_measures_every_link),
        cmocka_unit_test(ping_streams_for_forty_round_trips_within_bounds),
        JOB_TEST(ping_tries_one_peer_while_the_other_is_down),
        JOB_TEST(a_job_does_not_connect_to_a_ping),
        JOB_TEST(ping_says_whether_key_or_address_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
