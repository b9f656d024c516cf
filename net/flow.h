/* Flow control: how far a sender may run ahead of its receiver.
 *
 * The receiver sets that window. It starts small, and doubles whenever more than half of it is
 * taken within one round trip, so it follows the link's bandwidth-delay product. It never shrinks,
 * which keeps credit that has been given good. */
#ifndef TRF_NET_FLOW_H
#define TRF_NET_FLOW_H

#include "net/peer_status.h"

/* Flow is counted in a frame's payload plus a charge, which bounds the number of small frames.
 * Parties work out each other's credit, so these numbers belong to the protocol's version. */
#define TRF_FRAME_BYTES ((size_t)256 << 10)
#define TRF_FRAME_CHARGE 4096U
#define TRF_FIRST_WINDOW ((uint64_t)4 << 20)
#define TRF_MOST_DOUBLINGS 4
#define TRF_LARGEST_WINDOW (TRF_FIRST_WINDOW << TRF_MOST_DOUBLINGS)

/* What a receiver has taken from one peer in the current round trip. Start it as {0}. */
typedef struct trf_flow_meter {
    double started;
    uint64_t taken;
} trf_flow_meter;

/* The window that `receiver` gives `sender`. */
uint64_t trf_flow_window(const trf_peer_status *receiver, int sender);

/* The flow that `sender` may reach. */
uint64_t trf_flow_credit(const trf_peer_status *receiver, int sender);

/* Whether `from` may start another frame to `to`. */
bool trf_has_credit(const trf_peer_status statuses[3], int from, int to);

/* Counts a frame with `bytes` of payload from `peer` as taken at the time `now`, and widens the
 * window if that is due. Returns whether the peer has new credit. */
bool trf_flow_take(trf_peer_status *own, int peer, size_t bytes, trf_flow_meter *meter,
                   double round_trip, double now);

#endif
