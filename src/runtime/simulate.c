#include "runtime/simulate.h"

#include <pthread.h>

#include "base/error.h"
#include "runtime/party.h"

typedef struct player {
    trf_party *party;
    trf_program *program;
    void *user;
    trf_error error;
} player;

static void *play(void *argument) {
    player *p = argument;
    trf_status status = p->program(p->party, p->user);
    if (!status && !p->party->failure.status)
        status = trf_party_finish(p->party);
    if (status)
        trf_record(&p->error, status, "%s",
                   p->party->error.status ? p->party->error.message : "a party's program failed");
    trf_party_free(p->party);
    return NULL;
}

trf_status trf_run_parties(trf_party *parties[3], trf_program *program, void *user,
                           trf_error *error) {
    player players[3];
    pthread_t threads[3];
    bool started[3];
    for (int p = 0; p < 3; p++) {
        players[p] = (player){.party = parties[p], .program = program, .user = user};
        started[p] = !pthread_create(&threads[p], NULL, play, &players[p]);
        if (!started[p]) {
            trf_record(&players[p].error, TRF_ERROR_SYSTEM, "cannot start a thread for party %d",
                       p);
            trf_party_free(parties[p]);
        }
    }
    /* The failure of one party reaches the others as a peer's. */
    const trf_error *cause = &players[0].error;
    for (int p = 0; p < 3; p++) {
        if (started[p])
            pthread_join(threads[p], NULL);
        trf_status status = players[p].error.status;
        if (status &&
            (!cause->status || (cause->status == TRF_ERROR_PEER && status != TRF_ERROR_PEER)))
            cause = &players[p].error;
    }
    return cause->status ? trf_fail(error, cause->status, "%s", cause->message) : TRF_OK;
}

trf_status trf_simulate(const trf_options *options, trf_program *program, void *user,
                        trf_error *error) {
    trf_party *parties[3];
    TRF_TRY(trf_party_simulated(options, parties, error));
    return trf_run_parties(parties, program, user, error);
}
