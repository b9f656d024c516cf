/* Links that are spread over several connections, and faults on just one of those. */
#include <stdlib.h>
#include <string.h>

#include "net/spread.h"
#include "proxy.h"

/* The parties must also start and connect within it, on a busy machine. */
#define SHORT_TIMEOUT 2.0

enum { MEGABYTE = 1 << 20, STREAM_BYTES = 5 * MEGABYTE + 77, MOST_PIECES = 12 };

/* Passes a stream on round the ring, in exchanges of up to 4 MB that each side cuts at random. */
static trf_status swap_pieces(player *self, uint8_t *data[2], uint64_t *seed) {
    const int peers[2] = {(self->number + 1) % 3, (self->number + 2) % 3};
    uint64_t expected[3] = {0};
    expected[peers[1]] = STREAM_BYTES;
    trf_channel_expect(self->channel, expected);
    for (int side = 0; side < 2; side++)
        for (size_t at = 0; at < STREAM_BYTES;) {
            trf_piece pieces[MOST_PIECES];
            size_t count = 1 + test_word(seed) % MOST_PIECES;
            for (size_t i = 0; i < count; at += pieces[i++].bytes) {
                size_t bytes = test_word(seed) % ((size_t)1 << 7 * (test_word(seed) % 4));
                bytes = bytes < STREAM_BYTES - at ? bytes : STREAM_BYTES - at;
                pieces[i] = (trf_piece){peers[side], data[side] + at, bytes};
            }
            TRF_TRY(trf_channel_exchange(self->channel, pieces, side ? 0 : count, pieces,
                                         side ? count : 0, test_word(seed) % 2, &self->error));
        }
    return TRF_OK;
}

static trf_status cut_long_streams(player *self) {
    static uint8_t out[STREAM_BYTES], in[STREAM_BYTES];
    uint64_t seed = 10 * (uint64_t)self->threads + (uint64_t)self->number;
    for (uint64_t stretch = 0; stretch < 3; stretch++) {
        trf_channel_begin(self->channel, stretch);
        fill_noise(out, STREAM_BYTES, 3 * stretch + (uint64_t)self->number);
        TRF_TRY(swap_pieces(self, (uint8_t *[]){out, in}, &seed));
        TRF_TRY(send_to(self, (self->number + 1) % 3, out, 0));
        fill_noise(out, STREAM_BYTES, 3 * stretch + (uint64_t)(self->number + 2) % 3);
        REQUIRE(self, memcmp(in, out, STREAM_BYTES) == 0);
    }
    return TRF_OK;
}

/* The proxy is on the link between parties 0 and 1. */
static void a_link_has_as_many_connections_as_both_ends_want(void **state) {
    static const struct {
        int threads[3];
        unsigned connections;
    } cases[] = {{{1, 1, 1}, 1}, {{1, 64, 3}, 1}, {{2, 2, 8}, 1},
                 {{8, 3, 1}, 2}, {{5, 16, 4}, 3}, {{1024, 8, 7}, TRF_MOST_CONNECTIONS}};
    job *j = *state;
    proxy *p = proxy_start(j);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        for (int party = 0; party < 3; party++)
            j->players[party].threads = cases[i].threads[party];
        p->bulk_accepted = 0;
        job_run(j, cut_long_streams);
        expect_success(j);
        assert_int_equal(p->bulk_accepted, cases[i].connections);
    }
}

/* The fault begins once the links are open, and hits the given one of four connections. */
static trf_status pass_on_through_a_fault(player *self) {
    await_flag(&self->job->signal);
    for (uint64_t round = 0; round < 4; round++) {
        TRF_TRY(pass_round(self, (size_t)2 * MEGABYTE, round));
        TRF_TRY(one_round(self));
    }
    return TRF_OK;
}

static void spoil_one(job *j, unsigned connection, proxy_mode mode) {
    proxy *p = j->proxy ? j->proxy : proxy_start(j);
    p->mode[BULK_PORT] = PROXY_PASS;
    p->bulk_accepted = 0;
    p->only_bulk = connection;
    p->damage_from_end = 1;
    j->signal = false;
    job_start(j, pass_on_through_a_fault);
    p->mode[BULK_PORT] = mode;
    pause_ms(mode == PROXY_RESET ? 30 : 0); /* the proxy looks every 10 ms */
    j->signal = true;
    job_wait(j);
}

static void a_reset_of_any_one_connection_ends_the_job(void **state) {
    for (unsigned connection = 1; connection <= TRF_MOST_CONNECTIONS; connection++) {
        spoil_one(*state, connection, PROXY_RESET);
        expect_others_say(*state, -1, "is running, but its connection with party");
    }
}

static void damage_on_one_connection_is_fatal(void **state) {
    spoil_one(*state, 3, PROXY_DAMAGE);
    expect_others_say(*state, 0, "party 0 sent a frame that was damaged or forged");
}

static void a_cut_of_one_connection_is_found_while_the_others_deliver(void **state) {
    job_set_timeout(*state, SHORT_TIMEOUT);
    double start = trf_now();
    spoil_one(*state, 2, PROXY_DROP);
    expect_others_say(*state, 0, "party 0 sent a frame that was lost on its way to party 1");
    /* Until then it might only have been slow, with a quarter of the link's rate. */
    assert_true(trf_now() - start > SHORT_TIMEOUT * TRF_MOST_CONNECTIONS);
}

static void a_connection_that_does_not_get_through_is_named(void **state) {
    job *j = *state;
    proxy *p = proxy_start(j);
    p->only_bulk = 2;
    p->mode[BULK_PORT] = PROXY_DROP;
    j->players[1].timeout = SHORT_TIMEOUT;
    job_run(j, one_round);
    expect_error(&j->players[1].error, TRF_ERROR_PEER, "only 3 of 4 connections");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_link_has_as_many_connections_as_both_ends_want),
        SPREAD_TEST(a_reset_of_any_one_connection_ends_the_job),
        SPREAD_TEST(damage_on_one_connection_is_fatal),
        SPREAD_TEST(a_cut_of_one_connection_is_found_while_the_others_deliver),
        SPREAD_TEST(a_connection_that_does_not_get_through_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
