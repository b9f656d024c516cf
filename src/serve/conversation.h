/* A client's talk with the three parties: their welcomes, and one request at a time. */
#ifndef TRF_SERVE_CONVERSATION_H
#define TRF_SERVE_CONVERSATION_H

#include "net/line.h"
#include "serve/message.h"
#include "trefoil/client.h"

typedef struct trf_byte_copy {
    uint8_t *data;
    size_t bytes;
} trf_byte_copy;

/* What the client knows of one party. */
typedef struct trf_host {
    bool welcomed;
    bool waiting;    /* its line is up, but it cannot serve yet */
    double hello_at; /* when to greet it again on the same line, or 0 */
    uint64_t number; /* of its welcome, or of the last request */
    uint64_t request_bytes;
    trf_byte_copy offer, answer;
    char trouble[512]; /* the latest, which completes "party N ..." */
} trf_host;

typedef struct trf_conversation {
    trf_client_options options;
    trf_dialer *dialer;
    trf_host hosts[3];
    trf_offer offer;
    trf_byte_copy offer_bytes; /* that it was read from */
    trf_arena arena;           /* of the offer */
    uint64_t request_bytes;    /* the least of the parties' limits */
} trf_conversation;

/* A request, and then its answer. */
typedef struct trf_question {
    const trf_shape *shapes;
    int64_t slots;
    const uint64_t *words; /* in the clear */
    bool patient;          /* it waits for a party that is busy */

    bool too_large;           /* it would be answered if it had fewer slots */
    trf_shape *output_shapes; /* the caller gives room for them */
    const uint8_t *halves[2]; /* the answer's words, until the next call */
} trf_question;

/* For a zeroed one that has its options. Close it whether or not this succeeds. */
trf_status trf_conversation_open(trf_conversation *talk, const trf_cluster *cluster,
                                 const trf_key *key, trf_error *error);
void trf_conversation_close(trf_conversation *talk);

/* Waits until all three parties have made one offer, and makes that `offer`. */
trf_status trf_conversation_greet(trf_conversation *talk, trf_error *error);

/* Asks until it has both halves of one answer. Each try has new halves of the words. */
trf_status trf_conversation_ask(trf_conversation *talk, trf_question *question, trf_error *error);

/* Wipes the halves. */
void trf_conversation_forget(trf_conversation *talk);

#endif
