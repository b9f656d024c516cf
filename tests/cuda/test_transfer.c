/* When the runtime waits for a device whose memory it cannot touch, and when it does not. */
#include "cuda/job.h"
#include "runtime/transfer.h"
#include "support/devices.h"
#include "support/opaque_device.h"
#include "support/testing.h"

#include <string.h>

enum { WORDS = 100000, MESSAGE = 1001 }; /* a message need not be whole words */

typedef struct rig {
    trf_channel *channels[3];
    trf_party party;
    trf_transfer transfer;
    job array;
} rig;

static int set_up(void **state) {
    static rig r;
    r = (rig){.party.device = test_device_named("opaque", 0)};
    assert_int_equal(trf_channel_simulate(NULL, r.channels, NULL), TRF_OK);
    for (int p = 0; p < 3; p++)
        trf_channel_begin(r.channels[p], 1);
    r.party.channel = r.channels[0];
    job_start(&r.array, r.party.device, WORDS, 1);
    uint64_t *words; /* makes the stage */
    assert_int_equal(trf_transfer_stage(&r.party, &r.transfer, r.array.words, 1, &words), TRF_OK);
    (void)opaque_device_traffic(r.party.device);
    *state = &r;
    return 0;
}

static int tear_down(void **state) {
    rig *r = *state;
    trf_transfer_free(&r->party, &r->transfer);
    job_end(&r->array);
    r->party.device->ops->close(r->party.device);
    for (int p = 0; p < 3; p++)
        trf_channel_close(r->channels[p]);
    return 0;
}

static void pass(rig *r, size_t word, size_t bytes, trf_exchange exchange) {
    exchange.passages = &(trf_passage){{1, r->array.words + word, bytes}, bytes, true};
    exchange.count = 1;
    exchange.strips = &(trf_piece){0};
    assert_int_equal(trf_transfer_exchange(&r->party, &r->transfer, &exchange), TRF_OK);
}

static void receiving_does_not_wait_for_the_device(void **state) {
    rig *r = *state;
    char messages[3][MESSAGE];
    for (int i = 0; i < 3; i++) {
        memset(messages[i], 'a' + i, MESSAGE);
        trf_piece sent = {0, messages[i], MESSAGE};
        assert_int_equal(trf_channel_exchange(r->channels[1], &sent, 1, NULL, 0, false, NULL), 0);
        pass(r, 200 * (size_t)i, MESSAGE, (trf_exchange){.sends = false});
    }
    assert_int_equal(opaque_device_traffic(r->party.device).waits, 0);
    assert_int_equal(trf_transfer_finish(&r->party, &r->transfer, TRF_OK), TRF_OK);
    for (int i = 0; i < 3; i++)
        assert_memory_equal(job_read(&r->array) + 200 * i, messages[i], MESSAGE);
}

static void send_from(rig *r, size_t word, size_t bytes) {
    pass(r, word, bytes, (trf_exchange){.sends = true});
}

static uint64_t sent(const rig *r) {
    return trf_channel_count(r->channels[0]).sent;
}

static void expect_at_peer(rig *r, size_t word, size_t bytes) {
    static uint64_t message[WORDS];
    trf_piece received = {0, message, bytes};
    assert_int_equal(trf_channel_exchange(r->channels[1], NULL, 0, &received, 1, false, NULL), 0);
    assert_memory_equal(message, r->array.host + word, bytes);
}

static void a_parcel_is_dropped_on_failure(void **state) {
    rig *r = *state;
    for (int fails = 1; fails >= 0; fails--) {
        trf_status status = fails ? TRF_ERROR_RANGE : TRF_OK;
        send_from(r, (size_t)fails, MESSAGE);
        assert_int_equal(sent(r), 0);
        assert_int_equal(trf_transfer_finish(&r->party, &r->transfer, status), status);
    }
    assert_int_equal(sent(r), MESSAGE);
    expect_at_peer(r, 0, MESSAGE);
}

