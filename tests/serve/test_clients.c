/* Clients that break the rules get an error, and the others their answers. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "net/cluster.h"
#include "raw.h"

#define ONE ((int64_t)1 << 18)

/* The row 1, 2, -1 for the small network, with its rests. */
static raw_request usual(uint8_t id) {
    return (raw_request){id, 1, 1, 3, 6, {ONE, 2 * ONE, -ONE}};
}

static void expect_usual_answer(raw *r) {
    double y[2], right[2];
    run_small_network((double[]){1, 2, -1}, 1, right);
    assert_int_equal(raw_answer(r, y, 2, NULL), 0);
    assert_true(fabs(y[0] - right[0]) < 1e-3 && fabs(y[1] - right[1]) < 1e-3);
}

static void expect_service_goes_on(service *s) {
    raw r = raw_open(s, s->bob);
    raw_request request = usual(200);
    raw_ask(&r, TRF_PUBLIC, &request);
    expect_usual_answer(&r);
    raw_close(&r);
    for (int p = 0; p < 3; p++)
        assert_true(metric(s, p, "reconnections_total") == 0);
}

static service *start(void **state, const trf_server_options *options) {
    service_start(*state, small_network, options ? options : TRF_SERVER_OPTIONS(.batch = 2));
    return *state;
}

static void the_same_parts_get_other_halves_each_time(void **state) {
    service *s = start(state, NULL);
    raw r = raw_open(s, s->alice);
    double y[2];
    uint64_t halves[2][2];
    for (uint8_t i = 0; i < 2; i++) {
        raw_request request = usual(i);
        raw_ask(&r, TRF_PUBLIC, &request);
        assert_int_equal(raw_answer(&r, y, 2, halves[i]), 0);
    }
    assert_true(halves[0][0] != halves[1][0] && halves[0][1] != halves[1][1]);
    raw_close(&r);
}

/* ---- Parts ---- */

/* The last party's part comes from another key, with the same id, and so is no part of it. */
static void a_request_that_a_party_lacks_is_not_run(void **state) {
    service *s = start(state, NULL);
    raw some[6], other = raw_open(s, s->bob);
    for (trf_parties parties = 1; parties < TRF_PUBLIC; parties++) {
        some[parties - 1] = raw_open(s, s->alice);
        raw_request request = usual((uint8_t)parties);
        raw_ask(&some[parties - 1], parties, &request);
    }
    raw_request rest = usual(3);
    raw_ask(&other, TRF_PARTY(2), &rest);
    expect_service_goes_on(s);
    for (trf_parties parties = 1; parties < TRF_PUBLIC; parties++) {
        for (int p = 0; p < 3; p++)
            if (parties & TRF_PARTY(p))
                raw_expect_refusal(&some[parties - 1], p, INCOMPLETE, "to get its part");
        raw_close(&some[parties - 1]);
    }
    raw_expect_refusal(&other, 2, INCOMPLETE, "to get its part");
    raw_close(&other);
    assert_true(metric(s, 0, "slots_total") == 1);
}

static void a_part_that_comes_late_is_run(void **state) {
    service *s = start(state, NULL);
    raw r = raw_open(s, s->alice);
    raw_request request = usual(1);
    raw_ask(&r, TRF_PARTY(0) | TRF_PARTY(2), &request);
    expect_service_goes_on(s);
    raw_ask(&r, TRF_PARTY(1), &request);
    expect_usual_answer(&r);
    raw_close(&r);
}

/* Two requests fill party 0's batch, while party 1 keeps its part of the first for company. The
 * second is truly incomplete, and its refusal shows that the first has waited as long. */
