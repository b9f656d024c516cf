/* The messages between a client and a party. docs/serve.md lists them. Numbers are little-endian.
 */
#ifndef TRF_SERVE_MESSAGE_H
#define TRF_SERVE_MESSAGE_H

#include "serve/offer.h"

#define TRF_CLIENT_PROTOCOL_VERSION 1U

enum { TRF_REQUEST_ID_BYTES = 16, TRF_HALF_SEED_BYTES = 32 };

/* Each message starts with its kind and a number of eight bytes. */
enum { TRF_MESSAGE_HEAD_BYTES = 9 };
typedef enum trf_client_message_kind {
    TRF_HELLO = 'H',   /* the number is the client's version */
    TRF_REQUEST = 'R', /* it is one above that of the connection's last request, or its welcome */
    TRF_CANCEL = 'C',  /* this and the last two have the number of the request that they are for */
    TRF_WELCOME =
        'W', /* it is random. The party's limit on a request's bytes and the offer follow */
    TRF_ANSWER = 'A',
    TRF_REFUSAL = 'E' /* a byte for the reason follows, and a text. For a hello the number is 0 */
} trf_client_message_kind;

/* Why a party refuses. These numbers are sent. */
typedef enum trf_refusal {
    TRF_REFUSAL_INVALID,     /* it is malformed, or does not fit the model */
    TRF_REFUSAL_NOT_LISTED,  /* the key has been taken off the list */
    TRF_REFUSAL_FULL,        /* the queue is */
    TRF_REFUSAL_RATE,        /* the key has sent too many */
    TRF_REFUSAL_UNAVAILABLE, /* the parties are not connected, or this one is stopping */
    TRF_REFUSAL_INCOMPLETE,  /* another party lacks its part */
    TRF_REFUSAL_REPLAYED,    /* its number is not the connection's next */
    TRF_REFUSAL_TOO_LARGE,   /* it, or its answer, would do with fewer slots */
    TRF_REFUSALS
} trf_refusal;

uint8_t *trf_put_head(uint8_t *at, trf_client_message_kind kind, uint64_t number);

/* ---- From a client ---- */

typedef struct trf_client_message {
    trf_client_message_kind kind;
    uint64_t number;

    /* A request's. All of `header` is the same for the three parties. */
    const uint8_t *header, *id;
    size_t header_bytes;
    int64_t slots;
    /* Party 0 gets a seed for its half of each word, party 1 the other halves, slot after slot, and
     * party 2 nothing. */
    const uint8_t *part;
    size_t part_bytes;
} trf_client_message;

/* Reads what a client has sent to `party`, and fills in a shape for each of a request's inputs. It
 * returns NULL, or what is wrong, as in "is cut short"; the kind and the number may then be 0. */
const char *trf_client_message_read(const uint8_t *data, size_t bytes, const trf_offer *offer,
                                    int party, trf_client_message *message, trf_shape *shapes);

/* The length of a request to a party, and the part of it that they all get. */
size_t trf_request_bytes(const trf_offer *offer, const trf_shape *shapes, int64_t slots, int party);
uint8_t *trf_put_request_header(uint8_t *at, const trf_offer *offer, const trf_shape *shapes,
                                int64_t slots, const uint8_t id[TRF_REQUEST_ID_BYTES]);

/* Party 0's halves of a slot. */
void trf_expand_half(const uint8_t seed[TRF_HALF_SEED_BYTES], int64_t slot, uint64_t *words,
                     size_t count);

/* ---- An answer, from party 0 or 1 ----
 *
 * After its head come the id of the parties' connection, since only halves from the same one fit
 * together, and each output's shape. Each slot then has a half of its alarm and, for each output,
 * its fraction bits and the halves of its values: all as words. */

size_t trf_answer_header_bytes(const trf_shape *shapes, size_t count);
int64_t trf_answer_slot_words(const trf_shape *shapes, size_t count);
uint8_t *trf_put_answer_header(uint8_t *at, uint64_t number, uint64_t connection,
                               const trf_shape *shapes, size_t count);

/* The words of an answer for `slots` slots, or NULL if it is no such answer. */
const uint8_t *trf_answer_read(const uint8_t *data, size_t bytes, int64_t slots,
                               uint64_t *connection, trf_shape *shapes, size_t count);

#endif
