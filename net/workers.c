/* A worker's life: starting, hearing how the others have ended, and finding the first cause. */
#include "net/workers.h"

#include <math.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/thread.h"
#include "net/peer_status.h"

enum { POLL_MICROSECONDS = 10000 };

/* A worker that only knows that a peer gave up stops the others this much later. One of them may be
 * about to find out why, which takes a second if a peer was killed. */
#define HEARSAY_SECONDS 2.0

/* How long the others have to answer after a failure, and after a signal, which mpirun follows with
 * SIGKILL in a second. */
#define ROLL_CALL_SECONDS 5.0
#define HASTY_ROLL_CALL_SECONDS 0.5

/* ---- Hearing from the others ---- */

static void note_outcome(trf_workers *w, const trf_worker_outcome *outcome) {
    struct trf_worker_record *record = &w->records[outcome->worker];
    record->heard = true;
    record->outcome = *outcome;
    w->heard++;
    if (outcome->error.status)
        w->stop_at = fmin(w->stop_at, trf_now() + (outcome->hearsay ? HEARSAY_SECONDS : 0));
}

static int others_unheard(const trf_workers *w) {
    return w->group.count - 1 - (w->heard - w->records[w->group.number].heard);
}

static trf_status take_arrivals(trf_workers *w) {
    trf_worker_outcome *next = &w->arriving;
    while (others_unheard(w)) {
        if (!w->arrival)
            TRF_TRY(trf_mpi_receive(w->mpi, TRF_MPI_ANYONE, TRF_TAG_OUTCOME, next, sizeof *next,
                                    &w->arrival, &w->failure));
        TRF_TRY(trf_mpi_test(w->mpi, &w->arrival, &w->failure));
        if (w->arrival)
            break;
        if (next->worker < 0 || next->worker >= w->group.count || w->records[next->worker].heard)
            return trf_fail(&w->failure, TRF_ERROR_INPUT, "a worker runs another program");
        next->error.message[sizeof next->error.message - 1] = '\0';
        note_outcome(w, next);
    }
    return TRF_OK;
}

static void *watch(void *user) {
    trf_workers *w = user;
    for (; w->watching; usleep(POLL_MICROSECONDS)) {
        bool failed = w->failure.status || take_arrivals(w);
        pthread_mutex_lock(&w->lock);
        if (w->party_flag && (failed || w->cancelled || trf_now() >= w->stop_at))
            *w->party_flag = true;
        pthread_mutex_unlock(&w->lock);
    }
    return NULL;
}

static void stop_watching(trf_workers *w) {
    if (atomic_exchange(&w->watching, false))
        pthread_join(w->watcher, NULL);
}

void trf_workers_attach(trf_workers *workers, atomic_bool *flag) {
    pthread_mutex_lock(&workers->lock);
    workers->party_flag = flag;
    pthread_mutex_unlock(&workers->lock);
}

void trf_workers_detach(trf_workers *workers, bool hearsay) {
    trf_workers_attach(workers, NULL);
    workers->hearsay = hearsay;
}

void trf_workers_cancel(trf_workers *workers) {
    if (workers)
        workers->cancelled = true;
}

/* ---- Starting ---- */

/* Where Slurm and MPI do not know of each other, each task believes that it is the only one. */
static trf_status check_launch(const trf_workers *w, trf_error *error) {
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    if (w->group.count == 1 && tasks && strtol(tasks, NULL, 10) > 1 &&
        !getenv("OMPI_COMM_WORLD_SIZE"))
        return trf_fail(
            error, TRF_ERROR_INPUT,
            "srun has started several tasks, but MPI sees only one: use srun --mpi=pmix");
    return TRF_OK;
}

static trf_status start(trf_workers *w, trf_error *error) {
    if (sodium_init() < 0)
        return trf_fail(error, TRF_ERROR_SYSTEM, "libsodium cannot start");
    w->mpi = trf_mpi_open(&w->group, error);
    if (!w->mpi)
        return error->status;
    TRF_TRY(check_launch(w, error));
    w->records = calloc((size_t)w->group.count, sizeof *w->records);
    w->buffer = malloc(TRF_EXCHANGE_BYTES);
    if (!w->records || !w->buffer)
        return trf_fail_memory(error);
    w->watching = true;
    trf_status status = trf_thread_start(&w->watcher, watch, w, error);
    if (status)
        w->watching = false;
    return status;
}

trf_workers *trf_workers_start(trf_error *error) {
    trf_workers *w = calloc(1, sizeof *w);
    if (!w) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    trf_error own = {0};
    w->stop_at = INFINITY;
    pthread_mutex_init(&w->lock, NULL);
    if (start(w, &own) == TRF_OK)
        return w;
    trf_pass_on(&own, error);
    trf_workers_free(w);
    return NULL;
}

int trf_workers_count(const trf_workers *workers) {
    return workers ? workers->group.count : 0;
}

int trf_workers_number(const trf_workers *workers) {
    return workers ? workers->group.number : -1;
}