static void a_part_that_waits_for_company_is_not_lacking(void **state) {
    service *s = start(state, TRF_SERVER_OPTIONS(.batch = 2, .wait = 1000));
    raw whole = raw_open(s, s->alice), partial = raw_open(s, s->bob);
    raw_request request = usual(1);
    raw_ask(&whole, TRF_PARTY(0) | TRF_PARTY(2), &request);
    await_metric(s, 2, "requests_in_hand", 1);
    raw_ask(&partial, TRF_PARTY(0), &request);
    sleep_ms(500);
    raw_ask(&whole, TRF_PARTY(1), &request);
    raw_expect_refusal(&partial, 0, INCOMPLETE, "party 2 to get its part");
    raw_close(&partial);
    expect_usual_answer(&whole);
    raw_close(&whole);
}

static void parts_that_disagree_are_refused_by_all(void **state) {
    service *s = start(state, NULL);
    raw r = raw_open(s, s->alice);
    for (int odd = 0; odd < 3; odd++) {
        raw_request one = usual((uint8_t)odd), two = one;
        two.slots = 2;
        two.count = 12;
        raw_ask(&r, TRF_PUBLIC & ~TRF_PARTY(odd), &one);
        raw_ask(&r, TRF_PARTY(odd), &two);
        for (int p = 0; p < 3; p++)
            raw_expect_refusal(&r, p, INVALID, "disagrees");
    }
    raw_close(&r);
    expect_service_goes_on(s);
}

static void a_replay_is_refused_on_its_connection_and_on_another(void **state) {
    service *s = start(state, NULL);
    raw r = raw_open(s, s->alice), later = raw_open(s, s->alice);
    raw_request request = usual(1);
    raw_message parts[3];
    for (int p = 0; p < 3; p++) {
        parts[p] = raw_part(&r, p, &request);
        raw_send(&r, p, parts[p].data, parts[p].bytes);
    }
    expect_usual_answer(&r);
    for (int p = 0; p < 6; p++) {
        raw *sender = p < 3 ? &r : &later;
        raw_send(sender, p % 3, parts[p % 3].data, parts[p % 3].bytes);
        raw_expect_refusal(sender, p % 3, REPLAYED, "repeated");
    }
    raw_close(&r);
    raw_close(&later);
    assert_true(metric(s, 1, "slots_total") == 1);
    expect_service_goes_on(s);
}

static void a_client_that_vanishes_leaves_nothing_behind(void **state) {
    service *s = start(state, NULL);
    for (uint8_t i = 0; i < 12; i++) {
        raw r = raw_open(s, s->alice);
        raw_request request = usual(i);
        raw_ask(&r, i % 2 ? TRF_PUBLIC : TRF_PARTY(i % 3), &request);
        sleep_ms(i);
        raw_close(&r);
    }
    for (int p = 0; p < 3; p++) {
        await_metric(s, p, "client_connections", 0);
        assert_true(metric(s, p, "requests_in_hand") == 0);
    }
    expect_service_goes_on(s);
}

/* ---- Values ---- */

/* Whether the two requests were in one run. */
static bool ask_side_by_side(service *s, raw_request bad, raw_request good, const double *right) {
    raw wrong = raw_open(s, s->alice), honest = raw_open(s, s->bob);
    double runs = metric(s, 0, "runs_total"), y[2];
    raw_ask(&wrong, TRF_PUBLIC, &bad);
    raw_ask(&honest, TRF_PUBLIC, &good);
    assert_int_equal(raw_answer(&wrong, y, 2, NULL), 1);
    assert_true(y[0] == 0 && y[1] == 0);
    assert_int_equal(raw_answer(&honest, y, 2, NULL), 0);
    assert_true(fabs(y[0] - right[0]) < 1e-3 && fabs(y[1] - right[1]) < 1e-3);
    raw_close(&wrong);
    raw_close(&honest);
    return metric(s, 0, "runs_total") == runs + 1;
}

/* The parties wait for both, but may compare their lists just between the two arrivals. */
static void expect_alarm_beside(service *s, raw_request bad, raw_request good,
                                const double *right) {
    static uint8_t id;
    for (int tries = 0; tries < 10; tries++) {
        bad.id = good.id = id++;
        if (ask_side_by_side(s, bad, good, right))
            return;
    }
    fail_msg("the two requests never shared a run");
}

