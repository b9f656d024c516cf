#include "runtime/workers.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "base/integers.h"
#include "base/sized.h"
#include "net/cluster.h"
#include "net/workers.h"

/* A party that has too many workers tries so long to tell its peers. */
#define SECONDS_TO_TELL 2.0

/* ---- Joining ---- */

static int default_threads(const trf_workers *workers) {
    int threads = (int)trf_divide_up(get_nprocs(), workers->group.on_this_host);
    cpu_set_t bound; /* mpirun may have bound this worker to fewer */
    return sched_getaffinity(0, sizeof bound, &bound) ? threads
                                                      : (int)trf_least(threads, CPU_COUNT(&bound));
}

static trf_party *join_trio(const trf_workers *workers, const trf_cluster *cluster, int number,
                            const trf_key *key, const trf_options *options, trf_error *error) {
    trf_cluster *trio = trf_cluster_trio(cluster, workers->group.number, error);
    trf_party *party = trio ? trf_party_join(trio, number, key, options, error) : NULL;
    trf_cluster_free(trio);
    if (party) {
        party->worker = workers->group.number;
        party->worker_count = workers->group.count;
    }
    return party;
}

/* Peers that have started learn the count as soon as they connect, and need not wait in vain. */
static void tell_count(const trf_workers *workers, const trf_cluster *cluster, int number,
                       const trf_key *key) {
    trf_party *party = join_trio(workers, cluster, number, key,
                                 TRF_OPTIONS(.threads = 1, .timeout = SECONDS_TO_TELL), NULL);
    trf_status ignored = trf_party_connect(party);
    (void)ignored;
    trf_party_free(party);
}

trf_party *trf_workers_join(trf_workers *workers, const trf_cluster *cluster, int number,
                            const trf_key *key, const trf_options *given, trf_error *error) {
    if (!workers || !cluster || workers->has_joined) {
        trf_record(error, TRF_ERROR_INPUT, "a worker joins a cluster, and only once");
        return NULL;
    }
    workers->has_joined = true;
    if (workers->group.count > cluster->later_count + 1) {
        trf_record(error, TRF_ERROR_INPUT,
                   "party %d has %d workers, but the cluster file lists %d for each party: a line "
                   "`worker = HOST:PORT` adds one",
                   number, workers->group.count, cluster->later_count + 1);
        if (workers->group.number == 0)
            tell_count(workers, cluster, number, key);
        return NULL;
    }
    trf_options options = {0};
    trf_read_sized(&options, sizeof options, given);
    options.size = sizeof options;
    if (!options.threads)
        options.threads = default_threads(workers);
    trf_party *party = join_trio(workers, cluster, number, key, &options, error);
    if (party) {
        party->workers = workers;
        trf_workers_attach(workers, &party->cancelled);
    }
    return party;
}

/* A party that still has its links can have heard of a peer's failure only as a refusal. */
void trf_party_leave_workers(trf_party *party) {
    if (party->workers)
        trf_workers_detach(party->workers, party->failure.status != TRF_ERROR_PEER ||
                                               party->cause == TRF_CAUSE_GAVE_UP);
}

/* ---- Exchanges ---- */

/* A peer may have been cut off before a sync point that this worker has passed. Unless it is let
 * through, its own workers wait for it, and their trios, and so the one that this worker awaits. */
static trf_status tend_links(void *user) {
    trf_party *party = user;
    trf_status status = trf_party_end(party, trf_channel_check(party->channel, &party->error));
    if (status == TRF_ERROR_PEER && trf_party_may_recover(party))
        return trf_party_recover(party, party->options.timeout);
    return status;
}

static trf_status begin(trf_party *party, trf_waiter *waiter) {
    *waiter = (trf_waiter){tend_links, party, &party->error};
    return trf_party_connect(party);
}

trf_status trf_party_sum_workers(trf_party *party, uint64_t *words, size_t count) {
    trf_waiter waiter;
    if (party->worker_count == 1)
        return TRF_OK;
    TRF_TRY(begin(party, &waiter));
    return trf_party_end(party, trf_workers_sum(party->workers, words, count, &waiter));
}

trf_status trf_party_follow_first(trf_party *party, void *data, size_t bytes) {
    trf_waiter waiter;
    if (party->worker_count == 1)
        return TRF_OK;
    TRF_TRY(begin(party, &waiter));
    return trf_party_end(party, trf_workers_broadcast(party->workers, data, bytes, &waiter));
}

/* `own` is worker 0's, and NULL at the others. */
static trf_status follow_parameter(trf_party *party, const trf_stored_parameter *own,
                                   trf_arena *scratch) {
    struct {
        trf_stored_parameter parameter;
        size_t name_bytes;
    } head = {0};
    if (own) {
        head.parameter = *own;
        head.name_bytes = strlen(own->name) + 1;
    }
    TRF_TRY(trf_party_follow_first(party, &head, sizeof head));
    size_t word_bytes = 2 * sizeof(uint64_t) * (size_t)trf_shape_count(head.parameter.shape);
    uint64_t *words = trf_arena_alloc(scratch, word_bytes + head.name_bytes, 1);
    if (!words)
        return TRF_ERROR_MEMORY;
    head.parameter.name = (char *)words + word_bytes;
    if (own) {
        memcpy(head.parameter.name, own->name, head.name_bytes);
        TRF_TRY(trf_store_read(party, own, words));
    }
    TRF_TRY(trf_party_follow_first(party, words, word_bytes + head.name_bytes));
    if (own)
        return TRF_OK;
    trf_stored_parameter *copy;
    TRF_TRY(trf_store_declare(party, &head.parameter, &copy));
    return trf_store_write(party, copy, words);
}

trf_status trf_party_follow_store(trf_party *party) {
    size_t count = party->store.count;
    trf_status status = trf_party_follow_first(party, &count, sizeof count);
    for (size_t i = 0; i < count && status == TRF_OK; i++) {
        trf_arena scratch = {.error = &party->error};
        status = follow_parameter(party, party->worker ? NULL : party->store.items[i], &scratch);
        trf_arena_free(&scratch);
    }
    return status;
}

trf_status trf_party_collect(trf_party *party, int from, void *data, size_t bytes) {
    trf_waiter waiter;
    TRF_TRY(begin(party, &waiter));
    return trf_party_end(party, trf_workers_collect(party->workers, from, data, bytes, &waiter));
}

typedef struct last_wait {
    trf_party *party;
    double deadline;
} last_wait;

/* The links are closed, so no peer would tell of a worker that is lost. */
static trf_status check_deadline(void *user) {
    const last_wait *wait = user;
    if (wait->party->cancelled || trf_now() > wait->deadline)
        return trf_fail(&wait->party->error, TRF_ERROR_CANCELLED,
                        "not all of this party's workers have finished");
    return TRF_OK;
}

trf_status trf_party_await_workers(trf_party *party) {
    if (party->worker_count == 1)
        return TRF_OK;
    /* One that is cut off at the very end may itself wait the timeout for its peers. */
    last_wait wait = {party, trf_now() + 3 * party->options.timeout};
    return trf_workers_meet(party->workers, party->jobs,
                            &(trf_waiter){check_deadline, &wait, &party->error});
}
