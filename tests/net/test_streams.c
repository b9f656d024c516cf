/* What a channel promises, checked on both transports, and with links of several connections. */
#include <stdlib.h>
#include <string.h>

#include "job.h"

#define MB ((size_t)1 << 20)

static trf_status swap_large(player *self) {
    return pass_round(self, 20 * MB + 3, 7); /* more than a sender may run ahead */
}

static void large_swaps_do_not_deadlock(void **state) {
    job *j = *state;
    job_run(j, swap_large);
    expect_success(j);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(j->players[i].counters.sent, 20 * MB + 3);
        assert_int_equal(j->players[i].counters.received, 20 * MB + 3);
        assert_int_equal(j->players[i].counters.rounds, 1);
    }
}

enum { STAGE_BYTES = 700001, STAGES = 6, MAX_PIECES = 64 };

/* Cuts a stage for each peer into pieces of any size, zero included, with the peers mixed. */
static size_t cut(const player *self, uint8_t *data, uint64_t *seed, trf_piece *pieces) {
    size_t count = 0, at[3] = {0};
    for (; count < MAX_PIECES; count++) {
        bool last = count >= MAX_PIECES - 2;
        int peer = (self->number + 1 + (int)((last ? count : test_word(seed)) % 2)) % 3;
        size_t left = STAGE_BYTES - at[peer];
        size_t bytes = test_word(seed) % ((size_t)1 << test_word(seed) % 19);
        bytes = last || bytes > left ? left : bytes;
        pieces[count] = (trf_piece){peer, data + (size_t)peer * STAGE_BYTES + at[peer], bytes};
        at[peer] += bytes;
    }
    return count;
}

/* Hands the pieces over in runs of random length. */
static trf_status in_runs(player *self, const trf_piece *pieces, size_t count, bool sending,
                          uint64_t *seed) {
    for (size_t at = 0, run = 0; at < count; at += run) {
        run = 1 + test_word(seed) % 9;
        run = run < count - at ? run : count - at;
        TRF_TRY(trf_channel_exchange(self->channel, pieces + at, sending ? run : 0, pieces + at,
                                     sending ? 0 : run, test_word(seed) % 2, &self->error));
    }
    return TRF_OK;
}

static void add_to_sum(void *sums, int peer, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((uint64_t *)sums)[peer] = ((uint64_t *)sums)[peer] * 31 + ((const uint8_t *)data)[i];
}

static trf_status cut_stages(player *self, uint8_t *data, uint8_t *expected) {
    uint64_t seed = 100 + (uint64_t)self->number, tapped[3] = {0}, sums[3] = {0};
    trf_piece pieces[MAX_PIECES];
    trf_channel_watch(self->channel, add_to_sum, tapped);
    for (int stage = 0; stage < STAGES; stage++) {
        for (int peer = 0; peer < 3; peer++)
            fill_noise(data + (size_t)peer * STAGE_BYTES, STAGE_BYTES,
                       stage * 9 + self->number * 3 + peer);
        TRF_TRY(in_runs(self, pieces, cut(self, data, &seed, pieces), true, &seed));
        TRF_TRY(in_runs(self, pieces, cut(self, data, &seed, pieces), false, &seed));
        for (int peer = (self->number + 1) % 3; peer != self->number; peer = (peer + 1) % 3) {
            fill_noise(expected, STAGE_BYTES, stage * 9 + peer * 3 + self->number);
            REQUIRE(self, memcmp(data + (size_t)peer * STAGE_BYTES, expected, STAGE_BYTES) == 0);
            add_to_sum(sums, peer, expected, STAGE_BYTES);
        }
    }
    trf_channel_watch(self->channel, NULL, NULL);
    REQUIRE(self, memcmp(tapped, sums, sizeof sums) == 0);
    return TRF_OK;
}

static trf_status cut_at_random(player *self) {
    uint8_t *data = malloc((size_t)4 * STAGE_BYTES);
    REQUIRE(self, data);
    trf_status status = cut_stages(self, data, data + (size_t)3 * STAGE_BYTES);
    free(data);
    return status;
}

static void each_side_cuts_a_stream_as_it_likes(void **state) {
    job_run(*state, cut_at_random);
    expect_success(*state);
}

/* After a stretch that must not count, a word goes 0 > 1 > 2 > 0 > 1, and one more 0 > 2. */
static trf_status relay(player *self) {
    TRF_TRY(one_round(self));
    trf_channel_begin(self->channel, 5);
    static const int hops[][2] = {{0, 2}, {0, 1}, {1, 2}, {2, 0}, {0, 1}};
    uint64_t word = 0;
    for (size_t i = 0; i < sizeof hops / sizeof *hops; i++) {
        if (self->number == hops[i][0])
            TRF_TRY(send_to(self, hops[i][1], &word, sizeof word));
        if (self->number == hops[i][1])
            TRF_TRY(receive_from(self, hops[i][0], &word, sizeof word));
    }
    return TRF_OK;
}