static void a_value_out_of_range_gives_zeros_to_its_client_alone(void **state) {
    service *s = start(state, TRF_SERVER_OPTIONS(.batch = 2, .wait = 1));
    double right[2];
    run_small_network((double[]){1, 2, -1}, 1, right);
    /* The last is in range, and overflows in the first layer. */
    const int64_t words[] = {ONE << 25, -(ONE << 25), ONE << 38, 0x123456789abcdef, ONE << 23};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        raw_request bad = usual(0);
        bad.words[0] = words[i];
        expect_alarm_beside(s, bad, usual(0), right);
    }
}

static void an_id_outside_its_table_shows_nothing_of_it(void **state) {
    service *s = *state;
    service_start(s,
                  "input ids i64 n,1\ninit table f32 3,2 = 1 2 3 4 5 6\nconstant one i64 1 = 1\n"
                  "rows = Gather table ids\ny = Squeeze rows one\noutput y\n",
                  TRF_SERVER_OPTIONS(.batch = 2, .wait = 1));
    const int64_t ids[] = {3, 4, -4, 1 << 20, (int64_t)1 << 32};
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++)
        expect_alarm_beside(s, (raw_request){0, 1, 1, 1, 1, {ids[i]}},
                            (raw_request){0, 1, 1, 1, 1, {2}}, (double[]){5, 6});
}

/* ---- Messages ---- */

static void expect_turned_away(service *s, raw_request request, size_t cut, const char *words) {
    raw r = raw_open(s, s->alice);
    raw_message part = raw_part(&r, 1, &request);
    raw_send(&r, 1, part.data, cut ? cut : part.bytes);
    raw_expect_refusal(&r, 1, INVALID, words);
    raw_expect_hang_up(&r, 1);
    raw_close(&r);
}

static void a_malformed_message_ends_its_connection(void **state) {
    service *s = start(state, TRF_SERVER_OPTIONS(.batch = 2, .request_bytes = 2000));
    expect_turned_away(s, usual(1), 5, "cut short");
    expect_turned_away(s, usual(1), 35, "cut short");
    expect_turned_away(s, usual(1), 60, "another length");
    expect_turned_away(s, (raw_request){1, 0, 1, 3, 0, {0}}, 0, "no rows");
    expect_turned_away(s, (raw_request){1, 3, 1, 3, 18, {0}}, 0, "more than a request may");
    expect_turned_away(s, (raw_request){1, 1, 2, 3, 12, {0}}, 0, "not served");
    expect_turned_away(s, (raw_request){1, 1, 1, UINT64_MAX, 6, {0}}, 0, "impossible shape");

    raw r = raw_open(s, s->alice);
    raw_send(&r, 0, "H\2\0\0\0\0\0\0\0", 9);
    raw_expect_refusal(&r, 0, INVALID, "this version");
    raw_send(&r, 1, (char[2001]){'R'}, 2001);
    raw_expect_hang_up(&r, 1);
    assert_int_equal(zmq_send(r.lines[2], "", 0, ZMQ_SNDMORE), 0);
    raw_send(&r, 2, "H\1\0\0\0\0\0\0\0", 9);
    raw_expect_refusal(&r, 2, INVALID, "cut short");
    raw_close(&r);

    expect_service_goes_on(s);
}

/* ZeroMQ would keep all 8 GB, and hand them over at the end. */
static void a_message_of_endless_parts_is_cut_off(void **state) {
    static const char part[1 << 20];
    service *s = start(state, NULL);
    raw r = raw_open(s, s->alice);
    for (int i = 0; i < 8192; i++)
        assert_int_equal(zmq_send_const(r.lines[0], part, sizeof part, ZMQ_SNDMORE), sizeof part);
    raw_send(&r, 0, "", 0);
    raw_expect_hang_up(&r, 0);
    raw_close(&r);
    expect_service_goes_on(s);
}

/* ---- Limits ---- */

static void hold_place(service *s, raw *r, const trf_key *key, uint8_t id) {
    double before = metric(s, 2, "requests_in_hand");
    *r = raw_open(s, key);
    raw_request request = usual(id);
    raw_ask(r, TRF_PARTY(2), &request);
    await_metric(s, 2, "requests_in_hand", before + 1);
}