/* ---- Ending ---- */

static trf_status count_untold(trf_workers *w, int *untold) {
    *untold = 0;
    for (int i = 0; i < w->group.count; i++) {
        TRF_TRY(trf_mpi_test(w->mpi, &w->records[i].told, &w->failure));
        *untold += w->records[i].told != NULL;
    }
    return TRF_OK;
}

/* While none has failed, it waits as long as it takes: worker 0 may be writing large files. */
static trf_status call_roll(trf_workers *w) {
    const trf_worker_outcome *own = &w->records[w->group.number].outcome;
    for (int i = 0; i < w->group.count; i++)
        if (i != w->group.number)
            TRF_TRY(trf_mpi_send(w->mpi, i, TRF_TAG_OUTCOME, own, sizeof *own, &w->records[i].told,
                                 &w->failure));
    for (double deadline = INFINITY; trf_now() < deadline; usleep(POLL_MICROSECONDS / 10)) {
        int untold;
        TRF_TRY(take_arrivals(w));
        TRF_TRY(count_untold(w, &untold));
        if (!untold && !others_unheard(w))
            break;
        if (w->cancelled)
            deadline = fmin(deadline, trf_now() + HASTY_ROLL_CALL_SECONDS);
        else if (w->stop_at < INFINITY)
            deadline = fmin(deadline, trf_now() + ROLL_CALL_SECONDS);
    }
    return TRF_OK;
}

/* The earlier of these a worker's end is, the more likely it caused the others. */
typedef enum end { OWN_FAILURE, PEERS_FAILURE, LOST, HEARSAY, CANCELLED, SUCCESS } end;

static end end_of(const struct trf_worker_record *record) {
    if (!record->heard)
        return LOST;
    switch (record->outcome.error.status) {
    case TRF_OK: return SUCCESS;
    case TRF_ERROR_CANCELLED: return CANCELLED;
    case TRF_ERROR_PEER: return record->outcome.hearsay ? HEARSAY : PEERS_FAILURE;
    default: return OWN_FAILURE;
    }
}

static bool all_say(const trf_workers *w, const char *message) {
    for (int i = 0; i < w->group.count; i++)
        if (strcmp(w->records[i].outcome.error.message, message) != 0)
            return false;
    return true;
}

static void name_cause(const trf_workers *w, int worker, trf_error *error) {
    const trf_error *said = &w->records[worker].outcome.error;
    end how = end_of(&w->records[worker]);
    if (how == LOST)
        trf_record(error, TRF_ERROR_PEER,
                   "worker %d of this party does not answer: it was killed or stopped, or its host "
                   "is down",
                   worker);
    else if (how > LOST || all_say(w, said->message))
        trf_pass_on(said, error);
    else if (how == PEERS_FAILURE && strncmp(said->message, "party ", strlen("party ")) == 0)
        trf_record(error, said->status, "worker %d of %s", worker, said->message);
    else
        trf_record(error, said->status, "worker %d: %s", worker, said->message);
}

trf_status trf_workers_end(trf_workers *workers, trf_error *outcome, bool *reports) {
    trf_workers *w = workers;
    *reports = true;
    if (!w || w->party_flag || w->records[w->group.number].heard)
        return trf_fail(outcome, outcome->status ? outcome->status : TRF_ERROR_INPUT,
                        "workers are ended once, after their party has been freed");
    stop_watching(w);
    trf_worker_outcome own;
    memset(&own, 0, sizeof own); /* its padding is sent too */
    own.worker = w->group.number;
    own.hearsay = w->hearsay && outcome->status == TRF_ERROR_PEER;
    trf_pass_on(outcome, &own.error);
    note_outcome(w, &own);
    if (w->failure.status || call_roll(w)) {
        trf_pass_on(&w->failure, outcome);
        return outcome->status;
    }
    int cause = 0;
    for (int i = 0; i < w->group.count; i++) {
        if (end_of(&w->records[i]) < end_of(&w->records[cause]))
            cause = i;
        *reports &= i >= w->group.number || !w->records[i].heard;
    }
    *outcome = (trf_error){0};
    name_cause(w, cause, outcome);
    w->succeeded = outcome->status == TRF_OK;
    return outcome->status;
}

static bool has_requests(const trf_workers *w) {
    bool any = w->exchange || w->arrival;
    for (int i = 0; w->records && i < w->group.count; i++)
        any |= w->records[i].told != NULL;
    return any;
}

void trf_workers_free(trf_workers *workers) {
    if (!workers)
        return;
    stop_watching(workers);
    if (workers->buffer)
        sodium_memzero(workers->buffer, TRF_EXCHANGE_BYTES);
    if (workers->mpi)
        trf_mpi_close(workers->mpi, workers->succeeded && !has_requests(workers));
    /* The memory of requests that will never be done stays MPI's, in case the program calls it. */
    if (has_requests(workers))
        return;
    pthread_mutex_destroy(&workers->lock);
    free(workers->buffer);
    free(workers->records);
    free(workers);
}