static void sends_share_one_wait_before_a_receive_that_is_no_later_slice(void **state) {
    rig *r = *state;
    trf_piece answers = {0, r->array.host, 2 * MESSAGE};
    assert_int_equal(trf_channel_exchange(r->channels[1], &answers, 1, NULL, 0, false, NULL), 0);
    for (size_t i = 0; i < 3; i++)
        send_from(r, 200 * i, MESSAGE);
    pass(r, 1000, MESSAGE, (trf_exchange){.continues = true});
    assert_int_equal(sent(r), 0);
    pass(r, 1000, MESSAGE, (trf_exchange){.sends = false});
    assert_int_equal(sent(r), 3 * MESSAGE);
    assert_int_equal(opaque_device_traffic(r->party.device).waits, 1);
    for (size_t i = 0; i < 3; i++)
        expect_at_peer(r, 200 * i, MESSAGE);
}

/* Each fills a parcel, and together they go round the stage several times. */
static void a_full_parcel_leaves_while_the_next_is_under_way(void **state) {
    enum { BYTES = 8 * (WORDS / 2), SENDS = 11 };
    rig *r = *state;
    uint64_t *words; /* grows the stage, to a little under four of them */
    assert_int_equal(trf_transfer_stage(&r->party, &r->transfer, NULL, WORDS * 2 / 5, &words),
                     TRF_OK);
    assert_int_equal(trf_transfer_finish(&r->party, &r->transfer, TRF_OK), TRF_OK);
    send_from(r, 0, BYTES);
    (void)opaque_device_traffic(r->party.device);
    for (size_t i = 1; i < SENDS; i++) {
        send_from(r, i, BYTES);
        assert_int_equal(opaque_device_traffic(r->party.device).waits, 1);
        assert_int_equal(opaque_device_queued(r->party.device), 1);
        expect_at_peer(r, i - 1, BYTES);
    }
}

static void a_result_keeps_its_place_while_parcels_go_round(void **state) {
    rig *r = *state;
    uint64_t result[8];
    assert_int_equal(trf_transfer_download(&r->party, &r->transfer, result, r->array.words, 8), 0);
    for (size_t i = 1; i < 20; i++)
        send_from(r, i, 20000);
    assert_int_equal(trf_transfer_finish(&r->party, &r->transfer, TRF_OK), TRF_OK);
    assert_memory_equal(result, r->array.host, sizeof result);
    for (size_t i = 1; i < 20; i++)
        expect_at_peer(r, i, 20000);
}

/* Transfers of rising size go round the stage several times, and outgrow it. */
static void the_stage_is_not_reused_too_early(void **state) {
    rig *r = *state;
    static uint64_t results[WORDS];
    size_t at = 0;
    for (size_t count = 1; at + count <= WORDS; at += count, count += count / 2 + 1) {
        uint64_t *to = r->array.words + at, *words;
        assert_int_equal(trf_transfer_stage(&r->party, &r->transfer, to, count, &words), TRF_OK);
        for (size_t i = 0; i < count; i++)
            words[i] = at + i + 1;
        assert_int_equal(trf_transfer_upload(&r->party, to, words, count), TRF_OK);
        assert_int_equal(trf_transfer_download(&r->party, &r->transfer, results + at, to, count),
                         TRF_OK);
    }
    assert_int_equal(trf_transfer_finish(&r->party, &r->transfer, TRF_OK), TRF_OK);
    for (size_t i = 0; i < at; i++)
        assert_int_equal(results[i], i + 1);
    assert_int_equal(opaque_device_traffic(r->party.device).pageable, 0);
}

#define ON_A_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_A_RIG(receiving_does_not_wait_for_the_device),
        ON_A_RIG(a_parcel_is_dropped_on_failure),
        ON_A_RIG(sends_share_one_wait_before_a_receive_that_is_no_later_slice),
        ON_A_RIG(a_full_parcel_leaves_while_the_next_is_under_way),
        ON_A_RIG(a_result_keeps_its_place_while_parcels_go_round),
        ON_A_RIG(the_stage_is_not_reused_too_early)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