static trf_status ask_usual(trf_client *client, trf_error *error) {
    return ask_with(client, (double[]){1, 2, -1}, TRF_SHAPE(1, 3), error);
}

static void a_full_queue_says_so_and_one_key_cannot_fill_it(void **state) {
    service *s = start(state, TRF_SERVER_OPTIONS(.batch = 2, .queue = 2));
    trf_key *carol = list_key("carol");
    for (int p = 0; p < 3; p++)
        await_metric(s, p, "listed_keys", 3);
    trf_client *alices = open_client(s, s->alice), *carols = open_client(s, carol);
    raw holders[2];
    trf_error error;
    hold_place(s, &holders[0], s->alice, 1);
    (void)ask_usual(alices, &error);
    expect_words(&error, TRF_ERROR_BUSY, "party 2 has a full queue");
    assert_int_equal(ask_usual(carols, &error), TRF_OK);
    await_metric(s, 2, "requests_in_hand", 1);
    hold_place(s, &holders[1], s->bob, 2);
    (void)ask_usual(carols, &error);
    expect_words(&error, TRF_ERROR_BUSY, "party 2 has a full queue");
    raw_close(&holders[0]);
    raw_close(&holders[1]);
    await_metric(s, 2, "requests_in_hand", 0);
    assert_int_equal(ask_usual(alices, &error), TRF_OK);
    trf_client_free(alices);
    trf_client_free(carols);
    trf_key_free(carol);
}

static void the_rate_is_each_keys_own(void **state) {
    service *s = *state;
    s->hosts[1].options.rate = 1e-6;
    service_start(s, small_network, NULL);
    trf_client *first = open_client(s, s->alice), *second = open_client(s, s->alice);
    trf_error error;
    assert_int_equal(ask_usual(first, &error), TRF_OK);
    trf_key_free(list_key("reloads"));
    await_metric(s, 1, "listed_keys", 3);
    (void)ask_usual(second, &error);
    expect_words(&error, TRF_ERROR_BUSY, "party 1 has had too many requests");
    trf_client_free(first);
    trf_client_free(second);
    expect_service_goes_on(s);
}

static void a_long_call_keeps_to_the_rate(void **state) {
    service *s = start(state, TRF_SERVER_OPTIONS(.batch = 1, .rate = 20));
    trf_client *client = open_client(s, s->alice);
    trf_error error;
    assert_int_equal(ask_with(client, (double[90]){0}, TRF_SHAPE(30, 3), &error), TRF_OK);
    trf_client_free(client);
}

/* ---- Keys ---- */

static void only_listed_keys_are_admitted_and_the_list_reloads(void **state) {
    service *s = start(state, NULL);
    trf_key *key = trf_key_generate(NULL);
    trf_error error = {0};
    assert_null(trf_client_open(s->cluster, key, NULL, &error));
    expect_words(&error, TRF_ERROR_INPUT, "does not list this key");

    char saved[128];
    int bytes = snprintf(saved, sizeof saved, "\xef\xbb\xbf%s\r\n", trf_key_public(key).text);
    write_bytes("clients/junk.pub", "ssh-ed25519 AAAA", 16);
    write_bytes("clients/new.pub", saved, (size_t)bytes);
    for (int p = 0; p < 3; p++)
        await_metric(s, p, "listed_keys", 3);
    assert_true(host_has_logged(s, 0, "junk.pub is not the line in NAME.pub"));
    trf_client *client = open_client(s, key);
    assert_int_equal(ask_usual(client, &error), TRF_OK);

    assert_int_equal(unlink("clients/new.pub"), 0);
    await_metric(s, 2, "listed_keys", 2);
    (void)ask_usual(client, &error);
    expect_words(&error, TRF_ERROR_INPUT, "list");
    trf_client_free(client);
    trf_key_free(key);
    expect_service_goes_on(s);

    assert_int_equal(rename("clients", "gone"), 0);
    await_metric(s, 0, "listed_keys", 0);
    error = (trf_error){0};
    assert_null(trf_client_open(s->cluster, s->bob, NULL, &error));
    expect_words(&error, TRF_ERROR_INPUT, "list");
}

