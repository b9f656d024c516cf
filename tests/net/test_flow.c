/* The window, against a link that is only arithmetic: a rate, a round trip and no real clock. */
#include <math.h>

#include "net/flow.h"
#include "support/testing.h"

#define MIB ((uint64_t)1 << 20)

enum { SENDER, RECEIVER, THIRD };

typedef struct outcome {
    uint64_t window; /* the most that the sender was ever allowed to be ahead */
    double rate;     /* in the second half of the stream */
} outcome;

static bool may_send(const trf_peer_status *receiver, uint64_t frames) {
    trf_peer_status statuses[3] = {[RECEIVER] = *receiver};
    statuses[SENDER].sent[RECEIVER] = frames * (TRF_FRAME_BYTES + TRF_FRAME_CHARGE);
    return trf_has_credit(statuses, SENDER, RECEIVER);
}

/* A frame arrives once the link is free, and a round trip after its credit was given. */
static outcome stream(double rate, double round_trip, trf_peer_status *receiver) {
    enum { FRAMES = 8000 };
    static double credited[FRAMES], arrived[FRAMES];
    trf_flow_meter meter = {0};
    outcome result = {0};
    uint64_t allowed = 0;
    double now = 1;
    bool told = true;
    for (uint64_t frame = 0; frame < FRAMES; frame++) {
        for (; allowed < FRAMES && may_send(receiver, allowed); allowed++) {
            assert_true(told);
            credited[allowed] = now;
        }
        assert_true(allowed > frame);
        if ((allowed - frame) * TRF_FRAME_BYTES > result.window)
            result.window = (allowed - frame) * TRF_FRAME_BYTES;
        now = arrived[frame] = fmax(now + TRF_FRAME_BYTES / rate, credited[frame] + round_trip);
        told = trf_flow_take(receiver, SENDER, TRF_FRAME_BYTES, &meter, round_trip, now);
    }
    result.rate = FRAMES / 2.0 * TRF_FRAME_BYTES / (now - arrived[FRAMES / 2 - 1]);
    return result;
}

static void the_window_fills_each_link_and_is_no_larger_than_need_be(void **state) {
    (void)state;
    static const struct {
        double rate, round_trip;
        uint64_t window;
    } links[] = {{2e9, 1e-4, 4 * MIB},
                 {1.25e6, 0.04, 4 * MIB},
                 {1.25e8, 0.04, 16 * MIB},
                 {1.25e8, 0.2, 64 * MIB},
                 {1e9, 0.04, 64 * MIB}};
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        outcome got = stream(links[i].rate, links[i].round_trip, &(trf_peer_status){0});
        assert_in_range(got.window, links[i].window * 3 / 4, links[i].window);
        assert_true(got.rate > 0.99 * links[i].rate);
    }
}

static void the_window_is_bounded_on_any_link(void **state) {
    (void)state;
    assert_in_range(stream(1e11, 1, &(trf_peer_status){0}).window, 48 * MIB, 64 * MIB);
}

static void a_burst_on_one_host_leaves_the_window_alone(void **state) {
    (void)state;
    assert_in_range(stream(1e12, 1e-4, &(trf_peer_status){0}).window, 3 * MIB, 4 * MIB);
}

static void a_hidden_link_leaves_no_mark_on_what_the_third_party_hears(void **state) {
    (void)state;
    trf_peer_status receiver = {.hidden = TRF_PARTY(SENDER)};
    stream(1.25e8, 0.04, &receiver);
    assert_int_equal(trf_peer_status_told(receiver, THIRD).doublings[SENDER], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_fills_each_link_and_is_no_larger_than_need_be),
        cmocka_unit_test(the_window_is_bounded_on_any_link),
        cmocka_unit_test(a_burst_on_one_host_leaves_the_window_alone),
        cmocka_unit_test(a_hidden_link_leaves_no_mark_on_what_the_third_party_hears),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
