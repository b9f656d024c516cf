/* A client that can break the rules. It follows docs/serve.md, and uses none of the library's. */
#ifndef TESTS_SERVE_RAW_H
#define TESTS_SERVE_RAW_H

#include "service.h"

enum { INVALID, NOT_LISTED, FULL, RATE, UNAVAILABLE, INCOMPLETE, REPLAYED, TOO_LARGE };
enum { RAW_MOST_WORDS = 64 };

typedef struct raw {
    void *context, *lines[3], *monitors[3];
    uint64_t numbers[3];
} raw;

/* A request for a model with one input of rank 2. */
typedef struct raw_request {
    uint8_t id;
    uint32_t slots;
    uint64_t rows, columns;
    size_t count;
    int64_t words[RAW_MOST_WORDS];
} raw_request;

typedef struct raw_message {
    uint8_t data[1024];
    size_t bytes;
} raw_message;

/* Connects, and gets the welcomes. */
raw raw_open(const service *s, const trf_key *key);
void raw_close(raw *r);

/* The request's next message for a party, and sending that to each of some parties. */
raw_message raw_part(raw *r, int party, const raw_request *request);
void raw_send(raw *r, int party, const void *data, size_t bytes);
void raw_ask(raw *r, trf_parties parties, const raw_request *request);

void raw_expect_refusal(raw *r, int party, int reason, const char *words);
void raw_expect_hang_up(raw *r, int party);

/* For one slot and one output of rank 2: it returns the alarm. `first_halves` may be NULL. */
uint64_t raw_answer(raw *r, double *values, size_t count, uint64_t *first_halves);

#endif
