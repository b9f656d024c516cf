/* Generations through the C API, in one session, on the devices that support/devices.h chooses. */
#ifndef TESTS_GENERATE_REQUESTS_H
#define TESTS_GENERATE_REQUESTS_H

#include "decoders.h"
#include "support/parties.h"

typedef struct ids {
    int64_t count, items[2 * NEW_TOKENS];
} ids;

/* What a party saw of a job. */
typedef struct outcome {
    trf_error error;
    bool ran;         /* as its peers can tell, unlike the commit */
    ids result, told; /* the second by the callback */
    int64_t passes;   /* that it told the progress of */
    json_int_t bytes, rounds, setup_bytes;
    uint64_t report; /* a hash of all in it but the times */
} outcome;

typedef struct request {
    const int64_t *prompt;
    int64_t length;
    trf_generation_options options; /* they need no size */
    trf_parties owner, to;          /* the default is party 1 */
    outcome seen[3];                /* in plaintext mode, only the first */
} request;

/* For all of a reference text's tokens. Its prompt, which must last, gets one place of padding. */
request request_for(const text *reference);

/* Runs them in turn. `options` may be NULL. */
void run_requests(test_mode mode, const trf_options *options, const char *model, request *requests,
                  size_t count);

void assert_ids(ids got, const int64_t *expected, int64_t count);

/* The recipients were told and got just these tokens, and the others none. */
void assert_tokens(test_mode mode, const request *done, const int64_t *expected, int64_t count);

#endif
