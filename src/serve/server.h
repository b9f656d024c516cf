/* A server, as its parts share it. A function that is done together fails only if the parties are
 * cut off from each other, and leaves the reason in the party's error. */
#ifndef TRF_SERVE_SERVER_H
#define TRF_SERVE_SERVER_H

#include "serve/desk.h"
#include "serve/plans.h"

/* What a party tells the others before each run. */
typedef struct trf_ballot {
    uint16_t due, holding, idle, leaving;
    trf_request_mark marks[TRF_MOST_LISTED];
} trf_ballot;

struct trf_server {
    trf_party *party;
    trf_server_options options;
    trf_error error;
    trf_arena arena;
    trf_server_log log;
    trf_metrics metrics;
    trf_served_model model;
    trf_served_plans plans;
    trf_desk desk;
    bool has_desk, has_run, has_been_ready;
    uint64_t connection; /* a random name for the parties' present connection */

    trf_request_list list;
    trf_ballot ballots[3];
    trf_request *common[TRF_MOST_LISTED]; /* those that all three have, in party 0's order */
    size_t common_count;
    trf_parties idle, leaving;
};

/* ballot.c. Together: waits until a batch is due, and finds `common`, `idle` and `leaving`. It
 * refuses the requests whose parts disagree, or have not all come in time. */
trf_status trf_server_vote(trf_server *server);

/* batch.c. Together: runs the first common request, with as many like it as fit, and answers. */
trf_status trf_server_run_batch(trf_server *server);

#endif
