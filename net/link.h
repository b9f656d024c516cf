/* A party's links with its peers. It listens for the next party and dials the one before.
 *
 * A link is a CURVE connection for control messages, and one or more connections to the port after
 * it for frames. One thread at a time serves the links; once one is open, its bulk socket, but not
 * that socket's monitor, belongs to the channel's user. */
#ifndef TRF_NET_LINK_H
#define TRF_NET_LINK_H

#include "net/bulk.h"
#include "net/wire.h"
#include "net/zap.h"

#define TRF_CONTROL_DOMAIN "control"
#define TRF_BULK_DOMAIN "bulk"

typedef enum trf_link_stage {
    TRF_LINK_UNUSED,
    TRF_LINK_CALLING, /* no hello has come yet */
    TRF_LINK_GREETED, /* the keys are agreed and heartbeats flow */
    TRF_LINK_OPEN     /* a frame has passed each way on each bulk connection */
} trf_link_stage;

/* A dialer's attempts. A CURVE listener drops a caller that has the wrong key for it without a
 * word, as anything else at that port might. A probe, which only reads the greeting, tells the two
 * apart. */
typedef struct trf_dialing {
    unsigned attempts;
    double next_at, pause; /* next_at is also when a probe is given up, and when the next bulk
                            * connection is due */
    bool probing, curve_listens;
    unsigned drops; /* attempts in a row that a CURVE listener has dropped */
} trf_dialing;

/* Timing a link's round trip. Each try is a lap, and a heartbeat that starts one is answered at
 * once. */
typedef struct trf_timing {
    uint8_t lap;       /* the latest one's number, from 1 */
    double sent_at;    /* when that left; 0 once it has been answered */
    double round_trip; /* the shortest so far, or 0 */
} trf_timing;

typedef struct trf_link {
    int peer;
    bool listens;
    trf_link_stage stage;
    trf_socket control;
    trf_bulk bulk;
    trf_address address; /* the numeric one listened at or dialled */
    trf_dialing dialing;
    uint8_t pair_seed[TRF_SEED_BYTES];
    unsigned admitted; /* callers let in before a hello came; twins make it more than one */

    trf_timing timing;
    trf_heartbeat heard;
    double heard_at, broken_at; /* broken: when any connection closed, or 0 */
    double excused;             /* how long this process has not run since heard_at */
    bool down;                  /* no more heartbeats will come */
    bool faulty;
    trf_fault fault;  /* if not faulty, what to report should the link never open */
    char detail[640]; /* more about the fault, for this party's own message */
} trf_link;

/* One party's end of a job's network: its two links, and what they share. */
typedef struct trf_endpoint {
    int self;
    bool ping, reconnecting, connected;
    double timeout;
    trf_link_spread spread;
    const atomic_bool *cancelled;
    trf_cluster cluster;
    const trf_key *key; /* the caller's, and so only kept until the endpoint is connected */
    void *context, *gate;
    trf_link next, previous;
    uint8_t common_seeds[3][TRF_SEED_BYTES];
    trf_channel_keys keys;
    trf_peer_status status; /* this party's own, as its heartbeats tell it */
    bool announce;          /* a heartbeat is due at once */
    double served_at, beat_at;
    trf_error error; /* why it could not connect */
} trf_endpoint;

/* Marks the link as faulty, unless it already is. */
void trf_link_blame(const trf_endpoint *endpoint, trf_link *link, trf_cause cause);
void trf_link_note(trf_link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Notes that one of its connections has closed. */
void trf_link_break(trf_endpoint *endpoint, trf_link *link, double now);

/* Whether it has a connection to dial at dialing.next_at. */
bool trf_link_will_dial(const trf_link *link);

/* Starts listening, or prepares to dial. */
trf_status trf_link_start(trf_endpoint *endpoint, trf_link *link);

/* Drops the connections and keys of a link that has carried no payload, and starts it anew. */
trf_status trf_link_restart(trf_endpoint *endpoint, trf_link *link);

/* Handles whatever has come on the link's sockets and monitors, and dials if it is time. */
trf_status trf_link_serve(trf_endpoint *endpoint, trf_link *link, double now);

/* The lap for a heartbeat that is about to leave, which starts a new one if need be. */
uint8_t trf_link_lap(trf_link *link);

/* The opening handshake: a hello each way, and then a frame each way on each bulk connection. */
void trf_link_send_hello(const trf_endpoint *endpoint, trf_link *link);
trf_status trf_link_take_hello(trf_endpoint *endpoint, trf_link *link, const trf_hello *hello);
trf_status trf_link_open_bulk(trf_endpoint *endpoint, trf_link *link, double now);

/* Decides who gets past a listener's handshake. */
void trf_gate_serve(trf_endpoint *endpoint);

#endif
