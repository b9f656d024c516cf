/* When the packets of bench/link's slow link arrive. At 8 Mbit/s a byte takes a microsecond. */
#include "wire.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { MICROSECOND = 1000, DELAY = 20000, HEADERS = 40, FIN = 1, LOGIN = 256 };

/* A TCP packet between two ports of 127.0.0.1. It is known by its `name`. Times are microseconds.
 */
static bool send_packet(wire *w, int *name, int from, int to, size_t size, int flags, int64_t now) {
    uint8_t ip[2000] = {[0] = 0x45, [9] = 6, [12] = 127, [15] = 1, [16] = 127, [19] = 1};
    uint8_t *tcp = ip + 20;
    tcp[0] = from >> 8, tcp[1] = from & 255, tcp[2] = to >> 8, tcp[3] = to & 255;
    tcp[12] = 5 << 4, tcp[13] = flags & 255;
    if (flags & LOGIN)
        strcpy((char *)ip + HEADERS, "\4\37\5HELLO\7trefoil\20");
    return wire_send(w, name, ip, size, now * MICROSECOND);
}

static void expect_arrival(wire *w, const int *name, int64_t when) {
    assert_int_equal(wire_next(w), when * MICROSECOND);
    assert_null(wire_receive(w, when * MICROSECOND - 1));
    assert_ptr_equal(wire_receive(w, when * MICROSECOND), name);
}

static void a_lane_sends_in_turn_and_saves_up_no_idle_time(void **state) {
    (void)state;
    wire w = {.megabits = 8, .delay = DELAY * MICROSECOND};
    int names[3];
    assert_true(send_packet(&w, &names[0], 1, 2, 1000, 0, 0));
    assert_true(send_packet(&w, &names[1], 1, 2, 500, 0, 100));
    assert_true(send_packet(&w, &names[2], 1, 2, 200, 0, 9000));
    expect_arrival(&w, &names[0], DELAY + 1000);
    expect_arrival(&w, &names[1], DELAY + 1500);
    expect_arrival(&w, &names[2], DELAY + 9200);
    assert_int_equal(wire_next(&w), INT64_MAX);
    wire_free(&w);
}

static void only_data_and_its_end_wait_and_only_in_their_own_lane(void **state) {
    (void)state;
    wire w = {.megabits = 8, .delay = DELAY * MICROSECOND};
    int data, end, back, other, acknowledgements[2];
    assert_true(send_packet(&w, &data, 1, 2, 1000, 0, 0));
    assert_true(send_packet(&w, &end, 1, 2, HEADERS, FIN, 0));
    assert_true(send_packet(&w, &back, 2, 1, 300, 0, 0));
    assert_true(send_packet(&w, &other, 1, 3, 200, 0, 0));
    for (int n = 0; n < 2; n++)
        assert_true(send_packet(&w, &acknowledgements[n], 1, 2, HEADERS, 0, 0));
    expect_arrival(&w, &acknowledgements[0], DELAY);
    expect_arrival(&w, &acknowledgements[1], DELAY);
    expect_arrival(&w, &other, DELAY + 200);
    expect_arrival(&w, &back, DELAY + 300);
    expect_arrival(&w, &data, DELAY + 1000);
    expect_arrival(&w, &end, DELAY + 1000 + HEADERS);
    wire_free(&w);
}

/* Ports 2 and 3 are bulk ports, and port 4 is another system's. */
static void the_connections_to_one_bulk_port_share_a_lane_each_way(void **state) {
    (void)state;
    wire w = {.megabits = 8, .delay = DELAY * MICROSECOND};
    int logins[2], to[2], back[2], other_link, unshared[2];
    for (int n = 0; n < 2; n++) {
        assert_true(send_packet(&w, &logins[n], 10 + n, 2 + n, 80, LOGIN, 0));
        expect_arrival(&w, &logins[n], DELAY + 80);
    }
    for (int n = 0; n < 2; n++) {
        assert_true(send_packet(&w, &unshared[n], 30 + n, 4, 100, 0, 1000));
        assert_true(send_packet(&w, &back[n], 2, 20 + n, 300, 0, 1000));
        assert_true(send_packet(&w, &to[n], 20 + n, 2, 1000, 0, 1000));
    }
    assert_true(send_packet(&w, &other_link, 11, 3, 200, 0, 1000));
    expect_arrival(&w, &unshared[0], DELAY + 1100);
    expect_arrival(&w, &unshared[1], DELAY + 1100);
    expect_arrival(&w, &other_link, DELAY + 1200);
    expect_arrival(&w, &back[0], DELAY + 1300);
    expect_arrival(&w, &back[1], DELAY + 1600);
    expect_arrival(&w, &to[0], DELAY + 2000);
    expect_arrival(&w, &to[1], DELAY + 3000);
    wire_free(&w);
}

static void a_connection_is_refused_only_while_all_lanes_are_busy(void **state) {
    (void)state;
    wire w = {.megabits = 8, .delay = DELAY * MICROSECOND};
    int names[WIRE_LANES], late;
    for (int n = 0; n < WIRE_LANES; n++) {
        int rank = n * 77 % WIRE_LANES; /* shuffled */
        assert_true(send_packet(&w, &names[rank], n, 1000, 100 + rank, 0, 0));
    }
    assert_false(send_packet(&w, &late, 999, 1000, 1000, 0, 99));
    assert_true(send_packet(&w, &late, 999, 1000, 1000, 0, 100));
    for (int rank = 0; rank < WIRE_LANES; rank++)
        expect_arrival(&w, &names[rank], DELAY + 100 + rank);
    expect_arrival(&w, &late, DELAY + 1100);
    wire_free(&w);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lane_sends_in_turn_and_saves_up_no_idle_time),
        cmocka_unit_test(only_data_and_its_end_wait_and_only_in_their_own_lane),
        cmocka_unit_test(the_connections_to_one_bulk_port_share_a_lane_each_way),
        cmocka_unit_test(a_connection_is_refused_only_while_all_lanes_are_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
