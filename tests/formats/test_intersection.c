/* The set intersection over simulated channels, and what each party sees of it. */
#include <pthread.h>
#include <string.h>

#include "formats/intersection.h"
#include "formats/scratch.h"

enum { MOST = 2100, POINT = 32, TAG = 16 };

/* An owner of the ids first, first + step and so on. */
typedef struct owner {
    int64_t first, step;
    size_t count, other, common, seen_bytes;
    trf_channel *channel;
    int peer;
    trf_error error;
    trf_id ids[MOST];
    uint8_t seen[sizeof(size_t) + MOST * (POINT + TAG)];
} owner;

static owner a, b;

static void watch(void *user, int peer, const void *data, size_t bytes) {
    (void)peer;
    owner *o = user;
    memcpy(o->seen + o->seen_bytes, data, bytes);
    o->seen_bytes += bytes;
}

static void *take_part(void *user) {
    owner *o = user;
    for (size_t i = 0; i < o->count; i++) {
        o->ids[i] = (trf_id){.row = o->first + (int64_t)i * o->step};
        memcpy(o->ids[i].hash, &o->ids[i].row, sizeof(int64_t));
    }
    o->seen_bytes = 0;
    trf_channel_watch(o->channel, watch, o);
    (void)trf_intersect(o->channel, o->peer, o->ids, o->count, &o->other, &o->common, &o->error);
    return NULL;
}

/* The owners are parties 0 and 2, and party 1 does nothing at all. */
static void intersect(void *(*second)(void *)) {
    trf_channel *channels[3];
    assert_int_equal(trf_channel_simulate(NULL, channels, NULL), TRF_OK);
    a.channel = channels[0];
    a.peer = 2;
    b.channel = channels[2];
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, second, &b), 0);
    take_part(&a);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_ok(TRF_OK, &b.error);
    assert_int_equal(trf_channel_count(a.channel).sent, trf_channel_count(b.channel).received);
    for (int party = 0; party < 3; party++)
        trf_channel_close(channels[party]);
}

static void finds_exactly_the_common_ids(void **state) {
    (void)state;
    /* On both sides of the 2048 ids that go in one round. */
    static const struct {
        size_t a_count, b_count, b_first, common;
    } cases[] = {{1, 1, 0, 1}, {1, 1, 1, 0}, {2048, 3, 2044, 2}, {2100, 2049, 0, 700}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        a = (owner){.step = 1, .count = cases[i].a_count};
        b = (owner){.first = (int64_t)cases[i].b_first, .step = 3, .count = cases[i].b_count};
        intersect(take_part);
        assert_ok(TRF_OK, &a.error);
        assert_true(a.other == b.count && b.other == a.count);
        assert_true(a.common == cases[i].common && b.common == cases[i].common);
        for (size_t j = 0; j < a.common; j++)
            assert_int_equal(a.ids[j].row, b.ids[j].row);
        assert_int_equal(a.seen_bytes, sizeof(size_t) + b.count * POINT + a.count * TAG);
    }
}

/* With a fixed or a missing scalar, equal ids would be equal points. */
static void nothing_sent_can_be_recognized(void **state) {
    (void)state;
    static owner before;
    a = b = (owner){.step = 1, .count = 40};
    intersect(take_part);
    before = a;
    intersect(take_part);
    assert_int_equal(a.common, 40);
    for (size_t at = sizeof(size_t); at < a.seen_bytes; at += TAG) {
        assert_null(memmem(before.seen, before.seen_bytes, a.seen + at, TAG));
        if (at < sizeof(size_t) + 40 * POINT)
            assert_null(memmem(b.seen, b.seen_bytes, a.seen + at, TAG));
    }
}

/* The tags come back in the order in which the points were sent. */
static void ids_are_not_sent_in_the_order_of_the_file(void **state) {
    (void)state;
    a = b = (owner){.step = 1, .count = 40};
    intersect(take_part);
    const uint8_t *tags = a.seen + sizeof(size_t) + 40 * POINT;
    size_t in_place = 0;
    for (size_t i = 0; i < 40; i++) {
        const uint8_t *place = memmem(tags, 40 * TAG, &a.ids[i].tag, TAG);
        assert_non_null(place);
        in_place += (place - tags) / TAG == a.ids[i].row;
    }
    assert_in_range(in_place, 0, 15);
}

static void *send_a_damaged_point(void *user) {
    owner *o = user;
    uint64_t message[5] = {1, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    (void)trf_channel_exchange(o->channel, &(trf_piece){0, message, sizeof message}, 1,
                               &(trf_piece){0, o->seen, sizeof message}, 1, false, &o->error);
    return NULL;
}

static void a_point_outside_the_group_is_the_peers_fault(void **state) {
    (void)state;
    a = b = (owner){.count = 1};
    intersect(send_a_damaged_point);
    assert_failure(&a.error, TRF_ERROR_PEER, "party 2 sent an id that is not in the group");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_exactly_the_common_ids),
        cmocka_unit_test(nothing_sent_can_be_recognized),
        cmocka_unit_test(ids_are_not_sent_in_the_order_of_the_file),
        cmocka_unit_test(a_point_outside_the_group_is_the_peers_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
