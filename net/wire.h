/* The two messages of a control link. Numbers are little-endian. */
#ifndef TRF_NET_WIRE_H
#define TRF_NET_WIRE_H

#include "net/cluster.h"
#include "net/spread.h"

#define TRF_PROTOCOL_VERSION 7U
#define TRF_SEED_BYTES 32
#define TRF_MAX_MESSAGE 1024

/* Each side's first message. In every version it starts with 'H' and four bytes of version, and has
 * at most TRF_MAX_MESSAGE bytes, since a longer one only drops the connection. */
typedef struct trf_hello {
    uint32_t version;
    int party;
    bool ping;
    uint8_t public_keys[3][TRF_KEY_BYTES];
    uint8_t pair_seed[TRF_SEED_BYTES], common_seed[TRF_SEED_BYTES];
    int connections; /* the most bulk connections that the sender wants, at least 1 */
} trf_hello;

/* Every later message: heartbeat, credit, abort, goodbye and acknowledgement in one. */
typedef struct trf_heartbeat {
    trf_peer_status status;
    trf_phase seen;          /* the receiver's phase, as far as the sender knows */
    bool third_closed;       /* the third party hung up on the sender without a reason */
    bool third_broken;       /* a connection between the sender and the third party has broken */
    bool third_saw_break;    /* the third party says the same of its link with the receiver */
    uint32_t third_quiet_ms; /* since the sender last heard the third party */
    uint8_t lap,
        echo; /* the number of the round trip that the sender is timing, and the receiver's */
} trf_heartbeat;

/* Each returns the message's length. */
size_t trf_hello_write(const trf_hello *hello, uint8_t message[TRF_MAX_MESSAGE]);
size_t trf_heartbeat_write(const trf_heartbeat *beat, uint8_t message[TRF_MAX_MESSAGE]);

/* False if the message is not of that kind. Of a hello in another version, only that is read. */
bool trf_hello_read(const void *message, size_t bytes, trf_hello *hello);
bool trf_heartbeat_read(const void *message, size_t bytes, trf_heartbeat *beat);

/* Writes the low `bytes` of `number`, and returns the place after them. */
uint8_t *trf_put_number(uint8_t *at, uint64_t number, size_t bytes);

#endif
