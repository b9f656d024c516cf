/* One party's bytes reach the parties that it names, and no other. */
#include <string.h>

#include "job.h"
#include "runtime/party.h"
#include "support/expect.h"

enum { BYTES = 300000 };

static void count_bytes(void *total, int peer, const void *data, size_t bytes) {
    (void)peer, (void)data;
    *(size_t *)total += bytes;
}

/* The goodbye that follows would fail if anything had been sent that was not taken. */
static trf_status hand_over_every_way(trf_party *party, void *user) {
    (void)user;
    static _Thread_local uint8_t message[BYTES], got[BYTES];
    static _Thread_local size_t received;
    trf_channel_watch(party->channel, count_bytes, &received);
    for (int from = 0; from < 3; from++)
        for (trf_parties to = 0; to <= TRF_PUBLIC; to++) {
            bool sends = from == party->number, receives = !sends && trf_party_is(party, to);
            fill_noise(message, BYTES, 8 * (uint64_t)from + to);
            received = 0;
            uint8_t *data = sends ? message : receives ? got : NULL;
            TRF_TRY(trf_party_hand_over(party, from, to, data, BYTES));
            EXPECT(party, received == (receives ? BYTES : 0));
            EXPECT(party, !receives || memcmp(got, message, BYTES) == 0);
        }
    return TRF_OK;
}

static void only_the_named_parties_receive(void **state) {
    (void)state;
    trf_error error = {0};
    if (trf_simulate(TRF_OPTIONS(.threads = 1), hand_over_every_way, NULL, &error))
        fail_msg("%s", error.message);
}

static trf_status name_other_receivers(trf_party *party, void *user) {
    (void)user;
    trf_parties to = party->number == 1 ? TRF_PUBLIC : TRF_PARTY(1);
    return trf_party_hand_over(party, 0, to, &(char){0}, 1);
}

static void a_receiver_notices_other_receivers(void **state) {
    (void)state;
    trf_error error = {0};
    assert_int_equal(trf_simulate(TRF_OPTIONS(.threads = 1), name_other_receivers, NULL, &error),
                     TRF_ERROR_PEER);
    expect_error(&error, TRF_ERROR_PEER, "not running the same job");
}

static void plaintext_mode_leaves_the_bytes_alone(void **state) {
    (void)state;
    trf_party *party = trf_party_plain(TRF_OPTIONS(.threads = 1), NULL);
    char text[] = "kept";
    assert_int_equal(trf_party_hand_over(party, 1, TRF_PARTY(0), text, sizeof text), TRF_OK);
    assert_string_equal(text, "kept");
    assert_int_equal(trf_party_hand_over(party, 3, TRF_PARTY(0), text, 1), TRF_ERROR_INPUT);
    trf_party_free(party);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_named_parties_receive),
        cmocka_unit_test(a_receiver_notices_other_receivers),
        cmocka_unit_test(plaintext_mode_leaves_the_bytes_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
