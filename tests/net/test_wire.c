/* Version 7 of the control messages and of a link's keys, as docs/network.md states them.
 * Whatever makes these tests fail needs a new TRF_PROTOCOL_VERSION. */
#include <sodium.h>
#include <string.h>

#include "net/link.h"
#include "support/testing.h"

static void expect_hex(const uint8_t *data, size_t bytes, const char *expected) {
    char hex[2 * TRF_MAX_MESSAGE + 1];
    assert_string_equal(sodium_bin2hex(hex, sizeof hex, data, bytes), expected);
}

static void a_hello_follows_the_format(void **state) {
    (void)state;
    trf_hello hello = {TRF_PROTOCOL_VERSION, 2, true, {{10}, {11}, {12}}, {13}, {14}, 3};
    static const uint8_t expected[168] = {
        'H', 7, [5] = 2, 1, 10, [39] = 11, [71] = 12, [103] = 13, [135] = 14, [167] = 3};
    uint8_t message[TRF_MAX_MESSAGE];
    assert_int_equal(trf_hello_write(&hello, message), sizeof expected);
    assert_memory_equal(message, expected, sizeof expected);
    for (size_t bytes = 0; bytes <= sizeof expected + 1; bytes++)
        assert_int_equal(trf_hello_read(message, bytes, &hello), bytes == sizeof expected);
    for (uint8_t connections = 0; connections < 6; connections++) {
        message[167] = connections;
        assert_int_equal(trf_hello_read(message, sizeof expected, &hello),
                         connections >= 1 && connections <= 4);
    }
}

static void a_heartbeat_follows_the_format(void **state) {
    (void)state;
    trf_heartbeat beat = {
        .status =
            {TRF_FAILED, {TRF_CAUSE_CUT, 1, 2}, 5, 6, {0x0110, 11, 12}, {20, 21, 22}, {3, 4, 2}, 0},
        .seen = TRF_FINISHED,
        .third_closed = true,
        .third_saw_break = true,
        .third_quiet_ms = 0x0302,
        .lap = 7,
        .echo = 8};
    static const uint8_t expected[68] = {
        'B',      2,  4,         1,        2, 5, 6, 0x10, 1, [15] = 20, [23] = 3, 11, [32] = 21,
        [40] = 4, 12, [49] = 22, [57] = 2, 1, 1, 0, 1,    7, 8,         2,        3};
    uint8_t message[TRF_MAX_MESSAGE];
    assert_int_equal(trf_heartbeat_write(&beat, message), sizeof expected);
    assert_memory_equal(message, expected, sizeof expected);
    for (size_t bytes = 0; bytes <= sizeof expected + 1; bytes++)
        assert_int_equal(trf_heartbeat_read(message, bytes, &beat), bytes == sizeof expected);
}

/* Each party works out the others' credit, and repeats their causes. */
static void the_shared_numbers_stay(void **state) {
    (void)state;
    assert_int_equal(TRF_FRAME_BYTES, 256 << 10);
    assert_int_equal(TRF_FRAME_CHARGE, 4096);
    assert_int_equal(TRF_FIRST_WINDOW, 4 << 20);
    assert_int_equal(TRF_LARGEST_WINDOW, 64 << 20);
    static const trf_cause causes[] = {TRF_CAUSE_GAVE_UP,       TRF_CAUSE_ABSENT,
                                       TRF_CAUSE_KILLED,        TRF_CAUSE_SILENT,
                                       TRF_CAUSE_CUT,           TRF_CAUSE_RESET,
                                       TRF_CAUSE_GONE,          TRF_CAUSE_LOST_FRAME,
                                       TRF_CAUSE_BAD_FRAME,     TRF_CAUSE_WRONG_KEY,
                                       TRF_CAUSE_OTHER_CLUSTER, TRF_CAUSE_OTHER_VERSION,
                                       TRF_CAUSE_OTHER_PURPOSE, TRF_CAUSE_TWINS,
                                       TRF_CAUSE_OTHER_TAG,     TRF_CAUSE_ENDED_EARLY,
                                       TRF_CAUSE_UNREAD,        TRF_CAUSE_DEADLOCK,
                                       TRF_CAUSE_NO_PROGRESS,   TRF_CAUSES};
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        assert_int_equal(causes[i], i);
}

/* The expected values are from Python's hashlib.blake2b. The link has no socket to answer on. */
static void a_links_keys_follow_from_both_seeds(void **state) {
    (void)state;
    trf_endpoint endpoint = {.spread.connections = 4, .next = {.peer = 1, .listens = true}};
    trf_link *link = &endpoint.next;
    trf_hello hello = {.version = TRF_PROTOCOL_VERSION, .party = 1, .connections = 3};
    memset(link->pair_seed, 'L', TRF_SEED_BYTES);
    memset(hello.pair_seed, 'D', TRF_SEED_BYTES);
    assert_int_equal(trf_link_take_hello(&endpoint, link, &hello), TRF_OK);
    expect_hex(endpoint.keys.pair[1], sizeof endpoint.keys.pair[1],
               "e019f5eeb0abe0c2ef4d6c6e195dc8ff");
    static const char *const tickets_and_keys[3][3] = {
        {"4c3de1c8b34e2b8fc9c07bf4c9cfec7d",
         "312f3066e34e8689d9832c146040c3dfc4151b9ba0339e0960fe062a26f88806",
         "15a9dced7260688b39a6a970a4540ddb4ed477eaad72ab63ca2e7a7256bf3cae"},
        {"7f94e774e8d680cc400482ef85a2c271",
         "d82dca739492c16cefc0c6e718cc1b05ce38bf6a3791d4c4f8d0716076574aa8",
         "fdd62b42300020a2b7c4509ec5369a1687b54c2fe95c296298712f6f68ad463f"},
        {"8b062be4b243532c0e9f1cdda41e29bd",
         "45f3df3cbcf0f31f8089c0e7a5e00e41262f68b192ea576a21b8138cf2760225",
         "ffc43ee3478be0a309ceb0068a659e0fe4064a891a2f66b1576c2d0aef3ab45f"}};
    assert_int_equal(link->bulk.count, 3);
    for (int i = 0; i < 3; i++) {
        const trf_bulk_connection *c = &link->bulk.connections[i];
        expect_hex(c->ticket, sizeof c->ticket, tickets_and_keys[i][0]);
        expect_hex(c->out.key, sizeof c->out.key, tickets_and_keys[i][1]);
        expect_hex(c->in.key, sizeof c->in.key, tickets_and_keys[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_follows_the_format),
        cmocka_unit_test(a_heartbeat_follows_the_format),
        cmocka_unit_test(the_shared_numbers_stay),
        cmocka_unit_test(a_links_keys_follow_from_both_seeds),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