static void rounds_are_the_longest_chain(void **state) {
    job *j = *state;
    job_run(j, relay);
    expect_success(j);
    const trf_channel_counters expected[3] = {{24, 8, 3}, {8, 16, 4}, {8, 16, 2}};
    for (int i = 0; i < 3; i++)
        assert_memory_equal(&j->players[i].counters, &expected[i], sizeof expected[i]);
}

static trf_status hold_across_tags(player *self) {
    uint8_t byte = 0;
    trf_piece piece = {1, &byte, 1};
    for (uint8_t tag = 1; tag <= 3; tag++) {
        trf_channel_begin(self->channel, tag);
        byte = self->number == 0 ? tag : 0;
        if (self->number == 0)
            TRF_TRY(trf_channel_exchange(self->channel, &piece, 1, NULL, 0, true, &self->error));
        if (self->number == 1) {
            TRF_TRY(receive_from(self, 0, &byte, 1));
            REQUIRE(self, byte == tag);
        }
    }
    return TRF_OK;
}

static void held_bytes_keep_their_tag_and_leave_by_the_goodbye(void **state) {
    job_run(*state, hold_across_tags);
    expect_success(*state);
}

static trf_status differ_in_tag(player *self) {
    trf_channel_begin(self->channel, self->number == 1);
    uint8_t byte = 0;
    if (self->number != 1)
        return self->number == 0 ? send_to(self, 1, &byte, 1) : TRF_OK;
    REQUIRE(self, receive_from(self, 0, &byte, 1) == TRF_ERROR_PEER);
    self->error = (trf_error){0};
    return send_to(self, 2, &byte, 1);
}

static void another_tag_fails_for_good(void **state) {
    job_run(*state, differ_in_tag);
    expect_others_say(*state, 0, "party 0 is at another step than party 1");
}

static trf_status wait_in_a_circle(player *self) {
    uint8_t byte = 0;
    TRF_TRY(one_round(self));
    return receive_from(self, (self->number + 1) % 3, &byte, 1);
}

static trf_status flood_in_a_circle(player *self) {
    uint8_t *data = calloc(1, 20 * MB);
    REQUIRE(self, data);
    trf_status status = send_to(self, (self->number + 1) % 3, data, 20 * MB);
    free(data);
    return status;
}

static void parties_that_all_wait_get_an_error(void **state) {
    job_run(*state, wait_in_a_circle);
    expect_others_say(*state, -1, "all wait for each other");
    job_run(*state, flood_in_a_circle);
    expect_others_say(*state, -1, "all wait for each other");
}

/* Each party expects `expected` bytes, and sends all of its 20 MB before it receives any. */
static trf_status send_before_receiving(player *self, size_t expected) {
    int next = (self->number + 1) % 3, previous = (self->number + 2) % 3;
    uint64_t bytes[3] = {0};
    bytes[previous] = expected;
    trf_channel_expect(self->channel, bytes);
    uint8_t *sent = malloc(40 * MB);
    REQUIRE(self, sent);
    uint8_t *received = sent + 20 * MB;
    fill_noise(sent, 20 * MB, (uint64_t)self->number);
    trf_status status = send_to(self, next, sent, 20 * MB);
    if (!status)
        status = receive_from(self, previous, received, 20 * MB);
    fill_noise(sent, 20 * MB, (uint64_t)previous);
    bool same = !status && memcmp(sent, received, 20 * MB) == 0;
    free(sent);
    TRF_TRY(status);
    REQUIRE(self, same);
    return TRF_OK;
}

static trf_status expect_all(player *self) {
    return send_before_receiving(self, 20 * MB);
}

static trf_status expect_little(player *self) {
    return send_before_receiving(self, MB);
}

static void expected_bytes_and_no_more_pass_beyond_the_window(void **state) {
    job_run(*state, expect_all);
    expect_success(*state);
    job_run(*state, expect_little);
    expect_others_say(*state, -1, "all wait for each other");
}

/* Parties 0 and 1 swap more than a sender may run ahead, while party 2 waits for party 1. */
static trf_status swap_in_hiding(player *self) {
    TRF_TRY(one_round(self));
    if (self->number < 2) {
        int peer = !self->number;
        uint8_t *data = calloc(2, 20 * MB);
        REQUIRE(self, data);
        trf_piece send = {peer, data, 20 * MB}, receive = {peer, data + 20 * MB, 20 * MB};
        trf_channel_hide(self->channel, peer);
        trf_status status =
            trf_channel_exchange(self->channel, &send, 1, &receive, 1, false, &self->error);
        free(data);
        TRF_TRY(status);
        trf_channel_unhide(self->channel, peer);
    }
    return self->job->signal ? wait_in_a_circle(self) : swap_large(self);
}