static void a_key_that_is_taken_off_loses_its_request_and_its_connection(void **state) {
    service *s = start(state, NULL);
    raw r;
    hold_place(s, &r, s->alice, 1);
    assert_int_equal(unlink("clients/alice.pub"), 0);
    for (int p = 0; p < 3; p++) {
        raw_expect_refusal(&r, p, NOT_LISTED, "no longer lists");
        raw_expect_hang_up(&r, p);
    }
    assert_true(metric(s, 2, "requests_in_hand") == 0);
    raw_close(&r);
}

static void a_stranger_at_a_peers_port_does_not_end_the_wait(void **state) {
    service *s = *state;
    sketch(small_network);
    for (int p = 0; p < 3; p += 2) {
        s->hosts[p].party_options.timeout = 0.5;
        assert_true(host_start(s, p));
    }
    trf_cluster mistaken = *s->cluster;
    mistaken.parties[0].address.port -= 2;
    while (!s->hosts[0].status && !host_has_logged(s, 0, "a caller was refused whose key")) {
        assert_null(trf_client_open(&mistaken, s->bob, TRF_CLIENT_OPTIONS(.timeout = 0.1), NULL));
        sleep_ms(20);
    }
    assert_true(host_start(s, 1));
    service_await_ready(s);
}

/* ---- Stopping ---- */

static void a_stop_answers_what_is_in_hand(void **state) {
    service *s = start(state, TRF_SERVER_OPTIONS(.batch = 2, .wait = 1000));
    raw r = raw_open(s, s->alice), late = raw_open(s, s->bob);
    raw_request request = usual(1);
    raw_ask(&r, TRF_PARTY(0) | TRF_PARTY(1), &request);
    await_metric(s, 0, "requests_in_hand", 1);
    trf_server_stop(s->hosts[0].server);
    assert_false(trf_server_ready(s->hosts[0].server));
    raw_ask(&late, TRF_PARTY(0), &request);
    raw_expect_refusal(&late, 0, UNAVAILABLE, "is stopping");
    raw_close(&late);
    raw_ask(&r, TRF_PARTY(2), &request);
    host_wait(s, 0);
    assert_int_equal(s->hosts[0].status, TRF_OK);
    expect_usual_answer(&r);
    raw_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SERVICE_TEST(the_same_parts_get_other_halves_each_time),
        SERVICE_TEST(a_request_that_a_party_lacks_is_not_run),
        SERVICE_TEST(a_part_that_comes_late_is_run),
        SERVICE_TEST(a_part_that_waits_for_company_is_not_lacking),
        SERVICE_TEST(parts_that_disagree_are_refused_by_all),
        SERVICE_TEST(a_replay_is_refused_on_its_connection_and_on_another),
        SERVICE_TEST(a_client_that_vanishes_leaves_nothing_behind),
        SERVICE_TEST(a_value_out_of_range_gives_zeros_to_its_client_alone),
        SERVICE_TEST(an_id_outside_its_table_shows_nothing_of_it),
        SERVICE_TEST(a_malformed_message_ends_its_connection),
        SERVICE_TEST(a_message_of_endless_parts_is_cut_off),
        SERVICE_TEST(a_full_queue_says_so_and_one_key_cannot_fill_it),
        SERVICE_TEST(the_rate_is_each_keys_own),
        SERVICE_TEST(a_long_call_keeps_to_the_rate),
        SERVICE_TEST(only_listed_keys_are_admitted_and_the_list_reloads),
        SERVICE_TEST(a_key_that_is_taken_off_loses_its_request_and_its_connection),
        SERVICE_TEST(a_stranger_at_a_peers_port_does_not_end_the_wait),
        SERVICE_TEST(a_stop_answers_what_is_in_hand)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
