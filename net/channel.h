/* One party's ordered, private byte streams to and from the two others.
 *
 * One thread at a time uses a channel. After any failure it stays failed. Every wait ends when a
 * peer aborts, vanishes or is silent for the timeout; a peer that is only busy is not silent. */
#ifndef TRF_NET_CHANNEL_H
#define TRF_NET_CHANNEL_H

#include <stdatomic.h>

#include "net/peer_status.h"
#include "trefoil/cluster.h"

typedef struct trf_channel trf_channel;

/* Bytes for or from `peer`, at any alignment. Each side may cut a stream as it likes. */
typedef struct trf_piece {
    int peer;
    void *data;
    size_t bytes;
} trf_piece;

/* Fresh for each connection: pair[p] is shared with party p alone, and pair[self] with both. */
typedef struct trf_channel_keys {
    uint8_t pair[3][16];
} trf_channel_keys;

/* Payload since the last trf_channel_begin. `rounds` is the length of the longest chain of
 * messages that ends at this party: whatever an exchange sends carries the sender's count at the
 * start of that exchange plus one, and taking those bytes raises the receiver's count to it. */
typedef struct trf_channel_counters {
    uint64_t sent, received, rounds;
} trf_channel_counters;

/* Three channels joined in memory, for three threads. Their keys follow from `seed`, or are
 * random if it is NULL. Closing one without a goodbye fails its peers' waits. */
trf_status trf_channel_simulate(const uint64_t *seed, trf_channel *channels[3], trf_error *error);

/* Once any thread has set the flag, which must outlive the channel, exchanges and the goodbye fail
 * with TRF_ERROR_CANCELLED within a tenth of a second, and the peers are told that this party gave
 * up. */
void trf_channel_set_cancel_flag(trf_channel *channel, const atomic_bool *cancelled);

const trf_channel_keys *trf_channel_shared_keys(const trf_channel *channel);

/* Starts a stretch of traffic and zeroes the counters. Nothing is sent, but receiving bytes that
 * were sent under another tag is TRF_ERROR_PEER: the parties are not doing the same thing. */
void trf_channel_begin(trf_channel *channel, uint64_t tag);

/* Sends and receives the pieces, each peer's in order. All four streams advance together, so any
 * amount can be swapped in bounded memory. It returns once the sends are handed over, which lets a
 * sender run some megabytes ahead. With `more`, a last small frame may be held back for a later
 * exchange to fill; one that has to wait, or has no `more`, sends all that is held back. */
trf_status trf_channel_exchange(trf_channel *channel, const trf_piece *sends, size_t send_count,
                                const trf_piece *receives, size_t receive_count, bool more,
                                trf_error *error);

/* Fails if an exchange that began now would, because of a peer, a link or the cancel flag. It does
 * not wait. It is for a party that is kept waiting by something else. */
trf_status trf_channel_check(trf_channel *channel, trf_error *error);

/* Says that each peer sends at least so many bytes in this stretch. While an exchange waits, it
 * sets those aside for later exchanges, so that the window does not hold their sender up. Two
 * parties that expect each other's bytes can thus both send any amount before they receive. */
void trf_channel_expect(trf_channel *channel, const uint64_t bytes[3]);

/* Between these two calls, which both ends of a link make, the third party is not told how much
 * passes on it, or who waits. It is for traffic whose size is no business of the third party's.
 *
 * In between, exchange only with `peer`, and at most TRF_HIDDEN_FLOW each way, with the frames'
 * charges. At each call, nothing may be held back, and this party must have taken all that the peer
 * sends before making the same call. After a failure, the link stays hidden. */
#define TRF_HIDDEN_FLOW ((uint64_t)1 << 36)
void trf_channel_hide(trf_channel *channel, int peer);
void trf_channel_unhide(trf_channel *channel, int peer);

trf_channel_counters trf_channel_count(const trf_channel *channel);

/* Whether the channel has failed, and if so why. */
bool trf_channel_has_failed(const trf_channel *channel, trf_cause *cause);

/* The shortest round trip to `peer` that has been timed, in seconds; 0 between simulated parties.
 */
double trf_channel_round_trip(trf_channel *channel, int peer);

/* For tests of privacy: calls `tap` with every payload byte that this party receives, in order. */
typedef void trf_channel_tap(void *user, int peer, const void *data, size_t bytes);
void trf_channel_watch(trf_channel *channel, trf_channel_tap *tap, void *user);

/* Returns once both peers have said goodbye too, and so have received everything. */
trf_status trf_channel_goodbye(trf_channel *channel, trf_error *error);

/* Makes the channel fail, and tells the peers that this party is the culprit of `cause`. */
void trf_channel_give_up(trf_channel *channel, trf_cause cause);

/* Wipes the keys and frees the channel, which may be NULL. Without a goodbye before, it tells the
 * peers that this party gave up, and which party it blames if its own failure was a peer's. */
void trf_channel_close(trf_channel *channel);

#endif
