#include "net/flow.h"

enum { STEPS_IN_A_WINDOW = 4 };

/* Frames that have queued up are taken in a burst, which says nothing of the link. Below this round
 * trip, the first window is enough for 25 Gbit/s. */
#define LEAST_METERED_ROUND_TRIP 1e-3

uint64_t trf_flow_window(const trf_peer_status *receiver, int sender) {
    return TRF_FIRST_WINDOW << receiver->doublings[sender];
}

/* Credit comes in whole steps, so that the receiver knows when the sender must be told. */
uint64_t trf_flow_credit(const trf_peer_status *receiver, int sender) {
    uint64_t taken = receiver->taken[sender], window = trf_flow_window(receiver, sender);
    return taken - taken % (window / STEPS_IN_A_WINDOW) + window;
}

bool trf_has_credit(const trf_peer_status statuses[3], int from, int to) {
    return statuses[from].sent[to] < trf_flow_credit(&statuses[to], from);
}

bool trf_flow_take(trf_peer_status *own, int peer, size_t bytes, trf_flow_meter *meter,
                   double round_trip, double now) {
    uint64_t before = trf_flow_credit(own, peer), flow = bytes + TRF_FRAME_CHARGE;
    own->taken[peer] += flow;
    if (now - meter->started >= round_trip)
        *meter = (trf_flow_meter){.started = now};
    /* The third party hears the window, so a hidden link's traffic must leave no mark on it. */
    if (!own->hidden && round_trip >= LEAST_METERED_ROUND_TRIP)
        meter->taken += flow;
    if (meter->taken > trf_flow_window(own, peer) / 2 && own->doublings[peer] < TRF_MOST_DOUBLINGS)
        own->doublings[peer]++;
    return trf_flow_credit(own, peer) != before;
}