static void credit_and_deadlocks_work_after_a_link_was_hidden(void **state) {
    job *j = *state;
    job_run(j, swap_in_hiding);
    expect_success(j);
    j->signal = true;
    job_run(j, swap_in_hiding);
    expect_others_say(j, -1, "all wait for each other");
}

static trf_status expect_too_much(player *self) {
    uint8_t byte = 0;
    return self->number == 2 ? receive_from(self, 0, &byte, 1) : TRF_OK;
}

static trf_status leave_a_frame(player *self) {
    uint8_t byte = 0;
    return self->number == 2 ? send_to(self, 0, &byte, 1) : TRF_OK;
}

static trf_status leave_half_a_frame(player *self) {
    uint8_t bytes[2] = {0};
    if (self->number == 0)
        return receive_from(self, 2, bytes, 1);
    return self->number == 2 ? send_to(self, 0, bytes, 2) : TRF_OK;
}

static void a_goodbye_needs_all_bytes_taken(void **state) {
    job_run(*state, expect_too_much);
    expect_others_say(*state, 0, "party 0 finished while party 2 still waited");
    job_run(*state, leave_a_frame);
    expect_others_say(*state, 2, "party 2 sent more than party 0 took");
    job_run(*state, leave_half_a_frame);
    expect_others_say(*state, 2, "party 2 sent more than party 0 took");
}

/* Party 2 sends its reason and leaves. Party 0 needs nothing from it, and waits for party 1. */
static trf_status give_up(player *self) {
    uint8_t reason = self->number == 2 ? 42 : 0;
    TRF_TRY(one_round(self));
    if (self->number == 2) {
        TRF_TRY(send_to(self, 1, &reason, 1));
        return TRF_ERROR_INPUT;
    }
    if (self->number == 0)
        return receive_from(self, 1, &reason, 1);
    pause_ms(50);
    TRF_TRY(receive_from(self, 2, &reason, 1));
    self->job->signal = reason == 42;
    return receive_from(self, 2, &reason, 1);
}

static void a_party_that_gives_up_is_named_and_its_last_bytes_arrive(void **state) {
    job *j = *state;
    job_run(j, give_up);
    expect_others_say(j, 2, "party 2 gave up");
    assert_true(j->signal);
}

static void keys_are_shared_as_stated_and_fresh(void **state) {
    job *j = *state;
    uint8_t seen[8][16];
    for (int run = 0; run < 2; run++) {
        job_run(j, one_round);
        expect_success(j);
        for (int i = 0; i < 3; i++) {
            int next = (i + 1) % 3;
            const trf_channel_keys *own = &j->players[i].keys, *other = &j->players[next].keys;
            assert_memory_equal(own->pair[next], other->pair[i], 16);
            assert_memory_equal(own->pair[i], other->pair[next], 16);
            memcpy(seen[4 * run + i], own->pair[next], 16);
        }
        memcpy(seen[4 * run + 3], j->players[0].keys.pair[0], 16);
    }
    for (int a = 0; a < 8; a++)
        for (int b = 0; b < a; b++)
            assert_memory_not_equal(seen[a], seen[b], 16);
}

static trf_channel_keys simulated_keys(uint64_t seed) {
    trf_channel *channels[3];
    assert_int_equal(trf_channel_simulate(&seed, channels, NULL), TRF_OK);
    trf_channel_keys keys = *trf_channel_shared_keys(channels[1]);
    for (int i = 0; i < 3; i++)
        trf_channel_close(channels[i]);
    return keys;
}

static void a_seed_decides_simulated_keys(void **state) {
    (void)state;
    trf_channel_keys first = simulated_keys(1), again = simulated_keys(1),
                     other = simulated_keys(2);
    assert_memory_equal(&first, &again, sizeof first);
    assert_memory_not_equal(&first, &other, sizeof first);
}

#define ON_EACH(test)                                                                              \
    {#test " (simulated)", test, job_of_threads, job_end, NULL}, SPREAD_TEST(test), JOB_TEST(test)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_EACH(large_swaps_do_not_deadlock),
        ON_EACH(each_side_cuts_a_stream_as_it_likes),
        ON_EACH(rounds_are_the_longest_chain),
        ON_EACH(held_bytes_keep_their_tag_and_leave_by_the_goodbye),
        ON_EACH(another_tag_fails_for_good),
        ON_EACH(parties_that_all_wait_get_an_error),
        ON_EACH(expected_bytes_and_no_more_pass_beyond_the_window),
        ON_EACH(credit_and_deadlocks_work_after_a_link_was_hidden),
        ON_EACH(a_goodbye_needs_all_bytes_taken),
        ON_EACH(a_party_that_gives_up_is_named_and_its_last_bytes_arrive),
        ON_EACH(keys_are_shared_as_stated_and_fresh),
        cmocka_unit_test(a_seed_decides_simulated_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
